"""Asynchronous copies: CUDA's ``cp.async`` and Hexagon's DMA."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from workbench.sim import dtypes
from workbench.sim.dtypes import BOOL
from workbench.sim.expressions import Const, Expr, binary, cast, less, negation
from workbench.sim.from_tir.context import ZERO, Context, Pointer, constant
from workbench.sim.from_tir.values import (
    as_pointer,
    integer,
    intrinsic,
    meaning,
    offset_pointer,
    operator_name,
    value,
)
from workbench.sim.records import DMA_QUEUES, MAX_QUEUES, FaultKind

DMA_BYTES = 2**24 - 1


def move(context: Context, to: Pointer, source: Pointer, n_bytes: Expr, queue: int) -> None:
    # Before the final IR nothing is judged but values, and a copy may as well land at once.
    flying = queue if context.mode == "final" else None
    unit = min(to.type.bytes, source.type.bytes)
    while isinstance(n_bytes, Const) and n_bytes.value % unit:
        unit //= 2
    type = dtypes.raw(unit)
    with context.loop(n_bytes // unit) as n:
        moved = context.load(source.to(type) + n, queue=flying)
        context.store(to.to(type) + n, moved, queue=flying)
    context.statement.is_copy = True
    context.statement.transfer_bytes = n_bytes.high


@intrinsic("s_tir.cp_async_raw")
def _cp_async(context: Context, call: Any, lane: Expr) -> Expr:
    arguments = list(call.args)
    to, source = offset_pointer(context, arguments, 0), offset_pointer(context, arguments, 2)
    n_bytes = integer(context, arguments[4])
    wanted = cast(value(context, arguments[5]), BOOL) if len(arguments) > 5 else Const(1, BOOL)
    context.require_aligned(to, n_bytes, "`cp.async`")
    with context.when(wanted):
        context.require_aligned(source, n_bytes, "`cp.async`")
        move(context, to, source, Const(n_bytes), 0)
    # TVM pads with an ordinary store to shared memory, which no wait has to cover.
    with context.when(negation(wanted)), context.loop(n_bytes // to.type.bytes) as n:
        context.store(to + n, Const(0, to.type))
    return ZERO


def _queue(context: Context, given: Expr) -> int:
    queue = constant(given, "a DMA queue")
    context.alarm_if(Const(not 0 <= queue < DMA_QUEUES, BOOL), FaultKind.BAD_QUEUE, given)
    if context.in_parallel:
        context.program.caveats.append("DMA queues that the threads of a parallel loop share")
    return queue % MAX_QUEUES


def _dma_copy(
    context: Context, number: Expr, to: Any, source: Any, n_bytes: Expr, bypass: Expr
) -> None:
    queue = _queue(context, number)
    n_bytes = context.settled(n_bytes)
    wrong = binary("or", less(n_bytes, 1), less(DMA_BYTES, n_bytes))
    context.alarm_if(wrong, FaultKind.BAD_SIZE, n_bytes)
    move(context, as_pointer(to), as_pointer(source), n_bytes, queue)
    tell(context, "issued", queue)


def _dma_wait(context: Context, number: Expr, count: Expr) -> None:
    queue, count = _queue(context, number), context.settled(count)
    if context.mode == "final":
        context.alarm_if(less(count, 0), FaultKind.NEGATIVE_WAIT, count)
    tell(context, "wait", queue, count)


def tell(context: Context, function: str, *arguments: Expr | int) -> None:
    if context.mode == "final":
        context.notify(function, *arguments)


DMA: dict[str, Callable[..., None]] = {
    "dma_copy": _dma_copy,
    "dma_wait": _dma_wait,
    "dma_start_group": lambda context, queue: tell(context, "start_group", _queue(context, queue)),
    "dma_end_group": lambda context, queue: tell(context, "end_group", _queue(context, queue)),
}


@intrinsic(*DMA)
def _dma(context: Context, call: Any, lane: Expr) -> Expr:
    DMA[operator_name(call)](context, *(meaning(context, argument) for argument in call.args))
    return ZERO
