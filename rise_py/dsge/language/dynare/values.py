"""The numbers that a Dynare file computes outside its model: parameters, initial values and MATLAB's variables."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from lark import Token

from rise_py.common.symbolic import Expr
from rise_py.dsge.language.expressions import Scope
from rise_py.dsge.language.macros.expressions import Evaluator, Unknown
from rise_py.dsge.language.macros.values import Value, as_number
from rise_py.dsge.language.reader import Kind, Reader
from rise_py.dsge.language.source import read_source
from rise_py.dsge.language.syntax import Node, position
from rise_py.dsge.specification import Date, ModelFileError, parameter


class Computed(NamedTuple):
    value: Value
    origins: set[str]  # the parameters that it was computed from


class Values:
    def __init__(self, reader: Reader, all_declared: Callable[[], bool]) -> None:
        self._all_declared = all_declared
        self._reader = reader
        self._parameters = reader.spec.parameters
        self.levels: dict[str, float] = {}  # of variables and shocks, from initval
        self.levels_are_solved = False  # after `steady`, a variable's name means a steady state that we do not have
        self.locked = False  # the calibration is final
        self._faults: dict[str, ModelFileError] = {}  # why a parameter has no value
        self._matlab = Evaluator({"eps": math.ulp(1.0)}, matlab=True)
        self.origins: dict[str, set[str]] = {}
        self._used: set[str] = set()
        self._fresh: set[str] | None = None  # the parameters assigned since the steady state was computed, if it was
        self.stale: dict[str, int] = {}  # where the others were used, as the steady state may have changed them
        for name in ("M_", "oo_", "options_"):
            self._matlab.variables[name] = Unknown("Dynare's own")
        self.numbers = Scope(reader.source, self._value_of, lambda: reader.kinds, False, foreign=self._foreign)

    def _value_of(self, name: str, date: Date | None) -> float | None:
        kind = self._reader.kinds.get(name)
        if kind in (None, "definition"):
            return self._foreign(name) if name in self._matlab.variables else None
        if kind == "variable" and self.levels_are_solved:
            raise ValueError(f"here {name!r} means its steady state; compute this in the steady_state_model block")
        value = self._parameters.get(name, self.levels.get(name, 0.0))
        if math.isnan(value) and name in self._faults:
            raise self._faults[name]
        if math.isnan(value):
            raise ValueError(f"{name!r} has no value yet; assign it above this line")
        self._used |= self._origins_of(name)
        return value

    def _foreign(self, text: str) -> float:
        value, origins = self.in_matlab(text)
        self._used |= origins
        return as_number(value)

    def _origins_of(self, name: str) -> set[str]:
        return self.origins.get(name, set()) | ({name} if name in self._parameters else set())

    def in_matlab(self, text: str) -> Computed:
        """The value of a MATLAB expression; a ValueError if it is beyond plain numbers, vectors and text."""
        origins = {origin for name in re.findall(r"\w+", text) for origin in self._origins_of(name)}
        if "M_" in text:
            declared = [name for name, kind in self._reader.kinds.items() if kind == "parameter"]
            own = {"param_names": declared, "param_nbr": float(len(declared))}
            self._matlab.variables["M_"] = own if self._all_declared() else Unknown("Dynare's own")
            text = re.sub(r"(length|numel)\(M_\.params\)|size\(M_\.param_names,\s*1\)", "M_.param_nbr", text)
            text = re.sub(r"M_\.param_names\((\w+),\s*:\)", r"M_.param_names{\1}", text)
            if re.search(r"\bM_\b(?!\.param_(names|nbr)\b)", text):
                raise ValueError("Dynare's M_ is not read; write the value in")
        return Computed(self._matlab(text), origins)

    def note_steady_state(self) -> None:
        self._fresh = set()

    def check_stale(self, overwritten: set[str]) -> None:
        for name, where in self.stale.items():
            if name in overwritten:
                raise self._reader.source.error(
                    where, f"here {name!r} means the value that the steady state gave it; compute it above this line"
                )

    def is_known(self, name: str) -> bool:
        return name in self._matlab.variables

    def set_in_matlab(self, name: str, computed: Computed) -> None:
        self._matlab.variables[name] = computed.value
        if name not in self._reader.kinds:
            self.origins[name] = computed.origins

    def lose(self, name: str, where: int) -> None:
        """MATLAB gives `name` a value that we do not follow."""
        self._matlab.variables[name] = Unknown(str(self._reader.source.locate(where)))

    def evaluate(self, formula: Node, target: str) -> float:
        self._used = set()
        value = self.numbers.number(formula)
        self.origins[target] = self._used
        if self._fresh is not None and self._reader.kinds.get(target) != "variable":
            for name in formula.scan_values(lambda token: token in self._parameters and token not in self._fresh):
                self.stale.setdefault(str(name), position(name))
            self._fresh.add(target)
        return value

    def is_parameter(self, name: object) -> bool:
        return isinstance(name, str) and self._reader.kinds.get(name) == "parameter"

    def set_parameter(self, name: str, computed: Computed) -> None:
        if not self.locked:
            self._parameters[name], self.origins[name] = computed
            self._matlab.variables[name] = computed.value
            self._faults.pop(name, None)
            if self._fresh is not None:
                self._fresh.add(name)

    def assign(self, target: Token, formula: Node, *kinds: Kind) -> None:
        name = self._reader.require(target, *kinds)
        kind, solved = self._reader.kinds[name], self.levels_are_solved
        if kind == "shock":
            self.levels[name] = self.evaluate(formula, name)
        elif kind == "parameter":
            # Files often hold values that they never use, so a fault counts only if the model needs this one.
            try:
                self._matlab.variables[name] = self._parameters[name] = self.evaluate(formula, name)
                self._faults.pop(name, None)
            except ModelFileError as fault:
                self._parameters[name], self._faults[name] = math.nan, fault
                self.lose(name, position(target))
        else:
            self.levels_are_solved = False  # this is only a guess, so other guesses may stand in for steady states
            try:
                self.levels[name] = self.evaluate(formula, name)
            except ModelFileError as fault:
                self._reader.notices.append(f"{fault}. {name} is left without a guess at its steady state")
            self.levels_are_solved = solved

    def check_needed(self) -> None:
        """Raise the fault of a parameter that the model needs and that nothing else gives a value."""
        if not self._faults:
            return
        spec = self._reader.spec
        needed: set[Expr] = set()
        assigned: set[Expr] = set()
        for target, formula in spec.steady_state_steps:
            needed |= formula.free_symbols - assigned
            assigned.add(target)
        formulas = [*(part for eq in spec.equations for part in (eq.residual, eq.static)), *spec.trends.values()]
        needed |= {symbol for formula in formulas if formula is not None for symbol in formula.free_symbols} - assigned
        for name, fault in self._faults.items():
            if parameter(name) in needed and math.isnan(self._parameters[name]):
                if name not in spec.priors:
                    raise fault
                self._reader.notices.append(f"{fault}. {name} takes its prior's start")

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
                self.origins.pop(name, None)

    def frozen_dependents(self) -> dict[str, list[str]]:
        dependents: dict[str, list[str]] = {}
        for name, origins in self.origins.items():
            label = f"the steady state of {name}" if self._reader.kinds.get(name) == "shock" else name
            for origin in origins - {name}:
                dependents.setdefault(origin, []).append(label)
        return dependents
