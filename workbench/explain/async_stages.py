"""The blocks of a schedule that end up in an async stage."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tvm import tirx

from workbench.explain.stored_values import is_copy
from workbench.ir import tree
from workbench.ir.operations import Operation, module_operations
from workbench.ir.provenance import block_of
from workbench.lowering.record import Lowering, lower
from workbench.model.pipelines import ASYNC_KEY
from workbench.model.state import State
from workbench.schedule.pipelining import pipeline_of, statements_of
from workbench.schedule.replay import replay


@dataclass(frozen=True)
class Staged:
    """What one block in an async stage does to one buffer."""

    block: str
    line: int | None
    buffer: str
    origins: list[Operation]

    @property
    def copies(self) -> list[Operation]:
        return [each for each in self.origins if is_copy(each)]


@functools.lru_cache(maxsize=1)
def staged_blocks(state: State) -> list[Staged]:
    """In the order of the schedule's text."""
    lowering = lower(state)
    chosen = set(_staged_origins(lowering))
    groups = defaultdict(list)
    for origin in lowering.operations:
        if origin in chosen:
            block, buffer = block_of(origin.node), tree.plain_value(origin.buffers[0])
            line = replay(state).now.outline.find(block, ("block",)).line if block else None
            groups[block or buffer, line, buffer].append(origin)
    return [Staged(*key, origins) for key, origins in groups.items()]


def _staged_origins(lowering: Lowering) -> Iterator[Operation | None]:
    if not any(_asks_for_async(node) for each in lowering.operations for node in each.parents):
        return
    index = lowering.index_of("InjectSoftwarePipeline")
    if index is None:
        yield from filter(_annotated_async, lowering.operations)
        return
    for each in module_operations(lowering.passes[index].after):
        if each.attribute("async_scope") or each.attribute("async_commit_queue_scope"):
            yield lowering.origin(each.node)


def _asks_for_async(stmt: Any) -> bool:
    if isinstance(stmt, tirx.For):
        return ASYNC_KEY in stmt.annotations
    return tree.attribute_key(stmt).startswith("async_")


def _annotated_async(origin: Operation) -> bool:
    """What the annotations say, for when TVM stops before it has applied them."""
    for loop in origin.parents:
        pipeline = pipeline_of(loop) if isinstance(loop, tirx.For) else None
        if pipeline and len(statements := statements_of(loop)) == len(pipeline.stage):
            for statement, stage in zip(statements, pipeline.stage, strict=True):
                if stage in pipeline.async_stages and origin.buffers[0] in statement.writes:
                    return True
    return False
