"""TFDSViT (Ye and Bors, AAAI 2024), as printed. Equation numbers are the paper's.

Images are N×C×H×W, with floats from 0 to 1. Each becomes T patches of P numbers.
"""

import math
from collections import deque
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
    gamma: float = 34.0  # γ in Eq. 12. This value suits 28×28 digits.
    buffer_size: int = 200
    patch: int = 7  # G, the side of a patch
    embedding: int = 100  # d
    blocks: int = 6  # m, in each expert
    submodels: int = 2  # u, in each expert
    hidden: int = 100
    temperature: float = 0.5  # in Eq. 6
    code: int = 16  # the width of an autoencoder's bottleneck
    minibatch: int = 32
    learning_rate: float = 5e-4
    ae_rate: float = 3e-3  # the autoencoder's learning rate
    ae_updates: int = 3  # for each batch
    device: str | torch.device = "cpu"


def to_patches(x: Tensor, side: int) -> Tensor:
    height, width = x.shape[2:]
    x = F.pad(x, (0, -width % side, 0, -height % side))  # up to whole patches
    return F.unfold(x, side, stride=side).mT  # N×T×P


class AttentionBlock(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        P, d = config.shape[0] * config.patch**2, config.embedding
        self.W_p = nn.Parameter(torch.randn(P, d) / math.sqrt(P))
        self.W_Q = nn.Parameter(torch.randn(d, d) / math.sqrt(d))
        self.W_K = nn.Parameter(self.W_Q.detach().clone())  # so like attends to like
        self.W_V = nn.Parameter(torch.randn(d, d) / math.sqrt(d))

    def forward(self, patches: Tensor) -> Tensor:
        x_p = patches @ self.W_p  # N×T×d, Eq. 1
        Q, K, V = x_p @ self.W_Q, x_p @ self.W_K, x_p @ self.W_V
        scores = Q @ K.mT / math.sqrt(K.shape[-1])  # N×T×T
        return scores.softmax(dim=-1) @ V  # N×T×d, Eq. 2


def gumbel_softmax(logits: Tensor, temperature: float, noisy: bool) -> Tensor:
    if noisy:
        uniform = torch.rand_like(logits).clamp(min=1e-20)
        logits = logits - torch.log(-torch.log(uniform))  # add Gumbel noise
    return (logits / temperature).softmax(dim=-1)  # Eq. 6


class Submodel(nn.Module):
    """A classifier on its own attention blocks, and on those of older experts."""

    def __init__(self, config: Config, own: list, older: list) -> None:
        super().__init__()
        self.config = config
        self.blocks = nn.ModuleList(own)  # those that its sparse mask leaves on
        self.older = older  # in a plain list, so that training does not reach them
        self.log_W_A = nn.Parameter(torch.zeros(len(older)))
        T = to_patches(torch.zeros(1, *config.shape), config.patch).shape[1]
        blocks_read = len(own) + (config.blocks if older else 0)
        self.mlp = nn.Linear(T * blocks_read * config.embedding, config.hidden)
        self.classifier = nn.Linear(config.hidden, config.classes)

    def borrow(self, patches: Tensor) -> Tensor:
        """Knowledge transfer attention (KTA)."""
        weights = gumbel_softmax(self.log_W_A, self.config.temperature, self.training)
        S = torch.stack([block(patches) for block in self.older], dim=2)  # N×T×(k·m)×d
        S = S * weights[:, None]  # Eq. 7
        S = S.unflatten(2, (-1, self.config.blocks))  # N×T×k×m×d, Eq. 8
        return S.sum(dim=2)  # N×T×m×d

    def forward(self, x: Tensor) -> Tensor:
        patches = to_patches(x, self.config.patch)
        S = torch.stack([block(patches) for block in self.blocks], dim=2)  # Eq. 3
        if self.older:
            S = torch.cat([S, self.borrow(patches)], dim=2)
        hidden = self.mlp(S.flatten(1)).relu()
        return self.classifier(hidden)  # N×classes, Eq. 4 and 9


def two_layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 200), nn.ReLU(), nn.Linear(200, outputs))


class Autoencoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.encoder = two_layers(math.prod(config.shape), config.code)
        self.decoder = two_layers(config.code, math.prod(config.shape))

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.flatten(1)
        reconstruction = self.decoder(self.encoder(pixels))
        return (reconstruction - pixels).square().sum(dim=1)  # N energies, Eq. 11


def descend(optimiser: Adam, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


class TFDSViT(nn.Module):
    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        super().__init__()
        self.config = Config(shape, classes, **changes)
        self.submodels: Any = nn.ModuleList()  # each run of u of them is one expert
        self.autoencoders: Any = nn.ModuleList()  # one for each submodel
        self.buffer: deque = deque(maxlen=self.config.buffer_size)  # (image, label)
        self.batches = 0
        self.births: list[int] = []  # the batches at which it grew
        self.signals: dict[int, float] = {}  # the left side of Eq. 12, by batch
        self.grow()

    def observe(self, x: Tensor, y: Tensor) -> None:
        """Algorithm 1, for one batch of the stream."""
        # Step 1: store the batch. A full buffer drops its oldest images.
        x, y = x.to(self.config.device), y.to(self.config.device)
        self.buffer.extend(zip(x.clone(), y.clone(), strict=True))

        # Step 2: train the newest submodel and its autoencoder, and nothing else.
        self.eval()  # which fixes any dropout and batch norm in the frozen ones
        self.fit(self.submodels[-1].train(), self.autoencoders[-1].train())
        self.eval()

        # Step 3: grow if no frozen autoencoder finds the batch familiar.
        if len(self.buffer) == self.config.buffer_size:
            self.signals[self.batches] = signal = self.signal(x)
            if signal >= self.config.gamma:  # Eq. 12
                self.births.append(self.batches)
                self.grow()
        self.batches += 1

    def fit(self, submodel: nn.Module, autoencoder: nn.Module) -> None:
        x, y = self.sample()
        descend(self.optimiser, F.cross_entropy(submodel(x), y))  # Eq. 10
        for _ in range(self.config.ae_updates):
            x, _ = self.sample()
            descend(self.ae_optimiser, autoencoder(x).mean())  # Eq. 11

    def sample(self) -> tuple[Tensor, Tensor]:
        rows = torch.randperm(len(self.buffer))[: self.config.minibatch].tolist()
        images, labels = zip(*[self.buffer[row] for row in rows], strict=True)
        return torch.stack(images), torch.stack(labels)

    @torch.no_grad()
    def signal(self, x: Tensor) -> float:
        energies = [frozen(x).mean().item() for frozen in self.autoencoders[:-1]]
        return min(energies, default=math.inf)  # with none frozen, all is unfamiliar

    def grow(self) -> None:
        self.requires_grad_(False)
        config = self.config
        submodel = self.new_submodel().to(config.device)
        autoencoder = Autoencoder(config).to(config.device)
        self.submodels.append(submodel.eval())
        self.autoencoders.append(autoencoder.eval())
        self.optimiser = Adam(submodel.parameters(), config.learning_rate, fused=True)
        self.ae_optimiser = Adam(autoencoder.parameters(), config.ae_rate, fused=True)
        self.buffer.clear()

    def new_submodel(self) -> nn.Module:
        m, u = self.config.blocks, self.config.submodels
        k, t = divmod(len(self.submodels), u)  # Eq. 13: k full experts, t in the next
        unmasked = range(t * m // u, (t + 1) * m // u)  # Eq. 5
        own = [self.new_block() for _ in unmasked]
        frozen = [block for submodel in self.submodels for block in submodel.blocks]
        return Submodel(self.config, own, older=frozen[: k * m])

    def new_block(self) -> nn.Module:
        return AttentionBlock(self.config)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        images = x.to(self.config.device)
        energies = torch.stack([each(images) for each in self.autoencoders], dim=1)
        chosen = energies.argmin(dim=1)  # the submodel that answers for each image
        labels = torch.empty_like(chosen)
        for index in chosen.unique().tolist():
            mine = chosen == index
            labels[mine] = self.submodels[index](images[mine]).argmax(dim=1)
        return labels.to(x.device)
