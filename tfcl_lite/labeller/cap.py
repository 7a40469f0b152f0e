"""A kept model at `max_experts`, whose last expert is never frozen, and so can be overwritten."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from tfcl_lite.checking import check_number
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.mixture import Mixture


@contextmanager
def guarded(learner: Learner) -> Iterator[None]:
    """Raise an error if what is learnt in the block costs the last expert one of its classes."""
    if not (isinstance(learner, Mixture) and _at_risk(learner)):
        yield
        return
    x, y = learner.memory["x"].clone(), learner.memory["y"].clone()  # the last expert's images
    before = learner.predict(x) == y
    yield
    # A class that has left the buffer will fade, unless a frozen expert knows it.
    safe = torch.isin(y, learner.memory["y"])
    for expert in range(learner.frozen):
        logits = learner.evaluate(partial(learner.logits, expert=expert), x)
        safe |= logits.argmax(dim=1) == y
    after = safe & (learner.predict(x) == y)
    lost = [
        name
        for label, name in enumerate(learner.classes)
        if after[y == label].sum() < before[y == label].sum() / 2
    ]
    if lost:
        cap = learner.settings.max_experts
        raise ValueError(
            f"The model has reached max_experts={cap}, and these images would overwrite what it "
            f"knows of {', '.join(map(repr, lost))}. Nothing was saved. Give them again with "
            f"--set max_experts={2 * cap}, or begin another file with an LDA, which has no cap."
        )


def lift(learner: Learner, cap: Any) -> bool:
    """Raise `max_experts` to `cap`, and say whether that was a change."""
    if cap is None or not isinstance(learner, Mixture):
        return False
    cap = check_number("max_experts", cap, True, 1)
    if cap <= learner.settings.max_experts:
        return False
    learner.settings = replace(learner.settings, max_experts=cap)
    learner.capped = False
    return True


def _at_risk(learner: Mixture) -> bool:
    """An ensemble is safe, since its buffer is balanced and spans all its experts."""
    full = len(learner.experts) >= learner.settings.max_experts
    return full and not learner.keeps_buffer and len(learner.memory) > 0
