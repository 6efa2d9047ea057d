"""Lets MkDocs build the manual from pages that also read well in the repository."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

CHANGELOG = Path(__file__).parents[1] / "CHANGELOG.md"


def on_files(files: Files, config: MkDocsConfig) -> None:
    content = CHANGELOG.read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=content))


def on_page_markdown(markdown: str, **_: object) -> str:
    """In a table's code, a repository's viewer needs a bar escaped, and MkDocs would show that."""
    return markdown.replace("../CHANGELOG.md", "changelog.md").replace("\\|", "|")
