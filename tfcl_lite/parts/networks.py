"""Plain networks, and the step from stored bytes to their input."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Shape = tuple[int, ...]  # channels, height, width; or the length of a vector


def pixels(x: Tensor) -> Tensor:
    """Bytes to floats between 0 and 1. Vectors are floats already."""
    return x if x.is_floating_point() else x.to(torch.float32).div(255)


def centre(images: Tensor) -> Tensor:
    """Put zero at the commonest value: mid-grey in colour images, the black page in grey ones."""
    return 4 * images - 2 if images.shape[1] == 3 else images


def is_photo(shape: Shape) -> bool:
    """Whether images of this shape get the convolutional networks by default."""
    return min(shape[1:], default=0) >= 16 and (shape[0] > 1 or max(shape[1:]) > 32)


def dense(widths: Sequence[int]) -> nn.Sequential:
    """Linear layers of the given widths, with a ReLU between each pair and none at the end."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def widen(
    layer: nn.Linear, extra: int, optimiser: torch.optim.Optimizer, margin: float = 0
) -> None:
    """Add outputs that are the mean of the old ones, less `margin`, and so never the largest."""
    layer.out_features += extra
    for weight, less in zip(layer.parameters(), (0, margin), strict=False):  # then any bias
        rows = (weight.mean(dim=0) - less).expand(extra, *weight.shape[1:])
        weight.data = torch.cat([weight, rows])  # in place, so that the optimiser keeps hold of it
        weight.grad = None
        moments = optimiser.state.get(weight, {})
        for name in moments.keys() - {"step"}:
            moments[name] = torch.cat([moments[name], torch.zeros_like(rows)])


def mlp(shape: Shape, outputs: int, width: int = 400) -> nn.Sequential:
    """Two hidden layers with Glorot weights: the baselines' network for MNIST."""
    network = dense([math.prod(shape), width, width, outputs])
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return nn.Sequential(nn.Flatten(), *network)


class BatchNorm(nn.BatchNorm2d):
    """A batch of one small image ends as one pixel, with no variance. It uses the running one."""

    def forward(self, x: Tensor) -> Tensor:
        if x.numel() > self.num_features:
            return super().forward(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


def _convolution(inputs: int, outputs: int, side: int, stride: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, stride, padding=side // 2, bias=False)
    return nn.Sequential(convolution, BatchNorm(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3, 1)
        same_shape = stride == 1 and inputs == outputs
        # On AVX2 processors, PyTorch crashes in a strided 1×1 convolution of under 8 channels.
        # Skipping pixels beforehand computes the same thing.
        self.skip, stride = (stride, 1) if inputs < 8 else (1, stride)
        self.shortcut = nn.Identity() if same_shape else _convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        kept = x[:, :, :: self.skip, :: self.skip] if self.skip > 1 else x
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(kept))


def slim_resnet(shape: Shape, outputs: int, width: int = 20) -> nn.Sequential:
    """ResNet-18 with 20 channels in place of 64: the baselines' network for photographs."""
    layers: list[nn.Module] = [_convolution(shape[0], width, 3, 1), nn.ReLU()]
    inputs = width
    for stage in range(4):
        channels = width * 2**stage
        layers += [ResidualBlock(inputs, channels, 2 if stage else 1)]
        layers += [ResidualBlock(channels, channels, 1)]
        inputs = channels
    grid = max(1, min(shape[1:]) // 32)  # 1×1 for CIFAR, 2×2 for mini-ImageNet
    head = [nn.AdaptiveAvgPool2d(grid), nn.Flatten(), nn.Linear(inputs * grid**2, outputs)]
    network = nn.Sequential(*layers, *head)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


NETWORKS = {"mlp": mlp, "resnet": slim_resnet}
