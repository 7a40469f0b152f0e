"""Read a CSV file of images' paths and their labels, as a spreadsheet, pandas or R saves it."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

Listing = dict[Path, str]  # each image's class
PATH_HEADINGS = ("path", "filepath", "filename", "file", "image")
LABEL_HEADINGS = ("label", "class")
SPLIT_HEADINGS = ("split", "subset", "set", "dataset", "partition")
SPLITS = {"train": "train(ing)?", "test": "test(ing)?", "val": "val(id|idation)?|eval(uation)?|dev"}
# How R, pandas, spreadsheets and databases write that a value is missing.
MISSING = re.compile(r"|NA|<NA>|NaN|nan|N/A|n/a|NULL|null|\\N|#N/A|#[A-Z/0]+[!?]")


class Row(NamedTuple):
    line: int
    path: str
    label: str
    split: str


def read_table(
    table: Path,
    images: Callable[[Path], Iterable[Path]],
    notes: list[str],
    known: Collection[str] | None = None,
) -> tuple[Listing, Listing]:
    """The training images, and any test images. `known` are the classes of a model, if for one.

    Paths start at the table's folder, or else at the current one. A bare name may also be that of
    one of the `images` below the table's folder.
    """

    @cache
    def by_name() -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in images(table.parent):
            found[normalize("NFC", path.name)].append(path)
        return found

    def files_called(name: str) -> list[Path]:
        spellings = name, normalize("NFC", name), normalize("NFD", name)  # macOS splits é in two
        for folder in (table.parent, Path()):
            for spelling in spellings:
                path = folder / spelling.replace("\\", "/")
                if path.is_file():
                    return [path]
        return by_name()[normalize("NFC", name)]

    try:
        text = table.read_text("utf-8-sig")
        rows = _rows(table, text)
    except (UnicodeError, csv.Error) as error:
        raise ValueError(f'Cannot read {table} ({error}). Save it as "CSV UTF-8".') from error
    names = {*(known or ()), *re.findall('"(NA)"', text)}  # R quotes an NA that is a name
    classes = _classes({row.label for row in rows}, names)

    listings: dict[str, Listing] = {split: {} for split in SPLITS}
    unlabelled: Counter[str] = Counter()
    faults = []
    for line, name, cell, split in rows:
        label, part = classes[cell], _split(split)
        place = f"{table}, line {line}"
        if not label:
            unlabelled[cell] += 1
            continue
        if not part:
            faults.append(f"{place}: the split {split!r} is not train, test or val.")
            continue
        found = files_called(name)
        if len(found) != 1:
            faults.append(f"{place}: {len(found) or 'no'} files are called {name!r}.")
            continue
        other = listings[part].setdefault(found[0], label)
        if other != label:
            faults.append(f"{place}: {name!r} is both {other!r} and {label!r}.")
    if faults or not any(listings.values()):
        raise ValueError("\n".join(faults) or f"{table} labels no image.")

    for cell, count in unlabelled.items():
        lack = f"{cell!r} for a label" if cell else "no label"
        notes.append(f"rows with {lack} skipped: {count:,}")
    train, test, validation = listings.values()
    if test and validation:
        notes.append(f"validation rows skipped: {len(validation):,}")
    if not train and known is None:
        raise ValueError(f"{table} has no row whose split is train.")
    return train, test or validation


def _classes(cells: set[str], known: set[str]) -> dict[str, str]:
    """The class that each cell names, or "" if it names none."""
    # pandas writes 1 as 1.0 once a column has a gap. But beside a class 1.5, that is its name.
    fractions = any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", name) for name in cells | known)
    classes = {}
    for cell in cells:
        whole = re.sub(r"^(-?\d+)[.,]0$", r"\1", cell)
        if cell in known:
            classes[cell] = cell
        elif MISSING.fullmatch(cell):
            classes[cell] = ""
        else:
            classes[cell] = cell if fractions and whole not in known else whole
    return classes


def _split(cell: str) -> str | None:
    return next((split for split, words in SPLITS.items() if re.fullmatch(words, cell, re.I)), None)


def _rows(table: Path, text: str) -> list[Row]:
    """Each row below the headings that is not empty."""
    for delimiter, foreign in (",;", ";,", "\t,"):
        lines = text.split("\n")
        unpacked = (_unpacked(line, foreign) + "\n" for line in lines)
        reader = csv.reader(unpacked, delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            headings = [re.sub(r"[\s_]", "", cell).lower() for cell in row]
            paths = [headings.index(name) for name in PATH_HEADINGS if name in headings]
            labels = [headings.index(name) for name in LABEL_HEADINGS if name in headings]
            if not (paths and labels):
                continue
            padded = lines[reader.line_num - 1].endswith(";") and delimiter == ","
            body = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
            for line, row in body:
                joined = len(row) == 1 and delimiter in row[0]
                spilt = labels[0] == len(headings) - 1 and "".join(row[len(headings) :]).strip()
                if joined or spilt or (padded and ";" in row[-1]):
                    raise ValueError(
                        f"{table}, line {line}: {lines[line - 1]!r} does not fit the headings. "
                        "Give each value a column of its own, under a heading."
                    )
            splits = _splits(headings, [row for _, row in body])
            return [
                Row(line, _cell(row, paths[0]), normalize("NFC", _cell(row, labels[0])), split)
                for (line, row), split in zip(body, splits, strict=True)
            ]
    raise ValueError(f"{table} needs a row of headings, with the columns path and label.")


def _unpacked(line: str, foreign: str) -> str:
    """The line as it was before a spreadsheet that expects `foreign` saved it as a single cell."""
    line = line.rstrip(foreign)
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    return quoted[1].replace('""', '"') if quoted else line


def _splits(headings: list[str], rows: list[list[str]]) -> list[str]:
    """Each row's split. A column such as `set` may also hold something else."""
    for heading in filter(headings.__contains__, SPLIT_HEADINGS):
        cells = [_cell(row, headings.index(heading)) for row in rows]
        if any(cells if heading == "split" else map(_split, cells)):
            return cells
    return ["train"] * len(rows)


def _cell(row: list[str], column: int) -> str:
    """Its text, without the apostrophe that keeps a spreadsheet from running it as a formula."""
    text = row[column].strip() if column < len(row) else ""
    return re.sub(r"^'(?=\s*[=+\-@])", "", text)
