import { segmented } from "../../page/controls.js";
import { Shared } from "../../page/context.js";
import { fill, h } from "../../page/dom.js";
import { devicePicker, measurements } from "./measurements.js";
import { historyChart, sweep, tune } from "./sweep.js";
import { timeline } from "./timeline.js";
import { verdict } from "./verdict.js";

export default function create(view) {
  const device = new Shared("");
  const parts = (...creators) => creators.map((create) => view.section((v) => create(v, device)));
  const sections = {
    Result: parts(verdict, measurements),
    Timeline: parts(timeline),
    Sweep: parts(sweep),
    History: parts(historyChart),
    Tune: parts(tune),
  };
  const picker = h("div");
  const where = devicePicker(device);
  const all = Object.values(sections).flat();
  const body = h(
    ".wb-scroll.wb-report",
    { tabindex: -1 },
    all.map((part) => part.el),
  );
  view.el.append(h(".wb-toolbar", picker, h(".wb-spacer"), where.toggle), where.form, body);

  function open(name) {
    fill(picker, segmented("Section", Object.keys(sections), name, open));
    all.forEach((part) => part.setOpen(sections[name].includes(part)));
  }

  open("Result");
  return { show: ({ section = "Result" }) => open(section) };
}
