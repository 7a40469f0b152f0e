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
# # 12. From digits to photographs
#
# TFDSViT and SEDEM both work on digits. What happens when the classes are cats, ships and trucks?
#
# **You will be able to** say why both methods fail on photographs, what each repair is worth, and
# how much the repaired methods owe to the papers' own parts.
#
# **You need** [chapter 6](06_energy.ipynb), [chapter 9](09_selector.ipynb), [chapter 11](11_who_answers.ipynb), and to have met
# principal components. New words are in the [glossary](../book/reference/glossary.md).
#
# CIFAR-10 has 50,000 training photographs of 32×32 pixels, in ten classes. Here are twenty from its
# test set (Krizhevsky and Hinton, 2009).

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

# %%
import torch
import torch.nn.functional as F
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import plots, show, slider, subplots, to_numpy, use_style
from tfcl_lite.results import COMPARISONS, STUDIES, Cell, mean, table
from tfcl_lite.results.plan import named
from tfcl_lite.results.report import commands, markdown

use_style()
torch.manual_seed(0)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Twenty photographs that come with the package
from importlib.resources import files

from PIL import Image
from torchvision.transforms.functional import pil_to_tensor

# From CIFAR-10's test set (Krizhevsky and Hinton, 2009), as the Foolbox package ships them.
strip = Image.open(files("tfcl_lite.figures") / "cifar10_sample.png")  # side by side
photos = torch.stack(pil_to_tensor(strip).split(32, dim=2))  # (20, 3, 32, 32), uint8
names = strip.info["Title"].split()
images = photos / 255


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
def draw_photo(ax, image, title=""):
    ax.imshow(to_numpy(image.clamp(0, 1).permute(1, 2, 0)))
    ax.set_title(title, pad=3)
    ax.set_axis_off()


fig, axes = subplots(4, 5, figsize=(5.2, 4.8))
for ax, image, name in zip(axes.flat, images, names, strict=True):
    draw_photo(ax, image, name)
show(
    fig,
    alt="Twenty small photographs of animals and vehicles, on all kinds of background.",
)

# %% [markdown]
# The stream brings two classes at a time, and the buffer holds 1,000 images. This chapter's runs use the package's *engine*, which has the
# algorithms that chapters 4 to 9 built, and a setting for each change that we shall try.
#
# Here is a recorded run of SEDEM **as printed**, which `settings={"budget": "plain"}` asks for. On photographs its extractor is convolutional, as
# in the authors' code.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
LADDERS = {method: named("ladders", method=method) for method in ("sedem", "tfdsvit")}
plain = {method: ladder["plain"] for method, ladder in LADDERS.items()}
show(
    plots.class_accuracy(plain["sedem"].records()[0]),
    alt="Each class's accuracy along the stream. Each later class rises a little, and fades.",
)
finetune = mean(Cell("finetune", "cifar10"))
with claim("as printed, both methods fail, unless they are told the true task"):
    for cell in plain.values():
        assert mean(cell) < finetune + 2 and mean(cell, "true_task_accuracy") > 70
Markdown(
    f"As printed, over three seeds, SEDEM scores **{mean(plain['sedem']):.1f}%** and TFDSViT "
    f"**{mean(plain['tfdsvit']):.1f}%**. Fine-tuning, which forgets everything, scores "
    f"{finetune:.1f}%."
)

# %% [markdown]
# Yet nothing has been forgotten. Told the true task, both score over 70%. So the experts are there,
# and the wrong one is asked. This chapter finds out why, repairs one cause at a time, and shows what
# each repair is worth. The repaired methods are the package's defaults on photographs,
# and on all of MNIST.
#
# ## Energy measures the photograph
#
# Take an autoencoder that knows nothing about any class. Its encoder shrinks an image to 8×8, and its
# decoder enlarges it again. The energy is the squared error, as in (T11).

# %%
code = F.avg_pool2d(images, 4)  # (20, 3, 8, 8): 192 numbers for each image
rebuilt = F.interpolate(code, size=32, mode="bilinear")
energy = (rebuilt - images).square().flatten(1).sum(dim=1)  # (20,)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
shown = energy.argsort()[[0, 3, 7, 12, 16, 19]].tolist()
fig, axes = subplots(2, 6, figsize=(6.4, 2.5))
for (top, bottom), row in zip(axes.T, shown, strict=True):
    draw_photo(top, images[row], f"{energy[row]:.0f}")
    draw_photo(bottom, rebuilt[row])
show(
    fig,
    alt="Six photographs under their energies, above their blurred reconstructions. The "
    "smooth ones have low energies, and the busy ones high.",
)
with claim("the energy varies more than fourfold"):
    assert energy.max() > 4 * energy.min()

# %% [markdown]
# The energy, printed above each photograph, varies more than fourfold, and all that it measures is
# how busy the picture is. A trained autoencoder does little better, since all classes share their
# skies, grass and edges. What it knows of its own classes is a small correction to a large number.
#
# That has two consequences. TFDSViT's test for growth, which compares the energy with a fixed γ, fires
# on busy batches and not on new tasks. And when two autoencoders are compared, any difference in their
# *general* skill drowns the correction.
#
# ## The longest-trained autoencoder wins
#
# As printed, an autoencoder trains for as long as its expert happens to live. To see what
# that does, we cut the twenty photographs into small crops. One autoencoder learns the vehicles for
# 100 updates. Another learns the animals, and we stop it at various points to count the crops that
# it would win. `Autoencoder` is the engine's form of chapter 6's network, with widths that we can choose.

# %%
from tfcl_lite.parts.autoencoders import VAE, Autoencoder

is_animal = torch.tensor([name in ("cat", "dog", "frog", "horse") for name in names])
crops = F.unfold(images, 8, stride=2).mT  # (20, 169 crops, 192 numbers)
vehicles, animals = crops[~is_animal].flatten(0, 1), crops[is_animal].flatten(0, 1)


def trained(x, updates):
    model = Autoencoder(x.shape[1], hidden=64, latent=16)
    adam = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(updates):
        adam.zero_grad()
        model(x[torch.randint(len(x), (64,))]).mean().backward()
        adam.step()
    return model


def wins(model, rival):
    """The percentages of the animals' and the vehicles' crops that `model` wins."""
    return [
        100 * (model(x) < rival(x)).float().mean().item() for x in (animals, vehicles)
    ]


rival_life, lives = 100, [10, 30, 100, 300, 1000]  # in updates
rival = trained(vehicles, rival_life)
models = [trained(animals, updates) for updates in lives]
shares = torch.tensor([wins(model, rival) for model in models])

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.0))
ax.semilogx(lives, shares[:, 0], "o-", label="crops of animals")
ax.semilogx(lives, shares[:, 1], "s--", label="crops of vehicles")
ax.set_xticks(lives, lives)
ax.minorticks_off()
ax.set(xlabel=f"updates of the animals' autoencoder (its rival had {rival_life})")
ax.set(ylabel="crops that it wins (%)", ylim=(-3, 103))
ax.legend(loc="lower right")
show(
    fig,
    alt="Both curves climb from near zero to near 100 as training lengthens. Trained "
    "longest, the animals' autoencoder wins the vehicles too.",
)
with claim("the longer-trained autoencoder wins both kinds of crop"):
    assert shares[0, 0] < 35 and shares[-1, 1] > 75
with claim("with equal training, each autoencoder mostly wins its own crops"):
    of_animals, of_vehicles = shares[lives.index(rival_life)]
    assert of_animals > 50 > of_vehicles


# %% [markdown]
# With a short life it loses its own animals, and with a long one it takes the vehicles too. Only at 100
# updates, level with its rival, does it mostly win the right crops. So every autoencoder must be trained
# equally. The safest way is to train each until it can improve no further.
#
# ## Solve it
#
# That can be done in one step. Remove the hidden layers, so that the autoencoder is linear.
# Its best weights are then known (Baldi and Hornik, 1989). Let $\boldsymbol\mu$ be the mean of the
# buffer, and let the $L$ rows of $V$ be its *principal axes*, the directions in which it varies most.
# The code is $\mathbf{c} = V(\mathbf{x} - \boldsymbol\mu)$, and the energy is whatever that misses:
#
# $$
# E(\mathbf{x}) = \lVert \mathbf{x} - \boldsymbol\mu \rVert^2 - \lVert \mathbf{c} \rVert^2. \tag{12.1}
# $$

# %%
def solve(buffer, L):
    mu = buffer.mean(dim=0)  # (D,)
    _, lengths, V = torch.linalg.svd(buffer - mu, full_matrices=False)
    return mu, V[:L], lengths[:L].square() / len(buffer)  # V is (L, D); variances (L,)


def linear_energy(x, mu, V):
    c = (x - mu) @ V.T  # (N, L)
    return (x - mu).square().sum(dim=1) - c.square().sum(dim=1)  # Eq. (12.1)


L = 16  # the width of the code
mu, V, variances = solve(animals, L)
energies = linear_energy(animals, mu, V)

stepped = models[-1](animals).mean()
print(f"Mean energy when solved: {energies.mean():.2f}")
print(f"Mean energy after {lives[-1]:,} updates: {stepped:.2f}")

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title A check against the engine
solved = Autoencoder(animals.shape[1], hidden=0, latent=L)
solved.solve(animals)
with claim("Eq. (12.1) is the energy that the engine computes"):
    assert torch.allclose(solved(animals), energies, rtol=0.02, atol=0.01)
with claim("the solved autoencoder beats the trained one"):
    assert energies.mean() < stepped

# %% [markdown]
# Solving takes a moment, and beats a thousand updates of the deeper network. The engine solves each
# autoencoder when its expert is frozen, and the newest whenever a prediction is wanted, so answers in
# mid-stream are as fair as those at the end. Its code has 100 or 200 numbers, in place of 16.
# It also solves on each photograph's mirror image, since a mirrored cat is still a cat.
#
# SEDEM's VAE can be solved too (Lucas and others, 2019). Give its decoder the variance $\sigma^2$, and
# let $v_i > \sigma^2$ be the buffer's variance along axis $i$. We quote their result. The VAE's loss is minus the bound
# (S6) of [chapter 9](09_selector.ipynb). At the best weights and the mean code, that loss is
#
# $$
# \frac{E(\mathbf{x})}{2\sigma^2} + \frac12 \sum_{i=1}^{L} \Big( \frac{c_i^2}{v_i}
# + \log\frac{v_i}{\sigma^2} + \frac{\sigma^2}{v_i} - 1 \Big). \tag{12.2}
# $$
#
# The first term is what the code misses. Then $c_i^2 / v_i$ says how unusual the code itself is, which (12.1) never asks.
# The rest does not depend on the image.

# %%
noise = 0.01  # σ²
c, ratio = (animals - mu) @ V.T, variances / noise  # (N, L), (L,)
terms = c.square() / variances + ratio.log() + 1 / ratio - 1
loss = energies / (2 * noise) + terms.sum(dim=1) / 2  # Eq. (12.2)

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title A check against the engine
vae = VAE(animals.shape[1], hidden=0, latent=L, variance=noise)
vae.solve(animals)
with claim("every variance is above σ², so Eq. (12.2) is the engine's loss"):
    assert ratio.min() > 1 and torch.allclose(vae(animals), loss, rtol=0.02)

# %% [markdown]
# > **Departure from the papers.** Their autoencoders have hidden layers and learn by gradient steps.
# > Ours are linear on photographs. `selector_hidden=200` brings the hidden layers back, and
# > `final_selector_updates` then trains each one equally, from new weights, when it is frozen.
#
# ## Give them better features
#
# The autoencoders are now equally good, but at the wrong thing. TFDSViT's read pixels, in which a cat and a
# truck differ less than two cats in different light. SEDEM's each read their own expert's features, so (S7)
# compares bounds that are about unrelated spaces.
#
# One change cures both. We put a **trunk** below all the experts: two convolutions that are random, and never
# trained. Every autoencoder reads its output. Since it never changes, it cannot forget.
#
# Random filters are better than they sound, given a little care. The first ones have nine tenths of
# their mean removed, so that they respond to edges more than to brightness. A square root and a layer
# norm then play down how busy the image is.

# %%
from tfcl_lite.data import Spec

cifar10 = Spec("cifar10", shape=(3, 32, 32), num_classes=10)
trunk = tfcl.make("sedem", cifar10, device="cpu").trunk

h = F.pad(2 * images - 1, (1, 1, 1, 1), mode="replicate")
h = F.avg_pool2d(F.conv2d(h, trunk.first).relu(), 2)  # (20, 64, 16, 16)
h = F.avg_pool2d(F.conv2d(h, trunk.second, padding=1).relu(), 4)  # (20, 128, 4, 4)
h = h.flatten(1).sqrt()
z = F.layer_norm(h, h.shape[1:])  # (20, 2048)

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title A check against the engine
with claim("these lines are the engine's trunk"):
    assert torch.allclose(z, trunk(images), atol=1e-2)

# %% [markdown]
# The experts read the trunk too, and learn above it. In SEDEM each has a dense layer, whose output the mask
# can lend. In TFDSViT the trunk's 4×4 places take the part of the patches: sixteen **tokens** of 128 numbers.
# The attention blocks, the sparse mask and KTA follow the equations of chapters 4 and 5. The engine computes all of a submodel's blocks in one call.
#
# One more link helps TFDSViT. A submodel learns from little more than one buffer, which is too few images to teach its
# blocks what to keep. So a **shortcut** hands the trunk's features to the classifier, beside the MLP's.

# %%
tfdsvit = tfcl.make("tfdsvit", cifar10, device="cpu")
submodel, z = tfdsvit.experts[0], tfdsvit.trunk(images)  # (20, 2048)

tokens = z.view(20, 128, 16).mT  # (20, 16 places, 128 channels)
attended = submodel.blocks(tokens)  # (20, 16, 3 blocks, 16), (T1) to (T3)
logits = submodel.classifier(torch.cat([submodel.mlp(attended.flatten(1)), z], dim=1))

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title A check against the engine
with claim("these lines give the engine's logits"):
    assert torch.allclose(logits, tfdsvit.logits(photos, 0), atol=1e-2)

# %% [markdown]
# > **Departure from the papers.** Neither has a fixed trunk, and TFDSViT has no shortcut. SEDEM's own form is
# > `extractor="convolutional"` with `selector="feature-vae"`. TFDSViT's is `extractor="pixels"` with
# > `selector="autoencoder"`. Our attention blocks are also narrower than the paper's, at 16 numbers for 100.
#
# ## A unit for γ
#
# TFDSViT can now grow by its own test, (T12): add a submodel when every frozen autoencoder gives the arriving batch
# a mean energy of γ or more. But what is a high energy? That depends on the photographs, and on the trunk's
# random filters. So we measure it, once. When the first buffer fills, we hold out a fifth of it, $H$, and solve an
# autoencoder $E_0$ on the rest. Its mean energy on $H$ is the unit:
#
# $$
# \frac{\min_k \bar E_k(\text{batch})}{\bar E_0(H)} \ge \gamma. \tag{12.3}
# $$
#
# A bar is a mean over images. So γ = 1.1 means "a tenth stranger than a familiar image". We check it on digits,
# at the first change of task, with training and further growth switched off. The first buffer is batches 0 to 19. We solve on
# it twice: on four fifths for the unit, and on all of it for the frozen autoencoder.

# %%
repairs = {"selector": "trunk-autoencoder", "selector_hidden": 0, "scaled_gamma": True}
quick = {"gamma": 99, "train_every": 1000}  # it adds no third submodel, and trains none
data = tfcl.load("mnist-5k")
learner = tfcl.make("tfdsvit", data.spec, 0, repairs | quick, device="cpu")
stream = tfcl.split_stream(data, seed=0)
change = stream.boundaries[0]  # the batch at which the second task begins
for batch in range(change + 1):
    learner.observe(*stream[batch])

first = learner.trunk(torch.cat([stream[b][0] for b in range(20)]) / 255)  # (200, 2048)
held = torch.arange(len(first)) % 5 == 0
centre, directions, _ = solve(first[~held], L=16)
unit = linear_energy(first[held], centre, directions).mean()

centre, directions, _ = solve(first, L=16)  # the only frozen autoencoder
arriving = learner.trunk(stream[change][0] / 255)  # 2s and 3s
signal = linear_energy(arriving, centre, directions).mean() / unit  # Eq. (12.3)
print(f"The new digits have {signal:.1f} times the usual energy.")

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title A check against the engine
with claim("Eq. (12.3) is the engine's signal, and new digits raise it above 2"):
    assert abs(signal / learner.expansion.signal - 1) < 0.02 and signal > 2

# %% [markdown]
# > **Departure from the paper.** Its γ is a raw squared error, which is `scaled_gamma=False`.
#
# ## Move the thresholds
#
# Photographs are harder than digits. Here is the repaired TFDSViT on all of CIFAR-10, at seven values of γ. Each black bar spans the lowest and the highest
# signal in a stretch of 50 batches, and each thin vertical line is an expansion. After an expansion, the buffer takes 100 batches to fill, and nothing is tested.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
from dataclasses import replace

swept = {"tfdsvit": [], "sedem": []}
for cell in STUDIES["cifar10-thresholds"]:
    swept[cell.method] += cell.records()[:1]
by_gamma = {record.config["gamma"]: record for record in swept["tfdsvit"]}
heights = [height for record in by_gamma.values() for height in record.signal]


def draw_ranges(gamma):
    record, stretches = by_gamma[gamma], {}
    for step, height in zip(record.signal_steps, record.signal, strict=True):
        stretches.setdefault(step // 50 * 50 + 25, []).append(height)
    fig = plots.growth(
        replace(record, signal_steps=[], signal=[]),
        signal_limits=(min(heights) - 0.05, max(heights) + 0.1),
    )
    lows = [min(each) - 0.01 for each in stretches.values()]  # so that one test shows
    highs = [max(each) + 0.01 for each in stretches.values()]
    fig.axes[0].vlines(list(stretches), lows, highs, "C0", linewidth=3)
    return fig, f"Seed {record.seed}: {plots.outcome(record)}"


slider(
    draw_ranges,
    controls={"γ": sorted(by_gamma)},
    start={"γ": 1.1},
    alt="Repaired TFDSViT on CIFAR-10. The energy is a noisy band. A low γ adds submodels "
    "all along the stream, and a high one misses whole tasks.",
)
with claim("γ decides how many submodels there are, and a high one misses tasks"):
    at = by_gamma
    assert (
        at[1.1].submodels > at[1.2].submodels > at[1.25].submodels > at[1.3].submodels
    )
    assert at[1.1].submodels > 40 and abs(at[1.1].accuracy - at[1.2].accuracy) < 1
    assert max(at[1.3].births) < at[1.3].boundaries[2] and at[1.3].accuracy < 48
    assert at[1.5].submodels == 3

# %% [markdown]
# The signal is a noisy band, and some tasks are simply busier than others. So γ decides *how many* submodels there are far more than *where* they are
# added. At the default of 1.1 the model grows almost as soon as each buffer is full. At 1.2 it has a third fewer submodels, and loses under a point. At 1.3 the
# last two tasks come and go unnoticed, and at 1.5 there are only three submodels.
#
# Now SEDEM, whose signal is the agreement of (S2). It grows when that *falls* to β.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
plots.threshold_slider(
    swept["sedem"],
    "beta",
    start=0.002,
    alt="Repaired SEDEM on CIFAR-10. The agreement drops to zero after each change of task. "
    "A higher β adds experts within tasks too.",
)
with claim("every β above 0.05 adds experts and costs points, most of all 0.3"):
    at = {record.config["beta"]: record for record in swept["sedem"]}
    high = [at[beta] for beta in sorted(at) if beta > 0.05]
    assert at[0.002].submodels == 6 < at[0.15].submodels
    assert all(run.accuracy < at[0.05].accuracy - 4 for run in high)
    assert min(high, key=lambda run: run.accuracy) is at[0.3]
    assert (at[0.3].submodels, at[0.7].submodels) == (8, 16)
    assert 2 < at[0.7].accuracy - at[0.3].accuracy < 3

# %% [markdown]
# At the default of 0.002, growth waits until the buffer holds a new task and almost nothing else. Every β above 0.05 scores at least four points
# less than 0.05 does. The reason is that (S4) fills the buffer with the frozen experts' mistakes, so the agreement sinks even within a task, and an expert is then
# frozen on little but those mistakes. The worst value is 0.3, with 8 experts. The 16 experts of β = 0.7 win back under three points.
#
# ## The price of each choice
#
# A few smaller changes complete the repairs. The code is wider. An expert takes some hundreds of last updates on its buffer before it is
# frozen. And SEDEM's dense layer learns faster.
#
# Here is the climb from each method as printed (`plain`) to its default, as recorded runs on CIFAR-10 with seed 0.
# Every rung keeps the changes before it. Routing by group is the diagnostic of
# [chapter 11](11_who_answers.ipynb), and uses the true tasks. The dashed line is the figure that the paper prints.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the sliders
CHANGES = {
    "plain": "As printed",
    "equal training": "Each VAE starts again when it is frozen, and takes 1,000 updates",
    "solved": "The autoencoders are linear, and solved",
    "wide code": "The code has 200 numbers, not 16",
    "fixed trunk": "The experts read the trunk, but each VAE still reads its own expert's features",
    "VAE on the trunk": "The VAEs read the trunk",
    "experts learn": "The dense layer learns faster, the classifier slower, and both longer",
    "patient growth": "β is 0.002, not 0.5, and is tested more often",
    "all on the trunk": "The autoencoders and the blocks read the trunk, γ has its unit, "
    "and a smaller submodel trains on before it is frozen",
}
LAST = {
    "sedem": "The VAEs see mirror images too, and σ² is halved",
    "tfdsvit": "The classifier has the shortcut",
}
runs = {
    method: {rung: cell.records()[0] for rung, cell in ladder.items() if cell.records()}
    for method, ladder in LADDERS.items()
}


def ladder_slider(method, paper):
    rungs, changes = list(runs[method]), CHANGES | {"default": LAST[method]}
    printed = COMPARISONS["split cifar10"].figures(paper)[method]

    def draw(rung):
        fig, (ax, below) = subplots(2, 1, figsize=(4.6, 5.2), height_ratios=(2.4, 1))
        record, rows = runs[method][rung], range(len(rungs))
        climbed = [runs[method][name] for name in rungs]
        ax.axhspan(rungs.index(rung) - 0.5, rungs.index(rung) + 0.5, color="#EEEEEE")
        ax.plot([r.accuracy for r in climbed], rows, "C0o-", label="per image")
        ax.plot(
            [r.task_group_accuracy for r in climbed], rows, "C3s:", label="by group"
        )
        ax.axvline(printed, color="C1", linestyle="--", label="quoted")
        ax.set_yticks(rows, rungs)
        ax.set(xlabel="accuracy (%)", xlim=(0, 100), ylim=(len(rungs) - 0.5, -0.5))
        below.bar(range(10), record.class_accuracy[-1], color="C2")
        below.set_xticks(range(10), record.classes, rotation=90)
        below.set(ylabel="per image (%)", ylim=(0, 100))
        fig.legend(loc="outside upper center", ncols=3)
        return fig, (
            f"{changes[rung]}. {record.accuracy:.1f}% per image and "
            f"{record.task_group_accuracy:.1f}% by group, with {record.submodels} autoencoders."
        )

    alt = f"The accuracy of {paper} on each rung, above its accuracy on each class."
    slider(draw, controls={paper: rungs}, alt=alt)


ladder_slider("sedem", "SEDEM")

# %% [markdown]
# The first three changes gain nothing per image. A better VAE is no use while each one models its own
# expert's features, and sharing the convolutions is not enough. The leap, of about twenty points, comes
# when all the VAEs read the trunk. Only then do the smaller changes pay.
#
# The rung of *patient growth* lowers β, as the slider above suggested, so that an expert waits for a new task.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
ladder_slider("tfdsvit", "TFDSViT")

# %% [markdown]
# Solving the autoencoders, with a wide code, gains a few points. Again the leap comes with the trunk, and the shortcut adds a little more.
# But the shortcut also lets the classifier ignore the attention blocks, as the controls below will show.
# A submodel is now a small network that has seen little more than one buffer. It is the dozens of them together that know the stream.
#
# Each rung is one seed, so trust only the large steps. As printed, TFDSViT's seeds differ by nine points, and seed 0 is its best.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Both ladders as tables, with their costs
columns = ["task_group_accuracy", "true_task_accuracy", "submodels", "cpu_seconds"]
for method, ladder in LADDERS.items():
    rows = {
        rung if rung in ("plain", "default") else f"{rung} (partly repaired)": cell
        for rung, cell in ladder.items()
    }
    display(Markdown(f"**{method}**\n\n" + table(rows, columns)))

s, t = ({rung: r.accuracy for rung, r in runs[m].items()} for m in ("sedem", "tfdsvit"))
with claim("SEDEM gains nothing until its VAEs read the trunk"):
    for rung in ("equal training", "solved", "wide code"):
        assert s[rung] < s["plain"] + 1
    assert s["fixed trunk"] < s["plain"] + 8
    assert s["VAE on the trunk"] > s["fixed trunk"] + 17
    assert (
        s["default"] > s["patient growth"] > s["experts learn"] > s["VAE on the trunk"]
    )
with claim("TFDSViT's leap comes with the trunk too"):
    assert t["default"] > t["all on the trunk"] > t["wide code"] + 15 > t["plain"] + 20
with claim("as printed, TFDSViT's seeds differ by nine points, and seed 0 is its best"):
    scores = [record.accuracy for record in plain["tfdsvit"].records()]
    assert scores[0] == max(scores) and 8 < max(scores) - min(scores) < 10

# %% [markdown]
# The next cell trains one rung on all of CIFAR-10, if there is a GPU. On a CPU, where a rung takes a few minutes, set `RUN = True`.
# The first run downloads the data, which is about 170 MB.

# %%
RUN = torch.cuda.is_available()
rung = LADDERS["sedem"]["VAE on the trunk"]

print(f"Recorded: {rung.records()[0].accuracy:.1f}%")
if RUN:
    try:
        yours = tfcl.run(rung.learner, rung.data, settings=rung.settings)
        print(f"Yours: {yours.accuracy:.1f}%")
    except OSError as error:  # such as a download without a network
        print(error)

# %% [markdown]
# ## What do the papers' own parts add?
#
# The repaired TFDSViT passes its paper's score, but does it do so by its paper's means? A **control** is the same run with one mechanism taken away. We make three kinds.
#
# - **A part removed.** TFDSViT's attention blocks give zeros, so only the shortcut sees the image. SEDEM loses its knowledge mask.
# - **Growth by a clock.** The model grows at fixed intervals, chosen so that it ends with as many networks as before.
# - **A shuffled stream.** The data never changes, so a rule that detects change should add nothing to the first two networks. Read their number here, and not the
#   accuracy, since each network must now learn all ten classes.
#
# Accuracy says little about a growth rule, so we also score its births. A change of task is **found** by the first birth that follows it, if that comes before the
# next change, and the batches between the two are the **delay**. Every other birth is **false**. The papers' first birth is automatic, so it does not count.

# %%
from tfcl_lite.experiment.metrics import detections

record = runs["sedem"]["default"]
print("Changes:", record.boundaries)
print("Births: ", record.births)
print(detections(record.births, record.boundaries, record.batches))

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
controls = {}
for method, paper in (("tfdsvit", "TFDSViT"), ("sedem", "SEDEM")):
    default = controls[f"{paper}, repaired"] = LADDERS[method]["default"]
    if method == "tfdsvit":
        controls["TFDSViT, no attention"] = named("cifar10-controls")["no attention"]
    else:
        controls["SEDEM, no mask"] = default.with_settings(transfer=False)
    for name, cell in named("cifar10-controls", method=method).items():
        controls[f"{paper}, {name}"] = cell

lines, control, scored = [], {}, {}
for name, cell in controls.items():
    run = control[name] = cell.records()[0]
    automatic = 0 if run.config["expansion"] == "periodic" else 1
    found = detections(run.births, run.boundaries, run.batches, automatic=automatic)
    scored[name] = found
    delays = ", ".join(map(str, found.delays))
    figures = (
        f"{run.accuracy:.1f}",
        run.submodels,
        f"{found.found} of {len(found.delays)}",
    )
    lines.append([name, *map(str, figures), delays, str(found.false_births)])
headings = ["Seed 0", "Accuracy (%)", "Networks", "Found", "Delays", "False births"]
display(Markdown(markdown(headings, lines, "--:") + "\n\n" + commands(controls)))

with claim("neither the attention nor TFDSViT's rule is worth a point"):
    for name in ("no attention", "grown by a clock"):
        gap = (
            control[f"TFDSViT, {name}"].accuracy - control["TFDSViT, repaired"].accuracy
        )
        assert abs(gap) < 1
    assert scored["TFDSViT, repaired"].false_births > 40
    assert control["TFDSViT, shuffled stream"].submodels > 40
with claim("SEDEM's rule finds every change, and beats the clock by a few points"):
    sedem = control["SEDEM, repaired"]
    assert (
        scored["SEDEM, repaired"].found,
        scored["SEDEM, repaired"].false_births,
    ) == (4, 0)
    assert control["SEDEM, shuffled stream"].submodels == 3
    assert 2 < sedem.accuracy - control["SEDEM, grown by a clock"].accuracy < 3
    assert abs(sedem.accuracy - control["SEDEM, no mask"].accuracy) < 1
with claim("SEDEM's three seeds span about two points"):
    scores = [record.accuracy for record in LADDERS["sedem"]["default"].records()]
    assert 1.5 < max(scores) - min(scores) < 2.5


# %% [markdown]
# **The repaired TFDSViT does not score by its paper's means.** Without attention it loses under a point, and a clock does as well as its rule. The rule "finds" all four changes only because
# it fires at nearly every chance, and it fires almost as often when the stream is shuffled. What earns the score is dozens of small classifiers on fixed features, each with a solved autoencoder.
#
# **SEDEM's rule does respond to change.** It finds all four changes with no false birth, and fires only once on the shuffled stream. In the slider above, the agreement
# sinks all through the first two tasks, but it falls sharply at the last two changes. The rule is late, since the new task must first
# fill the buffer. It beats the clock by between two and three points, which is little more than its seeds differ, and its mask adds nothing that we can measure. Each control has one seed.
#
# ## Summary
#
# - A photograph's energy mostly says how busy it is. What it says about the class is a small correction.
# - So autoencoders can be compared only if they are equally good in general. Linear ones can be
#   solved, which makes sure of it.
# - The largest gain, for both methods, comes from autoencoders that read fixed features in place of pixels or of their own.
# - On the random trunk, γ decides how many submodels there are, far more than where they are added. The repaired TFDSViT scores as well with a clock, or with no attention.
# - SEDEM's rule finds every change, but only once the new task has filled its buffer.
#
# ## Check yourself

# %% [markdown]
# **Question 1.** As printed, both methods score about 20% on CIFAR-10. What has gone wrong?
#
# <details class="choice"><summary>The experts have forgotten their classes.</summary>
#
# **No.** They are frozen. Told the true task, both methods score over 70%.
#
# </details>
# <details class="choice"><summary>The wrong expert is asked.</summary>
#
# **Right.** The autoencoders cannot tell whose photograph it is.
#
# </details>
# <details class="choice"><summary>The experts are too small.</summary>
#
# **No.** The repaired submodels are smaller still, and do far better.
#
# </details>

# %% [markdown]
# **Question 2.** One autoencoder trains ten times as long as its rival. Which photographs does it win?
#
# <details class="choice"><summary>Only its own classes, more surely.</summary>
#
# **No.** Most of what it learns, such as edges and skies, serves every class.
#
# </details>
# <details class="choice"><summary>Fewer, because it overfits.</summary>
#
# **No.** In our experiment its share rose all the way to 1,000 updates.
#
# </details>
# <details class="choice"><summary>Nearly all, its rival's too.</summary>
#
# **Right.** Its general skill outweighs what the rival knows of its own classes.
#
# </details>

# %% [markdown]
# **Question 3.** Why is the trunk never trained?
#
# <details class="choice"><summary>Random features are better than learnt ones.</summary>
#
# **No.** Learnt ones can be far better, as chapters 13 and 16 show.
#
# </details>
# <details class="choice"><summary>It was pretrained on other photographs.</summary>
#
# **No.** Its filters are random numbers, and have seen no image.
#
# </details>
# <details class="choice"><summary>Frozen autoencoders need stable inputs.</summary>
#
# **Right.** If the trunk moved, every old energy would be about features that no longer exist.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write the signal of Eq. (12.3). `frozen` holds each arriving image's energy under each
# frozen autoencoder, with shape (images, autoencoders). `held` has the energies of the images in $H$, which are more.
#
# <details><summary>Hint</summary>
#
# One autoencoder must explain the whole batch. Average over the images first.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_signal(scaled_energy):
    hint = "Average each autoencoder's energies, take the least, and only then divide."
    generator = torch.Generator().manual_seed(0)
    for images, autoencoders in ((10, 4), (6, 7), (3, 2)):
        frozen = 100 + 90 * torch.rand(images, autoencoders, generator=generator)
        held = 90 + 60 * torch.rand(40, generator=generator)
        wanted = min(column.mean() for column in frozen.T) / held.mean()
        expect(scaled_energy(frozen, held), wanted.item(), "The signal", hint=hint)


# %% tags=["blank"]
def scaled_energy(frozen, held):
    raise NotImplementedError  # replace this line


check_signal(scaled_energy)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def scaled_energy(frozen, held):
#     return frozen.amin(dim=1).mean() / held.mean()
#
#
# check_signal(scaled_energy)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def scaled_energy(frozen, held):
#     return frozen.mean(dim=0).min() / held.mean()
#
#
# check_signal(scaled_energy)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Why does Eq. (12.3) hold images out? What would happen if the unit were measured on the images
# that $E_0$ was solved on?
#
# <details><summary>Answer</summary>
#
# The unit would be too small. An autoencoder rebuilds the images that it was solved on better than new ones, and with
# as many axes as images it rebuilds them exactly. Familiar batches would pass γ, and the model would grow at every test.
#
# </details>
#
# **Exercise 3.** A wider code always lowers the energy of Eq. (12.1). Does it always route better?
#
# <details><summary>Answer</summary>
#
# No. With as many axes as pixels, every autoencoder rebuilds every image, and all energies are zero.
# A code must be too narrow for the *other* tasks. Eq. (12.2) does not fail in this way, since it also
# asks whether the code itself is a usual one.
#
# </details>
#
# ## Read next
#
# [Chapter 13](13_on_features.ipynb) replaces the random trunk with a pretrained network, on which both rules find the changes.
# [Chapter 14](14_full_runs.ipynb) then sets the methods beside the papers' tables.
#
# - Baldi and Hornik (1989) prove that the best linear autoencoder finds the principal components.
# - Lucas and others (2019) do the same for the linear VAE, which gives Eq. (12.2).
# - Coates, Lee and Ng (2011) show how far one fixed layer of filters gets on CIFAR-10.
#
# All three papers are in the [bibliography](../book/reference/bibliography.md).
