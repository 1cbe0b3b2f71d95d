"""Adding evaluations to a fitted surrogate where they help most."""

import math
from typing import Any, TypeVar, Unpack

import numpy as np
from scipy import special

from rise_py.common.options import accepts_pairs, check_choice, whole_number
from rise_py.common.points import as_rows
from rise_py.common.reports import with_progress
from rise_py.common.types import Array, Mask, Seed
from rise_py.engine.evaluation import PENALTIES, Design, Evaluator, Running, Target, seed_for
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.inputs import Inputs, nearest
from rise_py.priors import JointPrior, as_prior

S = TypeVar("S", bound=Surrogate)

_POOL = 1000


@accepts_pairs
def refine(
    s: S,
    f: Target,
    nadd: int,
    *,
    priors: Any = None,
    focus: Any = "prior",
    rounds: int | None = None,
    target_q2: float | None = None,
    penalty: Any = PENALTIES,
    progress: bool = True,
    rng: Seed = None,
    **running: Unpack[Running],
) -> S:
    """`s` refitted after up to `nadd` evaluations of `f`, in `rounds`, stopping once Q2 reaches `target_q2`.

    `focus` is where the new points go: "prior" (that of `s`, or `priors`), "posterior" (where the emulated log
    density is high), or around a chain's draws, given as a matrix.
    """
    nadd = whole_number("nadd", nadd)
    rounds = min(nadd, 5 if rounds is None else whole_number("rounds", rounds, 1))
    if target_q2 is not None and not 0 < target_q2 <= 1:
        raise ValueError(f"target_q2 must be above 0 and at most 1; got {target_q2!r}")
    if isinstance(focus, str):
        check_choice("focus", focus, ["prior", "posterior"] if s.design.y.ndim == 1 else ["prior"])
    else:
        focus = _as_draws(focus, s.names)
    s.check_size(s.diagnostics.N + nadd)
    measure = s.priors if priors is None else as_prior(s.priors.lb, s.priors.ub, priors, s.names)
    generator = np.random.default_rng(seed_for(running.get("store"), rng))

    with Evaluator(f, s.priors, penalty=penalty, curves=s.design.y.ndim == 2, earlier=s.design, **running) as run:
        for k in with_progress(range(rounds), "refining", progress):
            if target_q2 is not None and target_q2 <= s.diagnostics.Q2:
                break
            chosen = _next_round(s, (nadd + k) // rounds, focus, measure, generator)
            s = s.fit_quietly(s.design.extended(run(chosen, progress)))
    return s.with_warnings()


def _next_round(s: Surrogate, count: int, focus: Any, measure: JointPrior, rng: np.random.Generator) -> Array:
    size = max(_POOL, 3 * count)
    if not isinstance(focus, str):
        pool = _around(focus, s.inputs, size, rng)
    elif focus == "posterior":
        pool = _around(_high_ground(s, measure, rng), s.inputs, size, rng)
    else:
        pool = doe(n=size, priors=measure, rng=rng)
    # The sd is largest at the edge of where the target works, so keep well inside it.
    hopeful = likely_to_work(s.inputs(pool), s.inputs, s.design, margin=2.0)
    pool = pool[hopeful] if hopeful.sum() >= count else pool
    return pool[_choose(s, pool, count)]


def likely_to_work(T: Array, inputs: Inputs, design: Design, margin: float = 1.0) -> Mask:
    """Whether each row of coordinates is `margin` times as far from any failure as from some success."""
    if not design.failures:
        return np.ones(len(T), dtype=bool)
    evaluated = inputs(design.X)
    return nearest(T, evaluated[~design.valid])[1] > margin * nearest(T, evaluated[design.valid])[1]


def _as_draws(focus: Any, names: list[str]) -> Array:
    draws = as_rows(focus, names)
    if len(np.unique(draws, axis=0)) < 2 or not np.isfinite(draws).all():
        raise ValueError("focus must be 'prior', 'posterior' or a matrix of at least two different, finite draws")
    return draws


def _around(draws: Array, inputs: Inputs, size: int, rng: np.random.Generator) -> Array:
    """Draws moved by a part of the difference of two others, which widens their cloud and keeps its shape."""
    first, second, third = inputs(draws)[rng.integers(len(draws), size=(3, size))]
    return inputs.points(first + rng.uniform(0.2, 0.7, (size, 1)) * (second - third))


def _high_ground(s: Surrogate, measure: JointPrior, rng: np.random.Generator) -> Array:
    """Points where exp(prediction) is large, or may be, by tempered resampling on the surrogate."""
    X = measure.sample(_POOL, rng)
    best = s.design.X[np.nanargmax(s.design.y)]
    X[0] = best
    heights, reached = s.predict(X), 0.0
    ceiling = np.nanmax(s.design.y)
    for _ in range(40):
        # An emulator that is unsure by many log units cannot place the mode more finely than that.
        goal = 1 / max(1.0, float(np.median(s.predict(X[:100], return_std=True)[1])))
        if reached >= goal:
            break
        step = min(goal - reached, 1 / (np.quantile(heights, 0.9) - np.quantile(heights, 0.4) + 1e-300))
        rows = rng.choice(len(X), len(X), p=special.softmax(step * np.minimum(heights, ceiling + np.ptp(heights))))
        X, heights, reached = X[rows], heights[rows], reached + step
        for _ in range(5):
            T = s.inputs(X)
            proposals = s.inputs.points(T + (rng.permutation(T) - rng.permutation(T)) / math.sqrt(T.shape[1]))
            proposed = s.predict(proposals)
            # The prior keeps the cloud where the emulator was trained; its pull fades as the target takes over.
            pull = (1 - reached) * (np.sum(T**2, axis=1) - np.sum(s.inputs(proposals) ** 2, axis=1)) / 2
            moves = np.log(rng.random(len(X))) < reached * (proposed - heights) + pull
            X[moves], heights[moves] = proposals[moves], proposed[moves]
    return X


def _choose(s: Surrogate, pool: Array, count: int) -> list[int]:
    """Rows of `pool`, each chosen as if the earlier ones had been evaluated, so that they do not clump."""
    covariance = s.error_covariance(pool)
    T = s.inputs(pool)
    scale = T.std(axis=0) + 1e-300
    distances = nearest(T / scale, s.inputs(s.design.X) / scale)[1]
    chosen: list[int] = []
    floor = 0.0 if covariance is None else 1e-9 * covariance.diagonal().max()
    for _ in range(count):
        if covariance is not None and (variances := covariance.diagonal() * (distances > 0)).max() > floor:
            row = int(variances.argmax())
            covariance -= np.outer(covariance[row], covariance[row] / variances[row])
        else:
            row = int(distances.argmax())
        chosen.append(row)
        distances = np.minimum(distances, np.linalg.norm((T - T[row]) / scale, axis=1))
    return chosen
