import json
import signal

import filelock
import numpy as np
import pytest
import torch
from helpers import PATHWISE, Cue, cue_for, make_agent, seeded, tiny
from safetensors.torch import load_file

import undistracted
from undistracted.schema import UserError
from undistracted.training.collector import Stream, action_space
from undistracted.training.loop import train
from undistracted.training.playing import Player
from undistracted.training.progress import Progress
from undistracted.training.trainer import Trainer


def short(method="dreamer_cdp", **settings):
    return tiny(method, **{"env_steps": 100, "log_every": 30} | settings)


def assert_same_run(first, second):
    for name in ("stats.jsonl", "metrics.jsonl", "evaluations.jsonl"):
        assert (first / name).read_text() == (second / name).read_text()
    a, b = (load_file(folder / "weights.safetensors") for folder in (first, second))
    assert all(torch.equal(a[key], b[key]) for key in a)


def test_records_around_an_episode_boundary(tmp_path):
    env = Cue()
    trainer = Trainer(tiny(env__count=1), [env], tmp_path)
    ended = [episode for _ in range(9) for episode in trainer.step()]
    cues = env.cues
    trainer.step()
    records = trainer.replay.read(np.arange(10))
    assert records["is_first"].nonzero().flatten().tolist() == [0, 9]
    assert records["is_last"].nonzero().flatten().tolist() == [8]
    assert not records["is_terminal"].any()
    assert records["action"].sum(-1).tolist() == [1] * 8 + [0, 1]
    assert (records["image"][:9, -1, 0, 0] > 0).tolist() == cues
    actions = records["action"].argmax(-1).tolist()  # the reward of record t answers the action of t - 1
    assert records["reward"].tolist() == [0, *(actions[t] == cues[t] for t in range(8)), 0]
    assert ended == [{"episode": 1, "length": 8, "reward": records["reward"].sum().item()}]
    assert trainer.collector.env_steps == 8


def test_an_update_writes_fresh_states_back_except_to_the_context(tmp_path, monkeypatch):
    trainer = Trainer(tiny(), [Cue(), Cue()], tmp_path)
    while not trainer.updates:
        trainer.step()
    numbers = trainer.replay.window(np.full(4, 2), 7)
    monkeypatch.setattr(trainer.sampler, "sample", lambda: numbers)
    trainer.replay.columns["deter"].fill_(0.5)
    trainer.update()
    changed = (trainer.replay.columns["deter"][: trainer.replay.count] != 0.5).any(-1)
    assert changed.nonzero().flatten().tolist() == numbers[1:, 0].tolist()


@pytest.mark.parametrize(
    "method", ["dreamer_v3", "cdp_curious", "mudreamer", "dreamer_pro", "random", "depre", "dbc", "spr", *PATHWISE]
)
def test_a_larger_budget_continues_exactly(method, tmp_path):
    settings = {"runtime__precision": "bfloat16", "replay__capacity": 60, "evaluation__every": 40}
    for folder, steps in (("whole", 100), ("parts", 65), ("parts", 100)):
        config = short(method, env_steps=steps, **settings)
        assert len(train(config, tmp_path / folder, cue_for(config)).evaluations) == steps // 40
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize("how", ["signal", "crash"])
def test_an_interrupted_crafter_run_ends_like_an_unbroken_one(how, tmp_path, monkeypatch):
    config = short(env_steps=500, env__image_size=32, replay__train_ratio=0.5)
    train(config, tmp_path / "whole")
    assert len((tmp_path / "whole/stats.jsonl").read_text().splitlines()) > 0
    step = Trainer.step

    def interrupted(self):
        if self.replay.count == 100:
            signal.raise_signal(signal.SIGTERM)
        if self.replay.count == 480 and how == "crash":  # the logs are now ahead of the snapshot
            raise MemoryError
        return step(self)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            train(config, tmp_path / "parts")
        if how == "crash":
            with pytest.raises(MemoryError):
                train(config, tmp_path / "parts")
    assert not undistracted.load_run(tmp_path / "parts").info["finished"]
    train(config, tmp_path / "parts")
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize("method", ["dreamer_cdp", "depre"])
def test_evaluating_changes_nothing_in_training(method, tmp_path):
    configs = [short(method, evaluation__every=every) for every in (0, 10)]
    plain, evaluated = (train(config, tmp_path / str(i), cue_for(config)) for i, config in enumerate(configs))
    assert (plain.episodes, plain.metrics) == (evaluated.episodes, evaluated.metrics)
    assert [len(line["returns"]) for line in evaluated.evaluations] == [10] * 10


class Uneven(Cue):
    """Episodes of one to eight steps."""

    def step(self, action):
        image, reward, _, last, info = super().step(action)
        return image, reward, False, last or self.np_random.random() < 0.25, info


@pytest.mark.parametrize("method", ["dreamer_cdp", "depre", "dbc", "dreamer_v1", "vsg", "random"])
def test_episodes_played_side_by_side_equal_those_played_step_by_step(method):
    config = tiny(method)
    envs = [Uneven(discrete=not config.continuous_only) for _ in range(3)]
    policy = make_agent(config, action_space(envs[0])).policy(greedy=True)
    together = Player(policy, envs, torch.device("cpu")).play(range(7), kept=6)
    assert (together[6].records, len({episode.stats["length"] for episode in together}) > 2) == ({}, True)
    for seed, episode in enumerate(together[:6]):
        stream, generator, state = Stream(envs[0], seed), seeded(seed), policy.initial(1)
        for action in episode.records["action"]:
            record = stream.step(state["action"][0].detach().numpy())
            state = policy(state | {key: torch.tensor(record[key])[None] for key in ("image", "is_first")}, generator)
            assert state["action"][0].tolist() == pytest.approx(action, abs=1e-4)
        assert (stream.done, stream.stats) == (True, episode.stats)


def test_seeds_differ_and_the_viewer_changes_nothing_else(tmp_path):
    runs = [train(short(**s), tmp_path / str(i), Cue) for i, s in enumerate([{}, {"viewer_steps": 2}, {"seed": 1}])]
    plain, viewed, other = (load_file(run.folder / "weights.safetensors") for run in runs)
    assert all(torch.equal(plain[key], viewed[key]) for key in plain)
    assert not torch.equal(plain["world.encoder.convs.0.weight"], other["world.encoder.convs.0.weight"])


def test_a_folder_is_never_overwritten(tmp_path):
    run = tmp_path / "run"
    train(short(), run, Cue)
    written = {path: path.read_bytes() for path in run.rglob("*.*") if path.name != ".lock"}
    train(short(runtime__threads=1), run, Cue)
    with pytest.raises(UserError, match=r"seed \(0 there, 1 now\)"):
        train(short(seed=1), run, Cue)
    with pytest.raises(UserError, match="already past 50"):
        train(short(env_steps=50), run, Cue)
    with filelock.FileLock(run / ".lock"), pytest.raises(UserError, match="another process"):
        train(short(env_steps=200), run, Cue)
    (run / "snapshot/state.zip").write_bytes(written[run / "snapshot/state.zip"][:-100])
    with pytest.raises(UserError, match="state.zip is damaged"):
        train(short(env_steps=200), run, Cue)
    (run / "snapshot/state.zip").unlink()
    with pytest.raises(UserError, match="no snapshot/state.zip"):
        train(short(env_steps=200), run, Cue)
    assert all(path.read_bytes() == data for path, data in written.items() if path.name != "state.zip")

    (tmp_path / "stats.jsonl").write_text("someone else's")
    with pytest.raises(UserError, match="not a run folder"):
        train(short(), tmp_path, Cue)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_snapshot(tmp_path):
    class Broken(Cue):
        def step(self, action):
            image, _, *rest = super().step(action)
            return image, float("nan"), *rest

    train(short(), tmp_path, Cue)
    snapshot = (tmp_path / "snapshot/state.zip").read_bytes()
    with pytest.raises(UserError, match="loss/rew.* stopped being finite"):
        train(short(env_steps=400), tmp_path, Broken)
    assert (tmp_path / "snapshot/state.zip").read_bytes() == snapshot


def test_a_loaded_run_has_float32_weights_and_plays(tmp_path):
    train(short(runtime__precision="bfloat16", runtime__keep_snapshot=False, viewer_steps=1), tmp_path, Cue)
    run = undistracted.load_run(tmp_path)
    weight = run.agent.world.rssm.core.gates.weight
    assert not torch.equal(weight, weight.bfloat16().float())
    episode = run.play(env=Cue())
    assert episode.stats["length"] == 8
    assert np.array_equal(episode.records["action"], run.play(env=Cue()).records["action"])
    assert run.reconstruct(episode)["reconstruction"].shape == (9, 16, 16, 3)
    assert {"loss/cdp", "cdp_batch_mean", "embedding_spread"} < run.metrics[-1].keys()

    (tmp_path / "run.json").write_text(json.dumps(run.info | {"format": 99}))
    with pytest.raises(UserError, match="upgrade"):
        undistracted.load_run(tmp_path)


def test_progress_forecasts_nothing_until_updates_have_begun(tmp_path, capsys):
    trainer = Trainer(tiny(), [Cue(), Cue()], tmp_path)
    progress, forecasts = Progress(trainer), []
    while trainer.updates < 2:
        began = trainer.updates > 0
        progress.tick(trainer.step(), force=True)
        forecasts.append((began, capsys.readouterr().out.endswith("left\n")))
    assert set(forecasts) == {(False, False), (True, True)}
