"""Markov moves of all particles at one power of the likelihood."""

import math
from collections.abc import Callable

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density, Target, Workers
from rise_py.engine.optimization.transform import Point, TransformedDensity
from rise_py.engine.samplers.hamiltonian import leapfrog
from rise_py.engine.samplers.smc.cloud import Cloud

_LEFT_CORRELATION = 0.3
_MOST_CENTRES = 200  # of a cloud, whose cost grows with their number
_MOST_PATHS, _MOST_LEAPFROGS = 12, 12
_BEST_RATE = 0.65  # of Hamiltonian paths (Beskos et al. 2013)
_PARTS = 32  # for workers


def _have_mixed(before: Array, after: Array) -> bool:
    """Whether three coordinates in four have lost most of their correlation (Buchholz, Chopin and Jacob 2021).

    Not all can: moves seldom take a particle to another mode.
    """
    a, b = (X[:, np.ptp(after, axis=0) > 0] for X in (before - before.mean(axis=0), after - after.mean(axis=0)))
    correlations = (a * b).sum(axis=0) / (np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0) + 1e-300)
    return bool(correlations.size and np.quantile(correlations, 0.75) < _LEFT_CORRELATION)


class PopulationMoves:
    """Moves that need no gradient: along differences of particles (ter Braak 2006) and, in turn, jumps near any.

    Inversions have thin curved ridges, which both follow. `evaluate` gives the two rows of values at rows of points.
    There are from `least` to `most` sweeps, and three times as many at the last power.
    """

    def __init__(self, evaluate: Callable[[Array], Array], least: int, most: int, jumps: bool = True) -> None:
        self._evaluate, self._least, self._most, self._jumps = evaluate, least, most, jumps

    def __call__(self, X: Array, values: Array, power: float, rng: np.random.Generator) -> tuple[Array, Array]:
        before, times = X.copy(), 3 if power == 1 and self._jumps else 1
        for sweep in range(times * self._most):
            if sweep >= times * self._least and _have_mixed(before, X):
                break
            # Each half moves by the other, so that no proposal depends on the point that it would replace. The copies
            # that resampling made of a point are neighbours, so they are in one half.
            halves = np.array_split(np.arange(len(X)), 2)
            for own, other in (halves, halves[::-1]):
                moved, bias = _propose(X[own], X[other], self._jumps and sweep % 2 == 1, rng)
                proposed = self._evaluate(moved)
                gains = proposed - values[:, own]
                accepted = power * gains[0] + gains[1] + bias > -rng.exponential(size=len(moved))
                X[own[accepted]], values[:, own[accepted]] = moved[accepted], proposed[:, accepted]
        return X, values


def _propose(X: Array, others: Array, jump: bool, rng: np.random.Generator) -> tuple[Array, Array | float]:
    """New rows, and the log of the Hastings ratio."""
    if jump and len(np.unique(centres := rng.permutation(others)[:_MOST_CENTRES], axis=0)) > 2 * X.shape[1]:
        cloud = Cloud(centres)
        moved = cloud.draw(len(X), rng)
        return moved, cloud.log_density(X) - cloud.log_density(moved)
    first, second = rng.integers(len(others), size=(2, len(X)))
    return X + 10 ** rng.uniform(-1.5, 0, (len(X), 1)) * (others[first] - others[second]), 0.0


class _Tempered:
    """u -> a `Point` of prior * likelihood ** power, whose `value` is the log posterior's."""

    def __init__(self, f: TransformedDensity, log_prior: Target, power: float) -> None:
        self._f, self._log_prior, self._power = f, log_prior, power

    def __call__(self, u: Array) -> Point:
        point = self._f.evaluate(u, True)
        if point.gradient is None:
            return point
        value, gradient = self._log_prior(point.x)
        log_prior, rest = value + point.log_density - point.value, 1 - self._power  # with the Jacobian
        return point._replace(
            log_density=self._power * point.log_density + rest * log_prior,
            gradient=self._power * point.gradient + rest * self._f.transform.pull_back(u, gradient, True),
        )


def _paths(
    f: TransformedDensity,
    log_prior: Target,
    power: float,
    points: list[Point],
    root: Array,
    size: float,
    rng: np.random.Generator,
) -> tuple[list[Point], float, Density]:
    """A Hamiltonian path from each point, and the sum of their probabilities of acceptance."""
    evaluate, moved, total = _Tempered(f, log_prior, power), [], 0.0
    for start in points:
        if not f.density.is_short_of(_MOST_LEAPFROGS + 1):
            if start.gradient is None and (known := evaluate(start.u)).gradient is not None:
                start = known
            # Steps of many sizes, since the metric fits some particles far worse than others.
            leap = size * math.exp(0.5 * rng.standard_normal())
            count = min(math.ceil(rng.uniform(0.5, 1) * math.pi / 2 / leap), _MOST_LEAPFROGS)
            end, log_ratio = leapfrog(evaluate, start, root, rng.standard_normal(len(root)), leap, count)
            total += math.exp(min(log_ratio, 0.0))
            start = end if log_ratio > -rng.exponential() else start
        moved.append(start)
    return moved, total, f.density


def _root(U: Array) -> Array:
    """A factor of the covariance, which leans on its diagonal where the rows are few."""
    covariance, share = np.atleast_2d(np.cov(U.T)), U.shape[1] / len(np.unique(U, axis=0))
    return np.asarray(
        np.linalg.cholesky(covariance + np.diag(min(share, 1) ** 2 / 10 * covariance.diagonal() + 1e-300))
    )


class HamiltonianMoves:
    """Paths on the true gradient, in unbounded coordinates, with the particles' covariance as the metric.

    `log_prior` gives its value and gradient at a point. There are from `least` to `most` paths for each particle.
    """

    def __init__(self, density: Density, log_prior: Target, workers: Workers, least: int, most: int | None) -> None:
        self._f, self._workers = TransformedDensity(density, with_jacobian=True), workers
        self._log_prior, self._least, self._most = workers.send(log_prior), least, most or _MOST_PATHS
        self._size = 0.7 / len(self._f.transform.free) ** 0.25

    def __call__(self, X: Array, values: Array, power: float, rng: np.random.Generator) -> tuple[Array, Array]:
        f, before = self._f, self._f.transform.coordinates(X)
        points, U = [Point(u, x, value, math.nan, None) for u, x, value in zip(before, X, values.sum(axis=0))], before
        for made in range(self._most):
            if made >= self._least and _have_mixed(before, U):
                break
            # Each half takes its metric from the other, as in `PopulationMoves`.
            halves = np.array_split(np.arange(len(X)), 2)
            parts = [
                (rows, root)
                for own, root in zip(halves, [_root(U[other]) for other in halves[::-1]])
                for rows in np.array_split(own, _PARTS // 2)
            ]
            jobs = [
                (_paths, f.share(_PARTS), self._log_prior, power, [points[k] for k in rows], root, self._size, stream)
                for (rows, root), stream in zip(parts, rng.spawn(_PARTS))
            ]
            points, accepted = [], 0.0
            for moved, total, density in self._workers.map(jobs):
                points, accepted = points + moved, accepted + total
                f.density.absorb(density)
            self._size *= math.exp(1.5 * (accepted / len(X) - _BEST_RATE))
            U = np.array([point.u for point in points])
        log_priors = np.array([self._log_prior(point.x)[0] for point in points])
        log_likelihoods = np.array([point.value for point in points]) - log_priors
        return np.array([point.x for point in points]), np.array([log_likelihoods, log_priors])
