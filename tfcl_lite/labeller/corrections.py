"""Changing a model in a file: renaming, merging and forgetting classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from tfcl_lite.checking import unknown
from tfcl_lite.data.arrays import say
from tfcl_lite.experiment import checkpoints
from tfcl_lite.files import Place, existing, lock_for
from tfcl_lite.labeller import sources
from tfcl_lite.labeller.ledger import Ledger
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.patch_lda import PatchLDA
from tfcl_lite.methods.pretrained import PretrainedLDA


def rename(model: Place, old: str, new: str, *, insist: bool = False) -> Learner:
    """Rename a class, or merge it into another if `new` is one already. Return what was saved.

    Args:
        insist: Accept a name that differs from another class's only by case or spacing.
    """
    with lock_for(path := existing(model)):
        learner = reopen(path)
        old, new = _known(learner, old), unicodedata.normalize("NFC", new)
        if not new.strip():
            raise ValueError("A class's name cannot be blank.")
        merged = new != old and new in learner.classes
        if not (merged or insist):
            check_distinct([new], [name for name in learner.classes if name != old])
        regroup(learner, {old: new})
        sources.follow(Ledger.of(learner), {old: new})
        save(learner, path)
    say(f"Merged {old!r} into {new!r}." if merged else f"Renamed {old!r} to {new!r}.")
    return learner


def forget(model: Place, classes: str | Iterable[str]) -> Learner:
    """Take one class or several out of a model. Return what was saved."""
    with lock_for(path := existing(model)):
        learner = reopen(path)
        given = [classes] if isinstance(classes, str) else classes
        names = {_known(learner, name) for name in given}
        if names == set(learner.classes):
            raise ValueError(f"That would leave no class. Delete {path} instead.")
        _unlearn_sample(learner, names)
        if isinstance(learner, PretrainedLDA):
            learner.backbone.clear_cache()  # which cannot tell one class's images from another's
        regroup(learner, dict.fromkeys(names))
        sources.follow(Ledger.of(learner), dict.fromkeys(names))
        save(learner, path)
    say(f"Forgot {', '.join(map(repr, sorted(names)))}; {len(learner.classes)} classes are left.")
    return learner


def _unlearn_sample(learner: Learner, names: set[str]) -> None:
    """Take the sample's images of these classes out of the LDA, its covariance included."""
    ledger, statistics = Ledger.of(learner), statistics_of(learner, "merge or forget classes")
    if isinstance(learner, PretrainedLDA):
        lda, sample = statistics, ledger.features
    else:
        lda, sample = statistics.lda, ledger.patches
    keys = [
        key for key, z in sample.items() if ledger.labels[key] in names and z.is_floating_point()
    ]
    if keys:
        y = torch.tensor([learner.classes.index(ledger.labels[key]) for key in keys])
        lda.remove(torch.stack([sample[key] for key in keys]), y)


def reopen(path: Path, device: str | torch.device = "cpu") -> Learner:
    """The model in `path`, if it may be changed."""
    stamp = _stamp(path)
    if "run" in checkpoints.read(path, torch.device("cpu")):
        raise ValueError(f"{path} belongs to a run. Use a copy: tfcl.save(tfcl.restore(...), ...).")
    learner = checkpoints.restore(path, device)
    if len(set(learner.class_names)) != learner.spec.num_classes:
        raise ValueError(
            f"{path} does not hold its classes' names, all different, so folders cannot be "
            "matched to them. Restore it, set learner.classes, and save it again."
        )
    vars(learner).update(ledger=vars(Ledger.of(learner)), _stamp=stamp)
    return learner


def save(learner: Learner, path: Path) -> None:
    Ledger.of(learner).calibrate(learner)
    if _stamp(path) != vars(learner).get("_stamp"):  # no lock reaches another machine
        raise ValueError(f"{path} was changed meanwhile, and is left so. Give the command again.")
    checkpoints.save(learner, path)


def check_distinct(new: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a new name that is probably a slip for another."""
    taken = {_normalised(name): name for name in known}
    for name in new:
        other = taken.setdefault(_normalised(name), name)
        if other != name:
            raise ValueError(
                f"The new class {name!r} differs from {other!r} only in how it is typed. Spell "
                "them alike, or if they are two classes, add --insist (in Python, insist=True)."
            )


def _normalised(name: str) -> str:
    separators = r"\s|(?<=\w)[-_](?=\w)"
    zeros = r"^0+(?=\d)|(?<=\d)\.0+$"  # a spreadsheet turns 007 and 7.0 into 7
    return re.sub(f"{separators}|{zeros}", "", name.casefold())


def statistics_of(learner: Learner, action: str) -> Any:
    """The LDA that is all that a learner has learnt. Only such a learner can unlearn."""
    if isinstance(learner, PretrainedLDA):
        return learner.lda
    if isinstance(learner, PatchLDA):
        return learner.statistics
    raise ValueError(
        f"{learner.method} cannot {action}: what a network has learnt cannot be taken out of its "
        "weights. Nothing was changed. Begin another file; pretrained-lda and patch-lda can."
    )


def regroup(learner: Learner, changes: dict[str, Any]) -> None:
    """Give some classes other names. Those that then share one are merged, and None drops one."""
    after = {name: changes.get(name, name) for name in learner.classes}
    classes = tuple(dict.fromkeys(name for name in after.values() if name is not None))
    if len(classes) < len(after):
        numbers = [-1 if name is None else classes.index(name) for name in after.values()]
        statistics_of(learner, "merge or forget classes").regroup(torch.tensor(numbers))
    learner.classes = classes
    learner.spec = replace(learner.spec, num_classes=len(classes), classes=classes)
    ledger = Ledger.of(learner)
    ledger.labels = {key: after[name] for key, name in ledger.labels.items() if after[name]}
    ledger.features = {key: z for key, z in ledger.features.items() if key in ledger.labels}
    ledger.patches = {key: z for key, z in ledger.patches.items() if key in ledger.labels}
    ledger.trials = {
        key: (after[answer], gaps)
        for key, (answer, gaps) in ledger.trials.items()
        if key in ledger.labels and after[answer]
    }


def counts_of(learner: Learner) -> dict[str, int]:
    """How many images of each class it has learnt, as far as that is known."""
    if not isinstance(learner, PretrainedLDA | PatchLDA):
        return Counter(Ledger.of(learner).labels.values())
    counts = enumerate(statistics_of(learner, "count").counts.tolist())
    return {learner.classes[label]: count for label, count in counts if count}


def _known(learner: Learner, name: str) -> str:
    if (name := unicodedata.normalize("NFC", name)) not in learner.classes:
        raise unknown("class", name, learner.classes)
    return name


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
