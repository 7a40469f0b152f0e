"""A classifier that cannot forget: fixed patch features, and LDA from their running sums.

The features follow Coates, Lee and Ng (2011), and the classifier Hayes and Kanan (2020).
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tfcl_lite.parts.lda import StreamingLDA
from tfcl_lite.parts.part import Part
from tfcl_lite.parts.settings import Settings, number

SAMPLED_PATCHES = 20_000  # from which the filters are made
KMEANS_STEPS = 8
CONTRAST_FLOOR = 10.0  # added to a patch's variance (in grey levels²), so noise is not magnified
RESPONSE_FLOOR = 1e-3  # added before taking a root, whose slope at zero would magnify rounding
RESPONSES_AT_ONCE = 2**19  # few enough to stay in the processor's cache


@dataclass(frozen=True)
class PatchSettings(Settings):
    patch_image_side: int = number(32, 2)  # images are resized to squares of this side
    patch_warm_up: int = number(500, 1)  # images held back to make the filters from
    patch_filters: int = number(192, 1, SAMPLED_PATCHES)
    patch_width: int = number(6, 2)  # the side of a filter, in pixels
    patch_stride: int = number(2, 1)
    patch_padding: int = number(0)  # pixels added at each edge, by repeating it
    patch_grid: int = number(3, 1)  # responses are averaged over grid×grid regions
    patch_power: float = number(0.5, 0.01, 1)  # to which the averages are raised
    patch_mirror: bool = False  # give an image and its mirror image the same features
    patch_whitening_floor: float = number(0.1, 1e-6)  # a higher one gives smoother filters
    patch_shrinkage: float = number(0.01, 1e-9, 1)

    def check(self) -> None:
        if self.patch_width > self.patch_image_side:
            raise ValueError(
                f"patch_width must be at most patch_image_side, {self.patch_image_side}, "
                f"not {self.patch_width}"
            )


def resized(images: Tensor, side: int) -> Tensor:
    """Scale uint8 images to side×side."""
    if images.shape[2:] == (side, side):
        return images
    scaled = F.interpolate(images.float(), (side, side), mode="bilinear", antialias=True)
    return scaled.round().to(torch.uint8)


def normalised_patches(images: Tensor, settings: PatchSettings) -> Tensor:
    """Cut each of N images into P patches of V values with zero mean and about unit variance."""
    patch, stride = settings.patch_width, settings.patch_stride
    pixels = F.pad(images.float(), [settings.patch_padding] * 4, mode="replicate")
    pixels = pixels.permute(0, 2, 3, 1).contiguous()  # channels last is copied faster below
    windows = pixels.unfold(1, patch, stride).unfold(2, patch, stride)  # N×rows×columns×C×p×p
    patches = windows.permute(0, 1, 2, 4, 5, 3).flatten(3).flatten(1, 2)  # N×P×V
    patches = patches - patches.mean(2, keepdim=True)
    variances = patches.norm(dim=2, keepdim=True).square() / patches.shape[2]
    return patches.mul_((variances + CONTRAST_FLOOR).rsqrt())


def make_filters(images: Tensor, settings: PatchSettings, seed: int) -> Tensor:
    """Find K filters (V×K) by k-means on the whitened patches of some images."""
    generator = torch.Generator().manual_seed(seed)
    patches = normalised_patches(images.cpu(), settings).flatten(0, 1)
    contrast = patches.norm(dim=1) + 1e-6  # a blank patch would make a useless filter
    chosen = torch.multinomial(contrast, SAMPLED_PATCHES, replacement=True, generator=generator)
    patches = patches[chosen]

    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    scales = (variances.clamp(min=0) + settings.patch_whitening_floor).rsqrt()
    whiten = (axes * scales) @ axes.T
    patches = patches @ whiten

    # k-means on directions, ignoring sign: a filter moves to the patches it responds to most.
    filters = F.normalize(patches[: settings.patch_filters])
    for _ in range(KMEANS_STEPS):
        responses = patches @ filters.T
        nearest = responses.abs().argmax(1)
        pulls = patches * responses.gather(1, nearest[:, None])
        filters = F.normalize(filters.index_add(0, nearest, pulls))

    # Whitening is linear, so it can be applied once to the filters instead of to every patch.
    return (whiten @ filters.T).to(images.device)


def pooling_weights(settings: PatchSettings, device: torch.device) -> Tensor:
    """The weight of each patch in each of R = grid² overlapping Gaussian regions: R×P."""
    side = settings.patch_image_side + 2 * settings.patch_padding
    across = (side - settings.patch_width) // settings.patch_stride + 1
    positions = (torch.arange(across, device=device) + 0.5) / across * settings.patch_grid
    centres = torch.arange(settings.patch_grid, device=device) + 0.5
    weights = (-2 * (positions - centres[:, None]).square()).softmax(1)  # σ is half a region
    return torch.kron(weights, weights)


def patch_features(images: Tensor, filters: Tensor, settings: PatchSettings) -> Tensor:
    """How strongly each filter, and its negative, responds in each region of each image: N×D."""
    pool = pooling_weights(settings, filters.device)

    def averages(x: Tensor) -> Tensor:
        patches = normalised_patches(x, settings)
        positive = pool @ (patches @ filters).relu_()  # N×R×K
        # relu(-r) = relu(r) - r, and averaging r is linear, so the other sign is nearly free.
        negative = (positive - pool @ patches @ filters).relu_()
        return torch.cat([positive, negative], dim=1).flatten(1)

    chunks = images.split(max(1, RESPONSES_AT_ONCE // (pool.shape[1] * settings.patch_filters)))
    if settings.patch_mirror:
        features = torch.cat([(averages(x) + averages(x.flip(3))) / 2 for x in chunks])
    else:
        features = torch.cat([averages(x) for x in chunks])
    return (features + RESPONSE_FLOOR) ** settings.patch_power


class PatchStatistics(Part):
    """Scores groups of images (classes, say) by streaming LDA on patch features.

    The first `warm_up` images are held until the filters have been made from them. From then on
    the filters never change and no image is kept.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        settings: PatchSettings,
        generator: torch.Generator,
        device: torch.device | str,
    ) -> None:
        super().__init__()
        self.shape = tuple(shape)
        self.settings = settings
        self.seed = int(torch.randint(2**62, (), generator=generator, device="cpu"))
        self.filters: Tensor | None = None
        held_shape = (0, shape[0], settings.patch_image_side, settings.patch_image_side)
        self.held_images = torch.zeros(held_shape, dtype=torch.uint8, device=device)
        self.held_groups = torch.zeros(0, dtype=torch.long, device=device)
        # Each filter gives a positive and a negative response in each region.
        features = 2 * settings.patch_filters * settings.patch_grid**2
        self.lda = StreamingLDA(features, settings.patch_shrinkage, device)
        self._device = torch.device(device)
        self._provisional: tuple[Tensor, StreamingLDA] | None = None

    def observe(self, images: Tensor, groups: Tensor) -> None:
        """Learn from N uint8 images (N×C×H×W) and their groups (N non-negative integers)."""
        images, groups = self._prepared(images), groups.to(self.held_groups)
        if self.filters is not None:
            self.lda.update(patch_features(images, self.filters, self.settings), groups)
            return
        self.held_images = torch.cat([self.held_images, images])
        self.held_groups = torch.cat([self.held_groups, groups])
        self._provisional = None
        if len(self.held_images) >= self.settings.patch_warm_up:
            self.finish()

    def finish(self) -> None:
        """Fix the filters now, if they are not yet fixed, and let go of the images held."""
        if len(self.held_images) > 0:
            self.filters = self._learn_held_images(self.lda)
            self.held_images = self.held_images[:0].clone()
            self.held_groups = self.held_groups[:0].clone()
            self._provisional = None

    def scores(self, images: Tensor) -> Tensor:
        """The log posterior of each group (N×G), as in `StreamingLDA.scores`."""
        images = self._prepared(images)
        if self.filters is not None:
            filters, lda = self.filters, self.lda
        elif len(self.held_images) > 0:
            # Too early to fix the filters: answer from a classifier that is then thrown away.
            if self._provisional is None:
                lda = StreamingLDA(self.lda.features, self.lda.shrinkage, self._device)
                self._provisional = self._learn_held_images(lda), lda
            filters, lda = self._provisional
        else:
            return torch.zeros(len(images), 1, device=self._device)
        chunks = images.split(500)
        return torch.cat([lda.scores(patch_features(x, filters, self.settings)) for x in chunks])

    @property
    def counts(self) -> Tensor:
        return self.held_groups.bincount() if self.filters is None else self.lda.counts

    def relabel(self, images: Tensor, old: Tensor, new: Tensor) -> None:
        """Move images that it has learnt from their `old` groups to `new` ones."""
        images = self._prepared(images)
        self._provisional = None
        if self.filters is not None:
            return self.lda.relabel(patch_features(images, self.filters, self.settings), old, new)
        for image, was, now in zip(images, old.tolist(), new.tolist(), strict=True):
            same = (self.held_images == image).flatten(1).all(dim=1) & (self.held_groups == was)
            self.held_groups[same.nonzero()[:1]] = now

    def regroup(self, new: Tensor) -> None:
        """As in `StreamingLDA.regroup`."""
        if self.filters is not None:
            self.lda.regroup(new)
        groups = new.to(self.held_groups)[self.held_groups]
        kept = groups >= 0
        self.held_images, self.held_groups = self.held_images[kept], groups[kept]
        self._provisional = None

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self.move_to(self._device)
        self._provisional = None

    def _learn_held_images(self, lda: StreamingLDA) -> Tensor:
        """Make filters from the held images, add those images to `lda`, and return the filters."""
        first = self.held_images[: self.settings.patch_warm_up]
        filters = make_filters(first, self.settings, self.seed)
        lda.update(patch_features(self.held_images, filters, self.settings), self.held_groups)
        return filters

    def _prepared(self, images: Tensor) -> Tensor:
        return resized(images.to(self._device), self.settings.patch_image_side)
