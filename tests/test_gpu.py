"""The CUDA path against the plain one. Skipped without a GPU."""

import numpy as np
import pytest
import torch
from helpers import PATHWISE, cue_for, losses, make_agent, make_window, relative_error, tiny
from test_gradients import total_and_gradients
from test_learning import SAC_SETTINGS, SETTINGS

import undistracted
from undistracted.models.fusion import compiling
from undistracted.training.engine import CudaEngine
from undistracted.training.loop import train
from undistracted.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def exact_arithmetic(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


def trained(method, folder, **runtime):
    own = {
        "dreamer": {"optimizer__warmup_updates": 1, "viewer_steps": 2},
        "pathwise": {"pathwise__first_updates": 4},
        "sac": {"sac__shift": 1},
    }[tiny(method).learner]
    config = tiny(method, runtime={"device": "cuda", "cuda_graphs": True} | runtime, **own)
    trainer = Trainer(config, [cue_for(config)() for _ in range(2)], folder)
    while trainer.updates < 8:
        trainer.step()
    trainer.settle()
    assert isinstance(trainer.engine, CudaEngine) == config.runtime.cuda_graphs
    return trainer.agent.weights() | trainer.replay.read(np.arange(trainer.replay.count))


@pytest.mark.parametrize(
    "method", ["dreamer_v3", "cdp_curious", "mudreamer", "dreamer_pro", "depre", "dbc", "spr", *PATHWISE]
)
def test_graphs_equal_eager(method, tmp_path):
    eager, graphed = trained(method, tmp_path, cuda_graphs=False), trained(method, tmp_path, overlap=False)
    assert max(relative_error(graphed[key], eager[key]) for key in eager) < 1e-5


def test_overlap_is_reproducible(tmp_path):
    first, second = trained("dreamer_cdp", tmp_path), trained("dreamer_cdp", tmp_path)
    assert all(torch.equal(first[key], second[key]) for key in first)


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


@pytest.mark.parametrize(("method", "settings"), [("dreamer_cdp", SETTINGS), ("depre", SAC_SETTINGS)])
@pytest.mark.parametrize("graphs", [False, True])
def test_learns_across_a_resume_and_plays_on_the_cpu(method, settings, graphs, tmp_path):
    for steps in (settings["env_steps"] // 2, settings["env_steps"]):
        runtime = {"device": "cuda", "precision": "auto", "cuda_graphs": graphs}
        config = tiny(method, **settings | {"env_steps": steps, "evaluation__every": 500, "runtime": runtime})
        train(config, tmp_path, cue_for(config))
    run = undistracted.load_run(tmp_path)
    assert np.mean([run.play(seed, cue_for(config)()).stats["reward"] for seed in range(20)]) > 7
