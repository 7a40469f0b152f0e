# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 6. Energy
#
# How can a model notice that the data has changed, when nobody tells it?
#
# **You will be able to** write the whole of TFDSViT, predict what γ does, and try your own block in it.
#
# **You need** chapters [4](04_expert.ipynb) and [5](05_protect_and_borrow.ipynb). New words are in
# the [glossary](../book/reference/glossary.md).
#
# Freezing protects a submodel only if it happens in time. Here is a recorded run of TFDSViT that
# froze its first submodel, and never noticed another change.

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
from collections import deque
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Adam

import tfcl_lite as tfcl
from tfcl_lite.plain.tfdsvit import AttentionBlock, Config, Submodel, descend

data = tfcl.load("mnist-5k")
x_test, y_test = data.x_test / 255, data.y_test

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from IPython.display import Markdown, display

from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import offer_file, plots, show, subplots, task_colour, use_style
from tfcl_lite.results import STUDIES, Cell

use_style()
missed = Cell("tfdsvit", "mnist-5k", {"gamma": 70.0}).records()[0]
fig = plots.class_accuracy(missed)
fig.axes[0].set_title(f"Missing every change: {missed.accuracy:.0f}% at the end")
show(
    fig,
    alt="Ten ribbons, one for each digit's accuracy over time. The 0s and 1s last to the end. "
    "Every later pair is forgotten when the next one arrives.",
)
with claim("a model that grows only once forgets most digits"):
    assert missed.submodels == 2 and missed.accuracy < 45


# %% [markdown]
# The frozen submodel keeps the 0s and 1s. The second submodel has to learn everything else, and it
# forgets each pair in turn. In [chapter 5](05_protect_and_borrow.ipynb) we decided when to start a
# new submodel, and which submodel should answer. TFDSViT makes both decisions from one measurement,
# which is the last part that we need. The first cell imports the parts that we have already built.
#
# ## Reconstruction error as energy
#
# An *autoencoder* squeezes an image through a narrow code and expands it again. Ours turns 784
# pixels into 16 numbers, too few to describe every possible image, so it has to specialise in the
# images that it is shown. Each submodel $\mathcal{B}^{k,t}$ has one, $\mathcal{A}^{k,t}$, with an
# encoder $F_{\theta^{k,t}}$ and a decoder $F_{\xi^{k,t}}$. It learns from the same buffer
# $\mathcal{M}_e$ as its submodel, is frozen with it, and minimises
#
# $$
# \begin{aligned}
# &\mathcal{L}_{AE}(\mathcal{M}_e, \mathcal{A}^{k,t}) = \\
# &\quad \frac{1}{|\mathcal{M}_e|} \sum_{c=1}^{|\mathcal{M}_e|}
# \mathcal{L}_R\Big(\mathbf{x}_c, F_{\xi^{k,t}}\big(F_{\theta^{k,t}}(\mathbf{x}_c)\big)\Big).
# \end{aligned} \tag{T11}
# $$
#
# The reconstruction error $\mathcal{L}_R$ of an image is called its **energy**. Low energy means
# familiar.

# %% tags=["plain"]
def two_layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 200), nn.ReLU(), nn.Linear(200, outputs))


class Autoencoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.encoder = two_layers(math.prod(config.shape), config.code)
        self.decoder = two_layers(config.code, math.prod(config.shape))

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.flatten(1)
        reconstruction = self.decoder(self.encoder(pixels))
        return (reconstruction - pixels).square().sum(dim=1)  # N energies, Eq. 11


# %% [markdown]
# > **Our reading of the paper.** It does not define $\mathcal{L}_R$. We sum squared errors over
# > pixels that run from 0 to 1. The paper's code has 200 numbers, and ours has 16.
#
# We train one briefly on 0s and 1s, and then ask it to copy every digit.

# %%
torch.manual_seed(0)
config = Config(shape=(1, 28, 28), classes=10)
autoencoder = Autoencoder(config)
optimiser = Adam(autoencoder.parameters(), config.ae_rate)
familiar = data.x_train[data.y_train < 2] / 255
for _ in range(60):
    rows = torch.randperm(len(familiar))[: config.minibatch]
    descend(optimiser, autoencoder(familiar[rows]).mean())  # Eq. T11

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
originals = torch.stack([x_test[y_test == digit][0] for digit in range(10)])
with torch.no_grad():
    copies = autoencoder.decoder(autoencoder.encoder(originals.flatten(1)))
    errors = autoencoder(originals)
sheet = torch.cat([originals.flatten(1), copies]).view(2, 10, 28, 28).transpose(1, 2)

fig, ax = subplots(figsize=(6.4, 1.8))
ax.imshow(sheet.reshape(56, 280), vmin=0, vmax=1)
ax.set_xticks(range(14, 280, 28), [f"{error:.0f}" for error in errors.tolist()])
ax.set_yticks([14, 42], ["image", "copy"])
ax.set_xlabel("squared error of the copy")
ax.tick_params(length=0)
ax.spines[:].set_visible(False)
show(
    fig,
    alt="Ten digits above their copies. The 0 and the 1 are recognisable. The others come out as smudged mixtures of a 0 and a 1.",
)
with claim("unfamiliar digits have a much higher energy"):
    assert errors[2:].mean() > errors[:2].mean() + 15


# %% [markdown]
# For a digit that it has not met, it draws something between a 0 and a 1, and the error is higher.
# One untidy 0 can score nearly as badly, but the mean over a batch is a fair guide, and needs no label.
#
# ## The expansion test
#
# Let $\mathbf{X}_e$ be the ten images that have just arrived, and let $\mathcal{B}^{k,t}$ be the
# submodel in training. The model grows if even the best of the *earlier* autoencoders finds the
# batch unfamiliar:
#
# $$
# \begin{aligned}
# \min\big\{&\mathcal{L}_{AE}(\mathbf{X}_e, \mathcal{A}^{1,1}), \dots, \\
# &\mathcal{L}_{AE}(\mathbf{X}_e, \mathcal{A}^{k,t-1})\big\} \ge \gamma.
# \end{aligned} \tag{T12}
# $$
#
# The list holds every frozen autoencoder, so if $t = 1$ it ends at $\mathcal{A}^{k-1,u}$. We call the
# left-hand side the **signal**. The threshold $\gamma$ is ours to choose. The first submodel has no
# predecessor to compare with, so it is frozen at the first test.
#
# Where does the new submodel go? If the current expert group $\mathcal{E}_k$ has fewer than $u$
# submodels,
#
# $$
# |\mathcal{E}_k| < u, \tag{T13}
# $$
#
# it takes that group's free blocks. Otherwise it starts a new group.
#
# ## Choosing who answers
#
# A test image comes with no task label. The paper says that the autoencoders select the submodel,
# without giving a formula. We send each image to the one that finds it most familiar, and that
# submodel alone names the class:
#
# $$
# s(\mathbf{x}) = \operatorname*{arg\,min}_{k,t}\; \mathcal{L}_{AE}(\{\mathbf{x}\}, \mathcal{A}^{k,t}). \tag{6.1}
# $$
#
# ## Algorithm 1, assembled
#
# We now have every part, and one class joins them. It keeps a list of submodels, a list of their
# autoencoders, and a buffer. The last entry of each list is in training, and all the others are
# frozen. Read `observe` first. It is the paper's Algorithm 1, which takes three steps for each batch:
#
# 1. **Store the batch.** The buffer is first in, first out, so it holds only the recent past.
# 2. **Train.** `fit` draws minibatches from the buffer with `sample`. It makes one update of the
#    newest submodel (Eq. T10), and three of its autoencoder (Eq. T11).
# 3. **Test for growth**, if the buffer is full. `signal` asks the frozen autoencoders about the
#    batch, and `grow` is called if the answer is at least γ (Eq. T12).

# %% tags=["plain"]
class TFDSViT(nn.Module):
    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        super().__init__()
        self.config = Config(shape, classes, **changes)
        self.submodels: Any = nn.ModuleList()  # each run of u of them is one expert
        self.autoencoders: Any = nn.ModuleList()  # one for each submodel
        self.buffer: deque = deque(maxlen=self.config.buffer_size)  # (image, label)
        self.batches = 0
        self.births: list[int] = []  # the batches at which it grew
        self.signals: dict[int, float] = {}  # the left side of Eq. 12, by batch
        self.grow()

    def observe(self, x: Tensor, y: Tensor) -> None:
        """Algorithm 1, for one batch of the stream."""
        # Step 1: store the batch. A full buffer drops its oldest images.
        x, y = x.to(self.config.device), y.to(self.config.device)
        self.buffer.extend(zip(x.clone(), y.clone(), strict=True))

        # Step 2: train the newest submodel and its autoencoder, and nothing else.
        self.eval()  # which fixes any dropout and batch norm in the frozen ones
        self.fit(self.submodels[-1].train(), self.autoencoders[-1].train())
        self.eval()

        # Step 3: grow if no frozen autoencoder finds the batch familiar.
        if len(self.buffer) == self.config.buffer_size:
            self.signals[self.batches] = signal = self.signal(x)
            if signal >= self.config.gamma:  # Eq. 12
                self.births.append(self.batches)
                self.grow()
        self.batches += 1

    def fit(self, submodel: nn.Module, autoencoder: nn.Module) -> None:
        x, y = self.sample()
        descend(self.optimiser, F.cross_entropy(submodel(x), y))  # Eq. 10
        for _ in range(self.config.ae_updates):
            x, _ = self.sample()
            descend(self.ae_optimiser, autoencoder(x).mean())  # Eq. 11

    def sample(self) -> tuple[Tensor, Tensor]:
        rows = torch.randperm(len(self.buffer))[: self.config.minibatch].tolist()
        images, labels = zip(*[self.buffer[row] for row in rows], strict=True)
        return torch.stack(images), torch.stack(labels)

    @torch.no_grad()
    def signal(self, x: Tensor) -> float:
        energies = [frozen(x).mean().item() for frozen in self.autoencoders[:-1]]
        return min(energies, default=math.inf)  # with none frozen, all is unfamiliar

    def grow(self) -> None:
        self.requires_grad_(False)
        config = self.config
        submodel = self.new_submodel().to(config.device)
        autoencoder = Autoencoder(config).to(config.device)
        self.submodels.append(submodel.eval())
        self.autoencoders.append(autoencoder.eval())
        self.optimiser = Adam(submodel.parameters(), config.learning_rate, fused=True)
        self.ae_optimiser = Adam(autoencoder.parameters(), config.ae_rate, fused=True)
        self.buffer.clear()

    def new_submodel(self) -> nn.Module:
        m, u = self.config.blocks, self.config.submodels
        k, t = divmod(len(self.submodels), u)  # Eq. 13: k full experts, t in the next
        unmasked = range(t * m // u, (t + 1) * m // u)  # Eq. 5
        own = [self.new_block() for _ in unmasked]
        frozen = [block for submodel in self.submodels for block in submodel.blocks]
        return Submodel(self.config, own, older=frozen[: k * m])

    def new_block(self) -> nn.Module:
        return AttentionBlock(self.config)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        images = x.to(self.config.device)
        energies = torch.stack([each(images) for each in self.autoencoders], dim=1)
        chosen = energies.argmin(dim=1)  # the submodel that answers for each image
        labels = torch.empty_like(chosen)
        for index in chosen.unique().tolist():
            mine = chosen == index
            labels[mine] = self.submodels[index](images[mine]).argmax(dim=1)
        return labels.to(x.device)


# %% [markdown]
# The last four methods do the rest.
#
# - `grow` freezes every weight, adds a submodel and an autoencoder, and gives each a new optimiser.
#   It also empties the buffer, so the next test must wait twenty batches for it to refill.
# - `new_submodel` finds the newcomer's place (Eq. T13). With five submodels so far, `divmod(5, 2)`
#   gives `k = 2` full groups and `t = 1`. So the sixth takes the second half of group 3 (Eq. T5), and
#   borrows the twelve blocks of groups 1 and 2.
# - `new_block` makes each of its blocks. We will replace this method later.
# - `predict` is Eq. 6.1. It runs each submodel only on the images that were sent to it.
#
# > **Our reading of the paper.** It does not say what happens to the buffer at an expansion. We empty
# > it, as the released code does.
#
# ## Training our model
#
# The model gets the stream ten images at a time, and is never told where a task ends.

# %%
torch.manual_seed(0)
model = TFDSViT(shape=(1, 28, 28), classes=10, gamma=34.0)
stream = tfcl.split_stream(data, seed=0)
for x, y in stream:
    model.observe(x / 255, y)

accuracy = (model.predict(x_test) == y_test).float().mean()
print(f"{len(model.submodels)} submodels get {accuracy:.1%} of the test images right.")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
show(
    plots.growth_of(model, stream),
    alt="The signal along the stream, over the five true tasks. It jumps above the threshold when "
    "a task begins, and the model grows.",
)
with claim("the model grows soon after every change of task, and keeps most digits"):
    assert all(any(0 <= e - b <= 20 for e in model.births) for b in stream.boundaries)
    assert accuracy > 0.8

# %% [markdown]
# Each dot is one test of Eq. T12, and the gaps are the batches in which the buffer refills. The model
# has grown soon after every change of task. Here is the mean energy of each task's test images under
# each of its autoencoders.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
with torch.no_grad():
    E = torch.stack([each(x_test) for each in model.autoencoders], dim=1)
table = torch.stack([E[y_test // 2 == task].mean(dim=0) for task in range(5)])

fig, ax = subplots(figsize=(6.4, 2.7))
ax.imshow(table, cmap="Purples_r", aspect="auto")
dark = table.min() + 0.35 * (table.max() - table.min())
for task, row in enumerate(table.tolist()):
    for column, value in enumerate(row):
        ink = "white" if value < dark else "black"
        ax.text(column, task, f"{value:.0f}", ha="center", va="center", c=ink, size=10)
ax.set_xticks(range(E.shape[1]), range(1, E.shape[1] + 1))
ax.set_yticks(range(5), [f"{a} and {b}" for a, b in stream.task_classes])
ax.set(xlabel="autoencoder, oldest first", ylabel="digits")
show(
    fig,
    alt="A table of mean energies, tasks by autoencoders. The lowest values form a staircase from the first task and first autoencoder to the last of each.",
)
with claim("each task has its own autoencoder, and 2s and 3s are hard to copy"):
    best = table.argmin(dim=1).tolist()
    assert best == sorted(set(best)) and table[0].min() < table[1].min() - 3

# %% [markdown]
# The dark staircase shows that each task is most familiar to the autoencoders that were learning
# while it passed. Its steps are not equally low, though: 2s and 3s are harder to copy than 0s and 1s,
# even for a specialist. Energy mixes up *new* with *complicated*.
#
# ## Moving the threshold
#
# Each position of this slider is a recorded run of the package's faster implementation.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
cells = [cell for cell in STUDIES["thresholds"] if cell.method == "tfdsvit"]
default = Cell("tfdsvit", "mnist-5k")
plots.threshold_slider(
    [recorded for cell in (default, *cells) for recorded in cell.records()],
    "gamma",
    start=default.records()[0].threshold,
    alt="The signal, the threshold and the expansions along the stream, above the accuracy. A low threshold adds a submodel every twenty batches; a high one misses whole tasks.",
)

# %% [markdown]
# Go to both ends. When $\gamma$ is below the energy that an autoencoder gives to its *own* task,
# nearly every test succeeds. The model grows each time the buffer fills, like a clock. That wastes
# memory but costs fairly little accuracy, since each submodel still sees mostly one task. When
# $\gamma$ is too high, tasks arrive unnoticed. One submodel learns several in turn and forgets all
# but the last, which is much the worse mistake.
#
# The default γ comes from validation images. Picking the best position here would be tuning on the
# test set.

# %% [markdown]
# The playground runs Eq. T12 live, on smaller images and experts. Fewer pixels make smaller energies,
# so its $\gamma$ is lower. Raise $\gamma$ until a pair of digits slips by, and watch which bars fall.
#
# <div data-playground="energy"><i>The playground is at this point in the book's web pages. In a
# notebook, use the panels below.</i></div>
#
# In a running notebook, the panels below train the class that you defined above, with narrower
# embeddings for speed. Edit its cell and run it, and their next run uses your edit.

# %% tags=["panel"]
from tfcl_lite.figures.panels import midstream_panel, retrain_panel


def small_model(**changes):
    return TFDSViT(shape=(1, 28, 28), classes=10, embedding=16, **changes)


retrain_panel(small_model, data)

# %% [markdown]
# The second changes γ in mid-stream. Set it to 100 and press *Step on* six times, so that two tasks
# slip by. Then lower it to 34. Does the lost accuracy come back?

# %% tags=["panel"]
midstream_panel(small_model, data)

# %% [markdown]
# ## Why two submodels per task?
#
# Five tasks should need five submodels, yet at moderate thresholds expansions tend to come in pairs. The
# cause is in Eq. T12, whose minimum stops at $\mathcal{A}^{k,t-1}$ and leaves out the autoencoder in
# training. Follow one task through:
#
# 1. The task begins. No frozen autoencoder knows it, so a submodel is added.
# 2. That submodel learns the task while the buffer refills, which takes twenty batches.
# 3. The test resumes. The only autoencoder that knows the task is not asked, so the task still looks
#    new, and a second submodel is added.
# 4. Now the first one is frozen and counts. The signal drops, and growth pauses.
#
# At each expansion of our run, we compare the signal with the energy that the
# left-out autoencoder gave to the same batch.

# %%
later = model.births[1:]  # the first expansion is automatic
signals = [model.signals[e] for e in later]
left_out = []
for newest, e in enumerate(later, start=1):
    x, _ = stream[e]
    left_out.append(model.autoencoders[newest](x / 255).mean().item())

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
gamma = model.config.gamma
needless = sum(energy < gamma for energy in left_out)
fig, ax = subplots(figsize=(6.4, 3.2))
ax.set_title(f"The hollow marker is below γ at {needless} of {len(later)} expansions")
edges = [0, *stream.boundaries, len(stream)]
for task in range(5):
    ax.axvspan(*edges[task : task + 2], color=task_colour(task), alpha=0.16, lw=0)
ax.vlines(later, left_out, signals, color="#999999", linewidth=1)
ax.plot(later, signals, "o", color="#222222", label="signal")
ax.plot(
    later, left_out, "D", color="#6655CC", mfc="white", label="left-out autoencoder"
)
ax.axhline(gamma, color="#D55E00", linestyle="--", label="γ")
ax.set(xlabel="batch of the expansion", ylabel="energy", xlim=(0, len(stream)))
fig.legend(loc="outside lower center", ncols=3)
show(
    fig,
    alt="Two energies at each expansion. At the start of a task both are usually above the threshold. Inside a task, the left-out autoencoder is below it.",
)
with claim("some expansions ignore an autoencoder that finds the batch familiar"):
    assert needless >= 2


# %% [markdown]
# Where the hollow marker is below the line, the model already had an autoencoder that found the batch
# familiar, and did not ask it.
# Asking it has a risk, though. A hollow marker below the line at the very *start* of a task is a real
# change that would then go unnoticed. [Lab 2](labs/lab2_tfdsvit.ipynb) tries it.
#
# On photographs the energy hardly marks a new task at all. [Chapter 12](12_photographs.ipynb) takes
# that up.
#
# ## Changing the architecture
#
# Most transformers have a *residual path*, which adds a block's input to its output, and a *layer
# norm*, which rescales each patch's vector. TFDSViT's block has neither. Would they help? And does
# the whole model need attention at all? To change the block, override `new_block`.

# %%
class ResidualBlock(AttentionBlock):
    def __init__(self, config):
        super().__init__(config)
        self.norm = nn.LayerNorm(config.embedding)

    def forward(self, patches):
        return self.norm(patches @ self.W_p + super().forward(patches))


class NoAttentionBlock(AttentionBlock):
    def forward(self, patches):
        return patches @ self.W_p @ self.W_V  # each patch keeps its own value


class WithResidual(TFDSViT):
    def new_block(self):
        return ResidualBlock(self.config)


class WithoutAttention(TFDSViT):
    def new_block(self):
        return NoAttentionBlock(self.config)


# %% [markdown]
# We score each model on validation images in two ways. *Per image* is the real score. *Given the
# task* is a diagnostic that cheats: it sends each task's images to the submodel that is best at that
# task, so routing plays no part. To keep nine runs short, the embeddings have 32 numbers in place of 100.

# %%
held = data.validation()  # its x_test holds the validation images


def trial(Model, seed):
    torch.manual_seed(seed)
    rival = Model(shape=(1, 28, 28), classes=10, embedding=32)
    for x, y in tfcl.split_stream(held, seed=seed):
        rival.observe(x / 255, y)

    x, y = held.x_test / 255, held.y_test
    per_image = (rival.predict(x) == y).float().mean()
    with torch.no_grad():
        right = torch.stack([each(x).argmax(dim=1) == y for each in rival.submodels])
    best = [right[:, y // 2 == task].float().mean(dim=1).max() for task in range(5)]
    return per_image, sum(best) / 5, len(rival.submodels)


models = {
    "The paper's block": TFDSViT,
    "Residual path and layer norm": WithResidual,
    "No attention": WithoutAttention,
}
trials = {
    name: torch.tensor([trial(Model, seed) for seed in range(3)])
    for name, Model in models.items()
}

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
lines = [
    "| Block | Per image (%) | Given the task (%) | Submodels, by seed |",
    "|---|--:|--:|--:|",
]
for name, runs in trials.items():
    scores = [
        f"{s.mean():.1f}" + (f"&nbsp;±&nbsp;{s.std():.1f}" if len(s) > 1 else "")
        for s in 100 * runs.T[:2]
    ]
    sizes = ", ".join(f"{size:.0f}" for size in runs[:, 2])
    lines.append(f"| {name} | {scores[0]} | {scores[1]} | {sizes} |")
display(Markdown("\n".join([*lines, "", "Scores are means ± standard deviations."])))
with claim("all three grow alike, and the paper's block is the least accurate"):
    paper, *others = trials.values()
    assert all(torch.equal(runs[:, 2], paper[:, 2]) for runs in others)
    assert all((runs.mean(dim=0) > paper.mean(dim=0))[:2].all() for runs in others)
with claim("no attention does as well as a residual path, and routing costs points"):
    residual, control = (runs.mean(dim=0) for runs in others[:2])
    assert control[1] > residual[1] - 0.01
    assert all((runs[:, 1] - runs[:, 0]).mean() > 0.02 for runs in trials.values())

# %% [markdown]
# For each seed, all three models draw the same random numbers, and their autoencoders never see a
# classifier. So they grow and route alike, and the rows differ only by their blocks. The residual path
# and layer norm help, but a block with no attention does at least as well. We cannot credit attention
# with any of TFDSViT's accuracy here. That holds for digits and a few dozen updates for each submodel,
# and the authors train far longer. Narrow embeddings also handicap the paper's block most, so try
# `embedding=100` if you have a few minutes.
#
# The gap between the two scores is the price of having to guess who should answer.
# [Chapter 11](11_who_answers.ipynb) takes it apart.
#
# To try a block of your own, write a third subclass and add it to `models`. The block must turn N×T×P
# patches into N×T×d outputs.
# To replace the whole classifier, override `new_submodel`, and return any network that turns
# images into class scores. This chapter imported `AttentionBlock` and `Submodel` from the package, so
# edits that you made in chapters 4 and 5 do not reach it until you paste those cells in here.
# `Submodel` also needs the cells of `to_patches` and `gumbel_softmax`.
#
# Here is all that the three chapters built, without your edits, as one file that needs only PyTorch.

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Code for the link
import tfcl_lite.plain.tfdsvit

offer_file(tfcl_lite.plain.tfdsvit)

# %% [markdown]
# ## Full MNIST and the published figure
#
# Here is TFDSViT as printed, on all 60,000 training images. "Task group" is a second diagnostic. It
# sends all of a task's test images to the submodel with the lowest mean energy on them.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite import results

cells = {name: Cell(name, "mnist") for name in ("finetune", "er")}
cells["tfdsvit"] = Cell("tfdsvit", "mnist", {"budget": "plain"})
columns = ["task_group_accuracy", "submodels", "state_bytes", "cpu_seconds"]
display(Markdown(results.table(cells, columns)))
with claim("TFDSViT beats replay on full MNIST"):
    assert results.mean(cells["tfdsvit"]) > results.mean(cells["er"])


# %% [markdown]
# The paper prints 98.12 ± 0.18%, with three expert groups.
#
# > **What the authors' scripts do.** They make up to 930 updates for each batch, where we update the
# > submodel at most once. Their MNIST script scores both per image and by task group, and we do not know which
# > went into the paper. [The departures](../book/reference/departures.md) have the rest.
#
# ## Summary
#
# - Each submodel has an autoencoder, whose reconstruction error is an energy: low for familiar images
#   (Eq. T11).
# - The model grows when no frozen autoencoder finds a batch familiar (Eq. T12). At test time the lowest energy answers.
# - Too low a $\gamma$ wastes memory. Too high a $\gamma$ brings forgetting back.
# - On these digits the accuracy comes from freezing, growing and routing. It survives without attention.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** Which mistake costs more accuracy?
#
# <details class="choice"><summary>Setting γ far too high.</summary>
#
# **Right.** Tasks go unnoticed, and one submodel forgets them in turn.
#
# </details>
# <details class="choice"><summary>Setting γ far too low.</summary>
#
# **No.** That mostly wastes memory.
#
# </details>
# <details class="choice"><summary>Neither: frozen submodels cannot forget.</summary>
#
# **No.** The one in training can.
#
# </details>

# %% [markdown]
# **Question 2.** Why does a task tend to get two submodels?
#
# <details class="choice"><summary>It has two digits.</summary>
#
# **No.** Eq. T12 never sees a label.
#
# </details>
# <details class="choice"><summary>Every expert group has room for exactly two.</summary>
#
# **No.** Eq. T13 says where a submodel goes, and not when.
#
# </details>
# <details class="choice"><summary>The newest autoencoder is not asked.</summary>
#
# **Right.** The task looks new until that one is frozen.
#
# </details>

# %% [markdown]
# **Question 3.** Which change can no γ detect?
#
# <details class="choice"><summary>The same images get new labels.</summary>
#
# **Right.** Energy sees only pixels. [Chapter 7](07_disagreement.ipynb) watches the answers.
#
# </details>
# <details class="choice"><summary>Black and white pixels are exchanged.</summary>
#
# **No.** New pixels have a high energy.
#
# </details>
# <details class="choice"><summary>A new digit arrives.</summary>
#
# **No.** That is the change that it is made for.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write routing by group. Given energies of shape (images, submodels) and each image's
# true task, return a submodel for each image: the one with the lowest *mean* energy over its task.
# Why is the resulting accuracy not a task-free result?
#
# <details><summary>Hint</summary>
#
# Loop over `tasks.unique()`. Average over the task's rows first, and take the `argmin` afterwards.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_groups(route_by_group):
    seed, hint = torch.Generator().manual_seed(0), "Compare means; do not count votes."
    for n, submodels in [(5, 2), (4, 1), *[(30, 6)] * 10]:
        energies = 3 * torch.rand(n, submodels, generator=seed) ** 2
        tasks = 2 * torch.randint(4, (n,), generator=seed)
        wanted = ((tasks[:, None] == tasks).float() @ energies).argmin(dim=1)
        got = attempt(route_by_group, energies, tasks)
        expect(got, wanted, "The routing", hint=hint)


# %% tags=["blank"]
def route_by_group(energies, tasks):
    raise NotImplementedError  # replace this line


check_groups(route_by_group)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def route_by_group(energies, tasks):
#     chosen = torch.empty_like(tasks)
#     for task in tasks.unique():
#         chosen[tasks == task] = energies[tasks == task].argmin(dim=1).mode().values
#     return chosen
#
#
# check_groups(route_by_group)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def route_by_group(energies, tasks):
#     # It needs each test image's task, which a task-free learner is never given.
#     chosen = torch.empty_like(tasks)
#     for task in tasks.unique():
#         chosen[tasks == task] = energies[tasks == task].mean(dim=0).argmin()
#     return chosen
#
#
# check_groups(route_by_group)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** The stream has 400 batches of ten, and the buffer holds 200 images. How many
# submodels does $\gamma = 0$ give? How many does $\gamma = \infty$ give?
#
# <details><summary>Answer</summary>
#
# With $\gamma = 0$ one is added every twenty batches, which makes 21. With $\gamma = \infty$ only the
# automatic expansion happens, which makes two.
#
# </details>
#
# **Exercise 3.** Suppose that the 0s and 1s return at the end of the stream. Does the model grow? What
# happens to the newest submodel?
#
# <details><summary>Answer</summary>
#
# An early autoencoder knows them, so the signal is low and nothing is added. But the newest submodel
# is the only one that trains. It learns the 0s and 1s, and forgets its own task as that leaves the
# buffer. Eq. T12 asks whether the data is new to the *model*, and misses a change back to something
# old.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Aljundi and others (2017)](../book/reference/bibliography.md#further-reading) also choose an expert by reconstruction error.
# - [Lee and others (2020)](https://arxiv.org/abs/2001.00689) grow experts without tasks, by a Bayesian rule.
