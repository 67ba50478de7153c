import runpy
import textwrap
from pathlib import Path

import pytest
import tvm
from tvm_ffi import structural_equal

from tests.source.kernels import FUNCTION, LIMITS, flat
from workbench import WorkbenchError
from workbench.source.interpret.parse import parse_kernel
from workbench.source.interpret.schedule_calls import METHODS
from workbench.source.interpret.traces import run_trace

CASES = Path(__file__).parent.parent / "cases"
BODY = """\
b0 = sch.get_block(name="sum", func_name="main")
l1, l2, l3 = sch.get_loops(block=b0)
v4, v5 = sch.sample_perfect_tile(loop=l1, n=2, max_innermost_factor=64, decision=[4, 4])
l6, l7 = sch.split(loop=l1, factors=[v4, v5], preserve_unit_iters=True)
sch.transform_layout(block=b0, buffer=("write", 0), index_map=lambda i, j: (j, floordiv(i, 2), floormod(i, 2),))
sch.annotate(block_or_loop=l6, ann_key="tir.manifest_shared_memory_local_stage", ann_val=1)
b8 = sch.blockize(loop=l7)
sch.enter_postproc()
"""  # noqa: E501
PRINTED = "# from tvm import tir\ndef apply_trace(sch: tir.Schedule) -> None:\n" + textwrap.indent(
    BODY, "  "
)
BY_HAND = """\
import tvm
s = tvm.tir.Schedule(blur, debug_mask="all")
TILE = 2 * 2
outer, *rest = s.split(s.get_loops("sum")[0], [None, TILE])
s.transform_layout("sum", ("write", 0), lambda *x: [x[1], x[0] // 2, tvm.tir.floormod(x[0], 2)])
for key in ["tirx.manifest_shared_memory_local_stage"]:
    s.annotate(outer, key, len(rest))
s.blockize(rest[-1])
print(s.mod.script())
s.mod["main"].show()
"""
FORMS = {
    "bare": BODY,
    "printed": PRINTED,
    "flat": flat(PRINTED),
    "indented": textwrap.indent(BODY, "    "),
    "fenced": f"My trace (from tuning):\n```python\n{PRINTED}```\nIs it right?",
    "prompts": "".join(f">>> {line}\n" for line in BODY.splitlines()) + ">>> sch.mod\n<Module>\n",
    "after its kernel": f"{FUNCTION}\n\nsch = tir.Schedule(blur)\n{BODY}",
    "in a file": f"import os\nN = 4\nos.abort()\n{PRINTED.replace('[4, 4]', '[N, N]')}os.abort()",
    "another name": PRINTED.replace("apply_trace", "tile").replace("sch", "s") + "  return s",
    "windows": "\ufeff" + PRINTED.replace("\n", "\r\n").replace('"sum"', "“sum”"),
    "by hand": BY_HAND,
}


def schedule():
    return tvm.s_tir.Schedule(parse_kernel(FUNCTION, LIMITS))


@pytest.fixture(scope="module")
def expected():
    sch = schedule()
    outer, inner = sch.split(sch.get_loops("sum")[0], [4, 4])
    sch.transform_layout("sum", ("write", 0), lambda i, j: (j, i // 2, i % 2))
    sch.annotate(outer, "tirx.manifest_shared_memory_local_stage", 1)
    sch.blockize(inner)
    return sch.mod


@pytest.mark.parametrize("form", FORMS)
def test_traces_in_any_form(form, expected):
    sch = schedule()
    run_trace(FORMS[form], sch, LIMITS)
    assert structural_equal(sch.mod, expected)


@pytest.mark.parametrize("case", ["matmul_cuda", "matmul_hexagon", "two_async_stages_cuda"])
def test_a_schedule_file_and_its_printed_trace_do_what_running_it_does(case):
    func = parse_kernel((CASES / case / "kernel.py").read_text(), LIMITS)
    ran = tvm.s_tir.Schedule(func)
    runpy.run_path(str(CASES / case / "schedule.py"))["apply_trace"](ran)
    for text in ((CASES / case / "schedule.py").read_text(), str(ran.trace)):
        sch = tvm.s_tir.Schedule(func)
        run_trace(text, sch, LIMITS)
        assert structural_equal(sch.mod, ran.mod)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("open('ran', 'w')", "not allowed"),
        ("print(open('ran', 'w'))", "not allowed"),
        ("os.system('touch ran')", "not allowed"),
        ("sch.unroll(__import__('os'))", "not allowed"),
        ("sch.transform_layout(b, 'P', lambda i: exec('1'))", "not allowed"),
        ("x = sch.mod", "not allowed"),
        ("x = sch", "not defined"),
        ("while True: pass", "not allowed"),
        ("sch.__init__(1)", "not a call"),
        ("sch.splitt(b)", "`split`"),
        ("sch.set_axis_separator(b, 0, [1])", "no equivalent"),
        ("sch.unroll(l9)", "`l9`"),
        ("sch.unroll(b", "never closed"),
    ],
)
def test_nothing_is_called_unless_all_is_allowed(line, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sch = schedule()
    with pytest.raises(WorkbenchError, match=words) as caught:
        run_trace(f'b = sch.get_block("pad")\n\n{line}\n', sch, LIMITS)
    assert caught.value.line == 3
    assert not sch.trace.insts
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("i, j, k = sch.get_loops(b)", "needs 3 values, but gets 2"),
        ("sch.compute_inline(sch.get_block('sum'))", "compute_inline"),
        ("sch.split(sch.get_loops(b)[5], [2, 8])", "index"),
        ("sch.unroll(lop=b)", "lop"),
        ("sch.reorder(*[b] * 10**12)", "text_bytes"),
    ],
)
def test_a_failure_names_its_line(line, words):
    with pytest.raises(WorkbenchError, match=words) as caught:
        run_trace(f'b = sch.get_block("pad")\n{line}', schedule(), LIMITS)
    assert caught.value.line == 2


@pytest.mark.parametrize("text", ["", "x = 1", FUNCTION])
def test_text_with_no_steps_is_refused(text):
    with pytest.raises(WorkbenchError, match="No steps"):
        run_trace(text, schedule(), LIMITS)


def test_every_method_that_a_trace_can_print_is_allowed():
    public = {name for name in vars(tvm.s_tir.Schedule) if name[0].islower()}
    not_in_traces = {"can_decompose_padding", "copy", "fork_seed", "func_working_on", "get"}
    not_in_traces |= {"get_sref", "mod", "remove_rv", "show", "state", "trace"}
    assert public - not_in_traces == METHODS
