"""Task-free continual learning, small enough to read. Use it as `import tfcl_lite as tfcl`."""

import sys

from tfcl_lite.comparison import compare, tune
from tfcl_lite.data import Dataset, load
from tfcl_lite.experiment.checkpoints import restore, save
from tfcl_lite.experiment.checks import check
from tfcl_lite.experiment.loop import run
from tfcl_lite.experiment.provenance import VERSION as __version__
from tfcl_lite.experiment.records import Record
from tfcl_lite.labeller.corrections import forget, rename
from tfcl_lite.labeller.kept_model import learn
from tfcl_lite.labeller.labelling import info, predict, score
from tfcl_lite.methods.er import Replay
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.registry import make, methods, resolve_device
from tfcl_lite.parts.augment import augment
from tfcl_lite.streams import split_stream

# The function `methods` hides the package of that name, so it carries the package's modules.
for _name, _value in vars(sys.modules["tfcl_lite.methods"]).items():
    if not _name.startswith("_"):
        setattr(methods, _name, _value)

__all__ = [
    "Dataset",
    "Learner",
    "Record",
    "Replay",
    "__version__",
    "augment",
    "check",
    "compare",
    "forget",
    "info",
    "learn",
    "load",
    "make",
    "methods",
    "predict",
    "rename",
    "resolve_device",
    "restore",
    "run",
    "save",
    "score",
    "split_stream",
    "tune",
]
