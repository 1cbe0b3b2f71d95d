"""The joint prior of all estimated parameters."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
import symengine as se
from scipy import linalg, special
from scipy.sparse import csgraph

from rise_py.common.options import suggest
from rise_py.common.points import as_numbers, as_points
from rise_py.common.reports import Report
from rise_py.common.symbolic import CompiledFunction, Expr
from rise_py.common.types import Array, Mask, Seed
from rise_py.priors.cells import read_cell
from rise_py.priors.copula import NormalMixture, read_correlation
from rise_py.priors.dirichlet import Dirichlet
from rise_py.priors.marginal import PRIOR_TRUNC, SCORES, Marginal
from rise_py.priors.salib import read_salib

if TYPE_CHECKING:
    import pandas as pd

_FIRST, _ALL = np.array([1.0, 0.0]), slice(None)


class JointPrior(Report, Mapping[str, Marginal]):
    """Priors by parameter name, in vector order: independent, except within Dirichlet blocks and under a `copula`.

    `priors` maps names to any form in docs/priors.md; a list names its entries x1, x2, ...

    `logpdf` is the density as declared. As in RISE and Dynare, it is not rescaled for the mass that bounds
    remove. Every other method describes the prior as it is sampled, within its bounds.
    """

    def __init__(self, priors: Any, prior_trunc: float = PRIOR_TRUNC) -> None:
        if not 0 <= prior_trunc < 0.05:
            raise ValueError(f"prior_trunc must be at least 0 and below 0.05; got {prior_trunc!r}")
        self.prior_trunc = prior_trunc
        self._marginals: dict[str, Marginal] = {}
        self._blocks: dict[str, tuple[slice, Dirichlet]] = {}
        self._correlations: dict[tuple[str, ...], Array] = {}
        self._labels: dict[tuple[str, ...], str] = {}
        # The variables behind the parameters: themselves, or the independent shares of a Dirichlet block.
        self.factors: list[Marginal] = []
        for key, cell in _by_name(priors).items():
            try:
                self._add(key, cell)
            except ValueError as error:
                raise ValueError(f"prior of {key!r}: {error}") from None
        if not self._marginals:
            raise ValueError("no priors were given; pass a dict such as {'rho': (0.7, 0.5, 0.2, 'beta')}")
        self.names = list(self._marginals)
        labelled = [name for names in self._labels for name in names]
        if len(set(labelled)) < len(labelled) or not set(labelled) <= self._parts.keys():
            raise ValueError("a group of priors takes parameters that have priors of their own, and each of them once")
        if self._correlations:
            self.copula  # noqa: B018 (checked now)

    @cached_property
    def copula(self) -> NormalMixture | None:
        """The joint distribution of the factors' normal scores, unless they are independent."""
        if not self._correlations:
            return None
        correlation, single = np.eye(len(self)), [name for name in self.names if name in self._parts]
        for names, matrix in self._correlations.items():
            for name in names:
                if name not in single or names.count(name) > 1:
                    raise ValueError(f"prior of {names!r}: name {name!r} once, and give it a prior of its own")
            columns = [*map(self.names.index, names)]
            correlation[np.ix_(columns, columns)] = matrix
        if not np.linalg.eigvalsh(correlation)[0] > 1e-12:
            raise ValueError("no distribution has these correlations of the priors; make them weaker")
        return NormalMixture.of_correlation(correlation)

    def _add(self, key: Any, cell: Any) -> None:
        if isinstance(key, tuple) and isinstance(cell, str):
            self._labels[key] = cell
            return
        if isinstance(key, tuple) and hasattr(cell, "cov_object"):
            if len(key) != cell.dim:
                raise ValueError(f"the multivariate normal has {cell.dim} dimensions; give as many names")
            sds = np.sqrt(cell.cov.diagonal())
            for name, mean, sd in zip(key, cell.mean, sds):
                self._add(name, scipy.stats.norm(mean, sd))
            self._correlations[key] = cell.cov / sds / sds[:, None]
            return
        if isinstance(key, tuple) and not hasattr(cell, "alpha"):
            self._correlations[key] = np.ones((1, 1)) if np.shape(cell) == (1, 1) else read_correlation(cell, len(key))
            return
        if isinstance(key, tuple):
            key, cell = "+".join(key), Dirichlet.from_scipy(key, cell)
        elif not isinstance(key, str):
            raise ValueError("parameter names must be strings")
        elif key.startswith("dirichlet") and isinstance(cell, Sequence) and cell[1:] and isinstance(cell[1], str):
            cell = Dirichlet.from_cell(cell)
        if isinstance(cell, Dirichlet):
            first = len(self.factors)
            self._blocks[key] = (slice(first, first + len(cell.names)), cell)
            self.factors += cell.shares(self.prior_trunc)
            added = list(zip(cell.names, cell.marginals(self.prior_trunc)))
        else:
            self.factors.append(read_cell(cell, self.prior_trunc))
            added = [(key, self.factors[-1])]
        for name, marginal in added:
            if name in self._marginals:
                raise ValueError(f"{name!r} already has a prior; keep one")
            self._marginals[name] = marginal
            marginal.bounds  # noqa: B018 (found now, so that an empty range is reported by name)

    def __getitem__(self, name: str) -> Marginal:
        if name not in self._marginals:
            raise KeyError(f"{name!r} has no prior; {suggest(name, self.names)}")
        return self._marginals[name]

    def __contains__(self, name: object) -> bool:
        return name in self._marginals

    def __iter__(self) -> Iterator[str]:
        return iter(self._marginals)

    def __len__(self) -> int:
        return len(self._marginals)

    @property
    def lb(self) -> Array:
        return np.array([marginal.lb for marginal in self._marginals.values()])

    @property
    def ub(self) -> Array:
        return np.array([marginal.ub for marginal in self._marginals.values()])

    @property
    def start(self) -> Array:
        return np.array([marginal.start for marginal in self._marginals.values()])

    @property
    def blocks(self) -> list[list[int]]:
        """The columns of each Dirichlet block."""
        return [self._parts[key] for key in self._blocks]

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The columns of each group that has one sensitivity index: a parameter, a Dirichlet block or a named group."""
        labels = {name: label for names, label in self._labels.items() for name in names}
        groups: dict[str, list[int]] = {}
        for key, columns in self._parts.items():
            groups.setdefault(labels.get(key, key), []).extend(columns)
        return groups

    @cached_property
    def _parts(self) -> dict[str, list[int]]:
        """The columns of each parameter or Dirichlet block."""
        keys = list(self.names)
        for key, (columns, block) in self._blocks.items():
            keys[columns] = [key] * len(block.names)
        groups: dict[str, list[int]] = {}
        for column, key in enumerate(keys):
            groups.setdefault(key, []).append(column)
        return groups

    @property
    def independent_groups(self) -> dict[str, list[int]]:
        """`groups`, but correlated ones are joined."""
        if self.copula is None:
            return self.groups
        members = np.array([np.isin(np.arange(len(self)), columns) for columns in self.groups.values()])
        return joined(self.groups, members @ (self.copula.covariances[0] != 0) @ members.T)

    @property
    def is_proper(self) -> bool:
        """Whether the density is that of a distribution, as it is not in maximum likelihood."""
        return all(getattr(p.distribution, "normalised", True) for p in self.values() if not p.is_fixed)

    @property
    def log_mass(self) -> float:
        """The log of the declared density's integral within the bounds."""
        return sum(math.log(factor.mass) for factor in self.factors if not factor.is_fixed)

    @property
    def is_product(self) -> bool:
        """Whether the `factors` are independent, and distributed as they say."""
        return self.copula is None

    def declarations(self) -> dict[Any, Marginal | Dirichlet | Array | str]:
        """What this prior is made of: by parameter or block, then correlations and groups' labels by their names."""
        parts: dict[Any, Any] = {key: self._blocks[key][1] if key in self._blocks else self[key] for key in self._parts}
        return parts | self._correlations | self._labels

    def within(self, lb: Array, ub: Array) -> "JointPrior":
        """This prior, cut further to the box [lb, ub]."""
        tighter = np.flatnonzero((lb > self.lb) | (ub < self.ub))
        if not len(tighter):
            return self
        declared = self.declarations()
        for i in tighter:
            name = self.names[i]
            if name in declared:
                declared[name] = self[name].within(lb[i], ub[i])
            else:
                raise ValueError(f"{name!r} is in a Dirichlet block, which takes no bounds; use 0 and 1")
        return JointPrior(declared, self.prior_trunc)

    def flattened(self) -> "JointPrior":
        """Uniform on the bounds, and on the simplex for a Dirichlet block."""
        return JointPrior(
            {
                key: replace(part, weights=(1.0,) * len(part.weights))
                if isinstance(part, Dirichlet)
                else Marginal.uniform(part.lb, part.ub, part.given_start)
                for key, part in self.declarations().items()
                if isinstance(part, Marginal | Dirichlet)
            }
            | self._labels,
            self.prior_trunc,
        )

    @cached_property
    def _density(self) -> tuple[CompiledFunction, list[int]]:
        """x -> (log density, number of broken bounds), and the columns whose density is left to Python."""
        xs = [se.Symbol(f"x@{i}") for i in range(len(self))]
        terms = [block.log_density(xs[columns]) for columns, block in self._blocks.values()]
        uncompiled = []
        for key, (i, *_) in self._parts.items():
            if key in self._blocks or self[key].is_fixed:
                continue
            formula = self[key].distribution.log_density(xs[i])
            if formula is None:
                uncompiled.append(i)
            else:
                terms.append(_on_interval(xs[i], self[key].distribution.support, formula, math.nan))
        broken = [_on_interval(x, marginal.bounds, 0.0, 1.0) for x, marginal in zip(xs, self.values())]
        return CompiledFunction(xs, [se.Add(*terms), se.Add(*broken)], held=[1]), uncompiled

    def assess(self, point: Array) -> tuple[float, bool]:
        """The log density at one point from `as_points`, whatever the bounds, and whether it keeps to them."""
        compiled, uncompiled = self._density
        density, broken = compiled(point).tolist()
        for i in uncompiled:
            density += float(self.factors[i].distribution.logpdf(point[i : i + 1])[0])
        if self._correlations:
            density += self._copula_term(point[None])[0][0]
        if not density < math.inf or density == -math.inf:
            return -math.inf, False
        return density, not broken

    def logpdf(self, x: Any) -> Any:
        """The log density at a point or at each row; -inf outside the bounds."""
        points = as_points(x, self.names)
        if points.ndim == 1:
            value, inside = self.assess(points)
            return value if inside else -math.inf
        compiled, uncompiled = self._density
        density, broken = compiled.on_rows(points).T
        for i in uncompiled:
            density += self.factors[i].distribution.logpdf(points[:, i])
        if self._correlations:
            density += self._copula_term(points)[0]
        return np.where(np.isfinite(density) & (broken == 0), density, -np.inf)

    def logpdf_gradient(self, points: Array) -> Array:
        """Of the log density, at a point or at each row from `as_points`."""
        compiled, uncompiled = self._density
        gradient = compiled.pullback(points, _FIRST if points.ndim == 1 else np.tile(_FIRST, (len(points), 1)))
        for i in uncompiled:
            gradient[..., i] = self.factors[i].logpdf_slope(points[..., i])
        if self._correlations:
            rows = points.reshape(-1, len(self))
            by_score, scores = self._copula_term(rows)[1:]
            for i in np.flatnonzero(by_score.any(axis=0)).tolist():
                gradient[..., i] += (by_score[:, i] * self.factors[i].score_slope(rows[:, i], scores[:, i])).squeeze()
        return gradient

    @cached_property
    def _excess_precision(self) -> Array:
        assert self.copula is not None
        return np.linalg.inv(self.copula.covariances[0]) - np.eye(len(self))

    def _copula_term(self, X: Array) -> tuple[Array, Array, Array]:
        """The normal copula's log density, -z'(inv(R) - I)z / 2 - log|R| / 2; its gradient by z; and z."""
        assert self.copula is not None
        scores = np.zeros(X.shape)
        for i in np.flatnonzero(self._excess_precision.any(axis=0)):
            scores[:, i] = self.factors[i].to_normal(X[:, i])
        gradient = -scores @ self._excess_precision
        return (gradient * scores).sum(axis=1) / 2 - np.log(self.copula.roots[0].diagonal()).sum(), gradient, scores

    def gradient_by_factors(self, X: Array, gradient: Array) -> Array:
        """From a function's gradient by the parameters, at the rows of `X`."""
        gradient = gradient.copy()
        for columns, _ in self._blocks.values():
            gradient[:, columns] = Dirichlet.gradient_by_shares(X[:, columns], gradient[:, columns])
        return gradient

    def to_factors(self, points: Array) -> Array:
        """Points as values of the independent `factors`."""
        return self._map_blocks(Dirichlet.to_shares, points)

    def from_factors(self, values: Array) -> Array:
        """The inverse of `to_factors`."""
        if not self._blocks:
            return values
        return np.maximum(self._map_blocks(Dirichlet.from_shares, values), self.lb)

    def _map_blocks(self, transform: Callable[[Array], Array], points: Array) -> Array:
        if self._blocks:
            points = points.copy()
            for columns, _ in self._blocks.values():
                points[..., columns] = transform(points[..., columns])
        return points

    def _each(self, method: Callable[[Marginal, Array], Array], values: Array) -> Array:
        return np.stack([method(factor, values[..., i]) for i, factor in enumerate(self.factors)], axis=-1)

    def cdf(self, x: Any) -> Array:
        """Points as independent uniforms: each parameter's cdf, given the earlier ones that it depends on."""
        if self._correlations:
            return special.ndtr(self.to_normal(x))
        return self._each(Marginal.cdf, self.to_factors(as_points(x, self.names)))

    def ppf(self, u: Any) -> Array:
        """The inverse of `cdf`."""
        return self.from_factors(self._each(Marginal.ppf, self.marginal_levels(as_points(u, self.names))))

    def marginal_levels(self, U: Array) -> Array:
        """Independent uniforms as each factor's own probability."""
        if self.copula is None:
            return U
        return special.ndtr(special.ndtri(U).clip(SCORES[0], SCORES[-1]) @ self.copula.roots[0].T)

    def to_normal(self, x: Any) -> Array:
        """Points as independent standard normals."""
        scores = self._each(Marginal.to_normal, self.to_factors(as_points(x, self.names)))
        return scores if self.copula is None else linalg.solve_triangular(self.copula.roots[0], scores.T, lower=True).T

    def from_normal(self, z: Any) -> Array:
        """The inverse of `to_normal`."""
        normals = as_points(z, self.names)
        scores = normals if self.copula is None else normals @ self.copula.roots[0].T
        return self.from_factors(self._each(Marginal.from_normal, scores))

    @cached_property
    def score_table(self) -> Array:
        """Each factor's values at the normal `SCORES`, for integrals that need millions of them."""
        return np.array([factor.quadrature[0] for factor in self.factors])

    def factors_at(self, scores: Array, columns: Mask | slice = _ALL) -> Array:
        """Rows of the factors in `columns`, from their normal scores, by interpolation."""
        table = self.score_table[columns]
        places, parts = np.divmod((scores.clip(SCORES[0], SCORES[-2]) - SCORES[0]) / (SCORES[1] - SCORES[0]), 1)
        below = places.astype(np.intp) + len(SCORES) * np.arange(len(table))
        return table.take(below) * (1 - parts) + table.take(below + 1) * parts

    def interpolated(self, Z: Array) -> Array:
        """`from_normal` of rows, to about four digits. Inverting a beta or a gamma exactly is thirty times slower."""
        return self.from_factors(self.factors_at(Z)) if self.is_product else self.from_normal(Z).reshape(Z.shape)

    def scores_at(self, X: Array) -> Array:
        """The reverse of `factors_at`, from points. A value that many scores share takes the most central one."""
        ends = []
        for values, table in zip(self.to_factors(X).T, self.score_table):
            ends.append([-np.interp(-values, -table[::-1], -SCORES[::-1]), np.interp(values, table, SCORES)])
        low, high = np.transpose(ends, (1, 2, 0))
        return np.clip(0.0, low, high)

    def sample(self, n: int, rng: Seed = None) -> Array:
        """`n` independent draws, a row each."""
        return self.from_normal(np.random.default_rng(rng).standard_normal((n, len(self)))).reshape(n, -1)

    def made_proper(self) -> "JointPrior":
        """This prior, or its part around the start if a parameter has no proper prior."""
        if np.isfinite(self.ub - self.lb).all():
            return self
        reach = 0.5 * np.abs(self.start) + 0.01
        return self.within(self.start - reach, self.start + reach)

    def scatter(self, n: int, rng: Seed = None) -> Array:
        """`n` starting points."""
        return self.made_proper().sample(n, rng)

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        def row(name: str, p: Marginal) -> list[Any]:
            proper = math.isfinite(p.ub - p.lb) or not p.is_flat
            quantiles = p.ppf([0.05, 0.5, 0.95]) if proper else [math.nan] * 3
            return [name, p.given, "held fixed" if p.is_fixed else p.read_as, p.start, p.lb, p.ub, *quantiles]

        columns = ["param", "given", "read as", "start", "lb", "ub", "5%", "median", "95%"]
        return pd.DataFrame([row(*item) for item in self.items()], columns=columns)

    def _title(self) -> str:
        return f"Prior of {len(self)} parameter{'s' * (len(self) > 1)}"

    def _notes(self) -> list[str]:
        return [f"A normal copula joins {', '.join(names)}." for names in self._correlations]


def joined(groups: Mapping[str, list[int]], linked: Mask) -> dict[str, list[int]]:
    """The `groups` that a chain of links connects as one, under their names joined by "+"."""
    labels = csgraph.connected_components(linked)[1]
    tied = (list(itertools.compress(groups, labels == label)) for label in dict.fromkeys(labels))
    return {"+".join(keys): [column for key in keys for column in groups[key]] for keys in tied}


def _on_interval(x: Expr, interval: tuple[float, float], inside: Expr, outside: float) -> Expr:
    low, high = np.clip(interval, -np.finfo(float).max, np.finfo(float).max).tolist()
    return se.Piecewise((inside, se.And(x >= low, x <= high)), (outside, True))


def _by_name(priors: Any) -> Mapping[Any, Any]:
    if isinstance(priors, JointPrior):
        return priors.declarations()
    if isinstance(priors, Mapping):
        return read_salib(priors) if {"names", "bounds"} <= priors.keys() else priors
    if getattr(priors, "stochastic_dependent", False):
        raise ValueError("this chaospy distribution has dependent parts; give its marginals and their correlation")
    if hasattr(priors, "cov_object"):
        return {tuple(f"x{i + 1}" for i in range(priors.dim)): priors}
    if hasattr(priors, "cdf"):
        priors = [priors[i] for i in range(len(priors))] if hasattr(priors, "lower") else [priors]
    if isinstance(priors, str) or not isinstance(priors, Sequence):
        raise ValueError(f"priors must be a dict by parameter name, or a list; got {type(priors).__name__}")
    return {f"x{i + 1}": cell for i, cell in enumerate(priors)}


def as_prior(lb: Any, ub: Any, priors: Any = None, names: Sequence[str] | None = None) -> JointPrior:
    """The measure that the engine's `(lb, ub, priors=...)` stand for: the priors cut to the box, or uniform."""
    prior = priors if priors is None or isinstance(priors, JointPrior) else JointPrior(priors)
    if prior is not None and names is not None and list(names) != prior.names:
        if prior.blocks or len(set(names)) != len(prior):
            raise ValueError(f"names must match the priors: {', '.join(prior.names)}")
        marginals = [prior[name] for name in names] if set(names) == set(prior) else prior.factors
        renamed = dict(zip(prior.names, prior.names if set(names) == set(prior) else names))
        shared = {
            tuple(map(renamed.get, key)): part for key, part in prior.declarations().items() if isinstance(key, tuple)
        }
        prior = JointPrior({**dict(zip(names, marginals)), **shared}, prior.prior_trunc)
    if prior is not None and lb is None and ub is None:
        return prior
    if lb is None or ub is None:
        raise ValueError("give both lb and ub, or priors=")
    low, high = as_numbers(lb, "lb").ravel(), as_numbers(ub, "ub").ravel()
    labels = prior.names if prior else [f"x{i + 1}" for i in range(len(low))] if names is None else names
    if not len(low) == len(high) == len(set(labels)):
        raise ValueError(
            f"lb has {len(low)} values and ub {len(high)}, for {len(set(labels))} distinct parameters; they must agree"
        )
    for name, first, last in zip(labels, low.tolist(), high.tolist()):
        if not first <= last:
            raise ValueError(f"the lower bound of {name}, {first:g}, is not below its upper bound, {last:g}")
    if prior is not None:
        return prior.within(low, high)
    return JointPrior({name: (math.nan, *ends) for name, *ends in zip(labels, low.tolist(), high.tolist())})
