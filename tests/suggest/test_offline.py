"""Suggestions and drafts by rule."""

import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.api.suggestions import Draft
from testrun.suggest import SuggestError, drafts, inspection, markup, writing
from testrun.suggest.markup import Page
from testrun.suggest.source import Source
from tests.runner.harness import write
from tests.suggest.apps import IMPORTS, SITE, advisor, package


def test_changed_routes_that_no_test_visits_come_first(tmp_path):
    answer = advisor(tmp_path, SITE, ["app/page.tsx", "parts/price.ts"]).suggest(10)
    ranked = [(each.route, each.priority) for each in answer.suggestions]
    assert ranked == [("/cart", "high"), ("/", "medium"), ("/about", "low"), ("/items/{id}", "low")]
    first = answer.suggestions[0]
    assert (first.files, first.steps[-1]) == (["parts/price.ts", "app/cart/page.tsx"], 'Expect the heading "Cart"')
    assert answer.summary == "Tests visit 1 of 4 routes. The change to 2 files reaches 2 routes, with no test for 1."
    assert answer.provider.name == "offline"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.html", "{% if a %}<h1>No</h1>{% endif %}<h1>A &amp; <b>B</b></h1><h2>Hi {{ name }}</h2><h2 hidden>No</h2>"),
        ("a.ejs", "<% if (a) { %><h1>No</h1><% } %><h1>A & B</h1><dialog><button>No</button></dialog>"),
        ("a.svelte", "<script>let a = '<h1>No</h1>'</script>{#if a}<h2>No</h2>{/if}<h1>A & B</h1>"),
        ("a.vue", "<template><h1 v-if='a'>No</h1><template #x><h2>No</h2></template><h1>A & B</h1></template>"),
        ("a.astro", "---\nconst a = '<h2>No</h2>'\n---\n{a && (<h2>No</h2>)}<h1>A & B</h1>"),
        (
            "a.jsx",
            "function A() { if (a) return <h1>No</h1>; return (<p>{a && <h2>No</h2>}<h1>A &amp; B</h1></p>) }\n"
            "const B = () => <h1>No</h1>\nexport default A",
        ),
    ],
)
def test_only_what_a_page_always_shows_is_expected(tmp_path, file, text):
    write(tmp_path, {file: text})
    assert markup.read(Source(tmp_path), file) == Page(headings=("A & B",))


def test_drafts_follow_the_suites_style(tmp_path):
    spec = 'import { test, expect } from "./fixtures"\n\ntest("a", async ({ page }) => {\n\tawait page.goto("/")\n})\n'
    files = {name: text for name, text in SITE.items() if "e2e" not in name} | {"e2e/about.e2e.ts": spec}
    answer = advisor(tmp_path, files, target="e2e/new").generate(10)
    assert [each.file for each in answer.drafts] == [
        "e2e/new/about.e2e.ts",
        "e2e/new/cart.e2e.ts",
        "e2e/new/home.e2e.ts",
    ]
    assert answer.drafts[0].code.startswith('import { test, expect } from "../fixtures"\n')
    assert (
        '\n\tawait expect(page.getByRole("heading", { name: "About us" }).first()).toBeVisible()\n'
        in answer.drafts[0].code
    )
    assert [each.route for each in answer.skipped] == ["/items/{id}"]
    assert advisor(tmp_path, {}).generate(1).drafts[0].file == "e2e/about-2.e2e.ts"


def test_a_python_suite_gets_python(tmp_path):
    files = {"index.html": "", "a.html": "<label>Name <input></label>", "tests/test_home.py": 'page.goto("/")'}
    (draft,) = advisor(tmp_path, files).generate(10).drafts
    assert draft.file == "tests/test_a_html.py"
    assert '    expect(page.get_by_label("Name").first).to_be_visible()\n' in draft.code


@pytest.mark.parametrize(("file", "address"), [("index.html", "/"), ("a-b.html", "/a-b.html")])
def test_a_page_without_a_heading_is_not_mistaken_for_the_sign_in_page(tmp_path, file, address):
    codes = {each.route: each.code for each in advisor(tmp_path, {"index.html": "", file: ""}).generate(2).drafts}
    pattern = ast.literal_eval(re.search(r"new RegExp\((.*)\)\)", codes[address])[1])
    assert re.search(pattern, f"https://shop.test{address}?tab=1")
    assert not re.search(pattern, f"https://shop.test/login?next={address}")


@given(st.text(), st.sampled_from("'\""))
def test_a_pages_text_stays_text(text, quote):
    assert ast.literal_eval(literal := writing.literal(text, quote)) == text
    assert inspection.fault("a.ts", f"{IMPORTS}test({literal}, () => expect(a).toBe({literal}))") is None


@pytest.mark.parametrize(
    ("file", "code", "fault"),
    [
        ("a.ts", "```ts\ntest('a', () => {", "does not parse"),
        ("a.ts", "// test('a', () => expect(a).toBe(1))", "has no test"),
        ("a.ts", "test('a', () => { expect(a); expect(true).toBe(true) })", "asserts nothing"),
        ("a.ts", "test('a', () => { test.skip(); expect(a).toBe(1) })", "skips"),
        ("a.ts", "test('a', () => expect(1 + 1).toBe(2))", "asserts nothing"),
        ("a.py", "def test_a(page):\n assert 1 + 1 == 2", "asserts nothing"),
        ("a.py", "def test_a(page):\n expect(page).to_have_title('a')", "does not import expect"),
        ("a.py", "from playwright.sync_api import expect\ndef test_a(page):\n expect(page).a()", "asserts nothing"),
        ("a.py", "@pytest.mark.xfail\ndef test_a(page):\n assert a", "skips"),
    ],
)
def test_what_is_not_a_test_is_no_draft(file, code, fault):
    assert fault in inspection.fault(file, IMPORTS * file.endswith("ts") + code)


@pytest.mark.parametrize(
    ("file", "lead", "unknown"),
    [
        ("e2e/new/a.ts", "import { a } from '../help'; import 'dayjs'", None),
        ("e2e/new/a.ts", "import { a } from './help'", "e2e/new/help"),
        ("e2e/a.ts", "import a from 'nope'; require('node:child_process')", "node:child_process, nope"),
        ("test_a.py", "import re\nfrom pages.cart import Cart", None),
        ("test_a.py", "import subprocess", "subprocess"),
    ],
)
def test_a_draft_imports_only_what_the_suite_does(tmp_path, file, lead, unknown):
    tests = {"e2e/b.spec.ts": "import './help'; import d from 'dayjs'", "test_b.py": "from pages.cart import Cart"}
    write(tmp_path, tests | {"e2e/help.ts": ""})
    body = (
        "def test_a(page): assert page.url" if file.endswith("py") else IMPORTS + "test('a', () => expect(a).toBe(1))"
    )
    fault = inspection.Suite(Source(tmp_path), tests).fault(file, f"{lead}\n{body}")
    assert fault == (unknown and f"The draft imports {unknown}, which no test of the suite does.")


def test_no_draft_leaves_the_site_or_seems_to_change_it(tmp_path):
    paths = ["/\\other.example/x", "/a/:action", "/admin/reset-db", "/reset-password"]
    files = package("express") | {
        "app.js": "const app = require('express')()\n" + "".join(f"app.get({path!r}, show)\n" for path in paths),
        "e2e/a.spec.ts": IMPORTS + "test('a', ({ page }) => page.goto('/a/delete'))",
    }
    answer = advisor(tmp_path, files, ["app.js"]).generate(10)
    assert ([each.route for each in answer.drafts], len(answer.skipped)) == (["/reset-password"], 3)


def test_a_draft_is_not_blamed_for_one_with_a_longer_name(tmp_path):
    def run(some):
        if len(some) == 2:
            return {"reason": "LoadFailed", "message": "SyntaxError: e2e/user-edit.spec.ts: no", "tests": []}
        return {"reason": "TestsPassed", "tests": [{"file": some[0].file, "outcome": "passed"}]}

    both = [Draft(route="/", file=f"e2e/{name}.spec.ts", code="") for name in ("edit", "user-edit")]
    verified = drafts.verify(both, drafts.Folder(tmp_path), run, lambda _: None)
    assert [each.status for each in verified] == ["passing", "failing"]


def test_a_draft_goes_neither_outside_nor_over_a_file(tmp_path):
    root = tmp_path / "repo"
    write(root, {"mine.spec.js": "mine"})
    (root / "linked").symlink_to(tmp_path)
    (root / "dangling.spec.js").symlink_to(tmp_path / "new")
    folder = drafts.Folder(root)
    folder.write(Draft(route="/", file="edited.spec.js", code=""))
    (root / "edited.spec.js").write_text("mine")
    for file in ("mine.spec.js", "edited.spec.js", "../a.spec.js", "linked/a.spec.js", "dangling.spec.js"):
        with pytest.raises(SuggestError):
            folder.write(Draft(route="/", file=file, code=""))
    assert [each.name for each in tmp_path.iterdir()] == ["repo"]
    assert (root / "mine.spec.js").read_text() == (root / "edited.spec.js").read_text() == "mine"


@given(st.lists(st.sampled_from(["passed", "failed", "flaky", "skipped", "interrupted"]), max_size=3))
def test_a_draft_passes_only_if_it_has_tests_and_all_passed(outcomes):
    tests = [{"file": "web/e2e/a.spec.js", "outcome": each} for each in outcomes]
    report = {"message": None, "tests": [*tests, {"file": "a.spec.js", "outcome": "passed"}]}
    draft = drafts.judged(Draft(route="/", file="web/e2e/a.spec.js", code=""), report)
    assert (draft.status == "passing") == (set(outcomes) == {"passed"}) == (draft.error is None)
