"""Run notebooks, each alone in an empty folder, and prove their exercises in the same run."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import nbformat
from joblib import Parallel, cpu_count, delayed
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from tfcl_lite.files import replacing
from tools import project
from tools.notebooks import as_notebook, is_shown_as_text, tags, written

CACHE = project.BUILD / "executed"
CELL_TIMEOUT = 900  # seconds
STARTUP_TIMEOUT = 180
VERDICTS = {"mistake": "wrong", "solution": "correct"}  # by cell tag


def read(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def in_running_order(path: Path, notebook: NotebookNode) -> list[NotebookNode]:
    """The code cells that a reader's "Run all" runs, and then a chapter's folded answers."""
    return sorted(code_cells(notebook), key=lambda cell: is_shown_as_text(path, cell))


def kernel_environment(strict: bool = True) -> dict[str, str]:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    environment["TFCL_STRICT"] = "1" if strict else ""  # whether a broken claim is an error
    environment["CUDA_VISIBLE_DEVICES"] = ""  # with a card, several chapters start full runs
    environment.pop("MPLBACKEND", None)
    environment["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or Colab's older kernel prints a warning
    return environment


def new_client(notebook: NotebookNode, python: str, **options: Any) -> NotebookClient:
    """A client that runs the notebook in a quiet kernel of that interpreter."""
    manager = AsyncKernelManager(kernel_name="python3")
    manager.kernel_spec.argv = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    return NotebookClient(
        notebook,
        km=manager,
        startup_timeout=STARTUP_TIMEOUT,
        extra_arguments=["--log-level=CRITICAL"],
        **options,
    )


def run(
    notebook: NotebookNode,
    python: str = sys.executable,
    beside: Iterable[Path] = (),
    strict: bool = True,
) -> None:
    """Fill in a notebook's outputs, on one thread, with only the files `beside` in its folder.

    Unless it is `strict`, the run is a reader's: a broken claim only prints a note, and a cell
    that raises keeps the error among its outputs while the later cells go on.
    """
    client = new_client(notebook, python, timeout=CELL_TIMEOUT, allow_errors=not strict)
    with tempfile.TemporaryDirectory() as folder:
        for path in beside:
            shutil.copy(path, folder)
        try:
            client.execute(cwd=folder, env=kernel_environment(strict), cleanup_kc=True)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise ValueError(without_colours(str(error))) from None
    notebook.metadata.pop("widgets", None)
    check_widgets(client)


def without_colours(traceback: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", traceback)


def check_widgets(client: NotebookClient) -> None:
    """An Output widget, as in `interact`, keeps its callback's exception to itself."""
    for widget in client.widget_state.values():
        for output in widget.get("outputs", []):
            if output["output_type"] == "error":
                raise ValueError(f"a widget raised {output['ename']}: {output['evalue']}")


def check_exercises(notebook: NotebookNode) -> None:
    """Require that each check rejected the mistakes, and accepted the solution.

    A blank may hold a reader's answer, so it is for the tests to require that it does not.
    """
    for cell in code_cells(notebook):
        if "blank" in tags(cell):
            continue
        said = [output for output in cell.outputs if "tfcl_verdict" in output.get("metadata", {})]
        verdicts = [output.metadata.tfcl_verdict for output in said]
        wanted = [VERDICTS[tag] for tag in tags(cell) if tag in VERDICTS]
        if verdicts != wanted:
            messages = " ".join(output.data["text/plain"] for output in said)
            raise ValueError(
                f"a cell tagged {tags(cell)} must call its check and get the verdict {wanted}, "
                f"but got {verdicts}. {messages}\n{cell.source}"
            )


def package_fingerprint(package: Path = project.ROOT / "tfcl_lite") -> str:
    """Changes with the package's code, its recorded results and the pinned versions."""
    digest = hashlib.sha256((project.ROOT / "requirements.txt").read_bytes())
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(package).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


def executed(path: Path, fingerprint: str | None, cache: Path = CACHE) -> NotebookNode:
    """The source with outputs: the cached ones, if its code and the fingerprint are unchanged.

    A fingerprint of `None` accepts outputs from any version of the package.
    """
    notebook = as_notebook(written(path))
    stored = cache / path.name
    previous = read(stored) if stored.exists() else None
    if (
        previous
        and fingerprint in (None, previous.metadata.fingerprint)
        and [c.source for c in code_cells(previous)] == [c.source for c in code_cells(notebook)]
    ):
        for cell, earlier in zip(code_cells(notebook), code_cells(previous), strict=True):
            cell.outputs, cell.execution_count = earlier.outputs, earlier.execution_count
    else:
        run(NotebookNode(notebook, cells=in_running_order(path, notebook)))
        store(path, notebook, fingerprint, cache)
    check_exercises(notebook)
    return notebook


def store(path: Path, notebook: NotebookNode, fingerprint: str | None, cache: Path) -> None:
    """Keep the outputs of a run that began when the package had this fingerprint."""
    notebook.metadata.fingerprint = fingerprint
    with replacing(cache / path.name) as file:
        file.write(nbformat.writes(notebook).encode())


def for_each(paths: list[Path], job: Callable[[Path], NotebookNode]) -> dict[Path, NotebookNode]:
    """Do a job for every notebook, one for each core at a time, and report all that fail."""
    workers = max(1, min(cpu_count(), len(paths), 4))
    parallel = Parallel(workers, batch_size=1, return_as="generator_unordered")
    done, failures = {}, []
    for path, result, seconds in parallel(delayed(_attempt)(job, path) for path in paths):
        name = os.path.relpath(path, project.ROOT)
        if isinstance(result, str):
            failures.append(f"{name}: {result}")
        else:
            done[path] = result
        print(f"{'ok' if path in done else 'FAILED':6} {seconds:4.0f} s  {name}", flush=True)
    if failures:
        raise ValueError("\n\n".join(failures))
    return done


def _attempt(
    job: Callable[[Path], NotebookNode], path: Path
) -> tuple[Path, NotebookNode | str, float]:
    start = time.monotonic()
    try:
        result = job(path)
    except ValueError as error:
        result = str(error)
    return path, result, time.monotonic() - start
