"""What the data can say about each parameter.

A share of the variance over the prior cannot tell: a parameter that the data pin down may be drowned out by one
that they pin down more. So this measures, in log units, how much each one moves the likelihood where that is high.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csgraph

from rise_py.common.reports import Report
from rise_py.common.types import Array
from rise_py.engine.optimization import Estimation
from rise_py.engine.saving import Saveable
from rise_py.engine.surrogates import SobolIndices, Surrogate
from rise_py.priors import JointPrior

if TYPE_CHECKING:
    import pandas as pd

Moments = Callable[[Array], Array | None]

# The sd over the prior of a normal log likelihood that takes a third off the prior's variance.
_WEAK_EFFECT = 0.35


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Report, Saveable):
    """`effect` is the sd of the log likelihood along each parameter's prior, through the design's best points.

    Each of `verdicts` is "identified", "weak", "unidentified", "only jointly", "fixed" or, where the emulator
    is too rough to tell, "unclear". `confounded` lists the sets of parameters that act only in combination.
    """

    names: list[str]
    posterior: SobolIndices
    likelihood: SobolIndices
    effect: Array
    verdicts: list[str]
    confounded: list[tuple[str, ...]]

    @property
    def weak(self) -> list[str]:
        """The parameters that the data say little or nothing about."""
        return [name for name, verdict in zip(self.names, self.verdicts) if verdict in ("weak", "unidentified")]

    @property
    def table(self) -> "pd.DataFrame":
        """Each parameter's total indices, effect and verdict."""
        import pandas as pd

        shares = {"posterior_total": self.posterior.total, "likelihood_total": self.likelihood.total}
        return pd.DataFrame({"param": self.names, **shares, "effect": self.effect, "verdict": self.verdicts})

    def _title(self) -> str:
        return "Identification"

    def _format(self, number: float) -> str:
        return f"{number:.4f}" if number < 10 else f"{number:.0f}"

    def _notes(self) -> list[str]:
        notes = [f"The data say little or nothing about {', '.join(self.weak)}."] * bool(self.weak)
        notes += [f"{' and '.join(names)} act only in combination." for names in self.confounded]
        if "unclear" in self.verdicts:
            notes.append(
                "Some verdicts are unclear at the emulator's accuracy; estimate the model first to settle them."
            )
        return notes


def identify(
    emulators: list[Surrogate],
    indices: tuple[SobolIndices, SobolIndices],
    heights: Array,
    moments: Moments | None,
    estimation: Estimation | None,
) -> Identification:
    """From emulators of the log likelihood, and the log posterior `heights` at their design. It calls no target."""
    priors, design = emulators[0].priors, emulators[0].design
    X, ranked = design.X[design.valid], np.argsort(-heights[design.valid])
    best = ranked[: max(len(ranked) // 4, 5)]
    errors = [np.mean((each.diagnostics.y - each.diagnostics.held_out)[best] ** 2) for each in emulators]
    likelihood = emulators[int(np.argmin(np.nan_to_num(errors, nan=np.inf)))]
    resolution = 2 * math.sqrt(np.nan_to_num(errors, nan=np.inf).min() / len(best))
    flat = flat_directions(moments, priors, X[best[:3]]) if moments else _proportional_slopes(likelihood, X)

    effects, verdicts = [], []
    for columns in priors.groups.values():
        effect = _effect(likelihood, X[best[:10]], columns)
        sets = [len(members) for members in flat if set(members) & set(columns)]
        if not likelihood.inputs.free[columns].any():
            verdict = "fixed"
        elif sets:
            verdict = "unidentified" if sets == [1] * len(columns) else "only jointly"
        elif estimation is not None:
            verdict = "weak" if all(_stays_at_its_prior(estimation, j) for j in columns) else "identified"
        elif effect + resolution < _WEAK_EFFECT:
            verdict = "weak"
        else:
            verdict = "identified" if effect - resolution > _WEAK_EFFECT else "unclear"
        effects.append(effect)
        verdicts.append(verdict)
    confounded = [tuple(priors.names[j] for j in members) for members in flat if len(members) > 1]
    return Identification(list(priors.groups), *indices, np.array(effects), verdicts, confounded)


def _effect(likelihood: Surrogate, through: Array, columns: list[int]) -> float:
    priors = likelihood.priors
    levels = np.tile(priors.cdf(through).reshape(len(through), 1, -1), (1, 25, 1))
    for k, j in enumerate(columns):
        levels[:, :, j] = (np.arange(25) * (1 + 6 * k) % 25 + 0.5) / 25
    values = likelihood.predict(priors.ppf(levels.reshape(-1, len(priors))))
    return float(np.median(values.reshape(len(through), -1).std(axis=1)))


def _stays_at_its_prior(estimation: Estimation, j: int) -> bool:
    """Whether the posterior, in the prior's normal scores, is much the same as the prior."""
    prior, mode = estimation.priors[estimation.priors.names[j]], estimation.mode[j]
    low, centre, high = prior.to_normal(mode + np.array([-0.1, 0.0, 0.1]) * estimation.mode_stdev[j])
    return bool(abs(centre) < 0.7 and (high - low) / 0.2 > math.sqrt(2 / 3))


def flat_directions(moments: Moments, priors: JointPrior, points: Array) -> list[list[int]]:
    """The sets of parameters along which a model's implied moments stand still at all of `points` (Iskrev 2010)."""
    free = np.flatnonzero(priors.lb < priors.ub)
    steps = 1e-4 * np.diag([np.ptp(prior.ppf([0.16, 0.84])) for prior in priors.values()])[free]
    links = []
    for x in points:
        ends = [(moments(x + step), moments(x - step)) for step in steps]
        changes = [ahead - behind for ahead, behind in ends if ahead is not None and behind is not None]
        if len(changes) < len(free):
            continue
        sizes = np.linalg.norm(changes, axis=1, keepdims=True)
        # A change of the size of rounding is none; the others are compared by direction alone.
        directions = np.where(sizes > 1e-11, changes / np.maximum(sizes, 1e-300), 0.0)
        axes, strengths, _ = np.linalg.svd(np.hstack([directions, np.zeros((len(free), len(free)))]), False)
        null = axes[:, strengths < 1e-6]
        links.append(np.abs(null @ null.T) > 1e-3)
    if not links:
        return []
    linked = np.all(links, axis=0)
    labels = csgraph.connected_components(linked)[1]
    return [free[labels == label].tolist() for label in np.unique(labels[linked.diagonal()])]


def _proportional_slopes(likelihood: Surrogate, X: Array) -> list[list[int]]:
    """Pairs that enter as a sum or a product: their slopes, or those by their logs, keep a ratio and change sign."""
    slopes, pairs = likelihood.gradient(X), []
    strengths = np.median(np.abs(slopes), axis=0) * X.std(axis=0)
    for i, j in itertools.combinations(np.flatnonzero(strengths > _WEAK_EFFECT).tolist(), 2):
        for pair in (slopes[:, [i, j]], (slopes * X)[:, [i, j]]):
            pair = pair / np.median(np.abs(pair), axis=0)
            apart = min(np.median(np.abs(pair @ [1, sign]) / np.abs(pair).sum(axis=1)) for sign in (1, -1))
            if apart < 0.04 and 0.05 < np.mean(pair[:, 0] > 0) < 0.95:
                pairs.append([i, j])
                break
    return pairs
