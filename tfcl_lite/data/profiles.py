"""The profiles: every value that was tuned on one data set, and which profile other data gets."""

# ruff: noqa: C408  (a table is easier to read without quotation marks)

from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Tuned = dict[str, dict[str, Any]]  # settings, by what they are for


@dataclass(frozen=True)
class Profile:
    buffer_size: int  # the protocol's. Data with many classes gets 20 images a class instead.
    long: bool  # whether its values were tuned for streams of tens of thousands of images
    mirror: bool  # whether an image's mirror image belongs to its class
    tuned: Tuned = field(default_factory=dict)


# Chosen on validation data, but for the "authors" rows, which are the papers' and their code's.
# Energy is summed over pixels, so γ is given for one pixel. Patch features come in three sizes.
DIGIT_PATCHES = dict(side=28, patch=8, padding=2, power=0.25, whitening_floor=1.0)
MNIST_5K = {
    "small patches": dict(DIGIT_PATCHES, filters=48, shrinkage=0.005),
    "large patches": dict(DIGIT_PATCHES, filters=96, shrinkage=0.005),
}
MNIST: Tuned = {
    "small patches": dict(DIGIT_PATCHES, filters=160, shrinkage=1e-4),
    "large patches": dict(DIGIT_PATCHES, filters=416, patch=7, stride=1, shrinkage=5e-4),
    "tfdsvit": dict(train_every=4, selector_updates=6, minibatch=48, check_every=4)
    | dict(learning_rate=5e-4, selector_learning_rate=2e-3, gamma=26 / 784),
    "sedem": dict(train_every=4, updates=2, selector_updates=6, minibatch=64, check_every=20)
    | dict(selector_learning_rate=2e-3, beta=0.88),
    "committee": dict(expert_weight=0.9),
    "online-ewc": dict(strength=100.0, period=500),
    "si": dict(strength=10.0, period=500),
    "curl": dict(period=1000, replayed=40, label_weight=10.0),
    "dynamic-ocm": dict(jump=2.5, max_experts=60),
    "tfdsvit authors": dict(gamma=18 / 784),
    "sedem authors": dict(beta=0.9),
}
PHOTOS: Tuned = {
    "tfdsvit": dict(train_every=8, selector_updates=8, minibatch=64, check_every=8, gamma=0.031),
    "sedem": dict(train_every=4, selector_updates=3, minibatch=48, check_every=25)
    | dict(selector_learning_rate=5e-3, features=256, beta=0.5),
}
PHOTO_PATCHES = dict(side=32, mirror=True, shrinkage=5e-4)
CIFAR10: Tuned = PHOTOS | {
    "small patches": PHOTO_PATCHES,
    "large patches": dict(PHOTO_PATCHES, filters=384, patch=5, stride=1),
    "largest patches": dict(filters=768, shrinkage=0.001),
    "largest committee": dict(width=48, expert_weight=0.6),
    "gem": dict(learning_rate=0.005),
    "tfdsvit authors": dict(gamma=114 / 3072),
    "sedem authors": dict(beta=0.15),
}
MANY_CLASSES: Tuned = {
    "small patches": PHOTO_PATCHES,
    "large patches": dict(PHOTO_PATCHES, filters=512, patch=5, stride=1, shrinkage=0.002),
    "largest patches": dict(filters=640),
    # A larger buffer takes longer to fill, so the autoencoders are better when first tested.
    "tfdsvit": dict(PHOTOS["tfdsvit"], gamma=0.022),
    "sedem": dict(PHOTOS["sedem"], check_every=125, beta=0.15),
}
CIFAR100: Tuned = MANY_CLASSES | {
    "committee": dict(replayed=100, expert_weight=0.85),
    "cope": dict(temperature=0.05, momentum=0.9, updates=5),
    "tfdsvit authors": dict(gamma=40 / 3072),
    "sedem authors": dict(beta=0.16),
}

PROFILES = {
    "general": Profile(200, long=False, mirror=True),
    "unmirrored": Profile(200, long=False, mirror=False),
    "mnist-5k": Profile(200, long=False, mirror=False, tuned=MNIST_5K),
    "mnist": Profile(2000, long=True, mirror=False, tuned=MNIST),
    "cifar10": Profile(1000, long=True, mirror=True, tuned=CIFAR10),
    "cifar100": Profile(5000, long=True, mirror=True, tuned=CIFAR100),
    "mini-imagenet": Profile(5000, long=True, mirror=True, tuned=MANY_CLASSES),
    "svhn": Profile(1000, long=True, mirror=False, tuned=PHOTOS),
    "mnist-cifar10": Profile(1000, long=True, mirror=False, tuned=PHOTOS),
    "mnist-svhn": Profile(1000, long=True, mirror=False, tuned=PHOTOS),
}
LONG = 20_000  # training images


def choose_profile(x: Tensor, y: Tensor, classes: int) -> tuple[str, str]:
    """The profile that suits these training images, and the reason."""
    channels, sides = x.shape[1], x.shape[2:]
    long = len(x) >= LONG and min(sides) >= 16
    if long and channels == 1 and max(sides) <= 32:
        return "mnist", "a long stream of small grey images"
    if len(x) >= 2000 and x.shape[1:] == (1, 28, 28) and classes <= 10:
        return "mnist-5k", "a few thousand small grey images"
    kind = "a long stream of photographs" if long else "a short stream or tiny images"
    if sidedness(x, y) > 0.6 + len(x) ** -0.5:  # with few images, chance alone can give more
        return "svhn" if long else "unmirrored", f"{kind}, where left and right matter"
    if not long:
        return "general", kind
    if classes <= 20:
        return "cifar10", f"{kind} in up to 20 classes"
    if max(sides) <= 48:
        return "cifar100", f"{kind} in over 20 classes"
    return "mini-imagenet", f"{kind} over 48 pixels, in over 20 classes"


def sidedness(x: Tensor, y: Tensor) -> float:
    """The share of images whose edges are more like their class's than their mirror image's are.

    It is about a half for photographs, and near 1 for writing.
    """

    def edges(grey: Tensor) -> Tensor:  # their slant and strength in 4×4 regions, whatever colour
        down, across = torch.gradient(grey, dim=(2, 3))
        maps = torch.cat([down * across, down**2, across**2], dim=1)
        return F.normalize(F.avg_pool2d(maps, 8).flatten(1))

    step = max(1, len(x) // 2000)
    x, y = x[::step].cpu(), y[::step].cpu()
    parts = [F.adaptive_avg_pool2d(part.float().mean(1, keepdim=True), 32) for part in x.split(50)]
    grey = torch.cat(parts)
    lean = edges(grey) - edges(grey.flip(3))  # N×48
    classmates = (y[:, None] == y).fill_diagonal_(False).to(lean) @ lean
    return ((lean * classmates).sum(1) > 0).float().mean().item()
