"""The plain files are the reference. Given the same weights, the engine must learn as they do.

The two follow one stream side by side. For the papers' methods, each minibatch is the whole buffer,
and the training noise is fixed. Replay is given the engine's random draws.
"""

import copy
from itertools import pairwise

import pytest
import torch

import tfcl_lite as tfcl
from tests.tiny import feed, small_learner, tiny_data
from tfcl_lite.methods import mixture
from tfcl_lite.parts.networks import centre
from tfcl_lite.plain import replay, sedem, tfdsvit

SHARED = {"buffer_size": 20, "minibatch": 20, "learning_rate": 0.01}
AUTOENCODERS = {"selector_hidden": 200, "selector_latent": 3, "selector_updates": 2}


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.fixture(autouse=True)
def fixed_noise(monkeypatch):
    """Noise that varies along a row, and is the same in every row and at every draw."""

    def fix(name, low, high):
        usual = getattr(torch, name)

        def noise(shape):
            return torch.linspace(low, high, shape[-1]).expand(shape)

        def draw(*shape, **options):
            is_the_engines_noise = isinstance(shape[0], torch.Size) and "generator" in options
            return noise(*shape) if is_the_engines_noise else usual(*shape, **options)

        monkeypatch.setattr(torch, name, draw)
        monkeypatch.setattr(torch, f"{name}_like", lambda like: noise(like.shape))

    fix("rand", 0.1, 0.9)  # for Gumbel noise
    fix("randn", -1, 1)  # for a VAE's code


# Sharing weights


@torch.no_grad()
def copy_weights(source, target):
    for weight, place in zip(source.parameters(), target.parameters(), strict=True):
        assert weight.shape == place.shape
        place.copy_(weight)


@torch.no_grad()
def perturb(expert):
    """A new expert has even masks, and W_K equal to W_Q, which would hide a mix-up."""
    for weight in expert.parameters():
        weight += torch.randn(weight.shape) * (0.5 if weight.ndim == 1 else 0.1)


@torch.no_grad()
def copy_blocks(stacked, blocks):
    assert len(blocks) == len(stacked.projection)
    for j, block in enumerate(blocks):
        block.W_p.copy_(stacked.projection[j])
        block.W_Q.copy_(stacked.query[j])
        block.W_K.copy_(stacked.key[j])
        block.W_V.copy_(stacked.value[j])


@torch.no_grad()
def share_submodel(engine, plain, k):
    source, target = engine.experts[k], plain.submodels[k]
    copy_blocks(source.blocks, target.blocks)
    copy_weights(source.mlp, target.mlp)
    copy_weights(source.classifier, target.classifier)
    copy_weights(engine.selector.models[k], plain.autoencoders[k])
    if target.older:
        target.log_W_A.copy_(source.transfer_logits)


@torch.no_grad()
def share_expert(engine, plain, k):
    source, target = engine.experts[k], plain.experts[k]
    copy_weights(source.extractor, target.extractor)
    copy_weights(source.classifier, target.classifier.layer)
    copy_weights(engine.selector.models[k], target.vae)
    if len(target.classifier.mask_logits):
        target.classifier.mask_logits.copy_(source.mask_logits)


# What each plain model makes of some images: logits and routing scores, both by expert


def vit_outputs(plain, x):
    logits = [submodel(x) for submodel in plain.submodels]
    return logits, [-autoencoder(x) for autoencoder in plain.autoencoders]


def sedem_outputs(plain, x):
    return plain.logits(x), [expert.vae(expert.extractor(x)) for expert in plain.experts]


def stored(plain):
    is_vit = isinstance(plain, tfdsvit.TFDSViT)
    pairs = plain.buffer if is_vit else zip(plain.buffer_x, plain.buffer_y, strict=True)
    return sorted(((255 * x).round().flatten().tolist(), int(y)) for x, y in pairs)


def follow_one_stream(engine, plain, data, share, outputs):
    """Weights are shared only at a birth. After every batch, everything else must still agree."""
    torch.manual_seed(0)
    shared, x_test = 0, data.x_test
    for batch, (x, y) in enumerate(tfcl.split_stream(data)):
        if shared < len(engine.experts):
            perturb(engine.experts[-1])
            share(engine, plain, shared)
            shared += 1
        engine.observe(x, y), plain.observe(x / 255, y)

        assert engine.births == plain.births
        if shared > 1 and batch in plain.signals:
            assert engine.expansion.signal == pytest.approx(plain.signals[batch], rel=1e-3)
        else:  # no test was due, or no expert is frozen yet
            assert engine.expansion.signal is None
        rows = (engine.memory["x"], engine.memory["y"]) if len(engine.memory) else ([], [])
        kept = sorted((x.flatten().tolist(), int(y)) for x, y in zip(*rows, strict=True))
        assert kept == stored(plain)
        with torch.no_grad():
            logits, scores = outputs(plain, x_test / 255)
            for k in range(shared):
                assert_close(engine.logits(x_test, k), logits[k])
            routing = engine.selector.scores(engine, x_test)
            assert_close(routing[:, :shared], torch.stack(scores[:shared], dim=1))

    if shared < len(engine.experts):
        share(engine, plain, shared)
    assert torch.equal(engine.predict(x_test), plain.predict(x_test / 255))
    assert len(routing.argmax(dim=1).unique()) > 1


def mirror_when_training(plain, monkeypatch):
    """A distortion with no chance in it. What was stored beside an image is then out of date."""
    sample = plain.sample

    def mirrored():
        x, y = sample()
        return x.flip(3), y

    plain.sample = mirrored
    monkeypatch.setattr(mixture, "augment", lambda x, *others, **options: x.flip(3))


def observe_with_the_engines_draws(engine, plain, x, y):
    twin = engine.memory.generator.clone_state()
    order = torch.randperm(len(engine.memory), generator=twin) if len(engine.memory) else None
    uniform = iter(torch.rand(len(y), generator=twin, dtype=torch.float64).tolist())
    engine.observe(x, y)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "randperm", lambda count: order)
        patch.setattr(torch, "randint", lambda high, shape: next(uniform) * high)
        plain.observe(x / 255, y)


def test_replay(tiny):
    engine = small_learner("er", tiny, width=16, buffer_size=30)
    plain = replay.Replay((1, 8, 8), 6, hidden=16, buffer_size=30)
    copy_weights(engine.network, plain.network)
    for x, y in tfcl.split_stream(tiny):
        observe_with_the_engines_draws(engine, plain, x, y)
    assert_close(engine.memory["x"] / 255, torch.stack([x for x, _ in plain.buffer.examples]))
    assert_close(engine.class_scores(tiny.x_test), plain.network(tiny.x_test / 255))
    assert torch.equal(engine.predict(tiny.x_test), plain.predict(tiny.x_test / 255))


class ViTWithoutTransfer(tfdsvit.TFDSViT):
    def new_submodel(self):
        return tfdsvit.Submodel(self.config, list(super().new_submodel().blocks), older=[])


@pytest.mark.parametrize(
    ("changes", "engine_only"),
    [
        ({}, {}),
        ({"gamma": 0.0, "patch": 3, "temperature": 2.0}, {}),
        ({}, {"cache_megabytes": 0.0}),
        ({}, {"transfer": False}),
        ({"gamma": 0.0, "submodels": 3}, {"augment": True}),
    ],
    ids=str,
)
def test_tfdsvit(changes, engine_only, tiny, monkeypatch):
    settings = SHARED | {"gamma": 4.2, "patch": 4, "embedding": 6, "hidden": 8} | changes
    engine = small_learner("tfdsvit", tiny, **settings, **AUTOENCODERS, **engine_only)
    kind = tfdsvit.TFDSViT if engine.settings.transfer else ViTWithoutTransfer
    plain = kind((1, 8, 8), 6, code=3, ae_updates=2, **settings)
    if engine.settings.augment:
        mirror_when_training(plain, monkeypatch)
    follow_one_stream(engine, plain, tiny, share_submodel, vit_outputs)
    assert engine.count_experts()[0] >= 3
    assert len(plain.births) < len(plain.signals) or plain.config.gamma == 0


class ClassifierWithoutTransfer(sedem.Classifier):
    def __init__(self, config, k):
        super().__init__(config, k=0)

    def forward(self, own, older):
        return super().forward(own, older=[])


@pytest.mark.parametrize(
    ("changes", "engine_only"),
    [
        ({}, {}),
        ({"beta": 1.0, "check_every": 4}, {}),
        ({}, {"cache_megabytes": 0.0, "extractor": "convolutional"}),
        ({}, {"transfer": False}),
        ({}, {"augment": True}),
    ],
    ids=str,
)
def test_sedem(changes, engine_only, tiny, monkeypatch):
    settings = SHARED | {"beta": 0.4, "check_every": 1, "features": 16} | changes
    rate = {"extractor_learning_rate": 1e-3}
    engine = small_learner("sedem", tiny, **settings, **AUTOENCODERS, **rate, **engine_only)
    if not engine.settings.transfer:
        monkeypatch.setattr(sedem, "Classifier", ClassifierWithoutTransfer)
    if engine.settings.extractor == "convolutional":
        layers = copy.deepcopy(engine.experts[0].extractor)
        monkeypatch.setattr(sedem, "Extractor", lambda config: copy.deepcopy(layers))
    plain = sedem.SEDEM((1, 8, 8), 6, code=3, vae_updates=2, extractor_rate=1e-3, **settings)
    if engine.settings.augment:
        mirror_when_training(plain, monkeypatch)
    follow_one_stream(engine, plain, tiny, share_expert, sedem_outputs)
    assert len(plain.experts) >= 4
    assert len(plain.births) < len(plain.signals) or plain.config.beta == 1
    # Eq. 4 had a choice to make: among three batches or more, and with several frozen experts.
    assert max(later - earlier for earlier, later in pairwise([*plain.births[1:], 17])) >= 3


@pytest.mark.parametrize(
    "settings",
    [{"patch": 3}, {"stem": True, "patch": 2}, {"extractor": "trunk", "shortcut": False}],
    ids=str,
)
def test_attention_on_colour_images_whatever_the_blocks_read(settings):
    """The engine centres colour images, and may put a stem or the trunk before the blocks."""
    data = tiny_data(shape=(3, 10, 13))
    engine = feed(small_learner("tfdsvit", data, **settings), tfcl.split_stream(data), stop=14)
    assert engine.count_experts() == (3, 5)
    newest, images = engine.experts[4], engine.expert_inputs(data.x_test)
    torch.manual_seed(0)
    perturb(newest)

    def outputs(submodel):
        """Eq. 1–3 by the plain file's blocks, N×T×(m/u)×d."""
        if engine.reads_trunk:
            patches = engine.patches(images, submodel)
        else:
            stem = engine.experts[submodel // 2 * 2].stem  # that of its expert's first submodel
            patches = tfdsvit.to_patches(stem(centre(images)), settings["patch"])
        config = tfdsvit.Config((patches.shape[2], 1, 1), 6, patch=1, embedding=6)
        blocks = [tfdsvit.AttentionBlock(config) for _ in range(3)]
        copy_blocks(engine.experts[submodel].blocks, blocks)
        return torch.stack([block(patches) for block in blocks], dim=2)

    weights = tfdsvit.gumbel_softmax(newest.transfer_logits, 0.5, noisy=False)
    older = torch.cat([outputs(submodel) for submodel in range(4)], dim=2) * weights[:, None]
    read = torch.cat([outputs(4), older[:, :, :6] + older[:, :, 6:]], dim=2)
    assert_close(engine.logits(data.x_test, 4), newest.classifier(newest.mlp(read.flatten(1))))
