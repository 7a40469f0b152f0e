"""The two kinds of run that a panel plays: one of the engine's, and one of a plain model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from tfcl_lite.data import Dataset
from tfcl_lite.experiment.loop import Experiment
from tfcl_lite.figures.plots import History, history_of, outcome, threshold_name
from tfcl_lite.parts.networks import pixels
from tfcl_lite.streams.stream import Stream

Thresholds = list[tuple[int, float]]  # each value, and the batch from which it held


class EngineRun:
    """A run of "tfdsvit" or "sedem", scored on validation images `scorings` times."""

    def __init__(
        self, method: str, data: Dataset, settings: Mapping[str, Any], scorings: int
    ) -> None:
        self.experiment = Experiment(method, data, settings=settings, score_on="validation")
        self.learner: Any = self.experiment.learner
        self.stream = self.experiment.stream
        self.experiment.identity["eval_every"] = -(-len(self.stream) // scorings)

    def step(self, threshold: float) -> None:
        self.learner.expansion.threshold = threshold
        self.experiment.step()

    def history(self, thresholds: Thresholds) -> History:
        trace = self.experiment.trace
        return History(
            rule=self.experiment.identity["config"]["expansion"],
            batches=len(self.stream),
            boundaries=self.stream.boundaries,
            tasks=len(self.stream.task_classes),
            signal=(trace["signal_steps"], trace["signal"]),
            thresholds=thresholds,
            births=self.learner.births,
            accuracy=(trace["eval_steps"], trace["seen_accuracy"]),
            now=self.learner.batches,
        )

    def finish(self) -> str:
        return outcome(self.experiment.finish())


class PlainRun:
    """A run of a model like those of `tfcl_lite.plain`, scored `scorings` times along the way."""

    def __init__(self, build: Callable[[], Any], stream: Stream, scorings: int) -> None:
        self.random_state = torch.Generator().manual_seed(0).get_state()
        self.learner = self.seeded(build)
        self.stream = stream
        self.score_every = -(-len(stream) // scorings)
        self.accuracy: dict[int, float] = {}  # by the batches seen

    def seeded(self, action: Callable[[], Any]) -> Any:
        """Use this run's own random numbers, whatever other cells and panels draw meanwhile."""
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self.random_state)
            result = action()
            self.random_state = torch.get_rng_state()
        return result

    def inputs(self, x: torch.Tensor) -> torch.Tensor:
        return pixels(x).reshape(-1, *self.learner.config.shape)

    def step(self, threshold: float) -> None:
        model = self.learner
        setattr(model.config, threshold_name(model), threshold)
        x, y = self.stream[model.batches]
        self.seeded(lambda: model.observe(self.inputs(x), y))
        if model.batches % self.score_every == 0 and model.batches < len(self.stream):
            self.score()

    def score(self) -> float:
        """The accuracy on the tasks that have begun."""
        stream, model = self.stream, self.learner
        begun = stream.tasks[: model.batches * stream.batch_size].unique()
        rows = torch.isin(stream.test_tasks, begun)
        chunks = stream.data.x_test[rows].split(500)
        labels = torch.cat([model.predict(self.inputs(x)) for x in chunks])
        correct = labels == stream.data.y_test[rows]
        self.accuracy[model.batches] = 100 * correct.float().mean().item()
        return self.accuracy[model.batches]

    def history(self, thresholds: Thresholds) -> History:
        accuracy = list(self.accuracy), list(self.accuracy.values())
        history = history_of(self.learner, self.stream)
        return replace(history, thresholds=thresholds, accuracy=accuracy)

    def finish(self) -> str:
        unit = "submodel" if threshold_name(self.learner) == "gamma" else "expert"
        count = len(self.learner.births) + 1
        size = f"{count} {unit}{'s' * (count > 1)}"
        return f"{size}, and {self.score():.1f}% of the validation images right."
