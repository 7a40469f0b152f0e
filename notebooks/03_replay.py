# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 3. Replay
#
# A learner has room for 200 of the 4,000 images in its stream, and practises on them as it goes.
# Which 200 should it keep?
#
# **You will be able to** write replay with a reservoir, and say how the papers' baselines vary it.
#
# **You need** [chapter 1](01_forgetting.ipynb). New words are in the
# [glossary](../book/reference/glossary.md).
#
# The obvious choice is the newest.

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
import copy
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import tfcl_lite as tfcl

data = tfcl.load("mnist-5k")
newest = tfcl.run("er", data, settings={"memory": "fifo"}, eval_every=8, progress=False)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from IPython.display import Markdown, display
from matplotlib.colors import to_rgb

from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import (
    offer_file,
    plots,
    show,
    slider,
    subplots,
    task_colour,
    use_style,
)

use_style()
fig = plots.class_accuracy(newest)
fig.axes[0].set_title(
    f"Replaying the newest 200 images: {newest.accuracy:.0f}% at the end"
)
show(
    fig,
    alt="Ten ribbons, one for each digit's accuracy over time. Each pair outlives its task for a "
    "little while, and then fades to nothing. The 1s come back briefly at later changes.",
)
with claim("a buffer of the newest images forgets most digits"):
    assert newest.accuracy < 40


# %% [markdown]
# It only delays the loss. Twenty batches after a task ends, the last of its images has left the
# buffer, and the network forgets as it did in [chapter 1](01_forgetting.ipynb), spikes and all. With
# a better choice, the same 200 slots keep most of the ten digits alive.
#
# ## The replay step
#
# When a batch $B$ arrives, draw a batch $R$ at random from the buffer, and take one step on both:
#
# $$
# \mathcal{L} = \frac{1}{|B| + |R|} \sum_{(x, y) \in B \cup R} \ell(f_\theta(x), y). \tag{3.1}
# $$
#
# Then offer $B$ to the buffer, which may keep some of it. That is all of *experience replay*. We now
# build it: a buffer, a network, and the learner that joins them.
#
# ## Reservoir sampling
#
# A buffer has $M$ slots. Its *policy* decides, for each arriving image, whether to keep it and which
# stored image to overwrite. It cannot look ahead, and it does not know how long the stream is.
#
# We would like a fair sample of everything so far. Keep the first $M$ images. After that, keep image
# number $n$ with probability $M/n$, in a slot chosen at random. One draw does both jobs: pick a whole
# number below $n$, and use it as the slot if there is such a slot.

# %% tags=["plain"]
class Reservoir:
    """A buffer in which every image seen so far is equally likely to be."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.examples: list[tuple[Tensor, Tensor]] = []  # (image, label)
        self.seen = 0

    def add(self, x: Tensor, y: Tensor) -> None:
        for image, label in zip(x, y, strict=True):
            example = image.clone(), label.clone()
            self.seen += 1
            if len(self.examples) < self.capacity:
                self.examples.append(example)
            else:
                slot = int(torch.randint(self.seen, ()))
                if slot < self.capacity:  # with probability capacity / seen
                    self.examples[slot] = example

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        rows = torch.randperm(len(self.examples))[:count].tolist()
        images = [self.examples[row][0] for row in rows]
        labels = [self.examples[row][1] for row in rows]
        return torch.stack(images), torch.stack(labels)


# %% [markdown]
# Early images get in easily, but must survive for longer. The two effects cancel exactly. Image $i$
# enters with probability $M/i$, and each later image $j$ overwrites it with probability $1/j$. So
# after $n$ images it is still there with probability
#
# $$
# \frac{M}{i} \cdot \frac{i}{i+1} \cdot \frac{i+1}{i+2} \cdots \frac{n-1}{n} = \frac{M}{n}, \tag{3.2}
# $$
#
# whatever $i$ is. (For the first $M$ images, which enter for certain, it comes to the same.) Let us
# count how often each image is kept, with positions in the stream standing in for images.

# %%
torch.manual_seed(0)
positions, trials, slots = torch.arange(4000), 50, 200
kept = torch.zeros(len(positions))
for _ in range(trials):
    buffer = Reservoir(slots)
    buffer.add(positions, positions)
    stored, _ = buffer.sample(slots)
    kept[stored] += 1

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
stretches = positions.tensor_split(20)
chance = torch.stack([100 * kept[rows].mean() / trials for rows in stretches])
fair, width = 100 * min(slots / len(positions), 1), len(positions) / 20
fig, ax = subplots(figsize=(6.4, 2.4))
colours = [task_colour(stretch // 4) for stretch in range(20)]
ax.bar(width * (torch.arange(20) + 0.5), chance, width=0.85 * width, color=colours)
ax.axhline(fair, linestyle="--", linewidth=1)
ax.set(xlabel="position in the stream (images)", ylabel="kept (%)", ymargin=0.5)
show(
    fig,
    alt="The chance that an image is in the final buffer, by its position in the stream. "
    "The reservoir keeps 5% everywhere.",
)
with claim("every image is equally likely to be kept"):
    assert (chance - fair).abs().max() < 1  # Eq. (3.2)


# %% [markdown]
# The reservoir gives every task its share without knowing that there are tasks. The papers' tables
# call the whole method "reservoir", and our package calls it `er`.
#
# ## The whole learner
#
# All the settings go in one small class. The network is the multilayer perceptron of chapter 1. In
# the comments, N is the number of images in a batch.

# %% tags=["plain"]
@dataclass
class Config:
    shape: tuple[int, ...]  # of one image: channels, height, width
    classes: int
    buffer_size: int = 200  # images
    replayed: int = 10  # stored images in each step
    hidden: int = 400
    learning_rate: float = 0.05
    device: str | torch.device = "cpu"


class Network(nn.Module):
    """A multilayer perceptron with two hidden layers."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.first = nn.Linear(math.prod(config.shape), config.hidden)
        self.second = nn.Linear(config.hidden, config.hidden)
        self.classifier = nn.Linear(config.hidden, config.classes)
        for layer in (self.first, self.second, self.classifier):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.first(x.flatten(1)).relu()  # N×hidden
        hidden = self.second(hidden).relu()  # N×hidden
        return self.classifier(hidden)  # N×classes


# %% [markdown]
# Every learner that we build has the same two methods. `observe` takes one batch of the stream, and
# `predict` names the class of each image. Step 2 below is Eq. (3.1). The new images are stored last,
# so that none appears twice in the same step.

# %% tags=["plain"]
class Replay(nn.Module):
    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        super().__init__()
        self.config = config = Config(shape, classes, **changes)
        self.network = Network(config).to(config.device)
        self.optimiser = torch.optim.SGD(self.parameters(), config.learning_rate)
        self.buffer = Reservoir(config.buffer_size)

    def observe(self, x: Tensor, y: Tensor) -> None:
        """Learn from one batch of the stream."""
        x, y = x.to(self.config.device), y.to(self.config.device)

        # Step 1: put some stored images beside the new ones.
        images, labels = x, y
        if self.buffer.examples and self.config.replayed:
            old_x, old_y = self.buffer.sample(self.config.replayed)
            images = torch.cat([x, old_x])
            labels = torch.cat([y, old_y])

        # Step 2: take one step of gradient descent on them all.
        self.train()
        loss = F.cross_entropy(self.network(images), labels)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

        # Step 3: offer the new images to the buffer.
        self.buffer.add(x, y)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        logits = self.network(x.to(self.config.device))  # N×classes
        return logits.argmax(dim=1).to(x.device)


# %% [markdown]
# Now play the stream to it. A learner takes pixels from 0 to 1, and the data set stores them from 0
# to 255.

# %%
def train(model, batches):
    for x, y in batches:
        model.observe(x / 255, y)


torch.manual_seed(0)
model = Replay(shape=(1, 28, 28), classes=10)
stream = tfcl.split_stream(data, seed=0)
train(model, stream)
right = model.predict(data.x_test / 255) == data.y_test
print(f"It gets {right.float().mean():.0%} of the test images right.")

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Code for the link
import tfcl_lite.plain.replay

offer_file(tfcl_lite.plain.replay)
with claim("a reservoir does far better than the newest images"):
    assert 100 * right.float().mean() > newest.accuracy + 30


# %% [markdown]
# That is far better than the newest 200 images did. The four classes above make up `replay.py`, which
# needs only PyTorch. To try a change, edit a class here, and run its cell and the ones below it.
#
# ## Two other policies
#
# A policy is the method `add`, so a subclass can replace it. *First in, first out* holds the newest
# $M$ images. It is the policy that failed at the start of the chapter, but it suits a growing method,
# whose newest expert should see only the present.

# %%
class FirstInFirstOut(Reservoir):
    def add(self, x, y):
        self.examples.extend(zip(x, y, strict=True))
        self.examples = self.examples[-self.capacity :]


# %% [markdown]
# A fair sample of an unfair stream is unfair: a rare class gets few slots, or none. The labels let us
# do better. While a class holds less than an equal share, it takes a slot from the largest class.
# After that it runs a reservoir of its own.

# %%
class Balanced(Reservoir):
    def __init__(self, capacity):
        super().__init__(capacity)
        self.slots = defaultdict(list)  # for each class, the slots that it holds
        self.met = Counter()  # for each class, the number of its images so far

    def add(self, x, y):
        for image, label in zip(x, y, strict=True):
            own = self.slots[int(label)]
            self.met[int(label)] += 1
            if len(self.examples) < self.capacity:  # there is still room
                own.append(len(self.examples))
                self.examples.append((image, label))
            elif len(own) < self.capacity // len(self.slots):  # below its share
                largest = max(self.slots.values(), key=len)
                own.append(largest.pop(torch.randint(len(largest), ())))
                self.examples[own[-1]] = image, label
            else:
                place = torch.randint(self.met[int(label)], ())
                if place < len(own):
                    self.examples[own[place]] = image, label


# %% [markdown]
# To see what balancing buys, make the digits 2 to 5 rare, by dropping nine in ten of their images.

# %%
torch.manual_seed(0)
labels = data.y_train[stream.order]  # in order of arrival
common = (labels < 2) | (labels > 5)
uneven = labels[common | (torch.arange(len(labels)) % 10 == 0)]
counts = {}
for buffer in (Reservoir(200), Balanced(200)):
    buffer.add(uneven, uneven)  # the labels stand in for the images too
    _, stored = buffer.sample(buffer.capacity)
    counts[type(buffer).__name__] = stored.bincount(minlength=10)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
digit_colours = [task_colour(digit // 2) for digit in range(10)]
fig, axes = subplots(1, 2, figsize=(6.4, 2.5), sharey=True)
for ax, (name, count) in zip(axes, counts.items(), strict=True):
    ax.bar(range(10), count, color=digit_colours)
    ax.set(title=name, xlabel="digit", xticks=range(10))
axes[0].set_ylabel("slots held")
show(
    fig,
    alt="Slots held by each digit when 2 to 5 are rare. The reservoir gives those digits a handful "
    "each. The balanced buffer gives every digit twenty.",
)
with claim("balancing gives every digit twenty slots, and a reservoir does not"):
    assert counts["Reservoir"][2:6].max() < 12 and counts["Balanced"].min() == 20

# %% [markdown]
# ## Capacity against policy
#
# Now train with each policy at four capacities, on the ordinary split stream. We are comparing
# settings, so we score on validation images.

# %%
held = data.validation()  # its x_test holds the validation images
policies = {"fifo": FirstInFirstOut, "reservoir": Reservoir, "balanced": Balanced}
capacities = [10, 50, 200, 450]
accuracy, buffers = {}, {}
for name, Policy in policies.items():
    for capacity in capacities:
        torch.manual_seed(0)
        learner = Replay(shape=(1, 28, 28), classes=10)
        learner.buffer = buffers[name, capacity] = Policy(capacity)
        train(learner, tfcl.split_stream(held, seed=0))
        correct = learner.predict(held.x_test / 255) == held.y_test
        accuracy[name, capacity] = 100 * correct.float().mean().item()


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def contact_sheet(buffer):
    """Every stored image in one picture, sorted by digit and inked in its task's colour."""
    high = max(1, math.isqrt(len(buffer.examples) // 2))
    wide = max(1, math.ceil(len(buffer.examples) / high))
    tiles = torch.ones(high * wide, 28, 28, 3)
    for place, (image, digit) in enumerate(
        sorted(buffer.examples, key=lambda e: int(e[1]))
    ):
        colour = torch.tensor(to_rgb(digit_colours[digit]))
        tiles[place] -= image[0, :, :, None] * (1 - colour)
    return tiles.view(high, wide, 28, 28, 3).transpose(1, 2).reshape(28 * high, -1, 3)


def draw_buffer(capacity, name):
    buffer, score = buffers[name, capacity], accuracy[name, capacity]
    fig, (sheet, ax) = subplots(2, 1, figsize=(6.4, 5.8), height_ratios=(2, 1))
    sheet.imshow(contact_sheet(buffer), interpolation="antialiased")
    sheet.set_title("The buffer at the end of the stream")
    sheet.axis("off")
    for index, other in enumerate(policies):
        heights = [accuracy[other, size] for size in capacities]
        ax.plot(capacities, heights, [".:", ".-", ".--"][index % 3], label=other)
    ax.plot(capacity, score, "o", markersize=13, color="black", fillstyle="none")
    ax.set(xlabel="capacity (images)", ylabel="accuracy (%)")
    ax.set(xscale="log", ylim=(0, 100))
    ax.set_xticks(capacities, capacities)
    ax.minorticks_off()
    fig.legend(loc="outside lower center", ncols=3)
    present = len({int(label) for _, label in buffer.examples})
    return fig, (
        f"The buffer holds {present} of the 10 classes. "
        f"Accuracy in this one run: {score:.0f}%."
    )


slider(
    draw_buffer,
    controls={"capacity": capacities, "policy": list(policies)},
    start={"capacity": capacities[len(capacities) // 2], "policy": "reservoir"},
    alt="The buffer's images, coloured by task, above accuracy against capacity for three policies. "
    "First in, first out holds only 8s and 9s, and scores poorly at every size.",
)
with claim("a fair buffer of 200 beats a fair one of 10, and the newest 450"):
    for name in ("reservoir", "balanced"):
        assert accuracy[name, 200] > accuracy[name, 10] + 15
        assert accuracy[name, 200] > accuracy["fifo", 450] + 15

# %% [markdown]
# Policy comes first: no capacity here rescues a buffer that holds only 8s and 9s. For the other two
# policies, capacity matters most when it is small. With ten slots the network sees the same few
# images hundreds of times, and can learn those images without learning their digits. These are single
# runs, and replay's score varies widely with the seed, so they cannot rank the reservoir
# against the balanced buffer.
#
# ## Choosing what to replay
#
# Plain replay draws $R$ blindly. *Maximally interfered retrieval* (MIR) asks which stored images the
# coming step would hurt most. It takes a trial step on $B$ alone, from $\theta$ to $\theta'$, and
# scores each candidate by the rise in its loss:
#
# $$
# s(x, y) = \ell(f_{\theta'}(x), y) - \ell(f_{\theta}(x), y). \tag{3.3}
# $$
#
# The trial step is thrown away, and the ten highest scorers become $R$. We stop a learner just before
# it meets its first 4s and 5s, and score 50 of its stored images.

# %%
torch.manual_seed(0)
learner = Replay(shape=(1, 28, 28), classes=10)
*past, (x, y) = list(stream)[:161]  # the first two tasks, and the next batch
train(learner, past)

trial = copy.deepcopy(learner.network)
trial.zero_grad()
F.cross_entropy(trial(x / 255), y).backward()
torch.optim.SGD(trial.parameters(), learner.config.learning_rate).step()  # θ′

images, truth = learner.buffer.sample(50)
with torch.no_grad():
    before = F.cross_entropy(learner.network(images), truth, reduction="none")
    after = F.cross_entropy(trial(images), truth, reduction="none")
rise, ranked = (after - before).sort(descending=True)  # Eq. (3.3)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
shown = {
    "The arriving batch": x,
    f"Hurt most: loss {rise[:10].mean():+.2f} on average": images[ranked[:10]],
    f"Hurt least: loss {rise[-10:].mean():+.2f} on average": images[ranked[-10:]],
}
fig, axes = subplots(3, 1, figsize=(6.4, 3))
for ax, (title, row) in zip(axes, shown.items(), strict=True):
    ax.imshow(torch.cat(list(row[:, 0]), dim=1))
    ax.set_title(title, loc="left")
    ax.axis("off")
show(
    fig,
    alt="A batch of 4s and 5s, the ten stored digits whose loss it would raise most, and the ten "
    "whose loss it would raise least.",
)
with claim("the step hurts 2s and 3s most, and 0s and 1s least"):
    assert (truth[ranked[:10]] >= 2).sum() > 5 > (truth[ranked[-10:]] >= 2).sum()

# %% [markdown]
# The damage is uneven: it falls on the 2s and 3s, and spares the 0s and 1s. MIR spends its ten places
# where it is worst. The price is an extra backward pass, and two passes over the candidates, at every
# step.
#
# ## How the baselines differ
#
# TFDSViT and SEDEM are compared with a long list of methods. Most are replay with a different answer
# to one question. [The baselines page](../book/reference/baselines.md) gives their sources and
# settings.
#
# | Question | Method | Its answer |
# |---|---|---|
# | What is kept? | `gss` | Images whose gradients point in varied directions |
# | | `cope-ce` | An equal share of each class |
# | What is replayed? | `mir` | The images that the next step would hurt most |
# | | `er-aug` | Stored images, and randomly altered copies |
# | | `er-gmed` | Stored images, edited so that the next step would hurt them more (also `er-aug-gmed`, `mir-gmed`) |
# | | `wgf-svgd` | Stored images, and harder versions of them |
# | | `curl` | Generated images; none are stored |
# | How is the step taken? | `gem`† | Bent so that, to first order, no earlier task's loss rises |
# | | `er-ace`\* | New images do not push down the old classes that their batch lacks |
# | | `gdumb`\* | Not at all until the end; then it trains on the buffer alone |
# | How is the label read? | `icarl`† | From the nearest class mean of the stored images |
# | | `cope` | From the nearest prototype, which drifts with the network |
# | Why have one trained network? | `cn-dpm`, `dynamic-ocm` | Grow experts, as the two papers do |
# | | `randumb`\* | Fix random features, and keep running statistics of them |
#
# † Needs the task boundaries, so it is not task-free. \* Not in the two papers' tables.
#
# Here are our recorded runs on all of Split MNIST. Most end within three points of plain replay,
# `er`. The best two, `randumb` and `gdumb`, take no gradient step at all while the stream passes.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results import STUDIES, Cell, mean, table

BASELINES = [
    c.method
    for c in STUDIES["mnist-baselines"]
    if c.stream == "split" and not c.settings
]
cells = {name: Cell(name, "mnist") for name in ("finetune", "er", *BASELINES)}
display(Markdown(table(cells, ["state_bytes", "updates", "cpu_seconds"])))
means = {name: mean(cell) for name, cell in cells.items()}
with claim("most baselines end near plain replay, and randumb and gdumb lead"):
    near = [name for name in BASELINES if abs(means[name] - means["er"]) < 3]
    assert len(near) > len(means) / 2
    assert set(sorted(means, key=means.get)[-2:]) == {"randumb", "gdumb"}


# %% [markdown]
# > **Departure from the papers.** They quote many baselines' scores from earlier work, under several
# > protocols. Here every baseline gets the same stream, so our figures need not match theirs.
#
# ## Summary
#
# - Replay adds stored images to every step, so that the loss speaks of the past as well.
# - A reservoir keeps every image with the same probability. Balancing by class protects rare classes.
# - Judge every other method against plain replay, with its cost in view.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** Which buffer of 200 keeps the most digits alive?
#
# <details class="choice"><summary>Any: only the size matters.</summary>
#
# **No.** First in, first out scores little more than no buffer.
#
# </details>
# <details class="choice"><summary>A reservoir.</summary>
#
# **Right.** It holds a fair sample of the whole stream.
#
# </details>
# <details class="choice"><summary>The newest images.</summary>
#
# **No.** It ends with only 8s and 9s.
#
# </details>

# %% [markdown]
# **Question 2.** Which image is likeliest to be in a reservoir at the end?
#
# <details class="choice"><summary>The first.</summary>
#
# **No.** It enters for certain, but must survive longest.
#
# </details>
# <details class="choice"><summary>The last.</summary>
#
# **No.** It has nothing to survive, but rarely enters.
#
# </details>
# <details class="choice"><summary>All are equally likely.</summary>
#
# **Right.** The two effects cancel, in Eq. (3.2).
#
# </details>

# %% [markdown]
# **Question 3.** At the very end of the stream, with a reservoir, about what share of a step's twenty
# images are 8s or 9s?
#
# <details class="choice"><summary>20%</summary>
#
# **No.** That is their share of the buffer alone.
#
# </details>
# <details class="choice"><summary>60%</summary>
#
# **Right.** Ten new images and two replayed ones. The share has risen from 50% during the last task.
#
# </details>
# <details class="choice"><summary>100%</summary>
#
# **No.** That is their share of the arriving batch alone.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write ER-ACE's loss for the arriving batch. It is the mean cross-entropy, except
# that the classes that were `seen` before but are absent from `y` take no part in the softmax. By Eq.
# (1.2) of chapter 1, they are then not pushed down.
#
# <details><summary>Hint</summary>
#
# Make a Boolean mask of those classes, and use `masked_fill`. Which score gives a probability of
# exactly zero?
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_asymmetric(asymmetric_loss):
    seed = torch.Generator().manual_seed(0)
    for labels, known in (([1, 2], 2), ([1, 2, 1], 0), ([4, 0, 4, 4, 2], 5), ([5], 4)):
        scores = 2 * torch.randn(len(labels), 7, generator=seed) - 9
        y, seen = torch.tensor(labels), torch.arange(7) < known
        kept = [c for c in range(7) if c in labels or c >= known]
        losses = scores[:, kept].logsumexp(dim=1) - scores[range(len(y)), y]
        got = asymmetric_loss(scores, y, seen)
        hint = f"Only classes {kept} should have a probability above zero."
        expect(got, losses.mean(), "The loss", hint=hint)
        expect(seen, torch.arange(7) < known, "`seen`", hint="Leave it as it was.")


# %% tags=["blank"]
def asymmetric_loss(scores, y, seen):  # (N, classes), (N,), and (classes,) of Booleans
    raise NotImplementedError  # replace this line


check_asymmetric(asymmetric_loss)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def asymmetric_loss(scores, y, seen):
#     return F.cross_entropy(scores.masked_fill(seen.index_fill(0, y, False), 0), y)
#
#
# check_asymmetric(asymmetric_loss)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def asymmetric_loss(scores, y, seen):
#     absent = seen.index_fill(0, y, False)
#     return F.cross_entropy(scores.masked_fill(absent, -torch.inf), y)
#
#
# check_asymmetric(asymmetric_loss)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** A class makes up 0.5% of a long stream. About how likely is a reservoir of 200 to hold
# no image of it at all?
#
# <details><summary>Answer</summary>
#
# Each slot misses the class with probability 0.995, nearly independently, and $0.995^{200} \approx 0.37$.
#
# </details>
#
# **Exercise 3.** A network in this chapter has 478,410 weights of four bytes each. How many digits, at a
# byte a pixel, would fit in the space of one more such network?
#
# <details><summary>Answer</summary>
#
# About 2,440, twelve times our buffer. Equal buffers are therefore not equal memory.
# [Chapter 17](17_budgets.ipynb) gives every method the same bytes.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Vitter (1985)](../book/reference/bibliography.md#building-blocks) analyses reservoir sampling.
# - [Aljundi and others (2019)](https://arxiv.org/abs/1908.04742) introduce MIR.
# - [Caccia and others (2022)](https://openreview.net/forum?id=N8MaByOzUfb) introduce the loss of exercise 1.
