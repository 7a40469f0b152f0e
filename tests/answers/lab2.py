from functools import partial

import torch
import torch.nn.functional as F

from tests.answers import Answers


def squares(x, *order):
    return x.view(-1, 4, 7, 4, 7).permute(0, *order).reshape(-1, 16, 49)


def block(X, W_p, W_Q, W_K, W_V, scale=lambda d: d**0.5, weigh=lambda s: s.softmax(2)):
    scores = torch.einsum("nia,nja->nij", X @ (W_p @ W_Q), X @ (W_p @ W_K))
    return weigh(scores / scale(len(W_Q))).bmm(X @ W_p @ W_V)


def borrow(old, weights):
    return torch.einsum("enpbd,eb->npbd", old, weights.reshape(-1, 6))


def borrow_by_loop(old, logits, T):
    weights = (logits / T).exp() / (logits / T).exp().sum()
    return sum(S * w[:, None] for S, w in zip(old, weights.split(6), strict=True))


def ask(logits, chosen):
    return logits.argmax(2).gather(1, chosen[:, None])[:, 0]


ANSWERS = {
    "check_cut": Answers(
        [lambda x: F.unfold(x, 7, stride=7).mT, lambda x: squares(x, 1, 3, 2, 4)],
        {
            "squares by column": lambda x: squares(x, 3, 1, 2, 4),
            "each square transposed": lambda x: squares(x, 1, 3, 4, 2),
            "unfolded but not transposed": lambda x: F.unfold(x, 7, stride=7).reshape(-1, 16, 49),
            "whole numbers": lambda x: squares(x, 1, 3, 2, 4).int(),
            "an array": lambda x: squares(x, 1, 3, 2, 4).numpy(),
            "the first image only": lambda x: squares(x[:1], 1, 3, 2, 4),
        },
    ),
    "check_block": Answers(
        [block, lambda X, p, *Ws: F.scaled_dot_product_attention(*(X @ p @ W for W in Ws))],
        {
            "not scaled": partial(block, scale=lambda d: 1),
            "divided by d": partial(block, scale=lambda d: d),
            "d taken from the patch": partial(block, scale=lambda d: 7),
            "masked": lambda X, p, *Ws: F.scaled_dot_product_attention(
                *(X @ p @ W for W in Ws), is_causal=True
            ),
            "no softmax": partial(block, weigh=lambda s: s),
            "keys and queries exchanged": lambda X, p, Q, K, V: block(X, p, K, Q, V),
            "no gradient": lambda *given: block(*given).detach(),
            "fixed keys": lambda X, p, Q, K, V: block(X, p, Q, K.detach(), V),
            "queries as keys": lambda X, p, Q, K, V: block(X, p, Q, Q, V),
        },
    ),
    "check_borrow": Answers(
        [borrow_by_loop, lambda old, z, T: borrow(old, (z / T).softmax(0))],
        {
            "multiplied by T": lambda old, z, T: borrow(old, (z * T).softmax(0)),
            "no gradient": lambda old, z, T: borrow_by_loop(old, z.detach(), T),
            "T fixed": lambda old, z, T: borrow(old, (z / 0.5).softmax(0)),
            "T after the softmax": lambda old, z, T: borrow(old, z.softmax(0) / T),
            "mean of experts": lambda old, z, T: borrow_by_loop(old, z, T) / len(old),
            "block by block": lambda old, z, T: borrow(old, (z / T).softmax(0).view(6, -1).T),
        },
    ),
    "check_signal": Answers(
        [lambda E: min(column.mean() for column in E.T), lambda E: E.sum(0).amin() / len(E)],
        {
            "a vote": lambda E: E[:, E.argmin(1).mode().values].mean(),
            "a whole number": lambda E: int(E.mean(0).min()),
            "wrong axis": lambda E: E.mean(1).min(),
            "highest": lambda E: E.mean(0).max(),
            "summed": lambda E: E.sum(0).min(),
            "median": lambda E: E.median(0).values.min(),
            "the first only": lambda E: E[:, 0].mean(),
            "not the last": lambda E: E[:, : max(1, E.shape[1] - 1)].mean(0).min(),
        },
    ),
    "check_answer": Answers(
        [
            lambda E, z: ask(z, E.min(1).indices),
            lambda E, z: [z[i, E[i].argmin()].argmax() for i in range(len(E))],
            lambda E, z: ask(z, E.argmin(1)).numpy(),
        ],
        {
            "whole energies": lambda E, z: ask(z, E.int().argmin(1)),
            "highest energy": lambda E, z: ask(z, E.argmax(1)),
            "most confident": lambda E, z: z.amax(1).argmax(1),
            "names the submodel": lambda E, z: E.argmin(1),
            "the first image's logits": lambda E, z: z[0, E.argmin(1)].argmax(1),
            "a soft mixture": lambda E, z: ((-E).softmax(1)[..., None] * z).sum(1).argmax(1),
        },
    ),
    "check_grows": Answers(
        [lambda E, g: (E.mean(0) >= g).all(), lambda E, g: not any(c.mean() < g for c in E.T)],
        {
            "a vote": lambda E, g: E[:, E.argmin(1).mode().values].mean() >= g,
            "a whole number": lambda E, g: int(E.mean(0).min()) >= g,
            "minimum first": lambda E, g: E.amin(1).mean() >= g,
            "strictly above": lambda E, g: E.mean(0).min() > g,
            "any of them": lambda E, g: (E.mean(0) >= g).any(),
            "not the newest": lambda E, g: (E[:, :-1].mean(0) >= g).all(),
            "wrong axis": lambda E, g: E.mean(1).min() >= g,
            "summed": lambda E, g: E.sum(0).min() >= g,
        },
    ),
}
