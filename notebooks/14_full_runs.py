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
# of its parts helps. We give the verdict first, and then the evidence. Our runs are recorded, so on a CPU this chapter trains almost nothing.
# With a GPU it also trains three methods on all of CIFAR-10, and draws your results beside ours.
#
# **You will be able to** read a results table critically, and run any row of it again.
#
# **You need** chapters [3](03_replay.ipynb), [8](08_keep_and_reuse.ipynb), [11](11_who_answers.ipynb), [12](12_photographs.ipynb) and [13](13_on_features.ipynb). New words are in the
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
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, expect
from tfcl_lite.experiment.metrics import detections
from tfcl_lite.figures import show, slider, subplots, use_style
from tfcl_lite.results import COMPARISONS, STUDIES, Cell, mean, table
from tfcl_lite.results.plan import named
from tfcl_lite.results.report import markdown

use_style()

# %% [markdown]
# ## The verdict
#
# **The papers' growth rules work when the features tell the tasks apart. From scratch on photographs, both methods need our repairs to reach their scores, and the
# papers' other parts add little or nothing.**
#
# Accuracies are in percent, per image. They are means over up to five seeds, and most runs on photographs have only one. "Quoted" is the paper's figure.

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Code for the verdict
PAPERS = {"tfdsvit": "TFDSViT", "sedem": "SEDEM"}


def acc(method, data, stream="split", **settings):
    return mean(Cell(method, data, settings, stream))


def both(data, **settings):
    return " and ".join(f"{acc(method, data, **settings):.1f}" for method in PAPERS)


def both_quoted(data):
    figures = COMPARISONS[f"split {data}"].figures
    return " and ".join(f"{figures(paper)[m]:.1f}" for m, paper in PAPERS.items())


def best_replay(stream, data):
    return max(acc(m, data, stream) for m in ("er", "mir", "er-gmed", "mir-gmed"))


def growth(cell):
    """The changes missed, the delays, and the false births of each seed, over all seeds."""
    each = [detections(r.births, r.boundaries, r.batches) for r in cell.records()]
    delays = [delay for found in each for delay in found.delays]
    waits = [delay for delay in delays if delay is not None]
    return delays.count(None), waits, [found.false_births for found in each]


def first_run(method, data, stream="split", **settings):
    return Cell(method, data, settings, stream).records()[0]


energy_missed, energy_waits, _ = growth(Cell("tfdsvit", "mnist", {"budget": "plain"}))
votes_missed, votes_waits, votes_false = growth(Cell("sedem", "cifar10"))
default = {method: first_run(method, "cifar10") for method in PAPERS}
shuffled = first_run("tfdsvit", "cifar10", "shuffled")
no_attention = mean(named("cifar10-controls")["no attention"])
kta, no_kta = (
    acc("tfdsvit", "mnist", budget="plain", **change)
    for change in ({}, {"transfer": False})
)
fifo = acc("sedem", "cifar10", memory="fifo")
no_mask = acc("sedem", "cifar10", transfer=False)
by_beta = {beta: acc("sedem", "mnist-5k", beta=beta) for beta in (0.0, 0.3, 0.99)}
capped = {
    (method, cap): acc(method, "mnist-5k", max_experts=cap)
    for method in ("sedem", "cn-dpm")
    for cap in (2, 6)
}
small = [acc(method, "mnist-5k", buffer_size=50) for method in ("sedem", "er")]
larger_replay = acc("er", "mini-imagenet", buffer_size=10_000, updates=3)
across = COMPARISONS["split mnist-cifar10"]
our_lead = mean(across.cells["sedem"]) - mean(across.cells["er"])
their_lead = across.figures("SEDEM")["sedem"] - across.figures("SEDEM")["er"]

verdict = [
    (
        "Both reach their scores on MNIST and CIFAR-10 (Table 1).",
        "Once repaired, to within a point",
        f"TFDSViT and SEDEM score {both('mnist')} on MNIST (quoted: {both_quoted('mnist')}), "
        f"and {both('cifar10')} on CIFAR-10 ({both_quoted('cifar10')}). Without the repairs, "
        f"CIFAR-10 gives {both('cifar10', budget='plain')}.",
    ),
    (
        "Both reach their scores on a hundred classes (Tables 1 and 2).",
        "Only SEDEM, on CIFAR-100",
        f"Repaired, they score {both('cifar100')} on CIFAR-100 ({both_quoted('cifar100')}), "
        f"and {both('mini-imagenet')} on mini-ImageNet ({both_quoted('mini-imagenet')}). "
        f"There replay scores {larger_replay:.1f}, with twice the buffer and three steps a batch.",
    ),
    (
        "Both beat every baseline (Table 1).",
        "Not on CIFAR-10",
        "Repaired, they lead our runs on MNIST and CIFAR-100, though our other growing "
        "models are under their quoted figures. On CIFAR-10 they beat plain replay "
        f"({acc('er', 'cifar10'):.1f}), but not GMED with augmentation "
        f"({acc('er-aug-gmed', 'cifar10'):.1f}).",
    ),
    (
        "Both lead on blurred boundaries (Table 3).",
        "Only TFDSViT, on MNIST",
        f"On blurred CIFAR-10, TFDSViT scores {acc('tfdsvit', 'cifar10', 'fuzzy'):.1f} against "
        f"{best_replay('fuzzy', 'cifar10'):.1f} for the best replay, and SEDEM "
        f"{acc('sedem', 'cifar10', 'swapped'):.1f} against {best_replay('swapped', 'cifar10'):.1f}.",
    ),
    (
        "TFDSViT's energy signals a new task (Figure 3b).",
        "On digits and pretrained features",
        f"As printed, on MNIST, it finds every change within {max(energy_waits)} batches. On CIFAR-10 from "
        f"scratch it grows like a clock: {default['tfdsvit'].submodels} submodels, and "
        f"{shuffled.submodels} when the stream is shuffled.",
    ),
    (
        "TFDSViT needs only a few experts (Figure 3a).",
        "On digits",
        "As printed it needs five on MNIST, where the paper has three. Repaired, on CIFAR-10, it ends with "
        f"{mean(Cell('tfdsvit', 'cifar10'), 'experts'):.0f}, where the paper has four.",
    ),
    (
        "TFDSViT's sparse attention prevents forgetting.",
        "Freezing does",
        "A frozen submodel never changes. But with no attention at all, the repaired method "
        f"scores {no_attention:.1f} on CIFAR-10, against {default['tfdsvit'].accuracy:.1f}.",
    ),
    (
        "TFDSViT's KTA transfers knowledge.",
        "No gain found",
        f"On MNIST it scores {kta:.1f} with KTA, and {no_kta:.1f} without.",
    ),
    (
        "SEDEM's agreement signals a new task (Figure 3b).",
        "Yes, but late",
        f"On CIFAR-10 it finds every change, {min(votes_waits)} to {max(votes_waits)} batches "
        f"late, and ends with the paper's {default['sedem'].submodels} experts. On CIFAR-100 it "
        "grows whenever its buffer fills.",
    ),
    (
        "A larger β gives SEDEM more experts and more accuracy (Figure 3a).",
        "More experts only",
        f"On `mnist-5k`, accuracy falls from {by_beta[0]:.1f} at β = 0 to {by_beta[0.3]:.1f} at "
        f"0.3, and then rises to {by_beta[0.99]:.1f} at 0.99.",
    ),
    (
        "SEDEM beats other growing models of its size (Figure 3c).",
        "With few experts",
        f"On `mnist-5k` with two experts, it scores {capped['sedem', 2]:.1f} against CN-DPM's "
        f"{capped['cn-dpm', 2]:.1f}. With six, it scores {capped['sedem', 6]:.1f} against "
        f"{capped['cn-dpm', 6]:.1f}.",
    ),
    (
        "SEDEM leads with a small buffer (Figure 4).",
        "On digits",
        f"With 50 images of `mnist-5k`, it scores {small[0]:.1f} against replay's {small[1]:.1f}.",
    ),
    (
        "SEDEM leads across domains (Table 4).",
        "By far less",
        f"On MNIST and then CIFAR-10, it leads replay by {our_lead:.0f} points "
        f"(quoted: {their_lead:.0f}).",
    ),
    (
        "SEDEM's sample selection and its mask help (Table 5).",
        "No gain found",
        f"On CIFAR-10 it scores {default['sedem'].accuracy:.1f} with both, {fifo:.1f} without "
        f"the selection, and {no_mask:.1f} without the mask.",
    ),
    (
        "SEDEM's Theorem 1 is a guarantee.",
        "Not at these sizes",
        "The bound is vacuous for buffers this small, as chapter 10 shows.",
    ),
]
lines = [(said, f"**{holds}.** {why}") for said, holds, why in verdict]
display(Markdown(markdown(["The claim", "Does it hold, and why?"], lines)))

with claim("among the baselines, only on CIFAR-10 does one beat the repaired methods"):
    for name in ("mnist", "cifar10", "cifar100"):
        column = COMPARISONS[f"split {name}"].cells
        best = max(
            mean(c) for m, c in column.items() if m not in PAPERS and c.records()
        )
        assert [acc(m, name) > best for m in PAPERS] == [name != "cifar10"] * 2
    assert acc("er-aug-gmed", "cifar10") > max(acc(m, "cifar10") for m in PAPERS)
with claim("on blurred streams, only TFDSViT on MNIST beats every kind of replay"):
    for method, stream in (("tfdsvit", "fuzzy"), ("sedem", "swapped")):
        for name in ("mnist", "cifar10"):
            leads = acc(method, name, stream) > best_replay(stream, name)
            assert leads == ((method, name) == ("tfdsvit", "mnist"))
with claim("the rules find every change, but TFDSViT grows on a shuffled stream too"):
    assert energy_missed == votes_missed == max(votes_false) == 0
    assert default["sedem"].submodels == 6 and shuffled.submodels > 30
with claim("attention, KTA, sample selection and the mask gain under a point"):
    assert default["tfdsvit"].accuracy - no_attention < 1 and kta - no_kta < 1
    assert default["sedem"].accuracy - min(fifo, no_mask) < 1
with claim("SEDEM's accuracy dips as β rises, and its lead depends on its size"):
    assert by_beta[0.3] < by_beta[0] < by_beta[0.99] and small[0] > small[1]
    assert capped["sedem", 2] > capped["cn-dpm", 2]
    assert capped["sedem", 6] < capped["cn-dpm", 6]


# %% [markdown]
# The repairs and their controls are in [chapter 12](12_photographs.ipynb). [Chapter 13](13_on_features.ipynb) runs both methods on a pretrained network's features. There both growth rules find
# all of CIFAR-10's changes, as the papers describe. But even there, TFDSViT scores as well with no attention, and a clock can match its rule if the period suits the stream.
#
# This is a verdict on our implementation, and no refutation. We had to [choose among readings](../book/reference/departures.md) of both papers, we train far
# less than their scripts, and we have not seen their appendices. So we do not test their claims to use fewer parameters than other growing models, which rest on those appendices.

# %% [markdown]
# ## Every row of the papers' tables
#
# Here are the papers' Tables 1 and 2, with our runs beside their figures.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
def beside(comparison, methods, yours=None):
    """A row for each method: its quoted figures, our records, and any runs of yours."""
    fig, ax = subplots(figsize=(6.4, 1.6 + 0.2 * max(len(methods), 6)))
    for paper, mark in zip(comparison.quoted, "^v", strict=False):
        figures = comparison.figures(paper)
        points = [figures.get(method, float("nan")) for method in methods]
        ax.plot(
            points,
            range(len(methods)),
            f"C1{mark}",
            mfc="none",
            ms=8,
            label=f"quoted in {paper}",
        )
    for source, style, size, label in (
        (comparison, "C0o", 5, "ours"),
        (yours, "C2*", 13, "yours"),
    ):
        if source:
            runs = [
                (r.accuracy, row)
                for row, m in enumerate(methods)
                for r in source.cells[m].records()
            ]
            ax.plot(
                [x for x, _ in runs],
                [y for _, y in runs],
                style,
                ms=size,
                alpha=0.7,
                label=label,
            )
    names = [f"{m}, repaired" if m in ("tfdsvit", "sedem") else m for m in methods]
    ax.set_yticks(range(len(methods)), methods if yours else names)
    ax.set(xlabel="accuracy (%)", ylim=(len(methods) - 0.5, -0.5), xlim=(0, None))
    ax.grid(axis="y")
    fig.legend(loc="outside lower center", ncols=2, handletextpad=0, columnspacing=0.3)
    return fig


def draw(name):
    comparison = COMPARISONS[f"split {name}"]
    fig = beside(comparison, list(comparison.cells))
    fig.set_size_inches(6.4, 4.8)
    done = sum(bool(cell.records()) for cell in comparison.cells.values())
    return fig, (
        f"Each dot is one seed. {done} of these {len(comparison.cells)} methods have been run."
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
with claim("by group, every quoted figure is passed"):
    for row, cell in cells.items():
        assert mean(cell, "task_group_accuracy") > quoted[row]
with claim(
    "per image, the figures are reached on ten classes, and not on mini-ImageNet"
):
    for row in ("mnist, tfdsvit", "mnist, sedem", "cifar10, sedem"):
        assert abs(lead[row]) < 1
    assert lead["cifar10, tfdsvit"] > 2 and lead["cifar100, sedem"] > 3
    assert lead["cifar100, tfdsvit"] < -2
    assert lead["mini-imagenet, sedem"] < -5 and lead["mini-imagenet, tfdsvit"] < -5

# %% [markdown]
# Per image, both methods are within a point of their figures on MNIST. On CIFAR-10 SEDEM is too, and TFDSViT is above its own. On CIFAR-100,
# SEDEM passes its figure and TFDSViT does not. On mini-ImageNet both fall well short. By group, every figure is passed with room to spare. We do not know which way
# the papers' tables were scored.
#
# So most of the scores can be reached, but two cautions go with them. It took repairs that the papers do not describe. And our TFDSViT
# ends with dozens of submodels on MNIST and CIFAR-10, where its paper reports three and four experts, of two submodels each.
#
# ## Is mini-ImageNet's buffer too small?
#
# Neither paper gives its buffer for mini-ImageNet, and our runs keep 5,000 images. But the script for MIR, one of their quoted baselines, keeps 10,000 and takes three
# steps on each batch (Aljundi and others, 2019). So we run `er` in that way, to check our protocol, and give both methods the larger buffer too. We add no repair.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
rows, theirs = {}, {}
mini = COMPARISONS["split mini-imagenet"]
for cell in STUDIES["larger-buffer"]:
    larger = f"{cell.method}, 10,000 images" + ", three steps" * (cell.method == "er")
    rows[f"{cell.method}, 5,000 images"] = Cell(cell.method, cell.data)
    rows[larger] = cell
    if cell.method in PAPERS:
        theirs[larger] = mini.quoted[PAPERS[cell.method]][cell.method]
display(Markdown(table(rows, ["submodels", "state_bytes"], {"Quoted (%)": theirs})))

replays = [mini.figures("SEDEM")[m] for m in ("er-aug", "er-gmed", "mir", "mir-gmed")]
said = [
    f"The papers quote {min(replays):.1f} to {max(replays):.1f} for four kinds of replay."
]
for cell in filter(Cell.records, STUDIES["larger-buffer"]):
    before = acc(cell.method, cell.data)
    said.append(
        f"In the larger setting, `{cell.method}` goes from {before:.1f} to {mean(cell):.1f}."
    )
display(Markdown(" ".join(said)))
with claim("in MIR's setting, replay lands among the quoted kinds of replay"):
    assert min(replays) < larger_replay < max(replays)
with claim("with the larger buffer, neither method reaches its quoted figure"):
    for cell in filter(Cell.records, STUDIES["larger-buffer"]):
        if cell.method in PAPERS:
            assert mean(cell) < mini.figures(PAPERS[cell.method])[cell.method]

# %% [markdown]
# Replay now lands among the quoted figures. So the buffer and the steps explain its shortfall, and our copy of the data seems no harder than the papers'.
#
# For a growing method, a larger buffer has a cost. The buffer is emptied at every birth, and no test is made until it is full again. Each of mini-ImageNet's 20 tasks has 2,500
# images, so with 10,000 in the buffer, every frozen expert has had to learn at least four tasks.
#
# ## Would more training do without the repairs?
#
# There is an innocent explanation for chapter 12's failures. For each arriving batch, the authors' scripts make up to 930 updates of the
# classifier, and we make about one. Perhaps the methods as printed only needed more training.
#
# `budget="authors"` has their numbers of updates, their sizes and their much lower learning rates. We run it on `mnist-5k`,
# and again with a tenth and a hundredth of its updates. The counts below include the autoencoders' updates, of which the authors make as many again.
# So TFDSViT's whole budget is 2 × 930 updates for each of 400 batches.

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
with claim("SEDEM climbs with training, and its routing stays weak"):
    climb = [cell for name, cell in budgets.items() if name.startswith("sedem")]
    ours, hundredth, tenth, full = map(mean, climb)
    assert (
        hundredth < tenth < full < ours and mean(climb[3], "task_group_accuracy") > 98
    )
    assert mean(climb[3], "updates") > 50 * mean(climb[0], "updates")
with claim("TFDSViT levels off, and routing costs it the same at every budget"):
    ours, hundredth, tenth, full = (budgets[f"tfdsvit, {name}"] for name in names)
    assert mean(hundredth) < mean(ours) < mean(full) < mean(ours) + 2
    assert abs(mean(full) - mean(tenth)) < 0.5
    assert mean(full, "updates") == 2 * 930 * 400 > 400 * mean(ours, "updates")
    for cell in (ours, full):
        assert 4 < mean(cell, "task_group_accuracy") - mean(cell) < 5

# %% [markdown]
# Hollow marks are our own budget. SEDEM climbs steadily with training, since at the authors' low rates it needs every update. With all of them its experts
# are excellent: by group it scores 98%. But per image it is still below our own budget, which makes under a fiftieth of the updates. **More training makes
# better experts, and leaves the routing as the weak part.** That is the fault which chapter 12 had to repair.
#
# TFDSViT levels off. A tenth of its authors' updates gives what all of them give, to within half a point. The authors' budget makes over 400 times as many updates as ours, but
# improves accuracy by less than two points. Routing costs TFDSViT between four and five points at either budget.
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
with claim("seven baselines land near their quoted figures on CIFAR-100"):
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
with claim("both methods beat plain replay, whose seeds span about five points"):
    assert 3.5 < max(seeds) - min(seeds) < 6.5 and min(papers) > ours["er"] + 10
with claim("augmentation and batch norm each move a baseline by over ten points"):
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
# ## TFDSViT's Figure 3
#
# TFDSViT's evidence for its growth rule is one figure. Panel (a) varies γ, and panel (b) follows the numbers of experts and submodels along one run. The
# paper's text says that the data is MNIST, and its caption says CIFAR-10, so we draw both. On digits the method is as printed. There, panel (a) uses
# `mnist-5k` with five seeds, since nine thresholds on all of MNIST take long, and panel (b) uses all of MNIST. On CIFAR-10 the method is repaired, and has one seed.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the slider
FIGURE_3 = {  # the study for panel (a), and the run for panel (b)
    "MNIST": ("thresholds", Cell("tfdsvit", "mnist", {"budget": "plain"})),
    "CIFAR-10": ("cifar10-thresholds", Cell("tfdsvit", "cifar10")),
}


def over_gamma(study):
    """Each γ of a study, with its mean accuracy and its mean number of experts."""
    found = {}
    for cell in STUDIES[study]:
        if cell.method == "tfdsvit":
            runs = cell.records()[: cell.seeds]
            scores = torch.tensor([[run.accuracy, run.experts] for run in runs])
            found[runs[0].config["gamma"]] = scores.mean(dim=0).tolist()
    return dict(sorted(found.items()))


def figure_3(name):
    study, cell = FIGURE_3[name]
    fig, (a, b) = subplots(2, 1, figsize=(5.6, 5.6))
    swept, right = over_gamma(study), a.twinx()
    accuracies, experts = zip(*swept.values(), strict=True)
    a.plot(list(swept), accuracies, "C0o-", label="accuracy")
    right.plot(list(swept), experts, "C1s--")
    a.set(title="(a) Changing γ", xlabel="γ", ylabel="accuracy (%)", ylim=(0, 100))
    right.set(ylabel="experts", ylim=(0, None))
    right.spines["right"].set_visible(True)

    run = cell.records()[0]
    steps = range(run.batches)
    submodels = [1 + sum(birth <= step for birth in run.births) for step in steps]
    tasks = [1 + sum(change <= step for change in run.boundaries) for step in steps]
    b.plot(steps, tasks, color="#BBBBBB", linewidth=5, label="task")
    b.plot(steps, [(count + 1) // 2 for count in submodels], "C1--", label="experts")
    b.plot(steps, submodels, "C2", label="submodels")
    b.set(title="(b) The expansion process", xlabel="batches seen", ylabel="count")
    fig.legend(loc="outside lower center", ncols=2)
    return fig, (
        f"In (b), γ = {run.threshold:g}. It ends with {run.experts} experts for "
        f"{tasks[-1]} tasks, and {run.accuracy:.1f}% of the test images right."
    )


slider(
    figure_3,
    controls={"data set": list(FIGURE_3)},
    alt="TFDSViT's Figure 3. Above, the number of experts falls as γ rises, and accuracy "
    "is level and then falls too. Below, on MNIST the number of experts steps up with "
    "the task. On CIFAR-10 it climbs steadily, whatever the task.",
)
with claim(
    "on digits, accuracy is level from five experts up, and far lower with three"
):
    digits = over_gamma("thresholds").values()
    level = [accuracy for accuracy, experts in digits if experts >= 5]
    assert len(level) > 2 and max(level) - min(level) < 2
    assert all(accuracy < min(level) - 15 for accuracy, n in digits if n < 3.5)
with claim("on MNIST each change brings two submodels, which are one expert"):
    for run in FIGURE_3["MNIST"][1].records():
        found = detections(run.births, run.boundaries, run.batches)
        assert (found.found, found.false_births, run.experts) == (4, 4, 5)

# %% [markdown]
# On digits, the figure is much as the paper describes it. A lower γ adds experts, and beyond five they add no accuracy. A new expert begins with each task. But
# the paper needs only three experts, and we need five, because every change brings *two* submodels. The first is born at the change. When its buffer has filled, no
# *frozen* autoencoder knows the new task yet, so (T12) fires again.
#
# On CIFAR-10, panel (a) keeps its shape, but panel (b) does not. The number of experts climbs at one rate, whatever the task.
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
with claim("three buffers lose points, and stop the model from growing"):
    for name in ("SEDEM-CoPE", "SEDEM-MIR", "SEDEM-reservoir"):
        assert gain[name] < -5 and first[name].submodels < 3
with claim("neither the sample selection nor the mask gains anything"):
    assert gain["SEDEM-NoRS"] > 2 and abs(gain["SEDEM-B1"]) < 1.5

# %% [markdown]
# **The sample selection gains nothing.** Its direct test is NoRS, and dropping the oldest image does *better* than (S4). The buffers of CoPE, MIR and plain replay do lose
# points, as in the paper, but look at their counts of experts. Those buffers keep old classes, on which the experts agree, so (S1) stops firing. Their rows show that the
# growth rule needs a buffer that lets old classes go, and not that (S4) chooses well. We chose β for the complete method alone, and they might recover with another.
#
# **Nor does the mask.** Taking it away changes the score by less than the complete method's seeds differ. Each variant has one seed.
# [Chapter 5](05_protect_and_borrow.ipynb) found no gain from TFDSViT's KTA either, and [chapter 12](12_photographs.ipynb) takes away its attention altogether.
#
# On CIFAR-100 the buffers cannot be told apart. There the buffer holds two whole tasks, and (S1) fires each time that it fills, which empties it. No image
# ever has to be dropped, so the rule for dropping one is never used. **Check that a part is at work before you ablate it.**

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-cell"]
# @title SEDEM's variants on MNIST and CIFAR-100
for name in ("mnist", "cifar100"):
    display(Markdown(f"**{name}**"), COMPARISONS[f"ablations {name}"])
with claim("on CIFAR-100, SEDEM grows each time that its buffer fills"):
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
with claim("both methods beat replay, but for TFDSViT with 50 images"):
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
with claim("SEDEM keeps the digits, and its score is set by the photographs"):
    digits, photographs = (
        int(extra[c]["then CIFAR-10: sedem"]) for c in list(extra)[:2]
    )
    assert digits > 94 and photographs < 60
with claim("the baselines keep the digits too, so SEDEM leads by under 12 points"):
    for name in ("er", "er-gmed", "cope"):
        assert mean(domains.cells[name]) > 2 * figures[name]
        assert 5 < mean(domains.cells["sedem"]) - mean(domains.cells[name]) < 12
        assert figures["sedem"] - figures[name] > 50
        assert int(extra["MNIST (%)"][f"then CIFAR-10: {name}"]) > 90
with claim("on SVHN, SEDEM never grows, and replay hardly learns"):
    (svhn,) = rows["then smaller SVHN: sedem"].records()
    assert max(svhn.births) < svhn.boundaries[4]
    for name in ("er", "er-gmed"):
        assert int(extra["Second domain (%)"][f"then smaller SVHN: {name}"]) < 12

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
with claim(
    "on blurred streams both methods pass their figures, and replay by far more"
):
    for stream, paper in (("fuzzy", "TFDSViT"), ("swapped", "SEDEM")):
        for name in ("mnist", "cifar10"):
            blurred = COMPARISONS[f"{stream} {name}"]
            for method, margin in (("er", 12), (paper.lower(), 0)):
                assert (
                    mean(blurred.cells[method])
                    > blurred.figures(paper)[method] + margin
                )
with claim("on blurred CIFAR-10, neither method beats the best kind of replay"):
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
# With a GPU, the next cell trains `er`, `tfdsvit` and `sedem` on all of CIFAR-10, and your results are drawn beside the records. The notebook asks Colab for
# a GPU, and its set-up cell says which device it found. On a CPU, set `RUN = True`, and allow a quarter of an hour.
#
# You can name another comparison, other rows or another budget. Data is downloaded on first use, except
# [mini-ImageNet](../book/reference/data.md). The authors' budget can take hours, so a long run
# times its first batches and prints an estimate.
#
# Colab may take its runtime away before then, with every file on it. So there, also set
# `USE_DRIVE = True` in the notebook's first code cell. The records, the checkpoint, the data and the
# package's wheel are then kept in `tfcl-runs` on your Google Drive.

# %%
RUN = torch.cuda.is_available()
NAME, ROWS = "split cifar10", ["er", "tfdsvit", "sedem"]  # ROWS = None is every row
BUDGET, SEEDS = "default", 1  # "authors" makes hundreds of times as many updates

yours = None
if RUN:
    try:
        yours = COMPARISONS[NAME].rerun(FOLDER, ROWS, BUDGET, SEEDS)
    except OSError as error:  # such as a download without a network
        print(error)
    if USE_DRIVE:  # Drive uploads late, so wait until it has everything
        drive.flush_and_unmount()
        drive.mount(str(FOLDER.parents[1]))
else:
    print("Nothing was trained. NAME may be any of:", *COMPARISONS, sep="\n  ")

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Your results beside the records
if yours:
    show(
        beside(COMPARISONS[NAME], list(yours.cells), yours),
        alt="For each method that you ran, your accuracy beside our records at the "
        "default budget, and beside the quoted figures.",
    )
    display(yours)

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
    for _ in range(min(170, len(interrupted.stream))):
        interrupted.step()
    interrupted.save(f"{folder}/checkpoint.pt")
    print(f"Saved after {tfcl.restore(folder).batches} batches.")
    resumed = tfcl.run("sedem", data, checkpoint=folder, progress=False, **call)

straight = tfcl.run("sedem", data, progress=False, **call)
print(f"Resumed: {resumed.accuracy}%. Never stopped: {straight.accuracy}%.")

# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title A check of the text below
with claim("the resumed run ends exactly as the unbroken one does"):
    assert (resumed.accuracy, resumed.signal) == (straight.accuracy, straight.signal)


# %% [markdown]
# On a CPU the result is exactly that of an unbroken run. On a GPU some sums are made in no fixed
# order, so even two unbroken runs may differ a little.
#
# ## Summary
#
# - Once repaired, both methods come within a point of their published scores on MNIST and CIFAR-10, or pass them. On CIFAR-100 only SEDEM does, and on
#   mini-ImageNet neither does.
# - Both growth rules find the changes on digits and on pretrained features. On photographs from scratch, TFDSViT grows like a clock.
# - On digits, far longer training gives both methods better experts, but does not mend their routing.
# - Details such as augmentation move a baseline by over ten points, and can put it above both methods. On blurred CIFAR-10, neither beats the best kind of replay.
# - SEDEM's sample selection and mask, and TFDSViT's KTA, gain nothing that we can measure.
#
# ## Check yourself

# %% [markdown]
# **Question 1.** Our run scores below a paper's figure. What follows?
#
# <details class="choice"><summary>The paper's figure must be wrong.</summary>
#
# **No.** Its scoring, its budget or our reading of it may differ.
#
# </details>
# <details class="choice"><summary>Something differs, and we must find what.</summary>
#
# **Right.** Change one suspect at a time, as we did for iCaRL's batch norm.
#
# </details>
# <details class="choice"><summary>We should try more seeds, and report the best one.</summary>
#
# **No.** That reports luck. Give the mean and spread of all the seeds.
#
# </details>

# %% [markdown]
# **Question 2.** Why does routing by group score so much higher on photographs?
#
# <details class="choice"><summary>Its experts have been trained for much longer.</summary>
#
# **No.** They are the same experts. Only the scoring differs.
#
# </details>
# <details class="choice"><summary>Several experts vote on each image.</summary>
#
# **No.** One expert still answers, for the whole group.
#
# </details>
# <details class="choice"><summary>It is told which images share a task.</summary>
#
# **Right.** Averaging over them cancels the noise in each image's energy. A real test image comes alone.
#
# </details>

# %% [markdown]
# **Question 3.** With a reservoir for its buffer, SEDEM loses many points and grows few experts. What is shown?
#
# <details class="choice"><summary>Reservoirs keep less useful images.</summary>
#
# **No.** The swap also changed how often the model grew, so the loss has two possible causes.
#
# </details>
# <details class="choice"><summary>Nothing, since a single seed can never be trusted.</summary>
#
# **No.** One seed can show a gap that is far larger than the spread between seeds.
#
# </details>
# <details class="choice"><summary>Growth depends on the kind of buffer.</summary>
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
