"""Returns, as pure functions of (time, ...) tensors."""

import torch
from torch import Tensor, nn


def lambda_returns(reward: Tensor, discount: Tensor, bootstrap: Tensor, mix: Tensor | float) -> Tensor:
    """R_t = r_{t+1} + discount_{t+1} ((1 - mix_{t+1}) bootstrap_{t+1} + mix_{t+1} R_{t+1}).

    Step t holds the reward and discount of arriving there. The last step only bootstraps, so the
    result is one step shorter.
    """
    # R_t = a_t + b_t R_{t+1} is linear, so steps can be merged in pairs: log2(T) passes instead of T.
    a = torch.cat([(reward + discount * (1 - mix) * bootstrap)[1:], bootstrap[-1:]])
    b = torch.cat([(discount * mix)[1:], torch.zeros_like(discount[-1:])])
    span = 1
    while span < len(a):
        a, b = a + b * a.roll(-span, 0), b * b.roll(-span, 0)  # b is 0 wherever the roll wraps
        span *= 2
    return a[:-1]


def replay_returns(batch: dict[str, Tensor], bootstrap: Tensor, discount: float, mix: float) -> Tensor:
    """Returns of real steps. Termination ends them; a time limit ends them with its bootstrap."""
    return lambda_returns(batch["reward"], discount * ~batch["is_terminal"], bootstrap, mix * ~batch["is_last"])


class ReturnScale(nn.Module):
    """The moving range between the 5th and 95th percentiles of returns, but at least 1."""

    bounds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bounds", torch.zeros(2))

    @torch.no_grad()
    def forward(self, returns: Tensor) -> Tensor:
        # torch.quantile would check its arguments on the host.
        ordered = returns.flatten().sort().values
        ranks = [divmod(share * (len(ordered) - 1), 1) for share in (0.05, 0.95)]
        percentiles = torch.stack([ordered[int(i)].lerp(ordered[int(i) + 1], rest) for i, rest in ranks])
        self.bounds.lerp_(percentiles, 0.01)
        return (self.bounds[1] - self.bounds[0]).clamp(min=1)
