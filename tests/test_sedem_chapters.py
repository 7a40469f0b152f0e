"""Chapters 7 to 9 train models that are the plain SEDEM, and that follow a reader's edits."""

import ast
import math
import sys
from types import ModuleType
from unittest.mock import Mock

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from tfcl_lite.plain import sedem
from tools import notebooks, project

SMALL = {"features": 8, "buffer_size": 20, "beta": 1.0}  # it grows whenever the buffer is full
MODELS = {
    "07_disagreement": lambda cells: cells.NotebookSEDEM(**SMALL),
    "08_keep_and_reuse": lambda cells: cells.KeepingAndReusing((1, 28, 28), 10, **SMALL),
    "09_selector": lambda cells: cells.SEDEM((1, 28, 28), 10, **SMALL),
}


@pytest.fixture
def definitions(monkeypatch):
    def of(chapter):
        """A chapter's imports, functions and classes, without its experiments."""
        module = ModuleType(chapter)
        monkeypatch.setitem(sys.modules, chapter, module)
        for cell in notebooks.written(project.NOTEBOOKS / f"{chapter}.py"):
            if cell.cell_type == "code" and not notebooks.is_folded(cell):
                tree = ast.parse(cell.source)
                kinds = ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef
                tree.body = [node for node in tree.body if isinstance(node, kinds)]
                exec(compile(tree, chapter, "exec"), vars(module))
        return module

    return of


def trained(build):
    """The model after 75 random images, in batches that overfill its buffer."""
    torch.manual_seed(0)
    x, y = torch.rand(5, 15, 1, 28, 28), torch.randint(10, (5, 15))
    model = build()
    for batch in zip(x, y, strict=True):
        model.observe(*batch)
    return model


@pytest.mark.parametrize("chapter", ["07_disagreement", "09_selector"])
def test_a_chapters_model_learns_what_the_plain_file_does(chapter, definitions):
    ours = trained(lambda: MODELS[chapter](definitions(chapter)))
    plain = trained(lambda: sedem.SEDEM((1, 28, 28), 10, **SMALL))
    assert ours.signals == plain.signals and ours.births == plain.births == [1, 3]
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def test_chapter_8_keeps_the_same_images_and_trains_its_own_classifier(definitions):
    cells = definitions("08_keep_and_reuse")
    ours = trained(lambda: cells.Keeping((1, 28, 28), 10, **SMALL))
    plain = trained(lambda: sedem.SEDEM((1, 28, 28), 10, **SMALL))
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    classifier = trained(lambda: MODELS["08_keep_and_reuse"](cells)).experts[2].classifier
    assert type(classifier) is cells.Classifier and classifier.mask_logits.abs().min() > 0


@pytest.mark.parametrize(
    ("chapter", "names"),
    [
        ("07_disagreement", "Config Extractor agreement"),
        ("08_keep_and_reuse", "novelty Classifier"),
        ("09_selector", "two_layers VAE Expert descend"),
    ],
)
def test_the_model_calls_a_definition_that_was_run_again(chapter, names, definitions):
    cells = definitions(chapter)
    for name in names.split():
        setattr(cells, name, Mock(wraps=getattr(cells, name)))
    trained(lambda: MODELS[chapter](cells))
    assert [name for name in names.split() if not getattr(cells, name).called] == []


def test_the_vae_returns_the_elbo_of_a_gaussian_decoder_without_its_constant():
    torch.manual_seed(0)
    vae, z = sedem.VAE(sedem.Config((1,), 2, features=8)).eval(), torch.randn(5, 8)
    mean, log_variance = vae.encoder(z).chunk(2, dim=1)
    rebuilt = Normal(vae.decoder(mean), math.sqrt(0.5)).log_prob(z).sum(dim=1)
    divergence = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).sum(dim=1)
    torch.testing.assert_close(vae(z) - 8 / 2 * math.log(math.pi), rebuilt - divergence)
