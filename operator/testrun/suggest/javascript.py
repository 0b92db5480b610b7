"""JavaScript and TypeScript as syntax trees, and the files that their imports name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from testrun.suggest.tree import Tree, ancestors, folder, join, suffix

SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
COMPONENTS = (".svelte", ".vue", ".astro")
UNKNOWN = "\0"  # stands for the part of a string that only running the code would tell

SCRIPT = re.compile(r"<script\b[^>]{0,200}>(.*?)(?:</script>|\Z)|\A---\n(.*?)\n---", re.DOTALL)
_ALIAS = re.compile(r"(\$lib|[@~#]|~~)/(.*)")
_ESCAPES = {"n": "\n", "t": "\t"}


@cache
def _language(*, typed: bool) -> Language:
    """TSX reads all JavaScript, but not TypeScript's `<T>value`."""
    return Language(tree_sitter_typescript.language_typescript() if typed else tree_sitter_typescript.language_tsx())


@cache
def _query(language: Language, kinds: tuple[str, ...]) -> Query:
    return Query(language, f"[{' '.join(f'({kind})' for kind in kinds)}] @found")


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def field(node: Node | None, *names: str) -> Node | None:
    for name in names:
        node = node and node.child_by_field_name(name)
    return node


def children(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def line(node: Node) -> int:
    return node.start_point[0] + 1


def properties(node: Node) -> dict[str, Node]:
    """Of an object, or the attributes of a JSX element."""
    if node.type in ("object", "enum_body"):
        pairs = (
            (field(pair, "key") or field(pair, "name") or pair, field(pair, "value") or pair) for pair in children(node)
        )
    else:
        attributes = (each for each in children(field(node, "open_tag") or node) if each.type == "jsx_attribute")
        pairs = ((each.children[0], each.children[-1]) for each in attributes)
    return {text(key).strip("'\""): value for key, value in pairs}


def tag(element: Node) -> str:
    return text(field(field(element, "open_tag") or element, "name"))


@dataclass(frozen=True)
class Call:
    node: Node
    receiver: Node | None
    name: str
    arguments: list[Node]

    @classmethod
    def of(cls, node: Node) -> "Call":
        function = field(node, "function")
        name = text(field(function, "property") or function)
        return cls(node, field(function, "object"), name, children(field(node, "arguments")))


class Script:
    def __init__(self, path: str, source: str, others: "Scripts | None" = None) -> None:
        self._others = others
        if suffix(path) in COMPONENTS:
            source = "\n".join(map("".join, SCRIPT.findall(source)))
        self.path, self._language = path, _language(typed=suffix(path) in (".ts", ".mts", ".cts"))
        self.root = Parser(self._language).parse(source.encode(errors="replace")).root_node

    def find(self, *kinds: str, within: Node | None = None) -> list[Node]:
        found = QueryCursor(_query(self._language, kinds)).captures(within or self.root).get("found", [])
        return sorted(found, key=lambda node: (node.start_byte, node.end_byte))

    @property
    def has_jsx(self) -> bool:
        return self._language is _language(typed=False)

    @cached_property
    def calls(self) -> list[Call]:
        return list(map(Call.of, self.find("call_expression")))

    @cached_property
    def values(self) -> dict[str, Node]:
        """By name, whatever the scope. A class's field is `this.name`."""
        found = {}
        for each in self.find("variable_declarator", "public_field_definition", "enum_declaration"):
            if value := field(each, "value") or field(each, "body"):
                found["this." * (each.type == "public_field_definition") + text(field(each, "name"))] = value
        return found

    def string(self, node: Node | None, depth: int = 12) -> str:
        if node is None or not depth:
            return UNKNOWN
        match node.type:
            case "string" | "template_string":
                return "".join(self.string(part, depth) for part in children(node))[:2000]
            case "string_fragment":
                return text(node)
            case "escape_sequence":
                return _ESCAPES.get(text(node)[1:], text(node)[1:])
            case "template_substitution" | "parenthesized_expression" | "jsx_expression" | "as_expression":
                return self.string(next(iter(children(node)), None), depth - 1)
            case "binary_expression" if text(field(node, "operator")) == "+":
                return "".join(self.string(field(node, side), depth - 1) for side in ("left", "right"))[:2000]
            case "identifier" | "shorthand_property_identifier" | "member_expression":
                home, value = self._value(node, depth)
                return home.string(value, depth - 1)
        return UNKNOWN

    def _value(self, node: Node | None, depth: int) -> tuple["Script", Node | None]:
        """What a name or a property stands for, here or in the file that it is imported from."""
        if node is None or not depth:
            return self, None
        if node.type in ("as_expression", "satisfies_expression"):
            return self._value(node.children[0], depth - 1)
        if (name := text(node)) in self.values and name not in self.imports:
            return self._value(self.values[name], depth - 1)
        if node.type == "member_expression":
            home, owner = self._value(field(node, "object"), depth - 1)
            members = properties(owner) if owner and owner.type in ("object", "enum_body") else {}
            return home._value(members.get(text(field(node, "property"))), depth - 1)
        if not node.type.endswith("identifier"):
            return self, node
        module, there = self.imports.get(name, ("", ""))
        if not (module and self._others and (file := self._others.resolve(self.path, module))):
            return self, None
        other = self._others.get(file)
        exported = (value for each in other.find("export_statement") if (value := field(each, "value")))
        return other._value(
            other.values.get(there) or (next(exported, None) if there == "default" else None), depth - 1
        )

    def loaded(self, within: Node | None = None) -> Iterator[tuple[Node, str]]:
        """Each `require()` and `import()`."""
        for call in map(Call.of, self.find("call_expression", within=within)) if within else self.calls:
            if call.name in ("require", "import") and call.arguments:
                yield call.node, text(call.arguments[0]).strip("'\"`")

    @cached_property
    def imports(self) -> dict[str, tuple[str, str]]:
        """For each local name, the module and the name there."""
        found = {}
        for statement in self.find("import_statement", "export_statement"):
            if source := field(statement, "source"):
                module = self.string(source)
                found[module] = module, "default"
                for each in self.find("identifier", within=statement):
                    parent = each.parent if each.parent and each.parent.type.endswith("_specifier") else None
                    found[text(field(parent, "alias") or each)] = module, text(field(parent, "name")) or "default"
        for node, module in self.loaded():
            holder: Node | None = node
            while holder and holder.type not in ("variable_declarator", "statement_block", "pair"):
                holder = holder.parent
            target = field(holder, "name")
            if target and target.type == "object_pattern":
                for each in children(target):
                    found[text(field(each, "value") or each)] = module, text(field(each, "key") or each)
            else:
                found[text(target) or module] = module, text(field(node.parent, "property")) or "default"
        return found


class Scripts:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.get = lru_cache(maxsize=500)(lambda path: Script(path, tree.read(path), self))

    def resolve(self, importer: str, module: str) -> str | None:
        """Relative paths, and the aliases that the frameworks set up: @/, ~/, $lib/ and paths from src/."""
        if module.startswith("."):
            stems = [join(folder(importer), module)]
        else:
            alias = _ALIAS.fullmatch(module)
            inner = module if not alias else f"lib/{alias[2]}" if alias[1] == "$lib" else alias[2]
            package = next((each for each in ancestors(importer) if join(each, "package.json") in self.tree), "")
            stems = [join(package, base, inner) for base in ("src", "", "app")]
        for stem in stems:
            bare = stem.removesuffix(".js")  # TypeScript's name for a .ts file
            options = (f"{start}{end}" for start in (bare, join(stem, "index")) for end in (*SUFFIXES, ".vue"))
            if found := stem if stem in self.tree else next(filter(self.tree.__contains__, options), None):
                return found
        return None

    def imported_by(self, path: str) -> set[str]:
        modules = {module for module, _ in self.get(path).imports.values()}
        return {file for module in modules if (file := self.resolve(path, module))}

    def used_in(self, script: Script, node: Node) -> list[str]:
        """The files that an expression names or loads."""
        names = map(text, script.find("identifier", within=node))
        modules = [script.imports[name][0] for name in names if name in script.imports]
        modules += [module for _, module in script.loaded(node)]
        return list(dict.fromkeys(file for module in modules if (file := self.resolve(script.path, module))))
