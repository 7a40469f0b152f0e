"""The models of the plain files, small enough to learn toy data in a moment, and eager to grow."""

import torch

import tfcl_lite as tfcl
from tfcl_lite.plain.replay import Replay
from tfcl_lite.plain.sedem import SEDEM
from tfcl_lite.plain.tfdsvit import TFDSViT

VIT = {"buffer_size": 30, "gamma": 0.0, "patch": 4, "embedding": 32, "learning_rate": 3e-3}
SMALL = {
    "replay": (Replay, {"buffer_size": 60, "replayed": 30, "hidden": 200}),
    "tfdsvit": (TFDSViT, VIT),
    "sedem": (SEDEM, {"buffer_size": 30, "beta": 1.0, "check_every": 1, "features": 64}),
}


def new(name, data, seed=0, **changes):
    kind, settings = SMALL[name]
    torch.manual_seed(seed)
    return kind(data.spec.shape, data.spec.num_classes, **settings | changes)


def trained(name, data, seed=0, **changes):
    model = new(name, data, seed, **changes)
    for x, y in tfcl.split_stream(data):
        model.observe(x / 255, y)
    return model
