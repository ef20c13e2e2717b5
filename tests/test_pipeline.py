"""The whole pipeline at a tiny size, through DVC, in a new project whose path has a space."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import yaml
from helpers import TINY, TINY_SAC

from undistracted import load_run
from undistracted.envs.videos.samples import source_path
from undistracted.pipeline.project import init
from undistracted.schema import UserError

ROOT = Path(__file__).parents[1]
CRAFTER = TINY | {
    "env.image_size": 32,
    "env_steps": 700,
    "log_every": 300,
    "replay": TINY["replay"] | {"train_ratio": 0.2},
    "viewer_steps": 1,
}
CONTROL = {"sac": TINY_SAC["sac"], "env": {"image_size": 16, "action_repeat": 50}, "env_steps": 2000}
CONTROL |= {"evaluation.every": 1000, "replay.batch_size": 4}
ONCE = {"seeds": [0], "evaluation_episodes": 1}


OWN_TASK = """
import gymnasium, helpers, os

class Fragile(helpers.Cue):
    def step(self, action):
        assert not os.path.exists("broken"), "the simulator fell over"
        return super().step(action)

gymnasium.register("Cue-v0", Fragile)
"""


class Project:
    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results/quick"
        init(folder)
        self.code = shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copyfile(ROOT / "dvc.yaml", folder / "dvc.yaml")  # as in a checkout, whose code the test will edit
        self.grids = {
            "crafter": {"tasks": ["crafter"], "variants": ["dreamer_cdp"], "set": CRAFTER} | ONCE,
            "control": {"tasks": ["cheetah_run-random"], "variants": ["depre"], "set": CONTROL} | ONCE,
            "own": {"tasks": ["cue"], "variants": ["random"], "set": {"env_steps": 80}} | ONCE,
        }
        self.study = {"scale": "quick", "include": ["recorded"], "videos": {"clips": 2}, "grids": self.grids}
        self.params = {"study": "quick", "studies": {"quick": self.study, "recorded": {}, "other": {"base": "quick"}}}
        self.params["task_names"] = {"cue": "own_task:Cue-v0"}
        (folder / "own_task.py").write_text(OWN_TASK)

    def run(self, *command, succeeds=True):
        environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(ROOT / "tests"),
            "BROWSER_PATH": "/no/browser",
            "DVC_SITE_CACHE_DIR": str(self.folder.parent / "site"),
        }
        environment |= {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result.stdout + result.stderr

    def repro(self, *targets, **options):
        """The stages that ran."""
        (self.folder / "params.yaml").write_text(f"# A comment\n{yaml.safe_dump(json.loads(json.dumps(self.params)))}")
        self.output = self.run("dvc", "repro", *targets, **options)
        return set(re.findall(r"Running stage '(.*)'", self.output))

    def trained(self):
        return set(re.findall(r"^(.*): +100%", self.output, re.MULTILINE))


@pytest.mark.usefixtures("renderer")
def test_the_pipeline_builds_everything_and_then_only_what_changed(tmp_path):
    project = Project(tmp_path / "my project")
    results, store = project.results, project.folder / "results/store/runs"
    (project.folder / "broken").touch()
    assert project.repro(succeeds=False) == {"plan", "videos", "train", "evaluate", "figures"}
    assert project.trained() == {"crafter-dreamer_cdp-0", "cheetah_run-random-depre-0"}
    assert "cue-random-0: failed: AssertionError: the simulator fell over" in (results / "index.html").read_text(
        "utf-8"
    )
    (project.folder / "broken").unlink()
    project.repro()
    assert project.trained() == {"cue-random-0"}
    assert load_run(results / "runs/crafter-dreamer_cdp-0").info["finished"]
    figures = {path.stem for path in (results / "figures").glob("*.html")}
    assert figures >= {"depre_figure_1", "depre_figure_5", "cdp_figure_1c", "cdp_figure_a1", "other_tasks"}
    assert {path.suffix for path in (results / "tables").glob("robustness.*")} == {".csv", ".md", ".tex"}
    page = (results / "index.html").read_text("utf-8")
    assert all(f'id="{name}"' in page for name in figures)
    assert "<script src" not in page and "fell over" not in page
    assert "stand-in videos, not Kinetics" in (results / "tables/depre_table_1.md").read_text("utf-8")
    assert "crafter.dreamer_cdp.score" in project.run("dvc", "metrics", "show", "--md")
    assert "cheetah_run-random" in project.run("dvc", "plots", "show", "--json")
    assert project.repro() == set()

    with (project.code / "undistracted/models/dreamer/rssm.py").open("a") as file:
        file.write("# A comment.\n")
    assert project.repro() == {"plan"}
    (project.folder / "own_task.py").write_text(f"{OWN_TASK}RULES = 2")
    project.repro("train")
    assert (project.trained(), len(list(store.iterdir()))) == ({"cue-random-0"}, 4)

    project.run("git", "add", ".")
    project.run("git", "commit", "-qm", "results")
    changes = ("-S", "study=other", "-S", "studies.quick.grids.own.set.env_steps=160")
    project.output = project.run("dvc", "exp", "run", "train", *changes)
    assert project.trained() == {"cue-random-0"} and "resuming at step 80" in project.output
    params = (project.folder / "params.yaml").read_text()
    assert params.startswith("# A comment") and yaml.safe_load(params)["studies"].keys() == {
        "quick",
        "recorded",
        "other",
    }
    assert "160" in project.run("dvc", "params", "diff")
    assert (results / "index.html").exists() and len(list(store.iterdir())) == 5

    project.run("dvc", "remote", "add", "-d", "shared", tmp_path / "remote")
    project.run("dvc", "push", "train")
    for folder in ("results", ".state", ".dvc/cache"):  # as a co-author has it
        shutil.rmtree(project.folder / folder)
    project.run("dvc", "pull", "train")
    assert {run["state"] for run in json.loads(project.run("undistracted", "status", "--json"))} == {"finished"}


@pytest.mark.slow
def test_a_queued_experiment_runs_the_code_that_was_queued(tmp_path):
    project = Project(tmp_path / "project")
    project.repro("plan")
    project.run("git", "add", ".")
    project.run("git", "commit", "-qm", "start")
    with (project.code / "undistracted/pipeline/plan.py").open("a") as file:
        file.write(f"Path({str(tmp_path / 'marker')!r}).touch()\n")
    project.run("dvc", "exp", "run", "--queue", "plan")
    project.run("git", "checkout", "src")
    project.run("dvc", "exp", "run", "--run-all")
    assert (tmp_path / "marker").exists()


def test_clips_under_the_home_folder_are_found_watched_and_left_alone(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    project.study["videos"] = {"source": "folder", "train": "~/clips/train", "test": "~/clips/test"}
    clips = [tmp_path / "clips" / name for name in ("train/a.mp4", "test/b.mp4", "train/c.mp4")]
    for clip in clips:
        clip.parent.mkdir(parents=True, exist_ok=True)

    def trained_on():
        return len(json.loads((project.results / "videos/manifest.json").read_bytes())[0]["train"])

    for clip, name in zip(clips[:2], ("carphone_pristine.mp4", "carphone_distorted.mp4")):
        shutil.copyfile(source_path(name), clip)
    assert (project.repro("videos"), trained_on()) == ({"plan", "videos"}, 1)
    shutil.copyfile(source_path("bikes.mp4"), clips[2])
    assert (project.repro("videos"), trained_on()) == ({"videos"}, 2)
    project.grids["control"]["seeds"] = [1]
    assert project.repro("videos") == {"plan"}
    assert all(clip.exists() for clip in clips)


def test_a_wheel_in_a_target_folder_makes_a_project(tmp_path):
    install = ["pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", ROOT]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-m", "undistracted", "init", "project"], cwd=tmp_path, env=environment, check=True)
    assert str(tmp_path / "site/undistracted") in (tmp_path / "project/dvc.yaml").read_text()
    init(tmp_path / "from the checkout")
    made = [{p.relative_to(x) for p in x.rglob("*")} for x in (tmp_path / "project", tmp_path / "from the checkout")]
    assert made[0] == made[1] > {Path("notebooks/stages/train.ipynb"), Path(".dvc/plots/curves.json")}


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(UserError, match="already holds params.yaml"):
        init(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("os.kill(os.getpid(), 9)", 1, "stage.ipynb was killed by SIGKILL (most often for lack of memory)"),
        ("os.kill(os.getpid(), 11)", 1, "stage.ipynb was killed by SIGSEGV (`undistracted doctor`"),
        ("raise UserError('put this right')", 1, "error: put this right\n"),
        ("1 / 0", 1, "ZeroDivisionError"),
        (
            "got = []; signal.signal(15, lambda *_: got.append(15)); os.kill(os.getppid(), 15)\n"
            "while not got: time.sleep(0.01)\n"  # signal.pause() would miss one that came before it
            "print('saved')",
            130,
            "saved",
        ),
    ],
)
def test_a_stage_that_ends_early_says_why(code, status, message, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/stages/train.ipynb", 4)
    imports = "import os, signal, time\nfrom undistracted.schema import *\n"
    notebook.cells = [nbformat.v4.new_code_cell(imports + code)]
    nbformat.write(notebook, tmp_path / "stage.ipynb")
    command = [sys.executable, "-m", "undistracted", "notebook", "stage.ipynb", "out.ipynb"]
    (deep := tmp_path / ("x" * 90)).mkdir()  # too long a TMPDIR for a socket's path
    environment = os.environ | {"TMPDIR": str(deep)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, message in result.stdout + result.stderr) == (status, True), result.stderr
