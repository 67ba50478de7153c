"""Reads each warp-level intrinsic as the instruction that it is, with the bytes that lanes name.

The checker's readers spell out how data moves between lanes, which a profile has no use for.
"""

from __future__ import annotations

import math
import re
from typing import Any

from workbench.sim import dtypes
from workbench.sim.dtypes import BOOL
from workbench.sim.expressions import Const, Expr, Op, cast, less, negation
from workbench.sim.from_tir import statements  # noqa: F401 - it registers the usual readers.
from workbench.sim.from_tir.context import ZERO, Context, Pointer
from workbench.sim.from_tir.values import (
    CALLS,
    Reader,
    integer,
    offset_pointer,
    operator_name,
    pointer,
    type_of,
    value,
)
from workbench.sim.program import Evaluate

MMA = "mma"
"""Notifies of a tensor-core product: its multiply-adds, and the bits of an input and of a sum."""
SHUFFLE = "shuffle"
_ROW_BYTES = 16
"""Of one of the 8×8 matrices that ``ldmatrix`` loads."""


def _load(context: Context, source: Pointer, n_bytes: int) -> None:
    with context.lanes(n_bytes // source.type.bytes) as n:
        context.out.append(Evaluate(context.load(source + n)))


def _cp_async(context: Context, call: Any, lane: Expr) -> Expr:
    arguments = list(call.args)
    to, source = offset_pointer(context, arguments, 0), offset_pointer(context, arguments, 2)
    elements = integer(context, arguments[4]) // to.type.bytes
    wanted = cast(value(context, arguments[5]), BOOL) if len(arguments) > 5 else Const(1, BOOL)
    with context.when(wanted), context.lanes(elements) as n:
        context.store(to + n, context.load(source.to(to.type) + n, queue=0), queue=0)
    with context.when(negation(wanted)), context.lanes(elements) as n:
        context.store(to + n, Const(0, to.type))
    context.statement.is_copy = True
    return ZERO


def _ldmatrix(context: Context, call: Any, lane: Expr) -> Expr:
    transposed, count = integer(context, call.args[0]), integer(context, call.args[1])
    if transposed and pointer(context, call.args[3]).type.bits == 8:
        return cast(CALLS[operator_name(call)](context, call, lane), ZERO.type)  # Plain loads.
    with context.when(less(context.lane, 8 * count)):
        _load(context, offset_pointer(context, call.args, 5), _ROW_BYTES)
    return ZERO


def _mma(context: Context, call: Any, lane: Expr) -> Expr:
    shape = map(int, re.findall(r"\d+", call.args[0].value))
    inputs, sums = (int(re.findall(r"\d+", call.args[n].value)[0]) for n in (3, 5))
    context.notify(MMA, math.prod(shape), inputs, sums)
    return ZERO


def _wmma_move(context: Context, call: Any, lane: Expr) -> Expr:
    """NVIDIA does not document wmma's layout. This takes it for that of ``ldmatrix`` and `mma`."""
    arguments, name = list(call.args), operator_name(call)
    fragment = pointer(context, arguments[0])
    m, n, k = context.fragments[fragment.storage] = (
        integer(context, arguments[1]),
        integer(context, arguments[2]),
        integer(context, arguments[3]),
    )
    if name == "tvm_fill_fragment":
        return ZERO
    shapes = {"wmma.matrix_a": (m, k), "wmma.matrix_b": (k, n)}
    shape = shapes.get(fragment.storage.scope, (m, n))
    rows, columns = shape[::-1] if arguments[7].value == "col_major" else shape
    memory = pointer(context, arguments[5]).to(fragment.type)
    stride, me, loads = value(context, arguments[6]), context.lane, "load" in name
    each = min(max(2, 4 // memory.type.bytes), columns // 4)
    matrices = rows // 8 * (columns // (4 * each))

    def row_start(matrix: Expr, row: Expr) -> Pointer:
        line = matrix % (rows // 8) * 8 + row
        return memory + line * stride + matrix // (rows // 8) * (4 * each)

    if loads and memory.storage.scope != "global" and 4 * each * memory.type.bytes == _ROW_BYTES:
        with context.loop(-(-matrices // 4), "matrices") as group:
            matrix = group * 4 + me // 8
            with context.when(less(matrix, matrices)):
                _load(context, row_start(matrix, me % 8), _ROW_BYTES)
        return ZERO
    with context.loop(matrices, "matrices") as matrix:
        own = row_start(matrix, me // 4) + me % 4 * each
        if loads:
            _load(context, own, each * memory.type.bytes)
        else:
            with context.lanes(each) as element:
                context.store(own + element, Const(0, memory.type))
    return ZERO


def _wmma_multiply(context: Context, call: Any, lane: Expr) -> Expr:
    sums, inputs = pointer(context, call.args[0]), pointer(context, call.args[2])
    products = math.prod(context.fragments.get(inputs.storage, (16, 16, 16)))
    context.notify(MMA, products, inputs.type.bits, sums.type.bits)
    return ZERO


def _shuffle(context: Context, call: Any, lane: Expr) -> Expr:
    return Op(SHUFFLE, type_of(call)[0], value(context, call.args[1], lane))


def _dp4a(context: Context, call: Any, lane: Expr) -> Expr:
    """One instruction, which reads each operand whole."""
    for vector in call.args[:2]:
        with context.lanes(4) as n:
            context.out.append(Evaluate(value(context, vector, n)))
    return Op("dp4a", dtypes.INT32, value(context, call.args[2]))


READERS: dict[str, Reader] = {
    "s_tir.cp_async_raw": _cp_async,
    "ptx_legacy.ldmatrix": _ldmatrix,
    "ptx_legacy.mma": _mma,
    "tvm_mma_sync": _wmma_multiply,
    "dp4a": _dp4a,
    **dict.fromkeys(
        ("tvm_fill_fragment", "tvm_load_matrix_sync", "tvm_store_matrix_sync"), _wmma_move
    ),
    **{name: _shuffle for name in CALLS if "shuffle" in name or "shfl" in name},
}
