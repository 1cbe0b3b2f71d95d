"""The header and the numbers of a table, as people type them."""

import math
import re
from collections.abc import Callable, Sequence

from rise_py.common.options import suggest

_MISSING = {"", "nan", "na", "n/a", "#n/a", "#na", ".", "..", "null", "none"}
_EXPONENT = r"(?:[eE][+-]?\d+)?"
# A number with this decimal mark, and perhaps the other one between thousands.
_NUMBERS = {
    mark: re.compile(rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}")
    for mark, other in ((".", ","), (",", "."))
}
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})


def check_header(labels: Sequence[str], observables: Sequence[str], where: str) -> None:
    for name in observables:
        if name not in labels:
            others = [label for label in labels if label and label not in observables]
            hint = suggest(name, others).replace("choose from", "the other columns are") if others else "add one"
            raise ValueError(f"{where}: there is no column for the observable {name!r}; {hint}")
        if labels.count(name) > 1:
            raise ValueError(f"{where}: the column {name!r} appears {labels.count(name)} times; keep one")


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def read_numbers(cells: Sequence[str], separator: str, locate: Callable[[int], str]) -> list[float]:
    """The cells of one file, which all use one decimal mark."""
    texts = [cell.translate(_TYPOGRAPHY) for cell in cells]
    filled = [i for i, text in enumerate(texts) if not is_missing(text)]
    misfits = {mark: [i for i in filled if not form.fullmatch(texts[i])] for mark, form in _NUMBERS.items()}
    mark = min(misfits, key=lambda mark: len(misfits[mark]))
    if misfits[mark]:
        first = misfits[mark][0]
        mixed = any(form.fullmatch(texts[first]) for form in _NUMBERS.values())
        advice = "use one decimal mark throughout" if mixed else "leave the cell empty if the value is missing"
        raise ValueError(f"{locate(first)}: cannot read {cells[first]!r} as a number; {advice}")
    if not any(misfits.values()):
        # Where every cell can be read both ways, only a comma-separated file settles it.
        doubtful = [i for i in filled if "," in texts[i] or (separator == ";" and "." in texts[i])]
        if doubtful:
            raise ValueError(
                f"{locate(doubtful[0])}: {cells[doubtful[0]]!r} may have a decimal mark or a thousands "
                "separator; save the file with commas between cells and decimal points"
            )
    plain = str.maketrans({",": None, ".": None, " ": None, "'": None, mark: "."})
    values = [math.nan if is_missing(text) else float(text.translate(plain)) for text in texts]
    for i in filled:
        if math.isinf(values[i]):
            raise ValueError(f"{locate(i)}: {cells[i]!r} is too large a number")
    return values
