"""The standard ways to emulate nested simulators, and their contest with the hierarchy on held-out runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rise_py.common.options import accepts_pairs, check_option_names, whole_number
from rise_py.common.reports import Report, warn
from rise_py.common.types import Array, Indices, Seed
from rise_py.engine.evaluation import PENALTIES, Design, Running, evaluate
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.gaussian.posterior import Posterior
from rise_py.engine.surrogates.gaussian.training import Form
from rise_py.engine.surrogates.nested.emulator import hierarchical
from rise_py.engine.surrogates.nested.runs import match, near_off
from rise_py.engine.surrogates.nested.structure import Structure

if TYPE_CHECKING:
    import pandas as pd

OURS = "hierarchical"
_CHUNK = 250


class Score(NamedTuple):
    """An emulator's error on held-out runs."""

    rmse: float
    coverage: float  # of the mean +/- 1.96 sd


@dataclass(frozen=True, eq=False, repr=False)
class Contest(Report):
    """`scores[task][emulator]`, on `counts[task]` runs of the `held_out` design."""

    scores: dict[str, dict[str, Score]]
    counts: dict[str, int]
    held_out: Design

    def best_rival(self, task: str) -> str:
        """The standard emulator with the smallest error in `task`."""
        scores = self.scores[task]
        return min((name for name in scores if name != OURS), key=lambda name: scores[name].rmse)

    @property
    def losses(self) -> dict[str, str]:
        """The tasks in which a standard emulator has the smaller error, and the best such emulator."""
        rivals = {task: self.best_rival(task) for task in self.scores}
        return {t: name for t, name in rivals.items() if self.scores[t][name].rmse < self.scores[t][OURS].rmse}

    @property
    def table(self) -> "pd.DataFrame":
        """The scores, a row for each task and emulator."""
        import pandas as pd

        rows = [[t, self.counts[t], name, *score] for t in self.scores for name, score in self.scores[t].items()]
        return pd.DataFrame(rows, columns=["task", "runs", "emulator", "rmse", "coverage"])

    def _title(self) -> str:
        return "Errors on held-out runs, and the share of them inside 95% intervals"

    def _format(self, number: float) -> str:
        return f"{number:.3g}"

    def _notes(self) -> list[str]:
        return [
            f"The hierarchy loses on {task!r}: its error is {self.scores[task][OURS].rmse:.3g}, "
            f"against {self.scores[task][rival].rmse:.3g} for {rival!r}."
            for task, rival in self.losses.items()
        ] or ["No standard emulator beats the hierarchy in any task."]

    def plot(self) -> Any:
        """The errors, a panel for each task. Returns the matplotlib figure."""
        from rise_py.plots.nested import plot_contest

        return plot_contest({t: {name: s.rmse for name, s in scores.items()} for t, scores in self.scores.items()})


@accepts_pairs
def held_out_runs(
    h: hierarchical, given: Any, y: Any, *, points: int = 50, penalty: Any = PENALTIES, rng: Seed = 0, **running: Any
) -> Design:
    check_option_names("compare", running, [*Running.__annotations__, "progress", "points", "penalty", "rng"])
    if callable(given):
        generator = np.random.default_rng(rng).spawn(1)[0]  # the design may have had the same seed
        X = doe(n=whole_number("points", points, 1), priors=h.priors, rng=generator)
        X = np.vstack([h.structure.only((), X), X, near_off(h.structure, X, generator)])
        return evaluate(given, X, h.priors, penalty=penalty, **running)
    runs = Design.given(given, y, h.priors, penalty)
    runs.check_held_out(h.design)
    return runs


def _pairs(structure: Structure, X: Array, T: Array) -> tuple[Indices, Indices]:
    """The runs of the extension that have a partner with every switch off, and those partners."""
    is_off = structure.has_only((), X)
    on, off = np.flatnonzero(~is_off), np.flatnonzero(is_off)
    places = match(structure, (), T, on, off)
    return on[places >= 0], off[places[places >= 0]]


class _Rivals:
    """Gaussian processes with the hierarchy's own settings and coordinates, fitted to its runs."""

    def __init__(self, h: hierarchical, form: Form) -> None:
        self.h = h
        X, y = h.design.X[h.design.valid], h.design.y[h.design.valid]
        idle, is_on = h.structure.idle(X), ~h.structure.has_only((), X)
        # An idle input that the user left at one value would mislead a GP, so it gets values that fill its range.
        unspread = [len(np.unique(values[rows])) < rows.sum() / 2 for values, rows in zip(X.T, idle.T)]
        X = np.where(idle & unspread, doe(n=len(X), priors=h.priors, rng=0), X)
        T = h.inputs(X)
        on, off = _pairs(h.structure, X, T)
        self.of_all = Posterior.fitted(T, y, form)
        self.of_extension = Posterior.fitted(T[is_on], y[is_on], form)
        self.of_differences = Posterior.fitted(T[on], y[on] - y[off], form)

    def predict(self, task: str, X: Array) -> Iterator[tuple[str, Array, Array]]:
        """The name, mean and sd of each emulator that can take on the task."""
        h = self.h
        T, at_off = h.inputs(X), h.inputs(h.structure.only((), X))
        mean, sd = h.only(task).predict(X, return_std=True)
        yield OURS, mean, sd
        for name, one in (("gp of all runs", self.of_all), ("gp of extended runs", self.of_extension)):
            yield name, *(_change(one, T, at_off) if task == "difference" else one.mean_and_sd(T))
        if task == "difference":
            # The two errors' correlation is unknown, so the sd is Cauchy and Schwarz's upper bound.
            mean, sd = h.base(X, return_std=True)
            extended, extended_sd = self.of_extension.mean_and_sd(T)
            yield "separate gps", extended - mean, extended_sd + sd
            yield "gp of differences", *self.of_differences.mean_and_sd(T)


def _change(one: Posterior, T: Array, at_off: Array) -> tuple[Array, Array]:
    """The mean and sd of one process at `T` less itself `at_off`."""
    variances = []
    for start in range(0, len(T), _CHUNK):
        V = one.covariance(np.vstack([T[start : start + _CHUNK], at_off[start : start + _CHUNK]]))
        n = len(V) // 2
        variances.append(V.diagonal()[:n] + V.diagonal()[n:] - 2 * V.diagonal(n))
    return one.mean(T) - one.mean(at_off), np.sqrt(np.maximum(np.concatenate(variances), 0))


def contest(h: hierarchical, form: Form, held_out: Design) -> Contest:
    if held_out.failures:
        warn(f"{held_out.failures}. They are left out of the scores")
    structure, X, y = h.structure, held_out.X[held_out.valid], held_out.y[held_out.valid]
    is_off, is_near = structure.has_only((), X), structure.is_near(X)
    on, off = _pairs(structure, X, h.inputs(X))
    near = is_near[on]
    cases = {
        "base": ("base", X[is_off], y[is_off]),
        "extension": ("extension", X[~is_off & ~is_near], y[~is_off & ~is_near]),
        "difference": ("difference", X[on[~near]], (y[on] - y[off])[~near]),
        "difference near off": ("difference", X[on[near]], (y[on] - y[off])[near]),
    }
    rivals = _Rivals(h, form)
    scores = {
        label: {
            name: Score(math.sqrt(np.mean((truth - mean) ** 2)), float(np.mean(np.abs(truth - mean) <= 1.96 * sd)))
            for name, mean, sd in rivals.predict(task, points)
        }
        for label, (task, points, truth) in cases.items()
        if len(truth)
    }
    return Contest(scores, {label: len(cases[label][2]) for label in scores}, held_out)
