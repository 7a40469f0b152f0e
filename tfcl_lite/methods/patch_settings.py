"""The settings of the patch features, which `patch-lda` and the patch selector share."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tfcl_lite.data import Spec
from tfcl_lite.methods.settings import Settings, added, number
from tfcl_lite.parts.patches import SAMPLED_PATCHES, SETTING_NAMES, PatchSettings


def tuned_patches(spec: Spec, size: str) -> dict[str, Any]:
    """The profile's settings of one size: "small" (32 MB at most), "large" or "largest" (400)."""
    side, filters = min(32, max(16, *spec.shape[1:])), 192 if size == "small" else 448
    untuned: dict[str, Any] = {"side": side, "filters": filters, "shrinkage": 0.01}
    values = spec.tuned("small patches" if size == "small" else "large patches") or untuned
    values |= spec.tuned(f"{size} patches")
    return {SETTING_NAMES[name]: value for name, value in asdict(PatchSettings(**values)).items()}


@dataclass(frozen=True)
class WithPatches(Settings):
    """`PatchSettings` explains each of these."""

    patch_filters: int = added(number(192, 1, SAMPLED_PATCHES))
    patch_width: int = added(number(6, 2))
    patch_stride: int = added(number(2, 1))
    patch_padding: int = added(number(0))
    patch_grid: int = added(number(3, 1))
    patch_power: float = added(number(0.5, 0.01, 1))
    patch_mirror: bool = added(field(default=False))
    patch_image_side: int = added(number(32, 2))
    patch_warm_up: int = added(number(500, 1))
    patch_whitening_floor: float = added(number(0.1, 1e-6))
    patch_shrinkage: float = added(number(0.003, 1e-9, 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.patch_width > self.patch_image_side:
            raise ValueError(
                f"patch_width must be at most patch_image_side, {self.patch_image_side}, "
                f"not {self.patch_width}"
            )

    @classmethod
    def implied(cls, spec: Spec, config: Mapping[str, Any]) -> dict[str, Any]:
        # Before these were settings, the data set's name alone chose them.
        tuned = tuned_patches(replace(spec, profile=""), config.get("size", "small"))
        return super().implied(spec, config) | tuned
