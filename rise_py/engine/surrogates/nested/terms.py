"""The terms G_S psi_S whose sum is the extended simulator, and their fitting."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rise_py.common.types import Array, Indices, Mask
from rise_py.engine.surrogates.diagnostics import Diagnostics, is_constant
from rise_py.engine.surrogates.gaussian.emulator import MAX_POINTS
from rise_py.engine.surrogates.gaussian.posterior import Posterior
from rise_py.engine.surrogates.gaussian.training import Form
from rise_py.engine.surrogates.inputs import far_from, shares_nearest
from rise_py.engine.surrogates.nested.gates import LEAST_EXPONENT, Gate, estimate_gate, ungated
from rise_py.engine.surrogates.nested.runs import FEWEST_RUNS, TOLERANCE, Group, increments
from rise_py.engine.surrogates.nested.structure import Structure, Subset


@dataclass(frozen=True, eq=False)
class Term:
    """Methods take coordinates `T` of all the inputs, and distances `U` of all the switches from off.

    `places` are the runs of the subset's group that `psi` was fitted to.
    """

    subset: Subset
    gates: list[Gate]
    columns: list[int]
    psi: Posterior
    places: Indices

    def gate(self, U: Array) -> Array:
        return _product(self.subset, self.gates, U)

    def _gated(self, function: Callable[[Array], Array], T: Array, G: Array) -> Array:
        values, on = np.zeros(len(T)), G != 0
        values[on] = G[on] * function(T[on][:, self.columns])
        return values

    def mean(self, T: Array, U: Array) -> Array:
        return self._gated(self.psi.mean, T, self.gate(U))

    def _gate_errors(self, T: Array, U: Array) -> Array:
        """A row for each gate: the change that one sd of its exponent makes."""
        shares = np.array([gate.relative_error(U[:, i]) for i, gate in zip(self.subset, self.gates)])
        return shares * self.mean(T, U) if shares.any() else np.zeros((0, len(T)))

    def variance(self, T: Array, U: Array) -> Array:
        sd = self._gated(lambda own: self.psi.mean_and_sd(own)[1], T, self.gate(U))
        return sd**2 + np.sum(self._gate_errors(T, U) ** 2, axis=0)

    def covariance(self, T: Array, U: Array) -> Array:
        G, errors = self.gate(U), self._gate_errors(T, U)
        return self.psi.covariance(T[:, self.columns]) * G * G[:, None] + errors.T @ errors

    def gradients(self, T: Array, U: Array) -> tuple[Array, Array]:
        """Of the mean, by `T` and by `U`."""
        by_T, by_U, own = np.zeros(T.shape), np.zeros(U.shape), T[:, self.columns]
        by_T[:, self.columns] = self.gate(U)[:, None] * self.psi.gradient(own)
        for k, (i, gate) in enumerate(zip(self.subset, self.gates)):
            rest = _product(self.subset[:k] + self.subset[k + 1 :], self.gates[:k] + self.gates[k + 1 :], U)
            rest *= self.psi.mean(own)
            np.multiply(rest, gate.slope(U[:, i]), out=by_U[:, i], where=rest != 0)
        return by_T, by_U

    def outside(self, T: Array, U: Array) -> Mask:
        """By the rule of `Surrogate.outside`."""
        return (self.gate(U) != 0) & far_from(T[:, self.columns], self.psi.process.T)

    def cautions(self, structure: Structure) -> list[str]:
        label, y = structure.label(self.subset), self.psi.diagnostics.y
        if len(self.subset) == 1 and self.gates[0].exponent <= LEAST_EXPONENT and self.gates[0].sd:
            return [
                f"the effect of {label} does not fade in the runs nearest to its off value. Either the simulators do "
                "not nest, which check_nesting tells, or it fades closer in: add runs there, with near="
            ]
        # A constant psi is a fair description of an effect, if it is nearly right.
        varies = y.std() > TOLERANCE * np.abs(y).mean() if self.subset else not is_constant(y)
        if self.psi.is_flat and varies and len(self.subset) < 2:
            return [f"the gp of the {label} term found no pattern that predicts held-out points; add points"]
        return []


def _product(subset: Subset, gates: Sequence[Gate], U: Array) -> Array:
    G = np.ones(len(U))
    for i, gate in zip(subset, gates):
        G *= gate(U[:, i])
    return G


def fit_terms(
    structure: Structure,
    groups: Mapping[Subset, Group],
    T: Array,
    U: Array,
    fixed: Mapping[int, float],
    form: Form,
    draws: Array | None,
) -> list[Term]:
    """A term for each group. The likelihood factorises, so they are fitted one by one.

    `fixed` has exponents by column. With `draws` from the prior, runs are judged by their share of it.
    """
    for subset, group in groups.items():
        if not FEWEST_RUNS <= (usable := np.sum(~np.isnan(increments(groups, subset)))) <= MAX_POINTS:
            state = f"only {structure.label(subset)} on" if subset else "every switch off"
            failed = len(group.y) - usable
            raise ValueError(
                f"{FEWEST_RUNS} to {MAX_POINTS:,} different runs are needed with {state}, but there are {usable}"
                + f", and {failed} that failed or whose partner did" * bool(failed)
            )
    known = {i: Gate.of(fixed[switch.column]) for i, switch in enumerate(structure.switches) if switch.column in fixed}
    terms = []
    for subset, group in groups.items():
        delta, columns = increments(groups, subset), structure.columns(subset)
        places = np.flatnonzero(~np.isnan(delta))
        delta, own, u = delta[places], T[group.rows[places]][:, columns], U[group.rows[places]]
        # An exponent comes from the first term that its switch moves, which is usually its own.
        for i in subset:
            if i not in known and delta.any():
                rest = tuple(j for j in subset if j != i)
                others = _product(rest, [known.get(j, Gate.of(1.0)) for j in rest], u)
                known[i] = estimate_gate(own, delta, u[:, i], others, form)
        gates = [known.get(i, Gate.of(1.0)) for i in subset]
        psi, noisiness = ungated(delta, _product(subset, gates, u))
        weights = None if draws is None else shares_nearest(draws[:, columns], own)
        # The base is the standard gp of its runs. The other terms have few.
        posterior = Posterior.fitted(own, psi, form._replace(cautious=bool(subset)), weights, noisiness)
        terms.append(Term(subset, gates, columns, posterior, places))
    return terms


def judge(
    terms: Sequence[Term], groups: Mapping[Subset, Group], places: Indices, T: Array, U: Array, draws: Array | None
) -> Diagnostics:
    """The sum of `terms` at some runs with every switch on, each held out together with its partners."""
    top = groups[terms[-1].subset]
    rows, sums = top.rows[places], np.zeros((4, len(places)))
    for term in terms:
        own, partners, G = term.psi.diagnostics, top.partners[term.subset][places], term.gate(U[rows])
        at = np.searchsorted(term.places, partners)
        variance = (G * np.asarray(own.pointwise_sd)[at]) ** 2
        sums += increments(groups, term.subset)[partners], G * own.fitted[at], G * own.held_out[at], variance
    count = sum(term.psi.diagnostics.P for term in terms)
    weights = None if draws is None else shares_nearest(draws, T[rows])
    return Diagnostics(sums[0], sums[1], sums[2], count, np.sqrt(sums[3]), weights)
