"""Enter marks in marks.csv, which a teacher also types in and saves from a spreadsheet.

We change only cells that are empty, or that still hold what we last wrote. A hidden file beside the
table remembers what that was.
"""

import csv
import io
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from tfcl_lite.files import replacing
from tools.grade.running import Marks

COLUMNS = ["student", "file", "lab", "passed", "out_of", "total"]  # then the exercises and a reason
# A spreadsheet computes what starts like a formula. Where it expects semicolons or tabs between
# cells, one may start in the middle of ours.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
# It also turns 007, 3-4, 1e5 and twelve digits into other numbers, or into dates.
LIKE_A_NUMBER = re.compile(r"(?![1-9]\d{0,10}$)(\d[\d\W]*|\d+e\d+|true|false)", re.IGNORECASE)
OURS_AND_MORE = re.compile(r"(reason|lab\d+_\w+);")  # our last heading, and the teacher's first


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:300])


def as_text(text: str) -> str:
    """A student's text, in a form that a spreadsheet will show and not compute."""
    text = normalize("NFC", text.encode(errors="backslashreplace").decode())
    return f"'{text}" if LIKE_A_NUMBER.fullmatch(text) else FORMULA.sub(r"\1'", text)


def as_number(cell: str) -> float | None:
    """A mark, which may have a decimal comma."""
    is_number = re.fullmatch(r"\s*-?\d*[.,]?\d+\s*", cell)
    return float(cell.replace(",", ".")) if is_number else None


def is_same(cell: str, other: str) -> bool:
    if as_number(cell) is not None:
        return as_number(cell) == as_number(other)
    return cell.strip() == other.strip()


def split(text: str, delimiter: str, strict: bool = False) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict))


def headings(row: list[str]) -> list[str]:
    return [cell.strip().lower().replace(" ", "_") for cell in row]


@dataclass
class Table:
    """A sheet's cells as text. Rows and columns that are not ours stay where they are."""

    rows: list[list[str]]
    top: int = 0  # the row of headings
    delimiter: str = ","

    def __post_init__(self) -> None:
        width = max(map(len, self.rows))
        self.rows = [row + [""] * (width - len(row)) for row in self.rows]

    @classmethod
    def read(cls, path: Path) -> "Table":
        try:
            text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            return cls.parse(text) if text.strip() else cls([COLUMNS.copy()])
        except UnicodeDecodeError:
            cause = 'it is not in UTF-8. Save it as "CSV UTF-8"'
        except (ValueError, csv.Error) as error:
            cause = f"{error}. Mend it"
        raise ValueError(f"{path} was left as it is, because {cause}, or move it to get a new one.")

    @classmethod
    def parse(cls, text: str) -> "Table":
        text = re.sub(r"\Asep=.\r?\n", "", text)  # a hint for Excel, and no row
        for delimiter in ",;\t":
            for top, row in enumerate(split(text, delimiter)):
                if "file" in headings(row) and not any(map(OURS_AND_MORE.match, row)):
                    return cls(split(text, delimiter, strict=True), top, delimiter)

        # An Excel that expects semicolons puts each of our rows into its first column, whole.
        rows = [row or [""] for row in split(text, ";")]
        ours = [(split(row[0], ",") or [[]])[0] for row in rows]
        if "file" not in headings(ours[0]):
            raise ValueError('it has no column "file"')
        width = len(ours[0])
        for number, cells in enumerate(ours, start=1):
            if len(cells) not in (0, 1, width):
                raise ValueError(f"row {number} has {len(cells)} cells in its first, not {width}")
            cells += [""] * (width - len(cells)) + rows[number - 1][1:]
        return cls(ours, delimiter=";")

    def column(self, name: str) -> int:
        """The place of a column, which is added on the right if the table lacks it."""
        header = self.rows[self.top]
        if name not in headings(header):
            for row in self.rows:
                row.append(name if row is header else "")
        return headings(header).index(name)

    def row_of(self, file: str) -> list[str]:
        """A file's row, which is added at the bottom if the table lacks it."""
        place, name = self.column("file"), as_text(file)
        for row in self.rows[self.top + 1 :]:
            cell = normalize("NFC", row[place])
            if name in (cell, cell.strip(), f"'{cell}"):  # editing a cell drops its apostrophe
                row[place] = name
                return row
        self.rows.append([name if n == place else "" for n in range(len(self.rows[self.top]))])
        return self.rows[-1]

    def write(self, path: Path) -> None:
        text = io.StringIO()
        # All text is quoted, since some spreadsheets would split a name at its semicolon.
        writer = csv.writer(text, delimiter=self.delimiter, quoting=csv.QUOTE_NONNUMERIC)
        for row in self.rows:
            writer.writerow(int(c) if re.fullmatch("0|[1-9][0-9]{0,9}", c) else c for c in row)
        with replacing(path) as file:
            file.write(text.getvalue().encode("utf-8-sig"))  # Excel needs the byte-order mark


class Entry:
    """One hand-in's row."""

    def __init__(self, table: Table, row: list[str], written: dict[str, str]) -> None:
        self.table, self.row = table, row
        self.written = written  # what we last wrote in it, by column
        self.kept: list[str] = []

    def put(self, column: str, ours: str) -> str:
        """Write a cell unless the teacher has typed in it, and return what it then holds."""
        place = self.table.column(column)
        cell = self.row[place]
        if not cell.strip() or is_same(cell, self.written.get(column, ours)):
            self.row[place] = self.written[column] = ours
        elif not is_same(cell, ours):
            self.kept.append(f"{column} stays {cell!r} as typed, in place of {ours!r}")
        return self.row[place]

    def put_number(self, column: str, ours: float) -> float:
        point = "," if self.table.delimiter == ";" else "."
        number = as_number(self.put(column, f"{ours:g}".replace(".", point)))
        return ours if number is None else number

    def put_marks(self, marks: Marks) -> dict[str, float]:
        """Write the exercises' marks, and return each lab's sum, with typed marks counted."""
        self.put("lab", " ".join(marks.labs))
        self.put_number("out_of", len(marks.passed))
        for column in list(self.written):
            if column.startswith("lab") and "_" in column and column not in marks.passed:
                self.put(column, "")  # the file has changed, and no longer holds that lab
        sums: dict[str, float] = defaultdict(float)
        for column, passed in marks.passed.items():
            sums[column.split("_")[0]] += self.put_number(column, passed)
        passed = self.put_number("passed", sum(sums.values()))
        if passed != sum(sums.values()):  # the teacher has typed a mark for the whole file
            return {" ".join(marks.labs) or marks.file: passed}
        return sums


def update(path: Path, everyone: list[Marks], students: dict[str, str]) -> list[str]:
    """Give each hand-in its row, and return notes on what was left as it was."""
    table, record = Table.read(path), path.with_name(f".{path.stem}.json")
    try:
        written = json.loads(record.read_bytes())
    except (OSError, ValueError):
        written = {}  # so any cell that differs from ours counts as typed
    exercises = dict.fromkeys(column for marks in everyone for column in marks.passed)
    for name in [*COLUMNS, *sorted(exercises, key=lambda name: name.split("_")[0]), "reason"]:
        table.column(name)

    entries = []
    scores: dict[str, dict[str, list[float]]] = {}  # by student, then by lab
    for marks in everyone:
        entry = Entry(table, table.row_of(marks.file), written.setdefault(marks.file, {}))
        student = entry.put("student", as_text(students[marks.file]))
        theirs = scores.setdefault(student, defaultdict(list))
        for lab, score in entry.put_marks(marks).items():
            theirs[lab].append(score)
        entries.append((marks, entry, theirs))

    notes = []
    for marks, entry, theirs in entries:
        entry.put_number("total", sum(max(tries) for tries in theirs.values()))
        repeated = [lab for lab in marks.labs if len(theirs.get(lab, [])) > 1]
        reasons = marks.reasons + [
            f"{lab} came more than once: the best counts" for lab in repeated
        ]
        entry.put("reason", as_text(" | ".join(map(one_line, reasons)).replace(";", ",")))
        notes += [f"{marks.file}: {note}" for note in entry.kept]
    table.write(path)
    with replacing(record) as file:
        file.write(json.dumps(written).encode())
    return notes
