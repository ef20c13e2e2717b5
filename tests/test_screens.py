"""The two screens in benchmarks/, at a small part of their size."""

from dataclasses import replace

import encoder_screen
import latent_screen
import pytest
import torch

from undistracted.compose import compose

pytestmark = pytest.mark.usefixtures("renderer")


def test_the_encoder_screen_scores_on_frames_that_it_did_not_fit(monkeypatch):
    generator = torch.Generator().manual_seed(0)
    column, held_out = torch.randint(8, (200,), generator=generator), torch.arange(200) % 5 == 4
    images = torch.zeros(200, 32, 8, 4, 3, dtype=torch.uint8)
    images[torch.arange(200), :, column] = 255
    place = column - 3.5
    targets = torch.stack([place, torch.where(held_out, -place, place)], 1) / 4
    monkeypatch.setattr(encoder_screen, "random_play", lambda *_: (images.flatten(2, 3), targets, held_out))
    monkeypatch.setattr(encoder_screen, "UPDATES", 100)
    config = compose(encoder_screen.FIXED | {"method": "sac", "sac.shift": 0, "env.image_size": 32})
    true, mirrored = encoder_screen.screen(config, slice(2))
    assert true > 0.95
    assert mirrored == pytest.approx(-3, abs=0.6)  # an error of twice the target


def test_its_frames_keep_the_cart_in_view(monkeypatch):
    monkeypatch.setattr(encoder_screen, "FRAMES", 100)
    config = compose(encoder_screen.FIXED | {"method": "sac", "videos.clips": 4})
    images, targets, held_out = encoder_screen.random_play.__wrapped__(config.env, config.videos)
    assert images.shape == (100, 64, 64, 3) and targets[:, 0].abs().max() < encoder_screen.IN_VIEW
    assert targets[:, 1:3].square().sum(1).numpy() == pytest.approx(1)  # a cosine and a sine
    assert not held_out.any()  # there is no fifth clip


def test_the_latent_screen_makes_its_updates_and_no_more(monkeypatch, tmp_path):
    for name, value in {"DECISIONS": 64, "UPDATES": 3, "AVERAGED": 2}.items():
        monkeypatch.setattr(latent_screen, name, value)
    trainers, real = [], latent_screen.Trainer
    monkeypatch.setattr(latent_screen, "Trainer", lambda *args: trainers.append(real(*args)) or trainers[0])
    monkeypatch.setattr(latent_screen, "probe", lambda *_: {})
    config = compose(latent_screen.FIXED | {"method": "depre", "env.count": 2})
    found = latent_screen.screen(
        replace(config, runtime=replace(config.runtime, compile=False, device="cpu")), tmp_path
    )
    assert (trainers[0].updates, trainers[0].replay.count) == (3, 64)
    assert 0 <= found["nce_accuracy"] <= 1
