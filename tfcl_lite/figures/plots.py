"""Figures of what happened along a stream, drawn from records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import isfinite
from statistics import mean, stdev
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfcl_lite.experiment.records import Record
from tfcl_lite.figures.slider import slider
from tfcl_lite.figures.style import plain, styled, subplots, task_colour
from tfcl_lite.streams.stream import Stream

SYMBOLS = {"gamma": "γ", "beta": "β"}
# For each expansion rule: what its signal is, and what its threshold is called.
SIGNALS = {
    "energy": ("lowest energy", "γ"),
    "relative-energy": ("relative energy", "ratio"),
    "agreement": ("highest agreement", "β"),
    "agreement-as-listed": ("lowest agreement", "β"),
    "surprise": ("evidence of change", "threshold"),
    "drift": ("evidence of change", "threshold"),
    "periodic": ("images since an expansion", "period"),
    "new-label": ("new labels", "threshold"),
}
THRESHOLD_COLOUR, BIRTH_COLOUR = "#D55E00", "#6655CC"
LINE_STYLES = ("-", "--", "-.", ":")


@styled()
def class_accuracy(record: Record) -> Figure:
    """Each class's accuracy along the stream, as a ribbon in the colour of its first task."""
    task_of: dict[int, int] = {}
    for task, labels in enumerate(record.task_classes):
        task_of |= {label: task for label in labels if label not in task_of}
    figure, axes = subplots(figsize=(6.4, 3.6))
    shares = np.array(record.class_accuracy, dtype=float) / 100  # evaluations × classes
    steps = record.eval_steps
    if len(steps) == 1:  # give a lone evaluation some width
        steps = [int(0.95 * steps[0]), steps[0]]
    for row, (label, task) in enumerate(task_of.items()):
        tops = row + 0.45 - 0.9 * shares[:, label]
        axes.fill_between(steps, row + 0.45, row - 0.45, color="#EEEEEE", linewidth=0)
        axes.fill_between(steps, row + 0.45, tops, color=task_colour(task), linewidth=0)
    for boundary in record.boundaries:
        axes.axvline(boundary, color="#555555", linewidth=0.8, linestyle=":")
    named = range(0, len(task_of), -(-len(task_of) // 15))
    names = [_shortened(record.classes[label]) for label in task_of]
    axes.set_yticks(named, [plain(names[row]) for row in named])
    axes.set(xlim=(0, record.batches), ylim=(len(task_of) - 0.5, -0.5))
    axes.set(xlabel="batches seen", ylabel="class")
    axes.set_title(f"{plain(record.method)}: accuracy by class (a full row is 100%)")
    return figure


@styled()
def accuracy_curves(records: Sequence[Record] | Mapping[str, Record | Sequence[Record]]) -> Figure:
    """Accuracy on the tasks begun so far, one line for each run of the same stream.

    Lines are named after their methods, or after the keys if `records` is a mapping. A key with
    several records, one for each seed, gets their mean in a band of one standard deviation.
    """
    if isinstance(records, Mapping):
        named = [(k, [runs] if isinstance(runs, Record) else runs) for k, runs in records.items()]
    else:
        named = [(record.method, [record]) for record in records]
    if not named or not all(runs for _, runs in named):
        raise ValueError("There is no record to draw")
    every = [run for _, runs in named for run in runs]
    first = every[0]
    # Another seed may put the classes in another order, and so move the boundaries.
    layouts = {(run.seed, *run.boundaries) for run in every}
    if len({run.batches for run in every}) > 1 or len(layouts) > len({run.seed for run in every}):
        raise ValueError("These records come from different streams; draw them separately")
    longest = max(len(str(name)) for name, _ in named)
    columns = max(1, min(len(named), 4, 80 // (8 + longest)))  # of the legend
    figure, axes = subplots(figsize=(6.4, 3.3 + 0.2 * -(-len(named) // columns)))
    if all(run.boundaries == first.boundaries for run in every):
        _shade_tasks(axes, first.boundaries, first.batches, len(first.task_classes), named=True)
    for line, (name, runs) in enumerate(named):
        curves = [dict(zip(run.eval_steps, run.seen_accuracy, strict=True)) for run in runs]
        steps = [step for step in curves[0] if all(step in curve for curve in curves)]
        scores = np.array([[curve[step] for step in steps] for curve in curves])  # seeds × steps
        style = LINE_STYLES[line % len(LINE_STYLES)]
        dot = "o" if len(steps) == 1 else ""  # one point makes no line
        middle = scores.mean(axis=0)
        (drawn,) = axes.plot(steps, middle, style, label=plain(name), marker=dot, clip_on=False)
        if len(runs) > 1:
            low, high = (middle + side * scores.std(axis=0, ddof=1) for side in (-1, 1))
            axes.fill_between(steps, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)
    if (counts := sorted({len(runs) for _, runs in named})) != [1]:
        seeds = " or ".join(map(str, counts))
        figure.suptitle(f"Mean ± standard deviation over {seeds} seeds", size=10)
    axes.set(xlabel="batches seen", ylabel="accuracy on classes so far (%)", ylim=(0, 102))
    axes.set_xlim(0, first.batches)
    figure.legend(loc="outside lower center", ncols=columns)
    return figure


def growth(record: Record, *, signal_limits: tuple[float, float] | None = None) -> Figure:
    """A growing method's signal, threshold and births above its accuracy, over the true tasks."""
    rule = record.config.get("expansion")
    if rule is None:
        raise ValueError(f"{record.method} has no expansion rule, so there is no growth to draw")
    history = History(
        rule=rule,
        batches=record.batches,
        boundaries=record.boundaries,
        tasks=len(record.task_classes),
        signal=(record.signal_steps, record.signal),
        thresholds=[] if record.threshold is None else [(0, record.threshold)],
        births=record.births,
        accuracy=(record.eval_steps, record.seen_accuracy),
        now=record.batches,
    )
    return history.draw(signal_limits)


def growth_of(model: Any, stream: Stream) -> Figure:
    """A plain model's signal, threshold and births, over the true tasks of its stream."""
    return history_of(model, stream).draw()


def history_of(model: Any, stream: Stream) -> "History":
    name = threshold_name(model)
    # The first test has no frozen network to compare with, and its signal is infinite.
    signals = {batch: signal for batch, signal in model.signals.items() if isfinite(signal)}
    return History(
        rule="energy" if name == "gamma" else "agreement",
        batches=len(stream),
        boundaries=stream.boundaries,
        tasks=len(stream.task_classes),
        signal=(list(signals), list(signals.values())),
        thresholds=[(0, getattr(model.config, name))],
        births=model.births,
        accuracy=None,
        now=model.batches,
    )


def threshold_name(model: Any) -> str:
    for name in SYMBOLS:
        if hasattr(model.config, name):
            return name
    raise ValueError(f"The config of {type(model).__name__} has neither a gamma nor a beta.")


def threshold_slider(
    records: Sequence[Record], name: str, *, alt: str, start: float | None = None
) -> None:
    """Display `growth` with a slider over runs that differ in one setting, such as "gamma".

    Each position draws the run with the lowest seed, and its caption sums up all the seeds.
    """
    runs: dict[float, list[Record]] = {}
    for record in records:
        if name not in record.config:
            raise ValueError(f"{record.method} has no setting {name!r}")
        runs.setdefault(record.config[name], []).append(record)
    symbol, values = SYMBOLS.get(name, name), sorted(runs)
    if len(values) < 2:
        print(f"Not run: this slider needs recorded runs at two or more values of {symbol}.")
        return
    shown = {value: min(runs[value], key=lambda run: run.seed) for value in values}
    heights = [y for run in shown.values() for y in (*run.signal, run.threshold or 0)]
    margin = 0.06 * (max(heights) - min(heights)) or 1
    limits = min(heights) - margin, max(heights) + 2 * margin

    def draw(value: float) -> tuple[Figure, str]:
        caption = f"Seed {shown[value].seed}: {outcome(shown[value])}"
        if len(scores := [run.accuracy for run in runs[value]]) > 1:
            spread = f"{mean(scores):.1f} ± {stdev(scores):.1f}%"
            caption += f" Over {len(scores)} seeds: {spread} (mean ± standard deviation)."
        return growth(shown[value], signal_limits=limits), caption

    first = start if start in runs else values[len(values) // 2]
    slider(draw, {symbol: values}, alt=alt, start={symbol: first})


def outcome(record: Record) -> str:
    """How large a learner grew and what it scored, as a sentence."""
    unit = "submodel" if record.method.startswith("tfdsvit") else "expert"
    size = f"{record.submodels} {unit}{'s' * (record.submodels != 1)}"
    if unit == "submodel":
        size += f" in {record.experts} expert group{'s' * (record.experts != 1)}"
    cap = " (stopped at the cap)" if record.capped else ""
    return f"{size}{cap}, and {record.accuracy:.1f}% of the {record.score_on} images right."


@dataclass(frozen=True)
class History:
    """What `growth` draws. It can also describe a run that is still under way."""

    rule: str
    batches: int
    boundaries: list[int]
    tasks: int
    signal: tuple[list[int], list[float]]  # batches, and the value at each
    thresholds: list[tuple[int, float]]  # from which batch each value held
    births: list[int]
    accuracy: tuple[list[int], list[float]] | None  # None leaves out its panel
    now: int

    @styled()
    def draw(self, signal_limits: tuple[float, float] | None = None) -> Figure:
        measured, symbol = SIGNALS.get(self.rule, ("signal", "threshold"))
        if self.accuracy is None:
            figure, top = subplots(figsize=(6.4, 3.2))
        else:
            figure, (top, bottom) = subplots(
                2, 1, figsize=(6.4, 4.4), sharex=True, height_ratios=(3, 2)
            )
            bottom.plot(*self.accuracy, marker=".", clip_on=False)
            bottom.set(ylabel="accuracy on\nclasses so far (%)", ylim=(0, 102))
        figure.axes[-1].set_xlabel("batches seen")
        for axes in figure.axes:
            _shade_tasks(axes, self.boundaries, self.batches, self.tasks, named=axes is top)
        top.plot(*self.signal, ".", markersize=4, label="signal")
        if self.thresholds:
            starts, values = zip(*self.thresholds, strict=True)
            top.plot(
                [*starts, self.now],
                [*values, values[-1]],
                "--",
                drawstyle="steps-post",
                color=THRESHOLD_COLOUR,
                label=f"{symbol} = {values[-1]:g}",
            )
        whole_height = {"transform": top.get_xaxis_transform(), "color": BIRTH_COLOUR}
        top.vlines(self.births, 0, 1, linewidth=0.9, zorder=1, **whole_height)
        top.plot(self.births, [0.97] * len(self.births), "v", label="expansion", **whole_height)
        top.set(ylabel=measured, ymargin=0.12)
        if signal_limits:
            top.set_ylim(signal_limits)
        figure.align_ylabels()
        figure.legend(loc="outside lower center", ncols=3)
        return figure


def _shade_tasks(axes: Axes, boundaries: list[int], batches: int, tasks: int, named: bool) -> None:
    """Tint each stretch of the stream in its task's colour. The edges are the true boundaries."""
    seamless = tasks > 1 and not boundaries  # as in a Gaussian stream
    stretches = [] if seamless else list(pairwise([0, *boundaries, batches]))
    for visit, (start, end) in enumerate(stretches):
        task = visit % tasks  # a recurring stream comes round again
        axes.axvspan(start, end, color=task_colour(task), alpha=0.16, linewidth=0, zorder=0)
        roomy = len(stretches) <= 10 or (len(stretches) <= 20 and visit % 2)  # on a phone too
        if named and roomy:
            name = f"task {task + 1}" if len(stretches) <= 6 else str(task + 1)
            place = axes.get_xaxis_transform()
            axes.text((start + end) / 2, 1.02, name, ha="center", size=10, transform=place)
    axes.set_xlim(0, batches)


def _shortened(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:11]}…{name[-12:]}"
