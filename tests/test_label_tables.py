"""Labels in a CSV file."""

import csv
import io
import shutil

import pytest

from tests.test_data_folder import fill
from tfcl_lite.data import load
from tfcl_lite.data.folder import listed

WANTED = {"0.png": "007", "1.png": "-é, or so", "2.png": "007"}
TABLES = {
    "plain": 'path,label\nimages/0.png,007\nimages/1.png,"-é, or so"\nimages/2.png,007',
    "from Excel": "\ufeffShop;;\r\n;;\r\nLabel;n;File name\r\n007;0,5;images\\0.png\r\n;;\r\n"
    "'-é, or so;1;images\\1.png\r\n007 ;;2.png\r\n;;3.png\r\n",
    "tabs": "image\tclass\n0.png\t007\n1.png\t-e\u0301, or so\n2.png\t007\n2.png\t007\n3.png\n",
}


@pytest.fixture
def export(tmp_path):
    fill(tmp_path / "export", {"images": 4})
    return tmp_path / "export"


def labels(source, known=None):
    with listed(source, [], known) as (train, _):
        return {path.name: label for path, label in train.items()}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_labels_the_images_beside_it(name, export, tmp_path):
    (export / "labels.csv").write_bytes(TABLES[name].encode())
    archive = shutil.make_archive(tmp_path / "download", "zip", tmp_path, "export")
    for source in (export / "labels.csv", export, tmp_path / archive):
        assert labels(source) == labels(source, ["cat"]) == WANTED


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("padding", [[], ["", ""]])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("ours", "excels"), [",;", ";,", "\t,"])
def test_a_spreadsheet_may_have_taken_each_line_for_a_cell(ours, excels, quoting, padding, export):
    rows = [["path", "label", "split"], *([*row, "train"] for row in WANTED.items())]
    text = written([*rows, ["3.png", "007", "test"]], delimiter=ours, quoting=quoting)
    cells = [[line, *padding] for line in text.splitlines()]
    (export / "labels.csv").write_text(written(cells, delimiter=excels), "utf-8-sig")
    assert labels(export / "labels.csv") == WANTED


@pytest.mark.parametrize(
    ("cells", "known", "wanted"),
    [
        ("1.0 2.0 NaN -1.0", None, "1 2 -1"),
        ("1,0 2,0 #N/A #REF!", None, "1 2"),
        ("1.0 1.5 2.0 <NA>", None, "1.0 1.5 2.0"),
        ("1.0 2.0 3.0", ["1.0", "1.5", "2"], "1.0 2 3.0"),
        ("cat NA None Na", None, "cat None Na"),
        ("cat NA NULL", ["NA"], "cat NA"),
        ('"EU" "NA"', None, "EU NA"),
    ],
)
def test_numbers_and_gaps_as_other_programs_write_them(cells, known, wanted, export):
    rows = [f"{number}.png;{cell}" for number, cell in enumerate(cells.split())]
    (export / "labels.csv").write_text("\n".join(["path;label", *rows]))
    assert list(labels(export, known).values()) == wanted.split()


@pytest.mark.parametrize(
    ("heading", "cells", "wanted"),
    [
        ("split", "train Test TRAIN val", ["02", "1"]),
        ("Subset", "training validation training valid", ["02", "13"]),
        ("set", "spring spring autumn autumn", ["0123", ""]),
    ],
)
def test_a_table_may_have_its_own_split(heading, cells, wanted, export):
    rows = [f"{number}.png,a,{cell}" for number, cell in enumerate(cells.split())]
    (export / "labels.csv").write_text("\n".join([f"path,label,{heading}", *rows]))
    with listed(export, []) as parts:
        assert ["".join(path.stem for path in part) for part in parts] == wanted


def test_paths_may_start_at_the_current_folder(export, tmp_path, monkeypatch):
    monkeypatch.chdir(export)
    rows = [f"images/{number}.png,{number % 2}" for number in range(4)]
    (tmp_path / "labels.csv").write_text("\n".join(["path,label", *rows]))
    assert load(tmp_path / "labels.csv").classes == ("0", "1")


@pytest.mark.parametrize("folder", ["", "images/"])
@pytest.mark.parametrize(("stored", "typed"), [("é", "e\u0301"), ("e\u0301", "é")])
def test_an_accent_may_be_stored_either_way(stored, typed, folder, export):
    (export / "images" / "0.png").rename(export / "images" / f"{stored}.png")
    (export / "labels.csv").write_text(f"path,label\n{folder}{typed}.png,cat", "utf-8")
    assert list(labels(export / "labels.csv").values()) == ["cat"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,breed\n0,pug", "columns path and label"),
        (b"path,label\n", "labels no image"),
        (b"path,label\n8.png,a\n0.png,a\n9.png,a", r"line 2: no files .*8.png.*\n.*line 4: no"),
        (b"path,label\n0.png,a\nimages/0.png,b", "line 3: .* both 'a' and 'b'"),
        (b"path,label\n0.png,\xe9", "CSV UTF-8"),
        (b"path,label\n0.png,NA", "labels no image"),
        (b"path,label,split\n0.png,a,train\n1.png,a,", "line 3: the split '' is not"),
        (b"path,label,split\n0.png,a,1", "line 2: the split '1' is not"),
        (b"path,label,split\n0.png,a,test", "no row whose split is train"),
        (b"path,label\n0.png,bee, wild", "line 2: .* does not fit the headings"),
        (b"path,label;\n0.png,a;\n1.png,a;b", "line 3: .* does not fit the headings"),
        (b'"path,""label""";\n"0.png,""a""";b', "line 2: .* does not fit the headings"),
    ],
)
def test_a_bad_table_is_explained(content, message, export):
    (export / "labels.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        labels(export)


def test_a_table_beside_what_may_be_a_class(export):
    (export / "images").rename(export / "fox")
    for harmless in ("shop,price\nmarket,lots", "path,label\nfox/0.png,fox"):
        (export / "notes.csv").write_text(harmless)
        assert set(labels(export).values()) == {"fox"}
    for doubtful in ("id,breed\n0,pug", "path,label\nfox/0.png,cat"):
        (export / "notes.csv").write_text(doubtful)
        with pytest.raises(ValueError, match="notes.csv lists the images beside it"):
            labels(export)
