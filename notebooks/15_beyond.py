# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 15. Beyond the papers
#
# A growing method makes two decisions, when to add an expert and who should answer, and both papers
# make them badly on photographs, unless a pretrained network supplies the features
# ([chapter 13](13_on_features.ipynb)). If we mend both decisions without such a network, how much of
# the credit is left for the experts?
#
# **You will be able to** detect a change with no threshold to tune, build a classifier that cannot forget, and test whether a part of a method earns its place.
#
# **You need** chapters [6](06_energy.ipynb) and [11](11_who_answers.ipynb). New words are in the [glossary](../book/reference/glossary.md).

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
from dataclasses import replace

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import plots, show, slider, subplots, to_numpy, use_style
from tfcl_lite.results import Cell, mean

use_style()
data = tfcl.load("mnist-5k")
faint = replace(data, x_train=data.x_train // 2, x_test=data.x_test // 2)
before = tfcl.run("tfdsvit", faint, eval_every=40, progress=False)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
show(
    plots.growth(before),
    alt="The energy stays far below the threshold in all five tasks. No expert is "
    "added after the automatic first expansion, and accuracy falls with each task.",
)
with claim("on faint digits, TFDSViT hardly grows and forgets"):
    assert before.submodels <= 3 and before.accuracy < 50


# %% [markdown]
# This is TFDSViT as printed, on digits written in fainter ink. Halving the pixels divides every energy
# by about four, so the signal never reaches γ, and one expert forgets task after task. A threshold
# with units has to be tuned again for every data set, and a learner on a real stream cannot try the
# stream twice.
#
# We mend this decision, and then the choice of who answers. Our remedies give `tfdsvit-plus` and `sedem-plus`. Then we take
# the experts away, and find that **a linear classifier does just as well without them.**
#
# ## When to grow: count the surprises
#
# A loss of 2 may be alarming on digits and ordinary on photographs. So we measure each expert against
# itself. It keeps its losses on the last 200 images, each taken before it trained on that image.
# Write $q$ for the loss that nine tenths of these stay below. A new image is a **surprise** if the
# expert gets it wrong, and unusually badly:
#
# $$
# u = \big[\, \hat y \ne y \ \text{ and } \ \ell(\mathbf{x}, y) > q \,\big]. \tag{15.1}
# $$
#
# We ask for both, since a high loss on a right answer is only doubt. A new expert is not judged until it has its 200 losses.
#
# While nothing changes, about one image in ten at most is a surprise, on any data. After an abrupt
# change we guess at a half. One surprise proves nothing, so we must weigh them up.
#
# A surprise is $0.5 / 0.1 = 5$ times as likely if the stream has changed as if it has not. So it
# multiplies the odds of a change by 5. Any other image multiplies them by $0.5 / 0.9$. We keep the
# logarithm of the odds, $S$, and call it the *evidence*. After a batch with $h$ surprises among $n$ images,
#
# $$
# S \leftarrow \max\Big(0,\ S + h \log\frac{0.5}{0.1} + (n - h) \log\frac{0.5}{0.9}\Big). \tag{15.2}
# $$
#
# Why stop at zero? Otherwise a long quiet spell would run up a debt, which a real change would first
# have to pay off. This is the *cumulative sum* test, or CUSUM (Page, 1954).

# %%
def surprises(logits, y, recent_losses):
    q = sorted(recent_losses)[int(0.9 * len(recent_losses))]
    losses = F.cross_entropy(logits, y, reduction="none")  # (10,)
    return (logits.argmax(dim=1) != y) & (losses > q)  # Eq. (15.1)


def add_evidence(S, u):
    h, n = int(u.sum()), len(u)
    return max(0, S + h * math.log(0.5 / 0.1) + (n - h) * math.log(0.5 / 0.9))  # (15.2)


# %% [markdown]
# We add an expert when $S$ reaches 18. That is still a threshold, but it means the same on any data:
# odds of nearly $10^8$ to 1. Try it on tosses of a coin. One image in ten is a surprise at first, and
# you choose the rate from batch 30 on.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
tosses = torch.rand(60, 10, generator=torch.Generator().manual_seed(0))


def evidence_until_alarm(rate):
    path = [0.0]
    for batch, draws in enumerate(tosses):
        if path[-1] < 18:
            path.append(add_evidence(path[-1], draws < (0.1 if batch < 30 else rate)))
    return path


def draw_evidence(rate):
    path = evidence_until_alarm(rate)
    fig, ax = subplots(figsize=(6.4, 2.6))
    ax.plot(path, marker=".", label="evidence")
    ax.axhline(18, color="#D55E00", linestyle="--", label="threshold")
    ax.axvline(30, color="#999999", linewidth=1, label="the rate changes")
    ax.set(xlabel="batches seen", ylabel="S", xlim=(0, 60), ylim=(-1, 35))
    ax.legend(loc="upper left")
    late = f"An expert is added {len(path) - 31} batches after the change."
    return fig, late if path[-1] >= 18 else "No expert is added."


with claim("a small change is missed, and a complete one is found in two batches"):
    assert max(evidence_until_alarm(0.2)) < 18 and len(evidence_until_alarm(1.0)) == 33
slider(
    draw_evidence,
    controls={"rate": [0.1, 0.2, 0.35, 0.5, 1.0]},
    start={"rate": 0.5},
    alt="The evidence stays near zero until the rate of surprises changes. Then it climbs "
    "to the threshold, sooner for a higher rate, and never for a low one.",
)

# %% [markdown]
# Stray surprises die away, and only a large change is caught. Now `tfdsvit-plus` meets the faint digits, and we check its signal against ours.

# %%
from tfcl_lite.experiment.loop import Experiment

run = Experiment("tfdsvit-plus", faint, eval_every=40)
learner, rule, signals = run.learner, run.learner.expansion, []
for x, y in run.stream:
    S, recent_losses = None, rule.records[-1]
    if len(recent_losses) == 200:  # a younger expert is neither judged nor frozen
        with torch.no_grad():
            u = surprises(learner.logits(x, learner.frozen), y, recent_losses)
        S = add_evidence(rule.evidence, u)
    run.step()
    signals.append((S, rule.signal))
after = run.finish()

with claim("our evidence is the package's signal"):
    for ours, theirs in signals:
        assert theirs is None if ours is None else abs(theirs - ours) < 1e-6

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
show(
    plots.growth(after),
    alt="The evidence stays near zero inside each task, and leaps over the threshold at "
    "each of the four boundaries, where an expert is added. Accuracy stays high.",
)
with claim("it grows once at each boundary, and ends above 90%"):
    delays = [a - b for a, b in zip(after.births, after.boundaries, strict=True)]
    assert all(0 <= delay <= 3 for delay in delays) and after.accuracy > 90

# %% [markdown]
# There is one expansion at each boundary, and none between. Two precautions complete the rule.
#
# - **Doubtful images wait.** While $S > 0$, nobody trains on the arriving images. If an expert is added,
#   they are its first lesson. If not, the current expert gets them. So no expert is frozen half-way into a new task.
# - **The frozen experts are asked too.** Only images that surprise *every* expert count towards an
#   expansion. So a task that returns does not get a second expert.
#
# Would something simpler do? We could grow every 1,000 images, or at each new label. These recorded runs of
# `sedem-plus` count the experts that each rule builds, on three streams from [chapter 2](02_streams.ipynb).
# `recurring` plays the five tasks twice. `domain` shows all ten digits, and then the same digits inverted.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results.report import commands, markdown, score

needed = {"split": 5, "recurring": 5, "domain": 2}
rules = {
    "every 1,000 images": {"expansion": "periodic"},
    "at a new label": {"expansion": "new-label"},
    "on surprise": {},
}
rows, cells = [["*needed*", *map(str, needed.values())]], {}
for name, settings in rules.items():
    row = {f"{name}, {k}": Cell("sedem-plus", "mnist-5k", settings, k) for k in needed}
    built = [mean(cell, "submodels") for cell in row.values()]
    with claim("only surprise builds the experts that all three streams need"):
        assert (built == list(needed.values())) == (name == "on surprise")
    rows, cells = [*rows, [name, *(f"{n:.2g}" for n in built)]], cells | row
counts = markdown(["Experts, mean of 3 seeds", *needed], rows, "--:")
display(Markdown(f"{counts}\n\n{commands(cells)}"))

# %% [markdown]
# A clock knows nothing of the stream, and inverted digits bring no new label. Only surprise is right on all
# three. It finds the tasks of [other streams](../book/reference/results.md#other-streams) too, provided that they start abruptly.
# [Chapter 19](19_no_tasks.ipynb) shows the rule missing a slow change.
#
# ## Who answers: one selector for all
#
# The papers give each expert its own model of "familiar", and then compare numbers that were never
# trained to be compared. One model for all the experts would give comparable scores. But that model
# must itself learn from the stream, and not forget. We build it from features that never change, and a
# classifier that is made of sums. Both lean on one tool, so we take that first.
#
# ### Whitening
#
# Suppose that we give each point the class whose mean is nearest. That goes wrong when the numbers that
# describe a point rise and fall together, as neighbouring pixels do. The direction in which they
# vary most then dominates every distance, whether or not it tells the classes apart.
#
# To *whiten* is to stretch and squeeze the space until the spread is the same in every direction. If the
# spread has the covariance matrix $\Sigma$, we multiply each point by $\Sigma^{-1/2}$.

# %%
noise = torch.randn(2, 200, 2, generator=torch.Generator().manual_seed(0))
spread = noise @ torch.tensor([[1.5, 1.2], [0.0, 0.25]])  # (classes, points, 2)
points = spread + torch.tensor(
    [[[0.0, 0.0]], [[1.6, 0.0]]]
)  # two classes, side by side

variances, directions = torch.linalg.eigh(spread.flatten(0, 1).T.cov())  # of Σ
whitened = points @ directions / variances.sqrt() @ directions.T

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(1, 2, figsize=(6.4, 3.2))
right = {}
for ax, (name, z) in zip(
    axes, {"As given": points, "Whitened": whitened}.items(), strict=True
):
    centres = z.mean(dim=1)
    nearest = (z[:, :, None] - centres).norm(dim=3).argmin(dim=2)
    right[name] = (nearest == torch.tensor([[0], [1]])).float().mean()
    for cloud, marker, colour in zip(z, "o^", ("#56B4E9", "#E69F00"), strict=True):
        ax.plot(*to_numpy(cloud.T), marker, markersize=3, color=colour)
    ax.plot(*to_numpy(centres.T), "X", color="black", markersize=9)
    middle, (dx, dy) = centres.mean(dim=0), centres[1] - centres[0]
    along = middle + torch.stack([-dy, dx]) / 10
    ax.axline(middle.tolist(), along.tolist(), color="black", linewidth=1)
    ax.set(title=f"{name}: {right[name]:.0%} right", xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
with claim("the nearest mean works only after whitening"):
    assert right["As given"] < 0.8 and right["Whitened"] > 0.97
show(
    fig,
    alt="Two long, slanting clouds of points. The line half-way between their means cuts "
    "through both. After whitening the clouds are round, and the line separates them.",
)

# %% [markdown]
# The crosses are the means, and the line runs half-way between them.
#
# ### Features that never change
#
# A network forgets because its features move. So we make ours once, from the first 500 images, and fix
# them (Coates, Lee and Ng, 2011). Cut those images into small patches and whiten them. Then find $K$ typical
# patches by *k-means*: start from $K$ random ones, assign every patch to the one that it most resembles, move each of the
# $K$ to the mean of its group, and repeat. We call the results *filters*.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
filters, s = learner.selector.statistics.filters, learner.settings  # (64, K)
fig, axes = subplots(3, 12, figsize=(6.4, 1.7))
for ax, weights in zip(axes.flat, to_numpy(filters.T), strict=False):
    ax.imshow(weights.reshape(s.patch_width, s.patch_width))
    ax.set_axis_off()
show(fig, alt="Thirty-six small filters, which look like pieces of strokes and edges.")

# %% [markdown]
# These were made from 0s and 1s alone. But they are only pieces of strokes, and every digit is made of those.
#
# We use them as one layer of a convolutional network. Each filter $\mathbf{w}_k$ is applied to each
# patch $\mathbf{p}_i$ of an image. Positive and negative responses are kept apart, and averaged over each of
# nine regions $r$, with weights $a_{ri}$. A root, $\rho = 1/4$ for digits, tames the largest:
#
# $$
# z^{\pm}_{rk} = \Big( 0.001 + \sum_i a_{ri} \max(0, \pm\, \mathbf{w}_k^\top \mathbf{p}_i) \Big)^{\rho}. \tag{15.3}
# $$
#
# So an image becomes a vector $\mathbf{z}$ of $D = 2 \times 9 \times K$ features.

# %%
from tfcl_lite.parts.patches import patch_features, pooling_weights


def features(x):
    padded = F.pad(x.float(), [s.patch_padding] * 4, mode="replicate")
    p = F.unfold(padded, s.patch_width, stride=s.patch_stride).mT  # (N, 169, 64 pixels)
    p = p - p.mean(dim=2, keepdim=True)
    p = (
        p / (p.square().mean(dim=2, keepdim=True) + 10).sqrt()
    )  # faint ink or bold alike
    responses, a = p @ filters, pooling_weights(s, x.device)  # (N, 169, K), (9, 169)
    pooled = torch.cat([a @ responses.relu(), a @ (-responses).relu()], dim=1)
    return (pooled.flatten(1) + 1e-3) ** s.patch_power  # (N, 18K), Eq. (15.3)


seen = run.stream.data
z, y = features(seen.x_train), seen.y_train
with claim("our features are the package's"):
    assert torch.allclose(
        z[:50], patch_features(seen.x_train[:50], filters, s), atol=1e-2
    )

# %% [markdown]
# ### A classifier made of sums
#
# Now whiten these features too, and choose the nearest class mean $\boldsymbol\mu_c$, as in the right-hand picture
# above. This is *linear discriminant analysis* (LDA). Take minus half the squared distance, drop the term that
# is the same for every class, and favour common classes by their share $\pi_c$ of the images. What is left is linear in $\mathbf{z}$:
#
# $$
# s_c(\mathbf{z}) = \boldsymbol\mu_c^\top \Sigma^{-1} \mathbf{z}
# - \tfrac12 \boldsymbol\mu_c^\top \Sigma^{-1} \boldsymbol\mu_c + \log \pi_c. \tag{15.4}
# $$
#
# Their softmax is each class's probability, if the clouds are Gaussian.
# One danger remains. Whitening magnifies the directions with almost no spread, which are mostly noise. So
# we move $\Sigma$ a little towards a sphere, which is called *shrinkage*.
#
# Means and covariances are sums, and a sum does not care about order. **So LDA cannot forget:** after a
# stream it is exactly where it would be with all the data at once (Hayes and Kanan, 2020). We fit it to
# all the data at once, and compare it with the package's single pass.

# %%
mu = torch.stack([z[y == c].mean(dim=0) for c in range(10)])  # (10, D)
Sigma = (z - mu[y]).T @ (z - mu[y]) / len(z)  # (D, D)
sphere = Sigma.diagonal().mean() * torch.eye(len(Sigma), device=z.device)
Sigma = torch.lerp(Sigma, sphere, s.patch_shrinkage)

w = torch.linalg.solve(Sigma.double(), mu.T.double()).float()  # (D, 10)
prior = (y.bincount() / len(y)).log()
scores = features(seen.x_test) @ w - (mu * w.T).sum(dim=1) / 2 + prior  # Eq. (15.4)

streamed = learner.selector.predict_alone(learner, seen.x_test)
with claim("a single pass gives the same answers as all the data at once"):
    assert (scores.argmax(dim=1) == streamed).float().mean() > 0.99

# %% [markdown]
# To make a selector of this, keep one mean for each pair of an expert and a class that it has met. An expert that met 2s and 3s
# owns two means. Eq. (15.4) scores every pair, and one softmax over all the pairs makes probabilities. We add up each expert's, which
# `logsumexp` does for logarithms, and choose the expert $k$ with the largest total. It answers with its logits $f_k$, and
# we blend those with the scores $s_k$ that the selector gave to its classes:
#
# $$
# \hat y = \arg\max_c\ \kappa f_{k,c}(\mathbf{x}) + (1 - \kappa)\, s_{k,c}(\mathbf{z}). \tag{15.5}
# $$
#
# With $\kappa = 1$ the expert decides, as in the papers. With $\kappa = 0$ it is ignored.

# %%
with torch.no_grad():
    joint = learner.selector.joint(learner, seen.x_test)  # (N, experts, 10)
    k = joint.logsumexp(dim=2).argmax(dim=1)  # (N,)
    opinion = joint[torch.arange(len(k)), k]  # (N, 10); −∞ for a class that k never met
    f = learner.routed_logits(seen.x_test, k)  # (N, 10)

kappa = 0.25  # the default
blended = (kappa * f + (1 - kappa) * opinion).argmax(dim=1)  # Eq. (15.5)
answers = {1: f.argmax(dim=1), kappa: blended, 0: opinion.argmax(dim=1)}
right = {}
for weight, said in answers.items():
    right[weight] = (said == seen.y_test).float().mean()
    print(f"κ = {weight}: {right[weight]:.1%}")

with claim("our blend gives the package's answers"):
    assert (blended == learner.predict(seen.x_test)).float().mean() > 0.998
with claim("ignoring the expert is better than obeying it, and as good as the blend"):
    assert right[0] > right[1] and abs(right[kappa] - right[0]) < 0.005

# %% [markdown]
# Ignoring the expert is better than obeying it. But digits are easy, so we turn to photographs.
#
# ## What do the experts add?
#
# These are recorded runs on Split CIFAR-10. Each starts from a paper's method as printed, and takes
# this chapter's steps one at a time. The dashed line is the selector by itself, with no expert at all. As a method
# of its own we call it **`patch-lda`**. This is its small size. Its default has more filters, and is the one on the front page.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from tfcl_lite.results import STUDIES

PAPERS, SMALL = ("tfdsvit", "sedem"), {"size": "small"}
steps = ["as printed", "+ surprise rule", "+ LDA selector, κ = 1", "+ κ = 0.25: -plus"]
alone, cells = mean(Cell("patch-lda", "cifar10", SMALL)), {}
fig, ax = subplots(figsize=(6.4, 3.2))
for shift, method in zip((-0.2, 0.2), PAPERS, strict=True):
    ladder = [
        c for c in STUDIES["repairs"] if (c.method, c.data) == (method, "cifar10")
    ]
    ladder.append(Cell(f"{method}-plus", "cifar10"))
    heights = [mean(cell) for cell in ladder]
    bars = ax.barh([row + shift for row in range(4)], heights, 0.4, label=method)
    ax.bar_label(bars, fmt="%.0f", padding=3)
    cells |= {f"{method}, {step}": c for step, c in zip(steps, ladder, strict=True)}
    with claim("each step helps, and the experts lose ten of the selector's points"):
        assert heights[0] < heights[1] < heights[2] - 30 and 9 < alone - heights[2] < 11
ax.axvline(alone, color="black", linestyle="--", label="the selector alone")
ax.set_yticks(range(4), steps)
ax.set(xlabel="accuracy (%)", xlim=(0, 85), ylim=(3.6, -0.6))
fig.legend(loc="outside lower center", ncols=3)
show(
    fig,
    alt="Accuracy climbs from 19% to 75% in three steps, for both methods. The last bars "
    "end exactly on the line that marks the selector alone.",
)
display(Markdown(commands(cells)))

# %% [markdown]
# The rule helps, and the selector helps far more. Yet while the experts have the last word, they
# *lose* ten of the points that the selector could have had alone. The last step wins those back by hardly
# listening to them. (The two middle steps have one seed each, and the others three.) The story is the same on all three data sets.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
rows, cells = [], {}
for name in ("mnist", "cifar10", "cifar100"):
    trio = [Cell("patch-lda", name, SMALL), *(Cell(f"{m}-plus", name) for m in PAPERS)]
    sizes = [mean(cell, "state_bytes") / 1e6 for cell in trio]
    texts = [
        f"{score(c)} in {size:.0f} MB" for c, size in zip(trio, sizes, strict=True)
    ]
    rows.append([name, str(len(trio[0].records())), *texts])
    cells |= {f"{name}, {cell.method}": cell for cell in trio}
    with claim("the experts add under 0.2 points, for over twice the memory"):
        assert all(abs(mean(cell) - mean(trio[0])) < 0.2 for cell in trio)
        assert min(sizes[1:]) > 2 * sizes[0]
headings = ["Accuracy (%)", "Seeds", "Selector alone", "tfdsvit-plus", "sedem-plus"]
display(Markdown(f"{markdown(headings, rows, '--:')}\n\n{commands(cells)}"))


# %% [markdown]
# > **The papers' experts add almost nothing to a linear classifier.** On every data set the whole method is
# > within 0.2 points of its selector alone, and takes over twice the memory.
#
# Had we reported only the climb from 19% to 75%, it would have passed for a triumph of growing networks.
# One more run, of the new part by itself, shows that it is a triumph of fixed features and running sums.
#
# This does not show that networks are useless. Ours are trained far less than the authors', and fixed filters can never
# learn what they happen to miss. [Chapter 16](16_networks.ipynb) finds out why these experts cannot help, and
# builds some that do.
#
# ## Summary
#
# - An expert that is measured against its own recent losses gives a signal with no units. A cumulative sum
#   turns that into a decision, and finds abrupt changes.
# - LDA is the nearest mean after whitening. On fixed features it is made of sums, so it cannot forget.
# - With both, the papers' methods are far more accurate on photographs, but no more so than
#   the selector alone. Always run a new part by itself.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** Why does the surprise rule need no new threshold for fainter digits?
#
# <details class="choice"><summary>It first rescales the pixels of every image.</summary>
#
# **No.** The expert reads the faint pixels as they are.
#
# </details>
# <details class="choice"><summary>It compares each expert with itself.</summary>
#
# **Right.** Whatever the scale of the losses, only a tenth lie above $q$ until something changes.
#
# </details>
# <details class="choice"><summary>It waits for a new label.</summary>
#
# **No.** It also finds the inverted digits, which bring no new label.
#
# </details>

# %% [markdown]
# **Question 2.** Why can our LDA not forget?
#
# <details class="choice"><summary>It keeps sums of fixed features.</summary>
#
# **Right.** A sum is the same in any order. If the features moved, the old sums would go stale.
#
# </details>
# <details class="choice"><summary>It replays stored images.</summary>
#
# **No.** It keeps no image once its filters are made.
#
# </details>
# <details class="choice"><summary>It freezes a classifier for each task.</summary>
#
# **No.** There is one classifier, and every image changes it.
#
# </details>

# %% [markdown]
# **Question 3.** Our changes lift both methods from 19% to 75% on CIFAR-10. What does that show?
#
# <details class="choice"><summary>The experts were excellent, but badly routed.</summary>
#
# **No.** With the same routing and the last word, they score 65%.
#
# </details>
# <details class="choice"><summary>The selector is a good classifier.</summary>
#
# **Right.** It scores 75% with no expert at all.
#
# </details>
# <details class="choice"><summary>More experts are better.</summary>
#
# **No.** The rule builds fewer experts than before, and none of them is needed.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Make LDA's covariance stream. One class has seen `n` vectors, with a `centre` (their
# mean) and a `scatter`, the sum of $(\mathbf{z} - \boldsymbol\mu)(\mathbf{z} - \boldsymbol\mu)^\top$.
# Return the new centre and scatter after one more vector `z`.
#
# <details><summary>Hint</summary>
#
# With $\delta$ the deviation from the *old* centre, the centre moves by $\delta / (n + 1)$. Because
# it moves, the scatter grows by a little less than $\delta \delta^\top$. Try $n = 1$ by hand.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_update(update):
    def summary(zs):
        deviations = zs - zs.mean(dim=0)
        return zs.mean(dim=0), deviations.T @ deviations

    zs = 3 * torch.randn(7, 3, generator=torch.Generator().manual_seed(14))
    hint = "The centre moves towards z, so the scatter gains less than δδᵀ."
    for n in (1, 2, 6):
        centre, scatter = update(n, *summary(zs[:n]), zs[n].clone())
        wanted = summary(zs[: n + 1])
        expect(centre, wanted[0], f"With n = {n}, the centre")
        expect(scatter, wanted[1], f"With n = {n}, the scatter", hint=hint)


# %% tags=["blank"]
def update(n, centre, scatter, z):
    raise NotImplementedError  # return centre, scatter


check_update(update)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def update(n, centre, scatter, z):
#     delta = z - centre
#     return centre + delta / (n + 1), scatter + delta.outer(delta)
#
#
# check_update(update)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def update(n, centre, scatter, z):
#     delta = z - centre
#     return centre + delta / (n + 1), scatter + n / (n + 1) * delta.outer(delta)
#
#
# check_update(update)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** After an abrupt change every image is a surprise. How many batches of ten does
# Eq. (15.2) need to reach 18? Below what rate of surprises does $S$ drift downwards?
#
# <details><summary>Answer</summary>
#
# A batch adds $10 \log 5 \approx 16.1$, so two. A surprise adds 1.61 and any other image takes away
# 0.59, which balance at a rate of about 27%.
#
# </details>
#
# **Exercise 3.** The selector's state is mostly half of a symmetric $D \times D$ matrix of 4-byte
# numbers, with $D = 18K$. How many filters fit in 32 MB, and in 400 MB?
#
# <details><summary>Answer</summary>
#
# $2D^2$ bytes allow $D = 4{,}000$ and $D \approx 14{,}100$, so about 220 and 785 filters. Twelve
# times the memory buys only three and a half times the features.
#
# </details>

# %% [markdown]
# ## Read next
#
# - Hayes and Kanan (2020) run streaming LDA on a pretrained network's features, as [chapter 20](20_pretrained.ipynb) will.
# - Coates, Lee and Ng (2011) explain whitening and k-means filters, and measure how much each matters.
# - Prabhu and others (2024), *RanDumb*, find that even random features beat those that a network learns in one pass.
#
# The [bibliography](../book/reference/bibliography.md) has the full references.
