import { button } from "../../page/controls.js";
import { fill, h, prose } from "../../page/dom.js";

export default function create(view) {
  view.el.ariaLive = "polite";

  function draw({ instructions, length }, at = 0) {
    if (!instructions.length) return fill(view.el);
    const { number, title, text } = instructions[at];
    const to = at + 1 < instructions.length ? at + 1 : at - 1;
    const turn = () => {
      draw({ instructions, length }, to);
      view.el.querySelector("button").focus();
    };
    return fill(
      view.el,
      h("strong.wb-guide-number", `${number} of ${length}`),
      h("span", h("strong", `${title}. `), prose(text)),
      to >= 0 && button(to > at ? "Next" : "Back", turn),
    );
  }

  view.live("instructions", { draw });
}
