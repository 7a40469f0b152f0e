# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 21. Streams in real time
#
# So far we have scored a learner at the end, on images put aside. A learner at work gets no such
# exam. It must answer each example as it arrives, and finds out later whether it was right. Is the
# learner that forgets least still the best?
#
# **You will be able to** score a learner as it goes, with labels that come late, and build one that forgets only what has stopped being true.
#
# **You need** the streaming LDA and patch features of [chapter 15](15_beyond.ipynb), and for the last section chapters [6](06_energy.ipynb) and [7](07_disagreement.ipynb). New words are in the [glossary](../book/reference/glossary.md).
#
# Here are two streams that nobody shuffled. In **Elec2**, each example is half an hour of an Australian
# electricity market, and its label says whether the price is above that of the last day. In the **outdoor
# objects**, a robot drives up to one of 40 things in a garden, and each example is a histogram of one
# camera frame's colours. We set LDA, which forgets nothing, against a learner that never looks at its
# input: it repeats the last label that it was given.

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
import io
import os
from dataclasses import dataclass, replace
from http.client import HTTPException
from importlib.resources import files
from itertools import cycle
from urllib.request import urlopen

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from IPython.display import Markdown, display
from scipy.signal import lfilter

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import show, slider, subplots, use_style
from tfcl_lite.parts.patches import patch_features
from tfcl_lite.results import Cell, mean, table
from tfcl_lite.results.report import markdown

use_style()
data = tfcl.load("mnist-5k")
QUIET = {
    "device": "cpu",
    "progress": False,
}  # a GPU would not help here

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
recorded = pd.read_csv(files("tfcl_lite.results") / "real_streams.csv")


def draw_bars(scores, streams, delay, learners):
    """A group of bars for each stream. `learners` maps rows of `scores` to their names."""
    found = scores[scores.delay == delay].set_index(["learner", "stream"]).accuracy
    fig, ax = subplots(figsize=(6.4, 3))
    width = 0.8 / len(learners)
    for i, (learner, name) in enumerate(learners):
        places = np.arange(len(streams)) - 0.4 + (i + 0.5) * width
        bars = ax.bar(places, found[learner].reindex(streams), width, label=name)
        ax.bar_label(bars, fmt="%.0f")
    ax.set_xticks(range(len(streams)), streams)
    ax.set(ylim=(0, 105), ylabel="right on arrival (%)")
    fig.legend(loc="outside lower center", ncols=3)
    return fig


PAIR = [("last label", "last label"), ("keep 1", "LDA")]
show(
    draw_bars(recorded, ["Elec2", "outdoor"], 0, PAIR),
    alt="On both real streams, repeating the last label beats LDA: 85% to 76% on Elec2, and 90% "
    "to 71% on the outdoor objects.",
)


# %% [markdown]
# The learner that knows nothing wins twice. Prices stay high for hours, and the robot takes ten frames
# of each object, so the next label is usually the last one. Either forgetting everything is a fine way
# to learn, or we are measuring the wrong thing. It is a little of both.
#
# ## Predict, then learn
#
# Let $f_t$ be the learner after it has learnt $t$ examples. If each label comes $d$ examples late, then
# example $t$ is answered by $f_{t-d-1}$, and the **online accuracy** of a stream of length $T$ is
#
# $$
# A_d = \frac{1}{T} \sum_{t=1}^{T} \big[\, f_{t-d-1}(\mathbf{x}_t) = y_t \,\big], \tag{21.1}
# $$
#
# where a bracket is 1 if it is true and 0 if not. No test set is needed, since each example is answered
# before it is learnt. The figure above has $d = 0$: the truth is told at once.
#
# We can give the digits such an order too. Like the robot, this stream lingers on one class for ten
# frames. Each frame is shrunk to 16 numbers, about as few as the real streams have.

# %%
def shrunk(images):
    return F.avg_pool2d(images / 255, 7).flatten(1)  # (N, 1, 28, 28) -> (N, 16)


tiny = replace(data, x_train=shrunk(data.x_train), x_test=shrunk(data.x_test))
visits = data.y_train.argsort(stable=True).view(400, 10)  # a row is ten of one digit
mixed = torch.randperm(400, generator=torch.Generator().manual_seed(0))
frames = visits[mixed].flatten()
streams = {"digits": (tiny.x_train[frames].double(), tiny.y_train[frames])}
print(*tiny.y_train[frames[:35]].tolist())


# %% [markdown]
# ## A dial for forgetting
#
# Between remembering everything and remembering one label, there is a dial. LDA keeps three sums: each
# class's count $n_c$ and total $\mathbf{s}_c$, and the total $Q$ of all outer products. Multiply them
# by a number $\lambda \le 1$ before each example is added:
#
# $$
# \begin{aligned}
# n_c &\leftarrow \lambda\, n_c + [y = c], \\
# \mathbf{s}_c &\leftarrow \lambda\, \mathbf{s}_c + [y = c]\, \mathbf{x}, \\
# Q &\leftarrow \lambda\, Q + \mathbf{x} \mathbf{x}^\top.
# \end{aligned} \tag{21.2}
# $$
#
# An example of age $a$ now has the weight $\lambda^a$, so the learner remembers about $1/(1-\lambda)$
# examples. We call $\lambda$ `keep`, and say that the sums **fade**. From them come the means, the
# covariance and the scores of Eq. (15.4), as before.

# %%
def discriminants(n, s, Q, ridge):
    """From sums (C,), (C, D) and (D, D), LDA's weights (C, D) and biases (C,)."""
    mu = s / n.clamp(min=1e-300)[..., None]
    covariance = (Q - mu.mT @ s) / n.sum(-1).clamp(min=1e-300)[..., None, None]
    w = torch.linalg.solve(covariance + ridge * torch.eye(Q.shape[-1]), mu.mT).mT
    return w, n.log() - (w * mu).sum(-1) / 2  # a class that was never seen scores −∞


@dataclass(frozen=True)
class Settings:
    keep: float = 1.0  # λ
    ridge: float = 1e-5  # added to the covariance's diagonal, so that it has an inverse


class Fading(tfcl.Learner):
    settings_type = Settings

    def __init__(self, spec, settings, seed, device):
        super().__init__(spec, settings, seed, device)
        C, D = spec.num_classes, spec.shape[0]
        shapes = (C,), (C, D), (D, D)
        self.n, self.s, self.Q = (torch.zeros(shape).double() for shape in shapes)

    def learn(self, x, y):  # Eq. (21.2), for a batch whose examples are equally old
        x, is_class = x.double(), F.one_hot(y, len(self.n)).double()  # (N, D), (N, C)
        keep = self.settings.keep ** len(y)
        self.n = keep * self.n + is_class.sum(dim=0)
        self.s = keep * self.s + is_class.T @ x
        self.Q.addmm_(x.T, x, beta=keep)

    def class_scores(self, x):
        w, b = discriminants(self.n, self.s, self.Q, self.settings.ridge)
        return x.double() @ w.T + b


# %% [markdown]
# Give `tfcl.run` a `label_delay`, and it plays Eq. (21.1) for any method.

# %%
one_by_one = {"stream": frames[:500], "stream_options": {"batch_size": 1}}
record = tfcl.run(Fading, tiny, 0, {"keep": 0.95}, label_delay=3, **one_by_one, **QUIET)
print(f"{record.online_accuracy:.1f}% right on arrival")


# %% [markdown]
# To try many delays, it is quicker to work out the sums at every moment at once. Eq. (21.2) is what
# signal processing calls a linear filter, and a delay only shifts which moment answers.

# %%
def online_accuracy(x, y, keep, delays):
    """Eq. (21.1) of the fading LDA for each delay. x is (T, D), and y is (T,)."""
    is_class = F.one_hot(y).double()
    terms = is_class, is_class[:, :, None] * x[:, None], x[:, :, None] * x[:, None]
    sums = (lfilter([1], [1, -keep], torch.cat([0 * t[:1], t]), axis=0) for t in terms)
    w, b = discriminants(*map(torch.from_numpy, sums), Settings.ridge)  # f_0 to f_T
    for delay in delays:
        learnt = (torch.arange(len(y)) - delay).clamp(min=0)
        answers = ((w[learnt] @ x[:, :, None])[:, :, 0] + b[learnt]).argmax(dim=1)
        yield 100 * (answers == y).double().mean().item()


x, y = streams["digits"]
(at_once,) = online_accuracy(x[:500], y[:500], keep=0.95, delays=[3])
with claim("the filter gives the same score as the learner"):
    assert abs(at_once - record.online_accuracy) < 0.5

# %% [markdown]
# ## Make the labels late
#
# The real streams come from Viktor Losing's collection. It states no licence, so the book does not
# carry a copy: the next cell downloads 3.5 MB. With no network, it says so, and the figures show
# the scores that this same code gave us.

# %% tags=["remove-output"]
# To use a copy of your own, set TFCL_STREAMS, as in file:///home/me/realWorld
SOURCE = os.environ.get("TFCL_STREAMS") or (
    "https://raw.githubusercontent.com/vlosing/driftDatasets/"
    "01d08dec716870a36ea793e26e7e896ba921fe5d/realWorld"
)
FILES = {
    "Elec2": ("Elec2/elec2_data.dat", "Elec2/elec2_label.dat"),
    "outdoor": ("outdoor/outdoorStream.data", "outdoor/outdoorStream.labels"),
}


def download(name):
    with urlopen(f"{SOURCE}/{name}", timeout=10) as response:
        return torch.from_numpy(np.loadtxt(io.BytesIO(response.read())))


try:
    for name, (inputs, labels) in FILES.items():
        streams[name] = download(inputs), download(labels).long()
except (OSError, ValueError, HTTPException) as error:
    print(f"No download, so the real streams' scores are recorded ones. ({error})")

# %%
DELAYS, KEEPS, rows = (0, 1, 3, 10, 48), (0.999, 0.99, 0.95, 0.8), []
for name, (x, y) in streams.items():
    hits = [(y[d + 1 :] == y[: -d - 1]).sum().item() for d in DELAYS]
    found = {"last label": [100 * count / len(y) for count in hits]}
    found |= {f"keep {k:g}": online_accuracy(x, y, k, DELAYS) for k in (1, *KEEPS)}
    for learner, accuracies in found.items():
        rows += [
            (name, learner, *pair) for pair in zip(DELAYS, accuracies, strict=True)
        ]
measured = pd.DataFrame(rows, columns=["stream", "learner", "delay", "accuracy"])

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the sliders
KEYS = ["stream", "learner", "delay"]
scores = pd.concat([measured, recorded]).drop_duplicates(KEYS)
with claim("these scores are the recorded ones"):
    both = measured.merge(recorded, on=KEYS)
    assert len(both) == len(measured)
    assert np.allclose(both.accuracy_x, both.accuracy_y, atol=0.5)
with claim("late labels turn the ranking over, and fading helps only on real streams"):
    for name, part in scores.groupby("stream"):
        grid = part.pivot(index="learner", columns="delay", values="accuracy")
        assert grid[0]["last label"] > grid[0]["keep 1"] + 8
        assert grid[10]["last label"] < grid[10]["keep 1"] - 15
        assert grid[48].idxmax() in ("keep 1", "keep 0.999")
        assert (grid[0].idxmax() == "last label") == (name == "digits")
        if name == "digits":
            assert (grid.drop("last label") - grid.loc["keep 1"]).max(axis=None) < 2
        else:
            assert grid[0]["keep 0.95"] > grid[0]["last label"]
        if name == "outdoor":
            assert grid[10].idxmax() == "keep 1" and grid[10]["last label"] < 5
        if name == "Elec2":
            assert grid[10]["keep 0.99"] > grid[10]["keep 1"] + 2
            assert grid[48]["last label"] > grid[10]["last label"] + 5


def draw_delay(delay, keep):
    learners = [*PAIR, (f"keep {keep:g}", "fading LDA")]
    fig = draw_bars(scores, ["Elec2", "outdoor", "digits"], delay, learners)
    span = f"about {1 / (1 - keep):.0f}" if keep < 1 else "all the"
    return fig, f"The fading LDA remembers {span} examples."


slider(
    draw_delay,
    controls={"labels late by": DELAYS, "keep": KEEPS},
    start={"keep": KEEPS[-2]},
    alt="Online accuracy of three learners on three streams. With prompt labels, those that "
    "forget lead. With late labels, the LDA that forgets little or nothing leads.",
)

# %% [markdown]
# With prompt labels, a short memory is the best on both real streams. Now drag the delay to 10, and watch the outdoor objects. The
# robot has moved on to another object by the time that a label comes, so the last label is nearly
# always wrong, and the LDA that forgot nothing takes the lead. **The ranking has turned over, and no
# learner has changed.** Much of what looked like quick adaptation was a way to copy the last label.
#
# Not all of it was. On Elec2, at the same delay, `keep` = 0.99 is still ahead of the plain LDA, because
# what counts as a high price really does move. On the digits nothing moves, and fading gains next to
# nothing at any delay. So report an online accuracy with its delay, and beside the score of the last label.
#
# ## When forgetting is right
#
# A change in which label an input *should* get is called **concept drift**. None of the earlier chapters
# had any: a 2 was a 2 for ever, so an old example could be missed but never wrong. Let us make some.
# We shuffle the digits, and half-way through, the labels 2 and 3 trade meanings, as do 4 and 5. The test
# images are scored by the new meanings.

# %%
MEANING = torch.tensor([0, 1, 3, 2, 5, 4, 6, 7, 8, 9])


def with_swap(data, seed, when):
    """The data and an order in which four labels change after a share `when`."""
    y, generator = data.y_train.clone(), torch.Generator().manual_seed(seed)
    order = torch.randperm(len(y), generator=generator)
    later = order[int(when * len(y)) :]
    y[later] = MEANING[y[later]]
    return replace(data, y_train=y, y_test=MEANING[data.y_test]), order


def on_swapped(record):
    """The final accuracy on the four digits whose labels changed."""
    return np.mean(record.class_accuracy[-1][2:6])


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
swaps = pd.read_csv(files("tfcl_lite.results") / "swaps.csv")
pooled = swaps.groupby(["learner", "stream"]).accuracy.agg(["mean", "std"])
METHODS = {
    "er": "`er`",
    "tfdsvit": "`tfdsvit` (as printed)",
    "sedem": "`sedem` (as printed)",
    "sedem-plus": "`sedem-plus`",
    "patch-lda": "`patch-lda`",
}


def entry(learner, stream):
    return "{:.1f} ± {:.1f}".format(*pooled.loc[learner, stream])


lines = [
    [name, entry(m, "others"), entry(m, "half-way")] for m, name in METHODS.items()
]
headings = ["Recorded, 3 seeds", "Other six digits (%)", "Swapped digits (%)"]
display(Markdown(markdown(headings, lines, "--:")))
with claim("every method fails on the swapped digits, and replay fails least"):
    for method in METHODS:
        assert (
            pooled["mean"][method, "half-way"] < pooled["mean"][method, "others"] - 15
        )
    assert max(METHODS, key=lambda method: pooled["mean"][method, "half-way"]) == "er"
    assert 45 < pooled["mean"]["patch-lda", "half-way"] < 60


# %% [markdown]
# Every method fails on the swapped digits, and plain replay, the most forgetful, fails least. `patch-lda` is nearly
# perfect on the other six, and here it might as well toss a coin. Its mean for the label 2 is made half of 2s and half of
# 3s, and so is its mean for the label 3. In a growing method, an expert that was frozen before the change keeps the old meanings. The
# selector goes on asking it, since the images look as they always did. What we built to protect knowledge now protects an error.
#
# Fading should cure that, and so should a **sliding window**, which learns from the latest examples only.
# But both forget by the clock, whether or not anything has changed. We would rather forget *on evidence*.
#
# The evidence is there, if we predict before we learn. While a label keeps its meaning, few of its examples
# are answered wrongly. Once it has changed, nearly all are. So give each class a running total, like
# that of chapter 15's surprise rule. An example with the label $c$ and the answer $\hat y$ does this:
#
# $$
# e_c \leftarrow \max\big(0,\ e_c + [\hat y \ne c] - \tfrac12\big). \tag{21.3}
# $$
#
# The total stays near zero while under half of the answers are wrong, and climbs when most are. If it
# reaches 3, which takes at least six mistakes, we raise an **alarm** and forget where that one class lies.
# Its spread stays in the covariance, and the other classes lose nothing.

# %%
class Watchful(Fading):
    def __init__(self, spec, settings, seed, device):
        super().__init__(spec, settings, seed, device)
        self.evidence = [0.0] * spec.num_classes

    def learn(self, x, y):
        if self.batches % 10 == 0:  # solving is slow, so the answers are a little stale
            self.w, self.b = discriminants(self.n, self.s, self.Q, self.settings.ridge)
        answers = (x.double() @ self.w.T + self.b).argmax(dim=1)
        for c, answer in zip(y.tolist(), answers.tolist(), strict=True):
            if self.b[c].isfinite():  # a class that is new has no meaning to lose
                self.evidence[c] = max(0, self.evidence[c] + (answer != c) - 0.5)
                if self.evidence[c] >= 3:
                    self.forget(c)
        super().learn(x, y)

    def forget(self, c):
        self.Q -= self.s[c].outer(self.s[c]) / self.n[c]  # all but its spread
        self.n[c], self.s[c], self.b[c], self.evidence[c] = 0, 0, -torch.inf, 0


# %% [markdown]
# We give these learners the small patch features of `patch-lda`, as vectors. Their filters are made once,
# without labels, from the first 500 images of the split stream.

# %%
def in_patches(data, seed):
    learner = tfcl.make("patch-lda", data.spec, seed, {"size": "small"}, "cpu")
    for x, y in list(tfcl.split_stream(data, seed))[:50]:
        learner.observe(x, y)
    filters, settings = learner.statistics.filters, learner.settings
    train, test = (
        patch_features(x, filters, settings) for x in (data.x_train, data.x_test)
    )
    return replace(data, x_train=train, x_test=test)  # (N, 864)


patches = in_patches(data, seed=0)
when = 0.5
changed, order = with_swap(patches, seed=0, when=when)
trials = {
    "LDA": (Fading, {}),
    "fading, keep 0.999": (Fading, {"keep": 0.999}),
    "with alarms": (Watchful, {}),
}
runs = {
    name: tfcl.run(method, changed, 0, settings, order, **QUIET)
    for name, (method, settings) in trials.items()
}

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.2))
curves = {}
for (name, run), style in zip(runs.items(), cycle((":", "--", "-"))):
    curves[name] = np.array(run.class_accuracy, dtype=float)[:, 2:6].mean(axis=1)
    ax.plot(run.eval_steps, curves[name], style, label=name)
ax.axvline(when * run.batches, color="#555555", linewidth=0.8)
ax.text(when * run.batches - 4, 50, "the labels\nchange", ha="right")
ax.set(xlabel="batches seen", ylabel="swapped digits, by their\nnew meanings (%)")
fig.legend(loc="outside lower center", ncols=3)
show(
    fig,
    alt="After the labels change at batch 200, the learner with alarms recovers within sixty "
    "batches. The fading LDA needs over a hundred, and the plain LDA never gets there.",
)
with claim("alarms recover within sixty batches, and fading needs over a hundred"):
    after = dict(zip(run.eval_steps, zip(*curves.values(), strict=True), strict=True))
    assert after[260][2] > 90 > 60 > after[260][1] and after[300][1] < 90
with claim("these runs are like the recorded ones in the table below"):
    for name, run in runs.items():
        margin = 25 if name == "LDA" else 3
        assert abs(on_swapped(run) - pooled["mean"][name, "half-way"]) < margin
with claim("alarms mend the swap, and plain LDA does not"):
    assert on_swapped(runs["with alarms"]) > 90 > 70 > on_swapped(runs["LDA"])

# %% [markdown]
# Nobody told it of the change, and it has recovered within sixty batches. Fading gets there too, once
# the new examples outweigh the old. To see what each remedy costs, we also make the swap late, with a tenth
# of the stream to go, and we run the ordinary split stream, where nothing should be forgotten.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
REMEDIES = [name for name in swaps.learner.unique() if name not in METHODS]
lines = [[n, *(entry(n, s) for s in ("half-way", "late", "split"))] for n in REMEDIES]
headings = [
    "Recorded, 3 seeds",
    "Swap half-way (%)",
    "Swap late (%)",
    "Split stream (%)",
]
display(Markdown(markdown(headings, lines, "--:")))
score = pooled["mean"]
with claim("alarms mend both swaps, and cost nothing on the split stream"):
    assert min(score["with alarms"][["half-way", "late"]]) > 90
    assert score["with alarms", "split"] > mean(Cell("patch-lda", "mnist-5k")) - 1
    assert score["with alarms", "split"] == score["LDA", "split"]
with claim("a window, and each rate of fading, fails on some stream"):
    window, slow, fast = (
        score[name]
        for name in ("window of 2000", "fading, keep 0.999", "fading, keep 0.995")
    )
    assert window["split"] < 61 and window["late"] < 20
    assert 0.5 < score["LDA", "split"] - slow["split"] < 1.5
    assert slow["late"] < 20 < 60 < fast["late"] < 80
    assert 4 < score["LDA", "split"] - fast["split"] < 6

# %% [markdown]
# The first two columns score the swapped digits, and the last scores all ten.
#
# - **A window** works if it is no longer than the time since the change. On the split stream it loses whole classes.
# - **Fading** is gentler than you might expect. A mean is $\mathbf{s}_c / n_c$, and both fade alike, so an absent class
#   keeps its place, and `keep` = 0.999 costs only about a point. But that rate is too slow for the late swap. A faster one
#   costs five points, and still lags. To choose the rate, we would have to know the future.
# - **Alarms** mend both swaps, and cost nothing on the split stream, where they have no cause to ring.
#
# The alarms have limits of their own. They need labels, and a change sharp enough to make most of a class's
# answers wrong. For the slow drift of Elec2, fading is the better tool.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Record the scores again
RECORD = (
    False  # True takes some minutes, and writes the two files of tfcl_lite/results here
)


def swap_scores(seed):
    changed, order = with_swap(data, seed, 0.5)
    for method in ("er", "tfdsvit", "sedem", "sedem-plus", "patch-lda"):
        run = tfcl.run(method, changed, seed, stream=order, eval_every=0, **QUIET)
        yield method, "half-way", on_swapped(run)
        yield method, "others", (10 * run.accuracy - 4 * on_swapped(run)) / 6
    patches = in_patches(data, seed)
    cases = {
        "half-way": with_swap(patches, seed, 0.5),
        "late": with_swap(patches, seed, 0.9),
    }
    cases["split"] = patches, tfcl.split_stream(patches, seed).order
    remedies = {"LDA": (Fading, {}, 0)}  # the last number is the window, or 0 for none
    remedies |= {f"window of {n}": (Fading, {}, n) for n in (2000, 400)}
    remedies |= {f"fading, keep {k}": (Fading, {"keep": k}, 0) for k in (0.999, 0.995)}
    remedies["with alarms"] = Watchful, {}, 0
    for name, (method, settings, window) in remedies.items():
        for case, (vectors, order) in cases.items():
            rows = order[
                -window:
            ]  # LDA ends the same as if it had dropped the others one by one
            run = tfcl.run(method, vectors, seed, settings, rows, eval_every=0, **QUIET)
            yield name, case, run.accuracy if case == "split" else on_swapped(run)


if RECORD:
    measured.round(2).to_csv("real_streams.csv", index=False)
    rows = [(seed, *row) for seed in range(3) for row in swap_scores(seed)]
    found = pd.DataFrame(rows, columns=["seed", "learner", "stream", "accuracy"])
    found.round(2).to_csv("swaps.csv", index=False)


# %% [markdown]
# ## Wrong labels
#
# Real labels are late, they change, and some are simply wrong. The stream option `label_noise` gives a
# share of the training images another class's label, at random. What will a fifth of them do to growth?
# TFDSViT adds a submodel when every frozen autoencoder rebuilds the batch badly, and SEDEM adds an
# expert when the current one disagrees with every frozen one:
#
# $$
# \min_{j} \mathcal{L}_{AE}(\mathbf{X}_e, \mathcal{A}^{j}) \ge \gamma, \qquad
# \max_{j < k} \mathcal{L}_b(\mathcal{Q}_j, \mathcal{Q}_k) \le \beta.
# $$
#
# These are TFDSViT's Eq. 12 and SEDEM's Eq. 1. **Predict, before you read on,** which method will grow
# more than it did. Look for the places where a label can get in.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
class FirstSeeds(Cell):
    """Only the seeds that every row has, although some clean runs have more."""

    def records(self):
        return super().records()[: self.seeds]


NOISE, clean, noisy, cells = {"label_noise": 0.2}, {}, {}, {}
for method in ("tfdsvit", "sedem", "er", "patch-lda"):
    clean[method] = FirstSeeds(method, "mnist-5k")
    noisy[method] = FirstSeeds(method, "mnist-5k", stream_options=NOISE)
    cells |= {
        METHODS[method]: clean[method],
        f"{METHODS[method]}, a fifth wrong": noisy[method],
    }
display(Markdown(table(cells, ["submodels", "state_bytes"])))
with claim(
    "wrong labels make SEDEM grow and lose more, and leave TFDSViT's growth alone"
):
    assert mean(noisy["sedem"], "submodels") > 1.7 * mean(clean["sedem"], "submodels")
    for a, b in zip(
        clean["tfdsvit"].records(), noisy["tfdsvit"].records(), strict=True
    ):
        assert a.births == b.births
    losses = {method: mean(clean[method]) - mean(noisy[method]) for method in clean}
    assert losses["sedem"] > 2 * losses["tfdsvit"] > 0


# %% [markdown]
# TFDSViT's energy is an error in rebuilding pixels. No label enters it, so with the same seed it grows at the very same batches, and only
# its classifiers suffer a little. SEDEM's rule has no label in it either, at first sight. But it compares the experts'
# *answers*, and the current expert has learnt its answers from the labels. Wrong labels make it erratic, an erratic expert
# disagrees with the frozen ones, and that looks like a new task. So SEDEM grows about twice as large, and loses far more accuracy too.
#
# ## Summary
#
# - Online accuracy scores each example before it is learnt. In a real order, repeating the last label can
#   beat a good classifier.
# - Late labels take that shortcut away, and can reverse a ranking. Always state the delay.
# - When a label changes its meaning, methods built never to forget keep the old one.
# - A window or a fixed rate forgets by the clock. An alarm on each class's mistakes forgets only what has changed.
# - Wrong labels make a method grow only if its rule can see labels.
#
# ## Check yourself

# %% [markdown]
# **Question 1.** A learner gets 90% on Elec2, with prompt labels. What has that shown?
#
# <details class="choice"><summary>Little, until labels come late.</summary>
#
# **Right.** A delay takes away the shortcut of copying the last label, and shows what is left.
#
# </details>
# <details class="choice"><summary>That it has learnt how the market works.</summary>
#
# **No.** A learner that never reads its input gets 85%.
#
# </details>
# <details class="choice"><summary>That it does not forget.</summary>
#
# **No.** Online accuracy never asks about the past. Here a memory of twenty examples scores about that.
#
# </details>

# %% [markdown]
# **Question 2.** Why does plain LDA fail when two labels trade meanings?
#
# <details class="choice"><summary>Each label's mean mixes both digits.</summary>
#
# **Right.** Old and new examples count alike, so the two means end up in almost the same place.
#
# </details>
# <details class="choice"><summary>It has forgotten the two digits.</summary>
#
# **No.** It has forgotten nothing, and that is the trouble.
#
# </details>
# <details class="choice"><summary>Its features cannot tell them apart.</summary>
#
# **No.** With alarms, the same features get nearly all of them right.
#
# </details>

# %% [markdown]
# **Question 3.** A fifth of the labels turn wrong. Why does TFDSViT grow no more than before?
#
# <details class="choice"><summary>It detects the wrong labels and drops them.</summary>
#
# **No.** Its classifiers learn from every label, wrong or right.
#
# </details>
# <details class="choice"><summary>Its rule looks only at images.</summary>
#
# **Right.** The autoencoders never see a label, so their energies are unchanged.
#
# </details>
# <details class="choice"><summary>It grows only when a new class arrives.</summary>
#
# **No.** Nothing tells it of classes. It grows when images are rebuilt badly.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write `faded_mean`: the mean of a class's vectors, oldest first, after Eq. (21.2) has
# been applied to each in turn.
#
# <details><summary>Hint</summary>
#
# The mean is $\mathbf{s} / n$, and both of them fade.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_faded_mean(faded_mean):
    generator = torch.Generator().manual_seed(0)
    for length, keep in ((7, 0.8), (30, 0.95), (4, 1.0)):
        x = torch.randn(length, 3, generator=generator) + 0.7
        weights = keep ** torch.arange(length).flip(0)
        expect(
            faded_mean(x.clone(), keep),
            weights @ x / weights.sum(),
            f"The mean of {length} vectors with keep={keep}",
            hint="The newest has weight 1. Divide by the sum of the weights.",
        )


# %% tags=["blank"]
def faded_mean(x, keep):  # (T, D) -> (D,)
    raise NotImplementedError  # replace this line


check_faded_mean(faded_mean)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def faded_mean(x, keep):
#     s = 0
#     for row in x:
#         s = keep * s + row
#     return s / len(x)
#
#
# check_faded_mean(faded_mean)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def faded_mean(x, keep):
#     n = s = 0
#     for row in x:
#         n, s = keep * n + 1, keep * s + row
#     return s / n
#
#
# check_faded_mean(faded_mean)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** On Elec2, the last label does better when it is 48 examples late than when it is 10. Why?
#
# <details><summary>Answer</summary>
#
# Forty-eight half-hours are a day, and prices follow the time of day. A delay removes the shortcut only if
# the labels are unrelated at that distance, so check the last label's score at the delay that you choose.
#
# </details>
#
# **Exercise 3.** With `keep` = 0.999, how many examples must follow a swap before the new meaning outweighs
# a very long past?
#
# <details><summary>Answer</summary>
#
# After $m$ examples the past has the share $\lambda^m$ of the weight. That is a half at
# $m = \ln 2 / {-\ln \lambda}$, which is about 700. The late swap leaves only 400.
#
# </details>
#
# **Exercise 4.** What would wrong labels do to the alarms of Eq. (21.3)? Think of a fifth wrong, and of three fifths.
#
# <details><summary>Answer</summary>
#
# A wrong label looks like a mistake. With a fifth wrong, the total still falls on average, but now and then
# bad luck raises a false alarm. With three fifths it climbs, and every class is forgotten again and again.
# A higher threshold makes false alarms rarer, and true ones later.
#
# </details>
#
# ## Read next
#
# - Žliobaitė (2013) shows how little a high score on Elec2 proves.
# - Hammoud and others (2023) find the same shortcut in large streams of photographs.
# - Gama and others (2014) survey concept drift, with its windows, fading and alarms.
# - Bifet and Gavaldà (2007) give ADWIN, a window that chooses its own length.
#
# All are in the [bibliography](../book/reference/bibliography.md).
