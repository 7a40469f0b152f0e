"""`tfcl.check`: the promises that every method keeps, tried on a short stream."""

import copy
import inspect
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tfcl_lite.data import Dataset
from tfcl_lite.experiment import checkpoints, loop
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.registry import Method, make, name_of, resolve_device, resolve_settings
from tfcl_lite.parts.part import tensors_in
from tfcl_lite.streams import Stream, split_stream


def check(
    method: Method,
    data: Dataset | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | torch.device = "auto",
) -> None:
    """Try the checks that all our methods pass, and print how each went.

    They say nothing of accuracy. If any fails, an `AssertionError` names them all.

    Args:
        method: Your subclass of `tfcl.Learner`, or a method's name.
        data: At most 180 of its training images are used. By default, noisy 8×8 pictures.
        settings: The method's settings to change.
        device: Where to move the learner in the last check. The others need the exact sums of a
            CPU. With no GPU, that check only looks where a new learner puts its tensors.
    """
    trial = _Trial(method, data or toy_data(), dict(settings or {}), resolve_device(device))
    checks = {
        "learning": trial.learning,
        "per-image prediction": trial.per_image,
        "prediction changes nothing": trial.prediction_changes_nothing,
        "seeds": trial.seeds,
        "resume": trial.resume,
        "batches of one": trial.batches_of_one,
        "device": trial.other_device,
    }
    failures, cause = [], None
    for name, attempt in checks.items():
        try:
            with torch.random.fork_rng(devices=[]):
                attempt()
            print(f"ok       {name}")
        except _Skipped as reason:
            print(f"skipped  {name}: {reason}")
        except Exception as error:  # a reader's method may raise anything
            ours = type(error) is AssertionError and error.args
            failures.append(f"{name}: {error if ours else repr(error)}")
            cause = cause or (None if ours else error)
            print(f"FAILED   {failures[-1]}")
            if name == "learning":  # the others all start with this
                break
    if failures:
        used = f"{len(trial.data.y_train)} images of {'×'.join(map(str, trial.data.spec.shape))}"
        used += f" from {data.name}" if data else ", all made up (pass `data` to use your own)"
        heading = f"{name_of(method)} fails on {used}:"
        raise AssertionError("\n- ".join([heading, *failures])) from cause


class _Skipped(Exception):
    """The check cannot be made."""


class _Trial:
    """A method for each check, which raises if the learner fails it."""

    def __init__(
        self, method: Method, data: Dataset, settings: dict[str, Any], device: torch.device
    ) -> None:
        self.resolved = resolve_settings(method, data.spec, settings)
        self.method, self.settings, self.device = method, settings, device
        data = data.to("cpu")
        generator = torch.Generator().manual_seed(0)
        rows = torch.randperm(len(data.y_train), generator=generator)[:180].sort().values
        self.data = replace(data, x_train=data.x_train[rows], y_train=data.y_train[rows])
        self.x = data.x_test[torch.randperm(len(data.y_test), generator=generator)[:30]]
        self.stream = split_stream(self.data)
        self.middle = len(self.stream) // 2 + 1

    def new(self, device: str | torch.device = "cpu") -> Learner:
        return make(self.method, self.data.spec, 0, self.settings, device)

    def finished(self, learner: Learner) -> Learner:
        feed(learner, self.stream, learner.batches).finish()
        return learner

    def outcome(self, learner: Learner) -> tuple[dict[str, Any], Tensor]:
        return copy.deepcopy(learner.state_dict()), learner.predict(self.x)

    @cached_property
    def trained(self) -> Learner:
        self.first_start = self.start()
        return self.finished(self.new())

    def start(self) -> list[Any]:
        """The state of a new learner, and its answers after one batch if it can give any yet."""
        learner = self.new()
        found: list[Any] = [copy.deepcopy(learner.state_dict())]
        with suppress(Exception):  # other checks report that
            found.append(feed(learner, self.stream, stop=1).predict(self.x))
        return found

    @cached_property
    def expected(self) -> tuple[dict[str, Any], Tensor]:
        return self.outcome(self.trained)

    @cached_property
    def repeatable(self) -> bool:
        expected = self.expected
        torch.default_generator.manual_seed(torch.initial_seed() // 2 + 123)
        return same(self.outcome(self.finished(self.new())), expected)

    def ends_as_expected(self, learner: Learner, fault: str) -> None:
        if not self.repeatable:
            raise _Skipped("it compares two runs, so the check of seeds must pass first")
        _require(same(self.outcome(self.finished(learner)), self.expected), fault)

    def restored(self, learner: Learner, device: str | torch.device = "cpu") -> Learner:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "learner.pt")
            checkpoints.save(learner, path)
            parts = checkpoints.own_settings(learner.settings)
            return checkpoints.restore(path, device, parts, method=self.method)

    def learning(self) -> None:
        _, labels = self.expected
        loop.check_labels(labels, len(self.x))
        known = labels.min() >= 0 and labels.max() < self.data.spec.num_classes
        _require(known, "classify gave a label that no class has.")

    def per_image(self) -> None:
        together = self.trained.predict(self.x)
        alone = torch.cat([self.trained.predict(image[None]) for image in self.x])
        backwards = self.trained.predict(self.x.flip(0)).flip(0)
        fault = "An image's label depends on the other images in its batch, or on chance."
        _require(same([alone, backwards], [together, together]), fault)

    def prediction_changes_nothing(self) -> None:
        learner = self.new()
        for stop in (1, self.middle, len(self.stream)):
            before, _ = self.outcome(feed(learner, self.stream, learner.batches, stop))
            _require(same(learner.state_dict(), before), "classify changed the learner's state.")
        self.ends_as_expected(learner, "Predicting in mid-stream changed how the run ended.")

    def seeds(self) -> None:
        shared = (
            "Runs must share nothing, so keep no state in a default argument or a global variable."
        )
        _require(
            self.repeatable,
            "One seed gave two results. Make networks with self.build, and draw every random "
            f"number from self.generator. {shared}",
        )
        inherited = not same(self.start(), self.first_start) or _defaults_hold_tensors(self.trained)
        _require(not inherited, f"A new learner knows what an earlier one learnt. {shared}")

    def resume(self) -> None:
        fault = (
            "A saved and restored learner differs. Keep its state in modules, optimisers, tensors, "
            "numbers, lists and dicts, under names with no leading underscore."
        )
        learner = feed(self.new(), self.stream, stop=self.middle)
        restored = self.restored(learner)
        _require(same(self.outcome(self.restored(learner)), self.outcome(learner)), fault)
        self.ends_as_expected(restored, fault)
        self.ends_as_expected(self.restored(self.new()), fault)

    def batches_of_one(self) -> None:
        stream = split_stream(self.data, batch_size=1)
        learner = feed(self.new(), stream, len(stream) // 6, len(stream) * 5 // 12)
        learner.finish()
        loop.check_labels(learner.predict(self.x), len(self.x))

    def other_device(self) -> None:
        if self.device.type != "cpu":
            there = feed(self.new(self.device), self.stream, stop=self.middle)
            back = self.finished(self.restored(self.restored(there), self.device))
            return loop.check_labels(back.predict(self.x), len(self.x))
        meta = torch.device("meta")  # its tensors have a place and a shape, but no values
        try:
            learner = type(self.trained)(self.data.spec, self.resolved, 0, meta)
        except RuntimeError:
            raise _Skipped("this learner needs a GPU to be checked") from None
        held = dict(learner.named_parameters()) | dict(learner.named_buffers()) | vars(learner)
        left = [name for name, value in held.items() if isinstance(value, Tensor) and value.is_cpu]
        _require(not left, f"{', '.join(left)} stayed on the CPU. Make tensors on self.device.")


def _defaults_hold_tensors(learner: Learner) -> bool:
    """Whether a list or a dict that is a default argument has been filled, perhaps long ago."""
    held: list[Tensor] = []
    for _, function in inspect.getmembers(type(learner), inspect.isfunction):
        for argument in inspect.signature(function).parameters.values():
            if isinstance(argument.default, list | dict):
                held += tensors_in(argument.default)
    return bool(held)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def toy_data(shape: tuple[int, ...] = (1, 8, 8), classes: int = 6, each: int = 30) -> Dataset:
    """Noisy copies of one random picture per class."""
    generator = torch.Generator().manual_seed(0)
    pictures = torch.rand(classes, *shape, generator=generator, device="cpu")

    def draw(count: int) -> tuple[Tensor, Tensor]:
        y = torch.arange(classes, device="cpu").repeat(count)
        noise = torch.rand(len(y), *shape, generator=generator, device="cpu")
        return (200 * pictures[y] + 55 * noise).to(torch.uint8), y

    return Dataset("tiny", *draw(each), *draw(5), tuple(map(str, range(classes))))


def feed(learner: Learner, stream: Stream, start: int = 0, stop: int | None = None) -> Learner:
    for batch in range(start, len(stream) if stop is None else stop):
        if learner.needs_boundaries and batch in stream.boundaries:
            learner.end_task()
        learner.observe(*stream[batch])
    return learner


def same(a: Any, b: Any) -> bool:
    """Whether two states are exactly equal. Here NaN equals NaN."""
    if isinstance(a, Tensor):
        alike = isinstance(b, Tensor) and a.shape == b.shape
        return alike and bool(((a == b) | (a.isnan() & b.isnan())).all())
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[name], b[name]) for name in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return a == b or (a != a and b != b)
