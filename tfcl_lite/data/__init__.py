"""Names, .npz files, image folders and torch data sets in; one Dataset out."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from torch.utils.data import Dataset as TorchDataset

from tfcl_lite.data.arrays import Found, announced
from tfcl_lite.data.dataset import Dataset, Spec, check_profile
from tfcl_lite.data.folder import read_folder
from tfcl_lite.data.named import NAMES, load_named
from tfcl_lite.data.npz import read_npz
from tfcl_lite.data.profiles import PROFILES
from tfcl_lite.data.torch_sets import innermost, read_torch

__all__ = ["NAMES", "Dataset", "Spec", "load"]


def load(
    name_or_path: str | PathLike[str] | TorchDataset[Any] = "mnist-5k",
    *,
    test: TorchDataset[Any] | None = None,
    size: int | None = None,
    like: str | None = None,
    vectors: bool = False,
) -> Dataset:
    """Load a data set. For your own images, one line on standard error says what was loaded.

    Args:
        name_or_path: A name, an .npz file, a folder of class folders or a .zip of one, a .csv
            file of paths and labels, or a torch data set of (image, label) pairs.
        test: The test images of a torch data set. Without any, a fifth of each class is held out.
        size: Makes your own images squares of this side. Without it, small images of one size are
            left as they are, and all others become squares of at most 64 pixels.
        like: The data set whose tuned settings to use, such as "cifar10". Without it, they are
            chosen by what the images are like.
        vectors: The .npz file holds N×D numbers, such as embeddings. They are kept as they are.
    """
    if vectors and (size or like or not str(name_or_path).lower().endswith(".npz")):
        raise ValueError("Vectors come from an .npz file, and take neither size nor like.")
    if like is not None:
        check_profile(like)
    if size is not None and (not isinstance(size, int) or size < 1):
        raise ValueError(f"size must be a positive whole number of pixels, not {size!r}.")
    if not isinstance(name_or_path, str | PathLike):
        name = type(innermost(name_or_path)).__name__
        return _loaded(name, read_torch(name_or_path, test, size), like)
    if test is not None:
        raise ValueError("test is for torch data sets. A folder or a file holds its own test set.")
    if isinstance(name_or_path, str) and name_or_path in NAMES:
        if size is not None:
            raise ValueError(f"size is for your own images; {name_or_path} has a fixed size.")
        data = load_named(name_or_path)
        return data if like is None else replace(data, profile=like, reason="as asked")

    path = Path(name_or_path).expanduser()
    if name_or_path == "" or not path.exists():
        raise FileNotFoundError(
            f"'{name_or_path}' is not a file, a folder or the name of a data set. "
            f"The names are {', '.join(NAMES)}."
        )
    name = path.resolve().name
    if path.is_dir() or path.suffix.lower() in (".zip", ".csv", ".tsv"):
        return _loaded(name, read_folder(path, size), like)
    try:
        return _loaded(name, read_npz(path, size, vectors), like)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _loaded(name: str, found: Found, like: str | None) -> Dataset:
    # A record must not pass a reader's images off as a named data set.
    return announced(f"own-{name}" if name in PROFILES else name, found, like)
