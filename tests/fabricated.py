"""Made-up records for a planned study, to test what reads them. Nothing here is a result."""

import json
import zlib

import numpy as np
from ruamel.yaml import YAML

from undistracted.analysis.crafter_scores import ACHIEVEMENTS
from undistracted.pipeline.plan import write_plan
from undistracted.runs.folder import CONDITIONS, config_text
from undistracted.runs.provenance import code_hash, versions


def episode(unlocked, length=100, reward=1.0):
    return {"length": length, "reward": reward} | {
        f"achievement_{name}": 3 * (i < unlocked) for i, name in enumerate(ACHIEVEMENTS)
    }


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def plan(root, params):
    """The study's folder, and its runs' configs."""
    YAML().dump(params, root / "params.yaml")
    return write_plan(root / "params.yaml", root / "results")


def record(study, name, config, episodes=(), returns=None, tests=(), metrics=(), info=None, **evaluation):
    """`tests` are pairs of a step and its test returns."""
    run, evaluated = study / "runs" / name, study / "evaluation" / name
    for folder in (run, evaluated):
        folder.mkdir(parents=True, exist_ok=True)
    own = {"format": 1, "finished": True, "env_steps": config.env_steps, "wall_seconds": 60, "commit": None}
    own |= {"hardware": {"device": "made up", "threads": 1, "precision": "float32"}, "packages": versions()}
    own |= {"code_hash": code_hash(config), "videos": None if config.background == "standard" else "clips"}
    files = {
        run / "config.yaml": config_text(config),
        run / "run.json": json.dumps(own | (info or {})),
        run / "stats.jsonl": lines(episodes),
        run / "metrics.jsonl": lines(metrics),
        run / "evaluations.jsonl": lines({"env_steps": step, "split": "test", "returns": x} for step, x in tests),
        evaluated / "evaluation.json": json.dumps({"returns": returns or {}} | evaluation),
    }
    for path, text in files.items():
        path.write_text(text)


def invent(study, configs, points=10, episodes=50):
    """Noisy, rising curves, whose height depends on the variant and the task."""
    for name, config in configs.items():
        rng, shares = np.random.default_rng(zlib.crc32(name.encode())), np.arange(1, points + 1) / points
        level = np.random.default_rng(zlib.crc32(name.rpartition("-")[0].encode())).uniform(0.1, 0.9)
        level, steps = level * rng.uniform(0.85, 1.1), (shares * config.env_steps).astype(int).tolist()
        metrics = [{"env_steps": step, "updates": step // 32, "loss/cdp": 1 / (1 + step / 1e5)} for step in steps]
        if config.task == "crafter":
            unlocked = rng.binomial(22, level * np.linspace(0.1, 0.8, episodes)).tolist()
            log = [episode(n, config.env_steps // episodes, n - 0.9) for n in unlocked]
            record(study, name, config, log, {"test": [10 * level]}, metrics=metrics)
            continue
        returns = [(1000 * level * x**0.5 * rng.uniform(0.8, 1.1, 10)).round(1).tolist() for x in shares]
        log = [{"length": config.env_steps // episodes, "reward": 1000 * level * i / episodes} for i in range(episodes)]
        more = {"robustness": {key: [1000 * level * rng.uniform(0.3, 1)] for key in CONDITIONS}}
        more["diagnostics"] = {"probe_segments": 48, "probe_body": level, "video_shift": 1 - level}
        more["diagnostics"] |= {"error_on_body": 0.1 * level, "error_on_background": 0.1}
        record(
            study,
            name,
            config,
            log,
            dict.fromkeys(("test", "train"), returns[-1]),
            zip(steps, returns),
            metrics,
            **more,
        )
