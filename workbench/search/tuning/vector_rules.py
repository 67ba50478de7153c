"""Our rules for processors with vector registers: a CPU with threads, and Hexagon with DMA."""

from __future__ import annotations

import math

from tvm.target import codegen

from workbench.ir import tree
from workbench.ir.tree import Node
from workbench.lowering.record import tvm_target
from workbench.search.tuning.choices import divisors
from workbench.search.tuning.sketch import SYMBOLIC_EXTENT, Sketch, scopes

_HVX_BYTES = 128
_VTCM = "global.vtcm"


def register_tiles(sketch: Sketch) -> None:
    """For a CPU: a tile of sums stays in vector registers, beside a packed panel of an operand."""
    if sketch.choose("inline", (0, 1), 1):
        sketch.inline_elementwise()
    main = sketch.heaviest()
    if main and main.is_reduction() and sketch.is_untouched(main):
        tile_sums(sketch, main)
    for number, block in enumerate(sketch.blocks()):
        untouched = sketch.is_untouched(block)
        spatial = [loop for loop in sketch.free_loops(block) if not loop.is_reduction()]
        if not block.is_reduction() and spatial:
            outer = _vectorize(sketch, block, spatial[-1])
            spatial[-1:] = outer
        if untouched and spatial and sketch.choose(f"parallel {number}", (0, 1), 1):
            sketch.attempt("parallel", next((x for x in spatial if x.extent != 1), spatial[0]))


def _vector_bytes(sketch: Sketch) -> int:
    if sketch.backend.copy_engine:
        return _HVX_BYTES
    return 64 if codegen.target_has_features("avx512f", tvm_target(sketch.state.options)) else 32


def tile_sums(sketch: Sketch, block: Node) -> None:
    loops = sketch.free_loops(block)
    spatial = [loop for loop in loops if not loop.is_reduction()]
    reducing = [loop for loop in loops if loop.is_reduction()]
    if len(spatial) < 2:
        return
    *outer, rows, columns = spatial
    # AVX-512 has registers for four vectors in a row of the tile, and the others for two.
    row_bytes = 256 if _vector_bytes(sketch) == 64 else 64
    usual = row_bytes // block.buffers("write")[0].dtype.itemsize
    # Padding costs two copies of the operands, and is repaid by whole vectors.
    widths = [*divisors(columns.extent or 1, 2 * usual), usual // 2, usual]
    width = sketch.choose("columns", [each for each in widths if each % 4 == 0] or widths, usual)
    heights = [each for each in divisors(rows.extent or 1, 16) if each > 2] or (1, 2, 4, 6, 8)
    height = sketch.choose("rows", heights, 5)
    sketch.pad(block, {rows: height, columns: width})
    down, row = sketch.do("split", rows, [None, height])
    across, column = sketch.do("split", columns, [None, width])
    sketch.reorder(across, *outer, down, *reducing, row, column)
    sketch.cache_output(block, "local", down)
    block = sketch.now(block)
    (axis,) = (block.stmt.iter_vars[n].var for n in sketch.now(column).driven_axes(block))
    for region in block.stmt.reads:
        is_panel = axis in tree.variables(region.region) and region.source.scope() == "global"
        if is_panel and sketch.choose(f"pack {region.source.name}", (0, 1), 1):
            sketch.cache_input(block, region.source.name, "local", across)
    sketch.do("parallel", across)
    sketch.do("unroll", row)
    sketch.do("vectorize", column)
    sketch.do("decompose_reduction", block, reducing[0])


def _vectorize(sketch: Sketch, block: Node, loop: Node) -> list[Node]:
    """Returns the loop over the vectors, if there are several."""
    sizes = (buffer.dtype.itemsize for side in ("read", "write") for buffer in block.buffers(side))
    lanes = _vector_bytes(sketch) // min(sizes)
    if loop.extent and loop.extent <= 2 * lanes:
        return [] if loop.extent > 1 and sketch.attempt("vectorize", loop) else [loop]
    whole = math.gcd(loop.extent or lanes, lanes)
    outer, inner = sketch.do("split", loop, [None, whole if whole >= 4 else lanes])
    sketch.attempt("vectorize", inner)
    return [outer]


def dma_bands(sketch: Sketch) -> None:
    """For Hexagon: DMA brings bands of the inputs into VTCM, and may take the results back."""
    sketch.inline_elementwise()
    main = sketch.heaviest()
    band = split_band(sketch, main) if main and sketch.is_untouched(main) else None
    stores = False
    if main and band:
        fetch_bands(sketch, main, band)
        if stores := bool(sketch.choose("store by DMA", (0, 1), 0)):
            sketch.cache_output(main, _VTCM, band)
    for block in sketch.blocks():
        # TVM makes no DMA of a vectorized copy.
        is_transfer = tree.is_copy(block.stmt) and _VTCM in scopes(block, "read", "write")
        if not is_transfer or (main and block.origin == main.origin):
            vectorize_last_axis(sketch, block)
    if main and band and len(sketch.now(band).children) > 1 + stores:
        depth = sketch.choose("depth", (2, 3, 4), 2)
        fetches = len(sketch.statements(band)) - 1 - stores
        if not stores:
            sketch.do("pipeline", band, stage=[0] * fetches + [depth - 1], async_stages=[0])
            return
        # The store goes first and from a version of its own, so that it overlaps the computation.
        stage = [0] * fetches + [depth - 1, depth + 1]
        order = [*range(fetches), fetches + 1, fetches]
        sketch.do("pipeline", band, stage=stage, order=order, async_stages=[0, depth + 1])
        sketch.do("repair_waits")


def split_band(sketch: Sketch, block: Node) -> Node | None:
    """The outermost spatial loop, split so that each of its iterations is worth a transfer."""
    loops = sketch.free_loops(block)
    spatial = [loop for loop in loops if not loop.is_reduction() and loop.extent != 1]
    if not spatial:
        return None
    extent = spatial[0].extent or SYMBOLIC_EXTENT
    sizes = divisors(extent, extent // 2) if spatial[0].extent else [1]
    size = sketch.choose("band", sizes, max(extent // 8, 1))
    band = sketch.do("split", spatial[0], [None, size])[0] if size > 1 else spatial[0]
    sketch.reorder(band, *(loop for loop in sketch.free_loops(block) if loop.origin != band.origin))
    return band


def fetch_bands(sketch: Sketch, block: Node, band: Node) -> list[str]:
    """Copies into VTCM each input that moves with the band, and returns their names."""
    block = sketch.now(block)
    moving = {block.stmt.iter_vars[n].var for n in sketch.now(band).driven_axes(block)}
    names = [
        region.source.name
        for region in block.stmt.reads
        if tree.variables(region.region) & moving and region.source not in block.buffers("write")
    ]
    for name in names:
        sketch.cache_input(block, name, _VTCM, band)
    return names


def vectorize_last_axis(sketch: Sketch, block: Node) -> None:
    loops = sketch.free_loops(block)
    if spatial := [loop for loop in loops if not loop.is_reduction()]:
        if block.is_reduction():
            sketch.reorder(*(loop for loop in loops if loop is not spatial[-1]), spatial[-1])
        _vectorize(sketch, sketch.now(block), spatial[-1])
