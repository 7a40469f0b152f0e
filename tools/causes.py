"""Why some baselines score far under their printed figures, or near chance: one change at a time.

    python -m tools.causes         # every table
    python -m tools.causes curl    # or only these

These are diagnoses, not methods. They are scored on validation images, with a seed that no table
reports. The manual's page on the baselines shows what this writes.
"""

import json
import sys
from pathlib import Path

import torch
import torch.nn.functional as F

import tfcl_lite as tfcl
from tfcl_lite.data.named import load_named
from tfcl_lite.methods.baselines.curl import CURL
from tfcl_lite.methods.baselines.dynamic_ocm import DynamicOCM
from tfcl_lite.parts.networks import pixels
from tfcl_lite.results.published import MATCHING_SIZE

FOUND = Path(__file__).with_suffix(".json")
SEED = 100


class AtBoundaries(CURL):
    """Takes its snapshots when a task ends, as the original does."""

    needs_boundaries = True

    def end_task(self):
        self.snapshot.load_state_dict(self.model.state_dict())
        self.snapshot_counts = list(self.counts)


class RealImages(CURL):
    """A perfect generator: it replays real images from before the last snapshot."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.past = self.build_memory("fifo", 60_000)

    def learn(self, x, y):
        self.past.add({"x": x, "y": y})
        super().learn(x, y)

    def generate(self, count):
        slots = torch.randint(sum(self.snapshot_counts), (count,), generator=self.generator)
        old = self.past.rows(slots)
        return pixels(old["x"]), old["y"]


class FirstCome(DynamicOCM):
    """One classifier on the two memories, with no VAE. A full long-term memory takes no more."""

    def learn(self, x, y):
        self.short.add({"x": x, "y": y})
        if not len(self.long):
            self.long.add({"x": x, "y": y})
        batch = self.minibatch()
        self.descend(self.optimiser, F.cross_entropy(self.logits(batch), batch["y"]))
        if self.short.full:
            self.long.add(self.short.sample(self.promoted()))
            self.short.clear()

    def logits(self, batch):
        return self.experts[0].classifier(pixels(batch["x"]))

    def promoted(self):
        return min(self.settings.promoted, self.long.capacity - len(self.long))


class Reservoir(FirstCome):
    """The same, but a full long-term memory goes on taking images, as a reservoir."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.long = self.build_memory("reservoir", self.long.capacity)

    def promoted(self):
        return self.settings.promoted


class SeenClasses(Reservoir):
    """Its loss leaves out classes yet to come. Pushed down for long, they are hard to learn."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.unseen = torch.ones(self.spec.num_classes, dtype=torch.bool, device=self.device)

    def logits(self, batch):
        self.unseen[batch["y"]] = False
        return super().logits(batch).masked_fill(self.unseen, -torch.inf)


TRIALS = {
    "curl": {
        "As it is": ("curl", "mnist", {}),
        "Snapshots at the boundaries†": (AtBoundaries, "mnist", {"period": 10**9}),
        "Real images in place of generated ones": (RealImages, "mnist", {}),
    },
    "curl-cifar100": {
        "As it is": ("curl", "cifar100", {}),
        "Real images in place of generated ones": (RealImages, "cifar100", {}),
    },
    "dynamic-ocm": {
        "A full memory takes no more": (FirstCome, "cifar10", {}),
        "The memory is a reservoir": (Reservoir, "cifar10", {}),
    },
    "dynamic-ocm-cifar100": {
        "14 of every 833 are promoted": (Reservoir, "cifar100", {}),
        "All are promoted": (Reservoir, "cifar100", {"promoted": 833}),
        "14, with seen classes only": (SeenClasses, "cifar100", {}),
        "All, with seen classes only": (SeenClasses, "cifar100", {"promoted": 833}),
    },
    "er-svhn": {
        "Shuffled": ("er", "svhn-10k", MATCHING_SIZE | {"buffer_size": 1000}, "shuffled"),
        "Split": ("er", "svhn-10k", MATCHING_SIZE | {"buffer_size": 1000}),
    },
}


def main() -> None:
    torch.set_num_threads(1)
    found = json.loads(FOUND.read_text("utf-8"))
    for name in sys.argv[1:] or TRIALS:
        found[name] = {}
        for row, (method, data, settings, *stream) in TRIALS[name].items():
            scoring = {"score_on": "validation", "eval_every": 0, "progress": "auto"}
            record = tfcl.run(method, load_named(data), SEED, settings, *stream, **scoring)
            found[name][row] = {"accuracy": record.accuracy, "by_class": record.class_accuracy[-1]}
            print(name, row, found[name][row], f"{record.cpu_seconds:.0f} s", flush=True)
    FOUND.write_text(json.dumps(found, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
