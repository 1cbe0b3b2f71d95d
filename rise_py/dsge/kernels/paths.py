"""Paths of a solved model."""

import numpy as np

from rise_py.common.jit import kernel
from rise_py.common.types import Array, Indices
from rise_py.dsge.kernels.chances import follow
from rise_py.dsge.kernels.matrices import assign, multiply


@kernel("void(f8[:,:,::1], f8[:,::1], i8[::1], f8[:,::1], i8[::1], f8[:,:,::1], f8[:,:,::1])")
def propagate(
    policy: Array, intercepts: Array, lagged: Indices, start: Array, regimes: Indices, shocks: Array, out: Array
) -> None:
    """out[t] = intercept + policy @ [s(-1), shocks[t]] along one path of regimes, with a column for each run."""
    ns = len(lagged)
    inputs = np.empty((policy.shape[2], start.shape[1]))
    assign(inputs[:ns], 1.0, start)
    for t in range(len(regimes)):
        assign(inputs[ns:], 1.0, shocks[t])
        multiply(out[t], policy[regimes[t]], inputs, False)
        for a in range(out.shape[1]):
            for run in range(out.shape[2]):
                out[t, a, run] += intercepts[regimes[t], a]
        for a in range(ns):
            assign(inputs[a : a + 1], 1.0, out[t, lagged[a] : lagged[a] + 1])


@kernel(
    "b1(f8[:,:,::1], f8[:,:,::1], f8[:,::1], i8[::1], f8[:,::1], i8[:,::1], f8[:,:,::1], f8[:,::1], f8[:,::1],"
    "i8[::1], f8[:,::1], i8[::1], f8[::1], f8[:,:,::1])"
)
def wander(
    responses: Array,
    pushes: Array,
    intercepts: Array,
    lagged: Indices,
    starts: Array,
    regimes: Indices,
    shocks: Array,
    uniforms: Array,
    Q: Array,
    formulas: Indices,
    inputs: Array,
    watched: Indices,
    centre: Array,
    out: Array,
) -> bool:
    """Runs, in rows, that each draw their own regimes where `regimes` holds -1. False if a probability is NaN.

    `responses` are the policies, transposed, and `pushes` what known shocks add in the first periods, by regime.
    `regimes` starts with the period before the first. `watched` and `formulas` are as in `chances.follow`.
    """
    h, ns = len(Q), len(lagged)
    row, answers, seen = np.empty(h), np.empty((h, h)), np.empty(len(watched))
    drivers = np.empty((1, responses.shape[1]))
    for run in range(len(regimes)):
        for t in range(shocks.shape[1]):
            before, last = starts[run] if t == 0 else out[run, t - 1], regimes[run, t]
            for j in range(h):
                row[j] = Q[last, j]
            for a in range(len(watched)):
                seen[a] = centre[watched[a]] + before[watched[a]]
            if len(watched) and not follow(formulas, inputs[last], seen, answers, row, last):
                return False
            if regimes[run, t + 1] < 0:
                j, total = 0, row[0]
                while total <= uniforms[run, t] and j < h - 1:
                    j, total = j + 1, total + row[j + 1]
                regimes[run, t + 1] = j
            now = regimes[run, t + 1]
            for a in range(drivers.shape[1]):
                drivers[0, a] = before[lagged[a]] if a < ns else shocks[run, t, a - ns]
            multiply(out[run, t : t + 1], drivers, responses[now], False)
            for a in range(out.shape[2]):
                out[run, t, a] += intercepts[now, a] + (pushes[now, t, a] if t < pushes.shape[1] else 0.0)
    return True
