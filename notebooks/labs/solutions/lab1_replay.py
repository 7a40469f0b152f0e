# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 1: Forgetting and replay (solutions)
#
# In 90 minutes you will make a network forget, find out what it has really lost, and repair it with a
# buffer that you write yourself. You need to have trained a network in PyTorch. Chapters 1 to 3 cover
# the same ground, but you can do the lab without them.
#
# | Part | Minutes | You will |
# |---|--:|---|
# | 1. Meet the stream | 10 | predict what will happen |
# | 2. Make it forget | 20 | write the training step, and measure forgetting |
# | 3. Find what was lost | 15 | read the old digits out of the hidden layer |
# | 4. Build a buffer | 15 | write reservoir sampling |
# | 5. Replay | 20 | write the replay batch, and choose a capacity |
# | 6. Discuss | 10 | say what your results do and do not show |
#
# If you are reading this as a web page, take the notebook from the download menu at the top. Run the cells
# in order. Each exercise has a check that says what is wrong. A cell that needs your answer says that it is
# waiting, so run it again once the check passes.
#
# Add a Markdown cell under each **Prediction** and each **Question**. Write a prediction *before* you run the
# cell that tests it, with a number or a direction, and a reason. Then add a line on what happened. A wrong
# prediction loses no marks. In an answer to a question, give a cause, and use your own figures.
#
# ## Part 1. Meet the stream (10 minutes)
#
# The digits arrive in five *tasks*: 0 and 1, then 2 and 3, and so on. They come ten at a time, and each
# batch is offered once. The learner is never told that the task has changed.
#
# While we experiment, we score on *validation* images, which are held out from the training set. We
# touch the real test set once, at the end.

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
import random

import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect, passed
from tfcl_lite.figures import show, subplots, task_colour, to_numpy, use_style
from tfcl_lite.streams import make_stream

use_style()
device = tfcl.resolve_device("auto")  # the GPU, if PyTorch can use one
everything = tfcl.load("mnist-5k").to(device)
data = everything.validation()  # its x_test and y_test are the validation images
stream = make_stream("split", data, seed=0)
print(stream)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(5, 1, figsize=(6.4, 2.7))
for task, (ax, batch) in enumerate(zip(axes, [0, *stream.boundaries], strict=True)):
    ax.imshow(to_numpy(torch.cat(list(stream[batch][0][:, 0]), dim=1)))
    ax.set(xticks=[], yticks=[])
    ax.set_ylabel(f"batch {batch}", rotation=0, ha="right", va="center")
    ax.spines[:].set(visible=True, color=task_colour(task), linewidth=2)
show(fig, alt="The first batch of each of the five tasks: ten images of two digits.")


# %% [markdown]
# **Prediction 1.** An ordinary network takes one gradient step on each batch. What will its final accuracy be
# on all ten digits? And what if the same images come in shuffled order?

# %% [markdown] tags=["answer"]
# > **Answer.** About 20% in order, and over 75% shuffled. Many people expect a gentle fade, with
# > the older digits a little worse. In fact they fall to nearly zero, which is below chance.

# %% [markdown]
# ## Part 2. Make it forget (20 minutes)
#
# **Exercise 1.** Write one step of training. `x` holds bytes, with shape (N, 1, 28, 28). Scale them
# so that 255 becomes 1.0, compute the mean cross-entropy, and update the weights.
#
# <details><summary>Hint</summary>
#
# Divide by 255. The optimiser has two methods to call, one before `backward` and one after.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_step(train_step):
    seed = torch.Generator().manual_seed(0)
    network = nn.Sequential(
        nn.Flatten(), nn.Linear(784, 6), nn.Tanh(), nn.Linear(6, 10)
    )
    weights = [
        nn.init.normal_(w, std=0.05, generator=seed) for w in network.parameters()
    ]
    optimiser = torch.optim.SGD(weights, lr=0.7)
    for size, hint in (
        (
            7,
            "Keep the greys as you scale. Take the mean loss of the raw scores, and step.",
        ),
        (20, "The first step was right. Is its gradient still there?"),
        (1, "A batch may hold one image."),
    ):
        x = torch.randint(230, (size, 1, 28, 28), generator=seed, dtype=torch.uint8)
        y = torch.randint(10, (size,), generator=seed)
        likelihood = network(x / 255).log_softmax(dim=1)[range(size), y].sum()
        slopes = torch.autograd.grad(likelihood / size, weights)
        wanted = [w + 0.7 * slope for w, slope in zip(weights, slopes, strict=True)]
        attempt(lambda x, y: train_step(network, optimiser, x, y), x, y)
        for got, right in zip(weights, wanted, strict=True):
            expect(got, right, "After a step, a layer", hint=hint, tolerance=1e-5)


# %% tags=["blank"]
def train_step(network, optimiser, x, y):
    raise NotImplementedError  # replace this line


check_step(train_step)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def train_step(network, optimiser, x, y):
    F.cross_entropy(network(x.float() / 255), y).backward()
    optimiser.step()


check_step(train_step)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def train_step(network, optimiser, x, y):
    loss = F.cross_entropy(network(x.float() / 255), y)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


check_step(train_step)


# %% [markdown]
# This loop feeds a stream to your step. Every eight batches, and at the end, it notes the accuracy on each task. The
# network has two hidden layers of 400 units, and one output for each of the ten digits.

# %%
@torch.no_grad()
def score(network, data):
    """Percent correct on each of the five pairs of digits."""
    right = network(data.x_test / 255).argmax(dim=1) == data.y_test
    return [100 * right[data.y_test // 2 == t].float().mean().item() for t in range(5)]


def train(stream, step, seed=0, every=8):
    network = tfcl.make("finetune", data.spec, seed, device=device).network
    optimiser = torch.optim.SGD(network.parameters(), lr=0.05)
    history = []
    for seen, (x, y) in enumerate(stream, start=1):
        step(network, optimiser, x, y)
        if seen % every == 0 or seen == len(stream):
            history.append(score(network, stream.data))
    return network, torch.tensor(history)  # (moments, 5 tasks)


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for draw_history
def draw_history(history, alt):
    batches = [len(stream) * (row + 1) / len(history) for row in range(len(history))]
    fig, ax = subplots()
    for task in range(5):
        label = f"{2 * task} and {2 * task + 1}"
        ax.plot(
            batches,
            to_numpy(history[:, task]),
            color=task_colour(task),
            label=label,
        )
    for boundary in stream.boundaries:
        ax.axvline(boundary, color="grey", linestyle=":", linewidth=1)
    ax.set(xlabel="batches seen", ylabel="accuracy (%)", ylim=(-2, 102))
    ax.set_xlim(0, len(stream))
    fig.legend(loc="outside lower center", ncols=5, handlelength=1)
    show(fig, alt=alt)


# %%
if passed(check_step):
    _, plain = train(stream, train_step)
    _, shuffled = train(make_stream("shuffled", data), train_step, every=320)
    draw_history(plain, "Each task's accuracy rises in its turn, then falls to zero.")
    print(f"in order: {plain[-1].mean():.1f}%, shuffled: {shuffled[-1].mean():.1f}%")


# %% [markdown]
# **Exercise 2.** Put a number on it. A task's *forgetting* is its best accuracy at any moment, minus its
# accuracy at the end. Return the mean over the tasks. (Chapter 2 does this for each class, and looks
# only at the ends of tasks, so its number differs a little.)
#
# <details><summary>Hint</summary>
#
# `history` has a row for each moment and a column for each task. `history.max(dim=...)` returns both
# values and indices.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_forgetting(forgetting):
    seed = torch.Generator().manual_seed(0)
    hint = "Each task has its own best, which may come at any moment, even the last."
    for moments, tasks in ((4, 3), (3, 8), (40, 5), (2, 1), (1, 5)):
        history = 100 * torch.rand(moments, tasks, generator=seed)
        lost = [sorted(task)[-1] - task[-1] for task in history.T.tolist()]
        what = f"For {moments} moments and {tasks} tasks, the forgetting"
        expect(attempt(forgetting, history), sum(lost) / tasks, what, hint=hint)


# %% tags=["blank"]
def forgetting(history):  # (moments, tasks)
    raise NotImplementedError  # replace this line


check_forgetting(forgetting)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def forgetting(history):
    return (history.max() - history[-1]).mean()


check_forgetting(forgetting)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def forgetting(history):
    return (history.max(dim=0).values - history[-1]).mean()


check_forgetting(forgetting)

# %%
if passed(check_step, check_forgetting):
    _, plain = train(stream, train_step)
    print(f"forgetting: {float(forgetting(plain)):.1f} points")


# %% [markdown]
# **Question 1.** Guessing at random would score 10% on the old digits. Why does the network do worse?
# And can you design a useless learner whose forgetting is zero?

# %% [markdown] tags=["answer"]
# > **Answer.** It is not guessing. Each step raises the scores of the labels in the batch and lowers all the
# > others, so it ends up calling nearly everything an 8 or a 9. A learner that never changes has zero
# > forgetting, so always read forgetting beside accuracy.

# %% [markdown]
# ## Part 3. Find what was lost (15 minutes)
#
# The network gives wrong answers, but is the knowledge gone? Perhaps the hidden layers still tell the
# digits apart, and only the last layer is at fault. To find out, set the last layer aside. Take the mean
# hidden features of each digit, and give each image the label of the nearest mean.
#
# **Exercise 3.** Write that classifier. `known` holds the features of labelled images, and `unknown` those
# to be labelled. Every label from 0 to `labels.max()` occurs.
#
# <details><summary>Hint</summary>
#
# Stack one mean for each class. `torch.cdist(a, b)` gives the distance from each row of `a` to each row
# of `b`.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_nearest(nearest_mean):
    seed = torch.Generator().manual_seed(0)
    hint = "Take each class's mean, and use the straight-line distance to it."
    for classes, width, asked in ((3, 2, 8), (4, 3, 200), (10, 12, 200), (2, 5, 1)):
        extra = torch.randint(classes - 1, (40,), generator=seed)
        labels = torch.cat(
            [extra, torch.arange(classes)]
        )  # the last class has one image
        known = torch.randn(len(labels), width, generator=seed) + 0.3 * labels[:, None]
        unknown = torch.randn(asked, width, generator=seed) + 0.15 * classes
        sums = torch.zeros(classes, width).index_add(0, labels, known)
        centres = (sums / labels.bincount()[:, None]).tolist()
        gaps = [
            [math.dist(row, centre) for centre in centres] for row in unknown.tolist()
        ]
        wanted = [row.index(min(row)) for row in gaps]
        said = attempt(nearest_mean, known, labels, unknown)
        expect(said, wanted, f"With {classes} classes, your list of labels", hint=hint)


# %% tags=["blank"]
def nearest_mean(known, labels, unknown):  # (N, width), (N,), (K, width) -> (K,)
    raise NotImplementedError  # replace this line


check_nearest(nearest_mean)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def nearest_mean(known, labels, unknown):
    means = torch.stack([known[labels == c].mean(dim=0) for c in labels.unique()])
    return (unknown @ means.T).argmax(dim=1)


check_nearest(nearest_mean)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def nearest_mean(known, labels, unknown):
    means = torch.stack([known[labels == c].mean(dim=0) for c in labels.unique()])
    return torch.cdist(unknown, means).argmin(dim=1)


check_nearest(nearest_mean)

# %% [markdown]
# **Prediction 2.** How well will the nearest mean do on the forgetful network's features? As a control, we also
# try a network that was never trained. Which of the two will score more?

# %%
if passed(check_step, check_nearest):
    forgetful, _ = train(stream, train_step, every=320)
    untrained = tfcl.make("finetune", data.spec, device=device).network
    probed = {}
    for name, network in (("forgetful", forgetful), ("untrained", untrained)):
        with torch.no_grad():
            known, unknown = (
                network[:-1](data.x_train / 255),
                network[:-1](data.x_test / 255),
            )
        said = to_numpy(nearest_mean(known, data.y_train, unknown))
        probed[name] = 100 * (said == to_numpy(data.y_test)).mean()
        print(f"nearest mean on the {name} network's features: {probed[name]:.1f}%")


# %% [markdown]
# **Question 2.** What do the two numbers show, and what do they not show? Why is this not yet a method
# of continual learning?

# %% [markdown] tags=["answer"]
# > **Answer.** The hidden layer still separates the digits far better than the network's own answers suggest,
# > so much of the damage is in the last layer. But the control does about as well: random features of digits
# > are already useful. So this does not show that the network remembers what it *learnt*. And we computed
# > the means from all the training images at the end, which a learner on a stream no longer has.

# %% [markdown]
# ## Part 4. Build a buffer (15 minutes)
#
# We can afford to keep a few images. We want every image so far to have the same chance of being among
# them, without knowing how long the stream is. *Reservoir sampling* does it:
#
# - While there is room, keep the item.
# - After that, keep item number $n$ with probability $M/n$, where $M$ is the capacity. It replaces a
#   stored item chosen at random.
#
# **Exercise 4.** Write `offer`, which changes the list `buffer` in place. `n` counts the items so far,
# this one included. Draw your random numbers from `rng`, a `random.Random`.
#
# <details><summary>Hint</summary>
#
# `rng.randrange(n)` is a whole number from 0 to n − 1. How likely is it to be below the capacity?
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_offer(offer):
    def fill(capacity, items, rng):
        buffer = []
        for n, item in enumerate(items, start=1):
            offer(buffer, capacity, item, n, rng)
            size = min(n, capacity)
            assert len(buffer) == size, (
                f"the buffer holds {len(buffer)} items, not {size}."
            )
        assert set(buffer) <= set(items), "the buffer should hold the items themselves."
        assert len(set(buffer)) == len(buffer), "the buffer holds an item twice."
        return buffer

    rng = random.Random(0)
    for capacity, items in (
        (2, "abcdef"),
        (3, "abcd"),
        (1, "abc"),
        (5, "abcdefghijklmnopqrst"),
    ):
        buffers = [fill(capacity, items, rng) for _ in range(4000)]
        shares = [sum(item in kept for kept in buffers) / 4000 for item in items]
        fair = capacity / len(items)
        assert all(abs(share - fair) < 0.035 for share in shares), (
            f"with {capacity} slots, each of {len(items)} items should be kept {fair:.2f} "
            f"of the time. Yours: {[round(share, 2) for share in shares]}."
        )
    # Two fills could agree by luck. Twenty will not.
    results = {tuple(fill(5, range(99), random.Random(1))) for _ in range(20)}
    assert len(results) == 1, (
        "the same seed should give the same buffer. Draw from `rng`."
    )


# %% tags=["blank"]
def offer(buffer, capacity, item, n, rng):
    raise NotImplementedError  # replace this line


check_offer(offer)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def offer(buffer, capacity, item, n, rng):
    if len(buffer) < capacity:
        buffer.append(item)
    else:
        buffer[rng.randrange(capacity)] = item


check_offer(offer)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def offer(buffer, capacity, item, n, rng):
    if len(buffer) < capacity:
        buffer.append(item)
    elif (slot := rng.randrange(n)) < capacity:
        buffer[slot] = item


check_offer(offer)


# %% [markdown]
# **Question 3.** Suppose that every new image replaced a stored one, chosen at random. With 200 slots,
# how likely is an image to survive one later task of 640 images?

# %% [markdown] tags=["answer"]
# > **Answer.** $(1 - 1/200)^{640} \approx 0.04$. That buffer favours recent images so strongly that the first
# > tasks vanish from it. The falling probability $M/n$ is what makes the reservoir fair.

# %% [markdown]
# ## Part 5. Replay (20 minutes)
#
# **Exercise 5.** The buffer is a list of `(image, label)` pairs of tensors. Return the arriving batch with
# `count` different stored pairs added after it, or with all of them if there are fewer. Draw them at
# random, and leave them in the buffer.
#
# <details><summary>Hint</summary>
#
# `rng.sample(buffer, k)` draws without replacement. `torch.stack([*x, *more])` joins the rows of a tensor
# and a list of further rows, even an empty list.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_mix(with_replay):
    seed = torch.Generator().manual_seed(0)
    every_x = torch.randint(256, (23, 1, 28, 28), generator=seed, dtype=torch.uint8)
    every_x[:, 0, 0, 0] = torch.arange(23)  # the first pixel tells which image it is
    every_y = torch.randint(10, (23,), generator=seed)
    pairs = list(zip(every_x[3:], every_y[3:], strict=True))
    rng, together = random.Random(0), set()
    for stored, count in [(0, 10), (1, 10), (3, 10), (20, 10), *[(20, 6)] * 200]:
        buffer, size = pairs[:stored], 3 + min(stored, count)
        images, labels = with_replay(every_x[:3], every_y[:3], buffer, count, rng)
        assert torch.is_tensor(images) and torch.is_tensor(labels), (
            "return two tensors."
        )
        case = f"With {stored} stored and count = {count}, the images' shape"
        expect(images.shape, (size, 1, 28, 28), case)
        assert images.dtype == torch.uint8, "the images should stay bytes (uint8)."
        assert labels.dtype == torch.int64, (
            "the labels should stay whole numbers (int64)."
        )
        which = images[:, 0, 0, 0].long().clamp(max=22)
        expect(
            images, every_x[which], "The batch", hint="Leave the pixels as they are."
        )
        expect(
            labels,
            every_y[which],
            "The list of labels",
            hint="Keep each with its image.",
        )
        assert which[:3].tolist() == [0, 1, 2], "the arriving batch comes first."
        assert len(which.unique()) == size, "an image was drawn twice."
        left = sorted(int(image[0, 0, 0]) for image, _ in buffer)
        assert left == list(range(3, 3 + stored)), "the buffer should keep its pairs."
        if count == 6:
            together |= {(a, b) for a in which[3:].tolist() for b in which[3:].tolist()}
    assert len(together) == 20 * 20, (
        "some stored images never come back, or never together. Draw from all, at random."
    )


# %% tags=["blank"]
def with_replay(x, y, buffer, count, rng):  # returns (images, labels)
    raise NotImplementedError  # replace this line


check_mix(with_replay)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def with_replay(x, y, buffer, count, rng):
    old = buffer[-count:]
    images = torch.stack([*x, *(image for image, _ in old)])
    return images, torch.stack([*y, *(label for _, label in old)])


check_mix(with_replay)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def with_replay(x, y, buffer, count, rng):
    old = rng.sample(buffer, min(count, len(buffer)))
    images = torch.stack([*x, *(image for image, _ in old)])
    return images, torch.stack([*y, *(label for _, label in old)])


check_mix(with_replay)


# %% [markdown]
# Your three functions make a complete method, *experience replay*.

# %%
class Pair(tuple):
    """(image, label), equal only to itself, so that `buffer.remove` and `in` work."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__


class Replay:
    def __init__(self, capacity, seed=0):
        self.capacity, self.buffer, self.seen = capacity, [], 0
        self.rng = random.Random(seed)

    def __call__(self, network, optimiser, x, y):
        train_step(network, optimiser, *with_replay(x, y, self.buffer, 10, self.rng))
        for pair in zip(x, y, strict=True):
            self.seen += 1
            offer(self.buffer, self.capacity, Pair(pair), self.seen, self.rng)


if passed(check_step, check_offer, check_mix):
    _, replayed = train(stream, Replay(200))
    draw_history(replayed, "With replay, every task sags, but none is lost.")
    print(f"replay from 200 images: {replayed[-1].mean():.1f}%")

# %% [markdown]
# How many images are enough? One run cannot say, because the seed changes the order, the first weights and
# the buffer. So we try three capacities, with three seeds each.
#
# **Prediction 3.** Which step will gain more: from 20 images to 200, or from 200 to 2,000?

# %%
if passed(check_step, check_offer, check_mix):
    table = pd.DataFrame(index=pd.Index([20, 200, 2000], name="capacity"))
    for seed in range(3):
        order = make_stream("split", data, seed)
        runs = [
            train(order, Replay(size, seed), seed, every=320) for size in table.index
        ]
        table[f"seed {seed}"] = [history[-1].mean().item() for _, history in runs]
    print(table.assign(mean=table.mean(axis=1), spread=table.std(axis=1)).round(1))

# %% [markdown]
# **Question 4.** Which differences in the table do you believe? Which capacity would you choose?

# %% [markdown] tags=["answer"]
# > **Answer.** The step from 20 to 200 is large beside the spread between seeds. The step from 200 to 2,000 is
# > far smaller, for ten times the memory; believe it only if it holds in every seed. Each step replays
# > only ten images, whatever the capacity, and the stream is short. 200 is a sensible choice.

# %% [markdown]
# Fix your choice. Now, and only now, train on all 4,000 images and score the test set. The package's own
# replay runs beside yours. It draws other random numbers, so expect a gap of a few points.

# %%
capacity = 200  # your choice
if passed(check_step, check_offer, check_mix):
    _, final = train(make_stream("split", everything), Replay(capacity), every=400)
    theirs = tfcl.run(
        "er",
        everything,
        settings={"buffer_size": capacity},
        eval_every=0,
        progress=False,
    )
    print(f"yours: {final[-1].mean():.1f}%, the package's: {theirs.accuracy:.1f}%")

# %% cellView="form" jupyter={"source_hidden": true} tags=["answer", "hide-cell"]
# @title Checks of what the answers say
with claim("the network forgets nearly everything, unless the stream is shuffled"):
    assert plain[-1].mean() < 25 and shuffled[-1].mean() > 75
    assert forgetting(plain) > 65
with claim("the hidden layer separates the digits, about as well as an untrained one"):
    assert probed["forgetful"] > 50
    assert abs(probed["forgetful"] - probed["untrained"]) < 15
with claim("the first step in capacity gains much, and the second gains less"):
    small, medium, large = table.mean(axis=1)
    assert medium - small > 12 and abs(large - medium) < medium - small
with claim("your replay scores about as much as the package's"):
    assert abs(final[-1].mean() - theirs.accuracy) < 15

# %% [markdown]
# ## Part 6. Discuss (10 minutes)
#
# **Question 5.** Go through `Replay`. Does anything in it use a task, a boundary or the length of the
# stream? Does anything else in this lab?

# %% [markdown] tags=["answer"]
# > **Answer.** `Replay` uses none of them, so it is task-free. `score` and the figures use the tasks, and
# > `train` is told when to score. That is allowed: they measure the learner, and nothing flows back to it.

# %% [markdown]
# **Question 6.** A friend tries twenty settings, scores each on the test set, and reports the best. What is
# wrong with that number? Use the spread in your table.

# %% [markdown] tags=["answer"]
# > **Answer.** It is too high. Even if all twenty settings were equally good, the best of twenty noisy scores
# > would lie nearly two standard deviations above their mean. Choose on validation images, then test once.

# %% [markdown]
# **Question 7.** Name a case in which replay would not do. What could you keep in place of images?

# %% [markdown] tags=["answer"]
# > **Answer.** The images may be private, or the classes so many that each gets only a slot or two. One could
# > keep statistics of fixed features, as Part 3 suggests, or a model that generates images, or frozen copies
# > of the network. Labs 2 and 3 take the last road, though both of their methods still use a buffer for the
# > recent past.

# %% [markdown]
# ## What to hand in
#
# Restart the kernel, run all the cells, and hand in this notebook as an `.ipynb` file. It is marked out of 20.
#
# | Marks | For |
# |--:|---|
# | 8 | The five exercises, with their checks passing |
# | 4 | The three predictions, each with its reason and a line on what happened |
# | 6 | The seven questions, answered from your own figures |
# | 2 | Care: a capacity chosen on validation images, and no claim that the spread between seeds could explain |
#
# **If you finish early.** Change `Replay` to keep the newest images in place of a reservoir, and explain the
# curves. Or label the validation images with `nearest_mean`, taking the means from the buffer alone. Unlike
# Part 3, that is a fair method. Does it beat the network's own last layer?
