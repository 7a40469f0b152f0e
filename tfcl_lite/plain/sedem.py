"""SEDEM (Ye and Bors, ICCV 2023), as printed. Equation numbers are the paper's.

Images are N×C×H×W, with floats from 0 to 1. There are k frozen experts and D features.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Adam


@dataclass
class Config:
    shape: tuple[int, ...]  # of one image: channels, height, width
    classes: int
    beta: float = 0.8  # β in Eq. 1
    buffer_size: int = 200
    check_every: int = 2  # batches between tests of Eq. 1
    features: int = 512  # D
    code: int = 16  # the width of a VAE's bottleneck
    minibatch: int = 32
    extractor_rate: float = 1e-5
    learning_rate: float = 1e-2  # of the classifier and the mask
    vae_rate: float = 3e-3
    vae_updates: int = 3  # for each batch
    device: str | torch.device = "cpu"


class Extractor(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.layer = nn.Linear(math.prod(config.shape), config.features)

    def forward(self, x: Tensor) -> Tensor:
        z = self.layer(x.flatten(1)).relu()  # N×D
        return F.layer_norm(z, z.shape[1:])  # so that all experts work on one scale


def agreement(logits: Tensor, other_logits: Tensor) -> float:
    same_answer = logits.argmax(dim=1) == other_logits.argmax(dim=1)
    return same_answer.sum().item() / len(same_answer)  # Eq. 2


def novelty(frozen_logits: list[Tensor], y: Tensor) -> Tensor:
    losses = [F.cross_entropy(logits, y, reduction="none") for logits in frozen_logits]
    return torch.stack(losses).mean(dim=0)  # N scores, Eq. 3


class Classifier(nn.Module):
    """One linear layer on an expert's features, and on a blend of older experts'."""

    def __init__(self, config: Config, k: int) -> None:
        super().__init__()
        self.mask_logits = nn.Parameter(torch.zeros(k))
        inputs = 2 * config.features if k else config.features
        self.layer = nn.Linear(inputs, config.classes)

    def forward(self, own: Tensor, older: list[Tensor]) -> Tensor:
        if not older:
            return self.layer(own)
        mask = self.mask_logits.softmax(dim=0)  # the knowledge mask, Eq. 5
        borrowed = (mask[:, None, None] * torch.stack(older)).sum(dim=0)  # N×D
        return self.layer(torch.cat([borrowed, own], dim=1))  # N×classes


def two_layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 200), nn.ReLU(), nn.Linear(200, outputs))


class VAE(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.encoder = two_layers(config.features, 2 * config.code)
        self.decoder = two_layers(config.code, config.features)

    def forward(self, z: Tensor) -> Tensor:
        """The evidence lower bound (ELBO) of each row of features, up to a constant."""
        mean, log_variance = self.encoder(z).chunk(2, dim=1)  # each N×code
        variance = log_variance.exp()
        code = mean  # at test time, so that an image always gets the same score
        if self.training:  # sample it, by the reparameterisation trick
            code = mean + variance.sqrt() * torch.randn_like(mean)
        error = (self.decoder(code) - z).square().sum(dim=1)
        divergence = (mean.square() + variance - log_variance - 1).sum(dim=1) / 2
        return -error - divergence  # N bounds, Eq. 6


class Expert(nn.Module):
    def __init__(self, config: Config, extractor: nn.Module, k: int) -> None:
        super().__init__()
        self.extractor = extractor
        self.classifier = Classifier(config, k)
        self.vae = VAE(config)


def descend(optimiser: Adam, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


class SEDEM(nn.Module):
    buffer_x: Tensor  # the stored images
    buffer_y: Tensor  # and their labels

    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        super().__init__()
        self.config = Config(shape, classes, **changes)
        self.experts: Any = nn.ModuleList()  # all but the last are frozen
        self.batches = 0
        self.births: list[int] = []  # the batches at which it grew
        self.signals: dict[int, float] = {}  # the left side of Eq. 1, by batch
        self.grow()

    def observe(self, x: Tensor, y: Tensor) -> None:
        """Algorithm 1, for one batch of the stream."""
        # Step 1: add the batch to the buffer, and keep the most novel images.
        self.eval()  # which fixes any dropout and batch norm in the frozen experts
        self.remember(x.to(self.config.device), y.to(self.config.device))

        # Step 2: train the newest expert, and nothing else.
        self.fit(self.experts[-1].train())
        self.eval()

        # Step 3: grow if it disagrees with every frozen expert about the buffer.
        due = (self.batches + 1) % self.config.check_every == 0
        if due and len(self.buffer_y) == self.config.buffer_size:
            self.signals[self.batches] = signal = self.signal()
            if signal <= self.config.beta:  # Eq. 1
                self.births.append(self.batches)
                self.grow()
        self.batches += 1

    def logits(self, x: Tensor) -> list[Tensor]:
        """Each expert's class scores, oldest first."""
        z = [expert.extractor(x) for expert in self.experts]  # each N×D
        return [expert.classifier(z[k], z[:k]) for k, expert in enumerate(self.experts)]

    @torch.no_grad()
    def remember(self, x: Tensor, y: Tensor) -> None:
        x, y = torch.cat([self.buffer_x, x]), torch.cat([self.buffer_y, y])
        scores = torch.arange(len(y), device=y.device)  # at first, the newest stay
        if len(self.experts) > 1 and len(y) > self.config.buffer_size:
            scores = novelty(self.logits(x)[:-1], y)
        kept = scores.argsort()[-self.config.buffer_size :]  # Eq. 4
        self.buffer_x, self.buffer_y = x[kept], y[kept]

    def fit(self, expert: Any) -> None:
        x, y = self.sample()
        descend(self.optimiser, F.cross_entropy(self.logits(x)[-1], y))  # Eq. 8
        for _ in range(self.config.vae_updates):
            x, _ = self.sample()
            z = expert.extractor(x).detach()
            descend(self.vae_optimiser, -expert.vae(z).mean())  # Eq. 9

    def sample(self) -> tuple[Tensor, Tensor]:
        rows = torch.randperm(len(self.buffer_y))[: self.config.minibatch]
        return self.buffer_x[rows], self.buffer_y[rows]

    @torch.no_grad()
    def signal(self) -> float:
        *frozen, current = self.logits(self.buffer_x)
        agreements = [agreement(logits, current) for logits in frozen]
        return max(agreements, default=-math.inf)  # with none frozen, it always grows

    def grow(self) -> None:
        self.requires_grad_(False)
        config = self.config
        expert = Expert(config, self.new_extractor(), k=len(self.experts))
        self.experts.append(expert.to(config.device).eval())
        slow = {"params": expert.extractor.parameters(), "lr": config.extractor_rate}
        fast = {"params": expert.classifier.parameters(), "lr": config.learning_rate}
        self.optimiser = Adam([slow, fast], fused=True)
        self.vae_optimiser = Adam(expert.vae.parameters(), config.vae_rate, fused=True)
        self.buffer_x = torch.empty(0, *config.shape, device=config.device)
        self.buffer_y = torch.empty(0, dtype=torch.long, device=config.device)

    def new_extractor(self) -> nn.Module:
        return Extractor(self.config)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        images = x.to(self.config.device)
        bounds = [expert.vae(expert.extractor(images)) for expert in self.experts]
        chosen = torch.stack(bounds).argmax(dim=0)  # an expert for each image, Eq. 7
        labels = torch.stack(self.logits(images)).argmax(dim=2)  # experts×N
        return labels.gather(0, chosen[None])[0].to(x.device)
