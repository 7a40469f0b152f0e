"""A small convolutional network, and an optimiser with which it learns in one pass.

Both follow Jordan (2024): a fixed whitening layer, filters that start as the identity, and Muon.
"""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tfcl_lite.parts.networks import BatchNorm

PATCH = 4  # side of a whitening filter
MOST_AXES = 32
VARIANCE_FLOOR = 5e-3  # added to each eigenvalue, so that noise is not magnified
LOGIT_SCALE = 10.0


class ConvNet(nn.Module):
    """Images between −2 and 2 in, a score for each class out. Call `whiten` before training."""

    filters: Tensor

    def __init__(self, channels: int, classes: int, width: int) -> None:
        super().__init__()
        inputs = 2 * min(MOST_AXES, channels * PATCH**2)
        self.register_buffer("filters", torch.zeros(inputs, channels, PATCH, PATCH))
        layers: list[nn.Module] = [nn.ReLU()]
        for times, side, pool in ((2, 1, 1), (3, 3, 2), (3, 3, 1), (5, 3, 2), (5, 3, 1)):
            convolution = nn.Conv2d(inputs, times * width, side, padding="same", bias=False)
            nn.init.dirac_(convolution.weight[:inputs])
            inputs = times * width
            shrink = [nn.MaxPool2d(pool, ceil_mode=True)] if pool > 1 else []
            layers += [convolution, *shrink, BatchNorm(inputs), nn.ReLU()]
        self.extractor = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.classifier = nn.Linear(inputs, classes, bias=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def whiten(self, images: Tensor) -> None:
        """Fix the first layer: the main axes of these images' patches, scaled to equal variance."""
        patches = F.unfold(images.cpu(), PATCH, padding=1, stride=2).mT.flatten(0, 1)
        variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (axes * (variances + VARIANCE_FLOOR).rsqrt()).T[-MOST_AXES:]
        self.filters.copy_(torch.cat([filters, -filters]).view(self.filters.shape))

    def features(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        return self.extractor(F.conv2d(images, self.filters, stride=2, padding=1)).float()

    def forward(self, images: Tensor) -> Tensor:
        # Cosines, so that a class cannot win by having long weights, as a recent one would.
        features = F.normalize(self.features(images))
        weights = F.normalize(self.classifier.weight)
        return LOGIT_SCALE * F.linear(features, weights).float()


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every large singular value moved near 1 (Newton–Schulz)."""
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


class Muon(torch.optim.Adam):
    """Orthogonalised momentum for the convolutions, and Adam for all other weights.

    PyTorch's own Muon takes no convolutions, and is slow on processors that lack bfloat16.
    """

    def __init__(self, weights: Iterable[Tensor], rate: float, adam_rate: float = 3e-3) -> None:
        weights = list(weights)
        super().__init__([weight for weight in weights if weight.ndim < 4], adam_rate, fused=True)
        self.add_param_group({"params": [w for w in weights if w.ndim == 4], "lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        convolutions = self.param_groups[1]
        for weight in convolutions["params"]:
            state = self.state[weight]
            if not state:
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
            state["momentum"].mul_(0.8).add_(weight.grad)
            direction = orthogonalised((weight.grad + 0.8 * state["momentum"]).flatten(1))
            weight.mul_(len(weight) ** 0.5 / weight.norm())  # so that the rate never fades
            weight.sub_(direction.view(weight.shape), alpha=convolutions["lr"])
            weight.grad = None  # which leaves it out of Adam's step
        super().step()
