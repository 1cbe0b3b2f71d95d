"""RISE's model language. A block runs from its keyword to the next one, and blocks come in any order."""

import math
import re
from typing import Any, NamedTuple

from rise_py.common.options import suggest
from rise_py.dsge.language.expressions import Scope
from rise_py.dsge.language.reader import Kind, Reader
from rise_py.dsge.language.source import Source
from rise_py.dsge.language.syntax import Node, parse, position
from rise_py.dsge.specification import Date, Specification
from rise_py.priors import JointPrior

_COMMENTS = re.compile(
    r'(?P<keep>"[^"\n]*")|^[ \t]*%\{[ \t]*$(?s:.*?)^[ \t]*%\}|(?P<unclosed>^[ \t]*%\{[ \t]*$)|(?:%|//|\.\.\.).*',
    re.MULTILINE,
)
_STRINGS = re.compile(r'"[^"\n]*"')

_DECLARATIONS: dict[str, Kind] = {"endogenous": "variable", "exogenous": "shock", "parameters": "parameter"}
_SYNONYMS = {"var": "endogenous", "varexo": "exogenous", "varobs": "observables", "log_variables": "log_vars"}
_KEYWORDS = [
    *_DECLARATIONS,
    *_SYNONYMS,
    *("observables", "log_vars", "level_variables", "model", "steady_state_model", "parameterization"),
]
# Files from 2019 have no @ before a keyword.
_BLOCK_START = re.compile(
    rf"(?:@(?!all_but\b)(\w+)|(?:^|(?<=;))[ \t]*({'|'.join(_KEYWORDS)})\b(?![ \t]*[=,]))(?:[ \t]*\(([\w ,]*)\))?",
    re.MULTILINE,
)

# In the order in which they are reported: first what no rewriting of the file can avoid.
_UNSUPPORTED = {
    r"\b(planner_objective|optimization_problem)\b": "optimal policy",
    r"\?": "an occasionally binding constraint",
    r"@\s*#\s*\w+|@(include|if|for|switch|define)\b|@\{": "the macro language",
    r"\bparameters\s*\(\s*\w+\s*,|\b[A-Za-z]\w*_tp_\d+_\d+\b": "regime switching",
    r"\bparameter_restrictions\b": "a block of parameter restrictions",
    r"[\w)}]\s*#(?=[^;]*;)": "a separate steady-state form of an equation",
}


class _Block(NamedTuple):
    keyword: str
    attributes: list[str]
    head: int
    start: int
    end: int


def read_rise(source: Source) -> Specification:
    return _RiseReader(source.blanked(_COMMENTS)).read()


class _RiseReader(Reader):
    matlab_rules = True

    def read(self) -> Specification:
        blocks = self._find_blocks()
        steps = [
            (tuple(_DECLARATIONS), self._declarations),
            (("observables",), self._observables),
            (("log_vars", "level_variables"), self._log_variables),
            (("model",), self._model),
            (("parameterization",), self._parameterization),
        ]
        for keywords, read_block in steps:
            for block in blocks:
                if block.keyword in keywords:
                    read_block(block)
        self._steady_state([block for block in blocks if block.keyword == "steady_state_model"])
        self.spec.shock_covariances = {(shock, shock): 1.0 for shock in self.spec.shocks}
        self.add_measurement_errors()
        return self.finish()

    def _find_blocks(self) -> list[_Block]:
        code = self.source.blanked(_STRINGS).text
        heads = list(_BLOCK_START.finditer(code))
        bodies = _BLOCK_START.sub(lambda head: head[0][:-1] + ";", code)
        for pattern, feature in _UNSUPPORTED.items():
            if found := re.search(pattern, bodies if "#(" in pattern else code):
                raise self.source.unsupported(found.end() - 1, f"{feature} ({found[0].split()[-1]!r})")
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
                self.spec.descriptions[str(names[-1])] = token[1:-1]
        return names

    def _declarations(self, block: _Block) -> None:
        for name in self._names(block, ("log",) if block.keyword == "endogenous" else ()):
            self.declare(name, _DECLARATIONS[block.keyword])
            if block.attributes:
                self.spec.log_variables.add(str(name))

    def _observables(self, block: _Block) -> None:
        for name in self._names(block):
            self.observe(name)

    def _log_variables(self, block: _Block) -> None:
        all_but = re.compile(r"\s*@all_but\b").match(self.source.text, block.start)
        names = self._names(block._replace(start=all_but.end()) if all_but else block)
        listed = {self.require(name, "variable") for name in names}
        inverted = bool(all_but) != (block.keyword == "level_variables")
        self.spec.log_variables |= set(self.spec.variables) - listed if inverted else listed

    def _model(self, block: _Block) -> None:
        for statement in self._parse(block, "rise_model", ("linear",)):
            self.add_model_statement(statement)

    def _steady_state(self, blocks: list[_Block]) -> None:
        # With one regime every steady state is the unique one.
        parsed = [self._parse(block, "rise_assignments", ("imposed", "unique")) for block in blocks]
        self.add_steady_state([assignment for assignments in parsed for assignment in assignments])
        if any("imposed" in block.attributes for block in blocks):
            self.spec.options["sstate_imposed"] = True

    def _parameterization(self, block: _Block) -> None:
        def lookup(name: str, date: Date | None) -> None:
            if name in self.kinds:
                raise ValueError(f"a value here is plain arithmetic; make what depends on {name!r} a # definition")

        numbers = Scope(self.source, lookup, list, self.matlab_rules)
        for target, *items in (line.children for line in self._parse(block, "rise_parameterization")):
            name = self.require(target, "parameter")
            cell = [_cell_item(item, i, numbers) for i, item in enumerate(items)]
            self.spec.parameters[name] = cell[0]
            if len(cell) > 1:
                try:
                    self.spec.priors[name] = JointPrior({name: _move_old_probability(cell)})[name]
                except ValueError as error:
                    raise self.source.error(position(target), str(error)) from None


def _cell_item(item: Node, place: int, numbers: Scope) -> Any:
    """A number, or the name of a distribution, which files write without quotes."""
    word = str(item.children[0])
    is_label = item.data in ("name", "call") and word.lower() not in (
        "inf",
        "nan",
        "pi",
        "sqrt",
        "exp",
        "log",
    )
    if place < 3 or not is_label:
        return numbers.number(item)
    if item.data == "name":
        return word
    form = item.children[1]
    return f"{word}({form.children[0] if form.data == 'name' else numbers.number(form)})"


def _move_old_probability(cell: list[Any]) -> list[Any]:
    """Old files write `gamma_pdf, .90` for `gamma_pdf(.90)`."""
    label, after = cell[3] if len(cell) > 4 else math.nan, cell[4:]
    if isinstance(label, str) and "(" not in label and len(after) in (1, 3) and 0.5 <= after[0] < 1:
        return [*cell[:3], f"{label}({after[0]})", *after[1:]]
    return cell
