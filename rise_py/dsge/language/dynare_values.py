"""The numbers that a Dynare file computes outside its model: parameters, initial values and MATLAB's variables."""

import math
import re
from typing import NamedTuple

from lark import Token

from rise_py.dsge.language.expressions import Scope
from rise_py.dsge.language.macro_expressions import Evaluator, Unknown
from rise_py.dsge.language.macro_values import Value, as_number
from rise_py.dsge.language.reader import Kind, Reader
from rise_py.dsge.language.source import read_source
from rise_py.dsge.language.syntax import Node, position
from rise_py.dsge.specification import Date


class Computed(NamedTuple):
    value: Value
    origins: set[str]  # the parameters that it was computed from


class Values:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._parameters = reader.spec.parameters
        self.levels: dict[str, float] = {}  # of variables and shocks, from initval
        self.levels_are_solved = False  # after `steady`, a variable's name means a steady state that we do not have
        self._matlab = Evaluator({"eps": math.ulp(1.0)}, matlab=True)
        self._origins: dict[str, set[str]] = {}
        self._used: set[str] = set()
        self.numbers = Scope(reader.source, self._value_of, lambda: reader.kinds, False, foreign=self._foreign)

    def _value_of(self, name: str, date: Date | None) -> float | None:
        kind = self._reader.kinds.get(name)
        if kind in (None, "definition"):
            return self._foreign(name) if name in self._matlab.variables else None
        if kind == "variable" and self.levels_are_solved:
            raise ValueError(f"here {name!r} means its steady state; compute this in the steady_state_model block")
        value = self._parameters.get(name, self.levels.get(name, 0.0))
        if math.isnan(value):
            raise ValueError(f"{name!r} has no value yet; assign it above this line")
        self._used |= self._origins_of(name)
        return value

    def _foreign(self, text: str) -> float:
        value, origins = self.in_matlab(text)
        self._used |= origins
        return as_number(value)

    def _origins_of(self, name: str) -> set[str]:
        return self._origins.get(name, set()) | ({name} if name in self._parameters else set())

    def in_matlab(self, text: str) -> Computed:
        """The value of a MATLAB expression; a ValueError if it is beyond plain numbers, vectors and text."""
        origins = {origin for name in re.findall(r"\w+", text) for origin in self._origins_of(name)}
        return Computed(self._matlab(text), origins)

    def is_known(self, name: str) -> bool:
        return name in self._matlab.variables

    def set_in_matlab(self, name: str, computed: Computed) -> None:
        self._matlab.variables[name] = computed.value
        if name not in self._reader.kinds:
            self._origins[name] = computed.origins

    def lose(self, name: str, where: int) -> None:
        """MATLAB gives `name` a value that we do not follow."""
        self._matlab.variables[name] = Unknown(str(self._reader.source.locate(where)))

    def evaluate(self, formula: Node, target: str) -> float:
        self._used = set()
        value = self.numbers.number(formula)
        self._origins[target] = self._used
        return value

    def assign(self, target: Token, formula: Node, *kinds: Kind) -> None:
        name = self._reader.require(target, *kinds)
        if "parameter" in kinds and name in self._parameters:
            self._matlab.variables[name] = self._parameters[name] = self.evaluate(formula, name)
            return
        # A variable's level is only a guess, so its own guess may stand in for a steady state.
        solved = self.levels_are_solved
        self.levels_are_solved &= self._reader.kinds[name] != "variable"
        self.levels[name] = self.evaluate(formula, name)
        self.levels_are_solved = solved

    def load(self, file: Token) -> None:
        """The lines of `name value` that Dynare's save_params_and_steady_state writes."""
        source = self._reader.source
        path = source.folder / file.strip("'\"").replace("\\", "/")
        try:
            words = read_source(path).text.split() if path.is_file() else None
            if words is None:
                raise ValueError("there is no such file")
            saved = dict(zip(words[::2], map(float, words[1::2]), strict=True))
        except (OSError, ValueError) as error:
            raise source.error(position(file), f"cannot load names and values from {path}: {error}") from None
        for name, value in saved.items():
            if name in self._reader.kinds:
                (self._parameters if name in self._parameters else self.levels)[name] = value
                self._origins.pop(name, None)

    def frozen_dependents(self) -> dict[str, list[str]]:
        dependents: dict[str, list[str]] = {}
        for name, origins in self._origins.items():
            label = f"the steady state of {name}" if self._reader.kinds.get(name) == "shock" else name
            for origin in origins - {name}:
                dependents.setdefault(origin, []).append(label)
        return dependents
