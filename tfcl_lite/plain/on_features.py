"""TFDSViT and SEDEM on the features of a frozen, pretrained network.

They have the calls of the classes that they extend. Features are floats, N×C×H×W: a
map of H×W tokens of C numbers each. An embedding has H = W = 1.
"""

import copy
import math
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Adam

from tfcl_lite.plain.sedem import SEDEM, Extractor
from tfcl_lite.plain.tfdsvit import TFDSViT, descend


@torch.no_grad()
def feature_map(vit: Any, images: Tensor) -> Tensor:
    """Photographs as bytes, N×3×H×W, to N×C×4×4, by a vision transformer from timm."""
    weight = vit.pos_embed  # it has the network's device and precision
    x = images.to(weight.device) / 255
    x = F.interpolate(x, vit.patch_embed.img_size, mode="bicubic", antialias=True)
    mean = x.new_tensor(vit.pretrained_cfg["mean"])[:, None, None]
    std = x.new_tensor(vit.pretrained_cfg["std"])[:, None, None]
    x = (x.clamp(0, 1) - mean) / std

    tokens = vit.forward_features(x.to(weight.dtype))  # N×(1 + patches)×C
    class_token = tokens[:, 0, :, None, None]  # N×C×1×1
    grid = tokens[:, 1:].mT.unflatten(2, vit.patch_embed.grid_size)  # N×C×8×8
    return F.adaptive_avg_pool2d(grid, 4) + class_token


def normalise(x: Tensor) -> Tensor:
    """Layer normalisation of each token, so that the features' scale is immaterial."""
    tokens = x.detach().float().movedim(1, -1)  # N×H×W×C
    return F.layer_norm(tokens, tokens.shape[-1:]).movedim(-1, 1)


def mean_token(x: Tensor) -> Tensor:
    return x.mean(dim=(2, 3), keepdim=True)  # N×C×1×1


class LinearAutoencoder(nn.Module):
    """An autoencoder of the mean token, which is solved and never trained."""

    def __init__(self, channels: int, code: int) -> None:
        super().__init__()
        code = min(code, channels // 2)  # a code as wide as the input copies anything
        self.mean = nn.Buffer(torch.zeros(channels))
        self.axes = nn.Buffer(torch.zeros(code, channels))
        self.solved = False

    def solve(self, x: Tensor) -> None:
        """The best linear code holds the principal components."""
        z = mean_token(x).flatten(1)  # N×C
        self.mean.copy_(z.mean(dim=0))
        directions = torch.linalg.svd(z - self.mean, full_matrices=False).Vh
        count = min(len(self.axes), len(z) - 1)  # N points span only N − 1 directions
        self.axes.zero_()
        self.axes[:count] = directions[:count]
        self.solved = True

    def forward(self, x: Tensor) -> Tensor:
        if not self.solved:
            return x.new_full((len(x),), math.inf)  # nothing is familiar yet
        centred = mean_token(x).flatten(1) - self.mean  # N×C
        reconstruction = centred @ self.axes.T @ self.axes
        return (reconstruction - centred).square().sum(dim=1)  # N energies, Eq. 11


class FeatureTFDSViT(TFDSViT):
    form = "adapted to features"

    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        # Change 1: each token is a patch, and the networks are narrow.
        sizes = {"patch": 1, "embedding": 16, "blocks": 4, "hidden": 64, "code": 32}
        defaults = sizes | {"gamma": 1.15, "learning_rate": 2e-3}
        super().__init__(shape, classes, **(defaults | changes))
        self.window = min(100, math.ceil(self.config.buffer_size / 4))  # images
        self.newest = torch.empty(0, shape[0], 1, 1, device=self.config.device)
        self.usual_energies: list[float] = []  # one for each frozen autoencoder

    def observe(self, x: Tensor, y: Tensor) -> None:
        x = normalise(x.to(self.config.device))
        self.newest = torch.cat([self.newest, mean_token(x)])[-self.window :]
        super().observe(x, y)

    def fit(self, submodel: nn.Module, autoencoder: nn.Module) -> None:
        # Change 2: only the submodel takes steps, 20 or so while the buffer turns over.
        if self.batches % math.ceil(self.config.buffer_size / 200) == 0:
            x, y = self.sample()
            descend(self.optimiser, F.cross_entropy(submodel(x), y))  # Eq. 10

    def signal(self, x: Tensor) -> float:
        # Change 3: Eq. 12 reads the newest images, in units of the usual energy.
        frozen = zip(self.autoencoders, self.usual_energies, strict=False)
        ratios = [each(self.newest).mean().item() / usual for each, usual in frozen]
        return min(ratios, default=math.inf)

    def freeze(self, autoencoder: LinearAutoencoder) -> None:
        # Change 4: the autoencoder is solved, without the images that caused the birth.
        x = self.stored_tokens()[: -self.window]
        held_out = torch.arange(len(x), device=x.device) % 5 == 0
        autoencoder.solve(x[~held_out])
        usual_energy = autoencoder(x[held_out]).mean().item()
        self.usual_energies.append(max(usual_energy, 1e-6))
        autoencoder.solve(x)

    def stored_tokens(self) -> Tensor:
        return mean_token(torch.stack([features for features, _ in self.buffer]))

    def grow(self) -> None:
        if self.buffer:
            self.freeze(self.autoencoders[-1])
        self.requires_grad_(False)
        config = self.config
        submodel = self.new_submodel().to(config.device)
        autoencoder = LinearAutoencoder(config.shape[0], config.code).to(config.device)
        self.submodels.append(submodel.eval())
        self.autoencoders.append(autoencoder)
        self.optimiser = Adam(submodel.parameters(), config.learning_rate, fused=True)
        self.buffer.clear()

    def predict(self, x: Tensor) -> Tensor:
        model = copy.deepcopy(self)  # so that predicting changes nothing
        if self.buffer:
            model.autoencoders[-1].solve(self.stored_tokens())
        return TFDSViT.predict(model, normalise(x))


class FeatureSEDEM(SEDEM):
    form = "adapted to features"

    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        sizes = {"features": 128, "code": 32, "check_every": 10}
        training = {"extractor_rate": 1e-3, "learning_rate": 1e-3, "vae_updates": 0}
        defaults = sizes | training | {"beta": 0.05}
        super().__init__(shape, classes, **(defaults | changes))
        self.waiting: list[tuple[Tensor, Tensor]] = []  # batches not yet in the buffer

    def new_extractor(self) -> nn.Module:
        # Change 1: an extractor reads the mean token.
        channels = self.config.shape[0]
        return Extractor(replace(self.config, shape=(channels, 1, 1)))

    def remember(self, x: Tensor, y: Tensor) -> None:
        # Change 2: Eq. 3 and 4 wait until a tenth of a buffer has arrived.
        self.waiting.append((mean_token(normalise(x)), y.clone()))
        tokens, labels = zip(*self.waiting, strict=True)
        if sum(map(len, labels)) >= self.config.buffer_size / 10:
            super().remember(torch.cat(tokens), torch.cat(labels))
            self.waiting.clear()

    def fit(self, expert: Any) -> None:
        # Change 3: it takes 20 steps or so while the buffer turns over ...
        due = self.batches % math.ceil(self.config.buffer_size / 200) == 0
        if due and len(self.buffer_y):
            super().fit(expert)

    def grow(self) -> None:
        if self.experts:
            expert = self.experts[-1].train()
            for _ in range(40):  # ... and 40 more before it is frozen.
                super().fit(expert)
            expert.eval().autoencoder.solve(self.buffer_x)
        super().grow()

        # Change 4: a linear autoencoder of the mean token takes the place of the VAE.
        channels, device = self.config.shape[0], self.config.device
        expert = self.experts[-1]
        del expert.vae
        expert.autoencoder = LinearAutoencoder(channels, self.config.code).to(device)
        self.buffer_x = torch.empty(0, channels, 1, 1, device=device)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        autoencoders = copy.deepcopy([expert.autoencoder for expert in self.experts])
        if len(self.buffer_x):
            autoencoders[-1].solve(self.buffer_x)
        tokens = mean_token(normalise(x.to(self.config.device)))
        energies = torch.stack([autoencoder(tokens) for autoencoder in autoencoders])
        chosen = energies.argmin(dim=0)  # an expert for each image, Eq. 7
        labels = torch.stack(self.logits(tokens)).argmax(dim=2)  # experts×N
        return labels.gather(0, chosen[None])[0].to(x.device)
