"""params.yaml and command-line overrides, as people write them."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from undistracted import compose as composing
from undistracted.compose import choices, compose, method_settings, parse_overrides
from undistracted.pipeline.grids import expand
from undistracted.pipeline.manifest import departures
from undistracted.pipeline.params import read_params
from undistracted.pipeline.plan import write_plan
from undistracted.runs.folder import config_text, read_config, write_config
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
    runs = planned(("study: quick", "study: paper"))
    assert len(runs) == 9 * 7 + 14 * 13 * 3 + 5 * 3
    assert not any(departures(config) for config in runs.values())
    cdp, v3, depre = runs["crafter-dreamer_cdp-6"], runs["crafter-dreamer_v3-0"], runs["walker_walk-natural-depre-2"]
    assert (cdp.size, cdp.replay.train_ratio, cdp.env.count, cdp.env_steps) == ("200m", 32, 1, 10**6)
    assert to_dict(cdp.optimizer.rates) == {"encoder": 6e-6, "dynamics": 4e-4, "heads": 4e-5, "actor": 4e-5}
    assert (set(to_dict(v3.optimizer.rates).values()), v3.replay) == ({4e-5}, cdp.replay)
    assert (depre.env.image_size, depre.env.action_repeat, depre.env_steps) == (84, 2, 10**6)
    assert (depre.videos.source, depre.videos.clips, depre.replay.batch_size) == ("kinetics", 100, 32)


def test_small_studies_list_their_departures_and_sac_shares_depres(planned):
    runs = planned(("study: quick", "study: workstation"))
    depre, sac = (departures(runs[f"cartpole_swingup-natural-{method}-0"]) for method in ("depre", "sac"))
    assert depre == sac
    assert (depre["sac.shift"], depre["videos.source"]) == ((0, 2), ("kinetics", "dmc_gb"))
    assert departures(runs["crafter-dreamer_cdp-0"])["losses.rew"] == (1, 30)


def test_an_edit_to_a_methods_file_is_a_departure(monkeypatch):
    edited = {"learner": "pathwise", "world": {"model": "tia", "depth": 20}}
    monkeypatch.setitem(composing.presets(), "method/tia", edited)
    assert departures(compose({"method": "tia", "task": "cup_catch", "scale": "paper"})) == {"world.depth": (26, 20)}


def test_a_study_retrains_the_runs_with_a_change_undone(planned):
    shipped = {x.name: read_config(x / "config.yaml") for x in ROOT.glob("results/recorded/crafter_undone/runs/*")}
    assert len(shipped) == 4
    assert planned(("study: quick", "study: crafter_undone")) == shipped


def test_the_recorded_study_is_the_shipped_runs_and_one_setting_retrains_it(planned, tmp_path):
    shipped = ROOT / "results/recorded"
    folder = shutil.copytree(shipped, tmp_path / "recorded", ignore=shutil.ignore_patterns("*.safetensors", "figures"))
    recorded = planned(("study: quick", "study: recorded"))
    assert write_plan(tmp_path / "params.yaml", tmp_path)[1].keys() == {x.name for x in shipped.glob("runs/*")}
    assert (folder / "plan/study.json").read_text() == (shipped / "plan/study.json").read_text()
    assert planned(("study: quick", "study: retrained")) == recorded
    assert not read_params(tmp_path / "params.yaml").selected().gathered
    for edit, message in [
        (("    gathered: true\n", ""), "holds gathered runs"),
        (("depre, sac, dbc, spr]", "depre, sac, dbc]"), "spr-0 is in only one of"),
        (("env_steps: 160_000", "env_steps: 1"), "depre-0 was recorded with another env_steps"),
    ]:
        planned(("study: quick", "study: recorded"), edit)
        with pytest.raises(UserError, match=message):
            write_plan(tmp_path / "params.yaml", tmp_path)
    assert (folder / "plan/study.json").read_text() == (shipped / "plan/study.json").read_text()


def test_the_runs_recorded_at_the_papers_budget_are_those_of_the_workstation_study(planned):
    wanted, recorded = (planned(("study: quick", f"study: {name}")) for name in ("workstation", "recorded"))
    full = {name: config for name, config in recorded.items() if config.env_steps == 10**6}
    assert {config.task for config in full.values()} == {"crafter", "cartpole_swingup"}
    assert full == {name: wanted[name] for name in full}


def test_a_file_saved_on_windows_and_numbers_and_keys_in_any_form(planned):
    clean = planned()
    assert planned(encode=lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")) == clean
    assert (
        planned(("evaluation: {every: 10_000, episodes: 3}", "evaluation.every: 1e4, evaluation.episodes: 3")) == clean
    )
    assert not re.search(r"[&*]\w", PARAMS)  # `dvc exp run -S` breaks aliases


ONE = "variants: [dreamer_cdp], seeds: [0]"


def test_a_variant_inherits_and_the_latest_setting_wins(planned):
    runs = planned(
        ("variants:\n", "variants:\n  child: {base: cdp_one_rate, set: {losses: {dyn: 2}, viewer_steps: 3}}\n"),
        (ONE, "variants: [child], seeds: [0], set_for: {child: {losses.dyn: 4}}"),
    )
    child = runs["crafter-child-0"]
    assert (child.method, child.optimizer.rates.encoder) == ("dreamer_cdp", 1e-3)
    assert (child.viewer_steps, child.losses.dyn) == (3, 4)


def test_a_sweep_is_a_variant_for_each_combination(planned):
    mine = planned(("study: quick", "study: mine"))
    assert {name: x.objectives["cdp"]["scale"] for name, x in mine.items()} == {
        f"crafter-cdp_weight_{scale}-{seed}": scale for scale in (50, 500, 5000) for seed in (0, 1)
    }
    runs = planned(
        ("variants:\n", "variants:\n  both: {base: cdp_weight, sweep: {optimizer.rates.actor: [1e-5, 0.5]}}\n"),
        (ONE, "variants: [both], seeds: [0], set_for: {both: {losses.dyn: 4}, both_50_0p5: {losses.dyn: 3}}"),
    )
    first, second = runs["crafter-both_5000_1em05-0"], runs["crafter-both_50_0p5-0"]
    assert (len(runs), first.optimizer.rates.actor, first.losses.dyn, second.losses.dyn) == (7, 1e-5, 4, 3)


def test_a_grids_settings_restore_nothing_that_a_baseline_or_an_ablation_lacks(planned):
    methods = ["dreamer_cdp", "cdp_no_kl", "cdp_no_reward_gradient", "dreamer_v3", "cdp_no_prediction"]
    runs = planned(
        (ONE, f"variants: {methods}, seeds: [0]"),
        ("viewer_steps: 2}", "losses: {dyn: 7, reward_grad: true}, objectives.cdp.scale: 7}"),
        ("variants: [depre]", "variants: [depre_no_nce, depre_no_rec, tia, vsg]"),
        ("evaluation: {every: 10_000, episodes: 3}", "objectives.depre.rec: 1, world.tia.solo: 2"),
    )
    crafter = [runs[f"crafter-{name}-0"] for name in methods]
    assert [(x.losses.dyn, x.losses.reward_grad) for x in crafter[:3]] == [(7, True), (0, True), (7, False)]
    assert [x.objectives for x in crafter[2:]] == [
        {"cdp": {"scale": 7, "units": 512}},
        {"reconstruction": {"scale": 1}},
        {},
    ]
    no_nce, no_rec, tia, vsg = (x for x in runs.values() if x.task != "crafter")
    assert [x.objectives["depre"]["rec"] for x in (no_nce, no_rec)] == [1, 0]
    assert (tia.world.own["solo"], vsg.world.own) == (2, {})


DOUBLING = "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds: [0]", "seeds: [0, 1, 0]", "studies.quick.grids.crafter.seeds: lists 0 twice"),
        ("seeds: [0]", "seeds: []", "crafter.seeds: .*at least 1"),
        ("seeds: [0]", "sedes: [0]", "'sedes'; did you mean 'seeds'"),
        ("viewer_steps: 2", "viewer_step: 2", "'viewer_step'; did you mean 'viewer_steps'"),
        ("viewer_steps: 2", "replay.sampler: unifrom", "replay.sampler: .*did you mean 'uniform'"),
        ("viewer_steps: 2", "objectives.cdp.scael: 1", "'scael'; did you mean 'scale'"),
        ("viewer_steps: 2", "objectives.cpd.scale: 1", "objectives.cpd.scale reaches none of its runs"),
        ("viewer_steps: 2", "sac.shfit: 2", "sac.shfit reaches none"),
        ("viewer_steps: 2", "sac.shift: 2", "sac.shift reaches none"),
        ("viewer_steps: 2", "seed: 2", "'seed' is chosen by the study"),
        ("viewer_steps: 2", "env.image_size: 16", "Crafter needs an env.image_size of at least 32"),
        ("viewer_steps: 2", "env.camera_jitter: 0.1", "no colour or camera jitter"),
        ("env_steps: 40_000", "env_steps: -1", "depre on cartpole_swingup-standard: env_steps: .*greater than 0"),
        ("env_steps: 40_000", "env_steps: true", "'env_steps' cannot be true"),
        ("[dreamer_cdp]", "[dreamer_cpd]", "did you mean 'dreamer_cdp'"),
        ("[dreamer_cdp]", "['a; rm x']", "lower-case letters"),
        ("[depre]", "[depre]\n        set_for: {cdp_nokl: {}}", "did you mean 'cdp_no_kl'"),
        ("[cartpole_swingup-standard]", "[cheetah-random]", "did you mean 'cheetah_run'"),
        ("[cartpole_swingup-standard]", "[cheetah_run-video]", "background: unknown value 'video'"),
        ("[cartpole_swingup-standard]", "[cup_catch, cup_catch-standard]", "lists depre on cup_catch-standard twice"),
        ("[cartpole_swingup-standard]", "[Nope-v0]", "Nope.* doesn't exist"),
        ("scale: quick", "scale: quick\n    videos: {train: /my/clips}", "read only if source is 'folder'"),
        ("include: [recorded]", "include: [recoded]", "include: .*did you mean 'recorded'"),
        ("include: [recorded]", "baseline: dreamer_cpd", "baseline: .*did you mean 'dreamer_cdp'"),
        ("[50, 500, 5000]", "50", "should be a list of the values"),
        ("study: quick", "study: quik", "did you mean 'quick'"),
        ("study: quick", "study: {name: quick}", "layout of release 0.1.0. CHANGELOG.md"),
        ("study: quick", "study: &a [*a]", "exceeds 100,000 values or 32 levels"),
        pytest.param("study: quick", f"study: {'[' * 2000}{']' * 2000}", "32 levels", id="deep"),
        pytest.param("study: quick", f"a0: &a0 [1]\n{DOUBLING}", "100,000 values", id="doubling"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(planned, old, new, message, tmp_path):
    with pytest.raises(UserError, match=message):
        planned((old, new))
        write_plan(tmp_path / "params.yaml", tmp_path / "results")
    assert not (tmp_path / "results").exists()


def test_a_missing_folder_of_clips_and_a_circle_of_variants_are_named(planned, tmp_path):
    planned(
        ("-standard]", "-natural]"), ("scale: quick", "scale: quick\n    videos: {source: folder, train: /no/such}")
    )
    with pytest.raises(UserError, match="/no/such is not a folder"):
        write_plan(tmp_path / "params.yaml", tmp_path / "results")
    assert not (tmp_path / "results").exists()
    with pytest.raises(UserError, match="inherits from itself"):
        planned(("base: dreamer_cdp", "base: cdp_one_rate"), ("[dreamer_cdp]", "[cdp_one_rate]"))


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
        ("logdir=runs", "did you mean 'out'"),
        ("replay.capacity=1e13", "cannot exceed 1,000,000,000"),
        ("replay.curious.exponent=30", "nor replay.curious.exponent 4"),
        (
            "objectives.cdp.scale=0 losses={dyn:0,rep:0,rew:0,con:0,policy:0,value:0,repval:0}",
            "every loss has a weight of 0",
        ),
        ("method=tia task=cup_catch encoder=mine", "only for the Dreamer and SAC learners"),
    ],
)
def test_a_bad_override_is_named(words, message):
    with pytest.raises(UserError, match=message):
        compose(parse_overrides(words.split()))


def test_paths_are_taken_as_typed():
    words = ["task=cup_catch", "background=random", "videos=folder", "videos.train=Été (1), ${x}", "videos.test=2024"]
    videos = compose(parse_overrides(words)).videos
    assert (videos.source, videos.train, videos.test) == ("folder", "Été (1), ${x}", "2024")
    assert parse_overrides(['out="a b"']) == {"out": "a b"}


@pytest.mark.parametrize("scale", choices("scale"))
def test_every_method_composes_and_reads_back(scale, tmp_path):
    for method in choices("method"):
        for task in ("cartpole_swingup", "crafter")[
            : 2 if method_settings(method)["learner"] in ("dreamer", "random") else 1
        ]:
            config = compose({"method": method, "task": task, "scale": scale})
            write_config(tmp_path / "config.yaml", config)
            assert repr(read_config(tmp_path / "config.yaml")) == repr(config)


def test_a_runs_config_shows_only_what_it_reads():
    shown = {x: yaml.safe_load(config_text(compose({"method": x, "task": "cup_catch"}))) for x in ("sac", "tia")}
    assert not {"network", "world", "videos"} & shown["sac"].keys() and "train_ratio" not in shown["sac"]["replay"]
    assert {"tia", "tpc"} & shown["tia"]["world"].keys() == {"tia"}


def test_the_manual_names_every_setting():
    manual = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", (ROOT / "docs/parameters.md").read_text("utf-8")))))
    configs = (compose({"method": method, "task": "cup_catch"}) for method in choices("method"))
    keys = {part for config in configs for key in flatten(to_dict(config)) for part in key.split(".")}
    assert keys | set(choices("method")) <= manual
