"""Making room in a learner for classes that nobody declared. Old scores stay as they are."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tfcl_lite.methods.committee import Committee
from tfcl_lite.methods.er import Replay
from tfcl_lite.methods.growing import Growing
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.shield import shielded
from tfcl_lite.parts.patch_selector import PatchSelector
from tfcl_lite.parts.patches import PatchStatistics

OPEN_METHODS = (
    *("patch-lda", "er", "tfdsvit", "sedem", "tfdsvit-plus", "sedem-plus", "patch-plus"),
    *("pretrained-lda", "pretrained-experts"),
)
FROZEN_MARGIN = 10.0  # a frozen expert never learns a new class, so it should give it no chance


def check_open(method: str) -> None:
    if method not in OPEN_METHODS:
        raise ValueError(
            f"{method} cannot take new classes as they arrive. These can: {', '.join(OPEN_METHODS)}"
        )


@shielded
@torch.no_grad()
def add_classes(learner: Learner, names: Iterable[str]) -> None:
    """Give the next labels to those of `names` that the learner does not know."""
    check_open(learner.method)
    old, classes = len(learner.classes), tuple(dict.fromkeys([*learner.classes, *names]))
    extra = len(classes) - old
    learner.classes = classes
    learner.spec = replace(learner.spec, num_classes=len(classes), classes=classes)
    # `patch-lda` and `pretrained-lda` need no more: their statistics take any label.
    if isinstance(learner, Replay):
        head: Any = learner.network[-1]
        widen(head, extra, learner.optimiser)
        # Under plain SGD, classes that start alike teach the hidden layers too slowly.
        noise = torch.randn(extra, head.in_features, generator=learner.generator, device="cpu")
        head.weight[old:] += noise.to(learner.device) * (2 / head.in_features) ** 0.5
    elif isinstance(learner, Growing):
        for index, expert in enumerate(learner.experts):
            margin = FROZEN_MARGIN if index < learner.frozen else 0
            widen(expert.classifier, extra, learner.optimiser, margin)
        if isinstance(learner, Committee):
            widen(learner.student.classifier, extra, learner.optimiser)
            learner.prior = F.pad(learner.prior, (0, extra))
            for network in (learner.student, *learner.experts):
                network.taught = F.pad(network.taught, (0, extra))
        if isinstance(learner.selector, PatchSelector):
            renumber(learner.selector.statistics, old, extra)


def widen(
    layer: nn.Linear, extra: int, optimiser: torch.optim.Optimizer, margin: float = 0
) -> None:
    """Add outputs that are the mean of the old ones, less `margin`, and so never the largest."""
    layer.out_features += extra
    for weight, less in zip(layer.parameters(), (0, margin), strict=False):  # the bias, if any
        rows = (weight.mean(dim=0) - less).expand(extra, *weight.shape[1:])
        weight.data, weight.grad = torch.cat([weight, rows]), None  # the optimiser keeps hold of it
        moments = optimiser.state.get(weight, {})
        for name in moments.keys() - {"step"}:
            moments[name] = torch.cat([moments[name], torch.zeros_like(rows)])


def renumber(statistics: Any, old: int, extra: int) -> None:
    """The patch selector's groups are numbered expert × classes + label. They keep their order."""
    counts: Tensor = statistics.lda.counts
    by_expert = F.pad(counts, (0, -len(counts) % old)).view(-1, old)
    statistics.lda.counts = F.pad(by_expert, (0, extra)).flatten()
    if isinstance(statistics, PatchStatistics):
        statistics.held_groups = statistics.held_groups + statistics.held_groups // old * extra
    statistics.set_extra_state(statistics.get_extra_state())  # drops what it had worked out
