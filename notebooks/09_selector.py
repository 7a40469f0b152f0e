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
# **You will be able to** derive a VAE's evidence lower bound, route by it, and train your own SEDEM.
#
# **You need** chapters [7](07_disagreement.ipynb) and [8](08_keep_and_reuse.ipynb), and Bayes' rule. New words are in the [glossary](../book/reference/glossary.md).
#
# The obvious idea is to ask them all and believe the most confident. To try it in isolation, we cheat: we train five experts, one for each pair of digits, with the true task boundaries. Each is chapter 7's extractor followed by a linear classifier.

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
from typing import Any

import torch
import torch.nn.functional as F
from IPython.display import Markdown, display
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.optim import Adam

import tfcl_lite as tfcl
import tfcl_lite.plain.sedem
from tfcl_lite.claims import claim
from tfcl_lite.exercises import Check, attempt, expect
from tfcl_lite.figures import (
    offer_file,
    plots,
    show,
    subplots,
    task_colour,
    to_numpy,
    use_style,
)
from tfcl_lite.plain.sedem import Classifier, Config, Extractor, agreement, novelty

use_style()
data = tfcl.load("mnist-5k")
held = data.validation()  # we compare designs, so we leave the test set alone
images, labels, tasks = held.x_test / 255, held.y_test, held.y_test // 2
config = Config(shape=(1, 28, 28), classes=10, features=256)


# %% tags=["plain"]
def descend(optimiser: Adam, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


# %%
def minibatches(task, count):
    rows = held.y_train // 2 == task
    x, y = held.x_train[rows] / 255, held.y_train[rows]
    return [(x[drawn], y[drawn]) for drawn in torch.randint(len(y), (count, 32))]


def train_network(task, extractor, rate):
    classifier = nn.Linear(config.features, 10)
    slow = {"params": extractor.parameters(), "lr": rate}
    optimiser = Adam([slow, {"params": classifier.parameters()}], lr=1e-2, fused=True)
    for x, y in minibatches(task, 80):
        descend(optimiser, F.cross_entropy(classifier(extractor(x)), y))
    return nn.Sequential(extractor, classifier).requires_grad_(False)


torch.manual_seed(0)
five = [train_network(task, Extractor(config), rate=1e-5) for task in range(5)]
logits = torch.stack([network(images) for network in five], dim=1)  # N×5×classes
confidence = logits.softmax(dim=2).amax(dim=2)  # N×5


# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
def task_by_expert(ax, values, **colours):
    """Draw the mean of an (N, 5) tensor over each task's images."""
    means = to_numpy([values[tasks == task].mean(dim=0) for task in range(5)])
    drawn = ax.imshow(means, aspect="auto", **colours)
    for task in range(5):
        for k, value in enumerate(means[task]):
            ink = "white" if drawn.norm(value) > 0.55 else "black"
            text = f"{value:.0f}" if abs(means).max() > 10 else f"{value:.1f}"
            ax.text(k, task, text, ha="center", va="center", color=ink)
    ax.set_xticks(range(5), range(1, 6))
    ax.set_yticks(range(5), [f"{2 * t} and {2 * t + 1}" for t in range(5)])
    ax.set_xlabel("expert")


fig, ax = subplots(figsize=(5.2, 2.9))
task_by_expert(ax, 100 * confidence, vmin=0, vmax=100)
ax.set(title="Mean confidence (%)", ylabel="images of")
show(fig, alt="A grid of five tasks by five experts. Confidence is high in every cell.")
with claim("experts are confident about digits that they have never seen"):
    assert confidence[F.one_hot(tasks) == 0].mean() > 0.75

# %% [markdown]
# Only the diagonal should be dark. An expert that has seen nothing but 0 and 1 is sure that a 7 is one or the other: its classifier was never asked whether an image belongs to it. That question is *out-of-distribution detection*, and we need a second model to answer it.
#
# ## A VAE on features
#
# SEDEM gives each expert a **variational autoencoder**, or VAE, that learns what the expert's features $\mathbf{z} = f_{\omega_i}(\mathbf{x})$ usually look like. Modelling features rather than pixels keeps it small, however large the images are.
#
# Its encoder $q_{\varphi_i}$ turns $\mathbf{z}$ into a Gaussian over a short code $\mathbf{z}_s$. Its decoder $p_{\phi_i}$ turns a code back into a distribution over features. Codes come from the *prior* $p(\mathbf{z}_s)$, a Gaussian of mean 0 and variance 1.
#
# We would like to score an image by $p(\mathbf{z})$, the probability of its features, which is called the *evidence*. That is the decoder's $p(\mathbf{z} \mid \mathbf{z}_s)$, averaged over all the codes of the prior. Almost none of them rebuilds this $\mathbf{z}$, so drawing them at random is hopeless. Instead we draw from the encoder's $q = q(\mathbf{z}_s \mid \mathbf{z})$, which proposes good codes, and correct for that by dividing by $q$. This is *importance sampling*. Leaving out the weights $\varphi_i$ and $\phi_i$,
#
# $$
# \begin{aligned}
# \log p(\mathbf{z}) & = \log \int p(\mathbf{z} \mid \mathbf{z}_s)\, p(\mathbf{z}_s)\, d\mathbf{z}_s \\
# & = \log \mathbb{E}_q \frac{p(\mathbf{z} \mid \mathbf{z}_s)\, p(\mathbf{z}_s)}{q} \\
# & \ge \mathbb{E}_q \log \frac{p(\mathbf{z} \mid \mathbf{z}_s)\, p(\mathbf{z}_s)}{q}.
# \end{aligned} \tag{9.1}
# $$
#
# The last step is Jensen's inequality: the logarithm curves downwards, so the log of a mean is at least the mean of the logs. Now split that logarithm in two. One part is $\mathbb{E}_q \log p(\mathbf{z} \mid \mathbf{z}_s)$. The other is minus $\mathbb{E}_q \log \big(q / p(\mathbf{z}_s)\big)$, which is by definition the Kullback–Leibler divergence $KL$ of $q$ from the prior. Together they are the **evidence lower bound**, or ELBO:
#
# $$
# \begin{aligned}
# \mathcal{L}_{VAE}(\mathbf{z}; G_i) = {} & \mathbb{E}_{q_{\varphi_i}(\mathbf{z}_s \mid \mathbf{z})} \big[ \log p_{\phi_i}(\mathbf{z} \mid \mathbf{z}_s) \big] \\
# & - KL\big[ q_{\varphi_i}(\mathbf{z}_s \mid \mathbf{z}) \,\|\, p(\mathbf{z}_s) \big].
# \end{aligned} \tag{S6}
# $$
#
# $G_i$ is the VAE of expert $i$. The first term rewards a good reconstruction. The divergence is 0 when two distributions match, and larger the more they differ, so it charges for codes that stray from the prior. Familiar features can be rebuilt from an ordinary code, so their ELBO is high.
#
# How much does the bound give away? Nothing, if the fraction in (9.1) is the same for every code. By Bayes' rule that happens when $q$ is $p(\mathbf{z}_s \mid \mathbf{z})$, the *posterior* distribution of the code given the features. So raising the bound trains the decoder and the encoder at once. We can watch this in one dimension, where $p(z)$ is known. Let the decoder add noise of variance ½ to the code. Then $p(z)$ has variance 1½, and the posterior has mean $2z/3$ and variance ⅓.

# %%
z = torch.tensor(1.5)
exact = Normal(0, math.sqrt(1.5)).log_prob(z)
print(f"log p(z) = {exact:.2f}")
elbos = []
for centre, variance in (0.0, 1.0), (0.5, 1 / 2), (1.0, 1 / 3):  # ends at the posterior
    q = Normal(centre, math.sqrt(variance))
    codes = q.icdf((torch.arange(10_000) + 0.5) / 10_000)  # an even sample of q
    rebuilt = Normal(codes, math.sqrt(0.5)).log_prob(z).mean()
    elbos.append(rebuilt - kl_divergence(q, Normal(0, 1)))  # (S6)
    print(f"q of mean {centre} and variance {variance:.2f}: ELBO = {elbos[-1]:.2f}")


# %% [markdown]
# In an expert's VAE, two small networks give $q$ and the decoder's mean. Training estimates the first term of (S6) from one sampled code, but no gradient can pass through a random draw. So we draw standard noise $\epsilon$, and compute the code as $\mu + \sigma \epsilon$, which is differentiable in the encoder's mean $\mu$ and standard deviation $\sigma$. This is the **reparameterisation trick**. The divergence has a closed form, which exercise 1 gives.

# %% tags=["plain"]
def two_layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 200), nn.ReLU(), nn.Linear(200, outputs))


class VAE(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.encoder = two_layers(config.features, 2 * config.code)
        self.decoder = two_layers(config.code, config.features)

    def forward(self, z: Tensor) -> Tensor:
        """The evidence lower bound (ELBO) of each row of features, up to a constant."""
        mean, log_variance = self.encoder(z).chunk(2, dim=1)  # each N×code
        variance = log_variance.exp()
        code = mean  # at test time, so that an image always gets the same score
        if self.training:  # sample it, by the reparameterisation trick
            code = mean + variance.sqrt() * torch.randn_like(mean)
        error = (self.decoder(code) - z).square().sum(dim=1)
        divergence = (mean.square() + variance - log_variance - 1).sum(dim=1) / 2
        return -error - divergence  # N bounds, Eq. 6


# %% cellView="form" jupyter={"source_hidden": true} tags=["remove-input"]
# @title Check what the text says
with claim("the ELBO is at most log p(z), and reaches it at the posterior"):
    assert max(elbos) < exact + 1e-3 and elbos[-1] > exact - 1e-3


# %% [markdown]
# > **Departure from the paper.** It does not give the decoder's form. Ours is a Gaussian of variance ½, which makes the first term a sum of squared errors. At test time we decode the mean code, so that an image always gets the same answer.
#
# ## Choosing an expert
#
# Each expert extracts its own features and scores them with its own VAE. The expert with the highest ELBO classifies the image. This choice is called *routing*:
#
# $$
# s^\star = \arg\max_{s = 1, \dots, k} \mathcal{L}_{VAE}\big(f_{\omega_s}(\mathbf{x}); G_s\big). \tag{S7}
# $$

# %%
def train_and_score(networks):
    """Train a VAE on each network's features, and return the N×5 ELBOs."""
    bounds = []
    for task, (extractor, _) in enumerate(networks):
        vae = VAE(config)
        optimiser = Adam(vae.parameters(), lr=5e-3, fused=True)
        for x, _ in minibatches(task, 100):
            descend(optimiser, -vae(extractor(x)).mean())
        bounds.append(vae.eval()(extractor(images)).detach())
    return torch.stack(bounds, dim=1)


torch.manual_seed(0)
bounds = train_and_score(five)
by_elbo = (bounds.argmax(dim=1) == tasks).float().mean()  # (S7)
by_confidence = (confidence.argmax(dim=1) == tasks).float().mean()
print(f"Right expert: {by_elbo:.0%} by the ELBO, {by_confidence:.0%} by confidence")


# %% [markdown]
# ## When bounds can be compared
#
# (S7) hides an assumption. The $k$ bounds are not $k$ opinions about the same thing: each is about a *different* vector, in a space that its own expert made. Imagine an extractor that returns zero for every image. Its VAE would reconstruct perfectly, and that expert would win every image while knowing nothing. Less extremely, halve an expert's features and the same relative error costs a quarter as much.
#
# Two things protect our experts from this. Their features are **normalised**, so that each vector has mean 0 and squared length $D$. And their extractors **move slowly**, at the paper's learning rate of $10^{-5}$. Let us take each away.

# %%
class RawExtractor(Extractor):
    def forward(self, x):
        return self.layer(x.flatten(1)).relu()


def trial(kind, rate):
    torch.manual_seed(0)
    networks = [train_network(task, kind(config), rate) for task in range(5)]
    return networks, train_and_score(networks)


trials = {
    "Normalised, slow": (five, bounds),
    "Normalised, fast": trial(Extractor, rate=1e-3),
    "Raw, slow": trial(RawExtractor, rate=1e-5),
    "Raw, fast": trial(RawExtractor, rate=1e-3),
}

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
rows, routed, skill = math.ceil(len(trials) / 2), {}, {}
fig, axes = subplots(rows, 2, figsize=(6.4, 2.6 * rows), sharex=True, sharey=True)
lines = ["| Features | Squared length | Right expert | Right class, given the task |"]
lines += ["|---|--:|--:|--:|"]
for ax, (name, (networks, scores)) in zip(axes.flat, trials.items(), strict=False):
    votes = torch.stack([network(images).argmax(dim=1) for network in networks])
    skill[name] = (votes.gather(0, tasks[None]) == labels).float().mean()
    routed[name] = (scores.argmax(dim=1) == tasks).float().mean()
    task_by_expert(ax, scores)
    ax.set(title=f"{name}: {routed[name]:.0%} right", ylabel="images of")
    ax.label_outer()
    features = torch.stack([extractor(images) for extractor, _ in networks])
    low, high = features.square().sum(dim=2).mean(dim=1).aminmax()
    lengths = f"{low:.0f}" + (f" to {high:.0f}" if high - low > 1 else "")
    lines += [f"| {name} | {lengths} | {routed[name]:.0%} | {skill[name]:.0%} |"]
fig.suptitle("Mean ELBO: the darkest cell in a row wins", size=11)
show(
    fig,
    alt="Four grids of the ELBO, tasks by experts. With normalised, slow features the "
    "diagonal is dark. It stands out less with fast ones. With raw ones, whole columns are dark.",
)
display(Markdown("\n".join(lines)))
with claim("the ELBO routes better than confidence"):
    assert by_elbo > 0.75 and by_elbo > by_confidence + 0.05
with claim("all four classify well, but normalised, slow features route best"):
    assert min(skill.values()) > 0.93 and by_elbo > routed["Normalised, fast"] + 0.04
    assert by_elbo > max(routed["Raw, slow"], routed["Raw, fast"]) + 0.2


# %% [markdown]
# Each grid has its own colour scale. All four sets of experts classify well when told the task. What differs is whether they can be found.
#
# - **Raw and slow.** The features are short, so every reconstruction error is tiny beside the decoder's fixed variance. The VAEs have little reason to learn any detail, and their ELBOs barely differ.
# - **Raw and fast.** Each extractor grows to a scale of its own. The ELBOs now say as much about the expert as about the image.
# - **Normalised and fast.** The lengths match, but the diagonal wins by less. A likely reason is that training squeezes the features towards the one distinction that the classifier needs, which makes them easier to rebuild, even for unfamiliar digits.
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
# Its VAE descends minus the ELBO:
#
# $$
# \mathcal{L}_{Vl} = -\frac{1}{\lambda} \sum_{j=1}^{\lambda} \mathcal{L}_{VAE}(\mathbf{z}_j; G_k). \tag{S9}
# $$
#
# We estimate both on minibatches, which `sample` will draw. No gradient passes from (S9) to the extractor, which could otherwise please the VAE by making all its features alike.
#
# ## SEDEM's Algorithm 1
#
# We now have every part, and can stop cheating. An expert holds an extractor, chapter 8's classifier and a VAE.

# %% tags=["plain"]
class Expert(nn.Module):
    def __init__(self, config: Config, extractor: nn.Module, k: int) -> None:
        super().__init__()
        self.extractor = extractor
        self.classifier = Classifier(config, k)
        self.vae = VAE(config)


# %% [markdown]
# The model is a list of experts and a buffer. Read `observe` first, which is the paper's Algorithm 1. For each batch of the stream, it takes three steps:
#
# 1. `remember` adds the batch to the buffer, and keeps the most novel images (S3, S4).
# 2. `fit` trains the current expert (S8) and its VAE (S9).
# 3. If the buffer is full and `signal` has fallen to β (S1, S2), `grow` adds an expert.

# %% tags=["plain"]
class SEDEM(nn.Module):
    buffer_x: Tensor  # the stored images
    buffer_y: Tensor  # and their labels

    def __init__(self, shape: tuple[int, ...], classes: int, **changes: Any) -> None:
        super().__init__()
        self.config = Config(shape, classes, **changes)
        self.experts: Any = nn.ModuleList()  # all but the last are frozen
        self.batches = 0
        self.births: list[int] = []  # the batches at which it grew
        self.signals: dict[int, float] = {}  # the left side of Eq. 1, by batch
        self.grow()

    def observe(self, x: Tensor, y: Tensor) -> None:
        """Algorithm 1, for one batch of the stream."""
        # Step 1: add the batch to the buffer, and keep the most novel images.
        self.eval()  # which fixes any dropout and batch norm in the frozen experts
        self.remember(x.to(self.config.device), y.to(self.config.device))

        # Step 2: train the newest expert, and nothing else.
        self.fit(self.experts[-1].train())
        self.eval()

        # Step 3: grow if it disagrees with every frozen expert about the buffer.
        due = (self.batches + 1) % self.config.check_every == 0
        if due and len(self.buffer_y) == self.config.buffer_size:
            self.signals[self.batches] = signal = self.signal()
            if signal <= self.config.beta:  # Eq. 1
                self.births.append(self.batches)
                self.grow()
        self.batches += 1

    def logits(self, x: Tensor) -> list[Tensor]:
        """Each expert's class scores, oldest first."""
        z = [expert.extractor(x) for expert in self.experts]  # each N×D
        return [expert.classifier(z[k], z[:k]) for k, expert in enumerate(self.experts)]

    @torch.no_grad()
    def remember(self, x: Tensor, y: Tensor) -> None:
        x, y = torch.cat([self.buffer_x, x]), torch.cat([self.buffer_y, y])
        scores = torch.arange(len(y), device=y.device)  # at first, the newest stay
        if len(self.experts) > 1 and len(y) > self.config.buffer_size:
            scores = novelty(self.logits(x)[:-1], y)
        kept = scores.argsort()[-self.config.buffer_size :]  # Eq. 4
        self.buffer_x, self.buffer_y = x[kept], y[kept]

    def fit(self, expert: Any) -> None:
        x, y = self.sample()
        descend(self.optimiser, F.cross_entropy(self.logits(x)[-1], y))  # Eq. 8
        for _ in range(self.config.vae_updates):
            x, _ = self.sample()
            z = expert.extractor(x).detach()
            descend(self.vae_optimiser, -expert.vae(z).mean())  # Eq. 9

    def sample(self) -> tuple[Tensor, Tensor]:
        rows = torch.randperm(len(self.buffer_y))[: self.config.minibatch]
        return self.buffer_x[rows], self.buffer_y[rows]

    @torch.no_grad()
    def signal(self) -> float:
        *frozen, current = self.logits(self.buffer_x)
        agreements = [agreement(logits, current) for logits in frozen]
        return max(agreements, default=-math.inf)  # with none frozen, it always grows

    def grow(self) -> None:
        self.requires_grad_(False)
        config = self.config
        expert = Expert(config, self.new_extractor(), k=len(self.experts))
        self.experts.append(expert.to(config.device).eval())
        slow = {"params": expert.extractor.parameters(), "lr": config.extractor_rate}
        fast = {"params": expert.classifier.parameters(), "lr": config.learning_rate}
        self.optimiser = Adam([slow, fast], fused=True)
        self.vae_optimiser = Adam(expert.vae.parameters(), config.vae_rate, fused=True)
        self.buffer_x = torch.empty(0, *config.shape, device=config.device)
        self.buffer_y = torch.empty(0, dtype=torch.long, device=config.device)

    def new_extractor(self) -> nn.Module:
        return Extractor(self.config)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        self.eval()
        images = x.to(self.config.device)
        bounds = [expert.vae(expert.extractor(images)) for expert in self.experts]
        chosen = torch.stack(bounds).argmax(dim=0)  # an expert for each image, Eq. 7
        labels = torch.stack(self.logits(images)).argmax(dim=2)  # experts×N
        return labels.gather(0, chosen[None])[0].to(x.device)


# %% [markdown]
# Chapter 7 explained `signal`, and chapter 8 `remember`. Four other methods do the rest of the work.
#
# - **`logits`** runs every extractor once. Expert `k` gets its own features, `z[k]`, and borrows the older ones, `z[:k]`.
# - **`fit`** takes one step on the cross-entropy, and several on the ELBO. Its `detach` keeps the VAE's gradient out of the extractor.
# - **`grow`** freezes all existing weights, adds an expert with new optimisers, and empties the buffer. The extractor has its own, slower learning rate.
# - **`predict`** routes each image by (S7), and `gather` picks out the chosen expert's answer.
#
# ## Training your SEDEM
#
# The model gets images and labels, and nothing about tasks.

# %%
stream = tfcl.split_stream(data, seed=0)
torch.manual_seed(0)
model = SEDEM(shape=(1, 28, 28), classes=10)  # try beta=0.5, or features=128
for x, y in stream:
    model.observe(x / 255, y)

x_test, y_test = data.x_test / 255, data.y_test
accuracy = (model.predict(x_test) == y_test).float().mean()
print(f"{len(model.experts)} experts, and {accuracy:.1%} of the test images right")

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the figure
show(
    plots.growth_of(model, stream),
    alt="The highest agreement along the stream. It falls below β soon after each task "
    "boundary, and about two experts are added in each task.",
)
experts, inputs = model.experts, x_test.to(model.config.device)
chosen = torch.stack([e.vae(e.extractor(inputs)) for e in experts]).argmax(dim=0)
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
with claim("the model grows in every task, and gets most test images right"):
    assert len(stream.tasks[torch.tensor(model.births) * 10].unique()) == 5
    assert accuracy > 0.8

# %% [markdown]
# The upper figure shows when the model grew, and the lower one where it routes the test images. A bar of one colour is an expert that wins only its own task. The other slices are images sent to an expert that may never have seen their class. [Chapter 11](11_who_answers.ipynb) counts what they cost.
#
# This panel trains a narrower `SEDEM` from the cells above. Edit a class, run its cell, and press *Retrain*.

# %% tags=["panel"]
from tfcl_lite.figures.panels import retrain_panel

retrain_panel(lambda **changes: SEDEM((1, 28, 28), 10, features=192, **changes), data)


# %% [markdown]
# ## Using another extractor
#
# An extractor can be any module that turns images into $D$ normalised features. To use another, override `new_extractor`. We try a convolutional one on the first task. To train it on the whole stream, run the cell below, replace `SEDEM` with `ConvolutionalSEDEM` in the panel's cell, and run that cell again.

# %%
class ConvolutionalSEDEM(SEDEM):
    def new_extractor(self):
        return nn.Sequential(
            nn.Conv2d(1, 8, kernel_size=5, stride=3),  # N×8×8×8
            nn.ReLU(),
            nn.Flatten(),
            nn.LazyLinear(self.config.features),  # works out its own input width
            nn.ReLU(),
            nn.LayerNorm(self.config.features, elementwise_affine=False),
        )


torch.manual_seed(0)
other = ConvolutionalSEDEM((1, 28, 28), 10, features=128)
for batch in range(stream.boundaries[0]):
    x, y = stream[batch]
    other.observe(x / 255, y)
correct = other.predict(x_test[y_test < 2]) == y_test[y_test < 2]
print(f"{correct.float().mean():.1%} of the test set's 0s and 1s right")

# %% [markdown]
# Here are the classes and functions of the three chapters as one file, without your edits. It needs only PyTorch.

# %%
offer_file(tfcl_lite.plain.sedem)

# %% [markdown]
# ## SEDEM on full MNIST
#
# These are recorded runs of the package's faster implementation, with replay for scale. "Task group" is a diagnostic, which sends all of a task's test images to the expert with the best mean bound on them.

# %% cellView="form" jupyter={"source_hidden": true} tags=["hide-input"]
# @title Code for the table
from tfcl_lite.results import COMPARISONS, Cell, mean, table

cells = {"sedem (as printed)": Cell("sedem", "mnist", {"budget": "plain"})}
cells |= {name: Cell(name, "mnist") for name in ("sedem", "er")}
printed = dict(COMPARISONS["split mnist"].quoted["SEDEM"])
printed["sedem (as printed)"] = printed.pop("sedem")  # the paper has no repair
quoted = {"Quoted (%)": printed}
columns = ["task_group_accuracy", "submodels", "state_bytes", "cpu_seconds"]
display(Markdown(table(cells, columns, quoted)))
with claim("SEDEM as printed is behind replay, and the repair gains five points"):
    assert mean(cells["sedem (as printed)"]) < mean(cells["er"])
    assert mean(cells["sedem"]) > mean(cells["sedem (as printed)"]) + 5


# %% [markdown]
# As printed, SEDEM does not beat replay. Repaired, it gains over five points from a better selector, whose VAEs all read the same fixed features. [Chapter 12](12_photographs.ipynb) builds it.
#
# > **What the authors' scripts do.** There is none for MNIST. The CIFAR-10 script makes about 750 updates every fifth batch, and routes by task group, where the paper routes by image. We do not know which produced the published tables, so a gap does not refute them. [The departures](../book/reference/departures.md) have the rest.
#
# ## Summary
#
# - A classifier's confidence says little about whether an image is its own.
# - SEDEM trains a VAE on each expert's features (S6, S9), and the expert with the highest ELBO answers (S7).
# - Those bounds live in different spaces. Here they were most comparable with normalised features from slow extractors.

# %% [markdown]
# ## Check yourself

# %% [markdown]
# **Question 1.** An expert knows only 0 and 1. How confident is it about a 7?
#
# <details class="choice"><summary>Usually very confident.</summary>
#
# **Right.** It was never taught to say "neither".
#
# </details>
# <details class="choice"><summary>Much less than about a 0 or a 1.</summary>
#
# **No.** The first figure is dark in every cell.
#
# </details>
# <details class="choice"><summary>Almost exactly 50%.</summary>
#
# **No.** Few images lie on its decision boundary.
#
# </details>

# %% [markdown]
# **Question 2.** Why does SEDEM need its features normalised?
#
# <details class="choice"><summary>To make each expert classify better.</summary>
#
# **No.** Told the task, all four sets of experts classify well.
#
# </details>
# <details class="choice"><summary>To keep frozen experts from forgetting.</summary>
#
# **No.** Freezing does that.
#
# </details>
# <details class="choice"><summary>To make the ELBOs comparable.</summary>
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
# <details class="choice"><summary>A sampled code cannot be differentiated.</summary>
#
# **No.** The reparameterisation trick makes it differentiable.
#
# </details>

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Write the divergence of (S6), without `torch.distributions` and without looking back at `VAE`. For one number of the code, with mean $\mu$ and variance $\sigma^2$ under $q$, it is $\tfrac{1}{2}(\mu^2 + \sigma^2 - 1 - \log \sigma^2)$. The numbers of a code are independent. Return one divergence for each image.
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
# Yes. The density spreads over $a^D$ times the volume, so every log-density of that expert falls by $D \log a$. With the default $D = 512$, a change of 10% in scale shifts it by about 49, although the features hold exactly the same information.
#
# </details>

# %% [markdown]
# ## Read next
#
# - [Kingma and Welling (2013)](https://arxiv.org/abs/1312.6114) introduce the VAE.
# - [Nalisnick and others (2018)](https://arxiv.org/abs/1810.09136) find that such models can prefer images unlike their training data.
