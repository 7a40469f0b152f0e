"""The diagnoses of tools/causes.py change what they say, and the manual says what they found."""

import json

import tfcl_lite as tfcl
from tests.baselines.quick import QUICK
from tests.tiny import feed
from tools import causes


def taught(method, data, settings):
    return feed(tfcl.make(method, data.spec, 0, settings, "cpu"), tfcl.split_stream(data))


def test_only_the_reservoir_keeps_later_classes(tiny):
    settings = QUICK["dynamic-ocm"] | {"buffer_size": 36}
    assert taught(causes.FirstCome, tiny, settings).long["y"].max() == 1
    assert taught(causes.Reservoir, tiny, settings).long["y"].max() == 5


def test_curl_replays_nothing_newer_than_its_snapshot(tiny):
    real = taught(causes.RealImages, tiny, QUICK["curl"] | {"period": 12})
    told = taught(causes.AtBoundaries, tiny, QUICK["curl"] | {"period": 10**9})
    for learner in (real, told):
        assert learner.generate(200)[1].unique().tolist() == [0, 1, 2, 3]


def test_the_findings_bear_out_the_manual():
    found = json.loads(causes.FOUND.read_text("utf-8"))
    plain, told, real = (run["accuracy"] for run in found["curl"].values())
    assert real > 92.6 and 0.2 < (told - plain) / (real - plain) < 0.3
    plain, real = (run["by_class"] for run in found["curl-cifar100"].values())
    assert sum(plain[:95]) / 95 < 0.1 and sum(plain[95:]) / 5 > 50
    assert all(sum(real[n : n + 20]) / 20 > 5 for n in range(0, 100, 20))
    shuffled, split = (run["accuracy"] for run in found["er-svhn"].values())
    assert 31 < shuffled < 36 and 0.45 < split / shuffled < 0.55
    first_come, reservoir = found["dynamic-ocm"].values()
    assert max(first_come["by_class"][4:8]) == 0 < min(reservoir["by_class"])
    assert reservoir["accuracy"] > 49.16 - 5


def test_dynamic_ocm_has_two_causes_on_cifar100():
    found = json.loads(causes.FOUND.read_text("utf-8"))["dynamic-ocm-cifar100"]
    neither, promoted, seen, both = (run["accuracy"] for run in found.values())
    assert min(promoted, seen) > 1.9 * neither and both > 21.79 - 3
    assert sum(found["All are promoted"]["by_class"][80:]) / 20 < 3


def test_classes_yet_to_come_are_not_pushed_down(tiny):
    x, y = next(iter(tfcl.split_stream(tiny)))
    for method, pushed in ((causes.Reservoir, True), (causes.SeenClasses, False)):
        learner = tfcl.make(method, tiny.spec, 0, QUICK["dynamic-ocm"], "cpu")
        *_, bias = learner.experts[0].classifier.parameters()
        before = bias[-1].item()
        learner.observe(x, y)
        assert (bias[-1].item() < before) == pushed
