"""MkDocs hooks that bring the README and the tutorials into the site, so that links work there and in a clone."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    pages = {"index.md": (ROOT / "README.md").read_text("utf-8").replace("](docs/", "](")}
    for script in (ROOT / "tutorials").glob("*.py"):
        pages[f"tutorials/{script.stem}.md"] = f"# {script.name}\n\n```python\n{script.read_text('utf-8')}```\n"
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, **_):
    return re.sub(r"\]\(\.\./(tutorials/\w+)\.py", r"](\1.md", markdown).replace("](../README.md", "](index.md")
