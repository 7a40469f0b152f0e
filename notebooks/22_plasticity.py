# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 22. Losing the ability to learn
#
# This book has worried about keeping the old. Suppose that we stop caring, and let a network forget
# all that it likes. We ask only that it learn each new task. Can it go on doing that for ever?
#
# **You will be able to** tell a network that has stopped learning from one that forgets, and cure it in two ways.
#
# **You need** [chapter 1](01_forgetting.ipynb), and Eq. (21.1) of [chapter 21](21_real_time.ipynb). New words are in the [glossary](../book/reference/glossary.md).
#
# We need many tasks that are all equally hard. So we shrink the digits to 14×14, and give each task
# its own random order of the pixels. A dense network has no idea which pixels are neighbours, so to
# it no order is harder than another. A task lasts for 80 batches of 25, and its score is the share of
# them that were answered rightly on arrival, before they were learnt.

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
import pandas as pd
import torch
import torch.nn.functional as F
from IPython.display import Markdown, display
from torch import nn

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import show, slider, subplots, use_style
from tfcl_lite.results.report import markdown

use_style()
data = tfcl.load("mnist-5k")  # the networks are too small to gain from a GPU
digits = F.avg_pool2d(data.x_train / 255, 2).flatten(1)  # (4000, 196)
WIDTH, TASKS = 32, 80


def new_network():
    return nn.Sequential(
        nn.Linear(196, WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, 10),
    )


class Plain:
    def __init__(self, rate=0.01):
        self.rate, self.steps, self.frozen = rate, 0, []
        self.start()

    def start(self):
        self.network = new_network()
        self.optimiser = torch.optim.Adam(
            self.network.parameters(), self.rate, fused=True
        )

    def observe(self, x, y):
        """Answer, and then learn. Returns the share of the answers that were right."""
        logits = self.network(x)
        self.optimiser.zero_grad()
        F.cross_entropy(logits, y).backward()
        self.optimiser.step()
        self.steps += 1
        return (logits.argmax(dim=1) == y).float().mean().item()


# %%
@torch.no_grad()
def examine(network, x):
    """How often each hidden unit fires, and the size of a first-layer weight."""
    firing = torch.stack([(network[:end](x) > 0).float().mean(dim=0) for end in (2, 4)])
    return {"firing": firing, "size": network[0].weight.abs().mean().item()}  # (2, 32)


def live(kind, seed=0, **settings):
    """A new learner, and its history over the tasks. It is not told where one ends."""
    torch.manual_seed(seed)
    generator = torch.Generator().manual_seed(seed)
    learner, history = kind(**settings), []
    for _ in range(TASKS):
        x = digits[:, torch.randperm(196, generator=generator)]
        batches = torch.randperm(4000, generator=generator)[:2000].split(25)
        right = [learner.observe(x[rows], data.y_train[rows]) for rows in batches]
        accuracy = 100 * sum(right) / len(right)
        history.append({"accuracy": accuracy} | examine(learner.network, x))
    return learner, pd.DataFrame(history, index=range(1, TASKS + 1))


runs = {"plain": live(Plain)}


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
def early(name):
    return runs[name][1].accuracy[:5].mean()


def late(name):
    return runs[name][1].accuracy[-20:].mean()


def dead(name):
    """The number of dead hidden units at the end of each task."""
    return runs[name][1].firing.map(lambda firing: int((firing == 0).sum()))


def draw_runs(names, alt):
    fig, ax = subplots(figsize=(6.4, 3.2))
    for name, style in zip(names, ("-", "--", "-."), strict=False):
        ax.plot(runs[name][1].accuracy, style, label=name)
    best = max(runs[name][1].accuracy.max() for name in names)
    ax.set(
        xlabel="task", ylabel="right on arrival (%)", ylim=(0, 100 if best > 80 else 80)
    )
    if len(names) > 1:
        fig.legend(loc="outside lower center", ncols=3)
    show(fig, alt=alt)


draw_runs(
    ["plain"],
    "A network's accuracy on each of 80 equally hard tasks. It starts above 60%, and sinks far "
    "below that within forty tasks.",
)
with claim("the last tasks are learnt far worse than the first"):
    assert early("plain") > 55 and late("plain") < early("plain") - 10
display(
    Markdown(
        f"It gets **{early('plain'):.0f}%** on the first five tasks, and **{late('plain'):.0f}%** on the last twenty."
    )
)

# %% [markdown]
# This is not forgetting, for we never ask about an old task. The experienced network learns a *new* task
# worse than a network that has never been trained. It has lost its **plasticity**.
#
# ## What has gone wrong inside
#
# A hidden unit puts out $h = \max(0, \mathbf{w}^\top \mathbf{x} + b)$. Its weights get the gradient
#
# $$
# \frac{\partial \ell}{\partial \mathbf{w}} = \frac{\partial \ell}{\partial h}\, [h > 0]\ \mathbf{x}, \tag{22.1}
# $$
#
# where the bracket is 1 if the unit fires and 0 if not. A unit that fires on no image is **dead**. It gets
# no gradient, so it cannot find its own way back.

# %%
learner, history = runs["plain"]
x, network = digits[:500], learner.network
h = network[:2](x)  # the first hidden layer: (500, 32)
loss = F.cross_entropy(network[2:](h), data.y_train[:500])
by_h, by_w = torch.autograd.grad(loss, [h, network[0].weight])

silent = (h == 0).all(dim=0)
with claim("Eq. (22.1) is the gradient"):
    assert torch.allclose((by_h * (h > 0)).T @ x, by_w, atol=1e-5)  # (32, 196)
with claim("some units are dead, and get no gradient"):
    assert silent.any() and (by_w[silent] == 0).all()


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw_units(task):
    fig, axes = subplots(2, 1, figsize=(6.4, 3.2), sharex=True)
    for layer, (ax, firing) in enumerate(zip(axes, history.firing[task], strict=True)):
        ax.bar(range(WIDTH), 100 * firing.numpy())
        gone = (firing == 0).nonzero().flatten().tolist()
        ax.plot(gone, [8] * len(gone), "x", color="#D55E00")
        ax.set(ylim=(0, 100), xlim=(-1, WIDTH), ylabel=f"layer {layer + 1}\nfires (%)")
    ax.set_xlabel("hidden unit (× is dead)")
    size = history["size"][task]
    return (
        fig,
        f"{dead('plain')[task]} of {2 * WIDTH} are dead. A first-layer weight is about {size:.2f}.",
    )


slider(
    draw_units,
    controls={
        "after task": [t for t in (1, 2, 5, 10, 20, 40, 60) if t < TASKS] + [TASKS]
    },
    alt="How often each of 64 hidden units fires. After one task most are in use. After eighty, "
    "many more are dead.",
)
with claim("the dead units add up, and the weights grow"):
    assert dead("plain")[1] + 3 < dead("plain")[-20:].mean() and dead("plain")[1] < 20
    assert history["size"][TASKS] > 4 * history["size"][1]


# %% [markdown]
# When the task changes, every answer is suddenly wrong, and a quick way to lower the loss is to silence
# the units that are voting so confidently. Some are pushed so far that they stop firing altogether. Over many
# changes the dead add up, and the network that is left is narrower.
#
# The caption shows a second symptom: the weights keep growing. Adam's steps stay about the same size, so each
# step changes the network less than it used to. A new network had small weights and live units, and
# we gave it those gifts only once. Both cures go on giving them.
#
# ## First cure: shrink and perturb
#
# Every so often, move all the weights $\theta$ a small share $\alpha$ of the way to those of a newly made
# network, $\theta_{\text{new}}$ (Ash and Adams, 2020):
#
# $$
# \theta \leftarrow (1 - \alpha)\, \theta + \alpha\, \theta_{\text{new}}. \tag{22.2}
# $$
#
# The first term shrinks, so weights cannot grow for ever, and a dead unit drifts back towards zero. The second
# perturbs, which can tip it into firing. What the task needs is put back by the gradient, and the rest fades.

# %%
class ShrinkAndPerturb(Plain):
    def observe(self, x, y):
        right = super().observe(x, y)
        if self.steps % 10 == 0:
            pairs = zip(
                self.network.parameters(), new_network().parameters(), strict=True
            )
            for weight, new in pairs:
                weight.data.lerp_(new.data, 0.05)  # Eq. (22.2)
        return right


runs["shrink and perturb"] = live(ShrinkAndPerturb)


# %% [markdown]
# ## Second cure: replace the idle units
#
# That disturbs every weight, the useful ones too. **Continual backprop** (Dohare and others, 2024) disturbs
# only those that will not be missed. A unit matters if it fires and the next layer listens. So its
# **utility** is a running average, at the rate $\rho$, of its mean output times its outgoing weights:
#
# $$
# u_i \leftarrow (1 - \rho)\, u_i + \rho\ \bar h_i \sum_k |W^{\text{out}}_{ki}|. \tag{22.3}
# $$
#
# Now and then, the unit of least utility in each layer gets new random incoming weights. Its outgoing weights
# are set to zero, so that it says nothing until it has learnt something. That also makes its utility zero, so
# a young unit is spared for a while, or it would be replaced again at once.

# %%
class ContinualBackprop(Plain):
    def start(self):
        super().start()
        self.utility, self.age = torch.zeros(2, 2, WIDTH)  # each is (layers, units)

    def observe(self, x, y):
        right = super().observe(x, y)
        if self.steps % 10 == 0:
            self.age += 10
            for layer in (0, 1):
                self.renew(layer, x)
        return right

    @torch.no_grad()
    def renew(self, layer, x):
        into, out = self.network[2 * layer], self.network[2 * layer + 2]
        h = self.network[: 2 * layer + 2](x)  # (25, 32)
        utility, age = self.utility[layer], self.age[layer]
        utility.lerp_(h.mean(dim=0) * out.weight.abs().sum(dim=0), 0.5)  # Eq. (22.3)
        if (age >= 100).any():
            i = utility.masked_fill(age < 100, torch.inf).argmin()
            into.weight[i].uniform_(-1, 1).div_(
                into.in_features**0.5
            )  # as nn.Linear starts
            into.bias[i] = out.weight[:, i] = utility[i] = age[i] = 0


runs["continual backprop"] = live(ContinualBackprop)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
draw_runs(
    ["plain", "shrink and perturb", "continual backprop"],
    "The plain network declines. Shrink and perturb holds its first accuracy to the last task, and "
    "continual backprop holds most of it.",
)
with claim("both cures check the slide, and shrinking does better"):
    assert late("shrink and perturb") > early("plain") - 3
    assert late("shrink and perturb") > late("continual backprop") > late("plain") + 7
    for name in ("shrink and perturb", "continual backprop"):
        assert dead(name)[-20:].mean() < 12
with claim("only shrinking restrains the weights"):
    sizes = {name: history["size"][TASKS] for name, (_, history) in runs.items()}
    assert sizes["continual backprop"] > 1.5 * sizes["shrink and perturb"]


# %% [markdown]
# Both check the slide, and leave few units dead. Shrinking does better here, perhaps because it also
# restrains the weights of the busy units, which continual backprop leaves alone. One small network and
# one seed cannot rank the two in general.
#
# > **Departure from the papers.** Ash and Adams shrink and perturb when a new set of data arrives. We have no
# > boundaries, so we do it by the clock. The released continual backprop measures utility at every step, and
# > also mends the next layer's bias and the optimiser's state when it replaces a unit. Ours does none of those.
#
# Notice what the cures have in common: both **erase**. They keep a network able to learn by making it
# forget. The regularisers of [chapter 18](18_regularisation.ipynb) pull the other way, and hold old weights
# in place. In a network of fixed size, we must choose how much of each to have.
#
# ## Is a learner that grows immune?
#
# TFDSViT and SEDEM hope to escape that choice. An old expert is frozen, so it cannot forget, and a new one
# starts from new weights. Here is that idea at its barest. It adds an expert when its accuracy collapses.
# We run it twice: free to grow, and with room for only ten experts.

# %%
class Growing(Plain):
    def __init__(self, most=1000):
        super().__init__()
        self.most, self.usual = most, 0.0

    def observe(self, x, y):
        right = super().observe(x, y)
        if (
            self.usual > 0.6
            and right < self.usual / 2
            and len(self.frozen) + 1 < self.most
        ):
            self.frozen.append(self.network)
            self.start()
            self.usual = 0.0
        self.usual += 0.1 * (right - self.usual)
        return right


runs["growing"] = live(Growing)
runs["growing, up to ten"] = live(Growing, most=10)
runs["plain, smaller steps"] = live(Plain, rate=0.003)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure and the table
draw_runs(
    ["plain", "growing", "growing, up to ten"],
    "A learner that adds an expert for each task keeps its first accuracy. Limited to ten experts, "
    "it declines as the plain network does, ten tasks later.",
)
lines = []
for name, (trained, _) in runs.items():
    each = sum(w.numel() for w in trained.network.parameters())
    weights = (1 + len(trained.frozen)) * each
    scores = f"{early(name):.0f}", f"{late(name):.0f}", f"{dead(name)[TASKS]}"
    lines.append([name, *scores, f"{weights:,}"])
headings = [
    "One run each",
    "First 5 tasks (%)",
    "Last 20 (%)",
    f"Dead, of {2 * WIDTH}",
    "Weights kept",
]
display(Markdown(markdown(headings, lines, "--:")))
with claim("an expert for each task keeps the first accuracy, and no more"):
    assert 78 <= len(runs["growing"][0].frozen) + 1 <= 83
    assert abs(late("growing") - early("growing")) < 4
    assert late("growing, up to ten") < late("growing") - 8
    assert late("shrink and perturb") > late("growing")
with claim("smaller steps kill fewer units, and the accuracy still sinks"):
    assert late("plain, smaller steps") < early("plain, smaller steps") - 6
    assert dead("plain, smaller steps")[-20:].mean() < dead("plain")[-20:].mean() - 5


# %% [markdown]
# It is immune for as long as it can grow, and it pays three times.
#
# - **In memory.** It keeps about eighty times the weights, and the bill rises with every task. Cap it, and
#   the last expert is an ordinary network, which ages like any other.
# - **In experience.** Every expert starts from nothing, so the eightieth task is learnt no better than the
#   first. The shrunken network, which keeps a little of its past, does better. Borrowing from frozen experts, as in
#   chapters [5](05_protect_and_borrow.ipynb) and [8](08_keep_and_reuse.ipynb), is meant to mend that.
# - **In decisions.** The frozen experts still hold the old tasks, which neither cure tries to do. But to use
#   them, it would need a selector that picks one of eighty.
#
# The table's last row tries the obvious excuse, that our learning rate was too high. Smaller steps kill far fewer
# units, and the accuracy still sinks. So dead units are the easiest symptom to see, and not the whole disease.
#
# ## Summary
#
# - A network that meets many tasks in turn can get worse at learning new ones. That is not forgetting, and only
#   a long stream shows it.
# - Its units die and its weights grow.
# - Shrink-and-perturb and continual backprop keep putting new randomness in. Both work by erasing.
# - A learner that grows stays plastic and erases nothing, but only while its memory lasts.
#
# ## Check yourself

# %% [markdown]
# **Question 1.** Which result shows lost plasticity?
#
# <details class="choice"><summary>Task 1's accuracy falls while task 2 is learnt.</summary>
#
# **No.** That is forgetting. It can happen to a network that learns task 2 perfectly.
#
# </details>
# <details class="choice"><summary>A new network learns task 80 better.</summary>
#
# **Right.** The task is the same for both, so only the network's past can be to blame.
#
# </details>
# <details class="choice"><summary>Task 80 scores less than task 1.</summary>
#
# **No.** Not by itself: task 80 might be harder. We had to build tasks that are equally hard.
#
# </details>

# %% [markdown]
# **Question 2.** Why does a dead unit tend to stay dead?
#
# <details class="choice"><summary>Its weights are all zero.</summary>
#
# **No.** They may be large. They give a negative sum on every image.
#
# </details>
# <details class="choice"><summary>It is busy storing an old task.</summary>
#
# **No.** Nothing in the loss protects an old task, or reserves a unit for one.
#
# </details>
# <details class="choice"><summary>Its weights get no gradient.</summary>
#
# **Right.** It fires on no image, so Eq. (22.1) is zero. Only a change in its inputs can wake it.
#
# </details>

# %% [markdown]
# **Question 3.** Does shrink-and-perturb also cure forgetting?
#
# <details class="choice"><summary>Yes, the two problems are one.</summary>
#
# **No.** They are opposites. A frozen network forgets nothing and learns nothing.
#
# </details>
# <details class="choice"><summary>No, it adds to it.</summary>
#
# **Right.** Whatever the present task does not put back fades by 5% every ten steps.
#
# </details>
# <details class="choice"><summary>Yes, since it frees capacity.</summary>
#
# **No.** It frees capacity by erasing what was there.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write `contribution`, the new term of Eq. (22.3), for every unit of a layer. `h` holds the
# units' outputs on a batch, and `out` is the weight matrix of the next layer.
#
# <details><summary>Hint</summary>
#
# Unit $i$'s outgoing weights are column $i$ of `out`. A large negative weight is listened to as much as a positive one.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_contribution(contribution):
    generator = torch.Generator().manual_seed(0)
    for images, units, outputs in ((6, 5, 5), (9, 4, 7)):
        h = torch.randn(images, units, generator=generator).relu()
        out = torch.randn(outputs, units, generator=generator)
        expect(
            contribution(h.clone(), out.clone()),
            (h[:, None] * out).abs().sum(dim=1).mean(dim=0),
            "The list of contributions",
            hint="Average over the images, and add up the sizes of a unit's outgoing weights.",
        )


# %% tags=["blank"]
def contribution(h, out):  # (images, units), (outputs, units) -> (units,)
    raise NotImplementedError  # replace this line


check_contribution(contribution)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def contribution(h, out):
#     return h.mean(dim=0) * out.sum(dim=0).abs()
#
#
# check_contribution(contribution)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def contribution(h, out):
#     return h.mean(dim=0) * out.abs().sum(dim=0)
#
#
# check_contribution(contribution)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Under our shrink-and-perturb, how much of a weight is left after one whole task, if no gradient
# renews it? And after five?
#
# <details><summary>Answer</summary>
#
# A task has 80 steps, so it shrinks eight times, to $0.95^8 \approx 0.66$. After five tasks, 0.13 is left.
#
# </details>
#
# **Exercise 3.** SEDEM trains its shared layers with the first expert, and then freezes them. Would those layers
# lose plasticity on this stream? Would they serve it well?
#
# <details><summary>Answer</summary>
#
# They have none to lose, since they no longer learn. But they were fitted to the first order of the pixels, so every
# later expert must work with features made for another task. A new expert renews only the layers that it owns.
#
# </details>
#
# ## Read next
#
# - Dohare and others (2024) show the loss in large networks and in reinforcement learning, and give continual backprop.
# - Ash and Adams (2020) meet it after a single change of data, and give shrink-and-perturb.
# - Lyle and others (2023) look for its causes beyond dead units.
#
# All are in the [bibliography](../book/reference/bibliography.md).
