"""The user's own MATLAB files, which a model file may call."""

import os
import re
from pathlib import Path

from rise_py.dsge.language.dynare.script import QUOTED
from rise_py.dsge.language.source import MAX_BYTES, find_file

_REACHES_MODEL = re.compile(r"\b(global|evalin|assignin|set_param_value|set_shock_stderr_value)\b")
_TEXT = re.compile(rf"{QUOTED}|%.*")


class Folders:
    """The model's folder, and those that `addpath` names."""

    def __init__(self, first: Path) -> None:
        self._folders = [first]
        self._code: dict[str, tuple[Path, str] | None] = {}

    def add(self, statement: str) -> None:
        quoted = [text[1:-1] for text in re.findall(QUOTED, statement)]
        names = quoted or statement.split()[1:] or ["."]
        for name in (*names, "/".join(names).lstrip("/\\")):  # several folders, or the parts of one
            folder = self._folders[0] / name.replace("\\", "/")
            self._folders.append(folder)
            if "genpath" in statement and ".." not in name and folder.is_relative_to(self._folders[0]):
                self._folders += [Path(inner) for inner, _, _ in os.walk(folder)]
        self._folders = [*dict.fromkeys(self._folders)]
        self._code.clear()

    def _read(self, name: str) -> tuple[Path, str] | None:
        """A file and its code, without comments and text."""
        if name not in self._code:
            path = next(filter(None, (find_file(folder / f"{name}.m", ()) for folder in self._folders)), None)
            self._code[name] = None
            if path:
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    self._code[name] = path, _TEXT.sub(" ", file.read(MAX_BYTES))
        return self._code[name]

    def script(self, name: str) -> str | None:
        """The code of `name`, if that is a script. Unlike a function, it shares its caller's variables."""
        found = self._read(name)
        return found[1] if found and not re.match(r"\s*(function|classdef)\b", found[1]) else None

    def reaching_model(self, statement: str) -> Path | None:
        """A file that `statement` calls, directly or through others, and that has a way to change the model."""
        waiting, seen = [_TEXT.sub(" ", statement)], set[str]()
        while waiting:
            for name in sorted(set(re.findall(r"(?<![\w.])[A-Za-z]\w*", waiting.pop())) - seen):
                seen.add(name)
                if found := self._read(name):
                    if _REACHES_MODEL.search(found[1]):
                        return found[0]
                    waiting.append(found[1])
        return None
