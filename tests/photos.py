"""The twenty photographs that chapters 12 and 20 show."""

from importlib.resources import files

import torch
from PIL import Image
from torchvision.transforms.functional import pil_to_tensor


def cifar10_sample():
    with Image.open(files("tfcl_lite.figures") / "cifar10_sample.png") as strip:
        return torch.stack(pil_to_tensor(strip).split(32, dim=2)), strip.info["Title"].split()
