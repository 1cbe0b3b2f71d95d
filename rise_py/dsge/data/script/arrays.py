"""MATLAB's arithmetic, indexing and a few of its functions, on matrices with two axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rise_py.dsge.data.limits import MAX_NUMBERS

Matrix = np.ndarray
ALL = slice(None)  # a colon that stands alone

_ELEMENTWISE: dict[str, Any] = {
    **{"+": np.add, "-": np.subtract, ".*": np.multiply, "./": np.divide, ".^": np.power},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal},
    **{"==": np.equal, "~=": np.not_equal, "!=": np.not_equal, "&": np.logical_and, "|": np.logical_or},
}
CONSTANTS = {"NaN": math.nan, "nan": math.nan, "NA": math.nan, "Inf": math.inf, "inf": math.inf, "pi": math.pi}


def check_count(count: float) -> None:
    if not count <= MAX_NUMBERS:
        raise ValueError(f"a data script may compute at most {MAX_NUMBERS:,} numbers")


def scalar(value: float) -> Matrix:
    return np.array(value, dtype=float, ndmin=2)


def matrix(value: Any) -> Matrix:
    if not isinstance(value, np.ndarray) or value.ndim != 2:
        raise ValueError("this needs a number, a vector or a matrix")
    return value


def floats(value: Any) -> Matrix:
    return matrix(value).astype(float, copy=False)


def _size(value: Matrix) -> str:
    return "{}x{}".format(*value.shape)


def _whole(value: Any, least: int) -> np.ndarray:
    numbers = floats(value).ravel(order="F")
    if not ((numbers >= least) & (numbers == np.floor(numbers))).all():
        raise ValueError(f"indices and sizes must be whole numbers, {least} or more")
    check_count(numbers.max(initial=0))
    return numbers.astype(int)


def _one(value: Any, least: int) -> int:
    if matrix(value).size != 1:
        raise ValueError(f"this needs one number, not {_size(value)}")
    return int(_whole(value, least)[0])


def operate(symbol: str, left: Any, right: Any) -> Matrix:
    a, b = floats(left), floats(right)
    mismatch = ValueError(f"sizes {_size(a)} and {_size(b)} do not fit {symbol}")
    if symbol == "*" and a.size != 1 != b.size:
        if a.shape[1] != len(b):
            raise mismatch
        check_count(a.size * b.shape[1])
        return a @ b
    if (symbol == "/" and b.size != 1) or (symbol == "^" and (a.size, b.size) != (1, 1)):
        raise ValueError(f"{symbol} on matrices is not supported; to work element by element, write .{symbol}")
    if any(m != n and 1 not in (m, n) for m, n in zip(a.shape, b.shape)):
        raise mismatch
    check_count(math.prod(np.broadcast_shapes(a.shape, b.shape)))
    if symbol.endswith("^") and ((a < 0) & (b % 1 > 0)).any():
        raise ValueError("a fractional power of a negative number is complex")
    return _ELEMENTWISE[symbol if symbol in _ELEMENTWISE else f".{symbol}"](a, b)


def span(first: Any, step: Any, last: Any) -> Matrix:
    if any(matrix(part).size != 1 for part in (first, step, last)):
        raise ValueError("the ends and the step of a range must be single numbers")
    a, h, b = (floats(part).item() for part in (first, step, last))
    steps = (b - a) / h if h else -1
    check_count(abs(steps))
    return a + h * np.arange(max(0, math.floor(steps + 1e-10) + 1), dtype=float)[None]


def join(parts: Sequence[Any], axis: int) -> Matrix:
    filled = [part for part in map(matrix, parts) if part.size]
    for part in filled:
        if part.shape[1 - axis] != filled[0].shape[1 - axis]:
            raise ValueError(f"pieces of size {_size(filled[0])} and {_size(part)} do not fit together in a matrix")
    check_count(sum(part.size for part in filled))
    return np.concatenate(filled, axis) if filled else np.empty((0, 0))


def _positions(subscript: Any, length: int) -> np.ndarray:
    if subscript is ALL:
        return np.arange(length)
    if matrix(subscript).dtype == bool:
        return np.flatnonzero(subscript.ravel(order="F"))
    return _whole(subscript, 1) - 1


def _within(subscripts: Sequence[Any], value: Matrix) -> list[np.ndarray]:
    if len(subscripts) not in (1, 2):
        raise ValueError("a matrix takes one or two indices")
    lengths = value.shape if len(subscripts) == 2 else (value.size,)
    positions = [_positions(subscript, length) for subscript, length in zip(subscripts, lengths)]
    for chosen, length in zip(positions, lengths):
        if chosen.max(initial=-1) >= length:
            raise ValueError(f"index {chosen.max() + 1} is outside a matrix of size {_size(value)}")
    check_count(math.prod(map(len, positions)))
    return positions


def pick(value: Matrix, subscripts: Sequence[Any]) -> Matrix:
    positions = _within(subscripts, value)
    if len(positions) == 2:
        return value[np.ix_(*positions)]
    picked, subscript = value.ravel(order="F")[positions[0]], subscripts[0]
    if subscript is ALL:
        return picked[:, None]
    if 1 in value.shape and value.size != 1 and 1 in subscript.shape:  # a vector keeps its own direction
        return picked[None] if len(value) == 1 else picked[:, None]
    if subscript.dtype == bool:
        return picked[None] if len(subscript) == 1 else picked[:, None]
    return picked.reshape(subscript.shape, order="F")


def delete(value: Matrix, subscripts: Sequence[Any]) -> Matrix:
    positions = _within(subscripts, value)
    if len(positions) == 1 and 1 in value.shape:
        return np.delete(value, positions[0], axis=int(len(value) == 1))
    for axis in (0, 1) if len(positions) == 2 else ():
        if subscripts[1 - axis] is ALL:
            return np.delete(value, positions[axis], axis)
    raise ValueError("only whole rows or columns can be deleted")


def place(value: Matrix, subscripts: Sequence[Any], new: Matrix) -> Matrix:
    """`value` with `new` at these subscripts, grown with zeros where they reach past it."""
    if len(subscripts) == 1:
        if value.shape[1] == 1 < len(value) or (len(value) <= 1 and subscripts[0] is not ALL):
            return place(value, [subscripts[0], scalar(1)] if len(value) > 1 else [scalar(1), subscripts[0]], new)
        _within(subscripts, value)
        flat = place(value.reshape(-1, 1, order="F"), [subscripts[0], scalar(1)], new)
        return flat.reshape(value.shape, order="F")
    if len(subscripts) != 2:
        raise ValueError("a matrix takes one or two indices")
    lengths = list(value.shape)
    if value.shape == (0, 0):  # a colon takes its length from what is assigned
        lengths = list(new.shape) if all(s is ALL for s in subscripts) or 1 not in new.shape else [new.size] * 2
    rows, columns = (_positions(subscript, length) for subscript, length in zip(subscripts, lengths))
    block = (len(rows), len(columns))
    if new.size != 1 and [n for n in new.shape if n != 1] != [n for n in block if n != 1]:
        raise ValueError(f"{_size(new)} values do not fit {block[0]}x{block[1]} places")
    shape = [max(length, int(chosen.max(initial=-1)) + 1) for length, chosen in zip(value.shape, (rows, columns))]
    check_count(max(math.prod(shape), math.prod(block)))
    result = np.zeros(shape, np.result_type(value, new) if value.size else new.dtype)
    result[: len(value), : value.shape[1]] = value
    result[np.ix_(rows, columns)] = new if new.size == 1 else new.reshape(block)
    return result


def _real(function: Callable[[Matrix], Matrix]) -> Callable[[Any], Matrix]:
    def apply(value: Any) -> Matrix:
        if (floats(value) < 0).any():  # numpy's NaN would pass for a missing value
            raise ValueError(f"the {function.__name__} of a negative number is complex")
        return function(floats(value))

    return apply


def _axis(value: Any, dimension: Any = None) -> int:
    if not matrix(value).size:
        raise ValueError("the matrix is empty")
    axis = int(len(value) == 1) if dimension is None else _one(dimension, 1) - 1
    if axis > 1:
        raise ValueError("a matrix has two dimensions")
    return axis


def _sum(value: Any, dimension: Any = None) -> Matrix:
    return floats(value).sum(_axis(value, dimension), keepdims=True)


def _mean(value: Any, dimension: Any = None) -> Matrix:
    return floats(value).mean(_axis(value, dimension), keepdims=True)


def _nanmean(value: Any, dimension: Any = None) -> Matrix:
    known = ~np.isnan(floats(value))
    return _sum(np.where(known, value, 0), dimension) / _sum(known, dimension)


def _std(value: Any) -> Matrix:
    return np.sqrt(_sum((floats(value) - _mean(value)) ** 2) / max(value.shape[_axis(value)] - 1, 1))


def _detrend(value: Any, degree: Any = None) -> Matrix:
    if _axis(value) and value.size > 1:
        return _detrend(value.T, degree).T
    order = 1 if degree is None else {"constant": 0, "linear": 1}.get(degree) if isinstance(degree, str) else None
    order = _one(degree, 0) if order is None else order
    if order > 3 or not np.isfinite(value).all():
        raise ValueError("detrend takes a degree up to 3, and no missing values")
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, len(value)), order + 1))[0]
    return floats(value) - basis @ (basis.T @ value)


def _filled(number: float) -> Callable[..., Matrix]:
    def fill(rows: Any, columns: Any = None) -> Matrix:
        shape = _whole(rows, 0).tolist() if columns is None else [_one(rows, 0), _one(columns, 0)]
        shape = shape * 2 if len(shape) == 1 else shape
        check_count(math.prod(shape))
        return matrix(np.full(shape, number))

    return fill


def _reshape(value: Any, rows: Any, columns: Any = None) -> Matrix:
    if columns is None:
        return matrix(matrix(value).reshape(_whole(rows, 0), order="F"))
    return matrix(value).reshape([_one(n, 0) if matrix(n).size else -1 for n in (rows, columns)], order="F")


def _repmat(value: Any, rows: Any, columns: Any) -> Matrix:
    times = _one(rows, 0), _one(columns, 0)
    check_count(max(matrix(value).size, 1) * times[0] * times[1])
    return np.tile(value, times)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"log": _real(np.log), "log10": _real(np.log10), "sqrt": _real(np.sqrt)},
    **{"zeros": _filled(0.0), "ones": _filled(1.0), "NaN": _filled(math.nan), "nan": _filled(math.nan)},
    **{"sum": _sum, "mean": _mean, "nanmean": _nanmean, "std": _std, "detrend": _detrend},
    **{"reshape": _reshape, "repmat": _repmat},
    "exp": lambda x: np.exp(floats(x)),
    "abs": lambda x: np.abs(floats(x)),
    "isnan": lambda x: np.isnan(floats(x)),
    "diff": lambda x: np.diff(floats(x), axis=_axis(x)) if matrix(x).size > 1 else np.empty((0, 0)),
    "cumsum": lambda x: np.cumsum(floats(x), axis=_axis(x)),
    "demean": lambda x: floats(x) - _nanmean(x),  # Dynare's own
    "flipud": lambda x: matrix(x)[::-1],
    "transpose": lambda x: matrix(x).T,
    "size": lambda x, n=None: np.array([matrix(x).shape], float) if n is None else scalar(x.shape[_axis(x, n)]),
    "numel": lambda x: scalar(matrix(x).size),
    "length": lambda x: scalar(max(x.shape) if matrix(x).size else 0),
    "dates": lambda text: text,  # as in INIT__ = dates('1990Q1')
}
