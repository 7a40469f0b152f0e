# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 17. Budgets
#
# You have 32 megabytes, and a stream of photographs. Should you spend them on experts, on a linear
# classifier, or on stored images? Here is a comparison that seems to settle it, and one more bar that overturns it.
#
# **You will be able to** count a learner's bytes and arithmetic, build a fair control, and choose a method for a budget.
#
# **You need** chapters [15](15_beyond.ipynb) and [16](16_networks.ipynb). New words are in the [glossary](../book/reference/glossary.md).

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
import csv
from importlib.resources import files

import torch

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.data import Spec
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import show, slider, subplots, to_numpy, use_style
from tfcl_lite.results import STUDIES, Cell, mean

use_style()
weak = Cell("er", "cifar10", {"buffer_size": 8900})
ensemble = Cell("patch-plus", "cifar10", {"size": "small"})
fair = Cell("er-plus", "cifar10", {"megabytes": 32})


def megabytes(cell):
    return mean(cell, "state_bytes") / 1e6


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
LOOKS = {  # a colour and a marker
    "er": ("#777777", "o"),
    "er-plus": ("#D55E00", "s"),
    "patch-lda": ("#0072B2", "D"),
    "patch-plus": ("#009E73", "P"),
    "tfdsvit": ("#CC79A7", "^"),
    "sedem": ("#E69F00", "v"),
}
fig, ax = subplots(figsize=(6.4, 2.5))
for about, cell in (("replay", weak), ("5 experts", ensemble), ("replay", fair)):
    label = f"{cell.method}\n{about}, {megabytes(cell):.0f} MB"
    bar = ax.barh(label, mean(cell), color=LOOKS[cell.method][0])
    ax.bar_label(bar, fmt="%.1f", padding=3)
ax.set(xlabel="accuracy on Split CIFAR-10 (%)", xlim=(0, 100))
ax.invert_yaxis()
show(
    fig,
    alt="Three bars. Plain replay in 32 MB is far below five experts in 44 MB. Replay with "
    "the experts' own training, in 32 MB, is above both.",
)
with claim("er-plus beats the ensemble in less memory, and plain replay does not"):
    assert mean(weak) + 10 < mean(ensemble) < mean(fair) - 2
    assert max(megabytes(weak), megabytes(fair)) <= 32 < megabytes(ensemble)

# %% [markdown]
# The first two bars say that chapter 16's small ensemble beats replay, even when replay is given almost as much memory. But those two
# differ in far more than their experts. The ensemble also has a better network, a better optimiser, augmentation and averaging.
# `er` has none of them, so it is a weak *control*: it cannot tell us which difference mattered.
#
# The third bar is **`er-plus`**. It is chapter 16's student and its running average, with the same optimiser and loss. It has no selector, and never
# freezes an expert. Every byte that this saves goes on stored images, which it also compresses. It wins, in less memory:
# **on CIFAR-10, a large buffer of compressed images is a better buy than experts and a selector beside a small, uncompressed one.**
# We have not given the ensemble compression too, so this compares two ways to spend the bytes, and does not isolate the experts.
#
# That is only one budget, though. We shall count the costs with care, and then let the budget vary.
#
# ## Count every byte
#
# Papers usually hold the *buffer* equal, at 1,000 images for CIFAR-10. That leaves everything else free, such as a new network for
# every task. We count the whole **state**: all that a learner must keep from one batch to the next.
#
# For `er-plus`, that is three numbers of four bytes for each of $P$ weights: the student's, its average, and the optimiser's
# momentum. If a stored image takes $b$ bytes, a budget of $B$ bytes has room for about
#
# $$
# n = \frac{B - 12 P}{b} \tag{17.1}
# $$
#
# images. The setting `megabytes` works that out, and also allows for small things, such as the labels.

# %%
cifar10 = Spec("cifar10", shape=(3, 32, 32), num_classes=10)
raw = tfcl.make("er-plus", cifar10, 0, {"megabytes": 32, "memory": "balanced"})

P = sum(weight.numel() for weight in raw.student.parameters())
n = (32e6 - 12 * P) / (
    3 * 32 * 32
)  # Eq. (17.1), with a byte for each colour of a pixel
print(
    f"{P:,} weights take {12 * P / 1e6:.1f} MB, which leaves room for {n:,.0f} images."
)
with claim("Eq. (17.1) is within 3% of the package's buffer"):
    assert 0.97 * n < raw.settings.buffer_size < n

# %% [markdown]
# So one frozen copy of this small network, at $4P$ bytes, costs as much as 670 photographs.
#
# ## Make each image cheaper
#
# The other way to raise $n$ is to lower $b$. Nobody stores photographs as raw pixels, and a buffer need not either
# (Wang and others, 2022). `er-plus` keeps each as a WebP file, at the best quality that fits in a quarter of the bytes.

# %%
from PIL import Image
from torchvision.transforms.functional import pil_to_tensor

from tfcl_lite.parts.compression import compress, decompress

strip = Image.open(files("tfcl_lite.figures") / "cifar10_sample.png")
photos = torch.stack(pil_to_tensor(strip).split(32, dim=2))  # (20, 3, 32, 32), uint8
stored = compress(photos)  # (20, 768) bytes
replayed = decompress(stored, (3, 32, 32))

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 1.9))
sheet = torch.cat([torch.cat(list(x[:7]), dim=2) for x in (photos, replayed)], dim=1)
ax.imshow(to_numpy(sheet.permute(1, 2, 0)))
ax.set_yticks([16, 48], ["3,072 bytes", "768 bytes"])
ax.set_xticks([])
show(
    fig,
    alt="Seven small photographs above their compressed copies, which look almost the same.",
)
with claim("compression makes room for nearly four times as many images"):
    assert stored.nbytes == photos.nbytes / 4
    assert 3.8 * n < fair.records()[0].config["buffer_size"] < 4 * n
with claim("a frozen copy costs as much as 670 photographs"):
    assert 660 < 4 * P / photos[0].nbytes < 680


# %% [markdown]
# You can hardly see the difference, but a network may. If only the stored images were compressed, then their faint blemishes would
# mark the *old classes*. The network could learn that short cut, and then give every clean test image a new class. So `er-plus`
# passes all images through the compressor: stored ones, new ones and test ones.
#
# > **Not the protocol.** Such a buffer holds far more than the 1,000 images that the papers allow, so these scores
# > cannot be compared with theirs. Nor is the control perfect. It alone compresses its buffer. It also replays more images in each step than the ensemble,
# > which we count below, and averages its answers for an image and its mirror image.
#
# ## The frontier in bytes
#
# Now run each method at several sizes. A run is on the **frontier** if no cheaper run is more accurate. For any budget, the
# winner is the last point of the frontier that you can afford.

# %%
def recorded(data):
    return [cell for cell in STUDIES["budgets"] if cell.data == data and cell.records()]


def winner(cells, cost, budget):
    return max((c for c in cells if cost(c) <= budget), key=mean, default=None)


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
from itertools import accumulate

PAPERS = ("tfdsvit", "sedem")


def name_of(cell):
    if cell.name:
        return f"{cell.method}, {cell.name}"
    return ", ".join([cell.method, *(f"{k}={v}" for k, v in cell.settings.items())])


def draw_frontier(cells, cost, budget, unit, limits):
    best, scores = winner(cells, cost, budget), [mean(cell) for cell in cells]
    points = sorted(zip(map(cost, cells), scores, strict=True))
    fig, ax = subplots(figsize=(6.4, 4))
    ceiling = list(accumulate((score for _, score in points), max))
    edges = [x for x, _ in points] + [limits[1]]
    ax.stairs(ceiling, edges, baseline=None, color="black", linewidth=1)
    ax.axvspan(budget, limits[1], color="#E8E8E8", zorder=0)
    for cell, score in zip(cells, scores, strict=True):
        colour, marker = LOOKS[cell.method]
        form = cell.records()[0].form
        label = f"{cell.method}, {form}" if form else cell.method
        fill = "white" if form == "as printed" else colour
        ax.plot(cost(cell), score, marker, color=colour, mfc=fill, ms=7, label=label)
    ax.set(xscale="log", xlim=limits, ylim=(0, 100), xlabel=unit, ylabel="accuracy (%)")
    ax.xaxis.set_major_formatter("{x:g}")
    handles = {line.get_label(): line for line in ax.lines}
    fig.legend(handles=handles.values(), loc="outside lower center", ncols=3)
    if best is None:
        return fig, "No recorded run is so cheap."
    ax.plot(cost(best), mean(best), "o", color="black", mfc="none", ms=16)
    return (
        fig,
        f"{name_of(best)} wins, with {mean(best):.1f}% for {cost(best):.3g} {unit}.",
    )


DATA = {name: recorded(name) for name in ("cifar10", "cifar100")}
BUDGETS = [4, 10, 32, 128, 500]
slider(
    lambda data, budget: draw_frontier(
        DATA[data], megabytes, budget, "MB", (0.8, 2000)
    ),
    controls={"data set": list(DATA), "megabytes": BUDGETS},
    start={"megabytes": 32},
    alt="Accuracy against memory for six methods. A staircase marks the frontier, and a ring "
    "the winner within the budget. The papers' methods and plain replay lie far below it.",
)

# %% [markdown]
# The staircase is the frontier, and the grey region is over the budget.
#
# - **In a few megabytes, `patch-lda` wins.** It needs no room for a network or for images. But its covariance grows as the square of its
#   features, so each further point costs more.
# - **On CIFAR-10, `er-plus` takes over from 10 MB.** In 32 MB it matches the largest ensemble, which takes over ten times the memory.
# - **On CIFAR-100, `patch-lda` keeps its lead up to 128 MB.** Each class has a tenth as many images, and one pass over those teaches a network much less.
# - **With 500 MB, keep every image.** The winner on both data sets is `patch-plus` with its growth switched off: one network, beside the LDA.
#   On CIFAR-10 the network does nearly all the work. On CIFAR-100 the blend is almost five points above the better of the two.
# - **The papers' methods and plain `er` are never near the frontier.**
#
# So **at none of the slider's budgets does the winner have a frozen expert.** Experts helped in chapter 16, where the buffer was held small.
# Among these runs, a larger buffer or more features is the better buy. The case is weaker on CIFAR-100, where both ensembles do touch the
# frontier between those budgets. The large one is two points above a `patch-lda` of half its size.
#
# Most of these points have one seed, so ignore gaps of under a point. And a frontier knows only what was run: we did not try
# experts beside a compressed buffer, or beside a buffer of every image. The manual lists [all the runs](../book/reference/results.md#budgets).

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Checks of the claims above
with claim("er-plus in 32 MB matches the largest ensemble"):
    largest = Cell("patch-plus", "cifar10")
    assert mean(fair) > mean(largest) - 0.5 and megabytes(largest) > 10 * megabytes(
        fair
    )
with claim("the winners are those named above, and none has a frozen expert"):
    ten, hundred = (
        [winner(cells, megabytes, budget) for budget in BUDGETS]
        for cells in DATA.values()
    )
    assert [cell.method for cell in ten[:4]] == ["patch-lda"] + 3 * ["er-plus"]
    assert [cell.method for cell in hundred[:4]] == 4 * ["patch-lda"]
    assert all(mean(cell, "experts") == 1 for cell in ten + hundred)
    assert mean(ten[-1]) - mean(ten[-1], "vote_accuracy") < 0.5
    alone = max(mean(hundred[-1], f"{part}_accuracy") for part in ("vote", "selector"))
    assert 4.5 < mean(hundred[-1]) - alone < 5
with claim("on CIFAR-100, both ensembles touch the frontier"):
    small, big = (Cell("patch-plus", "cifar100", s) for s in ({"size": "small"}, {}))
    for cell in (small, big):
        assert mean(winner(DATA["cifar100"], megabytes, megabytes(cell))) == mean(cell)
    assert 2 < mean(big) - mean(Cell("patch-lda", "cifar100")) < 2.5
with claim("the papers' methods and plain replay are never near the frontier"):
    for cells in DATA.values():
        for cell in cells:
            if cell.method in ("er", *PAPERS):
                assert mean(winner(cells, megabytes, megabytes(cell))) > mean(cell) + 10

# %% [markdown]
# ## Count the arithmetic
#
# Memory is often the cheap resource. A stream does not wait, so a learner that is too slow must skip images (Ghunaim and others, 2023).
# How should we measure its work? Seconds depend on the machine. The number of updates does not, but it hides whatever happens
# between them. `mir` makes one update for each batch, as `er` does. Before each, though, it tries a step, and scores many stored images to
# choose which to replay.
#
# So we count **FLOPs**, or floating-point operations. Multiplying an $a \times b$ matrix by a $b \times c$ one takes $2abc$ of them,
# a product and a sum for each term. PyTorch can add these up for every matrix product and convolution that it runs. The count does not
# depend on the pixels, so noise will do.

# %%
from torch.utils.flop_counter import FlopCounterMode

with FlopCounterMode(display=False) as counter:
    torch.ones(3, 4) @ torch.ones(4, 5)
with claim("a product of matrices takes 2abc FLOPs"):
    assert counter.get_total_flops() == 2 * 3 * 4 * 5

x, y = torch.randint(256, (60, 3, 32, 32), dtype=torch.uint8), torch.arange(60) % 10
flops = {}
for method in ("er", "mir"):
    learner = tfcl.make(method, cifar10)
    learner.memory.add({"x": x.to(learner.device), "y": y.to(learner.device)})
    with FlopCounterMode(display=False) as counter:
        learner.observe(x[:10], y[:10])
    flops[method] = 5000 * counter.get_total_flops()  # CIFAR-10 is 5,000 batches
    print(f"{method}: {flops[method] / 1e12:.0f} TFLOPs")
    with claim("each method makes one update for a batch"):
        assert learner.updates == 1
with claim("mir does over three times the work of er"):
    assert flops["mir"] > 3 * flops["er"]

# %% [markdown]
# A TFLOP is $10^{12}$ of them. With the same number of updates, `mir` does over three times the work. We have
# [counted every recorded run](../book/reference/results.md#budgets) in this way, so we can draw the frontier again.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
lines = (files("tfcl_lite.results") / "flops.csv").read_text("utf-8").splitlines()
COUNTS = {name: float(count) / 1e12 for name, count in csv.reader(lines)}


def teraflops(cell):
    return COUNTS.get(f"{cell.data}/{cell.path(0).name}")


with claim("our counts are the recorded ones"):
    for method, count in flops.items():
        assert abs(teraflops(Cell(method, "cifar10")) * 1e12 / count - 1) < 0.01

COUNTED = {name: list(filter(teraflops, cells)) for name, cells in DATA.items()}
slider(
    lambda data, budget: draw_frontier(
        COUNTED[data], teraflops, budget, "TFLOPs", (0.2, 300)
    ),
    controls={"data set": list(DATA), "TFLOPs": [1, 3, 15, 50, 200]},
    start={"TFLOPs": 15},
    alt="Accuracy against arithmetic. Patch-LDA forms the whole cheap end of the frontier. "
    "Methods that train a network overtake it only at several times the cost.",
)
with claim("patch-lda owns the cheap end, and the papers' methods are far below it"):
    for cells in COUNTED.values():
        assert {winner(cells, teraflops, b).method for b in (1, 3, 15)} == {"patch-lda"}
        for cell in cells:
            if cell.method in ("er", *PAPERS):
                assert mean(winner(cells, teraflops, teraflops(cell))) > mean(cell) + 5
large = Cell("patch-lda", "cifar10")
with claim("er-plus spends five times the arithmetic to gain four points"):
    assert 4.5 < teraflops(fair) / teraflops(large) < 6.5
    assert 3.3 < mean(fair) - mean(large) < 4.7

# %% [markdown]
# The ranking changes. `patch-lda` looks at each image once and has no backward pass, so it owns the cheap end. On CIFAR-10,
# `er-plus` spends about five times the arithmetic of the largest `patch-lda`, to gain four points on it. The papers' methods are counted as if every
# expert cost no more than the first, which flatters them. Even so they are far below the frontier.
#
# FLOPs are not the whole bill. They leave out predicting, which costs an ensemble one pass for each expert, and work such as compressing images.
#
# ## When no image may be kept
#
# A hospital may learn from a scan and yet have to delete it. Then no budget buys a buffer. That rules out `er-plus` and
# `patch-plus`, and the papers' methods too, since each of their experts learns from a buffer. What is left?

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
no_replay = ensemble.with_settings(replayed=0)
left = {
    "finetune": mean(Cell("finetune", "cifar10")),
    "chapter 16's networks,\nwithout replay": mean(no_replay, "vote_accuracy"),
    "randumb: LDA on\nrandom features": mean(Cell("randumb", "cifar10")),
    "patch-lda": mean(large),
}
fig, ax = subplots(figsize=(6.4, 2.8))
bars = ax.barh(list(left), list(left.values()), color=["#777777"] * 2 + ["#0072B2"] * 2)
ax.bar_label(bars, fmt="%.0f", padding=3)
ax.set(xlabel="accuracy on Split CIFAR-10 (%)", xlim=(0, 100))
ax.invert_yaxis()
with claim("without images the networks fail, and patch-lda wins"):
    assert max(list(left.values())[:2]) < 22 and max(left, key=left.get) == "patch-lda"
show(
    fig,
    alt="With no stored images, both kinds of network score under 20%. LDA scores about 50% "
    "on random features, and 80% on patch features.",
)


# %% [markdown]
# Without replay, even the well-trained networks do no better than fine-tuning. Running sums lose nothing, since they never needed the images,
# so `patch-lda` wins by a wide margin. It does hold its first 500 images until it has made its filters. If even that is forbidden, `randumb`
# holds none. [Chapter 18](18_regularisation.ipynb) tries to protect a network without images, and [chapter 20](20_pretrained.ipynb) gets far better fixed features from a pretrained one.
#
# ## Summary
#
# - A control must have everything that the method has, except the idea on trial. Plain replay is no control for an ensemble.
# - On CIFAR-10, replay with the same training and a compressed buffer beats our ensemble in fewer bytes. On CIFAR-100, the ensembles gain a little for their bytes.
# - Count the whole state, and count FLOPs in place of updates or seconds.
# - There is no best method, only a frontier. If arithmetic is scarce, classes have few images or none may be kept, use fixed features and LDA. Otherwise
#   store many images, compressed, and train a network well.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** A new method beats plain replay with the same buffer. What should you ask first?
#
# <details class="choice"><summary>Were its training and bytes equal?</summary>
#
# **Right.** Here the same training, and a compressed buffer, turned a gain of fourteen points into a loss.
#
# </details>
# <details class="choice"><summary>Was it run with enough random seeds?</summary>
#
# **No.** More seeds would only measure the same unfair gap more precisely.
#
# </details>
# <details class="choice"><summary>Would more experts do better?</summary>
#
# **No.** We do not yet know that the experts did anything.
#
# </details>

# %% [markdown]
# **Question 2.** Two methods make equally many updates. Do they cost the same?
#
# <details class="choice"><summary>Yes, on the same machine.</summary>
#
# **No.** `mir` and `er` do not, on any machine.
#
# </details>
# <details class="choice"><summary>Not always, on any machine.</summary>
#
# **Right.** An update may have any number of images, and any amount of work before it.
#
# </details>
# <details class="choice"><summary>Yes, if their networks match.</summary>
#
# **No.** `mir` has the network of `er`, and does three times the arithmetic.
#
# </details>

# %% [markdown]
# **Question 3.** Why does er-plus compress new images too?
#
# <details class="choice"><summary>To hide which classes are old.</summary>
#
# **Right.** Otherwise the network could sort old from new without looking at the subject.
#
# </details>
# <details class="choice"><summary>To save memory.</summary>
#
# **No.** Only the buffer is kept for long. Compressing test images saves nothing.
#
# </details>
# <details class="choice"><summary>To save arithmetic.</summary>
#
# **No.** The network reads as many pixels as before.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Given the costs and the accuracies of some runs, return the best accuracy that each of several budgets can
# buy, or 0 if it can buy nothing. A run that costs exactly the budget is allowed.
#
# <details><summary>Hint</summary>
#
# `costs <= budgets[:, None]` says which runs each budget can afford. The dearest of them need not be the best.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_frontier(frontier):
    generator = torch.Generator().manual_seed(16)
    costs, accuracies = 100 * torch.rand(2, 12, generator=generator)
    budgets = torch.cat([costs, costs + 0.37, costs - 0.37])
    wanted = torch.tensor(
        [max(accuracies[costs <= b].tolist(), default=0.0) for b in budgets]
    )
    hint = "Take the most accurate of all the runs that cost the budget or less."
    expect(frontier(costs, accuracies, budgets), wanted, "The frontier", hint=hint)


# %% tags=["blank"]
def frontier(costs, accuracies, budgets):  # (runs,), (runs,), (budgets,)
    raise NotImplementedError  # replace this line


check_frontier(frontier)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def frontier(costs, accuracies, budgets):
#     affordable = costs <= budgets[:, None]
#     return accuracies[(costs * affordable).argmax(dim=1)] * affordable.any(dim=1)
#
#
# check_frontier(frontier)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def frontier(costs, accuracies, budgets):
#     affordable = costs <= budgets[:, None]
#     return (accuracies * affordable).amax(dim=1)
#
#
# check_frontier(frontier)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** You double the width of every layer of `er-plus`, and keep its 32 MB. About how many compressed images are left?
#
# <details><summary>Answer</summary>
#
# A convolution's weights grow with both its inputs and its outputs, so $12P$ goes from about 6 MB to about 24. That leaves 8 MB, or
# some 10,000 images in place of 33,000. The arithmetic grows nearly fourfold too.
#
# </details>
#
# **Exercise 3.** `patch-lda` keeps no image. Does that make it safe for private data?
#
# <details><summary>Answer</summary>
#
# Not by itself. The sum for a class with one image is that image's features. And whoever sees the sums before and after an
# update can subtract them. Keeping no images may satisfy a rule about storage, but it proves nothing about what can be recovered.
#
# </details>
#
# **Exercise 4.** Experts lost here, on a stream of 50,000 images whose labels never change their meaning. Where might they pay?
#
# <details><summary>Answer</summary>
#
# Our buffer holds two thirds of this stream. On one that is a thousand times longer it would hold a sliver, and a frozen expert sums up any number of
# images in the same bytes. Large images also make a buffer dearer, and leave a convolutional network the same size. We have measured neither.
#
# </details>

# %% [markdown]
# ## Read next
#
# - Ghunaim and others (2023) let the stream run on while a method computes, and find that a simple baseline then wins.
# - Prabhu and others (2023) fix the arithmetic and leave the storage free, on far larger data.
# - Wang and others (2022) study how hard a buffer's images should be compressed.
#
# The [bibliography](../book/reference/bibliography.md) has the full references.
