# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 8. Keep and reuse
#
# What should a new expert study, and what may it take from the old ones?
#
# **You will be able to** write SEDEM's buffer and mask, and test whether they help.
#
# **You need** [chapter 7](07_disagreement.ipynb). New words are in the [glossary](../book/reference/glossary.md).
#
# Frozen experts cannot forget, so the buffer no longer has to protect the past. Its job is to hold what they do *not* know. An ordinary buffer does that badly. Suppose that the digits 0 and 1 are already learnt, and that a few 2s and 3s begin to turn up among them.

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
from copy import deepcopy

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display
from torch import Tensor, nn

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import show, slider, subplots, task_colour, to_numpy, use_style
from tfcl_lite.plain import sedem
from tfcl_lite.plain.sedem import Config

use_style()
data = tfcl.load("mnist-5k")
stream = tfcl.split_stream(data, seed=0)
images, labels = data.x_train / 255, data.y_train

torch.manual_seed(0)
old = stream.order[stream.tasks == 0]  # the rows of the 0s and 1s
new = stream.order[stream.tasks == 1][:80]  # and of a few 2s and 3s
mixed = torch.cat([old, new])[torch.randperm(len(old) + len(new))]
slots = 60
recent = mixed[-slots:]  # what a first-in, first-out buffer holds at the end

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
import numpy as np
from matplotlib.colors import to_rgb

TINTS = np.array([to_rgb(task_colour(digit // 2)) for digit in range(10)])


def mosaic(x, y, slots, columns):
    """White digits on their task's colour, sorted by label. Empty slots are grey."""
    rows, order = -(-slots // columns), to_numpy(y).argsort(kind="stable")
    ink, tint = to_numpy(x)[order, 0, :, :, None], TINTS[to_numpy(y)[order]]
    tiles = np.full((rows * columns, 28, 28, 3), 0.93)
    tiles[: len(y)] = ink + (1 - ink) * tint[:, None, None]
    tiles = tiles.reshape(rows, columns, 28, 28, 3).swapaxes(1, 2)
    return tiles.reshape(rows * 28, columns * 28, 3).clip(0, 1)


def show_buffer(x, y, title, alt):
    fig, ax = subplots(figsize=(6.4, 2.1))
    ax.imshow(mosaic(x, y, len(y), 15), interpolation="antialiased")
    ax.set_title(f"{title}: {int((y >= 2).sum())} of {len(y)} images are new digits")
    ax.set_axis_off()
    show(fig, alt=alt)


alt = "A buffer of digits, nearly all of them 0 or 1."
show_buffer(images[recent], labels[recent], "Keep the newest", alt)
with claim("the newest images are nearly all known digits"):
    assert (labels[recent] >= 2).float().mean() < 0.25


# %% [markdown]
# Nearly every slot is spent on what is already known. An expert trained here would be a near copy of the frozen ones. SEDEM has two devices for making a new expert count: it **keeps** the images on which the frozen experts do worst, and it **reuses** their features.
#
# ## The novelty score
#
# An image is novel if the frozen experts give its true label a low probability. With $k - 1$ frozen experts and $C$ classes, the score of image $j$ is their mean cross-entropy:
#
# $$
# \mathcal{L}_s(\mathbf{x}_j) = -\frac{1}{k-1} \sum_{d=1}^{k-1} \sum_{t=1}^{C} y_j(t) \log p_j^d(t). \tag{S3}
# $$
#
# Here $y_j$ is the one-hot label, and $p_j^d(t)$ is the probability that expert $d$ gives to class $t$. The inner sum just picks out the true class.

# %% tags=["plain"]
def novelty(frozen_logits: list[Tensor], y: Tensor) -> Tensor:
    losses = [F.cross_entropy(logits, y, reduction="none") for logits in frozen_logits]
    return torch.stack(losses).mean(dim=0)  # N scores, Eq. 3


# %% [markdown]
# ## Selecting the buffer
#
# When a batch overfills the buffer, sort all the images from the highest score down, and keep the first $\lambda$:
#
# $$
# \mathcal{C}_i = \big\{ \mathbf{x}_j \mid \mathcal{L}_s(\mathbf{x}_j) > \mathcal{L}_s(\mathbf{x}_{j+1}),\; j = 1, \dots, \lambda \big\}. \tag{S4}
# $$
#
# $\mathcal{C}_i$ is the buffer at step $i$. As in chapter 7, we borrow the finished model, and a subclass makes it call this notebook's `novelty`.

# %%
class Keeping(sedem.SEDEM):
    @torch.no_grad()
    def remember(self, x, y):
        x, y = torch.cat([self.buffer_x, x]), torch.cat([self.buffer_y, y])
        scores = torch.arange(len(y), device=y.device)  # at first, the newest stay
        if len(self.experts) > 1 and len(y) > self.config.buffer_size:
            scores = novelty(self.logits(x)[:-1], y)
        kept = scores.argsort()[-self.config.buffer_size :]  # (S4)
        self.buffer_x, self.buffer_y = x[kept], y[kept]


# %% [markdown]
# We train one expert on 0s and 1s, freeze it, and offer the opening stream to the next expert's buffer. These experiments need no VAEs, so we save time by not training them.

# %%
quick = {"shape": (1, 28, 28), "classes": 10, "features": 128, "vae_updates": 0}
torch.manual_seed(0)
keeper = Keeping(**quick, buffer_size=slots, check_every=1000)  # so (S1) is not tested
for rows in old.split(10):
    keeper.observe(images[rows], labels[rows])
keeper.grow()  # freezes the expert, and empties the buffer
for rows in mixed.split(10):
    keeper.remember(images[rows], labels[rows])

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
alt = "A buffer of digits, now 2s and 3s."
show_buffer(keeper.buffer_x, keeper.buffer_y, "Keep the most novel", alt)
with claim("the buffer holds the most novel images of all, which are the new digits"):
    best = novelty(keeper.logits(images[mixed])[:-1], labels[mixed]).topk(slots).values
    held = novelty(keeper.logits(keeper.buffer_x)[:-1], keeper.buffer_y)
    assert torch.allclose(held.sort().values, best.sort().values, atol=1e-3)
    assert (keeper.buffer_y >= 2).float().mean() > 0.9


# %% [markdown]
# The same stream and the same slots now hold the new digits. Frozen experts never change, so these are the highest scores of the whole stream. This is the case that the rule is made for: new classes that arrive thinly, among old ones.
#
# > **Departure from the paper.** Line 5 of the paper's Algorithm 1 sorts the other way, which would keep the *least* novel images. We follow (S4) and the text around it. While no expert is frozen, (S3) is undefined, and we drop the oldest image.
#
# ## The knowledge mask
#
# Now for reuse. Each frozen extractor $f_{\omega_j}$ turns an image into $D$ features, and some of them may suit the new task. Concatenating them all would make each classifier wider than the last. Adding them up keeps the width fixed, but treats useful and useless experts alike.
#
# The **Dynamically Expansible Knowledge Mask Mechanism**, DEKMM, learns a weighted sum. Expert $k$ owns a vector $\alpha^k$ with one number for each frozen expert, and a softmax turns it into weights:
#
# $$
# \pi^k[i] = \frac{\exp \alpha^k[i]}{\sum_{j=1}^{k-1} \exp \alpha^k[j]}, \quad i = 1, \dots, k-1. \tag{S5}
# $$
#
# The classifier reads the weighted sum, joined ($\oplus$) to the expert's own features:
#
# $$
# \mathbf{z} = \Big( \sum_{j=1}^{k-1} \pi^k[j]\, f_{\omega_j}(\mathbf{x}) \Big) \oplus f_{\omega_k}(\mathbf{x}). \tag{8.1}
# $$
#
# The mask is trained with the classifier, by the same loss, and is frozen with it. Python counts from 0, so `k` below is the number of frozen experts: the $k - 1$ of (S5).

# %% tags=["plain"]
class Classifier(nn.Module):
    """One linear layer on an expert's features, and on a blend of older experts'."""

    def __init__(self, config: Config, k: int) -> None:
        super().__init__()
        self.mask_logits = nn.Parameter(torch.zeros(k))
        inputs = 2 * config.features if k else config.features
        self.layer = nn.Linear(inputs, config.classes)

    def forward(self, own: Tensor, older: list[Tensor]) -> Tensor:
        if not older:
            return self.layer(own)
        mask = self.mask_logits.softmax(dim=0)  # the knowledge mask, Eq. 5
        borrowed = (mask[:, None, None] * torch.stack(older)).sum(dim=0)  # N×D
        return self.layer(torch.cat([borrowed, own], dim=1))  # N×classes


# %% [markdown]
# > **Departure from the authors' code.** The released script adds the new expert's features to the weighted sum. The paper concatenates them, and so do we.
#
# ## The buffer and the mask over time
#
# A second subclass gives each new expert this notebook's `Classifier`. We play the usual stream, and take a snapshot of the buffer and the mask every 40 batches.

# %%
class KeepingAndReusing(Keeping):
    def grow(self):
        super().grow()
        classifier = Classifier(self.config, k=len(self.experts) - 1)
        self.experts[-1].classifier = classifier.to(self.config.device)
        group = {"params": classifier.parameters(), "lr": self.config.learning_rate}
        self.optimiser.add_param_group(group)


torch.manual_seed(0)
model, snapshots = KeepingAndReusing(**quick), {}
untrained = deepcopy(model.experts[0].extractor)  # for a comparison below
for x, y in stream:
    model.observe(x / 255, y)
    if model.batches in range(16, len(stream), 40):
        mask = model.experts[-1].classifier.mask_logits.softmax(dim=0)
        snapshots[model.batches] = model.buffer_x, model.buffer_y, to_numpy(mask)
print(f"{len(model.experts)} experts; expansions at batches {model.births}")


# %% [markdown]
# Move along the stream. The top shows the whole buffer, and the bottom the current expert's mask. The dashed line marks equal weights, where every mask starts.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw(batch):
    (x, y, mask), k = snapshots[batch], len(model.births)
    fig, (top, ax) = subplots(2, 1, figsize=(6.0, 4.9), height_ratios=(5, 2))
    top.imshow(mosaic(x, y, model.config.buffer_size, 20), interpolation="antialiased")
    top.set_title(f"The buffer of expert {len(mask) + 1}")
    top.set_axis_off()
    ax.bar(range(1, len(mask) + 1), mask, color="#999999")
    if len(mask):
        ax.hlines(1 / len(mask), 0.5, len(mask) + 0.5, "#222222", "--", lw=1.2)
    ax.set(xlim=(0.4, k + 0.6), ylim=(0, 1.05), xticks=range(1, k + 1))
    ax.set(xlabel="frozen expert", ylabel="weight π")
    counts = enumerate(y.bincount().tolist())
    held = ", ".join(f"{n} × “{c}”" for c, n in counts if n)
    return fig, f"In the buffer: {held or 'nothing'}"


slider(
    draw,
    controls={"batches seen": list(snapshots)},
    start={"batches seen": list(snapshots)[len(snapshots) // 2]},
    alt="Thumbnails of the buffer above bars of the mask. The buffer empties at each "
    "expansion and fills with the current digits. The bars stay close to equal.",
)
with claim("the mask stays close to equal weights"):
    for _, _, mask in snapshots.values():
        assert all(abs(weight - 1 / len(mask)) < 0.15 for weight in mask)

# %% [markdown]
# The buffer follows the stream, but the mask hardly leaves its starting point. We look at each in turn.
#
# ## What selection does to class balance
#
# Nothing in (S4) asks for equal classes. And to an expert that has seen neither digit of a pair, which of the two scores higher is an accident of its weights. To see the effect, we offer each task's 800 images to a buffer of 200, judged by the experts that were frozen before the task began.

# %%
size, offered, rarer = 200, range(200, 801, 50), {}
for task in range(1, 5):
    rows = stream.order[stream.tasks == task]
    x, y = images[rows], labels[rows]
    judges = sum(birth < stream.boundaries[task - 1] for birth in model.births)
    scores = novelty(model.logits(x)[: max(judges, 1)], y)
    odd = [(y[scores[:n].argsort()[-size:]] % 2).float().mean() for n in offered]
    newest = [(y[:n][-size:] % 2).float().mean() for n in offered]
    shares = to_numpy([odd, newest])  # 2 policies × lengths
    rarer[task] = 100 * np.minimum(shares, 1 - shares)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(1, 2, figsize=(6.4, 3.1), sharey=True)
for policy, title in enumerate(["Keep the most novel", "Keep the newest"]):
    for task, share in rarer.items():
        name = f"{2 * task} and {2 * task + 1}" if policy else None
        axes[policy].plot(offered, share[policy], color=task_colour(task), label=name)
    axes[policy].set(title=title, xlabel="images offered", ylim=(-1, 52))
axes[0].set_ylabel("rarer digit's share (%)")
fig.legend(loc="outside lower center", ncols=4)
show(
    fig,
    alt="The rarer digit's share of the buffer, for four tasks. Keeping the newest "
    "holds it near one half. Keeping the most novel lets it fall, by an amount "
    "that differs from task to task.",
)
by_novelty, by_age = np.mean([share[:, -1] for share in rarer.values()], axis=0)
display(
    Markdown(
        f"After {offered[-1]} images the rarer digit holds on average **{by_novelty:.0f}%** of "
        f"the novelty buffer, and {min(s[0, -1] for s in rarer.values()):.0f}% in the "
        f"worst task. In a buffer of the newest images it holds **{by_age:.0f}%**."
    )
)
with claim("selecting by novelty skews the buffer more than keeping the newest"):
    assert by_novelty < by_age - 3

# %% [markdown]
# The longer the selection runs, the more it can skew the buffer, though a lucky pair escapes. In a real run the next expansion limits the harm, by emptying the buffer.
#
# ## Does the mask help?
#
# Is the mask broken, or is there nothing to choose between? We start with a case with a known answer. We give a new expert three frozen ones to borrow from. One supplies real features, and two supply noise. Its own features are blank, so it has to borrow.

# %%
rows = stream.order[-200:]  # 8s and 9s
x, y = images[rows], labels[rows]
real = model.experts[0].extractor(x).detach()  # N×D
torch.manual_seed(0)
pupil = Classifier(model.config, k=3)
optimiser = torch.optim.Adam(pupil.parameters(), lr=1e-2)
for _ in range(150):
    older = [torch.randn_like(real), real, torch.randn_like(real)]
    loss = F.cross_entropy(pupil(torch.zeros_like(real), older), y)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

planted = pupil.mask_logits.softmax(dim=0)
print("mask:", to_numpy(planted).round(2))

# %% [markdown]
# The mask moves towards the useful one, so the mechanism works. But in the real run the frozen experts are about equally useful. Their extractors learn at the paper's rate of $10^{-5}$, which barely moves them on so short a stream. Compare the first expert's features with its untrained copy's; a cosine similarity of 1 means no change.

# %%
likeness = F.cosine_similarity(untrained(x), model.experts[0].extractor(x)).mean()
print(f"Cosine similarity, before and after training: {likeness:.4f}")

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Check what the text says
with claim("the mask finds the useful source among noise"):
    assert planted[1] > 1.3 * max(planted[0], planted[2])
with claim("training barely moves an extractor"):
    assert likeness > 0.97

# %% [markdown]
# So what is borrowed here is close to a set of random features. They widen the classifier's input, but carry little knowledge of earlier tasks.
#
# ## Removing each device
#
# An *ablation* removes one part of a method, to see what it contributes. The paper's Table 5 reports gains of about one point from each device. Here are its figures beside our runs of SEDEM as printed, on full MNIST.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results import COMPARISONS, mean, table

ablations = COMPARISONS["ablations mnist"]
cells = {k: cell.with_settings(budget="plain") for k, cell in ablations.cells.items()}
quoted = {"Quoted (%)": ablations.quoted["SEDEM"]}
display(Markdown(table(cells, ["submodels", "cpu_seconds"], quoted)))
with claim("the complete method scores below a reservoir, and below no mask"):
    for simpler in ("SEDEM-reservoir", "SEDEM-B1"):
        assert mean(cells["sedem"]) < mean(cells[simpler])


# %% [markdown]
# The last row is the complete method, and the others carry the paper's names. B1 has no mask. The rest replace (S4): CoPE uses the balanced buffer of [chapter 3](03_replay.ipynb), reservoir uses that chapter's reservoir, and NoRS drops the oldest image. MIR uses a reservoir, and picks half of each minibatch by Eq. (3.3).
#
# We see no gain from either device: the complete method's mean is below those with a plain reservoir and with no mask, by about as much as its own seeds differ. That is a finding about this setting. At an abrupt boundary every arriving image is novel anyway. We also chose β for the complete method alone, and another buffer may need another.
#
# ## Summary
#
# - The buffer keeps the images on which the frozen experts do worst (S3, S4). That finds new classes among old ones, but does not balance them.
# - DEKMM gives a new expert a learnt, weighted sum of the frozen experts' features (S5).
# - On Split MNIST we see no gain from either.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** What is SEDEM's buffer for?
#
# <details class="choice"><summary>Protecting the old classes, as in replay.</summary>
#
# **No.** Freezing does that.
#
# </details>
# <details class="choice"><summary>Keeping a fair sample of the whole stream.</summary>
#
# **No.** It keeps extremes, and can skew the classes.
#
# </details>
# <details class="choice"><summary>Holding what frozen experts get wrong.</summary>
#
# **Right.** That is what a new expert should study.
#
# </details>

# %% [markdown]
# **Question 2.** A long task is already known, but one label in twenty is wrong. What fills the buffer?
#
# <details class="choice"><summary>The mislabelled images.</summary>
#
# **Right.** A high loss cannot tell new from wrong.
#
# </details>
# <details class="choice"><summary>The newest images.</summary>
#
# **No.** (S4) ranks by loss, whatever the age.
#
# </details>
# <details class="choice"><summary>Nothing, since nothing is new.</summary>
#
# **No.** (S4) always keeps the top λ.
#
# </details>

# %% [markdown]
# **Question 3.** Why does the mask stay nearly even on our stream?
#
# <details class="choice"><summary>It gets no gradient.</summary>
#
# **No.** It finds the useful source among noise.
#
# </details>
# <details class="choice"><summary>A softmax forces equal weights.</summary>
#
# **No.** It only makes them sum to one.
#
# </details>
# <details class="choice"><summary>No frozen extractor stands out.</summary>
#
# **Right.** All are still close to random.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Repair the balance. Write a selection that keeps the `each` most novel images *of every class*, or all of a class that has fewer. Return their indices, in any order.
#
# <details><summary>Hint</summary>
#
# Loop over `y.unique()`. Positions within one class's scores are not positions in `scores`.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_balanced(balanced_top):
    seed = torch.Generator().manual_seed(0)
    hint = "Return positions in the whole of `scores`."
    for n, each in ((8, 1), (12, 3), (40, 2), (90, 7)):
        scores = 2 * torch.rand(n, generator=seed)
        y = torch.randint(4, (2, n), generator=seed).prod(dim=0)  # of unequal sizes
        wanted = [i for i in range(n) if (scores[y == y[i]] > scores[i]).sum() < each]
        kept = sorted(int(index) for index in attempt(balanced_top, scores, y, each))
        expect(kept, wanted, f"With each = {each}, the sorted choice", hint=hint)


# %% tags=["blank"]
def balanced_top(scores, y, each):
    raise NotImplementedError  # replace this line


check_balanced(balanced_top)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def balanced_top(scores, y, each):
#     best = [scores[y == c].argsort(descending=True)[:each] for c in y.unique()]
#     return torch.cat(best)
#
#
# check_balanced(balanced_top)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def balanced_top(scores, y, each):
#     order = scores.argsort(descending=True)
#     return torch.cat([order[y[order] == c][:each] for c in y.unique()])
#
#
# check_balanced(balanced_top)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Nine experts are frozen. One knows an image's class and has loss 0; the other eight have loss 8. Compare its score with that of an image which none of them knows. What would you use in place of the mean?
#
# <details><summary>Answer</summary>
#
# About 7.1 against 8. The gap shrinks as experts are added, until accidents of the ignorant experts outweigh it. The minimum over experts gives 0 against 8, and asks the question we care about: does *anyone* know this image?
#
# </details>
#
# **Exercise 3.** What gradient does the second expert's mask receive? Can any expert use its mask to refuse to borrow?
#
# <details><summary>Answer</summary>
#
# None: a softmax over one number is always 1. And the weights always sum to 1, so the mask chooses *whom* to borrow from, never *whether*. To refuse, the classifier must set its weights on the borrowed half to zero.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Aljundi and others (2019)](../book/reference/bibliography.md#baselines-in-the-two-papers), in *Gradient Based Sample Selection*, fill a buffer for variety.
# - [Rusu and others (2016)](https://arxiv.org/abs/1606.04671) also let a new network read frozen ones.
