// The controls that go with a code pane.

import { button, count, download, iconButton, select } from "./controls.js";
import { fill, h, prose } from "./dom.js";

const NOUNS = {
  change: "change",
  async: "async line",
  mark: "marked line",
  match: "matching line",
};

/** Search, and buttons that step through the matches, or else the marks, or else `kind()`. */
export function finder(pane, kind) {
  const input = h("input.wb-input.wb-pane-search", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    title: "Search, folded lines included (/)",
    oninput: () => pane.read({ query: input.value }),
    onkeydown: (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1),
  });
  const tally = h("span.wb-muted.wb-pane-tally", { role: "status" });
  const previous = iconButton("up", "Previous", () => step(-1));
  const next = iconButton("down", "Next", () => step(1));

  function sought() {
    if (input.value) return "match";
    return pane.stops.mark?.length ? "mark" : kind();
  }

  function update(at = 0) {
    const stop = sought();
    const name = NOUNS[stop];
    const total = pane.stops[stop]?.length ?? 0;
    tally.textContent = at ? `${at} of ${total}` : total || input.value ? count(total, name) : "";
    for (const [el, way, key] of [
      [previous, "Previous", "p"],
      [next, "Next", "n"],
    ]) {
      Object.assign(el, {
        disabled: !total,
        ariaLabel: `${way} ${name}`,
        title: `${way} ${name} (${key})`,
      });
    }
  }

  const step = (direction) => update(pane.step(sought(), direction));
  const keys = { n: () => step(1), p: () => step(-1), "/": () => input.select() };
  return { el: h(".wb-hbox.wb-pane-finder", tally, previous, next, input), update, keys };
}

/** Buttons that unfold, unwrap and, given a way to get the whole text, copy. */
export function paneSwitches(pane, getText) {
  const toggle = (label, title, pressed, change) => {
    const flip = (el) => {
      el.ariaPressed = el.ariaPressed !== "true";
      change(el.ariaPressed === "true");
    };
    return button(label, flip, { class: "wb-quiet", "aria-pressed": pressed, title });
  };
  return h(
    ".wb-hbox.wb-pane-switches",
    toggle("Unfold", "Show every line", false, (all) =>
      pane.read({ unchanged: all, boilerplate: all }),
    ),
    toggle("Wrap", "Wrap long lines", true, (wrap) => pane.read({ wrap })),
    getText && copier(getText),
  );
}

/** The page has only the lines in sight, so the clipboard gets a promise of the whole text. */
function copier(getText) {
  const attributes = { class: "wb-quiet", title: "The whole text, folded lines included" };
  // A class's server on plain HTTP has no clipboard to write to.
  if (!navigator.clipboard)
    return button("Save", async () => download("code.txt", await getText()), attributes);
  const copy = async (el) => {
    const blob = getText().then((text) => new Blob([text], { type: "text/plain" }));
    const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
    el.textContent = await written.then(
      () => "Copied",
      () => "Not copied",
    );
    setTimeout(() => (el.textContent = "Copy"), 1500);
  };
  return button("Copy", copy, attributes);
}

/** Runs `keys[key]` for a key pressed in `el`, unless it is being typed. */
export function shortcuts(el, keys) {
  el.addEventListener("keydown", (event) => {
    const typing = event.target.matches("input, select, textarea");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key))
      return;
    event.preventDefault();
    keys[event.key]();
  });
}

/** A picker of the block to follow, which is the selection that all views share. */
export function follower(view, onchange) {
  const el = h(".wb-follow");
  const note = h("p.wb-pane-note", { role: "status", hidden: true });
  let blocks = [];

  function block() {
    const { kind, name } = view.selection.get() ?? {};
    const meant = (b) =>
      kind === "buffer" ? b.writes.includes(name) : kind === "block" && b.name === name;
    return blocks.find(meant)?.name ?? null;
  }

  function draw() {
    const options = [
      [null, block() === null ? "Follow…" : "Follow nothing"],
      ...blocks.map((b) => [b.name, `Follow ${b.name}`]),
    ];
    const choose = (name) => view.selection.set(name === null ? null : { kind: "block", name });
    const title = "Mark the lines that come from one copy, or any other block";
    fill(el, select(options, block(), choose, { "aria-label": "Follow", title }));
  }

  view.selection.on(() => {
    draw();
    onchange();
  });
  return {
    el,
    note,
    block,
    setBlocks(known) {
      blocks = known;
      draw();
    },
    /** Says what the marked lines are, if that needs saying. */
    explain(text) {
      note.hidden = !text;
      fill(note, prose(text || ""));
    },
  };
}
