// A warning for a view that shows a time, which is no gain if the schedule is unsafe.

import { h } from "../../page/dom.js";

/** It is hidden unless the state is known to be unsafe. */
export function unsafeWarning(view, ...content) {
  const el = h("p.wb-note.wb-warning", { hidden: true }, content);
  view.live("status.verdict", {
    draw: ({ verdict }) => (el.hidden = verdict !== "unsafe"),
    onBusy: (busy) => busy && (el.hidden = true),
    onError: () => (el.hidden = true),
    always: true,
  });
  return el;
}
