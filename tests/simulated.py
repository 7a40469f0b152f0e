"""A second device for machines that have none. It is as strict as a GPU, and computes on the CPU.

In the tests it answers to the name "mps", and for a notebook to "cuda". A tensor is on it if its
storage carries a mark.
"""

import math
import sys
from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tfcl_lite.methods.growing import Growing

CARD, CPU = torch.device("mps", 0), torch.device("cpu")
NVIDIA = torch.device("cuda", 0)
READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__contains__"}
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}


def on_card(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "on_card", False)


def mark(values):
    for tensor in tensors_in(values):
        tensor.untyped_storage().on_card = True
    return values


def tensors_in(values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def is_card(device):
    return torch.device(device).type in (CARD.type, NVIDIA.type)


class Simulation(TorchFunctionMode):
    def __init__(self, card):
        super().__init__()
        self.card = card
        self.operations = 0  # on the card
        self.reads = 0  # of values, back to the host

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__":
            return self.attribute(function, arguments[0])
        if name in ("to", "cpu"):
            return self.move(name, *arguments, **options)
        if name == "cuda":
            return self.move("to", arguments[0], self.card)
        if name == "_parse_to":
            return function(*arguments, **options)

        tensors = [arguments[0]] if name == "__deepcopy__" else tensors_in((arguments, options))
        there = any(map(on_card, tensors))
        if there and name in ("numpy", "__array__"):
            raise TypeError("Cannot convert a tensor on the card to NumPy. Use .cpu() first.")
        self.reads += there and name in READS
        if options.get("device") is not None:
            there, options["device"] = is_card(options["device"]), CPU
            if name == "as_tensor" and isinstance(arguments[0], Tensor):
                return self.move("to", arguments[0], CARD if there else CPU, options.get("dtype"))
        elif there and name not in MAY_MIX:
            indexing = name in ("__getitem__", "__setitem__") and on_card(arguments[0])
            checked = tensors_in(arguments[2:]) if indexing else tensors  # indices may be anywhere
            if any(tensor.dim() and not on_card(tensor) for tensor in checked):
                raise RuntimeError(f"{name} was given tensors on two devices")
        if there and options.get("generator") is not None:
            raise RuntimeError(f"{name} was given a CPU generator for a tensor on the card")
        self.operations += there
        result = function(*arguments, **options)
        return mark(result) if there and name != "copy_" else result

    def attribute(self, getter, tensor):
        if not on_card(tensor):
            return getter(tensor)
        answers = {"device": self.card, "is_cpu": False, f"is_{self.card.type}": True}
        name = getattr(getter.__self__, "__name__", "")
        return answers[name] if name in answers else mark(getter(tensor))

    def move(self, name, tensor, *arguments, **options):
        given = [*arguments, *options.values()]
        there, dtype = on_card(tensor) and name == "to", tensor.dtype
        for value in given:
            if isinstance(value, Tensor):
                there, dtype = on_card(value), value.dtype
            elif isinstance(value, str | torch.device):
                there = is_card(value)
            elif isinstance(value, torch.dtype):
                dtype = value
        self.reads += on_card(tensor) and not there
        layout = options.get("memory_format", torch.preserve_format)
        moved = tensor.to(dtype, copy=there != on_card(tensor), memory_format=layout)
        return mark(moved) if there else moved


@contextmanager
def simulated_card(card=CARD):
    """Within this block, `card` exists. Yields the simulation, which counts `reads`."""
    load = torch.load

    def load_onto(file, map_location=CPU, **options):
        with torch._C.DisableTorchFunction():
            loaded = load(file, map_location=CPU, **options)
            return mark(loaded) if is_card(map_location) else loaded

    with (
        mock.patch(f"torch.{card.type}.device_count", lambda: 1),
        mock.patch("torch.load", load_onto),
        Simulation(card) as simulation,
    ):
        yield simulation


@contextmanager
def simulated_nvidia():
    """The same card as an NVIDIA GPU, which `device="auto"` finds. It cannot record a graph."""

    def is_available():
        """Libraries are told the truth, since they would go on to call the driver."""
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return caller.partition(".")[0] in ("__main__", "tfcl_lite", "tests")

    with (
        mock.patch.multiple(
            torch.cuda,
            is_available=is_available,
            init=lambda: None,
            synchronize=lambda device=None: None,
            current_device=lambda: 0,
            get_device_name=lambda device=None: "Simulated card",
            default_generators=(torch.Generator(),),
        ),
        mock.patch.object(Growing, "graph_from", math.inf),
        simulated_card(NVIDIA) as simulation,
    ):
        yield simulation
