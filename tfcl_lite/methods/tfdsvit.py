"""The Task-Free Dynamic Sparse Vision Transformer (Ye and Bors, AAAI 2024).

An expert has m attention blocks and u submodels. Algorithm 1 is `Growing.learn`, and the energy
test is `parts.expansion.Energy`. Shapes: N images, T patches of P numbers, embeddings of d numbers,
k frozen experts.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from tfcl_lite.data import Spec
from tfcl_lite.methods.growing import Growing, PaperSettings
from tfcl_lite.methods.patch_lda import PATCHES
from tfcl_lite.methods.values import FLIP, PROTOCOL, when
from tfcl_lite.parts import MEMORIES, RULES, SELECTORS, ExpansionRule, Memory, Selector, trunk
from tfcl_lite.parts.attention import AttentionBlocks, gumbel_softmax, join, to_patches
from tfcl_lite.parts.networks import centre, dense
from tfcl_lite.parts.settings import choice, number, switch

STEM_CHANNELS = 8


@dataclass(frozen=True)
class TFDSViTSettings(PaperSettings):
    memory: str | Memory = choice("fifo", MEMORIES, own=Memory)
    expansion: str | ExpansionRule = choice("energy", RULES, own=ExpansionRule)
    selector: str | Selector = choice("autoencoder", SELECTORS, own=Selector)
    extractor: str = choice("pixels", ("pixels", "trunk"))  # what the attention blocks read
    patch: int = number(7, 1, needs="extractor=pixels")  # G
    embedding: int = number(100, 1)  # p and d
    blocks: int = number(6, 1)  # m
    submodels: int = number(2, 1)  # u
    hidden: int = number(100, 1)  # the MLP's first layer
    second_hidden: int = number(0)  # and its second; 0 for none
    temperature: float = number(0.5, 1e-3, needs="transfer=True")  # T in Eq. 6
    stem: bool = switch(False, needs="extractor=pixels")  # two convolutions before the patches
    shortcut: bool = switch(False, needs="extractor=trunk")  # from the trunk to the classifier

    def check(self) -> None:
        if self.blocks % self.submodels:
            raise ValueError(
                f"blocks={self.blocks} cannot be shared equally by submodels={self.submodels}"
            )


def per_pixel(gamma: float) -> Callable[[Spec, Any], float]:
    """Energy is summed over pixels, so a threshold must grow with the image."""
    return lambda spec, _: round(gamma * math.prod(spec.shape), 1)


# The sizes are the paper's, and "authors" is its released code. Validation data chose the rest.
AS_PRINTED = [
    *(PROTOCOL, FLIP, *PATCHES),
    when("", gamma=per_pixel(0.0434), learning_rate=5e-4),
    when("photos", patch=8, hidden=500, second_hidden=200, learning_rate=3e-4),
    when("photos", selector_updates=2, selector_learning_rate=1e-3),
    when("large", stem=True, patch=lambda spec, _: math.ceil(max(spec.shape[1:]) / 16)),
    when("long", gamma=per_pixel(0.031), check_every=8),
    when("long", train_every=8, selector_updates=8, minibatch=64),
    when("cifar100|mini-imagenet", gamma=per_pixel(0.022)),
    when("mnist", gamma=per_pixel(26 / 784), check_every=4, learning_rate=5e-4),
    when("mnist", train_every=4, selector_updates=6, minibatch=48, selector_learning_rate=2e-3),
    when("budget=slider", embedding=16, hidden=32, second_hidden=0, selector_hidden=48),
    when("budget=slider", train_every=4, updates=3, selector_updates=4, minibatch=32),
    when("budget=slider", learning_rate=3e-3, selector_learning_rate=1e-2),
    when("budget=slider", gamma=per_pixel(0.0587), check_every=4),
    when("budget=authors", train_every=1, updates=930, selector_updates=930, minibatch=64),
    when("budget=authors", learning_rate=1e-4, selector_learning_rate=1e-4, check_every=1),
    when("budget=authors photos", train_every=5, updates=200, selector_updates=200),
    when("budget=authors photos", augment=True, check_every=5),
    when("budget=authors mnist", gamma=per_pixel(18 / 784)),
    when("budget=authors cifar10", gamma=per_pixel(114 / 3072)),
    when("budget=authors cifar100", gamma=per_pixel(40 / 3072)),
]
REPAIRED = "budget=default photos|long"  # as chapter 12 builds it
REPAIRS = [
    when(REPAIRED, selector="trunk-autoencoder", selector_hidden=0),
    when(REPAIRED, scaled_gamma=True, gamma=1.1, check_every=1),
    when(REPAIRED, selector_latent=lambda _, s: min(200, max(1, s.buffer_size // 10))),
    when(REPAIRED, extractor="trunk", embedding=16, hidden=64, second_hidden=0, shortcut=True),
    when(REPAIRED, train_every=8, minibatch=64, learning_rate=1e-3, max_experts=100),
    when(REPAIRED, final_updates=lambda _, s: max(50, s.buffer_size // 8)),
    when(f"{REPAIRED} long", mirror=lambda spec, _: spec.mirror),
    when(f"{REPAIRED} short", train_every=2),
    when(f"{REPAIRED} few", check_from=0.2, gamma=1.0, final_updates=50),
]


class Submodel(nn.Module):
    """An MLP and a sub-classifier (Eq. 4), with the m/u blocks that its sparse mask leaves on.

    Eq. 5 multiplies the expert's other blocks by zero, so they are not computed here.
    """

    def __init__(self, spec: Spec, settings: TFDSViTSettings, index: int) -> None:
        super().__init__()
        older_experts, place = divmod(index, settings.submodels)
        self.stem = nn.Sequential()  # an expert's first submodel trains it; the others reuse it
        patches, numbers = trunk.PLACES, trunk.CHANNELS  # T and P
        if settings.extractor == "pixels":
            channels, height, width = spec.shape
            if settings.stem:
                if place == 0:
                    self.stem.extend([nn.Conv2d(channels, 16, 3, stride=2, padding=1), nn.ReLU()])
                    self.stem.append(nn.Conv2d(16, STEM_CHANNELS, 3, stride=2, padding=1))
                channels, height, width = STEM_CHANNELS, math.ceil(height / 4), math.ceil(width / 4)
            patches = math.ceil(height / settings.patch) * math.ceil(width / settings.patch)
            numbers = channels * settings.patch**2
        blocks = settings.blocks // settings.submodels
        self.blocks = AttentionBlocks(blocks, numbers, settings.embedding)

        self.transfer_logits = None  # log W_A in Eq. 6: one per block of each older expert
        if settings.transfer and older_experts:
            self.transfer_logits = nn.Parameter(torch.zeros(older_experts * settings.blocks))
            blocks += settings.blocks
        hidden = [size for size in (settings.hidden, settings.second_hidden) if size]
        self.mlp = dense([patches * blocks * settings.embedding, *hidden]).append(nn.ReLU())
        shortcut = trunk.WIDTH if settings.extractor == "trunk" and settings.shortcut else 0
        self.classifier = nn.Linear(hidden[-1] + shortcut, spec.num_classes)


class TFDSViT(Growing):
    """`experts` lists the submodels in order of birth. Each run of u of them is one expert."""

    settings_type = TFDSViTSettings
    VALUES = [*AS_PRINTED, *REPAIRS]
    from_a_paper = True
    prediction_batch = 200
    _joined: tuple[int, AttentionBlocks] | None = None  # see `older_blocks`

    def new_expert(self) -> Submodel:
        return Submodel(self.spec, self.settings, len(self.experts))  # Eq. 13 is its `divmod`

    def count_experts(self) -> tuple[int, int]:
        return math.ceil(len(self.experts) / self.settings.submodels), len(self.experts)

    def forward(
        self,
        images: Tensor,
        expert: int,
        past: Tensor | None = None,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        return self.experts[expert].classifier(self.represent(images, expert, past, generator))

    def features(self, x: Tensor, expert: int) -> Tensor:
        return self.represent(self.expert_inputs(x), expert)

    def represent(
        self,
        images: Tensor,
        index: int,
        past: Tensor | None = None,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Eq. 9, up to the sub-classifier."""
        submodel = self.experts[index]
        outputs = submodel.blocks(self.patches(images, index))  # Eq. 1–5, N×T×(m/u)×d
        if submodel.transfer_logits is not None:
            weights = gumbel_softmax(submodel.transfer_logits, self.settings.temperature, generator)
            borrowed = self.borrow(images, index, weights, past)
            outputs = torch.cat([outputs, borrowed], dim=2)
        features = submodel.mlp(outputs.flatten(1))
        if self.reads_trunk and self.settings.shortcut:
            return torch.cat([features, images], dim=1)
        return features

    def patches(self, images: Tensor, index: int) -> Tensor:
        """The patches that a submodel sees, N×T×P. The trunk's are its places."""
        if self.reads_trunk:
            return images.unflatten(1, (trunk.CHANNELS, trunk.PLACES)).mT
        first_of_expert = self.experts[index - index % self.settings.submodels]
        images = first_of_expert.stem(centre(images))
        return to_patches(images, self.settings.patch)

    def borrow(self, images: Tensor, index: int, weights: Tensor, past: Tensor | None) -> Tensor:
        """Eq. 7–8 and their sum Ŝ, N×T×m×d: the older experts' blocks, weighted."""
        m, u = self.settings.blocks, self.settings.submodels
        k = index // u
        weights = weights.view(k, m).T  # m×k
        if self.reads_trunk:
            stored: Any = self.recall(images, index) if past is None else past  # N×m×k×T×d
            summed = weights[:, None] @ stored.flatten(3)  # N×m×1×(T·d)
            return summed.view(len(images), m, trunk.PLACES, -1).transpose(1, 2)
        if past is None:  # one submodel at a time, since a stem gives each expert its own patches
            each = [self.experts[i].blocks(self.patches(images, i)) for i in range(k * u)]
            outputs = torch.cat(each, dim=2).unflatten(2, (k, m)).transpose(2, 3)
        else:
            outputs = self.older_blocks(k)(self.patches(images, index), past).unflatten(2, (m, k))
        return torch.einsum("mk,ntmkd->ntmd", weights, outputs)

    def recall(self, images: Tensor, expert: int) -> Tensor | None:
        """The older experts' outputs, N×m×k×T×d. On pixels, their far smaller attention maps."""
        k = expert // self.settings.submodels
        if not k or not self.settings.transfer:
            return None
        if self.reads_trunk:
            outputs = self.older_blocks(k)(self.patches(images, expert))  # N×T×(m·k)×d
            return outputs.transpose(1, 2).unflatten(1, (-1, k))
        if self.settings.stem:
            return None
        return self.older_blocks(k).maps(self.patches(images, expert))

    def older_blocks(self, k: int) -> AttentionBlocks:
        """The m·k blocks of the k oldest experts, as one group. The latest one made is kept."""
        if self._joined is None or self._joined[0] != k:
            submodels = islice(self.experts, k * self.settings.submodels)
            self._joined = k, join([submodel.blocks for submodel in submodels], k)
        return self._joined[1]

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self._joined = None
