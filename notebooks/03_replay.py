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

import torch
import torch.nn.functional as F

import tfcl_lite as tfcl

data = tfcl.load("mnist-5k")
newest = tfcl.run("er", data, settings={"memory": "fifo"}, eval_every=8, progress=False)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
import math

from IPython.display import Markdown, display
from matplotlib.colors import to_rgb

from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import (
    plots,
    show,
    slider,
    subplots,
    task_colour,
    to_numpy,
    use_style,
)
from tfcl_lite.results import Cell, mean, table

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
# Then offer $B$ to the buffer, which may keep some of it. That is all of *experience replay*.

# %%
def replay_step(network, optimiser, memory, x, y):
    images, labels = x, y  # (10, 1, 28, 28), (10,)
    if len(memory):
        old = memory.sample(10)
        images = torch.cat([x, old["x"]])  # (20, 1, 28, 28)
        labels = torch.cat([y, old["y"]])  # (20,)
    loss = F.cross_entropy(network(images.float() / 255), labels)  # Eq. (3.1)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    memory.add({"x": x, "y": y})


# %% [markdown]
# To check it, we copy the package's learner and train the copy with our step. Two tasks later, the
# two still have the same weights.

# %%
learner = tfcl.make("er", data.spec, seed=0)
network, memory = copy.deepcopy(learner.network), copy.deepcopy(learner.memory)
optimiser = torch.optim.SGD(network.parameters(), lr=0.05)

stream = tfcl.split_stream(data, seed=0).to(learner.device)
for batch in range(160):  # the first two tasks
    replay_step(network, optimiser, memory, *stream[batch])
    learner.observe(*stream[batch])
assert torch.allclose(network[-1].weight, learner.network[-1].weight, atol=1e-4)


# %% [markdown]
# ## Three ways to fill a buffer
#
# A buffer has $M$ slots. Its *policy* decides, for each arriving image, whether to keep it and which
# stored image to overwrite. It cannot look ahead, and it does not know how long the stream is. To
# study policies we need no network, so our buffers will hold positions in the stream.
#
# ### First in, first out
#
# Write round the slots in a circle. The buffer always holds the newest $M$ images.

# %%
def fifo(labels, capacity):
    slots = [None] * capacity
    for position in range(len(labels)):
        slots[position % capacity] = position
    return slots


# %% [markdown]
# This is the policy that failed above. It suits a growing method, whose newest expert should see only
# the present.
#
# ### Reservoir sampling
#
# We would like a fair sample of everything so far. Keep the first $M$ images. After that, keep image
# number $n$ with probability $M/n$, in a slot chosen at random. One draw does both jobs: pick a whole
# number below $n$, and use it as the slot if there is such a slot.

# %%
def reservoir(labels, capacity, seed=0):
    generator = torch.Generator().manual_seed(seed)
    draws = torch.rand(len(labels), generator=generator, dtype=torch.float64).tolist()
    slots = list(range(capacity))  # the first images fill the buffer
    for position in range(capacity, len(labels)):
        slot = int(draws[position] * (position + 1))  # this is image n = position + 1
        if slot < capacity:
            slots[slot] = position
    return slots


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
# count how often each image is kept, over 200 seeds.

# %%
labels = data.y_train[stream.order.cpu()].tolist()  # in order of arrival
kept = torch.tensor([reservoir(labels, 200, seed) for seed in range(200)])  # (200, 200)
chance = kept.flatten().bincount(minlength=4000) / 200  # (4000,)
by_stretch = chance.view(40, 100).mean(dim=1)  # 100 images at a time
assert (by_stretch - 200 / 4000).abs().max() < 0.01  # Eq. (3.2)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(2, 1, figsize=(6.4, 3.4), sharex=True)
last = (
    torch.tensor(fifo(labels, 200))
    .bincount(minlength=4000)
    .view(40, 100)
    .float()
    .mean(dim=1)
)
colours = [task_colour(stretch // 8) for stretch in range(40)]
for ax, heights in zip(axes, (last, by_stretch), strict=True):
    ax.bar(range(50, 4000, 100), to_numpy(100 * heights), width=85, color=colours)
    ax.set(xlim=(0, 4000), ylabel="kept (%)")
axes[0].set(title="First in, first out", ylim=(0, 100))
axes[1].set(title="Reservoir", ylim=(0, 10), xlabel="position in the stream (images)")
axes[1].axhline(5, linestyle="--", linewidth=1)
show(
    fig,
    alt="The chance that an image is in the final buffer, by its position in the stream. First in, "
    "first out keeps only the last 200. The reservoir keeps 5% everywhere.",
)


# %% [markdown]
# The reservoir gives every task its share without knowing that there are tasks. It is the default for
# `er`, and the papers' tables call the whole method "reservoir".
#
# ### Balancing the classes
#
# A fair sample of an unfair stream is unfair: a rare class gets few slots, or none. The labels let us
# do better. While a class holds less than an equal share, it takes a slot from the largest class.
# After that it runs a reservoir of its own.

# %%
def balanced(labels, capacity, seed=0):
    generator = torch.Generator().manual_seed(seed)
    draws = torch.rand(len(labels), generator=generator, dtype=torch.float64).tolist()
    held, seen = {}, {}  # for each class: the positions kept, and the number met
    for position, (label, draw) in enumerate(zip(labels, draws, strict=True)):
        own = held.setdefault(label, [])
        seen[label] = seen.get(label, 0) + 1
        if position < capacity:  # there is still room
            own.append(position)
        elif len(own) < capacity // len(held):  # below its share
            largest = max(held.values(), key=len)
            largest.pop(int(draw * len(largest)))
            own.append(position)
        elif (slot := int(draw * seen[label])) < len(own):
            own[slot] = position
    return [position for own in held.values() for position in own]


# %% [markdown]
# Given the same random numbers, all three keep exactly the images that the package's buffers keep.

# %%
from tfcl_lite.parts import MEMORIES

policies = {"fifo": fifo, "reservoir": reservoir, "balanced": balanced}
for name, policy in policies.items():
    theirs = MEMORIES[name](capacity=200, seed=0)
    theirs.add({"x": torch.arange(4000), "y": torch.tensor(labels)})
    assert sorted(theirs["x"].tolist()) == sorted(policy(labels, 200))

# %% [markdown]
# To see what balancing buys, make the digits 2 to 5 rare, by dropping nine in ten of their images.

# %%
uneven = [y for n, y in enumerate(labels) if y not in (2, 3, 4, 5) or n % 10 == 0]
counts = {
    name: torch.tensor(uneven)[policies[name](uneven, 200)].bincount(minlength=10)
    for name in ("reservoir", "balanced")
}
assert counts["reservoir"][2:6].max() < 12 and counts["balanced"].min() == 20

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(1, 2, figsize=(6.4, 2.5), sharey=True)
for ax, (name, count) in zip(axes, counts.items(), strict=True):
    ax.bar(
        range(10),
        to_numpy(count),
        color=[task_colour(digit // 2) for digit in range(10)],
    )
    ax.set(title=name.capitalize(), xlabel="digit", xticks=range(10))
axes[0].set_ylabel("slots held")
show(
    fig,
    alt="Slots held by each digit when 2 to 5 are rare. The reservoir gives those digits a handful "
    "each. The balanced buffer gives every digit twenty.",
)

# %% [markdown]
# ## Capacity against policy
#
# Now train with each policy at four capacities, on the ordinary split stream. We are comparing
# settings, so we score on validation images. An `Experiment` is `tfcl.run` with the learner left open
# to inspection.

# %%
from tfcl_lite.experiment.loop import Experiment

capacities = [10, 50, 200, 450]
accuracy, buffers = {}, {}
for name in policies:
    for capacity in capacities:
        settings = {"memory": name, "buffer_size": capacity}
        run = Experiment(
            "er", data, settings=settings, score_on="validation", eval_every=0
        )
        accuracy[name, capacity] = run.finish().accuracy
        buffers[name, capacity] = run.learner.memory

for name in ("reservoir", "balanced"):
    assert accuracy[name, 200] > accuracy[name, 10] + 15
    assert accuracy[name, 200] > accuracy["fifo", 450] + 15


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def contact_sheet(memory):
    """Every stored image in one picture, sorted by digit and inked in its task's colour."""
    digits, rows = memory["y"].cpu().sort(stable=True)
    ink = memory["x"].cpu()[rows, 0, :, :, None] / 255  # (M, 28, 28, 1)
    colours = torch.tensor([to_rgb(task_colour(digit // 2)) for digit in digits])
    tiles = 1 - ink * (1 - colours[:, None, None])  # (M, 28, 28, 3)
    high = math.isqrt(len(tiles) // 2)
    return tiles.view(high, -1, 28, 28, 3).transpose(1, 2).reshape(28 * high, -1, 3)


def draw_buffer(capacity, name):
    fig, (sheet, ax) = subplots(2, 1, figsize=(6.4, 5.8), height_ratios=(2, 1))
    sheet.imshow(
        to_numpy(contact_sheet(buffers[name, capacity])), interpolation="antialiased"
    )
    sheet.set_title("The buffer at the end of the stream")
    sheet.axis("off")
    for other, style in zip(policies, (":", "-", "--"), strict=True):
        ax.plot(
            capacities,
            [accuracy[other, c] for c in capacities],
            style,
            marker=".",
            label=other,
        )
    ax.plot(
        capacity,
        accuracy[name, capacity],
        "o",
        markersize=13,
        color="black",
        fillstyle="none",
    )
    ax.set(
        xscale="log", ylim=(0, 100), xlabel="capacity (images)", ylabel="accuracy (%)"
    )
    ax.set_xticks(capacities, capacities)
    ax.minorticks_off()
    fig.legend(loc="outside lower center", ncols=3)
    present = len(buffers[name, capacity]["y"].unique())
    score = f"Accuracy in this one run: {accuracy[name, capacity]:.0f}%."
    return fig, f"The buffer holds {present} of the 10 classes. {score}"


slider(
    draw_buffer,
    controls={"capacity": capacities, "policy": list(policies)},
    start={"capacity": 200, "policy": "reservoir"},
    alt="The buffer's images, coloured by task, above accuracy against capacity for three policies. "
    "First in, first out holds only 8s and 9s, and scores poorly at every size.",
)

# %% [markdown]
# Policy comes first: no capacity here rescues a buffer that holds only 8s and 9s. For the other two
# policies, capacity matters most when it is small. With ten slots the network sees the same few
# images hundreds of times, and can learn those images without learning their digits. These are single
# runs, so a gap of a few points means little.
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
# The trial step is thrown away, and the ten highest scorers become $R$. Our hand-trained network is
# just about to meet its first 4s and 5s, so we can ask it.

# %%
x, y = stream[160]
trial = copy.deepcopy(network)
trial.zero_grad()
F.cross_entropy(trial(x.float() / 255), y).backward()
torch.optim.SGD(trial.parameters(), lr=0.05).step()  # θ′

candidates = memory.sample(50)
images, truth = candidates["x"].float() / 255, candidates["y"]
with torch.no_grad():
    before = F.cross_entropy(network(images), truth, reduction="none")  # (50,)
    rise = F.cross_entropy(trial(images), truth, reduction="none") - before  # Eq. (3.3)
ranked = rise.argsort(descending=True)
assert (truth[ranked[:10]] >= 2).sum() > 5 > (truth[ranked[-10:]] >= 2).sum()

# %% [markdown]
# The package's MIR picks the same ten.

# %%
from tfcl_lite.methods.baselines.mir import most_interfered
from tfcl_lite.methods.baselines.rehearsal import look_ahead

future = look_ahead(network, (x.float() / 255, y), learning_rate=0.05)
chosen, _ = most_interfered(network, future, (images, truth), count=10)
assert torch.allclose(chosen.sum(dim=0), images[ranked[:10]].sum(dim=0), atol=1e-4)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
shown = {
    "The arriving batch": x,
    f"Hurt most: loss {rise[ranked[:10]].mean():+.2f} on average": images[ranked[:10]],
    f"Hurt least: loss {rise[ranked[-10:]].mean():+.2f} on average": images[
        ranked[-10:]
    ],
}
fig, axes = subplots(3, 1, figsize=(6.4, 3))
for ax, (title, row) in zip(axes, shown.items(), strict=True):
    ax.imshow(to_numpy(torch.cat(list(row[:, 0]), dim=1)))
    ax.set_title(title, loc="left")
    ax.axis("off")
show(
    fig,
    alt="A batch of 4s and 5s, the ten stored digits whose loss it would raise most, and the ten "
    "whose loss it would raise least.",
)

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
from tfcl_lite.results import STUDIES

BASELINES = [
    c.method
    for c in STUDIES["mnist-baselines"]
    if c.stream == "split" and not c.settings
]
cells = {name: Cell(name, "mnist") for name in ("finetune", "er", *BASELINES)}
display(Markdown(table(cells, ["state_bytes", "updates", "cpu_seconds"])))
means = {name: mean(cell) for name, cell in cells.items()}
assert sum(abs(means[name] - means["er"]) < 3 for name in BASELINES) > len(means) / 2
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
# **Question 3.** In the last task, with a reservoir, about what share of each step's twenty images
# are 8s or 9s?
#
# <details class="choice"><summary>60%</summary>
#
# **Right.** Ten new images and two replayed ones. So mistakes still lean towards the latest digits.
#
# </details>
# <details class="choice"><summary>20%</summary>
#
# **No.** That is their share of the buffer alone.
#
# </details>
# <details class="choice"><summary>50%</summary>
#
# **No.** The buffer holds some of them too.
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
