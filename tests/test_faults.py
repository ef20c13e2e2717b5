"""Kills, full disks, damaged files, and run folders from strangers or from earlier releases."""

import errno
import json
import multiprocessing
import os
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import Cue, cue_for, tiny
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_training import assert_same_run, short

import undistracted
from undistracted.envs import rendering
from undistracted.models import plugins
from undistracted.schema import UserError, to_dict
from undistracted.training import limits, loop, replay_files
from undistracted.training.loop import train

FIXTURES = Path(__file__).parent / "fixtures"
FILE_CODE = ("loop.py", "logs.py", "files.py", "folder.py", "replay_files.py", "snapshot.py", "trainer.py")


def train_until_killed(config, folder, steps, function, calls):
    """After so many steps, and so many calls into the next `function`, SIGKILL itself."""

    def count(frame, event, arg):
        nonlocal steps, function, calls
        if event in ("call", "c_call") and frame.f_code.co_filename.endswith(FILE_CODE):
            steps -= event == "call" and frame.f_code.co_name == "step"
            if steps < 0 and frame.f_code.co_name == function:
                function = None
            calls -= function is None
            if calls < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    def counted(*args, run=loop._Run):  # the trial before a run is none of it
        sys.setprofile(count)
        return run(*args)

    loop._Run = counted
    train(config, folder, cue_for(config))


@pytest.mark.parametrize("method", ["cdp_curious", pytest.param("depre", marks=pytest.mark.slow)])
def test_a_run_killed_at_twenty_random_moments_equals_an_unbroken_one(method, tmp_path):
    settings = {"env_steps": 200, "replay__capacity": 60, "evaluation__every": 40, "runtime__threads": 1}
    settings |= {"objectives__depre__units": 8} if method == "depre" else {}
    config = short(method, runtime__snapshot_minutes=1e-9, **settings)  # saves after every step
    context, rng = multiprocessing.get_context("forkserver"), np.random.default_rng(0)
    context.set_forkserver_preload(["undistracted.training.loop", "undistracted.compose", "torch._dynamo"])
    for function in ("step", "write_journals", "save", "apply_journals", "_write_info") * 4:
        moment = (rng.integers(1, 6), function, rng.integers(50))
        process = context.Process(target=train_until_killed, args=(config, tmp_path / "parts", *moment))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert undistracted.load_run(tmp_path / "parts").info["env_steps"] > 60  # replay has wrapped round
    for folder in ("parts", "whole"):
        train(short(method, **settings), tmp_path / folder, cue_for(config))
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_a_full_disk_at_any_write_of_a_save_loses_nothing(tmp_path, monkeypatch):
    train(short(), tmp_path / "whole", Cue)
    train(short(env_steps=60), tmp_path / "start", Cue)
    for failing in range(0, 25, 3):  # the trial, the logs, journals, state, columns, weights and run.json, in turn
        folder, writes = shutil.copytree(tmp_path / "start", tmp_path / str(failing)), iter(range(99))

        def fsync(file, writes=writes, failing=failing):
            if next(writes) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(os, "fsync", fsync)
            train(short(env_steps=80), folder, Cue)
        train(short(), folder, Cue)
        assert_same_run(tmp_path / "whole", folder)


def test_a_snapshot_writes_only_the_records_that_changed(tmp_path, monkeypatch):
    written, apply = [], replay_files.ReplayFiles.apply_journals

    def measured(self, number):
        written.append(sum(path.stat().st_size for path in self.folder.glob("image.*.journal")))
        apply(self, number)

    monkeypatch.setattr(replay_files.ReplayFiles, "apply_journals", measured)
    train(short(env_steps=50, runtime__snapshot_minutes=1e-9), tmp_path, Cue)
    assert set(written[:-1]) == {2 * (16 * 16 * 3 + 12)}


@pytest.mark.parametrize("name", ["snapshot/image.rows", "snapshot/state.zip", "stats.jsonl", "run.json"])
@pytest.mark.parametrize("how", ["cut", "flipped"])
def test_a_damaged_file_is_named(name, how, tmp_path):
    train(short(), tmp_path, Cue)
    data = bytearray((tmp_path / name).read_bytes())
    middle = len(data) // 2
    data[middle:] = b"" if how == "cut" else bytes(255 - x for x in data[middle : middle + 200]) + data[middle + 200 :]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=f"{name}( is damaged|, line)"):
        train(short(env_steps=200), tmp_path, Cue)


def test_what_cannot_fit_is_refused_before_the_first_step(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="needs at least .* GB on cpu"):
        train(tiny(network__deter=2**22), tmp_path / "memory", Cue)
    usage = shutil.disk_usage(tmp_path)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(UserError, match="for its snapshots"):
        train(short(env_steps=10_000), tmp_path / "disk", Cue)
    assert not list(tmp_path.glob("*/*.json*"))


def test_replay_on_disk_trains_and_resumes_alike(tmp_path, monkeypatch, capsys):
    train(short(), tmp_path / "whole", Cue)
    monkeypatch.setenv(limits.MEMORY_SHARE, str(limits.PROCESS_BYTES))
    for steps in (65, 100):
        train(short(env_steps=steps), tmp_path / "parts", Cue)
    assert "(disk)" in capsys.readouterr().out
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed: 0", "seed: !!python/object/apply:os.mkdir [executed]", "python/object"),
        ("seed: 0", "seed: ${oc.env:HOME}", "seed: .*integer"),
        ("  cdp:", "  os.path:", "unknown objective"),
        ("task: crafter", "task: this:Env-v0", "module 'this'"),
    ],
)
def test_a_strangers_run_executes_nothing(old, new, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = train(short(env__image_size=32, env_steps=1), "run").folder / "config.yaml"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        undistracted.load_run("run").play()
    assert not Path("executed").exists()
    assert "this" not in sys.modules


def test_a_strangers_run_touches_no_file_outside_it(tmp_path):
    folder, thesis = train(short(), tmp_path / "run", Cue).folder, tmp_path / "thesis.txt"
    thesis.write_text("years of work")
    with zipfile.ZipFile(folder / "snapshot/state.zip") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries["tree.json"] = entries["tree.json"].replace(b'"log_sizes": {', b'"log_sizes": {"../thesis.txt": 0, ')
    with zipfile.ZipFile(folder / "snapshot/state.zip", "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    train(short(env_steps=120), folder, Cue)
    (folder / "evaluations.jsonl").unlink()
    (folder / "evaluations.jsonl").symlink_to(thesis)
    with pytest.raises(UserError, match="evaluations.jsonl is a link"):
        train(short(env_steps=140), folder, Cue)
    assert thesis.read_text() == "years of work"


def test_choosing_a_renderer_runs_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "mujoco.py").write_text("open('executed', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MUJOCO_GL", "")
    rendering.choose_renderer()
    rendering.render_on_gpu(99)
    assert not Path("executed").exists()


def test_an_environment_that_ignores_its_seed_resumes_with_new_episodes_and_its_count(tmp_path, capsys):
    class Unseeded(Cue):
        length = 10**6

        def step(self, action):
            return *super().step(action)[:2], False, len(self.cues) > self.length, {}

    assert train(short(env_steps=50), tmp_path, Unseeded).info["env_steps"] == 50
    Unseeded.length = 5
    run = train(short(env_steps=60), tmp_path, Unseeded)
    assert "resuming at step 50" in (printed := capsys.readouterr().out) and "does not repeat itself" in printed
    assert (run.info["env_steps"], [episode["length"] for episode in run.episodes]) == (60, [5, 5])


@pytest.mark.parametrize("stored", sorted(FIXTURES.glob("format_*/*/")), ids=lambda path: "/".join(path.parts[-2:]))
def test_stored_runs_of_every_format_open_and_continue(stored, tmp_path):
    """These folders stand for users' runs. Never regenerate them: add one for each new format."""
    run = undistracted.load_run(shutil.copytree(stored, tmp_path / "run"))
    assert (run.info["finished"], len(run.episodes), len(run.metrics), len(run.evaluations)) == (True, 6, 2, 1)
    episode = run.play(env=cue_for(run.config)())
    expected = json.loads((stored / "expected.json").read_text())
    assert episode.records["action"] == pytest.approx(np.array(expected["actions"]), abs=1e-3)
    longer = train(type(run.config)(**vars(run.config) | {"env_steps": 100}), run.folder, cue_for(run.config))
    assert (longer.episodes[:6], len(longer.episodes)) == (run.episodes, 12)


def test_a_stored_run_gains_an_objectives_newer_setting():
    stored = undistracted.load_run(FIXTURES / "format_1/depre").config.objectives["depre"]
    assert stored == to_dict(plugins.settings("objectives", "depre", stored))


def test_a_stored_run_with_a_retired_setting_opens_and_plays_and_is_not_continued_without_it(tmp_path):
    folder = shutil.copytree(FIXTURES / "format_1/depre", tmp_path / "run")
    config = undistracted.load_run(folder).config
    text = (folder / "config.yaml").read_text().replace("    nce:", "    negatives: window\n    nce:")
    (folder / "config.yaml").write_text(text.replace("    negatives: batch\n", ""))
    run = undistracted.load_run(folder)
    assert run.config.objectives["depre"]["negatives"] == "window"
    expected = json.loads((folder / "expected.json").read_text())["actions"]
    assert run.play(env=cue_for(config)()).records["action"] == pytest.approx(np.array(expected), abs=1e-3)
    with pytest.raises(UserError, match="different run: objectives.depre.negatives"):
        train(config, folder, cue_for(config))


def test_tensorboard_shows_the_logs_once_after_a_resume(tmp_path):
    for steps in (65, 100):
        run = train(short(env_steps=steps, evaluation__every=50), tmp_path, Cue)
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(x.step, x.value) for x in board.Scalars("episode/return")] == [
        (8 * (i + 1), episode["reward"]) for i, episode in enumerate(run.episodes)
    ]
    logged = [(line["env_steps"], pytest.approx(line["loss/cdp"])) for line in run.metrics if "loss/cdp" in line]
    assert [(x.step, x.value) for x in board.Scalars("loss/cdp")] == logged
    assert [x.step for x in board.Scalars("evaluation/test")] == [50, 100]
