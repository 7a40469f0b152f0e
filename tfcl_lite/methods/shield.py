"""A learner computes the same thing, whatever state its caller has left PyTorch in."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import wraps
from typing import Any, TypeVar, cast

import torch

Method = TypeVar("Method", bound=Callable[..., Any])


@contextmanager
def plain_pytorch() -> Iterator[None]:
    """Gradients on, and full 32-bit floats. The caller's own choices return afterwards."""
    with ExitStack() as stack:
        if torch.is_inference_mode_enabled() or not torch.is_grad_enabled():
            stack.enter_context(torch.inference_mode(False))  # which also turns gradients on
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device, enabled=False))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        yield


def autocast(precision: str, device: torch.device) -> torch.autocast:
    """The context for the setting `precision`. "fastest" is bfloat16 on a processor that has it."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    wanted = precision == "bfloat16" or (precision == "fastest" and native)
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted)


@contextmanager
def seeded(seed: int, moment: int, device: torch.device) -> Iterator[None]:
    """Seed the generators that layers such as dropout draw from, and then put them back."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()
        index = torch.cuda.current_device() if device.index is None else device.index
        generators.append(torch.cuda.default_generators[index])
    states = [generator.get_state() for generator in generators]
    try:
        for generator in generators:
            generator.manual_seed(zlib.crc32(f"{seed} {moment}".encode()))
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


def shielded(method: Method) -> Method:
    """Run a learner's method in plain PyTorch, with each layer in the mode that it left it in.

    So a caller's `eval()` does not reach training, and a layer that the learner itself keeps in
    evaluation mode stays so.
    """

    @wraps(method)
    def call(learner: Any, *arguments: Any, **options: Any) -> Any:
        attributes = vars(learner)
        modes = attributes.get("_modes", [])
        if modes is None:  # called by another shielded method
            return method(learner, *arguments, **options)
        for module, training in modes:
            layer = learner if module is None else module
            if layer.training != training:
                layer.training = training
        attributes["_modes"] = None
        try:
            made = "batches" in attributes  # until then, `construct` does the seeding
            chance = (
                seeded(learner.seed, learner.batches, learner.device) if made else nullcontext()
            )
            with plain_pytorch(), chance:
                return method(learner, *arguments, **options)
        finally:
            modules = learner.modules() if "_modules" in attributes else []  # __init__ may fail
            # None stands for the learner, whose memory would not be freed if it held itself.
            attributes["_modes"] = [(None if m is learner else m, m.training) for m in modules]

    return cast(Method, call)
