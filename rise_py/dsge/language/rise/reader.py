"""RISE's model language. A block runs from its keyword to the next one, and blocks come in any order."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rise_py.common.options import suggest
from rise_py.dsge.language.macros.directives import RiseMacros
from rise_py.dsge.language.macros.values import Value
from rise_py.dsge.language.reader import Kind, Reader
from rise_py.dsge.language.rise.chains import Chains
from rise_py.dsge.language.rise.parameters import add_calibration, add_restriction
from rise_py.dsge.language.source import Source
from rise_py.dsge.language.syntax import parse
from rise_py.dsge.specification import Specification, parameter

_STRINGS = re.compile(r'"[^"]*"')
_BRACKETS = re.compile(rf"{_STRINGS.pattern}|[\[\]]")  # square ones group as round ones do
_OLD_ENDS = re.compile(r"^[ \t]*end[ \t]*;?[ \t]*$", re.MULTILINE)  # blocks once closed as Dynare's do

_DECLARATIONS: dict[str, Kind] = {"endogenous": "variable", "exogenous": "shock", "parameters": "parameter"}
_SYNONYMS = {"var": "endogenous", "varexo": "exogenous", "varobs": "observables", "log_variables": "log_vars"}
_KEYWORDS = [
    *_DECLARATIONS,
    *_SYNONYMS,
    *("observables", "log_vars", "level_variables", "model", "steady_state_model", "transition_functions"),
    *("parameterization", "parameter_restrictions", "Legend"),
]
# Files from 2019 have no @ before a keyword.
_BLOCK_START = re.compile(
    rf"(?:@(?!all_but\b)(\w+)|(?:^|(?<=;))[ \t]*({'|'.join(_KEYWORDS)})\b(?![ \t]*[=,]))(?:[ \t]*\(([\w ,]*)\))?",
    re.MULTILINE,
)

_UNSUPPORTED = {
    r"\b(planner_objective|optimization_problem)\b": "optimal policy",
    r"\?": "an occasionally binding constraint",
    r"\bhbe_(w|lambda)\b": "a model with hybrid expectations",
    r"\bsticky_information_lambda\b": "a model with sticky information",
    r"\bdsge_prior_weight\b": "a DSGE-VAR",
    r"\bexogenous_definition\b": "a block of MATLAB code that makes data",
}
# Attributes of blocks in old files, with the options that they are now.
_STEADY_STATE_OPTIONS = {"imposed": "sstate_imposed", "unique": "sstate_unique", "loop": "sstate_loop"}


class _Block(NamedTuple):
    keyword: str
    attributes: list[str]
    head: int
    start: int
    end: int


def read_rise(sources: Sequence[Source], flags: dict[str, Value]) -> Specification:
    source = RiseMacros(sources, flags).expand().blanked(_OLD_ENDS)
    text = _BRACKETS.sub(lambda found: {"[": "(", "]": ")"}.get(found[0], found[0]), source.text)
    return _RiseReader(replace(source, text=text)).read()


class _RiseReader(Reader):
    language = "rise"

    def read(self) -> Specification:
        self._chains = Chains(self)
        blocks = self._find_blocks()
        steps = [
            (tuple(_DECLARATIONS), self._declarations),
            (("observables",), self._observables),
            (("model",), self._model),
            (("transition_functions",), self._transition_functions),
            (("parameterization",), self._parameterization),
            (("parameter_restrictions",), self._restrictions),
        ]
        for keywords, read_block in steps:
            for block in blocks:
                if block.keyword in keywords:
                    read_block(block)
        self._log_variables([block for block in blocks if block.keyword in ("log_vars", "level_variables")])
        self._steady_state([block for block in blocks if block.keyword == "steady_state_model"])
        self.spec.shock_covariances = {(e, e): 1.0 for e in self.spec.shocks if e not in self.spec.forcing}
        self._chains.finish()
        self._add_measurement_errors()
        self.check_equations()
        return self.finish()

    def _find_blocks(self) -> list[_Block]:
        code = self.source.blanked(_STRINGS).text
        heads = list(_BLOCK_START.finditer(code))
        for pattern, feature in _UNSUPPORTED.items():
            if found := re.search(pattern, code):
                raise self.source.unsupported(found.end() - 1, f"{feature} ({found[0]!r})")
        if stray := re.search(r"\S+", code[: heads[0].start() if heads else None]):
            raise self.source.error(stray.start(), f"expected a block such as @endogenous, not {stray[0][:30]!r}")

        blocks = []
        for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(code)]):
            keyword = head[1] or head[2]
            if keyword not in _KEYWORDS:
                raise self.source.unsupported(head.start(), f"the block @{keyword}", suggest(keyword, _KEYWORDS))
            attributes = (head[3] or "").replace(",", " ").split()
            blocks.append(_Block(_SYNONYMS.get(keyword, keyword), attributes, head.start(), head.end(), end))
        return blocks

    def _parse(self, block: _Block, rule: str, attributes: tuple[str, ...] = ()) -> list[Any]:
        for attribute in block.attributes:
            if attribute not in attributes:
                raise self.source.unsupported(block.head, f"the attribute {attribute!r} of {block.keyword}")
        return parse(self.source, block.start, block.end, rule).children

    def _names(self, block: _Block, attributes: tuple[str, ...] = ()) -> list[Any]:
        names: list[Any] = []
        for token in self._parse(block, "rise_names", attributes):
            if token.type == "NAME":
                names.append(token)
            elif names:
                words, _, tex = re.sub(r"\s*\n\s*", " ", token[1:-1]).partition("#")
                self.spec.descriptions[str(names[-1])] = words.strip() or tex.strip()
        return names

    def _declarations(self, block: _Block) -> None:
        if block.keyword == "parameters" and block.attributes:
            self._chains.declare(block.attributes, block.head, self._names(block._replace(attributes=[])))
            return
        for name in self._names(block, ("log",) if block.keyword == "endogenous" else ()):
            self.declare(name, _DECLARATIONS[block.keyword])
            if block.attributes:
                self.spec.log_variables.add(str(name))

    def _observables(self, block: _Block) -> None:
        for name in self._names(block):
            if self.kinds.get(name) != "shock":
                self.observe(name)
            elif name not in self.spec.forcing:
                self.spec.forcing.append(str(name))

    def _log_variables(self, blocks: list[_Block]) -> None:
        listed: dict[bool, set[str]] = {}  # by whether the list is of those in logs
        for block in blocks:
            all_but = re.compile(r"\s*@all_but\b").match(self.source.text, block.start)
            names = self._names(block._replace(start=all_but.end()) if all_but else block)
            in_logs = bool(all_but) == (block.keyword == "level_variables")
            listed.setdefault(in_logs, set()).update(self.require(name, "variable") for name in names)
            if len(listed) > 1:
                raise self.source.error(block.head, "list either the variables in logs or those in levels, not both")
        for in_logs, chosen in listed.items():
            self.spec.log_variables |= chosen if in_logs else set(self.spec.variables) - chosen

    def _model(self, block: _Block) -> None:
        for statement in self._parse(block, "rise_model", ("linear",)):
            if statement.data == "definition":
                self.define(*statement.children)
            elif statement.data == "transition":
                self._chains.add_transition(*statement.children)
            elif statement.data == "equation_pair":
                dynamic, static = (
                    self.equation(statement.children[0]),
                    self.equation(statement.children[1], static=True),
                )
                self.spec.equations.append(dynamic._replace(static=static.residual))
            else:
                self.spec.equations.append(self.equation(statement))
        if block.attributes:
            self.spec.options["solve_linear"] = True

    def _transition_functions(self, block: _Block) -> None:
        for assignment in self._parse(block, "rise_assignments"):
            self._chains.add_transition(*assignment.children)

    def _steady_state(self, blocks: list[_Block]) -> None:
        parsed = [self._parse(block, "rise_assignments", (*_STEADY_STATE_OPTIONS, "initial_guess")) for block in blocks]
        self.add_steady_state(assignment.children for assignments in parsed for assignment in assignments)
        given = {attribute for block in blocks for attribute in block.attributes}
        self.spec.options |= {option: True for name, option in _STEADY_STATE_OPTIONS.items() if name in given}

    def _add_measurement_errors(self) -> None:
        """Parameters named stderr_<observable> and corr_<observable>_<observable> describe them."""
        spec = self.spec
        with_error = [name for name in spec.observables if f"stderr_{name}" in self.kinds]
        used = {symbol for equation in spec.equations for symbol in equation.residual.free_symbols}
        for name in self.kinds:
            of = name.removeprefix("stderr_")
            if of != name and of not in with_error and of in self.kinds and parameter(name) not in used:
                self.notice(self.declared_at[name], f"{name} has no effect, as {of} is no observed variable")
        for name in with_error:
            spec.error_covariances[name, name] = parameter(f"stderr_{name}") ** 2
        for first in spec.observables:
            for second in spec.observables:
                correlation = f"corr_{first}_{second}"
                if correlation not in self.kinds:
                    continue
                if first not in with_error or second not in with_error:
                    raise self.source.error(
                        self.declared_at[correlation],
                        f"{correlation} needs the parameters stderr_{first} and stderr_{second}",
                    )
                sizes = parameter(f"stderr_{first}") * parameter(f"stderr_{second}")
                spec.error_covariances[first, second] = parameter(correlation) * sizes

    def _parameterization(self, block: _Block) -> None:
        for line in self._parse(block, "rise_parameterization"):
            add_calibration(self, *line.children)

    def _restrictions(self, block: _Block) -> None:
        for restriction in self._parse(block, "rise_restrictions"):
            add_restriction(self, restriction)
