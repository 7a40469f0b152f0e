"""Whether a checkpoint belongs to the run that is asked for, and on what terms it may carry on."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from tfcl_lite.experiment import checkpoints, provenance
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.registry import Method, construct
from tfcl_lite.methods.values import assemble

CALLER = 4  # the stack level of whoever called `tfcl.run`


def check_same_run(
    path: Path,
    run: dict[str, Any],
    identity: dict[str, Any],
    chosen: Collection[str],
    own_values: dict[str, str],
) -> dict[str, str]:
    """Refuse a saved `run` that is not the one with this `identity`.

    It may go on with values that were the defaults when it began, unless others have been
    `chosen`. Those values are returned, in the form of `provenance.differences`.
    """
    old_defaults, conflicts = {}, []
    for name, text in provenance.differences(run["identity"], identity).items():
        asked = name in chosen or name in provenance.IDENTITY
        retuned = any(fnmatch(name, pattern) for pattern in run["retuned"])
        if retuned and not asked:
            old_defaults[name] = text
        else:
            conflicts.append(text)
    for role, key in run["own_values"].items():
        if key != own_values.get(role):
            conflicts.append(f"your own {role} with other values")
    if conflicts:
        raise ValueError(
            f"{path} belongs to another run: it has {conflicts[0]}. It was left as it is. "
            "Choose another folder."
        )
    return old_defaults


def learner_as_begun(saved: dict[str, Any], method: Method, now: Learner) -> Learner:
    """A new learner like `now`, with the settings and the units that the saved one began with."""
    config = saved["run"]["identity"]["config"]
    settings = assemble(now.settings_type, config | checkpoints.own_settings(now.settings))
    spec = replace(now.spec, levels=saved["spec"].get("levels", ()))
    return construct(method, spec, settings, now.seed, now.device)


def set_aside(path: Path, revision: int) -> None:
    """Rename the checkpoint of an algorithm that has changed, so that its run can start again."""
    old = path.replace(path.with_suffix(f".revision{revision}.superseded"))
    warnings.warn(
        f"The algorithm has changed since {path} was begun, so the run starts again. "
        f"The old file is kept as {old.name}.",
        stacklevel=CALLER,
    )


def warn_of_earlier_release(path: Path, old_defaults: dict[str, str]) -> None:
    kept = "; ".join(old_defaults[name] for name in sorted(old_defaults)) or "the algorithm"
    warnings.warn(
        f"{path} was begun by an earlier release, and keeps what it had then ({kept}). "
        "For today's defaults, choose another folder.",
        stacklevel=CALLER,
    )


def warn_of_own_code(path: Path, batches: int, code: Iterable[Any]) -> None:
    names = [getattr(own, "__name__", type(own).__name__) for own in code]
    warnings.warn(
        f"{path} carries on from batch {batches}, which it reached with "
        f"{' and '.join(names)} as it was then. If you have since changed anything that "
        "this code uses, the result will mix the two: choose another folder.",
        stacklevel=CALLER,
    )
