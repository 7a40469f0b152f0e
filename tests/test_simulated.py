"""The simulated device is as strict as a GPU, and shows how often learners would wait for one."""

import pytest
import torch
from nbformat.v4 import new_code_cell

import tfcl_lite as tfcl
from tests.simulated import CARD, simulated_card
from tests.tiny import SMALL, feed, small_learner
from tfcl_lite.figures import plots, subplots, to_numpy
from tfcl_lite.figures.panels import midstream_panel, retrain_panel
from tfcl_lite.figures.style import figure_html
from tfcl_lite.methods import registry
from tools import simulate

pytestmark = pytest.mark.filterwarnings("ignore:Growth stopped")


@pytest.fixture
def simulation():
    with simulated_card() as simulation:
        yield simulation


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda there: there + torch.ones(3), "two devices"),
        (lambda there: torch.cat([torch.ones(3), there[1:].exp()]), "two devices"),
        (lambda there: torch.nn.Linear(3, 1)(there), "two devices"),
        (lambda there: torch.ones(3)[there.long()], "two devices"),
        (lambda there: there.numpy(), "NumPy"),
        (lambda there: subplots()[1].plot(there), "NumPy"),
        (lambda there: there.uniform_(generator=torch.Generator()), "CPU generator"),
        (lambda there: torch.rand(3, generator=torch.Generator(), device=there.device), "CPU gen"),
    ],
)
def test_it_refuses_what_a_gpu_refuses(simulation, mistake, message):
    mistake(torch.ones(3))
    with pytest.raises((RuntimeError, TypeError), match=message):
        mistake(torch.ones(3, device=CARD))


def test_it_allows_what_a_gpu_allows_and_counts_reads(simulation):
    there = torch.nn.Linear(3, 3).to(CARD)(torch.ones(3).to(CARD))
    assert (there[torch.tensor([0, 2])] * torch.tensor(2.0)).device == CARD
    assert simulation.reads == 0
    there.tolist(), bool(there.sum()), to_numpy(there)
    assert simulation.reads == 3


@pytest.mark.parametrize("method", ["finetune", "er", "tfdsvit", "sedem"])
def test_training_reads_back_only_every_hundredth_loss(method, tiny, simulation):
    settings = {"check_every": 1000} if method in SMALL else {"width": 8}
    learner = small_learner(method, tiny, device=CARD, updates=10, **settings)
    stream = tfcl.split_stream(tiny).to(CARD)
    simulation.reads = 0
    feed(learner, stream)
    optimisers = 2 if method in SMALL else 1
    assert 180 <= learner.updates <= 200 and simulation.reads == 2 * optimisers


@pytest.mark.parametrize("method", ["tfdsvit", "sedem"])
def test_figures_of_a_run_on_the_card(method, tiny, simulation):
    record = tfcl.run(method, tiny, 0, SMALL[method], eval_every=6, device=CARD, progress=False)
    on_cpu = tfcl.run(method, tiny, 0, SMALL[method], eval_every=6, device="cpu", progress=False)
    for draw in (plots.growth, plots.class_accuracy, lambda run: plots.accuracy_curves([run])):
        assert figure_html(draw(record), alt="ours") == figure_html(draw(on_cpu), alt="ours")


@pytest.mark.parametrize("build", [retrain_panel, midstream_panel])
@pytest.mark.parametrize("method", ["tfdsvit", "sedem"])
def test_panels_on_the_card(build, method, tiny, simulation, monkeypatch):
    monkeypatch.setattr(registry, "resolve_device", lambda device: CARD)
    controls, text, picture = build(method, tiny, SMALL[method]).children
    controls.children[1].click()
    assert picture.value.startswith("<img"), text.value
    assert simulation.reads > 0


def test_a_notebook_finds_an_nvidia_card_and_each_failing_cell_is_reported():
    sources = [
        "import torch, tfcl_lite as tfcl\nfrom tfcl_lite.experiment.checks import toy_data",
        "assert torch.cuda.is_available() and tfcl.resolve_device('auto').type == 'cuda'",
        "torch.ones(3).cuda() + torch.ones(3)",
        "record = tfcl.run('sedem', toy_data(), 0, {'updates': 20}, progress=False)",
        "assert record.hardware['name'] == torch.cuda.get_device_name()",
        "torch.ones(3, device='cuda').numpy()",
    ]
    (mixed, numpy), operations = simulate.run_on_card(list(map(new_code_cell, sources)), 300)
    assert "two devices" in mixed and "Use .cpu() first" in numpy
    assert operations > 1000
