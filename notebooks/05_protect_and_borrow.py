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
import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Adam

import tfcl_lite as tfcl
from tfcl_lite.plain.tfdsvit import AttentionBlock, Config, descend, to_patches

config = Config(shape=(1, 28, 28), classes=10)
data = tfcl.load("mnist-5k").validation()  # its x_test holds the validation images
OLD, NEW = [0, 1, 2, 3, 4], [5, 6, 7, 8, 9]


# %%
def new_blocks(count):
    return [AttentionBlock(config) for _ in range(count)]


def adam(submodel):
    return Adam(submodel.parameters(), config.learning_rate, fused=True)


def teach(submodel, optimiser, digits, steps):
    """Train a submodel on minibatches of these digits."""
    pool = torch.isin(data.y_train, torch.tensor(digits)).nonzero()[:, 0]
    submodel.train()
    for _ in range(steps):
        rows = pool[torch.randint(len(pool), (config.minibatch,))]
        logits = submodel(data.x_train[rows] / 255)
        descend(optimiser, F.cross_entropy(logits, data.y_train[rows]))
    submodel.eval()


@torch.no_grad()
def score(submodel, digits):
    """A submodel's accuracy on these digits, in percent."""
    rows = torch.isin(data.y_test, torch.tensor(digits))
    answers = submodel(data.x_test[rows] / 255).argmax(dim=1)
    return 100 * (answers == data.y_test[rows]).float().mean().item()


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from IPython.display import Markdown, display

from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import show, slider, subplots, task_colour, use_style
from tfcl_lite.plain import tfdsvit as finished

use_style()
torch.manual_seed(0)
careless = finished.Submodel(config, new_blocks(3), older=[])
optimiser = adam(careless)
curve = [(score(careless, OLD), score(careless, NEW))]
for digits in [OLD] * 5 + [NEW] * 5:
    teach(careless, optimiser, digits, 8)
    curve.append((score(careless, OLD), score(careless, NEW)))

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
with claim("the submodel learns the old digits, and then forgets them"):
    assert curve[5][0] > 80 and curve[-1][0] < 25

# %% [markdown]
# A few dozen updates undo everything. Freezing the network would stop the damage, and the learning
# too. A separate network would have to discover strokes and loops all over again.
#
# TFDSViT answers with two mechanisms, together called *dynamic dual attention*. **Sparse attention**
# protects: it gives each submodel its own share of a group's blocks. **Knowledge transfer
# attention** (KTA) borrows: it lets a new submodel read the blocks of older groups without changing
# them.
#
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
# fresh for later. So there is no need to compute it: we will hand a submodel only the blocks that its
# mask leaves on. A block is **free** until its submodel is added, **training** while that submodel is
# the newest, and **frozen** ever after.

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
# > **Departure from the released code.** The authors' scripts seem to keep training the weights that
# > a group's submodels share. We freeze everything that an earlier submodel uses.
#
# ## Weighing the old blocks
#
# Now for borrowing. The $k - 1$ older groups have $K = m(k-1)$ frozen blocks, and some may suit the
# new digits better than others. The new submodel keeps a trainable vector $\mathbf{W}_A^{k,t}$ with
# one *preference* per old block, and turns it into weights by a *Gumbel-softmax*:
#
# $$
# \widehat{\mathbf{W}}_A^{k,t}[j] =
# \frac{e^{(\log \mathbf{W}_A^{k,t}[j] + g_j)/\tau}}
# {\sum_{i=1}^{K} e^{(\log \mathbf{W}_A^{k,t}[i] + g_i)/\tau}}. \tag{T6}
# $$
#
# This is a softmax with two additions. Each $g_j = -\log(-\log U_j)$, with $U_j$ uniform between
# 0 and 1, is fresh noise, so that every block is tried from time to time. The *temperature* $\tau$
# sets how much the winner takes. The paper, which calls it $T$, uses 0.5.

# %% tags=["plain"]
def gumbel_softmax(logits: Tensor, temperature: float, noisy: bool) -> Tensor:
    if noisy:
        uniform = torch.rand_like(logits).clamp(min=1e-20)
        logits = logits - torch.log(-torch.log(uniform))  # add Gumbel noise
    return (logits / temperature).softmax(dim=-1)  # Eq. 6


# %% [markdown]
# > **Departure from the paper.** We train $\log \mathbf{W}_A$ itself, since a trained $\mathbf{W}_A$
# > could turn negative. At test time, where the paper is silent, we leave out the noise.
#
# The slider uses six made-up preferences, with block 3 the favourite. On the left, each row is one
# update's weights. The noise is the same at every temperature.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
liking = torch.tensor([0.0, 0.5, 1.5, -0.5, 1.0, -1.0])


def noisy_weights(temperature):
    torch.manual_seed(0)
    return gumbel_softmax(liking.expand(60, 6), temperature, noisy=True)


def draw_weights(temperature):
    fig, (left, right) = subplots(1, 2, figsize=(6.4, 2.9))
    draws = noisy_weights(temperature)
    left.imshow(draws, cmap="Purples", vmin=0, vmax=1, aspect="auto")
    left.set(title="training: darker is heavier", ylabel="60 updates", yticks=[])
    right.bar(
        range(6), gumbel_softmax(liking, temperature, noisy=False), color="#6655CC"
    )
    right.set(title="testing: no noise", ylabel="weight", ylim=(0, 1))
    for ax in (left, right):
        ax.set(xlabel="old block", xticks=range(6), xticklabels=range(1, 7))
    wins = draws.argmax(dim=1).bincount(minlength=6)
    return fig, (
        f"A row's heaviest block has a weight of {draws.amax(1).mean():.2f} on average. "
        f"It is block 3 in {wins[2]} of these 60 rows."
    )


slider(
    draw_weights,
    controls={"temperature τ": [0.05, 0.1, 0.25, 0.5, 1, 2, 5]},
    start={"temperature τ": 0.5},
    alt="Weights of six blocks in sixty training updates, and at test time. At low temperature one block takes nearly everything; at high temperature all are nearly equal.",
)
with claim("the favourite block is the heaviest most often"):
    assert noisy_weights(0.5).argmax(dim=1).mode().values == 2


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
#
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
#
# > **Departure from the paper.** Eq. T10 is printed without its minus sign, which we restore. We
# > estimate it on minibatches, with `F.cross_entropy`.
#
# Here is the whole submodel. It is chapter 4's expert with two changes: it is handed its `own`
# blocks, and `borrow` reads the `older` ones. In the comments, k counts the older groups. PyTorch
# does not look for parameters inside a plain list, so the submodel's optimiser never sees the older
# blocks.

# %% tags=["plain"]
class Submodel(nn.Module):
    """A classifier on its own attention blocks, and on those of older experts."""

    def __init__(self, config: Config, own: list, older: list) -> None:
        super().__init__()
        self.config = config
        self.blocks = nn.ModuleList(own)  # those that its sparse mask leaves on
        self.older = older  # in a plain list, so that training does not reach them
        self.log_W_A = nn.Parameter(torch.zeros(len(older)))
        T = to_patches(torch.zeros(1, *config.shape), config.patch).shape[1]
        blocks_read = len(own) + (config.blocks if older else 0)
        self.mlp = nn.Linear(T * blocks_read * config.embedding, config.hidden)
        self.classifier = nn.Linear(config.hidden, config.classes)

    def borrow(self, patches: Tensor) -> Tensor:
        """Knowledge transfer attention (KTA)."""
        weights = gumbel_softmax(self.log_W_A, self.config.temperature, self.training)
        S = torch.stack([block(patches) for block in self.older], dim=2)  # N×T×(k·m)×d
        S = S * weights[:, None]  # Eq. 7
        S = S.unflatten(2, (-1, self.config.blocks))  # N×T×k×m×d, Eq. 8
        return S.sum(dim=2)  # N×T×m×d

    def forward(self, x: Tensor) -> Tensor:
        patches = to_patches(x, self.config.patch)
        S = torch.stack([block(patches) for block in self.blocks], dim=2)  # Eq. 3
        if self.older:
            S = torch.cat([S, self.borrow(patches)], dim=2)
        hidden = self.mlp(S.flatten(1)).relu()
        return self.classifier(hidden)  # N×classes, Eq. 4 and 9


# %% [markdown]
# Let us teach three submodels in turn, and freeze each one afterwards. The first two share out a
# group. The third starts a new group, and borrows from theirs.

# %%
torch.manual_seed(0)
group, half = new_blocks(config.blocks), config.blocks // 2  # Eq. T5
first = Submodel(config, own=group[:half], older=[])
second = Submodel(config, own=group[half:], older=[])
third = Submodel(config, own=new_blocks(half), older=group)

outputs = []
for submodel, digits in ((first, [0, 1]), (second, [2, 3]), (third, [4, 5])):
    teach(submodel, adam(submodel), digits, 20)
    submodel.requires_grad_(False)
    outputs.append(first(data.x_test[:8] / 255))
drift = (outputs[-1] - outputs[0]).abs().max()
print(f"The first submodel's outputs have moved by {drift:g}.")
with claim("a frozen submodel's outputs never change"):
    assert drift < 1e-6

# %% [markdown]
# Protection of this kind is exact, even though the third submodel reads the first one's blocks.
#
# ## Which weights need protecting?
#
# Freezing does two things at once: it saves the old blocks, and it saves the old MLP and
# sub-classifier. We can separate them by giving the second submodel an MLP of its own, but letting
# it go on training the *first* submodel's blocks.

# %%
torch.manual_seed(0)
elder = Submodel(config, own=new_blocks(half), older=[])
teach(elder, adam(elder), OLD, 40)
at_first = score(elder, OLD)

unprotected = copy.deepcopy(elder)
teach(unprotected, adam(unprotected), NEW, 40)

sharer = Submodel(config, own=list(elder.blocks), older=[])  # a new MLP on old blocks
teach(sharer, adam(sharer), NEW, 40)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
all_trained, blocks_trained = score(unprotected, OLD), score(elder, OLD)
display(
    Markdown(f"""
| What goes on training | Old digits, before | After learning the new ones |
|---|--:|--:|
| Blocks, MLP and sub-classifier | {at_first:.0f}% | {all_trained:.0f}% |
| Blocks only | {at_first:.0f}% | {blocks_trained:.0f}% |
""")
)
with claim("a separate MLP and sub-classifier do nearly all the protecting"):
    assert all_trained < 25 and blocks_trained > at_first - 10


# %% [markdown]
# In the second row we choose the first submodel to answer for the old digits. A real learner is not
# told which to ask, so that row is a diagnostic. In this one short run, a
# separate MLP and sub-classifier do nearly all the protecting. The mask turns "little harm so far"
# into a guarantee, however long the training goes on.
#
# ## Does borrowing help?
#
# A group learns the digits 0 to 5, and then a new submodel learns 6 to 9. If KTA transfers knowledge,
# the newcomer should learn faster with it than without. But KTA also triples the width of the MLP's
# input, and a wider network might learn faster anyway. So we need a third newcomer, which borrows
# from a group that was *never trained*.

# %%
def newcomer(arm, seed):
    torch.manual_seed(seed)
    group = new_blocks(config.blocks)
    older = [] if arm == "nothing" else group
    submodel = Submodel(config, new_blocks(half), older)
    if arm == "a trained group":
        for own, digits in ((group[:half], [0, 1, 2]), (group[half:], [3, 4, 5])):
            elder = Submodel(config, own, older=[])
            teach(elder, adam(elder), digits, 30)
    for block in group:
        block.requires_grad_(False)

    optimiser, accuracies = adam(submodel), []
    for _ in range(4):
        teach(submodel, optimiser, [6, 7, 8, 9], stride)
        accuracies.append(score(submodel, [6, 7, 8, 9]))
    return accuracies


stride = 8  # updates between scores
arms = ["a trained group", "an untrained group", "nothing"]
curves = torch.tensor([[newcomer(arm, seed) for seed in range(3)] for arm in arms])

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.2))
steps = stride * torch.arange(1, curves.shape[2] + 1)
for index, arm in enumerate(arms):
    places, look = steps + 0.5 * (index - 1), {"color": f"C{index}"}
    ax.plot(
        places,
        curves[index].mean(dim=0),
        ["-", "--", ":"][index % 3],
        label=arm,
        **look,
    )
    ax.plot(places, curves[index].T, "os^"[index % 3], markersize=4, alpha=0.6, **look)
ax.set(xlabel="updates", ylabel="accuracy on digits 6–9 (%)", xticks=steps)
ax.legend(title="borrowing from", loc="lower right")
show(
    fig,
    alt="Learning curves when borrowing from a trained group, an untrained one or nothing, with a dot for each seed. The three curves end together.",
)

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Code for the text below
final = curves[:, :, -1]  # arms × seeds
said = [f"{row.mean():.1f} ± {row.std():.1f}%" for row in final]
learnt = gumbel_softmax(third.log_W_A, config.temperature, noisy=False)
display(
    Markdown(f"""
After {steps[-1]} updates the accuracy is {said[0]} with a trained group, {said[1]} with an untrained
one and {said[2]} with none (mean ± standard deviation, {final.shape[1]} seeds). In the third submodel
that we taught earlier, the {len(learnt)} test-time weights lie between {learnt.min():.3f} and
{learnt.max():.3f}, and equal weights would be {1 / len(learnt):.3f}.
""")
)
with claim("borrowing gives no clear gain, and KTA's weights stay nearly equal"):
    assert final[0].mean() < final[1:].mean() + 6
    assert learnt.max() < 1.2 * learnt.min()

# %% [markdown]
# We see no clear gain, and three seeds could not resolve a small one. The old blocks had only thirty
# updates, so they are not far from random. KTA has also chosen very little, because Adam moves a
# preference by about 0.0005 an update, which is tiny beside the Gumbel noise. The authors train far
# longer, and this says nothing against a gain there. Here is TFDSViT as printed on full MNIST, with
# and without KTA.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results import Cell, mean, table

whole = Cell("tfdsvit", "mnist", {"budget": "plain"})
cells = {"With KTA": whole, "Without": whole.with_settings(transfer=False)}
display(Markdown(table(cells)))
with claim("KTA changes the accuracy by less than half a point"):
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
# <details class="choice"><summary>Patches that lie far apart.</summary>
#
# **No.** Within a block, every patch attends to every other.
#
# </details>
# <details class="choice"><summary>The weights that matter least.</summary>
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
# <details class="choice"><summary>The first.</summary>
#
# **No.** Nothing is frozen yet.
#
# </details>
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
# <details class="choice"><summary>No: frozen blocks cannot pass anything on.</summary>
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
# **Exercise 2.** On the temperature slider, block 3 wins the same rows at every $\tau$. Why? Compare its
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
