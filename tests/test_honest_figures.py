"""Tables, tuning, settings and checks say no more than was measured."""

import importlib
import time
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
import torch

import tfcl_lite as tfcl
from tests.tiny import tiny_backbone
from tfcl_lite.data import Spec
from tfcl_lite.experiment import loop, tables
from tfcl_lite.experiment.records import Failure
from tfcl_lite.methods.registry import resolve_settings

QUIET = {"eval_every": 0, "progress": False}


@dataclass(frozen=True)
class Settings:
    rows: tuple = (0,)  # of the image, which are all that it reads
    patience: int = 0  # batches before it answers


class Nearest(tfcl.Learner):
    settings_type = Settings

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.known = {}

    def learn(self, x, y):
        for image, label in zip(x, y.tolist(), strict=True):
            self.known.setdefault(label, image[0, list(self.settings.rows)].flatten().float())

    def classify(self, x):
        if not self.known or self.batches < self.settings.patience:
            return torch.zeros(len(x), dtype=torch.int64)
        seen = x[:, 0, list(self.settings.rows)].flatten(1).float()
        distances = torch.cdist(seen, torch.stack(list(self.known.values())))
        return torch.tensor(list(self.known))[distances.argmin(dim=1)]


@pytest.fixture(scope="module")
def record(tiny):
    return tfcl.run(Nearest, tiny, **QUIET)


def runs_of(record, **scores):
    return [
        replace(record, method=method, seed=seed, accuracy=accuracy)
        for method, each in scores.items()
        for seed, accuracy in enumerate(each)
    ]


def test_seeds_that_agree_give_no_interval(record):
    runs = runs_of(record, a=[33.333, 66.667], b=[66.667, 100.0], c=[50, 50], d=[40, 70])
    table = tables.summarise(runs, against="a")
    assert table.difference_low.isna().tolist() == [False, True, False, False]
    assert table.low.isna().tolist() == [False, False, True, False]


def test_every_table_and_legend_shows_failed_runs(record):
    runs = runs_of(record, fragile=[99], steady=[70, 72])
    runs.append(Failure(**vars(runs[0]) | {"seed": 1, "error": "diverged"}))
    table = tables.summarise(runs)
    printed = tables.to_latex(table, ["accuracy"])
    assert r"fragile & 99.00\S{} \\" in printed and r"steady & \textbf{71.00" in printed
    assert "1 of 2 runs of fragile on tiny, which failed" in tables.to_text(table, ["forgetting"])
    assert "(1 failed)" in tables.to_latex(tables.by_class(runs))
    assert list(tables.by_row(runs)) == ["fragile (1 failed)", "steady"]


def test_a_tuple_is_one_value_in_tune_and_in_the_comparison_after_it(tiny):
    best = tfcl.tune(Nearest, tiny, {"rows": [(0, 1, 2)]}, 1, progress=False)
    assert best == {"rows": (0, 1, 2)}
    assert tfcl.compare({Nearest: best}, tiny, 1, **QUIET).settings.tolist() == ["rows=(0, 1, 2)"]


@pytest.mark.parametrize("late", [{"label_delay": 0}, {"stream_options": {"label_delay": 10}}])
def test_tuning_with_late_labels_ranks_the_answers_on_arrival(tiny, late, capsys):
    assert tfcl.tune(Nearest, tiny, {"patience": [10, 0]}, 1, **late) == {"patience": 0}
    assert "0/2" in capsys.readouterr().err  # its progress bar


def test_the_time_left_counts_the_answers_on_arrival(tiny, monkeypatch, capsys):
    clock = SimpleNamespace(now=0.0, process_time=time.process_time)
    clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(loop, "time", clock)

    class Slow(Nearest):
        def classify(self, x):
            clock.now += 60
            return super().classify(x)

    tfcl.run(Slow, tiny, eval_every=0, label_delay=0, progress="auto")
    assert "about 16 minutes more" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spec", "default"),
    [(Spec("mnist-5k", (1, 28, 28), 10), False), (Spec("cifar10", (3, 32, 32), 10), True)],
)
def test_the_unit_of_gamma_changes_only_with_its_value(spec, default):
    usual = resolve_settings("tfdsvit", spec)
    assert resolve_settings("tfdsvit", spec, {"scaled_gamma": default}) == usual
    with pytest.raises(ValueError, match="changes the unit of gamma"):
        resolve_settings("tfdsvit", spec, {"scaled_gamma": not default})
    assert resolve_settings("tfdsvit", spec, {"scaled_gamma": not default, "gamma": 2}).gamma == 2


def test_a_shrinkage_that_rounding_would_lose_is_refused(tiny):
    with pytest.raises(ValueError, match="patch_shrinkage must be a number from 0.0001"):
        tfcl.make("sedem-plus", tiny.spec, settings={"patch_shrinkage": 1e-6})
    with pytest.raises(ValueError, match="backbone_shrinkage must be a number from 0.0001"):
        settings = tiny_backbone() | {"backbone_shrinkage": 1e-5}
        tfcl.make("pretrained-lda", tiny.spec, settings=settings)


def test_a_run_starts_again_if_its_algorithm_has_changed(tiny, tmp_path, monkeypatch):
    begun = loop.Experiment("er", tiny, settings={"width": 8}, eval_every=0)
    begun.step()
    begun.learner.updates = 1000
    begun.save(tmp_path / "checkpoint.pt")
    monkeypatch.setattr(tfcl.Replay, "algorithm_revision", 5)
    with pytest.warns(UserWarning, match="starts again"):
        found = tfcl.run("er", tiny, 0, {"width": 8}, checkpoint=tmp_path, **QUIET)
    assert (found.revision, found.updates) == (5, 18)
    assert tfcl.restore(tmp_path / "checkpoint.revision0.superseded").updates == 1000


def test_the_method_files_can_be_reached_through_the_function_of_the_same_name():
    import tfcl_lite.methods.baselines.gem as gem

    assert gem is importlib.import_module("tfcl_lite.methods.baselines.gem")
    assert tfcl.methods.er.Replay is tfcl.Replay and "er" in tfcl.methods()


def test_state_that_runs_share_fails_the_check():
    elsewhere = {}

    class ByDefault(Nearest):
        def __init__(self, *arguments, known={}):  # noqa: B006
            super().__init__(*arguments)
            self.known = known

    class Global(Nearest):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.known = elsewhere

    tfcl.check(Nearest)
    for method in (ByDefault, ByDefault, Global):  # the second time, it starts full
        with pytest.raises(AssertionError, match="Runs must share nothing"):
            tfcl.check(method)
