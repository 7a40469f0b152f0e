# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 2. Streams
#
# How accurate is the network that forgot in [chapter 1](01_forgetting.ipynb)?
#
# **You will be able to** state the task-free protocol, build its streams, and compute three measures
# of a run.
#
# **You need** [chapter 1](01_forgetting.ipynb). New words are in the
# [glossary](../book/reference/glossary.md).
#
# Here it is, scored in two ways on the same test images.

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

import tfcl_lite as tfcl
from tfcl_lite.streams import make_stream

data = tfcl.load("mnist-5k")
learner = tfcl.make("finetune", data.spec, seed=0)
for x, y in tfcl.split_stream(data, seed=0):
    learner.observe(x, y)

with torch.no_grad():
    scores = learner.network(data.x_test.to(learner.device) / 255).cpu()  # (1000, 10)
task = data.y_test // 2  # (1000,) 0 and 1 are task 0, 2 and 3 are task 1, ...
in_task = torch.arange(10) // 2 == task[:, None]  # (1000, 10)

unaided = scores.argmax(dim=1) == data.y_test
told = scores.masked_fill(~in_task, -torch.inf).argmax(dim=1) == data.y_test

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import show, slider, subplots, task_colour, to_numpy, use_style

use_style()
fig, axes = subplots(1, 2, figsize=(6.4, 2.7), sharey=True)
for ax, right, name in zip(
    axes, (told, unaided), ("Told the task", "Not told"), strict=True
):
    heights = [100 * right[task == t].float().mean() for t in range(5)]
    ax.bar(range(1, 6), heights, color=[task_colour(t) for t in range(5)])
    ax.set(
        title=f"{name}: {right.float().mean():.0%}", xlabel="task", xticks=range(1, 6)
    )
axes[0].set(ylabel="accuracy (%)", ylim=(0, 100))
show(
    fig,
    alt="Accuracy on each of five tasks. Told the task, the network scores well on all. Not told, "
    "it scores on the last task only.",
)
with claim("being told the task adds over thirty points"):
    assert told.float().mean() > unaided.float().mean() + 0.3

# %% [markdown]
# On the left, we tell the network which pair each image belongs to, and it chooses between two
# digits. On the right it chooses among all ten. One small hint makes a failed learner look
# respectable. A score in continual learning means nothing until you know three things: in what order
# the images came, what the learner was told, and what was measured.
#
# ## The protocol
#
# The field has names for what a learner is told.
#
# | Setting | Told when a task ends? | Told a test image's task? |
# |---|---|---|
# | Task-incremental | yes | yes |
# | Class-incremental | yes | no |
# | **Task-free** | no | no |
#
# This book is about the last row. A score that uses the test images' tasks, like the one on the left,
# we call a **diagnostic**: it can explain a result, but is not one. Our experiments keep to five
# rules, and say so where they do not.
#
# 1. **One pass, ten images at a time.** A learner may store images in a buffer of stated size.
# 2. **Images and labels only.** It gets no task, no boundary, and not the length of the stream.
# 3. **Each test image is answered alone**, or *per image*. A batch of test images from one task would
#    be a hint much like the one above.
# 4. **Settings are chosen on validation images**, held out from the training set. The test set is
#    scored once the settings are fixed.
# 5. **A score comes with its cost** and its number of seeds.
#
# ## The split stream
#
# Both papers' main benchmark cuts a data set into tasks of a few classes, shuffles within each task,
# and plays the tasks in turn. With MNIST and two digits to a task, it is called *Split MNIST*.
# In code, it is a shuffle followed by a stable sort.

# %%
generator = torch.Generator().manual_seed(0)
order = torch.randperm(4000, generator=generator)
tasks, places = (data.y_train[order] // 2).sort(stable=True)  # (4000,) each
order = order[places]  # the rows of x_train, in order of arrival

split = make_stream("split", data, seed=0)
with claim("the package's split stream has the same tasks, and each image once"):
    assert torch.equal(tasks, split.tasks)
    assert torch.equal(order.sort().values, split.order.sort().values)
print(split)
print("Tasks change at batches", split.boundaries)


# %% [markdown]
# The split stream is a hard order for a plain network, since old classes never return. For a
# method that must notice change, it is an easy one: every change is abrupt, and brings new labels
# with it. The other streams each take away one of those comforts.
#
# ## Fuzzy boundaries
#
# Real change is often gradual. Both papers test on "fuzzy" boundaries, but mean different things.
#
# **TFDSViT overlaps the tasks.** The next task starts to arrive when half of the current one has
# passed. To build this, give each image of task $k$ a random time of arrival, and sort by time:
#
# $$
# \tau = k \, (1 - f) + u, \qquad u \sim \text{Uniform}(0, 1). \tag{2.1}
# $$
#
# Each task lasts one unit of time. The *fuzziness* $f$ is the share of it that overlaps the next
# task: 0 gives the split stream, 0.5 the paper's, and 1 a complete shuffle. The package calls this
# stream `"fuzzy"`, and the next one `"swapped"`.

# %%
def overlap(tasks, f):
    times = tasks * (1 - f) + torch.rand(len(tasks), generator=generator)  # Eq. (2.1)
    return tasks[times.argsort()]


def mixture(tasks, windows=10):
    """Each task's share of each stretch of the stream: (windows, 5)."""
    parts = torch.eye(5)[tasks].tensor_split(windows)
    return torch.stack([part.mean(dim=0) for part in parts])


# The random draws differ from the package's, so compare the mixtures.
fuzzy = make_stream("fuzzy", data, fuzziness=0.5)
with claim("our overlapped stream mixes the tasks as the package's does"):
    assert torch.allclose(mixture(overlap(tasks, 0.5)), mixture(fuzzy.tasks), atol=0.12)


# %% [markdown]
# **SEDEM swaps images between tasks.** The tasks keep their places, but some images trade places
# with images of another task. With $n$ images in each task, we let each pair of neighbours exchange
#
# $$
# s = \lfloor f \, n / 2 \rfloor \tag{2.2}
# $$
#
# of them, so that a task with two neighbours gives away a share $f$ of its images.

# %%
def swap(tasks, f, n=800):
    s, tasks = int(f * n / 2), tasks.clone()  # Eq. (2.2)
    places = [k * n + torch.randperm(n, generator=generator) for k in range(5)]
    for k in range(4):
        here, there = places[k][n - s :], places[k + 1][:s]  # no image moves twice
        tasks[here], tasks[there] = k + 1, k
    return tasks


swapped = make_stream("swapped", data, fuzziness=0.2)
with claim("our swapped stream mixes the tasks as the package's does"):
    assert torch.equal(mixture(swap(tasks, 0.2), 5), mixture(swapped.tasks, 5))


# %% [markdown]
# > **Departure from the papers.** Each describes its fuzzy stream in one sentence, with no
# > proportions. Equations (2.1) and (2.2) are our readings.
#
# Does blurring the boundaries stop a network forgetting? Fine-tune on both kinds, at five levels.

# %%
def final_accuracy(method, stream, **options):
    return tfcl.run(
        method,
        data,
        stream=stream,
        stream_options=options,
        score_on="validation",
        eval_every=0,
        progress=False,
    ).accuracy


levels = [0, 0.2, 0.5, 0.8, 1]
blurred = {
    (kind, f): final_accuracy("finetune", kind, fuzziness=f)
    for kind in ("fuzzy", "swapped")
    for f in levels
}


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw_fuzziness(f):
    fig, axes = subplots(2, 1, figsize=(6.4, 3.9), sharex=True)
    names = {"fuzzy": "Overlapped", "swapped": "Swapped"}
    for ax, (kind, name) in zip(axes, names.items(), strict=True):
        shares = to_numpy(mixture(make_stream(kind, data, fuzziness=f).tasks, 40))
        ax.stackplot(
            [2.5 * window for window in range(41)],
            100 * shares[[*range(40), 39]].T,
            step="post",
            colors=[task_colour(t) for t in range(5)],
            labels=[f"task {t + 1}" for t in range(5)] if kind == "fuzzy" else (),
        )
        ax.set(xlim=(0, 100), ylim=(0, 100), ylabel="share (%)")
        ax.set_title(f"{name}: fine-tuning ends at {blurred[kind, f]:.0f}%")
    axes[1].set_xlabel("position in the stream (%)")
    fig.legend(loc="outside lower center", ncols=5, handlelength=1)
    return fig, "Each accuracy is one run, scored on validation images."


slider(
    draw_fuzziness,
    controls={"fuzziness": levels},
    start={"fuzziness": levels[len(levels) // 2]},
    alt="Each task's share of the arriving images over time, for overlapped and for swapped tasks. "
    "More fuzziness mixes neighbouring tasks, and full overlap mixes them all.",
)
with claim("only a complete overlap stops the forgetting"):
    assert blurred["fuzzy", 1] > 70
    assert all(score < 60 for case, score in blurred.items() if case != ("fuzzy", 1))

# %% [markdown]
# Blurring helps, but most digits are still lost until the overlap is nearly complete. What counts for
# fine-tuning is which classes are still arriving at the end, and the first tasks are long gone by
# then.
#
# ## Recurring tasks and new domains
#
# Three more streams ask sharper questions of a model that grows.
#
# - In a **recurring** stream, the five tasks come round again. Nothing in the second half is new, so
#   an ideal learner would not grow there.
# - In a **domain** stream, the labels stay and the look changes. All ten digits come first as they
#   are, and then with black and white exchanged. A learner that waits for a new label sees no change.
# - In a **cross-domain** stream, one data set follows another. SEDEM follows MNIST with house numbers
#   or photographs.
#
# Those need a download, so here inverted digits stand in for the second data set.

# %%
two_domains = tfcl.Dataset(
    "digits, then inverted digits",
    x_train=torch.cat([data.x_train, 255 - data.x_train]),
    y_train=torch.cat([data.y_train, data.y_train + 10]),
    x_test=torch.cat([data.x_test, 255 - data.x_test]),
    y_test=torch.cat([data.y_test, data.y_test + 10]),
    classes=(*data.classes, *(f"inverted {name}" for name in data.classes)),
)
streams = {
    "split": split,
    "recurring": make_stream("recurring", data),
    "domain": make_stream("domain", data),
    "cross-domain": make_stream("split", two_domains),
}

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(4, 1, figsize=(6.4, 3.9))
for ax, (name, stream) in zip(axes, streams.items(), strict=True):
    picks = torch.arange(20) * (len(stream.order) // 20)
    images = stream.data.x_train[stream.order[picks], 0]
    ax.imshow(to_numpy(torch.cat(list(images), dim=1)), extent=(0, 20, 0, 1))
    colours = [task_colour(t) for t in stream.tasks[picks]]
    ax.bar(range(20), -0.3, width=1, bottom=-0.05, align="edge", color=colours)
    ax.set(xlim=(0, 20), ylim=(-0.35, 1))
    ax.set_title(
        f"{name}: {len(stream)} batches, {len(stream.task_classes)} tasks", loc="left"
    )
    ax.axis("off")
show(
    fig,
    alt="Twenty images from each of four streams, coloured by task. The recurring stream repeats its tasks. "
    "The domain and cross-domain streams turn to white digits on black half-way.",
)

# %% [markdown]
# Each row samples one stream from start to end. How do fine-tuning and replay fare?

# %%
for kind in ("recurring", "domain"):
    plain, replay = final_accuracy("finetune", kind), final_accuracy("er", kind)
    print(f"{kind:9}  fine-tuning {plain:.0f}%, replay {replay:.0f}%")
    with claim(f"fine-tuning does badly on the {kind} stream"):
        assert plain < (35 if kind == "recurring" else 75)

# %% [markdown]
# A second visit does not rescue fine-tuning: it forgets each task all over again. On the domain
# stream it does better than on the split one, since all ten labels keep arriving. But the test now
# holds both looks, and both learners find that hard. [Chapter 19](19_no_tasks.ipynb) has streams with
# no tasks at all.
#
# ## Three measures of a run
#
# Stop the stream at $T$ evenly spaced moments, and test. Let $a_{t,c}$ be the accuracy on class $c$
# at moment $t$. All three of the book's measures can be read from this one table. We fill it for
# replay.

# %%
learner = tfcl.make("er", data.spec, seed=0)
every = 20  # batches between tests
moments, rows, begun = [], [], []
for seen, (x, y) in enumerate(split, start=1):
    learner.observe(x, y)
    if seen % every == 0 or seen % 80 == 0:  # a task lasts 80 batches
        right = (learner.predict(data.x_test) == data.y_test).float()
        moments.append(seen)
        rows.append([100 * right[data.y_test == c].mean() for c in range(10)])
        begun.append(torch.arange(10) // 2 <= split.tasks[10 * seen - 1])
a, begun = torch.tensor(rows), torch.stack(begun)  # both (20 moments, 10 classes)
at_task_ends = a[torch.tensor(moments) % 80 == 0]  # (5 tasks, 10 classes)

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.1))
table = to_numpy(a.masked_fill(~begun, torch.nan).T)
cells = ax.pcolormesh(moments, range(10), table, cmap="cividis", vmin=0, vmax=100)
ax.invert_yaxis()
ax.plot(
    80 * to_numpy(at_task_ends.argmax(dim=0)) + 80,
    range(10),
    "o",
    markersize=5,
    label="each class's best",
)
ax.set(xlabel="batches seen", ylabel="class", yticks=range(10))
ax.legend(loc="lower left")
fig.colorbar(cells, label="accuracy (%)")
show(
    fig,
    alt="A table of replay's accuracy on each class at twenty moments, shaped like a staircase. "
    "A dot marks each class's best score at the end of a task, usually its own.",
)

# %% [markdown]
# **Final accuracy** is the share of all test images that are labelled correctly at the end. It is the
# book's main score. Our $C$ classes have equally many test images, so it is the mean of
# the last column:
#
# $$
# A = \frac{1}{C} \sum_{c} a_{T,c}. \tag{2.3}
# $$
#
# **Anytime accuracy** asks how useful the learner was along the way. It averages each column over
# $S_t$, the classes of the tasks begun by then, and then averages the columns:
#
# $$
# \bar{A} = \frac{1}{T} \sum_{t} \frac{1}{|S_t|} \sum_{c \in S_t} a_{t,c}. \tag{2.4}
# $$
#
# **Forgetting** is how far each class has fallen from its best at the end of a task, the dot in its
# row. With $E$ for the moments at which a task ends:
#
# $$
# F = \frac{1}{C} \sum_{c} \Big( \max_{t \in E} a_{t,c} - a_{T,c} \Big). \tag{2.5}
# $$

# %%
final = a[-1].mean()  # Eq. (2.3)
anytime = ((a * begun).sum(dim=1) / begun.sum(dim=1)).mean()  # Eq. (2.4)
forgetting = (at_task_ends.max(dim=0).values - a[-1]).mean()  # Eq. (2.5)
print(f"final {final:.1f}%, anytime {anytime:.1f}%, forgetting {forgetting:.1f} points")

# %% [markdown]
# `tfcl.run` returns all three in a `Record`, with the run's costs and the command that repeats it.

# %%
record = tfcl.run("er", data, seed=0, eval_every=every, progress=False)
with claim("the record's three measures are the same as ours"):
    assert abs(record.accuracy - final) < 0.2
    assert abs(record.anytime_accuracy - anytime) < 0.2
    assert abs(record.forgetting - forgetting) < 0.2
print(f"{record.state_bytes / 1e6:.1f} MB, {record.updates} updates: {record.command}")


# %% [markdown]
# No one measure is enough. Final accuracy is a single snapshot, and depends on the last few steps.
# Anytime accuracy is flattered by the start of the stream, when there are only two classes to tell
# apart. Forgetting is zero for a learner that never learns.
#
# ## Summary
#
# - Task-free means no boundaries in training and no task at test time.
# - The split stream has abrupt changes and new labels. Fuzzy streams remove the abruptness, domain
#   streams the new labels, and recurring streams the promise that a change brings something new.
# - Final accuracy, anytime accuracy and forgetting summarise one table. Read them together, beside
#   the cost.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** What is a task-free learner never given?
#
# <details class="choice"><summary>The boundaries of the tasks.</summary>
#
# **Right.** Either would be a large hint.
#
# </details>
# <details class="choice"><summary>The labels of its training images.</summary>
#
# **No.** Every training image has its label.
#
# </details>
# <details class="choice"><summary>A buffer to store images in.</summary>
#
# **No.** It may store images, if it says how many.
#
# </details>

# %% [markdown]
# **Question 2.** A learner's forgetting is zero. What follows?
#
# <details class="choice"><summary>Its final accuracy is high.</summary>
#
# **No.** Always answering 0 forgets nothing, and scores 10%.
#
# </details>
# <details class="choice"><summary>Its accuracy never dipped.</summary>
#
# **No.** Eq. (2.5) looks only at the ends of tasks.
#
# </details>
# <details class="choice"><summary>Little: it may never have learnt.</summary>
#
# **Right.** Read forgetting beside final accuracy.
#
# </details>

# %% [markdown]
# **Question 3.** Test images come in batches of one task each, and a model answers each batch
# together. Is that task-free?
#
# <details class="choice"><summary>No: it is a diagnostic.</summary>
#
# **Right.** Rule 3 answers each image alone.
#
# </details>
# <details class="choice"><summary>Yes: no task label is read.</summary>
#
# **No.** The grouping carries the same hint.
#
# </details>
# <details class="choice"><summary>Yes, if training had no boundaries.</summary>
#
# **No.** The protocol covers testing too.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** When classes differ in size, accuracy over images and the mean in Eq. (2.3) part
# company. Write `balanced_accuracy`: the mean, in percent, of the accuracies of the classes that occur
# in `labels`.
#
# <details><summary>Hint</summary>
#
# Loop over `labels.unique()`, and take the mean within each class first.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_balanced(balanced_accuracy):
    seed = torch.Generator().manual_seed(0)
    hint = "Each class that occurs counts equally, however many images it has."
    for n in (11, 53, 307):
        a, b, luck = torch.randint(5, (3, n), generator=seed)
        labels = a * b  # classes of unequal size, and some that never occur
        said = torch.where(luck < 3, labels, a + b)
        wanted = (
            100
            * ((said == labels) / labels.bincount()[labels]).sum()
            / len(labels.unique())
        )
        expect(attempt(balanced_accuracy, said, labels), wanted, "The score", hint=hint)


# %% tags=["blank"]
def balanced_accuracy(said, labels):
    raise NotImplementedError  # replace this line


check_balanced(balanced_accuracy)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def balanced_accuracy(said, labels):
#     return 100 * (said == labels).float().mean()
#
#
# check_balanced(balanced_accuracy)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def balanced_accuracy(said, labels):
#     by_class = [(said[labels == c] == c).float().mean() for c in labels.unique()]
#     return 100 * torch.stack(by_class).mean()
#
#
# check_balanced(balanced_accuracy)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** A learner is always perfect on the current task and always wrong on the others. Work
# out its three measures on the split stream, with one test at the end of each task.
#
# <details><summary>Answer</summary>
#
# Final accuracy is 20%. Anytime accuracy is (1 + 1/2 + 1/3 + 1/4 + 1/5) / 5, or 45.7%. Forgetting is
# 80 points: eight classes fall from 100 to 0, and two do not fall.
#
# </details>
#
# **Exercise 3.** A learner adds an expert whenever it meets a label that it has never seen. Is it
# task-free? On which of this chapter's streams does it go wrong?
#
# <details><summary>Answer</summary>
#
# It is task-free, since it uses only the labels. It misses the change of domain. On the swapped
# stream it grows at the first stray image, long before that task begins. On the recurring stream its
# last expert learns all five tasks in turn.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [van de Ven and Tolias (2019)](https://arxiv.org/abs/1904.07734) show how much a score depends on what the learner is told.
# - [De Lange and Tuytelaars (2021)](../book/reference/bibliography.md#baselines-in-the-two-papers) set the protocol that our baselines follow.
