"""From labelled arrays to a Dataset: number the classes, order the images, split off a test set."""

import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tfcl_lite.data.dataset import Dataset, are_copies, digest, hold_out
from tfcl_lite.data.pixels import LARGEST_KEPT

Labelled = tuple[np.ndarray, np.ndarray]  # uint8 images N×H×W×C, and N numbers or strings
TEST_SHARE = 0.2
HELD_OUT = "a fifth of each class held out for testing"


class Found(NamedTuple):
    """What a reader of files gives: the images as they came, with none held out."""

    train: Labelled
    test: Labelled | None = None
    names: Sequence[str] | None = None  # of the training labels, if those are numbers, lowest first
    notes: Sequence[str] = ()  # what was skipped or converted


def assemble(name: str, found: Found) -> Dataset:
    """Classes are numbered in the sorted order of their labels."""
    train, test = found.train, found.test
    labels = np.unique(train[1]).tolist()
    if all(isinstance(label, str) and label.isdecimal() for label in labels):
        labels.sort(key=int)  # "2" before "10"
    classes = tuple(map(str, found.names or labels))
    if len(labels) < 2:
        raise ValueError(f"At least two classes are needed, but there is only {classes[0]!r}.")
    numbers = {label: number for number, label in enumerate(labels)}
    x, y = in_content_order(train[0], np.array([numbers[label] for label in train[1].tolist()]))
    if test is None:
        kept, held = hold_out(y, classes, TEST_SHARE, x.ndim == 2)
        notes = (*found.notes, HELD_OUT)
        return Dataset(name, x[kept], y[kept], x[held], y[held], classes, notes=notes)

    tested = test[1].tolist()
    if unknown := sorted(set(tested).difference(labels)):
        raise ValueError(f"Class {unknown[0]!r} has test images but no training images.")
    untested = sorted(set(labels).difference(tested))
    if untested and x.ndim > 2:  # the last rows of a recorded stream may well lack a class
        missing = classes[numbers[untested[0]]]
        raise ValueError(f"Class {missing!r} has training images but no test images.")
    x_test, y_test = in_content_order(test[0], np.array([numbers[label] for label in tested]))
    return Dataset(name, x, y, x_test, y_test, classes, notes=tuple(found.notes))


def announced(name: str, found: Found, like: str | None = None) -> Dataset:
    """Assemble a reader's own images, and say in one line what they became."""
    data = _without_copies(assemble(name, found))
    if like is not None:
        data = replace(data, profile=like, reason="as asked")
    names = ", ".join(map(repr, data.classes[:5])) + (", ..." if data.classes[5:] else "")
    counts = data.y_train.bincount()
    fewest, most = int(counts.min()), int(counts.max())
    each = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    notes = [f"classes {names}, with {each} training images each", *data.notes]
    say(f"Loaded {data!r}; {'; '.join(notes)}.")
    tested = set(data.y_test.tolist())
    if untested := [name for label, name in enumerate(data.classes) if label not in tested]:
        warnings.warn(
            f"Scores leave out {len(untested)} of the {len(data.classes)} classes, such as "
            f"{untested[0]!r}, which has no test example that differs from the training examples.",
            stacklevel=4,
        )
    brightest = min(int(x.max()) for x in (data.x_train, data.x_test) if len(x))
    if brightest < 64 and not data.spec.vectors:
        warnings.warn(
            f"The images are nearly black: the training or the test images reach only {brightest} "
            "of 255. Scale them to 0–255. Of a 16-bit colour file only the top 8 bits are read.",
            stacklevel=4,
        )
    return data


def say(note: str) -> None:
    """On standard error, except in a notebook, which would show it as an error."""
    in_notebook = "ipykernel" in type(sys.stderr).__module__
    print(note, file=sys.stdout if in_notebook else sys.stderr)


def _without_copies(data: Dataset) -> Dataset:
    new = ~are_copies(data.x_test, data.x_train)
    if new.all():
        return data
    note = f"test images that are copies of training images left out: {int((~new).sum()):,}"
    x_test, y_test = data.x_test[new], data.y_test[new]
    return replace(data, x_test=x_test, y_test=y_test, notes=(*data.notes, note))


def in_content_order(images: np.ndarray, labels: np.ndarray) -> tuple[Tensor, Tensor]:
    """Sort by a hash of the pixels: a shuffle that is the same for every copy of the data."""
    if images.ndim == 2:  # vectors keep their order, which may be that of time
        return torch.from_numpy(images), torch.from_numpy(labels.astype(np.int64))
    hashes = np.array([digest(image) for image in images])
    order = np.lexsort((labels, hashes))  # the label settles ties between identical images
    channels_first = images.transpose(0, 3, 1, 2)
    ordered = np.empty(channels_first.shape, np.uint8)
    for new, old in enumerate(order):  # one by one, so that no third copy is ever held
        ordered[new] = channels_first[old]
    return torch.from_numpy(ordered), torch.from_numpy(labels[order].astype(np.int64))


def as_images(given: np.ndarray, what: str) -> np.ndarray:
    """As N×H×W×C."""
    x: np.ndarray = given.reshape(given.shape + (1,) * max(0, 4 - given.ndim))
    if x.ndim == 4 and x.shape[3] > 4 and x.shape[1] <= 4:  # channels first, as in PyTorch
        x = x.transpose(0, 2, 3, 1)
    if given.ndim < 2 or x.ndim != 4 or x.shape[3] not in (1, 3, 4) or x.size == 0:
        raise ValueError(
            f"{what} has shape {given.shape}. It must hold images: N×H×W, or N×H×W×C with 1, 3 or "
            "4 channels."
        )
    short, long = sorted(x.shape[1:3])
    if given.ndim > 2 and (short > 4 or long <= LARGEST_KEPT):
        return x
    side = math.isqrt(long)
    square = short == 1 and side**2 == long
    like_vectors = given.ndim == 2 and given.dtype.kind == "f" and x.min() < 0
    if like_vectors or not square:
        raise ValueError(
            f"{what} has shape {given.shape}, as flattened images do. Reshape it to N×H×W×C. "
            "If its rows are not images, load it with vectors=True or --vectors."
        )
    return x.reshape(len(x), side, side, -1)


def as_vectors(x: np.ndarray, what: str) -> np.ndarray:
    if x.ndim != 2 or x.dtype.kind not in "biuf" or x.size == 0:
        raise ValueError(f"{what} is {x.dtype} shaped {x.shape}. Vectors are numbers shaped N×D.")
    return np.ascontiguousarray(x, np.float32)


def as_labels(y: np.ndarray, what: str, count: int) -> np.ndarray:
    """As `count` integers or strings."""
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and y.dtype.kind in "biuf":
        one_hot = ((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all()
        y = y.argmax(axis=1) if one_hot else y
    if y.shape != (count,):
        raise ValueError(f"{what} has shape {y.shape}, but {count} images need one label each.")
    if y.dtype.kind in "SU":
        return as_text(y)
    if y.dtype.kind not in "biuf" or not np.isfinite(y).all() or (y % 1).any():
        raise ValueError(f"{what} must hold whole numbers or strings, with none missing.")
    return y.astype(np.int64)


def as_text(array: np.ndarray) -> np.ndarray:
    return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array.astype(str)
