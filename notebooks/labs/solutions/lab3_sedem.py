# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 3: SEDEM and fair comparison (solutions)
#
# In this lab you write the four decisions of SEDEM as printed (Ye and Bors, ICCV 2023), put them into the whole model,
# and train it on the whole stream. Then you compare your model with replay, first unfairly and then fairly. The lab goes
# with chapters 7 to 11. Equations marked S carry the paper's numbers.
#
# | Part | You will | Minutes |
# |---|---|--:|
# | 1 | Decide when to grow | 10 |
# | 2 | Decide what to keep and what to borrow | 20 |
# | 3 | Decide who answers, and see how a score can be inflated | 15 |
# | 4 | Run your functions inside the whole model | 15 |
# | 5 | Put an interval on a difference | 10 |
# | 6 | Compare your model fairly with replay | 20 |
#
# If you are reading this as a web page, take the notebook from the download menu at the top. Run the cells
# in order. Each exercise has a check that says what is wrong. A cell that needs your answer says that it is
# waiting, so run it again once the check passes.
#
# Add a Markdown cell under each **Prediction** and each **Question**. Write a prediction *before* you run the
# cell that tests it, with a number or a direction, and a reason. Then add a line on what happened. A wrong
# prediction loses no marks. In an answer to a question, give a cause, and use your own figures.
#
# We first train the book's own `SEDEM`, to have something to measure. Its experts have half as many features as in
# the chapters, so that a run takes seconds. We score on validation images until the last experiment.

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

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from scipy import stats

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect, passed
from tfcl_lite.figures import show, subplots, to_numpy, use_style
from tfcl_lite.plain.replay import Replay
from tfcl_lite.plain.sedem import SEDEM

use_style()
everything = tfcl.load("mnist-5k")
validation = everything.validation()
x_held, y_held = validation.x_test / 255, validation.y_test  # the validation images
SMALL = {"features": 256}


def train(model_class, settings, data, seed=100):
    torch.manual_seed(seed)
    model = model_class(shape=(1, 28, 28), classes=10, **settings)
    for x, y in tfcl.split_stream(data, seed):
        model.observe(x / 255, y)
    return model.requires_grad_(False)


def accuracy(model, data):
    return 100 * (model.predict(data.x_test / 255) == data.y_test).float().mean().item()


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for report
def report(model, alt):
    print(f"{len(model.experts)} experts, {accuracy(model, validation):.1f}% right")
    boundaries = tfcl.split_stream(validation, seed=100).boundaries
    fig, ax = subplots()
    ax.plot(list(model.signals), list(model.signals.values()), ".", label="signal")
    ax.axhline(model.config.beta, color="C1", linestyle="--", label="β")
    whole_height = {"transform": ax.get_xaxis_transform(), "color": "grey"}
    ax.vlines(boundaries, 0, 1, linestyle=":", label="new task", **whole_height)
    top = [0.97] * len(model.births)
    ax.plot(model.births, top, "v", label="new expert", **whole_height)
    ax.set(xlabel="batches seen", ylabel="highest agreement")
    ax.set(xlim=(0, model.batches), ylim=(-0.05, 1.15))
    fig.legend(loc="outside lower center", ncols=4, handlelength=1)
    show(fig, alt=alt)


# %%
trained = train(SEDEM, SMALL, validation)
logits = torch.stack(trained.logits(x_held), dim=1)  # (images, experts, classes)
report(trained, "SEDEM's signal along the five tasks. It grows where that falls to β.")


# %% [markdown]
# ## Part 1: When to grow (10 minutes)
#
# **Exercise 1.** Two experts *agree* on an image if they name the same class (Eq. S2). Given `logits`
# of shape (images, experts, classes), return the share of images on which each pair agrees, with shape
# (experts, experts).
#
# <details><summary>Hint</summary>
#
# Take each expert's answer first. Then compare `votes[:, :, None]` with `votes[:, None, :]`.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_agreement(agreement):
    seed = torch.Generator().manual_seed(0)
    hint = "Compare the classes to which they give their highest scores."
    for images, experts, classes in ((7, 2, 3), (61, 5, 10), (13, 3, 4), (3, 1, 2)):
        logits = torch.randn(images, experts, classes, generator=seed)
        logits += torch.randn(
            images, 1, classes, generator=seed
        )  # so that they often agree
        wanted = torch.zeros(experts, experts)
        for rows in logits.tolist():
            says = [row.index(max(row)) for row in rows]
            wanted += torch.tensor([[a == b for a in says] for b in says]) / images
        expect(attempt(agreement, logits), wanted, "The table", hint=hint)


# %% tags=["blank"]
def agreement(logits):
    raise NotImplementedError  # replace this line


check_agreement(agreement)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def agreement(logits):
    p = logits.softmax(dim=2)
    return (p @ p.mT).mean(dim=0)


check_agreement(agreement)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def agreement(logits):
    votes = logits.argmax(dim=2)
    return (votes[:, :, None] == votes[:, None, :]).float().mean(dim=0)


check_agreement(agreement)

# %% [markdown]
# **Prediction 1.** Over all ten digits, which pairs of our experts will agree most, and how often will the others agree?

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
if passed(check_agreement):
    fig, ax = subplots(figsize=(4.6, 3.6))
    edges = (0.5, len(trained.experts) + 0.5)
    drawn = ax.imshow(
        to_numpy(agreement(logits)), vmin=0, extent=(*edges, *edges[::-1])
    )
    ax.set(xlabel="expert", ylabel="expert")
    fig.colorbar(drawn, label="agreement")
    show(fig, alt="Agreement between experts. It is high only between near neighbours.")


# %% [markdown]
# **Question 1.** SEDEM freezes the current expert when its highest agreement with an older one falls to β
# (Eq. S1). Why do the expansions in the first figure come some batches *after* each boundary? Could the rule fire
# with no change in the stream?

# %% [markdown] tags=["answer"]
# > **Answer.** The current expert disagrees only once it has learnt some of the new task, and new images
# > must first take up enough of the buffer. And yes: if the last frozen expert was half-trained, its
# > successor disagrees with it on the same digits. That is why a task often gets two experts.

# %% [markdown]
# ## Part 2: What to keep and what to borrow (20 minutes)
#
# **Exercise 2.** An image's *novelty* is the mean, over the frozen experts, of their cross-entropy on it
# (Eq. S3). The buffer keeps the most novel (Eq. S4). Given the frozen experts' `logits`, return the indices
# of the `capacity` images to keep, in any order.
#
# <details><summary>Hint</summary>
#
# Find each expert's log-probability of the true label, and average those. Do not average the logits or the
# probabilities. A novel image has a *high* loss.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_keep(keep):
    seed = torch.Generator().manual_seed(0)
    hint = "Average the experts' cross-entropies, and keep the highest."
    for images, experts, room in (
        (8, 2, 3),
        (90, 3, 30),
        (200, 4, 99),
        (40, 1, 1),
        (5, 2, 5),
    ):
        y = torch.randint(10, (images,), generator=seed)
        p = torch.rand(images, experts, 10, generator=seed) ** 3 + 1e-3
        p /= p.sum(dim=2, keepdim=True)  # each expert's probabilities
        shift = torch.randn(
            images, experts, 1, generator=seed
        )  # it changes none of them
        wanted = p[range(images), :, y].prod(dim=1).argsort()[:room]
        kept = sorted(map(int, attempt(keep, p.log() + shift, y, room)))
        expect(kept, sorted(wanted), f"With room for {room}, the choice", hint=hint)


# %% tags=["blank"]
def keep(logits, y, capacity):
    raise NotImplementedError  # replace this line


check_keep(keep)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def keep(logits, y, capacity):
    mixed = logits.softmax(dim=2).mean(dim=1).log()
    return F.nll_loss(mixed, y, reduction="none").topk(capacity).indices


check_keep(keep)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def keep(logits, y, capacity):
    losses = [F.cross_entropy(z, y, reduction="none") for z in logits.unbind(dim=1)]
    return torch.stack(losses).mean(dim=0).topk(capacity).indices


check_keep(keep)

# %% [markdown]
# The first expert knows only 0 and 1. Let it choose 100 of the 800 validation images.
#
# **Prediction 2.** How many of each digit will it keep?

# %%
if passed(check_keep):
    kept = y_held[[int(i) for i in keep(logits[:, :1].clone(), y_held, 100)]]
    print(dict(enumerate(kept.bincount(minlength=10).tolist())))


# %% [markdown]
# **Question 2.** Were the digits that the first expert kept in balance? What would the next expert learn from
# such a buffer?

# %% [markdown] tags=["answer"]
# > **Answer.** It keeps hardly any 0s or 1s, as intended, but the other digits come in very unequal numbers.
# > How wrong an expert is about a class it has never met is an accident of its weights. An expert trained on
# > that buffer would neglect the rare classes.

# %% [markdown]
# **Exercise 3.** A new expert borrows from $k$ frozen experts. Its mask is the softmax of $k$ learnt numbers
# (Eq. S5). Return their features weighted by the mask and summed, followed by the expert's own. `past`
# has shape (n, k, D), `own` has shape (n, D), and the result has shape (n, 2D).
#
# <details><summary>Hint</summary>
#
# `mask[:, None]` has shape (k, 1), which broadcasts against (n, k, D).
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_combine(combine):
    seed = torch.Generator().manual_seed(0)
    hint = "The mask sums to one. The expert's own features come last."
    for n, k, D in ((2, 3, 2), (5, 4, 7), (3, 3, 3), (1, 1, 4)):
        past, own = (
            torch.randn(n, k, D, generator=seed),
            torch.randn(n, D, generator=seed),
        )
        shares = torch.rand(k, generator=seed) + 0.1
        wanted = own.repeat(1, 2)
        wanted[:, :D] = sum(shares[j] * past[:, j] for j in range(k)) / shares.sum()
        got = attempt(combine, shares.log() + 0.4, past, own)
        expect(got, wanted, f"With {k} frozen experts, the result", hint=hint)
    alpha = shares.log().requires_grad_()
    got = combine(alpha, past, own.requires_grad_())
    assert getattr(got, "requires_grad", False), "return a tensor with a gradient."
    got.square().sum().backward()
    assert alpha.grad is not None, "the mask is learnt, so `alpha` needs a gradient."
    assert own.grad is not None, "the expert's own features need a gradient."


# %% tags=["blank"]
def combine(alpha, past, own):
    raise NotImplementedError  # replace this line


check_combine(combine)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def combine(alpha, past, own):
    return torch.cat([(alpha.sigmoid()[:, None] * past).sum(dim=1), own], dim=1)


check_combine(combine)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def combine(alpha, past, own):
    borrowed = (alpha.softmax(dim=0)[:, None] * past).sum(dim=1)
    return torch.cat([borrowed, own], dim=1)


check_combine(combine)


# %% [markdown]
# ## Part 3: Who answers (15 minutes)
#
# Each expert's VAE gives each image a bound (Eq. S6), and the highest bound answers (Eq. S7).
#
# **Exercise 4.** Write routing for *groups* of `n` consecutive images. All the images of a group go to the
# expert with the highest mean bound over the group. `bounds` has shape (images, experts), and `n` divides the
# number of images. Return an expert for each image. With `n = 1` this is Eq. S7.
#
# <details><summary>Hint</summary>
#
# View `bounds` as (groups, n, experts). `repeat_interleave` hands a group's choice to its members.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_route(route):
    seed = torch.Generator().manual_seed(0)
    hint = "Neighbouring images share a group, and its mean bound decides."
    for images, experts, n in (
        (6, 3, 1),
        (6, 3, 2),
        (150, 4, 3),
        (320, 7, 32),
        (4, 2, 4),
        (99, 5, 1),
    ):
        bounds = -120 - 3 * torch.rand(images, experts, generator=seed)
        wanted = []
        for start in range(0, images, n):
            totals = list(map(sum, bounds[start : start + n].T.tolist()))
            wanted += [totals.index(max(totals))] * n
        expect(
            attempt(route, bounds, n), wanted, f"With n = {n}, the choice", hint=hint
        )


# %% tags=["blank"]
def route(bounds, n):
    raise NotImplementedError  # replace this line


check_route(route)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def route(bounds, n):
    return bounds.view(-1, n, bounds.shape[1]).mean(dim=1).argmax(dim=1).repeat(n)


check_route(route)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def route(bounds, n):
    means = bounds.view(-1, n, bounds.shape[1]).mean(dim=1)
    return means.argmax(dim=1).repeat_interleave(n)


check_route(route)


# %% [markdown]
# Imagine code that routes a whole test batch at once, for speed.
#
# **Prediction 3.** What will its accuracy be when the test set happens to be sorted by task? And when it is shuffled?

# %%
def bounds_of(model, x):
    bounds = [expert.vae(expert.extractor(x)) for expert in model.experts]
    return torch.stack(bounds, dim=1)  # (images, experts)


if passed(check_route):
    bounds, votes = bounds_of(trained, x_held), logits.argmax(dim=2)
    orders = {"sorted": (y_held // 2).argsort(stable=True)}
    orders["shuffled"] = torch.arange(len(y_held))
    routed = pd.DataFrame(index=pd.Index([1, 4, 32], name="batch"))
    for name, order in orders.items():
        for n in routed.index:
            rows = order[: len(order) // n * n]  # whole batches only
            chosen = [int(expert) for expert in route(bounds[rows], n)]
            right = votes[rows, chosen] == y_held[rows]
            routed.loc[n, name] = 100 * right.float().mean().item()
    print(routed.round(1))


# %% [markdown]
# **Question 3.** No line of that code reads a task label. Where does the extra accuracy come from? Write a test
# that would catch it in someone else's method.

# %% [markdown] tags=["answer"]
# > **Answer.** From the order of the test set, which was made with the labels. The test: a prediction must be
# > the same alone, in a batch, and after shuffling the batch.

# %% [markdown]
# ## Part 4: Your functions in the whole model (15 minutes)
#
# So far the book's code has made the decisions. This subclass hands all four to your functions. It inherits only the
# experts' layers and the training loop, which you can read with `SEDEM??`.

# %%
class MySEDEM(SEDEM):
    def logits(self, x):
        """Each expert borrows by your `combine`."""
        z = [expert.extractor(x) for expert in self.experts]
        logits = [self.experts[0].classifier.layer(z[0])]  # the first borrows nothing
        for k in range(1, len(z)):
            classifier = self.experts[k].classifier
            features = combine(classifier.mask_logits, torch.stack(z[:k], dim=1), z[k])
            logits.append(classifier.layer(features))
        return logits

    @torch.no_grad()
    def remember(self, x, y):
        """The buffer holds what your `keep` chooses."""
        x, y = torch.cat([self.buffer_x, x]), torch.cat([self.buffer_y, y])
        capacity = self.config.buffer_size
        kept = list(range(len(y)))[-capacity:]  # the newest, until an expert is frozen
        if len(self.experts) > 1 and len(y) > capacity:
            frozen = torch.stack(self.logits(x)[:-1], dim=1)
            kept = [int(row) for row in keep(frozen, y, capacity)]
        self.buffer_x, self.buffer_y = x[kept], y[kept]

    @torch.no_grad()
    def signal(self):
        """The model grows by your `agreement`."""
        table = to_numpy(agreement(torch.stack(self.logits(self.buffer_x), dim=1)))
        with_frozen = table[-1, :-1].tolist()  # the current expert's row
        return max(with_frozen, default=-math.inf)

    @torch.no_grad()
    def predict(self, x):
        """Your `route` sends each image, alone, to an expert."""
        chosen = [int(expert) for expert in route(bounds_of(self, x), 1)]
        votes = torch.stack(self.logits(x), dim=1).argmax(dim=2)
        return votes[range(len(x)), chosen]


# %% [markdown]
# **Prediction 4.** Your model gets the same stream and the same first weights as the one at the top of this lab, but
# it stores its buffer in another order. Will it add its experts at the same batches? How close will its accuracy be?

# %%
PARTS = (check_agreement, check_keep, check_combine, check_route)
if passed(*PARTS):
    mine = train(MySEDEM, SMALL, validation)
    report(mine, "Your model's signal along the five tasks, and its new experts.")
    print(f"yours grew at      {mine.births}\nthe book's grew at {trained.births}")


# %% [markdown]
# ## Part 5: An interval on a difference (10 minutes)
#
# Two methods are run on the same seeds, and so on the same streams. Take their difference $d$ on each of the
# $n$ seeds. A 95% interval for the mean difference is
#
# $$
# \bar d \pm t \, \frac{s_d}{\sqrt n},
# $$
#
# where $s_d$ is the sample standard deviation, and $t$ is `stats.t.ppf(0.975, n - 1)`.
#
# **Exercise 5.** Return the two ends of that interval, the lower first, for arrays of accuracies `a`
# and `b`, with $d = a - b$.
#
# <details><summary>Hint</summary>
#
# NumPy's `std` divides by $n$ unless you pass `ddof=1`.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_interval(interval):
    rng = np.random.default_rng(0)
    hint = "Use the differences a − b, Student's t, and the sample standard deviation."
    for seeds, lead in ((3, 2.4), (5, -3.1), (12, 0.3), (2, 1.7)):
        b = rng.normal(80, 4, seeds)
        a = b + rng.normal(lead, 1.5, seeds)
        wanted = stats.t.interval(0.95, seeds - 1, np.mean(a - b), stats.sem(a - b))
        expect(
            attempt(interval, a, b),
            wanted,
            f"The interval for {seeds} seeds",
            hint=hint,
        )


# %% tags=["blank"]
def interval(a, b):
    raise NotImplementedError  # return low, high


check_interval(interval)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def interval(a, b):
    d = a - b
    margin = 1.96 * d.std() / len(d) ** 0.5
    return d.mean() - margin, d.mean() + margin


check_interval(interval)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def interval(a, b):
    d = a - b
    margin = stats.t.ppf(0.975, len(d) - 1) * d.std(ddof=1) / len(d) ** 0.5
    return d.mean() - margin, d.mean() + margin


check_interval(interval)

# %% [markdown]
# ## Part 6: A fair comparison (20 minutes)
#
# With their default settings, SEDEM and replay each store 200 images. That looks fair, until you count the rest of
# what they keep. A parameter takes four bytes, and an image takes 784.

# %%
replay = train(Replay, {}, validation)
for name, model in (("SEDEM", trained), ("replay", replay)):
    parameters = sum(p.numel() for p in model.parameters())
    size = 4 * parameters + 784 * model.config.buffer_size
    print(f"{name}: {accuracy(model, validation):.1f}% right, with {size / 1e6:.1f} MB")

# %% [markdown]
# How many images could replay store in SEDEM's memory? SEDEM also trains its classifier on 32 stored images in each
# step, where replay adds only ten to the new ones. Give replay what you think is fair. Try a few settings on
# validation images, and note each with its scores.

# %%
FAIR = {"buffer_size": 200, "replayed": 10}  # change these

for seed in (101, 102):
    model = train(Replay, FAIR, validation, seed)
    print(f"seed {seed}: {accuracy(model, validation):.1f}%")

# %% [markdown]
# When you have settled on `FAIR`, and not before, run the test. Your SEDEM and your replay learn from all 4,000 training
# images, in the same orders.
#
# **Prediction 5.** Which of the two will lead? Will the interval include zero?

# %%
if passed(*PARTS, check_interval):
    entries = {"your SEDEM": (MySEDEM, SMALL), "replay": (Replay, FAIR)}
    scores = pd.DataFrame(index=pd.RangeIndex(3, name="seed"))
    for name, (model_class, settings) in entries.items():
        for seed in scores.index:
            model = train(model_class, settings, everything, seed)
            scores.loc[seed, name] = accuracy(model, everything)
    low, high = interval(scores["your SEDEM"].values, scores["replay"].values)
    print(scores.round(1))
    print(f"SEDEM minus replay: from {low:+.1f} to {high:+.1f} points")

# %% [markdown]
# **Question 4.** List the settings that you tried for replay. What does your interval show, and what does it not show?
# Give one situation in which equal buffers are the fair comparison, and one in which equal bytes are.

# %% [markdown] tags=["answer"]
# > **Answer.** The output above is for `FAIR` as it is handed out, with equal buffers. SEDEM's memory
# > would hold all 4,000 images several times over. With all of them, and 32 replayed in each step, expect replay
# > to catch up or pull ahead. Equal buffers are fair where *images* may not be kept, as with private
# > data. Equal bytes are fair where the device is small. Neither method is better until the limit is
# > named. Three seeds give a wide interval, and one that includes zero has not ranked the methods.

# %% cellView="form" jupyter={"source_hidden": true} tags=["answer", "hide-cell"]
# @title Checks of what the answers say
with claim("the first expert keeps few 0s and 1s, and other digits unequally"):
    counts = kept.bincount(minlength=10)
    assert counts[:2].sum() < 10 and counts[2:].max() > 2 * counts[2:].min()
with claim("routing by batches gains from a sorted test set, and loses when shuffled"):
    assert routed["sorted"][32] > routed["sorted"][1] + 3
    assert routed["shuffled"][32] < routed["shuffled"][1] - 30
with claim("your model does about as well as the book's"):
    assert accuracy(mine, validation) > 72
    assert abs(accuracy(mine, validation) - accuracy(trained, validation)) < 10
with claim("with SEDEM's bytes, replay stores every image and catches up"):
    assert 4 * sum(p.numel() for p in trained.parameters()) > 2 * 784 * 4000
    generous = train(Replay, {"buffer_size": 4000, "replayed": 32}, validation)
    assert accuracy(generous, validation) > accuracy(trained, validation) - 3

# %% [markdown]
# ## What to hand in
#
# Restart the kernel, run all the cells, and hand in this notebook as an `.ipynb` file. It is marked out of 20.
#
# | Marks | For |
# |--:|---|
# | 8 | The five exercises, with their checks passing |
# | 4 | The five predictions, each with its reason and a line on what happened |
# | 6 | The four questions, answered from your own figures |
# | 2 | Care: replay's settings chosen on validation images, and no claim that the spread between seeds could explain |
#
# **If you finish early.** Make your `keep` return the newest images, without running its check, and repeat Part 4 with
# a few seeds. Does choosing by novelty help on this stream?
