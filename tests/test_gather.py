"""Studies made of single runs, and a project's own objectives."""

import shlex

import pytest
import torch
from helpers import Cue, tiny

from undistracted import cli, load_run
from undistracted.analysis.study import Study
from undistracted.compose import compose, parse_overrides
from undistracted.config import PROJECT
from undistracted.pipeline import enter_project
from undistracted.pipeline.manifest import command
from undistracted.runs.provenance import code_hash
from undistracted.schema import UserError
from undistracted.training.loop import train

SHORT = {"env_steps": 400, "env__image_size": 32, "replay__train_ratio": 0.2, "viewer_steps": 1}
OBJECTIVE = """
from undistracted.models.objectives import Objective
from undistracted.schema import Section

class Settings(Section):
    scale: float = 1

class Small(Objective):
    def losses(self, seen, world, generator):
        return {"small": seen.embed.square().mean()}, {}
"""


def test_gathered_runs_open_as_a_study(tmp_path):
    def gather(*words, into="mine"):
        cli.main(["gather", *map(str, words), "--into", str(tmp_path / into), "--episodes", "1"])

    changes = [{}, {"seed": 1}, {"seed": 2, "losses__dyn": 2}]
    first, second, other = (train(tiny(**SHORT | x), tmp_path / str(i)) for i, x in enumerate(changes))
    gather(first.folder, "--weights", "float16")
    gather(second.folder, "--weights", "none")
    for folder, into, message in [
        (first.folder, "mine", "would hold crafter-dreamer_cdp-0 twice"),
        (other.folder, "mine", "differs from crafter-dreamer_cdp-0 in losses.dyn"),
        (first.folder, "1", "is not empty"),
    ]:
        with pytest.raises(SystemExit, match=message):
            gather(folder, into=into)
    with pytest.raises(SystemExit, match="lower-case"):
        gather(other.folder, "--variant", "../x")
    gather(other.folder, "--variant", "strong")

    study = Study(tmp_path / "mine")
    kept = list(study.records.values())
    assert list(study.runs.variant) == ["dreamer_cdp", "dreamer_cdp", "strong"]
    assert [(x.config, x.episodes) for x in kept] == [(x.config, x.episodes) for x in (first, second, other)]
    assert [bool(run.pictures) for run in kept] == [True, False, True]
    halved, whole = (load_run(run.folder).agent.world.reward.hidden[0].linear.weight for run in (kept[0], first))
    assert torch.equal(halved, whole.half().float())
    with pytest.raises(UserError, match="weights.safetensors is missing"):
        load_run(kept[1].folder).play()


@pytest.mark.parametrize(
    "settings",
    [
        {"objectives.cdp": None, "objectives.reconstruction.scale": 2, "size": "1m", "runtime.compile": False},
        {"method": "sac", "task": "cup_catch", "sac.strides": [2, 2], "sac.rate": 1e-5, "background": "random"}
        | {"videos": "folder", "videos.train": "my clips"},
    ],
)
def test_a_runs_command_gives_its_config(settings):
    config = compose(settings)
    assert compose(parse_overrides(shlex.split(command(config))[2:])) == config


def test_a_projects_objective_trains_and_a_loaded_run_imports_none(tmp_path, monkeypatch):
    monkeypatch.setenv(PROJECT, "")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "objectives").mkdir()
    (tmp_path / "objectives/small.py").write_text(OBJECTIVE)
    enter_project()
    config, plain = tiny(env_steps=60, log_every=60, objectives__small__scale=3), tiny()
    assert train(config, tmp_path, Cue).metrics[0]["loss/small"] > 0
    before = code_hash(config), code_hash(plain)
    (tmp_path / "objectives/small.py").write_text(OBJECTIVE.replace("float = 1", "float = 22"))
    assert tiny(objectives__small={}).objectives["small"] == {"scale": 22}
    assert (code_hash(config) == before[0], code_hash(plain) == before[1]) == (False, True)

    monkeypatch.setenv(PROJECT, "")
    enter_project()  # the folder is now a run's
    with pytest.raises(UserError, match="unknown objective 'small'"):
        load_run(tmp_path).play(env=Cue())


def test_an_objective_comes_from_the_project_that_was_entered_last(tmp_path, monkeypatch):
    monkeypatch.setenv(PROJECT, "")
    for scale in (4, 5):
        (folder := tmp_path / str(scale) / "objectives").mkdir(parents=True)
        (folder / "twice.py").write_text(OBJECTIVE.replace("float = 1", f"float = {scale}"))
        monkeypatch.chdir(folder.parent)
        enter_project()
        assert tiny(objectives__twice={}).objectives["twice"] == {"scale": scale}
