"""Write everything that follows from the notebooks' .py sources.

That is the set-up cell, the titles of folded cells, the .ipynb files and the students' labs.
An .ipynb that someone has edited is never overwritten; see tools/edits.py.
"""

import argparse
import copy
import hashlib
import re
import subprocess
import sys
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tools import links, project

SETUP = """\
# @title Set-up: install tfcl_lite if it is missing
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from glob import glob

REPOSITORY = "{address}"
if importlib.util.find_spec("tfcl_lite") is None:
    wheels = sorted(glob("tfcl_lite-*-any*.whl"), key=os.path.getmtime)
    if not wheels and not REPOSITORY:
        raise OSError("Upload tfcl_lite-*-any.whl (in the book's download menu) first.")
    source = f"git+{{REPOSITORY}}"
    if wheels:  # a second upload is called "...-any (1).whl", a name that pip refuses
        name = wheels[-1].partition("-any")[0] + "-any.whl"
        source = shutil.copyfile(wheels[-1], os.path.join(tempfile.mkdtemp(), name))
    command = [sys.executable, "-m", "pip", "install", "--quiet", source]
    pip = subprocess.run(command, capture_output=True, text=True)
    if pip.returncode:
        raise OSError(f"Could not install {{source}}:\\n{{pip.stderr}}")
    importlib.invalidate_caches()"""

NAME_THE_DEVICE = """

import torch

if torch.cuda.is_available():
    print("Device:", torch.cuda.get_device_name())
else:
    print("Device: CPU. For a GPU in Colab, choose Runtime, Change runtime type.")"""

# The tags that fold a cell's code, each with the title it gets if the author gives none.
FOLDED = {
    "setup": "Set-up",
    "hide-input": "Code for the figure",
    "hide-cell": "Supporting code",
    "remove-input": "Code for the text below",
    "check": "The self-check",
    "mistake": "A plausible mistake, and what the check says",
    "solution": "Solution",
}
TAGS = {*FOLDED, "blank", "answer", "panel", "gpu", "before-setup"}
TAGS |= {"remove-cell", "remove-output"}
TITLE = "# @title "  # Colab shows this line in place of folded code
STAMP = "tfcl_cells"  # in an .ipynb's metadata: the digest of its cells as they were generated
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
COLAB_GPU = {"accelerator": "GPU", "colab": {"gpuType": "T4"}}


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def is_folded(cell: NotebookNode) -> bool:
    return cell.cell_type == "code" and not FOLDED.keys().isdisjoint(tags(cell))


def wants_gpu(cells: list[NotebookNode]) -> bool:
    return any("gpu" in tags(cell) for cell in cells)


def check_structure(cells: list[NotebookNode]) -> None:
    """Require a title, known tags, no link in code, and every part of every coding exercise."""
    if not cells or cells[0].cell_type != "markdown" or not cells[0].source.startswith("# "):
        raise ValueError("the first cell must be Markdown that starts with '# Title'")
    parts = []
    for cell in cells:
        if unknown := set(tags(cell)) - TAGS:
            raise ValueError(f"unknown tag {unknown.pop()!r}; the tags are {sorted(TAGS)}")
        if cell.cell_type == "code" and (link := links.WITHIN_THE_BOOK.search(cell.source)):
            raise ValueError(f"{link[0]} would be dead on Colab; move it to a Markdown cell")
        if cell.cell_type == "markdown" and "<summary>Hint" in cell.source:
            parts.append("hint")
        parts += [tag for tag in tags(cell) if tag in ("check", "blank", "mistake", "solution")]
    order = "".join(f"{part} " for part in parts)
    exercise = r"(hint )+check (hint )*blank |check (hint )+blank |check blank (hint )+"
    if not re.fullmatch(rf"((hint )*({exercise})(hint )*(mistake )+solution )*(hint )*", order):
        raise ValueError(
            "a coding exercise needs a hint, then cells tagged check, blank, mistake and "
            f"solution, in that order; found: {order.strip()}"
        )


def completed(cells: list[NotebookNode]) -> list[NotebookNode]:
    """The cells with today's set-up cell after the title, and a title on all folded code."""
    setup = new_code_cell(SETUP.format(address=project.address()), metadata={"tags": ["setup"]})
    if wants_gpu(cells):
        setup.source += NAME_THE_DEVICE
        setup.metadata.tags.append("gpu")
    cells = [cell for cell in cells if "setup" not in tags(cell)]
    check_structure(cells)
    for cell in filter(is_folded, cells):
        if not cell.source.startswith(TITLE):
            title = next(FOLDED[tag] for tag in tags(cell) if tag in FOLDED)
            cell.source = f"{TITLE}{title}\n{cell.source}"
    place = 1 + max((i for i, cell in enumerate(cells) if "before-setup" in tags(cell)), default=0)
    return [*cells[:place], setup, *cells[place:]]


def for_students(cells: list[NotebookNode]) -> list[NotebookNode]:
    """A lab without its solutions, mistakes and answers."""
    title = re.sub(r" \(solutions\)$", "", cells[0].source, count=1, flags=re.MULTILINE)
    secret = {"solution", "mistake", "answer"}
    return [new_markdown_cell(title), *(c for c in cells[1:] if secret.isdisjoint(tags(c)))]


def read_cells(text: str) -> list[NotebookNode]:
    return jupytext.reads(text, "py:percent").cells


def as_script(cells: list[NotebookNode], path: Path) -> str:
    filters = {"notebook_metadata_filter": "-all", "cell_metadata_filter": "tags,-all"}
    text = jupytext.writes(new_notebook(cells=cells, metadata={"jupytext": filters}), "py:percent")
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(path)]
    ruff = subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", cwd=project.ROOT
    )
    if ruff.returncode:
        raise ValueError(ruff.stderr.strip())
    return ruff.stdout


def source_of(path: Path) -> Path:
    folder = project.LABS / "solutions" if path.parent == project.LABS else path.parent
    return (folder / path.name).with_suffix(".py")


def written(path: Path) -> list[NotebookNode]:
    """The cells of the notebook at `path`, from its .py source."""
    source = source_of(path)
    try:
        cells = completed(read_cells(source.read_text("utf-8-sig")))
    except ValueError as error:
        raise ValueError(f"{source.name}: {error}") from None
    return for_students(cells) if path.parent == project.LABS else cells


def is_shown_as_text(path: Path, cell: NotebookNode) -> bool:
    return path.parent.name != "solutions" and bool({"mistake", "solution"} & set(tags(cell)))


def for_readers(path: Path, cells: list[NotebookNode]) -> list[NotebookNode]:
    """The cells as an .ipynb has them: with no links to other files, and a chapter's solutions as
    folded text, so that "Run all" neither prints their verdicts nor replaces the reader's work."""
    shown = []
    for cell in copy.deepcopy(cells):
        if cell.cell_type == "markdown":
            cell.source = links.as_plain_text(cell.source)
        elif is_shown_as_text(path, cell):
            title = "Solution" if "solution" in tags(cell) else "A plausible mistake"
            code = "```python\n" + cell.source.partition("\n")[2].strip() + "\n```"
            cell = new_markdown_cell(f"<details><summary>{title}</summary>\n\n{code}\n\n</details>")
        shown.append(cell)
    return shown


def as_notebook(cells: list[NotebookNode]) -> NotebookNode:
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
        cell.metadata = {"tags": tags(cell)} if tags(cell) else {}
        if is_folded(cell):
            cell.metadata.update(cellView="form", jupyter={"source_hidden": True})
    metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    if wants_gpu(cells):
        metadata |= COLAB_GPU
    return new_notebook(cells=cells, metadata=metadata)


def content(cell: NotebookNode) -> str:
    """All that a person can write into a cell."""
    return repr((cell.cell_type, cell.source, tags(cell), cell.get("attachments") or None))


def digest(cells: list[NotebookNode]) -> str:
    filled = "".join(content(cell) for cell in cells if cell.source.strip())
    return hashlib.sha256(filled.encode()).hexdigest()[:16]


def as_ipynb(path: Path) -> str:
    """What the .ipynb at `path` should hold: no outputs, and the same bytes every time."""
    notebook = as_notebook(for_readers(path, written(path)))
    notebook.metadata[STAMP] = digest(notebook.cells)
    return nbformat.writes(notebook) + "\n"


def is_edited(path: Path) -> bool:
    """Whether an .ipynb holds anything that did not come from its source, then or now."""
    notebook = nbformat.read(path, as_version=4)
    generated = notebook.metadata.get(STAMP), digest(for_readers(path, written(path)))
    return digest(notebook.cells) not in generated


def formatted(source: Path) -> str:
    cells = written(source)
    try:
        return as_script(cells, source)
    except ValueError as error:
        raise ValueError(f"{source.name}: {error}") from None


def made_from(source: Path) -> list[Path]:
    """A source's .ipynb, and for a lab the students' too."""
    own = source.with_suffix(".ipynb")
    return [own, project.LABS / own.name] if source.parent.name == "solutions" else [own]


def sources() -> list[Path]:
    """The notebooks that authors write: chapters and lab solutions."""
    return project.notebook_files(".py")


def write(path: Path, text: str) -> None:
    if not path.exists() or path.read_text("utf-8") != text:
        path.write_text(text, "utf-8", newline="\n")
        print(f"Wrote {path}")


def sync(source: Path) -> None:
    source = source_of(source.resolve())
    write(source, formatted(source))
    for path in made_from(source):
        if path.exists() and is_edited(path):
            raise ValueError(
                f"{path} has edits, so it was left alone. Rename or delete it to get a fresh one, "
                f"or put its edits into {source.name} with `python -m tools.edits {path}`."
            )
        write(path, as_ipynb(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="default: every notebook")
    faults = []
    for source in parser.parse_args().sources or sources():
        try:
            sync(source)
        except (OSError, ValueError) as error:
            faults.append(str(error))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
