// A warning for a view that shows a time, which is no gain if the schedule is unsafe.

import { h } from "../../page/dom.js";

/** `el` is hidden unless the state is known to be unsafe. `setShown(true)` starts asking. */
export function unsafeWarning(view, ...content) {
  const el = h("p.wb-note.wb-warning", { hidden: true }, content);
  const live = view.live("status.verdict", {
    args: null,
    draw: ({ verdict }) => (el.hidden = verdict !== "unsafe"),
    onBusy: (busy) => busy && (el.hidden = true),
    onError: () => (el.hidden = true),
    always: true,
  });
  return { el, setShown: (on) => live.set(on ? {} : null) };
}
