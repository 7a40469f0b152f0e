"""Large symmetric matrices that are kept in bands, and linear systems in them.

Each band of rows is kept from the diagonal rightwards only, which halves both the memory and the
arithmetic. Vectors are rows throughout.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.linalg import cholesky, solve_triangular


@contextmanager
def full_precision() -> Iterator[None]:
    """Products of 32-bit floats use every bit, whatever `set_float32_matmul_precision` says."""
    backends: Any = torch.backends
    with ExitStack() as stack:
        for kind in (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul):
            if kind.fp32_precision != "none":
                stack.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
                kind.fp32_precision = "ieee"
        yield


@full_precision()  # with fewer bits, the sum may cease to be positive definite
def add_outer_products(bands: list[Tensor], rows: Tensor, weight: float = 1.0) -> None:
    """Add weight × rowsᵀ rows to the matrix, in place."""
    for band in bands:
        columns = rows[:, -band.shape[1] :]
        band.addmm_(columns[:, : len(band)].T, columns, alpha=weight)


def rescale(bands: list[Tensor], scale: Tensor) -> None:
    """Multiply the matrix's entry (i, j) by scale[i] × scale[j], in place."""
    for band in bands:
        columns = scale[-band.shape[1] :]
        band.mul_(columns[: len(band), None]).mul_(columns)


def solve(bands: list[Tensor], rows: Tensor) -> Tensor:
    """rows A⁻¹, for the positive definite matrix A in `bands`, which is overwritten."""
    for i, band in enumerate(bands):  # Cholesky's method, a band at a time: A = RᵀR
        corner = cholesky(band[:, : len(band)].T)
        band.copy_(solve_triangular(corner, band, upper=False))
        add_outer_products(bands[i + 1 :], band, -1.0)
    rows = rows.clone()
    for band in bands:  # rows R⁻¹, by substitution from the first band to the last
        size, width = band.shape
        own, later = rows[:, -width:].split([size, width - size], dim=1)
        own.copy_(solve_triangular(band[:, :size], own, upper=True, left=False))
        later.addmm_(own, band[:, size:], alpha=-1)
    for band in reversed(bands):  # and then R⁻ᵀ, from the last to the first
        size, width = band.shape
        own, later = rows[:, -width:].split([size, width - size], dim=1)
        own.addmm_(later, band[:, size:].T, alpha=-1)
        own.copy_(solve_triangular(band[:, :size].T, own, upper=False, left=False))
    return rows
