"""Run notebooks as a reader would who changes their numbers, and list every cell that raises.

In the visible cells, each seed becomes the next one, a list of seeds gets another length, and each
learning rate is ten times as large. A claim that no longer holds prints its note. The notebook and
its outputs are left in _build/reader, where its figures and computed prose can be read.
"""

import argparse
import ast
import copy
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tfcl_lite.claims import NOTE
from tfcl_lite.files import replacing
from tools import execute, notebooks, project

RATE = re.compile(r"(.*_)?(lr|learning_rate)|rate|adam|sgd")  # an optimiser may take it by position


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def named_values(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Each value that the code gives to a variable, a keyword, a key or a function, by its name."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr="make" | "run"), args=[_, _, value, *_]):
                yield "seed", value  # the package takes it third
            case (
                ast.keyword(arg=str(name), value=value)
                | ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                | ast.For(target=ast.Name(id=name), iter=value)
                | ast.comprehension(target=ast.Name(id=name), iter=value)
                | ast.Call(func=ast.Attribute(attr=name), args=[*_, value])
            ):
                yield name, value
            case ast.arguments(args=arguments, defaults=defaults):
                for argument, default in zip(arguments[::-1], defaults[::-1], strict=False):
                    yield argument.arg, default
            case ast.Dict(keys=keys, values=values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant):
                        yield str(key.value), value


def spoil_value(name: str, value: ast.expr) -> None:
    is_seed = name in ("seed", "seeds", "manual_seed")
    match value:
        case ast.Constant(value=float(rate)) if RATE.fullmatch(name):
            value.value = float(f"{10 * rate:g}")
        case ast.Constant(value=int(seed)) if is_seed:
            value.value = seed + 1
        case ast.Call(func=ast.Name(id="range"), args=[ast.Constant(int(n)) as count]) if is_seed:
            count.value = n - 1 if n > 2 else n + 1
        case ast.List(elts=items) | ast.Tuple(elts=items):
            if is_seed and len(items) > 2:
                items.pop()
            for item in items:
                spoil_value(name, item)


def spoil(source: str) -> tuple[str, list[str]]:
    """The code with other seeds and learning rates, and a line about each change."""
    tree, changes = ast.parse(source), []
    for name, value in named_values(tree):
        before = ast.unparse(value)
        spoil_value(name.lower(), value)
        if ast.unparse(value) != before:
            changes.append(f"{name}: {before} -> {ast.unparse(value)}")
    return (ast.unparse(tree) if changes else source), changes


def read_through(path: Path, twice: bool = False) -> Report:
    """Spoil a notebook and run it, with a chapter's folded answers last."""
    path = notebooks.source_of(path.resolve()).with_suffix(".ipynb")
    notebook, report = notebooks.as_notebook(notebooks.written(path)), Report()
    cells = []
    for cell in execute.in_running_order(path, notebook):
        if not notebooks.is_folded(cell):
            cell.source, changes = spoil(cell.source)
            report.changes += [f"{cell.id}, {change}" for change in changes]
        cells.append(cell)
        if twice:
            cells.append(NotebookNode(copy.deepcopy(cell), id=f"{cell.id}-again"))
    notebook.cells = cells

    try:
        execute.run(notebook, strict=False)
    except ValueError as error:  # from a widget, or a kernel that died
        report.errors.append(str(error))
    for cell in cells:
        report.notes += [f"{cell.id}: {statement}" for statement in broken_claims(cell)]
        for output in cell.outputs:
            if output.output_type == "error":
                traceback = execute.without_colours("\n".join(output.traceback))
                report.errors.append(f"{cell.id} raised:\n{traceback}")
    with replacing(project.BUILD / "reader" / path.name) as file:
        file.write(nbformat.writes(notebook).encode())
    return report


def broken_claims(cell: NotebookNode) -> list[str]:
    printed = "".join(output.get("text", "") for output in cell.outputs)
    return re.findall(re.escape(NOTE).replace(re.escape("{}"), "(.*)"), printed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    parser.add_argument("--twice", action="store_true", help="run every cell twice in a row")
    arguments, failed = parser.parse_args(), []
    for path in arguments.notebooks:
        report = read_through(path, arguments.twice)
        print(f"== {path}")
        for heading, lines in vars(report).items():
            print(f"{heading.capitalize()}: {len(lines)}", *lines, sep="\n  ", flush=True)
        if report.errors:
            failed.append(str(path))
    if failed:
        sys.exit(f"A reader would be stopped in {', '.join(failed)}.")


if __name__ == "__main__":
    main()
