"""Which labels in a folder or a table are news to a kept model.

People add to one folder and give it again and again. Its old labels must not undo what has been
corrected, renamed or forgotten since, so the model remembers what each source has said, and
acts only on what is new. Names and paths are kept as hashes, so a forgotten name leaves the file.
"""

import hashlib
from collections import Counter, defaultdict
from pathlib import Path

from tfcl_lite.labeller.ledger import Ledger, Statement

UNKNOWN = ""  # the source of whatever was learnt before sources were remembered


def news(
    ledger: Ledger, source: Path, labels: dict[str, str], classes: tuple[str, ...]
) -> dict[str, str | None]:
    """Note what `source` says of each image. Return the class of each that is new or relabelled.

    The class is today's name for the label, or None if the label's class has been forgotten.
    """
    repeated = _repeated(ledger, source, labels)
    meant = defaultdict[str, Counter[str | None]](Counter)  # by label, as its known images show
    for key, label in labels.items():
        if key in repeated:
            meant[label][repeated[key][1]] += 1
        elif ledger.labels.get(key) == label:
            meant[label][label] += 1

    def meaning(label: str) -> str | None:
        if label in meant:  # a new image goes where the old ones beside it went
            return meant[label].most_common(1)[0][0]
        return label if label in classes else ledger.renamed.get(_hashed(label), label)

    found = {key: meaning(label) for key, label in labels.items() if key not in repeated}
    said = ledger.said.setdefault(_hashed(source.resolve()), {})
    said |= {key: (_hashed(labels[key]), name) for key, name in found.items()}
    return found


def follow(ledger: Ledger, changes: dict[str, str | None]) -> None:
    """What was said of these classes now holds for their new names. None forgets a class."""
    for said in ledger.said.values():
        for key, (label, name) in said.items():
            said[key] = label, name and changes.get(name, name)
    renamed = ledger.renamed | {_hashed(name): name for name in changes}
    followed = {old: changes.get(name, name) for old, name in renamed.items()}
    ledger.renamed = {old: name for old, name in followed.items() if name}


def _repeated(ledger: Ledger, source: Path, labels: dict[str, str]) -> dict[str, Statement]:
    """The earlier statements that `source` makes again."""
    hashes = {key: _hashed(label) for key, label in labels.items()}
    own = _hashed(source.resolve())
    repeated: dict[str, Statement] = {}
    is_table = source.suffix.lower() in (".csv", ".tsv")
    for place, said in ledger.said.items():
        same = {key: said[key] for key in said if hashes.get(key) == said[key][0]}
        # A source may have been moved, copied or cut down. But a new table that picks out a few
        # images, and only to change them, was written on purpose: it may take a correction back.
        only_changes = all(ledger.labels.get(key) not in (None, labels[key]) for key in same)
        picks_out = is_table and only_changes and len(same) <= len(said) / 2
        if place in (own, UNKNOWN) or not picks_out:
            repeated |= same
    for key, (label, _) in ledger.said.get(own, {}).items():
        if hashes.get(key) != label:  # so may a source that has changed its own label
            repeated.pop(key, None)
    return repeated


def _hashed(text: str | Path) -> str:
    return hashlib.sha256(str(text).encode(errors="replace")).hexdigest()[:16]
