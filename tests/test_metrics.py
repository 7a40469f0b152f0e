"""The record's numbers, on learners whose answers are known."""

import pytest
import torch

import tfcl_lite as tfcl
from tests.samples.make import SAMPLES
from tests.tiny import small_settings
from tfcl_lite.experiment import metrics
from tfcl_lite.experiment.loop import Experiment
from tfcl_lite.experiment.tables import summarise
from tfcl_lite.methods.learner import Learner
from tfcl_lite.methods.registry import LEARNERS
from tfcl_lite.parts import ExpansionRule, Selector


class Parrot(Learner):
    """Answers with the highest label of its last batch, and notes any boundary it is told of."""

    def learn(self, x, y):
        self.answer = int(y.max())

    def end_task(self):
        self.updates += 1

    def classify(self, x):
        return torch.full((len(x),), self.answer)


@pytest.mark.parametrize("needs_boundaries", [False, True])
def test_the_metrics_of_a_parrot(tiny, monkeypatch, needs_boundaries):
    monkeypatch.setitem(LEARNERS, "parrot", Parrot)
    monkeypatch.setattr(Parrot, "needs_boundaries", needs_boundaries)
    record = tfcl.run("parrot", tiny, eval_every=6, progress=False)
    assert record.eval_steps == [6, 12, 18] and record.boundaries == [6, 12]
    assert record.class_accuracy[1] == [0, 0, 0, 100, 0, 0]
    assert record.seen_accuracy == pytest.approx([100 / 2, 100 / 4, 100 / 6], abs=1e-3)
    assert record.accuracy == pytest.approx(100 / 6, abs=1e-3)
    assert record.anytime_accuracy == pytest.approx((50 + 25 + 100 / 6) / 3, abs=1e-3)
    assert record.forgetting == pytest.approx(200 / 6, abs=1e-3)
    assert record.backward_transfer == -50
    assert record.worst_case_accuracy == pytest.approx(50 / 3, abs=1e-3)
    assert (record.updates, record.used_boundaries) == (2 * needs_boundaries, needs_boundaries)


@pytest.mark.parametrize("eval_every", [0, 1, 7])
def test_forgetting_and_size_do_not_depend_on_evaluations(tiny, monkeypatch, eval_every):
    class Hoarder(Parrot):
        births, capped = [3], True

        def learn(self, x, y):
            self.answer = int(y.max()) - self.batches % 2  # the even class, as a task ends
            self.hoard = torch.zeros(100 * (self.batches == 2), dtype=torch.uint8)

    monkeypatch.setitem(LEARNERS, "hoarder", Hoarder)
    record = tfcl.run("hoarder", tiny, eval_every=eval_every, progress=False)
    assert record.task_ends == [6, 12, 18]
    assert record.forgetting == pytest.approx(200 / 6, abs=1e-3)
    assert record.state_bytes == 100 + torch.Generator().get_state().nbytes
    assert record.eval_steps == {0: [18], 1: [*range(1, 19)], 7: [7, 14, 18]}[eval_every]
    assert (record.births, record.capped) == ([3], True)


def test_the_worst_case_sees_a_dip_that_backward_transfer_misses():
    history = [[20, 0, 0], [90, 0, 0], [30, 50, 0], [80, 70, 0], [85, 60, 10], [95, 50, 40]]
    found = metrics.stability(history, leading=[0, 0, 1, 1, 2, 2])
    assert found == {"backward_transfer": (5 - 20) / 2, "worst_case_accuracy": (30 + 50 + 40) / 3}


def test_a_task_that_returns_is_judged_from_its_last_visit_and_by_every_absence():
    history = [[90, 0, None], [10, 80, None], [70, 20, None], [60, 50, None], [40, 30, None]]
    found = metrics.stability(history, leading=[0, 1, 0, 2, 1])
    assert found == {"backward_transfer": 40 - 70, "worst_case_accuracy": (10 + 30) / 2}


def test_a_moment_at_a_boundary_belongs_to_the_task_that_ends(tiny):
    stream = tfcl.split_stream(tiny)
    assert metrics.leading_tasks(stream, [1, 6, 7, 12, 18]) == [0, 0, 1, 1, 2]


def test_what_was_not_measured_is_not_given(tiny):
    one_task = tfcl.run("finetune", tiny, 0, {"width": 4}, "shuffled", progress=False)
    resumed = Experiment("finetune", tiny, 0, {"width": 4}, eval_every=2)
    for _ in range(3):
        resumed.step()
    resumed.trace["by_task"].clear()  # as in a checkpoint from before these were measured
    for record in (one_task, resumed.finish(), tfcl.Record.load(SAMPLES / "record-1.json")):
        assert record.backward_transfer is None and record.worst_case_accuracy is None
        assert (
            summarise([record])[["backward_transfer", "worst_case_accuracy"]].isna().all(axis=None)
        )


class AtBoundaries(ExpansionRule):
    def should_grow(self, learner, x, y):
        return learner.batches in (5, 11)


class Scripted(Selector):
    """Right by a wide margin on even classes, and a little wrong on odd ones."""

    def __init__(self, data):
        super().__init__()
        self.x, self.y = data.x_test, data.y_test

    def scores(self, learner, x):
        y = self.y[(x[:, None] == self.x).flatten(2).all(dim=2).float().argmax(dim=1)]
        expert, odd = y // 2, y % 2
        return torch.nn.functional.one_hot((expert + odd) % 3, 3) * (10.0 - 9 * odd[:, None])


def test_grouped_routing_hides_the_errors_that_routing_per_image_makes(tiny):
    parts = {"expansion": AtBoundaries(), "selector": Scripted(tiny), "updates": 10}
    settings = small_settings("sedem-plus", **parts)
    with pytest.warns(UserWarning, match="No forgetting is given"):  # Scripted needs three experts
        record = tfcl.run("sedem-plus", tiny, settings=settings, eval_every=0, progress=False)
    assert record.forgetting is None and record.task_ends == []
    assert (record.accuracy, record.task_group_accuracy, record.true_task_accuracy) == (
        50,
        100,
        100,
    )


def test_costs(tiny):
    record = tfcl.run("er", tiny, settings={"width": 5, "buffer_size": 7}, progress=False)
    weights = (64 + 1) * 5 + (5 + 1) * 5 + (5 + 1) * 6
    generators = 2 * torch.Generator().get_state().nbytes
    assert (record.parameters, record.updates) == (weights, 18)
    assert record.state_bytes == 4 * weights + 7 * (64 + 8) + generators


def test_validation_never_reads_the_test_set(tiny):
    spoilt = tfcl.Dataset(
        "t", tiny.x_train, tiny.y_train, 0 * tiny.x_test, tiny.y_test, tiny.classes
    )
    a, b = (tfcl.run("er", d, score_on="validation", progress=False) for d in (tiny, spoilt))
    assert a.class_accuracy == b.class_accuracy and a.batches < 18


@pytest.mark.parametrize(
    ("births", "delays", "false_births"),
    [
        ([19, 100, 203, 399], [0, 3, 99], 0),
        ([19, 99, 200, 201], [None, 0, None], 2),  # one is too early, and one repeats another
        ([105, 150], [50, None, None], 0),  # the automatic birth finds nothing, even at a change
        ([], [None, None, None], 0),
    ],
)
def test_a_change_is_found_by_the_first_tested_birth_in_its_task(births, delays, false_births):
    found = sum(delay is not None for delay in delays)
    assert metrics.detections(births, [100, 200, 300], 400) == (delays, found, false_births)


def test_every_tested_birth_on_a_stream_without_changes_is_false():
    assert metrics.detections([19, 50, 70], [], 400) == ([], 0, 2)
    assert metrics.detections([19, 50, 70], [], 400, automatic=0).false_births == 3


def test_thinning_a_signal_keeps_its_spikes_and_births():
    steps, values = list(range(5000)), [float(step % 7) for step in range(5000)]
    values[1234], values[4321] = 99, -99
    kept = metrics.thin(steps, values, keep=[17])
    assert {17, 1234, 4321} <= set(kept) and len(kept) <= 401


def test_a_thinned_noisy_signal_is_still_one_band():
    values = torch.randn(5000, generator=torch.Generator().manual_seed(0))
    kept = values[metrics.thin(list(range(5000)), values.tolist(), keep=[])]
    assert (kept.abs() < 1).float().mean() > 0.45  # 68% of all the values are


class OnlyTheNewest(tfcl.Learner):
    """It reads the label from a pixel, and knows only the last batch's classes."""

    asked = 0

    def learn(self, x, y):
        self.known = y

    def classify(self, x):
        self.asked += len(x)
        labels = x.flatten().long()
        return torch.where(torch.isin(labels, self.known), labels, self.known[0])


@pytest.mark.parametrize("eval_every", [0, 7])
def test_scoring_takes_time_in_proportion_to_the_tasks(eval_every):
    y = torch.arange(200).repeat(5)
    data = tfcl.Dataset("many", *(y.byte().view(-1, 1, 1, 1), y) * 2, tuple(range(200)))
    run = Experiment(
        OnlyTheNewest,
        data,
        stream_options={"classes_per_task": 2},
        eval_every=eval_every,
        device="cpu",
    )
    record = run.finish()
    assert (record.forgetting, record.backward_transfer) == (99, -100)  # all but the last task
    assert run.learner.asked <= (36 if eval_every else 22) * len(
        y
    )  # not once for each of 100 tasks
