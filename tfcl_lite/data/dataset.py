"""A data set held in memory, and the description of it that a learner is given."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tfcl_lite.checking import unknown
from tfcl_lite.data.profiles import PROFILES, choose_profile

SMALL = 10_000  # with fewer training images, a tenth is too few to validate on


@dataclass(frozen=True)
class Spec:
    """All that a learner knows before the stream starts."""

    name: str
    shape: tuple[int, ...]  # channels, height, width; or the length of a vector
    num_classes: int
    profile: str = ""  # a key of PROFILES. Left out, it is the name's own, or "unmirrored".
    classes: tuple[str, ...] = field(default=(), compare=False, repr=False)  # names, if known
    # For vectors, what the white level is for images: each feature's mean and standard deviation.
    levels: tuple[list[float], ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if not self.profile:
            object.__setattr__(
                self, "profile", self.name if self.name in PROFILES else "unmirrored"
            )
        check_profile(self.profile)

    @property
    def vectors(self) -> bool:
        return len(self.shape) == 1

    @property
    def buffer_size(self) -> int:
        return max(PROFILES[self.profile].buffer_size, 20 * self.num_classes)

    @property
    def mirror(self) -> bool:
        return PROFILES[self.profile].mirror

    @property
    def long(self) -> bool:
        return PROFILES[self.profile].long


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images (uint8, N×C×H×W) or vectors (float32, N×D), and labels (indices into `classes`).

    Default settings follow `profile`. Left out, it is chosen by what the training images are like,
    and `reason` says why.
    """

    name: str
    x_train: Tensor
    y_train: Tensor
    x_test: Tensor
    y_test: Tensor
    classes: tuple[str, ...]
    profile: str = ""
    reason: str = "as asked"

    def __post_init__(self) -> None:
        values: dict[str, Any] = {"classes": tuple(map(str, self.classes))}
        if twice := [name for name, count in Counter(values["classes"]).items() if count > 1]:
            raise ValueError(f"Two classes are both called {twice[0]!r}. Give each its own name.")
        for x, y in (("x_train", "y_train"), ("x_test", "y_test")):
            values[x] = _checked_images(getattr(self, x), x)
            values[y] = checked_labels(getattr(self, y), y, len(values[x]), len(self.classes))
        if not len(values["x_train"]):
            raise ValueError("x_train holds no images.")
        if (shape := values["x_test"].shape[1:]) != values["x_train"].shape[1:]:
            raise ValueError(f"x_test has images of shape {tuple(shape)}, unlike x_train.")
        if self.profile:
            check_profile(self.profile)
        elif self.name in PROFILES:
            values |= {"profile": self.name, "reason": "its own"}
        else:
            count, *image = values["x_train"].shape
            chosen = choose_profile(count, tuple(image), len(self.classes))
            values["profile"], values["reason"] = chosen
        vars(self).update(values)

    @property
    def spec(self) -> Spec:
        x = self.x_train
        found = () if x.ndim > 2 else (x.double().mean(0), x.double().std(0, correction=0))
        shape, levels = tuple(x.shape[1:]), tuple(each.tolist() for each in found)
        return Spec(self.name, shape, len(self.classes), self.profile, self.classes, levels)

    @property
    def fingerprint(self) -> str:
        """A short hash of the images and labels as they are now. Names play no part in it."""
        digest = hashlib.sha256(str(tuple(self.x_train.shape)).encode())
        for tensor in (self.x_train, self.y_train, self.x_test, self.y_test):
            digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:12]

    def validation(self) -> "Dataset":
        """The data to tune on: a fixed share of each class takes the place of the test set."""
        x, y, (kept, held) = self.x_train, self.y_train, self.validation_rows()
        return replace(self, x_train=x[kept], y_train=y[kept], x_test=x[held], y_test=y[held])

    def validation_rows(self) -> tuple[Tensor, Tensor]:
        share = 0.2 if len(self.y_train) < SMALL else 0.1
        return hold_out(self.y_train, self.classes, share, self.x_train.ndim == 2)

    def to(self, device: torch.device | str) -> "Dataset":
        tensors = (self.x_train, self.y_train, self.x_test, self.y_test)
        x_train, y_train, x_test, y_test = (tensor.to(device) for tensor in tensors)
        return replace(self, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)

    def __repr__(self) -> str:
        return (
            f"Dataset({self.name!r}: {len(self.y_train):,} training and {len(self.y_test):,} test "
            f"{'vectors' if self.spec.vectors else 'images'} of "
            f"{'×'.join(map(str, self.spec.shape))}, {len(self.classes)} classes; "
            f"profile {self.profile!r}: {self.reason})"
        )


def check_profile(name: str) -> None:
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)


def _checked_images(images: Any, key: str) -> Tensor:
    x = images if isinstance(images, Tensor) else torch.as_tensor(images, device="cpu")
    if x.ndim == 2 and x.is_floating_point():
        if not x.shape[1] or (x.is_cpu and not x.float().isfinite().all()):
            raise ValueError(f"{key} must hold finite 32-bit numbers, with none missing.")
        return x.detach().float()
    channels_last = x.ndim == 4 and x.shape[1] > 4 and x.shape[3] in (1, 3)
    if x.dtype != torch.uint8 or x.ndim != 4 or channels_last:
        raise ValueError(
            f"{key} must be uint8 and shaped N×C×H×W, not {x.dtype} shaped {tuple(x.shape)}. "
            "Vectors are floats shaped N×D. "
            "tfcl.load converts other images, from a TensorDataset or an .npz file."
        )
    return x


def checked_labels(labels: Any, key: str, count: int, classes: int) -> Tensor:
    """As int64, or an error that names `key`."""
    y = labels if isinstance(labels, Tensor) else torch.as_tensor(labels, device="cpu")
    if y.shape != (count,) or y.is_floating_point():
        raise ValueError(
            f"{key} must hold a whole-number label for each of {count} images, "
            f"not {y.dtype} shaped {tuple(y.shape)}."
        )
    y = y.long()
    found = y.tolist() if y.is_cpu else []  # a GPU would wait
    if found and not 0 <= min(found) <= max(found) < classes:
        raise ValueError(
            f"The labels in {key} run from {min(found)} to {max(found)}, but those of "
            f"{classes} classes must lie from 0 to {classes - 1}."
        )
    return y


def hold_out(
    labels: Tensor, classes: tuple[str, ...], share: float, vectors: bool = False
) -> tuple[Tensor, Tensor]:
    """The rows to keep and the rows to hold out, which are the first `share` of each class.

    Content order makes those a fair sample, and keeps copies of one image side by side. Vectors
    are in their owner's order, which they keep, so theirs is a fixed random sample.
    """
    kept, held = [], []
    for label, name in enumerate(classes):
        rows = (labels == label).nonzero().flatten()
        if len(rows) < 2:
            raise ValueError(
                f"Class {name!r} has too few images ({len(rows)}) to train on some and hold out "
                "others. Add images or remove the class."
            )
        if vectors:
            rows = rows[np.random.RandomState(0).permutation(len(rows))]
        count = max(1, round(share * len(rows)))
        kept.append(rows[count:])
        held.append(rows[:count])
    return torch.cat(kept).sort().values if vectors else _riffle(kept), _riffle(held)


def _riffle(piles: list[Tensor]) -> Tensor:
    """Mix the piles in a fixed way, keeping the order within each."""
    random = np.random.RandomState(0)  # NumPy promises never to change this generator
    times = np.concatenate([np.sort(random.rand(len(pile))) for pile in piles])
    return torch.cat(piles)[torch.from_numpy(times.argsort())]
