"""Imitate Colab: its Python and versions, an uploaded wheel, a lost runtime, each notebook."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from tools import execute, lost_runtime, notebooks, project
from tools.wheel import build_wheel

VERSIONS = Path(__file__).with_name("colab-versions.txt")


def pip(python: str, *arguments: str) -> str:
    # -I keeps the checkout, and the metadata of its editable install, off the path.
    command = [python, "-I", "-m", "pip", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def installed(python: str) -> dict[str, str]:
    packages = json.loads(pip(python, "list", "--format=json"))
    return {package["name"].lower().replace("_", "-"): package["version"] for package in packages}


def require_unchanged(wanted: dict[str, str], found: dict[str, str], fault: str) -> None:
    changes = [
        f"{name} is {found.get(name, 'missing')}, not {version}"
        for name, version in wanted.items()
        if found.get(name) != version
    ]
    if changes:
        raise ValueError(f"{fault}: {'; '.join(changes)}")


def install_as_a_reader_would(python: str, wheel: Path) -> None:
    """Run the set-up cell twice beside a fresh wheel; it must change no installed version."""
    pip(python, "uninstall", "--yes", "tfcl-lite")
    before = installed(python)
    lines = VERSIONS.read_text("utf-8").splitlines()
    colab = dict(line.split("==") for line in lines if not line.startswith("#"))
    require_unchanged(colab, before, "the environment differs from Colab's")
    setup = notebooks.SETUP.format(address=project.address())
    sources = [
        "import sys\nassert sys.version_info[:2] == (3, 13), 'Colab has Python 3.13'",
        setup,
        setup,
        "import tfcl_lite\nassert tfcl_lite.__file__.startswith(sys.prefix), tfcl_lite.__file__",
    ]
    notebook = new_notebook(cells=[new_code_cell(source) for source in sources])
    execute.run(notebook, python, beside=[wheel])
    after = installed(python)
    require_unchanged(before, after, "installing the wheel changed a version")
    print(f"The set-up cell added {', '.join(sorted(after.keys() - before))} and changed nothing.")


def lose_a_runtime(python: str, wheel: Path, drive: Path) -> None:
    """Kill chapter 14 in mid-run. With nothing left but Drive, "Run all" must carry on."""
    drive.mkdir()
    pip(python, "uninstall", "--yes", "tfcl-lite")
    try:
        execute.run(lost_runtime.first(drive), python, beside=[wheel])
    except ValueError as error:
        if "Kernel died" not in str(error):
            raise
    pip(python, "uninstall", "--yes", "tfcl-lite")
    second = lost_runtime.second(drive)
    execute.run(second, python)
    print(second.cells[-1].outputs[-1].text, end="")


def run_alone(path: Path, python: str) -> NotebookNode:
    notebook = execute.read(path)
    execute.run(notebook, python)
    execute.check_exercises(notebook)
    return notebook


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the interpreter that has Colab's versions")
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: every notebook")
    arguments = parser.parse_args()
    python = str(arguments.python.absolute())
    paths = [path.resolve().with_suffix(".ipynb") for path in arguments.notebooks]
    try:
        with tempfile.TemporaryDirectory() as folder:
            wheel = build_wheel(Path(folder))
            wheel = wheel.rename(wheel.with_stem(f"{wheel.stem} (1)"))  # as if uploaded twice
            install_as_a_reader_would(python, wheel)
            lose_a_runtime(python, wheel, Path(folder, "drive"))
        execute.for_each(
            paths or project.notebook_files(".ipynb"), partial(run_alone, python=python)
        )
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
