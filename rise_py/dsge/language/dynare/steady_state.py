"""Steady states that lean on MATLAB: a function called in the block, or the file MODEL_steadystate.m.

Plain formulas are kept. What MATLAB would have to compute becomes a guess, and the model's own equations then
decide. A parameter cannot be found that way, so one that rests on a guess gets no value.
"""

import math
import re
from collections import ChainMap
from collections.abc import Iterable
from pathlib import Path

import symengine as se

from rise_py.common.symbolic import Expr
from rise_py.dsge.language.dynare.matlab import BRANCH_OPENERS, ENDS, assigned_names, is_harmless
from rise_py.dsge.language.dynare.script import QUOTED, Script, Statement
from rise_py.dsge.language.expressions import Scope, is_function
from rise_py.dsge.language.reader import Reader
from rise_py.dsge.language.source import Source, read_source
from rise_py.dsge.language.syntax import parse, position
from rise_py.dsge.specification import STEADY, Date, ModelFileError, dated, parameter

_GUESS = se.RealDouble(0.5)  # the usual unknown is a share, such as hours worked
_COMMENTS = re.compile(rf"(?P<keep>{QUOTED})|^[ \t]*%\{{[ \t]*$(?s:.*?)^[ \t]*%\}}|%.*|\.\.\..*\n", re.MULTILINE)
# The loops with which these files move values between Dynare's vectors and local names.
_READS_PARAMETERS = re.compile(r"eval\s*\(.*['\"]\s*=\s*(M_\.)?params\(")
_LEAVES_PARAMETERS = re.compile(
    r"""eval\s*\(.*(['"]ys\(|endo_names)
    |(if|else(if)?|while|switch|case|otherwise|try|catch|return|end\w*|assignin)\b""",
    re.VERBOSE,
)
_WRITES_PARAMETERS = re.compile(r"eval\s*\(.*params\(.*\)\s*=|params\(.*\)\s*=\s*eval\(|set_param_value\(.*\beval\(")


def read_block(reader: Reader, script: Script, statements: Iterable[Statement]) -> None:
    """The `steady_state_model` block."""
    nodes = [script.parse(statement, "steady_state_step") for statement in statements]
    guessed: set[str] = set()
    steps = []
    for *targets, formula in (node.children for node in nodes):
        calls = (call.children[0] for call in formula.find_data("call"))
        foreign = next((name for name in calls if name not in reader.kinds and not is_function(name)), None)
        if foreign and not reader.source.folder.joinpath(f"{foreign}.m").is_file():
            foreign = None  # more likely a slip of the pen, which the formula's own error names
        if foreign:
            reader.notice(position(foreign), "MATLAB is not run; the steady state is solved for numerically instead")
        elif len(targets) > 1:
            raise reader.source.error(position(targets[0]), "several results need a MATLAB function beside the file")
        if foreign or not guessed.isdisjoint(formula.scan_values(bool)):
            guessed.update(targets)
            if found := next((name for name in targets if name in reader.spec.parameters), None):
                feature = f"a parameter that rests on a MATLAB function ({found})"
                raise reader.source.unsupported(position(found), feature, "move the block to a Python sstate_file")
        steps += [(target, _GUESS if foreign else formula) for target in targets]
    reader.add_steady_state(steps)
    reader.spec.steady_state_is_final = not guessed


def read_matlab_file(reader: Reader) -> None:
    """MODEL_steadystate.m, which Dynare takes if it lies beside a model with no `steady_state_model` block."""
    model = Path(reader.source.name)
    path = model.with_name(f"{model.stem}_steadystate.m")
    if path.is_file():
        _MatlabFile(reader, path).read()


class _MatlabFile:
    def __init__(self, reader: Reader, path: Path) -> None:
        self._reader = reader
        self._spec = reader.spec
        source = read_source(path)
        self._script = Script(Source(source.name, _COMMENTS.sub(lambda found: found["keep"] or " ", source.text)))
        self._declared = [name for name, kind in reader.kinds.items() if kind == "parameter"]
        self._locals: dict[str, Expr] = {name: parameter(name) for name in self._declared}
        self._guessed: set[str] = set()
        self._written: dict[str, Expr | None] = {}  # parameters, with None for those that rest on a guess
        self._rests_on_guess = False
        self._lost: list[str] = []  # statements that we cannot follow
        known = ChainMap(self._locals, {"params": None})
        self._scope = Scope(self._script.source, self._lookup, lambda: known, matlab_rules=True)

    def _lookup(self, name: str, index: Date | None) -> Expr | None:
        if name == "params" and isinstance(index, int) and 0 < index <= len(self._declared):
            name = self._declared[index - 1]
            return self._written.get(name, parameter(name))
        self._rests_on_guess |= name in self._guessed
        return self._locals.get(name) if index is None else None

    def _formula(self, text: str) -> tuple[Expr, bool]:
        """A formula, and whether it is exact."""
        text = re.sub(r"get_param_by_name\('(\w+)'\)", self._as_index, text.replace("M_.params", "params"))
        self._rests_on_guess = False
        try:
            value = self._scope.expression(parse(Source("", text), 0, len(text), "formula").children[0])
        except ModelFileError:
            return _GUESS, False
        return value, not self._rests_on_guess

    def _as_index(self, call: re.Match[str]) -> str:
        return f"params({self._declared.index(call[1]) + 1})" if call[1] in self._declared else call[0]

    def read(self) -> None:
        script, depth, functions = self._script, 0, 0
        while word := script.next_word():
            text = script.text(script.take_matlab())
            functions += word == "function"
            if functions > 1:
                break
            depth += (word in BRANCH_OPENERS) - bool(ENDS.fullmatch(word))
            if word != "function":
                self._take(word, text, certain=depth <= 0)
        self._finish()

    def _take(self, word: str, text: str, certain: bool) -> None:
        plain = re.fullmatch(r"(\w+)\s*=(?!=)(.*)", text, re.DOTALL)
        by_index = re.fullmatch(r"(?:M_\.)?params\((\d{1,6})\)\s*=(.*)", text, re.DOTALL)
        by_name = re.fullmatch(r"set_param_value\(\s*'(\w+)'\s*,(.*)\)", text, re.DOTALL)
        if _READS_PARAMETERS.match(text):
            for name in self._declared:
                current = self._written.get(name, parameter(name))
                self._locals[name] = _GUESS if current is None else current
                (self._guessed.add if current is None else self._guessed.discard)(name)
        elif _WRITES_PARAMETERS.search(text):
            self._written |= {name: None if name in self._guessed else self._locals[name] for name in self._declared}
        elif one := by_index or by_name:
            name = one[1] if by_name else "".join(self._declared[int(one[1]) - 1 : int(one[1])])
            value, exact = self._formula(one[2])
            self._written[name] = value if exact and certain else None
        elif plain and word == "ys" and plain[2].strip().startswith("["):
            entries = re.split(r"\s*[;,\n]\s*|(?<=\w)\s+(?=\w)", plain[2].strip(" \t\n[]';"))
            if len(entries := [entry for entry in entries if entry]) == len(self._spec.variables):
                self._locals.update(zip(self._spec.variables, [self._formula(entry)[0] for entry in entries]))
        elif plain and word == "params":
            if not re.match(r"\s*(M_\.params$|(nan|zeros)\(|\[\])", plain[2], re.IGNORECASE):
                self._lost.append(text)
        elif plain:
            self._locals[word], exact = self._formula(plain[2])
            (self._guessed.discard if exact and certain else self._guessed.add)(word)
        elif targets := [target.partition(".")[0] for target in assigned_names(text)]:
            if "params" in targets or "M_" in targets:
                self._lost.append(text)
            self._locals.update(dict.fromkeys(targets, _GUESS))
            self._guessed.update(targets)
        elif not (is_harmless(word) or _LEAVES_PARAMETERS.match(text)):
            self._lost.append(text)

    def _finish(self) -> None:
        spec = self._spec
        written = {name: value for name, value in self._written.items() if name in self._declared}
        if any("param" in text for text in self._lost):  # any that it assigns may be written back
            written |= {name: None for name in self._declared if self._locals[name] != parameter(name)}
        unknown = [name for name, value in written.items() if value is None]
        changed = {name: value for name, value in written.items() if value is not None and value != parameter(name)}
        # Every formula is in the parameters as they were before the file ran, so those change last.
        spec.steady_state_steps += [
            (dated(name, STEADY), self._locals[name]) for name in spec.variables if name in self._locals
        ]
        spec.steady_state_steps += [(dated(f"new {name}", STEADY), value) for name, value in changed.items()]
        spec.steady_state_steps += [(parameter(name), dated(f"new {name}", STEADY)) for name in changed]
        spec.parameters |= dict.fromkeys(unknown, math.nan)
        notice = "MATLAB is not run; the file's plain formulas are taken, and the rest is solved for numerically"
        if unknown:
            notice += f". It computes {', '.join(unknown)} in other ways: set them, or give a Python sstate_file"
        if self._lost:
            notice += ". Some of its lines may change parameters unseen: check them, or give a Python sstate_file"
        self._reader.notices.append(f"{self._script.source.name}: {notice}")
