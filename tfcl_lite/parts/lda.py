"""Linear discriminant analysis from running sums, after Hayes and Kanan (2020)."""

import math
from typing import Any

import torch
from torch import Tensor

from tfcl_lite.parts.banded import Inverse, add_outer_products
from tfcl_lite.parts.part import Part

QUEUE = 128  # deviations that are added to the scatter together, in one fast matrix product
BAND = 192  # rows in each stored band of the scatter matrix
DRIFT = 0.05  # the share by which the ridge may move before the covariance is factorised again
PRECISION = 1e-5  # to which that movement is made up for


class StreamingLDA(Part):
    """One Gaussian for each group of examples, all with the same covariance.

    The state is a count and a sum for each group, and the scatter of the examples about their
    groups' means. None of these depends on the order of arrival, so nothing is forgotten.
    Hayes and Kanan (2020) approximate the covariance; Welford's update, used here, is exact.

    `shrinkage`, in (0, 1], moves the covariance towards a multiple of the identity that has the
    same trace, so it does not depend on the scale of the features.

    Scoring needs the inverse of the covariance. If few examples have come since the last scoring,
    the inverse is brought up to date instead of being found again, which changes only the rounding.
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
        self._inverse: Inverse | None = None
        self._ridge = 0.0  # the one that is in the inverse
        self._missed: list[Tensor] = []  # deviations that are not yet in the inverse

    @torch.no_grad()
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
                add_outer_products(self.bands, self.queue)
                self.queue = self.queue.new_zeros(0, self.features)
            if self._inverse is not None:
                self._missed.append(deviations)
                # Each costs D² to add, and each group up to 8D², against D³/3 to start again.
                added = len(self._inverse.corrections) + sum(map(len, self._missed))
                if added + 8 * len(self.sums) > self.features / 4:
                    self.solve_afresh()

    @torch.no_grad()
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

    def solve_afresh(self) -> None:
        """Make the next scores depend on the saved state alone, to the last bit."""
        self._solution, self._inverse, self._missed = None, None, []

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self.move_to(self._device)
        self.solve_afresh()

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
        ridge = self.shrinkage * variance * total
        inverse = self._inverse_near(ridge)

        # w = Σ⁻¹μ. If the inverse has an older ridge, each pass multiplies the error by `drift`.
        weights = inverse.times(total * means)
        if drift := abs(ridge / self._ridge - 1):
            for _ in range(int(math.log(PRECISION, drift))):
                weights = inverse.times(total * means - (ridge - self._ridge) * weights)
        biases = (counts / total).log() - (means * weights).sum(1) / 2  # log prior - μᵀΣ⁻¹μ / 2
        return centre, weights, biases

    def _inverse_near(self, ridge: float) -> Inverse:
        """The inverse of (1 − shrinkage) × scatter + `self._ridge` × I, a ridge near this one."""
        kept = 1 - self.shrinkage
        if self._inverse is not None and abs(ridge / self._ridge - 1) < DRIFT:
            if self._missed:
                self._inverse.add(math.sqrt(kept) * torch.cat(self._missed))
        else:
            self.solve_afresh()  # frees the old factor before the new one is made
            bands = [kept * band for band in self.bands]
            add_outer_products(bands, self.queue, kept)
            for band in bands:
                band.diagonal().add_(ridge)
            self._inverse, self._ridge = Inverse(bands), ridge
        self._missed = []
        return self._inverse
