from functools import partial

import torch
import torch.nn.functional as F
from scipy import stats

from tests.answers import Answers


def pairs(votes):
    return torch.tensor([[(a == b).float().mean() for a in votes.T] for b in votes.T])


def agreement_by_product(logits):
    said = F.one_hot(logits.argmax(2)).float()
    return torch.einsum("nac,nbc->ab", said, said) / len(said)


def truth(values, y):
    return values[torch.arange(len(y)), :, y]  # (images, experts)


def keep_by(novelty):
    return lambda z, y, capacity: novelty(z, y).argsort(descending=True)[:capacity]


def losses(z, y):
    return -truth(z.log_softmax(2), y)


def combine(mask, past, own):
    return torch.hstack([mask @ past, own])


def route(bounds, n, judge=lambda group: group.sum(0).argmax()):
    return torch.cat([judge(group).expand(n) for group in bounds.split(n)])


def route_by_pooling(bounds, n):
    return F.avg_pool1d(bounds.T, n).argmax(0)[torch.arange(len(bounds)) // n]


def interval(a, b, t=lambda n: stats.t.ppf(0.975, n - 1), ddof=1):
    margin = t(len(a)) * (a - b).std(ddof=ddof) / len(a) ** 0.5
    return [a.mean() - b.mean() + side * margin for side in (-1, 1)]


ANSWERS = {
    "check_agreement": Answers(
        [lambda z: pairs(z.max(2).indices).tolist(), agreement_by_product],
        {
            "argmin": lambda z: pairs(z.argmin(2)),
            "the scores themselves": lambda z: pairs(z.amax(2)),
            "a count": lambda z: len(z) * pairs(z.argmax(2)),
            "disagreement": lambda z: 1 - pairs(z.argmax(2)),
            "only two classes": lambda z: pairs(z[..., 1] > z[..., 0]),
        },
    ),
    "check_keep": Answers(
        [
            keep_by(lambda z, y: losses(z, y).sum(1)),
            lambda z, y, k: truth(z.softmax(2), y).prod(1).argsort()[:k].tolist(),
            lambda z, y, k: set(losses(z, y).mean(1).topk(k).indices.tolist()),
        ],
        {
            "no softmax": keep_by(lambda z, y: -truth(z, y).mean(1)),
            "mean logits": keep_by(lambda z, y: F.cross_entropy(z.mean(1), y, reduction="none")),
            "whole losses": keep_by(lambda z, y: losses(z, y).mean(1).int()),
            "least novel": keep_by(lambda z, y: -losses(z, y).mean(1)),
            "worst expert": keep_by(lambda z, y: losses(z, y).amax(1)),
            "best expert": keep_by(lambda z, y: losses(z, y).amin(1)),
            "first expert": keep_by(lambda z, y: losses(z, y)[:, 0]),
            "softmax over experts": keep_by(lambda z, y: -truth(z.log_softmax(1), y).mean(1)),
        },
    ),
    "check_combine": Answers(
        [
            lambda a, past, own: combine(a.exp() / a.exp().sum(), past, own),
            lambda a, p, own: torch.cat([torch.einsum("k,nkd->nd", a.softmax(0), p), own], -1),
        ],
        {
            "no softmax": combine,
            "divided by the sum": lambda a, past, own: combine(a / a.sum(), past, own),
            "a mean": lambda a, past, own: combine(a.softmax(0) / len(a), past, own),
            "a fixed mask": lambda a, past, own: combine(a.detach().softmax(0), past, own),
            "own first": lambda a, past, own: torch.hstack([own, a.softmax(0) @ past]),
        },
    ),
    "check_route": Answers(
        [lambda *a: route(*a).tolist(), route_by_pooling, lambda *a: route(*a).float()],
        {
            "whole bounds": partial(route, judge=lambda group: group.mean(0).int().argmax()),
            "worst bound": partial(route, judge=lambda group: group.amin(0).argmax()),
            "best bound": partial(route, judge=lambda group: group.amax(0).argmax()),
            "a vote": partial(route, judge=lambda group: group.argmax(1).mode().values),
            "the first image": partial(route, judge=lambda group: group[0].argmax()),
            "lowest mean": partial(route, judge=lambda group: group.mean(0).argmin()),
        },
    ),
    "check_interval": Answers(
        [interval, lambda a, b: stats.ttest_rel(a, b).confidence_interval()],
        {
            "divided by n": partial(interval, ddof=0),
            "n degrees of freedom": partial(interval, t=lambda n: stats.t.ppf(0.975, n)),
            "t for three seeds": partial(interval, t=lambda n: stats.t.ppf(0.975, 2)),
            "one-sided": partial(interval, t=lambda n: stats.t.ppf(0.95, n - 1)),
            "unpaired": lambda a, b: stats.ttest_ind(a, b).confidence_interval(),
            "whole numbers": lambda a, b: [int(end) for end in interval(a, b)],
            "b - a": lambda a, b: interval(b, a),
        },
    ),
}
