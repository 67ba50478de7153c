"""Starting states and goals that the exercises of several lessons share."""

from __future__ import annotations

from pathlib import Path

from workbench.api.workbench import Workbench
from workbench.lessons.goals import Goal

KB = 1024
VTCM = "global.vtcm"
ROW = 8 * KB
"""Of `plus_one`."""


def load(func: str, target: str) -> Workbench:
    return Workbench(Path(__file__).with_name("kernel.py"), func=func, target=target)


def cached_rows(wb: Workbench) -> Workbench:
    wb.compute_at(wb.cache_read("compute", "A", VTCM), "i")
    return wb


def pipelined_rows(stage: list[int], order: list[int], async_stages: list[int]) -> Workbench:
    wb = cached_rows(Workbench.example("plus_one"))
    wb.pipeline("i", stage=stage, order=order, async_stages=async_stages)
    return wb


def tiled_matmul(target: str = "cuda:sm_80", tile: int = 32) -> Workbench:
    """One thread block of 64 threads, which fetch both tiles together in each iteration of k_0."""
    wb = load("small_matmul", target)
    wb.split("k", [None, tile])
    wb.split("i", [2, None])
    wb.reorder("i_0", "j", "k_0", "i_1", "k_1")
    wb.bind(wb.fuse("i_0", "j"), "threadIdx.x")
    for name in "AB":
        wb.cooperative_fetch("matmul", name, "k_0")
    return wb


def pipelined_matmul(order: list[int], *, depth: int = 3, target: str = "cuda:sm_80") -> Workbench:
    wb = tiled_matmul(target, tile=16)
    wb.pipeline("k_0", stage=[0, 0, depth - 1], order=order, async_stages=[0])
    return wb


def mirrored(func: str, lanes: int) -> Workbench:
    wb = load(func, "cuda:sm_80")
    wb.bind(wb.add_unit_loop("i"), "blockIdx.x")
    wb.bind(wb.split("j", [None, 32])[1], "threadIdx.x")
    wb.cooperative_fetch("mirror", "X", "i", lanes=lanes)
    wb.pipeline("i", stage=[0, 1], async_stages=[0])
    return wb


def both_ahead(ahead: int, *, asynchronous: bool = True) -> list[Goal]:
    copies = [Goal.async_copy(name) for name in "AB" if asynchronous]
    return [*copies, *(Goal.prefetch(name, ahead=ahead, scope="shared") for name in "AB")]
