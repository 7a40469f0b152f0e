# ---
# jupyter:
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
# **You will be able to** say why both methods fail on photographs, and what each repair is worth.
#
# **You need** [chapter 6](06_energy.ipynb), [chapter 9](09_selector.ipynb), [chapter 11](11_who_answers.ipynb), and to have met
# principal components. New words are in the [glossary](../book/reference/glossary.md).
#
# CIFAR-10 has 50,000 training photographs of 32×32 pixels, in ten classes. Here are twenty from its
# test set (Krizhevsky and Hinton, 2009).

# %% cellView="form" jupyter={"source_hidden": true} tags=["setup"]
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

# %%
import torch
import torch.nn.functional as F
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import plots, show, slider, subplots, to_numpy, use_style
from tfcl_lite.results import COMPARISONS, STUDIES, Cell, mean, table
from tfcl_lite.results.plan import named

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
# The stream brings two classes at a time, and the buffer holds 1,000 images. This is a recorded run
# of SEDEM as chapters 7 to 9 built it, with a convolutional extractor. That is SEDEM
# **as printed**, and `settings={"budget": "plain"}` asks for it.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
LADDERS = {method: named("ladders", method=method) for method in ("sedem", "tfdsvit")}
plain = {method: ladder["plain"] for method, ladder in LADDERS.items()}
show(
    plots.class_accuracy(plain["sedem"].records()[0]),
    alt="Each class's accuracy along the stream. Each later class rises a little, and fades.",
)
finetune = mean(Cell("finetune", "cifar10"))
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
rebuilt = F.interpolate(code, scale_factor=4, mode="bilinear")
energy = (rebuilt - images).square().flatten(1).sum(dim=1)  # (20,)
assert energy.max() > 4 * energy.min()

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
# it would win.

# %%
from tfcl_lite.parts.autoencoders import VAE, Autoencoder

is_animal = torch.tensor([name in ("cat", "dog", "frog", "horse") for name in names])
crops = F.unfold(images, 8, stride=2).mT  # (20, 169 crops, 192 numbers)
vehicles, animals = crops[~is_animal].flatten(0, 1), crops[is_animal].flatten(0, 1)


def trained(x, updates):
    model = Autoencoder(192, hidden=64, latent=16)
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


rival, lives = trained(vehicles, 100), [10, 30, 100, 300, 1000]
models = [trained(animals, updates) for updates in lives]
shares = torch.tensor([wins(model, rival) for model in models])
assert shares[0, 0] < 35 and shares[-1, 1] > 75 and shares[2, 0] > 50 > shares[2, 1]

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.0))
ax.semilogx(lives, shares[:, 0], "o-", label="crops of animals")
ax.semilogx(lives, shares[:, 1], "s--", label="crops of vehicles")
ax.set_xticks(lives, lives)
ax.minorticks_off()
ax.set(xlabel="updates of the animals' autoencoder (its rival had 100)", ylim=(-3, 103))
ax.set(ylabel="crops that it wins (%)")
ax.legend(loc="lower right")
show(
    fig,
    alt="Both curves climb from near zero to near 100 as training lengthens. Trained "
    "longest, the animals' autoencoder wins the vehicles too.",
)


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


mu, V, variances = solve(animals, 16)
ours = linear_energy(animals, mu, V)
solved = Autoencoder(192, hidden=0, latent=16)
solved.solve(animals)
assert torch.allclose(solved(animals), ours, rtol=0.02, atol=0.01)

stepped = models[-1](animals).mean()
print(f"mean energy: {ours.mean():.2f} solved, {stepped:.2f} after 1,000 updates")
assert ours.mean() < stepped

# %% [markdown]
# It takes a moment, and beats a thousand updates of the deeper network. The package solves each
# autoencoder when its expert is frozen, and the newest whenever a prediction is wanted, so answers in
# mid-stream are as fair as those at the end. Its code has 100 or 200 numbers, in place of 16.
# It also solves on each photograph's mirror image, since a mirrored cat is still a cat.
#
# SEDEM's VAE can be solved too (Lucas and others, 2019). Give its decoder the variance $\sigma^2$, and
# let $v_i > \sigma^2$ be the buffer's variance along axis $i$. We quote their result: the loss of
# [chapter 9](09_selector.ipynb), at the best weights and the mean code, is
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
loss = ours / (2 * noise) + terms.sum(dim=1) / 2  # Eq. (12.2)

vae = VAE(192, hidden=0, latent=16, variance=noise)
vae.solve(animals)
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
z = F.layer_norm(h.flatten(1).sqrt(), [2048])
assert torch.allclose(z, trunk(images), atol=1e-2)

# %% [markdown]
# The experts read the trunk too, and learn above it. In SEDEM each has a dense layer, whose output the mask
# can lend. In TFDSViT the trunk's 4×4 places take the part of the patches: sixteen **tokens** of 128 numbers.
# The attention blocks, the sparse mask and KTA are as in chapters 4 and 5.
#
# One more link helps TFDSViT. A submodel learns from little more than one buffer, which is too few images to teach its
# blocks what to keep. So a **shortcut** hands the trunk's features to the classifier, beside the MLP's.

# %%
tfdsvit = tfcl.make("tfdsvit", cifar10, device="cpu")
submodel, z = tfdsvit.experts[0], tfdsvit.trunk(images)  # (20, 2048)

tokens = z.view(20, 128, 16).mT  # (20, 16 places, 128 channels)
attended = submodel.blocks(tokens)  # (20, 16, 3 blocks, 16), (T1) to (T3)
logits = submodel.classifier(torch.cat([submodel.mlp(attended.flatten(1)), z], dim=1))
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
for batch in range(81):  # the second task begins at batch 80
    learner.observe(*stream[batch])

first = learner.trunk(torch.cat([stream[b][0] for b in range(20)]) / 255)  # (200, 2048)
held = torch.arange(200) % 5 == 0
mu, V, _ = solve(first[~held], L=16)
unit = linear_energy(first[held], mu, V).mean()

mu, V, _ = solve(first, L=16)  # the only frozen autoencoder
arriving = learner.trunk(stream[80][0] / 255)  # 2s and 3s
signal = linear_energy(arriving, mu, V).mean() / unit  # Eq. (12.3)
assert abs(signal / learner.expansion.signal - 1) < 0.02 and signal > 2
print(f"The new digits have {signal:.1f} times the usual energy.")

# %% [markdown]
# > **Departure from the paper.** Its γ is a raw squared error, which is `scaled_gamma=False`.
#
# ## Move the thresholds
#
# Photographs are harder than digits. Here is the repaired TFDSViT on all of CIFAR-10, at seven values of γ. Each dot is a test,
# and a vertical line is an expansion. After one, the buffer takes 100 batches to fill, and nothing is tested.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
swept = {"tfdsvit": [], "sedem": []}
for cell in STUDIES["cifar10-thresholds"]:
    swept[cell.method] += cell.records()[:1]

plots.threshold_slider(
    swept["tfdsvit"],
    "gamma",
    start=1.1,
    alt="Repaired TFDSViT on CIFAR-10. The energy is a noisy band. A low γ adds submodels "
    "all along the stream, and a high one misses whole tasks.",
)
at = {record.config["gamma"]: record for record in swept["tfdsvit"]}
assert at[1.1].submodels > at[1.2].submodels > at[1.25].submodels > at[1.3].submodels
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
at = {record.config["beta"]: record for record in swept["sedem"]}
assert at[0.002].submodels == 6 < at[0.15].submodels
assert all(run.accuracy < at[0.05].accuracy for beta, run in at.items() if beta > 0.05)

# %% [markdown]
# Past β = 0.05, more experts are *worse*. (S4) fills the buffer with the frozen experts' mistakes, so the agreement sinks even within a task. At a high β, an
# expert is frozen on little but those mistakes. At the default of 0.002, growth waits until the buffer holds a new task and almost nothing else.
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
# A submodel is now a small network that has seen little more than one buffer. It is the dozens of them together that know the stream.
#
# Each rung is one seed, so trust only the large steps. As printed, TFDSViT's seeds differ by nine points, and seed 0 is its best.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Both ladders as tables, with their costs
columns = ["task_group_accuracy", "true_task_accuracy", "submodels", "cpu_seconds"]
for method, ladder in LADDERS.items():
    display(Markdown(f"**{method}**\n\n" + table(ladder, columns)))

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title A check of the paragraphs on the ladders
s, t = ({rung: r.accuracy for rung, r in runs[m].items()} for m in ("sedem", "tfdsvit"))
assert all(
    s[rung] < s["plain"] + 1 for rung in ("equal training", "solved", "wide code")
)
assert (
    s["fixed trunk"] < s["plain"] + 8 and s["VAE on the trunk"] > s["fixed trunk"] + 17
)
assert s["default"] > s["patient growth"] > s["experts learn"] > s["VAE on the trunk"]
assert t["default"] > t["all on the trunk"] > t["wide code"] + 15 > t["plain"] + 20
seeds = [record.accuracy for record in plain["tfdsvit"].records()]
assert seeds[0] == max(seeds) and 8 < max(seeds) - min(seeds) < 10

# %% [markdown]
# [Chapter 14](14_full_runs.ipynb) sets the defaults beside the papers' tables.
# To run a rung yourself, set `RUN = True`. The first run
# downloads all of CIFAR-10, about 170 MB, and each takes some minutes.

# %%
RUN = False
rung = LADDERS["sedem"]["default"]
if RUN:
    print(tfcl.run(rung.method, tfcl.load("cifar10"), settings=rung.settings))
else:
    print(rung.command())


# %% [markdown]
# ## Summary
#
# - A photograph's energy mostly says how busy it is. What it says about the class is a small correction.
# - So autoencoders can be compared only if they are equally good in general. Linear ones can be
#   solved, which makes sure of it.
# - The largest gain, for both methods, comes from autoencoders that read fixed features in place of pixels or of their own.
# - On photographs γ decides how many submodels there are, far more than where they are added.
#
# ## Check yourself

# %% [markdown]
# **Question 1.** As printed, both methods score about 20% on CIFAR-10. What has gone wrong?
#
# <details class="choice"><summary>The experts have forgotten.</summary>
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
# <details class="choice"><summary>Nearly all, its rival's too.</summary>
#
# **Right.** Its general skill outweighs what the rival knows of its own classes.
#
# </details>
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

# %% [markdown]
# **Question 3.** Why is the trunk never trained?
#
# <details class="choice"><summary>Random features are better than learnt ones.</summary>
#
# **No.** Learnt ones can be far better, as chapters 16 and 20 show.
#
# </details>
# <details class="choice"><summary>It was pretrained on other photographs.</summary>
#
# **No.** Its filters are random numbers, and have seen no image.
#
# </details>
# <details class="choice"><summary>Frozen autoencoders need inputs that keep their meaning.</summary>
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
# - Baldi and Hornik (1989) prove that the best linear autoencoder finds the principal components.
# - Lucas and others (2019) do the same for the linear VAE, which gives Eq. (12.2).
# - Coates, Lee and Ng (2011) show how far one fixed layer of filters gets on CIFAR-10.
#
# All are in the [bibliography](../book/reference/bibliography.md).
