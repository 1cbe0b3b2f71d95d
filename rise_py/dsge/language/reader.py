"""What the two languages share: declarations, equations, the steady-state block and the final checks."""

import math
from typing import Literal

import symengine as se
from lark import Token

from rise_py.common.options import suggest
from rise_py.common.symbolic import Expr
from rise_py.dsge.language.expressions import Scope
from rise_py.dsge.language.source import Source
from rise_py.dsge.language.syntax import Node, position
from rise_py.dsge.specification import (
    STEADY,
    Date,
    Equation,
    ModelFileError,
    Specification,
    at_rest,
    dated,
    name_and_date,
    parameter,
)

Kind = Literal["variable", "shock", "parameter", "definition"]


class Reader:
    matlab_rules: bool

    def __init__(self, source: Source) -> None:
        self.source = source
        self.spec = Specification(source.name)
        self.kinds: dict[str, Kind] = {}
        self._declared_at: dict[str, int] = {}
        self.model_scope = Scope(source, self._in_model, lambda: list(self.kinds), self.matlab_rules)

    def declare(self, token: Token, kind: Kind) -> None:
        name = str(token)
        if self.kinds.get(name) == kind != "definition":
            return  # both languages allow a repeat
        if name in self.kinds:
            raise self.source.error(position(token), f"{name!r} is already a {self.kinds[name]}; rename one")
        self.kinds[name] = kind
        self._declared_at[name] = position(token)
        if kind == "parameter":
            self.spec.parameters[name] = math.nan
        elif kind != "definition":
            (self.spec.variables if kind == "variable" else self.spec.shocks).append(name)

    def require(self, token: Token, *kinds: Kind) -> str:
        """The name of `token`, which must be declared as one of `kinds`."""
        name = str(token)
        if self.kinds.get(name) not in kinds:
            hint = suggest(name, [other for other, kind in self.kinds.items() if kind in kinds])
            raise self.source.error(position(token), f"{name!r} is not a declared {' or '.join(kinds)}; {hint}")
        return name

    def observe(self, token: Token) -> None:
        if self.kinds.get(token) == "shock":
            raise self.source.unsupported(position(token), f"an observed exogenous variable ({token})")
        if self.require(token, "variable") in self.spec.observables:
            raise self.source.error(position(token), f"{str(token)!r} is listed twice as an observable")
        self.spec.observables.append(str(token))

    def _in_model(self, name: str, date: Date | None) -> Expr | None:
        kind = self.kinds.get(name)
        if kind in ("variable", "shock"):
            return dated(name, 0 if date is None else date)
        if kind == "definition" and date is not None:
            raise ValueError(f"the definition {name!r} takes no lead or lag; for a product, write *")
        if kind == "definition":
            return self.spec.definitions[name]
        return parameter(name) if kind else None  # a constant parameter is the same at every date

    def add_model_statement(self, node: Node, tag: str = "") -> None:
        if node.data == "definition":
            name, formula = node.children
            value = self.model_scope.expression(formula)
            self.declare(name, "definition")
            self.spec.definitions[str(name)] = value
            return
        parts = list(node.children)
        if isinstance(parts[0], Token):
            tag = parts.pop(0)[1:-1]
        left, right = [*map(self.model_scope.expression, parts), se.Integer(0)][:2]
        label = f"equation {len(self.spec.equations) + 1}" + (f" {tag!r}" if tag else "")
        where = self.source.locate(position(parts[0]))
        if not any(isinstance(name_and_date(symbol)[1], int) for symbol in (left - right).free_symbols):
            raise ModelFileError(f"{where}: this equation has no variable in it")
        self.spec.equations.append(Equation(left - right, f"{label} ({where})"))

    def add_steady_state(self, assignments: list[Node]) -> None:
        temporaries: set[str] = set()

        def lookup(name: str, date: Date | None) -> Expr | None:
            if name in temporaries:
                return dated(name, STEADY)
            meaning = self._in_model(name, date)
            return None if meaning is None else at_rest(meaning, self.spec.shocks)

        scope = Scope(self.source, lookup, lambda: [*self.kinds, *temporaries], self.matlab_rules)
        for target, formula in (assignment.children for assignment in assignments):
            value, kind = scope.expression(formula), self.kinds.get(target)
            if kind == "shock":
                self.check_shock_at_zero(target, value)
                continue
            if kind in (None, "definition"):
                temporaries.add(str(target))
            symbol = parameter(target) if kind == "parameter" else dated(target, STEADY)
            self.spec.steady_state_steps.append((symbol, value))

    def check_shock_at_zero(self, shock: Token, value: Expr) -> None:
        if not se.sympify(value).is_zero:
            raise self.source.unsupported(
                position(shock), f"a shock with a nonzero steady state ({shock})", "make its mean a parameter"
            )

    def add_measurement_errors(self) -> None:
        """Parameters named stderr_<observable> and corr_<observable>_<observable> describe them."""
        spec = self.spec
        with_error = [name for name in spec.observables if f"stderr_{name}" in spec.parameters]
        for name in with_error:
            spec.error_covariances[name, name] = parameter(f"stderr_{name}") ** 2
        for first in spec.observables:
            for second in spec.observables:
                correlation = f"corr_{first}_{second}"
                if correlation not in spec.parameters:
                    continue
                if first not in with_error or second not in with_error:
                    raise self.source.error(
                        self._declared_at[correlation],
                        f"{correlation} needs the parameters stderr_{first} and stderr_{second}",
                    )
                sizes = parameter(f"stderr_{first}") * parameter(f"stderr_{second}")
                spec.error_covariances[first, second] = parameter(correlation) * sizes

    def finish(self) -> Specification:
        spec = self.spec
        if not spec.equations:
            raise ModelFileError(f"{spec.source}: the file has no model block with equations")
        used = {name_and_date(symbol)[0] for eq in spec.equations for symbol in eq.residual.free_symbols}
        for name in spec.variables:
            if name not in used:
                raise self.source.error(self._declared_at[name], f"the variable {name!r} is in no equation")
        if len(spec.equations) != len(spec.variables):
            raise ModelFileError(
                f"{spec.source}: the model has {len(spec.equations)} equations for "
                f"{len(spec.variables)} variables; it needs one for each"
            )
        return spec
