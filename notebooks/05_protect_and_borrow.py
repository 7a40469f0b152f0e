# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 5. Protect and borrow
#
# How can a model learn new digits without disturbing the old ones, and still profit from what it
# knows?
#
# **You will be able to** write TFDSViT's mask and its borrowing, and test what each is worth.
#
# **You need** [chapter 4](04_expert.ipynb). New words are in the
# [glossary](../book/reference/glossary.md).
#
# Here a submodel learns the digits 0 to 4, and then simply carries on with 5 to 9.
#
# In this chapter *we* decide when a submodel is added, and we score validation images.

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
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import show, slider, subplots, task_colour, to_numpy, use_style
from tfcl_lite.parts.attention import gumbel_softmax, to_patches

use_style()
device = tfcl.resolve_device("auto")  # the GPU, if PyTorch can use one
data = tfcl.load("mnist-5k").validation().to(device)  # x_test: the validation images


# %%
def among(labels, digits):
    return torch.isin(labels, torch.tensor(digits, device=device)).nonzero()[:, 0]


def teach(learner, digits, steps):
    """Train the newest submodel on minibatches of these digits."""
    pool = among(data.y_train, digits)
    for _ in range(steps):
        rows = pool[torch.randint(len(pool), (32,), generator=learner.generator)]
        learner.train_expert({"x": data.x_train[rows], "y": data.y_train[rows]})


@torch.no_grad()
def score(learner, submodel, digits):
    """One submodel's accuracy on these digits, in percent."""
    rows = among(data.y_test, digits)
    answers = learner.logits(data.x_test[rows], submodel).argmax(dim=1)
    return 100 * (answers == data.y_test[rows]).float().mean().item()


OLD, NEW = [0, 1, 2, 3, 4], [5, 6, 7, 8, 9]

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
careless = tfcl.make("tfdsvit", data.spec, seed=0)
curve = [(score(careless, 0, OLD), score(careless, 0, NEW))]
for digits in [OLD] * 5 + [NEW] * 5:
    teach(careless, digits, 8)
    curve.append((score(careless, 0, OLD), score(careless, 0, NEW)))
assert curve[5][0] > 80 and curve[-1][0] < 25

fig, ax = subplots(figsize=(6.4, 2.8))
for task, name in enumerate(["digits 0–4", "digits 5–9"]):
    ax.axvspan(40 * task, 40 * task + 40, color=task_colour(task), alpha=0.12, lw=0)
    heights = [point[task] for point in curve]
    ax.plot(range(0, 81, 8), heights, "os"[task] + "-", c=task_colour(task), label=name)
ax.set(xlabel="updates", ylabel="accuracy (%)", xlim=(0, 80), ylim=(-4, 102))
fig.legend(loc="outside lower center", ncols=2)
show(
    fig,
    alt="Accuracy on digits 0 to 4 rises for 40 updates. When training moves to digits 5 to 9 it holds for a few updates, and then falls to zero as theirs rises.",
)

# %% [markdown]
# A few dozen updates undo everything. Freezing the network would stop the damage, and the learning
# too. A separate network would have to discover strokes and loops all over again.
#
# TFDSViT answers with two mechanisms, together called *dynamic dual attention*. **Sparse attention**
# protects: it gives each submodel its own share of a group's blocks. **Knowledge transfer
# attention** (KTA) borrows: it lets a new submodel read the blocks of older groups without changing
# them.
#
# To have something to inspect, we teach five pairs of digits to five submodels. Each call of
# `grow` freezes the newest submodel and adds another.

# %%
learner = tfcl.make("tfdsvit", data.spec, seed=0)
x, y = data.x_test[:8], data.y_test[:8]
teach(learner, [0, 1], 20)
before = learner.logits(x, 0).detach()
for digits in ([2, 3], [4, 5], [6, 7], [8, 9]):
    learner.grow()
    teach(learner, digits, 20)

assert learner.count_experts() == (3, 5)  # three groups hold the five submodels
submodels = learner.experts  # the package lists submodels, oldest first

# %% [markdown]
# ## Sparse attention
#
# Expert group $k$ has $m = 6$ blocks, with outputs $\mathcal{S}^{k,1}, \dots, \mathcal{S}^{k,m}$. Its
# submodel $t$ has a mask $\mathbf{W}_M^{k,t}$ of $m$ zeros and ones, and sees
#
# $$
# \begin{aligned}
# \mathcal{S}^k(t) = F_{\text{Concat}}\big(&\mathcal{S}^{k,1}\,\mathbf{W}_M^{k,t}[1], \dots, \\
# &\mathcal{S}^{k,m}\,\mathbf{W}_M^{k,t}[m]\big).
# \end{aligned} \tag{T5}
# $$
#
# The mask is not learnt. With $u = 2$ submodels to a group, we give the first the mask
# $(1,1,1,0,0,0)$ and the second $(0,0,0,1,1,1)$. "Sparse" refers to whole blocks: inside a block,
# every patch still attends to every other.
#
# A block that is multiplied by zero has no effect on the loss, so it gets no gradient and stays
# fresh for later. The package goes a step further, and does not compute it at all. To check that
# this is the same thing, we widen the first submodel's MLP to read all six blocks, with arbitrary
# weights for the masked ones.

# %%
patches = to_patches(x / 255, 7)  # (8, 16, 49)


def group_outputs(k):
    """All six blocks of group k, counted from 0: (8, 16, 6, 100)."""
    return torch.cat([s.blocks(patches) for s in submodels[2 * k : 2 * k + 2]], dim=2)


S = group_outputs(0).requires_grad_()
mask = torch.tensor([1, 1, 1, 0, 0, 0], device=device)
masked = S * mask[:, None]  # Eq. T5

layer = submodels[0].mlp[0]
own = layer.weight.view(100, 16, 3, 100)  # (hidden unit, patch, block, embedding)
wide = torch.cat([own, torch.ones_like(own)], dim=2).flatten(1)
logits = submodels[0].classifier(F.relu(masked.flatten(1) @ wide.T + layer.bias))
assert torch.allclose(logits, learner.logits(x, 0), atol=1e-3)

F.cross_entropy(logits, y).backward()
assert S.grad[:, :, :3].any() and not S.grad[:, :, 3:].any()

# %% [markdown]
# A block is thus **free** until its submodel is added, **training** while that submodel is the
# newest, and **frozen** ever after.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
from matplotlib.patches import FancyBboxPatch

LOOKS = {
    "training": {"facecolor": "#FBD9BF", "edgecolor": "#D55E00", "linewidth": 2.4},
    "frozen": {"facecolor": "#D4D4D4", "edgecolor": "#555555"},
    "free": {"facecolor": "white", "edgecolor": "#555555", "linestyle": "--"},
}


def box(ax, centre, size, text, state):
    corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
    ax.add_patch(
        FancyBboxPatch(corner, *size, "round,pad=0,rounding_size=0.06", **LOOKS[state])
    )
    ax.text(*centre, text, ha="center", va="center", size=12)


def draw_blocks(count, u):
    fig, ax = subplots(figsize=(5.6, 2.8))
    ax.set(xlim=(-1.9, 5.6), ylim=(3.6, -0.6))
    ax.set_axis_off()
    newest, share = count - 1, 6 // u
    for group in range(newest // u + 1):
        ax.text(-0.65, group, f"group {group + 1}", ha="right", va="center", size=12)
        for block in range(6):
            owner = group * u + block // share
            state = "frozen" if owner < newest else "training"
            state = "free" if owner > newest else state
            label = "" if state == "free" else str(owner + 1)
            box(ax, (block, group), (0.85, 0.7), label, state)
    for place, state in enumerate(["training", "frozen", "free"]):
        box(ax, (0.5 + 2 * place, 3.2), (1.5, 0.55), state, state)
    mask = [int(block // share == newest % u) for block in range(6)]
    return fig, (
        f"Each block shows the number of its submodel. Submodel {count} has the mask {mask}, "
        f"and can borrow from {6 * (newest // u)} blocks of older groups."
    )


slider(
    draw_blocks,
    controls={"submodels": range(1, 7), "submodels per group, u": [2, 3, 6]},
    start={"submodels": 5},
    alt="Rows of six blocks, one row per group. As submodels are added, blocks go from free to training to frozen, and a new row starts when one is used up.",
)

# %% [markdown]
# Protection of this kind is exact. Four more submodels have been trained since the first, and its
# outputs have not moved.

# %%
assert torch.allclose(learner.logits(x, 0), before, atol=1e-6)

# %% [markdown]
# > **Departure from the released code.** The authors' scripts seem to keep training the weights that
# > a group's submodels share. We freeze everything that an earlier submodel uses.
#
# ## Which weights need protecting?
#
# Freezing does two things at once: it saves the old blocks, and it saves the old MLP and
# sub-classifier. We can separate them by giving the second submodel an MLP of its own, but letting
# it go on training the *first* submodel's blocks.

# %%
sharing = tfcl.make("tfdsvit", data.spec, seed=0)
teach(sharing, OLD, 40)
at_first = score(sharing, 0, OLD)
sharing.grow()
first, second = sharing.experts
second.blocks = first.blocks.requires_grad_(True)  # undo the blocks' protection
sharing.optimiser = torch.optim.Adam(second.parameters(), lr=5e-4, fused=True)
teach(sharing, NEW, 40)
afterwards = score(sharing, 0, OLD)
assert afterwards > at_first - 10

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
display(
    Markdown(f"""
| What goes on training | Digits 0–4, before | After learning 5–9 |
|---|--:|--:|
| Blocks, MLP and sub-classifier | {curve[5][0]:.0f}% | {curve[-1][0]:.0f}% |
| Blocks only | {at_first:.0f}% | {afterwards:.0f}% |
""")
)


# %% [markdown]
# The second row always asks the first submodel, so it is a diagnostic. In this one short run, a
# separate MLP and sub-classifier do nearly all the protecting. The mask turns "little harm so far"
# into a guarantee, however long the training goes on.
#
# ## Weighing the old blocks
#
# Now for borrowing. The $k - 1$ older groups have $K = m(k-1)$ frozen blocks, and some may suit the
# new digits better than others. The new submodel keeps a trainable vector $\mathbf{W}_A^{k,t}$ with
# one *preference* per old block, and turns it into weights by a *Gumbel-softmax*:
#
# $$
# \widehat{\mathbf{W}}_A^{k,t}[j] =
# \frac{e^{(\log \mathbf{W}_A^{k,t}[j] + g_j)/T}}
# {\sum_{i=1}^{K} e^{(\log \mathbf{W}_A^{k,t}[i] + g_i)/T}}. \tag{T6}
# $$
#
# This is a softmax with two additions. Each $g_j = -\log(-\log U_j)$, with $U_j$ uniform between
# 0 and 1, is fresh noise, so that every block is tried from time to time. The *temperature* $T$
# sets how much the winner takes. The paper uses $T = 0.5$.

# %%
def block_weights(log_W, T, generator):
    g = -(-torch.rand(log_W.shape, generator=generator).log()).log()
    return ((log_W + g.to(log_W.device)) / T).softmax(dim=-1)  # Eq. T6


def seeded(seed):
    return torch.Generator().manual_seed(seed)


newest = submodels[4]
log_W = newest.transfer_logits  # (12,): two older groups of six blocks each
W_hat = block_weights(log_W, 0.5, seeded(0))
assert torch.allclose(W_hat, gumbel_softmax(log_W, 0.5, seeded(0)), atol=1e-6)

# %% [markdown]
# > **Departure from the paper.** We train $\log \mathbf{W}_A$ itself, since a trained $\mathbf{W}_A$
# > could turn negative. At test time, where the paper is silent, we leave out the noise.
#
# The slider uses six made-up preferences, with block 3 the favourite. On the left, each row is one
# update's weights. The noise is the same at every temperature.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
liking = torch.tensor([0.0, 0.5, 1.5, -0.5, 1.0, -1.0])


def draw_weights(T):
    fig, (left, right) = subplots(1, 2, figsize=(6.4, 2.9))
    draws = block_weights(liking.expand(60, 6), T, seeded(0))
    left.imshow(draws, cmap="Purples", vmin=0, vmax=1, aspect="auto")
    left.set(title="training: darker is heavier", ylabel="60 updates", yticks=[])
    right.bar(range(6), gumbel_softmax(liking, T), color="#6655CC")
    right.set(title="testing: no noise", ylabel="weight", ylim=(0, 1))
    for ax in (left, right):
        ax.set(xlabel="old block", xticks=range(6), xticklabels=range(1, 7))
    wins = draws.argmax(dim=1).bincount(minlength=6)
    assert wins.argmax() == 2
    return fig, (
        f"A row's heaviest block has a weight of {draws.amax(1).mean():.2f} on average. "
        f"It is block 3 in {wins[2]} of these 60 rows."
    )


slider(
    draw_weights,
    controls={"temperature T": [0.05, 0.1, 0.25, 0.5, 1, 2, 5]},
    start={"temperature T": 0.5},
    alt="Weights of six blocks in sixty training updates, and at test time. At low temperature one block takes nearly everything; at high temperature all are nearly equal.",
)

# %% [markdown]
# When it is cold, each update uses one block, drawn at random with a bias towards the favourite.
# When it is hot, every update uses all of them about equally. In between, the choice is fairly
# sharp and gradients can still reach the preferences.
#
# ## Adding up the old groups
#
# Each old block's output is scaled by its weight,
#
# $$
# \begin{aligned}
# \widehat{\mathcal{S}}^{1,1} &= \mathcal{S}^{1,1}\,\widehat{\mathbf{W}}_A^{k,t}[1], \quad \dots, \\
# \widehat{\mathcal{S}}^{k-1,m} &= \mathcal{S}^{k-1,m}\,\widehat{\mathbf{W}}_A^{k,t}[m(k-1)],
# \end{aligned} \tag{T7}
# $$
#
# and the blocks of each old group $i < k$ are laid side by side:
#
# $$
# \widehat{\mathcal{S}}^{i} = F_{\text{Concat}}\big(\widehat{\mathcal{S}}^{i,1}, \dots, \widehat{\mathcal{S}}^{i,m}\big). \tag{T8}
# $$
#
# The groups are then *added*, $\widehat{\mathcal{S}} = \sum_{i<k} \widehat{\mathcal{S}}^i$. So the
# borrowed features have the width of one group, however many there are.

# %%
old = torch.stack([group_outputs(0), group_outputs(1)])  # (2, 8, 16, 6, 100)
weighted = old * W_hat.view(2, 1, 1, 6, 1)  # Eq. T7
side_by_side = weighted.flatten(3)  # (2, 8, 16, 600), Eq. T8
S_hat = side_by_side.sum(dim=0)  # (8, 16, 600)
assert torch.allclose(
    S_hat, learner.borrow(x / 255, 4, W_hat, None).flatten(2), atol=1e-4
)

# %% [markdown]
# ## Prediction and loss
#
# For an image $\mathbf{x}_c$, the submodel reads its own blocks and the borrowed ones together:
#
# $$
# \hat p_c = F_C^{k,t}\Big(F_{\text{MLP}}^{k,t}\big(F_{\text{Concat}}(\mathcal{S}_c^k(t), \widehat{\mathcal{S}}_c)\big)\Big). \tag{T9}
# $$
#
# It learns by cross-entropy over the buffer $\mathcal{M}_e$ of the images stored when batch $e$
# arrives. As in the paper, $c$ now counts images and $j$ counts the $C$ classes. The label $y_c$ is
# one-hot:
#
# $$
# \mathcal{L}_{CE} = -\frac{1}{|\mathcal{M}_e|} \sum_{c=1}^{|\mathcal{M}_e|} \sum_{j=1}^{C} y_c[j] \log \hat p_c[j]. \tag{T10}
# $$

# %%
S_own = newest.blocks(patches).flatten(2)  # (8, 16, 300)
both = torch.cat([S_own, S_hat], dim=2)  # (8, 16, 900)
logits = newest.classifier(newest.mlp(both.flatten(1)))  # (8, 10), Eq. T9
loss = -(F.one_hot(y, 10) * logits.log_softmax(dim=1)).sum(dim=1).mean()  # Eq. T10

package = learner.forward(x / 255, 4, generator=seeded(0))  # with the same noise
assert torch.allclose(logits, package, atol=1e-3)
assert torch.allclose(loss, F.cross_entropy(package, y), atol=1e-3)

learner.zero_grad()
loss.backward()
moved = [name for name, w in submodels.named_parameters() if w.grad is not None]
assert all(name.startswith("4.") for name in moved)
print("Gradients reach:", *sorted({name.split(".")[1] for name in moved}), sep="\n  ")


# %% [markdown]
# All of those belong to the newest submodel. No gradient flows back to the frozen ones.
#
# > **Departure from the paper.** Eq. T10 is printed without its minus sign, which we restore. We
# > estimate it on minibatches.
#
# ## Does borrowing help?
#
# A group learns the digits 0 to 5, and then a new submodel learns 6 to 9. If KTA transfers knowledge,
# the newcomer should learn faster with it than without. But KTA also triples the width of the MLP's
# input, and a wider network might learn faster anyway. So we need a third newcomer, which borrows
# from a group that was *never trained*.

# %%
def newcomer(arm, seed):
    learner = tfcl.make("tfdsvit", data.spec, seed, {"transfer": arm != "nothing"})
    for digits in ([0, 1, 2], [3, 4, 5]):
        if arm == "a trained group":
            teach(learner, digits, 30)
        learner.generator.manual_seed(100 * seed + digits[-1])  # alike in every arm
        learner.grow()
    accuracies = []
    for _ in range(4):
        teach(learner, [6, 7, 8, 9], 8)
        accuracies.append(score(learner, 2, [6, 7, 8, 9]))
    return accuracies


arms = ["a trained group", "an untrained group", "nothing"]
curves = torch.tensor([[newcomer(arm, seed) for seed in range(3)] for arm in arms])
final = curves[:, :, -1]  # (arm, seed)
assert final[0].mean() < final[1:].mean() + 6  # no clear gain from the training

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.2))
steps = torch.tensor([8.0, 16, 24, 32])
for index, arm in enumerate(arms):
    places, look = steps + 0.5 * (index - 1), {"color": f"C{index}"}
    ax.plot(
        places, curves[index].mean(dim=0), ["-", "--", ":"][index], label=arm, **look
    )
    ax.plot(places, curves[index].T, "os^"[index], markersize=4, alpha=0.6, **look)
ax.set(xlabel="updates", ylabel="accuracy on digits 6–9 (%)", xticks=steps)
ax.legend(title="borrowing from", loc="lower right")
show(
    fig,
    alt="Learning curves when borrowing from a trained group, an untrained one or nothing, with a dot for each seed. The three curves end together.",
)

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Code for the text below
said = [f"{row.mean():.1f} ± {row.std():.1f}%" for row in final]
learnt = to_numpy(gumbel_softmax(log_W, 0.5))
assert learnt.max() < 1.2 * learnt.min()
display(
    Markdown(f"""
After 32 updates the accuracy is {said[0]} with a trained group, {said[1]} with an untrained one
and {said[2]} with none (mean ± standard deviation, three seeds). KTA has also chosen very little. In our
five-submodel learner, the twelve test-time weights all lie between {learnt.min():.3f} and
{learnt.max():.3f}, and equal weights would be {1 / 12:.3f}.
""")
)

# %% [markdown]
# We see no clear gain, and three seeds could not resolve a small one. The old blocks had only thirty
# updates, so they are not far from random. And Adam moves a preference by about 0.0005 an update,
# which is tiny beside the Gumbel noise. The authors train far longer, and this says nothing against a
# gain there. Here is TFDSViT as printed on full MNIST, with and without KTA.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results import Cell, mean, table

whole = Cell("tfdsvit", "mnist", {"budget": "plain"})
cells = {"With KTA": whole, "Without": whole.with_settings(transfer=False)}
display(Markdown(table(cells)))
assert abs(mean(cells["With KTA"]) - mean(cells["Without"])) < 0.5


# %% [markdown]
# The accuracies lie within half a point, and KTA costs memory and time.
#
# ## Summary
#
# - Sparse attention gives each submodel $m/u$ blocks of its group (Eq. T5). Once frozen, a
#   submodel's outputs never change.
# - KTA weighs the older groups' blocks (Eq. T6–T8) and hands their sum to the new submodel
#   (Eq. T9). Only that submodel learns (Eq. T10).
# - Here the separate MLPs did most of the protecting, and borrowing made no clear difference.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** What does TFDSViT's sparse attention leave out?
#
# <details class="choice"><summary>Distant patches.</summary>
#
# **No.** Within a block, every patch attends to every other.
#
# </details>
# <details class="choice"><summary>Unimportant weights.</summary>
#
# **No.** The mask is fixed, and measures no importance.
#
# </details>
# <details class="choice"><summary>Other submodels' blocks.</summary>
#
# **Right.** Eq. T5 multiplies them by zero.
#
# </details>

# %% [markdown]
# **Question 2.** With two submodels to a group, which is the first that can borrow?
#
# <details class="choice"><summary>The second.</summary>
#
# **No.** KTA reads older groups, and the second shares the first's.
#
# </details>
# <details class="choice"><summary>The third.</summary>
#
# **Right.** It starts group 2, and reads all six blocks of group 1.
#
# </details>
# <details class="choice"><summary>The first.</summary>
#
# **No.** Nothing is frozen yet.
#
# </details>

# %% [markdown]
# **Question 3.** A submodel learns faster with KTA than without. Was knowledge transferred?
#
# <details class="choice"><summary>Perhaps: try borrowing untrained blocks.</summary>
#
# **Right.** They widen the input just as much, and know nothing.
#
# </details>
# <details class="choice"><summary>Yes: nothing else changed.</summary>
#
# **No.** The MLP's input became three times as wide.
#
# </details>
# <details class="choice"><summary>No: frozen blocks pass nothing on.</summary>
#
# **No.** They pass features forwards, though no gradient comes back.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write the mask of Eq. T5 for submodel `t`, counted from 0, of a group with `m`
# blocks and `u` submodels. Give out the blocks in order, and return a list of zeros and ones.
#
# <details><summary>Hint</summary>
#
# Each submodel gets `m // u` blocks. Which submodel does block `j` belong to?
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_mask(sparse_mask):
    for m, u in ((6, 2), (6, 3), (4, 4), (5, 1), (12, 3), (35, 7)):
        masks = torch.eye(u, dtype=int).repeat_interleave(m // u, dim=1)
        for t, wanted in enumerate(masks):
            expect(sparse_mask(t, m, u), wanted, f"sparse_mask({t}, {m}, {u})")


# %% tags=["blank"]
def sparse_mask(t, m, u):
    raise NotImplementedError  # replace this line


check_mask(sparse_mask)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def sparse_mask(t, m, u):
#     return [int(j // (m // u) <= t) for j in range(m)]
#
#
# check_mask(sparse_mask)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def sparse_mask(t, m, u):
#     return [int(j // (m // u) == t) for j in range(m)]
#
#
# check_mask(sparse_mask)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** On the temperature slider, block 3 wins the same rows at every $T$. Why? Compare its
# share of them with `liking.softmax(dim=0)[2]`.
#
# <details><summary>Answer</summary>
#
# Dividing by a positive number does not change which entry is largest. The two numbers agree up
# to sampling error: the largest of "logits plus Gumbel noise" is an exact draw from the softmax of
# the logits.
#
# </details>
#
# **Exercise 3.** The weights of Eq. T6 sum to one. If they stay about equal, how large is
# $\widehat{\mathcal{S}}$ beside the submodel's own features as the number of groups grows?
#
# <details><summary>Answer</summary>
#
# Each of its $m$ slots adds $k - 1$ outputs with weights of $1/(m(k-1))$. That is their mean divided
# by $m$, so it starts at about a sixth of the size. If the groups' outputs are unrelated, the mean
# shrinks further, like $1/\sqrt{k-1}$.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Rusu and others (2016)](https://arxiv.org/abs/1606.04671) freeze old networks and let new ones read their features.
# - [Maddison and others (2014)](../book/reference/bibliography.md#building-blocks) is the paper's source for Gumbel noise.
