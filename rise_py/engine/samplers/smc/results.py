"""What sequential Monte Carlo returns."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.samplers.weighted import WeightedDraws
from rise_py.priors import JointPrior

_LARGEST_ERROR = 0.5  # of the log evidence; beyond it, one group holds most of the weight


@dataclass(frozen=True, eq=False, repr=False)
class Particles(WeightedDraws):
    """`draws` are in groups of equal size, each a sample of the posterior with its own estimate in `log_evidences`.

    `log_post` is the target at each, and `powers` the likelihood's in each stage.
    """

    names: list[str]
    priors: JointPrior
    draws: Array
    log_post: Array
    log_evidences: Array
    powers: Array
    funevals: int

    @property
    def _shares(self) -> Array:
        return np.asarray(special.softmax(self.log_evidences))

    @property
    def weights(self) -> Array:
        """Of the `draws`, summing to 1. Each group counts as its evidence does (Vergé et al. 2015)."""
        size = len(self.draws) // len(self._shares)
        return np.repeat(self._shares / size, size)

    @property
    def log_evidence(self) -> float:
        """The log marginal data density, as `mdd` defines it. It is NaN without proper priors."""
        is_defined = self.priors.is_proper and self.powers[-1] == 1
        return float(special.logsumexp(self.log_evidences, b=1 / len(self._shares))) if is_defined else math.nan

    @property
    def log_evidence_error(self) -> float:
        return float(self.log_evidences.std(ddof=1) / math.sqrt(len(self._shares)))

    @property
    def _weighted(self) -> tuple[Array, Array]:
        return self.draws, self.weights

    def _errors(self, centred: Array) -> Array:
        """The jackknife over groups."""
        shares, count = self._shares[:, None], len(self._shares)
        sums = shares * centred.reshape(count, -1, centred.shape[1]).mean(axis=1)
        return np.sqrt(count - 1) * np.std(-sums / np.maximum(1 - shares, 1e-300), axis=0)

    def _faults(self) -> list[str]:
        if self.powers[-1] < 1:
            return [f"MaxTime or MaxFunEvals ended the run at the power {self.powers[-1]:.3g}, short of the posterior."]
        error = self.log_evidence_error
        return [f"The groups disagree: the log evidence has an error of {error:.2g}. Raise N."] * (
            error > _LARGEST_ERROR
        )

    def _title(self) -> str:
        return f"Posterior from {len(self.draws):,} particles, in {len(self.powers) - 1} stages"

    def _notes(self) -> list[str]:
        evidence = f"Log marginal data density {self.log_evidence:.3f} +/- {self.log_evidence_error:.3f}; "
        return [evidence * math.isfinite(self.log_evidence) + f"{self.funevals:,} true evaluations.", *self.problems]
