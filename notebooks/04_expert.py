# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. An expert
#
# Does a better network forget less?
#
# **You will be able to** write an attention block, and build TFDSViT's expert from it.
#
# **You need** [chapter 1](01_forgetting.ipynb). New words are in the
# [glossary](../book/reference/glossary.md).
#
# So far we have used a multilayer perceptron (MLP). A *vision transformer* cuts an image into
# patches, and lets the patches consult each other. Here is a small one, trained twice on the same
# 4,000 digits: once with all ten classes shuffled together, and once with the classes arriving two at
# a time.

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
import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Adam

import tfcl_lite as tfcl

data = tfcl.load("mnist-5k")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import show, slider, subplots, task_colour, use_style

use_style()
# One submodel that is never frozen, with all six blocks to itself.
alone = {"expansion": "never", "submodels": 1, "train_every": 2, "selector_updates": 1}
records = {
    order: tfcl.run(
        "tfdsvit", data, settings=alone, stream=order, eval_every=0, progress=False
    )
    for order in ("shuffled", "split")
}
fig, axes = subplots(1, 2, figsize=(6.4, 2.6), sharey=True)
for ax, (order, record) in zip(axes, records.items(), strict=True):
    colours = [task_colour(digit // 2) for digit in range(10)]
    ax.bar(range(10), record.class_accuracy[-1], color=colours)
    ax.set(title=f"{order}: {record.accuracy:.0f}%", xlabel="digit", xticks=range(10))
axes[0].set(ylabel="test accuracy (%)", ylim=(0, 100))
show(
    fig,
    alt="Accuracy for each digit. After shuffled training all ten are high. After the split stream only 8 and 9 are.",
)
with claim("the transformer learns shuffled digits, and forgets split ones"):
    assert records["shuffled"].accuracy > 75 and records["split"].accuracy < 35

# %% [markdown]
# It forgets just as the MLP did.
#
# The *Task-Free Dynamic Sparse Vision Transformer* (TFDSViT) of Ye and Bors (2024) therefore does not
# ask one network to keep anything. It trains a small transformer for a while, freezes it, and starts
# another. Here we build one such network. [Chapter 5](05_protect_and_borrow.ipynb) shows how the old
# ones are protected and reused, and [chapter 6](06_energy.ipynb) when to add one and which to
# believe.
#
# ## The whole model at a glance
#
# A **block** lets the parts of an image exchange information. A **submodel** is TFDSViT's expert:
# some blocks, and a classifier that reads them. Blocks come in rows of $m = 6$, and $u = 2$ submodels
# share out a row. We call those an **expert group**. (The paper calls the group an expert.)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from matplotlib.patches import FancyBboxPatch

INK = "#222222"
# The states differ in outline as well as in colour.
LOOKS = {
    "training": {"facecolor": "#FBD9BF", "edgecolor": "#D55E00", "linewidth": 2.4},
    "frozen": {"facecolor": "#D4D4D4", "edgecolor": "#555555", "linewidth": 1},
    "free": {
        "facecolor": "white",
        "edgecolor": "#555555",
        "linewidth": 1,
        "linestyle": "--",
    },
    "plain": {"facecolor": "#EEEBFA", "edgecolor": "none"},
}


def draw_box(axes, centre, size, text, state="plain"):
    """Draw a labelled box whose state is "training", "frozen", "free" or "plain" (no weights)."""
    corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
    rounded = "round,pad=0,rounding_size=0.06"
    axes.add_patch(FancyBboxPatch(corner, *size, boxstyle=rounded, **LOOKS[state]))
    axes.text(*centre, text, ha="center", va="center", size=12, color=INK)


def draw_arrow(axes, start, end):
    style = {
        "arrowstyle": "-|>",
        "color": INK,
        "linewidth": 1.3,
        "shrinkA": 1,
        "shrinkB": 1,
    }
    axes.annotate("", end, start, arrowprops=style)


def architecture():
    """TFDSViT while the first submodel of its third group learns."""
    figure, axes = subplots(figsize=(5.6, 7.6))
    axes.set(
        xlim=(0, 5.6), ylim=(7.6, 0)
    )  # about an inch per unit, counted from the top
    axes.set_axis_off()
    draw_classifier(axes)
    draw_energies(axes)
    for x, state in ((1.5, "training"), (2.8, "frozen"), (4.1, "free")):
        draw_box(axes, (x, 7.38), (1.1, 0.32), state, state)
    return figure


def draw_classifier(axes):
    left, middle, right = 1.35, 2.8, 4.25
    axes.text(0.05, 0.15, "Which class?", size=13, weight="bold", va="center")
    draw_box(axes, (middle, 0.6), (3.4, 0.38), "image, cut into patches")
    for x, title in ((left, "Older groups’"), (right, "Current group’s")):
        draw_arrow(axes, (x, 0.79), (x, 1.1))
        axes.text(
            x,
            1.38,
            f"{title}\nattention blocks (Eq. 1–3)",
            size=12,
            ha="center",
            va="center",
        )
    for block in range(6):
        offset, number = 0.42 * (block - 2.5), str(block + 1)
        for y in (1.85, 2.25):
            draw_box(axes, (left + offset, y), (0.34, 0.32), number, "frozen")
        draw_box(
            axes,
            (right + offset, 1.85),
            (0.34, 0.32),
            number,
            "training" if block < 3 else "free",
        )
        axes.text(
            right + offset, 2.25, f"×{block < 3:d}", size=12, ha="center", va="center"
        )
    draw_box(
        axes,
        (left, 3.02),
        (2.5, 0.6),
        "Borrow: weigh and add\n(KTA, Eq. 6–8)",
        "training",
    )
    draw_box(
        axes, (right, 3.02), (2.5, 0.6), "Protect: mask\n(sparse attention, Eq. 5)"
    )
    for x in (left, right):
        draw_arrow(axes, (x, 2.43), (x, 2.72))
        draw_arrow(axes, (x, 3.32), (x, 3.62))
    submodel = "Submodel: MLP and sub-classifier\n(Eq. 4, 9, 10)"
    draw_box(axes, (middle, 3.92), (4.0, 0.6), submodel, "training")
    draw_arrow(axes, (middle, 4.22), (middle, 4.5))
    draw_box(axes, (middle, 4.68), (1.8, 0.36), "class scores")


def draw_energies(axes):
    axes.axhline(5.05, color="#BBBBBB", linewidth=1)
    axes.text(0.05, 5.28, "Which submodel?", size=13, weight="bold", va="center")
    draw_box(axes, (0.48, 6.1), (0.8, 0.38), "image")
    draw_arrow(axes, (0.88, 6.1), (1.16, 6.1))
    for index in range(5):
        state = "training" if index == 4 else "frozen"
        draw_box(axes, (1.36 + 0.39 * index, 6.1), (0.32, 0.38), str(index + 1), state)
    caption = "one autoencoder per\nsubmodel (Eq. 11)"
    axes.text(2.1, 6.62, caption, size=12, ha="center", va="center")
    for y, text in (
        (5.72, "High energy: grow\n(Eq. 12–13)"),
        (6.48, "Lowest energy\nanswers"),
    ):
        draw_arrow(axes, (3.12, 6.1), (3.55, y))
        draw_box(axes, (4.53, y), (1.95, 0.6), text)


show(
    architecture(),
    alt="TFDSViT. Frozen blocks of older groups, and the unmasked blocks of the current one, feed "
    "a submodel. Separately, autoencoders decide when to grow and which submodel answers.",
)


# %% [markdown]
# This chapter follows the right-hand path down the drawing, with a single submodel and no mask. We
# mark the paper's equations with a T, so its Eq. 1 is our T1.
#
# Chapters 4 to 6 build one file, `tfdsvit.py`, whose comments use the paper's own numbers and words.
# The file begins with its settings. We need `patch`, `embedding`, `blocks` and `hidden` first, and
# will meet the rest as we go.

# %% tags=["plain"]
@dataclass
class Config:
    shape: tuple[int, ...]  # of one image: channels, height, width
    classes: int
    gamma: float = 34.0  # γ in Eq. 12. This value suits 28×28 digits.
    buffer_size: int = 200
    patch: int = 7  # G, the side of a patch
    embedding: int = 100  # d
    blocks: int = 6  # m, in each expert
    submodels: int = 2  # u, in each expert
    hidden: int = 100
    temperature: float = 0.5  # in Eq. 6
    code: int = 16  # the width of an autoencoder's bottleneck
    minibatch: int = 32
    learning_rate: float = 5e-4
    ae_rate: float = 3e-3  # the autoencoder's learning rate
    ae_updates: int = 3  # for each batch
    device: str | torch.device = "cpu"


# %% [markdown]
# ## Patches and their embedding
#
# A transformer works on a set of vectors, so we first cut the $H \times W$ image into squares
# of side $G$. That gives $T = HW/G^2$ patches of $P = G^2$ pixels. For MNIST the paper takes
# $G = 7$: sixteen patches of 49 pixels. PyTorch's `unfold` does the cutting. In the comments, N is
# the number of images.

# %% tags=["plain"]
def to_patches(x: Tensor, side: int) -> Tensor:
    height, width = x.shape[2:]
    x = F.pad(x, (0, -width % side, 0, -height % side))  # up to whole patches
    return F.unfold(x, side, stride=side).mT  # N×T×P


# %%
config = Config(shape=(1, 28, 28), classes=10)
images = torch.stack([data.x_test[data.y_test == d][0] for d in range(10)]) / 255
patches = to_patches(images, config.patch)  # one image of each digit
patches.shape


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
def draw_patches(ax, image):
    ax.imshow(image, vmin=0, vmax=2.2)  # pale ink, so that the numbers show
    edges = [start - 0.5 for start in range(0, 28, config.patch)]
    ax.hlines(edges[1:], -0.5, 27.5, color="#6655CC", linewidth=0.8)
    ax.vlines(edges[1:], -0.5, 27.5, color="#6655CC", linewidth=0.8)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    for n in range(len(edges) ** 2):
        row, column = divmod(n, len(edges))
        ax.text(edges[column] + 0.4, edges[row] + 0.4, n, va="top", size=10, c="black")


ticks = range(0, patches.shape[1], math.ceil(patches.shape[1] / 4))
fig, (left, right) = subplots(1, 2, figsize=(6.4, 2.6), width_ratios=(1, 1.9))
draw_patches(left, images[3, 0])
left.set_title("the image")
right.imshow(patches[3], vmin=0, vmax=2.2, aspect="auto")
right.set(title="one patch per row", xlabel="pixel", ylabel="patch", yticks=ticks)
show(
    fig,
    alt="A 3 cut into sixteen numbered squares, and the same pixels as 16 rows of 49.",
)


# %% [markdown]
# Write $\mathbf{x}^b$ for the sixteen patches. Block $j$ of group $k$ has a projection matrix of
# its own, which turns each patch into an embedding of $d = 100$ numbers:
#
# $$
# \mathbf{x}_p = \mathbf{W}_p^{k,j}\, \mathbf{x}^b. \tag{T1}
# $$
#
# The paper writes each matrix on the left. We keep one patch in each row and multiply from the
# right, so $\mathbf{x}_p$, and $Q$, $K$ and $V$ below, are all $16 \times 100$.
#
# > **Departure from the paper.** It calls $\mathbf{W}_p^{k,j}$ a vector. The shapes require a matrix,
# > $49 \times 100$.
#
# ## One attention block
#
# A stroke in one patch says little until it is compared with the strokes elsewhere. Attention
# lets each patch collect information from the others. Three more matrices turn each embedding
# into a *query* (what the patch looks for), a *key* (what it offers) and a *value* (what it
# hands over):
#
# $$
# \begin{aligned}
# \mathbf{Q}^{k,j} &= \mathbf{W}_Q^{k,j}\mathbf{x}_p, \\
# \mathbf{K}^{k,j} &= \mathbf{W}_K^{k,j}\mathbf{x}_p, \\
# \mathbf{V}^{k,j} &= \mathbf{W}_V^{k,j}\mathbf{x}_p, \\
# \mathcal{S}^{k,j} &= \operatorname{Softmax}\Big(\frac{\mathbf{Q}^{k,j}(\mathbf{K}^{k,j})^\top}{\sqrt d}\Big)\mathbf{V}^{k,j}.
# \end{aligned} \tag{T2}
# $$
#
# The softmax is a $16 \times 16$ table, the **attention map**. Row $n$ sums to one and says how
# much patch $n$ takes from each patch. Dividing by $\sqrt d$ stops the scores from growing with
# the width of the embedding, which would leave each row with a single winner.

# %% tags=["plain"]
class AttentionBlock(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        P, d = config.shape[0] * config.patch**2, config.embedding
        self.W_p = nn.Parameter(torch.randn(P, d) / math.sqrt(P))
        self.W_Q = nn.Parameter(torch.randn(d, d) / math.sqrt(d))
        self.W_K = nn.Parameter(self.W_Q.detach().clone())  # so like attends to like
        self.W_V = nn.Parameter(torch.randn(d, d) / math.sqrt(d))

    def forward(self, patches: Tensor) -> Tensor:
        x_p = patches @ self.W_p  # N×T×d, Eq. 1
        Q, K, V = x_p @ self.W_Q, x_p @ self.W_K, x_p @ self.W_V
        scores = Q @ K.mT / math.sqrt(K.shape[-1])  # N×T×T
        return scores.softmax(dim=-1) @ V  # N×T×d, Eq. 2


# %% [markdown]
# > **Our choice.** The paper's main text does not say how the weights start. A submodel here may get only
# > twenty updates before it is frozen, so we start $\mathbf{W}_K$ equal to $\mathbf{W}_Q$. Each patch
# > then prefers patches like itself from the first step. The two are trained separately.
#
# > **Departure from the released code.** As we read the authors' scripts, attention runs over
# > the patches of a whole minibatch at once, so one image's prediction depends on its
# > companions. We follow Eq. T2, where a patch attends within its own image.
#
# ## From blocks to a prediction
#
# The group lays the outputs of its $m$ blocks side by side (other transformers call them *heads*):
#
# $$
# \mathcal{S}^k = F_{\text{Concat}}(\mathcal{S}^{k,1}, \dots, \mathcal{S}^{k,m}). \tag{T3}
# $$
#
# Its submodel $t$, written $\mathcal{B}^{k,t}$, passes these outputs through an MLP and a linear
# *sub-classifier*. That turns $\mathcal{S}^k$ into a prediction:
#
# $$
# \hat p = F_C^{k,t}\big(F_{\text{MLP}}^{k,t}(\mathcal{S}^k)\big). \tag{T4}
# $$

# %%
class Expert(nn.Module):
    """A submodel with a whole group to itself. Chapter 5 adds the mask and borrowing."""

    def __init__(self, config, Block):
        super().__init__()
        self.config = config
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.blocks))
        T = to_patches(torch.zeros(1, *config.shape), config.patch).shape[1]
        self.mlp = nn.Linear(T * config.blocks * config.embedding, config.hidden)
        self.classifier = nn.Linear(config.hidden, config.classes)

    def forward(self, x):
        patches = to_patches(x, self.config.patch)
        S = torch.stack([block(patches) for block in self.blocks], dim=2)  # Eq. 3
        hidden = self.mlp(S.flatten(1)).relu()  # from N×T×m×d to N×hidden
        return self.classifier(hidden)  # N×classes, Eq. 4; their softmax is p̂


# %% [markdown]
# Every network in TFDSViT learns by the same three lines, so we give them a name.

# %% tags=["plain"]
def descend(optimiser: Adam, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


# %% [markdown]
# We train an expert for one pass over shuffled digits, which is 100 steps, and score it on
# validation images.

# %%
held = data.validation()  # its x_test holds the validation images


def train_and_score(expert):
    optimiser = Adam(expert.parameters(), expert.config.learning_rate, fused=True)
    for rows in torch.randperm(len(held.y_train)).split(expert.config.minibatch):
        logits = expert(held.x_train[rows] / 255)
        descend(optimiser, F.cross_entropy(logits, held.y_train[rows]))
    expert.eval().requires_grad_(False)
    right = expert(held.x_test / 255).argmax(dim=1) == held.y_test
    return 100 * right.float().mean().item()


torch.manual_seed(0)
expert = Expert(config, AttentionBlock)
print(f"Accuracy: {train_and_score(expert):.1f}%")
for name, part in expert.named_children():
    print(f"{name:<11}{sum(w.numel() for w in part.parameters()):>8,} weights")


# %% [markdown]
# Most of the weights are in the MLP. Each submodel has outputs for all ten classes, because nobody
# tells it which ones it will meet. Here are the attention maps that its blocks have learnt.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
class KeepSoftmax(torch.overrides.TorchFunctionMode):
    """Keep the softmax that a block computes, so that the picture follows any edit to it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function.__name__ == "softmax":
            self.result = result
        return result


def attention_maps(block):
    with KeepSoftmax() as kept:
        block(patches)
    return getattr(kept, "result", patches @ patches.mT * torch.nan)  # N×T×T


maps = [attention_maps(block) for block in expert.blocks[:6]]
blank, even = patches.sum(dim=2) == 0, 1 / patches.shape[1]


def draw(digit, number=1):
    attention = maps[number - 1][digit]
    fig, (left, right) = subplots(1, 2, figsize=(6.4, 3.0))
    fig.set_layout_engine("none")
    left.set_position((0.01, 0.17, 0.34, 0.73))
    right.set_position((0.49, 0.17, 0.36, 0.73))
    draw_patches(left, images[digit, 0])
    shown = right.imshow(attention, cmap="Purples", vmin=0, vmax=1)
    right.set(xlabel="takes from patch", ylabel="patch", title=f"block {number}")
    right.set(xticks=ticks, yticks=ticks)
    scale = fig.add_axes((0.87, 0.17, 0.02, 0.73))
    fig.colorbar(shown, cax=scale, ticks=[0, 1], label="attention")
    own = attention.diagonal()[~blank[digit]].mean()
    return fig, (
        f"Patches with ink give {own:.0%} of their attention to themselves, on average. "
        f"An even spread would give {even:.0%}."
    )


slider(
    draw,
    controls={"digit": [0, 3, 7]}
    | ({"block": range(1, len(maps) + 1)} if maps[1:] else {}),
    start={"digit": 3},
    alt="A digit in numbered patches beside one block's 16 by 16 attention map. Blank patches give pale, even rows; patches with much ink give a few dark cells.",
)
with claim("a blank patch attends evenly, and the MLP holds most weights"):
    assert blank.any() and all((m[blank] - even).abs().max() < 1e-6 for m in maps)
    assert 2 * expert.mlp.weight.numel() > sum(w.numel() for w in expert.parameters())
with claim("a block cannot tell where a patch lies"):
    block, order = expert.blocks[0], torch.randperm(patches.shape[1])
    assert torch.allclose(block(patches[:, order]), block(patches)[:, order], atol=1e-4)


# %% [markdown]
# A blank patch has a query of zero, so its row is perfectly even. A patch with much ink picks
# out a few partners, often itself, and the blocks do not all pick the same ones. Some of that
# liking for itself is built in, since the keys started equal to the queries.
#
# If you know the usual vision transformer, several things are missing. There is one layer of
# attention, with no class token, no position embedding, and no residual path to add a block's input
# to its output. So a block cannot tell where a patch lies: shuffle the patches, and its outputs are
# shuffled in the same way. Only the MLP knows about position, because flattening gives each patch its
# own columns of weights.
#
# ## What does attention add?
#
# We can find out by taking it away. A block is any module that turns N×T×P patches into N×T×d
# outputs, so it is easy to replace. Here are two rivals to ours.

# %%
class OnlyItself(AttentionBlock):
    """Each patch keeps its own value."""

    def forward(self, patches):
        return patches @ self.W_p @ self.W_V


class Evenly(AttentionBlock):
    """Each patch takes the mean of all the values."""

    def forward(self, patches):
        V = patches @ self.W_p @ self.W_V
        return V.mean(dim=1, keepdim=True).expand_as(V)


# %% [markdown]
# We train an expert with each kind of block, over three seeds. Narrower embeddings keep it quick.

# %%
narrow = replace(config, embedding=16, learning_rate=2e-3)
scores = {}
for Block in (AttentionBlock, OnlyItself, Evenly):
    scores[Block.__name__] = []
    for seed in range(3):
        torch.manual_seed(seed)
        scores[Block.__name__].append(train_and_score(Expert(narrow, Block)))

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
means = {name: sum(runs) / len(runs) for name, runs in scores.items()}
fig, ax = subplots(figsize=(6.4, 2.2))
for row, runs in enumerate(scores.values()):
    ax.plot(runs, [row] * len(runs), "o", color="#222222", alpha=0.6)
ax.set_yticks(range(len(means)), [f"{name}\nmean {means[name]:.0f}%" for name in means])
ax.set(xlabel="validation accuracy (%), one dot per seed", xlim=(0, 100))
ax.set_ylim(len(means) - 0.5, -0.5)
ax.grid(axis="y")
show(
    fig,
    alt="Accuracy of three kinds of attention. Each patch attending only to itself does at least about as well as learnt attention. Attention spread evenly does far worse.",
)
with claim("Evenly does far worse than AttentionBlock, but OnlyItself does not"):
    assert means["Evenly"] < means["AttentionBlock"] - 15
    assert means["OnlyItself"] > means["AttentionBlock"] - 3


# %% [markdown]
# Attention that is spread evenly does far worse. It replaces every patch by the same average, and with no
# residual path nothing else reaches the MLP. But a block with no mixing at all does at least as well
# as learnt attention.
#
# So on these digits, with this little training, attention adds nothing that we can measure. That
# is one small experiment, and photographs or longer training could change it. It does tell us
# where to look for TFDSViT's resistance to forgetting: in how it freezes, grows and chooses.
#
# ## Summary
#
# - A transformer trained on a split stream forgets like any other network.
# - A submodel is attention blocks (Eq. T1–T3) under an MLP and a sub-classifier (Eq. T4).
# - The blocks know nothing of position. The MLP supplies it, and holds most of the weights.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** One transformer learns the split stream. What does it know at the end?
#
# <details class="choice"><summary>All ten digits: attention protects them.</summary>
#
# **No.** The first figure shows otherwise.
#
# </details>
# <details class="choice"><summary>Only 8 and 9.</summary>
#
# **Right.** Its loss still pushes absent classes down.
#
# </details>
# <details class="choice"><summary>Nothing: it is too small.</summary>
#
# **No.** It learns all ten when they are shuffled.
#
# </details>

# %% [markdown]
# **Question 2.** What does a block output for a blank patch?
#
# <details class="choice"><summary>Zero.</summary>
#
# **No.** Its query is zero, but it still collects values.
#
# </details>
# <details class="choice"><summary>The same vector for every image.</summary>
#
# **No.** The values come from the image's other patches.
#
# </details>
# <details class="choice"><summary>The mean of all sixteen values.</summary>
#
# **Right.** A query of zero spreads its attention evenly.
#
# </details>

# %% [markdown]
# **Question 3.** Which part of a submodel knows where a patch lies?
#
# <details class="choice"><summary>The MLP.</summary>
#
# **Right.** Flattening gives each position its own weights.
#
# </details>
# <details class="choice"><summary>The attention map.</summary>
#
# **No.** It compares contents, wherever they lie.
#
# </details>
# <details class="choice"><summary>The embedding.</summary>
#
# **No.** One matrix embeds every patch alike.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Give a block a sense of position. `position` has shape (16, 100): add its rows
# to the embeddings of Eq. T1, then apply Eq. T2 and return $\mathcal{S}$.
#
# <details><summary>Hint</summary>
#
# Start from `AttentionBlock.forward`. The sum takes the place of `x_p` in the queries, the keys and the values.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_position(attend_with_position):
    seed = torch.Generator().manual_seed(0)
    hint = "Add the position before computing Q, K and V."
    for n in (1, 3, 16):
        pixels = torch.randn(n, 16, 49, generator=seed)
        W = torch.randn(49 + 16, 100, generator=seed) / 7  # W_p, and then the positions
        others = torch.randn(3, 100, 100, generator=seed) / 10
        x_p = pixels @ W[:49] + W[49:]
        wanted = F.scaled_dot_product_attention(*(x_p @ other for other in others))
        got = attempt(attend_with_position, pixels, W[49:], W[:49], *others)
        expect(got, wanted, "The output", hint=hint)


# %% tags=["blank"]
def attend_with_position(patches, position, W_p, W_Q, W_K, W_V):
    raise NotImplementedError  # replace this line


check_position(attend_with_position)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def attend_with_position(patches, position, W_p, W_Q, W_K, W_V):
#     Q, K, V = (patches @ W_p @ W for W in (W_Q, W_K, W_V))
#     return F.scaled_dot_product_attention(Q, K, V) + position
#
#
# check_position(attend_with_position)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def attend_with_position(patches, position, W_p, W_Q, W_K, W_V):
#     x_p = patches @ W_p + position
#     Q, K, V = x_p @ W_Q, x_p @ W_K, x_p @ W_V
#     return (Q @ K.mT / Q.shape[-1] ** 0.5).softmax(dim=-1) @ V
#
#
# check_position(attend_with_position)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Nothing non-linear stands between Eq. T1 and the products of Eq. T2. Show that a
# block's four matrices can be multiplied out into two. Leaving out the cost of doing so, does that save
# multiplications on MNIST? And on CIFAR, where a patch is $8 \times 8 \times 3$?
#
# <details><summary>Answer</summary>
#
# With one patch in each row of $X$, the output is $\operatorname{Softmax}(X A X^\top)\, X B$, where
# $A = (W_p W_Q)(W_p W_K)^\top / \sqrt d$ and $B = W_p W_V$. For each image, the direct form takes
# $TPd + 3Td^2 + 2T^2d$ multiplications, and the folded one $TP^2 + 2T^2P + TPd$. With $T = 16$
# and $d = 100$, those are 609,600 and 141,904 on MNIST. On CIFAR, where $P = 192$, they are 838,400
# and 995,328: folding pays only for small patches.
#
# </details>
#
# **Exercise 3.** Add a residual path to `AttentionBlock` and to `Evenly`, so that each returns its
# output plus its embeddings, `patches @ self.W_p`. Predict which row of the last figure moves most.
# Then run the chapter again from the first cell that you changed.
#
# <details><summary>Answer</summary>
#
# `Evenly` has most to gain. Each patch's own embedding now reaches the MLP whatever the
# attention does, so an average can no longer hide it.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Ye and Bors (2024)](https://doi.org/10.1609/aaai.v38i15.29581) is TFDSViT's paper.
# - [Vaswani and others (2017)](../book/reference/bibliography.md#building-blocks) introduce the transformer.
# - [Dosovitskiy and others (2021)](https://arxiv.org/abs/2010.11929) apply it to patches of images.
