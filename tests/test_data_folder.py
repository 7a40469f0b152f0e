"""The reader's own folders of images."""

import io
import shutil
import struct
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from tfcl_lite import run
from tfcl_lite.data import Spec, load, pixels
from tfcl_lite.data.folder import image_files, listed, read_folder
from tfcl_lite.data.images import read_images

pytestmark = pytest.mark.filterwarnings("ignore:Scores leave out")
RNG = np.random.default_rng(0)
COLOUR = RNG.integers(0, 256, (10, 14, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my photos"


def put(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(image, bytes):
        path.write_bytes(image)
    else:
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def fill(root, counts, shape=(10, 14, 3)):
    rng = np.random.default_rng(list(root.name.encode()))
    for name, count in counts.items():
        for index in range(count):
            put(root / name / f"{index}.png", rng.integers(0, 256, shape, dtype=np.uint8))


def round_trip(root, name, image, **options):
    """What load makes of one file, as H×W×C."""
    put(root / "train/a" / name, image, **options)
    for place in ("train/b", "test/a", "test/b"):
        put(root / place / name, (root / "train/a" / name).read_bytes())
    return load(root).x_train[0].permute(1, 2, 0).numpy()


def test_unequal_classes_get_a_stratified_split(root):
    fill(root, {"zèbre": 20, "red fox": 10, "$x$": 2})
    data = load(root)
    assert data.spec == Spec("my photos", (3, 10, 14), 3, "few")
    assert data.classes == ("$x$", "red fox", "zèbre")
    assert data.y_train.bincount().tolist() == [1, 8, 16]
    assert data.y_test.bincount().tolist() == [1, 2, 4]
    with pytest.raises(ValueError, match=r"'\$x\$' has too few images"):
        data.validation()


def test_file_names_and_stray_files_change_nothing(root):
    fill(root, {"a": 5, "b": 5})
    before = load(root).fingerprint
    (root / "a/more").mkdir()
    (root / "a/0.png").rename(root / "a/more/été 1.JPG")
    for name in (
        ".DS_Store",
        "a/._1.png",
        "a/IMG_1.MOV",
        "b/clip.mp4",
        "a/Thumbs.db",
        "b/desktop.ini",
        "b/notes.txt",
    ):
        put(root / name, b"not an image")
    for name in ("b/0.png:Zone.Identifier", "b/1.png\uf03aZone.Identifier"):
        put(root / name, b"not an image")
    for name in (
        ".ipynb_checkpoints",
        "a/.ipynb_checkpoints",
        "__MACOSX/a",
        ".",
        "a/@eaDir/1.png",
        "#recycle",
    ):
        put(root / name / "0.png", COLOUR)
    assert load(root).fingerprint == before


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "test"),
        ("Train", "val"),
        ("training_set", "seg_test"),
        ("trainset", "testset"),
        ("myTrainingData", "myEvalData"),
        ("TRAIN2017", "VAL2017"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("pets/train", "pets/test"),
    ],
)
def test_a_given_split_is_kept(train, test, root):
    composed, decomposed = (unicodedata.normalize(form, "é") for form in ("NFC", "NFD"))
    fill(root / train, {"a": 3, composed: 4})
    fill(root / test, {"a": 2, decomposed: 1})
    data = load(root)
    assert data.classes == ("a", composed)
    assert (data.y_train.bincount().tolist(), data.y_test.bincount().tolist()) == ([3, 4], [2, 1])


@pytest.mark.parametrize(
    ("counts", "classes", "tested"),
    [
        ({"train/a": 5, "train/b": 5}, "a b", 2),
        ({"train": 5, "car": 5}, "car train", 2),
        ({"bullet_train": 5, "test_tube": 5}, "bullet_train test_tube", 2),
        ({"train": 5, "test": 5, "car": 5}, "car test train", 3),
        ({"strain_a/1": 5, "oval/2": 5}, "oval strain_a", 2),
        ({"10": 2, "9": 2, "0": 2}, "0 9 10", 3),
        ({"train/a": 5, "train/b": 5, "val/c": 5, "test/d": 5}, "a b c d", 4),
        ({"train/a": 1, "train/b": 1, "val/a": 1, "val/b": 2, "test": 1}, "a b", 3),
        ({"train/a": 1, "train/b": 1, "val/a": 1, "val/b": 2, "test/a": 2, "test/b": 2}, "a b", 4),
    ],
)
def test_other_layouts(counts, classes, tested, root):
    fill(root, counts)
    data = load(root)
    assert (list(data.classes), len(data.y_test)) == (classes.split(), tested)


def test_a_folder_never_takes_a_built_in_name(tmp_path, monkeypatch):
    fill(tmp_path / "mnist-5k", {"a": 2, "b": 2})
    monkeypatch.chdir(tmp_path)
    assert load("./mnist-5k/").spec.name == load(Path("mnist-5k")).spec.name == "own-mnist-5k"


def palette():
    image = Image.fromarray(np.arange(140, dtype=np.uint8).reshape(10, 14))
    image.putpalette(COLOUR.tobytes())
    return image


DEEP = GREY.astype(np.uint16) * 257
FILES = {
    "grey.png": (GREY, GREY),
    "colour.bmp": (COLOUR, COLOUR),
    "opaque.png": (Image.fromarray(COLOUR).convert("RGBA"), COLOUR),
    "grey and alpha.png": (Image.fromarray(GREY).convert("LA"), GREY),
    "palette.png": (palette(), COLOUR),
    "palette.gif": (palette(), COLOUR),
    "cmyk.tif": (Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
    "1 bit.png": (GREY > 99, (GREY > 99) * 255),
    "16 bits.png": (DEEP, GREY),
    "16 bits.tif": (DEEP, GREY),
    "16 bits.pgm": (DEEP.astype(np.int32), GREY),
    "8 bits of 16.png": (GREY.astype(np.uint16), GREY),
    "10 bits.tif": (GREY.astype(np.uint16) * 4 + 3, GREY),
    "12 bits.png": (GREY.astype(np.uint16) * 16, GREY),
    "0 and 1.png": ((GREY > 99).astype(np.uint8), (GREY > 99) * 255),
    "floats.tif": (GREY.astype(np.float32) / 255, GREY),
}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_gives_its_pixels(name, root):
    image, expected = FILES[name]
    assert np.array_equal(round_trip(root, name, image), np.atleast_3d(expected))


def test_transparent_parts_become_white(root):
    drawing = np.zeros((10, 14, 4), np.uint8)  # black throughout, and visible on the left
    drawing[:, :7, 3] = 255
    result = round_trip(root, "drawing.png", drawing)
    assert (result[:, :7] == 0).all() and (result[:, 7:] == 255).all()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # shown after a quarter turn clockwise
    return exif


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_exif_rotation(name, root):
    assert np.array_equal(round_trip(root, name, np.rot90(COLOUR), exif=turned()), COLOUR)


@pytest.mark.parametrize("name", ["IMG_1.JPG", "IMG_1.HEIC", "IMG_1.avif"])
def test_a_large_photo_is_turned_scaled_and_cropped(name, root):
    pillow_heif.register_heif_opener()  # to write one
    photo = np.zeros((540, 900, 3), np.uint8)
    photo[:270, 150:750, 0] = photo[270:, 150:750, 2] = 255  # red over blue; black sides
    result = round_trip(root, name, np.rot90(photo), exif=turned().tobytes()).astype(int)
    assert result.shape == (64, 64, 3)
    assert abs(result[:28] - [255, 0, 0]).max() < 20 and abs(result[36:] - [0, 0, 255]).max() < 20


def test_mixed_sizes_and_colours(root):
    fill(root, {"grey": 3}, shape=(30, 45))
    fill(root, {"colour": 2}, shape=(200, 120, 3))
    data = load(root)
    assert data.spec.shape == (3, 30, 30)
    is_grey = (data.x_train[:, 0] == data.x_train[:, 2]).flatten(1).all(1)
    assert is_grey.tolist() == (data.y_train == data.classes.index("grey")).tolist()
    assert load(root, size=17).spec.shape == (3, 17, 17)


def encoded(image, kind):
    Image.fromarray(image).save(file := io.BytesIO(), kind)
    return file.getvalue()


LARGE = RNG.integers(0, 256, (120, 120, 3), dtype=np.uint8)
BROKEN = {
    "empty.png": (b"", "not a readable image"),
    "page.jpg": (b"<html>404</html>", "not a readable image"),
    "phone.heic": (b"\0\0\0\x18ftypheic", "JPEG, PNG"),
    "half.jpg": (encoded(LARGE, "JPEG")[:3000], "truncated"),
    "half.png": (encoded(COLOUR, "PNG")[:200], "truncated"),
    "nan.tif": (encoded(np.full((4, 4), np.nan, np.float32), "TIFF"), "NaN"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_image_is_named(name, root):
    fill(root, {"a": 2, "b": 2})
    content, cause = BROKEN[name]
    put(root / "b" / name, content)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        load(root)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({".": 3}, "no class folders"),
        ({"train": 3, "test": 3}, "no class folders in .*train"),
        ({"a": 3}, "two classes"),
        ({"a": 3, "b": 1}, "'b' has too few images"),
        ({"train/a": 2, "train/b": 2, "test": 2}, "no class folders in .*test"),
        ({"train/a": 2, "train/b": 2, "extra/a": 2}, "classes or splits"),
        ({"train/day": 2, "test_tube/day": 2, "bus/day": 2}, "classes or splits"),
        ({"train/a": 2, "train/b": 2, "test/A": 2, "test/B": 2}, "no class folders in common"),
        ({"train/a": 2, "train/b": 2, "test/images": 2}, "have no labels"),
        ({"train/a": 2, "train/b": 2, "test/a": 1, "test/c": 1}, "'c' has test images but no"),
    ],
)
def test_a_bad_layout_is_explained(counts, message, root):
    fill(root, counts)
    with pytest.raises(ValueError, match=message):
        load(root)


def test_an_empty_class_is_named(root):
    fill(root, {"a": 2, "b": 2})
    put(root / "c/.DS_Store", b"")
    with pytest.raises(ValueError, match="Class 'c' is empty"):
        load(root)


def test_too_much_data_is_refused_before_it_is_read(root, monkeypatch):
    fill(root, {"a": 2, "b": 2})
    monkeypatch.setattr(pixels, "MAX_BYTES", 4 * COLOUR.nbytes - 1)
    monkeypatch.setattr(pixels, "fit", lambda *args: pytest.fail("it was read"))
    with pytest.raises(ValueError, match="the limit is"):
        load(root)


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("lernen/a lernen/b probe/a probe/b", "same deeper folders"),
        ("train/a train/b test/a test/b pred", "'pred'.* left out"),
    ],
)
def test_a_doubtful_layout_gets_a_warning(folders, message, root):
    fill(root, dict.fromkeys(folders.split(), 2))
    with pytest.warns(UserWarning, match=message):
        load(root)


def test_one_line_says_what_was_loaded_and_skipped(root, capsys):
    fill(root, {"train/a": 3, "train/b": 4, "test/a": 1, "test/b": 1, "val/a": 6, ".": 1})
    load(root, like="svhn")
    assert capsys.readouterr() == (
        "",
        (
            "Loaded Dataset('my photos': 7 training and 2 test images of 3×10×14, 2 classes; "
            "profile 'svhn': as asked); classes 'a', 'b', with 3 to 4 training images each; "
            "files skipped: 6 in 'val', '0.png'.\n"
        ),
    )


def test_tiny_imagenet_is_tested_on_its_annotated_images(root):
    fill(root, {"train/n1/images": 2, "train/n2/images": 2, "val/images": 3, "test/images": 5})
    put(root / "val/val_annotations.txt", b"0.png\tn2\t0\r\n1.png\tn1\t0\r\n2.png\tn2\t0\r\n\r\n")
    data = load(root)
    assert (data.classes, data.y_test.bincount().tolist()) == (("n1", "n2"), [1, 2])
    only = data.x_test[data.y_test == 0][0].permute(1, 2, 0)
    assert np.array_equal(only, Image.open(root / "val/images/1.png"))


def test_a_zip_is_its_folder(root, tmp_path):
    fill(root, {"a": 3, "é": 3})
    archive = Path(shutil.make_archive(tmp_path / "pets", "zip", tmp_path, root.name))
    data = load(archive)
    assert (data.classes, data.fingerprint) == (("a", "é"), load(root).fingerprint)
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"Cannot read .*pets\.zip"):
        load(archive)
    put(root / "a/bad.png", b"")
    with pytest.raises(ValueError, match=r"pets\.zip.a.bad\.png is not"):
        load(shutil.make_archive(tmp_path / "pets", "zip", root))


@pytest.mark.parametrize("orientation", range(9))
def test_an_odd_exif_tag_does_not_stop_the_turn(orientation, root):
    tags = struct.pack("<HHII", 0x0112, 3, 1, orientation)
    tags += struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # a resolution, as text
    odd = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    clean = Image.Exif()
    clean[0x0112] = orientation
    put(root.parent / "clean.jpg", COLOUR, exif=clean)
    expected = ImageOps.exif_transpose(Image.open(root.parent / "clean.jpg"))
    assert np.array_equal(round_trip(root, "odd.jpg", COLOUR, exif=odd), expected)


def test_deep_images_share_one_scale(root):
    for name, level in (("dim", 800), ("bright", 4000)):
        for index in range(2):
            put(root / name / f"{index}.png", np.full((4, 4), level, np.uint16))
    data = load(root)
    assert data.x_train[data.y_train.argsort(), 0, 0, 0].tolist() == [250, 50]


def test_nearly_black_images_get_a_warning(root):
    with pytest.warns(UserWarning, match="only 15 of 255"):
        round_trip(root, "a.png", COLOUR // 16)


def test_one_class_is_read_whole_at_a_given_shape(root):
    fill(root, {"heron": 3, "heron/more": 1})
    found = read_folder(root, (1, 6, 5))
    assert (found.train[0].shape, found.test) == ((4, 6, 5, 1), None)
    assert found.train[1].tolist() == ["heron"] * 4
    backwards = read_images(image_files(root)[::-1], (1, 6, 5), [])
    assert np.array_equal(backwards[::-1], found.train[0])


def test_every_damaged_file_is_named_at_once(root):
    fill(root, {"a": 2, "b": 2})
    for name, (content, _) in BROKEN.items():
        put(root / "b" / name, content)
    with pytest.raises(ValueError) as error:
        load(root)
    assert all(name in str(error.value) for name in BROKEN)


def test_a_jpeg_past_pillows_limit_is_decoded_small_and_any_other_is_refused(root, monkeypatch):
    put(root / "huge.jpg", Image.new("RGB", (800, 600), "red"))
    put(root / "huge.png", Image.new("RGB", (800, 600), "red"))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)
    assert abs(read_images([root / "huge.jpg"], 16, []).astype(int) - [255, 0, 0]).max() < 3
    with pytest.raises(ValueError, match="huge.png .* exceeds limit"):
        read_images([root / "huge.png"], 16, [])


def test_a_deep_tiff_in_which_zero_is_white(root):
    put(root / "negative.tif", ~DEEP)
    tag = struct.pack("<HHI", 262, 3, 1)
    content = (root / "negative.tif").read_bytes().replace(tag + b"\1", tag + b"\0")
    assert np.array_equal(round_trip(root, "gel.tif", content)[..., 0], GREY)


def test_a_zip_from_windows_or_a_mac(root, tmp_path):
    fill(root, {"a": 3, "é": 3})
    for slash, letter in (("\\", "é".encode("cp437")), ("/", "é".encode())):
        stand_in = "~" * len(letter)  # zipfile would mark a name that is not ASCII as UTF-8
        with zipfile.ZipFile(tmp_path / "pets.zip", "w") as archive:
            archive.writestr(f"pets{slash}", b"")
            for path in root.glob("*/*"):
                name = slash.join(["pets", path.parent.name.replace("é", stand_in), path.name])
                archive.writestr(name, path.read_bytes())
        old, new = (f"pets{slash}".encode() + name for name in (stand_in.encode(), letter))
        put(tmp_path / "pets.zip", (tmp_path / "pets.zip").read_bytes().replace(old, new))
        data = load(tmp_path / "pets.zip")
        assert (data.classes, data.fingerprint) == (("a", "é"), load(root).fingerprint)


def test_a_zip_is_unpacked_only_within_the_limit(root, tmp_path, monkeypatch):
    fill(root, {"a": 2, "b": 2})
    monkeypatch.setattr(pixels, "MAX_BYTES", 10_000)
    put(root / "a/film.mp4", bytes(20_000))
    assert load(shutil.make_archive(tmp_path / "pets", "zip", root)).classes == ("a", "b")
    put(root / "a/poster.png", bytes(20_000))
    monkeypatch.setattr(zipfile.ZipFile, "extract", lambda *args: pytest.fail("it was unpacked"))
    with pytest.raises(ValueError, match="holds over .* unpack it yourself"):
        load(shutil.make_archive(tmp_path / "pets", "zip", root))


def test_copies_of_training_images_are_not_tested_on(root, capsys):
    fill(root / "train", {"a": 3, "b": 3})
    fill(root / "test", {"a": 1, "b": 1})
    clean = load(root).fingerprint
    shutil.copy(root / "train/a/2.png", root / "test/a/copy.png")
    assert load(root).fingerprint == clean
    assert "copies of training images left out: 1." in capsys.readouterr().err
    (root / "test/a/0.png").unlink()
    with pytest.warns(UserWarning, match="Scores leave out 1 of the 2 classes, such as 'a'"):
        assert load(root).y_test.tolist() == [1]
    shutil.copy(root / "train/b/2.png", root / "test/b/0.png")
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="no test examples to score"):
        run("lda", root)


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        ("cat/garden cat/porch", "cat"),
        ("fox fox/garden fox/porch", "fox"),
        ("export/cat export/fox", "cat fox"),
        ("export/train/fox export/test/fox", "fox"),
        ("images/fox images/owl", "fox owl"),
        ("fox/garden fox/porch", None),
    ],
)
def test_a_models_day_may_have_one_class_in_deeper_folders(folders, classes, root):
    fill(root, dict.fromkeys(folders.split(), 1))
    if classes:
        with listed(root, [], ["cat", "dog"]) as (train, _):
            assert set(train.values()) == set(classes.split())
        return
    with pytest.raises(ValueError, match="whether 'fox' is a class"), listed(root, [], ["cat"]):
        pass
    with pytest.raises(ValueError, match="folder of one class"), listed(root / "fox", [], ["fox"]):
        pass
