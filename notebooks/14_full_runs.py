# ---
# jupyter:
#   accelerator: GPU
#   colab:
#     gpuType: T4
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 14. Full runs, beside the papers
#
# Do the papers' results hold up when every method is run under one protocol?
#
# A paper makes three kinds of claim: that its method reaches a score, that this beats the baselines, and that each
# of its parts helps. We test them in turn. Our runs are recorded, so this chapter trains almost nothing.
#
# **You will be able to** read a results table critically, and run any row of it again.
#
# **You need** chapters [3](03_replay.ipynb), [8](08_keep_and_reuse.ipynb), [11](11_who_answers.ipynb) and [12](12_photographs.ipynb). New words are in the
# [glossary](../book/reference/glossary.md).

# %% tags=["before-setup"]
USE_DRIVE = False  # in Colab, True keeps a long run safe: see "Run any of it again"

import os
import shutil
from pathlib import Path

FOLDER = Path("runs")
if USE_DRIVE:
    from google.colab import drive

    drive.mount("/content/drive")
    FOLDER = Path("/content/drive/MyDrive/tfcl-runs")
    FOLDER.mkdir(exist_ok=True)
    os.environ["TFCL_DATA"] = str(FOLDER / "data")
    # The newest upload of the wheel is kept on Drive, and a new runtime gets it back.
    kept = FOLDER / "wheel"
    if uploads := list(Path().glob("tfcl_lite-*.whl")):
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir()
        shutil.copy(max(uploads, key=os.path.getmtime), kept)
    else:
        for wheel in kept.glob("*.whl"):
            shutil.copy(wheel, ".")

# %% cellView="form" jupyter={"source_hidden": true} tags=["setup", "gpu"]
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

import torch

if torch.cuda.is_available():
    print("Device:", torch.cuda.get_device_name())
else:
    print("Device: CPU. For a GPU in Colab, choose Runtime, Change runtime type.")

# %%
from IPython.display import Markdown, display

import tfcl_lite as tfcl
from tfcl_lite.exercises import Check, expect
from tfcl_lite.figures import show, slider, subplots, use_style
from tfcl_lite.results import COMPARISONS, STUDIES, Cell, mean, table

use_style()


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def draw(name):
    comparison = COMPARISONS[f"split {name}"]
    fig, ax = subplots(figsize=(6.4, 4.8))
    fig.set_layout_engine("none")
    ax.set_position((0.33, 0.18, 0.63, 0.8))
    rows = {method: row for row, method in enumerate(comparison.cells)}
    for paper, mark in zip(comparison.quoted, "^v", strict=True):
        points = [(figure, rows[m]) for m, figure in comparison.figures(paper).items()]
        xs, ys = zip(*points, strict=True)
        ax.plot(
            xs, ys, f"C1{mark}", mfc="none", markersize=8, label=f"quoted in {paper}"
        )
    runs = [
        (r, rows[m]) for m, cell in comparison.cells.items() for r in cell.records()
    ]
    ours = [record.accuracy for record, _ in runs], [row for _, row in runs]
    ax.plot(*ours, "C0o", markersize=5, alpha=0.7, label="ours")
    names = [f"{m}, repaired" if m in ("tfdsvit", "sedem") else m for m in rows]
    ax.set_yticks(range(len(rows)), names)
    ax.set(xlabel="accuracy (%)", ylim=(len(rows) - 0.5, -0.5), xlim=(0, None))
    ax.grid(axis="y")
    fig.legend(loc="lower center", ncols=3, handletextpad=0, columnspacing=0.3)
    return fig, (
        f"Each dot is one seed. {len(set(ours[1]))} of these {len(rows)} methods "
        "have been run."
    )


slider(
    draw,
    controls={"data set": ["mnist", "cifar10", "cifar100", "mini-imagenet"]},
    alt="For each method, our accuracy beside the figures quoted in the two papers. On "
    "MNIST and CIFAR-10 most agree. On mini-ImageNet ours are lower.",
)

# %% [markdown]
# **Ours** is one pass, ten images at a time, scored on each test image alone, with no setting
# [tuned](../book/reference/results.md#how-they-were-made) on test data. **Quoted** figures are copied from the papers,
# which copy many of them from earlier work. Most baselines land where the literature put them, which is some assurance that our
# protocol is theirs.
#
# ## Do the methods reach their scores?
#
# Here are the two methods, repaired as in chapter 12. Beside the score per image is the diagnostic of chapter 11, which sends all
# of a task's test images to one expert. The authors' CIFAR scripts score that way.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
cells, printed, quoted = {}, {}, {}
for name in ("mnist", "cifar10", "cifar100", "mini-imagenet"):
    for method, paper in (("tfdsvit", "TFDSViT"), ("sedem", "SEDEM")):
        row = f"{name}, {method}"
        cells[row] = Cell(method, name)
        printed[row] = COMPARISONS[f"split {name}"].quoted[paper][method]
        quoted[row] = COMPARISONS[f"split {name}"].figures(paper)[method]
display(
    Markdown(
        table(cells, ["task_group_accuracy", "submodels"], {"Quoted (%)": printed})
    )
)
lead = {row: mean(cell) - quoted[row] for row, cell in cells.items()}
assert all(mean(cell, "task_group_accuracy") > quoted[r] for r, cell in cells.items())
assert all(
    abs(lead[row]) < 1 for row in ("mnist, tfdsvit", "mnist, sedem", "cifar10, sedem")
)
assert lead["cifar10, tfdsvit"] > 2 and lead["cifar100, sedem"] > 3
assert lead["mini-imagenet, sedem"] < -5

# %% [markdown]
# Per image, both methods are within a point of their figures on MNIST. On CIFAR-10 SEDEM is too, and TFDSViT is above its own. With a hundred
# classes the picture is mixed, and on mini-ImageNet we fall well short. By group, every figure is passed with room to spare. We do not know which way
# the papers' tables were scored.
#
# So the scores can be reached, but two cautions go with them. It took repairs that the papers do not describe. And our TFDSViT
# ends with dozens of submodels on MNIST and CIFAR-10, where its paper reports six and eight.
#
# ## Would more training do without the repairs?
#
# There is an innocent explanation for chapter 12's failures. The authors' scripts make up to 930 updates for each arriving
# batch, and we make about one. Perhaps the methods as printed only needed more training.
#
# `budget="authors"` has their numbers of updates, their sizes and their much lower learning rates. We run it on `mnist-5k`,
# and again with a tenth and a hundredth of its updates.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(1, 2, figsize=(6.4, 3.4), sharex=True, sharey=True)
budgets = {}
for ax, method in zip(axes, ("tfdsvit", "sedem"), strict=True):
    theirs = [cell for cell in STUDIES["authors"] if cell.method == method]
    names = ("our budget", "a hundredth of theirs", "a tenth", "the authors' budget")
    for name, cell in zip(names, [Cell(method, "mnist-5k"), *theirs], strict=True):
        budgets[f"{method}, {name}"] = cell
    for field, style, label in (
        ("accuracy", "C0o", "per image"),
        ("task_group_accuracy", "C3s", "by group"),
    ):
        points = [(mean(cell, "updates"), mean(cell, field)) for cell in theirs]
        ax.semilogx(*zip(*points, strict=True), style + "-", label=label)
        ours = budgets[f"{method}, our budget"]
        ax.plot(mean(ours, "updates"), mean(ours, field), style, mfc="none", ms=8)
    ax.set(title=f"{method}, as printed", xlabel="updates", ylim=(0, 102))
axes[0].set_ylabel("accuracy (%)")
axes[0].legend(loc="lower right")
show(
    fig,
    alt="Accuracy against updates, at the authors' rates. TFDSViT levels off and SEDEM "
    "climbs. Both end near 98% by group, and lower per image. Hollow marks are our own "
    "small budget, at higher rates.",
)
display(Markdown(table(budgets, ["task_group_accuracy", "submodels", "updates"])))
climb = [cell for name, cell in budgets.items() if name.startswith("sedem")]
ours, hundredth, tenth, full = map(mean, climb)
assert hundredth < tenth < full < ours and mean(climb[3], "task_group_accuracy") > 98
assert mean(climb[3], "updates") > 50 * mean(climb[0], "updates")
ours, hundredth, tenth, full = (budgets[f"tfdsvit, {name}"] for name in names)
assert mean(hundredth) < mean(ours) < mean(full) < mean(ours) + 2
assert abs(mean(full) - mean(tenth)) < 0.5
assert mean(full, "updates") > 400 * mean(ours, "updates")
for cell in (ours, full):
    assert 4 < mean(cell, "task_group_accuracy") - mean(cell) < 5

# %% [markdown]
# Hollow marks are our own budget. SEDEM climbs steadily with training, since at the authors' low rates it needs every update. With all of them its experts
# are excellent: by group it scores 98%. But per image it is still below our own budget, which makes under a fiftieth of the updates. **More training makes
# better experts, and leaves the routing as the weak part.** That is the fault which chapter 12 had to repair.
#
# TFDSViT levels off. A tenth of its authors' updates gives what all of them give, to within half a point. All of them are over four hundred times ours, and
# gain under two points. Routing costs it between four and five points at their budget, just as it does at ours.
#
# So on these digits, more training does not replace the repairs. The runs at the authors' rates are one seed each. What that budget would do on photographs is still open.
#
# ## Do they beat the baselines?
#
# Here is the CIFAR-10 column of both papers' Table 1. Read `er`, which they call "reservoir", and then `tfdsvit` and `sedem`. The
# rest are the baselines of [chapter 3](03_replay.ipynb). Most of our rows have one seed, and
# the three seeds of `er` span about five points, so read only the large gaps. That its mean matches the quoted figure to the digit is chance.

# %%
COMPARISONS["split cifar10"]

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title The same for MNIST, CIFAR-100 and mini-ImageNet (a third party's copy, with a buffer of 5,000)
for name in ("mnist", "cifar100", "mini-imagenet"):
    display(Markdown(f"**{name}**"), COMPARISONS[f"split {name}"])
hundred = COMPARISONS["split cifar100"]
for name in ("er", "mir", "gss", "icarl", "cope", "er-gmed", "wgf-svgd"):
    assert abs(mean(hundred.cells[name]) - hundred.figures("SEDEM")[name]) < 3.5

# %% [markdown]
# Both methods beat plain replay by a wide margin. On CIFAR-100, `er`, `mir`, `gss`, `icarl`, `cope`, `er-gmed` and `wgf-svgd` all land within about three points of their
# quoted figures. But a baseline's score can depend on details that its equations do not show.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
rows = {name: Cell(name, "cifar10") for name in ("er", "er-aug", "icarl")}
rows["icarl, separate passes"] = rows["icarl"].with_settings(separate_passes=True)
display(Markdown(table(rows, ["state_bytes", "updates"])))

ours = {name: mean(cell) for name, cell in rows.items()}
papers = [mean(cells[f"cifar10, {method}"]) for method in ("tfdsvit", "sedem")]
seeds = [record.accuracy for record in rows["er"].records()]
assert 3.5 < max(seeds) - min(seeds) < 6.5 and min(papers) > ours["er"] + 10
assert ours["er-aug"] > ours["er"] + 15 and ours["er-aug"] > max(papers)
assert ours["icarl"] > ours["icarl, separate passes"] + 10

# %% [markdown]
# **Augmentation.** `er-aug` is replay that also turns, shifts and mirrors a copy of each stored image. That gains over 15 points,
# and puts its one seed above both papers' methods. Each stored image is replayed about fifty times, so without it a network can
# learn the buffer by heart.
#
# **Batch norm** is a layer that rescales features by their minibatch's mean and spread. Our iCaRL is far above its quoted figure, and a pleasant surprise needs checking as much as a bad one. We send new and
# stored images through the network together. The code behind the quoted figure sends them apart, so that each group is scaled by
# its own statistics. That one change costs over ten points.
#
# A weak baseline flatters every method beside it. Three of ours, CURL, CN-DPM and Dynamic-OCM, are far under their quoted figures, and
# [Baselines](../book/reference/baselines.md) has the experiments that look for the causes.
#
# ## Does each part help?
#
# An **ablation** takes one part away, and looks for the loss, as in chapter 8. SEDEM's Table 5 swaps its buffer for those of CoPE, MIR and plain
# replay. NoRS simply drops the oldest image, and B1 has no knowledge mask. Here they are on CIFAR-10.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
ablations = COMPARISONS["ablations cifar10"]
display(Markdown(ablations.table(["task_group_accuracy", "submodels"])))
first = {n: c.records()[0] for n, c in ablations.cells.items() if c.records()}  # seed 0
gain = {
    name: record.accuracy - first["sedem"].accuracy for name, record in first.items()
}
for name in ("SEDEM-CoPE", "SEDEM-MIR", "SEDEM-reservoir"):
    assert gain[name] < -5 and first[name].submodels < 3
assert gain["SEDEM-NoRS"] > 2 and abs(gain["SEDEM-B1"]) < 1.5

# %% [markdown]
# **One part reproduces.** SEDEM's buffer beats those of CoPE, MIR and plain replay. But look at the count of experts. A reservoir or a balanced buffer
# keeps old classes, on which the experts agree, so (S1) stops firing. We chose β for the complete method alone, and those rows might recover with another.
#
# **Two parts do not.** Dropping the oldest image, with no selection at all, does *better* than (S4). And taking away the mask changes the score by less
# than the complete method's seeds differ. Each variant has one seed. [Chapter 5](05_protect_and_borrow.ipynb) found no gain from TFDSViT's KTA either.
#
# On CIFAR-100 the buffers cannot be told apart. There the buffer holds two whole tasks, and (S1) fires each time that it fills, which empties it. No image
# ever has to be dropped, so the rule for dropping one is never used. **Check that a part is at work before you ablate it.**

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title SEDEM's variants on MNIST and CIFAR-100
for name in ("mnist", "cifar100"):
    display(Markdown(f"**{name}**"), COMPARISONS[f"ablations {name}"])
for cell in COMPARISONS["ablations cifar100"].cells.values():
    for record in cell.records():  # 500 batches fill its buffer
        assert record.births == list(range(499, 5000, 500))


# %% [markdown]
# What does help is room. On the left we cap each growing method at the same number of networks, as in SEDEM's Figure 3c. On the
# right we vary the buffer, as in its Figure 4. These runs are on `mnist-5k`, as printed, and a faint dot marks each of five seeds.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
def dots(ax, cells, setting, style, label=None):
    """A line through the means, and a faint dot for each seed."""
    places = [cell.records()[0].config[setting] for cell in cells]
    ax.plot(places, [mean(cell) for cell in cells], style, ms=4, label=label)
    for place, cell in zip(places, cells, strict=True):
        values = [record.accuracy for record in cell.records()]
        ax.plot([place] * len(values), values, style[:2] + ".", alpha=0.3)


STYLES = {"tfdsvit": "C2^-", "sedem": "C1v-", "cn-dpm": "C3s--"}
STYLES |= {"dynamic-ocm": "C5D--", "er": "C0o:"}
fig, (left, right) = subplots(1, 2, figsize=(6.4, 3.4), sharey=True)
for method, style in STYLES.items():
    capped, sized = (
        [cell for cell in STUDIES[study] if cell.method == method and cell.records()]
        for study in ("equal-experts", "buffer-size")
    )
    dots(left, capped, "max_experts", style, method)
    if sized:
        dots(
            right,
            [*sized[:2], Cell(method, "mnist-5k"), sized[2]],
            "buffer_size",
            style,
        )
left.set(xlabel="most networks allowed", ylabel="accuracy (%)", xticks=[2, 4, 6])
right.set(xlabel="images in the buffer", xscale="log", ylim=(0, 100))
right.set_xticks([50, 100, 200, 400], [50, 100, 200, 400])
right.minorticks_off()
fig.legend(loc="outside lower center", ncols=3)
show(
    fig,
    alt="Accuracy rises with the cap on networks, and with the size of the buffer. At "
    "the smallest buffer, TFDSViT falls below replay.",
)
for size in (50, 100, 400):
    er, tfdsvit, sedem = (
        mean(Cell(m, "mnist-5k", {"buffer_size": size}))
        for m in ("er", "tfdsvit", "sedem")
    )
    assert sedem > er and (tfdsvit > er) == (size > 50)

# %% [markdown]
# Each method gains from more networks, and from a larger buffer. With only 50 images, TFDSViT falls below replay.
#
# ## Harder streams
#
# SEDEM's Table 4 changes the domain half-way: MNIST is followed by CIFAR-10, or by SVHN's house numbers. One score hides
# which half a method got right, so we give each domain's too. Our SVHN is a smaller copy, with a ninth of the training images. Five in six of that
# stream's test images are then MNIST's, so its overall score cannot be set beside the paper's.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
domains = COMPARISONS["split mnist-cifar10"]
rows = {f"then CIFAR-10: {name}": cell for name, cell in domains.cells.items()}
rows |= {f"then smaller SVHN: {c.method}": c for c in STUDIES["smaller-svhn"]}
extra = {"MNIST (%)": {}, "Second domain (%)": {}}
for row, cell in rows.items():
    for record in cell.records()[:1]:
        halves = torch.tensor(record.class_accuracy[-1]).view(2, 10).mean(dim=1)
        for column, half in zip(extra.values(), halves, strict=True):
            column[row] = f"{half:.0f}"
texts, figures = domains.quoted["SEDEM"], domains.figures("SEDEM")
extra["Quoted (%)"] = {f"then CIFAR-10: {name}": texts[name] for name in texts}
display(Markdown(table(rows, ["parameters"], extra)))
digits, photographs = (int(extra[c]["then CIFAR-10: sedem"]) for c in list(extra)[:2])
assert digits > 94 and photographs < 60
for name in ("er", "er-gmed"):
    assert int(extra["Second domain (%)"][f"then smaller SVHN: {name}"]) < 12
for name in ("er", "er-gmed", "cope"):
    assert mean(domains.cells[name]) > 2 * figures[name]
    assert 5 < mean(domains.cells["sedem"]) - mean(domains.cells[name]) < 12
    assert figures["sedem"] - figures[name] > 50
    assert int(extra["MNIST (%)"][f"then CIFAR-10: {name}"]) > 90
(svhn,) = rows["then smaller SVHN: sedem"].records()
assert max(svhn.births) < svhn.boundaries[4]

# %% [markdown]
# The repaired SEDEM keeps the digits almost whole, so its overall score is set by the photographs. But `er`, `er-gmed` and `cope` keep the digits too, and score
# more than twice their quoted figures. The paper has SEDEM ahead of them by over 50 points, and we find under 12. We do not know why its baselines fared so badly.
#
# On the smaller SVHN, SEDEM's rule never fires, and one expert must learn all the house numbers. That still beats `er` and `er-gmed`, whose dense network
# [can hardly learn them](../book/reference/results.md#larger-and-harder-streams) in one pass. The columns for each domain come from a sample of
# 1,000 test images. As in the paper, a method that cannot grow gets a large network: here an MLP with about as many weights as SEDEM has as printed.
#
# Both papers' Table 3 blurs the boundaries between tasks, TFDSViT's with the stream `fuzzy` and SEDEM's with `swapped`. They print
# the same figures for the baselines that they share, although they describe different streams. We run each as it is described.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title Table 3 of both papers, and the stream with all of SVHN
for name in COMPARISONS:
    if name.startswith(("fuzzy", "swapped")) or name.endswith("svhn"):
        display(Markdown(f"**{name}**"), COMPARISONS[name])
for stream, paper in (("fuzzy", "TFDSViT"), ("swapped", "SEDEM")):
    for name in ("mnist", "cifar10"):
        blurred = COMPARISONS[f"{stream} {name}"]
        for method, margin in (("er", 12), (paper.lower(), 0)):
            assert mean(blurred.cells[method]) > blurred.figures(paper)[method] + margin
fuzzy, swapped = (COMPARISONS[f"{s} cifar10"].cells for s in ("fuzzy", "swapped"))
assert 0 < mean(fuzzy["tfdsvit"]) - mean(fuzzy["er"]) < 4
assert 0 < mean(swapped["er"]) - mean(swapped["sedem"]) < 4
replay = ("er", "mir", "er-gmed", "mir-gmed")
for blurred, method in ((fuzzy, "tfdsvit"), (swapped, "sedem")):
    assert mean(blurred[method]) < max(mean(blurred[name]) for name in replay)

# %% [markdown]
# Both methods pass their quoted figures on blurred MNIST and CIFAR-10. But plain replay passes its own by over 12 points, so most of the papers' lead is gone.
# On CIFAR-10, TFDSViT is a little ahead of `er` and SEDEM a little behind, and with one seed each neither gap can be told from chance. Neither method
# beats the best of the four kinds of replay there. The share of images that are swapped is our guess, so that stream may be easier than SEDEM's.
#
# ## Run any of it again
#
# Set `RUN = True`, and name a comparison, its rows and a budget. The notebook asks Colab for a GPU,
# and its set-up cell says which device it found. Data is downloaded on first use, except
# [mini-ImageNet](../book/reference/data.md). The authors' budget can take hours, so a long run
# times its first batches and prints an estimate.
#
# Colab may take its runtime away before then, with every file on it. So there, also set
# `USE_DRIVE = True` in the notebook's first code cell. The records, the checkpoint, the data and the
# package's wheel are then kept in `tfcl-runs` on your Google Drive.

# %%
RUN = False
NAME, ROWS = "split cifar10", ["er", "tfdsvit", "sedem"]  # ROWS = None is every row
BUDGET, SEEDS = "default", 1  # "authors" makes hundreds of times as many updates

if RUN:
    display(COMPARISONS[NAME].rerun(FOLDER, ROWS, BUDGET, SEEDS))
    if USE_DRIVE:  # Drive uploads late, so wait until it has everything
        drive.flush_and_unmount()
        drive.mount(str(FOLDER.parents[1]))
else:
    print("Choose NAME from:", *COMPARISONS, sep="\n  ")

# %% [markdown]
# Each finished run is saved in `FOLDER`. The run under way is saved there about every 15 seconds, or
# every five minutes on Drive. **If the runtime is lost, reconnect and choose *Run all*.** Once you
# have let it into Drive again, the run carries on. We have rehearsed this in
# [an imitation of Colab](../book/reference/publishing.md#colab), not on Colab itself.
#
# From a terminal, a run that can carry on is
#
# ```bash
# tfcl run sedem --data cifar10 --set budget=authors --checkpoint runs/sedem
# ```
#
# We can watch that work on a small case. We stop a run part-way, as a lost runtime would, and then
# ask for the same run again.

# %%
import tempfile

from tfcl_lite.experiment.loop import Experiment

data = tfcl.load("mnist-5k")
call = {"settings": {"budget": "slider"}, "eval_every": 0, "device": "cpu"}
with tempfile.TemporaryDirectory() as folder:
    interrupted = Experiment("sedem", data, **call)
    for _ in range(170):
        interrupted.step()
    interrupted.save(f"{folder}/checkpoint.pt")
    print(f"Saved after {tfcl.restore(folder).batches} batches.")
    resumed = tfcl.run("sedem", data, checkpoint=folder, progress=False, **call)

straight = tfcl.run("sedem", data, progress=False, **call)
assert (resumed.accuracy, resumed.signal) == (straight.accuracy, straight.signal)
print(f"Resumed: {resumed.accuracy}%. Never stopped: {straight.accuracy}%.")


# %% [markdown]
# On a CPU the result is exactly that of an unbroken run. On a GPU some sums are made in no fixed
# order, so even two unbroken runs may differ a little.
#
# ## Summary
#
# - Once repaired, both methods come within a point of their published scores on MNIST and CIFAR-10, or pass them.
# - On digits, far longer training gives both methods better experts, but does not mend their routing.
# - Details such as augmentation move a baseline by over ten points, and can put it above both methods.
# - SEDEM's sample selection and mask, and TFDSViT's KTA, gain nothing that we can measure.
# - A row that was not run says so, and has a command. One resumable cell fills it in.
#
# ## Check yourself

# %% [markdown]
# **Question 1.** Our run scores below a paper's figure. What follows?
#
# <details class="choice"><summary>The paper is wrong.</summary>
#
# **No.** Its scoring, its budget or our reading of it may differ.
#
# </details>
# <details class="choice"><summary>Something differs, and an experiment must find what.</summary>
#
# **Right.** Change one suspect at a time, as we did for iCaRL's batch norm.
#
# </details>
# <details class="choice"><summary>We should try more seeds, and report the best.</summary>
#
# **No.** That reports luck. Give the mean and spread of all the seeds.
#
# </details>

# %% [markdown]
# **Question 2.** Why does routing by group score so much higher on photographs?
#
# <details class="choice"><summary>It is told which test images share a task.</summary>
#
# **Right.** Averaging over them cancels the noise in each image's energy. A real test image comes alone.
#
# </details>
# <details class="choice"><summary>Its experts train for longer.</summary>
#
# **No.** They are the same experts. Only the scoring differs.
#
# </details>
# <details class="choice"><summary>Several experts vote on each image.</summary>
#
# **No.** One expert still answers, for the whole group.
#
# </details>

# %% [markdown]
# **Question 3.** With a reservoir for its buffer, SEDEM loses many points and grows few experts. What is shown?
#
# <details class="choice"><summary>Reservoirs keep worse images.</summary>
#
# **No.** The swap also changed how often the model grew, so the loss has two possible causes.
#
# </details>
# <details class="choice"><summary>Nothing, as one seed is worthless.</summary>
#
# **No.** One seed can show a gap that is far larger than the spread between seeds.
#
# </details>
# <details class="choice"><summary>The buffer and the expansion rule depend on each other.</summary>
#
# **Right.** A fair ablation would tune β again for each buffer.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Is a gap larger than chance? Two methods have these means, standard deviations and
# numbers of seeds. Return the difference of the means, in units of its standard error.
#
# <details><summary>Hint</summary>
#
# A mean of $n$ runs has variance $s^2 / n$, and the variances of independent means add.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_gap(gap):
    hint = "Divide each variance by its number of seeds."
    expect(gap(95.3, 1.5, 9, 94.1, 2.4, 16), 1.2 / 0.61**0.5, "The gap", hint=hint)
    expect(gap(50.2, 2.2, 4, 53.7, 0.5, 5), -3.5 / 1.26**0.5, "The gap", hint=hint)


# %% tags=["blank"]
def gap(mean_a, sd_a, n_a, mean_b, sd_b, n_b):
    raise NotImplementedError  # replace this line


check_gap(gap)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def gap(mean_a, sd_a, n_a, mean_b, sd_b, n_b):
#     return (mean_a - mean_b) / (sd_a**2 + sd_b**2) ** 0.5
#
#
# check_gap(gap)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def gap(mean_a, sd_a, n_a, mean_b, sd_b, n_b):
#     return (mean_a - mean_b) / (sd_a**2 / n_a + sd_b**2 / n_b) ** 0.5
#
#
# check_gap(gap)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** The two papers quote CN-DPM on CIFAR-100 at 28.76 ± 0.57 and 22.52 ± 1.26, each
# over five runs. Apply your function. What does the answer say about comparing rows across papers?
#
# <details><summary>Answer</summary>
#
# About ten standard errors, for one method on one benchmark. The spread over seeds leaves out
# differences of network, budget and scoring, and those can be much larger.
#
# </details>
#
# **Exercise 3.** As printed, TFDSViT scores about 20% on CIFAR-10. Design one run that tells how much of its gap comes from training
# less than the authors, and how much from routing per image.
#
# <details><summary>Answer</summary>
#
# Run `BUDGET = "authors"`, and read both `accuracy` and `task_group_accuracy` in its record. With the
# two figures of `budget="plain"`, whose networks it trains, that makes a table of two budgets by two ways of routing. Whatever gap remains is due
# to our readings, or to something that we have not thought of.
#
# </details>
#
# ## Read next
#
# - Hsu and others (2018) run many methods under one protocol, and find simple baselines hard to beat.
# - Prabhu, Torr and Dokania (2020) beat many published methods with a learner that ignores the stream's order.
# - De Lange and Tuytelaars (2021) are the source of our protocol, and of most of the quoted baselines.
#
# All are in the [bibliography](../book/reference/bibliography.md).
