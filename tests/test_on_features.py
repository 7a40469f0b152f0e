"""The plain methods on features: clusters of tokens stand in for a pretrained network's."""

import copy
import json

import pytest
import timm
import torch

from tfcl_lite.experiment.metrics import detections
from tfcl_lite.parts.feature_cache import cached_features
from tfcl_lite.plain import on_features
from tfcl_lite.plain.on_features import FeatureSEDEM, FeatureTFDSViT, LinearAutoencoder
from tools import on_features as recorder

KINDS = [FeatureTFDSViT, FeatureSEDEM]
LABELS = torch.arange(3).repeat_interleave(700) * 2 + torch.arange(2100) % 2  # three tasks


def features(labels, shape):
    centres = torch.randn(6, shape[0], 1, 1, generator=torch.Generator().manual_seed(0))
    return centres[labels] + 0.7 * torch.randn(len(labels), *shape)


def trained(kind, labels, shape=(96, 1, 1), scale=1, **changes):
    torch.manual_seed(0)
    model = kind(shape, 6, **changes)
    for y in labels.split(10):
        model.observe(scale * features(y, shape), y)
    return model


@pytest.mark.parametrize(("shape", "scale"), [((96, 1, 1), 1), ((96, 2, 3), 1000)])
@pytest.mark.parametrize(("kind", "latest"), [(FeatureTFDSViT, 20), (FeatureSEDEM, 45)])
def test_it_finds_each_change_and_remembers_every_task(kind, latest, shape, scale):
    model = trained(kind, LABELS, shape, scale)
    found = detections(model.births, [70, 140], 210)
    assert found.found == 2 and max(found.delays) <= latest and found.false_births <= 3
    y = torch.arange(6).repeat(30)
    assert (model.predict(scale * features(y, shape)) == y).float().mean() > 0.95


def test_tfdsvit_stops_growing_when_nothing_changes():
    assert trained(FeatureTFDSViT, torch.arange(1500) % 6).births == [19]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("images", [10, 200, 350])  # at 200, the buffer has just been emptied
def test_predicting_is_per_example_and_changes_nothing(kind, images):
    model, x = trained(kind, LABELS[:images]), features(LABELS[::100], (96, 1, 1))
    before = copy.deepcopy(model.state_dict())
    assert model.predict(x).tolist() == [model.predict(one[None]).item() for one in x]
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    if images == 200:  # an expert that has learnt nothing is never asked
        y = LABELS[:20]
        assert model.births == [19] and torch.equal(model.predict(features(y, (96, 1, 1))), y)


def test_the_energy_is_the_squared_distance_from_the_principal_subspace():
    autoencoder = LinearAutoencoder(channels=3, code=1)
    autoencoder.solve(torch.tensor([[0.0, 1, 1], [2, 1, 1], [7, 1, 1]])[:, :, None, None])
    x = torch.tensor([[100.0, 1, 1], [0, 4, 5]])[:, :, None, None]
    torch.testing.assert_close(autoencoder(x), torch.tensor([0.0, 9 + 16]), atol=1e-3, rtol=0)


def test_a_map_is_the_pooled_patch_tokens_plus_the_class_token():
    vit = timm.create_model("test_vit", img_size=32, patch_size=4, depth=1).eval()
    tokens = torch.arange(65.0)[None, :, None].expand(1, -1, 2) + 100
    vit.forward_features = lambda x: tokens
    result = on_features.feature_map(vit, torch.zeros(1, 3, 20, 30, dtype=torch.uint8))
    assert result.shape == (1, 2, 4, 4)
    assert result[0, 0, 0, :2].tolist() == [200 + (1 + 2 + 9 + 10) / 4, 200 + (3 + 4 + 11 + 12) / 4]


def test_features_are_computed_once_and_again_after_an_edit(tmp_path, monkeypatch):
    monkeypatch.setenv("TFCL_FEATURES", str(tmp_path))
    images, computed = torch.arange(120, dtype=torch.uint8).view(40, 3, 1, 1), []

    def compute(x, factor=1):
        computed.append(len(x))
        return factor * x.float()

    for _ in range(2):
        assert torch.equal(cached_features(compute, images), images.float())
    assert sum(computed) == 40 + 2  # and one probe for each call
    assert torch.equal(cached_features(lambda x: compute(x, 2), images), 2.0 * images)


def test_the_records_are_those_of_todays_plan_and_defaults():
    records = json.loads(recorder.RECORDS.read_text("utf-8"))
    plan = list(recorder.plan())
    assert len(records) == len(plan)
    for kind, source, stream, seed, changes in plan:
        name = {"model": kind.__name__, "features": source, "stream": stream, "seed": seed}
        (config,) = [
            run["config"]
            for run in records
            if name.items() <= run.items() and run["changes"] == changes
        ]
        if config:
            model = kind(config["shape"], config["classes"], **changes)
            assert vars(model.config) == config, name
