"""Which further draws of inputs could show a fault that the usual one does not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import tvm

from workbench.check.inputs import DRAWS, Recipe
from workbench.check.problem import Problem
from workbench.ir.tree import collect, is_call
from workbench.sim import program as p
from workbench.sim.expressions import COMPARISONS, DIVISIONS, Const, Expr, Op, subexpressions
from workbench.sim.llvm.instrumentation import Instrumentation

_MOST_HINTS = 16
_LARGEST_HINT = 2.0**100
"""A larger constant stands for infinity, as at the start of a maximum."""


def further_recipes(
    problem: Problem, final: Instrumentation, usual: Recipe, *, is_dull: bool
) -> list[Recipe]:
    """``is_dull`` says that the usual draw gave a constant output.

    Sums and products of floats need no second draw: two polynomials that agree on random inputs
    are the same.
    """
    plans = [final, *filter(None, [problem.plan])]
    operations = [op for plan in plans for op in _operations_on_data(plan)]
    branches = any(plan.inputs_of(*each) for plan in plans for each in plan.conditions.values())
    if not (is_dull or branches) and all(map(_is_polynomial, operations)):
        return []
    read = {a.storage.parameter for a in final.accesses if a not in final.stores} - {None}
    kept = {*usual.narrowed, *problem.given, *_assumed_of(problem)}.union(*map(_steering, plans))
    redrawn = frozenset(n for n in final.program.parameters if n in read - kept)
    types = [problem.loaded[position].type for position in redrawn]
    hints = _hints(operations)
    has_integers = any(not type.is_float for type in types)
    needless = {
        "ends": not has_integers,
        "hints": not hints,
        "negative": usual.positive_floats and not has_integers,
        "positive": usual.positive_floats and not has_integers,
    }
    draws = [draw for draw in DRAWS if redrawn and not needless.get(draw)]
    return [replace(usual, draw=draw, redrawn=redrawn, hints=hints) for draw in draws]


def _operations_on_data(plan: Instrumentation) -> list[Op]:
    roots = [each for statement in p.walk(plan.program.body) for each in p.operands(statement)]
    from_memory = subexpressions(roots, lambda each: each.sources)
    return [each for each in from_memory if isinstance(each, Op) and plan.inputs_of(each)]


def _is_polynomial(op: Op) -> bool:
    first, last = op.parts[0], op.parts[-1]
    if op.name == "select":
        return not first.sources
    if op.name == "div":
        return op.type.is_float and not last.sources
    return op.name in ("add", "sub", "mul", "cast") and op.type.is_float and first.type.is_float


def _steering(plan: Instrumentation) -> set[int]:
    """The arrays that give indices, integer divisors, or the length of a loop."""
    loops = [each.condition for each in p.find(plan.program.body, p.While)]
    divisions = (op for op in _operations_on_data(plan) if op.name in DIVISIONS)
    divisors = [op.parts[1] for op in divisions if not op.type.is_float]
    return plan.inputs_of(*loops, *divisors) | plan.steering_inputs


def _assumed_of(problem: Problem) -> set[int]:
    """The arrays of whose values the kernel says something with ``T.assume``."""
    calls = collect(problem.func.body, tvm.ir.Call)
    assumed = [each for each in calls if is_call(each, "assume")]
    buffers = {load.source for load in collect(assumed, tvm.ir.TensorLoad)}
    return {position for position, each in enumerate(problem.func.params) if each in buffers}


def _hints(operations: Sequence[Op]) -> tuple[float, ...]:
    found = {
        constant.value
        for op in operations
        if op.name in (*COMPARISONS, "min", "max")
        for part in op.parts
        if isinstance(constant := _uncast(part), Const)
        and math.isfinite(constant.value)
        and abs(constant.value) < _LARGEST_HINT
    }
    return tuple(sorted(found, key=lambda hint: (-abs(hint), hint))[:_MOST_HINTS])


def _uncast(value: Expr) -> Expr:
    is_cast = isinstance(value, Op) and value.name == "cast"
    return _uncast(value.parts[0]) if is_cast else value
