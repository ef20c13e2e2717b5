"""params.yaml and command-line overrides, as people write them."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from undistracted.compose import choices, compose, method_settings, parse_overrides
from undistracted.pipeline.params import expand, read_params
from undistracted.pipeline.plan import departures
from undistracted.pipeline.runs import live_folder
from undistracted.runs.folder import read_config, write_config
from undistracted.schema import UserError, flatten, to_dict

ROOT = Path(__file__).parents[1]
PARAMS = (ROOT / "params.yaml").read_text()


@pytest.fixture
def planned(tmp_path):
    def plan(*edits, encode=str.encode):
        text = PARAMS
        for old, new in edits:
            assert old in text
            text = text.replace(old, new, 1)
        (tmp_path / "params.yaml").write_bytes(encode(text))
        return {name: run.config for name, run in expand(read_params(tmp_path / "params.yaml")).items()}

    return plan


def test_the_paper_study_is_each_papers_protocol(planned):
    runs = planned(("study: *quick", "study: *paper"))
    assert len(runs) == 9 * 7 + 14 * 13 * 3 + 5 * 3
    assert not any(departures(config) for config in runs.values())
    cdp, v3, depre = runs["crafter-dreamer_cdp-6"], runs["crafter-dreamer_v3-0"], runs["walker_walk-natural-depre-2"]
    assert (cdp.size, cdp.replay.train_ratio, cdp.env.count, cdp.env_steps) == ("200m", 32, 1, 10**6)
    assert to_dict(cdp.optimizer.rates) == {"encoder": 6e-6, "dynamics": 4e-4, "heads": 4e-5, "actor": 4e-5}
    assert (set(to_dict(v3.optimizer.rates).values()), v3.replay) == ({4e-5}, cdp.replay)
    assert (depre.env.image_size, depre.env.action_repeat, depre.env_steps) == (84, 2, 10**6)
    assert (depre.videos.source, depre.videos.clips, depre.replay.batch_size) == ("kinetics", 100, 32)


def test_small_studies_list_their_departures_and_sac_shares_depres(planned):
    runs = planned(("study: *quick", "study: *workstation"))
    depre, sac = (departures(runs[f"cartpole_swingup-natural-{method}-0"]) for method in ("depre", "sac"))
    assert depre == sac
    assert (depre["sac.shift"], depre["videos.source"]) == ((0, 1), ("kinetics", "samples"))
    assert departures(runs["crafter-dreamer_cdp-0"])["losses.rew"] == (1, 30)


def test_the_sweep_study_plans_the_runs_that_were_recorded_for_it(planned):
    runs = planned(("study: *quick", "study: *sweep"))
    assert len({repr((x.objectives, x.sac, x.background, x.env_steps)) for x in runs.values()}) == len(runs)
    recorded = list(ROOT.glob("results/recorded/sweep/runs/*"))
    assert {folder.name for folder in recorded} == runs.keys()
    for folder in recorded:
        assert replace(read_config(folder / "config.yaml"), runtime=runs[folder.name].runtime) == runs[folder.name]


def test_a_file_saved_on_windows_and_numbers_in_any_form(planned):
    clean = planned()
    assert planned(encode=lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")) == clean
    for form in ("6e3", "6_000", "6000.0"):
        assert planned(("env_steps: 6000", f"env_steps: {form}")) == clean


def test_a_variant_inherits_and_the_latest_setting_wins(planned):
    runs = planned(
        ("variants:\n", "variants:\n  child: {base: cdp_one_rate, set: {losses: {dyn: 2}, viewer_steps: 3}}\n"),
        ("[dreamer_cdp, dreamer_v3,", "[child, dreamer_v3,"),
        ("cdp_no_kl: *short", "child: {losses.dyn: 4}"),
    )
    child = runs["crafter-child-0"]
    assert (child.method, child.optimizer.rates.encoder) == ("dreamer_cdp", 1e-3)
    assert (child.viewer_steps, child.losses.dyn) == (3, 4)


def test_a_grids_settings_give_no_baseline_an_objective(planned):
    runs = planned(("viewer_steps: 2}", "objectives.cdp.scale: 7, objectives.depre.nce: 1, sac.shift: 3}"))
    found = [
        runs[f"crafter-{name}-0"].objectives for name in ("dreamer_cdp", "dreamer_v3", "cdp_no_prediction", "random")
    ]
    assert found == [{"cdp": {"scale": 7, "units": 512}}, {"reconstruction": {"scale": 1}}, {}, {}]


def test_an_ablation_stays_ablated_whatever_a_grid_sets(planned):
    runs = planned(
        ("viewer_steps: 2}", "losses: {dyn: 7, reward_grad: true}}"),
        ("depre_no_rec, sac]\n", "depre_no_rec, sac]\n      set: {objectives.depre.rec: 1}\n"),
    )
    losses = [runs[f"crafter-{name}-0"].losses for name in ("dreamer_cdp", "cdp_no_kl", "cdp_no_reward_gradient")]
    assert [(x.dyn, x.reward_grad) for x in losses] == [(7, True), (0, True), (7, False)]
    depres = [runs[f"cartpole_swingup-natural-depre_no_{name}-0"].objectives["depre"] for name in ("nce", "rec")]
    assert [x["rec"] for x in depres] == [1, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds: [0]", "seeds: [0, 1, 0]", "study.crafter.seeds: lists 0 twice"),
        ("seeds: [0]", "seeds: []", "study.crafter.seeds: .*at least 1"),
        ("seeds: [0]", "sedes: [0]", "'sedes'; did you mean 'seeds'"),
        ("viewer_steps: 2", "viewer_step: 2", "'viewer_step'; did you mean 'viewer_steps'"),
        ("viewer_steps: 2", "replay.sampler: unifrom", "replay.sampler: .*did you mean 'uniform'"),
        ("viewer_steps: 2", "objectives.cdp.scael: 1", "'scael'; did you mean 'scale'"),
        ("viewer_steps: 2", "objectives.cpd.scale: 1", "unknown objective 'cpd'; did you mean 'cdp'"),
        ("viewer_steps: 2", "sac.shfit: 2", "'shfit'; did you mean 'shift'"),
        ("viewer_steps: 2", "objectives.depre.nec: 2", "'nec'; did you mean"),
        ("viewer_steps: 2", "seed: 2", "'seed' is chosen by the study"),
        ("env_steps: 6000", "env_steps: -1", "dreamer_v3 on crafter: env_steps: .*greater than 0"),
        ("env_steps: 6000", "env_steps: true", "'env_steps' cannot be true"),
        ("[dreamer_cdp, dreamer_v3,", "[dreamer_cpd,", "did you mean 'dreamer_cdp'"),
        ("[dreamer_cdp, dreamer_v3,", "['a; rm x',", "lower-case letters"),
        ("[dreamer_cdp, dreamer_v3,", "[depre,", "needs continuous actions"),
        ("cdp_no_kl: *short", "cdp_nokl: *short", "did you mean 'cdp_no_kl'"),
        ("cheetah_run-random]", "cheetah-random]", "did you mean 'cheetah_run'"),
        ("cheetah_run-random]", "cheetah_run-video]", "background: unknown value 'video'"),
        ("cheetah_run-random]", "cartpole_swingup]", "lists depre on cartpole_swingup twice"),
        ("train: videos/train", "train: /my/clips", "read only if source is 'folder'"),
        ("base: dreamer_cdp", "base: cdp_one_rate", "inherits from itself"),
        ("study: *quick", "study: *quik", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(planned, old, new, message):
    with pytest.raises(UserError, match=message):
        planned((old, new), (", random]", ", cdp_one_rate]"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("method=sac task=cup_catch network.deter=64", "network.deter: sac does not read"),
        ("method=sac task=cup_catch size=12m", "size chooses a Dreamer network"),
        ("method=tia", "needs continuous actions"),
        ("method=tia task=cup_catch sac.rate=1", "sac.rate: tia does not read"),
        ("method=vsg task=cup_catch world.tia.solo=1", "vsg does not read"),
        ("method=iso_dream task=cup_catch scale=paper replay.batch_length=10", "must be at least 11"),
        ("objectives.depre.ltc=1", "does not fit dreamer_cdp"),
        ("background=natural", "only the standard background"),
        ("size=12M", "did you mean '12m'"),
        ("seed=0,1", "several values"),
        ("seed", "key=value"),
    ],
)
def test_a_bad_override_is_named(words, message):
    with pytest.raises(UserError, match=message):
        compose(parse_overrides(words.split()))


def test_paths_are_taken_as_typed():
    words = ["task=cup_catch", "background=random", "videos=folder", "videos.train=Été (1), ${x}", "videos.test=2024"]
    videos = compose(parse_overrides(words)).videos
    assert (videos.source, videos.train, videos.test) == ("folder", "Été (1), ${x}", "2024")


@pytest.mark.parametrize("scale", choices("scale"))
def test_every_method_composes_and_reads_back(scale, tmp_path):
    for method in choices("method"):
        for task in ("cartpole_swingup", "crafter")[
            : 2 if method_settings(method)["learner"] in ("dreamer", "random") else 1
        ]:
            config = compose({"method": method, "task": task, "scale": scale})
            write_config(tmp_path / "config.yaml", config)
            assert repr(read_config(tmp_path / "config.yaml")) == repr(config)


def test_what_makes_a_run_another_run(tmp_path):
    def folder(**settings):
        return live_folder(compose(settings), tmp_path)

    assert folder() == folder(env_steps=10**6, runtime={"threads": 1}, videos="kinetics", background="standard")
    assert len({folder(), folder(seed=1), folder(losses={"dyn": 2}), folder(runtime={"precision": "float32"})}) == 4


def test_the_manual_names_every_setting():
    manual = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", (ROOT / "docs/parameters.md").read_text("utf-8")))))
    configs = (compose({"method": method, "task": "cup_catch"}) for method in choices("method"))
    keys = {part for config in configs for key in flatten(to_dict(config)) for part in key.split(".")}
    assert keys | set(choices("method")) | set(choices("task")) <= manual
