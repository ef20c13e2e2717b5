"""Crafter's score, from logs as they come."""

import json
from pathlib import Path

import pytest
from fabricated import episode, lines

from undistracted.analysis.crafter_scores import ACHIEVEMENTS, score_logs
from undistracted.cli import main


@pytest.fixture
def score(tmp_path, capsys):
    def run(*texts, options=()):
        paths = [tmp_path / f"{i}.jsonl" for i in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_bytes(text.encode())
        main(["score", *map(str, paths), "--json", *options])
        return json.loads(capsys.readouterr().out)

    return run


def test_the_achievements_are_crafters():
    import crafter

    assert sorted(ACHIEVEMENTS) == sorted(crafter.constants.achievements)


def test_seeds_are_scored_apart_and_the_episode_across_the_budget_is_left_out(score):
    first, second = lines([episode(22), episode(11), episode(0)]), lines([episode(0), episode(0)])
    expected = (101 * 51) ** 0.5 - 1  # eleven achievements at 100% and eleven at 50%
    result = score(first, second, options=["--budget", "299"])
    assert result["scores"] == pytest.approx([expected, 0])
    assert (result["score_mean"], result["score_std"]) == pytest.approx((expected / 2, expected / 2))


def test_logs_as_others_write_them(score):
    clean = lines([episode(3), episode(5)])
    untidy = "\ufeff" + lines([episode(3) | {"note": "x"}]).replace("\n", "\r\n\r\n") + lines([episode(5)])
    assert score(untidy + '{"length": 1') == score(clean) == score(clean.rstrip())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no episode"),
        (lines([{"length": 1, "reward": 0}]), "not a Crafter log"),
        (lines([episode(1), {"length": 1, "reward": 0}]), "episode 2: 'achievement_"),
        ("length,reward\n", "line 1: expected one JSON object"),
    ],
)
def test_a_wrong_log_is_named(score, text, message):
    with pytest.raises(SystemExit, match=message):
        score(text)


def test_the_reward_is_over_the_last_tenth_of_a_logs_own_steps():
    runs = sorted(Path(__file__).parents[1].glob("results/recorded/crafter_100k/runs/crafter-dreamer_cdp-*"))
    assert score_logs(runs)["reward_mean"] == pytest.approx(4.01, abs=0.01)


def test_seeds_are_found_in_folders_and_in_the_scoreboards_files(tmp_path):
    seeds = [[episode(22), episode(11, 300), episode(0)], [episode(3)]]
    logs = {"flat/0": seeds[0], "flat/1": seeds[1], "nested/a/env0": seeds[0][::2], "nested/a/env1": seeds[0][1:2]}
    for name, episodes in (logs | {"nested/b/env0": seeds[1]}).items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "stats.jsonl").write_text(lines(episodes))
    columns = [{"seed": "0"} | {key: [x[key] for x in seed] for key in seed[0]} for seed in seeds]
    (tmp_path / "scores.json").write_text(json.dumps(columns))
    expected = [((1 + 200 / 3) * (1 + 100 / 3)) ** 0.5 - 1, 101 ** (3 / 22) - 1]
    for path in ("flat", "nested", "scores.json"):
        assert score_logs([tmp_path / path])["scores"] == pytest.approx(expected)
    assert score_logs([tmp_path / "nested/a"], budget=250)["episodes"] == [2]
