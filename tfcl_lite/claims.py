"""Checks of what a chapter's text says, which stop the book's build but never stop a reader."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from IPython import get_ipython

__all__ = ["claim"]

NOTE = "Note: the text describes the original settings. With yours, this no longer holds: {}."


@contextmanager
def claim(statement: str) -> Iterator[None]:
    """Check a statement of the text, with the asserts in the block::

        with claim("replay beats fine-tuning by ten points"):
            assert replay > finetune + 10

    Under nbval and in the build, a failure is an error. In a reader's kernel it ends the block,
    and a note is printed after the cell's other outputs. So define nothing in the block that a
    later line needs.
    """
    try:
        yield
    except Exception as error:  # such as an IndexError, if the model grew less than it used to
        if is_strict():
            error.add_note(f"The text says that {statement}.")
            raise
        print_after_cell(NOTE.format(statement))


def is_strict() -> bool:
    under_nbval = ".ipynb::" in os.environ.get("PYTEST_CURRENT_TEST", "")
    return under_nbval or bool(os.environ.get("TFCL_STRICT"))


def print_after_cell(text: str) -> None:
    shell = get_ipython()
    if shell is None:
        print(text)
        return

    def print_once(result: object) -> None:
        shell.events.unregister("post_run_cell", print_once)
        print(text)

    shell.events.register("post_run_cell", print_once)
