"""TFDSViT's patches and self-attention blocks (Eq. 1–3), and its Gumbel-softmax (Eq. 6).

Shapes: N images, T patches of P numbers each, B blocks, embeddings of d numbers.
"""

import copy
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tfcl_lite.parts.graphs import drawn


def to_patches(images: Tensor, side: int) -> Tensor:
    """N×C×H×W to N×T×P. Zeros fill out a side that the patch does not divide."""
    height, width = images.shape[2:]
    padded = F.pad(images, (0, -width % side, 0, -height % side))
    tiles = padded.unfold(2, side, side).unfold(3, side, side)  # N×C×rows×columns×side×side
    return tiles.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)


class AttentionBlocks(nn.Module):
    """B self-attention blocks side by side, each with its own projection, Q, K and V."""

    def __init__(self, blocks: int, patch_numbers: int, embedding: int) -> None:
        super().__init__()

        def matrices(rows: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(blocks, rows, embedding) / rows**0.5)

        self.projection = matrices(patch_numbers)  # W_p, B×P×d
        self.query = matrices(embedding)  # W_Q, B×d×d
        # With no position embedding and no residual path, even attention would make every output
        # the same mean patch. Starting W_K at W_Q makes patches attend to ones like themselves.
        self.key = nn.Parameter(self.query.detach().clone())
        self.value = matrices(embedding)

    def forward(self, patches: Tensor, maps: Tensor | None = None) -> Tensor:
        """N×T×P to the outputs S of all blocks, N×T×B×d (Eq. 1–3).

        Frozen blocks may be handed what `self.maps(patches)` gave earlier.
        """
        if maps is None:
            q, k, v = self.project(patches, self.query, self.key, self.value)
            attention = self.attention(q, k)
        else:
            (v,) = self.project(patches, self.value)
            attention = maps.permute(2, 0, 1, 3)
        outputs = attention @ v  # B×N×T×d
        return outputs.permute(1, 2, 0, 3)

    def maps(self, patches: Tensor) -> Tensor:
        """How much each patch attends to each other in each block, N×T×B×T."""
        q, k = self.project(patches, self.query, self.key)
        return self.attention(q, k).permute(1, 2, 0, 3)

    def attention(self, q: Tensor, k: Tensor) -> Tensor:
        """The softmax of Eq. 2: queries and keys, B×N×T×d, to B×N×T×T."""
        scores = q @ k.mT / q.shape[-1] ** 0.5
        return scores.softmax(dim=-1)

    def project(self, patches: Tensor, *matrices: Tensor) -> list[Tensor]:
        """X·W_p·W for each matrix W, B×N×T×d. The product is taken in the cheaper order."""
        _, numbers, embedding = self.projection.shape  # P and d
        rows = patches.flatten(0, 1)  # (N·T)×P
        if len(matrices) * numbers <= numbers + len(matrices) * embedding:
            products = [rows @ (self.projection @ matrix) for matrix in matrices]
        else:
            embedded = rows @ self.projection  # B×(N·T)×d
            products = [embedded @ matrix for matrix in matrices]
        return [product.unflatten(1, patches.shape[:2]) for product in products]


@torch.no_grad()
def join(groups: Sequence[AttentionBlocks], experts: int) -> AttentionBlocks:
    """A frozen copy of so many experts' blocks as one group, so that one call computes them all.

    It holds the first block of every expert, then the second of every expert, and so on.
    """
    joined = copy.deepcopy(groups[0]).requires_grad_(False)
    for name, weight in joined.named_parameters():
        blocks = torch.cat([getattr(group, name) for group in groups])
        by_expert = blocks.unflatten(0, (experts, -1))
        weight.data = by_expert.transpose(0, 1).flatten(0, 1)
    return joined


def gumbel_softmax(
    logits: Tensor, temperature: float, generator: torch.Generator | None = None
) -> Tensor:
    """Eq. 6, with `logits` standing for log W_A. Without a generator there is no noise."""
    shape = logits.shape

    def gumbel_noise() -> Tensor:
        uniform = torch.rand(shape, generator=generator, device="cpu").clamp(min=1e-20)
        exponential = -uniform.log()
        return -exponential.log()

    if generator is not None:
        logits = logits + drawn(gumbel_noise, logits.device)
    return (logits / temperature).softmax(dim=-1)
