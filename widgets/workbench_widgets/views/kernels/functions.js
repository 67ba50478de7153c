// The functions of a module, each with its verdict as soon as it has been checked.

import { button, errorNote, table, tableRow, verdictBadge } from "../../page/controls.js";
import { fill, h, prose } from "../../page/dom.js";

/** `args` are those of `kernels.verdicts`. Checking ends when the table leaves the page. */
export function verdictTable(view, args, { pick, signal }) {
  const rows = args.names.map((name) => {
    const choose = button(h("code", name), () => pick(name), { class: "wb-quiet" });
    return tableRow(choose, h("span.wb-muted", "waiting…"));
  });
  const cells = rows.map((row) => row.lastChild);
  const columns = ["Function", `Verdict on ${args.target}`];
  const el = table(columns, rows, { class: "wb-functions", "aria-label": "Verdicts" });
  const left = new AbortController();
  signal.addEventListener("abort", () => left.abort());
  let drawn = 0;

  function onValue(results) {
    if (!el.isConnected) return left.abort();
    for (const { verdict, summary, why } of results.slice(drawn)) {
      const reason = why && h("p.wb-muted", prose(why));
      fill(cells[drawn++], verdictBadge(verdict, summary), reason);
    }
  }

  function fail(error) {
    cells.slice(drawn).forEach((cell) => fill(cell, h("span.wb-muted", "not checked")));
    if (error.kind !== "CancelledError") el.after(errorNote(error));
  }

  const options = { onValue, signal: left.signal, label: "Checking each function" };
  view.call("kernels.verdicts", args, options).catch(fail);
  return el;
}
