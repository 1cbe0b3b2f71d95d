"""A normal for each mode of the posterior. They give the screen its base, and every move its metric."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

from rise_py.common.types import Array
from rise_py.priors.copula import NormalMixture

_LEAST_SHARE = 0.5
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

    def refitted(self, U: Array, gradients: Array | None) -> "Mixture":
        """One step of EM on a chain's points. Each component leans on its earlier shape while it has few.

        With the target's `gradients`, a covariance is the geometric mean of the points' and of the inverse of the
        gradients'. That minimises the Fisher divergence, as in nutpie, and is exact for a normal from d + 1 points.
        """
        d, shares = U.shape[1], special.softmax(self.log_terms(U), axis=0)
        shares *= len(np.unique(U, axis=0)) / len(U)
        Z, totals = self.whitened(U), shares.sum(axis=1)[:, None, None] + _PRIOR_ROWS * d

        def second_moments(rows: Array) -> Array:
            return (rows.mT * shares[:, None] @ rows + _PRIOR_ROWS * d * np.eye(d)) / totals

        centres = shares[:, None] @ Z / totals
        scatters = second_moments(Z) - centres.mT @ centres
        if gradients is not None:
            slopes = np.nan_to_num(gradients - self.with_gradient(U)[1]) @ self.roots - Z
            # A cliff in the tail must not set the scale of the bulk. The slopes are not centred: against an edge,
            # their mean gives the thickness.
            slopes /= np.maximum(np.linalg.norm(slopes, axis=2, keepdims=True) / (3 * np.sqrt(d) + 3), 1)
            scatters = np.array([*map(_geometric_mean, scatters, np.linalg.inv(second_moments(slopes)))])
        means, counts = self.means + (centres @ self.roots.mT)[:, 0], shares.sum(axis=1) + 1
        return Mixture(counts / counts.sum(), means, self.roots @ scatters @ self.roots.mT)


def _geometric_mean(first: Array, second: Array) -> Array:
    """But no less than a share of the `first`. Along a curved ridge the gradients see only its width."""
    ratios, axes = linalg.eigh(second, first)
    root = first @ axes * np.maximum(ratios, _LEAST_SHARE**2) ** 0.25
    return np.asarray(root @ root.T)
