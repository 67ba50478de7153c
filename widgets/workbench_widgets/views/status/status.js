import { button, link, verdictBadge } from "../../page/controls.js";
import { fill, h, prose } from "../../page/dom.js";
import { longTask } from "../../page/pacing.js";

export default function create(view) {
  const line = h(".wb-hbox.wb-status-line", { role: "status" });
  const task = longTask(view, "Checking all of it");
  view.el.append(line);

  function say(verdict, ...content) {
    line.dataset.verdict = verdict;
    fill(line, content);
  }

  function goOn(label) {
    const title = "Go on to the whole kernel in the background";
    return [link(label, (el) => task.run(el, "check_all", {}), { title }), task.el];
  }

  function draw({ verdict, summary, reason, has_fix: hasFix, needs_time: needsTime }) {
    const open = () => view.go("run");
    say(
      verdict,
      button(verdictBadge(verdict, summary), open, { class: "wb-quiet", title: "Show the check" }),
      reason && h("span.wb-ellipsis.wb-muted", { title: reason }, prose(reason)),
      hasFix && link("See the fix", open),
      verdict === "sampled" && goOn("Check all of it"),
      verdict === "incomplete" && needsTime && goOn("Keep checking"),
    );
  }

  const check = view.live("verdict", {
    label: "Checking",
    draw,
    // The last state's verdict must not stand beside this state's steps.
    onBusy: (busy) => busy && say("pending", h("span.wb-muted", "Not checked yet")),
    always: true,
    onError: ({ message }) => {
      const why = h(
        "span.wb-ellipsis.wb-muted",
        { title: message },
        "Not checked. ",
        prose(message),
      );
      say(
        "failed",
        why,
        link("Check again", () => check.refresh()),
      );
    },
  });
}
