"""The probes, on latents whose contents are known."""

import numpy as np
import pytest
import torch

from undistracted import make_env
from undistracted.agents.base import Policy
from undistracted.evaluation.probes import explained, probe
from undistracted.models.distributions import ActionSpace


def test_explained_is_the_share_of_variance_on_held_out_segments():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 40, 200, 3))
    assert explained(list(x), list(x @ rng.normal(size=(3, 2)) + 7)) > 0.999
    assert explained(list(x), list(x + noise)) == pytest.approx(0.5, abs=0.03)
    names = np.eye(40)[:, None].repeat(200, 1)  # recognising the segment is no use on another
    assert abs(explained(list(names), list(noise[:, :1].repeat(200, 1)))) < 0.05
    assert np.isnan(explained(list(x), list(0 * x)))  # there is nothing to explain


class Oracle(Policy):
    def __init__(self, env, read):
        super().__init__(ActionSpace(1, discrete=False))
        self.env, self.read = env, read

    def latent(self, state):
        return torch.tensor(self.read(self.env).ravel().astype(float))[None]


@pytest.mark.usefixtures("renderer")
def test_probes_tell_a_latent_of_the_body_from_one_of_the_video():
    def video(env):
        return env.backdrop.frames[env.backdrop.frame].reshape(4, 4, 4, 4, 3).mean((1, 3))

    def body(env):
        return np.concatenate(list(env.simulation.task.get_observation(env.simulation.physics).values()))

    settings = {"videos": {"clips": 8}, "image_size": 16, "effects": False}
    with make_env("cartpole_swingup", "random", split="test", **settings) as env:
        of_body, of_video = (probe(Oracle(env, read), env, 16) for read in (body, video))
    assert (of_body["probe_body"] > 0.99, of_body["probe_video"] < 0.1, of_body["video_shift"]) == (True, True, 0)
    assert (of_video["probe_body"] < 0.1, of_video["probe_video"] > 0.9, of_video["video_shift"] > 1e6) == (True,) * 3
    assert of_body["probe_clip"] < 0.7 < of_video["probe_clip"]  # of four videos


class Noise(Policy):
    def step(self, inputs, noise):
        return {"action": inputs["action"], "latent": noise["uniform"]}

    def noise(self, count, generator):
        return {"uniform": torch.rand(count, 64, generator=generator)}

    def latent(self, state):
        return state["latent"]


@pytest.mark.usefixtures("renderer")
def test_pure_noise_names_a_clip_by_chance_and_too_few_segments_give_nothing():
    with make_env("cartpole_swingup", "natural", videos={"clips": 8}, image_size=16, meshes="coarse") as env:
        noise = Noise(ActionSpace(1, discrete=False))
        assert probe(noise, env, 32)["probe_clip"] == pytest.approx(1 / 8, abs=0.06)
        assert probe(noise, env, 4) == {}
