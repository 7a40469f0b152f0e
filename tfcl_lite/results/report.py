"""The book's tables of recorded runs, as Markdown."""

from collections.abc import Mapping, Sequence

from tfcl_lite.experiment.provenance import BACKBONE_NOTE, keep_apart
from tfcl_lite.experiment.tables import figure, pool
from tfcl_lite.results.cells import Cell

# A record's field: its heading, its format and its unit.
COLUMNS = {
    "task_group_accuracy": (r"Task group\* (%)", "{:.1f}", 1),
    "true_task_accuracy": (r"True task\* (%)", "{:.1f}", 1),
    "selector_accuracy": ("Selector alone (%)", "{:.2f}", 1),
    "vote_accuracy": ("Experts alone (%)", "{:.2f}", 1),
    "forgetting": ("Forgetting", "{:.1f}", 1),
    "submodels": ("Networks", "{:.3g}", 1),
    "parameters": ("Weights (millions)", "{:.1f}", 1e6),
    "state_bytes": ("State (MB)", "{:.1f}", 1e6),
    "updates": ("Updates", "{:,.0f}", 1),
    "cpu_seconds": ("CPU (s)", "{:.0f}", 1),
    "seconds": ("Time (s)", "{:.0f}", 1),
}
COSTS = ("parameters", "state_bytes", "updates", "cpu_seconds")
ROUTING = ("task_group_accuracy", "true_task_accuracy")


def mean(cell: Cell, field: str = "accuracy") -> float:
    """The mean of one field over a cell's records."""
    if not (records := cell.records()):
        raise ValueError(f"There is no record of `{cell.command()}`")
    return pool(records, [field])[field]


def score(cell: Cell) -> str:
    """A cell's accuracy, with the standard deviation if it has several seeds."""
    row = pool(cell.records())
    return figure(row, "accuracy", "{:.2f}") + figure(row, "spread", " ± {:.2f}") or "not run"


def table(
    cells: Mapping[str, Cell],
    columns: Sequence[str] = COSTS,
    quoted: Mapping[str, Mapping[str, str]] | None = None,
) -> str:
    """A row for each named cell: accuracy, seeds and `columns`, and below them its command.

    `quoted` adds columns of published figures, as `{heading: {row's name: figure}}`.
    """
    quoted = quoted or {}
    headings = ["", "Ours (%)", "Seeds", *quoted, *(COLUMNS[name][0] for name in columns)]
    rows = []
    notes = {r"\* A diagnostic, which uses the true tasks."} if set(columns) & {*ROUTING} else set()
    recorded = {name: cell.records() for name, cell in cells.items()}
    keep_apart((run.method, run.pretrained) for runs in recorded.values() for run in runs)
    for name, cell in cells.items():
        records, marks = recorded[name], ""
        if any(record.pretrained for record in records):
            notes.add(BACKBONE_NOTE)
        row = pool(records, columns)
        if any(record.used_boundaries for record in records):
            marks += "†"
            notes.add("† Was told the task boundaries.")
        if row["capped"]:
            marks += "‡"
            notes.add("‡ Growth stopped at `max_experts`.")
        ours = [score(cell), str(len(records) or "")]
        theirs = [figures.get(name, "") for figures in quoted.values()]
        figures = [*ours, *theirs, *(figure(row, field, *COLUMNS[field][1:]) for field in columns)]
        rows.append([name + marks, *(text.replace(" ", "\u00a0") for text in figures)])
    return "\n\n".join([markdown(headings, rows, "--:"), " ".join(sorted(notes)), commands(cells)])


def commands(cells: Mapping[str, Cell]) -> str:
    """A folded list of the command behind each named row, whether or not it has been run."""
    lines = []
    for name, cell in cells.items():
        records = cell.records()
        seeds = ", ".join(str(record.seed) for record in records)
        label = " ".join(name.replace("*", "").replace("`", "").split())
        lines.append(f"# {label} ({f'recorded with --seed {seeds}' if records else 'not run'})")
        lines.append(records[0].command if records else cell.command())
    opening = "<details><summary>The command for each row</summary>"
    return "\n".join([opening, "", "```bash", *lines, "```", "", "</details>"])


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]], align: str = "---") -> str:
    """A table. `align` is Markdown's mark for every column but the first."""
    lines = [headings, ["---", *[align] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
