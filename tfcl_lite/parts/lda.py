"""Linear discriminant analysis from running sums, after Hayes and Kanan (2020)."""

from typing import Any

import torch
from torch import Tensor

from tfcl_lite.parts.banded import add_outer_products, full_precision, solve
from tfcl_lite.parts.part import Part

QUEUE = 128  # deviations that are added to the scatter together, in one fast matrix product
BAND = 192  # rows in each stored band of the scatter matrix


class StreamingLDA(Part):
    """One Gaussian for each group of examples, all with the same covariance.

    The state is a count and a sum for each group, and the scatter of the examples about their
    groups' means. None of these depends on the order of arrival, so nothing is forgotten.
    Hayes and Kanan (2020) approximate the covariance; Welford's update, used here, is exact.

    `shrinkage`, in (0, 1], moves the covariance towards a multiple of the identity that has the
    same trace, so it does not depend on the scale of the features.
    """

    def __init__(self, features: int, shrinkage: float, device: torch.device | str) -> None:
        super().__init__()
        self.features = features
        self.shrinkage = shrinkage
        self.counts = torch.zeros(0, dtype=torch.long, device=device)  # indexed by group
        self.sums = torch.zeros(0, features, device=device)  # a row for each group seen, in order
        self.queue = torch.zeros(0, features, device=device)
        self.bands = [  # the upper half of the scatter
            torch.zeros(min(BAND, width), width, device=device)
            for width in range(features, 0, -BAND)
        ]
        self._device = torch.device(device)
        self._solution: tuple[Tensor, Tensor, Tensor] | None = None

    @torch.no_grad()
    @full_precision()
    def update(self, z: Tensor, groups: Tensor) -> None:
        """Add N feature vectors (N×D), each to its group (N non-negative integers)."""
        if z.shape != (len(groups), self.features):
            raise ValueError(f"expected {len(groups)}×{self.features} features, not {z.shape}")
        if (groups < 0).any():
            raise ValueError("groups must not be negative")
        if not z.sum().isfinite():
            raise ValueError("features must be finite")
        z, groups = z.to(self.sums), groups.to(self.counts)
        self._solution = None
        for start in range(0, len(z), QUEUE):
            deviations = self._update_means(z[start : start + QUEUE], groups[start : start + QUEUE])
            self.queue = torch.cat([self.queue, deviations])
            if len(self.queue) >= QUEUE:
                self._empty_queue()

    @torch.no_grad()
    @full_precision()
    def scores(self, z: Tensor) -> Tensor:
        """The log posterior of each group (N×G), up to a constant in each row.

        A group that has no examples scores -inf. Before any example the result is N×1 zeros.
        """
        z = z.to(self.sums)
        if len(self.counts) == 0:
            return z.new_zeros(len(z), 1)
        if self._solution is None:
            self._solution = self._solve()
        centre, weights, biases = self._solution
        scores = z.new_full((len(z), len(self.counts)), -torch.inf)
        scores[:, self.counts > 0] = (z - centre) @ weights.T + biases
        return scores

    def remove(self, z: Tensor, groups: Tensor) -> None:
        """Take out examples that were added: Welford's update, backwards."""
        self._empty_queue()
        z, seen = z.to(self.sums, copy=True), self.counts > 0
        for example, group in zip(z, groups.tolist(), strict=True):
            n = int(self.counts[group])
            row = int(seen[:group].sum())  # only the groups that were seen have a row
            total = self.sums[row]
            mean = total / n
            total -= example
            self.counts[group] -= 1
            example.sub_(mean).mul_((n / max(1, n - 1)) ** 0.5)  # now its deviation
        add_outer_products(self.bands, z, -1.0)
        if self.counts.max() <= 1:  # all that is left of the scatter is rounding
            self.bands = [torch.zeros_like(band) for band in self.bands]
        self.sums = self.sums[self.counts[seen] > 0]
        self._solution = None

    def relabel(self, z: Tensor, old: Tensor, new: Tensor) -> None:
        self.update(z, new)
        self.remove(z, old)

    def regroup(self, new: Tensor) -> None:
        """Group g becomes `new[g]`. Groups that meet are merged, and −1 leaves only its scatter."""
        self._empty_queue()  # its rows are single examples, which must not outlive their group
        seen = self.counts.nonzero().flatten()
        to = new.to(seen)[seen]
        kept = to >= 0
        counts, sums, to = self.counts[seen][kept], self.sums[kept], to[kept]
        self.counts = counts.new_zeros(int(new.max()) + 1).index_add(0, to, counts)
        merged = sums.new_zeros(len(self.counts), self.features).index_add(0, to, sums)
        shifts = sums / counts[:, None] - merged[to] / self.counts[to, None]  # of each old mean
        add_outer_products(self.bands, shifts * counts[:, None].sqrt())
        self.sums = merged[self.counts > 0]
        self._solution = None

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self.move_to(self._device)
        self._solution = None

    def _empty_queue(self) -> None:
        add_outer_products(self.bands, self.queue)
        self.queue = self.queue.new_zeros(0, self.features)

    def _update_means(self, z: Tensor, groups: Tensor) -> Tensor:
        """Count the examples, and return vectors whose outer products they add to the scatter."""
        counts = torch.bincount(groups, minlength=len(self.counts))
        counts[: len(self.counts)] += self.counts
        row_of = (counts > 0).cumsum(0) - 1
        if row_of[-1] >= len(self.sums):  # a new group: make room for its sum
            sums = self.sums.new_zeros(int(row_of[-1]) + 1, self.features)
            sums[row_of[self.counts.nonzero()[:, 0]]] = self.sums
            self.sums = sums
        self.counts = counts

        # Welford: an example that follows n others of its group adds n/(n+1) δδᵀ to the scatter,
        # where δ is its deviation from the mean of those n.
        same = (groups[:, None] == groups).to(z.dtype)  # N×N
        n = (counts[groups] - same.triu().sum(1))[:, None]
        means = (self.sums[row_of[groups]] + same.tril(-1) @ z) / n.clamp(min=1)
        present = groups.unique()
        self.sums[row_of[present]] += (present[:, None] == groups).to(z.dtype) @ z
        return (z - means) * (n / (n + 1)).sqrt()

    def _solve(self) -> tuple[Tensor, Tensor, Tensor]:
        """Find the linear discriminants, leaving the saved state as it is."""
        counts = self.counts[self.counts > 0]
        total = int(counts.sum())
        centre = self.sums.sum(0) / total  # measuring from here keeps the scores small and precise
        means = self.sums / counts[:, None] - centre  # G×D

        # total × Σ = (1 − shrinkage) × scatter + ridge × I
        diagonal = torch.cat([band.diagonal() for band in self.bands]) + self.queue.square().sum(0)
        variance = float(diagonal.mean()) / total
        if variance < 1e-12:  # no spread has been seen yet: fall back on the nearest mean
            variance = 1.0
        bands = [(1 - self.shrinkage) * band for band in self.bands]
        add_outer_products(bands, self.queue, 1 - self.shrinkage)
        for band in bands:
            band.diagonal().add_(self.shrinkage * variance * total)  # the ridge
        weights = solve(bands, total * means)  # w = Σ⁻¹μ
        biases = (counts / total).log() - (means * weights).sum(1) / 2  # log prior - μᵀΣ⁻¹μ / 2
        return centre, weights, biases
