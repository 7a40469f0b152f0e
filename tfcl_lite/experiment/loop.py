"""The loop: feed a stream to a learner, and measure what happens."""

import json
import os
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from tqdm import tqdm

from tfcl_lite.data import Dataset, Spec, load
from tfcl_lite.experiment import checkpoints, metrics, provenance
from tfcl_lite.experiment.estimate import Estimate
from tfcl_lite.experiment.records import Record
from tfcl_lite.experiment.saving import Saver, check_outside, claimed
from tfcl_lite.methods.growing import Growing
from tfcl_lite.methods.registry import Method, comparable, make, plain
from tfcl_lite.methods.settings import check_number, unknown
from tfcl_lite.parts.backbone import Backbone
from tfcl_lite.parts.lda import StreamingLDA
from tfcl_lite.streams import make_stream, own_stream

Order = str | Sequence[int] | np.ndarray | torch.Tensor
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
        device: "auto" is the GPU if there is one, and the CPU otherwise.
        checkpoint: A folder to save the run in as it goes. The same call carries on from there.
        progress: Whether to show a progress bar and, early in a long run, an estimate of its time.
            "auto" shows the bar only on a terminal.
    """
    check_outside(checkpoint, data)
    experiment = Experiment(
        method, data, seed, settings, stream, score_on, eval_every, stream_options, device
    )
    with claimed(checkpoint) as path:
        saver = path and Saver(partial(experiment.save, path), CHECKPOINT_SECONDS)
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
                    estimate.update(experiment.trace["seconds"])
                if saver:
                    saver.save_if_due()
        record = experiment.finish()
        if path:
            experiment.save(path, record)
    return record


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
        options = json.loads(json.dumps(plain(stream_options or {}), default=list))
        if isinstance(stream, str):
            self.stream = make_stream(stream, scored, learner.seed, **options).to(learner.device)
            if learner.needs_boundaries and not (self.stream.has_tasks or self.stream.boundaries):
                raise ValueError(f"{learner.method} needs task boundaries, and {stream} has none.")
        elif learner.needs_boundaries:
            raise ValueError(f"{learner.method} needs task boundaries, and an order has none.")
        else:
            self.stream = own_stream(stream, data, scored, **options).to(learner.device)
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
        }
        if data.profile != Spec(data.name, data.spec.shape, len(data.classes)).profile:
            self.identity["like"] = data.profile  # as a setting would, it changes what is learnt
        if weights := [part.fingerprint for part in learner.modules() if type(part) is Backbone]:
            self.identity["pretrained"] = " ".join(weights)  # a folder's name does not fix them
        self.given = dict(settings or {})
        self.chosen = {str(name): config[name] for name in self.given if name in config}
        self.own = checkpoints.own_settings(learner.settings)  # the reader's code, by its role
        if not isinstance(method, str):
            self.own["class"] = method
        self.own_code = {name: provenance.outline(own) for name, own in self.own.items()}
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
        with self.timed():
            if learner.needs_boundaries and batch in self.stream.boundaries:
                learner.end_task()
            learner.observe(*self.stream[batch])
        if isinstance(learner, Growing) and learner.expansion.signal is not None:
            self.trace["signal_steps"].append(batch)
            self.trace["signal"].append(float(f"{float(learner.expansion.signal):.5g}"))
        due = bool(every) and learner.batches % every == 0 and not self.done
        task_ends = learner.batches in self.stream.boundaries
        if task_ends or (learner.batches % self.twentieth == 0 and not self.done):
            self.note_size()
        if task_ends or self.done:  # here not even the rounding may depend on `eval_every`
            for part in learner.modules():
                if isinstance(part, StreamingLDA):
                    part.solve_afresh()
        if due or task_ends:
            try:
                self.note(self.predict(self.stream.data.x_test[self.probe]), due, task_ends)
            except Exception as error:  # a reader's code may be able to answer only at the end
                if due or not self.own:
                    raise
                warnings.warn(f"No forgetting is given: predicting raised {error!r}", stacklevel=3)

    def finish(self) -> Record:
        """Play what is left of the stream, and score the learner. Call it once."""
        while not self.done:
            self.step()
        learner, data = self.learner, self.stream.data
        with self.timed():
            learner.finish()
            predicted = self.predict(data.x_test)
        if not all(weight.isfinite().all() for weight in learner.parameters()):
            raise ValueError("The loss diverged in the last updates. Lower the learning rate.")
        self.note_size()
        self.note(predicted[self.probe], evaluation=True, task_ends=True)
        trace = dict(self.trace)
        ends, at_ends = [*self.stream.boundaries, len(self.stream)], trace.pop("at_task_ends")
        measured = len(at_ends) == len(ends)  # the first release's checkpoints have none
        by_task = trace.pop("by_task")
        complete = by_task.keys() >= {*ends, *trace["eval_steps"]}  # an older checkpoint's is not
        if complete and self.stream.has_tasks:
            leading = metrics.leading_tasks(self.stream, list(by_task))
            trace |= metrics.stability(list(by_task.values()), leading)
        growth: dict[str, Any] = {}
        if isinstance(learner, Growing):
            kept = metrics.thin(trace["signal_steps"], trace["signal"], learner.births)
            trace |= {name: [trace[name][i] for i in kept] for name in ("signal_steps", "signal")}
            threshold = learner.expansion.threshold
            growth = {
                "threshold": None if threshold is None else float(threshold),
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

    def predict(self, x: torch.Tensor) -> torch.Tensor:
        check_labels(labels := self.learner.predict(x), len(x))
        return labels

    def note(self, predicted: torch.Tensor, evaluation: bool, task_ends: bool) -> None:
        """Add the learner's answers on the probe to the trace."""
        stream, trace, batches = self.stream, self.trace, self.learner.batches
        labels = stream.data.y_test[self.probe]
        correct = predicted == labels
        begun = stream.tasks[: batches * stream.batch_size].unique()
        tasks, count = stream.test_tasks[self.probe], len(stream.task_classes)
        seen = torch.isin(tasks, begun)
        trace["by_task"][batches] = metrics.class_accuracy(correct, tasks, count)
        by_class = metrics.class_accuracy(correct, labels, stream.data.spec.num_classes)
        if evaluation and seen.any():
            trace["eval_steps"].append(batches)
            trace["seen_accuracy"].append(metrics.percent(correct[seen]))
            trace["class_accuracy"].append(by_class)
        if task_ends and (stream.has_tasks or stream.boundaries):  # or nothing ever ends
            trace["at_task_ends"].append(by_class)

    def note_size(self) -> None:
        self.trace["state_bytes"] = max(self.trace["state_bytes"], self.learner.state_bytes())

    @contextmanager
    def timed(self) -> Iterator[None]:
        wall, processor = time.perf_counter(), time.process_time()
        yield
        self.trace["seconds"] += time.perf_counter() - wall
        self.trace["cpu_seconds"] += time.process_time() - processor

    def save(self, path: str | os.PathLike[str], record: Record | None = None) -> None:
        """Write a checkpoint that `resume` carries on from, and that `tfcl.restore` can open."""
        run: dict[str, Any] = {"identity": self.identity, "own_code": self.own_code}
        run |= {"trace": self.trace, "record": record and asdict(record)}
        checkpoints.write(path, checkpoints.snapshot(self.learner) | {"run": run})

    def resume(self, path: Path) -> Record | None:
        """Take up a saved run. If it had finished, return its record.

        Nothing can show that a reader's own code still does what it did, so a finished run that
        used some starts again.
        """
        saved = checkpoints.read(path, self.learner.device)
        if "run" not in saved:
            raise ValueError(f"{path} holds a learner, not a run. Choose another folder.")
        run = saved["run"]
        # A run begun before profiles keeps its settings, unless another profile is asked for.
        predates = "like" in self.identity and "like" not in run["identity"]
        if predates and self.stream.data.reason != "as asked":
            old, spec = self.learner, replace(self.learner.spec, profile="")
            self.learner = make(self.method, spec, old.seed, self.given, old.device)
            self.identity["config"] = checkpoints.plain_settings(self.learner.settings)
            del self.identity["like"]
        # The first release had fewer settings, and its defaults are today's budget "plain".
        ours, theirs = self.identity["config"], run["identity"]["config"]
        released = ours.keys() > theirs.keys()
        outdated = released and ours.get("budget") == "default" and self.difference_from(run)
        if outdated:
            self.use_plain_budget()
        if difference := self.difference_from(run):
            raise ValueError(
                f"{path} belongs to another run: it has {difference}. It was left as it is. "
                "Choose another folder."
            )
        if outdated:
            warnings.warn(
                f"{path} was begun under earlier defaults, and carries on with them, as "
                "budget='plain'. For today's defaults, choose another folder.",
                stacklevel=3,
            )
        if self.own and run["record"]:
            return None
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
        record = Record(**run["record"] | {"classes": list(self.stream.data.classes)})
        return record if record.task_ends else replace(record, forgetting=None)

    def difference_from(self, run: dict[str, Any]) -> str | None:
        """The first thing in which a saved run differs from this one."""
        method, spec = self.method, self.learner.spec
        if run["identity"]["method"] != self.learner.method:
            return f"method={run['identity']['method']!r}, not {self.learner.method!r}"
        # A budget is only a name for other settings, and the first release had no profiles.
        ignored = ("config", "budget") if "own_code" in run else ("config", "budget", "like")
        theirs, ours = (
            identity | comparable(method, spec, identity["config"])
            for identity in (run["identity"], self.identity)
        )
        for name in theirs | ours:
            if name not in ignored and theirs.get(name) != ours.get(name):
                return f"{name}={theirs.get(name)!r}, not {ours.get(name)!r}"
        for name, key in run.get("own_code", {}).items():
            if key != self.own_code.get(name):
                return f"your own {name} with other code or values"
        return None

    def use_plain_budget(self) -> None:
        old, settings = self.learner, self.given | {"budget": "plain"}
        self.learner = make(self.method, old.spec, old.seed, settings, old.device)
        config = checkpoints.plain_settings(self.learner.settings)
        self.identity["config"] = comparable(self.method, old.spec, config)  # as that release's
        self.chosen["budget"] = "plain"


def check_labels(labels: torch.Tensor, count: int) -> None:
    """A column of labels, compared with a row, would give a wrong accuracy and no error."""
    if labels.shape != (count,) or labels.is_floating_point():
        raise ValueError(
            f"classify must give a whole-number label for each of {count} images, "
            f"not {labels.dtype} shaped {tuple(labels.shape)}."
        )
