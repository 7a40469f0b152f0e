"""Read images one at a time, from files or from memory, all in the same way."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION

from tfcl_lite.data import pixels
from tfcl_lite.data.pixels import Levels, Shape

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")  # and HEIF: see `_formats`
HEIF = re.compile(rb"....ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)  # how such a file begins
LARGEST_JPEG = 300 * 10**6  # pixels. It is decoded at a reduced size, which no other format allows.

Picture = Image.Image | np.ndarray  # an array is H×W×C
Result = TypeVar("Result")


@dataclass
class Reader:
    """Brings every picture to one shape and one scale, and notes what that loses."""

    shape: Shape
    white: dict[str, int]  # by kind of number. A picture of another kind is scaled on its own.
    losses: set[str] = field(default_factory=set)

    def read(self, picture: Picture) -> np.ndarray:
        """As uint8, H×W×C."""
        channels, *sides = _shape(picture)
        side = max(self.shape[1:])
        if channels > self.shape[0]:
            self.losses.add("colour images are read as grey")
        if side < pixels.RESIZED and min(sides) >= 2 * side:
            self.losses.add(f"larger images are shrunk to {side} pixels")
        if isinstance(picture, Image.Image):
            picture.draft(None, (4 * side, 4 * side))  # a JPEG decodes faster small
            _turn_upright(picture)
        kind = _kind(picture)
        white = self.white.get(kind) or Levels().add(_extremes(picture)).white([])
        if (kind, white) != ("8-bit", 255):
            values = _values(picture)
            if Levels().add(values).high > 1.002 * white:
                self.losses.add(f"{kind} pixels over {white:,} are read as white")
            picture = pixels.to_bytes(values, white)
        return pixels.fit(picture, self.shape)

    def warn(self) -> None:
        if self.losses:
            lost = "; ".join(sorted(self.losses))
            warnings.warn(
                f"As on this model's first day, {lost}. A new one could keep more.", stacklevel=4
            )

    def room_for(self, count: int) -> np.ndarray:
        pixels.check_size(count * math.prod(self.shape))
        return np.empty((count, *self.shape[1:], self.shape[0]), np.uint8)


class Survey:
    """A first look at every picture, to choose a shape, and any white level not yet chosen."""

    def __init__(self, white: dict[str, int] | None = None) -> None:
        self.white = white or {}
        self.shapes: list[Shape] = []
        self.levels: dict[str, Levels] = defaultdict(Levels)

    def look(self, picture: Picture) -> None:
        self.shapes.append(_shape(picture))
        kind = _kind(picture)
        # Once one 8-bit image has more than 0 and 1 in it, the rest need not be decoded.
        if kind not in self.white and not (kind == "8-bit" and self.levels[kind].high > 1):
            self.levels[kind].add(_extremes(picture))

    def reader(self, size: int | Shape | None, notes: list[str]) -> Reader:
        """`size` is as in `common_shape`."""
        white = {kind: found.white(notes) for kind, found in self.levels.items()}
        return Reader(pixels.common_shape(self.shapes, size, notes), self.white | white)


def read_images(paths: Sequence[Path], size: int | Shape | None, notes: list[str]) -> np.ndarray:
    """Image files as uint8, N×H×W×C, in the order given."""
    reader = surveyed(paths, size, notes)
    images = reader.room_for(len(paths))
    for row, (_, image) in enumerate(each_file(paths, reader.read)):
        images[row] = image
    return images


def surveyed(
    paths: Iterable[Path],
    size: int | Shape | None,
    notes: list[str],
    white: dict[str, int] | None = None,
) -> Reader:
    """The reader that suits these files."""
    survey = Survey(white)
    damaged: list[str] = []
    sound = [path for path, _ in each_file(paths, survey.look, damaged)]
    if damaged:  # some damage shows only on decoding, and one error should name it all
        list(each_file(sound, Reader((1, 1, 1), {}).read, damaged))
        raise ValueError("\n".join(damaged))
    return survey.reader(size, notes)


def each_file(
    paths: Iterable[Path], use: Callable[[Image.Image], Result], damaged: list[str] | None = None
) -> Iterator[tuple[Path, Result]]:
    """`use` each image. Unreadable ones are named in `damaged`, or else in an error at the end."""
    faults = [] if damaged is None else damaged
    for path in paths:
        try:
            with _open(path) as image:
                result = use(image)
        except Image.UnidentifiedImageError:
            faults.append(f"{path} is not a readable image ({', '.join(FORMATS)}, HEIF).")
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
            faults.append(f"{path} is not a readable image: {str(error).strip()}")
        else:
            yield path, result
    if damaged is None and faults:
        raise ValueError("\n".join(faults))


def _open(path: Path) -> Image.Image:
    with path.open("rb") as file:
        start = file.read(12)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=_formats(start))
    except Image.DecompressionBombError as error:
        if start.startswith(b"\xff\xd8"):  # a JPEG
            image = JpegImagePlugin.JpegImageFile(path)
            if math.prod(image.size) <= LARGEST_JPEG:
                return image
        raise ValueError(error) from error


def _formats(start: bytes) -> tuple[str, ...]:
    """The formats to try on a file that begins with these bytes."""
    if not HEIF.match(start):
        return FORMATS
    import pillow_heif  # its wheels are under GPLv2, so only those who need it load it

    pillow_heif.register_heif_opener()
    return (*FORMATS, "HEIF")


def _shape(picture: Picture) -> Shape:
    if isinstance(picture, np.ndarray):
        return picture.shape[2], picture.shape[0], picture.shape[1]
    # Pillow opens 16-bit grey with transparency as colour.
    grey = Image.getmodebase(picture.mode) == "L" or "LA;16B" in str(getattr(picture, "tile", ""))
    if max(picture.size) <= pixels.LARGEST_KEPT:  # a larger one ends up square either way
        _turn_upright(picture)
    return 1 if grey else 3, picture.height, picture.width


def _turn_upright(image: Image.Image) -> None:
    image.getexif()  # once Pillow has read the tags, it need not write them back, odd as some are
    image.info.pop("exif", None)
    ImageOps.exif_transpose(image, in_place=True)


def _kind(picture: Picture) -> str:
    if isinstance(picture, np.ndarray):
        return "8-bit" if picture.dtype == np.uint8 else picture.dtype.name
    return {"I": "16-bit", "F": "floating-point"}.get(picture.mode[0], "8-bit")


def _extremes(picture: Picture) -> np.ndarray:
    """Enough of its values to choose a white level by."""
    if isinstance(picture, np.ndarray) or _kind(picture) != "8-bit":
        return _values(picture)
    picture.draft(None, (256, 256))
    return np.array(pixels.in_colour(picture).getextrema())


def _values(picture: Picture) -> np.ndarray:
    if isinstance(picture, Image.Image) and _kind(picture) == "8-bit":
        return np.asarray(pixels.in_colour(picture))
    # In some TIFFs zero is white. Pillow turns only the 8-bit ones round.
    inverted = getattr(picture, "tag_v2", {}).get(PHOTOMETRIC_INTERPRETATION) == 0
    values = np.asarray(picture)
    return ~values if inverted and values.dtype == np.uint16 else values
