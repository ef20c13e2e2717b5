"""What makes a run another run, and what keeps a result from passing for another."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import Cue, tiny
from test_gather import OBJECTIVE
from test_training import short
from test_videos import folders, video

import undistracted
from undistracted.analysis.provenance import notices, origins
from undistracted.analysis.study import Study
from undistracted.cli import main
from undistracted.compose import compose
from undistracted.config import PROJECT
from undistracted.envs import tasks
from undistracted.evaluation.agent import Run
from undistracted.fingerprint import fingerprint
from undistracted.pipeline import enter_project, gather
from undistracted.pipeline.jobs import keep_stale
from undistracted.pipeline.runs import train_stage
from undistracted.runs import identity
from undistracted.runs.folder import Records
from undistracted.runs.provenance import code_hash
from undistracted.runs.store import Store
from undistracted.schema import UserError, to_dict
from undistracted.training import device
from undistracted.training.loop import train

ENCODER = """
from torch import nn
from undistracted.models.encoders import Encoder

class Plain(Encoder):
    def __init__(self, settings, channels, image_size):
        super().__init__(settings, channels, image_size)
        self.patches = nn.Conv2d(channels, 4, 8, stride=8)

    def forward(self, pixels):
        return self.patches(pixels)
"""
RUNS = {
    "cdp": {},
    "v3": {"method": "dreamer_v3"},
    "tia": {"method": "tia", "task": "cup_catch"},
    "v1": {"method": "dreamer_v1", "task": "cup_catch"},
    "depre": {"method": "depre", "task": "cup_catch", "background": "natural"},
}


@pytest.fixture
def staled_by(tmp_path, monkeypatch):
    """Edits a copy of the package, and tells which runs then have other code."""
    monkeypatch.setattr(identity, "PACKAGE", shutil.copytree(identity.PACKAGE, tmp_path / "undistracted"))

    def forget():
        identity.imported_by.cache_clear()
        identity._package_file.cache_clear()

    def edit(name, old, new):
        before, path = {run: code_hash(compose(x)) for run, x in RUNS.items()}, identity.PACKAGE / name
        text = path.read_text() if path.exists() else ""
        assert old in text
        path.write_text(text.replace(old, new, 1))
        forget()
        return {run for run, x in RUNS.items() if code_hash(compose(x)) != before[run]}

    yield edit
    forget()


@pytest.mark.parametrize(
    ("name", "old", "new", "stale"),
    [
        ("models/pathwise/worlds/tia.py", "import torch\n", "import torch  # a comment.\n\n\n", ""),
        ("models/objectives/cdp.py", "1 - cos, in", "One minus the cosine, in", ""),
        ("models/objectives/unused.py", "", "X = 1", ""),
        ("analysis/style.py", "#0072B2", "#0072B3", ""),
        ("envs/tasks.py", "TASKS = {", 'TASKS = {"new": Task("new", "new"),', ""),
        ("models/objectives/cdp.py", "return 1 -", "return 2 -", "cdp"),
        ("models/pathwise/worlds/tia.py", "+ 0.5", "+ 0.6", "tia"),
        ("models/pathwise/behavior.py", "/ 2", "/ 3", "tia v1"),
        ("envs/crafter_terrain.py", "0.85", "0.86", "cdp v3"),
        ("envs/scene.py", "8, 4", "8, 5", "tia v1 depre"),
        ("envs/videos/decoding.py", "AREA", "POINT", "depre"),
        ("training/samplers.py", "2 * count", "3 * count", "cdp v3 tia v1 depre"),
    ],
)
def test_an_edit_changes_the_runs_that_execute_it(name, old, new, stale, staled_by):
    assert staled_by(name, old, new) == set(stale.split())


THROWAWAYS = {
    "models/objectives/small.py": OBJECTIVE,
    "conf/method/small.yaml": "defaults: [dreamer_cdp, _self_]\nobjectives: {small: {}}",
    "models/pathwise/worlds/plain.py": "from .single import SingleRSSM\nclass Plain(SingleRSSM): pass",
    "conf/method/plain.yaml": "learner: pathwise\nworld: {model: plain}",
    "envs/cues.py": "import helpers\ndef make(task, settings, seed): return helpers.Cue(discrete=False)",
}
USE_THEM = """
import json, sys, helpers, test_identity
from undistracted.training.loop import train
for method in ("small", "plain"):
    assert train(helpers.tiny(method, task="cue", env_steps=60, evaluation__every=0), method).info["updates"]
print(json.dumps({run: test_identity.code_hash(helpers.compose(x)) for run, x in test_identity.RUNS.items()}))
"""


def test_an_objective_a_baseline_and_a_task_take_two_files_each_and_make_no_run_stale(tmp_path):
    package = shutil.copytree(identity.PACKAGE, tmp_path / "undistracted")
    for name, text in THROWAWAYS.items():
        (package / name).write_text(text)
    with (package / "envs/tasks.py").open("a") as file:
        file.write('TASKS["cue"] = Task("cues", "cue")')
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(__file__).parent)])}
    printed = subprocess.check_output([sys.executable, "-c", USE_THEM], cwd=tmp_path, env=environment).splitlines()
    assert json.loads(printed[-1]) == {run: code_hash(compose(x)) for run, x in RUNS.items()}


def test_a_file_has_the_digest_that_python_3_12_gives_it():
    """Or a node's runs would be stale at home, and the clips that were decoded at home would be missing there."""
    source = b"import a\nfrom b import c\n\nclass D:\n    def e(self, *f):\n        return [g for g in f if not g]\n"
    assert fingerprint(source)[0] == "340bd1b7a6b3"


def test_a_tasks_record_is_part_of_its_runs(monkeypatch):
    config = compose(RUNS["tia"])
    before = code_hash(config)
    monkeypatch.setitem(tasks.TASKS, "cup_catch", tasks.TASKS["cup_catch"]._replace(id="ball_in_cup/other"))
    assert code_hash(config) != before


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv(PROJECT, "")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    files = {
        "objectives/own.py": f"from ._shared import X\n{OBJECTIVE}",
        "objectives/_shared.py": "X = 1",
        "worlds/__init__.py": "X = 1",
        "worlds/mine.py": "import gymnasium, helpers\nfrom .rules import X\ngymnasium.register('Mine-v0', helpers.Cue)",
        "worlds/rules.py": "X = 1",
        "worlds/other.py": "X = 1",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    enter_project()


@pytest.mark.usefixtures("project")
def test_a_run_is_not_repeated_or_continued_with_other_code_of_the_users():
    def run(steps):
        own = {"task": "worlds.mine:Mine-v0", "objectives__own": {}, "evaluation__every": 0}
        return train(short(env_steps=steps, **own), "run")

    run(40)
    for name in ("objectives/own.py", "objectives/_shared.py", "worlds/__init__.py", "worlds/rules.py"):
        text = Path(name).read_text()
        Path(name).write_text(f"{text}\nY = 2")
        for steps in (40, 60):
            with pytest.raises(UserError, match=f"{name[:-3].removesuffix('/__init__')} has changed".replace("/", ".")):
                run(steps)
        Path(name).write_text(f"{text}\n# a comment")
    Path("worlds/other.py").write_text("X = 2")
    assert run(60).info["finished"]


@pytest.mark.usefixtures("project")
def test_a_run_plays_after_an_edit_to_its_objective_but_not_to_its_encoder_or_task():
    Path("encoders").mkdir()
    Path("encoders/plain.py").write_text(ENCODER)
    enter_project()
    own = {"task": "worlds.mine:Mine-v0", "objectives__own": {}, "encoder": "plain", "evaluation__every": 0}
    train(short(env_steps=10, **own), "run")
    returns = undistracted.load_run("run").evaluate(1)
    for name in ("objectives/own.py", "encoders/plain.py", "worlds/rules.py"):
        Path(name).write_text(f"{Path(name).read_text()}\nY = 2")
        if not name.startswith("objectives"):
            with pytest.raises(UserError, match=f"{name[:-3]} changed since this run".replace("/", ".")):
                undistracted.load_run("run").evaluate(1)
            with pytest.raises(SystemExit, match="changed since this run"):
                main(["gather", "run", "--into", "study"])
            main(["keep", "run"])
        assert undistracted.load_run("run").evaluate(1) == returns
    assert not Path("study").exists()


@pytest.mark.usefixtures("project")
def test_our_code_that_only_the_users_imports_is_part_of_the_run():
    config, name = tiny("dreamer_v3", objectives__own={}), "models/objectives/cdp.py"
    assert name not in identity.package_code(config)
    Path("objectives/_shared.py").write_text("from undistracted.models.objectives.cdp import Settings as X")
    assert name in identity.package_code(config)


@pytest.mark.usefixtures("project")
def test_an_objective_cannot_take_a_built_in_name_and_its_class_can_be_renamed():
    tiny(objectives__own={})
    Path("objectives/own.py").write_text(OBJECTIVE.replace("class Small", "class Renamed").replace('"small"', '"cdp"'))
    with pytest.raises(UserError, match="Renamed returns a term named 'cdp'"):
        train(tiny(objectives__own={}), "run", Cue)
    Path("objectives/own.py").write_text(OBJECTIVE.replace("class Settings", "class Other"))
    with pytest.raises(UserError, match="should define `Settings` with a `scale`"):
        tiny(objectives__own={})
    Path("objectives/cdp.py").write_text(OBJECTIVE)
    with pytest.raises(UserError, match="cdp.py has the name of a built-in objective"):
        tiny()


@pytest.mark.parametrize("scale", ["quick", "workstation"])
def test_the_budget_does_not_decide_whether_a_run_is_compiled(scale):
    configs = (compose({"scale": scale, "env_steps": steps}) for steps in (100, 10**7))
    assert set(map(device.repays_compiling, configs)) == {scale != "quick"}


def test_a_resumed_run_remembers_each_machine_commit_and_code_that_trained_it(tmp_path, monkeypatch):
    def run(steps, **then):
        """It continues from what `then` says has made it so far."""
        if then:
            (tmp_path / "run.json").write_text(json.dumps(Records(tmp_path).info | then))
        return train(short("sac", env_steps=steps), tmp_path, lambda: Cue(discrete=False))

    now = run(10).info
    assert not {"earlier", "kept"} & run(20).info.keys()
    gpu = {"device": "H100", "threads": 8, "precision": "bfloat16"}
    run(30, commit="abc", hardware=gpu, packages=now["packages"] | {"torch": "1.0"})
    run(40)
    last = run(50, commit="def", code_hash="other", code=now["code"] | {"agents/sac.py": "other"})
    assert [(x["commit"], x["env_steps"]) for x in last.stretches] == [("abc", 20), ("def", 40), (now["commit"], 50)]
    assert last.kept == ["kept, though agents/sac.py changed, and it went on from step 40"]

    monkeypatch.setattr(gather, "evaluate", lambda *_, **__: None)
    monkeypatch.setattr(Run, "make_env", lambda _: Cue())
    gather.gather([tmp_path], tmp_path / "study", 1, "none")
    study = Study(tmp_path / "study")
    (row,) = origins(study).rows
    assert row["Commit"].startswith("abc until step 20, then def until step 40, then ")
    assert row["Hardware"].startswith("H100; threads: 8; bfloat16 until step 20, then ")
    assert row["Hardware"].count("until") == row["Libraries"].count("torch 1.0 until") == 1
    assert notices(study)[-1] == f"Its runs were made with different versions of torch: 1.0, {now['packages']['torch']}"


def test_videos_without_a_background_are_refused():
    with pytest.raises(UserError, match="no background shows videos"):
        compose({"method": "sac", "task": "cup_catch", "videos": "folder", "videos.train": "/no/such"})


@pytest.mark.usefixtures("renderer")
def test_another_clip_makes_every_run_behind_that_folder_stale_for_good(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos = to_dict(folders(tmp_path, {"a.mp4": video()}))
    config = tiny("sac", background="natural", videos=videos, env_steps=2)
    train_stage(config, Path("out"))
    (tmp_path / "train/b.mp4").write_bytes(video(tag="b"))
    job = Store().find("run", config)
    assert (job.state, job.reason) == ("stale", "its clips changed")
    assert "not kept" in keep_stale([job])[0]


@pytest.mark.usefixtures("renderer")
def test_a_gathered_run_stays_when_its_folder_of_clips_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(gather, "evaluate", lambda *_, **__: None)
    settings = {"background": "natural", "videos": to_dict(folders(tmp_path, {"a.mp4": video()})), "env_steps": 2}
    for name in ("first", "second"):
        gather.gather([train(tiny("sac", **settings), tmp_path / name).folder], tmp_path / "study", 1, "none", name)
        (tmp_path / "train/b.mp4").write_bytes(video(tag="b"))
    assert list(Study(tmp_path / "study").runs.variant) == ["first", "second"]
    assert [len(x["train"]) for x in json.loads((tmp_path / "study/videos/manifest.json").read_bytes())] == [1, 2]


@pytest.mark.usefixtures("renderer")
def test_gather_refuses_other_code_other_clips_and_another_methods_name(tmp_path):
    videos = to_dict(folders(tmp_path, {"a.mp4": video()}))
    settings = {"background": "natural", "videos": videos, "env_steps": 2, "env__action_repeat": 200}
    first, second = (train(tiny("sac", seed=seed, **settings), tmp_path / str(seed)) for seed in (0, 1))

    def refused(message, *words):
        with pytest.raises(SystemExit, match=message):
            main(["gather", *map(str, words), "--into", str(tmp_path / "study")])

    refused("depre is another method's name", first.folder, "--variant", "depre")
    for key, message in (("code_hash", "in its code"), ("videos", "in its clips")):
        (second.folder / "run.json").write_text(json.dumps(second.info | {key: "other"}))
        refused(message, first.folder, second.folder)
    for old, new in (("train", "swap"), ("test", "train"), ("swap", "test")):
        (tmp_path / old).rename(tmp_path / new)
    refused("no longer those that it trained with", first.folder)
    assert not (tmp_path / "study").exists()
    with pytest.raises(UserError, match="no longer those that it trained with"):
        undistracted.load_run(first.folder).evaluate(1)
    for settings in ({"videos.test": str(tmp_path / "train")}, {"background": "standard"}):
        undistracted.load_run(first.folder).under(**settings).make_env().close()

    with (
        undistracted.make_env("cartpole_swingup", image_size=16) as env,
        pytest.raises(UserError, match="repeat of 200"),
    ):
        undistracted.load_run(first.folder).play(0, env)
