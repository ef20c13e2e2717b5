"""Evaluating and filming a trained agent, and what it does when it diverges."""

import json

import av
import numpy as np
import pytest
import torch
from helpers import tiny
from PIL import Image
from test_videos import video

from undistracted import load_run
from undistracted.cli import main
from undistracted.evaluation import film
from undistracted.evaluation.final import robustness
from undistracted.schema import UserError
from undistracted.training.loop import train

pytestmark = pytest.mark.usefixtures("renderer")
SCENE = {"task": "cartpole_swingup", "background": "natural", "videos": {"clips": 2}, "evaluation__every": 0}
SCENE |= {"env__action_repeat": 20, "env__meshes": "coarse"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {"env_steps": 2000, "viewer_steps": 2, "optimizer": {"warmup_updates": 1, "rates": {"actor": 0.01}}}
    return load_run(train(tiny(**SCENE | settings), tmp_path_factory.mktemp("run")).folder)


def test_evaluate_inherits_all_that_it_is_not_given(run, tmp_path, capsys):
    def returns(*words):
        main(["evaluate", str(run.folder), "--episodes", "2", *words, "--json"])
        return json.loads(capsys.readouterr().out)["returns"]

    (tmp_path / "mine.mp4").write_bytes(video())
    assert returns() == pytest.approx([run.play(seed).stats["reward"] for seed in (0, 1)], rel=1e-3)
    others = [returns(word) for word in ("background=standard", "env.camera_jitter=0.2", f"videos.test={tmp_path}")]
    assert len({tuple(x) for x in [returns(), *others]}) == 4
    conditions = robustness(run, 2)
    assert [conditions[key] for key in ("unseen_video", "no_video", "camera")] == [returns(), *others[:2]]
    own = run.under(videos={"test": str(tmp_path)}).play().records["image"][:, 0, 0]
    assert own.min() > 200  # the clip's white half
    for words, message in [
        ("env.image_size=32", "keeps its other settings"),
        ("task=walker_run", "other actions"),
        ("background=standard videos=dmc_gb", "no background shows them"),
    ]:
        with pytest.raises(SystemExit, match=message):
            returns(*words.split())


def test_a_video_has_a_frame_for_each_step_and_is_large(run, tmp_path):
    for name in ("a b.mp4", "a.GIF"):
        main(["video", str(run.folder), str(tmp_path / name), "background=random"])
    with av.open(tmp_path / "a b.mp4") as made, Image.open(tmp_path / "a.GIF") as gif:
        frames = list(made.decode(video=0))
        assert (len(frames), gif.n_frames, frames[0].width, frames[0].height) == (51, 51, 1600, 608)
    with pytest.raises(UserError, match=".mp4 or .gif"):
        run.video(tmp_path / "a.avi")


def test_imagination_keeps_its_memory_and_sees_no_frame_that_it_imagines(run):
    episode = run.play()
    pictures, seen = film.imagined(run, episode, blind=15)
    assert list(np.flatnonzero(seen)) == [i + j for i in (0, 20, 40) for j in range(5)]
    assert np.array_equal(pictures[20:40], run.imagine(episode.clip(0, 40), 25)[20:])
    assert not np.array_equal(pictures[20:40], run.imagine(episode.clip(20, 20), 5))


def test_a_run_that_diverges_names_its_loss_before_the_simulator_fails(tmp_path, monkeypatch):
    from undistracted.models.objectives.cdp import CDP

    monkeypatch.setattr(CDP, "losses", lambda self, seen, *_: ({"cdp": seen.embed.mean(-1) * torch.nan}, {}))
    with pytest.raises(UserError, match="loss/cdp.* stopped being finite"):
        train(tiny(**SCENE, env_steps=4000), tmp_path)
