"""The plain files are short, stand alone, and do what a reader who changes them expects.

test_engine_is_plain.py holds the engine to them, and test_devices.py runs them on a card.
"""

import ast
import copy
import json
import runpy
import shutil
import subprocess
import sys

import pytest
import torch
from torch import nn

import tfcl_lite as tfcl
from tests.plain_models import SMALL, new, trained
from tests.tiny import same, tiny_data
from tfcl_lite.plain import replay, sedem, tfdsvit
from tools import project
from tools.bench import plain_files

FOLDER = project.ROOT / "tfcl_lite" / "plain"
ALONE = ("replay", "tfdsvit", "sedem")  # on_features.py builds on these
each_file = pytest.mark.parametrize("path", sorted(FOLDER.glob("[!_]*.py")), ids=lambda p: p.name)


@each_file
def test_a_file_has_at_most_200_lines(path):
    assert len(path.read_text("utf-8").splitlines()) <= 200


@each_file
def test_a_file_imports_only_torch_and_the_standard_library(path):
    modules = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules.append("." * node.level + (node.module or ""))
    if path.stem not in ALONE:
        modules = [name for name in modules if not name.startswith(("tfcl_lite.plain", "."))]
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"torch"}


READERS_PROGRAM = """
import sys
sys.modules["tfcl_lite"] = None  # as if it were not installed
import torch

for name, kind, settings in {models}:
    torch.manual_seed(0)
    model = getattr(__import__(name), kind)(shape=(1, 8, 8), classes=6, **settings)
    batches, x_test = torch.load("data.pt")
    for x, y in batches:
        model.observe(x, y)
    print(model.predict(x_test).tolist())
"""


def test_the_files_work_when_copied_out_of_the_package(tiny, tmp_path):
    for name in ALONE:
        shutil.copy(FOLDER / f"{name}.py", tmp_path)
    batches = [(x / 255, y) for x, y in tfcl.split_stream(tiny)]
    torch.save((batches, tiny.x_test / 255), tmp_path / "data.pt")
    models = [(name, SMALL[name][0].__name__, SMALL[name][1]) for name in ALONE]
    command = [sys.executable, "-c", READERS_PROGRAM.format(models=models)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    ours = [str(trained(name, tiny).predict(tiny.x_test / 255).tolist()) for name in ALONE]
    assert done.stdout.splitlines() == ours, done.stderr


@pytest.mark.parametrize("name", SMALL)
def test_the_seed_decides_the_run_and_predicting_changes_nothing(name, tiny):
    straight, other = trained(name, tiny), trained(name, tiny, seed=1)
    watched = new(name, tiny)
    for x, y in tfcl.split_stream(tiny):
        watched.predict(tiny.x_test / 255)
        watched.observe(x / 255, y)
    assert same(watched.state_dict(), straight.state_dict())
    assert getattr(watched, "signals", None) == getattr(straight, "signals", None)
    assert not same(other.state_dict(), straight.state_dict())


@pytest.mark.parametrize("name", SMALL)
def test_colour_images_of_an_awkward_size_are_labelled_one_by_one(name):
    data = tiny_data(shape=(3, 9, 14), each=60)  # no patch divides either side
    model, x = trained(name, data, buffer_size=60), data.x_test / 255
    labels = model.predict(x)
    assert (labels == data.y_test).float().mean() > 0.5
    assert torch.equal(torch.cat([model.predict(image[None]) for image in x]), labels)


@pytest.mark.parametrize("name", SMALL)
def test_a_reader_may_use_a_batchs_tensors_again(name, tiny):
    model = new(name, tiny)
    for x, y in tfcl.split_stream(tiny):
        x = x / 255
        model.observe(x, y)
        x.zero_(), y.zero_()
    assert same(model.state_dict(), trained(name, tiny).state_dict())


class OwnBlock(tfdsvit.AttentionBlock):
    def __init__(self, config):
        super().__init__(config)
        self.after = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(0.5))  # there are four patches

    def forward(self, patches):
        return self.after(super().forward(patches))


class OwnExtractor(sedem.Extractor):
    def __init__(self, config):
        super().__init__(config)
        self.after = nn.Sequential(nn.BatchNorm1d(config.features), nn.Dropout(0.5))

    def forward(self, x):
        return self.after(super().forward(x))


def networks(model):
    """For each expert or submodel, everything that is frozen with it."""
    if isinstance(model, sedem.SEDEM):
        return list(model.experts)
    return [nn.ModuleList(pair) for pair in zip(model.submodels, model.autoencoders, strict=True)]


@pytest.mark.parametrize("name", ["tfdsvit", "sedem"])
def test_freezing_fixes_the_weights_dropout_and_batch_norm_of_a_readers_network(
    name, tiny, monkeypatch
):
    monkeypatch.setattr(tfdsvit, "AttentionBlock", OwnBlock)
    monkeypatch.setattr(sedem, "Extractor", OwnExtractor)
    model, as_frozen, dropping = new(name, tiny), [], []
    for x, y in tfcl.split_stream(tiny):
        model.train().predict(x / 255)
        model.train().observe(x / 255, y)
        for network in networks(model)[len(as_frozen) : -1]:
            as_frozen.append(copy.deepcopy(network.state_dict()))
            for layer in network.modules():
                if isinstance(layer, nn.Dropout):
                    layer.register_forward_hook(lambda layer, *_: dropping.append(layer.training))

    assert len(as_frozen) >= 5 and dropping and not any(dropping)
    for network, state in zip(networks(model)[:-1], as_frozen, strict=True):
        assert same(network.state_dict(), state)
        counts = [count for key, count in state.items() if key.endswith("num_batches_tracked")]
        assert counts and all(counts)  # before it was frozen, it did run in training mode


@pytest.mark.parametrize(
    ("name", "block"),
    [("replay", "Network"), ("tfdsvit", "AttentionBlock"), ("sedem", "Extractor")],
)
@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 32, 32)], ids=["digits", "photographs"])
@torch.no_grad()
def test_an_edit_to_the_one_block_reaches_every_network(name, block, shape):
    """The edit makes the block ignore its input, so a path around it would still see the image."""
    file = runpy.run_path(FOLDER / f"{name}.py")  # a copy of its own, as a reader has
    kind, settings = SMALL[name]
    torch.manual_seed(0)
    model, x = file[kind.__name__](shape, 6, **settings), torch.rand(2, *shape)
    for _ in range(0 if name == "replay" else 4):
        model.grow()

    def sees_the_image():
        if name == "sedem":
            logits = model.logits(x)
        else:
            logits = [each(x) for each in getattr(model, "submodels", None) or [model.network]]
        return [not torch.allclose(*pair, atol=1e-5) for pair in logits]

    assert all(sees_the_image())
    forward = file[block].forward
    file[block].forward = lambda self, inputs: forward(self, torch.ones_like(inputs))
    assert not any(sees_the_image())


def test_the_reservoir_keeps_early_and_late_images_alike():
    torch.manual_seed(0)
    kept = torch.zeros(8)
    for _ in range(1000):
        buffer = replay.Reservoir(2)
        for numbers in torch.arange(8).split(4):
            buffer.add(numbers, numbers)
        kept[buffer.sample(2)[1]] += 1
    assert ((kept - 250).abs() < 50).all()


@pytest.mark.parametrize(("method", "floor"), [("er", 65), ("tfdsvit", 80), ("sedem", 76)])
def test_accuracy_on_mnist_5k(method, floor, digits):
    run = plain_files.run(method, digits.validation(), seed=100)
    assert run["accuracy"] >= floor
    assert run["networks"] <= 16


def test_the_speed_page_has_five_runs_of_each_file():
    saved = json.loads(plain_files.SAVED.read_text("utf-8"))["runs"]
    assert all(
        [run["seed"] for run in saved[name]] == [0, 1, 2, 3, 4] for name in plain_files.MODELS
    )
    assert all(f"| `{name}.py` |" in plain_files.table() for name in ALONE)
