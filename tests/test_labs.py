"""Every answer that a lab's check accepts works in the cells that follow, and they wait for it."""

import ast
import dataclasses
import importlib
import re

import pytest
import torch

import tfcl_lite as tfcl
from tfcl_lite.plain import sedem, tfdsvit
from tools import course, notebooks, project

SOLVED = sorted((project.LABS / "solutions").glob("lab*.py"))


@pytest.fixture(autouse=True)
def quickly(monkeypatch, tmp_path):
    """Two fifths of the digits, and no drawing. `make nbval` runs the labs at their full size."""
    load, whole = tfcl.load, tfcl.load("mnist-5k")
    rows = [i for y in range(10) for i in (whole.y_train == y).nonzero()[:160, 0].tolist()]
    part = dataclasses.replace(whole, x_train=whole.x_train[rows], y_train=whole.y_train[rows])
    monkeypatch.setattr(
        tfcl, "load", lambda name, **more: part if name == "mnist-5k" else load(name, **more)
    )
    monkeypatch.setenv("TFCL_STREAMS", (tmp_path / "absent").as_uri())  # so nothing is downloaded
    monkeypatch.setattr("tfcl_lite.figures.use_style", lambda: None)
    monkeypatch.setattr("tfcl_lite.figures.show", lambda figure, alt: figure.clear())


def code_of(source, *left_out):
    cells = notebooks.written(source)
    wanted = [cell for cell in cells if set(left_out).isdisjoint(notebooks.tags(cell))]
    return [cell.source for cell in wanted if cell.cell_type == "code"]


def started(source, capsys):
    """The names that "Run all" leaves in a lab as it is handed out, and the cells that wait."""
    names, waiting = {"__name__": "__main__"}, []
    for code in code_of(source, "solution", "mistake", "answer"):
        exec(code, names)
        assert ".passed" not in code, "write `if passed(check):`, which says that it waits"
        if "This cell waits for check_" in capsys.readouterr().out:
            waiting.append(code)
    return names, waiting


def solve(source, names):
    for cell in notebooks.written(source):
        if "solution" in notebooks.tags(cell):
            exec(cell.source, names)


@pytest.mark.filterwarnings("ignore:More than 20 figures")
@pytest.mark.parametrize("source", SOLVED, ids=lambda path: path.stem)
def test_a_lab_runs_to_its_end_with_every_right_answer(source, capsys):
    answers = importlib.import_module(f"tests.answers.{source.stem.split('_')[0]}").ANSWERS
    names, waiting = started(source, capsys)
    assert waiting

    cells = notebooks.written(source)
    blanks = [ast.parse(c.source).body[-1].value for c in cells if "blank" in notebooks.tags(c)]
    for turn in range(max(len(right) for right, _ in answers.values())):
        for call in blanks:  # such as check_step(train_step)
            right = answers[call.func.id].right
            names[call.args[0].id] = right[turn % len(right)]
            exec(ast.unparse(call), names)
        # First from the bottom up, as a student does who has passed over the cells that waited.
        still_waiting = []
        for code in waiting if turn else reversed(waiting):
            exec(code, names)
            if "This cell waits" in capsys.readouterr().out:
                still_waiting.insert(0, code)
        for code in still_waiting:
            exec(code, names)
        assert "This cell waits" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("number", "plain", "functions"),
    [
        (2, tfdsvit.TFDSViT, ["cut", "block", "borrow", "signal", "answer"]),
        (3, sedem.SEDEM, ["agreement", "keep", "combine", "route"]),
    ],
)
def test_the_students_model_is_the_plain_one_and_runs_on_their_functions(
    number, plain, functions, capsys
):
    source, called = course.labs()[number], set()
    names, _ = started(source, capsys)
    solve(source, names)
    for name in functions:
        names[name] = lambda *given, name=name, f=names[name]: called.add(name) or f(*given)

    # Thresholds that make both grow whenever they can, and so at the same batches.
    config = {"buffer_size": 20, **({"gamma": 0.0} if number == 2 else {"beta": 1.0})}
    config |= names["SMALL"] | ({"check_every": 3} if number == 3 else {})
    torch.manual_seed(0)
    mine = names[f"My{plain.__name__}"]((1, 28, 28), 10, **config)
    book = plain((1, 28, 28), 10, **config)
    x, y = names["x_held"][:140], names["y_held"][:140]
    for batch in zip(x.split(10), y.split(10), strict=True):
        mine.observe(*batch)
        book.observe(*batch)
    book.load_state_dict(mine.state_dict())
    assert torch.equal(mine.predict(x), book.predict(x)) and called == set(functions)
    if number == 2:
        assert mine.signal(x) == pytest.approx(book.signal(x))
        torch.testing.assert_close(mine.submodels[-1](x), book.submodels[-1](x))
    else:
        for model in (mine, book):
            model.buffer_x, model.buffer_y = x[:10], y[:10]
            model.remember(x[10:], y[10:])
        assert sorted(mine.buffer_x.flatten(1).tolist()) == sorted(
            book.buffer_x.flatten(1).tolist()
        )
        assert mine.signal() == pytest.approx(book.signal())
        torch.testing.assert_close(mine.logits(x), book.logits(x))


def test_lab_4s_one_line_repeats_its_comparison(capsys):
    source = course.labs()[4]
    names, waiting = started(source, capsys)
    solve(source, names)
    for code in waiting[-2:]:
        exec(code, names)
    table = eval(re.search(r"tfcl\.compare\(.*", source.read_text("utf-8"))[0], names)
    means = names["scores"][["yours", "er, tuned"]].mean()
    assert table.accuracy.tolist() == pytest.approx(means.tolist())


@pytest.mark.parametrize("source", SOLVED, ids=lambda path: path.stem)
def test_a_lab_asks_for_what_it_says_is_marked(source):
    words = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    cells = notebooks.for_students(notebooks.written(source))
    text, hand_in = "\n".join(cell.source for cell in cells).split("## What to hand in")
    for part in ("Exercise", "Prediction", "Question"):
        numbers = [int(number) for number in re.findall(rf"\*\*{part} (\d+)\.", text)]
        assert numbers == list(range(1, len(numbers) + 1)) and len(numbers) >= 3
        assert f"The {words[len(numbers)]} {part.lower()}s" in hand_in
    scheme = (project.ROOT / "book" / "marking.md").read_text("utf-8")
    assert re.findall(r"^\| (\d) \|", hand_in, re.M) == re.findall(r"\((\d)\) \|", scheme)
