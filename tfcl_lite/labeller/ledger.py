"""What a kept model knows about itself: which images it has learnt, and how far to trust it."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tfcl_lite.methods.er import Replay
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.patch_lda import PatchLDA
from tfcl_lite.methods.pretrained import PretrainedLDA
from tfcl_lite.methods.registry import OPEN_METHODS
from tfcl_lite.methods.shield import plain_pytorch
from tfcl_lite.parts.backbone import Backbone
from tfcl_lite.parts.patches import patch_features, resized

SAMPLE = 50  # images of each class whose features, and whose trials, are kept
FOLDS = 5
FEWEST_TRIALS = 15  # from which the scale of a model's scores is judged
RIVALS = 20  # the best classes, among which a probability is shared
TAIL = 10  # a softmax is the limit as this grows. A heavier tail is slower to be certain.
EVIDENCE = 3.0  # in nats: odds of 20 to 1, which a ceiling below 1 must have on its side
UNFAMILIAR = 0.02  # the share of a model's own images that it would flag

Statement = tuple[str, str | None]  # a label's hash, and the class that it now stands for, if any


@dataclass
class Ledger:
    """Plain values, which are saved with the learner. Images go by a hash of their pixels."""

    white: dict[str, int] = field(default_factory=dict)  # as in `Reader`
    labels: dict[str, str] = field(default_factory=dict)  # the class of each image learnt
    features: dict[str, Tensor] = field(default_factory=dict)  # of a sample of those
    # `patch-lda`'s own features of that sample, or the images until it has made its filters
    patches: dict[str, Tensor] = field(default_factory=dict)
    # An answer given without having learnt the image, and how far behind it each rival scored
    trials: dict[str, tuple[str, list[float]]] = field(default_factory=dict)
    recent: int = 0  # so many of the last trials have the scale of today's scores, or all if 0
    # By source and image, what was last said, and what old names now stand for: see `sources`
    said: dict[str, dict[str, Statement]] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    # These follow from the others: see `calibrate`.
    temperature: float | None = None
    ceiling: float = 1.0
    centres: dict[str, Tensor] = field(default_factory=dict)
    least_likeness: float = -1.0

    @classmethod
    def of(cls, learner: Learner) -> "Ledger":
        """The learner's own, which is empty if `tfcl.learn` has never taught it."""
        ledger = cls()
        ledger.__dict__ = vars(learner).get("ledger", vars(ledger))  # so a change is the learner's
        return ledger

    def sample(self, keys: Iterable[str]) -> list[str]:
        """The first few of each class."""
        by_class = defaultdict(list)
        for key in keys:
            by_class[self.labels[key]].append(key)
        return [key for kept in by_class.values() for key in kept[:SAMPLE]]

    def note_images(self, learner: Learner, keys: list[str], x: Tensor) -> None:
        """Offer these images to the sample."""
        for key, image, z in zip(keys, x, features_of(learner, x), strict=True):
            self.features[key] = z.clone()
            if isinstance(learner, PatchLDA):
                side = learner.settings.patch_image_side
                self.patches[key] = resized(image[None], side)[0].clone()

    def note_trials(self, keys: Iterable[str], scores: Tensor, classes: tuple[str, ...]) -> None:
        ranks, gaps = ranked(scores)
        for key, rank, gap in zip(keys, ranks.tolist(), gaps, strict=True):
            if gap[1].isfinite():  # with no rival it was no trial
                self.trials[key] = classes[rank[0]], gap.tolist()

    def verdicts(self) -> list[bool]:
        """Whether each trial's answer was right."""
        return [self.labels[key] == answer for key, (answer, _) in self.trials.items()]

    def calibrate(self, learner: Learner) -> None:
        """Bring the temperature and the test of familiarity up to date with the learner."""
        keys = self.sample(sorted(self.features))  # the order of hashes is a fair shuffle
        self.features = {key: self.features[key].cpu() for key in keys}
        self.centres, self.least_likeness, self.temperature, self.ceiling = {}, -1.0, None, 1.0
        if keys:
            z = torch.stack(list(self.features.values()))
            number = {name: label for label, name in enumerate(learner.classes)}
            y = torch.tensor([number[self.labels[key]] for key in keys])
            self._find_centres(z, y, learner.classes)
            if isinstance(learner, PretrainedLDA):
                self._try_folds(learner, keys, z, y)
        if self.patches:
            self._try_patches(learner)
        self._rescale_older_trials()
        newest = set(self.sample(reversed(self.trials)))
        self.trials = {key: trial for key, trial in self.trials.items() if key in newest}
        if self.trials:
            gaps = torch.tensor([gap for _, gap in self.trials.values()])
            self.temperature, self.ceiling = fitted(gaps, torch.tensor(self.verdicts()))
            if isinstance(learner, Replay) and len(learner.memory):
                self.ceiling = min(self.ceiling, buffer_ceiling(learner, self.temperature))

    def probability(self, gaps: Tensor) -> Tensor:
        """The chance that the best class is right."""
        if self.temperature:
            chance = share(gaps / self.temperature)
        else:
            chance = (-gaps).softmax(dim=1)[:, 0]
        chance = self.ceiling * chance
        if not self.centres:
            return chance
        # Laplace's rule: n images of a class cannot show that mistakes are rarer than 1/(n + 2).
        n = len(self.labels) / len(self.centres)
        return chance.clamp(max=1 - 1 / (n + 2))

    def unfamiliar(self, z: Tensor, labels: list[str]) -> list[bool]:
        """Whether each image is further from every class than nearly all that were learnt."""
        if not self.centres:
            return [False] * len(z)
        centres = torch.stack(list(self.centres.values())).to(z)
        cosines = F.normalize(z) @ centres.T  # N×classes
        far = (cosines.amax(dim=1) < self.least_likeness).tolist()
        return [each and label in self.centres for each, label in zip(far, labels, strict=True)]

    def _find_centres(self, z: Tensor, y: Tensor, classes: tuple[str, ...]) -> None:
        z = F.normalize(z)
        sums = z.new_zeros(len(classes), z.shape[1]).index_add(0, y, z)
        self.centres = {classes[label]: F.normalize(sums[label], dim=0) for label in y.unique()}
        cosines = z @ F.normalize(sums).T  # N×classes
        cosines[range(len(y)), y] = F.cosine_similarity(z, sums[y] - z)  # without the image itself
        class_sizes = y.bincount()
        nearest = cosines.amax(dim=1)[class_sizes[y] > 1]
        if len(nearest):
            self.least_likeness = nearest.quantile(UNFAMILIAR, interpolation="lower").item()

    def _rescale_older_trials(self) -> None:
        """A network cannot be tried again on old classes, and the scale of its scores drifts."""
        older = list(self.trials)[: -self.recent]
        if not older:
            return
        gaps = torch.tensor([gap for _, gap in self.trials.values()])
        rivals = gaps[:, 1:]
        spreads = rivals.where(rivals.isfinite(), torch.nan).nanmean(dim=1)
        factor = float(spreads[len(older) :].mean() / spreads[: len(older)].mean())
        if not 0 < factor < torch.inf:
            return
        for key in older:
            answer, behind = self.trials[key]
            self.trials[key] = answer, [factor * gap for gap in behind]

    def _try_folds(self, learner: PretrainedLDA, keys: list[str], z: Tensor, y: Tensor) -> None:
        """An LDA can unlearn exactly, so every class can be tried again, against today's rivals."""
        self.trials = {}
        class_sizes = learner.lda.counts.cpu()
        tried = (class_sizes[y] > 1).nonzero().flatten()
        for fold in range(min(FOLDS, len(tried))):
            rows = tried[fold::FOLDS]
            lda = copy.deepcopy(learner.lda)
            lda.remove(z[rows], y[rows])
            self.note_trials([keys[row] for row in rows], lda.scores(z[rows]), learner.classes)

    @plain_pytorch()
    def _try_patches(self, learner: Any) -> None:
        """The same for `patch-lda`, but with a single fold, since it takes seconds to solve."""
        statistics = copy.deepcopy(learner.statistics)
        statistics.finish()  # if the learner has no filters yet, the copy makes some
        self.trials = {key: trial for key, trial in self.trials.items() if key not in self.patches}
        self.patches = {key: self.patches[key].cpu() for key in self.sample(sorted(self.patches))}
        z = dict(self.patches)
        for key, stored in self.patches.items():
            if stored.dtype == torch.uint8:  # still an image
                image = stored[None].to(learner.device)
                z[key] = patch_features(image, statistics.filters, learner.settings)[0].cpu()
        if learner.statistics.filters is not None:
            self.patches = z

        class_sizes = statistics.counts.tolist()
        met: Counter[int] = Counter()
        tried: dict[str, int] = {}
        for key in z:  # a fifth of each class, unless it has only one image
            label = learner.classes.index(self.labels[key])
            met[label] += 1
            if FOLDS * (met[label] - 1) < class_sizes[label] - 1:
                tried[key] = label
        if tried:
            held_out = torch.stack([z[key] for key in tried])
            statistics.lda.remove(held_out, torch.tensor(list(tried.values())))
            self.note_trials(tried, statistics.lda.scores(held_out), learner.classes)
            self.recent = max(len(tried), FEWEST_TRIALS)


def ranked(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The best classes in order, and how far each is behind the first: both N×RIVALS."""
    scores = scores.cpu().nan_to_num(neginf=-torch.inf)
    padded = F.pad(scores, (0, RIVALS), value=-torch.inf)  # there may be fewer classes
    values, ranks = padded.sort(dim=1, descending=True, stable=True)
    gaps = values[:, :1] - values[:, :RIVALS]
    return ranks[:, :RIVALS], gaps.nan_to_num(posinf=torch.inf)


def share(gaps: Tensor) -> Tensor:
    """The best class's share of the probability."""
    weights = (1 + gaps / TAIL).pow(-TAIL)  # the best class has 1
    return 1 / weights.sum(dim=1)


def fitted(gaps: Tensor, right: Tensor) -> tuple[float, float]:
    """The temperature and the ceiling with which `ceiling * share` best predicts the trials.

    Some mistakes look as sure as any right answer, as in a class of odds and ends. A temperature
    alone could allow for those only by making every class equally likely.
    """
    # Platt's (1999) targets. With 1 and 0, a run of right answers would ask for certainty.
    targets = torch.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))
    temperatures = torch.logspace(-3, 7, 201)
    ceilings = torch.linspace(1, 0.5, 26)
    shares = torch.stack([share(gaps / temperature) for temperature in temperatures])
    targets = targets.expand_as(shares)  # temperatures×trials

    def loss(ceiling: Tensor) -> Tensor:
        return F.binary_cross_entropy(ceiling * shares, targets, reduction="none").sum(dim=1)

    losses = torch.stack([loss(ceiling) for ceiling in ceilings])  # ceilings×temperatures
    losses[1:] += EVIDENCE
    row, column = divmod(int(losses.argmin()), len(temperatures))
    return temperatures[column].item(), ceilings[row].item()


def buffer_ceiling(learner: Replay, temperature: float) -> float:
    """The ceiling at which the mean probability on the buffer's images is the accuracy on them.

    Old trials do not show what a network has forgotten since, but its buffer does. It has trained
    on those images, so they are a reason only to lower a probability, and never to raise one.
    """
    ranks, gaps = ranked(scores_of(learner, learner.memory["x"]))
    right = ranks[:, 0] == learner.memory["y"].cpu()
    accuracy = (right.sum() + 1) / (len(right) + 1)  # never quite 0
    return float(accuracy / share(gaps / temperature).mean())


def scores_of(learner: Learner, x: Tensor) -> Tensor:
    if learner.method in OPEN_METHODS:  # their probabilities may have rounded to 0 and 1
        return learner.evaluate(learner.class_scores, x)
    return learner.probabilities(x).log()


def features_of(learner: Learner, x: Tensor) -> Tensor:
    """N×D features that learning never changes: a backbone's, or else coarse colour and detail."""
    if isinstance(learner, PretrainedLDA):
        return learner.evaluate(learner.embed, x).cpu()
    if backbones := [module for module in learner.modules() if isinstance(module, Backbone)]:
        return learner.evaluate(backbones[0], x).cpu()
    colour = x.float()
    detail = (colour - colour.roll((1, 1), dims=(2, 3))).abs()
    return F.adaptive_avg_pool2d(torch.cat([colour, detail], dim=1), 4).flatten(1)
