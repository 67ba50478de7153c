"""The methods of ``Workbench`` that hand a state to other programs and people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench import export, measure, schedule
from workbench.api import verdict
from workbench.api.internal import Base
from workbench.api.pass_context import warn_caller
from workbench.model.errors import listing
from workbench.model.pass_steps import pass_steps

if TYPE_CHECKING:
    from tvm import s_tir, tirx


class Exporting(Base):
    @property
    def schedule(self) -> s_tir.Schedule:
        """A real `tvm.s_tir.Schedule` with these steps applied, which is yours to keep."""
        from workbench.schedule.replay import new_schedule

        # An enclosing `PassContext` does govern what the caller builds from this: no warning.
        state = self._store.state_at(self._store.session.history.current)
        if left_out := pass_steps(state.steps):
            warn_caller(
                "A function cannot carry steps that change the pass list, so this leaves out "
                f"{listing(left_out)}. The script from `to_python()` builds with them."
            )
        schedule.outline(state)  # If replaying were to crash TVM, it crashes the worker first.
        return new_schedule(state)

    @property
    def prim_func(self) -> tirx.PrimFunc:
        """The scheduled function, to put back into its module: `mod[name] = wb.prim_func`.

        It has the attributes that it came with, and `tirx.is_scheduled`, so dlight leaves it alone.
        """
        (func,) = self.schedule.mod.functions.values()
        if self._store.session.kernel.private:
            func = func.without_attr("global_symbol")
        return func.with_attr("tirx.is_scheduled", True)

    def to_python(self) -> str:
        """A script that needs only TVM: the kernel, `apply_trace`, `sch`, `target` and `build`."""
        return export.to_python(self._state)

    def to_calls(self) -> str:
        """The `wb.…` calls that rebuild this state in a cell."""
        return export.to_calls(self._state, self._store.example)

    def to_html(self, *, gpu: str | None = None) -> str:
        """One page that needs nothing else: steps, pass diffs, code, findings and timeline.

        For CUDA it also has the profile, on the card `gpu`.
        """
        from workbench.export.page import to_html

        state = self._state
        return to_html(state, verdict.with_fixes(state, verdict.judge(state)), gpu)

    def to_cuda(self) -> str:
        """One `.cu` file that verifies and times a CUDA schedule, and needs only `nvcc`."""
        return measure.standalone_cuda(self._state)
