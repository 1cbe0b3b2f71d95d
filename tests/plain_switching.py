"""Switching filters in plain NumPy, on all variables and from the public solution table."""

from typing import NamedTuple

import numpy as np
from scipy import special


class StateSpace(NamedTuple):
    """x = c[j] + T[j] x(-1) + R[j] e in regime j, of which the rows `seen` are observed."""

    c: np.ndarray
    T: np.ndarray
    R: np.ndarray
    Q: np.ndarray
    seen: list


def state_space(m):
    """Of a model whose lags are of one period, in levels."""
    names, table = m.get("endo_list"), m.get("solution")
    steady = np.array([m.get("sstate")[name] for name in names]).T
    blocks = [table[regime] for regime in m.get("regime_list")]
    T = np.array([block.reindex([f"{name}{{-1}}" for name in names], fill_value=0.0).T for block in blocks])
    c = steady + [block.loc["@sig"] for block in blocks] - (T @ steady[:, :, None])[..., 0]
    R = np.array([block.loc[m.get("exo_list")].T for block in blocks])
    return StateSpace(c, T, R, m.get("transition_matrix").to_numpy(), [*map(names.index, m.get("obs_list"))])


def shares_of(Q):
    return np.linalg.matrix_power(Q, 1 << 20)[0]


def predict(model, j, mean, covariance):
    """For stacks of states too."""
    return model.c[j] + mean @ model.T[j].T, model.T[j] @ covariance @ model.T[j].T + model.R[j] @ model.R[j].T


def update(model, mean, covariance, y):
    rows = np.array(model.seen)[~np.isnan(y)]
    error, cross = (y[~np.isnan(y)] - mean[..., rows])[..., None], covariance[..., rows, :]
    variance = cross[..., rows]
    solved = np.linalg.solve(variance, np.concatenate([error, cross], axis=-1))
    log_density = -0.5 * ((error * solved[..., :1]).sum(axis=(-1, -2)) + np.linalg.slogdet(2 * np.pi * variance)[1])
    left = covariance - cross.mT @ solved[..., 1:]
    return mean + (cross.mT @ solved[..., :1])[..., 0], (left + left.mT) / 2, log_density


def merge(weights, means, covariances, spread=True):
    mean = weights @ means
    gaps = means - mean
    return mean, np.tensordot(weights, covariances, 1) + spread * (gaps.T * weights) @ gaps


def collapsing_filter(model, data, mean, covariance, algorithm, transitions=None):
    """Each period's term. `mean` and `covariance` are the first prediction; `transitions(i, x)` is a row of Q."""
    h, Q, terms = len(model.Q), model.Q, []
    weights, means, covariances = shares_of(Q), None, None
    for t, y in enumerate(data):
        pairs, results = weights[:, None] * Q, []
        for j in range(h):
            origins = pairs[:, j] / pairs[:, j].sum()
            if t == 0:
                results.append(update(model, mean, covariance, y))
            elif algorithm == "kim":
                *branches, logs = update(model, *predict(model, j, means, covariances), y)
                total = special.logsumexp(logs, b=origins)
                results.append((*merge(origins * np.exp(logs - total), *branches), total))
            else:
                results.append(
                    update(model, *predict(model, j, *merge(origins, means, covariances, algorithm == "imm")), y)
                )
        means, covariances, logs = map(np.array, zip(*results))
        weights = pairs.sum(axis=0) * np.exp(logs - logs.max())
        terms.append(logs.max() + np.log(weights.sum()))
        weights /= weights.sum()
        if transitions:
            Q = np.array([transitions(i, means[i]) for i in range(h)])
    return np.array(terms)


def over_all_paths(model, data, mean, covariance):
    """The exact log likelihood, and each period's smoothed regime probabilities."""
    h = len(model.Q)
    means, covariances, log = update(model, np.tile(mean, (h, 1)), np.tile(covariance, (h, 1, 1)), data[0])
    logs, paths = log + np.log(shares_of(model.Q)), np.arange(h)[:, None]
    for y in data[1:]:
        steps = [update(model, *predict(model, j, means, covariances), y) for j in range(h)]
        means, covariances = (np.concatenate([step[k] for step in steps]) for k in (0, 1))
        logs = np.concatenate([logs + np.log(model.Q[paths[:, -1], j]) + steps[j][2] for j in range(h)])
        paths = np.column_stack([np.tile(paths, (h, 1)), np.repeat(np.arange(h), len(paths))])
    weights = special.softmax(logs)
    return special.logsumexp(logs), np.stack([weights @ (paths == j) for j in range(h)], axis=1)
