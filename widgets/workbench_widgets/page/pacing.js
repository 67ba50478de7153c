// For controls that change faster than the kernel can answer, and for work that takes long.

import { button, setProgress } from "./controls.js";
import { h } from "./dom.js";

/** As `view.live`, but `set` waits for the answer under way, and then asks only for the latest. */
export function paced(view, method, options) {
  let busy = false;
  let next = null;
  const onBusy = (now) => {
    busy = now;
    if (!busy && next) queueMicrotask(() => next && set(next));
  };
  const live = view.live(method, { ...options, onBusy });
  function set(args) {
    next = busy ? args : null;
    if (!busy) live.set(args);
  }
  return {
    set,
    stop() {
      next = null;
      live.stop();
    },
  };
}

/** A progress bar with Cancel, which shows while `run(control, method, args, options)` does. */
export function longTask(view, label) {
  let running = null;
  const bar = h("progress", { "aria-label": label });
  const text = h("span.wb-ellipsis.wb-muted");
  const el = h(
    ".wb-hbox.wb-task",
    { hidden: true },
    bar,
    button("Cancel", () => running?.abort()),
    text,
  );

  function onProgress({ fraction, text: words }) {
    text.textContent = words.replaceAll("`", "");
    setProgress(bar, fraction);
  }

  async function run(control, method, args, options) {
    if (running) return undefined;
    running = new AbortController();
    onProgress({ fraction: null, text: `${label}…` });
    el.hidden = false;
    const result = await view.act(control, method, args, {
      ...options,
      label,
      onProgress,
      signal: running.signal,
    });
    if (el.matches(":focus-within")) control.focus();
    el.hidden = true;
    running = null;
    return result;
  }

  return { el, run };
}
