"""What Drive, old cards, TF32 and MPS are documented to do, each on a stand-in."""

import os
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from torch.overrides import TorchFunctionMode

import tfcl_lite as tfcl
from tfcl_lite.experiment import loop, saving
from tfcl_lite.methods.registry import resolve_device
from tfcl_lite.parts import graphs
from tfcl_lite.parts.lda import StreamingLDA
from tools import execute, lost_runtime


@pytest.mark.parametrize(("folder", "saves"), [("disk", 20), ("drive/MyDrive", 4)])
def test_drive_is_written_every_five_minutes(folder, saves, tiny, tmp_path, monkeypatch):
    """Each of the 18 batches takes two thirds of a minute. The start and the end are saved too."""
    clock, step = SimpleNamespace(now=0, monotonic=lambda: clock.now), loop.Experiment.step

    def slow_step(experiment):
        clock.now += 40
        step(experiment)

    monkeypatch.setattr(saving, "time", clock)
    monkeypatch.setattr(loop.Experiment, "step", slow_step)
    monkeypatch.setattr(loop.Experiment, "save", save := Mock())
    tfcl.run("finetune", tiny, 0, {"width": 4}, checkpoint=tmp_path / folder, eval_every=0)
    assert save.call_count == saves


def test_drive_is_flushed_after_the_runs_and_stays_mounted():
    cells = execute.code_cells(lost_runtime.as_the_reader_edits_it())
    (cell,) = (cell for cell in cells if "RUN = True" in cell.source)
    colab, folder = Mock(), Path("/content/drive/MyDrive/tfcl-runs")
    names = {"COMPARISONS": {"split mnist": colab}, "display": print, "drive": colab}
    exec(cell.source, names | {"USE_DRIVE": True, "FOLDER": folder})
    assert [name for name, *_ in colab.mock_calls] == ["rerun", "flush_and_unmount", "mount"]
    colab.mount.assert_called_with(os.fspath(Path("/content/drive")))


class TF32(TorchFunctionMode):
    """Rounds a product's factors to ten bits, whenever an NVIDIA card would."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if torch.backends.cuda.matmul.fp32_precision == "tf32":
            first = {"matmul": 0, "__matmul__": 0, "addmm_": 1}.get(function.__name__, 9)
            rounded = [
                ((x.view(torch.int32) + 4096) & -8192).view(x.dtype) for x in arguments[first:]
            ]
            arguments = *arguments[:first], *rounded
        return function(*arguments, **(options or {}))


def test_an_lda_keeps_every_bit_under_tf32():
    generator = torch.Generator().manual_seed(0)
    z = torch.randn(600, 5, generator=generator) @ torch.randn(5, 300, generator=generator)
    z, groups = z + 0.01 * torch.randn(z.shape, generator=generator), torch.arange(600) % 4

    def scores():
        lda = StreamingLDA(300, 1e-3, "cpu")
        lda.update(z, groups)
        lda.remove(z[:20], groups[:20])
        lda.regroup(torch.tensor([0, 1, 2, 2]))
        return lda.scores(z), z @ z.T

    exact = scores()
    torch.set_float32_matmul_precision("high")
    try:
        with TF32():
            emulated = scores()
    finally:
        torch.set_float32_matmul_precision("highest")
    assert torch.equal(emulated[0], exact[0]) and not torch.allclose(emulated[1], exact[1])


def test_a_card_with_no_kernels_is_passed_over(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", launch := Mock())
    assert resolve_device("auto").type == "cuda"
    launch.side_effect = RuntimeError("CUDA error: no kernel image is available for execution")
    with pytest.warns(UserWarning, match="the CPU is used"):
        assert resolve_device("auto").type == "cpu"
    with pytest.raises(ValueError, match="cannot use this GPU"):
        resolve_device("cuda")


def test_no_notebook_chooses_a_card_just_because_it_is_there():
    sources = list((Path(__file__).parents[1] / "notebooks").rglob("*.py"))
    assert len(sources) > 20
    assert not [file.name for file in sources if '"cuda" if' in file.read_text("utf-8")]


@pytest.mark.parametrize(("device", "waits"), [("mps", True), ("cuda", False)])
def test_a_copy_to_mps_is_waited_for(device, waits):
    temporary, place = Mock(), torch.device(device)
    graphs.drawn(lambda: temporary, place)
    temporary.to.assert_called_once_with(place, non_blocking=not waits)
    files = Path(tfcl.__file__).parent.rglob("*.py")
    assert [file.name for file in files if "non_blocking" in file.read_text("utf-8")] == [
        "graphs.py"
    ]
