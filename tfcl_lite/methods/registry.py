"""From a method's name, or a reader's own class, to a learner."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import torch

from tfcl_lite.data import Spec
from tfcl_lite.methods import presets
from tfcl_lite.methods.baselines import BASELINES
from tfcl_lite.methods.committee import Committee, SEDEMPlus
from tfcl_lite.methods.er import Replay
from tfcl_lite.methods.finetune import Finetune
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.patch_lda import PatchLDA
from tfcl_lite.methods.pretrained import PretrainedExperts, PretrainedLDA, PretrainedReplay
from tfcl_lite.methods.sedem import SEDEM
from tfcl_lite.methods.settings import Settings, check_number, unknown
from tfcl_lite.methods.tfdsvit import TFDSViT

Method = str | type[Learner]
LEARNERS: dict[str, type[Learner]] = {
    "finetune": Finetune,
    "er": Replay,
    "tfdsvit": TFDSViT,
    "sedem": SEDEM,
    "tfdsvit-plus": TFDSViT,
    "sedem-plus": SEDEMPlus,
    "patch-lda": PatchLDA,
    "patch-plus": Committee,
    **BASELINES,
    "pretrained-lda": PretrainedLDA,
    "pretrained-er": PretrainedReplay,
    "pretrained-experts": PretrainedExperts,
}
# These mirror images if the data's profile allows it, as does any method with `augment` set.
AUGMENTING = ("er-aug", "er-aug-gmed", "gdumb")
PRESETS: dict[str, Callable[[Spec, Any], dict[str, Any]]] = {
    "tfdsvit-plus": presets.tfdsvit_plus,
}
RULES_THAT_READ = {
    "gamma": ("energy",),
    "ratio": ("relative-energy",),
    "beta": ("agreement", "agreement-as-listed"),
    "evidence": ("surprise", "drift"),
    "period": ("periodic",),
}


def class_of(method: Method) -> type[Learner]:
    if isinstance(method, str):
        if method not in LEARNERS:
            raise unknown("method", method, LEARNERS)
        return LEARNERS[method]
    if not (isinstance(method, type) and issubclass(method, Learner)):
        given = "a learner that is already made" if isinstance(method, Learner) else repr(method)
        raise ValueError(f"A method is a name or a subclass of tfcl.Learner, not {given}")
    if method.__name__ in LEARNERS:
        raise ValueError(f"Rename your class: its records would pass for our {method.__name__!r}.")
    if not is_dataclass(method.settings_type):
        raise ValueError(f"{method.__name__}.settings_type must be a dataclass.")
    return method


def name_of(method: Method) -> str:
    return str(method) if isinstance(method, str) else method.__name__


def make(
    method: Method,
    spec: Spec,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str | torch.device = "auto",
) -> Learner:
    """A new learner.

    Args:
        method: One of `tfcl.methods()`, or your own subclass of `tfcl.Learner`.
        spec: The `spec` of the data that it will learn. Default settings follow it.
        seed: Decides its first weights and every random draw.
        settings: The settings to change, such as `{"beta": 0.5}`.
        device: "auto" is the GPU if there is one, and the CPU otherwise.
    """
    resolved = resolve_settings(method, spec, settings)
    seed = check_number("seed", plain(seed), True, 0, 2**63 - 1)
    learner = class_of(method)(spec, resolved, seed, resolve_device(device))
    learner.method = name_of(method)
    return learner


def resolve_settings(method: Method, spec: Spec, chosen: Mapping[str, Any] | None = None) -> Any:
    """The method's checked settings: its defaults for this data, with the `chosen` ones on top."""
    learner, method = class_of(method), name_of(method)
    if not isinstance(spec, Spec):
        raise ValueError(f"Expected a data set's spec (data.spec), not {type(spec).__name__}")
    chosen = {  # an array may be a setting of a reader's own method
        str(name): value if getattr(value, "ndim", 0) else plain(value)
        for name, value in (chosen or {}).items()
    }
    names = [setting.name for setting in fields(learner.settings_type)]
    for name in chosen:
        if name not in names:
            raise unknown(f"{method} setting", name, names)
    if method in PRESETS:
        defaults = PRESETS[method](spec, chosen.get("budget", "default"))
    else:
        defaults = learner.defaults(spec, chosen)
    settings: Any = learner.settings_type(**(defaults | chosen))
    if isinstance(getattr(settings, "expansion", None), str):
        untouched = learner.settings_type(**defaults)
        for name, rules in RULES_THAT_READ.items():
            changed = getattr(settings, name, None) != getattr(untouched, name, None)
            if changed and settings.expansion not in rules:
                raise ValueError(
                    f"{name} would have no effect: it is the threshold of expansion={rules[0]!r}, "
                    f"and this {method} uses expansion={settings.expansion!r}"
                )
    # A warning and not an error, since the first release accepted these.
    idle = dict(settings.idle()) if callable(getattr(settings, "idle", None)) else {}
    for name, reason in idle.items():
        if name in chosen and chosen[name] != defaults.get(name, getattr(type(settings), name)):
            warnings.warn(f"{name} has no effect in {method} with {reason}.", stacklevel=3)
    return settings


def plain(value: Any) -> Any:
    """`value` with Python's own numbers, strings and lists for those of NumPy and PyTorch."""
    if isinstance(value, Mapping):
        return {plain(name): plain(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def implied(method: Method, spec: Spec, config: Mapping[str, Any]) -> dict[str, Any]:
    """`Settings.implied`. A reader's own settings may be any dataclass, which implies nothing."""
    kind = class_of(method).settings_type
    return kind.implied(spec, config) if issubclass(kind, Settings) else {}


def comparable(method: Method, spec: Spec, config: Mapping[str, Any]) -> dict[str, Any]:
    """`config` without the added settings that have the values from before they existed.

    A file from before a setting existed then equals one from today that does not use it.
    """
    added = implied(method, spec, config)
    return {name: value for name, value in config.items() if (name, value) not in added.items()}


def resolve_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index or "0").isdigit():
        raise unknown("device", str(device), ("auto", "cpu", "cuda", "mps"))
    if kind != "cpu" and int(index or 0) >= getattr(torch, kind).device_count():
        raise ValueError(f"PyTorch finds no GPU {str(device)!r} here. Use device 'cpu' or 'auto'.")
    return torch.device("cpu" if kind == "cpu" else device)
