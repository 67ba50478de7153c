import { segmented } from "../../page/controls.js";
import { fill, h } from "../../page/dom.js";
import { Pane } from "../../page/pane.js";
import { finder, follower, paneSwitches, shortcuts } from "../../page/pane_tools.js";

const COMPILED = ["ptx", "sass"];

export default function create(view) {
  let kinds = [];
  let kind = null;
  let line = null;
  const pane = new Pane(view, "lines", {
    name: "Generated code",
    label: "Generating code",
    ownersOf: (source) => ({ kind: source.kind }),
    onDraw,
  });
  const find = finder(pane, () => "async");
  const follow = follower(view, () => open(kind));
  const picker = h("div");
  const switches = paneSwitches(pane, () => view.call("text", { kind }));
  view.el.append(h(".wb-toolbar", picker, follow.el, switches, find.el), follow.note, pane.el);
  shortcuts(view.el, find.keys);

  function open(wanted, at = null) {
    if (!kinds.length) return;
    const before = kind;
    kind = (kinds.find(([name]) => name === wanted) ?? kinds[0])[0];
    line = at;
    fill(picker, segmented("Kind of code", kinds, kind, open));
    const waitingFor = COMPILED.includes(kind) ? "Compiling with NVRTC…" : "Generating code…";
    pane.open({ kind, line, follow: follow.block() }, kind === before ? {} : { waitingFor });
  }

  function onDraw(answer) {
    follow.explain(answer?.trail?.note);
    if (!answer || answer.moved) find.update();
  }

  view.live("choices", {
    el: picker,
    draw: (choices) => {
      kinds = choices.kinds;
      follow.setBlocks(choices.blocks);
      open(kind, line);
    },
  });
  view.session.on(() => line && open(kind));

  return {
    show(where) {
      if (!kinds.length) [kind, line] = [where.kind, where.line];
      open(where.kind ?? kind, where.line);
    },
  };
}
