"""Large symmetric matrices that are kept in bands, and linear systems in them.

Each band of rows is kept from the diagonal rightwards only, which halves both the memory and the
arithmetic. Vectors are rows throughout.
"""

import torch
from torch import Tensor
from torch.linalg import cholesky, solve_triangular


def add_outer_products(bands: list[Tensor], rows: Tensor, weight: float = 1.0) -> None:
    """Add weight × rowsᵀ rows to the matrix, in place."""
    for band in bands:
        columns = rows[:, -band.shape[1] :]
        band.addmm_(columns[:, : len(band)].T, columns, alpha=weight)


class Inverse:
    """Multiplies by the inverse of a positive definite D×D matrix A, to which more can be added.

    Factorising A = RᵀR takes D³/3 operations, and overwrites `bands` with R. After that, adding
    an outer product takes about D², and multiplying a row 2D². The inverse is R⁻¹(I − VᵀV)R⁻ᵀ,
    where V has a row for each outer product added (the Woodbury identity).
    """

    def __init__(self, bands: list[Tensor]) -> None:
        for i, band in enumerate(bands):  # Cholesky's method, a band at a time
            corner = cholesky(band[:, : len(band)].T)
            band.copy_(solve_triangular(corner, band, upper=False))
            add_outer_products(bands[i + 1 :], band, -1.0)
        self.factor = bands  # R
        self.corrections = bands[0].new_zeros(0, bands[0].shape[1])  # V

    def add(self, rows: Tensor) -> None:
        """Become the inverse of A + rowsᵀ rows."""
        whitened = self._over_factor(rows)
        corrected = self._corrected(whitened)
        overlaps = corrected @ whitened.T
        overlaps.diagonal().add_(1)
        new = solve_triangular(cholesky(overlaps), corrected, upper=False)
        self.corrections = torch.cat([self.corrections, new])

    def times(self, rows: Tensor) -> Tensor:
        """rows A⁻¹."""
        return self._over_transpose(self._corrected(self._over_factor(rows)))

    def _corrected(self, rows: Tensor) -> Tensor:
        return rows - rows @ self.corrections.T @ self.corrections

    def _over_factor(self, rows: Tensor) -> Tensor:
        """rows R⁻¹, by substitution from the first band to the last."""
        rows = rows.clone()
        for band in self.factor:
            size, width = band.shape
            own, later = rows[:, -width:].split([size, width - size], dim=1)
            own.copy_(solve_triangular(band[:, :size], own, upper=True, left=False))
            later.addmm_(own, band[:, size:], alpha=-1)
        return rows

    def _over_transpose(self, rows: Tensor) -> Tensor:
        """rows R⁻ᵀ, by substitution from the last band to the first."""
        rows = rows.clone()
        for band in reversed(self.factor):
            size, width = band.shape
            own, later = rows[:, -width:].split([size, width - size], dim=1)
            own.addmm_(later, band[:, size:].T, alpha=-1)
            own.copy_(solve_triangular(band[:, :size].T, own, upper=False, left=False))
        return rows
