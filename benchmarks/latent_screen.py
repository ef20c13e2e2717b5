"""What do DePre's losses put into its latent?

    python benchmarks/latent_screen.py method=depre background=natural videos=dmc_gb videos.clips=1,10,80

The arguments are those of `undistracted train`, and lists are swept. Each agent learns from the same random play of
Cartpole Swingup, so that only its losses differ, and is then probed on new motions in front of its training clips.
"""

import sys
import tempfile
from pathlib import Path

from undistracted.compose import combinations, compose, parse_sweeps
from undistracted.config import Config
from undistracted.envs import env_of
from undistracted.evaluation.probes import probe
from undistracted.training.trainer import Trainer

DECISIONS, UPDATES, AVERAGED = 16_000, 2000, 200
FIXED = {"task": "cartpole_swingup", "scale": "workstation", "env.count": 8, "sac.random_decisions": 10 * DECISIONS}
SHOWN = ("nce_accuracy", "probe_body", "probe_video")


def screen(config: Config, folder: Path) -> dict[str, float]:
    trainer = Trainer(config, [env_of(config) for _ in range(config.env.count)], folder)
    while trainer.replay.count < DECISIONS:
        trainer.step()
    while trainer.updates < UPDATES:
        trainer.metrics(reset=trainer.updates == UPDATES - AVERAGED)
        trainer.update()
    with env_of(config) as env:
        return trainer.metrics() | probe(trainer.agent.policy(greedy=True), env, 48)


if __name__ == "__main__":
    for chosen in combinations(parse_sweeps(sys.argv[1:])):
        with tempfile.TemporaryDirectory() as folder:
            found = screen(compose(FIXED | {"runtime.device": "cpu"} | chosen), Path(folder))
        print(f"{chosen}:", ", ".join(f"{key} {found[key]:.2f}" for key in SHOWN if key in found), flush=True)
