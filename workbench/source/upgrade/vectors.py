"""``A[i : i + 4]`` in an expression was a vector of four elements. Today it is only a region."""

from __future__ import annotations

import ast
from collections import Counter

from workbench.source.syntax import (
    call,
    callee,
    dotted,
    expression_at,
    indices_of,
    placed,
    stored_names,
)

_TAKE_REGIONS = frozenset({"T.match_buffer", "T.meta_var", "T.reads", "T.writes"})


def spell_out_vectors(function: ast.FunctionDef, buffers: set[str]) -> list[ast.expr]:
    """Rewrites each slice that loads from one of the buffers as a ``T.Ramp``. Gives the loads."""
    rewritten: list[ast.expr] = []
    pending: list[ast.AST] = list(function.body)
    takers = (node for node in ast.walk(function) if callee(node) in _TAKE_REGIONS)
    regions = {dotted(arg) for node in takers if isinstance(node, ast.Call) for arg in node.args}
    while pending:
        node = pending.pop()
        names_region = isinstance(node, ast.Assign) and regions.intersection(stored_names(node))
        if names_region or callee(node) in _TAKE_REGIONS:
            continue
        pending += ast.iter_child_nodes(node)
        match node:
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Load()) if name in buffers:
                indices = indices_of(node)
                if ramp := _ramp(indices[-1]) if indices else None:
                    indices[-1] = placed(ramp, node)
                    node.slice = node.slice if isinstance(node.slice, ast.Tuple) else indices[0]
                    rewritten.append(node)
    return rewritten


def _ramp(index: ast.expr) -> ast.expr | None:
    if not (isinstance(index, ast.Slice) and index.lower and index.upper):
        return None
    span = _terms(ast.BinOp(index.upper, ast.Sub(), index.lower))
    step = _terms(index.step) if index.step else Counter({"1": 1})
    length, stride = span.pop("1", 0), step.pop("1", 0)
    if any(step.values()) or stride < 1:
        return None
    lanes: ast.expr = ast.Constant(-(-length // stride))
    if named := [term if n == 1 else f"{n} * {term}" for term, n in span.items() if n]:
        # What is left must be constants of the text, such as `lanes`.
        total = " + ".join(map(str, filter(None, [*named, length + stride - 1])))
        lanes = expression_at(f"({total}) // {stride}" if stride > 1 else total, index)
    elif 0 < length <= stride:
        return index.lower
    return call("T.Ramp", index.lower, ast.Constant(stride), lanes)


def _terms(node: ast.expr) -> Counter[str]:
    """A sum as the multiple of each of its terms. The term ``1`` holds the constant."""
    match node:
        case ast.Constant(value=int(number)):
            return Counter({"1": number})
        case ast.Call(args=[ast.Constant() as number]) if callee(node) in ("T.int32", "T.int64"):
            return _terms(number)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as op, right=right):
            terms = _terms(left)
            (terms.update if isinstance(op, ast.Add) else terms.subtract)(_terms(right))
            return terms
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            product: Counter[str] = Counter()
            first, second = _terms(left), _terms(right)
            if min(len(first), len(second)) == 1:
                for a, times_a in first.items():
                    for b, times_b in second.items():
                        term = a if b == "1" else b if a == "1" else " * ".join(sorted((a, b)))
                        product[term] += times_a * times_b
                return product
    text = ast.unparse(node)
    return Counter({text if text.isidentifier() else f"({text})": 1})
