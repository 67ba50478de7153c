import { segmented } from "../../page/controls.js";
import { Shared } from "../../page/context.js";
import { fill, h } from "../../page/dom.js";
import { devicePicker, measurements } from "./measurements.js";
import { historyChart, sweep, tune } from "./sweep.js";
import { timeline } from "./timeline.js";
import { verdict } from "./verdict.js";

export default function create(view) {
  const device = new Shared("");
  /** Each part has an `el`, and asks the kernel for something only while `setShown(true)`. */
  const sections = {
    Result: [verdict(view), measurements(view, device)],
    Timeline: [timeline(view)],
    Sweep: [sweep(view, device)],
    History: [historyChart(view, device)],
    Tune: [tune(view, device)],
  };
  const picker = h("div");
  const where = devicePicker(device);
  const parts = Object.values(sections).flat();
  const body = h(
    ".wb-scroll.wb-run-body",
    { tabindex: -1 },
    parts.map((part) => part.el),
  );
  view.el.append(h(".wb-toolbar", picker, h(".wb-spacer"), where.toggle), where.form, body);

  function open(name) {
    fill(picker, segmented("Section", Object.keys(sections), name, open));
    for (const part of parts) {
      part.el.hidden = !sections[name].includes(part);
      part.setShown(!part.el.hidden);
    }
  }

  open("Result");
  return { show: ({ section = "Result" }) => open(section) };
}
