"""Standard units for vectors, measured on the rows that have been learnt and on no others."""

import torch
from torch import Tensor

from tfcl_lite.parts.part import Part

LENGTH = 10  # of a typical standardised vector: about a digit's, so the same learning rates serve
SETTLING_ROWS = 50  # from a feature's first change, until units that must settle are fixed


def standardised(x: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    """N×D vectors in standard units. A feature that has never varied becomes zero."""
    return (x - mean) / spread.where(spread > 0, torch.inf) * (LENGTH / len(mean) ** 0.5)


class Standardiser(Part):
    """Each feature's running mean and standard deviation.

    A learner that cannot convert what it has stored needs units that `settle`. Each feature's are
    then fixed soon after it first varies. Later rows may lie far outside those early ones, so an
    inverse hyperbolic sine draws them in.
    """

    algorithm_revision = 1  # revision 0 measured the whole stream before it began

    def __init__(self, features: int, settle: bool, device: torch.device) -> None:
        super().__init__()
        self.settle = settle
        self.count = 0
        self.mean = torch.zeros(features, device=device)
        self.spread = torch.zeros(features, device=device)
        self.varied = torch.zeros(features, dtype=torch.long, device=device)  # for so many rows

    def forward(self, x: Tensor) -> Tensor:
        z = standardised(x, self.mean, self.spread)
        deviation = LENGTH / len(self.mean) ** 0.5  # one standard deviation, in these units
        return deviation * (z / deviation).asinh() if self.settle else z

    def update(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Count these rows. A vector z in the old units is `scale * z + shift` in the new ones."""
        old_mean, old_spread = self.mean, self.spread
        self.count += len(x)
        share = len(x) / self.count
        spread, mean = torch.std_mean(x, dim=0, correction=0)

        # The pooled variance has three terms, and `hypot` adds squares without overflowing.
        within = torch.hypot((1 - share) ** 0.5 * old_spread, share**0.5 * spread)
        between = (share * (1 - share)) ** 0.5 * (mean - old_mean)
        fixed = (self.varied >= SETTLING_ROWS) & self.settle
        self.spread = old_spread.where(fixed, torch.hypot(within, between))
        self.mean = old_mean.where(fixed, old_mean.lerp(mean, share))
        self.varied += len(x) * (self.spread > 0)

        scale = old_spread / self.spread.where(self.spread > 0, torch.inf)
        return scale, standardised(old_mean, self.mean, self.spread)
