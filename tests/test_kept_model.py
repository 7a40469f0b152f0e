"""`tfcl learn` and `tfcl predict`: a model in a file that goes on learning."""

import csv
import signal
import sys
import warnings
from dataclasses import replace

import pytest
import torch
from PIL import Image

import tfcl_lite as tfcl
from tests import killable
from tests.tiny import small_learner, small_settings
from tfcl_lite import cli
from tfcl_lite.methods.registry import OPEN_METHODS
from tools.five_days import five_days

pytestmark = pytest.mark.filterwarnings("ignore:Growth stopped", "ignore:As on this model")
FEW = {"patch_filters": 6, "patch_width": 4, "patch_image_side": 8}
NAMES = ["007", "=1+1", "ant", "bee, wild", "élan", "yak"]  # of the tiny classes


def write(folder, x, y, labels, change=lambda image: image):
    for row, (image, label) in enumerate(zip(x, y.tolist(), strict=True)):
        if label in labels:
            (folder / NAMES[label]).mkdir(parents=True, exist_ok=True)
            change(Image.fromarray(image[0].numpy())).save(folder / NAMES[label] / f"{row}.png")
    return folder


@pytest.fixture(scope="module")
def days(tiny, tmp_path_factory):
    """Later classes sort before earlier ones, and the last day's images are large and in colour."""
    root, train = tmp_path_factory.mktemp("days"), (tiny.x_train, tiny.y_train)

    def enlarged(image):
        return image.resize((24, 24), Image.Resampling.NEAREST).convert("RGB")

    write(root / "monday", *train, [4, 5])
    write(root / "tuesday", *train, [2, 3])
    write(root / "wednesday", *train, [0, 1, 5], enlarged)
    write(root / "single", *train, [3])
    write(root / "exam", tiny.x_test, tiny.y_test, range(6))
    return root


@pytest.fixture
def model(days, tmp_path):
    tfcl.learn(tmp_path / "model.pt", days / "monday", "patch-lda", FEW)
    return tmp_path / "model.pt"


def right(table):
    return [row.label in row.path.split("/") for row in table.itertuples()]


@pytest.mark.parametrize("method", OPEN_METHODS)
def test_classes_are_matched_by_name_and_old_ones_are_kept(method, days, tmp_path):
    chosen = dict(FEW) if method == "patch-lda" or "plus" in method else {}
    if method == "er":
        chosen = {"width": 32, "updates": 10}
    elif not method.endswith("-lda"):
        chosen |= {"expansion": "new-label", "memory": "fifo", "learning_rate": 0.01}
        chosen |= {} if method == "patch-plus" else {"updates": 5}
        if method in ("tfdsvit", "sedem"):
            chosen |= {"selector": "autoencoder", "selector_hidden": 0}
    settings = small_settings(method, **chosen)
    path = tmp_path / "model.pt"
    tfcl.learn(path, days / "monday", method, settings)
    tfcl.learn(path, days / "tuesday")
    learner = tfcl.learn(path, days / "wednesday", method, settings, seed=0, size=8)
    assert learner.classes == ("yak", "élan", "ant", "bee, wild", "007", "=1+1")
    assert learner.spec.shape == (3 if "pretrained" in method else 1, 8, 8)
    assert tfcl.info(learner)["images"].tolist() == [60] + [30] * 5
    table = tfcl.predict(path, days / "exam")
    assert sum(right(table)) >= 27 and (table["label"] != table["runner_up"]).all()
    assert 0.75 < table["probability"].mean() <= table["probability"].max() < 0.98


def test_a_learner_has_the_names_of_its_data(tiny, tmp_path):
    tfcl.save(tfcl.make("er", replace(tiny, classes=NAMES).spec), tmp_path / "named.pt")
    assert tfcl.restore(tmp_path / "named.pt").classes == tuple(NAMES)


def test_five_days_score_within_a_point_of_one_run():
    in_days, at_once = five_days("patch-lda")
    assert in_days > at_once - 1


def test_a_first_day_may_have_one_class(days, tmp_path):
    tfcl.learn(tmp_path / "model.pt", days / "single", "patch-lda", FEW)
    learner = tfcl.learn(tmp_path / "model.pt", days / "tuesday")
    assert learner.classes == ("bee, wild", "ant") and learner.statistics.filters is None
    assert all(right(tfcl.predict(learner, [days / "exam" / name for name in learner.classes])))


def test_the_commands_write_names_and_paths_as_text(days, tmp_path, monkeypatch, capsys):
    def shell(*words):
        monkeypatch.setattr(sys, "argv", ["tfcl", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        assert ending.value.code == 0
        return capsys.readouterr()

    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    monkeypatch.chdir(days / "exam")
    model, out = tmp_path / "model.pt", tmp_path / "labels.csv"
    options = ["--method=patch-lda", *(f"--set={k}={v}" for k, v in FEW.items())]
    shell("learn", model, days / "monday", *options)
    assert "0 new, 60 skipped" in shell("learn", model, days / "monday").err
    said = shell("learn", model, days / "wednesday").err
    assert "90 new, 0 skipped; new classes: '007', '=1+1'" in said
    shell("predict", model, "007/0.png", "=1+1", "élan", "--out", out)
    text = out.read_text("utf-8-sig")
    rows = list(csv.reader(text.splitlines()))
    assert (
        rows[0] == ["path", "label", "probability", "runner_up", "unfamiliar"] and len(rows) == 12
    )
    assert [row[:2] for row in rows[1:3]] == [["007/0.png", "007"], ["'=1+1/1.png", "'=1+1"]]
    assert rows[-1][1] == "élan" and 0.5 < float(rows[-1][2]) < 1
    assert shell("predict", model, "007/0.png", "=1+1", "élan").out == text
    assert "11 new, 0 skipped; new classes: none" in shell("learn", model, out).err
    shell("rename", model, "007", "YAK", "--insist")
    shell("forget", model, "=1+1", "élan")
    assert [line.split() for line in shell("info", model).out.splitlines()[2:]] == [
        ["yak", "60"],
        ["YAK", "31"],
    ]
    assert "on 29 images; 1 that it has learnt left out" in shell("score", model, ".").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gdumb"}, "gdumb cannot take new classes"),
        ({"method": "er"}, "made with method='patch-lda'"),
        ({"size": 16}, "made with size=8"),
        ({"seed": 1}, "made with seed=0"),
        ({"settings": {"patch_filters": 7}}, "made with patch_filters=6"),
        ({"settings": {"patch_filter": 6}}, "Did you mean 'patch_filters'"),
    ],
)
def test_the_first_days_choices_cannot_change(options, message, model, days):
    before = model.read_bytes()
    with pytest.raises(ValueError, match=message):
        tfcl.learn(model, days / "tuesday", **options)
    assert model.read_bytes() == before


def test_files_that_cannot_go_on_are_left_as_they_are(tiny, days, tmp_path):
    nameless = tfcl.make("er", replace(tiny.spec, classes=()))
    tfcl.save(nameless, tmp_path / "nameless.pt")
    tfcl.save(small_learner("mir", tiny), tmp_path / "mir.pt")
    tfcl.run("er", tiny, settings={"width": 8}, checkpoint=tmp_path, progress=False)
    (tmp_path / "notes.txt").write_text("mine")
    for name, message in {
        "nameless.pt": "classes' names",
        "mir.pt": "mir cannot take new classes",
        "checkpoint.pt": "belongs to a run",
        "notes.txt": "not a checkpoint",
    }.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=message):
            tfcl.learn(tmp_path / name, days / "monday")
        assert (tmp_path / name).read_bytes() == before


def test_bad_places_are_named(model, days, tmp_path):
    (tmp_path / "day" / "ant").mkdir(parents=True)
    before = model.read_bytes()
    for call, message in [
        (lambda: tfcl.learn(model, tmp_path / "missing"), "no file or folder"),
        (lambda: tfcl.learn(model, tmp_path / "day"), "'ant' is empty"),
        (lambda: tfcl.learn(days / "monday" / "model.pt", days / "monday"), "inside the data"),
        (lambda: tfcl.predict(model, tmp_path), "no images"),
        (lambda: tfcl.predict(model, days / "exam", out=model), ".csv file of their own"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            call()
    assert model.read_bytes() == before


def test_a_kill_while_saving_leaves_the_old_model_whole(model, days):
    before = model.read_bytes()
    process = killable.start(["learn", model, days / "tuesday"], torn_write=1)
    process.join()
    assert process.exitcode == -signal.SIGKILL and model.read_bytes() == before
    assert len(tfcl.learn(model, days / "tuesday").classes) == 4
    assert [path.name for path in model.parent.iterdir()] == ["model.pt"]


def test_a_last_step_that_diverges_is_not_saved(days, tmp_path, monkeypatch):
    monkeypatch.setattr("tfcl_lite.labeller.kept_model.BATCH", 100)
    monkeypatch.setattr(torch.optim.SGD, "step", lambda sgd: _spoil(sgd.param_groups[0]["params"]))
    with pytest.raises(ValueError, match="diverged"):
        tfcl.learn(tmp_path / "model.pt", days / "monday", "er")
    assert not list(tmp_path.iterdir())


def _spoil(weights):
    weights[0].data.fill_(torch.nan)
