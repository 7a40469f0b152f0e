# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 2: TFDSViT (solutions)
#
# In this lab you write the working parts of TFDSViT as printed (Ye and Bors, AAAI 2024), and choose its threshold
# from measurements. Then you put your functions into the whole model, train it on the whole stream, and try to
# improve its rule for growing. The lab goes with chapters 4 to 6. Equations marked T carry the paper's numbers.
#
# | Part | You will | Minutes |
# |---|---|--:|
# | 1 | Write an attention block | 15 |
# | 2 | Borrow from frozen submodels | 15 |
# | 3 | Measure the signal, and choose γ | 20 |
# | 4 | Send each image to a submodel | 10 |
# | 5 | Run your functions inside the whole model | 15 |
# | 6 | Change the rule, and compare fairly | 15 |
#
# If you are reading this as a web page, take the notebook from the download menu at the top. Run the cells
# in order. Each exercise has a check that says what is wrong. A cell that needs your answer says that it is
# waiting, so run it again once the check passes.
#
# Add a Markdown cell under each **Prediction** and each **Question**. Write a prediction *before* you run the
# cell that tests it, with a number or a direction, and a reason. Then add a line on what happened. A wrong
# prediction loses no marks. In an answer to a question, give a cause, and use your own figures.
#
# We first train the book's own `TFDSViT`, to have something to measure. Its attention blocks are narrow here, so
# that a run takes seconds, and we score on validation images, so that you can explore freely. Expect lower accuracy
# than in the chapters.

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

import pandas as pd
import torch

import tfcl_lite as tfcl
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect, passed
from tfcl_lite.figures import show, subplots, task_colour, to_numpy, use_style
from tfcl_lite.plain.tfdsvit import AttentionBlock, Submodel, TFDSViT, to_patches

use_style()
data = tfcl.load("mnist-5k").validation()
x_held, y_held = data.x_test / 255, data.y_test  # the validation images
SMALL = {"embedding": 16, "learning_rate": 2e-3}


def train(model_class, seed=100, **changes):
    torch.manual_seed(seed)
    model = model_class(shape=(1, 28, 28), classes=10, **SMALL, **changes)
    for x, y in tfcl.split_stream(data, seed):
        model.observe(x / 255, y)
    return model.requires_grad_(False)


def percent(labels):
    return 100 * (to_numpy(labels) == to_numpy(y_held)).mean()


def report(model):
    accuracy = percent(model.predict(x_held))
    print(f"{len(model.submodels)} submodels, {accuracy:.1f}% right")


# %%
trained = train(TFDSViT)
boundaries = tfcl.split_stream(data, seed=100).boundaries  # for our figures only
report(trained)


# %% [markdown]
# ## Part 1: An attention block (15 minutes)
#
# **Exercise 1.** Cut images of shape (n, 1, 28, 28) into sixteen squares of 7 × 7 pixels. Return shape
# (n, 16, 49), with the squares in reading order.
#
# <details><summary>Hint</summary>
#
# Reshape to (n, 4, 7, 4, 7) and name the five axes. Which two must change places before you merge them?
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_cut(cut):
    seed = torch.Generator().manual_seed(0)
    hint = "A patch is a square: its eighth pixel comes from the image's second row."
    for n in (1, 3, 16):
        images = torch.rand(n, 1, 28, 28, generator=seed)
        expect(attempt(cut, images), to_patches(images, 7), "The result", hint=hint)
    assert torch.is_tensor(cut(images)), "return a tensor."


# %% tags=["blank"]
def cut(images):
    raise NotImplementedError  # replace this line


check_cut(cut)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def cut(images):
    return images.reshape(-1, 16, 49)


check_cut(cut)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def cut(images):
    return images.reshape(-1, 4, 7, 4, 7).transpose(2, 3).reshape(-1, 16, 49)


check_cut(cut)


# %% [markdown]
# **Exercise 2.** Write one block, Eq. T1–T2. With one patch per row of $X$, and embeddings of $d$ numbers,
#
# $$
# \begin{aligned}
# Q &= X W_p W_Q, \quad K = X W_p W_K, \\
# V &= X W_p W_V, \\
# \mathcal{S} &= \operatorname{Softmax}(QK^\top/\sqrt d)\,V.
# \end{aligned}
# $$
#
# <details><summary>Hint</summary>
#
# `K.mT` swaps the last two axes. Each patch shares out one unit of attention, so each *row* of the
# 16 × 16 map sums to one.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_block(block):
    seed = torch.Generator().manual_seed(0)
    hint = "Every patch attends to all 16. Check the softmax's axis, and take d from Q."
    for n, d in ((2, 3), (1, 2), (3, 8)):
        X = torch.randn(n, 16, 49, generator=seed) / 7
        W_p = torch.randn(49, d, generator=seed)
        W_Q, W_K, W_V = torch.randn(3, d, d, generator=seed) / d**0.5
        wanted = torch.zeros(n, 16, d)
        for image, patches in enumerate(X @ W_p):
            for row, patch in enumerate(patches):  # one patch at a time, which is slow
                votes = (patches @ W_K @ (patch @ W_Q)).exp() ** (d**-0.5)
                wanted[image, row] = votes @ patches @ W_V / votes.sum()
        got = attempt(block, X, W_p, W_Q, W_K, W_V)
        expect(got, wanted, "The output", hint=hint)
    weights = [W.requires_grad_() for W in (W_p, W_Q, W_K, W_V)]
    got = block(X, *weights)
    assert getattr(got, "requires_grad", False), "return a tensor with a gradient."
    got.square().sum().backward()
    assert all(W.grad is not None for W in weights), "each matrix needs a gradient."


# %% tags=["blank"]
def block(X, W_p, W_Q, W_K, W_V):
    raise NotImplementedError  # return shape (n, 16, d)


check_block(block)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def block(X, W_p, W_Q, W_K, W_V):
    Q, K, V = X @ W_p @ W_Q, X @ W_p @ W_K, X @ W_p @ W_V
    return (Q @ K.mT / Q.shape[-1] ** 0.5).softmax(dim=1) @ V


check_block(block)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def block(X, W_p, W_Q, W_K, W_V):
    Q, K, V = X @ W_p @ W_Q, X @ W_p @ W_K, X @ W_p @ W_V
    return (Q @ K.mT / Q.shape[-1] ** 0.5).softmax(dim=-1) @ V


check_block(block)


# %% [markdown]
# **Question 1.** Nothing in your block says where a patch lies. How can the model still tell a loop at the
# top of a digit from a loop at the bottom?

# %% [markdown] tags=["answer"]
# > **Answer.** The block returns one row per patch, in the order given. The rows are flattened into the
# > MLP, which has separate weights for each position. If we averaged the rows instead, the model could
# > not tell an image from the same image with its patches shuffled.

# %% [markdown]
# ## Part 2: Borrowing (15 minutes)
#
# A new submodel trains three blocks of its own, and two submodels make an *expert group* (the paper calls
# this an expert). It also reads the six frozen blocks of each older group.
#
# **Exercise 3.** Write the test-time form of Eq. T6–T8. `old` holds the older groups' outputs, with shape
# (groups, n, 16, 6, d). `logits` has one entry per old block, group by group. Take one softmax of
# `logits / T`, scale each block by its weight, and add up the groups. Return shape (n, 16, 6, d).
#
# <details><summary>Hint</summary>
#
# Take the softmax while the logits are still one vector. Then view it as (groups, 1, 1, 6, 1).
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_borrow(borrow):
    seed = torch.Generator().manual_seed(0)
    hint = "All the weights together sum to one, and T divides the logits."
    for groups, n, T in ((2, 3, 0.6), (3, 1, 2.3), (1, 2, 1.4)):
        old = torch.randn(groups, n, 16, 6, 5, generator=seed)
        shares = torch.rand(6 * groups, generator=seed) + 0.1
        wanted = torch.zeros(n, 16, 6, 5)
        for k, share in enumerate(shares / shares.sum()):
            wanted[:, :, k % 6] += share * old[k // 6, :, :, k % 6]
        got = attempt(borrow, old, T * shares.log() + 0.4, T)
        expect(got, wanted, f"At T = {T}, the sum", hint=hint)
    got = borrow(old, shares.log().requires_grad_(), T)
    assert getattr(got, "requires_grad", False), "the logits need a gradient."
    got.square().sum().backward()


# %% tags=["blank"]
def borrow(old, logits, T):
    raise NotImplementedError  # replace this line


check_borrow(borrow)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def borrow(old, logits, T):
    weights = (logits.view(-1, 6) / T).softmax(dim=1)
    return (old * weights.view(-1, 1, 1, 6, 1)).sum(dim=0)


check_borrow(borrow)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def borrow(old, logits, T):
    weights = (logits / T).softmax(dim=0)
    return (old * weights.view(-1, 1, 1, 6, 1)).sum(dim=0)


check_borrow(borrow)

# %% [markdown]
# **Question 2.** A colleague switches borrowing on, sees accuracy rise by one point, and concludes that
# knowledge was transferred. Give two other explanations, and an experiment that rules out each.

# %% [markdown] tags=["answer"]
# > **Answer.** It may be chance: repeat both runs with several seeds and compare the gap with their spread.
# > It may be size, since borrowing triples the MLP's input: borrow from a group that was never trained,
# > which has the same size and no knowledge. Chapter 5 does both.

# %% [markdown]
# ## Part 3: The signal and the threshold (20 minutes)
#
# Each submodel has an autoencoder. An image's *energy* is the squared error of its reconstruction
# (Eq. T11). Here are the energies of all validation images under all autoencoders.

# %%
E = torch.stack([autoencoder(x_held) for autoencoder in trained.autoencoders], dim=1)
E.shape  # (images, submodels)


# %% [markdown]
# **Exercise 4.** Write the signal of Eq. T12. Given one batch's energies, of shape (images, autoencoders),
# return the mean energy under the autoencoder that suits the batch best.
#
# <details><summary>Hint</summary>
#
# There is a mean and a minimum, and their order matters. One autoencoder must account for the whole batch.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_signal(signal):
    seed = torch.Generator().manual_seed(0)
    hint = "Average over the images first, then take the lowest."
    for images, models in [(3, 2), (2, 1), (1, 3), *[(10, 4), (7, 9)] * 10]:
        energies = 5 + 90 * torch.rand(images, models, generator=seed) ** 2
        wanted = sorted(map(sum, energies.T.tolist()))[0] / images
        what = f"For {images} images and {models} autoencoders, the signal"
        expect(attempt(signal, energies), wanted, what, hint=hint)


# %% tags=["blank"]
def signal(energies):
    raise NotImplementedError  # return one number


check_signal(signal)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def signal(energies):
    return energies.amin(dim=1).mean().item()


check_signal(signal)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def signal(energies):
    return energies.mean(dim=0).min().item()


check_signal(signal)

# %% [markdown]
# The model grows when the signal reaches γ. So γ should lie *below* the signal of a task that has just
# begun, and *above* its signal once it has been learnt. The next cell plots both, for batches of ten.
#
# **Prediction 1.** Is there one γ that suits all four changes of task?

# %%
if passed(check_signal):
    fig, ax = subplots()
    new, known = {}, {}
    for task, start in enumerate(boundaries, start=1):
        frozen = sum(batch < start for batch in trained.births)  # when the task began
        batches = E[y_held // 2 == task].split(10)
        new[task] = [float(signal(b[:, : max(frozen, 1)].clone())) for b in batches]
        known[task] = [float(signal(b.clone())) for b in batches]
        colour = task_colour(task)
        ax.plot([task + 0.9] * len(batches), new[task], "^", color=colour)
        ax.plot([task + 1.1] * len(batches), known[task], "o", color=colour, mfc="none")
    ax.set(xlabel="task", ylabel="signal", xticks=[2, 3, 4, 5])
    ax.set_title("triangles: just begun; circles: learnt")
    ax.grid(axis="y")
    show(fig, alt="Signals of each task before and after it is learnt. They fall.")


# %% [markdown] tags=["answer"]
# > **Answer.** Only just. A γ near 30 separates most of the batches, but the gap narrows as tasks go by: with more frozen
# > autoencoders, one of them is more likely to suit a new digit. A γ just under task 2's triangles would miss most of task 5's.
# > On the stream, a somewhat higher γ is better. Eq. T12 asks only the frozen autoencoders, some of them half trained, so a
# > learnt task's signal lies above these circles. And one batch above γ is enough to catch a new task.

# %% [markdown]
# Choose a γ from the plot, and put it in the cell below. Try a much lower and a much higher value too, and note
# the submodels and the accuracy each time. Leave your choice in the cell, because Parts 5 and 6 use it.
#
# **Prediction 2.** How many submodels will each of your three values give?

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for draw_growth
def draw_growth(model, alt):
    fig, ax = subplots()
    ax.plot(list(model.signals), list(model.signals.values()), ".", label="signal")
    ax.axhline(model.config.gamma, color="C1", linestyle="--", label="γ")
    whole_height = {"transform": ax.get_xaxis_transform(), "color": "grey"}
    ax.vlines(boundaries, 0, 1, linestyle=":", label="new task", **whole_height)
    top = [0.97] * len(model.births)
    ax.plot(model.births, top, "v", label="new submodel", **whole_height)
    ax.set(xlabel="batches seen", ylabel="signal", xlim=(0, model.batches))
    ax.margins(y=0.15)
    fig.legend(loc="outside lower center", ncols=4, handlelength=1)
    show(fig, alt=alt)


# %%
GAMMA = 37.0  # change this

chosen = train(TFDSViT, gamma=GAMMA)
report(chosen)
draw_growth(
    chosen, "The signal along the stream. A submodel is added where it reaches γ."
)


# %% [markdown]
# **Question 3.** Give the results of your three values. Which is worse, a γ that is too low or one that is too
# high? And what did you use to choose γ that a learner on a real stream would not have?

# %% [markdown] tags=["answer"]
# > **Answer.** Too low a γ adds a submodel whenever the buffer fills, which mainly costs memory and time. Too
# > high a γ lets one submodel learn several tasks in turn, and what it forgets is gone for good. To choose γ
# > we used the task boundaries, and images of tasks that had not yet arrived. The *learner* is task-free, but
# > our tuning was not. A real deployment would have to set γ on an earlier, similar stream.

# %% [markdown]
# ## Part 4: Who answers? (10 minutes)
#
# **Exercise 5.** Send each image to the submodel with the lowest energy, and return that submodel's label.
# `energies` has shape (n, submodels) and `logits` has shape (n, submodels, 10). Return shape (n,).
#
# <details><summary>Hint</summary>
#
# `logits[torch.arange(n), chosen]` picks one submodel's row for each image.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_answer(answer):
    seed = torch.Generator().manual_seed(0)
    hint = (
        "The lowest energy decides, image by image, however confident the others are."
    )
    for n, models, level in (
        (6, 3, 30),
        (200, 7, 30),
        (200, 4, 0),
        (1, 2, 30),
        (5, 1, 9),
    ):
        energies = level + torch.randn(n, models, generator=seed)  # some are negative
        logits = 3 * torch.randn(n, models, 10, generator=seed)
        wanted = []
        for costs, scores in zip(energies.tolist(), logits.tolist(), strict=True):
            _, row = min(zip(costs, scores, strict=True))
            wanted.append(row.index(max(row)))
        expect(attempt(answer, energies, logits), wanted, "The answer", hint=hint)


# %% tags=["blank"]
def answer(energies, logits):
    raise NotImplementedError  # replace this line


check_answer(answer)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def answer(energies, logits):
    return logits[:, energies.mean(dim=0).argmin()].argmax(dim=1)


check_answer(answer)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def answer(energies, logits):
    chosen = energies.argmin(dim=1)
    return logits[torch.arange(len(chosen)), chosen].argmax(dim=1)


check_answer(answer)

# %% [markdown]
# Are the autoencoders needed? We could simply believe the most confident submodel. The third score below is a
# diagnostic: it sends each image to the submodel that learnt from the most batches of that image's task.
#
# **Prediction 3.** Put the three scores in order.

# %%
if passed(check_answer):
    logits = torch.stack([submodel(x_held) for submodel in trained.submodels], dim=1)
    doubt = -logits.softmax(dim=2).amax(dim=2)  # low where a submodel is confident

    lessons = torch.zeros(5, len(trained.submodels))  # batches, by task and submodel
    for batch in range(trained.batches):
        task = sum(start <= batch for start in boundaries)
        lessons[task, sum(birth < batch for birth in trained.births)] += 1

    costs = {"lowest energy": E, "most confident": doubt}
    costs["told the true task"] = -lessons[y_held // 2]
    routed = {name: percent(answer(cost, logits)) for name, cost in costs.items()}
    print(pd.Series(routed).round(1).to_string())


# %% [markdown]
# **Question 4.** Why is confidence a poor guide? Why may the third score not be reported as a result?

# %% [markdown] tags=["answer"]
# > **Answer.** A submodel that has seen only 0s and 1s was never trained to say "neither", and may be very
# > sure that a 7 is a 1. An autoencoder models the images themselves, so a 7 does look strange to it. The
# > third score uses each image's task, which reduces ten classes to two. It shows how good the classifiers
# > are, and cannot be compared with a method that has to choose among all ten.

# %% [markdown]
# ## Part 5: Your functions in the whole model (15 minutes)
#
# So far the book's code has done the learning. The three subclasses below replace its arithmetic with yours. The
# first two use `block`, `cut` and `borrow`, so every gradient of the classifier now passes through your code.

# %%
class MyBlock(AttentionBlock):
    def forward(self, patches):
        return block(patches, self.W_p, self.W_Q, self.W_K, self.W_V)


class MySubmodel(Submodel):
    def borrow(self, patches):
        outputs = torch.stack([frozen(patches) for frozen in self.older], dim=2)
        old = torch.stack(outputs.split(6, dim=2))  # (groups, n, 16, 6, d)
        logits = self.log_W_A
        if self.training:  # add the Gumbel noise of Eq. T6
            logits = logits - torch.empty_like(logits).exponential_().log()
        return borrow(old, logits, self.config.temperature)

    def forward(self, x):
        patches = cut(x)
        S = torch.stack([own(patches) for own in self.blocks], dim=2)  # (n, 16, 3, d)
        if self.older:
            S = torch.cat([S, self.borrow(patches)], dim=2)  # (n, 16, 9, d)
        hidden = self.mlp(S.flatten(1)).relu()
        return self.classifier(hidden)


# %% [markdown]
# The model is built from those two parts. It grows by your `signal`, and predicts by your `answer`. It inherits
# only the buffer, the autoencoders and the training loop, which you can read with `TFDSViT??`.

# %%
class MyTFDSViT(TFDSViT):
    def new_block(self):
        return MyBlock(self.config)

    def new_submodel(self):
        layout = super().new_submodel()  # which blocks it owns, and which it borrows
        return MySubmodel(self.config, list(layout.blocks), layout.older)

    @torch.no_grad()
    def energies(self, x):
        return torch.stack([autoencoder(x) for autoencoder in self.autoencoders], dim=1)

    def signal(self, x):
        if len(self.autoencoders) == 1:
            return math.inf  # none is frozen yet, so everything is unfamiliar
        return float(signal(self.energies(x)[:, :-1].clone()))

    @torch.no_grad()
    def predict(self, x):
        logits = torch.stack([submodel(x) for submodel in self.submodels], dim=1)
        return answer(self.energies(x), logits)


# %% [markdown]
# **Prediction 4.** Your model gets the stream and the γ of Part 3, but it draws other random numbers. How close
# will its accuracy and its number of submodels be to those that you saw there?

# %%
PARTS = (check_cut, check_block, check_borrow, check_signal, check_answer)
if passed(*PARTS):
    mine = train(MyTFDSViT, gamma=GAMMA)
    report(mine)
    draw_growth(mine, "Your model's signal along the stream, and its new submodels.")


# %% [markdown]
# ## Part 6: A better rule? (15 minutes)
#
# Eq. T12 leaves out the autoencoder that is still training. A task that only the newest submodel knows
# therefore still looks new, and tends to get a second submodel.
#
# **Exercise 6.** Write the test with *every* autoencoder included. `energies` has shape (images, submodels),
# with the newest last. Return whether to grow.
#
# <details><summary>Hint</summary>
#
# The paper's rule would use `energies[:, :-1]`. It grows when the signal equals γ, too.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_grows(grows):
    seed = torch.Generator().manual_seed(0)
    hint = "Ask every autoencoder, the newest too. One must explain the whole batch."
    for images, models in [(3, 2), (10, 1), *[(10, 3), (7, 6)] * 10]:
        energies = 5 + 90 * torch.rand(images, models, generator=seed) ** 2
        lowest = sorted(map(sum, energies.T.tolist()))[0] / images
        for gap in (-20.3, -0.01, 0.01, 20.3):
            what = (
                f"With a signal of {lowest:.2f} and γ = {lowest + gap:.2f}, the answer"
            )
            expect(attempt(grows, energies, lowest + gap), gap < 0, what, hint=hint)
    got = grows(torch.tensor([[50.5, 20.25], [60.5, 40.75]]), 30.5)
    expect(got, True, "When the signal equals γ, the answer")


# %% tags=["blank"]
def grows(energies, gamma):
    raise NotImplementedError  # return True or False


check_grows(grows)


# %% cellView="form" jupyter={"source_hidden": true} tags=["mistake"]
# @title A plausible mistake, and what the check says
def grows(energies, gamma):
    return energies[:, -1].mean().item() >= gamma


check_grows(grows)


# %% cellView="form" jupyter={"source_hidden": true} tags=["solution"]
# @title Solution
def grows(energies, gamma):
    return energies.mean(dim=0).min().item() >= gamma


check_grows(grows)


# %% [markdown]
# One more subclass gives your model the new rule. We run both rules on the same two seeds.
#
# **Prediction 5.** What will the new rule do to the number of submodels, and to the accuracy?

# %%
class AskEveryone(MyTFDSViT):
    def signal(self, x):
        """The model grows when this reaches γ, so we return all or nothing."""
        return math.inf if grows(self.energies(x), self.config.gamma) else -math.inf


if passed(*PARTS, check_grows):
    rows = []
    for rule, model_class in (("Eq. T12", MyTFDSViT), ("ask everyone", AskEveryone)):
        for seed in (101, 102):
            model = train(model_class, seed, gamma=GAMMA)
            accuracy = percent(model.predict(x_held))
            rows.append((rule, seed, len(model.submodels), round(accuracy, 1)))
    table = pd.DataFrame(rows, columns=["rule", "seed", "submodels", "accuracy (%)"])
    print(table.to_string(index=False))

# %% [markdown]
# **Question 5.** Would you adopt the new rule? Say what your table supports, given the gap between its seeds, and
# what you would run before claiming more. Then find a way in which the new rule can miss a change of task.

# %% [markdown] tags=["answer"]
# > **Answer.** Expect fewer submodels, since the repeated expansions go and so does the automatic first one. At the
# > same γ, accuracy falls a long way: a missed change costs far more than a spare submodel. Two seeds can show
# > only a large difference. A fair comparison
# > tunes γ for *each* rule on validation images, then scores the test set once with fresh seeds, and reports
# > size beside accuracy.
# >
# > The test comes after training. By then the newest autoencoder has already had some updates on the new
# > task, so its energy may drop below γ before it is ever asked. A gradual change makes this worse. Frozen
# > autoencoders cannot adapt like that, which is a real merit of the paper's rule.

# %% cellView="form" jupyter={"source_hidden": true} tags=["answer", "hide-cell"]
# @title Checks of what the answers say
with claim("a γ near 30 separates most batches, and the gap narrows"):
    assert (torch.tensor(list(new.values())) > 30).float().mean() > 0.8
    assert (torch.tensor(list(known.values())) < 30).float().mean() > 0.8
    assert sum(new[4]) / len(new[4]) < min(new[1]) - 5
with claim("energy routes better than confidence, and the true task best of all"):
    assert routed["lowest energy"] > routed["most confident"] + 10
    assert routed["told the true task"] > routed["lowest energy"]
with claim("your model does about as well as the book's"):
    assert percent(mine.predict(x_held)) > 75
    assert abs(percent(mine.predict(x_held)) - percent(chosen.predict(x_held))) < 10
with claim("the new rule adds fewer submodels, and loses accuracy at the same γ"):
    means = table.groupby("rule").mean()
    assert means.submodels["ask everyone"] < means.submodels["Eq. T12"]
    assert means["accuracy (%)"]["ask everyone"] < means["accuracy (%)"]["Eq. T12"] - 5

# %% [markdown]
# ## What to hand in
#
# Restart the kernel, run all the cells, and hand in this notebook as an `.ipynb` file. It is marked out of 20.
#
# | Marks | For |
# |--:|---|
# | 8 | The six exercises, with their checks passing |
# | 4 | The five predictions, each with its reason and a line on what happened |
# | 6 | The five questions, answered from your own figures |
# | 2 | Care: a γ chosen on validation images, and no claim that the spread between seeds could explain |
#
# **If you finish early.** In `train`, put `tfcl.streams.make_stream("fuzzy", data, seed)` in place of the split stream, so
# that each task fades into the next, and repeat Part 6. Or make your `borrow` return zeros, without running its
# check, and repeat Part 5 with a few seeds. How much of the accuracy does borrowing explain?
