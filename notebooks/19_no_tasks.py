# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 19. Streams without tasks
#
# What if there is no moment at which anything changes? So far we have hidden the boundaries from
# the learner, but they were there to be found. Here the digits fade in and out, one after another,
# as the seasons do. The learner is `sedem-plus`, whose rule for growing found every boundary in
# [chapter 15](15_beyond.ipynb).
#
# **You will be able to** build streams that have no tasks, say what can be measured on them, and detect slow change.
#
# **You need** chapters [2](02_streams.ipynb) and [15](15_beyond.ipynb). New words are in the [glossary](../book/reference/glossary.md).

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

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.experiment.loop import Experiment
from tfcl_lite.figures import plots, show, slider, subplots, task_colour, use_style
from tfcl_lite.results import STUDIES, Cell, mean, table
from tfcl_lite.streams import make_stream

use_style()
data = tfcl.load("mnist-5k")
routed = {"expert_weight": 1.0}  # the selector picks an expert, which answers alone
before = tfcl.run(
    "sedem-plus", data, 0, routed, "gaussian", eval_every=40, progress=False
)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
show(
    plots.growth(before),
    alt="The evidence of change stays below its threshold from start to end. No expert is "
    "added, and accuracy on the classes met so far sinks to about 30%.",
)
with claim("the rule never fires, and the one expert forgets"):
    assert before.experts == 1 and before.accuracy < 45


# %% [markdown]
# All ten classes have come and gone, and the rule has noticed nothing. One expert has learnt each
# digit and forgotten it again. We set κ = 1 in Eq. (15.5), so that the experts must answer for
# themselves. Otherwise the selector, which cannot forget, would hide the failure.
#
# ## Classes that rise and fall
#
# In a **Gaussian schedule** (Shanahan, Kaplanis and Mitrović, 2021), class $c$ is commonest at time
# $c$, and tails off on either side. As in [chapter 2](02_streams.ipynb), we give each image a time of
# arrival, and sort by it:
#
# $$
# \tau = c + w \, \varepsilon, \qquad \varepsilon \sim \mathcal{N}(0, 1). \tag{19.1}
# $$
#
# With a *width* $w$ of 0 the classes come strictly in turn. The default is 0.5.

# %%
def mixture(labels, windows=10):
    """Each class's share of each stretch of the stream: (windows, 10)."""
    parts = labels.tensor_split(windows)
    return torch.stack([part.bincount(minlength=10) / len(part) for part in parts])


def labels_of(stream):
    return stream.data.y_train[stream.order]


generator = torch.Generator().manual_seed(0)
times = data.y_train + 0.5 * torch.randn(4000, generator=generator)  # Eq. (19.1)
ours = data.y_train[times.argsort()]  # (4000,) the labels, in order of arrival

# The random draws differ from the package's, so compare the mixtures.
gaussian = make_stream("gaussian", data)
with claim("our stream mixes the classes as the package's does"):
    assert torch.allclose(mixture(ours), mixture(labels_of(gaussian)), atol=0.1)
print(gaussian)


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw_stream(stream):
    fig, ax = subplots(figsize=(6.4, 2.9))
    shares = 100 * mixture(labels_of(stream), 50)[[*range(50), 49]].numpy()
    ax.stackplot(
        [len(stream) * window / 50 for window in range(51)],
        shares.T,
        step="post",
        colors=[task_colour(c) for c in range(10)],
        labels=data.classes,
    )
    ax.set(
        xlim=(0, len(stream)), ylim=(0, 100), xlabel="batches seen", ylabel="share (%)"
    )
    fig.legend(loc="outside lower center", ncols=10, handlelength=0.8, columnspacing=1)
    return fig


slider(
    lambda width: draw_stream(make_stream("gaussian", data, width=width)),
    controls={"width": [0, 0.25, 0.5, 1, 3]},
    start={"width": 0.5},
    alt="Each digit's share of the arriving images over time. At width 0 there are ten "
    "blocks. Greater widths slant them into one another, until many digits arrive at once.",
)


# %% [markdown]
# A vertical slice is the mixture of digits at one moment. It never changes all at once.
#
# ## Stretches of random sizes
#
# Split MNIST is tidy in other ways too. Each task brings exactly two classes, and no class is ever
# seen outside its task. **Si-Blurry** (Moon and others, 2023) leaves both to chance. The stream has
# five stretches, and each class is given one as its home, so a stretch may have many classes or
# none. Half of the classes are *disjoint*, and stay at home. The others are *blurry*: one in ten of
# their images goes to a stretch drawn at random.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw_blurry(blurry, seed):
    stream = make_stream("si-blurry", data, seed, blurry=blurry)
    return draw_stream(stream), f"Stretches start at batches {[0, *stream.boundaries]}."


slider(
    draw_blurry,
    controls={"blurry": [0, 0.1, 0.5], "seed": [0, 1, 2]},
    start={"blurry": 0.1},
    alt="Each digit's share of a Si-Blurry stream over time. The stretches differ in length "
    "and in their number of digits. With more blur, five digits run through all of them.",
)

# %% [markdown]
# Move the seed: it changes the problem, and not just the order within it. So compare methods on the
# same seeds. Notice too that the changes are still abrupt. What has gone is the *task*: an image of a
# blurry class could have come from any stretch.
#
# > **Departure from the papers.** Shanahan and others sample images, where we sort them so that each arrives once.
# > In Si-Blurry's released code, the number of images that each stretch receives is random too.
#
# ### What can still be measured?
#
# Final accuracy needs no tasks, and anytime accuracy is taken over the classes met so far. But
# forgetting, Eq. (2.5), looks at the ends of tasks. Si-Blurry's stretches have ends, and a Gaussian
# schedule has none. Routing by true task means nothing on either, and calling each class a task would
# hand over the answer. A record leaves out what its stream does not define.

# %%
with claim("a Gaussian schedule defines neither measure"):
    assert before.forgetting is None and before.true_task_accuracy is None

# %% [markdown]
# ## Rare classes
#
# The **imbalanced** stream is the split stream with a long tail. The seed ranks the $C$ classes, and
# the class of rank $r = 0, \dots, C - 1$ keeps a share
#
# $$
# k_r = \rho^{-r / (C - 1)} \tag{19.2}
# $$
#
# of its training images, so the commonest is $\rho$ times the rarest. The test set stays balanced.

# %%
kept = 10 ** (-torch.arange(10) / 9)  # Eq. (19.2), with ρ = 10
counts = labels_of(make_stream("imbalanced", data, imbalance=10)).bincount()
with claim("Eq. (19.2) gives the package's counts"):
    assert torch.equal(counts.sort(descending=True).values, (400 * kept).round().long())

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
rare = {
    rho: tfcl.run(
        "er",
        data,
        stream="imbalanced",
        stream_options={"imbalance": rho},
        eval_every=0,
        progress=False,
    )
    for rho in (1, 10, 100)
}
with claim("a long tail costs replay over fifteen points"):
    assert rare[1].accuracy > rare[100].accuracy + 15


def draw_rare(rho):
    counts = labels_of(make_stream("imbalanced", data, imbalance=rho)).bincount()
    fig, (left, right) = subplots(1, 2, figsize=(6.4, 2.6))
    colours = [task_colour(c) for c in range(10)]
    left.bar(data.classes, counts.tolist(), color=colours)
    left.set(xlabel="class", ylabel="training images", ylim=(0, 400))
    right.bar(data.classes, rare[rho].class_accuracy[-1], color=colours)
    right.set(xlabel="class", ylabel="replay's accuracy (%)", ylim=(0, 100))
    return fig, f"Replay ends at {rare[rho].accuracy:.0f}%, in one run."


slider(
    draw_rare,
    controls={"imbalance": list(rare)},
    start={"imbalance": 10},
    alt="Training images of each class, beside replay's final accuracy on it. As the "
    "imbalance grows, the rarest classes fall to nearly zero.",
)

# %% [markdown]
# A reservoir is a fair sample of the stream, so it is as lopsided as the stream is. At $\rho = 100$
# the rarest class has four images in all, and may have none in the buffer. The balanced buffer of
# [chapter 3](03_replay.ipynb) is made for this.
#
# ## A reference model that cannot learn
#
# Back to the Gaussian schedule. The surprise rule asks whether the expert does worse *than it did just now*. When
# a class creeps in, the first few images are surprises, but too few to count. The expert learns from
# them, and by the time that the class is common it is no surprise at all. The yardstick moves
# with the thing that it measures.
#
# So hold the yardstick still. When an expert has seen 200 images, copy it. The copy, its
# **reference model**, is never trained. Its losses on the next 100 images set its $q$ in Eq. (15.1).
# From then on we add up its $h'$ surprises among $n$ images, as before:
#
# $$
# S' \leftarrow \max\Big(0,\ S' + h' \log\frac{0.5}{0.1} + (n - h') \log\frac{0.5}{0.9}\Big). \tag{19.3}
# $$
#
# When $S'$ reaches the same threshold of 18, the stream has moved on, however slowly. We freeze *the expert*, which has learnt
# everything up to now, and throw the reference model away. It need not be a good classifier: it only has to do worse on what it has never seen.
#
# This rule is ours, and is called `drift`. Here is the first expert's reference model, beside the package's.

# %%
mended = routed | {"expansion": "drift"}
run = Experiment("sedem-plus", data, 0, mended, "gaussian", eval_every=40)
learner, record, S = run.learner, [], 0.0
for _ in range(19):
    run.step()
reference = copy.deepcopy(learner)  # as the batch with the 200th image arrives

while S < 18 and not run.done:
    x, y = run.stream[learner.batches]
    with torch.no_grad():
        logits = reference.logits(x, expert=0)  # (10, 10)
    losses = F.cross_entropy(logits, y, reduction="none")  # (10,)
    if len(record) < 100:
        record += losses.tolist()
    else:
        q = sorted(record)[int(0.9 * len(record))]
        h = int(((logits.argmax(dim=1) != y) & (losses > q)).sum())
        gain = h * math.log(0.5 / 0.1) + (10 - h) * math.log(0.5 / 0.9)
        S = max(0, S + gain)  # Eq. (19.3)
    run.step()

alarm, after = learner.batches - 1, run.finish()
with claim("the package raises its first alarm when we do"):
    assert abs(after.births[0] - alarm) <= 2  # it may hold a doubtful batch back
print(plots.outcome(after))

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
show(
    plots.growth(after),
    alt="On the same stream, the reference model's evidence climbs to the threshold again and again, "
    "and an expert is added each time. Accuracy ends at about 90%.",
)
with claim("with a reference model it grows, and gains over forty points"):
    assert after.experts >= 5 and after.accuracy > before.accuracy + 40

# %% [markdown]
# Each climb is a reference model falling behind the stream. No number of experts is right here, since there
# are no tasks to count. What matters is that each is frozen before it has lost what it learnt.
#
# `drift` runs the surprise rule first, so it still catches abrupt changes at once. These are recorded runs of `sedem-plus`,
# all with κ = 1. Each row names its rule, and `never` keeps a single expert.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
rows = {
    f"{c.stream}: {c.settings['expansion']}": c
    for c in STUDIES["no-tasks"]
    if c.data == "mnist-5k" and c.settings
}
display(Markdown(table(rows, ["submodels", "selector_accuracy", "state_bytes"])))
with claim("drift beats surprise and a single expert, but not the selector alone"):
    assert abs(mean(rows["gaussian: surprise"]) - mean(rows["gaussian: never"])) < 1
    assert mean(rows["si-blurry: drift"]) > mean(rows["si-blurry: surprise"])
    for many in STUDIES["no-tasks"]:
        if many.settings.get("expansion") == "drift":
            one = many.with_settings(expansion="never")
            assert mean(one) + 20 < mean(many) < mean(many, "selector_accuracy")

# %% [markdown]
# On the Gaussian schedule, `surprise` is no better than never growing. On Si-Blurry it does grow,
# since the changes are abrupt, but a change that comes soon after an expansion can slip past it. The reference model
# then gives a second chance. On both streams the routed experts end tens of points above a single one, as they do
# on [all of MNIST](../book/reference/results.md#other-streams).
#
# Keep that gain in proportion. The single expert has only its newest images to rehearse. The routed ones
# owe much to the selector, which has narrowed the choice to a few classes before they speak. And
# the selector alone is still better than any of them.
#
# ## The same digits, seen differently
#
# Does growing ever beat `patch-lda`? The last two streams do have tasks, but no task brings a new label. Each has a fifth of the images
# of every class. In the **permuted** stream, each task after the first moves the pixels by a fixed
# permutation of its own. In the **rotated** stream, each is turned 40° further than the last. Every
# test image is scored in all five views.

# %%
permuted = make_stream("permuted", data)
rotated = make_stream("rotated", data)
plain, moved = permuted.data.x_test[:2000].flatten(1).split(1000)  # tasks 1 and 2
with claim("a permuted image has the same ink, elsewhere"):
    assert torch.equal(plain.sort().values, moved.sort().values)


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw_views(task):
    fig, axes = subplots(2, 1, figsize=(6.4, 2.1))
    picks = [int((data.y_test == c).nonzero()[0]) for c in range(10)]
    for ax, name, stream in zip(
        axes, ("permuted", "rotated"), (permuted, rotated), strict=True
    ):
        images = stream.data.x_test[stream.test_tasks == task - 1][picks, 0]
        ax.imshow(torch.cat(list(images), dim=1).numpy())
        ax.set_title(name, loc="left")
        ax.axis("off")
    return fig


slider(
    draw_views,
    controls={"task": [1, 2, 3, 4, 5]},
    start={"task": 3},
    alt="The digits 0 to 9 as each task shows them. After the first task, permuted digits "
    "look like noise, and rotated digits lean further and further to the left.",
)

# %% [markdown]
# These are single recorded runs on `mnist-5k`. `patch-lda` even has twice as many filters as the selector.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
rows = {
    f"{kind}: {method}": Cell(method, "mnist-5k", stream=kind)
    for kind in ("permuted", "rotated")
    for method in ("patch-lda", "sedem-plus")
}
display(Markdown(table(rows, ["selector_accuracy", "submodels", "state_bytes"])))
with claim("growing wins, and the selector has nearly all of the gain"):
    for kind in ("permuted", "rotated"):
        flat, grown = rows[f"{kind}: patch-lda"], rows[f"{kind}: sedem-plus"]
        assert mean(grown) > mean(flat) + 1
        assert abs(mean(grown) - mean(grown, "selector_accuracy")) < 0.5


# %% [markdown]
# Here growing wins, by about two points. But look at the column for the selector alone: it has nearly all of the
# gain, without asking any network.
#
# `patch-lda` describes a class by one Gaussian. A 7 in five views is five clusters, and their mean
# looks like none of them. The selector keeps a Gaussian for each *pair* of an expert and a class, and
# the surprise rule has given each view an expert. So it describes the 7 by five Gaussians, one on each
# cluster. What growing has added is the discovery of the views, which no label revealed.
#
# ## Summary
#
# - A Gaussian schedule has no boundaries. Si-Blurry has boundaries but no tasks. Measures that need
#   either should be left out, and not approximated in silence.
# - A learner that keeps up with slow change is never surprised by it. To notice drift, compare the
#   stream with something that stands still.
# - With a reference model, growing saves the experts from forgetting on both streams. They still do not beat
#   their selector there.
# - Growing does beat `patch-lda` when one label has several looks. It finds the looks, and the
#   selector can then model each apart.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** Why does the surprise rule miss a slow change?
#
# <details class="choice"><summary>Slow change causes no forgetting at all.</summary>
#
# **No.** The single expert ends at about 30%. Slow change is easier to follow, and harder to notice.
#
# </details>
# <details class="choice"><summary>The expert keeps up with it.</summary>
#
# **Right.** The yardstick moves with the stream.
#
# </details>
# <details class="choice"><summary>The threshold has the wrong units.</summary>
#
# **No.** It has none. There are too few surprises for the evidence to climb.
#
# </details>

# %% [markdown]
# **Question 2.** The reference model raises the alarm. Which network is kept, frozen?
#
# <details class="choice"><summary>The reference model.</summary>
#
# **No.** It learnt from only 200 images, and is thrown away.
#
# </details>
# <details class="choice"><summary>The current expert.</summary>
#
# **Right.** It has learnt everything up to now, and has not yet had time to lose it.
#
# </details>
# <details class="choice"><summary>Neither: the expert is reset.</summary>
#
# **No.** That would lose all that it has learnt.
#
# </details>

# %% [markdown]
# **Question 3.** Why does growing beat patch-lda on rotated digits?
#
# <details class="choice"><summary>Each view gets its own mean.</summary>
#
# **Right.** The rule discovers the views, which no label reveals.
#
# </details>
# <details class="choice"><summary>The experts learn better features.</summary>
#
# **No.** The selector alone has nearly all of the gain.
#
# </details>
# <details class="choice"><summary>LDA forgets early views.</summary>
#
# **No.** Its sums forget nothing. They blur five views into one mean.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Under Eq. (19.1), with classes of equal size, what share of the images that arrive at
# time `t` belongs to each class? Write `shares`, which returns a tensor with one share for each.
#
# <details><summary>Hint</summary>
#
# Class $c$ arrives at a rate in proportion to $\exp(-(t - c)^2 / 2w^2)$. Shares add up to 1.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_shares(shares):
    hint = "The width is a standard deviation, and the shares add up to 1."
    for t, classes, width in ((0.37, 2, 0.45), (1.21, 4, 0.8), (6.9, 10, 2.3)):
        rates = [math.exp(-(((t - c) / width) ** 2) / 2) for c in range(classes)]
        wanted = [rate / sum(rates) for rate in rates]
        what = f"shares({t}, {classes}, {width})"
        expect(shares(t, classes, width), wanted, what, hint=hint)


# %% tags=["blank"]
def shares(t, classes, width):
    raise NotImplementedError  # replace this line


check_shares(shares)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def shares(t, classes, width):
#     return torch.exp(-((t - torch.arange(classes)) ** 2) / (2 * width**2))
#
#
# check_shares(shares)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def shares(t, classes, width):
#     return (-((t - torch.arange(classes)) ** 2) / (2 * width**2)).softmax(dim=0)
#
#
# check_shares(shares)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Describe two slow changes that `drift` would miss.
#
# <details><summary>Answer</summary>
#
# A class that *fades out* brings no surprises, though the expert may forget it. And a new class that
# stays below about 27% of the stream never makes Eq. (19.3) climb (see exercise 2 of chapter 15). The
# rule notices that something new has become common, which is not the same as noticing forgetting.
#
# </details>
#
# **Exercise 3.** The rotated stream goes up to 160°. What goes wrong with `degrees=45`, and could
# experts put it right?
#
# <details><summary>Answer</summary>
#
# The last task is upside down, so its 6 looks like the first task's 9. Each expert can be right
# within its own task. But the selector sees one image, and has only small habits of handwriting from
# which to tell the task. When tasks give one image different labels, no task-free learner can be right on both.
#
# </details>

# %% [markdown]
# ## Read next
#
# - Shanahan, Kaplanis and Mitrović (2021) introduce the Gaussian schedule, and meet it with an ensemble on a fixed encoder.
# - Moon and others (2023) introduce Si-Blurry, and a method for it on a pretrained network.
#
# The [bibliography](../book/reference/bibliography.md) has the full references.
