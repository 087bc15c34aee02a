"""MkDocs hooks that add the README and the licence, which lie outside docs/, to the site."""

from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PAGES = {"README.md": "index.md", "LICENSE": "licence.md"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds each of PAGES, with its links rewritten as if it were in docs/."""
    for source, page in PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        for other in PAGES:
            text = text.replace(f"]({other}", f"](../{other}")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Points the links to those files at their pages in the site."""
    for source, page in PAGES.items():
        markdown = markdown.replace(f"../{source}", page)
    return markdown
