"""Denoising as a number: what a policy's latent holds of the body, and of the video behind it.

Every method is shown the same short segments of random play, on test clips, and the latent is what its actor reads.
"""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F

from undistracted.agents.base import Policy
from undistracted.training.seeds import derive

DECISIONS, WARM_UP = 40, 4  # per segment; its first, when no model yet knows the velocities, are left out
FEWEST = 16  # segments; with fewer, even a good latent scores 0
PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1, 10, 1e6)


class Segment(NamedTuple):
    latent: np.ndarray
    state: np.ndarray  # the simulator's observation: positions and velocities
    video: np.ndarray  # the mean colours of a 4x4 grid; no columns without a video


@torch.no_grad()
def _segment(policy: Policy, env: gym.Env, motion: int, video: int, noise: int) -> Segment:
    """Three seeds; the last is that of the model's own sampling."""
    seed, generator = derive(0, "probe motion", motion), torch.Generator().manual_seed(noise)
    actions = np.random.default_rng(seed).uniform(-1, 1, (DECISIONS, 1, policy.actions.size)).astype(np.float32)
    image, info = env.reset(seed=seed, options={"video_seed": derive(0, "probe video", video)})
    state, rows = policy.initial(1), []
    for step, action in enumerate(actions):
        state = policy(state | {"image": torch.tensor(image)[None], "is_first": torch.tensor([step == 0])}, generator)
        picture = torch.tensor(info["video"]).permute(2, 0, 1) / 255 if "video" in info else torch.zeros(0, 4, 4)
        grid = F.adaptive_avg_pool2d(picture[:, None], 4).flatten()
        rows.append((policy.latent(state)[0].float().numpy(), info["state"], grid.numpy()))
        state["action"] = torch.from_numpy(action)
        image, _, _, ended, info = env.step(action[0])
        if ended:
            break
    return Segment(*(np.array(column[WARM_UP:], float) for column in zip(*rows)))


def explained(inputs: list[np.ndarray], targets: list[np.ndarray]) -> float:
    """R^2 of a ridge regression, averaged over the targets that vary.

    Half of the segments fit it, a quarter choose its penalty, and a quarter score it. 0 is as good as the fitted mean.
    """
    cuts = (slice(len(inputs) // 2), slice(len(inputs) // 2, 3 * len(inputs) // 4), slice(3 * len(inputs) // 4, None))
    xs, ys = ([np.concatenate(segments[cut]) for cut in cuts] for segments in (inputs, targets))
    if not (varies := ys[0].std(0) > 1e-6).any():
        return np.nan
    xs = [(x - xs[0].mean(0)) / (xs[0].std(0) + 1e-2 * xs[0].std() + 1e-12) for x in xs]
    ys = [(y - ys[0].mean(0))[:, varies] for y in ys]
    gram, cross = xs[0].T @ xs[0] / len(xs[0]), xs[0].T @ ys[0] / len(xs[0])
    fits = [np.linalg.solve(gram + penalty * np.eye(len(gram)), cross) for penalty in PENALTIES]

    def score(weights: np.ndarray, part: int) -> float:
        return float(np.mean(1 - np.square(xs[part] @ weights - ys[part]).sum(0) / np.square(ys[part]).sum(0)))

    return score(max(fits, key=lambda weights: score(weights, 1)), 2)


def recognised(known: list[np.ndarray], again: list[np.ndarray]) -> float:
    """How often the nearest mean of `known`, a linear classifier, names the segment that a row of `again` repeats."""
    centres, scale = np.mean(known, 1), np.std(known, (0, 1)) + 1e-2 * np.std(known) + 1e-12
    nearest = np.square((np.array(again)[:, :, None] - centres) / scale).sum(-1).argmin(-1)
    return float((nearest == np.arange(len(known))[:, None]).mean())


def probe(policy: Policy, env: gym.Env, count: int) -> dict[str, float]:
    """`video_shift` is how far the latent moves when only the video changes, over how far when only the motion does."""
    segments = [_segment(policy, env, i, i, i) for i in range(count)]
    if count < FEWEST or not segments[0].latent.size:  # too few, or too short
        return {}
    latents, states, videos = map(list, zip(*segments))
    found = {"probe_segments": count, "probe_body": explained(latents, states)}
    if not videos[0].size:
        return found
    pairs = count // 4
    other_video = [_segment(policy, env, i, count + i, i).latent for i in range(pairs)]
    other_motion = [_segment(policy, env, count + i, i, i).latent for i in range(pairs)]
    video_alone = [_segment(policy, env, count + i, i, count + i).latent for i in range(pairs)]  # noise could name it
    by_video, by_motion = (np.square(np.subtract(x, latents[:pairs])).mean() for x in (other_video, other_motion))
    found |= {
        "probe_video": explained(latents, videos),
        "video_shift": float(np.sqrt(by_video / max(by_motion, 1e-30))),
    }
    return found | {"probe_clip": recognised(latents[:pairs], video_alone)}
