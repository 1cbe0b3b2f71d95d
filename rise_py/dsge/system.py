"""A specification as machine code: the steady state's steps, and the derivatives in first-order form."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import symengine as se

from rise_py.common.symbolic import CompiledFunction, Expr
from rise_py.common.types import Indices
from rise_py.dsge.specification import STEADY, Specification, at_rest, dated, name_and_date, parameter

# A variable of the first-order form: (name, k) is that variable or shock k periods from now.
Slot = tuple[str, int]


class System:
    """Every compiled function reads one vector of *values*: the parameters, then the steady state.

    `linearisation` returns, end to end: the nonzero derivatives and the units, as `solve_first_order` takes
    them; from `moments_start`, the moments, as `log_likelihood` takes them; and last the steady state's misfit.
    """

    def __init__(self, spec: Specification) -> None:
        self.spec = spec
        self._levels = [dated(name, STEADY) for name in spec.variables]
        self._inputs = [*map(parameter, spec.parameters), *self._levels]
        self.default_levels = [float(name in spec.log_variables) for name in spec.variables]
        self._shocks = {name: i for i, name in enumerate(spec.shocks)}
        self._statics = [at_rest(equation.residual, self._shocks) for equation in spec.equations]

        stepped = self._run_steps()
        self.steady_state_steps = CompiledFunction(self._inputs, stepped)
        self.overwritten = [name for name, value in zip(spec.parameters, stepped) if value != parameter(name)]

        derivatives = self._first_order_form()
        units = [*(self._unit(name) for name, _ in self.slots), 1.0]
        moments = self._moments()
        self.moments_start = len(derivatives) + len(units)
        self.linearisation = CompiledFunction(self._inputs, [*derivatives, *units, *moments, self._misfit()])

        after_steps = dict(zip(self._inputs, stepped))
        used = _symbols([*derivatives, *moments, *self._statics, *self._levels])
        self.needed = {name_and_date(s)[0] for s in _symbols(after_steps[s] for s in used)} & set(spec.parameters)

    def _run_steps(self) -> list[Expr]:
        current: dict[Expr, Expr] = {}
        for target, formula in self.spec.steady_state_steps:
            formula = se.sympify(formula)
            current[target] = formula.xreplace({s: current[s] for s in formula.free_symbols if s in current})
        return [current.get(symbol, symbol) for symbol in self._inputs]

    def _first_order_form(self) -> list[Expr]:
        """Differentiate, and replace long leads and lags by chains of extra variables.

        At first order expectations pass through the equations, so the chains can be added to the derivatives.
        """
        spec = self.spec
        index: dict[Slot, int] = {(name, 0): i for i, name in enumerate(spec.variables)}
        rows: list[dict[tuple[int, int], Expr]] = [{} for _ in spec.equations]
        impacts: dict[tuple[int, int], Expr] = {}

        def place(name: str, date: int) -> tuple[int, int]:
            """(variable, -1, 0 or 1) for `name` at `date`, adding the links that this needs."""
            step = (date > 0) - (date < 0)
            if name in self._shocks and (name, 0) not in index:
                index[name, 0] = len(rows)
                impacts[len(rows), self._shocks[name]] = -1.0
                rows.append({(len(rows), 0): 1.0})
            for k in range(step, date, step or 1):
                if (name, k) not in index:
                    index[name, k] = len(rows)
                    rows.append({(len(rows), 0): 1.0, (index[name, k - step], step): -1.0})
            return index[name, date - step], step

        for i, equation in enumerate(spec.equations):
            for symbol in sorted(equation.residual.free_symbols, key=str):
                name, date = name_and_date(symbol)
                if not isinstance(date, int) or (name in self._shocks and date > 0):
                    continue  # a future shock has expectation 0
                slope = at_rest(equation.residual.diff(symbol), self._shocks)
                if name in self._shocks and date == 0:
                    impacts[i, self._shocks[name]] = slope
                else:
                    rows[i][place(name, date)] = slope * dated(name, STEADY) if name in spec.log_variables else slope

        self.slots = list(index)
        n = len(rows)
        self.lagged, self.led = (
            np.array(sorted({j for row in rows for j, date in row if date == step}), dtype=np.int64) for step in (-1, 1)
        )
        places = [*((j, 0) for j in range(n)), *((j, -1) for j in self.lagged), *((j, 1) for j in self.led)]
        column = {key: c for c, key in enumerate(places)}
        cells = {(i, column[key], key[0]): slope for i, row in enumerate(rows) for key, slope in row.items()}
        cells |= {(i, len(places) + k, n): slope for (i, k), slope in impacts.items()}
        self.entries: Indices = np.array(sorted(cells), dtype=np.int64)
        return [cells[key] for key in sorted(cells)]

    def _unit(self, name: str) -> Expr:
        """The solver measures a level relative to its steady state, so that the model's units do not matter."""
        if name in self._shocks or name in self.spec.log_variables:
            return 1.0
        size = se.Abs(dated(name, STEADY))
        return se.Piecewise((size, size > 1e-9), (1.0, True))

    def _moments(self) -> list[Expr]:
        spec = self.spec
        levels = ((name, dated(name, STEADY)) for name in spec.observables)
        return [
            *(se.log(level) if name in spec.log_variables else level for name, level in levels),
            *_symmetric(spec.shock_covariances, spec.shocks),
            *_symmetric(spec.error_covariances, spec.observables),
        ]

    @cached_property
    def _scales(self) -> list[Expr]:
        """The size of each static equation's terms, against which its residual is judged."""
        return [1 + se.Add(*map(se.Abs, se.Add.make_args(static))) for static in self._statics]

    def _misfit(self) -> Expr:
        """The sum of squared relative residuals; NaN if a log variable is not positive."""
        logged = (dated(name, STEADY) for name in sorted(self.spec.log_variables))
        return se.Add(
            *((static / scale) ** 2 for static, scale in zip(self._statics, self._scales)),
            *(se.Piecewise((0.0, level > 0), (math.nan, True)) for level in logged),
        )

    @cached_property
    def static_equations(self) -> tuple[CompiledFunction, Indices]:
        """values -> residuals, their scales and the nonzero derivatives; and the derivatives' flat positions."""
        n = len(self._levels)
        column = {level: j for j, level in enumerate(self._levels)}
        slopes = {
            i * n + column[symbol]: static.diff(symbol)
            for i, static in enumerate(self._statics)
            for symbol in static.free_symbols
            if symbol in column
        }
        function = CompiledFunction(self._inputs, [*self._statics, *self._scales, *slopes.values()])
        return function, np.array(list(slopes), dtype=np.int64)

    @cached_property
    def definitions(self) -> CompiledFunction:
        formulas = self.spec.definitions.values()
        return CompiledFunction(self._inputs, [at_rest(formula, self._shocks) for formula in formulas])


def _symbols(expressions: Iterable[Expr]) -> set[Expr]:
    return set().union(*(se.sympify(expression).free_symbols for expression in expressions))


def _symmetric(pairs: dict[tuple[str, str], Expr], names: Sequence[str]) -> list[Expr]:
    return [pairs.get((a, b), pairs.get((b, a), 0.0)) for a in names for b in names]
