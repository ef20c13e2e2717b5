"""Spreading a study's runs over processes, and over Slurm where this user has one."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from helpers import TINY, cue_for
from ruamel.yaml import YAML
from submitit.core.utils import DelayedSubmission
from test_training import assert_same_run

from undistracted.cli import main
from undistracted.compose import compose
from undistracted.pipeline.jobs import jobs_of, keep_stale, status_table
from undistracted.pipeline.launch import share_out
from undistracted.pipeline.runs import prepare, train_stage, work
from undistracted.runs import store
from undistracted.runs.folder import Records
from undistracted.runs.store import JOB, Job, Store
from undistracted.schema import UserError
from undistracted.training import device, limits, toolchain
from undistracted.training.loop import train
from undistracted.training.progress import Progress

ENVIRONMENTS = """
import os, gymnasium, helpers

class Broken(helpers.Cue):
    def step(self, action):
        raise RuntimeError("the simulator fell over")

class Killed(helpers.Cue):
    def step(self, action):
        os.kill(os.getpid(), 9)

for env in (helpers.Cue, Broken, Killed):
    gymnasium.register(f"{env.__name__}-v0", env)
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    def write(tasks, variants=None, name="mine", **settings):
        variants = {key: {"base": "dreamer_cdp", "set": own} for key, own in (variants or {}).items()}
        grid = {"tasks": tasks, "variants": list(variants) or ["dreamer_cdp"], "seeds": [0]}
        grid["set"] = TINY | {"env_steps": 100, "runtime.threads": 1} | settings
        params = {"study": name, "variants": variants, "studies": {name: {"scale": "quick", "grids": {"all": grid}}}}
        params["task_names"] = {task: f"launched:{task.title()}-v0" for task in tasks}
        YAML().dump(params, tmp_path / "params.yaml")
        return jobs_of(Path("params.yaml"))

    (tmp_path / "launched.py").write_text(ENVIRONMENTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(Path(__file__).parent)]))
    return write


def test_failures_are_explained_and_stop_nothing_else_and_the_pipeline_adopts_the_rest(study, capsys, tmp_path):
    jobs = study(["broken", "killed", "cue"])
    assert {job.state for job in jobs} == {"not started"}
    with pytest.raises(SystemExit, match="broken-dreamer_cdp-0, killed-dreamer_cdp-0 failed"):
        main(["launch", "--jobs", "2"])
    capsys.readouterr()
    main(["status"])
    broken, killed, finished = capsys.readouterr().out.splitlines()[2:]
    assert broken.endswith("RuntimeError: the simulator fell over")
    assert "lack of memory" in killed
    assert finished.split()[1:5] == ["finished", "100", "of", "100"]
    assert train_stage(jobs[2].config, tmp_path / "out").episodes
    assert not capsys.readouterr().out  # of training


def states(capsys):
    capsys.readouterr()
    main(["status", "--json"])
    return [(row["state"], row["reason"]) for row in json.loads(capsys.readouterr().out)]


def test_a_stale_run_says_why_stays_on_disk_and_can_be_kept_extended_and_pruned(study, tmp_path, capsys):
    (job,) = study(["cue"])
    assert states(capsys) == [("unfinished", "not started")]
    first = train_stage(job.config, tmp_path / job.name)
    (tmp_path / "launched.py").write_text(f"{ENVIRONMENTS}# A comment.")
    assert states(capsys) == [("finished", "")]
    (tmp_path / "launched.py").write_text(f"{ENVIRONMENTS}RULES = 2")
    assert states(capsys) == [("stale", "launched changed")]
    main(["launch", "--dry-run", "--only", "cue-*"])
    assert (capsys.readouterr().out, list(store.LIVE.iterdir())) == ("cue-dreamer_cdp-0\n", [job.folder])
    with pytest.raises(SystemExit, match="no run's name fits 'crafter"):
        main(["launch", "--only", "crafter-*"])

    main(["keep"])
    assert states(capsys) == [("finished", "kept, though launched changed")]
    (longer,) = study(["cue"], env_steps=120)
    main(["prune"])  # the longer run needs that snapshot
    assert train_stage(longer.config, tmp_path / "longer" / job.name).kept == ["kept, though launched changed"]
    assert "resuming at step 100" in capsys.readouterr().out
    for words, left in ((["--dry-run"], True), ([], False)):
        main(["prune", *words])
        assert ((longer.folder / "snapshot").exists(), states(capsys)[0][0]) == (left, "finished")
    study(["cue"])
    assert states(capsys)[0][0] == "finished"
    assert train_stage(job.config, tmp_path / "again").episodes == first.episodes
    assert not capsys.readouterr().out


def test_keep_asks_which_run_is_meant_if_several_versions_of_the_code_trained_it(study, tmp_path, capsys):
    def edit(rules):
        (tmp_path / "launched.py").write_text(f"{ENVIRONMENTS}RULES = {rules}")
        return study(["cue"], env_steps=10)[0]

    def keep(*folders):
        capsys.readouterr()
        main(["keep", *map(str, folders)])
        return capsys.readouterr().out

    prepare(job := edit(1))
    wanted = work(job.folder)
    prepare(stub := edit(2))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "tick", lambda *_, **__: signal.raise_signal(signal.SIGTERM))
        work(stub.folder)
    assert f"several versions of the code trained it. Name one of {wanted.folder}\n" in keep()
    abandoned = work(stub.folder)
    edit(3)
    assert all(str(run.folder) in keep() for run in (wanted, abandoned))
    assert states(capsys) == [("stale", "launched changed")]
    assert keep(wanted.folder, job.folder).endswith(f"launched changed\n{job.folder}: its code is unchanged\n")
    assert (edit(3).state, edit(3).folder, keep()) == ("finished", wanted.folder, "No run is stale.\n")
    assert edit(2).folder == abandoned.folder


def test_a_run_in_the_studys_own_folder_can_be_kept_as_the_first_release_left_it(study, tmp_path, capsys):
    (job,) = study(["cue"], env_steps=10)
    train(job.config, Path("results/mine/runs", job.name))
    (tmp_path / "launched.py").write_text(f"{ENVIRONMENTS}RULES = 2")
    main(["keep"])
    assert states(capsys) == [("finished", "kept, though launched changed")]


def test_prune_leaves_another_studys_longer_run(study):
    jobs = [study(["cue"], env_steps=steps)[0] for steps in (20, 10)]
    for job in jobs:
        train_stage(job.config, Path(job.name))
    main(["prune"])
    assert [(job.folder / "snapshot").exists() for job in jobs] == [True, False]


def test_a_run_in_the_store_serves_any_study_under_any_name_and_other_libraries_only_mark_it(study, capsys):
    (job,) = study(["cue"])
    train_stage(job.config, Path("out"))
    shutil.rmtree(".state")  # as after `dvc pull`
    study(["cue"], {"renamed": {"runtime.snapshot_minutes": 3}}, name="other")
    assert states(capsys) == [("finished", "")]
    (info,) = store.FINISHED.glob("*/run.json")
    info.write_text(re.sub('"torch": ".*"', '"torch": "1.0"', info.read_text()))
    assert states(capsys) == [("finished", "made with torch 1.0")]
    for other in ({"losses.dyn": 2}, {"runtime.precision": "bfloat16"}, {"env_steps": 99}):
        study(["cue"], {"other": other})
        assert states(capsys) == [("unfinished", "not started")]


def test_code_that_is_saved_while_a_run_trains_makes_it_stale(study, tmp_path, capsys, monkeypatch):
    (job,) = study(["cue"])
    edit = partial((tmp_path / "launched.py").write_text, f"{ENVIRONMENTS}RULES = 2")
    monkeypatch.setattr(Progress, "tick", lambda *_, **__: edit())
    train_stage(job.config, tmp_path / "out")
    assert states(capsys) == [("stale", "launched changed")]


@pytest.mark.parametrize("name", ["cdp_curious", "depre"])
def test_a_run_of_the_first_release_continues_once_it_is_kept(name, tmp_path, monkeypatch):
    stored = Records(Path(__file__).parent / "fixtures/format_1" / name)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(stored.folder, store.LIVE / f"{stored.config.name}-0123456789ab")
    config = replace(stored.config, env_steps=100)
    job = Store().find(name, config)
    assert (job.state, job.reason) == ("stale", "an earlier release made it")
    keep_stale([job])
    prepare(job := Store().find(name, config))
    assert train(config, job.folder, cue_for(config)).episodes[:6] == stored.episodes
    assert Store().find(name, stored.config).folder.parent == store.FINISHED  # the shorter one is still finished


def test_budgets_get_folders_of_their_own_and_equal_variants_share_one(study):
    brief, full, twin = study(["cue"], {"brief": {"env_steps": 10}, "full": {}, "twin": {}})
    assert brief.folder != full.folder == twin.folder
    train_stage(brief.config, Path("out"))
    jobs = study(["cue"], {"brief": {"env_steps": 10}, "full": {}, "longer": {"env_steps": 200}})
    assert [job.state for job in jobs] == ["finished", "stopped", "not started"]  # only one can continue it


def test_status_fetches_no_clips(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (Path(__file__).parents[1] / "params.yaml").read_text()
    Path("params.yaml").write_text(text.replace("study: quick", "study: paper"))
    assert states(capsys) == [("unfinished", "not started")] * 624


@pytest.mark.parametrize(
    ("gpus", "free", "workers", "home"),
    [(4, 18, 4, "disk"), (4, 400, 4, "memory"), (4, 5, 2, "disk"), (0, 18, 1, "disk")],
)
def test_memory_is_shared_out_before_anything_starts(gpus, free, workers, home, tmp_path, monkeypatch):
    """Six paper-size Crafter runs, each with 29 GB of replay."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(toolchain, "gpu_fault", lambda: None)  # once lightning is imported, torch believes that count
    monkeypatch.setattr(limits, "free_memory", lambda: free * 10**9)
    config = compose({"scale": "paper", "runtime.device": "cuda" if gpus else "cpu"})
    slots = share_out([Job("run", config, "not started", tmp_path)] * 6, None)
    assert [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots] == [str(i) if gpus else None for i in range(workers)]
    assert sum(int(slot[limits.MEMORY_SHARE]) for slot in slots) <= free * 10**9
    monkeypatch.setenv(limits.MEMORY_SHARE, slots[0][limits.MEMORY_SHARE])
    assert device.replay_home(29 * 10**9, torch.device("cpu"), tmp_path)[0] == home
    if (gpus, free) == (4, 18):  # alone, each would find that 5 GB fit
        assert device.replay_home(5 * 10**9, torch.device("cpu"), tmp_path)[0] == "disk"
    if not gpus:
        with pytest.raises(UserError, match="Lower --jobs"):
            share_out([Job("run", config, "not started", tmp_path)] * 6, 6)


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("90", 90), ("90:30", 91), ("12:00:00", 720), ("2-0", 2880), ("1-12:30", 2190), ("1-00:00:01", 1441)],
)
def test_slurms_own_forms_reach_sbatch_and_the_requeue(limit, expected, study, tmp_path, monkeypatch):
    for name, text in {"sbatch": 'cp "$1" script; echo Submitted batch job 7', "srun": "", "squeue": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (job,) = study(["cue"])
    words = f"time={limit} partition=a,b gres=gpu:1 cpus-per-task=4 nodelist=n[1-3] reservation=x requeue"
    main(["launch", "--slurm", *words.split()])
    assert {f"#SBATCH --{word}" for word in [f"time={expected}", *words.split()[1:]]} < set(
        (tmp_path / "script").read_text().replace("'", "").splitlines()
    )
    assert DelayedSubmission.load(job.folder / "slurm/7_submitted.pkl")._timeout_min == expected
    with pytest.raises(SystemExit, match="should be M, M:S"):
        main(["launch", "--slurm", "time=12h"])


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("TEST_ON_SLURM"), reason="set TEST_ON_SLURM=1 to submit jobs")
def test_on_slurm_a_warned_job_requeues_and_a_cancelled_one_resumes(study, tmp_path):
    assert shutil.which("sbatch")
    (job,) = study(["cue"], **{"env_steps": 6000, "replay.train_ratio": 2, "runtime.snapshot_minutes": 0.02})

    def wait_until(state, steps=0):
        deadline = time.monotonic() + 600
        while True:
            (now,) = jobs_of(Path("params.yaml"))
            if now.state == state and (done := now.run.info["env_steps"] if now.run else 0) >= steps:
                return done
            assert time.monotonic() < deadline, status_table([now])
            time.sleep(0.5)

    main(["launch", "--slurm", "time=30"])
    wait_until("running", 1)
    number = (job.folder / JOB).read_text()
    subprocess.run(["scancel", "--signal=USR2", number], check=True)  # what pre-emption and the time limit send
    steps = wait_until("queued")
    main(["launch", "--slurm"])
    assert (job.folder / JOB).read_text() == number
    subprocess.run(["scontrol", "update", f"job={number}", "StartTime=now"], check=False)
    wait_until("running", steps + 1)
    subprocess.run(["scancel", number], check=True)
    assert wait_until("stopped") < 6000
    main(["launch", "--slurm", "time=30"])
    wait_until("finished")
    assert_same_run(train(job.config, tmp_path / "whole").folder, job.folder)
