"""The words of a MATLAB data script."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Token(NamedTuple):
    kind: str  # number, name, text, symbol, or eof
    text: str
    start: int
    spaced: bool  # whether space comes before it, which separates the elements of a matrix


_SPACE = re.compile(r"(?:[^\S\n]++|\.\.\.[^\n]*+\n?|[%#][^\n]*+)*+")
_WORD = re.compile(
    r"(?P<number>(?:[0-9]+(?:\.(?![*/^']|\.\.)[0-9]*)?|\.[0-9]+)(?:[eEdD][+-]?[0-9]+)?)"
    r"|(?P<name>[A-Za-z]\w*)"
    r"""|(?P<text>'(?:[^'\n]|'')*+'|"[^"\n]*")"""
    r"|(?P<symbol>\.[*/^']|[<>=~!]=|.|\n)"
    r"|(?P<eof>)"
)
_BLOCK_MARK = re.compile(r"\s*[%#]([{}])\s*")


def without_block_comments(text: str) -> str:
    lines, depth = [], 0
    for line in text.split("\n"):
        mark = _BLOCK_MARK.fullmatch(line)
        depth += bool(mark and mark[1] == "{")
        lines.append("%" if depth else line)
        depth -= bool(depth and mark and mark[1] == "}")
    return "\n".join(lines)


def tokens(text: str, position: int = 0) -> Iterator[Token]:
    after_value = False
    brackets: list[str] = []
    while True:
        space = _SPACE.match(text, position)
        assert space is not None
        start = space.end()
        spaced, in_matrix = start > position, bool(brackets) and brackets[-1] != "("
        if after_value and text.startswith("'", start) and not (spaced and in_matrix):
            kind, word = "symbol", "'"
        else:
            found = _WORD.match(text, start)
            assert found is not None and found.lastgroup
            kind, word = found.lastgroup, found[0]
        if word in ("(", "[", "{"):
            brackets.append(word)
        elif word in (")", "]", "}") and brackets:
            brackets.pop()
        # After a name that starts a statement, as in load 'us.dat', a spaced quote opens text.
        is_command = kind == "name" and word == "load"
        after_value = (kind != "symbol" and not is_command) or word in (")", "]", "}", "'", ".'")
        position = start + len(word)
        yield Token(kind, word, start, spaced)
