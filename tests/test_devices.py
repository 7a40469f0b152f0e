"""Everything works on a second device. `card` is a GPU where there is one, or else simulated."""

import copy
import math
import signal

import pytest
import torch
from torch import nn

import tfcl_lite as tfcl
from tests import killable, plain_models
from tests.samples.make import IMAGES, SMALL
from tests.tiny import SOLVING, feed, same, small_learner, small_settings, state_of, tiny_data
from tfcl_lite.methods.growing import Growing
from tfcl_lite.parts import ExpansionRule, Memory, Selector
from tfcl_lite.plain.on_features import FeatureSEDEM, FeatureTFDSViT

pytestmark = pytest.mark.filterwarnings("ignore:Growth stopped")
PHOTOS = tiny_data(shape=(3, 16, 16), classes=4, each=20)
PHOTO_STREAM = tfcl.split_stream(PHOTOS)
NO_ROUNDING = {"enabled": True, "deterministic": True, "allow_tf32": False}


@pytest.fixture
def real_card(request):
    if (name := request.config.getoption("device")) == "simulated":
        pytest.skip("no GPU")
    return name


@pytest.fixture
def nvidia(real_card):
    if not real_card.startswith("cuda"):
        pytest.skip("no NVIDIA GPU")
    return real_card


def agreement(one, other, data):
    return (one.predict(data.x_test) == other.predict(data.x_test)).float().mean().item()


@pytest.mark.parametrize("method", tfcl.methods())
def test_a_checkpoint_moves_between_card_and_cpu(method, tiny, card, tmp_path):
    stream, path = tfcl.split_stream(tiny, seed=0), tmp_path / "learner.pt"
    learner = feed(small_learner(method, tiny, device=card), stream.to(card), stop=8)
    assert all(weight.device == card for weight in learner.parameters())
    tfcl.save(learner, path)
    on_cpu = tfcl.restore(path, "cpu")
    assert agreement(learner, on_cpu, tiny) > 0.9

    tfcl.save(feed(on_cpu, stream, 8, 15), path)
    back = tfcl.restore(path, card)
    assert agreement(back, on_cpu, tiny) > 0.9
    feed(back, stream, 15).finish()  # images that are on the CPU are welcome too
    assert back.predict(tiny.x_test.to(card)).device == card
    assert back.predict(tiny.x_test).is_cpu


@pytest.mark.parametrize("method", tfcl.methods())
def test_a_run_on_photographs(method, card):
    data = tiny_data(shape=(3, 16, 16), classes=4, each=5)
    settings = small_settings(method, data.spec) or ({} if method == "lda" else {"width": 8})
    settings = settings | ({"final_updates": 2} if method in ("tfdsvit", "sedem") else {})
    record = tfcl.run(method, data, 0, settings, eval_every=1, device=card, progress=False)
    assert record.hardware["device"] == card.type and record.eval_steps == [1, 2]


TRAINING = {"selector_hidden": 4, "final_selector_updates": 5}


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("tfdsvit", {"hidden": 8, "embedding": 4, "gamma": 0.0, "submodels": 1}),
        ("tfdsvit", {"hidden": 8, "embedding": 4, "expansion": "relative-energy", "ratio": 0.0}),
        ("sedem", {"features": 8, "beta": 1.0}),
        ("sedem", {"features": 8, "beta": 1.0, "selector": "feature-vae", **TRAINING}),
    ],
)
def test_predicting_and_restoring_change_nothing_on_photographs(method, settings, card, tmp_path):
    def new():
        return tfcl.make(method, PHOTOS.spec, 0, SOLVING | settings, card)

    stream = tfcl.split_stream(PHOTOS)
    straight, watched = feed(new(), stream), new()
    for batch in range(len(stream)):
        before, labels = state_of(watched), watched.predict(PHOTOS.x_test)
        assert same(state_of(watched), before)
        if batch in (2, 5):
            tfcl.save(watched, tmp_path / "learner.pt")
            watched = tfcl.restore(tmp_path / "learner.pt", card)
            assert torch.equal(watched.predict(PHOTOS.x_test), labels)
        watched.observe(*stream[batch])
    straight.finish(), watched.finish()
    assert len(straight.experts) == 3 and same(state_of(watched), state_of(straight))
    alone = torch.cat([watched.predict(image[None]) for image in PHOTOS.x_test[:6]])
    assert torch.equal(alone, straight.predict(PHOTOS.x_test)[:6])


class FarFromStart(ExpansionRule):
    """Holds a layer, a tensor and an optimiser from the start, and makes more at each birth."""

    def __init__(self):
        super().__init__(0.0)
        self.layer, self.origin = nn.Linear(64, 2), torch.zeros(2)
        self.optimiser = torch.optim.SGD(self.layer.parameters(), 0.1)
        self.offsets = []

    def add_expert(self, learner):
        self.offsets.append(torch.ones(2))

    def distance(self, x):
        return (self.layer(x.flatten(1) / 255) - self.origin - self.offsets[-1]).square().mean()

    def fit(self, learner):
        learner.descend(self.optimiser, self.distance(learner.memory["x"]) / 100)

    def should_grow(self, learner, x, y):
        self.signal = self.distance(x).item()
        return learner.batches == 3


class Brightest(Memory):
    def __init__(self):
        super().__init__()
        self.weights = {"pixels": torch.ones(64)}

    def choose(self, batch):
        self.brightness = (batch["x"].flatten(1).float() @ self.weights["pixels"]).tolist()
        return [(self.seen + row) % self.capacity for row in range(len(batch["y"]))]


class Templates(Selector):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList()

    def add_expert(self, learner):
        self.layers.append(nn.Linear(64, 1))

    def scores(self, learner, x):
        return torch.cat([layer(x.flatten(1).float()) for layer in self.layers], dim=1)


def test_a_readers_own_parts_follow_the_learner(tiny, card, tmp_path):
    parts = {"expansion": FarFromStart(), "memory": Brightest(), "selector": Templates()}
    first_weights = parts["expansion"].layer.weight.clone()
    stream = tfcl.split_stream(tiny)
    learner = feed(small_learner("sedem", tiny, device=card, updates=25, **parts), stream, stop=5)
    assert learner.births == [3] and learner.updates == 5 * 26
    assert not torch.equal(learner.expansion.layer.weight.cpu(), first_weights)
    assert parts["expansion"].origin.is_cpu  # the reader's instance is left alone
    tfcl.save(learner, tmp_path / "own.pt")
    restored = feed(tfcl.restore(tmp_path / "own.pt", card, parts), stream, 5, 7)
    assert restored.predict(tiny.x_test).shape == tiny.y_test.shape
    assert len(feed(small_learner("er", tiny, 0, card, memory=Brightest()), stream, 0, 2).memory)


def test_a_killed_run_carries_on(real_card, tmp_path):
    def run(folder, **how):
        words = ["run", "sedem", "--data", IMAGES, "--device", real_card, "--checkpoint", folder]
        settings = [f"--set={k}={v}" for k, v in (SMALL["sedem"] | {"updates": 25}).items()]
        process = killable.start([*words, *settings, "--out", folder / "run.json"], **how)
        process.join()
        return process.exitcode

    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert run(broken, save_every=0, torn_write=22) == -signal.SIGKILL
    assert tfcl.restore(broken, "cpu").batches == 20
    assert run(broken) == run(whole) == 0
    ours, theirs = (tfcl.Record.load(folder / "run.json") for folder in (broken, whole))
    assert ours.births and (ours.births, ours.updates) == (theirs.births, theirs.updates)
    assert ours.accuracy == theirs.accuracy


ROUNDS = {"updates": 20, "buffer_size": 20, "minibatch": 16}
WITH_AUTOENCODERS = ROUNDS | {"selector_updates": 21}
AS_PRINTED = WITH_AUTOENCODERS | {"budget": "plain"}
graph_cases = pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("tfdsvit", WITH_AUTOENCODERS),
        ("tfdsvit", AS_PRINTED | {"augment": True, "selector": "pixel-vae"}),
        ("tfdsvit", AS_PRINTED | {"stem": True, "patch": 2, "precision": "bfloat16"}),
        ("sedem", AS_PRINTED),
        ("sedem", WITH_AUTOENCODERS | {"final_updates": 80, "final_selector_updates": 80}),
        ("tfdsvit", AS_PRINTED | {"memory": "interference", "selector": "feature-vae"}),
        ("sedem-plus", ROUNDS | {"expansion": "periodic", "period": 20}),
    ],
)


def in_long_rounds(method, settings, device):
    """A learner that has frozen experts, and has trained in rounds long enough for a graph."""
    learner = small_learner(method, PHOTOS, 0, device, **settings)
    with torch.backends.cudnn.flags(**NO_ROUNDING):
        while len(learner.experts) < 3:
            learner.observe(*PHOTO_STREAM[learner.batches])
        learner.observe(*PHOTO_STREAM[learner.batches])  # which borrows from the frozen ones
    return learner


def without_graphs(method, settings, device, monkeypatch):
    """That learner, and the number of its steps that a graph would have played back."""
    repeat, graph_from, steps = Growing.repeat, Growing.graph_from, []

    def counted(learner, step, times):
        before = learner.updates
        repeat(learner, step, times)
        if times >= graph_from and learner.updates > before:
            steps.append(times - 2)  # Python takes the first step, and the one that is rehearsed

    with monkeypatch.context() as patch:
        patch.setattr(Growing, "graph_from", math.inf)
        patch.setattr(Growing, "repeat", counted)
        learner = in_long_rounds(method, settings, device)
    assert sum(steps) > 0.5 * learner.updates
    assert copy.deepcopy(learner).updates == learner.updates
    return learner, sum(steps)


@graph_cases
def test_each_case_for_a_graph_trains_in_long_rounds(method, settings, monkeypatch):
    """The half of the next test that needs no card, so that its cases cannot drift."""
    learner, _ = without_graphs(method, settings, "cpu", monkeypatch)
    assert all(weight.isfinite().all() for weight in learner.parameters())


@graph_cases
def test_a_graph_learns_exactly_what_python_does(method, settings, nvidia, monkeypatch):
    replay, replays = torch.cuda.CUDAGraph.replay, []
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(replay(g)))
    eager, steps = without_graphs(method, settings, nvidia, monkeypatch)
    assert not replays
    graphed = in_long_rounds(method, settings, nvidia)
    assert len(replays) == steps
    assert same(graphed.state_dict(), eager.state_dict())
    assert copy.deepcopy(graphed).updates == eager.updates


def test_a_diverging_autoencoder_is_noticed_though_losses_are_seldom_read(card, tiny):
    learner = small_learner("sedem", tiny, 0, card, selector_updates=99)
    feed(learner, tfcl.split_stream(tiny), stop=1)
    learner.selector.optimiser.param_groups[0]["lr"] = 1e12
    with pytest.raises(ValueError, match="diverged"):
        feed(learner, tfcl.split_stream(tiny), 1, 4)


def check_on_card(model, x, y, card):
    assert all(tensor.device == card for tensor in model.state_dict().values())
    labels = model.predict(x)
    assert labels.is_cpu and (labels == y).float().mean() > 0.4  # the last task is a third
    model.observe(x.to(card), y.to(card))  # a batch may be there already
    assert model.predict(x.to(card)).device == card


@pytest.mark.parametrize("name", plain_models.SMALL)
def test_a_plain_file_learns_on_the_card(name, card):
    data = tiny_data(each=60)
    model = plain_models.trained(name, data, buffer_size=60, device=card)
    assert name == "replay" or len(model.births) >= 4
    check_on_card(model, data.x_test / 255, data.y_test, card)


@pytest.mark.parametrize(
    ("kind", "eager"),
    [(FeatureTFDSViT, {"gamma": 0.0}), (FeatureSEDEM, {"beta": 1.0, "check_every": 1})],
)
def test_a_plain_model_on_features_learns_on_the_card(kind, eager, card):
    data = tiny_data(each=60)
    torch.manual_seed(0)
    model = kind((16, 2, 2), 6, buffer_size=50, code=4, device=card, **eager)
    for x, y in tfcl.split_stream(data):
        model.observe(x.float().view(-1, 16, 2, 2), y)
    assert len(model.births) >= 4
    check_on_card(model, data.x_test.float().view(-1, 16, 2, 2), data.y_test, card)
