"""Find labelled images: in a folder for each class, in a .zip of those, or in a table."""

import re
import unicodedata
import warnings
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import numpy as np

from tfcl_lite.data import pixels
from tfcl_lite.data.arrays import Found
from tfcl_lite.data.images import read_images
from tfcl_lite.data.label_table import Listing, read_table

# Any other visible file must be an image, so that no photo is left out without a word.
HIDDEN = re.compile(
    r"\..*|__macosx|icon\r|.*zone\.identifier|@eadir|[@#$](recycle(\.bin)?|.*snapshot)", re.I
)
STRAY_SUFFIXES = {".aae", ".csv", ".db", ".ini", ".json", ".md", ".txt", ".xlsx", ".xml", ".xmp"}
STRAY_SUFFIXES |= {".3gp", ".avi", ".m4v", ".mkv", ".mov", ".mp", ".mp4", ".mts", ".webm"}  # videos
SPLITS = ("train(ing)?", "test(ing)?", "val(id|idation)?|eval(uation)?")
NO_CLASS = re.compile(r"(train.?)?(images?|imgs?|photos|pictures|data|files|train).?\d*", re.I)
UTF_8_NAME = 0x800  # a flag of a zip's member


def read_folder(source: Path, size: int | pixels.Shape | None = None) -> Found:
    """Every image, labelled with its class's name. `size` is as in `common_shape`."""
    notes: list[str] = []
    with listed(source, notes) as (train, test):
        x = read_images([*train, *test], size, notes)
    y = np.array([*train.values(), *test.values()])
    n = len(train)
    return Found((x[:n], y[:n]), (x[n:], y[n:]) if test else None, notes=notes)


@contextmanager
def listed(
    source: Path, notes: list[str], known: Collection[str] | None = None
) -> Iterator[tuple[Listing, Listing]]:
    """The training images, and any test images. `known` are the classes of a model, if for one."""
    if source.is_dir():
        yield _list_folder(source, notes, known)
    elif source.suffix.lower() in (".csv", ".tsv"):
        yield read_table(source, image_files, notes, known)
    elif source.suffix.lower() == ".zip":
        with TemporaryDirectory() as temporary:
            folder = Path(temporary, source.stem)
            _unpack(source, folder)
            try:
                yield _list_folder(folder, notes, known or None)
            except ValueError as error:
                raise ValueError(str(error).replace(str(folder), str(source))) from error
    else:
        raise ValueError(f"{source} is not a folder of class folders, a .zip or a .csv file.")


def image_files(path: Path) -> list[Path]:
    """The images in a folder and in those below it, or the one file that `path` is."""
    return [file for file in _files(path) if file.suffix.lower() not in STRAY_SUFFIXES]


def _unpack(path: Path, folder: Path) -> None:
    """Unpack the images, and the tables that may label them."""
    unread = STRAY_SUFFIXES - {".csv", ".txt"}
    try:
        with ZipFile(path) as archive:
            members = [
                m for m in archive.infolist() if Path(m.filename).suffix.lower() not in unread
            ]
            if sum(member.file_size for member in members) > pixels.MAX_BYTES:
                raise BadZipFile(f"it holds over {pixels.MAX_BYTES / 1e9:g} GB")
            folder.mkdir()
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as Windows may write it
                with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                    if not member.flag_bits & UTF_8_NAME:
                        member.filename = member.filename.encode("cp437").decode()
                archive.extract(member, folder)
    except (BadZipFile, EOFError, RuntimeError, UnicodeError, zlib.error) as error:
        raise ValueError(f"Cannot read {path} ({error}). Try to unpack it yourself.") from error


def _list_folder(
    root: Path, notes: list[str], known: Collection[str] | None
) -> tuple[Listing, Listing]:
    if known and _label(root) in known and not set(map(_label, _folders(root))) & set(known):
        raise ValueError(f"{root} is the folder of one class. Give its parent, or rename it.")
    root = _unwrapped(root, known)
    if table := _table_of(root):
        notes.append(f"labels from {table.name}")
        train, test = read_table(table, image_files, notes, known)
    else:
        train, test = _listings(root, notes)
    skipped = Counter(
        path.relative_to(root).parts[0]
        for path in _files(root)
        if path not in train and path not in test and path != table
    )
    if skipped:
        places = [
            f"{count:,} in {name!r}" if (root / name).is_dir() else repr(name)
            for name, count in skipped.most_common(4)
        ]
        notes.append(f"files skipped: {', '.join(places)}{', ...' if len(skipped) > 4 else ''}")
    return train, test


def _table_of(root: Path) -> Path | None:
    """The table that labels the images in `root`, if no folders do."""
    tables = [path for path in _entries(root) if path.suffix.lower() == ".csv"]
    classes = [folder for folder in _folders(root) if not NO_CLASS.fullmatch(folder.name)]
    if len(classes) > 1 or any(map(_folders, _splits(root))):
        return None
    if not classes and len(tables) == 1:
        return tables[0]
    names = {path.stem for path in image_files(root)}
    for table in tables:
        cells = set(re.split(r'[\n\t,;"]', table.read_text("utf-8-sig", errors="replace")))
        lists_images = not names.isdisjoint(PureWindowsPath(cell).stem for cell in cells)
        if lists_images and cells.isdisjoint(map(_label, classes)):
            raise ValueError(
                f"{table} lists the images beside it. If it holds their labels, give that file. "
                "If their folder is their class, move it away."
            )
    return None


def _listings(root: Path, notes: list[str]) -> tuple[Listing, Listing]:
    """The training images, and the test images if the folder has its own."""
    splits = _splits(root)
    if not splits:
        _warn_if_nested_alike(root)
        return _list_classes(root), {}

    train = _list_classes(_unwrapped(splits[0]))
    others = [_unwrapped(folder) for folder in splits[1:]]
    classes = set(train.values())
    for folder in others:
        if (annotations := folder / "val_annotations.txt").is_file():  # Tiny-ImageNet's
            lines = map(str.split, annotations.read_text("utf-8-sig").splitlines())
            return train, {folder / "images" / words[0]: words[1] for words in lines if words[1:]}
        if classes & set(map(_label, _folders(folder))):
            return train, _list_classes(folder)
    if not others:
        return train, {}
    rest = [_list_classes(folder) for folder in others]
    if len(rest) == 2 and set(rest[0].values()).isdisjoint(rest[1].values()):
        notes.append("the three splits share no class, as for few-shot learning, and were pooled")
        return train | rest[0] | rest[1], {}
    raise ValueError(
        f"{splits[0]} and {splits[1]} have no class folders in common. Name the classes alike in "
        f"both. If the test images have no labels, load {splits[0]} alone."
    )


def _warn_if_nested_alike(root: Path) -> None:
    folders = _folders(root)
    inside = [[deeper.name for deeper in _folders(folder)] for folder in folders]
    alike = len(folders) > 1 and all(set(names) == set(inside[0]) for names in inside)
    if alike and len(inside[0]) > 1:
        warnings.warn(
            f"Every class has the same deeper folders, {sorted(inside[0])[:4]}, and their images "
            "were pooled. If either level is a split, arrange it as train/CLASS/ and test/CLASS/.",
            stacklevel=5,
        )


def _splits(root: Path) -> list[Path]:
    """The training folder, then those that could be tested on. None, if the folders are classes."""
    folders = _folders(root)
    train, test, validation = (_named_with(word, folders) for word in SPLITS)
    tests = test | validation
    paired = set(train.values()) & set(tests.values())  # unlike "bullet_train" and "test_tube"
    unnamed = [folder.name for folder in folders if folder not in train | tests]
    if not any(map(_folders, train)) and (unnamed or not paired):
        return []
    if len(train) > 1 or (unnamed and not paired):
        raise ValueError(
            f"It is unclear whether {[folder.name for folder in folders]} are classes or splits. "
            "Keep just train/ and test/, or take the word 'train' out of a class's name."
        )
    if unnamed:
        warnings.warn(f"{unnamed} were left out, being neither split's folder.", stacklevel=5)
    return [*train, *tests]


def _named_with(word: str, folders: list[Path]) -> dict[Path, str]:
    """The folders that have this word in their names, as "trainset" and "myTrainData" have.

    Each comes with the rest of its name, such as "seg" for "seg_train".
    """
    named = {}
    for folder in folders:
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", folder.name)
        text = " ".join(words).lower()
        rest, found = re.subn(rf"\b({word}) ?(set|data|dataset|images)?\b", "", text)
        if found:
            named[folder] = rest.strip()
    return named


def _unwrapped(folder: Path, known: Collection[str] | None = None) -> Path:
    """Unpacking an archive often leaves a folder that holds only the folder that was meant.

    But a model's day may have a single class, with its images in deeper folders.
    """
    inner = _folders(folder)
    if len(inner) != 1 or _label(inner[0]) in (known or ()):
        return folder
    only = inner[0]
    deeper = [_label(each) for each in _folders(only)]
    loose = [path for path in _entries(only) if path.is_file()]
    if _table_of(only) and not _table_of(folder):
        return only
    if not deeper or any(map(image_files, loose)):
        return folder
    if known is not None and not set(deeper) & set(known):
        splits = _splits(folder) or _splits(only)
        if not (splits or only.name == folder.name or NO_CLASS.fullmatch(only.name)):
            raise ValueError(
                f"It is unclear whether {only.name!r} is a class, or {deeper[:4]} are. If those "
                f"are, give {only}. If it is, move at least one image up into it."
            )
    return _unwrapped(only, known)


def _list_classes(split: Path) -> Listing:
    listing: Listing = {}
    for folder in _folders(split):
        paths = image_files(folder)
        if not paths:
            raise ValueError(f"Class {_label(folder)!r} is empty: there are no images in {folder}.")
        listing |= dict.fromkeys(paths, _label(folder))
    if not listing:
        raise ValueError(
            f"There are no class folders in {split}. Give each class its own folder, or give a "
            ".csv file of paths and labels."
        )
    return listing


def _label(folder: Path) -> str:
    return unicodedata.normalize("NFC", folder.name)  # macOS stores é as e and an accent


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not HIDDEN.fullmatch(path.name))


def _folders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for entry in _entries(path) for file in _files(entry)]
