"""The solution of a model with several regimes, or with a steady state that leaves residuals."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.options import suggest
from rise_py.common.types import Array
from rise_py.dsge.kernels import chances, switching
from rise_py.dsge.settings import Settings
from rise_py.dsge.solution import NOT_FINITE, Solution, solve_policy
from rise_py.dsge.steady_state import linearise
from rise_py.dsge.system import System

_NOT_CHANCES = Failure(Cause.OUT_OF_BOUNDS, "a transition probability, or what is left of a row, is outside [0, 1]")
_UNSTABLE = Failure(Cause.EXPLOSIVE, "no solution that was found is mean-square stable")
_NOT_FOUND = Failure(Cause.SINGULAR, "neither functional iteration nor Newton's method found a solution")
_NOT_UNIQUE = Failure(Cause.INDETERMINATE, "there are other mean-square stable solutions")
_NO_CONSTANTS = Failure(Cause.SINGULAR, "the equations do not determine the regimes' constants")
_NEWTON_STEPS = 25
_NEWTON_STARTS = 3


class SwitchingSolver:
    """values -> `Solution`, or a `Failure`. The Jacobians are laid out as `kernels.switching` describes."""

    def __init__(self, system: System, settings: Settings, leaves_residuals: bool) -> None:
        self._system, self._settings, self._regimes = system, settings, system.regimes
        spec, h = system.spec, len(system.regimes)
        self._led = np.tile(system.led, h if system.leads_parameters else 1)
        n, ns, nf = len(system.slots), len(system.lagged), len(system.led)
        self._first_lead, self._first_shock = n + ns, n + ns + len(self._led)
        self._shape = (h, n, self._first_shock + len(spec.shocks) + 1)
        rows, columns, _ = system.entries.T
        self._is_lead = (columns >= n + ns) & (columns < n + ns + nf)
        self._cells = rows * self._shape[2] + np.where(columns < n + ns + nf, columns, columns + len(self._led) - nf)

        perturbed = settings.perturbed(spec.switching)
        for name in perturbed:
            if name not in spec.switching:
                raise ValueError(f"frwz perturbs switching parameters, not {name!r}; {suggest(name, spec.switching)}")
        self._is_perturbed = np.array([name in perturbed for name in spec.switching], dtype=bool)
        self._is_set_by_block = np.array([name in system.overwritten for name in spec.switching], dtype=bool)
        self._perturbs = bool(perturbed)
        self._is_unique = h > 1 and (settings.sstate_unique or settings.is_frwz)
        self._has_residuals = self._is_unique or system.leads_parameters or leaves_residuals

    def __call__(self, values: Array, radius: float) -> Solution | Failure:
        system, settings, (h, n, _) = self._system, self._settings, self._shape
        by_regime = self._regimes.spread(values)
        linearisations = self._unique_steady_state(by_regime) if self._is_unique else self._steady_states(by_regime)
        if isinstance(linearisations, Failure):
            return linearisations
        Q = self._transitions(by_regime)
        if isinstance(Q, Failure):
            return Q
        jacobians = np.zeros(self._shape)
        if self._has_residuals:
            self._fill_with_residuals(jacobians, by_regime, Q, linearisations)
        else:
            jacobians.reshape(h, -1)[:, self._cells] = linearisations[:, : len(self._cells)]
        leading = jacobians[:, :, : self._first_shock]
        is_shared = not system.leads_parameters and not np.count_nonzero(leading[1:] != leading[0])
        units = linearisations[0, len(self._cells) :][:n]
        if not switching.rescale(jacobians, units, system.lagged, self._led):
            return NOT_FINITE

        if is_shared:
            # Only shocks and constants switch, so one solve gives every regime's slopes, and proves them unique.
            shared = solve_policy(system, linearisations[0], radius)
            if isinstance(shared, Failure):
                return shared
            slope = shared[system.led, : len(system.lagged)] * units[system.lagged] / units[system.led, None]
            candidates: Iterator[Array] = iter([np.repeat(slope[None], h, axis=0)])
        else:
            candidates = self._candidates(jacobians, Q)

        centres, failure = system.centres(by_regime), _NOT_FOUND
        reduced, intercepts = np.empty(self._shape), np.empty((h, n))
        policy = np.empty((h, n, len(system.lagged) + len(system.spec.shocks)))
        for slopes in candidates:
            if not switching.reduce_all(jacobians, Q, system.lagged, self._led, slopes, reduced):
                continue
            arguments = (system.lagged, self._led, len(system.led), units, centres, settings.solve_foresee_shifts)
            if not switching.finish(reduced, Q, *arguments, policy, intercepts):
                failure = _NO_CONSTANTS
            elif not (
                is_shared
                or not settings.solve_check_stability
                or switching.is_mean_square_stable(policy, Q, system.lagged, units, radius)
            ):
                failure = _UNSTABLE
            elif settings.solve_check_uniqueness and not is_shared and not self._is_determinate(reduced, Q):
                return _NOT_UNIQUE
            else:
                moments = np.ascontiguousarray(linearisations[:, system.moments_start : -1])
                return Solution(system, by_regime, policy, intercepts, centres, moments, Q)
        return failure

    def _steady_states(self, by_regime: Array) -> Array | Failure:
        """Complete each regime's values with its steady state, and linearise there."""
        system, regimes = self._system, self._regimes
        rows: list[Array] = []
        for i, values in enumerate(by_regime):
            if i and not (system.steady_state_switches or self._settings.sstate_file):
                for shared in (slice(regimes.now.start), slice(regimes.later.stop, None)):
                    values[shared] = by_regime[0, shared]
                rows.append(system.linearisation(values))
                continue
            steady = linearise(system, values, self._settings)
            if isinstance(steady, Failure):
                return Failure(steady.cause, f"in regime {i + 1}, {steady.detail}") if len(regimes) > 1 else steady
            values[:] = steady[0]
            rows.append(steady[1])
        return np.array(rows)

    def _unique_steady_state(self, by_regime: Array) -> Array | Failure:
        """One steady state, at the parameters' ergodic means. Probabilities that read it are iterated with it."""
        system, now = self._system, self._regimes.now
        given, shares = by_regime.copy(), np.full(len(by_regime), 1 / len(by_regime))
        if not len(system.watched):
            Q = self._transitions(np.array([system.steady_state_steps(values) for values in given]))
            shares = shares if isinstance(Q, Failure) else chances.ergodic(Q)
        for _ in range(200):
            mean = given[0] + shares @ np.nan_to_num(given - given[0])
            steady = linearise(system, mean, self._settings)
            if isinstance(steady, Failure):
                return steady
            by_regime[:] = steady[0]
            by_regime[:, now] = np.where(self._is_set_by_block, steady[0][now], given[:, now])
            Q = self._transitions(by_regime)
            if isinstance(Q, Failure):
                return Q
            change = chances.ergodic(Q) - shares
            if np.abs(change).max() < 1e-12:
                return np.array([system.linearisation(point) for point in self._expansion_points(by_regime, Q)])
            shares = shares + 0.5 * change
        return Failure(Cause.NO_STEADY_STATE, "the steady state and the probabilities that read it do not settle")

    def _transitions(self, by_regime: Array) -> Array | Failure:
        h, function = len(by_regime), self._system.transitions
        Q = function(by_regime[0]).reshape(h, h)
        for i in range(1, h if self._transitions_switch else 1):
            Q[i] = function(by_regime[i])[i * h : (i + 1) * h]
        lowest = Q.min()
        return Q if lowest >= 0 else np.maximum(Q, 0) if lowest > -1e-14 else _NOT_CHANCES

    @cached_property
    def _transitions_switch(self) -> bool:
        """Whether the formulas read anything but parameters that all regimes share."""
        read = {symbol.name for chance in self._regimes.chances for symbol in chance.free_symbols}
        shared = {f"{name}@" for name in self._system.spec.parameters if name not in self._system.overwritten}
        return bool(read - shared or self._settings.sstate_file)

    def _expansion_points(self, by_regime: Array, Q: Array) -> Array:
        """The values at which each regime is differentiated: frwz puts its perturbed parameters at their means."""
        points, now = by_regime.copy(), self._regimes.now
        if self._perturbs:
            points[:, now] = np.where(self._is_perturbed, chances.ergodic(Q) @ points[:, now], points[:, now])
        points[:, self._regimes.later] = points[:, now]
        return points

    def _fill_with_residuals(self, jacobians: Array, by_regime: Array, Q: Array, linearisations: Array) -> None:
        system, now, later = self._system, self._regimes.now, self._regimes.later
        points, count = self._expansion_points(by_regime, Q), len(system.spec.equations)
        gaps = by_regime[:, now] - points[:, now]
        for i, (jacobian, point) in enumerate(zip(jacobians, points.copy())):
            # Without led parameters the equations are the same whatever comes next.
            ahead = list(enumerate(Q[i])) if system.leads_parameters else [(i, 1.0)]
            residuals = np.empty((len(ahead), count))
            for block, (j, chance) in enumerate(ahead):
                point[later] = points[j, now]
                slopes = (linearisations[i] if i == j and self._is_unique else system.linearisation(point))[
                    : len(self._cells)
                ]
                cells = self._cells + self._is_lead * block * len(system.led)
                jacobian.reshape(-1)[cells] += np.where(self._is_lead, slopes, chance * slopes)
                residuals[block] = system.residuals(point)
                if self._perturbs:
                    residuals[block] += system.parameter_slopes(point).reshape(count, -1) @ np.append(gaps[i], gaps[j])
                jacobian[:count, -1] += chance * residuals[block]
            if system.leads_parameters and len(system.watched):
                inputs = np.append(by_regime[i], system.centres(by_regime)[i, system.watched])
                jacobian[:count, system.watched] += (
                    residuals.T @ system.transition_slopes(inputs).reshape(*Q.shape, -1)[i]
                )

    def _candidates(self, jacobians: Array, Q: Array) -> Iterator[Array]:
        """Solutions for the led variables' slopes, the most natural first."""
        system, settings = self._system, self._settings
        shape, converged = (len(Q), len(system.led), len(system.lagged)), False
        for shaken in (False, True) if settings.solver not in ("mn", "mnk", "fwz") else ():
            slopes = np.empty(shape)
            limits = settings.fix_point_TolFun, settings.fix_point_maxiter
            if switching.iterate(jacobians, Q, system.lagged, self._led, *limits, shaken, slopes):
                converged = True
                yield slopes
        if not converged and settings.solver != "mfi":
            generator = np.random.default_rng(0)
            for start in range(_NEWTON_STARTS):
                found = self._newton(jacobians, Q, generator.normal(size=shape) * start)
                if found is not None:
                    yield found

    def _forward(self, reduced: Array) -> Array:
        """How the led variables respond to their expectation."""
        return -reduced[:, self._system.led, self._first_lead : self._first_shock]

    def _newton(self, jacobians: Array, Q: Array, slopes: Array) -> Array | None:
        from scipy.sparse import linalg

        system, reduced, size = self._system, np.empty(self._shape), slopes.size
        h, nf, ns = slopes.shape
        for _ in range(_NEWTON_STEPS):
            if not switching.reduce_all(jacobians, Q, system.lagged, self._led, slopes, reduced):
                return None
            responses = -reduced[:, :, self._first_lead - ns : self._first_lead]
            image, T, forward = responses[:, system.led], responses[:, system.lagged], self._forward(reduced)
            gap, scale = np.linalg.norm(image - slopes), 1 + np.linalg.norm(slopes)
            if not self._settings.fix_point_TolFun * scale < gap < 1e12:
                return slopes if gap < scale else None

            def times_jacobian(step: Array, T: Array = T, forward: Array = forward) -> Array:
                weighted = Q[:, :, None, None] * step.reshape(h, nf, ns)
                expected = weighted.reshape(h, h * nf, ns) if system.leads_parameters else weighted.sum(axis=1)
                return step.ravel() - (forward @ expected @ T).ravel()

            operator = linalg.LinearOperator((size, size), times_jacobian, dtype=float)
            step = linalg.gmres(operator, (image - slopes).ravel(), rtol=1e-8, restart=min(size, 150), maxiter=2)[0]
            slopes = slopes + step.reshape(slopes.shape)
        return None

    def _is_determinate(self, reduced: Array, Q: Array) -> bool:
        """Cho's (2016) condition: bubbles in the led variables must grow in mean square."""
        forward, h, nf = self._forward(reduced), len(Q), len(self._system.led)
        if self._system.leads_parameters:
            forward = forward.reshape(h, nf, h, nf).transpose(0, 2, 1, 3).reshape(h * h, nf, nf)
            Q = np.einsum("jk,kl,i->ijkl", np.eye(h), Q, np.ones(h)).reshape(h * h, h * h)
        return switching.is_mean_square_stable(forward.copy(), Q.T.copy(), np.arange(nf), np.ones(nf), 1.0)
