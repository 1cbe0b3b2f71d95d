"""The lines of RISE's `parameterization` and `parameter_restrictions` blocks."""

import math
import re
from typing import Any

from lark import Token

from rise_py.common.symbolic import Expr
from rise_py.dsge.language.expressions import CONSTANTS, FUNCTIONS, Scope
from rise_py.dsge.language.reader import Reader
from rise_py.dsge.language.syntax import Node, position
from rise_py.dsge.specification import Date, Equation, name_and_date
from rise_py.priors import JointPrior


def add_calibration(reader: Reader, target: Node, *items: Node) -> None:
    """`name, value`, `name, start, prior...` or `dirichlet_1, sd, name, mean, name, mean...`."""

    def lookup(name: str, date: Date | None) -> None:
        if name in reader.kinds:
            raise ValueError(f"a value here is plain arithmetic; make what depends on {name!r} a # definition")

    numbers = Scope(reader.source, lookup, list, matlab_rules=True)
    spec, word = reader.spec, str(target.children[0])
    cell: list[Any]
    if re.fullmatch(r"dirichlet_?\d*", word) and word not in reader.kinds:
        name = word
        cell = [_parameter(reader, item) if i % 2 else _number(item, numbers) for i, item in enumerate(items)]
        spec.parameters |= zip(cell[1::2], cell[2::2])
    else:
        name = _parameter(reader, target)
        cell = [_number(item, numbers) if i < 3 else _number_or_label(item, numbers) for i, item in enumerate(items)]
        spec.parameters[name] = cell[0]
        if len(cell) == 1:
            return
        cell = _move_old_probability(cell)
    try:
        prior = JointPrior({name: cell})
    except ValueError as error:
        raise reader.source.error(position(target), str(error)) from None
    spec.priors[name] = prior[name] if name in prior else tuple(cell)


def _parameter(reader: Reader, node: Node) -> str:
    """The constant parameter, or the switching one in one state, that `node` names."""
    if isinstance(node, Token):
        return reader.require(node.update(value=node[1:-1]), "parameter")
    name, *where = node.children
    if node.data not in ("name", "call") or len(where) not in (0, 2):
        raise reader.source.error(position(node), "expected a parameter, such as rho or sig(vol, 2)")
    if where:
        name = name.update(value=reader.model_scope.state_name(name, *where))
    elif name in reader.spec.switching:
        raise reader.source.error(position(node), _needs_state(reader, name))
    return reader.require(name, "parameter")


def _needs_state(reader: Reader, name: str) -> str:
    return f"{name} switches; name a state, as in {name}({reader.spec.switching[name]}, 1)"


def _number(item: Node, numbers: Scope) -> float:
    if isinstance(item, Token):
        raise numbers.source.error(position(item), f"expected a number, not {item}")
    return numbers.number(item)


def _number_or_label(item: Node, numbers: Scope) -> Any:
    """A number, or the name of a distribution, which files write without quotes."""
    if isinstance(item, Token):
        return item[1:-1]
    if item.data not in ("name", "call") or item.children[0] in (*CONSTANTS, *FUNCTIONS):
        return numbers.number(item)
    if item.data == "name":
        return str(item.children[0])
    word, form = item.children[:2]
    return f"{word}({form.children[0] if form.data == 'name' else numbers.number(form)})"


def _move_old_probability(cell: list[Any]) -> list[Any]:
    """Old files write `gamma_pdf, .90` for `gamma_pdf(.90)`."""
    label, after = cell[3] if len(cell) > 4 else math.nan, cell[4:]
    bare = isinstance(label, str) and "(" not in label
    if bare and len(after) in (1, 3) and isinstance(after[0], float) and 0.5 <= after[0] < 1 and cell[1] < cell[2]:
        return [*cell[:3], f"{label}({after[0]})", *after[1:]]
    return cell


def add_restriction(reader: Reader, node: Node) -> None:
    """An inequality, or a chain of them such as `a <= b <= c`."""
    source, where = reader.source, position(node)
    chain = node.children[-1]
    signs = chain.children[1::2] if chain.data == "comparison" else []
    if "==" in signs or sum(not isinstance(side, Token) for side in node.children) > 1:
        raise source.unsupported(where, "an equality among the restrictions", "write it as a # definition in the model")
    if not signs or not all(sign[0] in "<>" for sign in signs):
        raise source.error(where, "a restriction is an inequality, such as sig(vol, 2) >= sig(vol, 1)")
    sides: list[Expr] = [reader.model_scope.expression(side) for side in chain.children[::2]]
    for name, _ in (name_and_date(symbol) for side in sides for symbol in side.free_symbols):
        if name in reader.spec.switching:
            raise source.error(where, _needs_state(reader, name))
        if name not in reader.spec.parameters:
            raise source.error(where, f"a restriction holds parameters only, not {name}")
    for left, sign, right in zip(sides, signs, sides[1:]):
        label = f"restriction {len(reader.spec.restrictions) + 1} ({source.locate(where)})"
        reader.spec.restrictions.append(Equation(left - right if sign[0] == ">" else right - left, label))
