"""Figures for notebooks and for the book. Training never imports this subpackage."""

from tfcl_lite.figures.download import offer_file
from tfcl_lite.figures.slider import slider
from tfcl_lite.figures.style import plain, show, styled, subplots, task_colour, to_numpy, use_style

__all__ = [
    "offer_file",
    "plain",
    "show",
    "slider",
    "styled",
    "subplots",
    "task_colour",
    "to_numpy",
    "use_style",
]
