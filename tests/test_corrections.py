"""Correcting a kept model, and how far its answers can be trusted."""

import gc
import gzip
import json
import shutil
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from bs4 import BeautifulSoup
from PIL import Image

import tfcl_lite as tfcl
from tests.test_kept_model import FEW
from tests.tiny import save_backbone, tiny_backbone
from tfcl_lite.files import lock_for
from tfcl_lite.labeller import kept_model
from tfcl_lite.labeller.ledger import Ledger, scores_of

SAMPLES = Path(__file__).parent / "samples"
LDAS = {
    "pretrained": lambda: ("pretrained-lda", tiny_backbone()),
    "patches, warming up": lambda: ("patch-lda", FEW),
    "patches, fixed": lambda: ("patch-lda", FEW | {"patch_warm_up": 10}),
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(folder, kind, numbers, noise=0.3, shape=(8, 8, 3)):
    """Noisy copies of the picture of that kind. A kind and a number decide the pixels."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    original = np.random.default_rng(kind).random(shape)
    for number in numbers:
        own = np.random.default_rng([kind, number, 1]).random(shape)
        image = (1 - noise) * original + noise * own
        Image.fromarray((255 * image).astype(np.uint8)).save(f"{folder}/{kind}-{number}.png")


def scores(path, classes):
    """Of fixed images, relative to the first of these classes."""
    learner = tfcl.restore(path)
    x = torch.randint(256, (20, 3, 8, 8), generator=torch.Generator().manual_seed(0)).byte()
    found = scores_of(learner, x)[:, [learner.classes.index(name) for name in classes]]
    return found - found[:, :1]


def assert_alike(first, second, classes):
    assert set(tfcl.restore(first).classes) == set(classes)
    wanted = scores(second, classes)
    assert (scores(first, classes) - wanted).abs().max() < 0.005 * wanted.abs().max()
    counts = [tfcl.info(path).set_index("class")["images"].to_dict() for path in (first, second)]
    assert counts[0] == counts[1]


@pytest.mark.parametrize("kind", LDAS)
def test_corrections_and_merges_are_exact(kind, capsys):
    for day, places in {"right": "a a b c c", "wrong": "a b b c oops"}.items():
        for place, picture, start in zip(
            places.split(), (0, 0, 1, 2, 2), (0, 9, 0, 0, 9), strict=True
        ):
            put(f"{day}/{place}", picture, range(start, start + 9))
    # The same first day gives both the same filters.
    put("first/a", 0, range(20, 30))
    for day in ("right", "wrong"):
        tfcl.learn(f"{day}.pt", "first", *LDAS[kind]())
        tfcl.learn(f"{day}.pt", day)
    if kind == "patches, warming up":  # its filters follow the order of arrival
        for day in ("right", "wrong"):
            learner = tfcl.restore(f"{day}.pt")
            held = learner.statistics
            order = held.held_images.flatten(1).numpy().view("V192")[:, 0].argsort()
            held.held_images, held.held_groups = held.held_images[order], held.held_groups[order]
            tfcl.save(learner, f"{day}.pt")
    tfcl.learn("wrong.pt", "right")
    assert "0 new, 27 skipped, 18 corrected" in capsys.readouterr().err
    assert_alike("wrong.pt", "right.pt", "abc")

    tfcl.rename("wrong.pt", "a", "c")
    shutil.copytree("right/a", "right/c", dirs_exist_ok=True)
    shutil.move("first/a", "right/c/first")
    shutil.rmtree("right/a")
    tfcl.learn("right.pt", "right")
    assert_alike("wrong.pt", "right.pt", "bc")


@pytest.mark.parametrize("kind", LDAS)
def test_a_forgotten_class_is_gone_and_can_come_back_by_another_name(kind):
    for picture, name in enumerate(["ant", "secret", "yak"]):
        put(f"all/{name}", picture, range(12))
        put(f"exam/{name}", picture, range(20, 25))
    put("first/ant", 0, range(30, 40))  # the same first day gives both the same filters
    for model in ("model.pt", "never.pt"):
        tfcl.learn(model, "first", *LDAS[kind]())
    tfcl.learn("model.pt", "all")
    before = tfcl.score("model.pt", "exam")["accuracy"].tolist()
    tfcl.forget("model.pt", "secret")
    assert b"secret" not in Path("model.pt").read_bytes()
    table = tfcl.predict("model.pt", "exam")
    assert {*table["label"], *table["runner_up"]} == {"ant", "yak"}
    assert tfcl.score("model.pt", "exam")["accuracy"].tolist() == [100, 0, 100]
    shutil.copytree("all", "others", ignore=shutil.ignore_patterns("secret"))
    tfcl.learn("never.pt", "others")
    assert_alike("model.pt", "never.pt", ["ant", "yak"])
    Path("all/secret").rename("all/again")
    tfcl.learn("model.pt", "all")
    tfcl.rename("model.pt", "again", "secret")
    assert tfcl.score("model.pt", "exam")["accuracy"].tolist() == before and before[1] >= 80


def test_what_is_refused_changes_nothing():
    put("day/red fox", 0, range(5)), put("day/007", 1, range(5)), put("moved/007", 0, [0])
    for name in ("Red_Fox", "redfox ", "7"):
        put(f"{name}-day/{name}", 2, [0])
    tfcl.learn("model.pt", "day", "er", {"width": 8})
    before = Path("model.pt").read_bytes()
    for call, message in [
        (lambda: tfcl.learn("model.pt", "moved"), "cannot correct the label of moved.*0-0.png"),
        (lambda: tfcl.learn("model.pt", "Red_Fox-day"), "differs from 'red fox'.*--insist"),
        (lambda: tfcl.learn("model.pt", "redfox -day"), "differs from 'red fox'"),
        (lambda: tfcl.learn("model.pt", "7-day"), "differs from '007'"),
        (lambda: tfcl.rename("model.pt", "007", "RED FOX"), "differs from 'red fox'"),
        (lambda: tfcl.rename("model.pt", "007", "red fox"), "er cannot merge"),
        (lambda: tfcl.rename("model.pt", "007", " "), "blank"),
        (lambda: tfcl.forget("model.pt", "007"), "er cannot merge or forget"),
        (lambda: tfcl.forget("model.pt", "red fix"), "Did you mean 'red fox'"),
        (lambda: tfcl.forget("model.pt", ["007", "red fox"]), "leave no class"),
        (lambda: tfcl.score("model.pt", "day"), "has learnt every image"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    tfcl.learn("model.pt", "day")
    assert Path("model.pt").read_bytes() == before
    tfcl.rename("model.pt", "red fox", "Red Fox")
    assert tfcl.learn("model.pt", "7-day", insist=True).classes == ("007", "Red Fox", "7")


def test_an_image_under_two_labels_is_left_out():
    put("day/a", 0, range(4)), put("day/b", 1, range(4)), put("day/b", 0, [0])
    with pytest.warns(UserWarning, match="a.0-0.png and .*b.0-0.png are one image"):
        learner = tfcl.learn("model.pt", "day", "patch-lda", FEW)
    assert tfcl.info(learner)["images"].tolist() == [3, 4]


def test_a_change_from_elsewhere_is_not_overwritten(monkeypatch):
    put("monday/a", 0, range(3)), put("tuesday/b", 1, range(3))
    tfcl.learn("model.pt", "monday", "patch-lda", FEW)
    shutil.copy("model.pt", "theirs.pt")
    tfcl.rename("theirs.pt", "a", "renamed")
    monkeypatch.setattr(tfcl.Learner, "pause", lambda _: shutil.copy("theirs.pt", "model.pt"))
    with pytest.raises(ValueError, match="changed meanwhile"):
        tfcl.learn("model.pt", "tuesday")
    assert tfcl.restore("model.pt").classes == ("renamed",)

    lock = lock_for(Path("model.pt")).lock_file
    monkeypatch.setattr("tempfile.tempdir", ".")
    assert lock_for(Path("model.pt")).lock_file == lock


@pytest.mark.parametrize(
    ("method", "settings", "noise"),
    [("pretrained-lda", None, 0.6), ("patch-lda", FEW, 0.8), ("er", {"width": 32}, 0.6)],
)
def test_probabilities_match_new_images(method, settings, noise):
    for picture in range(4):
        put(f"day/{picture}", picture, range(120), noise)
        put(f"exam/{picture}", picture, range(200, 300), noise)
    learner = tfcl.learn("model.pt", "day", method, settings or tiny_backbone())
    table = tfcl.predict("model.pt", "exam")
    right = table["label"] == [Path(path).parent.name for path in table["path"]]
    assert 0.4 < right.mean() < 0.97  # so that there is something to get wrong
    assert abs(table["probability"].mean() - right.mean()) < 0.12
    assert table["probability"][right].mean() > table["probability"][~right].mean() + 0.05
    assert table["unfamiliar"].mean() < 0.1
    pd.testing.assert_frame_equal(tfcl.predict(learner, "exam"), table)


@pytest.mark.parametrize("kind", [*LDAS, "sedem-plus"])
def test_one_hard_day_leaves_the_other_classes_their_probabilities(kind):
    for picture in range(8):
        put(f"monday/{picture}", picture, range(40), 0.2)
        put("tuesday/other", picture, range(40, 45), 0.2)
        put("tuesday/unsure", picture, range(45, 50), 0.2)
        put(f"exam/{picture}", picture, range(50, 60), 0.2)
    put("wednesday/8", 8, range(20), 0.2)
    tfcl.learn("model.pt", "monday", *(LDAS[kind]() if kind in LDAS else (kind, FEW)))
    for day in ("tuesday", "wednesday") if kind in LDAS else ("tuesday",):
        tfcl.learn("model.pt", day)
        table = tfcl.predict("model.pt", "exam")
        right = table["label"] == [Path(path).parent.name for path in table["path"]]
        assert right.mean() > 0.8 and table["probability"].mean() > 0.6


def stated_and_true(folder):
    """The mean probability that the model gives to its labels, and the share that are right."""
    table = tfcl.predict("model.pt", folder)
    right = table["label"] == [Path(path).parent.name for path in table["path"]]
    return table["probability"].mean(), right.mean()


def test_a_network_that_has_forgotten_lowers_its_probabilities():
    for picture in range(8):
        put(f"monday/{picture}", picture, range(40), 0.2)
        put(f"exam/{picture}", picture, range(50, 60), 0.2)
    put("tuesday/8", 8, range(40), 0.2), put("tuesday/9", 9, range(40), 0.2)
    for day in ("monday", "tuesday"):
        tfcl.learn("model.pt", day, "er", {"width": 32, "replayed": 1}, seed=100)
    stated, true = stated_and_true("exam")
    assert true < 0.4  # it replays too little
    assert stated < true + 0.35  # its trials alone would give over 0.7


def test_a_hard_day_costs_a_network_that_remembers_no_probability():
    for picture in range(4):
        put(f"monday/{picture}", picture, range(40), 0.2)
        put(f"exam/{picture}", picture, range(50, 60), 0.2)
    put("tuesday/one", 8, range(80), 0.2), put("tuesday/same", 8, range(80, 160), 0.2)
    for day in ("monday", "tuesday"):
        tfcl.learn("model.pt", day, "er", {"width": 32, "updates": 5}, seed=100)
    stated, true = stated_and_true("exam")
    assert true > 0.9 and stated > 0.7


def test_a_model_claims_no_accuracy_of_its_own(capsys):
    put("day/a", 0, range(20)), put("day/b", 1, range(20))
    table = tfcl.info(tfcl.learn("model.pt", "day", *LDAS["pretrained"]()))
    assert table["estimated_accuracy"].isna().all()
    assert all("%" not in text and "tfcl score" in text for text in capsys.readouterr())


@pytest.mark.parametrize("kind", ["pretrained", "patches, warming up"])
def test_easy_classes_do_not_make_it_certain_of_strangers(kind):
    put("day/a", 0, range(20), 0.1), put("day/b", 1, range(20), 0.1)
    tfcl.learn("model.pt", "day", *LDAS[kind]())
    put("strangers", 5, range(10), 1.0)
    Image.new("RGB", (8, 8)).save("strangers/black.png")
    table = tfcl.predict("model.pt", "strangers")
    assert table["unfamiliar"].all() and table["probability"].max() <= round(21 / 22, 4)


def test_a_model_is_freed_as_soon_as_it_has_answered():
    put("day/a", 0, range(3)), put("day/b", 1, range(3))
    tfcl.learn("model.pt", "day", *LDAS["pretrained"]())
    gc.disable()
    try:
        tfcl.predict(learner := tfcl.restore("model.pt"), "day")
        network = weakref.ref(learner.backbone)
        del learner
        assert network() is None
    finally:
        gc.enable()


def test_the_report_shows_names_as_text():
    put("day/<b>&", 0, range(6)), put("day/=é", 1, range(6))
    put("exam/<b>&", 0, range(5, 9)), put("exam/<b>&", 1, [9]), put("exam/=é", 1, [10])
    tfcl.learn("model.pt", "day", "patch-lda", FEW)
    table = tfcl.score("model.pt", "exam", "report")
    assert table.values.tolist() == [["<b>&", 4, 75], ["=é", 1, 100]]
    assert pd.read_csv("report/confusions.csv").values.tolist() == [["<b>&", "'=é", 1]]
    (figure,) = BeautifulSoup(Path("report/mistakes.html").read_text("utf-8"), "html.parser")(
        "figure"
    )
    assert [name.text for name in figure("b")] == ["<b>&", "=é"] and "1-9.png" in figure.text


def test_damaged_files_are_named_and_the_others_labelled():
    put("day/a", 0, range(3)), put("day/b", 1, range(3))
    tfcl.learn("model.pt", "day", "patch-lda", FEW)
    Path("day/a/cut.png").write_bytes(Path("day/a/0-0.png").read_bytes()[:90])
    Path("day/b/empty.jpg").touch()
    with pytest.warns(UserWarning, match=r"cut\.png.*\n.*empty\.jpg"):
        assert "".join(tfcl.predict("model.pt", "day")["label"]) == "aaabbb"
    with pytest.raises(ValueError, match=r"(?s)(?=.*cut\.png)(?=.*empty\.jpg)"):
        tfcl.learn("model.pt", "day")


def test_the_white_level_is_the_first_days_and_losses_are_said():
    def scan(path, level):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.eye(8, dtype=np.uint16) * level).save(path)

    for number in range(4):
        scan(f"day/dim/{number}.png", 200 + 16 * number)
        scan(f"day/bright/{number}.png", 4000 + 16 * number)
    tfcl.learn("model.pt", "day", "er", {"width": 16, "updates": 100})
    scan("alone.tif", 250), scan("later/dim/0.png", 180), scan("hot.png", 5000)
    assert Ledger.of(tfcl.learn("model.pt", "later")).white == {"16-bit": 4095}
    assert tfcl.predict("model.pt", "alone.tif")["label"].item() == "dim"
    with pytest.warns(UserWarning, match="pixels over 4,095 are read as white"):
        assert tfcl.predict("model.pt", "hot.png")["label"].item() == "bright"
    put("photos/dim", 0, [0], shape=(40, 40, 3))
    with pytest.warns(UserWarning, match="read as grey; larger images are shrunk to 8 pixels"):
        tfcl.learn("model.pt", "photos")


def test_the_default_sees_colour_at_224_pixels_and_says_what_to_do_offline(monkeypatch):
    put("day/a", 0, [0], shape=(5, 5))
    learner = tfcl.learn("model.pt", "day", settings={"backbone": tiny_backbone()["backbone"]})
    assert (learner.method, learner.spec.shape) == ("pretrained-lda", (3, 224, 224))
    assert learner.backbone.side == kept_model.SIDE
    small = tfcl.learn("small.pt", "day", None, {"backbone": learner.settings.backbone}, size=8)
    assert (small.spec.shape, small.settings.backbone_side) == ((3, 8, 8), 126)

    def offline(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.create_model", offline)
    with pytest.raises(OSError, match="--set backbone=FOLDER.*--method patch-lda"):
        tfcl.learn("other.pt", "day")


def test_a_run_on_a_backbone_reads_photographs_at_its_side():
    for kind in (0, 1):
        put(f"photos/{kind}", kind, range(5), shape=(100, 120, 3))
    settings, quiet = tiny_backbone() | {"backbone_side": 72}, {"eval_every": 0, "progress": False}
    wanted = tfcl.load("photos", size=72).fingerprint
    assert tfcl.run("pretrained-lda", "photos", 0, settings, **quiet).fingerprint == wanted
    tfcl.compare(["pretrained-lda"], "photos", 1, settings, out="out", **quiet)
    assert tfcl.Record.load(next(Path("out/runs").iterdir())).fingerprint == wanted
    small = tfcl.load("photos", size=64)
    assert tfcl.run("pretrained-lda", small, 0, settings, **quiet).fingerprint == small.fingerprint


def test_a_model_finds_its_weights_from_anywhere_and_after_a_move(monkeypatch, tmp_path):
    put("project/day/a", 0, range(3)), put("project/day/b", 1, range(3))
    monkeypatch.chdir("project")
    settings = save_backbone("weights") | {"backbone_side": 11}
    assert tfcl.learn("models/model.pt", "day", settings=settings).backbone.side == 12
    tfcl.learn("model.pt", "day", settings=settings)
    tfcl.learn("model.pt", "day", settings=settings)
    monkeypatch.chdir(tmp_path)
    assert "".join(tfcl.predict("project/models/model.pt", "project/day")["label"]) == "aaabbb"
    Path("project").rename("moved")
    assert "".join(tfcl.predict("moved/model.pt", "moved/day")["label"]) == "aaabbb"


@pytest.mark.parametrize("method", ["patch-lda", "pretrained-lda", "er"])
def test_a_model_of_the_first_release_keeps_its_answers_until_it_learns(method, capsys):
    """These learnt 20 images of each of the first three quadrants."""
    tiny_backbone()  # for its feature cache
    shutil.copytree(SAMPLES / "models-1", "old")
    (model := Path("old/model.pt")).write_bytes(
        gzip.decompress(Path(f"old/{method}.pt.gz").read_bytes())
    )
    data = np.load(SAMPLES / "quadrants.npz")
    expected = json.loads(Path("old/expected.json").read_text())
    for folder, images in (("exam", data["x_test"]), ("day/south-east", data["x_train"][-20:])):
        Path(folder).mkdir(parents=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(f"{folder}/{number:02}.png")
    table = tfcl.predict(model, "exam")
    assert table["label"].tolist() == expected[method]["label"]
    assert table["probability"].tolist() == pytest.approx(expected[method]["probability"], abs=0.01)
    assert "uncalibrated until its next `learn`" in capsys.readouterr().err
    assert tfcl.info(model)["images"].fillna(0).tolist() == [0 if method == "er" else 20] * 3

    learner = tfcl.learn(model, "day")
    assert (learner.method, learner.spec.shape) == (method, (1, 8, 8))
    table = tfcl.predict(model, "exam")
    assert "uncalibrated" not in capsys.readouterr().err and table["probability"].max() < 0.96
    if method != "er":
        assert (table["label"] == data["classes"][data["y_test"]]).mean() > 0.9
        assert table["unfamiliar"].mean() < 0.2
