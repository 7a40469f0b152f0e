# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 1. Forgetting
#
# Teach a network to tell a handwritten 0 from a 1, with images from the MNIST data set. Then teach it
# 2 and 3, then 4 and 5, and so on up to 9. How many digits does it know at the end?
#
# **You will be able to** explain why a network forgets, and name two remedies and their costs.
#
# **You need** to have trained a network in PyTorch. New words are in the
# [glossary](../book/reference/glossary.md).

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
import torch
import torch.nn.functional as F
from torch import nn

import tfcl_lite as tfcl

data = tfcl.load("mnist-5k")  # 4,000 digits to learn from, and 1,000 to test on
finetune = tfcl.run("finetune", data, eval_every=4, progress=False)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from IPython.display import Markdown, display

from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import (
    plots,
    show,
    slider,
    subplots,
    task_colour,
    to_numpy,
    use_style,
)
from tfcl_lite.results import COMPARISONS, STUDIES, Cell, mean, table

use_style()
show(
    plots.class_accuracy(finetune),
    alt="Each digit's accuracy over time. Each pair is learnt, and lost soon after the next "
    "arrives. The 1s come back in brief spikes.",
)
with claim("fine-tuning ends up knowing about two digits"):
    assert finetune.accuracy < 25 and finetune.forgetting > 65
display(
    Markdown(
        f"At the end it labels **{finetune.accuracy:.1f}%** of the test images correctly."
    )
)

# %% [markdown]
# So it knows two digits. Each row is one digit, and the height of its ribbon is the accuracy on that
# digit. The network learns every pair well, and loses it almost as soon as the next pair arrives.
# This is **catastrophic forgetting**. (We shall come back to the spikes in the row of the digit 1.)
#
# The usual cure is to store all the data and shuffle it. A learner that lives on a stream, such as
# a camera on a robot, may have no room for that. Nor does anyone tell it when the world has
# changed. Learning under both limits is **task-free continual learning**, the subject of this book.
#
# ## A stream of digits
#
# Images arrive ten at a time, each batch once. We call each pair of digits a *task*,
# and give it one colour throughout the book. Tasks are our bookkeeping. The learner gets images and
# labels, and nothing else.

# %%
device = tfcl.resolve_device("auto")  # the GPU, if PyTorch can use one
data = data.to(device)
seed = 0
stream = tfcl.split_stream(data, seed)

for batch in (0, 79, 80, 399):
    x, y = stream[batch]  # x: (10, 1, 28, 28) bytes, y: (10,)
    print(f"batch {batch:3}: {y.tolist()}")

# %% [markdown]
# The plainest learner takes one step of gradient descent on each batch $B$ as it comes. With
# weights $\theta$, learning rate $\eta$ and the cross-entropy loss $\ell$,
#
# $$
# \theta \leftarrow \theta - \eta \, \nabla_\theta \frac{1}{|B|} \sum_{(x, y) \in B} \ell(f_\theta(x), y). \tag{1.1}
# $$
#
# This is called *fine-tuning*, and it is the training loop that you already know.

# %%
width = 400
network = nn.Sequential(
    nn.Flatten(),  # (N, 1, 28, 28) -> (N, 784)
    nn.Linear(784, width),
    nn.ReLU(),
    nn.Linear(width, width),
    nn.ReLU(),
    nn.Linear(width, 10),  # one score for each digit
).to(device)
untrained = tfcl.make("finetune", data.spec, seed, {"width": width}).network
network.load_state_dict(untrained.state_dict())  # the package's first weights
optimiser = torch.optim.SGD(network.parameters(), lr=0.05)

moments = [10, 40, 80, 81, 82, 84, 88, 100, 160, 164, 180, 240, 244, 320, 324, 400]
answers = {}  # the labels that it gives the test images at each of those moments
ones, on_ones = data.x_test[data.y_test == 1] / 255, []  # and its scores for the 1s
for seen, (x, y) in enumerate(stream, start=1):
    loss = F.cross_entropy(network(x.float() / 255), y)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()  # Eq. (1.1)
    on_ones.append(network(ones).detach().mean(dim=0))  # (10,)
    if seen in moments:
        answers[seen] = network(data.x_test.float() / 255).argmax(dim=1)  # (1000,)

# %% [markdown]
# The book's package, `tfcl_lite`, does the same behind two calls, `observe` and `predict`. Every
# learner in the book has those two. The `claim` below checks that the package agrees with our loop.
#
# The book checks what its text says with such claims, most of them in the folded cells. Change any
# number that you like, and run on. If a claim no longer holds, it prints a note and does not stop you.

# %%
learner = tfcl.make("finetune", data.spec, seed, {"width": width})
for x, y in stream:
    learner.observe(x, y)

ours = network(data.x_test / 255).argmax(dim=1)
with claim("the package gives the same answers as our loop"):
    assert (learner.predict(data.x_test) == ours).float().mean() > 0.99

# %% [markdown]
# ## Watch it happen
#
# Move along the stream. The slider's positions crowd together after batch 80, where the first 2s and
# 3s arrive.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
examples = [int((data.y_test == digit).nonzero()[0]) for digit in range(10)]
strip = to_numpy(torch.cat([data.x_test[row, 0] for row in examples], dim=1))


def draw_moment(seen):
    right = to_numpy(answers[seen] == data.y_test)
    by_digit = [
        100 * right[to_numpy(data.y_test) == digit].mean() for digit in range(10)
    ]
    fig, (line, digits, bars) = subplots(
        3, 1, figsize=(6.4, 4), height_ratios=(1, 3, 6)
    )
    for task in range(5):
        line.axvspan(
            80 * task, 80 * task + 80, color=task_colour(task), alpha=0.45, lw=0
        )
        line.text(
            80 * task + 40,
            0.42,
            f"{2 * task} and {2 * task + 1}",
            ha="center",
            va="center",
        )
    line.plot(seen, 1.2, "v", markersize=10, clip_on=False, in_layout=False)
    line.set(xlim=(0, 400), ylim=(0, 1), title=" ")
    line.axis("off")
    digits.imshow(strip, extent=(-0.5, 9.5, 0, 1))
    said = [f"{answers[seen][row]} {'✓' if right[row] else '✗'}" for row in examples]
    digits.set(
        xticks=range(10), xticklabels=said, yticks=[], xlabel="the network's answers"
    )
    digits.spines[:].set_visible(False)
    digits.tick_params(length=0)
    bars.bar(
        range(10), by_digit, color=[task_colour(digit // 2) for digit in range(10)]
    )
    bars.set(xlim=(-0.5, 9.5), ylim=(0, 100), xticks=range(10))
    bars.set(xlabel="digit", ylabel="accuracy (%)")
    return (
        fig,
        f"Accuracy on 0 and 1 after {seen} batches: {sum(by_digit[:2]) / 2:.0f}%.",
    )


slider(
    draw_moment,
    controls={"batches seen": list(answers)},
    start={"batches seen": min(answers, key=lambda seen: abs(seen - 80))},
    alt="Ten test digits with the network's answers, above bars of its accuracy on each digit. "
    "As the stream advances, the tall bars move from one pair of digits to the next.",
)

# %% [markdown]
# Look at the wrong answers. They are not random: the network calls everything by the names that it
# has heard lately.
#
# ## Why a network forgets
#
# Let $z_c$ be the network's score for class $c$, and $p_c$ the probability that the softmax makes
# of it. For an image with label $y$, the gradient of the cross-entropy is
#
# $$
# \frac{\partial \ell}{\partial z_c} =
# \begin{cases} p_c - 1 & \text{if } c = y, \\ p_c & \text{otherwise.} \end{cases} \tag{1.2}
# $$

# %%
x, y = stream[80]  # the first batch of 2s and 3s
z = network(x.float() / 255)  # (10 images, 10 classes)
gradient = z.softmax(dim=1) - F.one_hot(y, 10)  # Eq. (1.2)

(by_autograd,) = torch.autograd.grad(F.cross_entropy(z, y, reduction="sum"), z)
with claim("Eq. (1.2) is the gradient, and nothing in this batch speaks up for 0 or 1"):
    assert torch.allclose(gradient, by_autograd, atol=1e-5)
    assert (gradient[:, :2] >= 0).all()

# %% [markdown]
# Descent moves against the gradient. So every image pushes the score of its own class up, and all
# the other scores down. While only 2s and 3s arrive, the scores of 0 and 1 are pushed down at every
# step and never up. The weights are shared by all images, so those scores fall for real 0s and 1s
# too. The network is doing just what we asked: Eq. (1.1) does not mention the past.
#
# If that is right, the network is big enough and the data are enough. Only the order is at fault.
# Shuffle the same images, and make the same single pass:

# %%
shuffled = tfcl.run("finetune", data, stream="shuffled", eval_every=0, progress=False)
print(f"in pairs: {finetune.accuracy:.1f}%, shuffled: {shuffled.accuracy:.1f}%")
with claim("shuffling gains over 45 points"):
    assert shuffled.accuracy > finetune.accuracy + 45

# %% [markdown]
# Eq. (1.2) also explains the spikes in the first figure, where the 1s come back for a moment although
# none is being taught. The push on an absent class is $p_c$, so it fades once that class has stopped
# winning. Here are the scores that our network gives to the test images of 1s.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
mean_scores = to_numpy(on_ones)  # (400 batches, 10 classes)
own = mean_scores[:, 1]
old, new = mean_scores[:, 2:4].max(axis=1), mean_scores[:, 4:6].max(axis=1)
with claim("the score for 1 is only outvoted, and briefly wins again"):
    assert own[159] > 1 and old[159] > own[159] + 1
    assert any(own[i] > max(old[i], new[i]) for i in range(160, 170))

fig, ax = subplots(figsize=(6.4, 3.0))
for task, (line, name) in enumerate(((own, "1"), (old, "2 or 3"), (new, "4 or 5"))):
    look = {"color": task_colour(task), "linestyle": ["-", "--", ":"][task]}
    ax.plot(range(71, 191), line[70:190], label=f"score for {name}", **look)
for boundary in (80, 160):
    ax.axvline(boundary, color="#555555", linewidth=0.8, linestyle=":")
ax.set(xlabel="batches seen", ylabel="mean score on 1s")
fig.legend(loc="outside lower center", ncols=3)
show(
    fig,
    alt="Scores for images of 1s. The score for 1 levels off below that for 2 or 3, and is "
    "briefly the highest again after batch 160.",
)

# %% [markdown]
# The score for 1 is not erased. It falls until it is beaten, and then hardly moves. At batch 160 the
# 4s and 5s arrive, and the network calls them 2s and 3s. Now it is those two scores that are pushed
# down hard, and for a few batches, before the new ones have risen, the old score for 1 is the
# highest. So some of what seems forgotten is only outvoted.

# %% [markdown]
# ## First remedy: keep some images
#
# *Experience replay* (`er`) keeps a small random sample of the stream in a **buffer**, here 200
# images. It adds ten of them to each batch, so that someone speaks up for the old classes at every
# step. It is the baseline that every other idea has to beat. [Chapter 3](03_replay.ipynb) builds it.

# %%
replay = tfcl.run("er", data, progress=False)
print(f"replay: {replay.accuracy:.1f}%")
with claim("replay is far better than fine-tuning"):
    assert replay.accuracy > finetune.accuracy + 35

# %% [markdown]
# Replay has a limit. As the stream grows, each old class holds less of the buffer, and all that the
# network knows of that class must be kept alive by those few images.
#
# ## Second remedy: keep old networks
#
# A weight that never changes cannot forget. So train one network, an **expert**, until the stream
# moves on. Then freeze it and start another. Beside each expert, train a small *autoencoder*: a
# network that learns to copy the images that its expert sees, and so copies others badly. Together
# the autoencoders are the **selector**. It *routes* each test image to the expert whose autoencoder
# copies it best.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 2.7))
ax.set(xlim=(0, 12), ylim=(-0.6, 4.4), aspect="equal")
ax.axis("off")
ax.imshow(to_numpy(data.x_test[examples[3], 0]), extent=(0, 1.3, 0.9, 2.2))
for task, height in enumerate((3.1, 1.55, 0)):
    chosen = task == 1
    ink = "#222222" if chosen else "#999999"
    box = {
        "boxstyle": "round,pad=0.45",
        "fc": task_colour(task) + "40",
        "ec": task_colour(task),
    }
    arrow = {"arrowstyle": "->", "color": ink, "lw": 1.6}
    centred = {"ha": "center", "va": "center"}
    ax.annotate("", (2.75, height), (1.4, 1.55), arrowprops=arrow)
    ax.text(4.2, height, "familiar" if chosen else "unfamiliar", bbox=box, **centred)
    state = "learning" if task == 2 else "frozen"
    ax.text(8.3, height, f"expert {task + 1}, {state}", bbox=box, **centred)
    if chosen:
        ax.annotate("", (6.5, height), (5.2, height), arrowprops=arrow)
        ax.annotate("", (11, height), (10.1, height), arrowprops=arrow)
        ax.text(11.5, height, "“3”", size=15, **centred)
for place, heading in ((4.2, "autoencoders"), (8.3, "classifiers")):
    ax.text(place, 4.1, heading, weight="bold", **centred)
show(
    fig,
    alt="An image of a 3 goes to three autoencoders. The second finds it familiar, so the second "
    "expert, which is frozen, gives the answer.",
)

# %% [markdown]
# Forgetting has been traded for two new questions. **When should the model grow**, if nobody
# announces a new task? And **which expert should answer**, if nobody says where a test image comes
# from? This book takes apart two answers, both by Fei Ye and Adrian G. Bors.
#
# | | TFDSViT (AAAI 2024) | SEDEM (ICCV 2023) |
# |---|---|---|
# | In full | Task-Free Dynamic Sparse Vision Transformer | Self-Evolved Dynamic Expansion Model |
# | Its expert | a *submodel*: some attention blocks and a classifier | a feature extractor and a classifier |
# | It grows when | every frozen autoencoder rebuilds the new images badly | the current expert disagrees with every frozen one |
# | It picks who answers by | an autoencoder of pixels | a kind of autoencoder, of features |
# | Chapters | [4](04_expert.ipynb) to [6](06_energy.ipynb) | [7](07_disagreement.ipynb) to [10](10_theory.ipynb) |
#
# You will build each of them whole, as one short file of plain PyTorch that you can change and take
# away. Both train their newest expert on a buffer of 200 images. Here are the package's versions, as
# the papers print them, on the same stream.

# %%
tfdsvit = tfcl.run("tfdsvit", data, eval_every=40, progress=False)
sedem = tfcl.run("sedem", data, eval_every=40, progress=False)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
runs = {"fine-tuning": finetune, "replay": replay}
runs |= {"TFDSViT as printed": tfdsvit, "SEDEM as printed": sedem}
show(
    plots.accuracy_curves(runs),
    alt="Accuracy on the tasks seen so far. Fine-tuning falls in steps to a fifth. Replay, TFDSViT "
    "and SEDEM decline far more slowly.",
)
rows = [
    "| One run each | Accuracy (%) | Experts | State (MB) | Updates |",
    "|---|--:|--:|--:|--:|",
]
for name, run in runs.items():
    costs = f"{run.submodels} | {run.state_bytes / 1e6:.1f} | {run.updates:,}"
    rows.append(f"| {name} | {run.accuracy:.1f} | {costs} |")
display(Markdown("\n".join(rows)))
with claim("growing takes over ten times replay's state, and four times its updates"):
    for grown in (tfdsvit, sedem):
        assert grown.state_bytes > 10 * replay.state_bytes
        assert grown.updates == 4 * replay.updates
with claim("both growing methods are far better than fine-tuning"):
    assert min(tfdsvit.accuracy, sedem.accuracy) > finetune.accuracy + 35

# %% [markdown]
# Fine-tuning knows only the latest task, so it falls to a half, a third, a quarter and a fifth.
# All three remedies keep most of what they learn. Do not rank them from this one run: another seed
# can move a score by several points. And read across the table. *State* is all that a learner keeps:
# weights, optimisers and buffer. The growing methods keep over ten times as much as replay, and make
# four times the updates, counting those of their autoencoders.
#
# ## One number decides how much it grows
#
# TFDSViT calls an autoencoder's error its *energy*. Its *signal* is the lowest energy that any frozen
# autoencoder gives the arriving batch. If even that reaches a threshold γ, it adds a submodel: an
# **expansion**. Each position of this slider is a whole recorded run.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
cells = [cell for cell in STUDIES["thresholds"] if cell.method == "tfdsvit"]
default = Cell("tfdsvit", "mnist-5k").records()
sweep = default + [record for cell in cells for record in cell.records()]
plots.threshold_slider(
    sweep,
    "gamma",
    start=default[0].threshold,
    alt="TFDSViT's energy along the stream, with the threshold γ and each expansion, "
    "above its accuracy. A higher threshold gives fewer submodels.",
)
low, high = cells[0].records()[0], cells[-1].records()[0]
with claim("a high γ gives fewer submodels and a lower accuracy"):
    assert low.submodels > 10 > high.submodels and high.accuracy < low.accuracy - 10

# %% [markdown]
# The coloured bands are the true tasks, which the learner never sees. Each vertical line is an
# expansion. The dots stop after it, because the buffer is emptied and the test waits until it is full
# again.
#
# With a low γ everything looks new, and with a high one real changes go unnoticed.
# [Chapter 6](06_energy.ipynb#moving-the-threshold) weighs the two mistakes, and lets you retrain at
# any γ.

# %% [markdown]
# ## On all of MNIST
#
# The book has four forms of each method, and always says which it means.
#
# | Label | Meaning | Chapters |
# |---|---|---|
# | **as printed** | The paper's equations, with our reading where it is silent. The default on `mnist-5k`; elsewhere, `budget="plain"`. | 4 to 11 |
# | **repaired** | Changed to work on photographs: above all, the autoencoders read fixed, random features. The default on larger data. | [12](12_photographs.ipynb) |
# | **on features** | The papers' rules for growing, on the features of a pretrained network, where they work on photographs too. | [13](13_on_features.ipynb) |
# | **-plus** | Our own expansion rule and selector, in place of the paper's. (`patch-plus` and `er-plus` are ours throughout.) | [15](15_beyond.ipynb) |
#
# Here are the three forms that learn from scratch, on all 60,000 training images, with the papers'
# buffer of 2,000. Throughout, ± is the standard deviation over seeds, and a quoted figure is the paper's.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
cells = {name: Cell(name, "mnist") for name in ("finetune", "er")}
for name in ("tfdsvit", "sedem"):
    cells[f"{name} (as printed)"] = Cell(name, "mnist", {"budget": "plain"})
    cells |= {form: Cell(form, "mnist") for form in (name, f"{name}-plus")}
cells["patch-lda"] = Cell("patch-lda", "mnist")
printed = COMPARISONS["split mnist"].quoted
quoted = {"Quoted (%)": printed["TFDSViT"] | printed["SEDEM"]}
display(Markdown(table(cells, ["state_bytes", "cpu_seconds"], quoted)))
with claim("no other method beats patch-lda"):
    assert all(
        mean(cells["patch-lda"]) >= mean(c) for c in cells.values() if c.records()
    )


# %% [markdown]
# The last row gives away the ending. It is the -plus methods' selector alone, made larger: a linear
# classifier with *no* experts, which none of the others beats.
#
# > **Departure from the papers.** We train far less than the authors' scripts, and
# > [differ in other ways](../book/reference/departures.md). The quoted column is a point of
# > reference, and not the same experiment.
#
# ## Summary
#
# - A task-free learner gets each batch once, and is never told that the task has changed.
# - A network forgets because its loss pushes every absent class down.
# - Replay mixes stored images into every step. Growing methods freeze experts, and must then decide
#   when to grow and who answers.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** Why does the network forget 0 and 1?
#
# <details class="choice"><summary>It is too small to hold all ten digits.</summary>
#
# **No.** It learns all ten when they are shuffled.
#
# </details>
# <details class="choice"><summary>Later steps push their scores down.</summary>
#
# **Right.** By Eq. (1.2), and nothing pushes them up.
#
# </details>
# <details class="choice"><summary>New digits erase every trace of them.</summary>
#
# **No.** The 1s come back briefly at later changes.
#
# </details>

# %% [markdown]
# **Question 2.** Frozen experts never change. Can a growing model's accuracy on 0 and 1 fall?
#
# <details class="choice"><summary>No, because frozen weights forget nothing.</summary>
#
# **No.** Knowing the answer is no use to an expert that is not asked.
#
# </details>
# <details class="choice"><summary>Yes, if a newer expert is picked.</summary>
#
# **Right.** Each new expert is a rival for every image.
#
# </details>
# <details class="choice"><summary>Only if the buffer is small.</summary>
#
# **No.** The buffer trains only the newest expert.
#
# </details>

# %% [markdown]
# **Question 3.** You lower γ a long way. What happens?
#
# <details class="choice"><summary>More submodels, so better accuracy.</summary>
#
# **No.** On the slider, γ = 20 scores below the default.
#
# </details>
# <details class="choice"><summary>Fewer submodels.</summary>
#
# **No.** A lower threshold is easier to reach.
#
# </details>
# <details class="choice"><summary>More submodels, and no better accuracy.</summary>
#
# **Right.** Familiar batches now look new. The extra submodels repeat each other.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** The network's mistakes lean towards the latest classes. Measure that: write
# `recent_share`, the share of the *wrong* answers that name a class in `recent`.
#
# <details><summary>Hint</summary>
#
# Select the wrong answers with a Boolean mask first. `torch.isin` does the rest.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_share(recent_share):
    seed, hint = torch.Generator().manual_seed(0), "Count among the wrong answers only."
    for n, recent in ((13, [8, 9]), (97, [2]), (301, [9, 1, 0, 5])):
        labels, guesses, luck = torch.randint(10, (3, n), generator=seed)
        said = torch.where(luck < 4, labels, guesses)
        named = [int(said[i]) in recent for i in range(n) if said[i] != labels[i]]
        got = attempt(recent_share, said, labels, torch.tensor(recent))
        expect(got, sum(named) / len(named), f"The share of {recent}", hint=hint)


# %% tags=["blank"]
def recent_share(said, labels, recent):  # three tensors of whole numbers
    raise NotImplementedError  # replace this line


check_share(recent_share)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def recent_share(said, labels, recent):
#     return torch.isin(said, recent).float().mean()
#
#
# check_share(recent_share)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def recent_share(said, labels, recent):
#     wrong = said[said != labels]
#     return torch.isin(wrong, recent).float().mean()
#
#
# check_share(recent_share)
# share = recent_share(ours, data.y_test, torch.tensor([8, 9], device=device))
# print(f"{share:.0%} of our network's wrong answers are 8 or 9.")
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Would smaller steps cure forgetting? Predict the result, then run
# `tfcl.run("finetune", data, settings={"learning_rate": 0.005}, score_on="validation")`. That scores
# held-out training images, and spares the test set.
#
# <details><summary>Answer</summary>
#
# No. The learning rate changes the size of each step, but not the signs in Eq. (1.2).
#
# </details>
#
# **Exercise 3.** A stream has 100 equal classes, in 20 tasks. What final accuracy do you expect of
# fine-tuning?
#
# <details><summary>Answer</summary>
#
# At most about 5%: it ends up naming only the last five classes.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [van de Ven and Tolias (2019)](https://arxiv.org/abs/1904.07734) sort continual learning into three scenarios.
# - [Aljundi and others (2017)](../book/reference/bibliography.md#further-reading) route images to experts by autoencoders, with the tasks given in training.
