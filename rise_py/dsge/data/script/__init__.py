"""The .m files that Dynare users keep their data in: assignments, indexing and arithmetic, and nothing else."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rise_py.dsge.data.limits import MAX_SCRIPT_BYTES, check_size, read_text
from rise_py.dsge.data.script import arrays
from rise_py.dsge.data.script.loading import load
from rise_py.dsge.data.script.tokens import Token, tokens, without_block_comments
from rise_py.dsge.data.workspace import Workspace

_REMEDY = "run the script in MATLAB or Octave, save the series in a .mat file, and name that as the data"
_RANGE, _PREFIX, _POSTFIX = 4, 7, 8
_PRECEDENCE = {
    **{"|": 1, "&": 2, ":": _RANGE, "+": 5, "-": 5},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "~=", "!="), 3),
    **dict.fromkeys(("*", "/", ".*", "./"), 6),
    **dict.fromkeys(("^", ".^", "'", ".'"), _POSTFIX),
}
_ENDS = (";", ",", "\n", "")
_WITHOUT_EFFECT = ("clc", "close", "format")
_MAX_DEPTH = 50


def run_script(path: Path) -> Workspace:
    check_size(path, path.stat().st_size, MAX_SCRIPT_BYTES, "data scripts")
    script = _Script(without_block_comments(read_text(path, "a MATLAB script")), path.parent)
    try:
        with np.errstate(all="ignore"):
            script.run()
    except ValueError as error:
        line = script.text.count("\n", 0, script.last.start) + 1
        raise ValueError(f"{path}, line {line}: {error}") from None
    return script.variables


class _Script:
    """Computes as it reads: without loops or branches, no tree is needed."""

    def __init__(self, text: str, folder: Path) -> None:
        self.text, self.folder = text, folder
        self.variables: Workspace = {}
        self.stream = tokens(text)
        self.last = self.next = next(self.stream)
        self.after = next(self.stream)
        self.ends: list[int] = []  # what `end` means in each index that is open
        self.depth = self.count = 0

    def take(self) -> Token:
        self.last, self.next, self.after = self.next, self.after, next(self.stream)
        return self.last

    def accept(self, *symbols: str) -> bool:
        return self.next.text in symbols and bool(self.take())

    def expect(self, *symbols: str) -> None:
        if self.take().text not in symbols:
            raise self.unexpected()

    def unexpected(self) -> ValueError:
        if self.last.text in ("", "\n"):
            return ValueError("the statement ends too soon; is a bracket left open?")
        return ValueError(f"{self.last.text[:40]!r} does not belong in plain assignments and arithmetic; {_REMEDY}")

    def counted(self, value: Any) -> Any:
        self.count += value.size if isinstance(value, np.ndarray) else len(value or "")
        arrays.check_count(self.count)
        return value

    def run(self) -> None:
        while self.next.kind != "eof":
            if not self.accept(*_ENDS):
                self.statement()
                self.expect(*_ENDS)

    def statement(self) -> None:
        name = self.take()
        if name.kind != "name":
            raise self.unexpected()
        if self.accept("="):
            self.variables[name.text] = self.expression()
        elif self.next.text == "(" and self.comes_next("="):
            self.assign_part(name.text)
        elif name.text == "load":
            self.load_variables(self.texts() if self.accept("(") else self.words())
        elif name.text in ("clear", "clearvars"):
            self.clear(self.words())
        elif name.text in _WITHOUT_EFFECT:
            self.words()
        else:
            raise self.unexpected()

    def comes_next(self, symbol: str) -> bool:
        """Whether `symbol` follows at this level of brackets, before any other end of the argument or statement."""
        depth = 0
        for token in tokens(self.text, self.next.start):
            depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
            if depth < 0 or token.kind == "eof" or (depth == 0 and token.text in (symbol, *_ENDS)):
                break
        return token.text == symbol

    def assign_part(self, name: str) -> None:
        old = arrays.matrix(self.variables.get(name, np.empty((0, 0))))
        self.expect("(")
        subscripts = self.subscripts(old)
        self.expect("=")
        deletes = (self.next.text, self.after.text) == ("[", "]")
        new = arrays.matrix(self.expression())
        changed = arrays.delete(old, subscripts) if deletes else arrays.place(old, subscripts, new)
        self.variables[name] = self.counted(changed)

    def words(self) -> list[str]:
        """The arguments of a command written without brackets."""
        words: list[str] = []
        while self.next.text not in _ENDS:
            token = self.take()
            start = "" if token.spaced or not words else words.pop()
            words.append(start + (token.text[1:-1] if token.kind == "text" else token.text))
        return words

    def texts(self) -> list[str]:
        texts = self.arguments(lambda position: self.expression())
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("load takes the name of a file, in quotes")
        return texts

    def clear(self, words: list[str]) -> None:
        if not all(re.fullmatch(r"\w+|-all", word) for word in words):
            raise ValueError("clear takes plain names, or nothing")
        everything = not words or words[0] in ("all", "-all", "variables")
        self.variables = {} if everything else {k: v for k, v in self.variables.items() if k not in words}

    def load(self, words: list[str]) -> tuple[str, Any]:
        words = [word for word in words if word not in ("-ascii", "-mat")]
        if not words:
            raise ValueError("load needs the name of a file")
        content = load(self.folder, words[0], words[1:])
        for value in content.values() if isinstance(content, dict) else [content]:
            self.counted(value)
        return re.sub(r"\W", "_", Path(words[0].replace("\\", "/")).stem), content

    def load_variables(self, words: list[str]) -> None:
        name, content = self.load(words)
        self.variables |= content if isinstance(content, dict) else {name: content}

    def expression(self, least: int = 1, in_matrix: bool = False) -> Any:
        """Everything up to an operator that binds less tightly than `least`."""
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise ValueError(f"brackets and signs are limited to {_MAX_DEPTH} levels")
        value = self.signed(lambda: self.expression(_PREFIX, in_matrix)) if self.at_sign() else self.operand(in_matrix)
        while (level := _PRECEDENCE.get(self.next.text, 0)) >= least:
            if in_matrix and self.next.text in ("+", "-") and self.next.spaced and not self.after.spaced:
                break  # [1 -2] has two elements
            symbol = self.take().text
            if symbol.endswith("'"):
                value = value if isinstance(value, list) else arrays.matrix(value).T
            elif level == _POSTFIX:
                value = arrays.operate(symbol, value, self.signed(lambda: self.operand(in_matrix)))
            elif level == _RANGE:
                step, last = arrays.scalar(1), self.expression(level + 1, in_matrix)
                if self.accept(":"):
                    step, last = last, self.expression(level + 1, in_matrix)
                value = arrays.span(value, step, last)
            else:
                value = arrays.operate(symbol, value, self.expression(level + 1, in_matrix))
            self.counted(value)
        self.depth -= 1
        return value

    def at_sign(self) -> bool:
        return self.next.text in ("-", "+", "~", "!")

    def signed(self, operand: Callable[[], Any]) -> Any:
        if not self.at_sign():
            return operand()
        sign = self.take().text
        value = arrays.floats(operand())
        return self.counted(-value if sign == "-" else value if sign == "+" else value == 0)

    def operand(self, in_matrix: bool) -> Any:
        token = self.take()
        if token.kind == "number":
            return arrays.scalar(float(token.text.lower().replace("d", "e")))
        if token.kind == "text":
            return token.text[1:-1]
        if token.kind == "name":
            return self.named(token.text, in_matrix)
        if token.text in ("[", "{"):
            return self.counted(self.brackets("]" if token.text == "[" else "}"))
        if token.text != "(":
            raise self.unexpected()
        value = self.expression()
        self.expect(")")
        return value

    def named(self, name: str, in_matrix: bool) -> Any:
        def opens() -> bool:
            return not (in_matrix and self.next.spaced) and self.accept("(")

        if name == "end" and self.ends:
            return arrays.scalar(self.ends[-1])
        if name in self.variables:
            value = self.variables[name]
            while isinstance(value, dict) and self.accept("."):
                if self.take().text not in value:
                    raise ValueError(f"{name} has no field {self.last.text!r}")
                value = value[self.last.text]
            return self.counted(arrays.pick(value, self.subscripts(arrays.matrix(value)))) if opens() else value
        if name == "load" and opens():
            return self.load(self.texts())[1]
        if name in arrays.FUNCTIONS and opens():
            arguments = self.arguments(lambda position: self.expression())
            self.counted(arguments[0] if arguments else None)
            try:
                return self.counted(arrays.FUNCTIONS[name](*arguments))
            except (TypeError, AttributeError):
                raise ValueError(f"{name} is not supported with these arguments; {_REMEDY}") from None
        if name in arrays.CONSTANTS:
            return arrays.scalar(arrays.CONSTANTS[name])
        raise ValueError(f"{name!r} is neither a variable nor a function that a data script may use; {_REMEDY}")

    def arguments(self, argument: Callable[[int], Any]) -> list[Any]:
        values: list[Any] = []
        while not self.accept(")"):
            if values:
                self.expect(",")
            values.append(argument(len(values)))
        return values

    def subscripts(self, value: np.ndarray) -> list[Any]:
        def subscript(position: int) -> Any:
            if self.after.text in (",", ")") and self.accept(":"):
                return arrays.ALL
            self.ends.append(value.shape[min(position, 1)] if position or self.comes_next(",") else value.size)
            result = self.expression()
            self.ends.pop()
            return result

        return self.arguments(subscript)

    def brackets(self, close: str) -> Any:
        """A matrix, or a cell array of text."""
        rows: list[Any] = []
        row: list[Any] = []
        while True:
            if self.accept(";", "\n", close):
                if row:
                    rows.append(row if close == "}" or isinstance(row[0], str) else self.joined_row(row, rows))
                row = []
                if self.last.text == close:
                    break
            elif row and not (self.next.spaced or self.last.text == "," or self.next.text == ","):
                self.take()
                raise self.unexpected()
            elif not (row and self.last.text != "," and self.accept(",")):
                row.append(self.expression(in_matrix=True))
        if close == "]" and not any(isinstance(row, list) for row in rows):
            return arrays.join(rows, 0)
        if not all(isinstance(row, list) and all(isinstance(item, str) for item in row) for row in rows):
            raise ValueError("text and numbers cannot be mixed, and braces may hold only text")
        texts = [item for row in rows for item in row] if close == "}" else ["".join(row) for row in rows]
        arrays.check_count(100 * sum(map(len, texts)))
        return texts[0] if close == "]" and len(texts) == 1 else [text.strip() for text in texts]

    def joined_row(self, row: list[Any], above: list[Any]) -> np.ndarray:
        joined = self.counted(arrays.join(row, 1))
        if above and isinstance(above[0], np.ndarray) and joined.size and above[0].size:
            width, expected = joined.shape[1], above[0].shape[1]
            if width != expected:
                raise ValueError(f"this row has {width} numbers, but the first has {expected}")
        return joined
