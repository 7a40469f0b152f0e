# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10. Why it should work
#
# An expert sees only its buffer. Why should a few small buffers be enough to do well on the whole stream?
#
# **You will be able to** read SEDEM's theorem, estimate its terms, and say what it does not promise.
#
# **You need** [chapter 7](07_disagreement.ipynb). No later chapter needs this one. New words are in the [glossary](../book/reference/glossary.md).
#
# We run the package's SEDEM, and keep a copy of each expert's buffer as it was when the expert was frozen. Then we train one simple classifier on the first few buffers, and compare its error there with its error on the whole stream.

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

import torch
import torch.nn.functional as F

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import show, slider, subplots, task_colour, to_numpy, use_style
from tfcl_lite.parts.expansion import Agreement

use_style()
data, buffers = tfcl.load("mnist-5k"), []


class KeepBuffers(Agreement):
    """SEDEM's usual rule, which also copies the buffer before it is emptied."""

    def should_grow(self, learner, x, y):
        if grow := super().should_grow(learner, x, y):
            buffers.append((learner.memory["x"].clone(), learner.memory["y"].clone()))
        return grow


learner = tfcl.make("sedem", data.spec, settings={"expansion": KeepBuffers(0.8)})
data = data.to(learner.device)
for x, y in tfcl.split_stream(data, seed=0):
    learner.observe(x, y)
if len(learner.memory):  # the current expert's buffer
    buffers.append((learner.memory["x"], learner.memory["y"]))
print(f"{len(buffers)} buffers, holding {sum(len(y) for _, y in buffers):,} images")


# %% [markdown]
# Our classifier is a linear function of the image shrunk to 7 × 7. The set of all such classifiers is our **hypothesis space** $\mathcal{H}$.

# %%
def shrink(x):
    """49 coarse pixels and a constant: (N, 50)."""
    return F.pad(F.avg_pool2d(x / 255, 4).flatten(1), (0, 1), value=1.0)


def fit(*samples):
    """The weights, (50, 10), that minimise the sum of the samples' mean losses."""
    w = torch.zeros(50, 10, device=learner.device, requires_grad=True)
    optimiser = torch.optim.LBFGS([w], max_iter=30, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        total = sum(F.cross_entropy(x @ w, y) for x, y in samples)
        total = total + 1e-5 * w.square().sum()
        total.backward()
        return total.detach()

    optimiser.step(loss)
    return w.detach()


def union(chosen):
    xs, ys = zip(*(buffers[j] for j in chosen), strict=True)
    return shrink(torch.cat(xs)), torch.cat(ys)


# %%
def risk(h, x, y):
    return ((x @ h).argmax(dim=1) != y).float().mean().item()


stream = shrink(data.x_train), data.y_train
counts = range(1, len(buffers) + 1)
stored = [union(range(c)) for c in counts]
trained = [fit(sample) for sample in stored]
on_buffers = [risk(h, *sample) for h, sample in zip(trained, stored, strict=True)]
on_stream = [risk(h, *stream) for h in trained]

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots()
ax.plot(counts, on_stream, "o-", label="error on the whole stream")
ax.plot(counts, on_buffers, "s--", label="error on the buffers", clip_on=False)
ax.fill_between(counts, on_buffers, on_stream, color="#EEEEEE")
ax.set(xlabel="buffers trained on", ylabel="error", ylim=(0, 1), xticks=counts)
ax.legend()
show(
    fig,
    alt="Error against the number of buffers. On the buffers it is always low. On the "
    "stream it starts at 0.8 and falls in steps until the two nearly meet.",
)
with claim("one buffer misleads, and all of them together do not"):
    assert on_buffers[0] < 0.05 and on_stream[0] > 0.75 and on_stream[-1] < 0.3

# %% [markdown]
# With one buffer, the classifier is almost perfect on what it has kept, and wrong on four fifths of the stream. The grey gap is what a learner cannot see. Theorem 1 of the SEDEM paper sets out to bound it.
#
# > **Our source.** The proof is in an appendix that we have not seen. This chapter rests on the statement in the paper's §4, and the short derivation below is our own.
#
# ## The idea in a picture
#
# Let the images be points in a plane, with circles above the solid line and triangles below it. A classifier is a straight line. The learner sees only the filled points, which are its buffers, and may end up with *any* line that gets those right. The dashed line is the worst of them.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
across, up = torch.rand(2, 200, generator=torch.Generator().manual_seed(0))
across, above = 10 * across.sort().values, torch.arange(200) % 2 == 0
up = torch.where(above, 1, -1) * (0.15 + 0.85 * up)
slopes, heights = torch.cartesian_prod(*[torch.linspace(-1, 1, 81)] * 2).T
wrong = (up > slopes[:, None] * across + heights[:, None]) != above  # (lines, points)

fig, axes = subplots(2, 1, figsize=(6.0, 4.6))
choices = {
    "Two buffers alike": [*range(24)],
    "Two diverse buffers": [*range(12), *range(188, 200)],
}
worst = []
for ax, (name, rows) in zip(axes, choices.items(), strict=True):
    error, line = (wrong.float().mean(dim=1) - wrong[:, rows].any(dim=1).float()).max(
        dim=0
    )
    worst.append(error)
    ends = to_numpy(heights[line] + slopes[line] * torch.tensor([-0.2, 10.2]))
    ax.fill_between([-0.2, 10.2], 0, ends, color="#D55E00", alpha=0.15, linewidth=0)
    ax.plot([-0.2, 10.2], ends, "--", color="#D55E00")
    ax.axhline(0, linewidth=1.2)
    kept = torch.isin(torch.arange(200), torch.tensor(rows))
    for side, marker in ((above, "o"), (~above, "^")):
        ax.plot(
            across[side & ~kept], up[side & ~kept], marker, c="C3", mfc="none", ms=4
        )
        ax.plot(across[side & kept], up[side & kept], marker, c="C2", ms=6)
    ax.set(xlim=(-0.2, 10.2), ylim=(-1.1, 1.1), xticks=[], yticks=[])
    ax.set_title(f"{name}: wrong on {error:.0%} of the stream")
axes[1].set_xlabel("the stream, from first to last")
with claim("diverse buffers leave less room for a wrong line"):
    assert worst[0] > worst[1] + 0.2
show(
    fig,
    alt="With both buffers at one end, a steep line gets them right and cuts off much of "
    "the stream. With one at each end, any such line lies near the true one.",
)


# %% [markdown]
# In the shaded region the two lines disagree. It holds no filled point, so the learner cannot tell them apart. If a region like that can hold much of the stream, as in the upper plot, the buffers are *far* from the stream, and a low error on them promises nothing. The lower plot stores just as many points, but leaves room for only a thin one. The theorem says this in symbols.
#
# ## Risk and disagreement
#
# Write $\mathbb{P}_i$ for the distribution of everything the stream has shown up to step $i$, and $\mathbb{P}_{\mathcal{C}}$ for that of all the buffers together. We fix $i$ at the end of the stream.
#
# The **risk** $\mathcal{E}(h, \mathbb{P})$ of a classifier $h$ is its expected loss $\tau$ against the true label. We take $\tau$ to be 1 for a wrong answer and 0 for a right one, so risk is the error rate. Put a second classifier in place of the truth, and you have their **disagreement**:
#
# $$
# \mathcal{E}(h, h', \mathbb{P}) = \mathbb{E}_{\mathbf{x} \sim \mathbb{P}} \big[ \tau\big(h'(\mathbf{x}), h(\mathbf{x})\big) \big]. \tag{S11}
# $$
#
# This needs no labels. It is one minus the agreement of [chapter 7](07_disagreement.ipynb). We measure it between the classifier trained on the first buffer and the one trained on them all.

# %%
def disagreement(h, other, x):
    """Eq. (S11), on the images x."""
    return risk(h, x, (x @ other).argmax(dim=1))


first, last = trained[0], trained[-1]
here, there = (disagreement(first, last, x) for x, _ in (stored[0], stream))
print(f"Disagreement: {here:.2f} on the first buffer, {there:.2f} on the stream")
with claim("the two disagree far more on the stream than on the first buffer"):
    assert there > here + 0.5


# %% [markdown]
# ## A distance between distributions
#
# These two classifiers look alike on the first buffer, and are very different on the stream. That is just how a buffer can mislead: it cannot tell the good classifier from the bad one. The **$\mathcal{H} \triangle \mathcal{H}$ distance** is the worst such case, or *supremum*, over all pairs:
#
# $$
# \begin{aligned}
# & d_{\mathcal{H} \triangle \mathcal{H}}(\mathbb{P}, \mathbb{P}') \\
# & \quad = \sup_{h, h' \in \mathcal{H}} \big| \mathcal{E}(h, h', \mathbb{P}) - \mathcal{E}(h, h', \mathbb{P}') \big|.
# \end{aligned} \tag{S10}
# $$
#
# It is 0 if no pair of classifiers can tell the distributions apart, and at most 1.
#
# We cannot search all pairs. We can search a pool, and the best pair in a pool gives **only a lower bound** on the distance. To make the pool a strong one, we add a pair built for the purpose: a *detector*, trained to answer 0 on the buffers and 1 on the stream, and a classifier that always answers 0.

# %%
def distance(pool, x, other_x):
    """A lower bound on Eq. (S10): the largest gap that we can find."""
    zeros = torch.zeros(len(x), dtype=torch.int64, device=x.device)
    detector = fit((x, zeros), (other_x, zeros.new_ones(len(other_x))))
    pool = torch.stack([*pool, detector, torch.zeros_like(detector)])  # (K, 50, 10)

    def all_pairs(images):
        votes = (images @ pool).argmax(dim=2)  # (K, N)
        return (votes[:, None] != votes[None]).float().mean(dim=2)  # (K, K), Eq. (S11)

    return (all_pairs(x) - all_pairs(other_x)).abs().max().item()


found = distance(trained, stored[0][0], stream[0])
print(f"From the first buffer to the stream, the distance is at least {found:.2f}")
with claim("the distance is at least the gap that we found before"):
    assert there - here - 1e-3 <= found <= 1


# %% [markdown]
# ## Theorem 1
#
# The paper's Assumption 1 is that SEDEM can be treated as a single classifier $h$ trained on all its buffers. The theorem then says that, with probability at least $1 - \delta$,
#
# $$
# \begin{aligned}
# \mathcal{E}(h, \mathbb{P}_i) \le {} & \mathcal{E}(h, h_{\mathcal{C}}, \mathbb{P}_{\mathcal{C}}) \\
# & + \tfrac{1}{2}\, d_{\mathcal{H} \triangle \mathcal{H}}(\mathcal{R}_{\mathbb{P}_i}, \mathcal{R}_{\mathcal{C}}) \\
# & + 4 \sqrt{\frac{2d \log(2m') + \log(2/\delta)}{m'}} \\
# & + \mathcal{L}_{\mathrm{Error}}(\mathbb{P}_i, \mathbb{P}_{\mathcal{C}}).
# \end{aligned} \tag{S12}
# $$
#
# Read it line by line. The error on the stream is at most the sum of:
#
# 1. **The error on the buffers.** $h_{\mathcal{C}}$ is the function that gives their true labels.
# 2. **The distance** between buffers and stream, measured on two sets $\mathcal{R}$ of $m'$ unlabelled images each.
# 3. **A sampling term**, the price of measuring that distance on samples. The bare $d$ in it is no distance, but the Vapnik–Chervonenkis (VC) dimension of $\mathcal{H}$: the most points that it can label in every possible way.
# 4. **The joint error.** The paper calls it the optimal error for the two distributions. We read that as the smallest sum of the two risks that any one classifier $h^\star$ reaches.
#
# The idea takes three steps. If $h$ is wrong on an image, then either $h^\star$ is wrong or the two disagree. Their disagreement on the stream exceeds that on the buffers by at most the distance. And where they disagree on the buffers, one of them is wrong. So
#
# $$
# \begin{aligned}
# \mathcal{E}(h, \mathbb{P}_i) & \le \mathcal{E}(h^\star, \mathbb{P}_i) + \mathcal{E}(h, h^\star, \mathbb{P}_i) \\
# & \le \mathcal{E}(h^\star, \mathbb{P}_i) + \mathcal{E}(h, h^\star, \mathbb{P}_{\mathcal{C}}) + d_{\mathcal{H} \triangle \mathcal{H}} \\
# & \le \mathcal{E}(h, \mathbb{P}_{\mathcal{C}}) + d_{\mathcal{H} \triangle \mathcal{H}} + \mathcal{L}_{\mathrm{Error}}.
# \end{aligned} \tag{10.1}
# $$
#
# > **Departure from the paper.** Our derivation gives the whole distance of (S10), where (S12) has half. The half is right if the distance is defined as *twice* the supremum, so we take it for a slip of notation, and use the whole. Exercise 2 shows why.
#
# ## Estimating the terms
#
# Our stream and buffers are finite and we hold them whole, so risks and disagreements are exact. The other two terms err in opposite directions. The distance is a supremum, so our estimate is too low, if anything. The joint error is a minimum, so ours is too high, if anything.
#
# Even so, the sum must hold. The derivation used only the pair $h$ and $h^\star$, and works for any $h^\star$ that we put in the pool.

# %%
def terms(chosen):
    kept = union(chosen)
    h, star = fit(kept), fit(kept, stream)
    return {
        "error on buffers": risk(h, *kept),
        "distance": distance([h, star, *trained], kept[0], stream[0]),
        "joint error": risk(star, *kept) + risk(star, *stream),
        "error on stream": risk(h, *stream),
    }


PARTS = ("error on buffers", "distance", "joint error")
in_order = [terms(range(c)) for c in counts]
with claim("the bound of Eq. (10.1) holds"):
    for t in in_order:
        assert t["error on stream"] <= sum(t[part] for part in PARTS) + 1e-3

# %% [markdown]
# The paper draws a moral from the distance term: what shrinks it is *diverse* buffers, not merely many. We can test that. Besides taking them oldest first, we try an order that always adds the buffer which best evens out the classes.

# %%
histograms = torch.stack([y.bincount(minlength=10) for _, y in buffers]).float()


def unevenness(chosen):
    total = histograms[chosen].sum(dim=0)
    return (total / total.sum()).square().sum().item()


diverse = []
while rest := [j for j in range(len(buffers)) if j not in diverse]:
    diverse.append(min(rest, key=lambda j: unevenness([*diverse, j])))
by_diversity = [terms(diverse[:c]) for c in counts]

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
orders = {
    "oldest first": (list(range(len(buffers))), in_order),
    "most diverse first": (diverse, by_diversity),
}
widest = max(sum(t[part] for part in PARTS) for t in in_order + by_diversity)


def draw(count, order):
    chosen, t = orders[order][0][:count], orders[order][1][count - 1]
    fig, (top, ax) = subplots(2, 1, figsize=(6.0, 4.2))
    held = to_numpy(histograms[chosen].sum(dim=0))
    colours = [task_colour(digit // 2) for digit in range(10)]
    top.bar(range(10), 100 * held / held.sum(), color=colours)
    top.axhline(10, linestyle="--", linewidth=1)
    top.set(xticks=range(10), xlabel="digit", ylabel="share of\nbuffers (%)")
    top.set(ylim=(0, 70), title="The dashed line is the stream's share")
    start = 0
    for part, colour in zip(PARTS, ("#D55E00", "#6655CC", "#BBBBBB"), strict=True):
        ax.barh(1, t[part], left=start, color=colour, label=part)
        start += t[part]
    ax.barh(0, t["error on stream"], color="#222222")
    ax.set_yticks([0, 1], ["error on\nstream", "sum in\n(10.1)"])
    ax.set(xlim=(0, max(1, widest) + 0.05), xlabel="error")
    fig.legend(loc="outside lower center", ncols=3)
    total = " + ".join(f"{t[part]:.2f}" for part in PARTS)
    return fig, f"The error on the stream is {t['error on stream']:.2f} ≤ {total}."


slider(
    draw,
    controls={"buffers": counts, "order": list(orders)},
    start={"buffers": min(4, len(buffers))},
    alt="The buffers' class shares, above the three terms of the bound and the true "
    "error. As the buffers cover more digits, the distance and the error both shrink.",
)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(1, 2, figsize=(6.4, 3.0), sharey=True)
for ax, term in zip(axes, ("distance", "error on stream"), strict=True):
    for (name, (_, results)), style in zip(orders.items(), ("o-", "s--"), strict=True):
        label = name if term == "distance" else None
        ax.plot(counts, [t[term] for t in results], style, ms=4, label=label)
    ax.set(xlabel="buffers", ylim=(0, 1), xticks=counts[1::2])
axes[0].set_ylabel("distance (lower bound)")
axes[1].set_ylabel("error on the stream")
fig.legend(loc="outside lower center", ncols=2)
show(
    fig,
    alt="Distance and error against the number of buffers. Both fall much sooner when "
    "the most diverse buffers come first.",
)
with claim("diverse buffers cut the distance and the error sooner"):
    assert in_order[-1]["distance"] < in_order[0]["distance"] - 0.4
    assert by_diversity[3]["distance"] < in_order[3]["distance"] - 0.1
    assert by_diversity[3]["error on stream"] < in_order[3]["error on stream"] - 0.1
with claim("the seventh buffer brings no new digit, and still cuts the distance"):
    assert (histograms[:6].sum(dim=0)[histograms[6] > 0] > 0).all()
    assert in_order[6]["distance"] < in_order[5]["distance"] - 0.03
with claim("buffers do little once every digit has about its share"):
    assert by_diversity[4]["distance"] < by_diversity[-1]["distance"] + 0.15


# %% [markdown]
# The moral holds here: the distance and the error both fall sooner when the buffers are diverse. A buffer cuts the distance when it brings digits of which the others hold too few. Those digits need not be new. The seventh oldest buffer repeats digits of the sixth, but they were still scarce, so the distance falls sharply. Once every digit has about its share, further buffers do little. That is the case for freezing an expert only when it differs from the rest.
#
# ## When the bound is vacuous
#
# We have left out the sampling term, because we held the whole stream. A continual learner does not, and the theorem charges for that. An error rate cannot exceed 1, so a bound above 1 is true but **vacuous**: it says nothing.
#
# The VC dimension is defined for two classes. A linear rule with 50 weights has $d = 50$. Our ten-class rules are richer, so that value flatters the bound.

# %%
def sampling_term(d, m, delta=0.05):
    return 4 * math.sqrt((2 * d * math.log(2 * m) + math.log(2 / delta)) / m)


m = len(stored[-1][1])  # every image in every buffer
print(f"With m' = {m:,} and d = 50, the sampling term is {sampling_term(50, m):.2f}")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
sizes = [10 ** (n / 4) for n in range(8, 33)]
width = 2 * learner.settings.features + 1  # its own features, and the borrowed ones
fig, ax = subplots()
for d, name, style in (
    (50, "this chapter", "-"),
    (width, "one expert's last layer", "--"),
):
    values = [sampling_term(d, size) for size in sizes]
    ax.loglog(sizes, values, style, label=f"d = {d}: {name}")
ax.axhspan(1, 100, color="#EEEEEE", zorder=0)
ax.text(6e7, 1.25, "vacuous", ha="right")
ax.plot(m, sampling_term(50, m), "o", color="#6655CC", label="our buffers")
ax.set(xlabel="sample size m′", ylabel="sampling term", ylim=(0.01, 50))
ax.legend(loc="lower left")
show(
    fig,
    alt="The sampling term against sample size, on log axes. It stays above 1 until "
    "well past ten thousand images, and far longer for a larger classifier.",
)
with claim("the sampling term alone makes the bound vacuous"):
    assert sampling_term(50, m) > 1

# %% [markdown]
# This term alone exceeds 1, even for our toy classifier. For the last layer of one expert it needs some hundreds of thousands of images to fall below 1, which is more than all of MNIST. Such bounds name what matters, and do not predict a number.
#
# ## What the theorem assumes
#
# **One classifier, trained on all the buffers.** SEDEM is not that. Its buffers are thrown away, its experts are trained apart, and a selector chooses between them. Under Assumption 1 we would expect the first term to be small. We can measure it for the real SEDEM, with and without its selector.

# %%
with torch.no_grad():
    own = [learner.logits(x, j).argmax(dim=1) != y for j, (x, y) in enumerate(buffers)]
routed = [learner.predict(x) != y for x, y in buffers]
for name, wrong in {"its own expert": own, "the selector's choice": routed}.items():
    print(f"Error on the buffers, asking {name}: {torch.cat(wrong).float().mean():.3f}")


# %% [markdown]
# Both are errors on images that SEDEM has stored. The second depends on the selector of [chapter 9](09_selector.ipynb), for which the theorem has no term.
#
# **A fixed hypothesis space.** Each new expert enlarges $\mathcal{H}$. That can raise both $d$ and the distance, so more experts need not make the bound smaller.
#
# **Independent samples.** Bounds of this kind need $\mathcal{R}_{\mathbb{P}_i}$ to be a random sample of the past stream. The learner no longer has one, so it cannot compute the bound for itself.
#
# **Nothing about the rule.** Neither β, the novelty score nor the mask appears in (S12). It holds for any buffers, those of plain replay included. That disagreement gives diverse buffers is the paper's remark, and no part of the theorem.
#
# ## Summary
#
# - The error on the stream is bounded by the error on the buffers, a distance between the two (S10), a sampling term and the best joint error (S12).
# - On our small case, diverse buffers shrink the distance and the error together.
# - With its sampling term the bound is vacuous at these sizes, and it treats SEDEM as one classifier. It motivates the design, and does not guarantee an accuracy.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** A classifier is perfect on its buffers. What is its error on the stream?
#
# <details class="choice"><summary>Near zero, since it has learnt the classes.</summary>
#
# **No.** With one buffer it was 0.8.
#
# </details>
# <details class="choice"><summary>At most the sampling term.</summary>
#
# **No.** That is only one of four terms.
#
# </details>
# <details class="choice"><summary>That depends on the distance.</summary>
#
# **Right.** Much can hide where the buffers have no images.
#
# </details>

# %% [markdown]
# **Question 2.** Which extra buffer shrinks the distance most?
#
# <details class="choice"><summary>Any: more is always better.</summary>
#
# **No.** One whose digits already have their share does little.
#
# </details>
# <details class="choice"><summary>The one with the lowest error.</summary>
#
# **No.** The distance ignores labels.
#
# </details>
# <details class="choice"><summary>One with digits that are scarce.</summary>
#
# **Right.** It closes a region where classifiers could differ unseen.
#
# </details>

# %% [markdown]
# **Question 3.** The bound comes to more than 1. What follows?
#
# <details class="choice"><summary>The theorem is false.</summary>
#
# **No.** A loose bound is still true.
#
# </details>
# <details class="choice"><summary>Nothing at all.</summary>
#
# **Right.** It is vacuous: every error rate is at most 1.
#
# </details>
# <details class="choice"><summary>SEDEM must fail here.</summary>
#
# **No.** An upper bound cannot show that an error is large.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Compute (S10) exactly for a finite $\mathcal{H}$. `here` and `there` hold the answers on two samples, with a row for each classifier and a column for each image. The samples may differ in size.
#
# <details><summary>Hint</summary>
#
# `votes[:, None] != votes[None]` compares all pairs. A distance is the same in both directions.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_distance(exact_distance):
    seed = torch.Generator().manual_seed(0)
    hint = "Take the largest absolute gap over all pairs."
    for k in (2, 3, 5, 5, 8, 8):
        here, there = torch.randint(3, (k, 24), generator=seed).split([11, 13], dim=1)
        a, b = (
            torch.cdist(v.float(), v.float(), p=0) / v.shape[1] for v in (here, there)
        )
        for samples in ((here, there), (there, here)):
            got = attempt(exact_distance, *samples)
            expect(got, (a - b).abs().max(), "The distance", hint=hint)


# %% tags=["blank"]
def exact_distance(here, there):
    raise NotImplementedError  # replace this line


check_distance(exact_distance)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def exact_distance(here, there):
#     a, b = ((v[:, None] != v[None]).float().mean(dim=2) for v in (here, there))
#     return (b - a).max()
#
#
# check_distance(exact_distance)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def exact_distance(here, there):
#     a, b = ((v[:, None] != v[None]).float().mean(dim=2) for v in (here, there))
#     return (b - a).abs().max()
#
#
# check_distance(exact_distance)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** There are only two images, A and B. The buffers hold only A, and the stream is half A and half B. $\mathcal{H}$ has two classifiers: $h^\star$ is always right, and $h$ is wrong on B alone. Work out (10.1), and then (S12) with the distance of (S10) and a huge $m'$.
#
# <details><summary>Answer</summary>
#
# The error of $h$ on the stream is ½. Its error on the buffers is 0, the joint error is 0, and the distance is ½. So (10.1) holds with equality. With the factor ½, and a vanishing sampling term, (S12) would say that ½ ≤ ¼.
#
# </details>
#
# **Exercise 3.** Draw as many images as there are in four buffers, uniformly from the stream, as a reservoir would. What do you expect `distance` to give? What does that say about the novelty selection of [chapter 8](08_keep_and_reuse.ipynb)?
#
# <details><summary>Answer</summary>
#
# A small value, since the two distributions differ only by sampling noise. For this term a uniform sample is hard to beat, and keeping the most novel images distorts it. The theorem alone does not favour SEDEM over replay; what SEDEM adds is more buffers' worth of images, without storing them.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Ben-David and others (2010)](../book/reference/bibliography.md#building-blocks) is the source of the distance, in the theory of domain adaptation.
# - [Ye and Bors (2023)](../book/reference/bibliography.md#the-two-papers) state Theorem 1 in their §4.
