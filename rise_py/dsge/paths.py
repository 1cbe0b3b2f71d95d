"""Paths of a solved model, as deviations from the first regime's steady state."""

import numpy as np

from rise_py.common.types import Array, Indices
from rise_py.dsge.kernels import paths
from rise_py.dsge.solution import Solution

MAX_NUMBERS = 1_000_000_000  # in one result: 8 GB


def check_size(*lengths: int) -> None:
    if (count := np.prod(lengths, dtype=float)) > MAX_NUMBERS:
        raise ValueError(
            f"this would take {count:.2g} numbers, and the limit is {MAX_NUMBERS:,}; ask for fewer periods or draws"
        )


def follow_regimes(
    solution: Solution, shocks: Array, regimes: Indices | int = 0, start: Array | None = None, constants: bool = False
) -> Array:
    """(period, variable, run) from `shocks` (period, shock, run), all along one path of regimes."""
    (periods, _, runs), lagged = shocks.shape, solution.system.lagged
    check_size(periods, solution.policy.shape[1], runs)
    out = np.empty((periods, solution.policy.shape[1], runs))
    intercepts = solution.intercepts if constants else np.zeros_like(solution.intercepts)
    start = np.zeros((len(lagged), runs)) if start is None else np.ascontiguousarray(start)
    path = np.full(periods, regimes, dtype=np.int64)
    paths.propagate(solution.policy, intercepts, lagged, start, path, np.ascontiguousarray(shocks), out)
    return out


def wander(solution: Solution, starts: Array, regimes: Indices, normals: Array, uniforms: Array, known: Array) -> Array:
    """(run, period, variable) from standard `normals` (run, period, shock), plus `known` shocks in the first periods.

    `regimes` starts with the period before the first; each -1 in it is drawn from `uniforms`, in place.
    """
    runs, periods, _ = normals.shape
    check_size(runs, periods, solution.policy.shape[1])
    out, system = np.empty((runs, periods, solution.policy.shape[1])), solution.system
    responses = np.concatenate([solution.slopes, solution.impacts @ solution.shock_factor], axis=2).mT.copy()
    if not paths.wander(
        *(responses, known @ solution.impacts.mT, solution.intercepts, system.lagged),
        *(np.ascontiguousarray(starts), regimes, normals, uniforms),
        *(solution.Q, *solution.moving_transitions, system.watched, solution.centres[0], out),
    ):
        raise ValueError("on a simulated path a transition probability is not a number; check its formula")
    return out
