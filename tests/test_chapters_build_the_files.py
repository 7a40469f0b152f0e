"""The chapters' visible cells are the plain files, word for word."""

import ast

import pytest

from tools import notebooks, project

BUILT_IN = {
    "replay": ["03"],
    "tfdsvit": ["04", "05", "06"],
    "sedem": ["07", "08", "09"],
    "on_features": ["13"],
}


def definitions(source):
    """The text of each top-level class and function, with its comments and decorators."""
    lines, found = source.splitlines(), []
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            first = min(each.lineno for each in (node, *node.decorator_list))
            found.append("\n".join(lines[first - 1 : node.end_lineno]))
    return found


def plain_cells(number):
    (path,) = project.NOTEBOOKS.glob(f"{number}_*.py")
    return [cell for cell in notebooks.written(path) if "plain" in notebooks.tags(cell)]


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_definition_of_a_file_is_shown_once_and_unchanged(name):
    file = project.ROOT / "tfcl_lite" / "plain" / f"{name}.py"
    cells = [cell for number in BUILT_IN[name] for cell in plain_cells(number)]
    shown = [text for cell in cells for text in definitions(cell.source)]
    assert sorted(shown) == sorted(definitions(file.read_text("utf-8")))
    for cell in cells:
        assert not notebooks.is_folded(cell)
        assert len(ast.parse(cell.source).body) == len(definitions(cell.source)), cell.source


@pytest.mark.parametrize("number", ["06", "09"])
def test_these_chapters_train_no_part_of_the_engine(number):
    (path,) = project.NOTEBOOKS.glob(f"{number}_*.py")
    text = path.read_text("utf-8")
    engine = ("tfcl.make(", "tfcl.run(", "Experiment(", "tfcl_lite.methods", "tfcl_lite.parts")
    assert [name for name in engine if name in text] == []
