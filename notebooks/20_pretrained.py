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
# # 20. Standing on a pretrained network
#
# Most learners in this book began knowing nothing, and had to learn to see while the stream went by. Few
# people work that way now. As in [chapter 13](13_on_features.ipynb), they download a network that has already seen millions of photographs,
# and freeze it. If its weights never change, is there anything left to forget?
#
# **You will be able to** choose a classifier for the features of a frozen network, of images or of text, and say what its score does not show.
#
# **You need** replay from [chapter 3](03_replay.ipynb), and the streaming LDA of [chapter 15](15_beyond.ipynb). New words are in the [glossary](../book/reference/glossary.md).
#
# Here are two recorded runs on CIFAR-100. Both read the same frozen network, and each puts one
# linear layer on top.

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
from importlib.resources import files

import pandas as pd
import torch
import torch.nn.functional as F
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.data import Spec
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import plots, show, slider, subplots, use_style
from tfcl_lite.methods.pretrained import Adapter
from tfcl_lite.parts.backbone import Backbone
from tfcl_lite.parts.lda import StreamingLDA
from tfcl_lite.results import mean, table
from tfcl_lite.results.plan import named
from tfcl_lite.results.report import markdown

use_style()
torch.manual_seed(0)
device = tfcl.resolve_device("auto")  # the GPU, if PyTorch can use one
PRETRAINED = {name: named("pretrained", data=name) for name in ("cifar10", "cifar100")}
SHORT = {name: cells.pop("short stream") for name, cells in PRETRAINED.items()}
ON_RESNET = PRETRAINED["cifar10"].pop("on ResNet-18")
descent, sums = (PRETRAINED["cifar100"][name] for name in ("linear head", "LDA"))

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
show(
    plots.accuracy_curves(
        {"gradient descent": descent.records(), "LDA": sums.records()}
    ),
    alt="Accuracy on the classes met so far, over twenty tasks. The layer that is trained by "
    "gradient descent falls far below LDA, which ends near 80%.",
)
with claim("gradient descent ends over thirty points below LDA"):
    assert mean(descent) + 30 < mean(sums)

# %% [markdown]
# There is. The last layer can forget all by itself: each step raises the scores of the classes that
# are present, and lowers the rest. But the other line shows that the features held the answer all
# along. This chapter is about what to put on top of them, and what the result then means.
#
# ## Features, once
#
# The frozen network is called a **backbone**. Ours is DINOv2's smallest vision transformer (Oquab
# and others, 2024), which has 21 million weights and was trained without labels. We enlarge an image
# to 126×126, and the network cuts it into $N = 81$ patches. As in [chapter 4](04_expert.ipynb), each
# patch becomes a vector, called a *token*. One more, the *class token* $\mathbf{t}_0$, gathers from them all. Our feature
# joins it to the mean of the others, as they leave the last block:
#
# $$
# \mathbf{z} = \Big[\, \mathbf{t}_0,\ \frac{1}{N} \sum_{i=1}^{N} \mathbf{t}_i \,\Big]. \tag{20.1}
# $$
#
# The next cell needs the library `timm`, which Colab has, and downloads about 90 MB. If it lacks either, it
# says so, and the rest of the chapter runs all the same.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Twenty photographs that come with the package
from PIL import Image
from torchvision.transforms.functional import pil_to_tensor

# From CIFAR-10's test set (Krizhevsky and Hinton, 2009), as the Foolbox package ships them.
strip = Image.open(files("tfcl_lite.figures") / "cifar10_sample.png")  # side by side
photos = torch.stack(pil_to_tensor(strip).split(32, dim=2))  # (20, 3, 32, 32), uint8
names = strip.info["Title"].split()

# %%
NAME = "vit_small_patch14_dinov2.lvd142m"
try:
    backbone = Backbone(NAME, side=126, device=device)
except OSError as error:
    backbone = None
    print("Equation (20.1) and the picture after it are left out.", error)

if backbone:
    import timm

    side = backbone.side  # a whole number of patches
    vit = timm.create_model(NAME, pretrained=True, img_size=side).eval().to(device)
    colour, spread = (torch.tensor(vit.pretrained_cfg[k]) for k in ("mean", "std"))
    x = F.interpolate(photos / 255, size=side, mode="bicubic", antialias=True)
    x = (x.clamp(0, 1) - colour[:, None, None]) / spread[:, None, None]
    with torch.no_grad():
        t = vit.forward_features(x.to(device))  # (20, 1 + 81, 384)
    z = torch.cat([t[:, 0], t[:, 1:].mean(dim=1)], dim=1)  # Eq. (20.1): (20, 768)
    with claim("Eq. (20.1) gives the package's features"):
        assert torch.allclose(z, backbone(photos), atol=1e-2)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
if backbone:
    rows, right = {"a photograph": torch.arange(20)}, {}
    for space, points in (("pixels", photos.flatten(1).float()), ("features", z.cpu())):
        picks = torch.cdist(points, points).fill_diagonal_(torch.inf).argmin(dim=1)
        right[space] = sum(names[i] == names[j] for i, j in enumerate(picks))
        rows[f"nearest in {space}: {right[space]} of 20 in its class"] = picks
    with claim("neighbours in features share a class far more often"):
        assert right["features"] >= right["pixels"] + 6

    fig, axes = subplots(3, 1, figsize=(6.4, 3.3))
    for ax, (title, picks) in zip(axes, rows.items(), strict=True):
        ax.imshow(torch.cat(list(photos[picks[:8]]), dim=2).permute(1, 2, 0).numpy())
        ax.set_title(title, loc="left")
        ax.axis("off")
    show(
        fig,
        alt="Eight of twenty photographs, each above its nearest neighbour in pixels and in "
        "features. In pixels the colours match. In features the subjects mostly do.",
    )

# %% [markdown]
# In pixels, a photograph is near others of the same colours. In features, it is near others of the same
# thing, although we have given no label yet. Most of the problem has been solved before the stream begins.
#
# The backbone is also nearly all of the cost. But it is frozen, so `Backbone` computes each image's
# feature once, and keeps it on disk.
#
# ## Three heads made of sums
#
# What sits on the backbone is called a **head**. The simplest keeps the mean feature
# $\boldsymbol\mu_c$ of each class, and answers with the **nearest mean**:
#
# $$
# \hat y = \arg\min_c \lVert \mathbf{z} - \boldsymbol\mu_c \rVert^2. \tag{20.2}
# $$
#
# A new class changes no old mean, so the order of arrival cannot matter. But plain distance trusts
# every direction alike, even one in which the images of a class vary wildly. **LDA**, Eq. (15.4) of
# [chapter 15](15_beyond.ipynb), corrects for that with the covariance. Shrink the covariance all the
# way to a sphere, and with classes of equal size it is the nearest mean again.
#
# Heads do not care where their features come from. So that these cells need no download, we try them
# on the raw pixels of digits.

# %%
data = tfcl.load("mnist-5k").to(device)
train, test = (x.flatten(1) / 255 for x in (data.x_train, data.x_test))  # (N, 784)


def streamed(embed, shrinkage):
    """LDA's labels for the test images, after the classes have come in turn."""
    lda = StreamingLDA(embed(test[:1]).shape[1], shrinkage, device)
    for rows in data.y_train.argsort().split(100):
        lda.update(embed(train[rows]), data.y_train[rows])
    return lda.scores(embed(test)).argmax(dim=1)


def percent(labels):
    return 100 * (labels == data.y_test).float().mean().item()


mu = torch.stack([train[data.y_train == c].mean(0) for c in range(10)])  # (10, 784)
nearest = torch.cdist(test, mu).argmin(dim=1)  # Eq. (20.2)
linear = percent(streamed(lambda z: z, shrinkage=0.1))
print(f"nearest mean: {percent(nearest):.1f}%, LDA: {linear:.1f}%")

with claim("LDA shrunk to a sphere is the nearest mean"):
    assert (nearest == streamed(lambda z: z, shrinkage=1)).float().mean() > 0.995
with claim("the covariance gains over two points"):
    assert linear > percent(nearest) + 2

# %% [markdown]
# Both draw flat boundaries. To bend them, we could train a hidden layer, and it would forget.
# **RanPAC** (McDonnell and others, 2023) adds a hidden layer and *does not train it*:
#
# $$
# \mathbf{h} = \max(0,\ W^\top \mathbf{z}), \qquad W_{ij} \sim \mathcal{N}(0, 1). \tag{20.3}
# $$
#
# Each of its $M$ units folds the space along a random plane. With enough folds, classes that no
# plane could separate come apart. And since $W$ never changes, the sums over $\mathbf{h}$ stay true.

# %%
widths = (30, 100, 300, 1000, 3000)
W = torch.randn(784, max(widths)).to(device)  # (D, M)
projected = {
    M: percent(streamed(lambda z, M=M: (z @ W[:, :M]).relu(), 0.1))  # Eq. (20.3)
    for M in widths
}

if backbone:  # the package's method, on the photographs
    spec = Spec("photos", (3, 32, 32), num_classes=10)
    same = {"backbone": NAME, "backbone_side": side}
    ranpac = tfcl.make("pretrained-lda", spec, 0, same | {"projection": 100}, device)
    h = (z @ ranpac.directions).relu()
    with claim("Eq. (20.3) gives the package's projection"):
        assert torch.allclose(ranpac.embed(photos), h, atol=0.3)


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw_heads(M):
    fig, ax = subplots(figsize=(6.4, 1.9))
    scores = [percent(nearest), linear, projected[M]]
    bars = ax.barh(["nearest mean", "LDA", "projection"], scores)
    ax.bar_label(bars, fmt="%.1f", padding=3)
    ax.set(xlim=(0, 110), xticks=range(0, 101, 20), xlabel="accuracy on digits (%)")
    ax.invert_yaxis()
    return fig, f"Half of an M×M covariance takes {2 * M**2 / 1e6:.2g} MB."


slider(
    draw_heads,
    controls={"M": widths},
    start={"M": widths[-2]},
    alt="Accuracy of three heads on the pixels of digits. The projection is the worst with 30 "
    "units, and the best by far with thousands.",
)
with claim("a narrow projection loses, and a wide one gains over five points"):
    assert projected[min(widths)] < linear < projected[max(widths)] - 5

# %% [markdown]
# A narrow projection throws information away. A wide one gains, and pays with a covariance that grows
# as $M^2$.
#
# > **Departure from the paper.** RanPAC can first adapt the backbone on the first task, and it tunes
# > the weight penalty of a least-squares classifier at the end of each task. Both need boundaries. We keep
# > only its projection, and put our streaming LDA, with a fixed shrinkage, after it.
#
# ## Heads that take steps
#
# The layer in the opening figure can be mended as in [chapter 3](03_replay.ipynb), by **replay**. The
# buffer can now hold features in place of images, since they never go stale. A step on one layer
# is so cheap that `pretrained-er` replays 100 of them beside each ten new ones.
#
# Or we can grow. A copy of the backbone for each expert would be wasteful, so an expert is only
# a small correction to it, called an **adapter**. It squeezes the feature through a few units, and adds
# the result back:
#
# $$
# \mathbf{z}' = \mathbf{z} + U_k \max(0,\ V_k \mathbf{z} + \mathbf{b}_k). \tag{20.4}
# $$
#
# $U_k$ starts at zero, so a new expert sees just what the backbone sees.

# %%
expert, some = Adapter(width=768, bottleneck=32, classes=10), torch.randn(5, 768)
with claim("a new adapter changes nothing"):
    assert torch.equal(expert.adapt(some), some)

U = torch.nn.init.normal_(expert.up.weight)  # (768, 32), as if it had been trained
V, b = expert.down.weight, expert.down.bias  # (32, 768) and (32,)
adapted = some + (some @ V.T + b).relu() @ U.T  # Eq. (20.4)
with claim("Eq. (20.4) gives the package's adapter"):
    assert torch.allclose(adapted, expert.adapt(some), atol=1e-3)

# %% [markdown]
# `pretrained-experts` gives each adapter a linear classifier. As in chapter 15, it grows on surprise, and its
# selector is LDA, now on the backbone's features.
#
# A **prompt** is another kind of small expert: a few learnt tokens that enter the transformer beside
# the image's own. No weight changes, but every patch attends to the new tokens, so the features do.
# L2P (Wang and others, 2022) keeps a pool of prompts, each with a key. An image passes through the
# plain backbone once, its feature picks the nearest keys, and it passes through again with their
# prompts. You have met this design: the prompts are experts, and the keys are a selector.
#
# > **Departure from the papers.** Adapters usually sit *inside* the transformer's blocks, where they can
# > change what it looks for. Ours sit after it, and can only rearrange what it found. Adapters inside,
# > and prompts, need a backward pass through the backbone at every step, and no cache helps them. We
# > have run neither, so the tables below say nothing about them.
#
# ## The heads compared
#
# These are recorded runs on the whole split streams. The times and sizes are those of the heads alone.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the tables
for name, cells in PRETRAINED.items():
    columns = ["forgetting", "submodels", "state_bytes", "cpu_seconds"]
    display(Markdown(f"**{name}**\n\n" + table(cells, columns)))

    score = {head: mean(cell) for head, cell in cells.items()}
    size = {head: mean(cell, "state_bytes") for head, cell in cells.items()}
    with claim("sums beat steps, and each refinement of the sums gains a little"):
        assert score["nearest mean"] + 1 < score["LDA"] < score["nearest mean"] + 5
        assert score["LDA"] - 1.5 < score["with replay"] < score["LDA"]
        assert max(score, key=score.get) == "projection"
        assert size["nearest mean"] == size["LDA"] < size["projection"] / 30
    with claim("the adapters add nothing, and their mistakes lie between tasks"):
        assert abs(score["adapters"] - score["LDA"]) < 0.5
        assert mean(cells["adapters"], "true_task_accuracy") > 96

# %% [markdown]
# - **Sums beat steps.** Replay rescues the linear head, but only to about a point below LDA, which
#   stores no example and has no learning rate.
# - **Each refinement of the sums gains a little.** The covariance adds two to four points to the nearest
#   mean. The projection adds one to three more, for over thirty times the memory. (The first two show
#   equal bytes because our nearest mean is LDA shrunk to a sphere, which keeps a covariance that it has no need of.)
# - **The adapters add nothing.** They match LDA, which is their selector. Told the true task, they
#   would be right over 96% of the time, so nearly all the mistakes are between tasks, where no adapter
#   has a say. [Chapter 16](16_networks.ipynb) takes up that problem.
#
# So the head is worth a few points. Now we keep LDA, and change what is under it: a stream cut to a
# tenth or a fifth, and a smaller, older backbone.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
rows = {}
for name, cells in PRETRAINED.items():
    rows |= {name: cells["LDA"], f"{name}, short stream": SHORT[name]}
    with claim("a short stream costs less than a point"):
        assert 0 < mean(cells["LDA"]) - mean(SHORT[name]) < 1
rows["cifar10, on ResNet-18"] = ON_RESNET
display(Markdown(table(rows, ["state_bytes"])))
with claim("the older backbone costs about ten points"):
    assert 9 < mean(rows["cifar10"]) - mean(ON_RESNET) < 11

# %% [markdown]
# Most of the stream was hardly needed: leaving it out costs less than a point. Changing the backbone
# costs about ten. What matters most was learnt before the stream began.
#
# ## The same heads on text
#
# A head never sees an image, so it need not come from one. **Banking77** (Casanueva and others, 2020) has 13,000
# questions to a bank, each labelled with one of 77 things that a customer may want. A frozen language
# model, `all-MiniLM-L6-v2`, turns each into 384 numbers. The [manual](../book/reference/pretrained.md#text-or-any-other-vectors)
# has that recipe. Then the vectors go wherever images went, five classes at a time:
#
# ```python
# data = tfcl.load("banking77.npz", vectors=True)
# tfcl.compare(["finetune", "er", "lda"], data)
# ```

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
banking = pd.read_csv(files("tfcl_lite.results") / "banking77.csv", index_col="method")
lines = [
    [
        f"`{name}`",
        f"{row.accuracy:.1f} ± {row.spread:.1f}",
        f"{row.state_bytes / 1e6:.1f}",
    ]
    for name, row in banking.drop("offline").iterrows()
]
score = banking.accuracy
lines.append(
    ["logistic regression, on all the data at once", f"{score.offline:.1f}", ""]
)
display(
    Markdown(
        markdown(["Recorded, 3 seeds", "Accuracy (%)", "State (MB)"], lines, "--:")
    )
)
with claim("on text, LDA beats replay and nearly matches offline training"):
    assert (
        score.finetune < 20 < 70 < score.er < score.lda < score.offline < score.lda + 3
    )
    assert banking.state_bytes.lda < 1e6


# %% [markdown]
# The story is the same. Steps forget, replay repairs most of the harm, and sums beat both. In one pass and under a
# megabyte, LDA comes within three points of a classifier that had every question at once.
#
# ## What has it already seen?
#
# It is tempting to set these scores beside those of chapter 15. We never do, and `tfcl.compare`
# refuses to. The stream's classes are new to the head, but not to the backbone.
#
# - **DINOv2** comes from LVD-142M, a set of 142 million images. It holds all of ImageNet-22k, and
#   web images that were picked for their likeness to those of chosen data sets. The paper's Table 18 counts CIFAR among
#   those, though its Table 15 does not. Near copies of test images were removed, but it has seen a great many like them.
# - **ResNet-18**, as `resnet18.a1_in1k`, was trained on ImageNet-1k *with its labels*, among them
#   many kinds of dog, cat, bird and ship. And mini-ImageNet is cut from ImageNet, so on that data set
#   neither backbone can be tested fairly.
#
# So a high score here shows that a good description of images can be *used* without forgetting. It
# does not show that one can be *learnt* without forgetting, which was the question of the earlier
# chapters. On images unlike the web's, such as radar or cells under a microscope, the features may
# lack what is needed, and no head can put it back.
#
# If you simply need a classifier of photographs that goes on learning, start here, with
# [`tfcl learn`](../book/reference/cli.md).
#
# ## Summary
#
# - Freezing the backbone does not stop forgetting. A last layer forgets by itself.
# - Nearest mean, LDA and LDA on a random projection keep only sums, so the order of arrival cannot
#   harm them. The projection is the most accurate, and by far the largest.
# - Frozen features are computed once. Adapters inside the network, and prompts, give that up.
# - Adapters on top of the features add nothing to their selector here.
# - A backbone has met the stream's subjects before. Say what it has seen, and never rank it against a
#   learner that began from nothing.
#
# ## Check yourself

# %% [markdown]
# **Question 1.** The backbone is frozen. Can a linear head, trained by gradient descent, still forget?
#
# <details class="choice"><summary>Yes: absent classes' scores fall.</summary>
#
# **Right.** That needs only one layer, as the opening figure shows.
#
# </details>
# <details class="choice"><summary>No, the features never change.</summary>
#
# **No.** The features are safe, but the head's weights are not.
#
# </details>
# <details class="choice"><summary>Only when it runs out of capacity.</summary>
#
# **No.** LDA is a linear layer of the same size, and holds all the classes.
#
# </details>

# %% [markdown]
# **Question 2.** Why is RanPAC's hidden layer never trained?
#
# <details class="choice"><summary>It was pretrained with the backbone.</summary>
#
# **No.** Its weights are random, and have seen no data.
#
# </details>
# <details class="choice"><summary>Random features are the most accurate.</summary>
#
# **No.** They make up for being untrained by being many, and a narrow projection does badly.
#
# </details>
# <details class="choice"><summary>So that the old sums stay true.</summary>
#
# **Right.** If the layer moved, the old classes' means would describe features that no longer exist.
#
# </details>

# %% [markdown]
# **Question 3.** LDA on a backbone beats a method that starts from nothing. What follows?
#
# <details class="choice"><summary>Good features can be used without forgetting.</summary>
#
# **Right.** Whether they can be learnt without forgetting is another question.
#
# </details>
# <details class="choice"><summary>It is the better continual learner.</summary>
#
# **No.** It had millions of images before the stream, and the other had none.
#
# </details>
# <details class="choice"><summary>It will win on any images.</summary>
#
# **No.** On images unlike those that the backbone met, its features may lack what is needed.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** The nearest mean is a linear layer in disguise. Write `as_layer`, which takes the means,
# shaped (classes, D), and returns a `weight` and a `bias` such that `z @ weight.T + bias` is largest
# for the nearest mean.
#
# <details><summary>Hint</summary>
#
# Multiply out the square in Eq. (20.2). One of its three terms is the same for every class.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_as_layer(as_layer):
    generator = torch.Generator().manual_seed(0)
    means, z = (torch.randn(n, 3, generator=generator) for n in (6, 200))
    weight, bias = as_layer(means.clone())
    expect(
        (z @ weight.T + bias).argmax(dim=1),
        torch.cdist(z, means).argmin(dim=1),
        "the class that your layer picks for each of 200 points",
        hint="A long mean has a large product with z. The bias must make up for that.",
    )


# %% tags=["blank"]
def as_layer(means):
    raise NotImplementedError  # replace this line


check_as_layer(as_layer)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def as_layer(means):
#     return means, torch.zeros(len(means))
#
#
# check_as_layer(as_layer)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def as_layer(means):
#     return means, -means.square().sum(dim=1) / 2
#
#
# check_as_layer(as_layer)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Take the $\max$ out of Eq. (20.3), and run the projection again. What does it reach
# with 3,000 units, and why?
#
# <details><summary>Answer</summary>
#
# About what LDA reaches on the pixels themselves. A linear function of $W^\top \mathbf{z}$ is a linear
# function of $\mathbf{z}$, so the boundaries are flat again, however many units there are.
#
# </details>
#
# **Exercise 3.** LDA's `forgetting` in the tables is above zero, although it ends exactly as it would with all the
# data at once. What is being measured?
#
# <details><summary>Answer</summary>
#
# The question gets harder. After the first task, an image has only a few classes to be mistaken for,
# and at the end it has them all. Eq. (2.5) counts that fall too, so a perfect memory does not score zero.
#
# </details>
#
# ## Read next
#
# - McDonnell and others (2023) give RanPAC, and test it on many streams.
# - Wang and others (2022) give L2P, where learning with prompts begins.
# - Oquab and others (2024) say how DINOv2 and its data were made.
#
# All are in the [bibliography](../book/reference/bibliography.md).
