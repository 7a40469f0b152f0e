"""Using a model in a file: labelling images, scoring it, and saying what it knows."""

import hashlib
import html
import io
import os
import warnings
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import torch
from PIL import Image

from tfcl_lite.data.arrays import say
from tfcl_lite.data.folder import image_files, listed
from tfcl_lite.data.images import Reader, each_file
from tfcl_lite.experiment import checkpoints
from tfcl_lite.experiment.saving import check_outside
from tfcl_lite.files import Place, check_writable, existing, replacing
from tfcl_lite.labeller.corrections import counts_of
from tfcl_lite.labeller.kept_model import batches, key_of, summary
from tfcl_lite.labeller.ledger import Ledger, features_of, ranked, scores_of
from tfcl_lite.methods.learner import Learner

if TYPE_CHECKING:  # pandas is slow to import, and a single run does not need it
    import pandas as pd

COLUMNS = ["path", "label", "probability", "runner_up", "unfamiliar"]
SHOWN = 200  # mistakes on the sheet


def predict(
    model: Place | Learner,
    images: Place | Iterable[Place],
    out: Place | None = None,
    *,
    device: str | torch.device = "auto",
) -> "pd.DataFrame":
    """Label image files. The columns are path, label, probability, runner_up and unfamiliar.

    Args:
        model: A file that `tfcl.learn` or `tfcl.save` wrote, or a learner.
        images: An image or a folder, or several. Folders are searched to any depth.
        out: A .csv file to write the table to. It may replace only an earlier, unedited table.
        device: "auto" is the GPU if there is one, and the CPU otherwise.
    """
    own = None if isinstance(model, Learner) else existing(model).resolve()
    if out is not None:
        if Path(out).suffix.lower() != ".csv" or Path(out).expanduser().resolve() == own:
            raise ValueError(f"Labels are written to a .csv file of their own, not to {out}")
        _check_replaceable(Path(out))
    paths: list[Path] = []
    places = [images] if isinstance(images, str | os.PathLike) else images
    for place in places:
        found = [path for path in image_files(existing(place)) if path.resolve() != own]
        if not found:
            raise ValueError(f"There are no images in {place}.")
        paths += found
    learner = _opened(model, device)
    table = _labelled(learner, paths)[COLUMNS]
    if not Ledger.of(learner).temperature:
        say(summary(learner))
    if out is not None:
        _save(table, Path(out))
    return table


def score(
    model: Place | Learner,
    folder: Place,
    out: Place | None = None,
    *,
    device: str | torch.device = "auto",
) -> "pd.DataFrame":
    """Print a model's accuracy on labelled images, and return it for each class, in percent.

    Images that it has learnt are left out. `model` and `device` are as in `predict`.

    Args:
        folder: As in `tfcl.learn`. If it has a test split, only that is scored.
        out: A folder for that table, one of the confusions, and a sheet of the mistakes.
    """
    source = existing(folder)
    check_outside(out, source)
    if out is not None:
        _check_replaceable(Path(out, "classes.csv"))
        _check_replaceable(Path(out, "confusions.csv"))
    learner = _opened(model, device)
    notes: list[str] = []
    with listed(source, notes, learner.classes) as (train, test):
        listing = test or train
        rows = _labelled(learner, list(listing))
        learnt = rows["key"].isin(Ledger.of(learner).labels.keys())
        if learnt.all():
            raise ValueError(f"The model has learnt every image in {folder}. Score it on others.")
        rows["truth"] = [listing[Path(path)] for path in rows["path"]]
        rows["right"] = rows["label"] == rows["truth"]
        rows = rows[~learnt]
        table = rows.groupby("truth")["right"].agg(images="size", accuracy="mean")
        table["accuracy"] *= 100
        table = table.rename_axis("class").reset_index()
        wrong = rows[~rows["right"]].sort_values("probability", ascending=False, kind="stable")
        if out is not None:
            confusions = wrong.value_counts(["truth", "label"]).reset_index(name="images")
            _save(table, Path(out, "classes.csv"))
            _save(confusions, Path(out, "confusions.csv"))
            _write_sheet(wrong, Path(out, "mistakes.html"))
    if learnt.any():
        notes.append(f"{learnt.sum():,} that it has learnt left out")
    if unknown := sorted(set(rows["truth"]) - set(learner.classes)):
        notes.append(f"classes that it does not know, and so gets wrong: {unknown}")
    accuracy = f"Accuracy {rows['right'].mean():.1%} on {len(rows):,} images"
    print("; ".join([accuracy, *notes]) + ".")
    return table


def info(model: Place | Learner) -> "pd.DataFrame":
    """Print a model's method and size. Return each class's number of images.

    The column `estimated_accuracy` is empty: only `score`, on other images, can tell the accuracy.
    """
    import pandas as pd

    learner = _opened(model, "cpu")
    print(summary(learner))
    table = pd.DataFrame({"class": learner.classes})
    table["images"] = table["class"].map(dict(counts_of(learner))).astype("Int64")
    table["estimated_accuracy"] = float("nan")
    return table


def _opened(model: Place | Learner, device: str | torch.device) -> Learner:
    return model if isinstance(model, Learner) else checkpoints.restore(existing(model), device)


def _labelled(learner: Learner, paths: list[Path]) -> "pd.DataFrame":
    """A row for each file that can be read."""
    import pandas as pd

    ledger, classes = Ledger.of(learner), learner.classes
    rows = []
    damaged: list[str] = []
    reader = Reader(learner.spec.shape, ledger.white)
    for files, x in batches(paths, reader, 32, "Labelling", damaged):
        ranks, gaps = ranked(scores_of(learner, x))
        labels = [classes[best] for best in ranks[:, 0]]
        probabilities = ledger.probability(gaps).tolist()
        unfamiliar = ledger.unfamiliar(features_of(learner, x), labels)
        for i, file in enumerate(files):
            probability = round(probabilities[i], 4)
            runner_up = classes[ranks[i, 1]] if gaps[i, 1].isfinite() else ""
            rows.append((str(file), labels[i], probability, runner_up, unfamiliar[i], key_of(x[i])))
    if not rows:
        raise ValueError("\n".join(damaged) or "Give at least one image or folder.")
    if damaged:
        warnings.warn("\n".join(["These files were not labelled:", *damaged]), stacklevel=3)
    reader.warn()
    return pd.DataFrame(rows, columns=[*COLUMNS, "key"])


def _save(table: "pd.DataFrame", path: Path) -> None:
    """Write a table, and its checksum, by which a later command can tell that nobody edited it."""
    from tfcl_lite.experiment import tables

    _check_replaceable(path)  # again, as labelling may have taken hours
    tables.save(table, path)
    with replacing(_checksum_file(path)) as file:
        file.write(_checksum(path))


def _check_replaceable(path: Path) -> None:
    check_writable(path)
    if path.expanduser().exists() and path.expanduser().stat().st_size:
        stored = _checksum_file(path)
        if not (stored.is_file() and stored.read_bytes() == _checksum(path)):
            raise ValueError(
                f"{path} may hold someone's work: it has been edited, or it was not written here. "
                "Choose another name, or delete the file."
            )


def _checksum_file(path: Path) -> Path:
    return path.expanduser().with_name(f".{path.name}.sha256")


def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.expanduser().read_bytes()).hexdigest().encode()


def _write_sheet(wrong: "pd.DataFrame", path: Path) -> None:
    """One page that needs no other file, with the most confident mistakes first."""
    template = Path(__file__).with_name("mistakes.html").read_text("utf-8")
    head, figure = map(Template, template.split("<!-- For each mistake: -->"))
    page = [head.substitute(count=f"{len(wrong):,}", shown=SHOWN)]
    small = each_file(map(Path, wrong["path"][:SHOWN]), Reader((3, 160, 160), {}).read)
    for (file, pixels), row in zip(small, wrong.itertuples(), strict=False):
        jpeg = io.BytesIO()
        Image.fromarray(pixels).save(jpeg, "JPEG")
        text = {
            "truth": row.truth,
            "label": row.label,
            "name": "/".join(file.parts[-2:]),
            "chance": f"{row.probability:.0%}",
            "jpeg": b64encode(jpeg.getvalue()).decode(),
        }
        page.append(figure.substitute({key: html.escape(value) for key, value in text.items()}))
    with replacing(path) as sheet:
        sheet.write("\n".join(page).encode(errors="replace"))
