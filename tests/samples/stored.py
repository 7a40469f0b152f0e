"""Write one of everything that a reader may have stored, as a zip.

    PYTHONPATH=<a checkout of the release> python tests/samples/stored.py <its commit>.zip

It runs under every release. Never make a release's zip again: if a test on it fails, the package
is wrong.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

import tfcl_lite as tfcl
from tfcl_lite.experiment.loop import Experiment

IMAGES = Path(__file__).with_name("quadrants.npz")
ER = {"width": 8, "buffer_size": 40, "learning_rate": 0.2}
GROWING = {"buffer_size": 140, "minibatch": 16, "selector_hidden": 4, "selector_latent": 2}
GROWING |= {"learning_rate": 0.01, "max_experts": 3}
PATCHES = {"patch_filters": 2, "patch_width": 4, "patch_image_side": 8, "patch_warm_up": 50}
RUNS = {
    "er": ("er", ER),
    "balanced": ("er", ER | {"memory": "balanced"}),
    "sedem": ("sedem", GROWING | {"features": 8, "beta": 0.5}),
    "tfdsvit": ("tfdsvit", GROWING | {"patch": 4, "embedding": 4, "hidden": 8, "gamma": 4.0}),
}
LATER_RUNS = {
    "committee": ("sedem-plus", PATCHES | {"committee": True, "width": 1, "buffer_size": 20}),
    "patch-lda": ("patch-lda", PATCHES),
}
COMMITTEE = "patch-plus", PATCHES | {"size": "small", "width": 1, "buffer_size": 20}  # from 0.2 on


def write_photographs(data, folder):
    for number, (image, label) in enumerate(zip(data.x_test, data.y_test, strict=True)):
        path = folder / data.classes[label] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).save(path)
    return folder


def main(folder, target):
    data, labels = tfcl.load(IMAGES), {}
    later = hasattr(tfcl, "learn")
    runs = RUNS | LATER_RUNS if later else RUNS
    models = {name: runs[name] for name in ("er", *LATER_RUNS)} if later else {}
    if hasattr(tfcl, "forget"):
        runs["committee"] = models["committee"] = COMMITTEE
        weights = shutil.copytree(IMAGES.with_name("models-1") / "weights", folder / "weights")
        models["pretrained-lda"] = "pretrained-lda", {"backbone": str(weights), "backbone_side": 8}
    for name, (method, settings) in runs.items():
        run = Experiment(method, data, 0, settings, eval_every=14, device="cpu")
        for _ in range(45):  # of 56
            run.step()
        run.save(folder / "unfinished" / name / "checkpoint.pt")
        labels[name] = run.learner.predict(data.x_test).tolist()
        out = folder / "sweeps" / name
        tfcl.compare({method: settings}, data, 1, eval_every=14, out=out, device="cpu")
    tfcl.run("er", data, 0, ER, eval_every=14, checkpoint=folder / "finished", device="cpu")
    for name, call in models.items():
        with tempfile.TemporaryDirectory() as day:
            photographs = write_photographs(data, Path(day))
            model = tfcl.learn(folder / f"{name}.pt", photographs, *call)
            answers = tfcl.predict(model, photographs)
        labels[f"{name}.pt"] = model.predict(data.x_test.expand(-1, *model.spec.shape)).tolist()
        labels[f"{name}.csv"] = answers.drop(columns="path").to_dict("list")
    (folder / "labels.json").write_text(json.dumps(labels))
    shutil.make_archive(target.removesuffix(".zip"), "zip", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1])
