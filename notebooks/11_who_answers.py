# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 11. Who answers?
#
# Neither TFDSViT nor SEDEM can forget what it has frozen. So why do they still make mistakes?
#
# **You will be able to** split errors into wrong expert and wrong class, and spot a score that
# grouping flatters.
#
# **You need** chapters [6](06_energy.ipynb) and [9](09_selector.ipynb). New words are in the
# [glossary](../book/reference/glossary.md).
#
# We train the package's version of each, as printed, on the usual stream. Then we look at some test
# images that TFDSViT gets wrong.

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
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import show, slider, subplots, task_colour, to_numpy, use_style

use_style()
data = tfcl.load("mnist-5k")
learners = {name: tfcl.make(name, data.spec, seed=0) for name in ("tfdsvit", "sedem")}
stream = tfcl.split_stream(data, seed=0).to(learners["sedem"].device)
for learner in learners.values():
    for x, y in stream:
        learner.observe(x, y)

x_test, y_test, tasks = stream.data.x_test, stream.data.y_test, stream.test_tasks
said = learners["tfdsvit"].predict(x_test)
mistakes = (said != y_test).nonzero().flatten()

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(2, 8, figsize=(6.4, 2.2))
for ax, row in zip(axes.flat, mistakes.tolist(), strict=False):
    ax.imshow(to_numpy(x_test[row, 0]))
    ax.set_title(f"“{said[row]}”")
    ax.set_axis_off()
show(
    fig,
    alt="Sixteen handwritten digits, mostly easy to read, each under a wrong label.",
)


# %% [markdown]
# Many of these are perfectly legible, and the model has an expert that would name them at once. It
# did not ask that expert.
#
# ## Two ways to be wrong
#
# Both methods answer in two steps. A selector gives each expert $k$ a score $s_k(\mathbf{x})$: minus
# the energy of [chapter 6](06_energy.ipynb), or the bound of [chapter 9](09_selector.ipynb). The
# expert with the best score then names the class. With $\mathcal{Q}_k(\mathbf{x})$ for the answer of
# expert $k$,
#
# $$
# k^\star = \arg\max_k s_k(\mathbf{x}), \qquad \hat y = \mathcal{Q}_{k^\star}(\mathbf{x}). \tag{11.1}
# $$
#
# To see inside that, we ask *every* expert about every image.

# %%
@torch.no_grad()
def ask_everyone(learner, x):
    experts = range(len(learner.experts))
    return torch.stack([learner.logits(x, k).argmax(dim=1) for k in experts], dim=1)


def pick(table, chosen):
    """From an (N, experts) table, each row's entry for its chosen expert."""
    return table.gather(1, chosen[:, None])[:, 0]


votes, scores = {}, {}  # both (1000, experts)
for name, learner in learners.items():
    votes[name] = ask_everyone(learner, x_test)
    scores[name] = learner.selector.scores(learner, x_test).detach()
    answers = pick(votes[name], scores[name].argmax(dim=1))  # Eq. (11.1)
    with claim("Eq. (11.1) gives the package's answers"):
        assert (answers == learner.predict(x_test)).float().mean() > 0.998

# %% [markdown]
# Call an expert *qualified* for a class if it gets most of that class's training images right. Write
# $U$ for the event that the chosen expert is qualified for the image's class. Every error falls on
# one side of it:
#
# $$
# P(\hat y \ne y) = \underbrace{P(\hat y \ne y,\ \text{not } U)}_{\text{wrong expert}}
# + \underbrace{P(\hat y \ne y,\ U)}_{\text{wrong class}}. \tag{11.2}
# $$

# %%
x_train, y_train = stream.data.x_train[:1500], stream.data.y_train[:1500]
skill, kinds = {}, {}
for name, learner in learners.items():
    right = (ask_everyone(learner, x_train) == y_train[:, None]).float()
    skill[name] = torch.stack([right[y_train == c].mean(dim=0) for c in range(10)])

    chosen = scores[name].argmax(dim=1)  # (1000,)
    wrong = pick(votes[name], chosen) != y_test
    qualified = skill[name][y_test, chosen] > 0.5
    kinds[name] = {"wrong expert": wrong & ~qualified, "wrong class": wrong & qualified}

    by_selector, by_expert = (int(kind.sum()) for kind in kinds[name].values())
    print(f"{name}: {by_selector} wrong expert, {by_expert} wrong class, of 1,000")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(1, 2, figsize=(6.4, 2.9), sharey=True)
for ax, name in zip(axes, learners, strict=True):
    below = 0
    for (kind, rows), colour in zip(kinds[name].items(), ("C1", "C0"), strict=True):
        counts = to_numpy(y_test[rows].bincount(minlength=10))
        label = kind if name == "sedem" else None
        ax.bar(range(10), counts, bottom=below, color=colour, label=label)
        below = below + counts
    ax.set(title=f"{name} (as printed)", xlabel="true digit", xticks=range(10))
axes[0].set_ylabel("errors in 100 images")
fig.legend(loc="outside lower center", ncols=2)
show(
    fig,
    alt="Errors for each digit under both methods. More of them come from the wrong "
    "expert than from the wrong class.",
)
with claim("most errors come from asking the wrong expert"):
    errors = [[int(rows.sum()) for rows in kinds[name].values()] for name in learners]
    assert sum(wrong_expert - wrong_class for wrong_expert, wrong_class in errors) > 0
    someone_knows = (votes["tfdsvit"] == y_test[:, None]).any(dim=1)
    assert someone_knows[mistakes].float().mean() > 0.5


# %% [markdown]
# Taken together, most errors belong to the selector, and no better classifier could remove them.
#
# ## Three ways to route
#
# Suppose that we knew more about a test image than its pixels. There are three levels of knowledge.
#
# - **Per image**, Eq. (11.1). The selector sees one image. This is the task-free setting.
# - **Per task group.** We are told which test images belong together, though not which task they
#   are from. They all go to the expert with the best *mean* score over their group $G$:
#
#   $$
#   k^\star = \arg\max_k \frac{1}{|G|} \sum_{\mathbf{x} \in G} s_k(\mathbf{x}). \tag{11.3}
#   $$
#
# - **True task.** We are told the task, and ask the expert that is best at its training images.
#
# The last two are [diagnostics](02_streams.ipynb#the-protocol), and not task-free scores.

# %%
def routes(name):
    """The expert chosen for each test image, under each mode."""
    by_group = torch.stack([scores[name][tasks == t].mean(dim=0) for t in range(5)])
    by_skill = skill[name].view(5, 2, -1).mean(dim=1)  # (tasks, experts)
    return {
        "per image": scores[name].argmax(dim=1),
        "task group": by_group.argmax(dim=1)[tasks],  # Eq. (11.3)
        "true task": by_skill.argmax(dim=1)[tasks],
    }


def accuracy(name, chosen):
    return 100 * (pick(votes[name], chosen) == y_test).float().mean().item()


found = {n: {m: accuracy(n, k) for m, k in routes(n).items()} for n in learners}
for name, modes in found.items():
    print(f"{name:>8}:", ", ".join(f"{m} {a:.1f}%" for m, a in modes.items()))

# %% [markdown]
# Every record of a growing method holds both diagnostics, and they agree with ours.

# %%
from tfcl_lite.experiment.metrics import routing_diagnostics

for name, learner in learners.items():
    theirs, ours = routing_diagnostics(learner, stream), found[name]
    with claim("the package's diagnostics agree with ours"):
        assert abs(theirs["task_group_accuracy"] - ours["task group"]) < 0.3
        assert abs(theirs["true_task_accuracy"] - ours["true task"]) < 2
    with claim("being told the task gains over two points"):
        assert ours["true task"] > ours["per image"] + 2

# %% [markdown]
# Now follow single images through SEDEM. Each bar is one expert's VAE loss, so the lowest wins. Its
# colour is the task that the expert knows best, and under it is what the expert would say. Grouping
# repairs images 1 and 2. Only the true task repairs 3 and 4.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
modes, losses = routes("sedem"), -scores["sedem"]
alone, grouped, told = (pick(votes["sedem"], k) == y_test for k in modes.values())
repaired = (~alone & grouped & told, ~alone & ~grouped & told)
examples = torch.cat([rows.nonzero()[:2, 0] for rows in repaired]).tolist()
with claim("grouping repairs images 1 and 2, and only the true task repairs 3 and 4"):
    assert len(examples) == 4
examples += range(4 - len(examples))  # any images will do in place of missing ones
specialities = skill["sedem"].view(5, 2, -1).mean(dim=1).argmax(dim=0).tolist()


def draw(number, mode):
    row = examples[number - 1]
    chosen, heights = int(modes[mode][row]), to_numpy(losses[row])
    answers, truth = votes["sedem"][row].tolist(), int(y_test[row])
    fig, (left, ax) = subplots(1, 2, figsize=(6.4, 2.8), width_ratios=(1, 4))
    left.imshow(to_numpy(x_test[row, 0]))
    left.set_title(f"a {truth}")
    left.set_axis_off()
    ax.bar(range(len(heights)), heights, color=[task_colour(t) for t in specialities])
    top = 1.25 * losses[examples].max().item()
    ax.plot(chosen, heights[chosen] + 0.07 * top, "v", markersize=10)
    ax.set_xticks(range(len(heights)), answers)
    ax.set(
        xlabel="each expert's answer, oldest first", ylabel="VAE loss", ylim=(0, top)
    )
    verdict = "right" if answers[chosen] == truth else "wrong"
    return fig, (
        f"Expert {chosen + 1} is asked and says {answers[chosen]}, which is {verdict}. "
        f"Over all test images this mode scores {found['sedem'][mode]:.1f}%."
    )


slider(
    draw,
    controls={"test image": range(1, 5), "routing": list(modes)},
    alt="A digit beside each expert's loss for it, with a marker on the expert that is asked. "
    "Routing by group or by true task moves the marker to one that answers rightly.",
)

# %% [markdown]
# ## Why grouping is so strong
#
# A selector that is right on average can still be wrong on many images, because scores vary from
# image to image. Averaging $n$ of them divides that variation by $\sqrt n$ and leaves the average
# alone. A group need not be large. We cut each task's 200 test images into groups of $n$:

# %%
sizes, curves = [1, 2, 4, 8, 20, 50, 200], {}
for name in learners:
    curves[name] = []
    for n in sizes:
        chosen = torch.empty_like(tasks)
        for task in range(5):
            for group in (tasks == task).nonzero().flatten().split(n):
                chosen[group] = scores[name][group].mean(dim=0).argmax()  # Eq. (11.3)
        curves[name].append(accuracy(name, chosen))

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.0))
for (name, curve), style in zip(curves.items(), ("o-", "s--"), strict=True):
    ax.semilogx(sizes, curve, style, label=f"{name} (as printed)")
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.set(xlabel="images known to share a task", ylabel="accuracy (%)", ylim=(None, 100))
ax.legend(loc="lower right")
show(
    fig,
    alt="Accuracy against the size of the group. Both methods gain most of the way with "
    "only four images to a group.",
)
with claim("groups of four already beat single images"):
    assert all(curve[2] > curve[0] + 1 for curve in curves.values())

# %% [markdown]
# The networks are the same at every point of those curves. Only the question has changed: with a
# large group, ten classes have in effect become two.
#
# Averaging removes noise, but not bias. If a poor expert has the best mean score, the whole group
# goes to it. So a grouped score can stay below the true-task score, as SEDEM's does.
#
# ## Why the selector errs
#
# An autoencoder is trained to rebuild its own images, and never to *fail* on other ones. So its
# energy follows whatever makes an image easy or hard for everyone. Here is each test image's lowest
# energy in TFDSViT among the qualified experts, against its lowest among the rest.

# %%
energies = -scores["tfdsvit"]
qualified = skill["tfdsvit"][y_test] > 0.5  # (1000, experts)
own = energies.masked_fill(~qualified, torch.inf).amin(dim=1)
rival = energies.masked_fill(qualified, torch.inf).amin(dim=1)
correlation = torch.corrcoef(torch.stack([own, rival]))[0, 1]
print(f"correlation: {correlation:.2f}")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(5.4, 3.8))
for task in range(5):
    points = to_numpy([own[tasks == task], rival[tasks == task]])
    name = f"{2 * task} and {2 * task + 1}"
    ax.scatter(*points, s=9, color=task_colour(task), label=name, linewidths=0)
ax.axline((0, 0), slope=1, linewidth=1)
ax.text(0.97, 0.05, "the wrong expert wins", ha="right", transform=ax.transAxes)
ax.set(xlabel="energy, best qualified expert", ylabel="energy, best other expert")
fig.legend(loc="outside right center", markerscale=2, handletextpad=0)
show(
    fig,
    alt="A cloud of points that rises with the diagonal. Most lie above it, and "
    "those below it go to the wrong expert.",
)
with claim("the two energies rise together"):
    assert correlation > 0.4

# %% [markdown]
# The two energies rise together: an image that is hard for its own expert is hard for the others too.
# Only a point's height above the line is about the expert, and the points below it are routed
# wrongly.
#
# ## At full size, and on photographs
#
# Digits are kind to autoencoders. In a photograph most pixels are background and texture, which all
# the tasks share. CIFAR-10 has small photographs of ten classes, in five tasks, and CIFAR-100 a
# hundred, in twenty. These are recorded runs of both methods as printed. "Ours" is per image.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results import Cell, mean, table

cells = {
    f"{m}, {name}": Cell(m, name, {"budget": "plain"})
    for name in ("mnist", "cifar10", "cifar100")
    for m in learners
}
columns = ["task_group_accuracy", "true_task_accuracy", "submodels", "cpu_seconds"]
display(Markdown(table(cells, columns)))
with claim("on CIFAR-10, the true task gains over thirty points and grouping does not"):
    for method in learners:
        photographs = cells[f"{method}, cifar10"]
        assert mean(photographs, "true_task_accuracy") > mean(photographs) + 30
        assert mean(photographs, "task_group_accuracy") < 45
with claim("by group, TFDSViT passes its printed score on MNIST"):
    assert mean(cells["tfdsvit, mnist"], "task_group_accuracy") > 98.12
with claim("the true task mends most errors, except on CIFAR-100"):
    for cell in cells.values():
        mended = (mean(cell, "true_task_accuracy") - mean(cell)) / (100 - mean(cell))
        assert 0.3 < mended < 0.45 if cell.data == "cifar100" else mended > 0.5


# %% [markdown]
# On MNIST, routing by group lifts TFDSViT past the 98.12 that its paper prints.
#
# On CIFAR-10 the experts are usable and the selectors are not: more than thirty points lie between
# being told the task and having to find it. Grouping does not close that gap, because here the
# selectors are biased as well as noisy. [Chapter 12](12_photographs.ipynb) finds the bias and removes
# it. On CIFAR-100 the experts are poor as well, and the true task mends only a third to two fifths of
# the errors. Bear in mind that with the true task, guessing already scores 50% on CIFAR-10 and 20% on CIFAR-100.
#
# > **What the authors' scripts do.** Both papers describe routing without task information. The
# > released CIFAR scripts route by task group, as in Eq. (11.3), and we do not know which score went
# > into the published tables.
#
# ## Summary
#
# - On digits and on CIFAR-10, most errors come from asking the wrong expert. On CIFAR-100, even the
#   right expert is usually wrong.
# - Routing a group of images together hides many of them. Only routing per image is task-free.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** On digits, where do most of these methods' errors come from?
#
# <details class="choice"><summary>The wrong expert is asked.</summary>
#
# **Right.** Each new expert is a rival for every image.
#
# </details>
# <details class="choice"><summary>Frozen experts slowly forget.</summary>
#
# **No.** Their weights never change.
#
# </details>
# <details class="choice"><summary>The experts are too small.</summary>
#
# **No.** Told the task, they are nearly always right.
#
# </details>

# %% [markdown]
# **Question 2.** A selector averages its scores over each task's test images, but reads no task
# label. Is its accuracy task-free?
#
# <details class="choice"><summary>Yes: no label is read.</summary>
#
# **No.** The groups were made from the labels.
#
# </details>
# <details class="choice"><summary>Yes, if the groups are small.</summary>
#
# **No.** Groups of four give most of the gain.
#
# </details>
# <details class="choice"><summary>No: the groups leak it.</summary>
#
# **Right.** Replay gets no such help.
#
# </details>

# %% [markdown]
# **Question 3.** When does grouping fail to help?
#
# <details class="choice"><summary>When a poor expert scores best on average.</summary>
#
# **Right.** Averaging removes noise, and leaves bias.
#
# </details>
# <details class="choice"><summary>When scores vary between images.</summary>
#
# **No.** That is just what averaging cures.
#
# </details>
# <details class="choice"><summary>Never, with enough images.</summary>
#
# **No.** On CIFAR-10, groups of 2,000 leave SEDEM no better off.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** How good could a perfect selector be? Given `votes`, of shape (images, experts),
# return the share of the images that *some* expert gets right. Why does this flatter a model with
# many experts?
#
# <details><summary>Hint</summary>
#
# Compare `votes` with `labels[:, None]`, and reduce over the experts before you average.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_ceiling(ceiling):
    seed = torch.Generator().manual_seed(0)
    hint = "Count each image once. A different expert may be right for each."
    for n, experts in ((7, 2), (13, 1), (11, 11), (97, 4)):
        votes = torch.randint(6, (n, experts), generator=seed)
        labels = torch.randint(6, (n,), generator=seed)
        wanted = sum(labels[i] in votes[i] for i in range(n)) / n
        expect(attempt(ceiling, votes, labels), wanted, "The share", hint=hint)


# %% tags=["blank"]
def ceiling(votes, labels):
    raise NotImplementedError  # replace this line


check_ceiling(ceiling)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def ceiling(votes, labels):
#     return (votes == labels[:, None]).float().mean(dim=0).max()
#
#
# check_ceiling(ceiling)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def ceiling(votes, labels):
#     # It uses the label. Ten experts that each always say one digit would score 100%.
#     return (votes == labels[:, None]).any(dim=1).float().mean()
#
#
# check_ceiling(ceiling)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** Five experts each know one task perfectly, and nothing else. The selector picks
# the right one for 30% of the images, and spreads its errors evenly. What is the accuracy per
# image? What is it if each task's 2,000 test images vote on one expert?
#
# <details><summary>Answer</summary>
#
# 30%, and almost surely 100%. The right expert gets about 600 votes and each rival about 350, a gap
# of many standard deviations. A selector barely better than chance looks perfect when grouped.
#
# </details>
#
# **Exercise 3.** A colleague subtracts from each expert's scores their mean over the test set, and
# accuracy rises. Is this still routing per image? How could the idea be made legitimate?
#
# <details><summary>Answer</summary>
#
# No: each answer now depends on the other test images. Measure each expert's mean on its own buffer
# when it is frozen, and store that number with it.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Nalisnick and others (2018)](https://arxiv.org/abs/1810.09136) show why a model of photographs is a poor judge of what is familiar.
# - [van de Ven and Tolias (2019)](https://arxiv.org/abs/1904.07734) compare scores with the task given and withheld.
