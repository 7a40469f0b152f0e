"""The tables of both papers: each printed figure, and the run of ours that stands beside it."""

import csv
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tfcl_lite.checking import unknown
from tfcl_lite.experiment.tables import ROUTING
from tfcl_lite.results import report
from tfcl_lite.results.cells import SHIPPED, Cell, record_missing

PAPERS = ("tfdsvit", "sedem")
PLUS = ("tfdsvit-plus", "sedem-plus")
# A single network with about as many weights as plain SEDEM ends with on MNIST, then CIFAR-10.
MATCHING_SIZE = {"network": "mlp", "width": 2900}
VARIANTS: dict[str, dict[str, Any]] = {
    "SEDEM-CoPE": {"memory": "balanced"},
    "SEDEM-MIR": {"memory": "interference"},
    "SEDEM-reservoir": {"memory": "reservoir"},
    "SEDEM-NoRS": {"memory": "fifo"},
    "SEDEM-B1": {"transfer": False},
}


@dataclass(frozen=True)
class Comparison:
    """One column of a paper's table. A notebook shows it as ours beside the quoted figures."""

    cells: dict[str, Cell]
    quoted: dict[str, dict[str, str]]  # by paper, then by row
    columns: Sequence[str] = ("state_bytes", "updates", "cpu_seconds")

    def figures(self, paper: str) -> dict[str, float]:
        """The accuracy that a paper prints in each row, without its ±. Its gaps are left out."""
        return {row: float(text.split()[0]) for row, text in self.quoted[paper].items() if text}

    def table(self, columns: Sequence[str] = ()) -> str:
        quoted = {f"Quoted in {paper}": figures for paper, figures in self.quoted.items()}
        return report.table(self.cells, columns or self.columns, quoted)

    def _repr_markdown_(self) -> str:
        return self.table()

    def rerun(
        self,
        folder: str | os.PathLike[str],
        rows: Iterable[str] | None = None,
        budget: str = "default",
        seeds: int = 1,
    ) -> Self:
        """Run these rows, or all, and return the comparison with your records in place of ours.

        The records go into `folder`, and so does a checkpoint of the run under way, so the same
        call carries on after an interruption. `budget` applies to TFDSViT and SEDEM.
        """
        cells = {}
        for name in self.cells if rows is None else rows:
            if name not in self.cells:
                raise unknown("row", name, self.cells)
            cell = replace(self.cells[name], folder=folder, seeds=seeds)
            changes = budget != "default" and cell.method in PAPERS + PLUS
            cells[name] = cell.with_settings(budget=budget) if changes else cell
        record_missing(list(cells.values()), resumable=True)
        return replace(self, cells=cells, columns=(*ROUTING, "updates", "seconds"))


def _read() -> dict[str, Comparison]:
    """`published.csv` has a line for each printed row, under this book's name for its method."""
    found: dict[str, Comparison] = {}
    for line in csv.DictReader((SHIPPED / "published.csv").read_text("utf-8").splitlines()):
        paper, _, kind, row = (line.pop(key) for key in ("paper", "table", "kind", "row"))
        for data in filter(line.get, line):  # a paper's own gaps are "-"
            method, settings = ("sedem", VARIANTS[row]) if row in VARIANTS else (row, {})
            if data.startswith("mnist-") and method in ("er", "er-gmed", "cope"):
                settings = MATCHING_SIZE
            column = found.setdefault(f"{kind} {data}", Comparison({}, {}))
            stream = "split" if kind == "ablations" else kind
            column.cells[row] = Cell(method, data, settings, stream)
            column.quoted.setdefault(paper, {})[row] = line[data].strip("-")
    return found


COMPARISONS = _read()
