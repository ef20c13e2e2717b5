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
from helpers import TINY, TINY_SAC
from ruamel.yaml import YAML

from undistracted.envs.videos.samples import source_path
from undistracted.pipeline.project import init
from undistracted.schema import UserError

ROOT = Path(__file__).parents[1]
CRAFTER = TINY | {
    "env.image_size": 32,
    "env_steps": 700,
    "log_every": 300,
    "replay.train_ratio": 0.2,
    "viewer_steps": 1,
}
CONTROL = {"sac": TINY_SAC["sac"], "env": {"image_size": 16, "action_repeat": 50}, "env_steps": 2000}
CONTROL |= {"evaluation.every": 1000, "replay.batch_size": 4}
ONCE = {"seeds": [0], "evaluation_episodes": 1}


class Project:
    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results/quick"
        self.code = folder.parent / "installed"
        shutil.copytree(ROOT / "src", self.code, ignore=shutil.ignore_patterns("__pycache__"))
        init(folder)
        pipeline = (folder / "dvc.yaml").read_text()  # point it at a copy of the code, which the test will edit
        (folder / "dvc.yaml").write_text(pipeline.replace(str(ROOT / "src"), str(self.code)))
        self.params = YAML().load(ROOT / "params.yaml")
        self.study = self.params["study"]
        self.study["videos"]["clips"] = 2
        self.study["crafter"] = {"tasks": ["crafter"], "variants": ["dreamer_cdp"], "set": CRAFTER} | ONCE
        self.study["control"] = {"tasks": ["cheetah_run-random"], "variants": ["depre"], "set": CONTROL} | ONCE
        self.study["ablation"] = {"tasks": ["cue"], "variants": ["random"], "set": {"env_steps": 80}} | ONCE
        self.params["task_names"] = {"cue": "own_task:Cue-v0"}
        (self.code / "own_task.py").write_text("import gymnasium, helpers; gymnasium.register('Cue-v0', helpers.Cue)")

    def run(self, *command, succeeds=True):
        environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(self.code), str(ROOT / "tests")]),
            "DVC_SITE_CACHE_DIR": str(self.folder.parent / "site"),
        }
        environment |= {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result.stdout + result.stderr

    def repro(self, *targets, **options):
        """The stages that ran."""
        YAML().dump(self.params, self.folder / "params.yaml")
        self.output = self.run("dvc", "repro", *targets, **options)
        return set(re.findall(r"Running stage '(.*)'", self.output))


@pytest.mark.usefixtures("renderer")
def test_the_pipeline_builds_everything_and_then_only_what_changed(tmp_path):
    project = Project(tmp_path / "my project")
    results, study = project.results, project.study
    assert len(project.repro()) == 9
    assert re.search(r"100% +step 2,000 .* left", project.output)
    figures = {path.stem for path in (results / "figures").glob("*.html")}
    assert figures >= {f"depre_figure_{i}" for i in range(1, 8)} | {"cdp_figure_1c", "cdp_figure_a1", "cdp_figure_a2"}
    assert {path.suffix for path in (results / "tables").glob("cdp_table_2.*")} == {".csv", ".md", ".tex"}
    assert "other_task_1" in figures
    page = (results / "index.html").read_text("utf-8")
    assert all(f'id="{name}"' in page for name in figures)
    assert "<script src" not in page
    assert "stand-in videos, not Kinetics" in (results / "tables/depre_table_1.md").read_text("utf-8")
    assert "crafter.dreamer_cdp.score" in project.run("dvc", "metrics", "show", "--md")
    assert "cheetah_run-random" in project.run("dvc", "plots", "show", "--json")
    assert len((results / "costs.csv").read_text().splitlines()) == 1 + 3
    assert "Video shift" in (results / "tables/probes.md").read_text("utf-8")
    project.run("undistracted", "notebook", "notebooks/watch.ipynb", "watched.ipynb", "folder=results/quick")

    assert project.repro() == set()

    with (project.code / "undistracted/analysis/style.py").open("a") as file:
        file.write("WIDTH = 900\n")
    assert project.repro() == {"figures"}

    study["crafter"]["set"]["network"] = TINY["network"] | {"dter": 8}
    assert project.repro(succeeds=False) == {"plan"}
    assert "unknown key 'dter'; did you mean 'deter'?" in project.output
    study["crafter"]["set"]["network"] = TINY["network"]

    study["crafter"]["variants"].append("cdp_one_rate")
    added = {f"{stage}_crafter@crafter-cdp_one_rate-0" for stage in ("train", "evaluate")}
    assert project.repro() == {"plan", "figures"} | added

    project.run("git", "add", ".")
    project.run("git", "commit", "-qm", "results")
    output = project.run(
        "dvc", "exp", "run", "-S", "study.crafter.variants=[dreamer_cdp]", "-S", "study.crafter.seeds=[1]"
    )
    assert re.findall(r"Running stage '(train.*)'", output) == ["train_crafter@crafter-dreamer_cdp-1"]
    assert list(json.loads((results / "metrics.json").read_text())["crafter"]) == ["dreamer_cdp"]
    assert "seed 1." in (results / "tables/crafter_runs.md").read_text("utf-8")  # dropped runs are still on disk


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
    project.study["control"]["seeds"] = [1]  # DVC now removes the plan's outputs, and the links among them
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
    assert made[0] == made[1] > {Path("notebooks/train.ipynb"), Path(".dvc/plots/curves.json")}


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
        ("signal.signal(15, lambda *_: print('saved')); os.kill(os.getppid(), 15); signal.pause()", 130, "saved"),
    ],
)
def test_a_stage_that_ends_early_says_why(code, status, message, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/train.ipynb", 4)
    notebook.cells = [nbformat.v4.new_code_cell(f"import os, signal\nfrom undistracted.schema import *\n{code}")]
    nbformat.write(notebook, tmp_path / "stage.ipynb")
    command = [sys.executable, "-m", "undistracted", "notebook", "stage.ipynb", "out.ipynb"]
    (deep := tmp_path / ("x" * 90)).mkdir()  # too long a TMPDIR for a socket's path
    environment = os.environ | {"TMPDIR": str(deep)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, message in result.stdout + result.stderr) == (status, True), result.stderr
