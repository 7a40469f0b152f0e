# ---
# jupyter:
#   accelerator: GPU
#   colab:
#     gpuType: T4
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 16. Networks that earn their place
#
# Can experts add anything to their selector? In [chapter 15](15_beyond.ipynb) they could not, and
# a linear classifier with no network at all did just as well. To see why, we look at that
# classifier's mistakes. It gets only three filters here, so that digits are hard for it too.
#
# **You will be able to** train a network well in one pass, and combine its frozen copies with a classifier that errs differently.
#
# **You need** chapters [3](03_replay.ipynb) and [15](15_beyond.ipynb). New words are in the [glossary](../book/reference/glossary.md).

# %% cellView="form" jupyter={"source_hidden": true} tags=["setup", "gpu"]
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

import torch

if torch.cuda.is_available():
    print("Device:", torch.cuda.get_device_name())
else:
    print("Device: CPU. For a GPU in Colab, choose Runtime, Change runtime type.")

# %%
import copy

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import show, slider, subplots, to_numpy, use_style
from tfcl_lite.results import Cell, mean, table
from tfcl_lite.results.plan import named

use_style()
data = tfcl.load("mnist-5k").validation()  # we shall choose a setting by these scores
stream, truth = tfcl.split_stream(data), data.y_test
few_filters = {"patch_filters": 3}

linear = tfcl.make("patch-lda", data.spec, 0, few_filters)
for x, y in stream:
    linear.observe(x, y)
said = linear.predict(data.x_test)
wrong = said != truth
across = int((said // 2 != truth // 2).sum())  # digits 2k and 2k + 1 are task k
print(f"{int(wrong.sum())} mistakes, of which {across} name a digit of another task")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
mistakes = (10 * truth + said)[wrong].bincount(minlength=100).view(10, 10)
fig, ax = subplots(figsize=(4.2, 3.4))
shade = ax.imshow(to_numpy(mistakes), cmap="Reds")
for low in range(0, 10, 2):
    a, b = low - 0.5, low + 1.5
    ax.plot([a, b, b, a, a], [a, a, b, b, a], color="black")
ax.set(xticks=range(10), yticks=range(10), xlabel="answer", ylabel="true digit")
fig.colorbar(shade, label="mistakes", ticks=range(0, int(mistakes.max()) + 1, 2))
show(
    fig,
    alt="A ten by ten grid of mistakes, by true digit and answer. Five boxes on the "
    "diagonal mark the tasks. Almost all of the mistakes lie outside the boxes.",
)
with claim("most mistakes name a digit of another task"):
    assert across > 0.8 * wrong.sum() > 0

# %% [markdown]
# Each black box is a task, and most mistakes lie outside them. An expert of chapter 15 has seen only the digits in its own box.
# However good it is, it can mend only the few mistakes *inside* the boxes.
#
# To mend the others, an expert must have compared classes of different tasks. Only replay puts old and
# new classes side by side. So we train one network with replay, and make experts by freezing copies of it. The method
# that we are building is called **`patch-plus`**.
#
# ## One student, with replay
#
# The network is a small convolutional one, which we call the **student**. Its buffer gives each class an equal share, and is
# never emptied. Each step is on 20 new images together with 40 stored ones.
#
# The new classes are then far commoner in a minibatch than the old. A network learns that too: when in doubt, it
# says a common class. To stop it, we tell it the shares, so that it need not learn them. Let $\pi_c$ be class $c$'s
# share of recent minibatches. We add $\log \pi_c$ to the student's logit $f_c$, in training only:
#
# $$
# \ell = -\log \frac{\pi_y\, e^{f_y(\mathbf{x})}}{\sum_c \pi_c\, e^{f_c(\mathbf{x})}}. \tag{16.1}
# $$
#
# By Bayes' rule, a class's probability is in proportion to its share times the image's likelihood under it. We
# supply the share, so $f$ is left to learn the likelihood. At test time we leave the share out, and all classes
# compete as equals. This is *logit adjustment* (Menon and others, 2021).
#
# ## An expert is an average
#
# The student's weights $\theta$ lurch towards each minibatch. An average of its recent weights is a
# better classifier than any one of them (Soutif-Cormerais and others, 2023). After step $t$,
#
# $$
# \bar\theta \leftarrow \bar\theta + \frac{\theta - \bar\theta}{\min(t, T)}. \tag{16.2}
# $$
#
# That is roughly the mean of the last $T$ steps. $T$ is 10 here, well below the 32 steps of a task.
# This average is the current **expert**. When the surprise rule of chapter 15 finds a change, the
# expert is frozen, and a copy of it goes on following the student. Here is one step by hand, just
# after the second task has begun. With validation images held out, a task is 64 batches, and the student steps after every two. The
# shares $\pi$ move a twentieth of the way towards each minibatch's. The buffer is so small that all of it is replayed.

# %%
bare = few_filters | {"buffer_size": 40, "augment": False}
bare |= {"expansion": "never", "precision": "float32"}
learner = tfcl.make("patch-plus", data.spec, 0, bare, "cpu")
for batch in range(64):  # 32 steps on 0s and 1s
    learner.observe(*stream[batch])
student, average = copy.deepcopy(learner.student), copy.deepcopy(learner.experts[-1])

new_x, new_y = map(torch.cat, zip(*(stream[b] for b in (64, 65)), strict=True))
x = torch.cat([new_x, learner.memory["x"]])  # (60, 1, 28, 28)
y = torch.cat([new_y, learner.memory["y"]])
pi = learner.prior.lerp(
    y.bincount(minlength=10) / len(y), 1 / 20
)  # (10,) a running mean
f = student(learner.expert_inputs(x))  # (60, 10)
student.zero_grad()
F.cross_entropy(f + (pi + 1e-6).log(), y).backward()  # Eq. (16.1)

learner.observe(new_x, new_y)
theta, before = learner.student.classifier.weight, average.classifier.weight
after = before + (theta - before) / 10  # Eq. (16.2)
with claim("our gradient and our average are the package's"):
    assert torch.allclose(student.classifier.weight.grad, theta.grad, atol=1e-4)
    assert torch.allclose(after, learner.experts[-1].classifier.weight, atol=1e-6)

# %% [markdown]
# ## Learning in one pass
#
# The whole stream gives the student only 160 steps, so each must count. Ordinary gradient descent wastes them. A layer's
# gradient is a matrix $G$, with a row for each output channel. Its *singular value decomposition* writes it as a sum of
# simple changes, each of which links one pattern of inputs $\mathbf{v}_i$ to one pattern of outputs $\mathbf{u}_i$, with a strength $\sigma_i$.
# A few of the strengths dwarf the rest. A learning rate that is safe for those leaves the others standing still.
#
# The optimiser **Muon** keeps the changes, and gives them all the same strength:
#
# $$
# G = \sum_i \sigma_i\, \mathbf{u}_i \mathbf{v}_i^\top
# \quad \longrightarrow \quad \sum_i \mathbf{u}_i \mathbf{v}_i^\top.
# $$
#
# A decomposition at every step would be slow, and there is a short cut. The product $G G^\top G$ has the same
# $\mathbf{u}_i$ and $\mathbf{v}_i$, with strengths $\sigma_i^3$. So matrix products can apply any odd polynomial to the strengths. Muon
# repeats one that more than triples a small strength, and holds a large one near 1. We try it on the gradient from above.

# %%
from tfcl_lite.parts.convnet import orthogonalised

convolutions = [weight for weight in student.parameters() if weight.ndim == 4]
G = convolutions[1].grad.flatten(1)  # (96 outputs, 576 inputs)
rounds = [G / G.norm()]  # now every strength is below 1
for _ in range(3):
    X = rounds[-1]
    rounds.append(3.4445 * X - 4.775 * X @ X.T @ X + 2.0315 * X @ X.T @ X @ X.T @ X)
with claim("our rounds give the package's step"):
    assert torch.allclose(rounds[-1], orthogonalised(G), atol=1e-3)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 2.8))
for count, X in enumerate(rounds):
    name = {0: "the gradient", 1: "after 1 round"}.get(count, f"after {count}")
    line = (":", "-.", "--", "-")[count % 4]
    if X.isfinite().all():  # another polynomial may overflow
        strengths = to_numpy(torch.linalg.svdvals(X))
        ax.plot(range(1, len(strengths) + 1), strengths, line, label=name)
ax.set(xlabel="changes, strongest first", ylabel="strength σ", ylim=0)
fig.legend(loc="outside lower center", ncols=4)
with claim("a handful of strong changes become dozens"):
    first, last = (torch.linalg.svdvals(rounds[i]) for i in (0, -1))
    assert (first > first[0] / 2).sum() < 6 and (last > last[0] / 2).sum() > 20
show(
    fig,
    alt="The singular values of a gradient fall steeply after the first few. Each round of "
    "the polynomial lifts the small ones, until dozens are near 1.",
)

# %% [markdown]
# The gradient has a handful of strong changes, and after three rounds it has dozens. The student's convolutions
# take such steps, on a running mean of their gradients.
#
# ## Three smaller helps
#
# A stored image is replayed dozens of times, and would be learnt by heart. So we *augment* it: each time it is shifted a little, and turned or mirrored.
# A photograph may also get a square pasted in from another, with the labels mixed to match (CutMix; Yun and others, 2019).
#
# The student's first layer is fixed, and whitens patches as in chapter 15. Its last scores each class by the cosine of the angle
# between its weights and the features, $\mathbf{w}_c^\top\mathbf{h} / (\lVert\mathbf{w}_c\rVert \lVert\mathbf{h}\rVert)$, so a recent class cannot win just by growing long weights.
#
# ## Every expert votes
#
# Now the whole stream, on the GPU if there is one, with a network half as wide as usual to save time. Afterwards we ask each
# expert about each digit, and let it choose among those that it has been taught.

# %%
learner = tfcl.make("patch-plus", data.spec, 0, few_filters | {"width": 16})
for x, y in stream:
    learner.observe(x, y)
learner.finish()

x = data.x_test.to(learner.device)
with torch.no_grad():
    f = torch.stack([learner.logits(x, k) for k in range(len(learner.experts))], dim=1)
f = f.cpu()  # (N, experts, 10)
n = torch.stack([expert.taught for expert in learner.experts]).cpu()  # (experts, 10)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
answers = f.masked_fill(n == 0, -torch.inf).argmax(dim=2)  # (N, experts)
right = (answers == truth[:, None]).float()
by_digit = torch.stack([100 * right[truth == c].mean(dim=0) for c in range(10)], dim=1)
with claim("each of five experts knows its own digits and the earlier ones"):
    assert len(learner.experts) == 5
    assert by_digit[n > 100].mean() > 80 and by_digit[-1].mean() > 85
    assert (by_digit[:2, 6:] == 0).all()
fig, ax = subplots(figsize=(6.4, 2.8))
ax.imshow(to_numpy(by_digit), cmap="Blues", vmin=0, vmax=100, aspect="auto")
for expert, digit in (n > 100).nonzero().tolist():
    value = float(by_digit[expert, digit])
    ink = "white" if value > 60 else "black"
    ax.text(digit, expert, f"{value:.0f}", ha="center", va="center", color=ink)
ax.set(xticks=range(10), xlabel="digit", ylabel="expert", title="Accuracy (%)")
ax.set_yticks(range(len(n)), map(str, range(1, len(n) + 1)))
show(
    fig,
    alt="Accuracy of five experts on ten digits. It forms a staircase: the first expert "
    "knows only 0 and 1, and each later one keeps the earlier digits and adds its own.",
)

# %% [markdown]
# The experts no longer divide the classes between them. Each knows the digits that came before it as well as its own, so there
# is nothing to route. (The first, frozen after very few steps, can be shaky.)
#
# We could ask the last one alone. But an earlier expert was frozen while its own digits were plentiful, and the last
# has had only the buffer's few to remind it. We shall measure below what that is worth.
#
# So they all answer, as an **ensemble**. Let $n_{kc}$ count the stream's images of class $c$ that the student had met
# when expert $k$ was frozen. Their *vote* is a weighted mean of their logits:
#
# $$
# v_c(\mathbf{x}) = \frac{\sum_k n_{kc}\, f_{k,c}(\mathbf{x})}{\sum_k n_{kc}}. \tag{16.3}
# $$
#
# An expert has no say on a class that it never met.
#
# ## Two opinions
#
# Last, we blend the vote with the selector's log-probability $s_c$, as in Eq. (15.5):
#
# $$
# \hat y = \arg\max_c\ \kappa\, v_c(\mathbf{x}) + (1 - \kappa)\, s_c(\mathbf{x}). \tag{16.4}
# $$

# %%
v = (n * f).sum(dim=1) / n.sum(dim=0)  # (N, 10), Eq. (16.3)
s = learner.selector.joint(learner, x).logsumexp(dim=1).cpu()  # (N, 10)


def is_right(kappa):
    return (kappa * v + (1 - kappa) * s).argmax(dim=1) == truth  # Eq. (16.4)


kappa = learner.settings.expert_weight
with claim("our blend gives the package's answers"):
    assert (is_right(kappa) != (learner.predict(data.x_test) == truth)).sum() <= 1

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
KAPPAS = [0.0, 0.25, 0.5, 0.75, 0.9, 1.0]


def draw(kappa):
    mended = int((is_right(kappa) & ~is_right(0)).sum())
    spoilt = int((~is_right(kappa) & is_right(0)).sum())
    grid = torch.linspace(0, 1, 51)
    fig, ax = subplots(figsize=(6.4, 2.6))
    ax.plot(grid, [int((~is_right(k)).sum()) for k in grid])
    ax.plot(kappa, int((~is_right(kappa)).sum()), "o", markersize=9)
    ax.set(xlabel="κ: 0 is the selector, 1 the vote", ylabel="mistakes", ylim=0)
    return fig, f"Of {len(truth)} answers, the vote mends {mended} and spoils {spoilt}."


slider(
    draw,
    controls={"κ": KAPPAS},
    start={"κ": 0.75},
    alt="The number of mistakes against κ. It falls as the vote gains weight, and is "
    "lowest between the two ends.",
)
with claim("the blend makes fewer mistakes than the selector"):
    assert is_right(kappa).sum() > is_right(0).sum() + 4

# %% [markdown]
# A blend can beat both of its parts, because they go wrong on different images. The selector has
# fixed features, but its sums forget nothing. The experts have learnt features, and remember
# imperfectly. Where one is unsure, its scores are close, and the other tips the balance.
#
# ## On photographs
#
# Does the gain survive a selector of full strength? These recorded runs come in two sizes. The small one has the
# selector of chapter 15, and the large one about four times as many filters, or three on CIFAR-100.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the tables
parts = ["selector_accuracy", "vote_accuracy", "state_bytes"]
rows = {
    f"{name}, {size}": Cell("patch-plus", name, settings)
    for name in ("cifar10", "cifar100")
    for size, settings in (("small", {"size": "small"}), ("large", {}))
}
display(Markdown(table(rows, parts)))
with claim("the vote is worse than the selector, and still adds to it"):
    for name, cell in rows.items():
        gain = mean(cell) - mean(cell, "selector_accuracy")
        assert 3 < gain < 5 if "small" in name else 1 < gain < 2.5
        assert mean(cell, "vote_accuracy") < mean(cell, "selector_accuracy")

# %% [markdown]
# **Now the experts add.** In every row their vote is worse than the selector, and the blend is better than
# both. They add three to five points to the small selector. The large one leaves them fewer mistakes to mend, and they add one or two.
#
# Which part deserves the credit? Here is the small `patch-plus` on CIFAR-10, with one thing taken away at a time. The selector
# alone scores 75% in every row, and a change of seed can make half a point.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
rows = named("committee")
whole = rows["whole"]
display(Markdown(table(rows, ["vote_accuracy", "submodels", "state_bytes"])))

loss = {name: mean(whole) - mean(cell) for name, cell in rows.items()}
with claim("the gain needs replay and augmentation, and growing adds a point or two"):
    assert loss["no replay"] > 25 and loss["no augmentation"] > 3
    assert 1 < loss["never grows"] < 2
    for name in ("no averaging", "no logit adjustment"):
        assert abs(loss[name]) < 0.6
        assert mean(whole, "vote_accuracy") > mean(rows[name], "vote_accuracy") + 2
    assert all(abs(mean(rows[k], "selector_accuracy") - 75) < 0.2 for k in rows)


# %% [markdown]
# Without replay the student forgets, and its confident mistakes drag the blend far below the selector. Without augmentation the gain
# vanishes. Averaging and logit adjustment improve the vote, but hardly the blend. **Growing adds a point or two.**
#
# But the four frozen experts take 8 MB, and in that room we could keep 2,500 more images. Would those
# have done more good? [Chapter 17](17_budgets.ipynb) holds the bytes equal, and spends them in other ways.
#
# ## Summary
#
# - A selector's mistakes lie between tasks. An expert that has seen only its own task cannot mend them.
# - Replay lets one student compare all classes.
# - An ensemble of its frozen averages is weaker than the selector, and still improves on it, because their mistakes differ.
# - That gain needs replay and augmentation. Growing adds a point or two, at the same size of buffer.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** Why could chapter 15's experts not mend their selector's mistakes?
#
# <details class="choice"><summary>They were too small for the task.</summary>
#
# **No.** Even a perfect one is asked only about its own task's classes.
#
# </details>
# <details class="choice"><summary>The mistakes lay between tasks.</summary>
#
# **Right.** No expert had ever compared classes of two tasks.
#
# </details>
# <details class="choice"><summary>They had forgotten their own tasks.</summary>
#
# **No.** They were frozen, so they forgot nothing.
#
# </details>

# %% [markdown]
# **Question 2.** The vote is less accurate than the selector. Can blending them help?
#
# <details class="choice"><summary>No, only a better model can help.</summary>
#
# **No.** Look at the slider: the fewest mistakes lie between its ends.
#
# </details>
# <details class="choice"><summary>Yes, any blend helps.</summary>
#
# **No.** The student without replay drags the blend far below the selector.
#
# </details>
# <details class="choice"><summary>Yes, if they err on different images.</summary>
#
# **Right.** Where one is unsure, the other tips the balance.
#
# </details>

# %% [markdown]
# **Question 3.** What does Muon do to a layer's gradient?
#
# <details class="choice"><summary>It scales each weight separately.</summary>
#
# **No.** That is Adam. Muon treats the layer's matrix as a whole.
#
# </details>
# <details class="choice"><summary>It evens out the singular values.</summary>
#
# **Right.** Weak directions then move about as far as strong ones.
#
# </details>
# <details class="choice"><summary>It protects weights that old tasks need.</summary>
#
# **No.** It knows nothing of tasks. That idea is in [chapter 18](18_regularisation.ipynb).
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Suppose that a student was trained *without* Eq. (16.1), on minibatches in which the
# classes had the given `shares`. Write `mend`, which takes its logits (N×classes) and returns the
# probabilities that it should give when all classes are equally common.
#
# <details><summary>Hint</summary>
#
# Its softmax estimates the share times the likelihood, scaled to sum to 1. You want the likelihood alone.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_mend(mend):
    hint = "Divide each probability by its class's share, and make each row sum to 1."
    generator = torch.Generator().manual_seed(15)
    shares = torch.randn(4, generator=generator).softmax(dim=0)
    logits = 2 * torch.randn(6, 4, generator=generator)
    likelihoods = logits.exp() / shares
    wanted = likelihoods / likelihoods.sum(dim=1, keepdim=True)
    expect(
        mend(logits.clone(), shares.clone()), wanted, "mend(logits, shares)", hint=hint
    )


# %% tags=["blank"]
def mend(logits, shares):
    raise NotImplementedError  # replace this line


check_mend(mend)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def mend(logits, shares):
#     return (logits + shares.log()).softmax(dim=1)
#
#
# check_mend(mend)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def mend(logits, shares):
#     return (logits - shares.log()).softmax(dim=1)
#
#
# check_mend(mend)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Why does Eq. (16.3) take a mean of the logits, and not their sum?
#
# <details><summary>Answer</summary>
#
# Five experts know the first task, and one knows the last. A sum would make the oldest classes' scores
# five times as large, in both directions, and they would win whenever they were at all plausible.
#
# </details>
#
# **Exercise 3.** CIFAR-10's last task has 10,000 images, and its buffer 1,000. With as many stored images as new ones in each step, how
# often is each replayed in that task? What is the danger?
#
# <details><summary>Answer</summary>
#
# Ten times, against once for a new image. The student may learn its buffer by heart.
#
# </details>

# %% [markdown]
# ## Read next
#
# - Jordan (2024) trains a network on CIFAR-10 in seconds. The student's whitening layer comes from there, and his [essay on Muon](https://kellerjordan.github.io/posts/muon/) explains its design.
# - Menon and others (2021) derive logit adjustment.
# - Soutif-Cormerais and others (2023) study averaged weights in continual learning.
#
# The [bibliography](../book/reference/bibliography.md) has the full references.
