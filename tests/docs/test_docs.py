"""The manual points at nothing that does not exist, and lists the reasons that the code has."""

import ast
import re
from pathlib import Path

import pytest

REPO = Path(__file__).parents[2]
PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_their_anchors_resolve(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {page.name for page in PAGES[1:]} <= set(re.findall(r"\(docs/([\w-]+\.md)", prose(PAGES[0])))


@each_page
def test_each_test_that_is_named_exists(page):
    """A page names one as `folder/file.py::test`, or by either half alone."""
    files = {file.as_posix(): file.read_text() for file in (REPO / "tests").rglob("*.py")}

    def exists(path, name):
        return any(file.endswith(f"/{path}" if path else "") and f"def {name}" in text for file, text in files.items())

    named = re.findall(r"(?<![\w/.])(?:([\w/]+\.py)::)?(test_\w+)(?![\w.])", prose(page))
    missing = [f"{path}::{name}" for path, name in named if not exists(path, f"{name}(")]
    missing += [path for path in re.findall(r"`((?:\w+/)*test_\w+\.py)`", prose(page)) if not exists(path, "")]
    assert missing == []


@each_page
def test_each_module_that_is_named_exists(page):
    named = re.findall(r"`((?:\w+/)+\w+\.py)`", prose(page))
    roots = (REPO, REPO / "operator/testrun", REPO / "tests")
    assert [path for path in named if not any((root / path).exists() for root in roots)] == []


# Where each of these takes its reason.
_TAKES = {"Standing": 1} | dict.fromkeys(
    ["Obstacle", "_error", "GitHubError", "SessionError", "Problem", "ProblemError"], 0
)


def reasons_in_code():
    files = (REPO / "operator/testrun").rglob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    constants, given = {}, []
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(str(value))) if name.isupper():
                constants[name] = ast.Constant(value)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments) if name in _TAKES:
                given += arguments[_TAKES[name] :][:1]
            case ast.Tuple([ast.Constant("True" | "False" | "Unknown"), reason, _]):  # a condition
                given.append(reason)
    given = [constants.get(getattr(node, "id", None) or getattr(node, "attr", None), node) for node in given]
    found = {node.value for node in given if isinstance(node, ast.Constant)}
    # ConfigMapNotFound is put together, and CommandFailed shows only as another reason's message.
    return found - {"False", "CommandFailed"} | {"ConfigMapNotFound"}


def test_troubleshooting_has_every_reason_and_no_other():
    cells = re.findall(r"(?m)^\| (`[^|]*) \|", prose(REPO / "docs/troubleshooting.md"))
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == reasons_in_code()
