"""From records to tables: a row for each configuration, with its seeds pooled."""

import csv
import json
import math
import os
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from tfcl_lite.experiment.provenance import BACKBONE_NOTE, OWN, keep_apart
from tfcl_lite.experiment.records import Record
from tfcl_lite.files import replacing

CONTEXT = ("data", "stream", "score_on")
MEANS = ("anytime_accuracy", "forgetting", "experts", "submodels")
COSTS = ("parameters", "state_bytes", "updates", "seconds", "cpu_seconds")
STABILITY = ("backward_transfer", "worst_case_accuracy")
DIAGNOSTICS = {
    "task_group_accuracy": "diagnostic_task_group",
    "true_task_accuracy": "diagnostic_true_task",
    "selector_accuracy": "diagnostic_selector",
}


class Failure(SimpleNamespace):
    """A run that left no record: its `error`, and the fields that were known beforehand."""

    def __str__(self) -> str:
        name = f"{self.method} {spell(self.settings)}".strip()
        return f"{name}, seed {self.seed}: {self.error}"


def summarise(outcomes: Iterable[Record | Failure]) -> pd.DataFrame:
    """A row for each configuration, in the order first met, with means over its seeds.

    `spread` is the sample standard deviation of the accuracy, and `low` to `high` is the 95%
    Student-t interval of its mean. With one seed, these three are NaN.
    """
    rows = []
    for heading, records, failures in _grouped(outcomes):
        errors = "; ".join(f"seed {failure.seed}: {failure.error}" for failure in failures)
        row = heading | pool(records) | {"failed": len(failures), "errors": errors}
        stability = pool(records, STABILITY)  # last, so that the other columns keep their places
        rows.append(row | {name: stability[name] for name in STABILITY})
    return pd.DataFrame(rows).drop(columns="cpu_seconds").rename(columns=DIAGNOSTICS)


def pool(
    records: Sequence[Record], fields: Sequence[str] = (*MEANS, *COSTS, *DIAGNOSTICS)
) -> dict[str, Any]:
    """The figures of one row of any table. A mean is NaN unless every record has its value."""
    row = _estimate([record.accuracy for record in records])
    for name in fields:
        values = [getattr(record, name) for record in records]
        row[name] = statistics.fmean(values) if values and None not in values else math.nan
    if not all(record.task_ends for record in records):  # older ones may have missed the peaks
        row["forgetting"] = math.nan
    return row | {"capped": sum(record.capped for record in records)}


def by_class(outcomes: Iterable[Record | Failure]) -> pd.DataFrame:
    """A row for each class of each configuration: its final accuracy on the probe images."""
    rows = []
    for heading, records, _ in _grouped(outcomes):
        for label, name in enumerate(records[0].classes if records else []):
            scores = [record.class_accuracy[-1][label] for record in records]
            estimate = _estimate([score for score in scores if score is not None])
            rows.append(heading | {"class": name} | estimate)
    return pd.DataFrame(rows)


def by_row(outcomes: Iterable[Record | Failure]) -> dict[str, list[Record]]:
    """The records behind each row that has any, under the row's method and settings."""
    groups = _grouped(outcomes)
    return {f"{row['method']} {row['settings']}".strip(): runs for row, runs, _ in groups if runs}


def _estimate(values: Sequence[float]) -> dict[str, Any]:
    count = len(values)
    mean = statistics.fmean(values) if count else math.nan
    spread = statistics.stdev(values) if count > 1 else math.nan
    margin = stdtrit(count - 1, 0.975) * spread / math.sqrt(count) if count > 1 else math.nan
    low, high = mean - margin, mean + margin
    return {"seeds": count, "accuracy": mean, "spread": spread, "low": low, "high": high}


def _grouped(
    outcomes: Iterable[Record | Failure],
) -> Iterator[tuple[dict[str, Any], list[Record], list[Failure]]]:
    """Group the runs that differ in their seed alone, and give each group a heading of its own."""
    groups: dict[str, dict[int, Record | Failure]] = {}
    for run in outcomes:
        key = json.dumps([run.method, _context(run), _details(run)], sort_keys=True)
        if run.seed in groups.setdefault(key, {}):
            raise ValueError(
                f"Two runs of {run.method} on {run.data} have the same settings and seed "
                f"{run.seed}. Counting both would make the interval too narrow: leave one out."
            )
        groups[key][run.seed] = run
    if not groups:
        raise ValueError("There are no records to make a table from.")

    def title(run: Record | Failure) -> tuple[Any, ...]:
        return run.method, run.settings, _context(run)

    firsts = [next(iter(group.values())) for group in groups.values()]
    keep_apart((first.method, getattr(first, "pretrained", "")) for first in firsts)
    for first, group in zip(firsts, groups.values(), strict=True):
        # Rows that would look alike, after a change of defaults say, show where they differ.
        twins = [_details(other) for other in firsts if title(other) == title(first)]
        telling = {k: v for k, v in _details(first).items() if any(t.get(k) != v for t in twins)}
        heading = {"method": first.method, "settings": spell(first.settings | telling)}
        if weights := getattr(first, "pretrained", ""):
            heading["pretrained"] = weights
        yield (
            heading | _context(first) | {"used_boundaries": first.used_boundaries},
            [run for run in group.values() if isinstance(run, Record)],
            [run for run in group.values() if isinstance(run, Failure)],
        )


def _context(run: Record | Failure) -> dict[str, str]:
    options = f" ({spell(run.stream_options)})" if run.stream_options else ""
    return {"data": run.data, "stream": run.stream + options, "score_on": run.score_on}


def _details(run: Record | Failure) -> dict[str, Any]:
    optional = {name: getattr(run, name, "") for name in ("like", "pretrained")}
    return run.config | optional | {"fingerprint": run.fingerprint, "eval_every": run.eval_every}


def spell(settings: dict[str, Any]) -> str:
    pairs = sorted(settings.items())
    return ", ".join(f"{name}={str(value).removeprefix(OWN)}" for name, value in pairs)


# For people. `table` is what `summarise` or `by_class` returned, or some of its rows.


def readable(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The table as rounded text under plain headings, and the notes that belong below it."""
    shared = [name for name in CONTEXT if table[name].nunique() == 1]
    rows = [_cells(row, shared) for row in table.to_dict("records")]
    cells = pd.DataFrame(rows)
    cells = cells.loc[:, (cells != "").any()]

    notes = [
        "Accuracy is per image: mean ± standard deviation over seeds. The interval is Student's t."
    ]
    if shared:
        notes.insert(0, "; ".join(f"{name}: {table[name].iloc[0]}" for name in shared) + ".")
    if "class" in table:
        notes.append("Classes are scored on the probe: a sample of about 1,000 of the images.")
    if "pretrained" in table:
        notes.append(BACKBONE_NOTE)
    if table["used_boundaries"].any():
        notes.append("† Was told the task boundaries.")
    if "capped" in table and table["capped"].any():
        notes.append("‡ Growth stopped at max_experts in at least one run.")
    if any("(diagnostic)" in name for name in cells):
        notes.append("Diagnostics are not results: their routing uses the test images' true tasks.")
    return cells, notes


def figure(row: dict[str, Any], name: str, pattern: str, unit: float = 1) -> str:
    """One of a row's figures as text, or nothing if it has no value."""
    value = row.get(name, math.nan)
    return "" if math.isnan(value) else pattern.format(value / unit)


def _cells(row: dict[Any, Any], shared: list[str]) -> dict[str, str]:
    shown = partial(figure, row)
    failed = f" ({row['failed']} failed)" if row.get("failed") else ""
    cells = {
        "Method": row["method"] + "†" * row["used_boundaries"],
        "Settings": row["settings"],
        **{
            name.replace("_", " ").capitalize(): row[name] for name in CONTEXT if name not in shared
        },
        "Class": row.get("class", ""),
        "Accuracy (%)": shown("accuracy", "{:.2f}") + shown("spread", " ± {:.2f}") or "no result",
        "95% interval": shown("low", "{:.2f}") + shown("high", " to {:.2f}"),
        "Seeds": f"{row['seeds']}{failed}",
        "Experts": shown("experts", "{:.3g}") + "‡" * bool(row.get("capped")),
        "Parameters": shown("parameters", "{:,.0f}"),
        "State (MB)": shown("state_bytes", "{:.2f}", 1e6),
        "Updates": shown("updates", "{:,.0f}"),
        "Seconds": shown("seconds", "{:.1f}"),
        "Task group (diagnostic)": shown("diagnostic_task_group", "{:.2f}"),
        "True task (diagnostic)": shown("diagnostic_true_task", "{:.2f}"),
    }
    return {name: re.sub(r"[\x00-\x1f\x7f]", " ", text) for name, text in cells.items()}


def to_text(table: pd.DataFrame) -> str:
    """The table and its notes, for a terminal."""
    cells, notes = readable(table)
    return "\n".join([cells.to_string(index=False), "", *notes])


def to_csv(table: pd.DataFrame) -> str:
    """Every column, unrounded. An apostrophe stops a spreadsheet running text as a formula."""

    def inert(value: Any) -> Any:
        formula = isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value)
        return f"'{value}" if formula else value

    safe = table.map(inert).rename(columns=inert)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def to_latex(table: pd.DataFrame) -> str:
    """A `tabular` and its notes, ready for `\\input`. It needs no package."""
    cells, notes = readable(table)
    words = ("Method", "Settings", "Data", "Stream", "Score on", "Class")
    alignment = "".join("l" if name in words else "r" for name in cells)
    head, *body = (" & ".join(map(escape, row)) + r" \\" for row in [cells.columns, *cells.values])
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    footer = r"\par\smallskip{\footnotesize " + "\n".join(map(escape, notes)) + r"\par}"
    return "\n".join([*lines, r"\end{tabular}", footer, ""])


LATEX = {symbol: "\\" + symbol for symbol in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # at the start of a row, these two would belong to the \\ before them
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
}


def escape(text: str) -> str:
    """LaTeX that prints `text` as it stands."""
    escaped = "".join(LATEX.get(symbol, symbol) for symbol in " ".join(text.split()))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # -- and '' would each become one symbol


def save(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a .csv or a .tex file."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (".csv", ".tex"):
        raise ValueError(f"A table is saved as .csv or .tex, not as {path}")
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    text = "\ufeff" + to_csv(table) if suffix == ".csv" else to_latex(table)
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))
