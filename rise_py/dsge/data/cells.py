"""The header and the numbers of a table, as people type them."""

import re
from collections.abc import Callable, Sequence
from itertools import compress, repeat

import numpy as np

from rise_py.common.options import suggest
from rise_py.common.types import Array

_MISSING = {"", "nan", "na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nd", ".", "..", "...", ":", "null", "none"}
_EXPONENT = r"(?:[eE][+-]?\d+)?"
# A number with this decimal mark, and perhaps the other one between thousands.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?+(?:(?:\d++|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*+)?+|[{mark}]\d++){_EXPONENT}", re.ASCII
    )
    for mark, other in ((".", ","), (",", "."))
}
_TYPOGRAPHY = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " ", "\u2019": "'"}


class Stored(str):
    """A spreadsheet's number in Python's spelling. It says nothing about the decimal mark of numbers typed as text."""


def check_header(labels: Sequence[str], names: Sequence[str], where: str, kind: str = "column") -> None:
    for name in names:
        if name not in labels:
            others = [label[:60] for label in labels if label and label not in names]
            hint = suggest(name, others).replace("choose from", f"the other {kind}s are") if others else "add one"
            raise ValueError(f"{where}: there is no {kind} for the observable {name!r}; {hint}")
        if labels.count(name) > 1:
            raise ValueError(f"{where}: the {kind} {name!r} appears {labels.count(name)} times; keep one")


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    text = cell if cell.isascii() else _replaced([cell], _TYPOGRAPHY)[0]
    return bool(_NUMBERS["."].fullmatch(text) or _NUMBERS[","].fullmatch(text))


def _replaced(cells: list[str], replacements: dict[str, str]) -> list[str]:
    text = joined = "\0".join(cells)
    for old, new in replacements.items():
        text = text.replace(old, new)
    return cells if text == joined else text.split("\0")


def read_numbers(cells: Sequence[str], separator: str, locate: Callable[[int], str]) -> Array:
    """The cells of one file, which all use one decimal mark."""
    values = np.full(len(cells), np.nan)
    stored = np.fromiter(map(isinstance, cells, repeat(Stored)), bool)
    typed = ~(stored | np.fromiter(map(_MISSING.__contains__, map(str.lower, cells)), bool))
    values[stored] = np.fromiter(map(float, compress(cells, stored.tolist())), float)
    texts = _replaced([*compress(cells, typed.tolist())], _TYPOGRAPHY)
    mark = _decimal_mark(texts, separator, lambda k: locate(np.flatnonzero(typed)[k]))
    plain = _replaced(texts, {"," if mark == "." else ".": "", " ": "", "'": "", mark: "."})
    values[typed] = np.fromiter(map(float, plain), float)
    for i in np.flatnonzero(np.isinf(values))[:1]:
        raise ValueError(f"{locate(i)}: {cells[i]!r} is too large a number")
    return values


def _decimal_mark(texts: list[str], separator: str, locate: Callable[[int], str]) -> str:
    marks = [mark for mark, form in _NUMBERS.items() if all(map(form.fullmatch, texts))]
    if not marks:
        misfits = ([k for k, text in enumerate(texts) if not form.fullmatch(text)] for form in _NUMBERS.values())
        first = min(misfits, key=len)[0]
        raise ValueError(f"{locate(first)}: cannot read {texts[first][:60]!r} as a number; {_advice(texts[first])}")
    if len(marks) == 2:
        # Where every cell can be read both ways, only a comma-separated file settles it.
        for k, text in enumerate(texts):
            if "," in text or (separator == ";" and "." in text):
                raise ValueError(
                    f"{locate(k)}: {text!r} may have a decimal mark or a thousands separator; "
                    "save the file with commas between cells and decimal points"
                )
    return marks[0]


def _advice(text: str) -> str:
    if is_number(text):
        return "use one decimal mark throughout"
    if text.startswith("="):
        return "the file holds no result for this formula, so open it in a spreadsheet program and save it"
    if text.endswith("%"):
        return "write it without the sign, as a percentage or a fraction, whichever the model uses"
    if is_number(text.rpartition(" ")[0]):
        return "remove the flag or unit after it"
    return "leave the cell empty if the value is missing"
