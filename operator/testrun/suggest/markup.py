"""What a page always shows, going by its HTML, template or JSX. Anything conditional or computed is left out."""

import html
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from tree_sitter import Node

from testrun.suggest import javascript as js
from testrun.suggest.source import Source
from testrun.suggest.tree import suffix

_COMPUTED = re.compile(r"[{}]|<%|%>")
_OPENS = re.compile(
    r"\{%-?\s*(if|for|macro|comment)\b|\{\{?#(if|each|await|unless|snippet)\b|\{[^{}%]*(&&|\?|=>)\s*\(?\s*$"
)
_CLOSES = re.compile(r"\{%-?\s*end(if|for|macro|comment)\b|\{\{?/(if|each|await|unless|snippet)\b|^\s*\)*\}")
_VOID = {"input", "img", "br", "hr", "meta", "link", "source", "area", "col", "embed", "track", "wbr", "base"}
_UNSEEN = {"dialog", "details", "noscript", "script", "style", "svg", "select", "textarea"}
_CONDITIONS = {"hidden", "aria-hidden", "v-if", "v-else", "v-else-if", "v-for", "v-show", "x-show", "x-if", "popover"}
_HIDING = re.compile(r"display: ?none|\b(hidden|modal|collapse|d-none|dropdown-menu|tab-pane)\b")
_MOST = 4  # of each kind


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    is_certain: bool
    text: str = ""
    inner: list["_Element"] = field(default_factory=list)

    @property
    def words(self) -> str:
        text = " ".join(self.attributes.get("aria-label", self.text).split())
        return "" if _COMPUTED.search(text) or len(text) > 80 or not text.isprintable() else text


@dataclass(frozen=True)
class Page:
    title: str = ""
    headings: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # of fields
    placeholders: tuple[str, ...] = ()
    buttons: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.headings, *self.labels, *self.placeholders, *self.buttons)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.elements: list[_Element] = []
        self._open: list[_Element] = []
        self.conditions = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {key: value or "" for key, value in attrs}
        is_hidden = bool(given.keys() & _CONDITIONS or _HIDING.search(f"{given.get('class')} {given.get('style')}"))
        is_hidden = is_hidden or tag in _UNSEEN or (tag == "template" and bool(self.elements))
        is_certain = not (is_hidden or self.conditions) and all(each.is_certain for each in self._open[-1:])
        self.elements.append(element := _Element(tag, given, is_certain))
        for each in self._open:
            each.inner.append(element)
        if tag not in _VOID and len(self._open) < 100:
            self._open.append(element)

    def handle_endtag(self, tag: str) -> None:
        tags = [each.tag for each in self._open]
        if tag in tags:
            del self._open[len(tags) - 1 - tags[::-1].index(tag) :]

    def handle_data(self, data: str) -> None:
        self.conditions = max(0, self.conditions + len(_OPENS.findall(data)) - len(_CLOSES.findall(data)))
        for each in self._open:
            each.text = (each.text + (data if self._open[-1].is_certain else "{"))[:2000]


def _feed_jsx(reader: _Reader, script: js.Script, node: Node, depth: int = 0) -> None:
    if node.type in ("jsx_text", "html_character_reference"):
        reader.handle_data(html.unescape(js.text(node)))
    elif node.type == "jsx_expression" or depth > 100:
        reader.handle_data("{ }")
    elif node.type in ("jsx_element", "jsx_self_closing_element"):
        names = {"className": "class", "htmlFor": "for"}
        given = js.properties(node).items()
        reader.handle_starttag(
            tag := js.tag(node), [(names.get(key, key), script.string(value)) for key, value in given]
        )
        if re.search("Modal|Dialog|Drawer|Popover|Menu|Tab", tag):
            reader.handle_starttag("dialog", [])
        for child in js.children(node):
            _feed_jsx(reader, script, child, depth + 1)
        reader.handle_endtag(tag)


def _returned(script: js.Script) -> Node | None:
    """The last thing that the exported component returns. Earlier ones are for loading and errors."""
    tops = js.children(script.root)
    exported = next((js.field(each, "value") for each in tops if js.text(each).startswith("export default")), None)
    name = re.compile(rf"(export )?(async )?(function|const|class) {re.escape(js.text(exported))}\b")
    homes = [each for each in tops if exported and name.match(js.text(each))]
    homes += [each for each in tops if js.text(each).startswith("export default")]
    homes = homes or [each for each in tops if each.type == "export_statement"][-1:]
    found = (each for home in homes[:1] for each in script.find("jsx_element", within=home))
    for node in sorted(found, key=lambda each: -each.end_byte):
        parent = node.parent.parent if node.parent and node.parent.type == "parenthesized_expression" else node.parent
        if parent and parent.type in ("return_statement", "arrow_function"):
            return node
    return None


def _elements(source: Source, file: str) -> list[_Element]:
    reader = _Reader()
    if suffix(file) not in js.SUFFIXES:
        text = re.sub(r"\A---\n.*?\n---", "", source.tree.read(file), flags=re.DOTALL)
        text = re.sub(r"<%[^%]{0,200}\{\s*%>", "{% if %}", re.sub(r"<%\s*\}", "{% endif %}<%", text))  # EJS
        reader.feed(text.replace("<![", "<!"))  # the parser raises on a marked section that it does not know
    elif (script := source.scripts.get(file)).has_jsx and (node := _returned(script)):
        _feed_jsx(reader, script, node)
    return [each for each in reader.elements if each.is_certain]


def read(source: Source, file: str | None) -> Page:
    elements = _elements(source, file) if file else []
    fields = [each for each in elements if each.tag == "input" and each.attributes.get("type") != "hidden"]
    ids = {each.attributes.get("id", "") for each in fields}

    def some(texts: list[str]) -> tuple[str, ...]:
        plain = (text for text in texts if text and text.isprintable() and not _COMPUTED.search(text))
        return tuple(dict.fromkeys(plain))[:_MOST]

    def words(*tags: str) -> tuple[str, ...]:
        return some([each.words for each in elements if each.tag in tags and "role" not in each.attributes])

    def is_for_field(label: _Element) -> bool:
        return label.attributes.get("for") in ids or any(each is inner for each in fields for inner in label.inner)

    return Page(
        title=next(iter(words("title")), ""),
        headings=words("h1", "h2"),
        labels=some([each.words for each in elements if each.tag == "label" and is_for_field(each)]),
        placeholders=some([each.attributes.get("placeholder", "") for each in fields]),
        buttons=words("button"),
    )
