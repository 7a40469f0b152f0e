# ---
# jupyter:
#   accelerator: GPU
#   colab:
#     gpuType: T4
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 13. The papers' rules on pretrained features
#
# TFDSViT should add a submodel when the classes change. On the photographs of the last chapter, it
# added them all the time. Is the rule at fault, or are the features that it reads?
#
# **You will be able to** move γ and β on a stream of photographs, judge a growth rule by the changes
# that it finds, and put both papers' growth and routing around a network of your own.
#
# **You need** the classes that you built in [chapter 6](06_energy.ipynb) and
# [chapter 9](09_selector.ipynb), and the solved autoencoders of [chapter 12](12_photographs.ipynb).
# New words are in the [glossary](../book/reference/glossary.md).
#
# Here are two runs of one model on Split CIFAR-10, with the same threshold. Only the features differ.
# Each dot is the signal of Eq. T12, and the colour changes where the task does. After an expansion the
# test pauses while the buffer refills, so a jump in the signal shows as only one or two dots.

# %% cellView="form" jupyter={"source_hidden": true} tags=["setup", "gpu"]
# @title Set-up: install tfcl_lite if it is missing
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from glob import glob

REPOSITORY = ""
if importlib.util.find_spec("tfcl_lite") is None:
    wheels = sorted(glob("tfcl_lite-*-any*.whl"), key=os.path.getmtime)
    if not wheels and not REPOSITORY:
        raise OSError("Upload tfcl_lite-*-any.whl (in the book's download menu) first.")
    source = f"git+{REPOSITORY}"
    if wheels:  # a second upload is called "...-any (1).whl", a name that pip refuses
        name = wheels[-1].partition("-any")[0] + "-any.whl"
        source = shutil.copyfile(wheels[-1], os.path.join(tempfile.mkdtemp(), name))
    command = [sys.executable, "-m", "pip", "install", "--quiet", source]
    pip = subprocess.run(command, capture_output=True, text=True)
    if pip.returncode:
        raise OSError(f"Could not install {source}:\n{pip.stderr}")
    importlib.invalidate_caches()

import torch

if torch.cuda.is_available():
    print("Device:", torch.cuda.get_device_name())
else:
    print("Device: CPU. For a GPU in Colab, choose Runtime, Change runtime type.")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Imports
import copy
import json
import math
from dataclasses import replace
from functools import partial
from importlib.resources import files
from statistics import mean, stdev
from typing import Any

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display
from torch import Tensor, nn
from torch.optim import Adam

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.experiment.metrics import detections
from tfcl_lite.figures import offer_file, show, slider, subplots, task_colour, use_style
from tfcl_lite.figures.panels import retrain_panel
from tfcl_lite.figures.plots import History, growth_of
from tfcl_lite.parts.backbone import load as load_network
from tfcl_lite.parts.feature_cache import cached_features
from tfcl_lite.plain import on_features
from tfcl_lite.plain.sedem import SEDEM, Extractor
from tfcl_lite.plain.tfdsvit import TFDSViT, descend
from tfcl_lite.results.report import markdown

use_style()

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the records and the figure
RECORDS = json.loads((files("tfcl_lite.results") / "on_features.json").read_text())


def recorded(model, features="dinov2", stream="split"):
    """The runs of one class at its default threshold, one for each seed."""
    wanted = {"model": model, "features": features, "stream": stream}
    runs = [run for run in RECORDS if wanted.items() <= run.items()]
    return [run for run in runs if run["changes"].keys() <= {"buffer_size"}]


def judged(run):
    return detections(run["births"], run["boundaries"], run["batches"])


def accuracy_of(*name):
    return mean(run["accuracy"] for run in recorded(*name))


on_trunk = recorded("FeatureTFDSViT", "trunk")[0]
on_dinov2 = recorded("FeatureTFDSViT")[0]

fig, axes = subplots(1, 2, figsize=(6.4, 3.0), sharey=True)
titles = "random trunk", "pretrained DINOv2"
for ax, title, run in zip(axes, titles, (on_trunk, on_dinov2), strict=True):
    edges = [0, *run["boundaries"], run["batches"]]
    for task in range(5):
        ax.axvspan(*edges[task : task + 2], color=task_colour(task), alpha=0.16, lw=0)
    ax.plot(*run["signal"], ".", markersize=3, label="signal")
    ax.axhline(run["config"]["gamma"], color="#D55E00", linestyle="--", label="γ")
    signal_at = dict(zip(*run["signal"], strict=True))
    tested = run["births"][1:]  # the first expansion is automatic
    heights = [signal_at[birth] for birth in tested]
    ax.plot(tested, heights, "v", color="#6655CC", label="expansion")
    ax.set(
        title=title,
        xlabel="batches seen",
        xlim=(0, run["batches"]),
        xticks=(0, 2000, 4000),
    )
axes[0].set_ylabel("energy ÷ usual energy")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
show(
    fig,
    alt="Two plots of the signal along the stream. On the random trunk it is a wide band that "
    "hardly moves when the task changes. On DINOv2 it is a narrow band, which jumps above the "
    "threshold at each of the four changes.",
)

with claim(
    "the rule finds every change at once on DINOv2, and not on the random trunk"
):
    assert judged(on_dinov2).found == 4 and max(judged(on_dinov2).delays) <= 10
    assert (
        sum(delay is not None and delay <= 10 for delay in judged(on_trunk).delays) <= 2
    )


# %% [markdown]
# The features are at fault. The random trunk of chapter 12 describes a photograph by its edges and
# textures. Its energy mostly measures how busy the picture is, and that varies far more from one
# photograph to the next than from one class to the next. No threshold can find a step that is smaller
# than the noise around it.
#
# A pretrained network describes a photograph by what is in it. The features of aeroplanes and cars lie near
# one subspace, and those of birds and cats near another. An autoencoder that has learnt the first
# subspace reconstructs the second one badly, which is just what the paper assumes.
#
# ## Features from a pretrained network
#
# We use the smallest DINOv2 (Oquab and others, 2024), a vision transformer that was trained on many
# millions of photographs, without labels. It stays frozen. We enlarge an image to 112×112 pixels, and
# the network cuts it into a grid of 8×8 patches. It returns a *token* of 384 numbers for each patch, and one more,
# the *class token*, which summarises the whole image. We average the patch tokens down to a 4×4 map,
# and add the class token to each of them.

# %% tags=["plain"]
@torch.no_grad()
def feature_map(vit: Any, images: Tensor) -> Tensor:
    """Photographs as bytes, N×3×H×W, to N×C×4×4, by a vision transformer from timm."""
    weight = vit.pos_embed  # it has the network's device and precision
    x = images.to(weight.device) / 255
    x = F.interpolate(x, vit.patch_embed.img_size, mode="bicubic", antialias=True)
    mean = x.new_tensor(vit.pretrained_cfg["mean"])[:, None, None]
    std = x.new_tensor(vit.pretrained_cfg["std"])[:, None, None]
    x = (x.clamp(0, 1) - mean) / std

    tokens = vit.forward_features(x.to(weight.dtype))  # N×(1 + patches)×C
    class_token = tokens[:, 0, :, None, None]  # N×C×1×1
    grid = tokens[:, 1:].mT.unflatten(2, vit.patch_embed.grid_size)  # N×C×8×8
    return F.adaptive_avg_pool2d(grid, 4) + class_token


# %% [markdown]
# The next cell downloads CIFAR-10 (170 MB) and the network (90 MB). With a GPU it takes all 50,000
# training images, and on a CPU it takes 300 of each class, which needs a few minutes at most. The
# features are kept on disk, so a second run is quick. If a download fails, the chapter runs the same
# code on the pixels of digits, and its recorded figures are unchanged.
#
# To use a GPU in Colab, follow [these steps](../book/reference/publishing.md#colab).

# %%
device = tfcl.resolve_device("auto")
per_class = 5000 if device.type == "cuda" else 300

try:
    source = tfcl.load("cifar10")
    vit = load_network("vit_small_patch14_dinov2.lvd142m", img_size=112).to(device)
except OSError:
    print("A download failed, so the live cells use digits.")
    source = tfcl.load("mnist-5k")
    labels = source.y_train
    features = source.x_train.view(-1, 784, 1, 1) / 255  # an embedding has H = W = 1
else:
    rows = tfcl.split_stream(source, per_class=per_class).order.sort().values
    labels = source.y_train[rows]
    features = cached_features(partial(feature_map, vit), source.x_train[rows])

shape = tuple(features.shape[1:])
print(f"{len(features):,} examples of shape {shape}")

# %% [markdown]
# We are going to try many thresholds, so we hold out some of these examples for validation, and never
# touch the test set. A short stream gets a buffer of 200 examples, and the whole of CIFAR-10 gets the
# papers' 1,000.

# %%
vectors = features.flatten(1)  # a Dataset holds images or vectors
no_test_set = vectors[:0], labels[:0]
data = tfcl.Dataset("features", vectors, labels, *no_test_set, source.classes)
held_out = data.validation()
settings = {"buffer_size": 1000 if len(labels) > 20_000 else 200}


def learn(kind, seed=0):
    """Train a new model on the split stream, and draw how it grew."""
    torch.manual_seed(seed)
    model = kind(shape, 10, **settings)
    stream = tfcl.split_stream(held_out, seed)
    for x, y in stream:
        model.observe(x.view(-1, *shape), y)

    predicted = model.predict(held_out.x_test.view(-1, *shape))
    accuracy = 100 * (predicted == held_out.y_test).float().mean().item()
    show(growth_of(model, stream), alt="The signal and the expansions, by task.")
    print(f"{len(model.births) + 1} networks, {accuracy:.1f}% on validation")
    return model, accuracy


# %% [markdown]
# ## An autoencoder that is solved
#
# Both methods will read the features through two small functions. The first applies *layer
# normalisation* to each token, so that the defaults do not depend on the scale of a network's output.
# The second averages the tokens of an image into one vector $\mathbf{z}$.

# %% tags=["plain"]
def normalise(x: Tensor) -> Tensor:
    """Layer normalisation of each token, so that the features' scale is immaterial."""
    tokens = x.detach().float().movedim(1, -1)  # N×H×W×C
    return F.layer_norm(tokens, tokens.shape[-1:]).movedim(-1, 1)


def mean_token(x: Tensor) -> Tensor:
    return x.mean(dim=(2, 3), keepdim=True)  # N×C×1×1


# %% [markdown]
# Chapter 12 showed that energies can be compared only if all the autoencoders are equally well trained,
# and that the best *linear* autoencoder needs no training. It is principal component analysis (PCA).
# If $\boldsymbol\mu$ is the mean of the buffer and the rows of $A$ are its leading principal directions,
# the energy of Eq. T11 is
#
# $$
# E(\mathbf{z}) = \big\lVert A^\top A\, (\mathbf{z} - \boldsymbol\mu) - (\mathbf{z} - \boldsymbol\mu) \big\rVert^2. \tag{13.1}
# $$

# %% tags=["plain"]
class LinearAutoencoder(nn.Module):
    """An autoencoder of the mean token, which is solved and never trained."""

    def __init__(self, channels: int, code: int) -> None:
        super().__init__()
        code = min(code, channels // 2)  # a code as wide as the input copies anything
        self.mean = nn.Buffer(torch.zeros(channels))
        self.axes = nn.Buffer(torch.zeros(code, channels))
        self.solved = False

    def solve(self, x: Tensor) -> None:
        """The best linear code holds the principal components."""
        z = mean_token(x).flatten(1)  # N×C
        self.mean.copy_(z.mean(dim=0))
        directions = torch.linalg.svd(z - self.mean, full_matrices=False).Vh
        count = min(len(self.axes), len(z) - 1)  # N points span only N − 1 directions
        self.axes.zero_()
        self.axes[:count] = directions[:count]
        self.solved = True

    def forward(self, x: Tensor) -> Tensor:
        if not self.solved:
            return x.new_full((len(x),), math.inf)  # nothing is familiar yet
        centred = mean_token(x).flatten(1) - self.mean  # N×C
        reconstruction = centred @ self.axes.T @ self.axes
        return (reconstruction - centred).square().sum(dim=1)  # N energies, Eq. 11


# %% [markdown]
# ## TFDSViT on features
#
# The class below extends the `TFDSViT` of chapter 6. It inherits Algorithm 1 with the comparison of
# Eq. T12, the attention blocks, the sparse mask and knowledge transfer attention. The classifier sees
# the features only through those blocks: the shortcut of chapter 12 is gone. There are four changes,
# each with a comment in the code.
#
# > **Change 1: tokens are the patches.** The 16 tokens take the place of the 16 patches of pixels. The
# > features have done most of the work, so an expert has four blocks of width 16, in place of six of
# > width 100.
#
# > **Change 2: fewer steps.** The autoencoder takes no gradient steps. The submodel takes about 20 in
# > the time that the buffer takes to fill, which is one for every fifth batch on all of CIFAR-10.
#
# > **Change 3: a steadier signal.** The paper averages the energy over the ten images that have just
# > arrived, and we average over the newest quarter of a buffer, up to 100 images. We also divide each autoencoder's energy by its *usual
# > energy*, which is its mean on a held-out fifth of its own buffer. So γ = 1.15 means "15% above the
# > usual", whatever the features are.
#
# > **Change 4: the autoencoder is solved as it is frozen.** We leave out those newest images. They set
# > off the expansion, so some of them belong to the next task, and the autoencoder must not learn it.

# %% tags=["plain"]
class FeatureTFDSViT(TFDSViT):
    form = "adapted to features"

    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        # Change 1: each token is a patch, and the networks are narrow.
        sizes = {"patch": 1, "embedding": 16, "blocks": 4, "hidden": 64, "code": 32}
        defaults = sizes | {"gamma": 1.15, "learning_rate": 2e-3}
        super().__init__(shape, classes, **(defaults | changes))
        self.window = min(100, math.ceil(self.config.buffer_size / 4))  # images
        self.newest = torch.empty(0, shape[0], 1, 1, device=self.config.device)
        self.usual_energies: list[float] = []  # one for each frozen autoencoder

    def observe(self, x: Tensor, y: Tensor) -> None:
        x = normalise(x.to(self.config.device))
        self.newest = torch.cat([self.newest, mean_token(x)])[-self.window :]
        super().observe(x, y)

    def fit(self, submodel: nn.Module, autoencoder: nn.Module) -> None:
        # Change 2: only the submodel takes steps, 20 or so while the buffer turns over.
        if self.batches % math.ceil(self.config.buffer_size / 200) == 0:
            x, y = self.sample()
            descend(self.optimiser, F.cross_entropy(submodel(x), y))  # Eq. 10

    def signal(self, x: Tensor) -> float:
        # Change 3: Eq. 12 reads the newest images, in units of the usual energy.
        frozen = zip(self.autoencoders, self.usual_energies, strict=False)
        ratios = [each(self.newest).mean().item() / usual for each, usual in frozen]
        return min(ratios, default=math.inf)

    def freeze(self, autoencoder: LinearAutoencoder) -> None:
        # Change 4: the autoencoder is solved, without the images that caused the birth.
        x = self.stored_tokens()[: -self.window]
        held_out = torch.arange(len(x), device=x.device) % 5 == 0
        autoencoder.solve(x[~held_out])
        usual_energy = autoencoder(x[held_out]).mean().item()
        self.usual_energies.append(max(usual_energy, 1e-6))
        autoencoder.solve(x)

    def stored_tokens(self) -> Tensor:
        return mean_token(torch.stack([features for features, _ in self.buffer]))

    def grow(self) -> None:
        if self.buffer:
            self.freeze(self.autoencoders[-1])
        self.requires_grad_(False)
        config = self.config
        submodel = self.new_submodel().to(config.device)
        autoencoder = LinearAutoencoder(config.shape[0], config.code).to(config.device)
        self.submodels.append(submodel.eval())
        self.autoencoders.append(autoencoder)
        self.optimiser = Adam(submodel.parameters(), config.learning_rate, fused=True)
        self.buffer.clear()

    def predict(self, x: Tensor) -> Tensor:
        model = copy.deepcopy(self)  # so that predicting changes nothing
        if self.buffer:
            model.autoencoders[-1].solve(self.stored_tokens())
        return TFDSViT.predict(model, normalise(x))


# %%
tfdsvit, tfdsvit_accuracy = learn(FeatureTFDSViT, seed=0)

with claim("TFDSViT grows about twice for each task, and scores over 80%"):
    assert 6 <= len(tfdsvit.submodels) <= 15 and tfdsvit_accuracy > 80


# %% [markdown]
# Expansions tend to come in pairs, for the reason that
# [chapter 6](06_energy.ipynb#why-two-submodels-per-task) gave. Eq. T12 does not ask the newest
# autoencoder, so a task goes on looking new until one autoencoder has been frozen on it.
#
# ## SEDEM on features
#
# The second class extends the `SEDEM` of chapter 9. It inherits the agreement test of Eq. S1, the buffer
# that keeps the most novel examples, and the knowledge mask. It also has four changes.
#
# > **Change 1: an extractor reads the mean token.** It has 128 features. It learns at the same rate as the
# > classifier, because the selector no longer needs it to stay still.
#
# > **Change 2: the buffer is chosen less often.** Eq. S3 scores every stored example, which is the
# > costliest step. So arriving batches wait until they amount to a tenth of the buffer, and Eq. S1 is
# > tested on every tenth batch.
#
# > **Change 3: fewer steps, and some at the end.** SEDEM freezes an expert just after that expert has
# > turned to a new task. Forty more steps let it finish learning the task first.
#
# > **Change 4: the selector is the same solved autoencoder.** It reads the pretrained features, and not
# > its expert's own, so all the experts are judged in one space. A linear VAE is probabilistic PCA,
# > so this is close to the paper's VAE with its hidden layers removed.

# %% tags=["plain"]
class FeatureSEDEM(SEDEM):
    form = "adapted to features"

    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        sizes = {"features": 128, "code": 32, "check_every": 10}
        training = {"extractor_rate": 1e-3, "learning_rate": 1e-3, "vae_updates": 0}
        defaults = sizes | training | {"beta": 0.05}
        super().__init__(shape, classes, **(defaults | changes))
        self.waiting: list[tuple[Tensor, Tensor]] = []  # batches not yet in the buffer

    def new_extractor(self) -> nn.Module:
        # Change 1: an extractor reads the mean token.
        channels = self.config.shape[0]
        return Extractor(replace(self.config, shape=(channels, 1, 1)))

    def remember(self, x: Tensor, y: Tensor) -> None:
        # Change 2: Eq. 3 and 4 wait until a tenth of a buffer has arrived.
        self.waiting.append((mean_token(normalise(x)), y.clone()))
        tokens, labels = zip(*self.waiting, strict=True)
        if sum(map(len, labels)) >= self.config.buffer_size / 10:
            super().remember(torch.cat(tokens), torch.cat(labels))
            self.waiting.clear()

    def fit(self, expert: Any) -> None:
        # Change 3: it takes 20 steps or so while the buffer turns over ...
        due = self.batches % math.ceil(self.config.buffer_size / 200) == 0
        if due and len(self.buffer_y):
            super().fit(expert)

    def grow(self) -> None:
        if self.experts:
            expert = self.experts[-1].train()
            for _ in range(40):  # ... and 40 more before it is frozen.
                super().fit(expert)
            expert.eval().autoencoder.solve(self.buffer_x)
        super().grow()

        # Change 4: a linear autoencoder of the mean token takes the place of the VAE.
        channels, device = self.config.shape[0], self.config.device
        expert = self.experts[-1]
        del expert.vae
        expert.autoencoder = LinearAutoencoder(channels, self.config.code).to(device)
        self.buffer_x = torch.empty(0, channels, 1, 1, device=device)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        autoencoders = copy.deepcopy([expert.autoencoder for expert in self.experts])
        if len(self.buffer_x):
            autoencoders[-1].solve(self.buffer_x)
        tokens = mean_token(normalise(x.to(self.config.device)))
        energies = torch.stack([autoencoder(tokens) for autoencoder in autoencoders])
        chosen = energies.argmin(dim=0)  # an expert for each image, Eq. 7
        labels = torch.stack(self.logits(tokens)).argmax(dim=2)  # experts×N
        return labels.gather(0, chosen[None])[0].to(x.device)


# %%
sedem, sedem_accuracy = learn(FeatureSEDEM, seed=0)

with claim("SEDEM grows about once for each task, and scores over 80%"):
    assert 5 <= len(sedem.experts) <= 7 and sedem_accuracy > 80

# %% [markdown]
# SEDEM is slower to notice a change than TFDSViT is. Its agreement is measured on the buffer, so it
# falls only as the new task pushes the old one out. In return SEDEM needs one expert for each task,
# and one more for the automatic first expansion.
#
# ## Move the thresholds
#
# These two panels train the classes above, on the features that you have just computed. Press *Retrain*,
# and then drag the slider. The signal and the expansions are drawn as they happen, and the accuracy
# is scored five times along the way. If you edit one of the classes and run its cell, the next run uses your edit.
#
# Try γ = 1 first, and then γ = 1.5. Which mistake costs more accuracy?

# %% tags=["panel"]
retrain_panel(lambda **changes: FeatureTFDSViT(shape, 10, **changes), data, settings)

# %% [markdown]
# Now raise β towards 0.8. Watch the expansions move closer to the changes, and see whether the
# accuracy follows.

# %% tags=["panel"]
retrain_panel(lambda **changes: FeatureSEDEM(shape, 10, **changes), data, settings)


# %% [markdown]
# The sliders below need no Python. Each position is a recorded run on all of CIFAR-10, with seed 0,
# scored on the test set. The defaults were chosen beforehand, on validation images.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the sliders
def sweep(model, name):
    """The recorded runs of seed 0, by the value of their threshold."""
    wanted = {"model": model, "features": "dinov2", "stream": "split", "seed": 0}
    runs = {
        run["config"][name]: run for run in RECORDS if wanted.items() <= run.items()
    }
    return dict(sorted(runs.items()))


def draw_run(runs, rule, limits, threshold):
    run = runs[threshold]
    history = History(
        rule=rule,
        batches=run["batches"],
        boundaries=run["boundaries"],
        tasks=5,
        signal=run["signal"],
        thresholds=[(0, threshold)],
        births=run["births"],
        accuracy=None,
        now=run["batches"],
    )
    networks, found = len(run["births"]) + 1, judged(run).found
    caption = (
        f"{networks} networks, and {run['accuracy']:.1f}% of the test images right."
    )
    return history.draw(limits), f"{caption} It grew in {found} of the 4 later tasks."


gammas = sweep("FeatureTFDSViT", "gamma")
betas = sweep("FeatureSEDEM", "beta")
slider(
    partial(draw_run, gammas, "energy", (0.7, 2.6)),
    {"γ": gammas},
    start={"γ": on_dinov2["config"]["gamma"]},
    alt="TFDSViT's signal and expansions on CIFAR-10. At the lowest threshold it grows every "
    "hundred batches or so. In the middle it grows at each change, and at the top it misses some.",
)
slider(
    partial(draw_run, betas, "agreement", (-0.05, 1.15)),
    {"β": betas},
    start={"β": recorded("FeatureSEDEM")[0]["config"]["beta"]},
    alt="SEDEM's agreement and expansions on CIFAR-10. The agreement falls after each change. "
    "A higher threshold freezes the expert earlier in that fall, and adds more experts.",
)

with claim(
    "a high γ costs far more than a low one, and a high β adds experts but no accuracy"
):
    assert gammas[1.5]["accuracy"] + 10 < gammas[1.0]["accuracy"]
    assert len(gammas[1.0]["births"]) > 2 * len(gammas[1.15]["births"])
    assert betas[0.8]["accuracy"] < betas[0.05]["accuracy"] + 0.5
    assert len(betas[0.8]["births"]) > len(betas[0.05]["births"])


# %% [markdown]
# The two mistakes are as unequal as they were on digits. A low γ wastes submodels and costs little
# accuracy. A high γ lets a task slip by, and one submodel then forgets two classes. Between them lies a
# range in which the rule does what the paper says. A high β makes SEDEM grow sooner, and in the end more often, but gains no accuracy.
#
# ## What earns the score?
#
# A score says little about a mechanism until we have seen the score without it. These are recorded runs
# on all of CIFAR-10, with a buffer of 1,000. Each test image is routed by itself.
#
# We judge a growth rule by three numbers. A change is *found* if the model grows before the next change.
# The *delay* is the number of batches that this takes. Every other expansion, apart from the automatic
# first one, is a *false birth*.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
def spread(values):
    return f"{mean(values):.1f}\u00a0±\u00a0{stdev(values):.1f}"


def span(values):
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g}\u00a0to\u00a0{high:g}"


def row(name, runs):
    cells = [name, spread([run["accuracy"] for run in runs])]
    cells.append(span([len(run["births"]) + 1 for run in runs]))
    scores = [judged(run) for run in runs]
    delays = [delay for score in scores for delay in score.delays if delay is not None]
    if delays:
        cells += [span([score.found for score in scores]), span(delays)]
        cells.append(span([score.false_births for score in scores]))
    else:
        cells += ["", "", ""]
    return cells


models = {
    "**TFDSViT**": ("FeatureTFDSViT",),
    "growing every 550 batches": ("Clock",),
    "growing every 490 batches": ("FasterClock",),
    "with no attention": ("NoAttention",),
    "with no transfer": ("NoTransfer",),
    "on a shuffled stream": ("FeatureTFDSViT", "dinov2", "shuffled"),
    "**SEDEM**": ("FeatureSEDEM",),
    "with no knowledge mask": ("NoMask",),
    "on a shuffled stream ": ("FeatureSEDEM", "dinov2", "shuffled"),
    "**LDA**, with no experts": ("LDA",),
}
headings = ["", "Accuracy (%)", "Networks", "Found, of 4", "Delay", "False births"]
lines = [row(name, recorded(*key)) for name, key in models.items()]
display(Markdown(markdown(headings, lines, "--:")))

seconds = {
    name: max(run["seconds"] for run in recorded(f"Feature{name}"))
    for name in ("TFDSViT", "SEDEM")
}
display(
    Markdown(f"""
Each row has {len(recorded("LDA"))} seeds, and ± is their standard deviation. Once the features exist,
the slowest run of TFDSViT took {seconds["TFDSViT"]:.0f} seconds of one core, and the slowest of SEDEM took
{seconds["SEDEM"]:.0f}. The command `python -m tools.on_features` makes all of this chapter's records.
""")
)

with claim("one clock matches Eq. T12, the other parts earn nothing, and LDA wins"):
    whole = accuracy_of("FeatureTFDSViT")
    assert abs(whole - accuracy_of("Clock")) < 0.5
    assert whole > accuracy_of("FasterClock") + 2
    for model in ("FeatureTFDSViT", "FeatureSEDEM"):
        assert all(judged(run).found == 4 for run in recorded(model))
    assert (
        max(abs(whole - accuracy_of(name)) for name in ("NoAttention", "NoTransfer"))
        < 0.5
    )
    assert abs(accuracy_of("FeatureSEDEM") - accuracy_of("NoMask")) < 0.5
    assert accuracy_of("LDA") > max(whole, accuracy_of("FeatureSEDEM")) + 2
    assert all(
        len(run["births"]) <= 2 for run in RECORDS if run["stream"] == "shuffled"
    )

# %% [markdown]
# - **The growth rules work.** Both find every change, and both almost stop growing when the stream is
#   shuffled and there is no change to find. TFDSViT's false births are the second of each pair.
# - **A lucky clock scores as well as Eq. T12.** Growing every 550 batches happens to freeze each submodel on a
#   single task. Growing every 490 freezes four of them on a mixture of two tasks, and loses over two points. What the
#   rule earns is that nobody has to know how long a task lasts.
# - **Attention, transfer and the knowledge mask earn nothing here.** Each can be removed, and the score
#   stays within half a point. ("No attention" lets each token pass through the block by itself.) On
#   these features, telling two classes apart is easy for any small network.
# - **One linear classifier beats both methods.** Linear discriminant analysis (LDA) keeps a running mean for
#   each class and one shared covariance, from the same mean token. Those sums do not depend on the
#   order of the stream, so LDA has nothing to forget. It also compares all ten classes directly, whereas
#   a mixture of experts must first guess the task. [Chapter 15](15_beyond.ipynb) builds it.
#
# So the features that make the papers' rules work also make experts unnecessary for this benchmark. What
# the rules still offer is a signal, which says that the data has changed, and a way to protect a network
# that must be trained by gradient descent. Bear in mind, too, that DINOv2 had almost certainly seen photographs of all ten
# subjects before the stream began. These scores cannot be set beside those of methods that learn from scratch.
#
# ## Other photographs, and embeddings
#
# We chose the defaults on CIFAR-10. The next table applies them unchanged to short streams of ten
# classes, with 240 training images and 60 validation images of each, and a buffer of 200. Its last row
# has another network, which gives one vector of 512 numbers for each image.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
sources = {
    "CIFAR-10": "cifar10 part",
    "CIFAR-100": "cifar100 part",
    "mini-ImageNet": "mini-imagenet part",
    "CIFAR-10, by ResNet-18": "resnet embedding",
}
lines = []
for name, key in sources.items():
    cells = [name]
    for model in ("FeatureTFDSViT", "FeatureSEDEM"):
        runs = recorded(model, key)
        cells.append(spread([run["accuracy"] for run in runs]))
        cells.append(span([judged(run).found for run in runs]))
    lines.append([*cells, f"{accuracy_of('LDA', key):.1f}"])
headings = ["", "TFDSViT (%)", "Found", "SEDEM (%)", "Found", "LDA (%)"]
display(Markdown(markdown(headings, lines, "--:")))

with claim("the defaults come within six points of LDA, but for TFDSViT on ResNet-18"):
    for key in sources.values():
        assert 0 < accuracy_of("LDA", key) - accuracy_of("FeatureSEDEM", key) < 6
        runs = recorded("FeatureTFDSViT", key)
        gap = accuracy_of("LDA", key) - accuracy_of("FeatureTFDSViT", key)
        finds_all = all(judged(run).found == 4 for run in runs)
        assert finds_all == (0 < gap < 6) == (key != "resnet embedding")


# %% [markdown]
# On DINOv2's features the defaults carry over, and both methods stay within six points of LDA. ResNet-18
# separates the classes less well, so every score is lower, and TFDSViT misses some changes. With a weaker
# network, draw the signal first, and lower γ until it lies under the steps. (Our copy of mini-ImageNet was
# resized and split by a third party.)
#
# ## Your own network and DataLoader
#
# To put this growth and routing around your own work, you need a frozen network that turns an image
# into a vector, and a `DataLoader` that gives small batches in their order of arrival. Override
# `new_submodel` if you want experts of your own design. Here the "network" merely flattens a digit, so
# that the cell needs no download.

# %%
class MyModel(FeatureTFDSViT):
    def new_submodel(self):
        inputs, classes = math.prod(self.config.shape), self.config.classes
        layers = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, classes)
        return nn.Sequential(nn.Flatten(), *layers)


digits = tfcl.load("mnist-5k").validation()
order = tfcl.split_stream(digits).order
dataset = torch.utils.data.TensorDataset(
    digits.x_train[order] / 255, digits.y_train[order]
)

loader = torch.utils.data.DataLoader(dataset, batch_size=10)  # yours
network = nn.Flatten().eval()  # yours: N images to N×C features


@torch.no_grad()
def embed(images):
    return network(images)[:, :, None, None]  # N×C×1×1


torch.manual_seed(0)
mine = MyModel(shape=(784, 1, 1), classes=10)
for images, y in loader:
    mine.observe(embed(images), y)

right = mine.predict(embed(digits.x_test / 255)) == digits.y_test
print(f"It grew at batches {mine.births}, and gets {right.float().mean():.1%} right.")

with claim("the same growth and routing work around another network"):
    assert right.float().mean() > 0.8

# %% [markdown]
# The file below holds this chapter's definitions. It imports the files of chapters 6 and 9 from
# `tfcl_lite.plain`, and nothing else but PyTorch.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the link
offer_file(on_features)


# %% [markdown]
# ## Summary
#
# - An energy can mark a new task only if the features say what an image shows. Those of a pretrained
#   network do, and those of a random one do not.
# - On such features, both papers' growth rules find every change of Split CIFAR-10. TFDSViT takes a
#   few batches, and SEDEM about as long as its buffer takes to turn over.
# - Attention, transfer and the knowledge mask can each be removed without changing the score.
# - One LDA on the same features scores higher than either method, with no experts at all.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** Why does Eq. T12 fail on the random trunk?
#
# <details class="choice"><summary>Its threshold was not tuned for those features.</summary>
#
# **No.** The signal hardly moves at a change, so no threshold can separate the tasks.
#
# </details>
# <details class="choice"><summary>Energy varies more within a task than between.</summary>
#
# **Right.** It mostly measures how busy a photograph is.
#
# </details>
# <details class="choice"><summary>The autoencoders forget.</summary>
#
# **No.** They are frozen.
#
# </details>

# %% [markdown]
# **Question 2.** A growth rule finds all four changes. What else must you know to judge it?
#
# <details class="choice"><summary>Its delays and false births.</summary>
#
# **Right.** A rule that grows all the time finds every change too.
#
# </details>
# <details class="choice"><summary>Nothing else.</summary>
#
# **No.** The clocks in the table also find all four.
#
# </details>
# <details class="choice"><summary>The number of weights in each of its experts.</summary>
#
# **No.** That is a cost of the experts, and says nothing about when they are added.
#
# </details>

# %% [markdown]
# **Question 3.** Without attention, TFDSViT's score stays the same. What follows?
#
# <details class="choice"><summary>Attention is useless for images.</summary>
#
# **No.** DINOv2 is itself made of attention blocks.
#
# </details>
# <details class="choice"><summary>This score is no evidence for TFDSViT's blocks.</summary>
#
# **Right.** The features, the freezing and the routing earn it.
#
# </details>
# <details class="choice"><summary>The experts could be removed as well, at no cost.</summary>
#
# **No.** That needs a control of its own. One network that learnt the whole stream would forget.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Eq. 13.1 can be computed without making the reconstruction. Given centred vectors of
# shape (N, C) and orthonormal `axes` of shape (code, C), return the N energies from the lengths of the
# vectors and of their codes.
#
# <details><summary>Hint</summary>
#
# The reconstruction is at right angles to the error, and is as long as the code. Use Pythagoras' theorem.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_energy(linear_energy):
    seed = torch.Generator().manual_seed(13)
    for n, channels, code in ((5, 4, 2), (1, 6, 1), (7, 7, 3)):
        centred = torch.randn(n, channels, generator=seed)
        axes = torch.linalg.qr(torch.randn(channels, code, generator=seed)).Q.T
        wanted = (centred @ axes.T @ axes - centred).square().sum(dim=1)
        got = attempt(linear_energy, centred, axes)
        expect(got, wanted, "The energy", hint="Subtract squared lengths.")


# %% tags=["blank"]
def linear_energy(centred, axes):
    raise NotImplementedError  # replace this line


check_energy(linear_energy)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def linear_energy(centred, axes):
#     codes = centred @ axes.T
#     return (centred.norm(dim=1) - codes.norm(dim=1)).square()
#
#
# check_energy(linear_energy)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def linear_energy(centred, axes):
#     codes = centred @ axes.T  # N×code
#     return centred.square().sum(dim=1) - codes.square().sum(dim=1)
#
#
# check_energy(linear_energy)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** In `FeatureTFDSViT`, set the window to ten images, as in the paper. Run the cell, and
# press *Retrain*. What happens to the signal, and to the number of submodels?
#
# <details><summary>Answer</summary>
#
# The mean of ten energies has $\sqrt{5}$ times the standard deviation of the mean of fifty, and $\sqrt{10}$ times that of a hundred. The band of
# dots widens, more of them cross γ inside a task, and there are more false births. Raising γ to
# make up for that risks missing a change.
#
# </details>
#
# **Exercise 3.** On a shuffled stream, SEDEM adds one expert beyond the automatic one, although nothing
# has changed. Why?
#
# <details><summary>Answer</summary>
#
# Its buffer keeps the examples on which the frozen expert has the highest loss. Given time, those are nearly all
# examples that the frozen expert gets wrong. The current expert learns to get them right, so the two
# disagree about almost the whole buffer, and Eq. S1 takes that for a new task.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Oquab and others (2024)](../book/reference/bibliography.md#pretrained-networks) describe how DINOv2 was trained.
# - [Chapter 20](20_pretrained.ipynb) compares other classifiers on a pretrained network.
