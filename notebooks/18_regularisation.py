# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 18. Other ways not to forget
#
# Replay keeps old images, and a growing method keeps old networks. Could one network, with no stored
# image, simply be careful with the weights that matter? Here is a well-known way to do that, elastic
# weight consolidation (EWC), on the split digits.
#
# **You will be able to** build three regularisers, say on which streams they help, and measure forgetting that a final score hides.
#
# **You need** chapters [1](01_forgetting.ipynb) and [3](03_replay.ipynb). New words are in the [glossary](../book/reference/glossary.md).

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

import tfcl_lite as tfcl

data = tfcl.load("mnist-5k")
careful = tfcl.run("online-ewc", data, eval_every=8, progress=False)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from IPython.display import Markdown, display

from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import (
    plots,
    show,
    slider,
    subplots,
    task_colour,
    to_numpy,
    use_style,
)
from tfcl_lite.results import Cell, mean, table

use_style()
fig = plots.class_accuracy(careful)
fig.axes[0].set_title(f"Online EWC: {careful.accuracy:.0f}% at the end")
show(
    fig,
    alt="Ten ribbons, one for each digit's accuracy over time. Each pair is learnt in its own "
    "task, and lost soon after the next one begins.",
)
with claim("EWC ends with only the last two digits"):
    assert careful.accuracy < 27

# %% [markdown]
# It ends with the last two digits, as plain fine-tuning did in [chapter 1](01_forgetting.ipynb).
# Nothing is broken: the published score is much the same. We build three such *regularisers*, and find
# out where they do help, and why not here.
#
# ## A spring on every weight
#
# Now and then, *consolidate*: save the weights as an anchor $\theta^*$, and give each weight an
# importance $\Omega_i$. From then on, add a penalty to the batch's loss $\mathcal{L}_B$:
#
# $$
# \mathcal{L} = \mathcal{L}_B + \frac{\lambda}{2} \sum_i \Omega_i \, (\theta_i - \theta_i^*)^2. \tag{18.1}
# $$
#
# Each weight is tied to its anchor by a spring. Important weights have stiff springs, and the others
# are left free to learn. The *strength* $\lambda$ scales them all. The methods differ in how they measure importance.
#
# ### EWC: which weights do the answers depend on?
#
# EWC uses the *Fisher information*: the mean squared slope of the log-probability of a label that is
# drawn from the network's own prediction. It is large if a small change of the weight would change
# the predictions. *Online* EWC keeps one running total, and may let it fade by a factor $\gamma$, which has
# nothing to do with TFDSViT's threshold:
#
# $$
# F_i = \mathbb{E}_x \sum_c p_c(x) \Big( \frac{\partial \log p_c(x)}{\partial \theta_i} \Big)^2,
# \qquad \Omega_i \leftarrow \gamma \, \Omega_i + F_i. \tag{18.2}
# $$

# %%
from torch.nn.utils import parameters_to_vector as flat


def slope(network, value):  # one vector, with an entry for each weight
    weights = list(network.parameters())
    return flat(torch.autograd.grad(value, weights, retain_graph=True))


def fisher(network, x):
    log_p = network(x.float() / 255).log_softmax(dim=1)  # (images, classes)
    terms = (one.exp().item() * slope(network, one) ** 2 for one in log_p.flatten())
    return sum(terms) / len(x)  # Eq. (18.2)


# %% [markdown]
# That takes a backward pass for every image and class. The package draws one label for each image, which is right on average,
# as we check on a network that is held still.

# %%
NARROW = {"width": 100}  # from here on, live runs have a small network, to be quick
still = {"learning_rate": 0.0, "updates": 200, "period": 1}
ewc = tfcl.make("online-ewc", data.spec, settings=NARROW | still)
split = tfcl.split_stream(data.validation(), seed=0).to(ewc.device)
x, y = split[0]
ewc.observe(x, y)
exact = fisher(ewc.network, x)  # (89610,)
with claim("the package's estimate is near the exact Fisher information"):
    assert (flat(ewc.importance) - exact).norm() < 0.2 * exact.norm()

# %% [markdown]
# ### SI: which weights did the work?
#
# *Synaptic intelligence* (SI) keeps accounts. A step $\Delta\theta$ lowers the loss by about
# $-\sum_i g_i \, \Delta\theta_i$, where $g$ is the gradient of $\mathcal{L}_B$. Credit each weight with its
# own term. A weight is important if it earned much credit for the distance that it has travelled:
#
# $$
# \Omega_i \leftarrow \Omega_i + \frac{\sum_\text{steps} -g_i \, \Delta\theta_i}{(\theta_i - \theta_i^*)^2 + \xi}. \tag{18.3}
# $$
#
# The constant $\xi$ keeps a weight that hardly moved from seeming vital. A negative $\Omega_i$ is set to 0.

# %%
si = tfcl.make("si", data.spec, settings=NARROW)
network = si.network
start, credit = flat(network.parameters()).detach(), 0
for batch in range(50):  # up to the first consolidation
    x, y = split[batch]
    g = slope(network, F.cross_entropy(network(x.float() / 255), y))  # (89610,)
    credit += -g * (-0.05 * g)  # the step is −0.05 g
    si.observe(x, y)
anchor = flat(network.parameters()).detach()
importance = credit / ((anchor - start) ** 2 + 0.1)  # Eq. (18.3)
with claim("Eq. (18.3) gives the package's importances"):
    assert torch.allclose(flat(si.importance), importance, rtol=1e-2, atol=1e-6)

# %% [markdown]
# Now the springs act. Each step goes down the slope of Eq. (18.1), with the spring's force taken at
# the point where the step lands.

# %%
tied = copy.deepcopy(si)
network, misses = tied.network, []
for batch in range(si.batches, 99):  # up to the second consolidation
    x, y = split[batch]
    before = flat(network.parameters()).detach()
    g = slope(network, F.cross_entropy(network(x.float() / 255), y))
    tied.observe(x, y)
    after = flat(network.parameters()).detach()
    force = tied.settings.strength * importance * (after - anchor)  # from Eq. (18.1)
    misses.append((after - (before - 0.05 * (g + force))).abs().max())

with claim("the package's steps follow Eq. (18.1)"):
    assert torch.stack(misses).max() < 1e-4


# %% [markdown]
# > **Departure from the originals.** They consolidate when a task ends. Ours consolidate by the clock, which makes them
# > task-free. And they take the spring's force where the step starts, which diverges if it is stiff (Exercise 2).
#
# ## Hold the answers, not the weights
#
# *Learning without forgetting* (LwF) lets the weights go where they like. At a task's end it saves the
# network as a *teacher*. The old images are gone, so it asks the teacher about the *new* ones, and
# trains the network to agree. This is called *distillation*:
#
# $$
# \mathcal{L} = \mathcal{L}_B - \lambda \, T^2 \sum_{c \text{ old}} q_c^* \log q_c,
# \qquad q = \operatorname{softmax}(z_\text{old} / T). \tag{18.4}
# $$
#
# Here $z_\text{old}$ is the network's logits for the classes that the teacher has met, and $q^*$ is the teacher's $q$.
# A temperature $T$ of 2 softens both, so that second choices count too.
#
# > **Departure from the code that we read.** Its $\mathcal{L}_B$ leaves out the classes that have yet to
# > arrive. Ours covers all ten outputs, as fine-tuning's does.

# %%
def distillation(z, taught, T=2):  # two sets of logits, (images, old classes)
    q_star, log_q = (taught / T).softmax(dim=1), (z / T).log_softmax(dim=1)
    return -(T**2) * (q_star * log_q).sum(dim=1).mean()


lwf = tfcl.make("lwf", data.spec, settings=NARROW)
network = lwf.network
for batch in range(split.boundaries[0] + 5):  # a little way into the 2s and 3s
    if batch in split.boundaries:
        lwf.end_task()
        teacher = copy.deepcopy(network)
    lwf.observe(*split[batch])

x, y = split[lwf.batches]
z, taught = network(x.float() / 255), teacher(x.float() / 255).detach()  # (10, 10)
loss = F.cross_entropy(z, y) + distillation(z[:, :2], taught[:, :2])  # Eq. (18.4)
expected = flat(network.parameters()) - 0.05 * slope(network, loss)
lwf.observe(x, y)
with claim("the package's step follows Eq. (18.4)"):
    assert torch.allclose(flat(network.parameters()), expected, atol=1e-5)

# %% [markdown]
# A teacher that is appointed in the middle of a task has half forgotten the task before. So `lwf` is
# told the boundaries by default, and our tables mark it †.
#
# ## Where they help
#
# In the *rotated* stream all ten digits are there from the start, and each task turns them by 40°
# more. The labels stay, and only the *domain* changes. Run EWC on both kinds of stream, from no
# springs to very stiff ones, and score each task's validation images as it goes.

# %%
from tfcl_lite.streams import make_stream

rotated = make_stream("rotated", data.validation(), seed=0).to(ewc.device)


def watch(method, stream, every=10, **settings):
    """The learner at the end, and each task's accuracy along the way."""
    learner, history = tfcl.make(method, data.spec, settings=NARROW | settings), {}
    for batch, (x, y) in enumerate(stream):
        if learner.needs_boundaries and batch in stream.boundaries:
            learner.end_task()
        learner.observe(x, y)
        if learner.batches % every == 0 or learner.batches == len(stream):
            right = learner.predict(stream.data.x_test) == stream.data.y_test
            scores = [right[stream.test_tasks == k].float().mean() for k in range(5)]
            history[learner.batches] = 100 * torch.stack(scores).cpu()  # (5,)
    return learner, history


strengths = [0, 100, 100_000]
streams = {"rotated": rotated, "split": split}
runs = {
    (name, strength): watch("online-ewc", stream, 32, strength=strength)
    for name, stream in streams.items()
    for strength in strengths
}
final = {key: history[len(split)].mean() for key, (_, history) in runs.items()}


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw_strength(strength):
    fig, axes = subplots(2, 1, figsize=(6.4, 4.6), sharex=True)
    for ax, (name, stream) in zip(axes, streams.items(), strict=True):
        history = runs[name, strength][1]
        for task, curve in enumerate(to_numpy(list(history.values())).T):
            ax.plot(list(history), curve, color=task_colour(task), label=task + 1)
        for boundary in stream.boundaries:
            ax.axvline(boundary, color="#BBBBBB", linewidth=0.8, zorder=0)
        title = f"{name.capitalize()}: {final[name, strength]:.0f}% at the end"
        ax.set(title=title, ylim=(-3, 103), ylabel="accuracy (%)")
    axes[1].set_xlabel("batches seen")
    fig.legend(*ax.get_legend_handles_labels(), title="task", loc="outside right")
    return fig


slider(
    draw_strength,
    controls={"strength": strengths},
    start={"strength": strengths[1]},
    alt="Each task's accuracy under EWC. On the rotated stream, stiffer springs keep more and "
    "learn less. On the split stream, no strength gives a good score on all tasks.",
)
with claim(
    "moderate springs are best on the rotated stream, and none mends the split one"
):
    none, moderate, stiff = strengths
    assert final["rotated", moderate] > final["rotated", none] + 4
    assert final["rotated", moderate] > final["rotated", stiff] + 4
    assert final["split", moderate] < 26 and final["split", stiff] < 55

# %% [markdown]
# On the rotated stream $\lambda$ is a real dial. With no springs the network serves the latest angle.
# With very stiff ones it keeps the first and can learn little else. In between it does better than
# at either end. This is the trade between *stability* and *plasticity*. On the split stream the same
# setting does nothing. Springs a thousand times stiffer keep the early tasks, but then the last ones are
# never learnt, and the score is about half of replay's.
#
# Here are recorded runs of all three, with the full-sized network, and of `der++`, which we come to below.
# *Backward transfer* is the change in a task's accuracy after the stream has left it.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from scipy.stats import ttest_rel

from tfcl_lite.results.report import commands, markdown, score

REGULARISERS = ("online-ewc", "si", "lwf")


def show_records(data_name, kind):
    cells = {
        name: Cell(name, data_name, stream=kind)
        for name in ("finetune", *REGULARISERS, "er", "der++")
    }
    rows = [
        [
            name + "†" * cell.records()[0].used_boundaries,
            score(cell).replace(" ", "\u00a0"),
            str(len(cell.records())),
            f"{mean(cell, 'backward_transfer'):.1f}",
            f"{mean(cell, 'state_bytes') / 1e6:.1f}",
            f"{mean(cell, 'cpu_seconds'):.1f}",
        ]
        for name, cell in cells.items()
    ]
    headings = [f"{kind.capitalize()} {data_name}", "Accuracy (%)", "Seeds"]
    headings += ["Backward transfer", "State (MB)", "CPU (s)"]
    display(Markdown(f"{markdown(headings, rows, '--:')}\n\n{commands(cells)}"))
    return {name: mean(cell) for name, cell in cells.items()}


turned = show_records("mnist-5k", "rotated")
with claim("each regulariser gains ten points, and replay and DER++ have higher means"):
    assert all(turned[name] > turned["finetune"] + 10 for name in REGULARISERS)
    assert turned["er"] > max(turned[name] for name in REGULARISERS)
    assert turned["der++"] > turned["er"]
with claim("three seeds can rank replay against LwF, but not against EWC, SI or DER++"):
    seeds = {
        name: [r.accuracy for r in Cell(name, "mnist-5k", stream="rotated").records()]
        for name in turned
    }
    for name in (*REGULARISERS, "der++"):
        low, high = ttest_rel(seeds["er"], seeds[name]).confidence_interval()
        assert (low < 0 < high) == (name != "lwf")

permuted = {
    name: mean(Cell(name, "mnist-5k", stream="permuted"))
    for name in ("finetune", "online-ewc", "si")
}
with claim("on the permuted stream, EWC and SI are below fine-tuning"):
    assert max(permuted, key=permuted.get) == "finetune"

# %% [markdown]
# Each regulariser gains ten points or more over fine-tuning, with no stored image. Replay with 200 images
# has a higher mean than any of them, but three seeds can rank it only above LwF. For its differences from EWC, SI and
# DER++, the 95% intervals, paired by seed, include zero.
#
# A strength also has to suit its stream, which a learner cannot see in advance. On the `permuted` stream, where fine-tuning
# forgets little, the same springs leave EWC and SI *below* it.
#
# ## Why they fail when classes arrive in turn
#
# What exactly is lost on the split stream? Score each learner twice. First it must choose among all
# ten digits, as always. Then, as a diagnostic, we tell it which pair the image comes from.

# %%
learners = {"online-ewc": runs["split", strengths[1]][0]}
learners |= {name: watch(name, split, every=1000)[0] for name in ("si", "lwf")}
x, y = split.data.x_test, split.data.y_test
other_pairs = torch.arange(10, device=y.device) // 2 != y[:, None] // 2  # (images, 10)

among_ten, within_pair = {}, {}
for name, learner in learners.items():
    z = learner.evaluate(learner.class_scores, x)  # (images, 10)
    told = z.masked_fill(other_pairs, -torch.inf)
    among_ten[name] = 100 * (z.argmax(dim=1) == y).float().mean().item()
    within_pair[name] = 100 * (told.argmax(dim=1) == y).float().mean().item()

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, (left, right) = subplots(1, 2, figsize=(6.4, 3.1), width_ratios=(1.2, 1))
for shift, label, scores in (
    (-0.2, "among ten", among_ten),
    (0.2, "told the pair (diagnostic)", within_pair),
):
    bars = left.bar(
        [k + shift for k in range(len(scores))], scores.values(), 0.4, label=label
    )
    left.bar_label(bars, fmt="%.0f")
left.set(ylabel="accuracy (%)", ylim=(0, 110))
left.set_xticks(range(len(learners)), list(learners))
by_digit = torch.stack([z[y == digit].mean(dim=0) for digit in range(10)])
image = right.imshow(to_numpy(by_digit), aspect="auto")
right.set(title="LwF's mean logits", xlabel="output", ylabel="true digit")
right.set(xticks=range(10), yticks=range(10))
fig.colorbar(image, shrink=0.7)
fig.legend(loc="outside lower left", ncols=2)
show(
    fig,
    alt="Left: each regulariser scores about 20% among ten digits, and over 90% when told the "
    "pair. Right: for every digit, LwF's largest logit is that of 8 or 9.",
)
with claim("each fails among ten digits, and is over 90% right when told the pair"):
    assert all(within_pair[name] > 90 and among_ten[name] < 30 for name in learners)

# %% [markdown]
# They can still tell a 0 from a 1. What they cannot do is tell a 0 from an 8, and that is not something
# they forgot. *They never knew it.* No batch held both, and while the 8s arrived, "always say 8 or 9"
# cost nothing. That is the dark band on the right, where the last two outputs win for every digit. By Eq. (1.2), each of those batches raises the new logits and lowers the old ones, on
# features that old images share. The regularisers do not stand in the way:
#
# - **LwF** compares the old logits only with each other. Lower them all by the same amount, and
#   Eq. (18.4) does not notice.
# - **EWC and SI** guard what the old tasks needed. Those tasks needed only that the unseen classes'
#   logits be low enough, and the loss is flat there. So the weights into those outputs have
#   weak springs, and the new classes can outbid the old ones cheaply.

# %%
old = z[:, :8]  # LwF's logits for the first eight digits
with claim("LwF does not notice when all the old logits fall together"):
    assert torch.isclose(distillation(old - 20, old), distillation(old, old))

young = tfcl.make("finetune", data.spec, settings=NARROW)
for batch in range(split.boundaries[0]):  # the 0s and 1s
    young.observe(*split[batch])
x = torch.cat([split[batch][0] for batch in range(3)])
last_layer = fisher(young.network, x)[-10 * NARROW["width"] - 10 : -10]  # no biases
by_output = last_layer.view(10, -1).sum(dim=1)
print("Fisher information of each output:", to_numpy(by_output).round(2))
with claim("the unseen outputs have weak springs"):
    assert by_output[:2].mean() > 3 * by_output[2:].mean()

# %% [markdown]
# The eight unseen outputs are nearly free. When only the domain changes, every batch sets all ten classes against each other. There is then no
# missing comparison, only old knowledge to protect, and that is a regulariser's job.
#
# ## Distil on old images
#
# The missing comparison needs old images. *Dark experience replay* (DER++) keeps a reservoir, as in
# [chapter 3](03_replay.ipynb), and stores with each image the logits $z$ that the network gave it on
# arrival. The buffer is then the teacher, and no boundary is needed. Each step draws two batches from
# it: images $x'$ with their logits $z'$, and images $x''$ with their labels $y''$. For a network $f_\theta$ and
# two weights $\alpha$ and $\beta$, the paper's Eq. 6 is
#
# $$
# \mathcal{L} = \mathcal{L}_B + \alpha \, \mathbb{E} \, \lVert z' - f_\theta(x') \rVert^2
# + \beta \, \mathbb{E} \, \ell(f_\theta(x''), y''). \tag{18.5}
# $$

# %%
der = tfcl.make("der++", data.spec, settings=NARROW)
network = der.network
for batch in range(100):
    der.observe(*split[batch])

x, y = split[100]
memory = copy.deepcopy(der.memory)  # it will make the same draws
first, second = memory.sample(10), memory.sample(10)
loss = (  # Eq. (18.5), with α = β = 1
    F.cross_entropy(network(x.float() / 255), y)
    + F.mse_loss(network(first["x"].float() / 255), first["logits"])  # (10, 10) each
    + F.cross_entropy(network(second["x"].float() / 255), second["y"])
)
expected = flat(network.parameters()) - 0.05 * slope(network, loss / 2)
der.observe(x, y)
with claim("the package's step follows Eq. (18.5)"):
    assert torch.allclose(flat(network.parameters()), expected, atol=1e-5)

# %% [markdown]
# Unlike LwF's term, this one notices when all the old logits sink together.
#
# > **Departure from the paper.** We average the squared error over the classes, as its code does. We
# > also divide the loss by $1 + \beta$, so that a gain over `er` is not just a longer step.
#
# Here is all of Split MNIST, beside the figures of the DER++ paper (Buzzega and others, 2020). Its network
# is narrower than ours. The last row matches its set-up, and the [manual](../book/reference/regularisers.md) has every method's settings.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results.plan import named

cells = {
    name: Cell(name, "mnist") for name in ("finetune", *REGULARISERS, "er", "der++")
}
cells |= named("regularisers")  # DER++ with its authors' settings
quoted = {
    "finetune": "19.60 ± 0.04",
    "online-ewc": "20.46 ± 1.01",
    "si": "19.27 ± 0.30",
    "lwf": "19.62 ± 0.01",
    "der++, buffer 500": "91.00 ± 1.49",
}
costs = ["state_bytes", "cpu_seconds"]
display(Markdown(table(cells, costs, {"Quoted (%)": quoted})))
with claim(
    "each is within three points of its quoted figure, and DER++ is above replay"
):
    for name, figure in quoted.items():
        assert abs(mean(cells[name]) - float(figure.split()[0])) < 3
    assert mean(cells["der++"]) > mean(cells["er"])

# %% [markdown]
# Each is within three points of its quoted figure. Note the bytes: to do without images, EWC and SI
# keep four more numbers for every weight, which is more than the buffer that they save.
#
# ## The stability gap
#
# Would a perfect memory be safe? Train a network well on upright digits. Then add digits that are turned by 80°, and
# draw every batch from *all* the images, old and new. Score the upright digits after every batch.

# %%
two = make_stream("rotated", data.validation(), tasks=2, degrees=80).to(ewc.device)
upright = two.test_tasks == 0
x, y = two.data.x_test[upright], two.data.y_test[upright]
joint = tfcl.make("finetune", data.spec, settings=NARROW | {"learning_rate": 0.2})
generator, kept = torch.Generator().manual_seed(0), {}
for step in range(-299, 101):  # the turned digits join at step 1
    pool = two.order[two.tasks == 0] if step < 1 else two.order
    rows = pool[torch.randint(len(pool), (128,), generator=generator)]
    joint.observe(two.data.x_train[rows], two.data.y_train[rows])
    if step > -20:
        kept[step] = 100 * (joint.predict(x) == y).float().mean().item()

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 2.8))
ax.plot(list(kept), list(kept.values()), color=task_colour(0), marker=".", markersize=4)
ax.axvline(0, color="#BBBBBB", linewidth=0.8, zorder=0)
ax.set(xlabel="batches since the turned digits joined", ylabel="accuracy (%)")
ax.set_title("Upright digits, with every old image still in training")
show(
    fig,
    alt="Accuracy on upright digits is steady near 90%. It plunges as soon as turned digits join "
    "the batches, and climbs most of the way back within about ten batches.",
)
with claim("the old task plunges, and then climbs most of the way back"):
    dip = min(kept[step] for step in range(1, 11))
    assert dip < kept[0] - 10 and dip < sum(list(kept.values())[-20:]) / 20 - 6

# %% [markdown]
# The old task plunges, and then climbs most of the way back. De Lange and others (2023) call this the
# *stability gap*. At the change, the new images have a large loss and a large gradient. The old ones are
# already fitted, so their gradient is small, and they push back only once the damage is done. A learner that
# is in use while it learns gives its worst answers just then, and a score at the task's end never shows it.
#
# Large batches and long steps made that gap plain. Here are the book's usual batches of ten, on the split stream.

# %%
close_up = {
    name: tfcl.run(name, data, settings=NARROW, eval_every=1, progress=False)
    for name in ("er", "der++")
}
# For each method, (400 moments, 5 tasks): row t is the accuracy after t + 1 batches.
by_task = {
    name: torch.tensor(record.class_accuracy).view(-1, 5, 2).mean(dim=2)
    for name, record in close_up.items()
}
steps = torch.tensor(close_up["er"].eval_steps)  # the batches seen at each row
ends = [int((steps <= 80 * k).sum()) - 1 for k in range(1, 6)]  # each task's last row

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(2, 1, figsize=(6.4, 4.6), sharex=True)
for ax, (name, a) in zip(axes, by_task.items(), strict=True):
    for task in range(5):
        label, colour = f"{2 * task}, {2 * task + 1}", task_colour(task)
        since, dots = slice(ends[task], None), ends[task:]
        ax.plot(steps[since], a[since, task], color=colour, linewidth=1, label=label)
        ax.plot(steps[dots], a[dots, task], "o", color=colour, markersize=6)
    ax.set(title=name, ylim=(-3, 105), ylabel="accuracy (%)")
axes[1].set_xlabel("batches seen (dots: the ends of tasks)")
fig.legend(*ax.get_legend_handles_labels(), title="digits", loc="outside right")
show(
    fig,
    alt="The accuracy of each finished task after every batch, for replay and DER++. Under "
    "replay it dips again and again, far below its values at the ends of tasks. DER++ dips less.",
)

# %% [markdown]
# Now any ten images can knock an old task down for a moment. The dots, which a table would report, miss the worst of it.
#
# Two scores tell these views apart. Let $a_{t,k}$ be the accuracy on task $k$ after $t$ batches, and
# let task $k$ of $K$ end at $t_k$. **Backward transfer** compares the end with the moment that each task was left. It is
# negative for forgetting, and positive if later tasks helped:
#
# $$
# \text{BWT} = \frac{1}{K - 1} \sum_{k < K} \big( a_{t_K,k} - a_{t_k,k} \big). \tag{18.6}
# $$
#
# **Worst-case accuracy** takes each earlier task at its lowest since then:
#
# $$
# \text{WC} = \frac{1}{K} \Big( a_{t_K,K} + \sum_{k < K} \min_{t > t_k} a_{t,k} \Big). \tag{18.7}
# $$

# %%
for name, a in by_task.items():
    backward = sum(a[-1, k] - a[ends[k], k] for k in range(4)) / 4  # Eq. (18.6)
    worst = (a[-1, 4] + sum(a[ends[k] + 1 :, k].min() for k in range(4))) / 5  # (18.7)
    coarse = (a[-1, 4] + sum(a[ends[k + 1 :], k].min() for k in range(4))) / 5
    print(f"{name}: final {a[-1].mean():.0f}%, backward transfer {backward:.0f} points")
    print(f"  worst case {worst:.0f}%, or {coarse:.0f}% if scored only as tasks end")
    with claim("our two scores are the record's"):
        assert abs(backward - close_up[name].backward_transfer) < 0.1
        assert abs(worst - close_up[name].worst_case_accuracy) < 0.1
    with claim("scoring only as tasks end misses the worst"):
        assert worst < coarse - 5
with claim("DER++ has shallower dips"):
    assert close_up["der++"].worst_case_accuracy > close_up["er"].worst_case_accuracy


# %% [markdown]
# DER++ has shallower dips. Compare this score only between runs that were scored equally often.
#
# ## Summary
#
# - EWC and SI tie each weight to an anchor, by its Fisher information or by its share of the progress.
#   LwF ties the answers on new images to a teacher's. None stores an image.
# - They can help when the labels stay and the domain changes. They trade plasticity for stability, so
#   the strength must suit the stream.
# - When classes arrive in turn they keep the distinctions within each task, and never learn those
#   between tasks. The score is that of fine-tuning.
# - DER++ distils on stored images. It needs no boundaries, and has a higher mean than plain replay on split and rotated digits.
# - Even replay forgets sharply for a while after a change. Only frequent scoring shows it.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** EWC protects important weights, yet scores about 20% on split digits. Why?
#
# <details class="choice"><summary>Its springs are far too weak to hold.</summary>
#
# **No.** Far stiffer ones keep the early tasks only by not learning the late ones.
#
# </details>
# <details class="choice"><summary>The old digits are erased.</summary>
#
# **No.** It can still tell a 0 from a 1.
#
# </details>
# <details class="choice"><summary>It never compares across tasks.</summary>
#
# **Right.** Told the pair, it is over 90% right. No batch ever held both a 0 and an 8.
#
# </details>

# %% [markdown]
# **Question 2.** On which stream should a regulariser help most?
#
# <details class="choice"><summary>New classes in every task.</summary>
#
# **No.** That needs comparisons that no spring can supply.
#
# </details>
# <details class="choice"><summary>A shuffled stream.</summary>
#
# **No.** Nothing is forgotten there, so a spring can only slow the learning.
#
# </details>
# <details class="choice"><summary>The same labels, with changing images.</summary>
#
# **Right.** Every batch compares all the classes, so there is only old knowledge to protect.
#
# </details>

# %% [markdown]
# **Question 3.** An old task scores well whenever a task ends. Was it safe in between?
#
# <details class="choice"><summary>Only frequent scoring can tell.</summary>
#
# **Right.** Worst-case accuracy knows only the moments at which we looked.
#
# </details>
# <details class="choice"><summary>Yes, forgetting is gradual.</summary>
#
# **No.** It can plunge in a few batches, and recover.
#
# </details>
# <details class="choice"><summary>Yes, if every old image is replayed.</summary>
#
# **No.** The stability gap appears even then.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** The first EWC kept a separate spring for every past task, so its memory grew without
# end. Show that this was needless. Given each task's anchors and importances, return one anchor and one
# importance whose penalty has the same slope, everywhere, as the sum of theirs. All importances are
# positive.
#
# <details><summary>Hint</summary>
#
# The slope for one weight is $\sum_k \Omega_k (\theta - \theta_k^*)$. Write it as
# $\Omega \, (\theta - \theta^*)$.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_merge(merge_springs):
    generator = torch.Generator().manual_seed(17)
    anchors = 3 * torch.randn(4, 5, generator=generator)
    importances = 0.1 + 4 * torch.rand(4, 5, generator=generator)
    for tasks in (2, 4):
        stiffness = importances[:tasks].sum(dim=0)
        rest = (importances[:tasks] / stiffness * anchors[:tasks]).sum(dim=0)
        got = merge_springs(anchors[:tasks].clone(), importances[:tasks].clone())
        assert isinstance(got, tuple | list) and len(got) == 2, "return two tensors."
        hint = "The anchor comes first. It is where the springs' forces cancel."
        expect(got[0], rest, "The anchor", hint=hint)
        hint = "Two springs on one weight are stiffer than either."
        expect(got[1], stiffness, "The importance", hint=hint)


# %% tags=["blank"]
def merge_springs(anchors, importances):  # both (tasks, weights); return two (weights,)
    raise NotImplementedError  # replace this line


check_merge(merge_springs)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def merge_springs(anchors, importances):
#     return anchors.mean(dim=0), importances.sum(dim=0)
#
#
# check_merge(merge_springs)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def merge_springs(anchors, importances):
#     total = importances.sum(dim=0)
#     return (importances * anchors).sum(dim=0) / total, total
#
#
# check_merge(merge_springs)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Take one weight at a distance $d$ from its anchor, with no other loss, and let
# $s = \eta \lambda \Omega$ for a learning rate $\eta$. Where does an ordinary gradient step on Eq. (18.1) leave it? And
# ours, which takes the force where the step lands? When does each diverge?
#
# <details><summary>Answer</summary>
#
# The ordinary step gives $(1 - s) \, d$, which grows in size at every step once $s > 2$. Ours solves
# $d' = d - s \, d'$, so $d' = d / (1 + s)$, which always shrinks. For small $s$ the two agree.
#
# </details>
#
# **Exercise 3.** Keep the split stream, but ask only whether a digit is odd: in `watch`, learn from
# `y % 2` and score against `y_test % 2`. The images and their order are the same as before. Should
# the regularisers now help? Try it.
#
# <details><summary>Answer</summary>
#
# Yes. Every task now holds both labels, so no output is pushed down for a whole task, and the change
# from 0 and 1 to 2 and 3 is a change of domain. What defeats a regulariser is the way that the labels
# arrive, and not how different the images look.
#
# </details>

# %% [markdown]
# ## Read next
#
# - Kirkpatrick and others (2017) introduce EWC, and derive its springs from Bayes' rule.
# - Hsu and others (2018) run the regularisers on new classes and on new domains, side by side.
# - Buzzega and others (2020) introduce DER++.
# - De Lange and others (2023) measure the stability gap in many methods.
#
# The [bibliography](../book/reference/bibliography.md) has the full references.
