"""The loop: feed a stream to a learner, and measure what happens."""

import json
import os
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from tfcl_lite.checking import check_number, plain, unknown
from tfcl_lite.data import Dataset, load
from tfcl_lite.data.pixels import RESIZED, SHRUNK
from tfcl_lite.experiment import checkpoints, metrics, provenance
from tfcl_lite.experiment.estimate import Estimate
from tfcl_lite.experiment.records import Record
from tfcl_lite.experiment.saving import Saver, check_outside, claimed
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.registry import Method, construct, make, resolve_settings
from tfcl_lite.methods.values import assemble
from tfcl_lite.parts import Part
from tfcl_lite.streams import make_stream, own_stream

Order = str | Sequence[int] | np.ndarray | Tensor
CHECKPOINT_SECONDS = 15.0


def run(
    method: Method,
    data: Dataset | str | os.PathLike[str] = "mnist-5k",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    stream: Order = "split",
    score_on: str = "test",
    eval_every: int | None = None,
    *,
    stream_options: Mapping[str, Any] | None = None,
    label_delay: int | None = None,
    device: str | torch.device = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | Literal["auto"] = True,
) -> Record:
    """Train one learner on one stream, and measure it.

    Args:
        method: One of `tfcl.methods()`, or your own subclass of `tfcl.Learner`.
        data: A data set, or anything that `tfcl.load` accepts.
        seed: Decides the stream's order and all of the learner's random draws.
        settings: The method's settings to change.
        stream: The kind of stream, such as "split", "fuzzy" or "recurring". Or an order of your
            own, as indices into the training images.
        score_on: "test", or "validation" to hold out part of the training data and score that.
        eval_every: Batches between evaluations in mid-stream. By default there are 20 of them,
            and 0 means none. They never change the accuracy, the forgetting or the costs.
        stream_options: Options of that kind of stream, such as `{"class_order": "shuffled"}`.
        label_delay: Predict each batch on arrival, for `online_accuracy`, and learn it once so
            many more examples have come. It is short for the stream option of that name.
        device: "auto" is the GPU if there is one, and the CPU otherwise.
        checkpoint: A folder to save the run in as it goes. The same call carries on from there.
        progress: Whether to show a progress bar and, early in a long run, an estimate of its time.
            "auto" shows the bar only on a terminal.
    """
    check_outside(checkpoint, data)
    if label_delay is not None:
        stream_options = {**(stream_options or {}), "label_delay": label_delay}
    data = data_for(method, data, settings, stream)
    experiment = Experiment(
        method, data, seed, settings, stream, score_on, eval_every, stream_options, device
    )
    with claimed(checkpoint) as path:
        saver = path and Saver(experiment.save, path, CHECKPOINT_SECONDS)
        if path and path.exists():
            if finished := experiment.resume(path):
                return finished
        elif saver:
            saver.save()  # a folder that cannot be written fails now, not in an hour
        total, start = len(experiment.stream), experiment.learner.batches
        estimate = Estimate(experiment.learner, total)
        hidden = None if progress == "auto" else not progress  # None lets tqdm look for a terminal
        name = experiment.learner.method
        with tqdm(desc=name, total=total, initial=start, disable=hidden, leave=False) as bar:
            while not experiment.done:
                experiment.step()
                bar.update()
                if progress:
                    estimate.update(experiment.trace["seconds"] + experiment.answering_seconds)
                if saver:
                    saver.save_if_due()
        record = experiment.finish()
        if path:
            experiment.save(path, record)
    return record


def data_for(method: Method, data: Any, settings: Any, stream: Order, **options: Any) -> Dataset:
    """As `data_for_all`, for one run."""
    return data_for_all([(method, settings)], data, stream, **options)


def data_for_all(
    runs: Iterable[tuple[Method, Any]], source: Any, stream: Order, **options: Any
) -> Dataset:
    """The data for runs of these methods and settings. `options` are those of `load`.

    A `Dataset` is used as it is. Photographs in a file or a folder are loaded at a backbone's side,
    unless the reader's own order numbers them already: another size would give another order.
    """
    given = isinstance(source, Dataset)
    data: Dataset = source if given else load(plain(source), **options)
    if SHRUNK not in data.notes:
        return data
    resolved = [resolve_settings(plain(method), data.spec, chosen) for method, chosen in runs]
    side = max((getattr(settings, "backbone_side", 0) for settings in resolved), default=0)
    if side <= RESIZED:
        return data
    if given or not isinstance(stream, str):
        warnings.warn(
            f"The images were {SHRUNK}, but the pretrained network can use {side}. For its best "
            f"accuracy, give tfcl.load the argument size={side}.",
            stacklevel=4,
        )
        return data
    options["size"] = side
    return load(plain(source), **options)


class Experiment:
    """A run that advances one batch at a time. The arguments are those of `run`."""

    def __init__(
        self,
        method: Method,
        data: Dataset | str | os.PathLike[str] = "mnist-5k",
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        stream: Order = "split",
        score_on: str = "test",
        eval_every: int | None = None,
        stream_options: Mapping[str, Any] | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        method, data, stream, score_on, eval_every = plain(
            (method, data, stream, score_on, eval_every)
        )
        if score_on not in ("test", "validation"):
            raise unknown("score_on", score_on, ("test", "validation"))
        data = data if isinstance(data, Dataset) else load(data)
        self.method = method
        self.learner = learner = make(method, data.spec, seed, settings, device)
        scored = data.validation() if score_on == "validation" else data
        if not len(scored.y_test):
            raise ValueError(
                f"{data.name} has no {score_on} examples to score, apart from any copies of its "
                "training examples. Give it some that differ."
            )
        options = json.loads(json.dumps(plain(stream_options or {}), default=list))
        if isinstance(stream, str):
            self.stream = make_stream(stream, scored, learner.seed, **options).to(learner.device)
            if learner.needs_boundaries and not (self.stream.has_tasks or self.stream.boundaries):
                raise ValueError(f"{learner.method} needs task boundaries, and {stream} has none.")
        elif learner.needs_boundaries:
            raise ValueError(f"{learner.method} needs task boundaries, and an order has none.")
        else:
            self.stream = own_stream(stream, data, scored, learner.seed, **options).to(
                learner.device
            )
            stream, options = "own", options | {"order": provenance.digest(list(stream))}
        self.twentieth = -(-len(self.stream) // 20)
        if eval_every is None:
            eval_every = self.twentieth
        config = checkpoints.plain_settings(learner.settings)
        self.identity: dict[str, Any] = {
            "method": learner.method,
            "data": data.spec.name,
            "fingerprint": data.fingerprint,
            "stream": stream,
            "stream_options": options,
            "score_on": score_on,
            "seed": learner.seed,
            "eval_every": check_number("eval_every", eval_every, True, 0),
            "config": config,
            "like": "" if data.profile == data.name else data.profile,
            **learner.provenance(),
        }
        self.chosen = {str(name): config[name] for name in settings or {} if name in config}
        self.own = checkpoints.own_settings(learner.settings)  # the reader's code, by its role
        self.own_values = {
            role: provenance.digest(part.get_extra_state())
            for role, part in self.own.items()
            if isinstance(part, Part)
        }
        if not isinstance(method, str):
            self.own["class"] = method
        self.retuned: list[str] = []  # see `resume`
        self.answering_seconds = 0.0  # spent on arrivals; a record's times leave it out
        self.probe = metrics.probe_rows(self.stream)
        lists = ("eval_steps", "seen_accuracy", "class_accuracy", "signal_steps", "signal")
        self.trace: dict[str, Any] = {name: [] for name in lists}
        self.trace["at_task_ends"] = []  # each class's accuracy, whatever eval_every is
        self.trace["by_task"] = {}  # each task's accuracy, by the batches seen at each scoring
        self.trace |= {"state_bytes": 0, "seconds": 0.0, "cpu_seconds": 0.0}

    @property
    def done(self) -> bool:
        return self.learner.batches == len(self.stream)

    def step(self) -> None:
        """Feed the next batch to the learner."""
        learner, batch, every = self.learner, self.learner.batches, self.identity["eval_every"]
        if self.stream.label_delay is not None:
            self.predict_arrivals(batch, -(-self.stream.label_delay // self.stream.batch_size))
        with self.timed():
            if learner.needs_boundaries and batch in self.stream.boundaries:
                learner.end_task()
            learner.observe(*self.stream[batch])
        if (rule := learner.growth_rule()) and rule.signal is not None:
            self.trace["signal_steps"].append(batch)
            self.trace["signal"].append(float(f"{float(rule.signal):.5g}"))
        due = bool(every) and learner.batches % every == 0 and not self.done
        task_ends = learner.batches in self.stream.boundaries
        if task_ends or (learner.batches % self.twentieth == 0 and not self.done):
            learner.note_size()
        self.trace["state_bytes"] = max(self.trace["state_bytes"], learner.largest_bytes)
        if due or task_ends:
            at_end = metrics.rows_at_end(self.stream, self.probe, batch + 1) if task_ends else None
            rows = self.probe if due or at_end is None else at_end
            try:
                self.note(rows, self.predict(self.stream.data.x_test[rows]), due, at_end)
            except Exception as error:  # a reader's code may be able to answer only at the end
                if due or not self.own:
                    raise
                warnings.warn(f"No forgetting is given: predicting raised {error!r}", stacklevel=3)

    def predict_arrivals(self, batch: int, lag: int) -> None:
        """Answer for what arrives before this batch's labels do, which is `lag` batches later."""
        data, size = self.stream.data, self.stream.batch_size
        rows = self.stream.order[(batch + lag) * size if batch else 0 : (batch + lag + 1) * size]
        start = time.perf_counter()
        hits = int((self.predict(data.x_train[rows]) == data.y_train[rows]).sum())
        self.answering_seconds += time.perf_counter() - start
        self.trace["online_hits"] = self.trace.get("online_hits", 0) + hits

    def finish(self) -> Record:
        """Play what is left of the stream, and score the learner. Call it once."""
        while not self.done:
            self.step()
        learner: Any = self.learner
        data = self.stream.data
        with self.timed():
            learner.finish()
            predicted = self.predict(data.x_test)
        if not all(weight.isfinite().all() for weight in learner.parameters()):
            raise ValueError("The loss diverged in the last updates. Lower the learning rate.")
        self.note(self.probe, predicted[self.probe], evaluation=True, at_end=self.probe)
        learner.note_size()
        trace = dict(self.trace)
        trace["state_bytes"] = max(trace["state_bytes"], learner.largest_bytes)
        if "online_hits" in trace:
            share = trace.pop("online_hits") / len(self.stream.order)
            trace["online_accuracy"] = round(100 * share, 3)
        ends, at_ends = [*self.stream.boundaries, len(self.stream)], trace.pop("at_task_ends")
        measured = len(at_ends) == len(ends)  # not if a task ended unscored
        by_task = trace.pop("by_task")
        complete = by_task.keys() >= {*ends, *trace["eval_steps"]}
        if complete and self.stream.has_tasks:
            leading = metrics.leading_tasks(self.stream, list(by_task))
            trace |= metrics.stability(list(by_task.values()), leading)
        growth: dict[str, Any] = {}
        if rule := learner.growth_rule():
            if doubt := rule.doubt(trace["signal_steps"], trace["signal"], learner.births):
                warnings.warn(f"The expansion rule decided nothing: {doubt}", stacklevel=3)
            kept = metrics.thin(trace["signal_steps"], trace["signal"], learner.births)
            trace |= {name: [trace[name][i] for i in kept] for name in ("signal_steps", "signal")}
            growth = {
                "threshold": None if rule.threshold is None else float(rule.threshold),
                **metrics.routing_diagnostics(learner, self.stream),
            }
        experts, submodels = learner.count_experts()
        trace |= {name: round(trace[name], 2) for name in ("seconds", "cpu_seconds")}
        return Record(
            **(self.identity | trace | growth),
            accuracy=metrics.percent(predicted == data.y_test),
            anytime_accuracy=round(sum(trace["seen_accuracy"]) / len(trace["seen_accuracy"]), 3),
            forgetting=metrics.forgetting(at_ends) if measured else None,
            task_ends=ends if measured else [],
            births=[int(batch) for batch in getattr(learner, "births", [])],
            capped=bool(getattr(learner, "capped", False)),
            experts=experts,
            submodels=submodels,
            parameters=sum(weight.numel() for weight in learner.parameters()),
            updates=learner.updates,
            used_boundaries=learner.needs_boundaries,
            batches=len(self.stream),
            boundaries=self.stream.boundaries,
            task_classes=self.stream.task_classes,
            classes=list(data.classes),
            settings=self.chosen,
            versions=provenance.versions(),
            hardware=provenance.hardware(learner.device),
        )

    def predict(self, x: Tensor) -> Tensor:
        check_labels(labels := self.learner.predict(x), len(x))
        return labels

    def note(
        self, rows: Tensor, predicted: Tensor, evaluation: bool, at_end: Tensor | None
    ) -> None:
        """Trace the answers for these test images. `at_end` are those that count as a task ends."""
        stream, trace, batches = self.stream, self.trace, self.learner.batches
        labels, tasks = stream.data.y_test[rows], stream.test_tasks[rows]
        correct, classes = predicted == labels, len(stream.data.classes)
        trace["by_task"][batches] = metrics.class_accuracy(correct, tasks, len(stream.task_classes))
        begun = stream.tasks[: batches * stream.batch_size if evaluation else 0].unique()
        if (seen := torch.isin(tasks, begun)).any():
            trace["eval_steps"].append(batches)
            trace["seen_accuracy"].append(metrics.percent(correct[seen]))
            trace["class_accuracy"].append(metrics.class_accuracy(correct, labels, classes))
        if at_end is not None and (stream.has_tasks or stream.boundaries):  # or nothing ever ends
            kept = torch.isin(rows, at_end)
            trace["at_task_ends"].append(
                metrics.class_accuracy(correct[kept], labels[kept], classes)
            )

    @contextmanager
    def timed(self) -> Iterator[None]:
        wall, processor = time.perf_counter(), time.process_time()
        yield
        self.trace["seconds"] += time.perf_counter() - wall
        self.trace["cpu_seconds"] += time.process_time() - processor

    def save(self, path: str | os.PathLike[str], record: Record | None = None) -> None:
        """Write a checkpoint that `resume` carries on from, and that `tfcl.restore` can open."""
        run: dict[str, Any] = {"identity": self.identity, "own_values": self.own_values}
        run |= {"retuned": self.retuned, "trace": self.trace, "record": record and asdict(record)}
        checkpoints.write(path, checkpoints.snapshot(self.learner) | {"run": run})

    def resume(self, path: Path) -> Record | None:
        """Take up a saved run. If it had finished, return its record.

        Nothing can show that a reader's own code still does what it did, so a finished run that
        used some starts again. So does an unfinished run whose algorithm has changed since.
        """
        saved = checkpoints.read(path, self.learner.device)
        if "run" not in saved:
            raise ValueError(f"{path} holds a learner, not a run. Choose another folder.")
        run = saved["run"]
        # A run may go on with values that were the defaults when it began, unless others are asked.
        self.retuned = run["retuned"]
        theirs, differences = (
            run["identity"],
            provenance.differences(run["identity"], self.identity),
        )
        unasked = differences.keys() - {*self.chosen, *provenance.IDENTITY}
        kept = {name for name in unasked if any(fnmatch(name, each) for each in self.retuned)}
        others = [text for name, text in differences.items() if name not in kept]
        changed = (
            role for role, key in run["own_values"].items() if key != self.own_values.get(role)
        )
        if others := others + [f"your own {role} with other values" for role in changed]:
            raise ValueError(
                f"{path} belongs to another run: it has {others[0]}. It was left as it is. "
                "Choose another folder."
            )
        if self.own and run["record"]:
            return None
        if kept or theirs["revision"] != self.identity["revision"]:
            learner = self.learner_as_begun(saved)
            if not run["record"] and learner.provenance()["revision"] != theirs["revision"]:
                old = path.replace(path.with_suffix(f".revision{theirs['revision']}.superseded"))
                warnings.warn(
                    f"The algorithm has changed since {path} was begun, so the run starts again. "
                    f"The old file is kept as {old.name}.",
                    stacklevel=3,
                )
                self.retuned = []
                return None
            self.learner = learner
            self.identity |= {name: theirs[name] for name in ("config", "form", "revision")}
            self.chosen |= {name: value for name, value in theirs["config"].items() if name in kept}
            earlier = "; ".join(differences[name] for name in sorted(kept)) or "the algorithm"
            warnings.warn(
                f"{path} was begun by an earlier release, and keeps what it had then ({earlier}). "
                "For today's defaults, choose another folder.",
                stacklevel=3,
            )
        checkpoints.load_into(self.learner, saved)
        self.learner.classes = self.stream.data.classes  # they may have been renamed since
        self.trace |= run["trace"]
        if self.own and self.learner.batches:
            names = [getattr(own, "__name__", type(own).__name__) for own in self.own.values()]
            warnings.warn(
                f"{path} carries on from batch {self.learner.batches}, which it reached with "
                f"{' and '.join(names)} as it was then. If you have since changed anything that "
                "this code uses, the result will mix the two: choose another folder.",
                stacklevel=3,
            )
        if not run["record"]:
            return None
        return Record.of(run["record"] | {"classes": list(self.stream.data.classes)})

    def learner_as_begun(self, saved: dict[str, Any]) -> Learner:
        """A new learner, with the settings and the units that the saved one began with."""
        now, config = self.learner, saved["run"]["identity"]["config"]
        settings = assemble(now.settings_type, config | checkpoints.own_settings(now.settings))
        spec = replace(now.spec, levels=saved["spec"].get("levels", ()))
        return construct(self.method, spec, settings, now.seed, now.device)


def check_labels(labels: Tensor, count: int) -> None:
    """A column of labels, compared with a row, would give a wrong accuracy and no error."""
    if labels.shape != (count,) or labels.is_floating_point():
        raise ValueError(
            f"classify must give a whole-number label for each of {count} images, "
            f"not {labels.dtype} shaped {tuple(labels.shape)}."
        )
