"""A model file's text, and errors that point into it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rise_py.dsge.specification import ModelFileError

EXTENSIONS = (".rs", ".rz", ".dsge", ".mod")
MAX_BYTES = 20_000_000


@dataclass(frozen=True)
class Source:
    """Positions count characters of `text`. Only `locate` turns them into lines, so that is the one place
    for a macro processor to map expanded text back to what the user wrote."""

    name: str
    text: str

    def locate(self, position: int) -> str:
        line = self.text.count("\n", 0, position) + 1
        return f"{self.name}, line {line}"

    def error(self, position: int, message: str) -> ModelFileError:
        return ModelFileError(f"{self.locate(position)}: {message}")

    def unsupported(self, position: int, feature: str, remedy: str = "") -> ModelFileError:
        return self.error(position, f"{feature} is not supported" + (f"; {remedy}" if remedy else ""))

    def blanked(self, pattern: re.Pattern[str]) -> "Source":
        """The text with spaces for the matches of `pattern`, except those of its group `keep`."""

        def blank(match: re.Match[str]) -> str:
            if match.lastgroup == "unclosed":
                raise self.error(match.start(), "this block comment is never closed")
            return match[0] if match.lastgroup == "keep" else re.sub(r"[^\n]", " ", match[0])

        return replace(self, text=pattern.sub(blank, self.text))


def open_source(file: str | os.PathLike[str] | Sequence[str]) -> Source:
    if not isinstance(file, str | os.PathLike):
        if not (isinstance(file, Sequence) and all(isinstance(line, str) for line in file)):
            raise TypeError(f"a model is a file name or a list of lines; got {type(file).__name__}")
        return Source("model text", "\n".join(file))
    if "\n" in str(file):
        return Source("model text", str(file))
    path = Path(file).expanduser()
    candidates = [path, *(Path(f"{path}{extension}") for extension in EXTENSIONS)]
    found = next((candidate for candidate in candidates if candidate.is_file()), None)
    if found is None:
        raise FileNotFoundError(f"there is no model file {str(file)!r}; the current folder is {Path.cwd()}")
    if found.suffix.lower() not in EXTENSIONS:
        raise ModelFileError(f"{found}: the extension tells the language; use one of {', '.join(EXTENSIONS)}")
    if found.stat().st_size > MAX_BYTES:
        raise ModelFileError(f"{found}: model files are limited to {MAX_BYTES // 10**6} MB")
    # Old files have accented comments in other encodings; names and equations are ASCII in all of them.
    source = Source(str(found), found.read_text(encoding="utf-8-sig", errors="replace"))
    if "\0" in source.text:
        raise ModelFileError(f"{found}: this is not UTF-8 text; save it with that encoding")
    return source
