"""Experience replay: one network, which rehearses a few stored images at every step.

    torch.manual_seed(0)
    model = Replay(shape=(1, 28, 28), classes=10)
    for x, y in stream:  # x is N×C×H×W, with floats from 0 to 1
        model.observe(x, y)
    labels = model.predict(x_test)

This file needs only PyTorch. Copy it anywhere, and change it.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass
class Config:
    shape: tuple[int, ...]  # of one image: channels, height, width
    classes: int
    buffer_size: int = 200  # images
    replayed: int = 10  # stored images in each step
    hidden: int = 400
    learning_rate: float = 0.05
    device: str | torch.device = "cpu"


class Network(nn.Module):
    """A multilayer perceptron with two hidden layers."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.first = nn.Linear(math.prod(config.shape), config.hidden)
        self.second = nn.Linear(config.hidden, config.hidden)
        self.classifier = nn.Linear(config.hidden, config.classes)
        for layer in (self.first, self.second, self.classifier):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.first(x.flatten(1)).relu()  # N×hidden
        hidden = self.second(hidden).relu()  # N×hidden
        return self.classifier(hidden)  # N×classes


class Reservoir:
    """A buffer in which every image seen so far is equally likely to be."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.examples: list[tuple[Tensor, Tensor]] = []  # (image, label)
        self.seen = 0

    def add(self, x: Tensor, y: Tensor) -> None:
        for image, label in zip(x, y, strict=True):
            example = image.clone(), label.clone()
            self.seen += 1
            if len(self.examples) < self.capacity:
                self.examples.append(example)
            else:
                slot = int(torch.randint(self.seen, ()))
                if slot < self.capacity:  # with probability capacity / seen
                    self.examples[slot] = example

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        rows = torch.randperm(len(self.examples))[:count].tolist()
        images = [self.examples[row][0] for row in rows]
        labels = [self.examples[row][1] for row in rows]
        return torch.stack(images), torch.stack(labels)


class Replay(nn.Module):
    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        super().__init__()
        self.config = config = Config(shape, classes, **changes)
        self.network = Network(config).to(config.device)
        self.optimiser = torch.optim.SGD(self.parameters(), config.learning_rate)
        self.buffer = Reservoir(config.buffer_size)

    def observe(self, x: Tensor, y: Tensor) -> None:
        """Learn from one batch of the stream."""
        x, y = x.to(self.config.device), y.to(self.config.device)

        # Step 1: put some stored images beside the new ones.
        images, labels = x, y
        if self.buffer.examples and self.config.replayed:
            old_x, old_y = self.buffer.sample(self.config.replayed)
            images = torch.cat([x, old_x])
            labels = torch.cat([y, old_y])

        # Step 2: take one step of gradient descent on them all.
        self.train()
        loss = F.cross_entropy(self.network(images), labels)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

        # Step 3: offer the new images to the buffer.
        self.buffer.add(x, y)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        logits = self.network(x.to(self.config.device))  # N×classes
        return logits.argmax(dim=1).to(x.device)
