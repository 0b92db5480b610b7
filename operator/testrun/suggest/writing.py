"""The offline provider's drafts. They send only GETs, and none whose address suggests that it changes something."""

import json
import re
from collections.abc import Iterator
from urllib.parse import quote as url_quote

from testrun.suggest.rules import Gap
from testrun.suggest.style import Style

_CHANGES_STATE = re.compile(
    r"(log|sign)[_-]?out|delete|remove|unsubscribe|reset(?![_-]?password)|clear|purge|seed|destroy|revoke|cancel",
    re.IGNORECASE,
)
_ON_THE_SITE = re.compile(r"/(?!/)[^\\\x00-\x1f]*")  # a browser reads a backslash as a slash, and drops a tab


def obstacle(gap: Gap) -> str | None:
    if gap.method != "GET":
        return f"A {gap.method} needs data that the rules cannot make up."
    if not gap.route.example:
        return "No test shows a value for its parameters."
    if not _ON_THE_SITE.fullmatch(gap.route.example):
        return "Its address could lead to another site."
    if _CHANGES_STATE.search(f"{gap.route.path} {gap.route.example}"):
        return "Going by its name, opening it may change something."
    return None


def literal(text: str, quote: str) -> str:
    """The same in JavaScript and in Python."""
    inner = json.dumps(text, ensure_ascii=False)[1:-1]
    if quote == "'":
        inner = re.sub(r"""\\.|'""", lambda found: {'\\"': '"', "'": "\\'"}.get(found[0], found[0]), inner)
    return quote + inner + quote


def _address_pattern(gap: Gap) -> str | None:
    """Shows that this is not a sign-in page in its place, where no heading would."""
    address = re.escape(url_quote((gap.route.example or "").rstrip("/"), safe="/@:+,=")).replace("\\-", "-")
    return f"//[^/]+{address}/?([?#]|$)" if gap.route.guarded or not gap.page.headings else None


def _javascript_steps(gap: Gap, quote: str) -> Iterator[str]:
    page, address = gap.page, literal(gap.route.example or "", quote)
    if gap.route.kind == "api":
        yield f"const response = await request.get({address}, {{ maxRedirects: 0 }})"
        yield "await expect(response).toBeOK()"
        return
    yield f"page.on({literal('pageerror', quote)}, error => errors.push(error.message))"
    yield ""
    yield f"const response = await page.goto({address})"
    yield "expect(response?.status()).toBeLessThan(400)"
    if pattern := _address_pattern(gap):
        yield f"await expect(page).toHaveURL(new RegExp({literal(pattern, quote)}))"
    if page.title:
        yield f"await expect(page).toHaveTitle({literal(page.title, quote)})"
    for role, name in _landmarks(gap):
        name = literal(name, quote)
        by = f"{role}({name})" if role[0].isupper() else f"Role({literal(role, quote)}, {{ name: {name} }})"
        yield f"await expect(page.getBy{by}.first()).toBeVisible()"
    yield "expect(errors).toEqual([])"


def _landmarks(gap: Gap) -> list[tuple[str, str]]:
    page = gap.page
    kinds = {"heading": page.headings, "Label": page.labels, "Placeholder": page.placeholders, "button": page.buttons}
    return [(kind, name) for kind, names in kinds.items() for name in names]


def _javascript(gap: Gap, title: str, style: Style) -> list[str]:
    end, quote, is_page = ";" * style.semicolons, style.quote, gap.route.kind == "page"
    modules = {style.test_from: "test", style.expect_from: "expect"}
    form = "const {{ {} }} = require({})" if style.commonjs else "import {{ {} }} from {}"
    imports = [
        form.format(names if len(modules) > 1 else "test, expect", literal(module, quote)) + end
        for module, names in modules.items()
    ]
    errors = [f"const errors{': string[]' * (style.language == 'TypeScript')} = []"] * is_page
    body = [step and style.indent + step + end for step in (*errors, *_javascript_steps(gap, quote))]
    return [
        *imports,
        "",
        f"test({literal(title, quote)}, async ({{ {'page' if is_page else 'request'} }}) => {{",
        *body,
        f"}}){end}",
    ]


def _python_steps(gap: Gap, quote: str) -> Iterator[str]:
    page, address = gap.page, literal(gap.route.example or "", quote)
    if gap.route.kind == "api":
        yield f"expect(page.request.get({address}, max_redirects=0)).to_be_ok()"
        return
    yield "errors = []"
    yield f"page.on({literal('pageerror', quote)}, lambda error: errors.append(error.message))"
    yield ""
    yield f"assert page.goto({address}).status < 400"
    if pattern := _address_pattern(gap):
        yield f"expect(page).to_have_url(re.compile({literal(pattern, quote)}))"
    if page.title:
        yield f"expect(page).to_have_title({literal(page.title, quote)})"
    for role, name in _landmarks(gap):
        name = literal(name, quote)
        by = f"{role.lower()}({name})" if role[0].isupper() else f"role({literal(role, quote)}, name={name})"
        yield f"expect(page.get_by_{by}.first).to_be_visible()"
    yield "assert errors == []"


def _python(gap: Gap, title: str, style: Style) -> list[str]:
    body = [step and style.indent + step for step in _python_steps(gap, style.quote)]
    used = "".join(body)
    imports = ["import re", ""] * ("(re.compile(" in used)
    imports.append("from playwright.sync_api import Page" + ", expect" * ("expect(" in used))
    name = slug(f"home {title}" if gap.route.path == "/" else title, "_")
    return [*imports, "", "", f"def test_{name}(page: Page):", *body]


def slug(text: str, separator: str) -> str:
    return separator.join(re.findall("[a-z0-9]+", text.lower()))[:60].strip(separator) or "home"


def code(gap: Gap, title: str, style: Style) -> str:
    return "\n".join((_python if style.language == "Python" else _javascript)(gap, title, style)) + "\n"
