"""A reader's own method and order go wherever ours do."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import tfcl_lite as tfcl
from tests.test_cli import shell, timeless  # noqa: F401
from tests.tiny import feed, same, small_settings, tiny_data
from tfcl_lite.experiment.loop import Experiment

QUIET = {"device": "cpu", "progress": False}
CELL = """
from dataclasses import dataclass
import torch
import tfcl_lite as tfcl

@dataclass(frozen=True)
class Options:
    power: int = 2

class Means(tfcl.Learner):
    settings_type = Options

    def __init__(self, spec, settings, seed, device):
        super().__init__(spec, settings, seed, device)
        self.sums = torch.zeros(spec.num_classes, *spec.shape, device=device).flatten(1)
        self.counts = torch.zeros(spec.num_classes, 1, device=device)

    def learn(self, x, y):
        self.sums.index_add_(0, y, x.flatten(1).float())
        self.counts.index_add_(0, y, torch.ones_like(self.counts[y]))

    def classify(self, x):
        gaps = x.flatten(1)[:, None] - self.sums / self.counts.clamp(min=1)
        return gaps.abs().pow(self.settings.power).sum(dim=2).argmin(dim=1)
"""


def from_notebook(cell=CELL):
    notebook = {"__name__": "__main__"}
    exec(cell, notebook)
    return notebook["Means"]


Means = from_notebook()


def test_run_make_save_and_restore(tiny, tmp_path):
    record = tfcl.run(Means, tiny, settings={"power": np.int64(1)}, **QUIET)
    assert (record.method, record.accuracy, record.config) == ("Means", 100, {"power": 1})
    assert record.command.startswith("tfcl run '<path to its file>:Means' ")
    learner = feed(tfcl.make(Means, tiny.spec, 0, {"power": 1}, "cpu"), tfcl.split_stream(tiny))
    tfcl.save(learner, path := tmp_path / "means.pt")
    restored = tfcl.restore(path, "cpu", method=from_notebook())
    assert restored.settings.power == 1 and same(restored.state_dict(), learner.state_dict())
    with pytest.raises(ValueError, match=r"restore\(path, method=Means\)"):
        tfcl.restore(path)
    with pytest.raises(ValueError, match="holds the method Means, not Other"):
        tfcl.restore(path, method=type("Other", (Means,), {}))


def test_settings_that_no_file_can_hold(tiny, tmp_path):
    @dataclass
    class Options:
        power: int = 2
        layer: type = nn.ReLU

    Mine = type("Mine", (Means,), {"settings_type": Options})
    for chosen, config in (({}, {}), ({"layer": nn.Tanh}, {"layer": "own:type"})):
        folder = tmp_path / str(len(chosen))
        record = tfcl.run(Mine, tiny, 0, chosen, checkpoint=folder, **QUIET)
        assert record.config == {"power": 2} | config
        assert tfcl.restore(folder, "cpu", chosen, method=Mine).settings == Options(**chosen)


def test_a_checkpoint_carries_on_and_says_that_the_class_may_have_changed(tiny, tmp_path):
    begun = Experiment(Means, tiny, device="cpu")
    for _ in range(8):
        begun.step()
    begun.save(tmp_path / "checkpoint.pt")
    with pytest.warns(UserWarning, match="from batch 8, which it reached with Means"):
        resumed = tfcl.run(from_notebook(), tiny, checkpoint=tmp_path, **QUIET)
    assert timeless(resumed) == timeless(tfcl.run(Means, tiny, **QUIET))


def test_two_classes_of_one_name_are_compared_in_another_process(tiny, tmp_path):
    wrong = from_notebook(CELL.replace("argmin", "argmax"))
    methods = {Means: {"power": [1, 2]}, wrong: {"power": 2}, "finetune": {"width": 4}}
    plot = tmp_path / "curves.png"
    table = tfcl.compare(methods, tiny, 2, out=tmp_path, jobs=2, plot=plot, **QUIET)
    assert table.method.tolist() == ["Means", "Means", "Means", "finetune"]
    assert table.accuracy.tolist()[:3] == [100, 100, 0] and table.settings.is_unique
    assert Image.open(plot).width == 1280


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (nn.Linear, "a name or a subclass of tfcl.Learner"),
        (tfcl.make(Means, tiny_data().spec), "already made"),
        (type("er", (Means,), {}), "Rename your class"),
        (type("Mine", (Means,), {"settings_type": dict}), "must be a dataclass"),
        (from_notebook(CELL.replace("argmin(dim=1", "argmin(1, True")), r"shaped \(30, 1\)"),
    ],
)
def test_what_is_not_a_method_is_refused(tiny, method, message):
    with pytest.raises(ValueError, match=message):
        tfcl.run(method, tiny, **QUIET)


def test_the_command_line(shell, monkeypatch):  # noqa: F811
    monkeypatch.syspath_prepend(".")  # so that sys.path is put back afterwards
    Path("code").mkdir()
    Path("code/beside_means.py").write_text("POWER = 3")
    source = "from beside_means import POWER" + CELL.replace("2\n", "POWER\n")
    Path("code/mine.py").write_text(source)
    assert shell("tfcl run code/mine.py:Means --data q.npz --like mnist --out run.json")[0] == 0
    record = tfcl.Record.load("run.json")
    assert (record.method, record.config, record.like) == ("Means", {"power": 3}, "mnist")
    paths = {"<path to its file>:Means": "code/mine.py:Means", "<path to q.npz>": "q.npz"}
    again = shlex.join(paths.get(word, word) for word in shlex.split(record.command))
    assert shell(again + " --out run.json")[0] == 0
    assert timeless(tfcl.Record.load("run.json")) == timeless(record)

    words = "--data q.npz --seeds 1 --set Means.power=1,2 --plot curves.svg"
    status, printed = shell(f"tfcl sweep code/mine.py:Means {words}")
    assert status == 0 and "Means  power=2" in printed and "<svg" in Path("curves.svg").read_text()
    for words, cause in {
        "run code/mine.py": "Name the class too",
        "run code/mine.py:Mean": "Did you mean 'Means'",
        "run code/mine.py:Options": "subclass of tfcl.Learner",
        "run code/my.py:Means": "no file 'code/my.py'",
        "run code/mine.py:Means --out code/mine.py": "would overwrite",
        "sweep er --plot q.npz": "A plot is saved as",
        "sweep er --plot a.png --eval-every 0": "no accuracy along the stream",
    }.items():
        assert cause in shell(f"tfcl {words} --data q.npz")[0]


def test_another_profile_is_another_run(tiny, tmp_path):
    def run(profile):
        data, settings = replace(tiny, profile=profile), small_settings("er-aug")
        return tfcl.run("er-aug", data, 0, settings, eval_every=0, checkpoint=tmp_path, **QUIET)

    assert run("unmirrored").like == "unmirrored"
    with pytest.raises(ValueError, match="another run: it has flip=False"):
        run("general")


# Each mistake, as an edit to the cell, and the checks that must fail.
INIT, LEARN, GAPS = "        self.counts = ", "        self.sums.index_add_", "        gaps = "
MISTAKES = {
    "learning": (".argmin(dim=1)", ""),
    "per-image prediction": (GAPS, "        x = x - x.float().mean(dim=0) + 128\n" + GAPS),
    "prediction changes nothing": (GAPS, "        self.updates += 1\n" + GAPS),
    "seeds": (INIT, "        import random; self.luck = random.random()\n" + INIT),
    "resume": ("self.counts", "self._counts"),
    "batches of one": (LEARN, "        x[1]\n" + LEARN),
    "device": ("1, device=device", "1"),
}


def test_a_sound_method_passes_every_check(capsys):
    before = torch.get_rng_state()
    tfcl.check(Means, device="cpu")
    assert capsys.readouterr().out.splitlines() == [f"ok       {name}" for name in MISTAKES]
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", MISTAKES)
def test_each_mistake_fails_its_own_check_and_no_other(name):
    with pytest.raises(AssertionError) as failure:
        tfcl.check(from_notebook(CELL.replace(*MISTAKES[name])), device="cpu")
    heading, *faults = str(failure.value).split("\n- ")
    assert heading.startswith("Means fails on")
    assert [fault.split(":")[0] for fault in faults] == [name]


def test_a_tensor_made_on_the_cpu_while_learning_fails_on_a_card(card):
    tfcl.check(Means, device=card)
    cell = CELL.replace("torch.ones_like(self.counts[y])", "torch.ones(len(y), 1)")
    with pytest.raises(AssertionError, match=":\n- device"):
        tfcl.check(from_notebook(cell), device=card)


@pytest.mark.parametrize("convert", [torch.Tensor.clone, torch.Tensor.numpy, torch.Tensor.tolist])
def test_the_split_streams_order_gives_the_split_streams_record(tiny, convert):
    order, settings = convert(tfcl.split_stream(tiny, 3).order), {"width": 8}
    own, split = (tfcl.run("er", tiny, 3, settings, kind, **QUIET) for kind in (order, "split"))
    assert own.stream == "own" and "your own order" in own.command
    assert timeless(replace(own, stream="split", stream_options={})) == timeless(split)


def test_an_order_may_repeat_images_and_leave_out_classes(tiny):
    rows = [4, 10, 4, 1, 7]  # of the classes 4, 4, 4, 1, 1
    options = {"stream": rows, "stream_options": {"batch_size": 2}}
    record = tfcl.run(Means, tiny, **options, **QUIET)
    assert (record.batches, record.boundaries) == (3, [1])
    assert record.task_classes == [[4], [1], [0, 2, 3, 5]]
    assert record.seen_accuracy == [100] * 3 and record.accuracy == pytest.approx(100 / 3, abs=0.01)
    assert tfcl.run("sedem", tiny, 0, small_settings("sedem"), **options, **QUIET).batches == 3


def test_validation_takes_its_images_out_of_an_order(tiny):
    rows = range(179, -1, -1)
    stream = Experiment(Means, tiny, stream=rows, score_on="validation", device="cpu").stream
    held = {image.numpy().tobytes() for image in tiny.validation().x_test}
    kept = [row for row in rows if tiny.x_train[row].numpy().tobytes() not in held]
    assert len(kept) == 144 and torch.equal(torch.cat([x for x, _ in stream]), tiny.x_train[kept])


def test_another_order_is_another_run(tiny, tmp_path):
    for rows in ([0, 1, 2], [0, 2, 1], np.arange(3)):
        tfcl.compare("er", tiny, 1, {"width": 4}, rows, out=tmp_path, **QUIET)
    assert len(list(tmp_path.glob("runs/*.json"))) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"stream": rows}, "flat list") for rows in ([], [0.5], [True], [[0, 1]], {0, 1}, 3)),
        ({"stream": [0, 180]}, "from 0 to 180, but .* from 0 to 179"),
        ({"stream": [-1]}, "from -1 to -1"),
        ({"stream_options": {"fuzziness": 1}}, "no option 'fuzziness'"),
        ({"score_on": "validation"}, "Every image .* is held out"),
        ({"method": "gem"}, "gem needs task boundaries"),
    ],
)
def test_a_bad_order_is_refused(tiny, change, message):
    with pytest.raises(ValueError, match=message):
        tfcl.run(**{"method": Means, "data": tiny, "stream": [0, 1]} | change)


def test_compare_shows_its_plot_in_a_notebook(tiny, monkeypatch):
    shown = []
    monkeypatch.setattr("tfcl_lite.figures.show", lambda figure, alt: shown.append(figure))
    tfcl.compare(Means, tiny, 2, {"power": [1, 2]}, plot=True, **QUIET)
    (axes,) = shown[0].axes
    assert [line.get_label() for line in axes.lines] == ["Means, power 1", "Means, power 2"]
    assert len(axes.collections) == 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_folder_has_its_own_helpers(jobs, shell, monkeypatch):  # noqa: F811
    monkeypatch.syspath_prepend(".")
    for name, label in (("First", 0), ("Second", 3)):
        Path(name, "lib").mkdir(parents=True)
        Path(name, "lib", "values.py").write_text(f"LABEL = {label}")
        Path(name, "helpers.py").write_text("from lib.values import LABEL")
        Path(name, "mine.py").write_text(
            f"import helpers, torch, tfcl_lite\nclass {name}(tfcl_lite.Learner):\n"
            "    def learn(self, x, y): pass\n"
            "    def classify(self, x): return torch.full([len(x)], helpers.LABEL)"
        )
    words = f"First/mine.py:First Second/mine.py:Second --data q.npz --seeds 1 --jobs {jobs}"
    assert shell(f"tfcl sweep {words} --out out")[0] == 0
    records = map(tfcl.Record.load, sorted(Path("out/runs").iterdir()))
    assert [record.class_accuracy[-1].index(100) for record in records] == [0, 3]


def test_a_failed_check_says_which_images_it_used(digits):
    class Failing(tfcl.Learner):
        pass

    with pytest.raises(AssertionError, match="on 180 images of 1×8×8, all made up .*`data`"):
        tfcl.check(Failing)
    with pytest.raises(AssertionError, match="on 180 images of 1×28×28 from mnist-5k"):
        tfcl.check(Failing, digits)


def test_descend_lets_a_readers_optimiser_clear_its_own_state(tiny):
    class Counting(torch.optim.SGD):
        cleared = 0

        def zero_grad(self):
            self.cleared += 1
            super().zero_grad()

    learner = tfcl.make("finetune", tiny.spec, device="cpu")
    learner.optimiser = Counting(learner.parameters())
    learner.observe(tiny.x_train[:10], tiny.y_train[:10])
    assert learner.optimiser.cleared == 1
