"""Read torch data sets of (image, label) pairs."""

import warnings
from bisect import bisect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor
from torch.utils.data import ConcatDataset, IterableDataset, Subset

from tfcl_lite.data.arrays import Found, as_images, as_labels
from tfcl_lite.data.images import Picture, Survey


def read_torch(train: Any, test: Any, size: int | None) -> Found:
    sets = [_indexable(given) for given in (train, test) if given is not None]
    items: ConcatDataset[Any] = ConcatDataset(sets)
    n = len(sets[0])
    labels: list[Any] = [None] * len(items)

    def each_item(use: Callable[[Picture], Any]) -> Iterator[Any]:
        for row in range(len(items)):
            item = items[row]
            try:
                if not isinstance(item, tuple | list) or len(item) != 2:
                    raise ValueError(
                        f"It must be a pair (image, label), not {type(item).__name__}."
                    )
                image, labels[row] = item[0], _array(item[1])
                if labels[row].shape != labels[0].shape:
                    raise ValueError("Its label has another shape than the first.")
                if not isinstance(image, Image.Image):
                    image = as_images(_array(image)[None], "As a batch of one, its image")[0]
                yield use(image.copy() if isinstance(image, Image.Image) else image)
            except ValueError as error:
                place = f"Training item {row}" if row < n else f"Test item {row - n}"
                raise ValueError(f"{place}: {error}") from error

    survey = Survey()
    notes: list[str] = []
    list(each_item(survey.look))
    reader = survey.reader(size, notes)
    x = reader.room_for(len(items))
    for row, image in enumerate(each_item(reader.read)):
        x[row] = image
    rows = range(0, len(x), max(1, len(x) // 20))
    if not all(np.array_equal(_array(items[row][0]), _array(items[row][0])) for row in rows):
        warnings.warn(
            "The images change each time that they are read, and only one version of each was "
            "kept. Take random transforms out of the data set.",
            stacklevel=3,
        )
    y = as_labels(np.stack(labels), "The array of labels", len(x))
    y, names = _named(items, y)
    present = np.unique(y[:n]).tolist()  # a Subset may lack some classes
    classes = [names[label] for label in present] if names.keys() >= set(present) else None
    return Found((x[:n], y[:n]), (x[n:], y[n:]) if sets[1:] else None, classes, notes)


def _named(items: Any, y: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """The labels and their names. Sets that number their classes differently are joined by name."""
    sources = [_source(items, row) for row in range(len(y))]
    distinct = {id(data): data for data in sources}
    names = {key: _names(data) for key, data in distinct.items()}
    listed = [each for each in names.values() if each] or [{}]
    if all(each == listed[0] for each in listed):
        return y, listed[0]
    by_name = [names[id(data)].get(label) for data, label in zip(sources, y.tolist(), strict=True)]
    if None in by_name:
        raise ValueError("The data sets list different `classes`, and some labels have no name.")
    return np.array(by_name), {}


def _source(data: Any, row: int) -> Any:
    """The data set that an item comes from, inside any that select from or join others."""
    if isinstance(data, Subset):
        inner: Any = data.dataset
        return _source(inner, int(data.indices[row]) % len(inner))
    if isinstance(data, ConcatDataset):
        part = bisect(data.cumulative_sizes, row)
        start = data.cumulative_sizes[part - 1] if part else 0
        return _source(data.datasets[part], row - start)
    return data


def innermost(data: Any) -> Any:
    return innermost(data.dataset) if isinstance(data, Subset) else data


def _indexable(data: Any) -> Any:
    if isinstance(data, IterableDataset):
        data = list(iter(data))
    if isinstance(data, str) or not (hasattr(data, "__getitem__") and hasattr(data, "__len__")):
        raise ValueError(
            f"Expected a torch data set of (image, label) pairs, not a {type(data).__name__}. "
            "Of a DataLoader, give its `dataset`."
        )
    if not len(data):
        raise ValueError("The data set is empty.")
    return data


def _names(data: Any) -> dict[int, str]:
    """torchvision's names of the labels, unless a transform may have renumbered those."""
    if getattr(data, "target_transform", None) is not None:
        return {}
    classes, numbers = list(getattr(data, "classes", [])), getattr(data, "class_to_idx", {})
    if not numbers or (classes and numbers.keys().isdisjoint(classes)):  # they were renamed
        return dict(enumerate(map(str, classes)))
    names: dict[int, str] = {}
    for name, label in numbers.items():  # several folders may share a label
        names[label] = f"{names[label]} or {name}" if label in names else str(name)
    return names


def _array(value: Any) -> np.ndarray:
    if isinstance(value, Tensor):  # NumPy has no bfloat16
        return (value.float() if value.is_floating_point() else value).numpy(force=True)
    return np.asarray(value)
