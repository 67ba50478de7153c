"""The Run and Step through views, in JupyterLab."""

import csv
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.clicking import button, open_tab
from tests.browser.inspecting import HOSTILE_CELL
from tests.presentation.kernels import HOSTILE


def test_from_a_finding_to_its_line_its_moment_and_its_fix(notebook):
    widget = notebook.show(HOSTILE_CELL.format(safe=False, shown='wb.view("run")'))
    run = widget.locator("[data-view=run]")
    finding = run.get_by_role("article").first
    expect(finding).to_contain_text(HOSTILE)

    finding.get_by_role("button", name="the copy, line").click()
    expect(widget.locator("[data-marked]").first).to_contain_text("dma_copy")
    expect(widget.locator("[data-marked]").first).to_be_in_viewport()

    open_tab(widget, "Run")
    button(finding, "step to that moment").click()
    now = widget.locator(".wb-moment-now")
    expect(now).to_contain_text("overwrite-in-flight")
    expect(now).to_contain_text(f"{HOSTILE} reads")
    expect(widget.locator(".wb-tile", has_text="written")).to_contain_text("draining")
    widget.get_by_label("Moment", exact=True).press("Home")
    expect(now).to_contain_text("A copy of 128 B from A[0, 0:128]")
    button(widget, "Play").click()
    expect(widget.locator(".wb-tile", has_text="group 0")).to_contain_text("landed")

    open_tab(widget, "Run")
    button(widget, "Timeline").click()
    expect(run.get_by_text("This schedule is unsafe. Time that")).to_be_visible()
    button(widget, "Result").click()
    finding.get_by_role("button", name="Apply fix").first.click()
    expect(run.get_by_role("heading", level=3)).to_have_text("✓ clean · 2 of 2 copies async")
    assert notebook.python("print(wb.steps[-1])") == "repair_waits()"


def test_a_longer_check_and_a_measured_time_on_the_cpu(notebook):
    cell = 'wb = Workbench.example("elementwise", limits={"check_seconds": 1e-6})\nwb.view("run")'
    widget = notebook.show(cell)
    button(widget, "Check for longer").click()
    expect(widget.get_by_role("heading", level=3)).to_have_text("✓ clean")
    time = widget.get_by_role("row", name=re.compile("^time"))
    expect(time).to_contain_text(re.compile(r"\d [mµn]?s ±.*measured"))
    expect(widget).to_contain_text("The outputs match the unscheduled kernel")

    widget.get_by_role("button", name="this machine").click()
    widget.get_by_label("RPC tracker").fill("<b>no port</b>")
    widget.get_by_label("RPC tracker").press("Enter")
    expect(widget.get_by_role("alert")).to_contain_text("<b>no port</b>")
    expect(time).to_have_count(0)


def test_the_timeline_a_sweep_and_the_history(notebook):
    widget = notebook.show(HOSTILE_CELL.format(safe=True, shown='wb.view("run")'))
    button(widget, "Timeline").click()
    expect(widget.get_by_role("region", name="Timeline")).to_contain_text(HOSTILE)
    expect(widget).to_contain_text("The bound is copy")
    expect(widget.get_by_text("This schedule is unsafe. Time that")).to_be_hidden()
    widget.get_by_label("Latency").press("Home")
    widget.get_by_label("Compute rate").press("Home")
    expect(widget).to_contain_text("The bound is compute")

    button(widget, "Sweep").click()
    widget.get_by_label("Values of depth").fill("2 3")
    button(widget, "Run sweep").click()
    expect(widget.get_by_role("alert")).to_contain_text("Separate them with commas")
    widget.get_by_label("Values of depth").fill("2, 3")
    widget.get_by_label("Values of depth").press("Enter")
    with notebook.page.expect_download() as download:
        button(widget, "Download CSV").click()
    rows = csv.DictReader(Path(download.value.path()).read_text().splitlines())
    assert [(row["depth"], row["best"]) for row in rows] == [("2", ""), ("3", "yes")]
    widget.get_by_role("row", name="depth=3").locator(".wb-bar").click()
    expect(button(widget, "Apply depth=3")).to_have_text("Current")
    assert notebook.python("print(wb.steps[-1].args['stage'])") == "[0, 2]"

    widget.get_by_label("Values of depth").fill("range(2, 33)")
    button(widget, "Run sweep").click()
    widget.locator(".wb-task").get_by_role("button", name="Cancel").click()
    expect(widget.locator(".wb-task:visible")).to_have_count(0)
    expect(widget).not_to_contain_text("depth=32")

    button(widget, "History").click()
    # By role, which passes over the hidden menu of Sweep, and waits for that of History.
    widget.get_by_role("combobox", name="Metric").select_option("estimated_time")
    button(widget, "Chart the history").click()
    expect(widget.get_by_role("row", name="1 cache_read")).to_contain_text("<script>alert(1)")
    button(widget, "Go to 0 loaded").click()
    expect(widget).to_contain_text("No steps yet")


def test_a_section_that_was_closed_catches_up_with_the_schedule(notebook):
    widget = notebook.show(HOSTILE_CELL.format(safe=False, shown="wb"))
    open_tab(widget, "Run")
    run = widget.locator("[data-view=run]")
    verdict, warning = run.get_by_role("heading", level=3), run.get_by_text("is unsafe. Time that")
    expect(verdict).to_contain_text("unsafe")
    button(widget, "Timeline").click()
    expect(warning).to_be_visible()

    open_tab(widget, "Schedule")
    button(widget, "Undo").click()
    open_tab(widget, "Run")
    notebook.settle()
    expect(run.get_by_role("region", name="Timeline")).to_be_visible()
    expect(warning).to_be_hidden()
    button(widget, "Result").click()
    expect(verdict).to_have_text("✓ clean")

    button(widget, "Redo").click()
    expect(verdict).to_contain_text("unsafe")
    button(widget, "Timeline").click()
    expect(warning).to_be_visible()
