"""Where the CUDA C that TVM generates computes something other than the IR says.

The readers of expressions call these on the final IR of a kernel. Each records its departure, so
that a wrong result can be traced to the code generator by running again without it.
"""

from __future__ import annotations

import math
from typing import Any

import tvm
from tvm import tirx

from workbench.sim.dtypes import BOOL, FLOAT32, FLOAT64, INT32, Type
from workbench.sim.expressions import Const, Expr, binary, cast, choose
from workbench.sim.from_tir.context import Context
from workbench.sim.program import Departure
from workbench.sim.records import FaultKind

_PROMOTED = Const(-1)
"""In place of a lane, the key under which the memo holds a node's value as an ``int``."""


def is_promoted(context: Context, node: Any, type: Type) -> bool:
    """Whether C works on the node's operands, of this type, as ``int``. Vectors it does not."""
    narrow = type.bits < 32 and not type.is_float
    return narrow and Departure.PROMOTION in context.departures and node.ty.dtype.lanes == 1


def operand(context: Context, node: Any, wrapped: Expr) -> Expr:
    """The value that C gives the node, which it wraps only at a cast or an assignment."""
    if wrapped.type.bits >= 32:
        return wrapped
    wide: Expr | None = context.memo.get((node.__chandle__(), _PROMOTED))
    if wide is None or wrapped.type.low <= wide.low <= wide.high <= wrapped.type.high:
        return wrapped
    context.depart(Departure.PROMOTION)
    return wide


def promoted(context: Context, node: Any, wrapped: Expr) -> Expr:
    return cast(operand(context, node, wrapped), INT32)


def result(context: Context, node: Any, wide: Expr, type: Type) -> Expr:
    """What an assignment would make of the node. Its parent may ask for ``wide`` instead."""
    context.memo[node.__chandle__(), _PROMOTED] = wide
    return cast(wide, type)


def power(context: Context, base: Expr, exponent: Expr, exact: Expr) -> Expr:
    """Fast math computes ``exp2(exponent * log2(base))``, in every type but ``float64``."""
    if base.type is FLOAT64 or Departure.FAST_POWER not in context.departures:
        return exact
    context.depart(Departure.FAST_POWER)
    zero = Const(0, base.type)
    both_zero = binary("and", binary("eq", base, zero), binary("eq", exponent, zero))
    undefined = binary("or", binary("lt", base, zero), both_zero)
    return choose(undefined, Const(math.nan, base.type), exact, lazy=False)


def is_contiguous(last_index: Any) -> bool:
    """Whether the lanes of a vector load or store are neighbours in memory."""
    return isinstance(last_index, tirx.Ramp) and getattr(last_index.stride, "value", 0) == 1


def move_bools(context: Context, last_index: Any, *, loading: bool) -> None:
    """Neighbouring ``bool`` elements move as one ``ushort4``, though each is one byte in memory."""
    if not (context.departures and is_contiguous(last_index)):
        return
    lanes = last_index.ty.dtype.lanes
    start = tvm.sym.Analyzer().modular_set(last_index.base)
    gathered = loading and (start.coeff % lanes or start.base % lanes)
    if not gathered:
        context.alarm_if(Const(1, BOOL), FaultKind.BOOL_VECTOR, Const(lanes))


def literal(context: Context, number: float, type: Type) -> Expr:
    """A ``float64`` is printed with 15 decimals. A loss within ``float32``'s is only rounding."""
    if type is FLOAT64 and Departure.SHORT_LITERAL in context.departures:
        printed = round(number, 15)
        if abs(printed - number) > FLOAT32.roundoff * abs(number):
            context.depart(Departure.SHORT_LITERAL)
            return Const(printed, type)
    return Const(number, type)
