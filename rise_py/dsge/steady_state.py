"""The steady state: the file's own formulas where they hold, and otherwise a numerical solution."""

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from rise_py.common.failure import Cause, Failure
from rise_py.common.types import Array
from rise_py.dsge.system import System

# Bounds on the sum of squared relative residuals. Dynare lets its block pass at a residual of 6e-6.
_EXACT = 1e-11**2
_DYNARE_BLOCK = 6e-6**2
_MAX_NEWTON_STEPS = 60


def linearise(system: System, values: Array, imposed: bool) -> tuple[Array, Array] | Failure:
    """`values` with their steady state, and the system's linearisation there."""
    values = system.steady_state_steps(values)
    linearisation = system.linearisation(values)
    is_final = system.spec.steady_state_is_final
    misfit = linearisation[-1]
    if misfit <= (np.inf if imposed else _DYNARE_BLOCK if is_final else _EXACT):
        return values, linearisation
    equations = _StaticEquations(system, values)
    with np.errstate(all="ignore"):
        if not (imposed or is_final) and equations.solve():
            return equations.values, system.linearisation(equations.values)
        return Failure(Cause.NO_STEADY_STATE, equations.fault())


class _StaticEquations:
    """Always starts from the file's guess, so the answer does not depend on earlier draws."""

    def __init__(self, system: System, values: Array) -> None:
        self._spec = system.spec
        self._function, self._positions = system.static_equations
        self._n = len(system.spec.variables)
        self._logged = np.array(system.default_levels) > 0
        self.values = values

    def _evaluate(self, levels: Array) -> tuple[Array, Array, Array]:
        """Residuals, their scales and the nonzero derivatives."""
        n = self._n
        self.values[-n:] = levels
        out = self._function(self.values)
        return out[:n], out[n : 2 * n], out[2 * n :]

    def _dense(self, slopes: Array) -> Array:
        jacobian = np.zeros(self._n**2)
        jacobian[self._positions] = slopes
        return jacobian.reshape(self._n, self._n)

    def solve(self) -> bool:
        guess = self.values[-self._n :].copy()
        if self._newton(guess):
            return True
        # Zeros are often variables that were given no guess, and a pole of their equations.
        unset = ~np.isfinite(guess) | (guess == 0)
        starts = [guess, *(np.where(unset, fill, guess) for fill in (1.0, 0.5, 0.1) if unset.any())]
        closest, lowest = guess, np.inf
        for start in starts:
            if start is not guess and self._newton(start):
                return True
            levels, cost = self._least_squares(start)
            if cost < np.inf and self._newton(levels):
                return True
            if cost < lowest:
                closest, lowest = levels, cost
        self._evaluate(closest)
        return False

    def _newton(self, levels: Array) -> bool:
        residuals, scales, slopes = self._evaluate(levels)
        for _ in range(_MAX_NEWTON_STEPS):
            before = _squares(residuals / scales)
            if not np.isfinite(before + slopes.sum()):
                return False
            step = _solve_linear(self._dense(slopes), -residuals)
            # Residuals can also vanish because a variable runs off to infinity; then the steps stay large.
            if before <= _EXACT and np.all(np.abs(step) <= 1e-9 * (1 + np.abs(levels))):
                return self._accept(levels + step)
            for length in 0.5 ** np.arange(30):
                residuals, new_scales, slopes = self._evaluate(levels + length * step)
                after = _squares(residuals / scales)
                if after <= max(before * (1 - 1e-4 * length), 1e-30):
                    break
            else:
                return before <= _EXACT and self._accept(levels)
            levels, scales = levels + length * step, new_scales
            if after <= min(1e-28, 1e-20 * before):
                return self._accept(levels)
        return False

    def _accept(self, levels: Array) -> bool:
        self.values[-self._n :] = levels
        return bool(np.all(levels[self._logged] > 0))

    def _least_squares(self, start: Array) -> tuple[Array, float]:
        residuals, scales, slopes = self._evaluate(start)
        if not np.isfinite(_squares(residuals) + slopes.sum()):
            return start, np.inf
        found = optimize.least_squares(
            lambda levels: self._evaluate(levels)[0] / scales,
            start,
            lambda levels: np.nan_to_num(self._dense(self._evaluate(levels)[2]) / scales[:, None], posinf=0, neginf=0),
            max_nfev=300,
        )
        return found.x, found.cost

    def fault(self) -> str:
        levels = self.values[-self._n :]
        for problem, culprits in (
            ("is not a finite real number", ~np.isfinite(levels)),
            ("must be positive, as it is in logs", self._logged & (levels <= 0)),
        ):
            if culprits.any():
                return f"the steady state of {self._spec.variables[np.argmax(culprits)]} {problem}"
        residuals, scales, _ = self._evaluate(levels)
        errors = np.nan_to_num(np.abs(residuals / scales), nan=np.inf)
        worst = [i for i in np.argsort(-errors)[:3] if errors[i] >= 0.01 * errors.max()]
        return "; ".join(f"{self._spec.equations[i].label} is off by {residuals[i]:.3g}" for i in worst)


def _squares(values: Array) -> float:
    return float(values @ values)


def _solve_linear(matrix: Array, right: Array) -> Array:
    """The solution, or the shortest one where a unit root leaves a level free."""
    sizes = np.abs(matrix).max(axis=1)
    sizes[sizes == 0] = 1.0
    matrix, right = matrix / sizes[:, None], right / sizes
    factors, _, solution, _ = lapack.dgesv(matrix, right)
    pivots = np.abs(factors.diagonal())
    return solution if pivots.min() > 1e-13 * pivots.max() else np.linalg.lstsq(matrix, right)[0]
