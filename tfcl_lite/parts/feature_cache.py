"""Features that were computed once, kept on disk under a hash of the image."""

import hashlib
import os
import sqlite3
import warnings
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import platformdirs
import torch
from torch import Tensor
from tqdm import tqdm

AT_ONCE = 32  # images that are computed and then written together: all that a kill can lose


class FeatureCache:
    """One SQLite file for one function from N images to N×D features in `dtype`.

    SQLite lets processes share the file, and undoes a write that was cut short. The cache only
    ever saves time: what cannot be read is computed again.
    """

    def __init__(self, path: Path, dtype: torch.dtype) -> None:
        self.path, self.dtype = path, dtype
        self.failed: set[str] = set()  # SELECT or REPLACE: a file on a full disk can still be read

    def __call__(self, compute: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        """`compute(images)`, on the CPU."""
        return torch.cat([self._features(compute, part) for part in images.cpu().split(AT_ONCE)])

    def clear(self) -> None:
        """Delete the file, and the journal that a write may have left if it was cut short."""
        for file in self.path.parent.glob(f"{self.path.name}*"):
            file.unlink(missing_ok=True)

    def _features(self, compute: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        shape = str(tuple(images.shape[1:])).encode()
        keys = [hashlib.sha256(shape + image.tobytes()).digest() for image in images.numpy()]
        wanted = f"key IN ({','.join('?' * len(keys))}) AND typeof(value) = 'blob'"
        rows = self._ask(f"SELECT key, value, crc FROM features WHERE {wanted}", keys)
        found = {key: value for key, value, crc in rows if zlib.crc32(key + value) == crc}
        if missing := [row for row, key in enumerate(keys) if key not in found]:
            computed = compute(images[missing]).cpu().contiguous().view(torch.uint8).numpy()
            new = {keys[row]: z.tobytes() for row, z in zip(missing, computed, strict=True)}
            cells = [cell for key, z in new.items() for cell in (key, z, zlib.crc32(key + z))]
            self._ask(f"REPLACE INTO features VALUES {','.join(['(?, ?, ?)'] * len(new))}", cells)
            found |= new
        joined = bytearray().join(found[key] for key in keys)
        return torch.frombuffer(joined, dtype=self.dtype).view(len(keys), -1)

    def _ask(self, statement: str, values: list[Any]) -> list[Any]:
        """The rows that a statement gives, or none if the file fails."""
        if (verb := statement.split()[0]) in self.failed:
            return []
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as file:
                file.execute("PRAGMA synchronous = OFF")  # a power cut is damage like any other
                file.execute("CREATE TABLE IF NOT EXISTS features (key PRIMARY KEY, value, crc)")
                return file.execute(statement, values).fetchall()
        except (sqlite3.Error, OSError, UnicodeError) as error:
            self.failed = {verb, "REPLACE"}
            advice = "Going on without it. Delete it, or set TFCL_FEATURES to another folder."
            if type(error) is sqlite3.DatabaseError:  # SQLite's word for a damaged file
                with suppress(OSError):
                    self.path.unlink(missing_ok=True)
                    self.failed, advice = set(), "It starts again, empty."
            warnings.warn(f"The feature cache {self.path} failed ({error}). {advice}", stacklevel=2)
            return []


def cache_folder() -> Path:
    """Not the data sets' folder, which may lie on a mount that uploads at every change."""
    local = platformdirs.user_cache_path("tfcl_lite") / "features"
    return Path(os.environ.get("TFCL_FEATURES") or local).expanduser()


def cached_features(compute: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """`compute(images)` for uint8 images, rounded to bfloat16 and returned as floats on the CPU.

    The file on disk is named after what `compute` makes of a fixed image, so an edit to the
    function, or another network, starts a new one.
    """
    noise = torch.Generator().manual_seed(0)
    probe = torch.randint(256, (1, *images.shape[1:]), generator=noise, dtype=torch.uint8)
    answer = compute(probe).float().cpu()
    key = hashlib.sha256(answer.numpy().tobytes()).hexdigest()[:16]
    cache = FeatureCache(cache_folder() / f"{key}.sqlite", torch.bfloat16)

    def compute_rows(some: Tensor) -> Tensor:
        return compute(some).flatten(1).bfloat16()

    parts = tqdm(images.split(AT_ONCE), desc="features", leave=False)
    rows = torch.cat([cache(compute_rows, part) for part in parts])
    return rows.float().view(len(images), *answer.shape[1:])
