"""Markdown for the teaching guide, taken from the chapters and labs that there are."""

import re
from pathlib import Path

from tfcl_lite.results.report import markdown
from tools import notebooks, project


def labs() -> dict[int, Path]:
    """The source of each lab, by its number."""
    sources = (project.LABS / "solutions").glob("lab*.py")
    return dict(sorted((int(re.search(r"\d+", path.stem)[0]), path) for path in sources))


def title(source: Path) -> str:
    """A notebook's title, without its number."""
    heading = notebooks.written(source)[0].source.splitlines()[0]
    return re.sub(r"^# (Lab )?\d+[.:] | \(solutions\)$", "", heading)


def chapters(*numbers: int) -> str:
    """Links to these chapters, one on each line of a table's cell."""
    sources = {int(path.name[:2]): path for path in project.NOTEBOOKS.glob("[0-9]*.py")}
    found = [(number, sources[number]) for number in numbers]
    return "<br>".join(f"[{n}\\. {title(p)}](../notebooks/{p.stem}.ipynb)" for n, p in found)


def lab(number: int) -> str:
    source = labs()[number]
    return f"[Lab {number}: {title(source)}](../notebooks/labs/{source.stem}.ipynb)"


def solutions() -> str:
    links = (f"[lab {n}](../notebooks/labs/solutions/{p.stem}.ipynb)" for n, p in labs().items())
    return ", ".join(links)


def parts_of_labs() -> str:
    """How many checked exercises, predictions and written questions each lab has."""
    rows = []
    for number, source in labs().items():
        text = "\n".join(cell.source for cell in notebooks.for_students(notebooks.written(source)))
        parts = ("Exercise", "Prediction", "Question")
        rows.append([lab(number), *(str(len(re.findall(rf"\*\*{p} \d", text))) for p in parts)])
    return markdown(["Lab", "Exercises", "Predictions", "Written questions"], rows)
