"""Streams in which an image belongs to no task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from tfcl_lite.checking import check_number
from tfcl_lite.data import Dataset
from tfcl_lite.data.arrays import HELD_OUT
from tfcl_lite.streams.stream import (
    ClassOrder,
    Stream,
    group_classes,
    labelled,
    play,
    seeded,
    shuffle,
    tasks_of,
)


def gaussian(
    data: Dataset,
    seed: int,
    *,
    width: float = 0.5,
    class_order: ClassOrder = None,
    batch_size: int = 10,
) -> Stream:
    """Each class rises and falls as a bell curve (after Shanahan, Kaplanis and Mitrović, 2021).

    The peaks are one unit of time apart, and `width` is each bell's standard deviation.
    """
    check_number("width", width, False, 0, 1000)
    generator = seeded(seed, "gaussian")
    groups = group_classes(data, generator, 1, class_order)
    peaks = tasks_of(data.y_train, groups)
    noise = torch.randn(len(peaks), generator=generator, dtype=torch.float64, device="cpu")
    order = noise.argsort()  # so that a class is shuffled even at width 0
    order = order[(peaks + width * noise)[order].argsort(stable=True)]
    return _by_class(data, [order], groups, batch_size)


def si_blurry(
    data: Dataset,
    seed: int,
    *,
    stretches: int = 5,
    disjoint: float = 0.5,
    blurry: float = 0.1,
    batch_size: int = 10,
) -> Stream:
    """Stretches of random sizes that leak into one another (after Moon and others, 2023).

    Each class has a home stretch. A share `disjoint` of the classes stay at home. An image of any
    other class goes, with probability `blurry`, to a stretch drawn at random.
    """
    check_number("stretches", stretches, True, 1)
    check_number("disjoint", disjoint, False, 0, 1)
    check_number("blurry", blurry, False, 0, 1)
    generator, labels = seeded(seed, "si-blurry"), data.y_train.cpu()
    draw: dict[str, Any] = {"generator": generator, "device": "cpu"}
    classes = torch.randperm(len(data.classes), **draw)
    staying, leaking = classes.tensor_split([round(disjoint * len(classes))])
    home = torch.empty_like(classes)
    for kind in (staying, leaking):  # cut each list of classes at random places
        cuts = torch.randint(max(1, len(kind)), (stretches - 1,), **draw).sort().values
        home[kind] = torch.bucketize(torch.arange(len(kind), device="cpu"), cuts, right=True)
    leaks = torch.isin(labels, leaking) & (torch.rand(len(labels), **draw) < blurry)
    places = torch.where(leaks, torch.randint(stretches, (len(labels),), **draw), home[labels])
    visits = [shuffle((places == k).nonzero().flatten(), generator) for k in places.unique()]
    groups = [[label] for label in home.argsort(stable=True).tolist()]
    return _by_class(data, visits, groups, batch_size)


def _by_class(
    data: Dataset, visits: list[Tensor], groups: list[list[int]], batch_size: int
) -> Stream:
    """Join visits into a stream in which each class stands in for a task."""
    test_tasks = tasks_of(data.y_test, groups)
    stream = play(data, visits, range(len(visits)), test_tasks, groups, batch_size)
    tasks = tasks_of(data.y_train[stream.order], groups).to(stream.order.device)
    return replace(stream, tasks=tasks, has_tasks=False)


def own_stream(rows: Any, data: Dataset, scored: Dataset, seed: int = 0, **options: Any) -> Stream:
    """The training images `rows` of `data`, in that order. `scored` is it or its `validation()`.

    An order has no true tasks, so the classes that first arrive in the same batch count as one.
    """
    size, count = options.pop("batch_size", 10), len(data.y_train)
    check_number("batch_size", size, True, 1)
    if others := options.keys() - {"label_noise", "label_delay"}:
        raise ValueError(
            f"An order of your own has no option {min(others)!r}, only batch_size, label_noise "
            "and label_delay."
        )
    if not (isinstance(rows, Sequence) and rows and all(type(row) is int for row in rows)):
        raise ValueError(
            "stream must be a name, or a flat list, array or tensor of whole numbers that index "
            "the training images."
        )
    if not 0 <= min(rows) <= max(rows) < count:
        raise ValueError(
            f"The stream's indices run from {min(rows)} to {max(rows)}, but those of the training "
            f"images lie from 0 to {count - 1}."
        )
    if data.spec.vectors and HELD_OUT in data.notes and list(rows) == sorted(rows):
        raise ValueError(
            f"{data.name} cannot be played as it was recorded. It has no test set, so a random "
            "fifth of its rows were held out, and the stream would have gaps. Save its last rows "
            "as x_test and y_test, and the rest as x_train and y_train."
        )
    places = torch.arange(count, device="cpu")
    if scored is not data:
        kept = data.validation_rows()[0].cpu()
        places = torch.full_like(places, -1).index_put((kept,), places[: len(kept)])
    order = places[list(rows)]
    if not len(order := order[order >= 0]):
        raise ValueError("Every image of the stream is held out for validation.")

    labels = scored.y_train.cpu()[order]
    first: dict[int, int] = {}  # for each label, the batch in which it first arrives
    for position, label in enumerate(labels.tolist()):
        first.setdefault(label, position // size)
    starts = sorted(set(first.values()))
    groups = [sorted(label for label in first if first[label] == start) for start in starts]
    if absent := [label for label in range(len(data.classes)) if label not in first]:
        groups.append(absent)  # a task that never begins
    tasks, test_tasks = tasks_of(labels, groups), tasks_of(scored.y_test, groups)
    stream = Stream(scored, order, tasks, test_tasks, groups, starts[1:], size)
    return labelled(stream.to(data.x_train.device), seed, **options)
