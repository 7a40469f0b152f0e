"""What is measured while a run goes on, and the figures that are worked out from that."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from tfcl_lite.experiment import metrics
from tfcl_lite.methods.learner import Learner
from tfcl_lite.streams import Stream

Trace = dict[str, Any]  # plain values, so that a checkpoint can hold them


def empty() -> Trace:
    return {
        "eval_steps": [],
        "seen_accuracy": [],
        "class_accuracy": [],
        "signal_steps": [],
        "signal": [],
        "at_task_ends": [],  # each class's accuracy, whatever eval_every is
        "by_task": {},  # each task's accuracy, by the batches seen at each scoring
        "state_bytes": 0,
        "seconds": 0.0,
        "cpu_seconds": 0.0,
    }


@contextmanager
def timed(trace: Trace) -> Iterator[None]:
    wall, processor = time.perf_counter(), time.process_time()
    yield
    trace["seconds"] += time.perf_counter() - wall
    trace["cpu_seconds"] += time.process_time() - processor


def add_signal(trace: Trace, learner: Learner, batch: int) -> None:
    """Keep what the expansion rule measured on this batch, if it measured anything."""
    rule = learner.growth_rule()
    if rule and rule.signal is not None:
        trace["signal_steps"].append(batch)
        trace["signal"].append(float(f"{float(rule.signal):.5g}"))


def add_scores(
    trace: Trace,
    stream: Stream,
    batches: int,
    rows: Tensor,
    predicted: Tensor,
    evaluation: bool,
    at_end: Tensor | None,
) -> None:
    """Score the answers for these `rows` of the test images, given after so many `batches`.

    An `evaluation` is a point on the record's curves. If a task has just ended, `at_end` are the
    rows that count towards forgetting.
    """
    labels = stream.data.y_test[rows]
    tasks = stream.test_tasks[rows]
    correct = predicted == labels
    classes = len(stream.data.classes)
    trace["by_task"][batches] = metrics.class_accuracy(correct, tasks, len(stream.task_classes))

    if evaluation:
        begun = stream.tasks[: batches * stream.batch_size].unique()
        seen = torch.isin(tasks, begun)
        if seen.any():
            trace["eval_steps"].append(batches)
            trace["seen_accuracy"].append(metrics.percent(correct[seen]))
            trace["class_accuracy"].append(metrics.class_accuracy(correct, labels, classes))

    if at_end is not None and (stream.has_tasks or stream.boundaries):  # or nothing ever ends
        kept = torch.isin(rows, at_end)
        trace["at_task_ends"].append(metrics.class_accuracy(correct[kept], labels[kept], classes))


def accuracy_fields(trace: Trace, stream: Stream) -> dict[str, Any]:
    """A record's accuracies along the stream. What was not measured in full is not given."""
    fields = {name: trace[name] for name in ("eval_steps", "seen_accuracy", "class_accuracy")}
    curve = trace["seen_accuracy"]
    fields["anytime_accuracy"] = round(sum(curve) / len(curve), 3)
    if "online_hits" in trace:
        share = trace["online_hits"] / len(stream.order)
        fields["online_accuracy"] = round(100 * share, 3)

    ends = [*stream.boundaries, len(stream)]
    fields["forgetting"] = None
    if len(trace["at_task_ends"]) == len(ends):  # no task ended unscored
        fields["forgetting"] = metrics.forgetting(trace["at_task_ends"])
        fields["task_ends"] = ends

    by_task = trace["by_task"]
    complete = all(step in by_task for step in [*ends, *trace["eval_steps"]])
    if complete and stream.has_tasks:
        leading = metrics.leading_tasks(stream, list(by_task))
        fields |= metrics.stability(list(by_task.values()), leading)
    return fields


def growth_fields(trace: Trace, learner: Any, stream: Stream) -> dict[str, Any]:
    """A record's account of how the learner grew."""
    fields = {
        "births": [int(batch) for batch in getattr(learner, "births", [])],
        "capped": bool(getattr(learner, "capped", False)),
    }
    rule = learner.growth_rule()
    if not rule:
        return fields
    steps, signal = trace["signal_steps"], trace["signal"]
    if reason := rule.doubt(steps, signal, learner.births):
        warnings.warn(f"The expansion rule decided nothing: {reason}", stacklevel=4)
    kept = metrics.thin(steps, signal, learner.births)
    return {
        **fields,
        "signal_steps": [steps[i] for i in kept],
        "signal": [signal[i] for i in kept],
        "threshold": None if rule.threshold is None else float(rule.threshold),
        **metrics.routing_diagnostics(learner, stream),
    }


def cost_fields(trace: Trace, learner: Learner) -> dict[str, Any]:
    """A record's size and time."""
    experts, submodels = learner.count_experts()
    return {
        "experts": experts,
        "submodels": submodels,
        "parameters": sum(weight.numel() for weight in learner.parameters()),
        "state_bytes": max(trace["state_bytes"], learner.largest_bytes),
        "updates": learner.updates,
        "seconds": round(trace["seconds"], 2),
        "cpu_seconds": round(trace["cpu_seconds"], 2),
    }
