"""Each method's first updates, against stored values, so that a refactoring is known to leave recorded runs true.

Change a stored value only together with the method. `python tests/test_pinned.py NAME` prints a new method's.
"""

import json
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import cue_for, tiny

from undistracted.compose import method_settings
from undistracted.runs.folder import Records
from undistracted.training.trainer import Trainer

PINNED = Path(__file__).parent / "fixtures/first_updates.json"
# With its usual epsilon, LaProp makes a full step of a gradient that is rounding alone, and machines round differently.
QUICKER = {"dreamer": {"optimizer": {"warmup_updates": 1, "epsilon": 1e-3, "rates": {"heads": 1e-2, "actor": 1e-2}}}}
TILES = {"env__image_size": 32, "network__vision": "tiles", "network__reward_from": "deter"}


def first_updates(name):
    """The mean losses of at least eight updates through the real loop."""
    method, _, tiles = name.partition("+")
    settings = QUICKER.get(method_settings(method)["learner"], {}) | (TILES if tiles else {})
    config = tiny(method, env_steps=1000, **settings)
    envs = [cue_for(config)() for _ in range(2)]
    for env in envs if tiles else ():
        env.show = lambda show=env.show: show().repeat(2, 0).repeat(2, 1)
    trainer = Trainer(config, envs, Path(tempfile.gettempdir()))
    while trainer.updates < 8:
        trainer.step()
    return {key: float(f"{value:.6g}") for key, value in trainer.metrics().items() if key.startswith("loss/")}


def test_every_recorded_method_is_pinned():
    recorded = {Records(x.parent).config.method for x in PINNED.parents[2].glob("results/recorded/**/run.json")}
    assert recorded - json.loads(PINNED.read_bytes()).keys() == {"random"}


@pytest.mark.parametrize("name", json.loads(PINNED.read_bytes()))
def test_the_first_updates_give_the_stored_losses(name):
    assert first_updates(name) == pytest.approx(json.loads(PINNED.read_bytes())[name], rel=1e-3, abs=1e-5)


if __name__ == "__main__":
    print(json.dumps({name: first_updates(name) for name in sys.argv[1:]}))
