# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 9. The selector
#
# A test image arrives, and SEDEM has a row of experts. Which one should answer?
#
# **You will be able to** derive a VAE's bound, route by it, and assemble all of SEDEM.
#
# **You need** chapters [7](07_disagreement.ipynb) and [8](08_keep_and_reuse.ipynb), and Bayes' rule. New words are in the [glossary](../book/reference/glossary.md).
#
# The obvious idea is to ask them all and believe the most confident. To try it in isolation, we cheat: we train five experts, one for each pair of digits, with the true task boundaries. Each has an extractor, a linear classifier and a VAE, which we explain below.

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

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display
from torch import nn
from torch.distributions import Normal, kl_divergence

import tfcl_lite as tfcl
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import show, subplots, task_colour, to_numpy, use_style
from tfcl_lite.parts.autoencoders import VAE

use_style()
device = tfcl.resolve_device("auto")  # the GPU, if PyTorch can use one
data = tfcl.load("mnist-5k")
held = data.validation().to(device)  # we compare designs, so leave the test set alone
images, labels, D = held.x_test.flatten(1) / 255, held.y_test, 256
tasks = labels // 2


# %%
def train_expert(task, normalise=True, rate=1e-5):
    """An extractor, a classifier and a VAE for one pair of digits."""
    torch.manual_seed(task)
    rows = held.y_train // 2 == task
    x, y = held.x_train[rows].flatten(1) / 255, held.y_train[rows]
    last = nn.LayerNorm(D, elementwise_affine=False) if normalise else nn.Identity()
    extractor = nn.Sequential(nn.Linear(784, D), nn.ReLU(), last).to(device)
    classifier, vae = nn.Linear(D, 10).to(device), VAE(D, 64, 16).to(device)
    rates = {extractor: rate, classifier: 1e-2, vae: 5e-3}
    groups = [{"params": part.parameters(), "lr": lr} for part, lr in rates.items()]
    optimiser = torch.optim.Adam(groups, fused=True)
    for rows in torch.randint(len(x), (150, 32)):
        z = extractor(x[rows])
        loss = F.cross_entropy(classifier(z), y[rows])
        loss = loss + vae(z.detach(), torch.default_generator).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return [part.requires_grad_(False) for part in rates]


five = [train_expert(task) for task in range(5)]
logits = torch.stack([classify(f(images)) for f, classify, _ in five], dim=1)
confidence = logits.softmax(dim=2).amax(dim=2)  # (N, 5)


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
def task_by_expert(ax, values, **colours):
    """Draw the mean of an (N, 5) tensor over each task's images."""
    means = to_numpy([values[tasks == task].mean(dim=0) for task in range(5)])
    drawn = ax.imshow(means, aspect="auto", **colours)
    for task in range(5):
        for k, value in enumerate(means[task]):
            ink = "white" if drawn.norm(value) > 0.55 else "black"
            text = f"{value:.0f}" if means.max() > 10 else f"{value:.1f}"
            ax.text(k, task, text, ha="center", va="center", color=ink)
    ax.set_xticks(range(5), range(1, 6))
    ax.set_yticks(range(5), [f"{2 * t} and {2 * t + 1}" for t in range(5)])
    ax.set_xlabel("expert")


fig, ax = subplots(figsize=(5.2, 2.9))
task_by_expert(ax, 100 * confidence, vmin=0, vmax=100)
ax.set(title="Mean confidence (%)", ylabel="images of")
show(fig, alt="A grid of five tasks by five experts. Confidence is high in every cell.")
assert confidence[F.one_hot(tasks) == 0].mean() > 0.75

# %% [markdown]
# Only the diagonal has any right to be dark. An expert that has seen nothing but 0 and 1 is sure that a 7 is one or the other: its classifier was never asked whether an image belongs to it. We need a second model, which is asked exactly that.
#
# ## A VAE on features
#
# SEDEM gives each expert a **variational autoencoder**, or VAE, that learns what the expert's features $\mathbf{z} = f_{\omega_i}(\mathbf{x})$ usually look like. Modelling features rather than pixels keeps it small, however large the images are.
#
# Its encoder $q_{\varphi_i}$ turns $\mathbf{z}$ into a Gaussian over a short code $\mathbf{z}_s$. Its decoder $p_{\phi_i}$ turns a code back into a distribution over features. Codes come from the *prior* $p(\mathbf{z}_s)$, a Gaussian of mean 0 and variance 1.
#
# We would like to score an image by $p(\mathbf{z})$, the probability of its features. That is the decoder's $p(\mathbf{z} \mid \mathbf{z}_s)$, averaged over all the codes of the prior. Almost none of them rebuilds this $\mathbf{z}$, so drawing them at random is hopeless. Instead we draw from the encoder's $q = q(\mathbf{z}_s \mid \mathbf{z})$, which proposes good codes, and divide by $q$ to undo the favour. Leaving out the weights $\varphi_i$ and $\phi_i$,
#
# $$
# \begin{aligned}
# \log p(\mathbf{z}) & = \log \int p(\mathbf{z} \mid \mathbf{z}_s)\, p(\mathbf{z}_s)\, d\mathbf{z}_s \\
# & = \log \mathbb{E}_q \frac{p(\mathbf{z} \mid \mathbf{z}_s)\, p(\mathbf{z}_s)}{q} \\
# & \ge \mathbb{E}_q \log \frac{p(\mathbf{z} \mid \mathbf{z}_s)\, p(\mathbf{z}_s)}{q}.
# \end{aligned} \tag{9.1}
# $$
#
# The last step is Jensen's inequality: the logarithm curves downwards, so the log of a mean is at least the mean of the logs. Now split that logarithm in two. One part is $\mathbb{E}_q \log p(\mathbf{z} \mid \mathbf{z}_s)$. The other is minus $\mathbb{E}_q \log \big(q / p(\mathbf{z}_s)\big)$, which is by definition the Kullback–Leibler divergence $KL$ of $q$ from the prior. Together they are the paper's **bound**:
#
# $$
# \begin{aligned}
# \mathcal{L}_{VAE}(\mathbf{z}; G_i) = {} & \mathbb{E}_{q_{\varphi_i}(\mathbf{z}_s \mid \mathbf{z})} \big[ \log p_{\phi_i}(\mathbf{z} \mid \mathbf{z}_s) \big] \\
# & - KL\big[ q_{\varphi_i}(\mathbf{z}_s \mid \mathbf{z}) \,\|\, p(\mathbf{z}_s) \big].
# \end{aligned} \tag{S6}
# $$
#
# $G_i$ is the VAE of expert $i$. The first term rewards a good reconstruction. The divergence is 0 when two distributions match, and larger the more they differ, so it charges for codes that stray from the prior. Familiar features can be rebuilt from an ordinary code, so their bound is high.
#
# How much does the bound give away? Nothing, if the fraction in (9.1) is the same for every code. By Bayes' rule that happens when $q$ is $p(\mathbf{z}_s \mid \mathbf{z})$, the true distribution of the code given the features. So raising the bound trains the decoder and the encoder at once. We can watch this in one dimension, where $p(z)$ is known. Let the decoder add noise of variance ½ to the code. Then $p(z)$ has variance 1½, and the true $p(z_s \mid z)$ has mean $2z/3$ and variance ⅓.

# %%
z = torch.tensor(1.5)
exact = Normal(0, math.sqrt(1.5)).log_prob(z)
print(f"log p(z) = {exact:.2f}")
guesses = (0.0, 1.0), (0.5, 1 / 2), (1.0, 1 / 3)  # the last is the truth
for centre, variance in guesses:
    q = Normal(centre, math.sqrt(variance))
    codes = q.icdf((torch.arange(10_000) + 0.5) / 10_000)  # an even sample of q
    rebuilt = Normal(codes, math.sqrt(0.5)).log_prob(z).mean()
    lower = rebuilt - kl_divergence(q, Normal(0, 1))  # Eq. (S6)
    print(f"q of mean {centre} and variance {variance:.2f}: bound = {lower:.2f}")
    assert lower < exact + 1e-3
assert lower > exact - 1e-3


# %% [markdown]
# For the experts' VAEs, the code has 16 numbers, and networks give $q$ and the decoder's mean.

# %%
def bound(vae, z):
    """Eq. (S6) for each row of z, which is (N, D)."""
    mean, log_variance = vae.encoder(z).chunk(2, dim=1)  # (N, 16) each
    q = Normal(mean, (log_variance / 2).exp())
    p = Normal(vae.decoder(mean), math.sqrt(0.5))  # (N, D)
    return p.log_prob(z).sum(dim=1) - kl_divergence(q, Normal(0, 1)).sum(dim=1)


extractor, _, vae = five[0]
z = extractor(images)
# The package returns a loss: minus the bound, without the Gaussian's constant.
assert torch.allclose(bound(vae, z), -vae(z) - D / 2 * math.log(math.pi), atol=0.05)

# %% [markdown]
# > **Departure from the paper.** It does not give the decoder's form. Ours is a Gaussian of variance ½, which makes the first term a sum of squared errors. Training samples the code. Scoring decodes its mean, so that an image always gets the same answer.
#
# ## Choosing an expert
#
# Each expert extracts its own features and scores them with its own VAE. The highest bound wins, and that expert classifies the image:
#
# $$
# s^\star = \arg\max_{s = 1, \dots, k} \mathcal{L}_{VAE}\big(f_{\omega_s}(\mathbf{x}); G_s\big). \tag{S7}
# $$

# %%
bounds = torch.stack([bound(vae, f(images)) for f, _, vae in five], dim=1)  # (N, 5)
chosen = bounds.argmax(dim=1)  # (N,), Eq. (S7)

by_bound = (chosen == tasks).float().mean()
by_confidence = (confidence.argmax(dim=1) == tasks).float().mean()
print(f"Right expert: {by_bound:.0%} by the bound, {by_confidence:.0%} by confidence")
assert by_bound > 0.75 and by_bound > by_confidence + 0.05

# %% [markdown]
# ## When bounds can be compared
#
# (S7) hides an assumption. The $k$ bounds are not $k$ opinions about the same thing: each is about a *different* vector, in a space that its own expert made. Imagine an extractor that returns zero for every image. Its VAE would reconstruct perfectly, and that expert would win every image while knowing nothing. Less extremely, halve an expert's features and the same relative error costs a quarter as much.
#
# Two things protect our experts from this. Their features are **normalised**, so that each vector has mean 0 and squared length $D$. And their extractors **move slowly**, at the paper's learning rate of $10^{-5}$. Let us take each away.

# %%
trials = {}
for normalise in (True, False):
    for rate in (1e-5, 1e-3):
        same = normalise and rate == 1e-5
        team = five if same else [train_expert(t, normalise, rate) for t in range(5)]
        z = [f(images) for f, _, _ in team]
        losses = torch.stack([vae(z[k]) for k, (_, _, vae) in enumerate(team)], dim=1)
        votes = torch.stack([team[k][1](z[k]).argmax(dim=1) for k in range(5)], dim=1)
        trials[normalise, rate] = {
            "losses": losses,  # (N, 5): minus the bound, so the lowest wins
            "routed": (losses.argmin(dim=1) == tasks).float().mean(),
            "skill": (votes.gather(1, tasks[:, None])[:, 0] == labels).float().mean(),
            "lengths": torch.stack(z).square().sum(dim=2).mean(dim=1),  # (5,)
        }

best = trials[True, 1e-5]["routed"]
assert best > trials[True, 1e-3]["routed"] + 0.04
assert all(best > trials[False, rate]["routed"] + 0.2 for rate in (1e-5, 1e-3))
assert all(trial["skill"] > 0.93 for trial in trials.values())

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, axes = subplots(2, 2, figsize=(6.4, 5.2), sharex=True, sharey=True)
lines = ["| Features | Squared length | Right expert | Right class, given the task |"]
lines += ["|---|--:|--:|--:|"]
for ax, ((normalise, rate), trial) in zip(axes.flat, trials.items(), strict=True):
    name = (
        f"{'Normalised' if normalise else 'Raw'}, {'slow' if rate < 1e-4 else 'fast'}"
    )
    task_by_expert(ax, trial["losses"], cmap="gray")
    for text in ax.texts:  # in this colour map, low values are the dark ones
        text.set_color("black" if text.get_color() == "white" else "white")
    ax.set(title=f"{name}: {trial['routed']:.0%} right", ylabel="images of")
    ax.label_outer()
    low, high = trial["lengths"].aminmax()
    lengths = f"{low:.0f}" + (f" to {high:.0f}" if high - low > 1 else "")
    lines += [f"| {name} | {lengths} | {trial['routed']:.0%} | {trial['skill']:.0%} |"]
fig.suptitle("Mean VAE loss: the darkest cell in a row wins", size=11)
show(
    fig,
    alt="Four grids of VAE loss, tasks by experts. With normalised, slow features the "
    "diagonal is dark. It is uneven with fast features. With raw ones, whole columns are dark.",
)
display(Markdown("\n".join(lines)))

# %% [markdown]
# Each grid has its own scale of greys. All four sets of experts classify well when told the task. What differs is whether they can be found.
#
# - **Raw and slow.** The features are short, so every reconstruction error is tiny beside the decoder's fixed variance. The VAEs have little reason to learn any detail, and their losses barely differ.
# - **Raw and fast.** Each extractor grows to a scale of its own. The losses now say as much about the expert as about the image.
# - **Normalised and fast.** The lengths match, but the diagonal is uneven. A likely reason is that training squeezes the features towards the one distinction that the classifier needs, which makes some experts' features much easier to rebuild, even for strangers.
# - **Normalised and slow.** The features stay close to a random projection of the image. Every VAE faces a problem of much the same difficulty, and the bounds can be compared.
#
# This is one seed on one small problem, but it shows a real tension. The selector wants features that describe the image, and the classifier wants features that discard most of it.
#
# > **Departure from the paper.** The normalisation is ours. We keep the paper's one learning rate, $10^{-5}$, for the extractors, but train the rest much faster, because we make far fewer updates.
#
# ## The two training losses
#
# The current expert $k$ learns from the $\lambda$ images in the buffer. Its classifier, mask and extractor descend the cross-entropy, where $y_j$ is a one-hot label and $p_j^k$ the predicted probabilities:
#
# $$
# \mathcal{L}_{cl} = -\frac{1}{\lambda} \sum_{j=1}^{\lambda} \sum_{t=1}^{C} y_j(t) \log p_j^k(t). \tag{S8}
# $$
#
# Its VAE descends minus the bound:
#
# $$
# \mathcal{L}_{Vl} = -\frac{1}{\lambda} \sum_{j=1}^{\lambda} \mathcal{L}_{VAE}(\mathbf{z}_j; G_k). \tag{S9}
# $$
#
# We estimate both on minibatches. No gradient passes from (S9) to the extractor, which could otherwise please the VAE by making all its features alike.
#
# ## SEDEM's Algorithm 1
#
# We now have every part, and can stop cheating. For each batch of the stream:
#
# 1. Add the batch to the buffer, keeping the most novel images (S3, S4).
# 2. Train the current expert (S8) and its VAE (S9).
# 3. If the buffer is full and the expert disagrees with every frozen one (S1, S2), freeze it and add another.
#
# We assemble this by hand, with small networks for speed. First come the parts. We draw random seeds in the same order as the package, so that the two can be compared at the end.

# %%
from tfcl_lite.methods.sedem import Expert
from tfcl_lite.parts.memories import Novelty

package = tfcl.make("sedem", data.spec, seed=0, settings={"budget": "slider"})
s, generator = package.settings, torch.Generator().manual_seed(0)


def seed():
    return int(torch.randint(2**62, (), generator=generator))


def add_expert():
    """Add an expert and a VAE. Older ones are in no optimiser, and so are frozen."""
    torch.manual_seed(seed())
    experts.append(Expert(data.spec, s, older=len(experts)).to(device))
    torch.manual_seed(seed())
    vaes.append(VAE(s.features, s.selector_hidden, s.selector_latent).to(device))
    head = [w for name, w in experts[-1].named_parameters() if "extractor" not in name]
    slow = {"params": experts[-1].extractor.parameters()}
    groups = [slow | {"lr": s.extractor_learning_rate}, {"params": head}]
    return (
        torch.optim.Adam(groups, s.learning_rate, fused=True),
        torch.optim.Adam(vaes[-1].parameters(), s.selector_learning_rate, fused=True),
    )


# %% [markdown]
# Step 1 stores, beside each image, all that the frozen experts make of it: their features for the mask, their votes for the test, and the novelty score.

# %%
@torch.no_grad()
def consult(x, among):
    """The features, (N, k, D), and class scores, (N, k, 10), of these k experts."""
    z = torch.stack([expert.extractor(x / 255) for expert in among], dim=1)
    return z, torch.stack([e(z[:, j], z[:, :j]) for j, e in enumerate(among)], dim=1)


def remember(x, y):
    batch = {"x": x, "y": y}
    if frozen := experts[:-1]:
        past, logits = consult(x, frozen)
        truth = y[:, None].expand(-1, len(frozen))
        novelty = F.cross_entropy(logits.mT, truth, reduction="none").mean(dim=1)  # S3
        batch |= {"past": past, "votes": logits.argmax(dim=2), "novelty": novelty}
    memory.add(batch)  # Eq. (S4)


def current(batch):
    """The current expert's class scores. The mask (S5) is inside `Expert`."""
    return experts[-1](experts[-1].extractor(batch["x"] / 255), batch.get("past"))


# %% [markdown]
# Step 2 is the two losses, and step 3 the test.

# %%
def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def train(for_expert, for_vae):
    for _ in range(s.updates):
        batch = memory.sample(s.minibatch)
        descend(for_expert, F.cross_entropy(current(batch), batch["y"]))  # Eq. (S8)
    for _ in range(s.selector_updates):
        z = experts[-1].extractor(memory.sample(s.minibatch)["x"] / 255).detach()
        descend(for_vae, vaes[-1](z, generator).mean())  # Eq. (S9)


@torch.no_grad()
def should_grow():
    if len(experts) == 1:
        return True
    same = memory["votes"] == current(memory.columns).argmax(dim=1, keepdim=True)
    return same.double().mean(dim=0).max() <= s.beta  # Eq. (S1) and (S2)


# %% [markdown]
# The algorithm itself is now ten lines. Nothing in it knows of tasks.

# %%
stream = tfcl.split_stream(data, seed=0).to(device)
memory, experts, vaes, births = Novelty(s.buffer_size, seed()), [], [], []
optimisers = add_expert()

for i, (x, y) in enumerate(stream):
    remember(x, y)
    if i % s.train_every == 0:
        train(*optimisers)
    if memory.full and (i + 1) % s.check_every == 0 and should_grow():
        births.append(i)
        memory.clear()
        optimisers = add_expert()

# %% [markdown]
# Does it do what the package does? We route the test images by (S7), train the package on the same stream, and compare.

# %%
x_test, y_test = stream.data.x_test, stream.data.y_test
z, logits = consult(x_test, experts)
with torch.no_grad():
    bounds = torch.stack([bound(vae, z[:, k]) for k, vae in enumerate(vaes)], dim=1)
chosen = bounds.argmax(dim=1)  # Eq. (S7)
predicted = logits[torch.arange(len(chosen)), chosen].argmax(dim=1)

for x, y in stream:
    package.observe(x, y)
alike = (predicted == package.predict(x_test)).float().mean()
assert births == package.births and alike > 0.99
print(
    f"The same {len(births)} expansions, and the same answer for {alike:.1%} of images."
)
print(f"Accuracy with these small networks: {(predicted == y_test).float().mean():.1%}")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
fig, ax = subplots(figsize=(6.4, 3.1))
below = 0
for task in range(5):
    won = to_numpy(chosen[y_test // 2 == task].bincount(minlength=len(experts)))
    name = f"{2 * task} and {2 * task + 1}"
    ax.bar(range(len(won)), won, bottom=below, color=task_colour(task), label=name)
    below = below + won
ax.set_xticks(range(len(experts)), range(1, len(experts) + 1))
ax.set(xlabel="expert chosen by Eq. (S7)", ylabel="test images")
fig.legend(loc="outside lower center", ncols=5, columnspacing=1, handlelength=1)
show(
    fig,
    alt="Stacked bars of the test images that each expert wins, coloured by task. Most "
    "bars have one main colour, with slices of other tasks.",
)

# %% [markdown]
# A bar of one colour is an expert that wins only its own task. The other slices are images sent to an expert that may never have seen their class. [Chapter 11](11_who_answers.ipynb) counts what they cost.
#
# ## SEDEM on full MNIST
#
# These are recorded runs, with replay for scale. "Task group" is a diagnostic, which sends all of a task's test images to the expert with the best mean bound on them.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results import COMPARISONS, Cell, mean, table

cells = {"sedem (as printed)": Cell("sedem", "mnist", {"budget": "plain"})}
cells |= {name: Cell(name, "mnist") for name in ("sedem", "er")}
assert mean(cells["sedem"]) > mean(cells["sedem (as printed)"]) + 5
assert mean(cells["sedem (as printed)"]) < mean(cells["er"])
quoted = {"Quoted (%)": COMPARISONS["split mnist"].quoted["SEDEM"]}
columns = ["task_group_accuracy", "submodels", "state_bytes", "cpu_seconds"]
display(Markdown(table(cells, columns, quoted)))


# %% [markdown]
# As printed, SEDEM does not beat replay. Repaired, it gains over five points from a better selector, whose VAEs all read the same fixed features. [Chapter 12](12_photographs.ipynb) builds it.
#
# > **What the authors' scripts do.** There is none for MNIST. The CIFAR-10 script makes about 750 updates every fifth batch, and routes by task group, where the paper routes by image. We do not know which produced the published tables, so a gap does not refute them. [The departures](../book/reference/departures.md) have the rest.
#
# ## Summary
#
# - A classifier's confidence says little about whether an image is its own.
# - SEDEM trains a VAE on each expert's features (S6, S9), and the highest bound answers (S7).
# - Those bounds live in different spaces. Here they were most comparable with normalised features from slow extractors.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** An expert knows only 0 and 1. How confident is it about a 7?
#
# <details class="choice"><summary>Not at all, so ask the most confident expert.</summary>
#
# **No.** The first figure is dark in every cell.
#
# </details>
# <details class="choice"><summary>Usually very.</summary>
#
# **Right.** It was never taught to say "neither".
#
# </details>
# <details class="choice"><summary>Exactly 50%.</summary>
#
# **No.** Few images lie on its decision boundary.
#
# </details>

# %% [markdown]
# **Question 2.** Why does SEDEM need its features normalised?
#
# <details class="choice"><summary>To classify better.</summary>
#
# **No.** Told the task, all four sets of experts classify well.
#
# </details>
# <details class="choice"><summary>To keep frozen experts from forgetting.</summary>
#
# **No.** Freezing does that.
#
# </details>
# <details class="choice"><summary>To make the experts' bounds comparable.</summary>
#
# **Right.** Otherwise an expert can win by having short features.
#
# </details>

# %% [markdown]
# **Question 3.** Why must no gradient pass from the VAE to the extractor?
#
# <details class="choice"><summary>The features could all become alike.</summary>
#
# **Right.** That pleases the VAE, and the expert then claims every image.
#
# </details>
# <details class="choice"><summary>The extractor is frozen.</summary>
#
# **No.** The current one learns, by (S8).
#
# </details>
# <details class="choice"><summary>The bound has no gradient.</summary>
#
# **No.** The VAE is trained by it.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write the divergence of (S6) without `torch.distributions`. For one number of the code, with mean $\mu$ and variance $\sigma^2$ under $q$, it is $\tfrac{1}{2}(\mu^2 + \sigma^2 - 1 - \log \sigma^2)$. The numbers of a code are independent. Return one divergence for each image.
#
# <details><summary>Hint</summary>
#
# The encoder gives the *logarithm* of the variance. Independent numbers' divergences add up.
#
# </details>

# %% cellView="form" jupyter={"source_hidden": true} tags=["check"]
# @title The self-check
@Check
def check_divergence(divergence):
    seed = torch.Generator().manual_seed(0)
    hint = "Sum over the code's numbers. With means of 0 and variances of 1, it is 0."
    for shape in ((3, 2), (1, 4), (16, 16)):
        centre, log_variance = 2 * torch.randn(2, *shape, generator=seed)
        q = Normal(centre, (log_variance / 2).exp())
        wanted = kl_divergence(q, Normal(0, 1)).sum(dim=1)
        got = attempt(divergence, centre, log_variance)
        expect(got, wanted, "The divergence", hint=hint)


# %% tags=["blank"]
def divergence(centre, log_variance):  # (N, code) each -> (N,)
    raise NotImplementedError  # replace this line


check_divergence(divergence)

# %% [markdown] tags=["mistake"]
# <details><summary>A plausible mistake</summary>
#
# ```python
# def divergence(centre, log_variance):
#     return (centre**2 + log_variance.exp() - 1 - log_variance).mean(dim=1) / 2
#
#
# check_divergence(divergence)
# ```
#
# </details>

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# ```python
# def divergence(centre, log_variance):
#     return (centre**2 + log_variance.exp() - 1 - log_variance).sum(dim=1) / 2
#
#
# check_divergence(divergence)
# ```
#
# </details>

# %% [markdown]
# **Exercise 2.** A VAE's encoder ignores its input, and always returns the prior. What is the divergence? What does the best decoder then return, and how does (S7) choose among such VAEs?
#
# <details><summary>Answer</summary>
#
# The divergence is 0. The code says nothing about the image, so the best decoder always returns the mean of its expert's features. The bound is then a constant minus the squared distance to that mean, and (S7) picks the expert with the nearest mean.
#
# </details>
#
# **Exercise 3.** Suppose that every VAE were a perfect density model, with a learnt variance. Would normalising still matter? Consider multiplying one expert's $D$ features by $a$.
#
# <details><summary>Answer</summary>
#
# Yes. The density spreads over $a^D$ times the volume, so every log-density of that expert falls by $D \log a$. With the package's $D = 512$, a change of 10% in scale shifts it by about 49, although the features hold exactly the same information.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Kingma and Welling (2013)](https://arxiv.org/abs/1312.6114) introduce the VAE.
# - [Nalisnick and others (2018)](https://arxiv.org/abs/1810.09136) find that such models can prefer images unlike their training data.
