"""Accuracy and time of the plain files on mnist-5k: python -m tools.bench.plain_files"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

import torch

import tfcl_lite as tfcl
from tfcl_lite.experiment import provenance
from tfcl_lite.plain.replay import Replay
from tfcl_lite.plain.sedem import SEDEM
from tfcl_lite.plain.tfdsvit import TFDSViT
from tfcl_lite.results import Cell
from tfcl_lite.results.report import markdown
from tools.pages import describe

SAVED = Path(__file__).with_name("plain_files.json")
MODELS = {"er": Replay, "tfdsvit": TFDSViT, "sedem": SEDEM}  # by the engine's name for each
SEEDS = range(5)


def run(method: str, data: tfcl.Dataset, seed: int) -> dict[str, Any]:
    """One pass with the file's defaults. The time includes predicting the test images."""
    stream = tfcl.split_stream(data, seed)
    started = time.process_time()
    torch.manual_seed(seed)
    model = MODELS[method](data.spec.shape, data.spec.num_classes)
    for x, y in stream:
        model.observe(x / 255, y)
    right = model.predict(data.x_test / 255) == data.y_test
    return {
        "seed": seed,
        "accuracy": round(100 * right.float().mean().item(), 2),
        "networks": 1 + len(getattr(model, "births", [])),
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "seconds": round(time.process_time() - started, 2),
    }


def mean_and_spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.1f}\u00a0±\u00a0{statistics.stdev(values):.1f}"


def as_table(found: dict[str, Any]) -> str:
    rows = []
    for method, runs in found["runs"].items():
        each = {field: [run[field] for run in runs] for field in runs[0]}
        records = Cell(method, "mnist-5k").records()
        engine = [record.accuracy for record in records if record.seed in each["seed"]]
        file = MODELS[method].__module__.rpartition(".")[2]
        rows.append(
            [
                f"`{file}.py`",
                mean_and_spread(each["accuracy"]),
                mean_and_spread(engine),
                f"{statistics.mean(each['networks']):.3g}",
                f"{statistics.mean(each['parameters']) / 1e6:.3g}",
                f"{min(each['seconds']):.1f} to {max(each['seconds']):.1f}",
            ]
        )
    headings = ["File", "Accuracy (%)", "Engine (%)", "Networks", "Parameters (M)", "CPU (s)"]
    return f"{markdown(headings, rows, '--:')}\n\nMeasured on: {describe(found['machine'])}."


def table() -> str:
    """The figures that `--save` last wrote, beside the engine's records of the same seeds."""
    return as_table(json.loads(SAVED.read_text("utf-8")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="rewrite the table in the book")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    data = tfcl.load("mnist-5k")
    Replay(data.spec.shape, 10)  # PyTorch imports a great deal for its first optimiser
    machine = provenance.hardware(torch.device("cpu")) | provenance.versions()
    found: dict[str, Any] = {"machine": machine, "runs": {method: [] for method in MODELS}}
    for method, runs in found["runs"].items():
        for seed in SEEDS:
            runs.append(run(method, data, seed))
            print(method, runs[-1], flush=True)
    if arguments.save:
        SAVED.write_text(json.dumps(found, indent=1) + "\n")
    print(as_table(found))


if __name__ == "__main__":
    main()
