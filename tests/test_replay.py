import numpy as np
import pytest
import torch
from helpers import DISCRETE

from undistracted import config
from undistracted.agents.base import Windows
from undistracted.agents.dreamer import Dreamer
from undistracted.compose import compose
from undistracted.training import device
from undistracted.training.replay import Replay
from undistracted.training.samplers import Curious, Online, Uniform


def make(sampler, replay, rows=4, length=3):
    return sampler(replay, config.ReplaySettings(), 0, Windows(0, ((rows, length),)))


def filled(rows, streams=2, capacity=1000, **options):
    """Each record's image is (stream, time)."""
    replay = Replay({"image": torch.zeros(streams, 2), "deter": torch.zeros(streams)}, capacity, 3, **options)
    extend(replay, rows)
    return replay


def extend(replay, rows):
    for _ in range(rows):
        image = torch.tensor([[stream, replay.count // replay.streams] for stream in range(replay.streams)])
        replay.add({"image": image, "deter": torch.zeros(replay.streams)})


@pytest.mark.parametrize("sampler", [Uniform, Online, Curious])
@pytest.mark.parametrize("capacity", [21, 1000])
def test_windows_are_consecutive_within_one_stream_and_never_stale(sampler, capacity):
    replay = filled(5, capacity=capacity)
    sampler = make(sampler, replay)
    for _ in range(40):
        extend(replay, 3)
        numbers = sampler.sample()
        stream, time = replay.read(numbers)["image"].unbind(-1)
        assert (stream == stream[0]).all()
        assert (time.diff(dim=0) == 1).all()
        assert np.array_equal(time, numbers // 2)
        sampler.trained(numbers[1:], torch.ones(3, 4))


def test_uniform_reaches_every_window():
    sampler = make(Uniform, filled(12, capacity=20))
    assert set(np.concatenate([sampler.sample()[0] for _ in range(100)])) == set(range(4, 18))


def test_online_queue_serves_each_new_stretch_once():
    replay = filled(131, streams=1)
    sampler = make(Online, replay, 3, 64)
    assert sampler.sample()[0, :2].tolist() == [1, 66]
    extend(replay, 64)
    assert sampler.sample()[0].max() < 131
    extend(replay, 1)
    assert sampler.sample()[0, 0] == 131


def test_write_back_keeps_the_last_value_and_skips_evicted_records():
    replay = filled(12, capacity=20)
    replay.write(np.array([[2, 6], [6, 7]]), {"deter": torch.tensor([[1.0, 2], [3, 4]])})
    assert replay.read(np.array([22, 6, 7]))["deter"].tolist() == [0, 3, 4]


def test_curious_priorities_and_frequencies():
    sampler = make(Curious, filled(6, streams=1), 20_000)
    sampler.sample()
    sampler.trained(np.array([[3, 3], [4, 1]]), torch.tensor([[99.0, 50], [2, 7]]))
    sampler.trained(np.array([[4]]), torch.tensor([[10.0]]))
    expected = np.array([0, 0, 0, 1e4 * 0.7 + 50.01**0.7, 1e4 * 0.49 + 10.01**0.7, 1e5])
    assert sampler.priorities[:6] == pytest.approx(expected)
    frequencies = np.bincount(sampler.sample()[-1], minlength=6) / 20_000
    assert frequencies == pytest.approx(expected / expected.sum(), abs=0.006)


def test_replay_goes_to_disk_when_memory_is_short(tmp_path):
    home, allocate = device.replay_home(10**15, torch.device("cpu"), tmp_path)
    assert home == "disk"
    assert filled(30, allocate=allocate).read(np.array([5, 58]))["image"].tolist() == [[1, 2], [0, 29]]


def test_the_papers_schedule_of_updates():
    with torch.device("meta"):
        agent = Dreamer(compose({"scale": "paper"}), DISCRETE)
    assert [agent.updates_due(agent.config, n, n) for n in (1087, 1088, 1119, 1120, 10**6)] == [0, 1, 1, 2, 31_217]
