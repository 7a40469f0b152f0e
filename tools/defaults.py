"""Defaults for the reference pages, read from the package."""

import inspect
import pkgutil
from dataclasses import asdict
from typing import Any

from tfcl_lite import streams
from tfcl_lite.data import Spec
from tfcl_lite.data.profiles import PROFILES
from tfcl_lite.methods.registry import resolve_settings
from tfcl_lite.results.report import markdown
from tools.pages import SPECS, defaults


def value(method: str, name: str) -> str:
    """One default, for a sentence. It must be the same on every data set."""
    found = {getattr(resolve_settings(method, spec), name) for spec in SPECS}
    if len(found) > 1:
        raise ValueError(f"{method}'s {name} depends on the data, so it needs a table: {found}")
    return f"`{name}={found.pop()!r}`"


def changes(method: str, budget: str = "default") -> str:
    """The settings in which a budget, or a `-plus` form, differs from the plain method."""

    def settings(method: str, spec: Spec, budget: str) -> dict[str, Any]:
        return asdict(resolve_settings(method, spec, {"budget": budget}))

    asked = "plain" if method.endswith("-plus") and budget == "default" else budget  # no committee
    ours = [settings(method, spec, asked) for spec in SPECS]
    plain = [settings(method.removesuffix("-plus"), spec, "plain") for spec in SPECS]
    rows = [
        [f"`{name}`", *(str(values[name]) for values in ours)]
        for name in plain[0]
        if name != "budget" and any(a[name] != b[name] for a, b in zip(ours, plain, strict=True))
    ]
    title = f"`{method}`" + ("" if budget == "default" else f", `{budget}`")
    return markdown([title, *(spec.name for spec in SPECS)], rows)


def own(method: str) -> str:
    """Every default of a baseline that `er` does not share. Those that vary get a table."""
    ours, er = ([asdict(resolve_settings(m, spec)) for spec in SPECS] for m in (method, "er"))
    columns = {name: [values[name] for values in ours] for name in ours[0]}
    names = [name for name in columns if columns[name] != [values.get(name) for values in er]]
    varying = [name for name in names if len(set(columns[name])) > 1]
    fixed = ", ".join(value(method, name) for name in names if name not in varying)
    sentence = f"**Defaults:** {fixed}." if fixed else ""
    table = defaults(method, " ".join(varying)) if varying else ""
    return f"{sentence}\n\n{table}".strip()


def argument(function: str, name: str) -> str:
    """The default of one argument of a function in the package, such as "cli.run"."""
    parameters = inspect.signature(pkgutil.resolve_name(f"tfcl_lite.{function}")).parameters
    return f"`{parameters[name].default}`"


def stream(kind: str) -> str:
    """The defaults of the options that this kind of stream has beyond the split stream's."""
    ours, split = (inspect.getfullargspec(streams._KINDS[k]) for k in (kind, "split"))
    names = [name for name in ours.kwonlyargs if name not in split.kwonlyargs]
    return ", ".join(f"`{name}={ours.kwonlydefaults[name]}`" for name in names)


def profile(name: str) -> str:
    """Three cells of a table: a profile's name, its buffer, and whether it mirrors."""
    found = PROFILES[name]
    return f"`{name}` | {found.buffer_size:,} | {'yes' if found.mirror else 'no'}"
