// The verdict, its findings with their fixes, and what became of each copy.

import { button, fixRow, labelled, link, size, verdictBadge } from "../../page/controls.js";
import { fill, h, prose } from "../../page/dom.js";
import { longTask } from "../../page/pacing.js";
import { ofBlocks } from "../../page/pointing.js";

const MEANINGS = {
  clean: "No hazard, and the result matches the unscheduled kernel.",
  unsafe: "A hazard or a wrong result was found.",
  incomplete: "Nothing wrong was found, but not all of the kernel was checked.",
  refused: "The schedule cannot be built for this target.",
};

export function verdict(view) {
  const result = h(".wb-run-result");
  const waiting = h("p.wb-muted.wb-optional", { role: "status" });
  const task = longTask(view, "Checking");
  let shown = null;
  let busy = false;

  view.live("verdict", {
    el: result,
    label: "Checking",
    draw: (check) => {
      shown = check;
      fill(
        result,
        headline(check),
        findings(check),
        ["incomplete", "sampled"].includes(check.verdict) && longer(check),
        copies(check),
      );
      update();
    },
    onBusy: (now) => {
      busy = now;
      update();
    },
  });

  /** Another state's verdict is never left standing. */
  function update() {
    const current = shown !== null && shown.key === view.session.get()?.key;
    result.hidden = !current && busy;
    const seeking =
      current &&
      ["unsafe", "refused"].includes(shown.verdict) &&
      !shown.findings.some((f) => f.fixes.length);
    waiting.textContent = !busy ? "" : !current ? "Checking…" : seeking ? "Looking for a fix…" : "";
  }
  view.session.on(update);

  function headline({ verdict: word, summary, coverage }) {
    return h(
      ".wb-run-headline",
      h("h3", verdictBadge(word, summary)),
      h("p.wb-muted", prose(coverage || MEANINGS[word])),
    );
  }

  function findings({ findings: all, key }) {
    const offered = new Set();
    const fresh = (fix) => !offered.has(fix.description) && offered.add(fix.description);
    return all.map((finding) => card(finding, finding.fixes.filter(fresh), key));
  }

  function card(finding, fixes, key) {
    const places = finding.places.map((place) => {
      const text = `${place.label || "the IR"}, line ${place.line}`;
      const inPass = () => view.go("passes", { pass: place.after_pass, ...place });
      return link(prose(text), place.after_pass === null ? () => view.goToPlace(place) : inPass);
    });
    const moment =
      finding.moment !== null &&
      link("step to that moment", () => view.go("stepper", { moment: finding.moment }));
    return h(
      "article.wb-vbox.wb-finding",
      { "data-severity": finding.severity, "data-errors": true },
      h(
        ".wb-row",
        h("strong", `${finding.severity === "error" ? "✗" : "⚠"} ${finding.kind}`),
        finding.severity !== "error" && h("span.wb-tag", finding.severity),
        finding.repeats > 1 && h("span.wb-muted", `${finding.repeats.toLocaleString("en")} times`),
      ),
      h("p", prose(finding.message)),
      (places.length > 0 || moment) &&
        h(".wb-row.wb-finding-links", h("span.wb-muted", "Go to"), places, moment),
      fixes.map((fix, i) => offer(fix, key, i === 0)),
      finding.detail &&
        h("details", h("summary.wb-muted", "TVM's own message"), h("pre", finding.detail)),
    );
  }

  function offer({ description, sampled }, key, primary) {
    const apply = (el) =>
      view.act(el, "apply_fix", { key, description }, { label: "Applying the fix" });
    const evidence = `checked: ${sampled ? "no fault in a sample" : "clean"}`;
    return fixRow(description, evidence, apply, { primary });
  }

  function longer({ budget }) {
    const seconds = h("input.wb-input", {
      type: "number",
      min: 1,
      value: Math.max(60, budget * 6),
    });
    const run = (el) => task.run(el, "check_longer", { seconds: seconds.valueAsNumber });
    return h(
      "div",
      h(".wb-row", button("Check for longer", run), labelled("Seconds", seconds)),
      task.el,
    );
  }

  function copies({ copies: all }) {
    const row = (copy) => {
      const follow = () => {
        view.selection.set({ kind: "block", name: copy.block });
        return view.go("passes", { story: true });
      };
      return h(
        "li",
        ofBlocks([copy.block]),
        h(
          "span.wb-tag",
          { class: copy.is_async ? "wb-async" : null },
          copy.is_async ? "async" : copy.is_buildable ? "sync" : "cannot be built",
        ),
        h(
          "span",
          h("code", copy.buffer),
          " · ",
          h(
            "span.wb-muted",
            prose(copy.reason ?? (copy.bytes ? `${size(copy.bytes)} per transfer` : "")),
          ),
        ),
        link("Follow", follow, { "aria-label": `Follow ${copy.buffer} through the passes` }),
      );
    };
    return (
      all.length > 0 &&
      h("div", h("h4.wb-heading", "Copies"), h("ul.wb-bare-list.wb-copies", all.map(row)))
    );
  }

  return h(".wb-run-part", result, waiting);
}
