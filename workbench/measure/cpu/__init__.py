"""Measuring on a CPU: this machine's, or a shared one."""

from __future__ import annotations

from dataclasses import replace

from workbench.measure import running
from workbench.model.errors import Attempt
from workbench.model.measurements import Baseline, Device, Measurements
from workbench.model.state import State


def metrics(device: Device | None) -> tuple[str, ...]:
    """The measurements to expect, the most telling first."""
    return running.METRICS


def measure(state: State, device: Device | None, *, baselines: bool = True) -> Measurements:
    """Verified times, beside those of the unscheduled kernel and, on this machine, of numpy."""
    result = running.timed(state, device, baselines=baselines)
    if not (baselines and state.steps and result.get("time")) or result.baseline("unscheduled"):
        return result
    # The unscheduled kernel is too slow to time again with every schedule, so its time is kept.
    with Attempt() as attempt:
        start = running.timed(state.after(0), device, baselines=False, cache=True)
    if error := attempt.error:
        start = Measurements(notes=(str(error),))
    if not start.measurements:
        return running.noted(result, f"The unscheduled kernel has no figures. {start.notes[0]}")
    baseline = Baseline(name="unscheduled", measurements=start.measurements)
    return replace(result, baselines=(baseline, *result.baselines))
