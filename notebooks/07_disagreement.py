# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 7. Disagreement
#
# How can a learner tell that it has learnt something new, when nobody tells it that the task has changed?
#
# **You will be able to** write SEDEM's expansion test, and predict what β does.
#
# **You need** [chapter 1](01_forgetting.ipynb). New words are in the [glossary](../book/reference/glossary.md).
#
# Below, one network and a small buffer of recent images meet the digits two at a time. The network learns each pair, then loses it to the next. Had we frozen it at the right moment and started another, nothing would have been lost.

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
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display
from torch import Tensor, nn

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import plots, show, subplots, task_colour, to_numpy, use_style
from tfcl_lite.plain import sedem

use_style()
data = tfcl.load("mnist-5k")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
never = {"expansion": "never", "budget": "slider"}  # "slider" means small and quick
alone = tfcl.run("sedem", data, settings=never, progress=False)
fig = plots.class_accuracy(alone)
fig.axes[0].set_title("One expert: accuracy by class (a full row is 100%)")
show(
    fig,
    alt="Ribbons of accuracy for the ten digits along the stream. Each pair of digits "
    "is known while it arrives, and fades after the next pair begins.",
)
with claim("one expert forgets the earlier digits"):
    assert alone.accuracy < 35

# %% [markdown]
# The Self-Evolved Dynamic Expansion Model, or **SEDEM** ([Ye and Bors, ICCV 2023](../book/reference/bibliography.md#the-two-papers)), finds that moment by watching its own *answers*. If the network in training answers differently from every stored network, it knows something that they do not, and is worth keeping.
#
# Chapters 7 to 9 build SEDEM as one file, `tfcl_lite/plain/sedem.py`, whose classes and functions are the cells that you will read. We mark the paper's equation numbers with an S, so Eq. 1 in the drawing and the code is our (S1).
#
# ## A SEDEM expert
#
# SEDEM is a list of **experts** $\mathcal{Q}_1, \dots, \mathcal{Q}_k$. Only the last, the *current* expert, is trained. The rest are frozen, so they cannot forget. Arriving images go into a buffer of $\lambda$ slots, and the current expert trains on that buffer.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from dataclasses import dataclass
from itertools import pairwise

from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch

INK = "#333333"
FROZEN = {"facecolor": "#E4E4E4", "edgecolor": "#777777", "linewidth": 1.0}
LEARNING = {"facecolor": "#E6E1FA", "edgecolor": "#6655CC", "linewidth": 2.4}
PLAIN = {"facecolor": "white", "edgecolor": INK, "linewidth": 1.0}  # has no weights


@dataclass(frozen=True)
class Box:
    """A box by its centre. The page is 100 units wide, and y runs downwards."""

    x: float
    y: float
    width: float
    height: float

    def top(self, shift=0):
        return self.x + shift, self.y - self.height / 2

    def bottom(self, shift=0):
        return self.x + shift, self.y + self.height / 2

    def left(self):
        return self.x - self.width / 2, self.y

    def right(self):
        return self.x + self.width / 2, self.y


def sedem_diagram():
    """SEDEM with two frozen experts and one that is learning. Numbers are the paper's equations."""
    figure, axes = subplots(figsize=(5.2, 7.4))
    axes.set(xlim=(0, 100), ylim=(142, 0))
    axes.set_axis_off()
    draw_learning(axes)
    axes.axhline(91, color="#BBBBBB", linewidth=0.8)
    draw_answering(axes)
    keys = [Patch(label="frozen", **FROZEN), Patch(label="learning", **LEARNING)]
    axes.legend(
        handles=keys,
        loc="upper right",
        ncols=2,
        fontsize=11,
        borderaxespad=0,
        borderpad=0,
    )
    return figure


def draw_learning(axes):
    axes.text(1, 2, "Learning", size=13, weight="bold", va="center")
    batch = draw_box(axes, "batch from\nthe stream", 16, 13, 30, PLAIN)
    buffer = draw_box(
        axes, "buffer of the most\nnovel images (Eq. 3–4)", 70, 13, 58, PLAIN
    )
    first = draw_box(axes, "extractor 1", 16, 31, 30, FROZEN)
    second = draw_box(axes, "extractor 2", 49, 31, 30, FROZEN)
    third = draw_box(axes, "extractor 3", 83, 31, 32, LEARNING)
    mask = draw_box(axes, "mask: a weighted\nsum (Eq. 5)", 32, 47, 46, LEARNING)
    vae = draw_box(axes, "VAE 3\n(Eq. 6, 9)", 87, 47, 24, LEARNING)
    classifier = draw_box(axes, "classifier 3 (Eq. 8)", 51, 63, 52, LEARNING)
    test = draw_box(
        axes, "disagrees with\nexperts 1 and 2?\n(Eq. 1–2)", 24, 80, 46, PLAIN
    )
    grow = draw_box(
        axes, "freeze expert 3,\nempty the buffer,\nadd expert 4", 79, 80, 40, PLAIN
    )

    draw_arrow(axes, batch.right(), buffer.left())
    for extractor in (first, second, third):
        draw_arrow(
            axes, buffer.bottom(), (buffer.x, 22), (extractor.x, 22), extractor.top()
        )
    draw_arrow(axes, first.bottom(), mask.top(first.x - mask.x))
    draw_arrow(axes, second.bottom(), mask.top(second.x - mask.x))
    draw_arrow(axes, third.bottom(vae.x - third.x), vae.top())
    draw_arrow(axes, third.bottom(-13), classifier.top(third.x - 13 - classifier.x))
    draw_arrow(axes, mask.bottom(), classifier.top(mask.x - classifier.x))
    draw_arrow(
        axes, classifier.bottom(mask.x - classifier.x), test.top(mask.x - test.x)
    )
    draw_arrow(axes, test.right(), grow.left())
    axes.text(52.5, 78, "yes", size=11, ha="center")


def draw_answering(axes):
    axes.text(1, 96, "Answering", size=13, weight="bold", va="center")
    image = draw_box(axes, "one image", 50, 98, 30, PLAIN)
    choice = draw_box(
        axes,
        "the expert with the highest bound\nclassifies the image (Eq. 7)",
        50,
        136,
        98,
        PLAIN,
    )
    for number, x in enumerate((16, 50, 84), start=1):
        look = LEARNING if number == 3 else FROZEN
        expert = draw_box(
            axes, f"extractor {number},\nthen VAE {number}", x, 118, 30, look
        )
        draw_arrow(axes, image.bottom(), (image.x, 106), (x, 106), expert.top())
        draw_arrow(axes, expert.bottom(), choice.top(x - choice.x))


def draw_box(axes, text, x, y, width, look):
    height = 2.6 + 4.0 * len(text.splitlines())
    corner = x - width / 2, y - height / 2
    axes.add_patch(
        FancyBboxPatch(corner, width, height, "round,pad=0,rounding_size=1.5", **look)
    )
    axes.text(x, y, text, size=12, ha="center", va="center")
    return Box(x, y, width, height)


def draw_arrow(axes, *points):
    *legs, last = pairwise(points)
    for (x0, y0), (x1, y1) in legs:
        axes.plot([x0, x1], [y0, y1], color=INK, linewidth=1.2)
    head = {"arrowstyle": "-|>", "mutation_scale": 13, "shrinkA": 0, "shrinkB": 1}
    axes.add_patch(FancyArrowPatch(*last, color=INK, linewidth=1.2, **head))


show(
    sedem_diagram(),
    alt="SEDEM. A buffer feeds two frozen extractors and one that learns. If the classifier "
    "disagrees with both frozen experts, another is added. The highest VAE bound answers.",
)


# %% [markdown]
# Expert $j$ has a feature extractor $f_{\omega_j}$ and a linear classifier $C_{\gamma_j}$ with an output for every class, where $\omega_j$ and $\gamma_j$ are weights. [Chapter 8](08_keep_and_reuse.ipynb) builds the buffer and the classifier, and [chapter 9](09_selector.ipynb) the variational autoencoders (VAEs) that choose an expert for each test image.
#
# One class holds all the hyperparameters, with β and the buffer size $\lambda$ among them.

# %% tags=["plain"]
@dataclass
class Config:
    shape: tuple[int, ...]  # of one image: channels, height, width
    classes: int
    beta: float = 0.8  # β in Eq. 1
    buffer_size: int = 200
    check_every: int = 2  # batches between tests of Eq. 1
    features: int = 512  # D
    code: int = 16  # the width of a VAE's bottleneck
    minibatch: int = 32
    extractor_rate: float = 1e-5
    learning_rate: float = 1e-2  # of the classifier and the mask
    vae_rate: float = 3e-3
    vae_updates: int = 3  # for each batch
    device: str | torch.device = "cpu"


# %% [markdown]
# The extractor is one hidden layer of $D$ units. *Layer normalisation* then gives each image's features a mean of 0 and a variance of 1.

# %% tags=["plain"]
class Extractor(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.layer = nn.Linear(math.prod(config.shape), config.features)

    def forward(self, x: Tensor) -> Tensor:
        z = self.layer(x.flatten(1)).relu()  # N×D
        return F.layer_norm(z, z.shape[1:])  # so that all experts work on one scale


# %% [markdown]
# > **Departure from the paper.** The layer sizes are ours, and so is the normalisation; [chapter 9](09_selector.ipynb) shows why it is needed.
#
# ## Measuring agreement
#
# Ask two experts about the $m$ images in the buffer ($m = \lambda$ once it is full), and count how often they name the same class:
#
# $$
# \mathcal{L}_b(\mathcal{Q}_j, \mathcal{Q}_k) = \frac{1}{m} \sum_{t=1}^{m} \mathcal{L}_e\big(\mathcal{Q}_j(\mathbf{x}_t),\, \mathcal{Q}_k(\mathbf{x}_t)\big). \tag{S2}
# $$
#
# $\mathcal{Q}_j(\mathbf{x})$ is the class that expert $j$ predicts. $\mathcal{L}_e$ is 1 if its two arguments are equal, and 0 otherwise. Despite the letter $\mathcal{L}$, nothing here is a loss to descend. The labels are not used either: two experts that make the same mistake agree.

# %% tags=["plain"]
def agreement(logits: Tensor, other_logits: Tensor) -> float:
    same_answer = logits.argmax(dim=1) == other_logits.argmax(dim=1)
    return same_answer.sum().item() / len(same_answer)  # Eq. 2


# %% [markdown]
# ## The expansion test
#
# The current expert is worth keeping when even its closest match among the frozen experts is a poor one:
#
# $$
# \max\big\{\mathcal{L}_b(\mathcal{Q}_1, \mathcal{Q}_k), \dots, \mathcal{L}_b(\mathcal{Q}_{k-1}, \mathcal{Q}_k)\big\} \le \beta. \tag{S1}
# $$
#
# We call the left-hand side the **signal**. When it falls to the threshold $\beta$, which lies between 0 and 1, expert $k$ is frozen and expert $k+1$ is added. A *larger* $\beta$ is easier to reach, and so makes *more* experts.
#
# The test is made only when the buffer is full. A lone expert has nobody to disagree with, so its signal is $-\infty$ and it is frozen at the first test.
#
# > **Departure from the paper.** Line 16 of its Algorithm 1 has "min … ≥ β", the opposite of (S1). We follow (S1), as the authors' code does; exercise 2 tries the other. Like that code, we empty the buffer at an expansion.
#
# To see the test at work, we borrow the rest of the model from the finished file. This subclass plugs in the three cells above, so if you edit one and run it, the next model uses your edit. From the finished class we use `buffer_x` and `buffer_y`, the stored images and labels, and `logits(x)`, which lists each expert's class scores, oldest first. In `Config` you can change values but not add fields, and `small_sedem` below sets `features` and `vae_updates` itself.

# %%
class NotebookSEDEM(sedem.SEDEM):
    def __init__(self, **changes):
        super().__init__(**vars(Config((1, 28, 28), 10, **changes)))

    def new_extractor(self):
        return Extractor(self.config)

    @torch.no_grad()
    def signal(self):
        *frozen, current = self.logits(self.buffer_x)  # each m×classes
        agreements = [agreement(logits, current) for logits in frozen]
        return max(agreements, default=-math.inf)  # the left side of (S1)


# %% [markdown]
# We start a run, with narrow networks for speed, and pause it after the first batch of 4s and 5s. We can see that boundary, but the model cannot.

# %%
def small_sedem(**changes):
    return NotebookSEDEM(features=192, vae_updates=2, **changes)


stream = tfcl.split_stream(data, seed=0)
torch.manual_seed(0)
model = small_sedem()
while model.batches <= stream.boundaries[1] or len(model.buffer_y) == 0:
    x, y = stream[model.batches]
    model.observe(x / 255, y)
print(f"signal = {model.signal():.3f}, β = {model.config.beta}")
labels, logits = model.buffer_y, model.logits(model.buffer_x)  # for the figure

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from matplotlib.colors import ListedColormap, to_rgb

# A digit has its task's colour, paler for the second digit of the pair.
shades = [
    [c + (1 - c) * 0.5 * (digit % 2) for c in to_rgb(task_colour(digit // 2))]
    for digit in range(10)
]
answers = [scores.argmax(dim=1) for scores in logits]
rows = torch.stack([labels, *answers])[:, labels.argsort(stable=True)]
shares = [agreement(scores, logits[-1]) for scores in logits[:-1]]
names = [f"expert {j + 1}: {share:.0%}" for j, share in enumerate(shares)]
fig, ax = subplots(figsize=(6.4, 3.0))
drawn = ax.imshow(
    to_numpy(rows), cmap=ListedColormap(shades), vmin=-0.5, vmax=9.5, aspect="auto"
)
ax.hlines(torch.arange(1, len(rows)) - 0.5, -0.5, len(labels) - 0.5, "white", lw=4)
ax.set_yticks(range(len(rows)), ["true label", *names, "current expert"])
ax.set(xlabel="images in the buffer, sorted by label")
ax.set_title("Answers, and agreement with the current expert")
fig.colorbar(drawn, ticks=range(10), label="digit")
show(
    fig,
    alt="Each expert's answers as a coloured row. The first always says 0 or 1. The others mostly "
    "say 2 or 3, and the newest frozen expert nearly matches the current one.",
)
with claim("the first expert disagrees, and the latest frozen one mostly agrees"):
    assert shares[0] < 0.1 and shares[-1] > 0.5

# %% [markdown]
# Each column is one image. The first expert has only ever seen 0 and 1, so it calls everything 0 or 1, and almost never agrees with the current expert. The latest frozen expert knows 2 and 3, which still fill most of the buffer, so it agrees most of the time. As 4s and 5s take over the buffer and the current expert learns them, that agreement will fall too.
#
# ## What the experts learn
#
# Now we play the rest of the stream, and ask every expert about every digit.

# %%
for batch in range(model.batches, len(stream)):
    x, y = stream[batch]
    model.observe(x / 255, y)

test = data.to(model.config.device)
x_test, y_test = test.x_test / 255, test.y_test
accuracy = 100 * (model.predict(x_test) == y_test).float().mean()
right = torch.stack(model.logits(x_test)).argmax(dim=2) == y_test  # experts×N

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
skill = torch.stack([right[:, y_test == c].float().mean(dim=1) for c in range(10)], 1)
births, experts = model.births, len(model.experts)
fig, (left, ax) = subplots(1, 2, figsize=(6.4, 3.4), sharey=True)
edges = [0, *stream.boundaries, len(stream)]
for task in range(5):
    left.axvspan(*edges[task : task + 2], color=task_colour(task), alpha=0.25, lw=0)
for j, (added, frozen) in enumerate(pairwise([0, *births, len(stream)])):
    left.barh(j, frozen - added, left=added, height=0.55, color="#333333")
left.set(xlabel="batches seen", ylabel="expert", xlim=(0, len(stream)))
left.set_title("When it was training")
drawn = ax.imshow(100 * to_numpy(skill), vmin=0, vmax=100, aspect="auto")
ax.set(xlabel="digit", xticks=range(10), title="What it knows")
ax.set_yticks(range(experts), range(1, experts + 1))
fig.colorbar(drawn, label="test accuracy (%)")
show(
    fig,
    alt="Left: each expert's training period, over the five tasks. Right: its accuracy "
    "on each digit. The dark cells form a staircase, with about two experts a task.",
)
display(
    Markdown(
        f"At β = {model.config.beta:g} this run made **{experts} experts** for five "
        f"tasks, and got **{accuracy:.1f}%** of the test images right."
    )
)
with claim("some expert knows each digit, and together they beat one expert"):
    assert skill.max(dim=0).values.min() > 0.75
    assert experts > 5 and accuracy > alone.accuracy + 35
with claim("an expansion comes a few batches after each boundary"):
    for edge in stream.boundaries:
        assert 0 < min(birth for birth in births if birth >= edge) - edge < 40

# %% [markdown]
# Every digit is known to some expert, and no boundary was given. But the rule does not find the boundaries. It fires a few batches later, *after* the current expert has learnt enough of the new task to disagree, so the expert that it freezes straddles two tasks, and has only half learnt the second. The successor then trains on the new task alone. When its buffer fills, it often disagrees with the half-trained straddler, and is frozen in turn. That second expert knows the new task and nothing else. Its successor stays until the next change, and straddles that.
#
# So disagreement can mean "I know something new" or "one of us is not trained yet", and (S1) cannot tell which.
#
# ## Moving β
#
# Each position is a recorded run of the package's faster implementation of SEDEM, so it does not follow your edits.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
from tfcl_lite.results import STUDIES, mean

cells = [cell for cell in STUDIES["thresholds"] if cell.method == "sedem"]
plots.threshold_slider(
    [found for cell in cells for found in cell.records()],
    "beta",
    start=0.8,
    alt="SEDEM's signal, threshold, expansions and accuracy along the stream. The signal "
    "falls after each task boundary. A higher β adds experts sooner and more often.",
)


# %% [markdown]
# Look for three things as you move the slider.
#
# - **At small β** the experts must disagree on nearly the whole buffer. That takes longer, so expansions are late and few.
# - **At large β** a little disagreement is enough. Near 1, the ordinary differences between two networks trained on the same digits will do, and experts are added in the middle of tasks.
# - **Accuracy dips in between.** It is lowest near β = 0.3, in every seed, with no more experts than at β = 0.
#
# The paper uses β = 0.9 for MNIST, and 0.15 for CIFAR-10, where even experts on the same classes often disagree. Choose it for each data set, on validation images.
#
# ## Why accuracy dips
#
# Follow the expert that is in training when a task ends. It carries on into the next task until (S1) stops it. How well does it then know the task that ended, and how many of that task's images do the VAEs send to it?

# %%
@torch.no_grad()
def straddlers(model):
    """Those two shares, each as a mean over the four boundaries."""
    scores = torch.stack([e.vae(e.extractor(x_test)) for e in model.experts])
    correct = torch.stack(model.logits(x_test)).argmax(dim=2) == y_test  # experts×N
    shares = []
    for task, boundary in enumerate(stream.boundaries):
        j = sum(birth < boundary for birth in model.births)  # the straddling expert
        both = torch.stack([correct[j], scores.argmax(dim=0) == j])
        shares.append(both[:, y_test // 2 == task].float().mean(dim=1))
    return torch.stack(shares).mean(dim=0).tolist()


knows, asked = {}, {}
for beta in (0.0, 0.3, 0.8):
    torch.manual_seed(0)
    trial = model if beta == model.config.beta else small_sedem(beta=beta)
    for batch in range(trial.batches, len(stream)):
        x, y = stream[batch]
        trial.observe(x / 255, y)
    knows[beta], asked[beta] = straddlers(trial)
    print(f"β = {beta}: gets {knows[beta]:.0%} right, is sent {asked[beta]:.0%}")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
betas = [cell.settings["beta"] for cell in cells]
seeds = to_numpy([[found.accuracy for found in cell.records()] for cell in cells])
told = [mean(cell, "true_task_accuracy") for cell in cells]
fig, ax = subplots(figsize=(6.4, 3.0))
ax.plot(betas, seeds.mean(axis=1), label="per image")
ax.plot(betas, seeds, ".", color="C0", alpha=0.5)
ax.plot(betas, told, "--", color="C2", label="told the task (a diagnostic)")
ax.set(xlabel="β", ylabel="test accuracy (%)", ylim=(50, 100))
ax.legend(loc="lower right")
show(
    fig,
    alt="Recorded accuracy against β, with a dot for each seed. It falls by about twenty points "
    "from β = 0 to 0.3, and then recovers. Told the task, it stays above 90% throughout.",
)
with claim("accuracy is lowest near β = 0.3, though some expert knows each task"):
    assert {betas[row] for row in seeds.argmin(axis=0)} <= {0.15, 0.3}
    assert min(told) > 90
with claim("at β = 0.3 the straddling expert has forgotten, but is still asked"):
    assert knows[0.8] > knows[0.3] + 0.15 and asked[0.3] > asked[0.0] + 0.25

# %% [markdown]
# The dashed line shows that some expert knows each task at every β. The dip comes from asking one that has forgotten it.
#
# - **At β = 0.8** the expert is frozen before much harm is done. It is sent about half of the old task's images, and still knows them.
# - **At β = 0.3** about half of the buffer is still the old task when the test fires. Agreement can then be so low only if the expert disagrees with the frozen one on many *old* images too: the rule waits until it has begun to forget. But its VAE has just been trained on those images, and goes on claiming them.
# - **At β = 0** the test waits until the old task has left the buffer. The expert has lost much of it, but its VAE has moved on too, and most of the images go to the frozen expert that knows them.

# %% [markdown]
# ## Retrain at any β
#
# The playground runs (S1) live, on smaller images and experts. Watch the signal sink after each change of digits, and drag β up to meet it sooner. Here ordinary autoencoders on pixels choose the expert, so the accuracies differ from those above.
#
# <div data-playground="agreement"><i>The playground is at this point in the book's web pages. In a notebook, use the panels below.</i></div>
#
# In a running notebook, this panel trains `small_sedem` at the β that you choose. Edit `agreement` or `Extractor`, run that cell, and press *Retrain* to see the effect.

# %% tags=["panel"]
from tfcl_lite.figures.panels import midstream_panel, retrain_panel

retrain_panel(small_sedem, data)

# %% [markdown]
# The second changes β in mid-stream. Does β = 0 stop growth? Set it, press *Step on* three times, and watch the signal fall to zero in the second task. Then raise β to 1 and step on: an expert is added each time the buffer fills.

# %% tags=["panel"]
midstream_panel(small_sedem, data)


# %% [markdown]
# ## Summary
#
# - Agreement (S2) is the share of the buffer on which two experts name the same class.
# - The current expert is frozen when its highest agreement falls to β (S1).
# - The signal follows a change only after the expert has learnt it, so expansions lag behind boundaries. An expert frozen half-way through forgetting does the most harm.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** You raise β from 0.5 to 0.99. What happens?
#
# <details class="choice"><summary>Fewer experts are added.</summary>
#
# **No.** Agreement *falls* to its threshold, so a higher β is reached sooner.
#
# </details>
# <details class="choice"><summary>More experts are added.</summary>
#
# **Right.** A little disagreement is now enough.
#
# </details>
# <details class="choice"><summary>There is still one expert for each task.</summary>
#
# **No.** The rule knows nothing of tasks.
#
# </details>

# %% [markdown]
# **Question 2.** When does SEDEM add an expert for a new task?
#
# <details class="choice"><summary>At the task's first batch.</summary>
#
# **No.** The current expert still answers like a frozen one.
#
# </details>
# <details class="choice"><summary>Once it has partly learnt the task.</summary>
#
# **Right.** Only then does the current expert disagree.
#
# </details>
# <details class="choice"><summary>As soon as the images look unfamiliar.</summary>
#
# **No.** The test compares answers, not images.
#
# </details>

# %% [markdown]
# **Question 3.** Two experts both call a 4 a 2. How does (S2) count that image?
#
# <details class="choice"><summary>As agreement.</summary>
#
# **Right.** It compares answers, and never reads the label.
#
# </details>
# <details class="choice"><summary>As disagreement: both are wrong.</summary>
#
# **No.** Being right plays no part in it.
#
# </details>
# <details class="choice"><summary>It is left out.</summary>
#
# **No.** Every image in the buffer counts.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write the signal of (S1). `votes` has a row for each image and a column for each expert, with the current expert last.
#
# <details><summary>Hint</summary>
#
# Average over images first, and then take the maximum over the *frozen* experts.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_signal(highest_agreement):
    seed = torch.Generator().manual_seed(0)
    hint = "Compare with each frozen expert over all images, then take the best."
    for n, experts in [(7, 2), (3, 5), *[(37, 6)] * 5]:
        votes = torch.randint(3, (n, experts), generator=seed)
        *frozen, current = votes.T
        wanted = max(n - (old - current).count_nonzero() for old in frozen) / n
        expect(attempt(highest_agreement, votes), wanted, "The signal", hint=hint)


# %% tags=["blank"]
def highest_agreement(votes):
    raise NotImplementedError  # replace this line


check_signal(highest_agreement)


# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def highest_agreement(votes):
#     return (votes[:, :-1] == votes[:, -1:]).any(dim=1).float().mean()
#
#
# check_signal(highest_agreement)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def highest_agreement(votes):
#     return (votes[:, :-1] == votes[:, -1:]).float().mean(dim=0).max()
#
#
# check_signal(highest_agreement)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Line 16 of the paper's Algorithm 1 grows when $\min_j \mathcal{L}_b(\mathcal{Q}_j, \mathcal{Q}_k) \ge \beta$. During which tasks will experts be added? Decide, then open the cell below, which runs it.
#
# <details><summary>Answer</summary>
#
# Only during the first. The listed test asks the current expert to agree with *every* frozen one, so it stores copies while nothing changes. Once the second task has been learnt, the current expert never again agrees with the first, growth stops, and one expert has to learn all four remaining tasks. Line 16 is most likely a misprint.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Run the test as listed
class AsListed(NotebookSEDEM):
    def signal(self):  # min ≥ 0.8 is the same test as 1 − min ≤ 0.2
        *frozen, current = self.logits(self.buffer_x)
        return 1 - min([agreement(logits, current) for logits in frozen], default=1)


torch.manual_seed(0)
listed = AsListed(beta=0.2, features=64, vae_updates=0)
for x, y in stream:
    listed.observe(x / 255, y)
print(f"Expansions at batches {listed.births}; boundaries at {stream.boundaries}")
with claim("the listed test stops firing once the first task is over"):
    assert max(listed.births) < stream.boundaries[0] + 20

# %% [markdown]
# **Exercise 3.** A buffer holds 200 images and drops the oldest. Ten arrive in each batch. Suppose that the current expert learns instantly, and that one frozen expert is perfect on the old task. How many batches after a boundary does (S1) fire?
#
# <details><summary>Answer</summary>
#
# After $n$ batches the two agree on the old images alone, a share $1 - 10n/200$. That reaches β at $n = 20(1 - \beta)$: 4 batches for β = 0.8, and 17 for β = 0.15. The delay grows with the buffer.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Ye and Bors (2023)](../book/reference/bibliography.md#the-two-papers) is SEDEM's paper.
# - [Lee and others (2020)](https://arxiv.org/abs/2001.00689) grow experts by another rule. It is our `cn-dpm`.
