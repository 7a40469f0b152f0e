"""Teach `tfcl learn`, with no option, ten photographs of each of 81 groceries, and score ten more.

python -m tools.grocery GroceryStoreDataset/dataset --part test --save

The photographs are those of github.com/marcusklasson/GroceryStoreDataset. CIFAR-10 is loaded too.
"""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import typer
from PIL import Image

import tfcl_lite as tfcl
from tfcl_lite.experiment import provenance
from tfcl_lite.labeller.ledger import Ledger
from tfcl_lite.results.cells import SHIPPED

EACH = 10


def photographs(root: Path, part: str) -> pd.DataFrame:
    lines = (root / f"{part}.txt").read_text("utf-8").splitlines()
    paths = sorted(root.resolve() / line.partition(",")[0] for line in lines)
    return pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]})


def some(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Up to `EACH` rows of every class, at random."""
    draw, classes = random.Random(seed), table.groupby("label").groups.values()
    return table.loc[
        [row for rows in classes for row in draw.sample([*rows], min(EACH, len(rows)))]
    ]


def other_things(folder: Path, part: str) -> dict[str, Path]:
    cifar = tfcl.load("cifar10")
    photos = cifar.x_test if part == "test" else cifar.x_train
    images = {
        "CIFAR-10": photos[:100].permute(0, 2, 3, 1).numpy(),
        "noise": np.random.default_rng([*part.encode()]).integers(0, 256, (10, 224, 224, 3), "u1"),
        "a black frame": np.zeros((1, 224, 224, 3), np.uint8),
    }
    for name, kind in images.items():
        (folder / name).mkdir()
        for number, image in enumerate(kind):
            Image.fromarray(image).save(folder / name / f"{number}.png")
    return {name: folder / name for name in images}


def judged(model: tfcl.Learner, scored: pd.DataFrame) -> dict[str, Any]:
    """In percent, but for the bins: a tenth of the range of probabilities each."""
    answers = tfcl.predict(model, scored["path"])
    answers["right"] = answers["label"].to_numpy() == scored["label"].to_numpy()
    tenths = answers.groupby((10 * answers["probability"]).astype(int).clip(upper=9))
    bins = tenths.agg(
        images=("right", "size"), said=("probability", "mean"), right=("right", "mean")
    )
    return {
        "accuracy": 100 * answers["right"].mean(),
        "certain_mistakes": 100 * (answers["probability"][~answers["right"]] > 0.99).mean(),
        "calibration_error": 100 * np.average(abs(bins.said - bins.right), weights=bins.images),
        "flagged": 100 * answers["unfamiliar"].mean(),
        "bins": bins.to_dict("list"),
    }


def main(root: Path, part: str = "val", seed: int = 0, save: bool = False) -> None:
    train, scored = (some(photographs(root, name), seed) for name in ("train", part))
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(table := Path(folder, "labels.csv"), index=False)
        model = tfcl.learn(Path(folder, "model.pt"), table, device="cpu")
        flagged = {
            name: 100 * tfcl.predict(model, place)["unfamiliar"].mean()
            for name, place in other_things(Path(folder), part).items()
        }
    record = {
        "part": part,
        "seed": seed,
        "classes": len(model.classes),
        "learnt": len(train),
        "scored": len(scored),
        "estimated_accuracy": 100 * np.mean(Ledger.of(model).verdicts()),  # in its own trials
        "calibrated": judged(model, scored),
        "others_flagged": flagged,
        "machine": provenance.hardware(torch.device("cpu")) | provenance.versions(),
    }
    del model.ledger  # which leaves the LDA's own probabilities
    record["uncalibrated"] = judged(model, scored)
    record = json.loads(json.dumps(record), parse_float=lambda text: round(float(text), 3))
    print(text := json.dumps(record))
    if save:
        (SHIPPED / "grocery.json").write_text(text + "\n")


if __name__ == "__main__":
    typer.run(main)
