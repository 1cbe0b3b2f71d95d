"""A normal for each mode of the posterior. They give the screen its base, and every move its metric."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.priors.copula import NormalMixture

_PRIOR_ROWS = 2  # for each parameter: the weight of a component's earlier shape against new points


@dataclass(frozen=True, eq=False)
class Mixture(NormalMixture):
    @cached_property
    def inverses(self) -> Array:
        return np.asarray(np.linalg.inv(self.roots))

    @cached_property
    def log_dets(self) -> Array:
        return np.asarray(np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1))

    @property
    def sds(self) -> Array:
        """Each coordinate's, within the components."""
        return np.sqrt(self.weights @ self._sds**2)

    def whitened(self, U: Array) -> Array:
        """Axes (component, row, coordinate)."""
        return (U - self.means[:, None]) @ self.inverses.mT

    def log_terms(self, U: Array) -> Array:
        """Each component's weighted log density up to a common constant: axes (component, row)."""
        return (np.log(self.weights) - self.log_dets)[:, None] - 0.5 * np.square(self.whitened(U)).sum(axis=2)

    def with_gradient(self, U: Array) -> tuple[Array, Array]:
        """The log density at the rows of `U`, and its gradient."""
        terms = self.log_terms(U)
        slopes = np.einsum("kn,knd->nd", special.softmax(terms, axis=0), self.whitened(U) @ self.inverses)
        return np.asarray(special.logsumexp(terms, axis=0)), -slopes

    def tilted(self, centre: Array, slope: Array, form: Array) -> "Mixture":
        """Times exp(slope'v + v' form v / 2), where v = u - centre. It raises LinAlgError if that has no integral."""
        precisions, gaps = self.inverses.mT @ self.inverses, (self.means - centre)[..., None]
        covariances, pulls = np.linalg.inv(precisions - form), precisions @ gaps + slope[:, None]
        tilted = Mixture(self.weights, centre + (covariances @ pulls)[..., 0], (covariances + covariances.mT) / 2)
        gains = (
            (pulls.mT @ covariances @ pulls - gaps.mT @ precisions @ gaps).ravel() / 2 + tilted.log_dets - self.log_dets
        )
        return replace(tilted, weights=np.maximum(special.softmax(np.log(self.weights) + gains), 1e-300))

    def refitted(self, U: Array, weights: Array) -> "Mixture":
        """One step of EM on weighted rows. Each component leans on its earlier shape while it has few."""
        shares, d = special.softmax(self.log_terms(U), axis=0) * weights, U.shape[1]
        Z, totals = self.whitened(U), shares.sum(axis=1)[:, None, None] + _PRIOR_ROWS * d
        centres = shares[:, None] @ Z / totals
        scatters = (Z.mT * shares[:, None] @ Z + _PRIOR_ROWS * d * np.eye(d)) / totals - centres.mT @ centres
        means, counts = self.means + (centres @ self.roots.mT)[:, 0], shares.sum(axis=1) + 1
        return Mixture(counts / counts.sum(), means, self.roots @ scatters @ self.roots.mT)
