"""Which names a piece of code takes from outside itself."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from workbench.source.syntax import callee, decorator_name


def free_names(node: ast.AST) -> dict[str, ast.Name]:
    """The first use of each name that is read where nothing in the node has bound it.

    Scopes are TVMScript's, not Python's: ``for k in range(k)`` reads an outer ``k``, and a loop's
    variable ends with the loop.
    """
    finder = _Finder()
    finder.visit(node)
    return finder.free


def free_calls(node: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    """Each call of one of the node's free names, with that name."""
    free = free_names(node)
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id in free:
            yield call.func.id, call


def extents(function: ast.FunctionDef) -> Iterator[ast.expr]:
    """Each extent in the shapes of a signature."""
    annotations = [argument.annotation for argument in function.args.args] + [function.returns]
    for call in (node for root in annotations if root for node in ast.walk(root)):
        if isinstance(call, ast.Call) and callee(call) == "T.Buffer":
            for shape in call.args[:1] + [k.value for k in call.keywords if k.arg == "shape"]:
                yield from shape.elts if isinstance(shape, ast.Tuple | ast.List) else [shape]


def shape_strings(function: ast.FunctionDef) -> Iterator[ast.Constant]:
    """The extents that are strings, which TVM reads as expressions: ``"n + 1"``."""
    for extent in extents(function):
        if isinstance(extent, ast.Constant) and isinstance(extent.value, str):
            yield extent


def symbols_in(text: str) -> list[str]:
    """The identifiers in a shape string."""
    letters = "".join(letter if letter.isalnum() or letter == "_" else " " for letter in text)
    return [word for word in letters.split() if word.isidentifier()]


class _Finder(ast.NodeVisitor):
    def __init__(self) -> None:
        self.free: dict[str, ast.Name] = {}
        self._scopes: list[set[str]] = [set()]

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self._scopes.append(set())
        yield
        self._scopes.pop()

    def _each(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _read(self, node: ast.Name) -> None:
        if not any(node.id in scope for scope in self._scopes):
            self.free.setdefault(node.id, node)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._scopes[-1].add(node.id)
        else:
            self._read(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._each([node.value, *node.targets])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._each([node.value, node.annotation, node.target])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self._read(node.target)
        self._each([node.value, node.target])

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        with self._scope():
            self._each([node.target, *node.body, *node.orelse])

    def visit_With(self, node: ast.With) -> None:
        with self._scope():
            self.generic_visit(node)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        with self._scope():
            for generator in node.generators:
                self._each([generator.iter, generator.target, *generator.ifs])
            self.visit(node.elt)

    visit_GeneratorExp = visit_ListComp

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._each([*node.args.defaults, *node.args.kw_defaults])
        with self._scope():
            self._scopes[-1].update(parameter.arg for parameter in parameters(node.args))
            self.visit(node.body)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        self._each([*node.args.defaults, *node.args.kw_defaults])
        with self._scope():
            if "T.prim_func" not in map(decorator_name, node.decorator_list):
                self._scopes[-1].add(node.name)
            for string in shape_strings(node):
                self._scopes[-1].update(symbols_in(str(string.value)))
            for parameter in parameters(node.args):
                if node.decorator_list:
                    self._each([parameter.annotation])
                self._scopes[-1].add(parameter.arg)
            self._each([node.returns] if node.decorator_list else [])
            self._each(node.body)
        self._scopes[-1].add(node.name)


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    """Every parameter of a function."""
    starred = [parameter for parameter in (arguments.vararg, arguments.kwarg) if parameter]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]
