"""The skeleton that TFDSViT and SEDEM share: frozen experts, and one that is still learning."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tfcl_lite.data import Spec
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.shield import shielded
from tfcl_lite.methods.values import holds
from tfcl_lite.parts import RULES, SELECTORS, ExpansionRule, Selector, graphs
from tfcl_lite.parts.augment import augment
from tfcl_lite.parts.memories import Batch
from tfcl_lite.parts.networks import pixels, widen
from tfcl_lite.parts.settings import Settings, choice, number, switch
from tfcl_lite.parts.trunk import Trunk, look_up_features

FROZEN_MARGIN = 10.0  # a frozen expert never learns a new class, so it should give it no chance
# With any of these, a paper's method is no longer as printed.
REPAIRS = (
    "selector_hidden=0|final_updates>0|final_selector_updates>0|extractor=trunk|selector=trunk-vae|"
    "selector=trunk-autoencoder|selector=patches|selector=pretrained|"
    "expansion=surprise|expansion=drift"
)


@dataclass(frozen=True)
class GrowingSettings(Settings):
    buffer_size: int = number(2000, 1)
    max_experts: int = number(32, 1)  # counts submodels in TFDSViT
    minibatch: int = number(32, 1)
    learning_rate: float = number(1e-3)
    precision: str = choice("float32", ("float32", "bfloat16", "fastest"))


@dataclass(frozen=True)
class RoundSettings(GrowingSettings):
    train_every: int = number(1, 1)  # batches between rounds of training
    updates: int = number(1, 1)  # of the current expert, in each round
    final_updates: int = number(0)  # on the buffer that it is frozen with


@dataclass(frozen=True)
class PaperSettings(RoundSettings):
    budget: str = choice("default", ("default", "plain", "slider", "authors"))
    transfer: bool = True  # KTA or DEKMM
    augment: bool = False
    flip: bool = switch(False, needs="augment=True")  # augmenting mirrors images too
    cache_megabytes: float = number(300.0, needs="transfer=True augment=False")  # see `remember`


class Growing(Learner):
    """A mixture of experts that grows. Here a TFDSViT submodel counts as an expert.

    A subclass says what an expert is: `new_expert`, `recall`, `forward` and `features`.
    """

    graph_from: float = 20  # on a GPU, a round of this many steps is worth a CUDA graph
    keeps_buffer = False  # at a birth
    from_a_paper = False  # its records then say whether it is as printed, or repaired
    _screened: tuple[Tensor, Tensor | None] | None  # a batch and its `recall`, until it is stored
    _stored: tuple[Tensor, Tensor] | None = None  # a batch and its trunk features, for one `learn`

    def __init__(self, spec: Spec, settings: Any, seed: int, device: torch.device) -> None:
        super().__init__(spec, settings, seed, device)
        rule, selector = settings.expansion, settings.selector
        self.memory = self.build_memory(settings.memory, settings.buffer_size)
        if isinstance(rule, str):
            threshold = RULES[rule].threshold_name
            rule = RULES[rule](getattr(settings, threshold)) if threshold else RULES[rule]()
        self.expansion: ExpansionRule = copy.deepcopy(rule)
        self.selector: Selector = (
            SELECTORS[selector]() if isinstance(selector, str) else copy.deepcopy(selector)
        )
        if self.reads_trunk or selector in ("trunk-vae", "trunk-autoencoder"):
            self.trunk = self.build(Trunk, spec.shape)
        self._trunk_cache: dict[bytes, Tensor] = {}  # see `trunk_features`
        self.move_to(device)
        self.experts: Any = nn.ModuleList()
        self.births: list[int] = []  # the batch during which each later expert was born
        self.capped = False
        self.add_expert()

    def learn(self, x: Tensor, y: Tensor) -> None:
        """Algorithm 1 of both papers."""
        self.expansion.signal = None
        with torch.no_grad():
            self.remember(*self.expansion.screen(self, x, y))  # step 1: the buffer
        if len(self.memory) and self.batches % self.settings.train_every == 0:
            self.repeat(self.fit_expert, self.settings.updates)  # step 2: the current expert ...
            steps = getattr(self.settings, "selector_updates", 1)
            self.repeat(self.fit_selector, steps)  # ... and its autoencoder, if that is trained
        with torch.no_grad():
            if self.expansion.should_grow(self, x, y):  # step 3: expansion
                self.grow()
        self._stored = None

    def remember(self, x: Tensor, y: Tensor) -> None:
        """Store images beside what the frozen experts make of them, which cannot change."""
        if not len(x):
            return
        self.selector.observe(self, x, y, owners=torch.full_like(y, self.frozen))
        batch, images = {"x": x, "y": y}, self.expert_inputs(x)
        if self.reads_trunk:
            self._stored = x, images
            if not self.settings.augment:
                batch["trunk"] = images
        screened, past = self._screened or (None, None)
        if screened is not x:
            past = self.recall(images, self.frozen)
        self._screened = None
        allowed = 1e6 * getattr(self.settings, "cache_megabytes", 0)
        if past is not None and past[0].nbytes * self.memory.capacity <= allowed:
            batch["past"] = past
        if self.frozen and (self.memory.needs_votes or self.expansion.needs_votes):
            logits = self.frozen_logits(images, past)  # N×frozen×classes
            labels = y[:, None].expand(-1, self.frozen)
            batch["votes"] = logits.argmax(dim=2)
            batch["novelty"] = F.cross_entropy(logits.mT, labels, reduction="none").mean(dim=1)
        self.memory.add(batch)  # "novelty" is SEDEM Eq. 3

    def fit_expert(self) -> None:
        self.train_expert(self.memory.minibatch(self, self.settings.minibatch))

    def fit_selector(self) -> None:
        self.selector.fit(self)
        self.expansion.fit(self)

    def repeat(self, step: Callable[[], None], times: int) -> None:
        """Take a training step that many times. A CUDA graph changes only how long that takes."""
        parts = self.settings.memory, self.settings.expansion, self.settings.selector
        ours = all(isinstance(part, str) for part in parts)  # a graph would skip a reader's Python
        start = self.updates
        step()
        each = self.updates - start
        if self.device.type == "cuda" and times >= self.graph_from and ours and each:
            graphs.repeat(step, times - 1, self.device)
            self.updates = start + times * each
        else:
            for _ in range(times - 1):
                step()

    def anneal(
        self, step: Callable[[], None], times: int, optimiser: torch.optim.Optimizer
    ) -> None:
        """Repeat a step at a falling rate, so that the weights come to rest."""
        rates = [group["lr"] for group in optimiser.param_groups]
        for factor, steps in ((1, times - times // 4 * 2), (0.3, times // 4), (0.1, times // 4)):
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = factor * rate
            if steps:
                self.repeat(step, steps)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate

    def train_expert(self, batch: Batch) -> None:
        """One step on the cross-entropy (TFDSViT Eq. 10, SEDEM Eq. 8)."""
        images = (
            batch["trunk"] if "trunk" in batch else self.expert_inputs(self.distort(batch["x"]))
        )
        with self.precision():
            logits = self.forward(images, self.frozen, batch.get("past"), self.generator)
            loss = F.cross_entropy(logits, batch["y"])
        self.descend(self.optimiser, loss)

    def distort(self, x: Tensor) -> Tensor:
        """Training images, augmented as in TFDSViT's released code if the settings ask for it."""
        if not self.settings.augment:
            return x
        moved = augment(x.float(), self.generator, self.settings.flip, degrees=20)
        return moved.round().to(torch.uint8)  # bytes again, as whatever reads `x` expects

    @property
    def algorithm_revision(self) -> int:  # type: ignore[override]
        """Revision 0 trained on augmented images that were 255 times too bright."""
        return int(getattr(self.settings, "augment", False))

    @shielded
    def grow(self) -> bool:
        """Freeze the current expert, empty the buffer and add an expert. False at the cap."""
        if len(self.experts) >= self.settings.max_experts:
            rule = self.expansion
            name = rule.threshold_name or f"the threshold of {type(rule).__name__}"
            self.warn_of_cap(name, rule.threshold)
            return False
        self.settle()
        self.births.append(self.batches)
        if not self.keeps_buffer:
            self.note_size()
            self.memory.clear()
        self.add_expert()
        return True

    @torch.enable_grad()
    def settle(self) -> None:
        """The current expert's last training, before it is frozen or the stream ends."""
        if len(self.memory):
            self.anneal(self.fit_expert, self.settings.final_updates, self.optimiser)
            self.selector.before_freezing(self)
            self.expansion.before_freezing(self)

    def add_expert(self) -> None:
        self._screened = None
        self.zero_grad()
        self.experts.requires_grad_(False)
        self.experts.append(self.build(self.new_expert))
        self.optimiser = torch.optim.Adam(
            self.parameter_groups(), self.settings.learning_rate, fused=True
        )
        self.introduce_expert()

    def introduce_expert(self) -> None:
        """Tell the parts of the expert that has just been added."""
        with torch.no_grad():
            self.selector.add_expert(self)
            self.expansion.add_expert(self)
        for part in (self.selector, self.expansion):
            part.move_to(self.device)  # whatever a reader's own part has just made

    def regrow(self, submodels: int) -> None:
        while len(self.experts) < submodels:
            self.add_expert()

    @shielded
    @torch.no_grad()
    def pause(self) -> None:
        """Learn what is still held back, and let the current expert come to rest."""
        if held := self.expansion.release():
            self.remember(*held)
        self.settle()

    @torch.no_grad()
    def finish(self) -> None:
        self.pause()
        self.selector.finish()

    def make_room(self, extra: int) -> None:
        for index, expert in enumerate(self.experts):
            widen(expert.classifier, extra, self.optimiser, FROZEN_MARGIN * (index < self.frozen))
        self.selector.make_room(self, extra)

    def classify(self, x: Tensor) -> Tensor:
        return self.selector.predict(self, x)

    def class_scores(self, x: Tensor) -> Tensor:
        return self.selector.class_scores(self, x)

    @property
    def frozen(self) -> int:
        """The number of frozen experts, which is also the index of the current one."""
        return len(self.experts) - 1

    @property
    def age(self) -> int:
        """The number of images that the current expert has been given."""
        return self.memory.seen

    @property
    def check_is_due(self) -> bool:
        """The papers test for growth only when the buffer is full, which is `check_from=1`."""
        filled = len(self.memory) >= self.settings.check_from * self.memory.capacity
        return filled and (self.batches + 1) % self.settings.check_every == 0

    def count_experts(self) -> tuple[int, int]:
        return len(self.experts), len(self.experts)

    def growth_rule(self) -> ExpansionRule:
        return self.expansion

    def other_answers(self) -> dict[str, Callable[[Tensor], Tensor]]:
        return self.selector.other_answers(self)

    def provenance(self) -> dict[str, Any]:
        form = "repaired" if holds(REPAIRS, vars(self.settings)) else "as printed"
        return super().provenance() | {"form": form if self.from_a_paper else ""}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self._trunk_cache.clear()  # the trunk's weights are about to be replaced

    def precision(self: Learner) -> torch.autocast:
        """The context in which training losses are computed."""
        precision = self.settings.precision
        native = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        wanted = precision == "bfloat16" or (precision == "fastest" and native)
        return torch.autocast(self.device.type, torch.bfloat16, enabled=wanted)

    # Asking the experts. `x` is uint8 images; `images` is their `expert_inputs`.

    @property
    def reads_trunk(self) -> bool:
        """Whether the experts read the trunk's fixed features in place of pixels."""
        return getattr(self.settings, "extractor", "") == "trunk"

    def trunk_features(self, x: Tensor) -> Tensor:
        """The trunk's output, N×WIDTH, which is slow to compute and never changes.

        The expansion test reuses that of the batch just stored. Prediction keeps a cache, since
        a run scores the same images many times. A GPU computes them faster than it looks them up.
        """
        if self._stored is not None and self._stored[0] is x:
            return self._stored[1]
        if not self.training and x.is_cpu and len(x):
            return look_up_features(self.trunk, x, self._trunk_cache)
        return self.trunk(pixels(x))

    def expert_inputs(self, x: Tensor) -> Tensor:
        return self.trunk_features(x) if self.reads_trunk else pixels(x)

    def logits(self, x: Tensor, expert: int) -> Tensor:
        """One expert's class scores, N×classes."""
        return self.forward(self.expert_inputs(x), expert)

    def features(self, x: Tensor, expert: int) -> Tensor:
        """The features that one expert has learnt, N×width."""
        raise NotImplementedError

    def screening_logits(self, x: Tensor) -> Tensor:
        """The current expert's scores for arriving images. `remember` reuses the frozen part."""
        images = self.expert_inputs(x)
        self._screened = x, self.recall(images, self.frozen)
        return self.forward(images, self.frozen, self._screened[1])

    def current_logits(self, batch: Batch) -> Tensor:
        """The current expert's class scores for rows of the buffer."""
        images = batch["trunk"] if "trunk" in batch else self.expert_inputs(batch["x"])
        return self.forward(images, self.frozen, batch.get("past"))

    def routed_logits(self, x: Tensor, experts: Tensor) -> Tensor:
        """For each image, the class scores of the expert named for it."""
        logits = torch.zeros(len(x), self.spec.num_classes, device=x.device)
        for expert in experts.unique().tolist():
            logits[experts == expert] = self.logits(x[experts == expert], expert)
        return logits

    def frozen_logits(self, images: Tensor, past: Tensor | None) -> Tensor:
        """Every frozen expert's class scores, N×frozen×classes."""
        return torch.stack([self.forward(images, k) for k in range(self.frozen)], dim=1)

    # What an expert is.

    def new_expert(self) -> nn.Module:
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The current expert's weights, grouped for Adam."""
        return [{"params": self.experts[-1].parameters()}]

    def recall(self, images: Tensor, expert: int) -> Tensor | None:
        """The part of that expert's computation that only older, frozen experts take part in."""
        raise NotImplementedError

    def forward(
        self,
        images: Tensor,
        expert: int,
        past: Tensor | None = None,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """One expert's class scores. `past` is a stored `recall`; training passes a generator."""
        raise NotImplementedError
