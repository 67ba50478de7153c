"""The ``T.ptx`` instructions and ``T.cuda`` helpers that tile primitives mostly lower to.

A PTX call holds its operands, destinations first, then a string for each modifier, then a string
of flags. Any form that is not spelt out here is not modelled.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tvm

from workbench.sim import dtypes
from workbench.sim.dtypes import BOOL, FLOAT32, NotModelled, Type
from workbench.sim.expressions import Const, Expr, binary, cast, choose, index, less, reinterpret
from workbench.sim.from_tir import copies, warps
from workbench.sim.from_tir.context import ZERO, Context, Pointer
from workbench.sim.from_tir.values import (
    element,
    integer,
    intrinsic,
    offset_pointer,
    operator_name,
    pointer,
    type_of,
    value,
)
from workbench.sim.records import WARP, Waiting

_TYPE = re.compile(r"(bf|[bfsu])(8|16|32|64)")
_SYNCHRONIZING = frozenset({"acquire", "release", "relaxed", "volatile", "mmio", "shared::cluster"})
_CONVERSION = re.compile(r"tvm_builtin_cast_(\w+)x2_(\w+)x2")
_COMBINERS = {"sum": "add", "max": "max", "min": "min"}
_WORD, _PAIR = dtypes.raw(4), dtypes.raw(8)


@dataclass(frozen=True)
class _Instruction:
    name: str
    operands: list[Any]
    modifiers: list[str]

    def require(self, condition: object) -> None:
        if not condition:
            raise NotModelled(f"`{'.'.join([self.name, *self.modifiers])}` in this form")

    def types(self) -> list[Type]:
        names = filter(_TYPE.fullmatch, self.modifiers)
        return [warps.ptx_type(re.sub(r"^b(?=\d)", "u", name)) for name in names]


def _instruction(*names: str) -> Callable[[Callable[[Context, _Instruction], None]], Any]:
    def register(execute: Callable[[Context, _Instruction], None]) -> Any:
        def read(context: Context, call: Any, lane: Expr) -> Expr:
            *given, marker = call.args
            operands = [each for each in given if not isinstance(each, tvm.ir.StringImm)]
            modifiers = [str(each.value) for each in given[len(operands) :] if each.value]
            instruction = _Instruction(operator_name(call), operands, modifiers)
            flags = set(filter(None, marker.value.split(",")))
            instruction.require(flags <= {"pred", "keep"} and _SYNCHRONIZING.isdisjoint(modifiers))
            enabled = value(context, operands.pop()) if "pred" in flags else Const(1, BOOL)
            with context.when(cast(enabled, BOOL)):
                execute(context, instruction)
            return ZERO

        return intrinsic(*(f"ptx.{name}" for name in names))(read)

    return register


def _bits(context: Context, operand: Any, type: Type) -> Expr:
    """An operand as this type. Registers are untyped, and a wider one gives its low bits."""
    found = value(context, operand)
    whole = reinterpret(found, dtypes.raw(found.type.bytes))
    return reinterpret(cast(whole, dtypes.raw(type.bytes)), type)


def _assign(context: Context, operand: Any, result: Expr) -> None:
    if not isinstance(operand, tvm.ir.TensorLoad):
        raise NotModelled("a PTX destination that is not an element of a buffer")
    where = element(context, operand.source, operand.indices, ZERO)
    if result.type.bytes != where.type.bytes:
        result = cast(result, dtypes.raw(where.type.bytes))
    context.store(where, reinterpret(result, where.type))


def _gathered(context: Context, operands: Sequence[Any]) -> Pointer:
    """32-bit registers, side by side."""
    words = context.temporary(_WORD, len(operands))
    for n, operand in enumerate(operands):
        context.store(words + n, _bits(context, operand, _WORD))
    return words


def _scatter(context: Context, words: Pointer, operands: Sequence[Any]) -> None:
    for n, operand in enumerate(operands):
        _assign(context, operand, context.load(words.to(_WORD) + n))


@intrinsic("cuda.func_call")
def _helper(context: Context, call: Any, lane: Expr) -> Any:
    """Those that TVM's own passes call. A kernel's own is outside code, and never gets here."""
    name, *arguments, _ = call.args
    if name.value == "tvm_builtin_pointer_offset":
        return offset_pointer(context, arguments, 0)
    if not (types := _CONVERSION.fullmatch(name.value)):
        raise NotModelled(f"the CUDA function `{name.value}`")
    old, new = (dtypes.parse(each)[0] for each in types.groups())
    to, source = pointer(context, arguments[0]).to(new), pointer(context, arguments[1]).to(old)
    for n, each in enumerate([context.settled(context.load(source + n)) for n in range(2)]):
        context.store(to + n, each)
    return ZERO


def _memory(context: Context, instruction: _Instruction, address: Any) -> Pointer:
    lanes = next((int(each[1]) for each in instruction.modifiers if re.match(r"v\d", each)), 1)
    instruction.require(len(instruction.types()) == 1 and len(instruction.operands) == lanes + 1)
    where, (type,) = pointer(context, address), instruction.types()
    context.require_aligned(where, lanes * type.bytes, f"`{instruction.name[4:6]}`")
    return where.to(type)


@_instruction("ld", "ld_vec", "ld_vec256")
def _load(context: Context, instruction: _Instruction) -> None:
    *destinations, address = instruction.operands
    where = _memory(context, instruction, address)
    for n, destination in enumerate(destinations):
        _assign(context, destination, context.load(where + n))


@_instruction("st", "st_vec", "st_vec256")
def _store(context: Context, instruction: _Instruction) -> None:
    address, *sources = instruction.operands
    where = _memory(context, instruction, address)
    for n, source in enumerate(sources):
        context.store(where + n, _bits(context, source, where.type))


@intrinsic("cuda.ldg")
def _read_only_load(context: Context, call: Any, lane: Expr) -> Expr:
    if len(call.args) != 2:
        raise NotModelled("`cuda.ldg` of a vector")
    return context.load(pointer(context, call.args[0]).to(type_of(call)[0]))


@_instruction("cp_async_ca", "cp_async_cg")
def _copy(context: Context, instruction: _Instruction) -> None:
    instruction.require(len(instruction.operands) == 3)
    to, source = (pointer(context, each) for each in instruction.operands[:2])
    n_bytes = integer(context, instruction.operands[2])
    for end in (to, source):
        context.require_aligned(end, n_bytes, "`cp.async`")
    copies.move(context, to, source, Const(n_bytes), 0)


@_instruction("cp_async_commit_group", "cp_async_wait_group", "cp_async_wait_all")
def _groups(context: Context, instruction: _Instruction) -> None:
    if "wait_group" not in instruction.name:
        copies.tell(context, "commit", 0)
    if "wait" in instruction.name:
        pending = value(context, instruction.operands[0]) if instruction.operands else ZERO
        copies.tell(context, "wait", 0, pending)


def _pack(low: Expr, high: Expr) -> Expr:
    first, second = (cast(reinterpret(each, _WORD), _PAIR) for each in (low, high))
    return binary("or", first, binary("shl", second, Const(32, _PAIR)))


def _unpack(pair: Expr, half: int, type: Type = FLOAT32) -> Expr:
    return reinterpret(cast(binary("shr", pair, Const(32 * half, _PAIR)), _WORD), type)


@_instruction("mov_pack_b32x2")
def _move_pack(context: Context, instruction: _Instruction) -> None:
    pair, low, high = instruction.operands
    _assign(context, pair, _pack(value(context, low), value(context, high)))


@_instruction("mov_unpack_b32x2")
def _move_unpack(context: Context, instruction: _Instruction) -> None:
    *halves, packed = instruction.operands
    pair = context.settled(_bits(context, packed, _PAIR))
    for n, half in enumerate(halves):
        _assign(context, half, _unpack(pair, n, _WORD))


@intrinsic("cuda.make_float2")
def _make_pair(context: Context, call: Any, lane: Expr) -> Expr:
    return _pack(*(cast(value(context, each), FLOAT32) for each in call.args))


@_instruction("add", "sub", "mul", "fma")
def _arithmetic(context: Context, instruction: _Instruction) -> None:
    """Always rounded to nearest. Towards zero is within the tolerance, and up or down is meant."""

    def computed(a: Expr, b: Expr, *addend: Expr) -> Expr:
        first = binary("mul" if addend else instruction.name.removeprefix("ptx."), a, b)
        return binary("add", first, *addend) if addend else first

    destination, *sources = instruction.operands
    *options, kind = instruction.modifiers
    instruction.require(kind in ("f32", "f32x2", "f64") and {*options} <= {"rn", "rz", "ftz"})
    if kind == "f32x2":
        pairs = [context.settled(_bits(context, each, _PAIR)) for each in sources]
        result = _pack(*(computed(*(_unpack(each, half) for each in pairs)) for half in (0, 1)))
    else:
        result = computed(*(_bits(context, each, warps.ptx_type(kind)) for each in sources))
    _assign(context, destination, result)


def _matrices(instruction: _Instruction) -> bool:
    """Whether they are transposed."""
    instruction.require({"m8n8", "b16"} <= set(instruction.modifiers))
    return "trans" in instruction.modifiers


@_instruction("ldmatrix")
def _load_matrices(context: Context, instruction: _Instruction) -> None:
    *registers, address = instruction.operands
    words, rows = context.temporary(_WORD, len(registers)), pointer(context, address)
    warps.move_matrices(context, words, rows, len(registers), _matrices(instruction), loading=True)
    _scatter(context, words, registers)


@_instruction("stmatrix")
def _store_matrices(context: Context, instruction: _Instruction) -> None:
    address, *registers = instruction.operands
    words, rows = _gathered(context, registers), pointer(context, address)
    warps.move_matrices(context, words, rows, len(registers), _matrices(instruction), loading=False)


@_instruction("mma", "mma_f16acc")
def _multiply(context: Context, instruction: _Instruction) -> None:
    types, operands = instruction.types(), instruction.operands
    shape = re.fullmatch(r"sync.aligned.m16n8k(\d+).row.col", ".".join(instruction.modifiers[:-4]))
    instruction.require(shape and len(types) == 4 and types[0] is types[3] and types[1].bits == 16)
    assert shape
    depth, n_sums, n_left = int(shape[1]), types[0].bytes, int(shape[1]) // 4
    parts = (operands[n_sums:][:n_left], operands[n_sums + n_left : -n_sums], operands[-n_sums:])
    a, b, c = (_gathered(context, x).to(type) for x, type in zip(parts, types[1:], strict=True))
    warps.multiply_tiles(context, a, b, c, 16, depth)
    _scatter(context, c, operands[:n_sums])


def _across_lanes(context: Context, own: Expr, combiner: str, width: int) -> Expr:
    def exchanged(total: Expr, distance: int) -> Expr:
        peer = binary("xor", index(context.lane), Const(distance))
        return context.settled(binary(combiner, total, warps.exchange(context, total, peer)))

    distances = [width >> n for n in range(1, width.bit_length())]
    return functools.reduce(exchanged, distances, context.settled(own))


@intrinsic("cuda.warp_reduce")
def _warp_reduce(context: Context, call: Any, lane: Expr) -> Expr:
    own, how, width = call.args
    warps.in_threads(context, call, warps.NeedsThreads)
    return _across_lanes(
        context, value(context, own), _COMBINERS[how.value], integer(context, width)
    )


@intrinsic("cuda.cta_reduce")
def _block_reduce(context: Context, call: Any, lane: Expr) -> Expr:
    """As TVM's helper does it, so that races on the scratch buffer show."""
    warps.in_threads(context, call, warps.NeedsThreads)
    own, combiner = value(context, call.args[0]), _COMBINERS[call.args[1].value]
    n_warps, scratch = integer(context, call.args[2]), pointer(context, call.args[3]).to(own.type)
    total = _across_lanes(context, own, combiner, WARP)
    with context.when(less(context.lane, 1)):
        context.store(scratch + context.thread // WARP, total)
    context.wait_for(Waiting.BARRIER)
    with context.when(less(context.thread, WARP)):
        used = less(context.lane, n_warps)
        partial = choose(used, context.load(scratch + context.lane), Const(0, own.type))
        total = _across_lanes(context, partial, combiner, n_warps)
        with context.when(less(context.lane, 1)):
            context.store(scratch, total)
    context.wait_for(Waiting.BARRIER)
    return context.settled(context.load(scratch))
