"""The package keeps its shape: only a domain knows that it is running.

`make lint` checks the imports. These are the rules that imports cannot show.
"""

import ast
import re
from pathlib import Path

import pytest

import nextevent

PACKAGE = Path(nextevent.__file__).parent
ROOT = Path(__file__).parents[1]
# The settings declare --profile, and their registry turns it into a domain.
KNOW_THE_DOMAINS = "baskets", "timelines", "visits", "settings"
SHARED = [
    f for f in PACKAGE.rglob("*.py") if f.relative_to(PACKAGE).parts[0] not in KNOW_THE_DOMAINS
]


def questions_about_the_domain(source):
    for node in ast.walk(ast.parse(source)):
        if (isinstance(node, ast.Constant) and node.value in ("retail", "clinical")) or (
            isinstance(node, ast.Attribute)
            and node.attr in ("profile", "visits", "counts_subjects")
        ):
            yield node.lineno


@pytest.mark.parametrize(
    "source", ["settings.subjects.profile == x", "name != 'retail'", "not terms.counts_subjects"]
)
def test_a_question_about_the_domain_is_noticed(source):
    assert list(questions_about_the_domain(source)) == [1]


def test_shared_code_does_not_ask_which_domain_is_running():
    asking = {
        (str(file.relative_to(PACKAGE)), line)
        for file in SHARED
        for line in questions_about_the_domain(file.read_text())
    }
    assert len(SHARED) > 100
    assert asking == set()


def test_every_module_opens_with_its_purpose():
    silent = [f for f in PACKAGE.rglob("*.py") if not ast.get_docstring(ast.parse(f.read_text()))]
    assert silent == []


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("*.md")), ids=lambda page: page.name)
def test_the_docs_name_only_source_files_that_exist(page):
    named = set(re.findall(r"`((?:\w+/)+\w+\.py)`", page.read_text()))
    # The reader writes these two, by the pages' examples.
    sources = {name for name in named if not name.endswith(("wilson.py", "till.py"))}
    folders = PACKAGE, ROOT, ROOT / "benchmarks"
    assert [n for n in sources if not any((each / n).exists() for each in folders)] == []
