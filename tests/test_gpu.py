"""The CUDA path against the plain one. Without a GPU, it runs on the pretend one."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from helpers import Cue, cue_for, losses, make_agent, make_window, relative_error, tiny
from pretend_cuda import pretend_gpu
from test_gradients import total_and_gradients
from test_learning import SAC_SETTINGS, SETTINGS

import undistracted
from undistracted import doctor
from undistracted.compose import choices
from undistracted.models.fast.fusion import compiling
from undistracted.training.engine import CudaEngine
from undistracted.training.graphs import Graphed
from undistracted.training.loop import train
from undistracted.training.trainer import Trainer

REAL = torch.cuda.is_available()


@pytest.fixture(autouse=True)
def gpu():
    with nullcontext() if REAL else pretend_gpu():
        yield


@pytest.fixture(autouse=True)
def exact_arithmetic(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


def trained(method, folder, **runtime):
    """Weights, replay, and the actions of an evaluation that follows an earlier one and more updates."""
    own = {
        "dreamer": {"optimizer__warmup_updates": 1, "viewer_steps": 2},
        "pathwise": {"pathwise__first_updates": 4},
        "sac": {"sac__shift": 1},
    }[tiny(method).learner]
    config = tiny(method, runtime={"device": "cuda", "cuda_graphs": True} | runtime, **own)
    trainer = Trainer(config, [cue_for(config)() for _ in range(2)], folder)
    player = trainer.player([cue_for(config)() for _ in range(2)])
    for updates in (5, 8):
        while trainer.updates < updates:
            trainer.step()
        trainer.settle()
        played = torch.tensor(np.array([episode.records["action"] for episode in player.play([0, 1], kept=2)]))
    assert isinstance(trainer.engine, CudaEngine) == config.runtime.cuda_graphs
    return trainer.agent.weights() | trainer.replay.read(np.arange(trainer.replay.count)) | {"played": played}


@pytest.mark.parametrize("method", [method for method in choices("method") if method != "random"])
def test_graphs_equal_eager(method, tmp_path):
    eager, graphed = trained(method, tmp_path, cuda_graphs=False), trained(method, tmp_path, overlap=False)
    assert max(relative_error(graphed[key], eager[key]) for key in eager) < 1e-5


def test_overlap_is_reproducible(tmp_path):
    first, second = trained("dreamer_cdp", tmp_path), trained("dreamer_cdp", tmp_path)
    assert all(torch.equal(first[key], second[key]) for key in first)


def test_the_doctor_notices_graphs_that_do_not_replay(monkeypatch):
    assert doctor.graph_error() < 1e-5
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: None)
    assert not doctor.graph_error() < 1e-4


@pytest.mark.skipif(REAL, reason="a failed capture can leave a real GPU unusable")
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + torch.ones(2), "same device"),
        (lambda x: x.numpy(), "to numpy"),
        (lambda x: torch.rand(2, device="cuda", generator=torch.Generator()), "generator is on cpu"),
        (lambda x: x * x.sum().item(), "waits for the device"),
        (lambda x: x + torch.ones(2).to(x.device), "between host and device"),
        (lambda x: torch.rand(2, device="cuda", generator=torch.Generator("cuda")), "unregistered"),
    ],
)
def test_the_pretend_gpu_refuses_what_a_real_one_would(mistake, message):
    graphed = Graphed(lambda inputs: mistake(inputs["x"]))
    with pytest.raises((RuntimeError, TypeError), match=message):
        for _ in range(3):
            graphed({"x": torch.ones(2)})


@pytest.mark.parametrize("method", ["dreamer_cdp", "depre", "dreamer_v1", "random"])
def test_a_run_resumes_and_its_final_policy_is_evaluated_on_the_gpu(method, tmp_path, monkeypatch):
    runtime = {"device": "cuda", "precision": "bfloat16", "cuda_graphs": True}
    for steps in (40, 60):
        config = tiny(method, env_steps=steps, evaluation={"every": 30, "episodes": 2}, runtime=runtime)
        assert len(train(config, tmp_path, cue_for(config)).evaluations) == steps // 30
    run, devices = undistracted.load_run(tmp_path), set()
    policy = type(run.agent.policy())

    def watched(self, inputs, noise, step=policy.step):
        devices.add(inputs["image"].device.type)
        return step(self, inputs, noise)

    monkeypatch.setattr(policy, "step", watched)
    monkeypatch.setattr(type(run), "make_env", lambda self, split: Cue(not config.continuous_only))
    assert [episode.stats["length"] for episode in run.play_many(3)] == [8] * 3
    assert devices == {"cuda"}


@pytest.mark.skipif(not REAL, reason="the pretend GPU cannot compile")
def test_compiled_equals_eager_and_bfloat16_is_close():
    config = tiny(losses__free_nats=0, viewer_steps=2)
    agent = make_agent(config).cuda()
    window = {key: x.cuda() for key, x in make_window(config).items()}
    eager, exact = total_and_gradients(agent, window), losses(agent, window)[1]
    with compiling(True):
        compiled = total_and_gradients(agent, window)
    assert max(relative_error(compiled[name], eager[name]) for name in eager) < 1e-4
    agent.prepare(torch.device("cuda"), torch.bfloat16)
    rounded = losses(agent, window)[1]
    assert max(relative_error(rounded[name].mean(), exact[name].mean()) for name in ("cdp", "rew", "con")) < 0.03


@pytest.mark.skipif(not REAL, reason="on the pretend GPU it takes too long")
@pytest.mark.parametrize(("method", "settings"), [("dreamer_cdp", SETTINGS), ("depre", SAC_SETTINGS)])
@pytest.mark.parametrize("graphs", [False, True])
def test_learns_across_a_resume_and_plays_on_the_cpu(method, settings, graphs, tmp_path):
    for steps in (settings["env_steps"] // 2, settings["env_steps"]):
        runtime = {"device": "cuda", "precision": "auto", "cuda_graphs": graphs}
        config = tiny(method, **settings | {"env_steps": steps, "evaluation__every": 500, "runtime": runtime})
        train(config, tmp_path, cue_for(config))
    run = undistracted.load_run(tmp_path)
    assert np.mean([run.play(seed, cue_for(config)()).stats["reward"] for seed in range(20)]) > 7
