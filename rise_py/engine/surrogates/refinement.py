"""Adding evaluations to a fitted surrogate where they help most."""

from typing import Any, TypeVar, Unpack

import numpy as np

from rise_py.common.options import accepts_pairs, check_choice, whole_number
from rise_py.common.points import as_rows
from rise_py.common.reports import with_progress
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import PENALTIES, Evaluator, Running, Target, admitted, seed_for
from rise_py.engine.samplers.smc.vectorised import particles
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.inputs import Inputs, likely_to_work, nearest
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
    if not s.refines_point_by_point:
        raise TypeError("each new run of this emulator needs its partners; call its own method, h.refine(f, nadd)")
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
        pool = _around(_high_ground(s, measure, rng), s.inputs, 2 * size, rng)
        pool = pool[np.argsort(-s.predict(pool))[:size]]  # the largest sds are at the lowest points
    else:
        pool = doe(n=size, priors=measure, rng=rng)
    pool = pool[admitted(s.priors, pool)]
    if len(pool) < count:
        pool = np.vstack([pool, doe(n=size, priors=s.priors, rng=rng)])
    # The sd is largest at the edge of where the target works, so keep well inside it.
    for margin in (1.0, 2.0):
        hopeful = likely_to_work(s.inputs(pool), s.inputs, s.design, margin)
        pool = pool[hopeful] if hopeful.sum() >= count else pool
    return pool[_choose(s, pool, count)]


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
    """Points where exp(prediction) is large, or may be."""

    def height(X: Array) -> Array:
        return np.where(admitted(s.priors, X), np.minimum(s.predict(X), np.nanmax(s.design.y)), -1e300)

    def most_power(X: Array) -> float:
        # An emulator that is unsure by many log units cannot place the mode more finely than that.
        return 1 / max(1.0, float(np.median(s.predict(X[:100], return_std=True)[1])))

    return particles(height, measure, rng, rough=most_power).X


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
