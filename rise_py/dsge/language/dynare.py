"""Dynare's model language. Statements take effect in order, up to the first `estimation`."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from lark import Token

from rise_py.common.symbolic import Expr
from rise_py.dsge.language.dynare_estimated import Estimated, estimated_priors, field_values
from rise_py.dsge.language.dynare_options import estimation_options, option_texts
from rise_py.dsge.language.expressions import Scope
from rise_py.dsge.language.macros import DynareMacros
from rise_py.dsge.language.reader import Kind, Reader
from rise_py.dsge.language.source import Source
from rise_py.dsge.language.syntax import Node, parse, position
from rise_py.dsge.specification import STEADY, Date, ModelFileError, Specification, dated, parameter, redate

_QUOTED = r"""'[^'\n]*'|"[^"\n]*"|\$[^$\n]*\$"""
_COMMENTS = re.compile(rf"(?P<keep>{_QUOTED})|/\*(?s:.*?)\*/|(?P<unclosed>/\*)|(?:%|//).*")
_STATEMENT = re.compile(rf"""(?:[^;'"$]++|{_QUOTED}|['"$])*+""")
_FIRST_WORD = re.compile(r"[\s;]*(\w+|\S)?")
_MACRO = re.compile(r"@#\s*\w*|@\{")
_EQUALS = re.compile(r"\s*=(?!=)")

_DECLARATIONS: dict[str, Kind] = {"var": "variable", "varexo": "shock", "parameters": "parameter"}
# Commands that only print, plot or check, and MATLAB's, which end with their line.
_REPORTS = re.compile(
    r"check|resid|model_diagnostics|model_info|model_local_variable|write_latex_\w+|collect_latex_files"
    r"|identification|dynare_sensitivity|shock_decomposition|calib_smoother|forecast|rplot|set_dynare_seed"
)
_MATLAB_REPORTS = ("close", "clc", "disp", "fprintf", "figure", "warning", "format", "tic", "toc")
_MODEL_OPTIONS = (
    "linear",
    "use_dll",
    "block",
    "bytecode",
    "cutoff",
    "mfs",
    "no_static",
    "parallel_local_files",
)
_FEATURES = {
    **dict.fromkeys(("planner_objective", "ramsey_model", "ramsey_policy", "discretionary_policy"), "optimal policy"),
    "occbin_constraints": "an occasionally binding constraint",
    "varexo_det": "a deterministic exogenous variable",
    "observation_trends": "a trend in the observables",
}

Span = tuple[int, int]


def read_dynare(sources: Any, flags: Any) -> Specification:
    return _DynareReader(DynareMacros(flags).expand(sources).blanked(_COMMENTS)).read()


class _DynareReader(Reader):
    matlab_rules = False

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._cursor = 0
        self._constants: dict[str, float] = {}  # MATLAB variables, and the guesses of initval
        self._origins: dict[str, set[str]] = {}  # the parameters that each value was computed from
        self._used: set[str] = set()
        self._numbers = Scope(source, self._value_of, lambda: [*self.kinds, *self._constants], False)
        self._predetermined: set[str] = set()
        self._correlated: dict[tuple[str, str], str] = {}
        self._covariances: dict[tuple[str, str], float] = {}
        self._estimated: dict[str, Estimated] = {}
        self._use_calibration = False
        self._loglinear = False

    def read(self) -> Specification:
        text = self.source.text
        estimates = re.search(r"(^|;)\s*estimation\b", text, re.MULTILINE)
        last = "estimation" if estimates or re.search(r"\bestimated_params\b", text) else "stoch_simul"
        if macro := _MACRO.search(text, 0, estimates.end() if estimates else len(text)):
            raise self.source.unsupported(
                macro.start(),
                f"the macro language ({macro[0]!r})",
                "expand it with Dynare's savemacro option",
            )
        for word, span in self._statements():
            self._take(word, span)
            if word.lower() == last:
                break
        self._collect_covariances()
        spec = self.spec
        spec.priors = estimated_priors(self.source, self._estimated, spec.parameters, self._use_calibration)
        if self._loglinear:
            spec.log_variables = set(spec.variables)
        if not spec.steady_state_is_final:
            guesses = (name for name in spec.variables if name in self._constants)
            spec.steady_state_steps = [(dated(name, STEADY), self._constants[name]) for name in guesses]
        for name, origins in self._origins.items():
            for origin in origins - {name}:
                spec.frozen_dependents.setdefault(origin, []).append(name)
        spec.equations = [eq._replace(residual=redate(eq.residual, self._retime)) for eq in spec.equations]
        return self.finish()

    def _retime(self, name: str, date: int) -> int:
        return date - (name in self._predetermined)

    def _statements(self) -> Iterator[tuple[str, Span]]:
        """Each statement's first word and extent. Loops over this share one cursor."""
        text = self.source.text
        while (head := _FIRST_WORD.match(text, self._cursor)) and head[1]:
            if head[1] in _MATLAB_REPORTS and head[1] not in self.kinds:
                statement = _STATEMENT.match(text, head.start(1), (text + "\n").index("\n", head.end()))
            else:
                statement = _STATEMENT.match(text, head.start(1))
            assert statement is not None
            self._cursor = statement.end()
            yield head[1], statement.span()

    def _block(self, name: str, head: int, rule: str) -> Iterator[Node]:
        for word, (start, end) in self._statements():
            if word.lower() == "end":
                if self.source.text[start:end].strip() != word:
                    raise self.source.error(start, "a semicolon is missing after 'end'")
                return
            if rule == "shock_statement" and word in ("periods", "values"):
                raise self.source.unsupported(start, f"a deterministic shock ({word!r})")
            yield parse(self.source, start, end, rule)
        raise self.source.error(head, f"the {name} block has no 'end;'")

    def _take(self, word: str, span: Span) -> None:
        keyword = word.lower()
        commands: dict[str, Callable[[int, dict[str, tuple[str, int]], list[Token]], None]] = {
            "varobs": self._varobs,
            "predetermined_variables": self._predetermined_variables,
            "model": self._model,
            "steady_state_model": self._steady_state_model,
            "initval": self._initval,
            "shocks": self._shocks,
            "estimated_params": self._estimated_params,
            "estimated_params_init": self._estimated_params_init,
            "estimated_params_bounds": self._estimated_params_bounds,
            "steady": self._steady,
            "stoch_simul": self._stoch_simul,
            "estimation": self._estimation,
        }
        if _EQUALS.match(self.source.text, span[0] + len(word)):
            self._assign(parse(self.source, *span, "assignment"), "parameter")
        elif keyword in _DECLARATIONS:
            self._declare(parse(self.source, *span, "declaration"), _DECLARATIONS[keyword])
        elif keyword in commands:
            _, *rest = parse(self.source, *span, "command").children
            options = rest.pop(0) if rest and not isinstance(rest[0], Token) else None
            if rest and keyword not in ("varobs", "predetermined_variables", "stoch_simul", "estimation"):
                raise self.source.error(span[0], f"a semicolon is missing after {word!r}")
            commands[keyword](span[0], option_texts(options), rest)
        elif keyword in _FEATURES:
            raise self.source.unsupported(span[0], f"{_FEATURES[keyword]} ({word!r})")
        elif not _REPORTS.fullmatch(keyword) and word not in _MATLAB_REPORTS:
            raise self.source.unsupported(
                span[0], f"the statement {word!r}", "remove it if it does not change the model"
            )

    def _check_options(self, of: str, options: dict[str, tuple[str, int]], allowed: tuple[str, ...] = ()) -> None:
        for name, (_, where) in options.items():
            if name not in allowed:
                raise self.source.unsupported(where, f"the option {name!r} of {of}")

    def _declare(self, node: Node, kind: Kind) -> None:
        keyword, *entries = node.children
        options = option_texts(entries.pop(0)) if entries[0].data == "options" else {}
        self._check_options(keyword, options)
        for name, *labels in (entry.children for entry in entries):
            if name in (*_DECLARATIONS, "model", "varobs"):
                raise self.source.error(position(name), f"a semicolon is missing before {str(name)!r}")
            self.declare(name, kind)
            attributes = option_texts(labels[-1]) if labels and not isinstance(labels[-1], Token) else {}
            if "long_name" in attributes:
                self.spec.descriptions[str(name)] = attributes["long_name"][0]

    def _value_of(self, name: str, date: Date | None) -> float | None:
        value = self.spec.parameters.get(name, self._constants.get(name))
        if value is None and name in self.kinds:
            return 0.0  # a variable or shock that initval has not set
        if value is not None and math.isnan(value):
            raise ValueError(f"{name!r} has no value yet; assign it above this line")
        self._used |= self._origins.get(name, set()) | ({name} & self.spec.parameters.keys())
        return value

    def _evaluate(self, formula: Node, target: str) -> float:
        self._used = set()
        value = self._numbers.number(formula)
        self._origins[target] = self._used
        return value

    def _assign(self, node: Node, *kinds: Kind) -> None:
        target, formula = node.children
        name = self.require(target, *kinds) if target in self.kinds or "variable" in kinds else str(target)
        value = self._evaluate(formula, name)
        if self.kinds.get(name) == "shock":
            self.check_shock_at_zero(target, value)
        (self.spec.parameters if name in self.spec.parameters else self._constants)[name] = value

    def _varobs(self, head: int, options: Any, names: list[Token]) -> None:
        for name in names:
            self.observe(name)

    def _predetermined_variables(self, head: int, options: Any, names: list[Token]) -> None:
        self._predetermined.update(self.require(name, "variable") for name in names)

    def _model(self, head: int, options: Any, names: list[Token]) -> None:
        self._check_options("model", options, _MODEL_OPTIONS)
        for *tagged, statement in (node.children for node in self._block("model", head, "model_statement")):
            tags = option_texts(tagged[0] if tagged else None)
            for tag in tags.keys() & {"static", "dynamic", "mcp", "bind", "relax"}:
                raise self.source.unsupported(tags[tag][1], f"the equation tag {tag!r}")
            if statement.data == "definition":
                self.define(*statement.children)
            else:
                self.spec.equations.append(self.equation(statement, tags["name"][0] if "name" in tags else ""))

    def _steady_state_model(self, head: int, options: Any, names: list[Token]) -> None:
        self._check_options("steady_state_model", options)
        self.add_steady_state(list(self._block("steady_state_model", head, "assignment")))
        self.spec.steady_state_is_final = True

    def _initval(self, head: int, options: Any, names: list[Token]) -> None:
        self._check_options("initval", options, ("all_values_required",))
        for assignment in self._block("initval", head, "assignment"):
            self._assign(assignment, "variable", "shock")

    def _steady(self, head: int, options: Any, names: list[Token]) -> None:
        if "nocheck" in options:
            self.spec.options["sstate_imposed"] = True

    def _stoch_simul(self, head: int, options: Any, names: list[Token]) -> None:
        # Dynare's options stay in force for later commands, so this one reaches a later estimation.
        self._loglinear |= "loglinear" in options
        if options.get("order", ("1",))[0] != "1":
            raise self.source.unsupported(options["order"][1], "a solution of order above 1", "use order=1")
        if "partial_information" in options:
            raise self.source.unsupported(options["partial_information"][1], "partial_information")

    def _estimation(self, head: int, options: Any, names: list[Token]) -> None:
        self._loglinear |= "loglinear" in options
        self.spec.options |= estimation_options(self.source, options)
        self.spec.datafile = options.get("datafile", ("",))[0]

    def _size_label(self, name: str) -> str:
        return f"stderr({name})" if f"stderr_{name}" in self.kinds else f"stderr_{name}"

    def _size_name(self, name: str) -> str:
        """The parameter that holds the sd of a shock, or of a variable's measurement error."""
        size = self._size_label(name)
        self.spec.parameters.setdefault(size, 0.0)
        return size

    def _pair(self, first: Token, second: Token) -> tuple[str, str]:
        self.require(first, "shock", "variable")
        self.require(second, self.kinds[first])
        if first == second:
            raise self.source.error(position(first), f"a pair needs two different names, not {first} twice")
        return (str(first), str(second)) if first < second else (str(second), str(first))

    def _correlation_name(self, first: Token, second: Token) -> str:
        """The parameter that holds a correlation, under the latest spelling of the pair."""
        pair = self._pair(first, second)
        name = f"corr({first},{second})" if f"corr_{first}_{second}" in self.kinds else f"corr_{first}_{second}"
        known = self._correlated.get(pair, name)
        name = known if known in self._estimated else name
        value = self.spec.parameters.pop(known, 0.0)
        if pair in self._covariances:
            sizes = math.prod(self.spec.parameters[self._size_name(member)] for member in pair)
            value = self._covariances[pair] / sizes if sizes else 0.0
            del self._covariances[pair]
        self._correlated[pair], self.spec.parameters[name] = name, value
        return name

    def _shocks(self, head: int, options: Any, names: list[Token]) -> None:
        self._check_options("shocks", options)
        chosen = None
        for node in self._block("shocks", head, "shock_statement"):
            *members, formula = node.children
            if node.data == "choose_shock":
                chosen = self.require(formula, "shock", "variable")
            elif node.data == "correlation":
                name = self._correlation_name(*members)
                self.spec.parameters[name] = self._evaluate(formula, name)
            elif node.data == "covariance":
                pair = self._pair(*members)
                self.spec.parameters.pop(self._correlated.pop(pair, ""), None)
                self._covariances[pair] = self._evaluate(formula, "the covariance of {} and {}".format(*pair))
            else:
                chosen = self.require(members[0], "shock", "variable") if members else chosen
                if chosen is None:
                    raise self.source.error(position(formula), "'stderr' needs a 'var <name>;' before it")
                name = self._size_name(chosen)
                value = self._evaluate(formula, name)
                if node.data == "variance" and value < 0:
                    raise self.source.error(position(formula), f"the variance of {chosen} is negative")
                self.spec.parameters[name] = math.sqrt(value) if node.data == "variance" else value

    def _target(self, node: Node) -> tuple[str, Estimated]:
        first = node.children[0]
        if node.data == "parameter_target":
            return self.require(first, "parameter"), Estimated(position(first), 4, False)
        is_error = self.kinds[self.require(first, "shock", "variable")] == "variable"
        if node.data == "stderr_target":
            return self._size_name(str(first)), Estimated(position(first), is_error, False)
        return self._correlation_name(*node.children), Estimated(position(first), 2 + is_error, True)

    def _estimated_lines(
        self, block: str, head: int, read: Callable[[Estimated, list[Node]], None], amends: bool = True
    ) -> None:
        for target, *fields in (node.children for node in self._block(block, head, "estimated")):
            name, line = self._target(target)
            if (name in self._estimated) != amends:
                problem = "is not in estimated_params" if amends else "is estimated twice"
                raise self.source.error(line.position, f"{name} {problem}")
            try:
                read(self._estimated.setdefault(name, line), fields)
            except ModelFileError:
                raise
            except ValueError as error:
                raise self.source.error(line.position, f"prior of {name!r}: {error}") from None

    def _estimated_params(self, head: int, options: Any, names: list[Token]) -> None:
        self._check_options("estimated_params", options)
        self._estimated_lines("estimated_params", head, lambda line, fields: line.read(fields, self._numbers), False)

    def _estimated_params_init(self, head: int, options: Any, names: list[Token]) -> None:
        def read(line: Estimated, fields: list[Node]) -> None:
            (line.start,) = field_values(fields, self._numbers, 1)

        self._check_options("estimated_params_init", options, ("use_calibration",))
        self._use_calibration |= bool(options)
        self._estimated_lines("estimated_params_init", head, read)

    def _estimated_params_bounds(self, head: int, options: Any, names: list[Token]) -> None:
        def read(line: Estimated, fields: list[Node]) -> None:
            line.lb, line.ub = field_values(fields, self._numbers, 2)

        self._estimated_lines("estimated_params_bounds", head, read)

    def _collect_covariances(self) -> None:
        spec = self.spec
        for name in spec.variables:
            line = self._estimated.get(self._size_label(name))
            if line and name not in spec.observables:
                raise self.source.error(line.position, f"{name} has a measurement error but is not in varobs")
        sizes: dict[str, Expr] = {name: parameter(self._size_name(name)) for name in spec.shocks + spec.observables}
        covariances: dict[tuple[str, str], Expr] = {(name, name): size**2 for name, size in sizes.items()}
        covariances |= self._covariances
        for (first, second), name in self._correlated.items():
            covariances[first, second] = parameter(name) * sizes.get(first, 0) * sizes.get(second, 0)
        for pair, value in covariances.items():
            if set(pair) <= sizes.keys():
                (spec.shock_covariances if pair[0] in spec.shocks else spec.error_covariances)[pair] = value
