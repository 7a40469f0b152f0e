"""Each equation against a case small enough to work out on paper."""

import math

import pytest
import torch

from tests.tiny import small_learner, tiny_data
from tfcl_lite.parts.attention import AttentionBlocks, gumbel_softmax, to_patches
from tfcl_lite.parts.autoencoders import VAE, Autoencoder
from tfcl_lite.parts.memories import Novelty

LN2, LN3 = math.log(2), math.log(3)


def assign(parameter, values):
    with torch.no_grad():
        parameter.copy_(torch.as_tensor(values, dtype=torch.float32).expand_as(parameter))


def constant(layer, outputs):
    """Make a linear layer ignore its input."""
    assign(layer.weight, 0)
    assign(layer.bias, outputs)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, torch.tensor(expected, dtype=torch.float32))


def grown(method, experts, shape=(1, 1, 2), classes=2, **settings):
    learner = small_learner(method, tiny_data(shape, classes, 1), **settings)
    for _ in range(experts - 1):
        learner.grow()
    return learner


def images(*rows):
    return torch.tensor(rows, dtype=torch.uint8)[:, None, None, :]


def first_loss(learner, x, y):
    """The loss of the learner's first optimiser step on a batch."""
    losses = []
    learner.descend = lambda optimiser, loss: losses.append(loss.item())
    learner.observe(x, torch.tensor(y))
    return losses


# TFDSViT


def test_patches_are_cut_row_by_row_and_padded_with_zeros():
    image = torch.arange(1.0, 10).view(1, 1, 3, 3)
    assert_close(to_patches(image, 2)[0], [[1, 2, 4, 5], [3, 0, 6, 0], [7, 8, 0, 0], [9, 0, 0, 0]])


def test_tfdsvit_1_to_3_attention():
    blocks = AttentionBlocks(blocks=2, patch_numbers=1, embedding=4)
    eye = torch.eye(4)
    assign(blocks.projection, [[[1, 1, 0, 0]], [[0, 0, 0, 3]]])
    assign(blocks.query, torch.stack([eye * LN3, eye * 0]))
    assign(blocks.key, eye)
    assign(blocks.value, eye * 4)
    # Patches 0 and 1. In block 1, patch 1 scores itself 2 ln 3 / √4, so it weighs them ¼ and ¾.
    # Every other row of scores is zero, which weighs them equally.
    outputs = blocks(torch.tensor([[[0.0], [1.0]]]))[0]
    assert_close(outputs[:, 0], [[2, 2, 0, 0], [3, 3, 0, 0]])
    assert_close(outputs[:, 1], [[0, 0, 0, 6], [0, 0, 0, 6]])


def one_patch_vit(submodels):
    """One white pixel is the patch [1], so a block's output is its W_p, which is set to 1, 2, …"""
    sizes = {"patch": 1, "embedding": 1, "blocks": 2, "hidden": 1, "temperature": 0.5}
    learner = grown("tfdsvit", submodels, shape=(1, 1, 1), **sizes)
    for number, submodel in enumerate(learner.experts, start=1):
        assign(submodel.blocks.projection, number)
        assign(submodel.blocks.value, 1)
        assign(submodel.mlp[0].weight, 1)
        assign(submodel.mlp[0].bias, 0)
        assign(submodel.classifier.weight, [[1], [-1]])
        assign(submodel.classifier.bias, 0)
    return learner


def test_tfdsvit_4_and_5_a_submodel_reads_only_its_own_blocks():
    learner = one_patch_vit(submodels=2)
    assert_close(learner.logits(images([255]), 0), [[1, -1]])
    assert_close(learner.logits(images([255]), 1), [[2, -2]])


def test_tfdsvit_6_gumbel_softmax():
    logits = torch.tensor([1.0, 3.0]).log()
    assert_close(gumbel_softmax(logits, 0.5), [0.1, 0.9])  # 1² : 3²
    generator = torch.Generator().manual_seed(0)
    draws = gumbel_softmax(logits.expand(20_000, 2), 0.5, generator)
    # Gumbel noise makes each entry the largest in proportion to its weight: 1 : 3.
    assert draws.argmax(dim=1).float().mean().item() == pytest.approx(0.75, abs=0.01)


def test_tfdsvit_7_to_9_transfer():
    learner = one_patch_vit(submodels=5)  # two frozen experts, with blocks (1, 2) and (3, 4)
    assign(learner.experts[4].transfer_logits, torch.tensor([0.1, 0.2, 0.3, 0.4]).log() / 2)
    assign(learner.experts[4].mlp[0].weight, [[1, 10, 100]])
    borrowed = 0.1 * 1 + 0.3 * 3, 0.2 * 2 + 0.4 * 4
    score = 5 + 10 * borrowed[0] + 100 * borrowed[1]
    assert_close(learner.logits(images([255]), 4), [[score, -score]])


@pytest.mark.parametrize("method", ["tfdsvit", "sedem"])
def test_tfdsvit_10_and_sedem_8_cross_entropy(method):
    learner = grown(method, 1)
    constant(learner.experts[0].classifier, [0, LN3])  # probabilities ¼ and ¾
    loss = first_loss(learner, images([0, 0], [9, 9]), [0, 1])[0]
    assert loss == pytest.approx(-(math.log(0.25) + math.log(0.75)) / 2)


def test_tfdsvit_11_energy():
    autoencoder = Autoencoder(2, 3, 1)
    constant(autoencoder.decoder[-1], [1, 1])
    assert_close(autoencoder(torch.tensor([[1.0, 1], [0, 3]])), [0, 1 + 4])
    learner = grown("tfdsvit", 1)
    constant(learner.selector.models[0].decoder[-1], [1, 1])
    assert first_loss(learner, images([255, 0], [0, 0]), [0, 1])[1] == pytest.approx((1 + 2) / 2)


@pytest.mark.parametrize(("gamma", "grows"), [(0.5, True), (0.51, False)])
def test_tfdsvit_12_takes_the_least_batch_mean_among_frozen_autoencoders(gamma, grows):
    learner = grown("tfdsvit", 3, gamma=gamma, buffer_size=2)
    for model, output in zip(learner.selector.models, ([0, 0], [1, 1], [1, 0.5]), strict=True):
        constant(model.decoder[-1], output)
    # Mean energies are 1.5, 0.5 and 0.25, but the last model is not frozen.
    learner.observe(images([255, 0], [255, 255]), torch.tensor([0, 1]))
    assert learner.expansion.signal == 0.5
    assert len(learner.experts) == 3 + grows


def test_tfdsvit_13_an_expert_holds_u_submodels():
    counts = [grown("tfdsvit", n, submodels=3).count_experts() for n in (1, 3, 4, 7)]
    assert counts == [(1, 1), (1, 3), (2, 4), (3, 7)]


def test_tfdsvit_routes_each_image_to_the_lowest_energy():
    learner = grown("tfdsvit", 2)
    for k in (0, 1):
        constant(learner.selector.models[k].decoder[-1], [k, k])
        constant(learner.experts[k].classifier, [k, 1 - k])
    assert learner.predict(images([10, 10], [240, 240])).tolist() == [1, 0]


# SEDEM


@pytest.mark.parametrize(
    ("rule", "beta", "signal", "grows"),
    [
        ("agreement", 0.75, 0.75, True),
        ("agreement", 0.7, 0.75, False),
        ("agreement-as-listed", 0.25, 0.25, True),
        ("agreement-as-listed", 0.3, 0.25, False),
    ],
)
def test_sedem_1_and_2_agreement(rule, beta, signal, grows):
    learner = grown("sedem", 3, beta=beta, expansion=rule, buffer_size=4)
    constant(learner.experts[2].classifier, [0, 1])  # always answers 1
    x, y = images(*[[0, 0]] * 4), torch.zeros(4, dtype=torch.long)
    learner.memory.add({"x": x, "y": y, "votes": torch.tensor([[1, 1], [0, 1], [0, 1], [0, 0]])})
    assert learner.expansion.should_grow(learner, x, y) == grows
    assert learner.expansion.signal == signal


def test_sedem_3_novelty_is_the_frozen_experts_mean_loss():
    learner = grown("sedem", 3)
    constant(learner.experts[0].classifier, [0, LN3])  # ¼, ¾
    constant(learner.experts[1].classifier, [LN2, 0])  # ⅔, ⅓
    learner.observe(images([0, 0], [0, 0]), torch.tensor([0, 1]))
    assert_close(learner.memory["novelty"], [math.log(4 * 3 / 2) / 2, math.log(4 / 3 * 3) / 2])
    assert learner.memory["votes"].tolist() == [[1, 0], [1, 0]]


def test_sedem_4_keeps_the_most_novel():
    memory = Novelty(3)
    for scores in ([5.0, 1], [4, 2, 0], [3], [9, 8, 7, 6]):
        memory.add(dict.fromkeys(["y", "novelty"], torch.tensor(scores).float()))
        if scores == [3]:
            assert sorted(memory["y"].tolist()) == [3, 4, 5]
    assert sorted(memory["y"].tolist()) == [7, 8, 9]


def test_sedem_5_mask():
    expert = grown("sedem", 3, features=2, classes=4).experts[2]
    assign(expert.mask_logits, [0, LN3])  # ¼, ¾
    assign(expert.classifier.weight, torch.eye(4))
    assign(expert.classifier.bias, 0)
    own, past = torch.tensor([[5.0, 6]]), torch.tensor([[[4.0, 8], [0, 4]]])
    assert_close(expert(own, past), [[1, 2 + 3, 5, 6]])


def test_sedem_6_bound():
    vae = VAE(2, 3, 1)
    constant(vae.encoder[-1], [2, LN3])  # mean 2, variance 3
    constant(vae.decoder[-1], [1, 1])
    assert_close(vae(torch.tensor([[0.0, 3]])), [1 + 4 + (4 + 3 - LN3 - 1) / 2])


def test_sedem_6_samples_the_code_in_training():
    vae = VAE(1, 1, 1)
    constant(vae.encoder[-1], [0, math.log(4)])
    vae.decoder = torch.nn.Identity()  # the error is the code squared, whose mean is its variance
    mean = vae(torch.zeros(50_000, 1), torch.Generator().manual_seed(0)).mean().item()
    assert mean == pytest.approx(4 + (4 - math.log(4) - 1) / 2, abs=0.1)


def sedem_with_known_features():
    """Expert 0's features are (1, −1) for any image, and expert 1's are (−1, 1)."""
    learner = grown("sedem", 2, features=2)
    for k, vae in enumerate(learner.selector.models):
        constant(learner.experts[k].extractor[1], [100 * (1 - k), 100 * k])
        constant(learner.experts[k].classifier, [1 - k, k])
        constant(vae.encoder[-1], 0)
        constant(vae.decoder[-1], [-1, 0])
    return learner


def test_sedem_7_each_vae_scores_its_own_experts_features():
    learner, x = sedem_with_known_features(), images([0, 0])
    assert_close(learner.selector.scores(learner, x), [[-(4 + 1), -(0 + 1)]])
    assert learner.predict(x).tolist() == [1]


def test_sedem_9_trains_the_current_vae_on_the_current_features():
    losses = first_loss(sedem_with_known_features(), images([0, 0], [9, 9]), [0, 1])
    assert losses[1] == pytest.approx(1)
