"""A pretend GPU for a machine without one: real values, CUDA's rules about devices, and graphs that really replay.

It raises on host and device tensors that are mixed, on a generator of the other device, and on `.numpy()` of a device
tensor; and during a capture, on anything that waits for the device, on copies from the host, and on unregistered
generators. It does not model streams, kernels or torch.compile.
"""

from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
UNCHECKED = ("__set__", "_parse_to", "_has_compatible_shallow_copy_type", "device", "untyped_storage")
WAITING = ("nonzero", "masked_select", "_unique", "unique")  # their shapes depend on values
capturing = []


def tensors(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def on_gpu(x):
    return getattr(x.untyped_storage(), "on_gpu", False)


def placed(tree, there):
    for x in tensors(tree) if there else ():
        x.untyped_storage().on_gpu = True
    return tree


def forbid(what):
    if capturing:
        raise RuntimeError(f"{what} during a graph capture")


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls, "cpu")

    def __init__(self, device="cpu"):
        self.where = torch.device(device)

    @property
    def device(self):
        return self.where


class Devices(TorchFunctionMode):
    """Every tensor is on the CPU, and the storage of some is marked as being on the GPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            field = getattr(function.__self__, "__name__", "")
            if field in ("device", "is_cuda") and on_gpu(args[0]):
                return CUDA if field == "device" else True
            return function(*args)
        if name in UNCHECKED:
            return function(*args, **kwargs)
        if name == "__deepcopy__":
            return placed(function(*args), on_gpu(args[0]))
        if name in ("to", "cuda", "cpu"):
            return self.move(name, *args, **kwargs)
        if name == "copy_":
            if on_gpu(args[0]) != on_gpu(args[1]):
                forbid("a copy between host and device")
            return function(*args, **kwargs)
        there = self.where(name, args, kwargs)
        if there and kwargs.get("device") is not None:
            kwargs["device"] = CPU
        return placed(function(*args, **kwargs), there)

    def move(self, name, x, *args, copy=False, **kwargs):
        if name != "to":
            there, dtype = name == "cuda", None
        elif args and isinstance(args[0], torch.Tensor):
            there, dtype = on_gpu(args[0]), args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            there = on_gpu(x) if device is None else device.type == "cuda"
        if there != on_gpu(x):
            forbid("a copy between host and device")
        return placed(x.to(dtype or x.dtype, copy=copy or there != on_gpu(x)), there)

    def where(self, name, args, kwargs):
        """Whether the result is on the GPU. Raises where CUDA would."""
        given = tensors((args, kwargs))
        there, mixed = any(map(on_gpu, given)), any(x.dim() and not on_gpu(x) for x in given)
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__"):
            there = on_gpu(args[0])
            if not there and any(map(on_gpu, tensors(args[1]))):
                raise RuntimeError("device indices for a host tensor")
            if there and mixed:
                forbid("host indices")
        elif there and mixed and name not in ("view_as", "expand_as"):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if kwargs.get("device") is not None:
            there = torch.device(kwargs["device"]).type == "cuda"
        if (generator := kwargs.get("generator")) is not None:
            if (generator.device.type == "cuda") != there:
                raise RuntimeError(f"{name}: the generator is on {generator.device}")
            if capturing and not any(generator is x for x in capturing[-1].generators):
                forbid("an unregistered generator")
        if there and name in ("tolist", "tensor", "as_tensor", "new_tensor"):
            forbid(name)
        return there


class Graph(TorchDispatchMode):
    """Records operations with their very tensors. A capture computes, so the replay that follows it is skipped."""

    def __init__(self):
        super().__init__()
        self.operations, self.generators, self.fresh = [], [], True

    def register_generator_state(self, generator):
        self.generators.append(generator)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if torch.Tag.data_dependent_output in operation.tags or operation.__name__.startswith(WAITING):
            forbid(f"{operation}, which waits for the device,")
        inputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        result = operation(*args, **kwargs or {})
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            self.operations.append((operation, *inputs, [x.detach() for x in tensors(result)]))
        return result

    def replay(self):
        operations, self.fresh = [] if self.fresh else self.operations, False
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for operation, args, kwargs, outputs in operations:
                for old, new in zip(outputs, tensors(operation(*args, **kwargs))):
                    if old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@contextmanager
def capture(graph, stream=None):
    capturing.append(graph)
    try:
        with graph:
            yield
    finally:
        capturing.pop()


class Stream:
    def __init__(self, priority=0):
        pass

    def wait_stream(self, other):
        pass


@contextmanager
def pretend_gpu():
    autocast = torch.autocast
    cuda = {
        "device_count": lambda: 1,
        "set_device": lambda index: None,
        "get_device_name": lambda device=None: "pretend",
        "get_device_capability": lambda: (7, 0),  # too old to compile for
        "mem_get_info": lambda device=None: (80 * 10**9,) * 2,
        "is_bf16_supported": lambda including_emulation: True,
        "Stream": Stream,
        "current_stream": Stream,
        "stream": nullcontext,
        "CUDAGraph": Graph,
        "graph": capture,
    }
    others = {"Generator": Generator, "autocast": lambda kind, *args, **kwargs: autocast("cpu", *args, **kwargs)}
    with mock.patch.multiple(torch.cuda, **cuda), mock.patch.multiple(torch, **others), Devices():
        yield
