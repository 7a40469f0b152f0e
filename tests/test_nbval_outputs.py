"""nbval's run gives the book the outputs that its own run would, and only if every cell passed."""

import pytest

from tools import execute, notebooks

pytest_plugins = ["pytester"]

CHAPTER = """\
# %% [markdown]
# # Title
#
# <details><summary>Hint</summary>Add.</details>

# %% tags=["check"]
def check(verdict):
    display({"text/plain": verdict}, metadata={"tfcl_verdict": verdict}, raw=True)

# %% tags=["blank"]
check("blank")

# %% tags=["mistake"]
check("wrong")

# %% tags=["solution"]
solved = True
check("correct")

# %%
"""
DISPLAYS = """\
import os
from IPython.display import clear_output

print("cleared")
clear_output()
print(os.listdir(), flush=True)
display("old", display_id=True).update("new")
print("after", flush=True)
"hidden";

# %%
6 * 7
"""


@pytest.fixture
def nbval(pytester, monkeypatch):
    """Write a chapter that ends with some code, and give it to nbval."""
    monkeypatch.setattr(execute, "CACHE", pytester.path / "cache")

    def run(code, edit=lambda text: text):
        source, path = pytester.path / "chapter.py", pytester.path / "chapter.ipynb"
        source.write_text(CHAPTER + code)
        path.write_text(edit(notebooks.as_ipynb(path)))
        return path, pytester.runpytest_inprocess("--nbval-lax", "-p", "tools.nbval_outputs", path)

    return run


def outputs(notebook):
    return [(cell.execution_count, cell.outputs) for cell in execute.code_cells(notebook)]


def test_the_book_reuses_the_outputs_and_they_are_its_own(nbval, tmp_path, monkeypatch):
    path, result = nbval(DISPLAYS)
    result.assert_outcomes(passed=8)
    fingerprint = execute.package_fingerprint()
    own = execute.executed(path, fingerprint, tmp_path / "empty")
    monkeypatch.setattr(execute, "run", lambda notebook: pytest.fail("it was run again"))
    assert outputs(execute.executed(path, fingerprint, execute.CACHE)) == outputs(own)
    assert [len(shown) for _, shown in outputs(own)] == [0, 0, 1, 1, 1, 3, 1]


def test_nothing_is_kept_if_a_cell_needs_the_solution_that_a_reader_lacks(nbval):
    _, result = nbval("solved")
    result.assert_outcomes(passed=5, failed=1, skipped=1)
    assert "NameError" in result.stdout.str() and not execute.CACHE.exists()


def test_nothing_is_kept_of_an_edited_notebook(nbval):
    _, result = nbval("6 * 7", edit=lambda text: text.replace("6 * 7", "6 * 8"))
    result.assert_outcomes(passed=6, skipped=1)
    assert not execute.CACHE.exists()


def test_a_wrong_verdict_fails(nbval):
    _, result = nbval("check('correct')")
    result.assert_outcomes(passed=6, failed=1)
    assert "must call its check" in result.stdout.str() and not execute.CACHE.exists()


def test_no_output_of_a_talkative_cell_is_lost(nbval):
    path, _ = nbval("for number in range(4000):\n    display(str(number) * 1000)")
    assert len(execute.read(execute.CACHE / path.name).cells[-1].outputs) == 4000
