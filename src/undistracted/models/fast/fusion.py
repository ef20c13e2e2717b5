"""Marks the functions that are worth compiling. They run as written unless a learner asks otherwise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, cast

import torch

_compiling = ContextVar("compiling", default=False)


@contextmanager
def compiling(enabled: bool) -> Iterator[None]:
    token = _compiling.set(enabled)
    try:
        yield
    finally:
        _compiling.reset(token)


def compiles() -> bool:
    """Whether a fused function, called here, runs as a graph of its own."""
    return not torch.compiler.is_compiling() and _compiling.get()


@cache
def _compiled(function: Callable) -> Callable:
    # One function serves several networks and shapes, each with a graph of its own.
    torch._dynamo.config.recompile_limit = 64
    # Its guards have checked the sizes, and the patterns, for attention and the like, take seconds to set up.
    options: dict[str, Any] = {"size_asserts": False, "pattern_matcher": False}
    return torch.compile(function, dynamic=False, fullgraph=True, options=options)


def fused[F: Callable[..., Any]](function: F) -> F:
    """Inside `compiling(True)`, run `function` as one compiled graph."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return (_compiled(function) if compiles() else function)(*args, **kwargs)

    return cast(F, call)
