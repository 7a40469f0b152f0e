"""Bring images of any size and depth to one size of 8-bit grey or RGB."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Self

import numpy as np
from PIL import Image, ImageOps

Shape = tuple[int, ...]  # channels, height, width
LARGEST_KEPT = 96  # images that share one size keep it, if no side is longer than this
RESIZED = 64  # all others become squares of at most this side
SHRUNK = f"shrunk to {RESIZED} pixels"
MAX_BYTES = 2 * 10**9


def check_size(num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise ValueError(
            f"The images would take {num_bytes / 1e9:.2f} GB of memory, and the limit is "
            f"{MAX_BYTES / 1e9:g} GB. Use fewer or smaller images."
        )


def common_shape(shapes: Sequence[Shape], size: int | Shape | None, notes: list[str]) -> Shape:
    """The one shape for images of these shapes. `size` is a side or a shape that was asked for."""
    if isinstance(size, tuple):
        return size
    channels = 1 if all(shape[0] == 1 for shape in shapes) else 3
    sizes = [shape[1:] for shape in shapes]
    if size is None and len(set(sizes)) == 1 and max(sizes[0]) <= LARGEST_KEPT:
        return channels, *sizes[0]
    usual = median_low(map(min, sizes))
    if size is None and usual > RESIZED:
        notes.append(SHRUNK)
    side = size or min(RESIZED, usual)
    return channels, side, side


def fit(image: Image.Image | np.ndarray, shape: Shape) -> np.ndarray:
    """Lay an 8-bit image on white, scale it to cover `shape` and crop its centre. Gives H×W×C."""
    channels, height, width = shape
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    image = in_colour(image)
    if image.mode == "RGBA":
        layer, image = image, Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    if channels == 1:
        image = image.convert("L")
    image = ImageOps.fit(image, (width, height))
    return np.atleast_3d(np.asarray(image))


def in_colour(image: Image.Image) -> Image.Image:
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)  # which would copy it in any case


@dataclass
class Levels:
    """The values in all the images of one dtype. They share a scale, so that dim ones stay dim."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    count: int = 0
    below_zero: float = 0.0  # summed over the pixels

    def add(self, pixels: np.ndarray) -> Self:
        if pixels.dtype.kind not in "biuf":
            raise ValueError(f"Pixels must be numbers, not {pixels.dtype}.")
        low, high = float(pixels.min()), float(pixels.max())
        if not np.isfinite([low, high]).all():
            raise ValueError("Some pixels are NaN or infinite.")
        self.low, self.high = min(self.low, low), max(self.high, high)
        if self.whole and pixels.dtype.kind == "f":
            self.whole = bool((pixels == pixels.round()).all())
        self.count += pixels.size
        if low < 0:
            self.below_zero -= float(pixels[pixels < 0].sum(dtype=float))
        return self

    def white(self, notes: list[str]) -> int:
        """The value that stands for white. `notes` is told of any but the usual ones."""
        span = f"{self.low:g} to {self.high:g}"
        if self.whole and self.low >= 0 and self.high < 2**16:
            bits = next(bits for bits in (1, 8, 10, 12, 14, 16) if self.high < 2**bits)
            if bits != 8:
                notes.append(f"pixels from {span} read as {bits}-bit")
            return 2**bits - 1
        # Resizing overshoots at a few edges. Taking away a mean makes many pixels negative.
        white = 255 if self.high > 32 else 1
        near = -0.3 * white < self.low and self.high < 1.3 * white
        if not near or self.below_zero > 0.01 * white * self.count:
            raise ValueError(
                f"Pixels run from {span}. They must be in 0–1 or 0–255, or be whole numbers of up "
                "to 16 bits, so undo any normalisation, such as torchvision's Normalize."
            )
        if self.low < -0.002 * white or self.high > 1.002 * white:
            notes.append(f"pixels from {span} clipped to the range from 0 to {white}")
        return white


def to_bytes(pixels: np.ndarray, white: int) -> np.ndarray:
    if white > 255:
        return (pixels // ((white + 1) // 256)).clip(0, 255).astype(np.uint8)  # the top 8 bits
    if white == 255 and pixels.dtype == np.uint8:
        return pixels
    return (pixels * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
