"""Python as syntax trees, and what a name stands for across modules."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os.path import commonpath

from testrun.suggest.javascript import UNKNOWN
from testrun.suggest.tree import Tree, join

_DEPTH = 12
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """At any depth. Much quicker than walking the expressions too."""
    for each in body:
        yield each
        for part in ("body", "handlers", "orelse", "finalbody"):
            yield from statements(getattr(each, part, ()))


def last_name(node: ast.AST | None) -> str:
    """`c`, of `a.b.c` and of `a.b.c()`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((each.value for each in call.keywords if each.arg in names), None)


def _bindings(body: Iterable[ast.AST]) -> dict[str, ast.AST]:
    found: dict[str, ast.AST] = {}
    for each in body:
        match each:
            case ast.Assign([ast.Name(name), *_], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found.setdefault(name, value)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                found.setdefault(name, each)
            case ast.Import(aliases):
                for alias in aliases:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    found.setdefault(alias.asname or module, ast.Import([ast.alias(module)]))
            case ast.ImportFrom(module, aliases, level):
                for alias in aliases:
                    found.setdefault(alias.asname or alias.name, ast.ImportFrom(module, [alias], level))
    return found


class Module:
    def __init__(self, path: str, root: ast.Module) -> None:
        self.path, self.root = path, root
        self.statements = list(statements(root.body))

    @cached_property
    def bindings(self) -> dict[str, ast.AST]:
        """Those of functions too, as an app is often made in one. The top level wins."""
        return _bindings([*self.root.body, *self.statements])

    def calls(self) -> Iterator[tuple[ast.Call, ast.AST | None]]:
        """Each call that is a statement or a decorator, with what it decorates."""
        for each in self.statements:
            for call in [each.value] if isinstance(each, ast.Expr) else getattr(each, "decorator_list", ()):
                if isinstance(call, ast.Call):
                    yield call, None if isinstance(each, ast.Expr) else each


@dataclass(frozen=True)
class Value:
    module: Module
    node: ast.AST

    @property
    def key(self) -> tuple[str, int, int]:
        return self.module.path, getattr(self.node, "lineno", 0), getattr(self.node, "col_offset", 0)


class Modules:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.get = lru_cache(maxsize=300)(self._parse)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in tree.ending_in(".py"):
            parts = path[:-3].removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                if start == 0 or join(*parts[:start], "__init__.py") not in tree:
                    self._by_name[".".join(parts[start:])].append(path)

    def _parse(self, path: str) -> Module:
        try:
            return Module(path, parse(self.tree.read(path)))
        except SyntaxError as error:
            self.tree.warnings[path] = f"not valid in this version of Python ({error.msg})"
            return Module(path, parse(""))

    def locate(self, importer: str, name: str, level: int = 0) -> str | None:
        if not level:
            found = self._by_name.get(name, ())
            return max(found, key=lambda path: (len(commonpath([path, importer])), -len(path)), default=None)
        stem = join(importer, *[".."] * level, *name.split("."))
        return next((path for path in (f"{stem}.py", join(stem, "__init__.py")) if path in self.tree), None)

    def _module(self, path: str | None) -> Value | None:
        return Value(module := self.get(path), module.root) if path else None

    def _files_of(self, importer: str, node: ast.ImportFrom, name: str) -> tuple[str | None, str | None]:
        """`from a import b` names a module a.b, or something in a."""
        inner = ".".join(filter(None, [node.module, name]))
        return self.locate(importer, inner, node.level), self.locate(importer, node.module or "", node.level)

    def resolve(self, module: Module, node: ast.AST | None, depth: int = _DEPTH) -> Value | None:
        """Follows names, attributes and imports to an expression, a definition or a module."""
        if node is None or not depth:
            return None
        match node:
            case ast.Name(name):
                return self.resolve(module, module.bindings.get(name), depth - 1)
            case ast.Attribute(owner, name):
                return self._member(self.resolve(module, owner, depth - 1), name, depth - 1)
            case ast.Import([alias]):
                return self._module(self.locate(module.path, alias.name))
            case ast.ImportFrom(names=[alias]):
                whole, parent = self._files_of(module.path, node, alias.name)
                inside = parent != module.path and self._member(self._module(parent), alias.name, depth - 1)
                return inside or self._module(whole)
        return Value(module, node)

    def _member(self, owner: Value | None, name: str, depth: int) -> Value | None:
        match owner:
            case Value(module, ast.Module()):
                inner = self.locate(module.path, name, 1) if module.path.endswith("__init__.py") else None
                return self.resolve(module, module.bindings.get(name), depth) or self._module(inner)
            case Value(module, ast.ClassDef(body=body)):
                return self.resolve(module, _bindings(body).get(name), depth)
            case Value(module, ast.Call(function)) if depth:
                return self._member(self.resolve(module, function, depth - 1), name, depth - 1)
        return None

    def string(self, module: Module, node: ast.AST | None, depth: int = 6) -> str:
        match depth and self.resolve(module, node):
            case Value(_, ast.Constant(str(text))):
                return text
            case Value(home, ast.JoinedStr(parts)):
                return "".join(self.string(home, part, depth - 1) for part in parts)[:2000]
            case Value(home, ast.FormattedValue(inner) | ast.Call(ast.Name("_"), [inner])):
                return self.string(home, inner, depth - 1)
            case Value(home, ast.BinOp(left, ast.Add(), right)):
                return self.string(home, left, depth - 1) + self.string(home, right, depth - 1)
        return UNKNOWN

    def imported_by(self, path: str) -> set[str]:
        found = set()
        for each in self.get(path).statements:
            if isinstance(each, ast.Import):
                found |= {self.locate(path, alias.name) for alias in each.names}
            elif isinstance(each, ast.ImportFrom):
                found |= {next(filter(None, self._files_of(path, each, alias.name)), None) for alias in each.names}
        return set(filter(None, found))
