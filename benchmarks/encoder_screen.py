"""Can a method's encoder see the body behind a video, when it is told the answer?

    python benchmarks/encoder_screen.py method=sac env.image_size=48,64 videos=dmc_gb

The arguments are those of `undistracted train`, and lists are swept. On single frames of random play, a fresh encoder
regresses the cart's position and the pole's cosine and sine, and another the reward alone. They are scored on a fifth
of the training clips, which they have not seen, so the test clips stay out of any choice made here. Frames with the
cart near a rail's end are left out, since there the pole leaves the camera's view.
"""

import sys
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.compose import combinations, compose, parse_sweeps
from undistracted.config import Config, Env, Videos
from undistracted.envs import make_env
from undistracted.models.augmentation import random_shift
from undistracted.models.dreamer.vision import make_encoder
from undistracted.models.pathwise.vision import ConvEncoder, centred, track_frames
from undistracted.models.sac.actor_critic import normalised_mlp
from undistracted.models.sac.vision import StackEncoder
from undistracted.schema import to_dict

FRAMES, UPDATES, BATCH, RATE = 15_000, 1500, 32, 1e-3
IN_VIEW = 1.2  # metres from the centre
FIXED = {"task": "cartpole_swingup", "background": "natural", "scale": "workstation"}


@cache
def random_play(env: Env, videos: Videos) -> tuple[Tensor, Tensor, Tensor]:
    """Frames, their positions and reward, and whether their clip is held out."""
    rows, ended = [], True
    with make_env(FIXED["task"], "natural", videos=to_dict(videos), **to_dict(env)) as world:
        while len(rows) < FRAMES:
            if ended:
                world.reset()
            image, reward, _, ended, info = world.step(world.action_space.sample())
            if abs(info["state"][0]) < IN_VIEW:
                rows.append((image, np.float32([*info["state"][:3], reward]), info["clip"] % 5 == 4))
    return tuple(torch.from_numpy(np.array(column)) for column in zip(*rows))


def encoder_of(config: Config, images: Tensor) -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    """The network, and how its learner calls it."""
    if config.learner == "sac":
        stacks = StackEncoder(config)
        return stacks, lambda x: stacks(x.tile(config.sac.frames)).mean
    if config.learner == "pathwise":
        frames = ConvEncoder(config.world, config.env.image_size)
        track_frames(frames, centred(images[::10]), torch.ones(()))
        return frames, lambda x: frames(centred(x))
    network = make_encoder(config.network, config.env.image_size)
    return network, network


def screen(config: Config, columns: slice) -> Tensor:
    """R² of these targets."""
    images, targets, held_out = random_play(config.env, config.videos)
    targets = targets[:, columns]
    generator, seen = torch.manual_seed(config.seed), (~held_out).nonzero().flatten()
    network, encode = encoder_of(config, images)
    head = normalised_mlp(encode(images[:1]).shape[-1], 128, targets.shape[1])
    optimizer = torch.optim.Adam([*network.parameters(), *head.parameters()], RATE, fused=True)
    shift = config.sac.shift if config.learner == "sac" else 0
    for rows in seen[torch.randint(len(seen), (UPDATES, BATCH))]:
        with torch.autocast("cpu"):
            predicted = head(encode(random_shift(images[rows][None], shift, generator)[0]))
        optimizer.zero_grad()
        F.mse_loss(predicted.float(), targets[rows]).backward()
        optimizer.step()
    with torch.no_grad():
        predicted = torch.cat([head(encode(x)) for x in images[held_out].split(256)])
    return 1 - (predicted - targets[held_out]).square().mean(0) / targets[held_out].var(0)


if __name__ == "__main__":
    for chosen in combinations(parse_sweeps(sys.argv[1:])):
        config = compose(FIXED | chosen)
        body, reward = (", ".join(f"{x:.2f}" for x in screen(config, part)) for part in (slice(3), slice(3, 4)))
        print(f"{chosen}: R² of the body {body}, and of the reward {reward}", flush=True)
