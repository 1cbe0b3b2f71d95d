"""The filter for any number of regimes, a period at a time, with one normal state for each regime.

The algorithms differ in when they merge the states of the regimes that the economy may have come from:
Kim's after the update, which takes h^2 updates; IMM before it; and RISE's before it, without the spread of
their means. A *branch* is one update: a regime, with the last one too under Kim's.
"""

import math

import numpy as np

from rise_py.common.jit import inner_kernel, kernel
from rise_py.common.types import Array, Indices
from rise_py.dsge.kernels.chances import follow
from rise_py.dsge.kernels.first_order import contracts
from rise_py.dsge.kernels.matrices import accumulate, assign, multiply, solve
from rise_py.dsge.kernels.steps import add_sandwich, condition, read_state, state_space, stationary_covariance

IMM, KIM, RISE = range(3)

_SETTLING_PERIODS = 16
_UNAIDED_SETTLING_PERIODS = 1000
_NEGLIGIBLE = 1e-280


@inner_kernel("void(f8[:,:], f8[:,:,:], f8[:], b1)")
def _merge(out: Array, states: Array, weights: Array, spread: bool) -> None:
    """One normal with the mean and the covariance of a mixture."""
    n = len(out)
    assign(out, weights[0], states[0])
    for i in range(1, len(weights)):
        accumulate(out, weights[i], states[i])
    for i in range(len(weights) if spread else 0):
        for a in range(n):
            gap = weights[i] * (states[i, a, n] - out[a, n])
            for b in range(n):
                out[a, b] += gap * (states[i, b, n] - out[b, n])


@inner_kernel("void(f8[:,:], f8[:,:], f8[:,:], f8[:], f8[:,:], f8[:,:])")
def _predict(table: Array, G: Array, noise: Array, intercept: Array, state: Array, scratch: Array) -> None:
    size, n = G.shape
    assign(table[:, :size], 1.0, noise)
    add_sandwich(table[:, :size], G, state[:, :n], scratch)
    multiply(table[:, size:], G, state[:, n:], False)
    for a in range(size):
        table[a, size] += intercept[a]


@inner_kernel("f8(f8[:], f8[::1], f8[:,::1], i8)")
def _origins(out: Array, weights: Array, Q: Array, j: int) -> float:
    """Write the chances of having come from each regime, given regime j now, and return the chance of j."""
    total = 0.0
    for i in range(len(out)):
        total += weights[i] * Q[i, j]
    for i in range(len(out)):
        out[i] = weights[i] * Q[i, j] / total if total > _NEGLIGIBLE else weights[i]
    return total


@inner_kernel("f8(f8[:], f8[:], f8[:])")
def _reweigh(out: Array, chances: Array, logs: Array) -> float:
    """Bayes' rule on log densities. Returns the log of their mean."""
    top, total = -math.inf, 0.0
    for i in range(len(out)):
        top = max(top, logs[i]) if chances[i] > _NEGLIGIBLE else top
    for i in range(len(out)):
        out[i] = chances[i] * math.exp(logs[i] - top) if chances[i] > _NEGLIGIBLE else 0.0
        total += out[i]
    for i in range(len(out)):
        out[i] /= total
    return top + math.log(total)


@kernel("void(f8[:,:,::1], f8[:,::1], f8[:,::1], i8[::1], f8[:,::1], f8[::1], f8[:,:,::1])")
def settle(
    policy: Array, moments: Array, intercepts: Array, rows: Indices, Q: Array, weights: Array, states: Array
) -> None:
    """Write each regime's state before the first period: the average regime's stationary one, carried
    through some periods without data.
    """
    h, n, size = len(Q), states.shape[1], len(rows)
    m, k = size - n, policy.shape[2] - n
    G, noise = np.zeros((h + 1, size, n)), np.zeros((h + 1, size, size))
    scratch = np.zeros((4 * size + 3 * k + 1, 2 * size + k + 1))
    shifts, later, origins = np.zeros((h + 1, n)), np.zeros((h + 1, n, n + 1)), np.empty(h)
    for j in range(h):
        state_space(policy[j], moments[j], rows, G[j], noise[j], scratch[-1:], scratch)
        accumulate(G[h], weights[j], G[j])
        accumulate(noise[h], weights[j], noise[j])
        for a in range(n):
            shifts[j, a] = intercepts[j, rows[m + a]]
            shifts[h, a] += weights[j] * shifts[j, a]

    average, periods = later[h], _SETTLING_PERIODS if h > 1 else 0
    if contracts(G[h, m:], 1.0, scratch):
        assign(average[:, :n], -1.0, G[h, m:])
        for a in range(n):
            average[a, a], average[a, n] = average[a, a] + 1.0, shifts[h, a]
        solve(average, 0.0)
        for j in range(h):
            for a in range(n):
                scratch[0, a] = shifts[j, a] - average[a, n]
                for b in range(n):
                    scratch[0, a] += G[j, m + a, b] * average[b, n]
            for a in range(n):
                for b in range(n):
                    noise[h, m + a, m + b] += weights[j] * scratch[0, a] * scratch[0, b]
        stationary_covariance(average[:, :n], G[h, m:], noise[h, m:, m:], scratch)
    else:
        periods = _UNAIDED_SETTLING_PERIODS
    for j in range(h):
        assign(states[j], 1.0, average)
    for _ in range(periods):
        for j in range(h):
            _origins(origins, weights, Q, j)
            _merge(average, states, origins, True)
            _predict(later[j], G[j, m:], noise[j, m:, m:], shifts[j], average, scratch)
        for j in range(h):
            assign(states[j], 1.0, later[j])


@kernel(
    "f8(f8[:,:,::1], f8[:,::1], f8[:,::1], i8[::1], f8[:,::1], f8[:,::1], i8, i8, f8[:,::1], f8[::1], f8[:,:,::1],"
    "f8[:,:,::1], i8[::1], f8[:,::1], i8, f8[:,::1], f8[:,:,:,::1], f8[:,:,:,::1], f8[:,:,:,::1])"
)
def run(
    policy: Array,
    moments: Array,
    intercepts: Array,
    rows: Indices,
    data: Array,
    forcing: Array,
    presample: int,
    algorithm: int,
    Q: Array,
    weights: Array,
    states: Array,
    first: Array,
    formulas: Indices,
    inputs: Array,
    watched: int,
    chances: Array,
    origins: Array,
    priors: Array,
    pivots: Array,
) -> float:
    """The log likelihood, or NaN if a forecast covariance is singular. `Q`, `weights` and `states` move on.

    In regime j, x = intercepts[j] + policy[j] @ [s(-1), e], and `forcing`, unless empty, has the mean of e in
    a row for each period. `moments`, `rows` and `data` are as in `kalman`, with regime 0's
    constants. `first`, unless empty, is each regime's first prediction of [y, s] as [covariance, means]. Means
    after a state's first are carried along without constants or data: they are the effects of a diffuse start.

    The last `watched` observables have no data; their updated means go to the probabilities' `formulas`.

    Unless `chances` is empty, each period records: in `chances` the predicted and updated probabilities and
    the likelihood's term; in `origins` each last regime's chance by regime, before and after the update; and by
    branch, in `priors` the state that it starts from and in `pivots` the observables' rows after elimination.
    """
    (m, periods), h, size = data.shape, len(Q), len(rows)
    n, k, columns = size - m, policy.shape[2] - size + m, states.shape[2] - size + m
    sources = h if algorithm == KIM else 1
    width = (2 * size + k + columns + 7) // 8 * 8
    systems, scratch = np.empty((h, size, width)), np.empty((3 * size + 3 * k + 3, width))
    table, floors = np.empty((size, width))[:, : size + columns], np.zeros((2, m + 1))
    stack = np.zeros((2 * h + 1, n, width))[:, :, : n + columns]
    updated, branches, mixed = stack[:h], stack[h : 2 * h], stack[2 * h]
    small = np.zeros((h + 5, h + size))
    shares, logs, predicted, densities, intercept = small[:h, :h], small[h], small[h + 1], small[h + 2], small[h + 3]
    seen, sightings, answers = np.empty((h, watched)), np.empty((h, watched)), np.empty(h * h)
    for j in range(h):
        state_space(
            policy[j], moments[j], rows, systems[j, :, size : size + n], systems[j, :, :size], scratch[-1:], scratch
        )

    total, recording = 0.0, len(chances) > 0
    for t in range(periods):
        for j in range(h):
            share = shares[j]
            predicted[j] = _origins(share, weights, Q, j)
            if recording:
                assign(origins[t, 0, j : j + 1], 1.0, shares[j : j + 1])
            for a in range(size):
                intercept[a] = intercepts[j, rows[a]]
                for b in range(k if len(forcing) else 0):
                    intercept[a] += policy[j, rows[a], n + b] * forcing[t, b]
            if sources < h:
                _merge(mixed, states, share, algorithm == IMM)
            for i in range(sources):
                state = mixed if sources < h else states[i]
                _predict(table, systems[j, :, size : size + n], systems[j, :, :size], intercept, state, scratch)
                if t == 0:
                    if len(first):
                        assign(table, 1.0, first[j])
                    for a in range(m):
                        floors[0, a] = 1e-15 * table[a, a] if i + j == 0 else min(floors[0, a], 1e-15 * table[a, a])
                for a in range(m):
                    table[a, size] += moments[0, a] - (0.0 if math.isnan(data[a, t]) else data[a, t])
                logs[i] = condition(table, size, data, t, floors)
                if math.isnan(logs[i]):
                    return math.nan
                read_state(branches[i] if sources > 1 else updated[j], table)
                for a in range(watched):
                    sightings[i, a] = table[m - watched + a, size]
                if recording:
                    assign(priors[t, j * sources + i], 1.0, state)
                    assign(pivots[t, j * sources + i], 1.0, table[:m])
            densities[j] = logs[0]
            if sources > 1:
                densities[j] = _reweigh(share, share, logs)
                _merge(updated[j], branches, share, True)
            for a in range(watched):
                seen[j, a] = sightings[0, a]
                for i in range(1, sources):
                    seen[j, a] += share[i] * (sightings[i, a] - sightings[0, a])
        term = _reweigh(weights, predicted, densities)
        total += term if t >= presample else 0.0
        for j in range(h):
            assign(states[j], 1.0, updated[j])
            if watched and not follow(formulas, inputs[j], seen[j], answers, Q[j], j):
                return math.nan
        if recording:
            chances[t, 2 * h] = term
            assign(origins[t, 1], 1.0, shares)
            for j in range(h):
                chances[t, j], chances[t, h + j] = predicted[j], weights[j]
    return total


@kernel("void(f8[:,:,::1], f8[:,::1], f8[:,:,:,::1], f8[:,:,::1], f8[:,:,::1], f8[:,:,::1])")
def pull_back(G: Array, data: Array, pivots: Array, errors: Array, onward: Array, pulls: Array) -> None:
    """The smoother's pass. A branch's smoothed [y, s] is its prediction plus its covariance times its pull.

    `errors` are the predictions less the data, after elimination. `onward[t, i, b]` is the chance of branch b
    in period t given regime i in the one before; zeros there give the updated values.
    """
    (h, size, n), (m, periods) = G.shape, data.shape
    count = pulls.shape[1]
    later, earlier = np.zeros((h, n)), np.zeros((count, n))
    for t in range(periods - 1, -1, -1):
        for branch in range(count):
            j, pull = branch * h // count, pulls[t, branch]
            for a in range(size):
                pull[a] = 0.0 if a < m else later[j, a - m]
            for a in range(m - 1, -1, -1):
                if not math.isnan(data[a, t]):
                    row, total = pivots[t, branch, a], errors[t, branch, a]
                    for b in range(a + 1, size):
                        total += row[b] * pull[b]
                    pull[a] = -total / row[a]
            multiply(earlier[branch : branch + 1], pulls[t, branch : branch + 1], G[j], False)
        multiply(later, onward[t], earlier, False)
