"""The settings of a pretrained network, which its methods and the pretrained selector share."""

import os
from dataclasses import dataclass, field

import torch

from tfcl_lite.methods.settings import Settings, added, choice, number
from tfcl_lite.parts.backbone import Backbone

BACKBONE_NAMES = ("backbone", "backbone_side", "backbone_shrinkage")


@dataclass(frozen=True)
class WithBackbone(Settings):
    backbone: str = added(field(default="vit_small_patch14_dinov2.lvd142m"))  # or a folder
    backbone_side: int = added(number(126, 8))  # 9×9 of the default's patches
    precision: str = choice("float32", ("float32", "bfloat16"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.backbone, str | os.PathLike) or not self.backbone:
            raise ValueError(f"backbone must be a name or a folder, not {self.backbone!r}")
        object.__setattr__(self, "backbone", os.fspath(self.backbone))

    def load_backbone(self, device: torch.device) -> Backbone:
        return Backbone(self.backbone, self.backbone_side, self.precision, device)


@dataclass(frozen=True)
class WithBackboneLDA(WithBackbone):
    backbone_shrinkage: float = added(number(0.1, 1e-6, 1))  # 1 gives the nearest mean
