"""What a study records of each final policy: returns, robustness, diagnostics and pictures."""

from pathlib import Path
from typing import Any

import numpy as np

from undistracted.agents.base import Policy
from undistracted.console import say
from undistracted.envs import splits
from undistracted.envs.tasks import find_task
from undistracted.evaluation.agent import CONTEXT, Run
from undistracted.files import write_json
from undistracted.runs.folder import CONDITIONS, EVALUATION, PICTURES
from undistracted.training.playing import Episode, play
from undistracted.training.seeds import derive

DIAGNOSED = 8  # episodes, which on the control tasks hold 1,000 frames or more
CLIP_STEPS = np.array([2, 4, 5, 7, 10, 15, 25, 49])  # those shown of an open-loop prediction


def evaluate(run: Run, folder: Path, episodes: int, shared: bool = False) -> None:
    """Write the final policy's returns to evaluation.json, and frames with decodings to pictures.npz."""
    run.check_clips()
    folder.mkdir(parents=True, exist_ok=True)
    played = {split: run.play_many(episodes, split, DIAGNOSED * (split == "test")) for split in splits(run.config)}
    returns = {split: [episode.stats["reward"] for episode in own] for split, own in played.items()}
    for split, own in returns.items():
        say(f"final policy, {split}: mean return {np.mean(own):.2f} over {episodes} episodes")
    with (pictured := run.shareable() if shared else run).make_env() as env:
        shown = play(Policy(run.agent.actions), env, derive(0, "pictures"), 1000)  # random, so alike for every method
    np.savez_compressed(folder / PICTURES, stand_ins=pictured is not run, **_pictures(run, shown))
    diagnostics = run.diagnose([episode.clip(0, 1001) for episode in played["test"][:DIAGNOSED]]) | run.probe()
    found = {"returns": returns, "diagnostics": diagnostics, "robustness": robustness(run, min(10, episodes))}
    write_json(folder / EVALUATION, found)  # last, since it marks the folder as complete


def robustness(run: Run, episodes: int) -> dict[str, list[float]]:
    """Returns under each condition. An agent that trained without videos meets the stand-ins."""
    if not (run.agent.learns and find_task(run.config.task).has_backgrounds):
        return {}
    still = {"env.colour_jitter": 0, "env.camera_jitter": 0}
    return {name: run.evaluate(episodes, **still | own) for name, own in CONDITIONS.items()}


def _pictures(run: Run, episode: Episode) -> dict[str, Any]:
    """Eight frames from the whole episode, and under `clip_` up to eight from its start."""
    length = len(episode.records["image"])
    steps = np.linspace(0, length, 9, endpoint=False)[1:].astype(int)
    whole = {"frame": episode.records["image"]} | run.reconstruct(episode)
    chosen = {"step": steps * run.config.env.action_repeat} | {kind: x[steps] for kind, x in whole.items()}
    clip = episode.clip(0, CLIP_STEPS[-1] + 1)
    length = len(clip.records["image"])
    steps, open_loop = CLIP_STEPS[length > CLIP_STEPS], run.imagine(clip, min(CONTEXT, length))
    kinds = {"frame": clip.records["image"], "open_loop": open_loop} | run.reconstruct(clip)
    return chosen | {"clip_step": steps} | {f"clip_{kind}": x[steps] for kind, x in kinds.items() if x is not None}
