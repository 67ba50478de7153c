// A pane of code, or of the difference between two texts, that holds only the lines in sight.
// paging.py is the other end. It folds and wraps, so every screen line has the same height.

import { retryNote } from "./controls.js";
import { fill, h, token } from "./dom.js";
import { paced } from "./pacing.js";
import { ofBlocks } from "./pointing.js";

const RULER_STEPS = 150;
const PROBE = "0".repeat(100);
const SCROLLBAR_PX = 18;

export class Pane {
  /** Screen lines by kind of place: `change`, `async`, `mark` and `match`. */
  stops = {};
  #live;
  #options;
  #source = null;
  #reading = {};
  #wrap = true;
  #drawn = null;
  #shape = null;
  #opened = [];
  #asked = null;
  #waiting = false;
  #land = false;
  #cursor = null;
  #pointing;
  #ownersLive;
  /** The lines of the new text that come from each block, as `[name, lines]` pairs. */
  #owners = [];
  #seek = null;
  #probe = h("span.wb-pane-probe", { "aria-hidden": true }, PROBE);
  #lines = h(".wb-pane-lines");
  #sizer = h(".wb-pane-sizer", this.#lines);
  #ruler = h(".wb-pane-ruler", { "aria-hidden": true });
  #message = h(".wb-pane-message");
  #scroller;

  /**
   * `method` answers with `paging.page`. `onDraw` gets each answer, or null after a refusal. In
   * fewer pixels than `splitFrom`, a diff is unified whatever was asked. `ownersOf(source)` gives
   * the arguments of the view's `owners` query, which links the lines to a view beside them.
   */
  constructor(view, method, options) {
    this.#options = options;
    const attributes = { tabindex: 0, role: "region", "aria-label": options.name };
    this.#scroller = h(
      ".wb-pane-scroller",
      { ...attributes, onscroll: () => this.#scrolled() },
      this.#sizer,
    );
    this.el = h(".wb-pane", this.#scroller, this.#ruler, this.#message, this.#probe);
    this.#live = view.live(method, {
      el: this.#scroller,
      args: null,
      label: options.label,
      draw: (answer) => this.#draw(answer),
      onBusy: (busy) => this.#setBusy(busy),
      onError: (error) => this.#refused(error),
    });
    this.#pointing = view.pointing;
    this.#ownersLive = paced(view, "owners", {
      args: null,
      label: "Linking lines to blocks",
      always: true,
      draw: (owners) => this.#link(owners),
      onError: () => this.#link([]),
    });
    view.pointing.enabled.on(() => this.#askForOwners());
    view.pointing.onSeek(this.el, (names) => this.#goToBlocks(names));
    new ResizeObserver(() => this.#resized()).observe(this.el);
  }

  /**
   * Shows what `method` makes of these arguments, at its first match, mark or change. `waitingFor`
   * says what is being done, if that may take long.
   */
  open(source, { waitingFor = "", split = this.#reading.split } = {}) {
    this.#source = source;
    this.#reading.split = split;
    this.#land = true;
    if (waitingFor)
      this.#clear(h(".wb-vbox.wb-empty.wb-pane-wait", h("p", waitingFor), h("progress")));
    // A slow compile is given up. Anything else is quick, and is left to finish.
    if (this.#asked?.slow) this.#asked = null;
    this.#ask(Boolean(waitingFor));
    this.#askForOwners();
  }

  /** Asks for nothing more until it is opened again. */
  close() {
    this.#source = null;
    this.#live.stop();
    this.#askForOwners();
  }

  /** Changes `wrap`, or fields of the `Reading`: `unchanged`, `boilerplate`, `query`. */
  read({ wrap = this.#wrap, ...changes }) {
    this.#land ||= Boolean(changes.query);
    this.#wrap = wrap;
    Object.assign(this.#reading, changes);
    this.#ask();
  }

  /** Goes to the next (1) or previous (-1) place of a kind, and returns its number from 1. */
  step(kind, direction) {
    const places = this.stops[kind] ?? [];
    if (!places.length) return 0;
    const top = this.#top();
    const inSight =
      this.#cursor !== null && this.#cursor >= top && this.#cursor < top + this.#visible();
    const from = inSight ? this.#cursor : top - 0.5;
    const at =
      direction > 0 ? places.findIndex((p) => p > from) : places.findLastIndex((p) => p < from);
    this.#cursor = at >= 0 ? places[at] : places.at(direction > 0 ? 0 : -1);
    if (this.#cursor < top + 1 || this.#cursor > top + this.#visible() - 3) {
      this.#scroller.scrollTop =
        (this.#cursor - Math.floor(this.#visible() / 3)) * this.#lineHeight();
    }
    this.#showCursor();
    return places.indexOf(this.#cursor) + 1;
  }

  #askForOwners() {
    const args =
      this.#pointing.enabled.get() && this.#source && this.#options.ownersOf?.(this.#source);
    this.#owners = [];
    if (args) this.#ownersLive.set(args);
    else this.#ownersLive.stop();
  }

  #link(owners) {
    this.#owners = owners;
    if (this.#drawn) this.#drawLines();
    this.#pointing.revealSoon();
  }

  #blocksOf([first, last]) {
    const owns = ([, lines]) => lines.some((line) => first <= line && line <= last);
    return ofBlocks(this.#owners.filter(owns).map(([name]) => name));
  }

  #goToBlocks(names) {
    const lines = this.#owners.flatMap(([name, own]) => (names.includes(name) ? own : []));
    if (!lines.length) return;
    this.#seek = Math.min(...lines);
    this.#land = true;
    this.#ask();
  }

  #lineHeight() {
    return this.#probe.offsetHeight || 18;
  }

  #top() {
    return Math.round(this.#scroller.scrollTop / this.#lineHeight());
  }

  #visible() {
    return Math.max(4, Math.floor(this.el.clientHeight / this.#lineHeight()));
  }

  #isSplit() {
    return Boolean(this.#reading.split) && this.el.clientWidth >= (this.#options.splitFrom ?? 0);
  }

  /** How many characters fit across the pane, or null if lines are not wrapped. */
  #across() {
    if (!this.#wrap && !this.#isSplit()) return null;
    const character = this.#probe.offsetWidth / PROBE.length;
    return Math.floor((this.el.clientWidth - SCROLLBAR_PX) / character);
  }

  /** One request at a time: interrupting one would cost the worker its lowered module. */
  #ask(slow = false) {
    if (!this.#source || !this.el.clientWidth) return;
    this.#waiting = this.#asked !== null;
    if (this.#waiting) return;
    const { text, layout, start, lines } = this.#drawn ?? {};
    const top = this.#top();
    const row = lines?.[Math.min(Math.max(top - start, 0), lines.length - 1)]?.row ?? 0;
    const reading = { ...this.#reading, split: this.#isSplit() };
    const pane = {
      reading,
      across: this.#across(),
      text,
      layout,
      top,
      row,
      opened: this.#opened,
      land: this.#land,
      seek: this.#seek,
      visible: this.#visible(),
    };
    this.#land = false;
    this.#seek = null;
    this.#live.set({ ...this.#source, pane });
    this.#asked = { ...pane, source: this.#source, slow };
  }

  #setBusy(busy) {
    this.el.ariaBusy = busy;
    if (busy) return;
    const asked = this.#asked;
    this.#asked = null;
    // Not at once: the request that has just ended may still have a refusal to report.
    if (asked) queueMicrotask(() => (this.#waiting ? this.#ask() : this.#resized()));
  }

  #resized() {
    if (!this.el.clientWidth || this.#asked) return;
    if (this.#land || (this.#drawn && this.#drawn.across !== this.#across())) this.#ask();
    else this.#scrolled();
  }

  #scrolled() {
    if (!this.#drawn || this.#asked || !this.el.clientWidth) return;
    const { start, lines } = this.#drawn;
    const [top, visible] = [this.#top(), this.#visible()];
    const above = start > 0 && top - start < visible / 3;
    const below =
      start + lines.length < this.#shape.height && start + lines.length - top < visible * 1.5;
    if (above || below) this.#ask();
  }

  #clear(...message) {
    this.#drawn = null;
    this.stops = {};
    [this.#lines, this.#ruler].forEach((el) => fill(el));
    this.#sizer.style.height = 0;
    fill(this.#message, message);
  }

  #refused(error) {
    this.#clear(retryNote(error, () => this.open(this.#source)));
    this.#options.onDraw?.(null);
  }

  #draw(answer) {
    if (!answer) return this.#clear();
    // An answer that nobody asked for is to the last request again, after the state has changed.
    const asked = this.#asked;
    if (asked && asked.source !== this.#source) return undefined;
    const moved = answer.layout !== this.#drawn?.layout || asked?.land;
    if (!answer.shape && answer.layout !== this.#drawn?.layout) return this.#askAgain();
    const sameText = answer.text === this.#drawn?.text;
    const scrolledSince = sameText && asked && !asked.land && asked.top !== this.#top();
    if (!sameText) this.#opened = [];
    if (answer.shape && moved) this.#reshape(answer.shape);
    this.#drawn = { ...answer, across: asked ? asked.across : this.#drawn?.across };
    fill(this.#message);
    this.#lines.style.setProperty("--wb-start", answer.start);
    this.#drawLines();
    if (moved && !scrolledSince) this.#scroller.scrollTop = answer.top * this.#lineHeight();
    this.#options.onDraw?.({ ...this.#shape, ...answer, moved });
    if (!asked) this.#resized();
  }

  #drawLines() {
    const drawn = (line) => {
      if (line.fold) return this.#fold(line);
      if (line.remark) return remark(line.remark);
      const cells = line.cells.map((each) => cell(each, this.#blocksOf([each.line, each.line])));
      return h(".wb-pane-line", cells);
    };
    fill(this.#lines, this.#drawn.lines.map(drawn));
    this.#showCursor();
    this.#pointing.mark();
  }

  #askAgain() {
    this.#clear();
    this.#ask();
  }

  #reshape(shape) {
    this.#shape = shape;
    this.stops = shape.stops;
    this.#cursor = null;
    this.#sizer.style.height = `calc(${shape.height} * var(--wb-line))`;
    this.#sizer.style.minWidth = this.#across() ? 0 : `${shape.width + 2 * shape.digits + 6}ch`;
    this.el.style.setProperty("--wb-digits", shape.digits);
    const scale = RULER_STEPS / Math.max(shape.height, this.#visible());
    const ticks = Object.entries(shape.stops).map(([kind, places]) =>
      [...new Set(places.map((place) => Math.floor(place * scale)))].map((step) =>
        h("i", { "data-stop": kind, style: { top: `${(100 * step) / RULER_STEPS}%` } }),
      ),
    );
    fill(this.#ruler, shape.height > this.#visible() && ticks);
  }

  #showCursor() {
    const at = this.#cursor === null ? -1 : this.#cursor - this.#drawn.start;
    [...this.#lines.children].forEach((line, i) => line.classList.toggle("wb-cursor", i === at));
  }

  #fold({ row: start, fold }) {
    const open = () => {
      this.#opened = [...this.#opened, [start, fold.stop]];
      this.#ask();
    };
    const attributes = {
      type: "button",
      onclick: open,
      "data-key": `fold ${start}`,
      title: "Show these lines",
    };
    return h(
      "button.wb-pane-line.wb-pane-fold",
      { ...attributes, "data-changed": fold.changed, ...this.#blocksOf(fold.lines) },
      h("span", fold.label),
    );
  }
}

function remark({ kind, text }) {
  return h(".wb-pane-line.wb-pane-remark", { "data-kind": kind }, h("span", text));
}

function cell({ kind, marked, numbers, sign, indent, tokens }, linked) {
  // Line numbers are drawn by the style sheet, so that selecting some code does not copy them.
  return h(
    ".wb-pane-cell",
    { "data-kind": kind || null, "data-marked": marked, ...linked },
    numbers.map((number) => h("span.wb-pane-number", { "data-number": number })),
    h("span.wb-pane-sign", sign),
    h("span.wb-pane-text", " ".repeat(indent), tokens.map(token)),
  );
}
