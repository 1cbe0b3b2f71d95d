"""How far a posterior rests on its prior, by power scaling (Kallioinen, Paananen, Bürkner and Vehtari 2023)."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from rise_py.common.options import chosen_names, is_left_out
from rise_py.common.reports import Report
from rise_py.common.types import Array
from rise_py.engine.samplers.psis import smoothed_weights
from rise_py.engine.saving import Saveable
from rise_py.priors import JointPrior

if TYPE_CHECKING:
    import pandas as pd

_POWER = 1.01  # and its inverse; the paper's step of a central difference
THRESHOLD = 0.05  # the paper's; for a normal, the mean then moves by about 0.3 sd when the power is doubled


@dataclass(frozen=True, eq=False, repr=False)
class PriorSensitivity(Report, Saveable):
    """How quickly each marginal posterior changes with the power of the `prior`, and with that of the `likelihood`.

    `shift` is the change in the posterior mean, in its sds, for each doubling of the prior's power.
    """

    names: list[str]
    prior: Array
    likelihood: Array
    shift: Array

    @property
    def diagnosis(self) -> list[str]:
        return [
            "-" if prior < THRESHOLD else "prior-data conflict" if likelihood >= THRESHOLD else "weak likelihood"
            for prior, likelihood in zip(self.prior, self.likelihood)
        ]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        figures = {"prior": self.prior, "likelihood": self.likelihood, "shift": self.shift}
        return pd.DataFrame({"param": self.names, **figures, "diagnosis": self.diagnosis})

    def _title(self) -> str:
        return "Sensitivity to the powers of the prior and the likelihood"

    def _format(self, number: float) -> str:
        return f"{number:.3f}"

    def _notes(self) -> list[str]:
        return [
            f"A figure from {THRESHOLD} up counts. shift: the mean's move, in sds, if the prior's power is doubled."
        ]

    def plot(self, ax: Any = None) -> Any:
        """Both figures for each name, the most sensitive to the prior first."""
        from rise_py.plots.chains import plot_power_scaling

        return plot_power_scaling(self.names, self.prior, self.likelihood, THRESHOLD, ax)


def _distance(values: Array, first: Array, second: Array) -> float:
    """The cumulative Jensen-Shannon distance (Nguyen and Vreeken 2015) between two weightings, from 0 to 1.

    It is the larger of those of the distribution function and of its complement.
    """
    order, largest = np.argsort(values), 0.0
    widths, below = np.diff(values[order]), np.cumsum([first[order], second[order]], axis=1)[:, :-1]
    for both in (below, np.maximum(1 - below, 0)) if widths.any() else ():
        divergence = special.rel_entr(both, both.mean(axis=0)).sum(axis=0) @ widths / math.log(2)
        largest = max(largest, divergence / (both.sum(axis=0) @ widths))
    return math.sqrt(largest)


def prior_sensitivity(
    X: Array,
    log_post: Array,
    priors: JointPrior | None,
    scaled: Any,
    quantities: Mapping[str, Callable[[Array], float]] | None,
) -> PriorSensitivity:
    """`X` are equally weighted draws. Only the priors of the parameters `scaled` are scaled, if any are named."""
    if priors is None or not priors.is_proper:
        raise ValueError("prior_sensitivity needs proper priors; use m.sample, or give the sampler priors=")
    log_prior = priors.logpdf(X)
    log_likelihood, columns = log_post - log_prior, dict(zip(priors.names, X.T))
    if not is_left_out(scaled):
        log_prior = sum(priors[name].distribution.logpdf(columns[name]) for name in chosen_names(scaled, priors.names))
    for name, function in (quantities or {}).items():
        columns[name] = np.array([function(x.copy()) for x in X], dtype=float)
        if columns[name].shape != (len(X),) or not np.isfinite(columns[name]).all():
            raise ValueError(f"the quantity {name!r} must be one finite number at every draw")
    even, values, found = np.full(len(X), 1 / len(X)), np.array([*columns.values()]), []
    for term in (log_prior, log_likelihood):
        weights = [smoothed_weights((power - 1) * term)[0] for power in (1 / _POWER, _POWER)]
        distances = [sum(_distance(row, even, each) for each in weights) for row in values]
        found.append(np.array(distances) / (2 * math.log2(_POWER)))
    # The derivative of a mean by the log of the power is its covariance with the log prior.
    centred = (values - values.mean(axis=1, keepdims=True)) * (np.ptp(values, axis=1, keepdims=True) > 0)
    shift = math.log(2) * centred @ (log_prior - log_prior.mean()) / len(X) / (centred.std(axis=1) + 1e-300)
    return PriorSensitivity(list(columns), found[0], found[1], shift)
