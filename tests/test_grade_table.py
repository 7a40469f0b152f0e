"""marks.csv: a spreadsheet can read it, and nothing that a teacher types in it is lost."""

import csv
import io

import pytest

from tools.grade import table
from tools.grade.__main__ import grade
from tools.grade.running import Marks


@pytest.fixture
def path(tmp_path):
    return tmp_path / "marks.csv"


def enter(path, *files, **points):
    """Enter files named STUDENT/LAB, with the same marks for each lab's two exercises."""
    everyone = []
    for file in files:
        lab = file.partition("/")[2][:4] or "lab1"
        passed = {f"{lab}_{name}": bool(points.get(name)) for name in "ab"}
        reasons = [f"{column}: wrong; very" for column in passed if not passed[column]]
        everyone.append(Marks(file, [lab], passed, reasons))
    return table.update(path, everyone, {file: file.partition("/")[0] for file in files})


def cells(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def rows(path, delimiter=","):
    header, *others = (row for row in cells(path, delimiter) if any(row[1:]))
    return {row[header.index("file")]: dict(zip(header, row, strict=True)) for row in others}


def save(path, grid, delimiter=",", encoding="utf-8-sig"):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(grid)
    path.write_bytes(text.getvalue().encode(encoding))


def type_in(path, file, **typed):
    grid = cells(path)
    for column, text in typed.items():
        next(row for row in grid if file in row)[grid[0].index(column)] = text
    save(path, grid)


def test_a_students_total_counts_the_best_hand_in_of_each_lab(path):
    enter(path, "Zoë/lab1", "Zoë/lab1 again", "Zoë/lab2", "Ben/lab1", a=1)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert cells(path)[0] == [*table.COLUMNS, "lab1_a", "lab1_b", "lab2_a", "lab2_b", "reason"]
    assert [row["total"] for row in rows(path).values()] == ["2", "2", "2", "1"]
    assert "more than once" in rows(path)["Zoë/lab1"]["reason"]
    assert rows(path)["Zoë/lab2"]["reason"] == "lab2_b: wrong, very"


def test_a_name_stays_text(path):
    changed = ["=1+1", "+1", "-1", "@SUM(1)", " =1", "007", "3-4", "1e5", "123456789012", "TRUE"]
    wanted = {name: f"'{name}" for name in changed}
    wanted |= {'a,"b";=1\n': 'a,"b";\'=1\n', "a\t@b": "a\t'@b", "a\udce9": "a\\udce9"}
    wanted |= {name: name for name in ("Zoë", "李", "20261234", "Anne-Marie", "O'Neil")}
    for _ in range(2):  # and each finds its row again
        assert enter(path, *wanted) == []
    assert [row[:2] for row in cells(path)[1:]] == [[text, text] for text in wanted.values()]


def test_a_typed_mark_is_kept_and_counted_while_the_others_are_marked_again(path):
    enter(path, "Ana/lab1", "Ben/lab1", "b.o/lab2")
    type_in(path, "Ana/lab1", lab1_a="0.5", reason="half for the idea")
    type_in(path, "b.o/lab2", student="Ben", passed="1.5")
    for a in (1, 0, 1):
        notes = enter(path, "Ana/lab1", "Ben/lab1", "b.o/lab2", a=a, b=1)
    ana, ben, _ = rows(path).values()
    assert [ana[column] for column in ("lab1_a", "lab1_b", "total")] == ["0.5", "1", "1.5"]
    assert ana["reason"] == "half for the idea" and (ben["reason"], ben["total"]) == ("", "3.5")
    assert "Ana/lab1: lab1_a stays '0.5' as typed, in place of '1'" in notes

    type_in(path, "Ana/lab1", lab1_a="")
    enter(path, "Ana/lab1", a=1, b=1)
    assert rows(path)["Ana/lab1"]["total"] == "2" and rows(path)["Ben/lab1"] == ben


def test_a_typed_mark_outlasts_a_time_when_the_checks_agree_with_it(path):
    enter(path, "Ana/lab1")
    type_in(path, "Ana/lab1", lab1_a="1")
    enter(path, "Ana/lab1", a=1)
    enter(path, "Ana/lab1", a=0)
    assert rows(path)["Ana/lab1"]["lab1_a"] == "1"


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_sheet_that_was_rearranged_and_saved_again_keeps_every_cell(path, delimiter):
    enter(path, "Ana/lab1", "Zoë/lab1", a=1)
    header, ana, zoe = (row[::-1] for row in cells(path))
    essay = 'well argued; "très bien",\nbut late'
    grid = [["Autumn"], [], [*header, "essay; 6"], [*zoe, essay, "7,5"], ana, ["mean", "=1+1"]]
    save(path, grid, delimiter)
    for late in (["Cy/lab1"], ["Cy/lab1", "Di/lab2"]):
        assert enter(path, "Ana/lab1", "Zoë/lab1", *late, a=1) == []
    saved = cells(path, delimiter)
    assert [row[: len(typed)] for row, typed in zip(saved, grid, strict=False)] == grid
    assert len(saved) == len(grid) + 2 and rows(path, delimiter)["Di/lab2"]["lab2_a"] == "1"


@pytest.mark.parametrize("quotes", ['"', ""])
def test_a_table_that_excel_put_into_one_column_is_spread_out_again(path, quotes):
    enter(path, "Ana/lab1", a=1, b=1)
    header, ana = cells(path, ";")
    save(path, [[header[0].replace('"', quotes), "essay"], [*ana, "7,5"]], ";")
    assert enter(path, "Ana/lab1", "Ben/lab1", a=1, b=1) == []
    found = [(row["student"], row["total"], row["essay"]) for row in rows(path, ";").values()]
    assert found == [("Ana", "2", "7,5"), ("Ben", "2", "")]


def test_a_row_and_a_column_are_found_however_they_are_spelt(path):
    save(path, [["File", "Lab1 a"], ["Zoe\u0308/lab1", "0.5"]])
    enter(path, "Zoë/lab1")
    header, zoe = cells(path)
    assert zoe[header.index("total")] == "0.5"


def test_a_table_of_an_earlier_release_keeps_its_marks(path):
    path.write_text('"file","passed","lab1_a","lab1_b",essay\n"Ana/lab1",2,1,1,good\n')
    (note,) = enter(path, "Ana/lab1", a=1)
    ana = rows(path)["Ana/lab1"]
    assert (ana["student"], ana["total"], ana["essay"]) == ("Ana", "2", "good") and "lab1_b" in note


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,essay\na.ipynb,très bien\n".encode("cp1252"), "CSV UTF-8"),
        (b"my own notes", 'no column "file"'),
        (b'file,essay\na.ipynb,"good\nb.ipynb,fair\n', "end of data"),
        (b"file,reason;essay\na,b,c;good\n", "row 2"),
    ],
)
def test_a_table_that_cannot_be_updated_is_left_alone(path, content, cause, capsys):
    path.write_bytes(content)
    (path.parent / "a.ipynb").touch()
    with pytest.raises(ValueError, match=cause):
        grade(path.parent)
    assert path.read_bytes() == content and capsys.readouterr().out == ""
