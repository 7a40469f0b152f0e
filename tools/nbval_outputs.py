"""A pytest plugin that keeps the outputs of nbval's run, so that the book need not run it again.

nbval runs each .ipynb as a reader has it, and passes or fails each cell. A chapter's folded answers
follow in the same kernel. If all pass, the outputs go into the cache of tools/execute.py.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionComplete
from nbformat import NotebookNode
from nbformat.v4 import new_notebook
from nbval.kernel import CURRENT_ENV_KERNEL_NAME, RunningKernel
from nbval.plugin import IPyNbCell, IPyNbFile

from tools import execute, project
from tools.notebooks import as_notebook, is_shown_as_text, source_of, written


class RecordingKernel(RunningKernel):
    """Shows every message to nbclient too, which makes outputs of them as it does for the book."""

    def __init__(self, folder: str) -> None:
        self.cells: list[NotebookNode] = []  # those that have been run
        self.request = ""
        with patch.dict(os.environ, execute.kernel_environment(), clear=True):
            super().__init__(CURRENT_ENV_KERNEL_NAME, folder, execute.STARTUP_TIMEOUT)
        self.kc.iopub_channel.socket.rcvhwm = 0  # no limit: nbval reads only once a cell has ended
        self.client = NotebookClient(new_notebook())
        self.client.kc, self.client.nb.cells = self.kc, self.cells

    def execute_cell_input(self, cell_input: str, allow_stdin: bool | None = None) -> str:
        metadata = NotebookNode(execution=NotebookNode())
        self.cells.append(NotebookNode(source=cell_input, outputs=[], metadata=metadata))
        self.client.clear_before_next_output = False
        # Unlike nbval, keep a history. Without one, a final semicolon does not hide a cell's value.
        self.request = self.kc.execute(cell_input, allow_stdin=allow_stdin, stop_on_error=False)
        return self.request

    def get_message(self, stream: str, timeout: float | None = None) -> dict[str, Any]:
        message = getattr(self.kc, f"get_{stream}_msg")(timeout=timeout)
        if stream == "iopub" and message["parent_header"].get("msg_id") == self.request:
            with suppress(CellExecutionComplete):
                self.client.process_message(message, self.cells[-1], len(self.cells) - 1)
        return message


class Notebook(IPyNbFile):
    """nbval's tests of one file, run in an empty folder."""

    def collect(self) -> Iterator[pytest.Item]:
        cells = list(super().collect())
        yield from cells
        if self.path.parent == project.LABS or not source_of(self.path).exists():
            return  # the book shows no outputs of these
        self.for_book = as_notebook(written(self.path))
        answers = [cell for cell in self.for_book.cells if is_shown_as_text(self.path, cell)]
        for number, cell in enumerate(answers, len(cells)):
            yield IPyNbCell.from_parent(
                self, name=f"Answer {number}", cell_num=number, cell=cell, options=defaultdict(bool)
            )
        yield Outputs.from_parent(self, name="Outputs")

    def setup(self) -> None:
        self.fingerprint = execute.package_fingerprint()
        self.folder = tempfile.TemporaryDirectory()
        self.kernel = RecordingKernel(self.folder.name)
        self.failed = False

    def teardown(self) -> None:
        super().teardown()
        self.folder.cleanup()


class Outputs(pytest.Item):
    """A notebook's last test: its widgets and exercises are sound, and its outputs are kept."""

    def runtest(self) -> None:
        file = self.parent
        wanted, ran = execute.in_running_order(file.path, file.for_book), file.kernel.cells
        if file.failed or [cell.source for cell in ran] != [cell.source for cell in wanted]:
            pytest.skip(
                "not kept: a cell failed or was left out, or the .ipynb is not its source's"
            )
        for cell, result in zip(wanted, ran, strict=True):
            cell.outputs, cell.execution_count = result.outputs, result.execution_count
            cell.metadata.execution = result.metadata.execution
        execute.check_widgets(file.kernel.client)
        execute.check_exercises(file.for_book)
        execute.store(file.path, file.for_book, file.fingerprint, execute.CACHE)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}::{self.name}"


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list, list]:
    found = yield
    return [
        Notebook.from_parent(parent, path=file_path) if isinstance(file, IPyNbFile) else file
        for file in found
    ]


def pytest_exception_interact(node: pytest.Item | pytest.Collector) -> None:
    if isinstance(node.parent, Notebook):
        node.parent.failed = True
