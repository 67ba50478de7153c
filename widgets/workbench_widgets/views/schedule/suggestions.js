// The likely next moves, each with its reason. One opens to show its steps, and is previewed.

import { button } from "../../page/controls.js";
import { fill, h, prose } from "../../page/dom.js";

/** `open({slot, opener, content, args, focus})` and `close()` are the side panel's. */
export function suggestions(view, open, close) {
  let block = null;
  const el = h(".wb-suggestions");
  const live = view.live("suggestions", {
    args: null,
    label: "Looking for the next move",
    draw: (found) => {
      const list = h(
        "ul.wb-bare-list.wb-moves",
        { "aria-label": "Suggested moves" },
        found.map(item),
      );
      fill(el, found.length > 0 && [h(".wb-heading", "Likely next"), list]);
    },
    // They are only hints, and the moves below say what is wrong.
    onError: () => fill(el),
  });

  function item({ title, reason, steps }) {
    const slot = h("div");
    const args = { block, title };
    async function take(control) {
      if ((await view.act(control, "take_suggestion", args, { label: "Applying" })) === undefined)
        return;
      close();
      view.selection.set(null);
    }
    function show(opener) {
      const apply = button("Apply", take, { class: "wb-primary" });
      const calls = steps.map((step) => h("li", h("code", step)));
      const row = h(".wb-row", apply, button("Cancel", close));
      open({ slot, opener, content: h(".wb-form", h("ol", calls), row), args, focus: apply });
    }
    const name = button(h("strong", prose(title)), show, { class: "wb-quiet wb-move-name" });
    return h("li.wb-move", name, h("p.wb-muted.wb-why", prose(reason)), slot);
  }

  return {
    el,
    /** For a block's name, or with null for the whole kernel. `false` shows none. */
    show(name) {
      block = name;
      fill(el);
      live.set(name === false ? null : { block });
    },
  };
}
