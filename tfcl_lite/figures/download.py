"""A link that saves a module's source, in a notebook, on Colab and in the built book."""

import base64
import html
from pathlib import Path
from types import ModuleType

from IPython.display import display


def offer_file(module: ModuleType) -> None:
    """Display a link that downloads the module's file. The link itself holds the text."""
    path = Path(module.__file__ or "")
    source = path.read_bytes()
    address = f"data:text/x-python;base64,{base64.b64encode(source).decode()}"
    name, lines = html.escape(path.name), len(source.splitlines())
    link = f'<p><a download="{name}" href="{address}">Download {name}</a> ({lines} lines)</p>'
    display({"text/html": link, "text/plain": f"{module.__name__}, {lines} lines"}, raw=True)
