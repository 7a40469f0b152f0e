"""The book's tables of recorded runs, as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfcl_lite.experiment import tables
from tfcl_lite.experiment.provenance import keep_apart
from tfcl_lite.experiment.records import Record
from tfcl_lite.results.cells import Cell
from tfcl_lite.results.controls import CONTROLS

COSTS = ("parameters", "state_bytes", "updates", "cpu_seconds")


def mean(cell: Cell, field: str = "accuracy") -> float:
    """The mean of one field over a cell's records."""
    if not (records := cell.records()):
        raise ValueError(f"There is no record of `{cell.command()}`")
    return tables.pool(records, [field])[field]


def score(cell: Cell) -> str:
    """A cell's accuracy, with the standard deviation if it has several seeds."""
    return tables.cells(_row(cell.records()), "", ())["Accuracy (%)"] or "not run"


def _row(records: list[Record]) -> dict[str, Any]:
    row = {"form": "", "pretrained": "", "used_boundaries": False}
    return tables.pool(records) | row | {name: getattr(r, name) for r in records for name in row}


def table(
    cells: Mapping[str, Cell],
    columns: Sequence[str] = COSTS,
    quoted: Mapping[str, Mapping[str, str]] | None = None,
) -> str:
    """A row for each named cell: accuracy, seeds and `columns`, and below them its command.

    `quoted` adds columns of published figures, as `{heading: {row's name: figure}}`.
    """
    quoted = quoted or {}
    headings = [tables.COLUMNS[field][0] for field in columns]
    rows, lines = {name: _row(cell.records()) for name, cell in cells.items()}, []
    keep_apart((name, row["pretrained"]) for name, row in rows.items() if row["seeds"])
    for name, row in rows.items():
        text = tables.cells(row, name, columns)
        ours = [text["Accuracy (%)"], text["Seeds"]] if row["seeds"] else ["not run", ""]
        theirs = [figures.get(name, "") for figures in quoted.values()]
        figures = [*ours, *theirs, *(text[heading] for heading in headings)]
        lines.append([text["Method"], *(figure.replace(" ", "\u00a0") for figure in figures)])
    grid = markdown(["", "Ours (%)", "Seeds", *quoted, *headings], lines, "--:")
    notes = tables.notes_on(list(rows.values()), headings)
    return "\n\n".join([grid, " ".join(notes), commands(cells)])


def commands(cells: Mapping[str, Cell]) -> str:
    """A folded list of the command behind each named row, whether or not it has been run."""
    lines = []
    for name, cell in cells.items():
        records = cell.records()
        seeds = ", ".join(str(record.seed) for record in records)
        label = " ".join(name.replace("*", "").replace("`", "").split())
        lines.append(f"# {label} ({f'recorded with --seed {seeds}' if records else 'not run'})")
        as_recorded = records and cell.method not in CONTROLS  # a record holds no class's file
        lines.append(records[0].command if as_recorded else cell.command())
    opening = "<details><summary>The command for each row</summary>"
    return "\n".join([opening, "", "```bash", *lines, "```", "", "</details>"])


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]], align: str = "---") -> str:
    """A table. `align` is Markdown's mark for every column but the first."""
    lines = [headings, ["---", *[align] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
