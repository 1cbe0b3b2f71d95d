"""A few runs that check whether an extension really reduces to its base."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Design, DesignError, Evaluator, Target, evaluate
from rise_py.engine.surrogates.nested.runs import TOLERANCE
from rise_py.engine.surrogates.nested.structure import Structure
from rise_py.priors import JointPrior

# Shares of a switch's distance from off. From one to the other, even a power of 0.1 more than halves.
_CLOSE, _CLOSEST = 1e-4, 1e-8
_MOST_FAILED_POINTS = 10


def check_nesting(
    structure: Structure, priors: JointPrior, evaluator: Evaluator, base: Target | None, points: int, rng: Seed
) -> Design:
    made: list[Design] = []

    def run(X: Array) -> Array:
        made.append(evaluator(X, progress=False))
        return made[-1].y

    def all_runs() -> Design:
        joined = made[0]
        for more in made[1:]:
            joined = joined.extended(more)
        return replace(joined, adaptive=False)

    generator, passed, singles = np.random.default_rng(rng), 0, structure.subsets[: len(structure.switches) + 1]
    for _ in range(points + _MOST_FAILED_POINTS):
        u = generator.uniform(0.2, 0.8, (1, len(priors)))
        x, other = (priors.ppf(shares).reshape(1, -1) for shares in (u, np.where(u < 0.5, u + 0.4, u - 0.4)))
        X = np.vstack([structure.only(subset, x) for subset in singles])
        y = run(X)
        if np.isnan(y).any():
            continue
        slack = TOLERANCE * np.abs(y[1:] - y[0]).max() + 1e-12 * np.abs(y).max()
        if base is not None and not abs((own := _run_base(structure, priors, base, X[:1])) - y[0]) <= slack:
            fault = (
                f"with every switch off the extension gives {y[0]:.6g}, and the base {own:.6g}. Check the off values"
            )
        else:
            fault = _active_extra(structure, X, y, other, slack, run) or _jump(structure, X, y, slack, run)
        if fault:
            raise DesignError(f"the simulators do not nest: {fault}", all_runs())
        if (passed := passed + 1) == points:
            break
    if not passed:
        runs = all_runs()
        if not runs.valid.any():
            raise evaluator.never_worked(runs)
        raise DesignError(f"the target never worked with its switches both on and off: {runs.failures}", runs)
    return all_runs()


def _run_base(structure: Structure, priors: JointPrior, base: Target, x: Array) -> float:
    shared = structure.columns(())
    return float(evaluate(lambda row: base(row[shared]), x, priors).y[0])


def _active_extra(
    structure: Structure, X: Array, y: Array, other: Array, slack: float, run: Callable[[Array], Array]
) -> str:
    """Row 0 of `X` has every switch off, and each other row has one on."""
    idle = structure.idle(X)
    rows = np.flatnonzero(idle.any(axis=1))
    for row, value in zip(rows, run(np.where(idle, other, X)[rows]) if len(rows) else ()):
        if abs(value - y[row]) > slack:
            names = " or ".join(itertools.compress(structure.names, idle[row]))
            state = f"only {structure.switches[row - 1].name} on" if row else "every switch off"
            return f"with {state}, {names} still moves the output, from {y[row]:.6g} to {value:.6g}. Correct extra"
    return ""


def _jump(structure: Structure, X: Array, y: Array, slack: float, run: Callable[[Array], Array]) -> str:
    gaps = np.abs(run(structure.towards_off(X[1:], _CLOSEST)) - y[0])
    for i in np.flatnonzero(gaps > slack):
        if gaps[i] > 0.5 * abs(run(structure.towards_off(X[[i + 1]], _CLOSE))[0] - y[0]):
            switch = structure.switches[i]
            return (
                f"as {switch.name} nears {switch.off:g}, the output stays {gaps[i]:.3g} away from its value there. "
                "Check the off value or, if the simulator is that noisy, skip this check"
            )
    return ""
