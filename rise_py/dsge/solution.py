"""The first-order solution, and the reason when there is none."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from rise_py.common.failure import Cause, Failure
from rise_py.common.types import Array, Indices
from rise_py.dsge.kernels import first_order
from rise_py.dsge.settings import chosen
from rise_py.dsge.system import System

if TYPE_CHECKING:
    import pandas as pd

NOT_FINITE = Failure(Cause.SINGULAR, "a derivative is not finite at the steady state")
_RANK_FAILURE = Failure(Cause.SINGULAR, "the rank condition fails: the stable roots miss a lagged variable")
_FAILURES = {
    first_order.INDETERMINATE: Failure(Cause.INDETERMINATE, "too many stable roots, so many solutions"),
    first_order.EXPLOSIVE: Failure(Cause.EXPLOSIVE, "too few stable roots, so no stable solution"),
    first_order.NOT_FINITE: NOT_FINITE,
}
# The same failures, where no rounding of a root can have caused them. The first holds for any radius up to this one.
CLEAR_RADIUS, CLEARLY_EXPLOSIVE = 1.001, Failure(Cause.EXPLOSIVE, _FAILURES[first_order.EXPLOSIVE].detail)
_CLEARLY_MANY = Failure(Cause.INDETERMINATE, _FAILURES[first_order.INDETERMINATE].detail)


@dataclass(frozen=True, eq=False)
class Solution:
    """In regime i, x = intercepts[i] + policy[i] @ [lagged variables, shocks].

    Every array has a first axis of regimes. x is the deviation from `centres[0]`, the first regime's steady
    state, in logs for a log variable. `moments` are as the filter reads them, and Q is at the steady state.
    """

    system: System
    values: Array
    policy: Array
    intercepts: Array
    centres: Array
    moments: Array
    Q: Array

    @classmethod
    def of_one_regime(cls, system: System, values: Array, linearisation: Array, policy: Array) -> "Solution":
        moments, centres = linearisation[None, system.moments_start : -1], system.centres(values[None])
        return cls(system, values[None], policy[None], np.zeros_like(centres), centres, moments, np.ones((1, 1)))

    @property
    def slopes(self) -> Array:
        """The responses to the lagged variables."""
        return self.policy[:, :, : len(self.system.lagged)]

    @property
    def impacts(self) -> Array:
        return self.policy[:, :, len(self.system.lagged) :]

    @property
    def drifts(self) -> Array:
        """RISE's `@sig` row: the step away from a regime's own steady state, when starting there."""
        offsets = self.centres - self.centres[0]
        return self.intercepts - offsets + np.einsum("ixs,is->ix", self.slopes, offsets[:, self.system.lagged])

    @property
    def shock_covariance(self) -> Array:
        m, k = len(self.system.spec.observables), len(self.system.spec.shocks)
        return self.moments[:, m : m + k * k].reshape(len(self.Q), k, k)

    @property
    def error_covariance(self) -> Array:
        m, k = len(self.system.spec.observables), len(self.system.spec.shocks)
        return self.moments[:, m + k * k :].reshape(len(self.Q), m, m)

    @property
    def trends(self) -> Array:
        """The slope of each observable's deterministic trend."""
        spec = self.system.spec
        return self.system.trends(self.values[0]) if spec.trends else np.zeros(len(spec.observables))

    @cached_property
    def units(self) -> Array:
        """Each variable's size. What is below 1e-13 of that is rounding."""
        sizes = np.nan_to_num(np.abs(self.system.linearisation.on_rows(self.values))).max(axis=0)
        return balanced_units(self.system, sizes)

    @cached_property
    def shock_factor(self) -> Array:
        """The lower Cholesky factor of the shocks' covariance, with a column of zeros where none is left."""
        rest = self.shock_covariance.copy()
        factor, floor = np.zeros_like(rest), 1e-14 * np.diagonal(rest, 0, 1, 2)
        for j in range(rest.shape[1]):
            pivots = np.where(rest[:, j, j] > floor[:, j], rest[:, j, j], np.inf)
            factor[:, j:, j] = rest[:, j:, j] / np.sqrt(pivots)[:, None]
            rest -= factor[:, :, j, None] * factor[:, None, :, j]
        return factor

    @property
    def moving_transitions(self) -> tuple[Indices, Array]:
        """The addresses and the inputs that `kernels.chances.follow` takes."""
        watched = self.system.watched
        if not len(watched):
            return watched, self.values
        return self.system.moving_transitions.addresses, np.hstack([self.values, self.centres[:, watched]])

    def _by_name(self, names: Iterable[str], rows: Array) -> dict[str, Any]:
        """A number for each name or, with several regimes, an array of one for each."""
        return dict(zip(names, rows[0].tolist() if len(rows) == 1 else rows.T.copy()))

    @property
    def parameters(self) -> dict[str, Any]:
        """After the steady-state block has set its own; an array for one that it sets by regime."""
        columns = zip(self.system.spec.parameters, self.values.T)
        return {name: column.copy() if np.ptp(column) > 0 else float(column[0]) for name, column in columns}

    @property
    def steady_state(self) -> dict[str, Any]:
        names = self.system.spec.variables
        return self._by_name(names, self.values[:, -len(names) :])

    @property
    def definitions(self) -> dict[str, Any]:
        names = self.system.spec.definitions
        return self._by_name(names, self.system.definitions.on_rows(self.values)) if names else {}

    @property
    def table(self) -> "pd.DataFrame":
        """As RISE prints it: a column for each variable, and a row for each lagged variable and shock.

        With several regimes the columns are by regime first. `@sig` is left out where it is 0 by construction.
        """
        import pandas as pd

        system, count = self.system, len(self.system.spec.variables)
        rows = [f"{name}{{{date - 1}}}" for name, date in (system.slots[i] for i in system.lagged)]
        blocks = [self.slopes, self.impacts]
        if len(self.Q) > 1 or self.intercepts.any():
            rows, blocks = [*rows, "@sig"], [self.slopes, self.drifts[:, :, None], self.impacts]
        frames = [
            pd.DataFrame(block[:count].T + 0.0, rows + system.spec.shocks, system.spec.variables)
            for block in np.concatenate(blocks, axis=2)
        ]
        return frames[0] if len(frames) == 1 else pd.concat(frames, axis=1, keys=system.regimes.labels)

    def text(self, variables: str | Sequence[str] | None) -> str:
        """The `table` of each regime, under its steady state, with rounding errors shown as 0."""
        names, regimes = self.system.spec.variables, self.system.regimes
        shown, table, parts = chosen("print_solution", variables, names)[0], self.table, []
        sds = np.sqrt(np.diagonal(self.shock_covariance, 0, 1, 2).max(axis=0))
        lagged = self.units[self.system.lagged]
        causes = np.concatenate([lagged, np.ones(len(table) - len(lagged) - len(sds)), np.where(sds > 0, sds, 1.0)])
        for i, label in enumerate(regimes.labels):
            frame = (table[label] if len(regimes) > 1 else table).copy()
            frame[frame.abs() < 1e-12 * self.units[: len(names)] / causes[:, None]] = 0.0
            frame.loc["steady state"] = self.values[i, -len(names) :]
            frame = frame.iloc[np.roll(np.arange(len(frame)), 1)][shown]
            states = ", ".join(itertools.compress(regimes.state_labels, regimes.members[i]))
            body = frame.to_string(float_format="{:.6g}".format, line_width=118)
            parts.append(f"Solution in {label} ({states})\n{body}" if states else f"Solution\n{body}")
        logged = [name for name in shown if name in self.system.spec.log_variables]
        return "\n\n".join([*parts, *[f"In log deviations: {', '.join(logged)}"] * bool(logged)])


def balanced_units(system: System, linearisation: Array) -> Array:
    """The size that shocks give each variable, if nothing cancels."""
    from rise_py.dsge.kernels.scaling import balance

    sizes, units = np.ones(system.entries[:, 1].max() + 1), linearisation[system.unit_places].copy()
    sds = np.sqrt(np.abs(linearisation[system.shock_variance_places]))[: len(sizes) - system.first_shock]
    sizes[system.first_shock :] = np.where(sds > 0, sds, 1.0)
    balance(linearisation, system.entries, sizes, units)
    return units


def solve_policy(system: System, linearisation: Array, radius: float) -> Array | Failure:
    """The unique solution whose roots are below `radius` in modulus. It may put better units into `linearisation`."""
    policy = np.empty((len(system.slots), len(system.lagged) + len(system.spec.shocks)))
    problem = linearisation, system.entries, system.lagged, system.led, radius
    status = first_order.solve_first_order(*problem, first_order.SMALLEST_SLOPE, policy)
    if status == first_order.UNDECIDED:
        # Counting roots is quicker than the passes that doubling makes before it gives up.
        balanced = linearisation.copy()
        balanced[system.unit_places] = balanced_units(system, balanced)
        if (failure := _root_failure(system, balanced, radius)) is CLEARLY_EXPLOSIVE or failure is _CLEARLY_MANY:
            return failure
        status = first_order.solve_first_order(*problem, 0.0, policy)
    if status >= first_order.UNDECIDED and status != first_order.NOT_FINITE:
        linearisation[system.unit_places] = balanced_units(system, linearisation)
        status = first_order.solve_first_order(*problem, 0.0, policy)
    if status == first_order.SOLVED:
        return policy
    if status == first_order.EXPLOSIVE and radius > 1:
        # Rounding makes the powers of a repeated unit root grow, though the root itself stays within the margin.
        roots = np.linalg.eigvals(np.nan_to_num(policy[system.lagged, : len(system.lagged)]))
        if np.abs(roots).max() < radius:
            return policy
    return _FAILURES.get(status) or _root_failure(system, linearisation, radius) or _RANK_FAILURE


def _root_failure(system: System, linearisation: Array, radius: float) -> Failure | None:
    """Count the stable roots. Doubling gives no verdict when, say, a complex pair straddles the split."""
    n, ns, nf = len(system.slots), len(system.lagged), len(system.led)
    rows, columns, units = system.entries.T
    jacobian = np.zeros((n, n + ns + nf + len(system.spec.shocks)))
    jacobian[rows, columns] = linearisation[: len(rows)] * linearisation[len(rows) + units]
    jacobian /= np.abs(jacobian[:, : n + ns + nf]).max(axis=1, keepdims=True) + np.finfo(float).tiny

    # now @ [s(-1), x] = ahead @ [s, x(+1)]
    now, ahead = np.zeros((ns + n, ns + n)), np.zeros((ns + n, ns + n))
    now[:n, :ns], now[:n, ns:] = -jacobian[:, n : n + ns], -jacobian[:, :n]
    ahead[:n, ns + system.led] = jacobian[:, n + ns : n + ns + nf]
    now[n + np.arange(ns), ns + system.lagged] = 1.0
    ahead[n:, :ns] = np.eye(ns)
    # A variable with no lead has an infinite root. Projecting those out leaves a far smaller pencil.
    is_dynamic = np.isin(np.arange(-ns, n), system.led) | (np.arange(-ns, n) < 0)
    basis, triangle = linalg.qr(now[:, ~is_dynamic], check_finite=False)
    now, ahead = (basis[:, n - nf :].T @ matrix[:, is_dynamic] for matrix in (now, ahead))
    top, bottom = np.abs(linalg.eigvals(now, ahead, check_finite=False, homogeneous_eigvals=True))
    if np.any(top + bottom < 1e-10) or np.any(np.abs(triangle.diagonal()) < 1e-10):
        return Failure(Cause.SINGULAR, "the equations do not determine every variable; is one redundant?")
    if (stable := np.count_nonzero(top < radius * bottom)) == ns:
        return None
    if np.count_nonzero(top < CLEAR_RADIUS * bottom) < ns and stable < ns:
        return CLEARLY_EXPLOSIVE
    if np.count_nonzero(CLEAR_RADIUS * top < radius * bottom) > ns:
        return _CLEARLY_MANY
    return _FAILURES[first_order.INDETERMINATE if stable > ns else first_order.EXPLOSIVE]
