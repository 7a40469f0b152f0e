"""The settings of the growing methods, by the images' shape and by training budget.

The "plain" budget transcribes the papers, with their sizes. The default adds what larger data
needs. The "slider" budget shrinks the plain networks. The "authors" budget trains them as the
released scripts do, and is meant for a GPU. All else was chosen on validation data. Values that
belong to one data set come from its profile, in `data/profiles.py`.
"""

import math
from typing import Any

from tfcl_lite.data import Spec
from tfcl_lite.data.profiles import PROFILES
from tfcl_lite.methods.patch_settings import tuned_patches
from tfcl_lite.parts.networks import is_photo

Preset = dict[str, Any]


def training(every: int, updates: int, selector_updates: int, minibatch: int) -> Preset:
    """Every so many batches, this many updates of the classifier and of its autoencoder."""
    counts = {"updates": updates, "selector_updates": selector_updates}
    return {"train_every": every, "minibatch": minibatch, **counts}


def rates(classifier: float, selector: float) -> Preset:
    return {"learning_rate": classifier, "selector_learning_rate": selector}


def solved_autoencoders(spec: Spec) -> Preset:
    """Linear autoencoders at their optimum, with a code that the buffer is large enough to fit."""
    preset: Preset = {"selector_hidden": 0, "selector_latent": min(200, spec.buffer_size // 5)}
    return preset | {"mirror": spec.mirror and PROFILES[spec.profile].long}


def tfdsvit(spec: Spec, budget: Any) -> Preset:
    photo, side = is_photo(spec.shape), max(spec.shape[1:])
    preset: Preset = {"buffer_size": spec.buffer_size, "selector_latent": 16}
    preset |= training(1, 1, 3, 32) | rates(5e-4, 3e-3) | {"check_every": 1}
    preset["gamma"] = 0.0434  # for one pixel, until the last line
    if photo:
        preset |= {"patch": 8, "hidden": 500, "second_hidden": 200, "learning_rate": 3e-4}
        preset |= {"selector_updates": 2, "selector_learning_rate": 1e-3}
    if side > 48:
        preset |= {"stem": True, "patch": math.ceil(side / 16)}  # 4×4 patches after the stem
    preset |= spec.tuned("tfdsvit") | tuned_patches(spec, "small")

    if budget == "default" and photo:
        preset |= solved_autoencoders(spec) | {"expansion": "relative-energy", "ratio": 0.975}
        preset["check_every"] = preset["buffer_size"] // 20
        preset["final_updates"] = 100 if preset["buffer_size"] <= 1000 else 300
    elif budget == "slider":
        preset |= {"embedding": 16, "hidden": 32, "second_hidden": 0, "selector_hidden": 48}
        preset |= training(4, 3, 4, 32) | rates(3e-3, 1e-2) | {"check_every": 4}
        preset["gamma"] = 0.0587
    elif budget == "authors":
        preset |= training(5, 200, 200, 64) if photo else training(1, 930, 930, 64)
        preset |= rates(1e-4, 1e-4) | {"augment": photo, "check_every": preset["train_every"]}
        preset |= spec.tuned("tfdsvit authors")
    # Energy is summed over pixels, so a threshold must grow with the image.
    return preset | {"gamma": round(preset["gamma"] * math.prod(spec.shape), 1)}


def sedem(spec: Spec, budget: Any) -> Preset:
    preset: Preset = {"memory": "novelty", "expansion": "agreement", "selector": "feature-vae"}
    preset |= {"buffer_size": spec.buffer_size, "features": 512, "selector_latent": 16}
    preset |= training(1, 1, 3, 32) | rates(1e-2, 3e-3) | {"beta": 0.8, "check_every": 2}
    if is_photo(spec.shape):
        preset |= {"extractor": "convolutional", "beta": 0.15, "selector_updates": 1}
    preset |= spec.tuned("sedem") | tuned_patches(spec, "small")

    if budget == "default" and (is_photo(spec.shape) or PROFILES[spec.profile].long):
        preset |= solved_autoencoders(spec) | {"extractor": "trunk", "selector": "trunk-vae"}
        preset |= {"features": 256, "updates": 2, "minibatch": 48}
        preset |= {"learning_rate": 3e-4, "extractor_learning_rate": 1e-4}
        preset["decoder_variance"] = 0.25 if is_photo(spec.shape) else 0.02
        preset["final_updates"] = max(200, preset["buffer_size"] // 5)
        preset["check_every"] = preset["buffer_size"] // 100
        # With few classes to a task, wait until the buffer holds nothing but a new one.
        preset["beta"] = 0.002 if spec.num_classes <= 20 else 0.16
    elif budget == "slider":
        preset |= {"features": 192, "selector_hidden": 48}
        preset |= training(4, 2, 4, 32) | rates(3e-2, 1e-2) | {"check_every": 4}
    elif budget == "authors":
        preset |= training(5, 750, 750, 64) | rates(1e-5, 1e-5) | {"check_every": 5}
        preset |= {"features": 1024, "selector_latent": 50}
        preset |= spec.tuned("sedem authors")
    return preset


PLUS = {"expansion": "surprise", "selector": "patches", "memory": "fifo", "expert_weight": 0.25}


def tfdsvit_plus(spec: Spec, budget: Any) -> Preset:
    """The plain experts and transfer, with a new expansion rule and a new selector."""
    return tfdsvit(spec, "plain" if budget == "default" else budget) | PLUS


def sedem_plus(spec: Spec, budget: Any) -> Preset:
    preset = sedem(spec, "plain" if budget == "default" else budget) | PLUS
    if budget != "authors":  # with no feature VAE to keep on one scale, the extractor may learn
        preset |= {"learning_rate": 1e-3, "extractor_learning_rate": 1e-3}
    return preset


COMMITTEE_PROFILES = ("cifar10", "cifar100")  # where it is the default of `sedem-plus`


def committee(spec: Spec, size: str) -> Preset:
    """Convolutional experts with replay, beside a patch selector of that size."""
    preset: Preset = PLUS | {"memory": "balanced", "buffer_size": spec.buffer_size}
    preset |= {"minibatch": 40, "learning_rate": 0.02, "augment": True, "precision": "fastest"}
    preset |= {"expert_weight": 0.75, "mixed": 0.5 if is_photo(spec.shape) else 0.0}
    if not PROFILES[spec.profile].long:  # a task may last fewer steps than the usual average does
        preset |= {"minibatch": 20, "averaged": 10}
    preset |= spec.tuned("committee") | spec.tuned(f"{size} committee")
    return preset | tuned_patches(spec, size)
