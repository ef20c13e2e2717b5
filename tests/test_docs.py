"""The manual says what the records and the code do."""

import re
from dataclasses import replace
from pathlib import Path

import generate
import pytest
import torch
from PIL import Image

from undistracted import load_run
from undistracted.config import PROJECT
from undistracted.pipeline import enter_project
from undistracted.pipeline.plan import write_plan
from undistracted.training.loop import train

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_tables_and_figures_are_those_of_the_records():
    """If not, run `make docs`."""
    tables = generate.tables()
    for page in generate.PAGES:
        assert generate.filled(text := page.read_text("utf-8"), tables) == text
    assert Image.open(generate.HEADLINE).text["data"] == generate.curves()[1]


def test_the_recorded_results_stay_small():
    folders = (x for name in ("plan", "runs", "evaluation", "videos") for x in ROOT.glob(f"results/recorded/**/{name}"))
    assert 0 < sum(path.stat().st_size for x in folders for path in x.rglob("*") if path.is_file()) < 40e6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / (file or page.name)).exists()
        if section:
            titles = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readmes_study_is_planned(tmp_path):
    (text,) = re.findall("```yaml\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "params.yaml").write_text(text)
    (tmp_path / "recorded").symlink_to(ROOT / "results/recorded")
    assert len(write_plan(tmp_path / "params.yaml", tmp_path)[1]) == 6


@pytest.mark.usefixtures("renderer")
@pytest.mark.parametrize(("variant", "term", "steps"), [("my_cdp_100", "slow_target", 200), ("my_sac", "inverse", 260)])
def test_the_examples_of_own_code_train_in_bfloat16_and_play(variant, term, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(PROJECT, "")
    for name, text in re.findall(
        r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8"), re.DOTALL
    ):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text.replace("scale: quick", "scale: quick\n    videos: {clips: 2}"))
    enter_project()
    config = write_plan(Path("params.yaml"), Path("results"))[1][f"walker_run-natural-{variant}-0"]
    brief = {"evaluation": replace(config.evaluation, every=0, max_decisions=3), "env_steps": steps, "log_every": steps}
    small = replace(config.replay, batch_size=config.replay.batch_size // 4, train_ratio=config.replay.train_ratio / 4)
    config = replace(config, **brief, replay=small, runtime=replace(config.runtime, precision="bfloat16"))
    run = load_run(train(config, "run").folder)
    assert run.metrics[-1][f"loss/{term}"] > 0
    assert {"encoders.patches"} < run.info["own_code"].keys()
    (key,) = (
        key for key in run.agent.state_dict() if re.match(r"(world.encoder|encoder.trunk).network.layers.1.bias", key)
    )
    assert torch.any(run.agent.state_dict()[key] != 0)  # it starts at 0
    assert run.play().stats["length"] == 3 * 2
