"""Buffers of past images. They differ only in which images they keep."""

import torch
from torch import Tensor

from tfcl_lite.parts.graphs import drawn, sent
from tfcl_lite.parts.host import Batch, Host
from tfcl_lite.parts.part import Part

DROP = -1


def draw_rows(rows: int, count: int, generator: torch.Generator, device: torch.device) -> Tensor:
    """Up to `count` different indices below `rows`."""
    return drawn(lambda: torch.randperm(rows, generator=generator, device="cpu")[:count], device)


class Memory(Part):
    """A table of `capacity` rows, allocated once. A subclass writes `choose`.

    Args:
        capacity: The number of images. Left out, it is the learner's `buffer_size`.
        seed: Seeds the memory's own generator. A learner seeds it again.
    """

    columns: Batch
    size: int  # the images held
    seen: int  # the images offered since it was last cleared
    needs_votes = False  # True asks a growing learner for the columns "votes" and "novelty"

    def __init__(self, capacity: int = 0, seed: int = 0) -> None:
        super().__init__()
        self.capacity = capacity
        self.generator = torch.Generator().manual_seed(seed)
        self.clear()

    def choose(self, batch: Batch) -> list[int]:
        """For each arriving image, the slot that it takes, or `DROP`.

        Free slots must be taken in order, starting at `len(self)`. `self.seen` counts the images
        offered before this batch.
        """
        raise NotImplementedError

    def add(self, batch: Batch) -> None:
        """Offer a batch to the memory."""
        if not self.columns:
            self.columns = {
                name: rows.new_zeros(self.capacity, *rows.shape[1:]) for name, rows in batch.items()
            }
        # If two images are given one slot, the later one has it.
        row_of = {slot: row for row, slot in enumerate(self.choose(batch)) if slot != DROP}
        self.seen += len(batch["y"])
        if not row_of:
            return
        size = self.size + sum(slot >= self.size for slot in row_of)
        if min(row_of) < 0 or max(row_of) >= min(size, self.capacity):
            raise ValueError(
                f"{type(self).__name__}.choose returned the slots {sorted(row_of)}, but slots run "
                f"from 0 to {self.capacity - 1} and fill in order: the next free one is {self.size}"
            )
        pairs = torch.tensor([list(row_of), list(row_of.values())], device="cpu")
        slots, rows = self._on_device(pairs)
        for name, column in self.columns.items():
            column.index_copy_(0, slots, batch[name].index_select(0, rows))
        self.size = size

    def sample(self, count: int, only: str | None = None) -> Batch:
        """Up to `count` rows, drawn uniformly without replacement: all columns, or `only` one."""
        slots = draw_rows(self.size, count, self.generator, self.columns["y"].device)
        return {only: self[only][slots]} if only else self.rows(slots)

    def minibatch(self, learner: Host, count: int) -> Batch:
        """What a growing learner's classifier trains on next."""
        return self.sample(count)

    def rows(self, slots: Tensor) -> Batch:
        """A copy of the given slots."""
        slots = self._on_device(slots)
        return {name: column.index_select(0, slots) for name, column in self.columns.items()}

    def change_units(self, scale: Tensor, shift: Tensor) -> None:
        """As in `Learner.change_units`."""
        if "x" in self.columns and self["x"].shape[1:] == scale.shape:  # not a reader's features
            self["x"].mul_(scale).add_(shift)

    def clear(self) -> None:
        """Forget every image."""
        self.columns = {}
        self.size = self.seen = 0

    @property
    def full(self) -> bool:
        return self.size == self.capacity

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, name: str) -> Tensor:
        return self.columns[name][: self.size]

    def _on_device(self, indices: Tensor) -> Tensor:
        return sent(indices, self.columns["y"].device)

    def _uniform(self, count: int) -> list[float]:
        draws = torch.rand(count, generator=self.generator, device="cpu", dtype=torch.float64)
        return draws.tolist()


class Fifo(Memory):
    """Keeps the newest images: first in, first out."""

    def choose(self, batch: Batch) -> list[int]:
        return [(self.seen + row) % self.capacity for row in range(len(batch["y"]))]


class Reservoir(Memory):
    """Keeps every image seen so far with the same probability (Vitter, 1985)."""

    def choose(self, batch: Batch) -> list[int]:
        slots = []
        for seen, draw in enumerate(self._uniform(len(batch["y"])), start=self.seen):
            slot = seen if seen < self.capacity else int(draw * (seen + 1))
            slots.append(slot if slot < self.capacity else DROP)
        return slots


class Balanced(Memory):
    """One reservoir per class. A class below its share takes a slot from the largest class.

    Rare classes cannot fill their shares. Once that leaves the largest class well above its own,
    the other classes take from it until they are level with it.
    """

    algorithm_revision = 1

    def clear(self) -> None:
        super().clear()
        self.slots_of: dict[int, list[int]] = {}
        self.seen_of: dict[int, int] = {}

    def choose(self, batch: Batch) -> list[int]:
        slots = []
        for label, draw in zip(batch["y"].tolist(), self._uniform(len(batch["y"])), strict=True):
            own = self.slots_of.setdefault(label, [])
            self.seen_of[label] = self.seen_of.get(label, 0) + 1
            taken = sum(map(len, self.slots_of.values()))
            largest = max(self.slots_of.values(), key=len)
            share = self.capacity // len(self.slots_of)
            if len(largest) > share + 2 * share**0.5:  # more than a shuffled order explains
                share = max(share, len(largest) - 1)
            if taken < self.capacity:
                own.append(taken)
                slots.append(own[-1])
            elif len(own) < share:
                own.append(largest.pop(int(draw * len(largest))))
                slots.append(own[-1])
            else:
                place = int(draw * self.seen_of[label])
                slots.append(own[place] if place < len(own) else DROP)
        return slots


class Novelty(Fifo):
    """Keeps the images on which the frozen experts do worst (SEDEM Eq. 4).

    While no expert is frozen there is no score, and the oldest image goes.
    """

    needs_votes = True

    def choose(self, batch: Batch) -> list[int]:
        if "novelty" not in batch:
            return super().choose(batch)
        arrivals = len(batch["y"])
        scores = torch.cat([self["novelty"], batch["novelty"]])  # stored first, then arriving
        excess = max(0, len(scores) - self.capacity)
        losers = set(scores.topk(excess, largest=False).indices.tolist())
        empty = range(self.size, min(self.capacity, self.size + arrivals))
        evicted = sorted(slot for slot in losers if slot < self.size)
        vacant = iter([*empty, *evicted])
        return [DROP if self.size + row in losers else next(vacant) for row in range(arrivals)]
