"""Read and write .npz files with the keys that Keras or MedMNIST uses."""

import zlib
from collections import defaultdict
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np

from tfcl_lite.data.arrays import Found, as_images, as_labels, as_text, as_vectors
from tfcl_lite.data.dataset import Dataset
from tfcl_lite.data.pixels import Levels, check_size, common_shape, fit, to_bytes
from tfcl_lite.files import replacing


def read_npz(path: Path, size: int | None = None, vectors: bool = False) -> Found:
    arrays, pairs, skipped = _read_arrays(path)
    notes = [f"skipped {', '.join(skipped)}"] if skipped else []
    convert = as_vectors if vectors else as_images
    xs = [convert(arrays.pop(key), key) for key, _ in pairs]
    ys = [as_labels(arrays[key], key, len(x)) for (_, key), x in zip(pairs, xs, strict=True)]
    if len({y.dtype.kind for y in ys}) > 1:
        keys = " and ".join(key for _, key in pairs)
        raise ValueError(f"{keys} must both hold numbers or both hold strings.")
    if not vectors:
        xs = _alike(xs, size, notes)
    train, *test = zip(xs, ys, strict=True)
    names = _names(arrays["classes"], ys[0]) if "classes" in arrays else None
    return Found(train, test[0] if test else None, names, notes)


def write_npz(data: Dataset, path: Path) -> None:
    with replacing(path) as file:
        np.savez(
            file,
            x_train=data.x_train.permute(0, 2, 3, 1).numpy(),
            y_train=data.y_train.numpy(),
            x_test=data.x_test.permute(0, 2, 3, 1).numpy(),
            y_test=data.y_test.numpy(),
            classes=np.array(data.classes),
        )


def _read_arrays(path: Path) -> tuple[dict[str, np.ndarray], list[tuple[str, str]], list[str]]:
    """The arrays that are of use, their `_pairs`, and the names of the others."""
    try:
        with ZipFile(path) as archive:
            members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
            pairs = _pairs(list(members))
            wanted = [key for pair in (*pairs, ["classes"]) for key in pair if key in members]
            check_size(sum(members[key].file_size for key in wanted))
            arrays = {}
            for key in wanted:
                with archive.open(members[key]) as file:
                    try:
                        arrays[key] = np.lib.format.read_array(file, allow_pickle=False)
                    except ValueError as error:
                        if "allow_pickle" not in str(error):
                            raise BadZipFile(error) from error
                        raise ValueError(
                            f"{key} holds pickled Python objects, which could run code and are "
                            "never loaded. Save images of one size, and text with dtype=str."
                        ) from error
            return arrays, pairs, [key for key in members if key not in arrays]
    except (BadZipFile, EOFError, MemoryError, RuntimeError, TokenError, zlib.error) as error:
        raise ValueError(
            f"The file is truncated, damaged or not an .npz ({error}). If it is another kind of "
            "archive, unpack it first."
        ) from error


def _pairs(keys: list[str]) -> list[tuple[str, str]]:
    """The keys of the training images and labels, then those of any to test on."""
    x, y = ("{}_images", "{}_labels") if "train_images" in keys else ("x_{}", "y_{}")
    if any("test" in key.lower() for key in keys):
        splits = ["test"]
    else:
        splits = [split for split in ("val", "valid", "validation") if x.format(split) in keys]
    pairs = [(x.format(split), y.format(split)) for split in ("train", *splits[:1])]
    if missing := [key for pair in pairs for key in pair if key not in keys]:
        raise ValueError(f"There is no array named {' or '.join(missing)}, only {keys}.")
    return pairs


def _alike(xs: list[np.ndarray], size: int | None, notes: list[str]) -> list[np.ndarray]:
    """The arrays as uint8, with one shape of image."""
    levels: dict[str, Levels] = defaultdict(Levels)
    for x in xs:
        levels[x.dtype.name].add(x)
    white = {dtype: found.white(notes) for dtype, found in levels.items()}
    xs = [to_bytes(x, white[x.dtype.name]) for x in xs]
    shapes = [(x.shape[3], x.shape[1], x.shape[2]) for x in xs]
    shape = common_shape(shapes, size, notes)
    channels, height, width = shape
    check_size(sum(map(len, xs)) * channels * height * width)
    return [
        x if x.shape[1:] == (height, width, channels) else np.stack([fit(i, shape) for i in x])
        for x in xs
    ]


def _names(classes: np.ndarray, y: np.ndarray) -> list[str] | None:
    if y.dtype.kind == "U":  # such labels name themselves
        return None
    names, labels = as_text(classes).ravel().tolist(), np.unique(y).tolist()
    if len(names) == len(labels):
        return names
    if set(labels) < set(range(len(names))):
        empty = next(name for label, name in enumerate(names) if label not in labels)
        raise ValueError(f"Class {empty!r} has no training images.")
    raise ValueError(f"classes has {len(names)} names, but y_train has {len(labels)} labels.")
