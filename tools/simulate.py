"""Run notebooks as if on an NVIDIA GPU, and list every cell that fails.

The card is the simulated one of tests/simulated.py. It computes on the CPU, and refuses what a GPU
refuses. A cell that takes too long is interrupted, and the later cells still run.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from tools import execute, notebooks, project

PLUG_IN = f"""\
import sys
sys.path.append({str(project.ROOT)!r})
from tests.simulated import simulated_nvidia as _simulated_nvidia
_card = _simulated_nvidia()
_simulation = _card.__enter__()"""
COUNT = "print(_simulation.operations)"


def run_on_card(cells: list[NotebookNode], seconds: int) -> tuple[list[str], int]:
    """What went wrong in these code cells, and the number of operations that the card did."""
    count = new_code_cell(COUNT)
    notebook = new_notebook()
    notebook.cells = [new_code_cell(PLUG_IN), *cells, count]
    client = execute.new_client(
        notebook,
        sys.executable,
        timeout_func=lambda cell: execute.STARTUP_TIMEOUT if cell.source == PLUG_IN else seconds,
        interrupt_on_timeout=True,
        allow_errors=True,
    )
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        # The features that it computes must not be cached as those of a real card.
        environment = execute.kernel_environment() | {"TFCL_FEATURES": folder}
        try:
            client.execute(cwd=folder, env=environment, cleanup_kc=True)
            execute.check_widgets(client)
        except (DeadKernelError, ValueError) as error:
            failures.append(str(error))
    for cell in notebook.cells:
        for error in (output for output in cell.outputs if output.output_type == "error"):
            if error.ename == "KeyboardInterrupt":
                fault = f"It was interrupted after {seconds} s."
            else:
                fault = execute.without_colours("\n".join(error.traceback))
            failures.append(f"{cell.id}, which begins {cell.source.splitlines()[0]!r}:\n{fault}")
    printed = "".join(output.get("text", "") for output in count.outputs)
    return failures, int(printed.split()[-1]) if printed else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    parser.add_argument("--seconds", type=int, default=execute.CELL_TIMEOUT, help="for each cell")
    arguments, failed = parser.parse_args(), []
    for given in arguments.notebooks:
        path = notebooks.source_of(given.resolve()).with_suffix(".ipynb")
        cells = execute.in_running_order(path, notebooks.as_notebook(notebooks.written(path)))
        started = time.monotonic()
        failures, operations = run_on_card(cells, arguments.seconds)
        print(*failures, sep="\n\n", end="\n\n" if failures else "")
        print(
            f"{given}: {len(failures)} failures in {len(cells)} cells, {operations:,} operations "
            f"on the card, {time.monotonic() - started:.0f} s",
            flush=True,
        )
        if failures:
            failed.append(str(given))
    if failed:
        sys.exit(f"Cells failed on the simulated card in {', '.join(failed)}.")


if __name__ == "__main__":
    main()
