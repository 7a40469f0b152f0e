"""A cell of a table: one configuration, and the records that exist for it."""

import glob
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from tfcl_lite.data import Dataset, load
from tfcl_lite.experiment import sweeps
from tfcl_lite.experiment.records import Record, command_line
from tfcl_lite.methods.registry import Method
from tfcl_lite.results.controls import CONTROLS, FILE

SHIPPED = Path(__file__).parent


@dataclass(frozen=True)
class Cell:
    """One method on one stream, scored on the test set. It calls for seeds 0 to `seeds` − 1.

    Its records lie in `folder`. By default they are those that ship with the package.
    """

    method: str  # one of `tfcl.methods()`, or of `CONTROLS`
    data: str
    settings: dict[str, Any] = field(default_factory=dict)
    stream: str = "split"
    stream_options: dict[str, Any] = field(default_factory=dict)
    seeds: int = 3
    folder: str | os.PathLike[str] = SHIPPED
    name: str = field(default="", compare=False)  # of its row, if its study gives it one

    @property
    def learner(self) -> Method:
        """The method, as `tfcl.run` takes it."""
        return CONTROLS.get(self.method, self.method)

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings | settings)

    def path(self, seed: int) -> Path:
        changes = sorted((self.settings | self.stream_options).items())
        words = [self.method, self.stream, *(f"{name}={value}" for name, value in changes)]
        return Path(self.folder).expanduser() / self.data / f"{','.join(words)},seed={seed}.json"

    def records(self) -> list[Record]:
        """Every recorded run of this configuration, by seed. There may be none."""
        start = self.path(0).name.removesuffix("0.json")
        found = map(Record.load, self.path(0).parent.glob(f"{glob.escape(start)}*.json"))
        return sorted(found, key=lambda record: record.seed)

    def command(self, seed: int = 0) -> str:
        """The command line that runs one seed."""
        chosen = self.settings, self.stream, self.stream_options
        method = f"{FILE}:{self.method}" if self.method in CONTROLS else self.method
        return command_line(method, [self.data], seed, *chosen)

    def _plan(self, data: Dataset, seed: int, resumable: bool) -> sweeps.Run:
        # Evaluations can cost as much as learning does, so long streams get few.
        count = 20 if self.data == "mnist-5k" else 5 if self.method.startswith("patch") else 10
        how = {"stream": self.stream, "stream_options": self.stream_options}
        every = len(data.y_train) // 10 // count
        (run,) = sweeps.plan(self.learner, data, [seed], self.settings, eval_every=every, **how)
        path = self.path(seed).absolute()
        if resumable:
            run.arguments.update(checkpoint=path.with_suffix(".running"), progress=True)
        return replace(run, filename=path.name)


def record_missing(cells: Sequence[Cell], jobs: int = 1, resumable: bool = False) -> None:
    """Run each seed of these cells that has no record, as one sweep for each data set.

    `resumable` keeps a checkpoint of each run beside its record's place, and shows its progress.
    It also runs again whatever was recorded under other defaults, or by another algorithm.
    """
    # One seed of everything comes before a second of anything.
    wanted = sorted(((s, c) for c in cells for s in range(c.seeds)), key=lambda pair: pair[0])
    todo = {c.path(s): (c, s) for s, c in wanted if resumable or not c.path(s).exists()}
    for folder in dict.fromkeys(path.parent for path in todo):
        data = load(folder.name)
        runs = [
            c._plan(data, s, resumable) for path, (c, s) in todo.items() if path.parent == folder
        ]
        try:
            sweeps.sweep(runs, data, folder=folder, jobs=jobs, progress=not resumable)
        finally:
            for path in filter(Path.exists, todo):
                shutil.rmtree(path.with_suffix(".running"), ignore_errors=True)
