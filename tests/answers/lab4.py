from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy import stats

from tests.answers import Answers


def play(learner, x, y, delay, due=lambda t, delay: t >= delay, label=lambda t, delay: t - delay):
    answers = []
    for t, frame in enumerate(x):
        answers.append(learner.predict(x=frame))
        if due(t, delay):
            learner.learn(x=x[t - delay], y=int(y[label(t, delay)]))
    return torch.tensor(answers)


def play_with_a_queue(learner, x, y, delay):
    answers, waiting = [], []
    for pair in zip(x, y, strict=True):
        answers.append(learner.predict(pair[0]))
        waiting.append(pair)
        if len(waiting) > delay:
            learner.learn(*waiting.pop(0))
    for pair in waiting:  # the last labels come after the end
        learner.learn(*pair)
    return np.array(answers)


def by_sums(logits, y, replayed, weight, pool=torch.sum):
    losses = F.cross_entropy(logits, y, reduction="none")
    total = pool(losses[~replayed]) + weight * pool(losses[replayed])
    return total / ((~replayed).sum() + weight * replayed.sum())


def by_soft_targets(logits, y, replayed, weight):
    weights = torch.ones(len(y)).masked_fill(replayed, weight)
    targets = F.one_hot(y, logits.shape[1]) * weights[:, None] / weights.mean()
    return F.cross_entropy(logits, targets)


def interval(a, b, ddof=1, lost=1, level=0.975):
    margin = stats.t.ppf(level, len(a) - lost) * np.std(a - b, ddof=ddof) / np.sqrt(len(a))
    return [np.mean(a - b) - margin, np.mean(a - b) + margin]


ANSWERS = {
    "check_last_label": Answers(
        [
            lambda y, d: [-1] * (d + 1) + y.tolist()[: -d - 1],
            lambda y, d: y.roll(d + 1).masked_fill(torch.arange(len(y)) <= d, -1),
        ],
        {
            "the end wraps round": lambda y, d: y.roll(d + 1),
            "no delay": lambda y, d: [-1, *y.tolist()[:-1]],
            "too short": lambda y, d: y[: -d - 1],
            "the future": lambda y, d: y.tolist()[d + 1 :] + [-1] * (d + 1),
        },
    ),
    "check_play": Answers(
        [play, play_with_a_queue],
        {
            "negative indices": partial(play, due=lambda t, delay: True),
            "the first frame is skipped": partial(play, due=lambda t, delay: t > delay),
            "an old frame with today's label": partial(play, label=lambda t, delay: t),
            "no delay": lambda learner, x, y, delay: play(learner, x, y, 0),
        },
    ),
    "check_loss": Answers(
        [by_sums, by_soft_targets],
        {
            "each group's mean": partial(by_sums, pool=torch.mean),
            "the new rows weighted": lambda z, y, old, w: by_sums(z, y, ~old, w),
            "no weights": lambda z, y, old, w: F.cross_entropy(z, y),
            "a plain number": lambda *given: by_sums(*given).item(),
        },
    ),
    "check_interval": Answers(
        [
            interval,
            lambda a, b: stats.t.interval(0.95, len(a) - 1, np.mean(a - b), stats.sem(a - b)),
        ],
        {
            "not paired": lambda a, b: tuple(stats.ttest_ind(a, b).confidence_interval()),
            "the population's deviation": partial(interval, ddof=0),
            "n degrees of freedom": partial(interval, lost=0),
            "one tail": partial(interval, level=0.95),
            "b minus a": lambda a, b: interval(b, a),
            "whole numbers": lambda a, b: [int(end) for end in interval(a, b)],
        },
    ),
}
