"""Experts that add to the patch selector: frozen averages of one network that never stops learning.

Chapter 19 builds it. `patch-plus` is this with a large selector. Shapes: N images, C classes.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tfcl_lite.data import Spec
from tfcl_lite.methods import presets
from tfcl_lite.methods.growing import Growing
from tfcl_lite.methods.growing_settings import GrowingSettings
from tfcl_lite.methods.patch_settings import WithPatches
from tfcl_lite.methods.sedem import SEDEM, SEDEMSettings
from tfcl_lite.methods.settings import added, number
from tfcl_lite.parts.augment import augment, cut_mix, shift_and_flip
from tfcl_lite.parts.convnet import ConvNet, Muon
from tfcl_lite.parts.networks import is_photo
from tfcl_lite.parts.patches import resized

PRIOR_STEPS = 20  # over which the classes' shares of a minibatch are averaged
OWN = ("width", "replayed", "mixed", "averaged", "adjust")
READ = {*OWN, *(setting.name for setting in fields(WithPatches))}  # all that a committee reads
READ |= {"expansion", "evidence", "period", "max_experts", "buffer_size", "minibatch", "augment"}
READ |= {"learning_rate", "expert_weight", "precision", "committee"}
PARTS = {
    "expansion": ("surprise", "drift", "never", "periodic", "new-label"),
    "memory": ("balanced", "reservoir", "fifo"),
    "selector": ("patches",),
}


@dataclass(frozen=True)
class CommitteeSettings(GrowingSettings):
    width: int = added(number(32, 1))  # the layers have 2 to 5 times as many channels
    replayed: int = added(number(40))  # stored images beside each `minibatch` of new ones
    mixed: float = added(number(0.5, 0, 1))  # the share of steps that use CutMix
    averaged: int = added(number(50, 1))  # steps that an expert's weights are averaged over
    adjust: bool = added(field(default=True))  # the logits, for the classes' shares

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, known in PARTS.items() if self.is_committee else ():
            part = getattr(self, name)
            if part not in known and (isinstance(part, str) or name == "selector"):
                raise ValueError(f"A committee's {name} is one of {', '.join(known)}, not {part!r}")

    @property
    def is_committee(self) -> bool:
        return True

    def idle(self) -> Iterator[tuple[str, str]]:
        if self.is_committee:
            unread = (setting.name for setting in fields(self))
            yield from ((name, "a committee") for name in unread if name not in {*READ, *PARTS})
        else:
            yield from super().idle()
            yield from ((name, "committee=False") for name in OWN)


class Expert(ConvNet):
    """A network, and a count of the stream's images by class. Both are averaged."""

    taught: Tensor

    def __init__(self, spec: Spec, width: int) -> None:
        super().__init__(spec.shape[0], spec.num_classes, width)
        self.register_buffer("taught", torch.zeros(spec.num_classes))


class Committee(Growing):
    """One student learns with replay. Each expert is its average at the end of a stretch."""

    settings_type = CommitteeSettings
    keeps_buffer = True
    prediction_batch = 100

    def __init__(self, spec: Spec, settings: Any, seed: int, device: torch.device) -> None:
        super().__init__(spec, settings, seed, device)
        self.student = copy.deepcopy(self.experts[0]).requires_grad_().train()
        self.optimiser = Muon(self.student.parameters(), settings.learning_rate)
        self.prior = torch.zeros(spec.num_classes, device=device)  # π of Eq. 19.1
        self.waiting_x = torch.zeros(0, *spec.shape, dtype=torch.uint8, device=device)
        self.waiting_y = torch.zeros(0, dtype=torch.long, device=device)

    @classmethod
    def defaults(cls, spec: Spec, chosen: dict[str, Any]) -> dict[str, Any]:
        return presets.committee(spec, "largest")

    def learn(self, x: Tensor, y: Tensor) -> None:
        self.expansion.signal = None
        with torch.no_grad():
            self.remember(*self.expansion.screen(self, x, y))
        while len(self.waiting_y) >= self.settings.minibatch:
            self.fit_expert()
        self.expansion.fit(self)
        with torch.no_grad():
            if self.expansion.should_grow(self, x, y):
                self.grow()

    def remember(self, x: Tensor, y: Tensor) -> None:
        """The selector learns at once. The student waits for a minibatch of new images."""
        if len(x):
            self.selector.observe(self, x, y, owners=torch.full_like(y, self.frozen))
            self.waiting_x = torch.cat([self.waiting_x, x])
            self.waiting_y = torch.cat([self.waiting_y, y])

    def fit_expert(self) -> None:
        """One step of the student on new and stored images. The newest expert follows it."""
        settings, student = self.settings, self.student
        count = settings.minibatch
        new = {"x": self.waiting_x[:count], "y": self.waiting_y[:count]}
        self.waiting_x, self.waiting_y = self.waiting_x[count:], self.waiting_y[count:]
        batches = [new, self.memory.sample(settings.replayed)] if len(self.memory) else [new]
        self.memory.add(new)
        images = self.expert_inputs(torch.cat([batch["x"] for batch in batches]))
        labels = torch.cat([batch["y"] for batch in batches])
        targets = F.one_hot(labels, self.spec.num_classes).float()  # N×C
        student.taught += targets[: len(new["y"])].sum(dim=0)
        if not self.updates:
            student.whiten(images)

        if settings.augment:
            distort = shift_and_flip if is_photo(self.spec.shape) else augment
            images = distort(images, self.generator, self.spec.mirror)
        if torch.rand((), generator=self.generator, device="cpu") < settings.mixed:
            images, targets = cut_mix(images, targets, self.generator)
        self.prior.lerp_(targets.mean(dim=0), 1 / min(self.updates + 1, PRIOR_STEPS))
        with self.precision():
            logits = student(images)
        if settings.adjust:
            logits = logits + (self.prior + 1e-6).log()  # Eq. 19.1
        self.descend(self.optimiser, F.cross_entropy(logits, targets))

        share = 1 / min(self.updates, settings.averaged)
        followers = self.experts[-1].state_dict().values()
        for follower, leader in zip(followers, student.state_dict().values(), strict=True):
            if follower.is_floating_point():
                follower.lerp_(leader, share)  # Eq. 19.2

    @torch.enable_grad()
    def settle(self) -> None:
        while len(self.waiting_y):
            self.fit_expert()
        self.expansion.before_freezing(self)

    def add_expert(self) -> None:
        if self.experts:
            expert = copy.deepcopy(self.experts[-1])
        else:
            expert = self.build(Expert, self.spec, self.settings.width)
        self.experts.append(expert.requires_grad_(False).eval())
        self.introduce_expert()

    def vote(self, x: Tensor) -> Tensor:
        """Each class's mean logit among the experts, weighted by how much they saw of it: N×C."""
        images = self.expert_inputs(x)
        logits = torch.stack([expert(images) for expert in self.experts], dim=1)  # N×experts×C
        taught = torch.stack([expert.taught for expert in self.experts]) + 1e-6  # experts×C
        return (logits * taught).sum(dim=1) / taught.sum(dim=0)  # Eq. 19.3

    def class_scores(self, x: Tensor) -> Tensor:
        selector: Any = self.selector
        opinion, weight = selector.joint(self, x).logsumexp(dim=1), self.settings.expert_weight
        blend = weight * self.vote(x) + (1 - weight) * opinion  # Eq. 19.4
        return blend.masked_fill(opinion.isinf(), -torch.inf)

    def classify(self, x: Tensor) -> Tensor:
        return self.class_scores(x).argmax(dim=1)

    def expert_inputs(self, x: Tensor) -> Tensor:
        return resized(x, self.settings.patch_image_side) / 64 - 2

    def screening_logits(self, x: Tensor) -> Tensor:
        with self.precision():
            return self.logits(x, self.frozen)

    def features(self, x: Tensor, expert: int) -> Tensor:
        return self.experts[expert].features(self.expert_inputs(x))

    def forward(self, images: Tensor, expert: int, *unused: Any, **also_unused: Any) -> Tensor:
        return self.experts[expert](images)


@dataclass(frozen=True)
class SEDEMPlusSettings(CommitteeSettings, SEDEMSettings):
    committee: bool = added(field(default=False))  # in place of SEDEM's own experts

    @property
    def is_committee(self) -> bool:
        return self.committee

    @property
    def reads_trunk(self) -> bool:
        return super().reads_trunk and not self.committee


class SEDEMPlus(SEDEM):
    """`sedem-plus`. With `committee=True`, what is made is a `Committee`."""

    settings_type = SEDEMPlusSettings

    def __new__(cls, *arguments: Any) -> Any:
        if arguments and arguments[1].committee:
            return Committee(*arguments)
        return super().__new__(cls)

    @classmethod
    def defaults(cls, spec: Spec, chosen: dict[str, Any]) -> dict[str, Any]:
        # Whoever changes something that only SEDEM's own experts have must mean those.
        budget, rule = chosen.get("budget", "default"), chosen.get("expansion", "surprise")
        suits = chosen.keys() <= {*READ, "budget"} and rule in PARTS["expansion"]
        usual = budget == "default" and spec.profile in presets.COMMITTEE_PROFILES
        if chosen.get("committee", usual and suits):
            return presets.committee(spec, "small") | {"committee": True}
        return presets.sedem_plus(spec, budget)
