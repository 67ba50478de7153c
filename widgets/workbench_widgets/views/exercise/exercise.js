import { button, download } from "../../page/controls.js";
import { fill, h, prose } from "../../page/dom.js";

const SIGNS = { met: ["✓", "Met"], unmet: ["✗", "Not met"], pending: ["·", "Not judged yet"] };

function goalItem(status, text, feedback) {
  const [sign, label] = SIGNS[status];
  return h(
    "li",
    { "data-status": status },
    h("span.wb-goal-sign", { role: "img", "aria-label": label }, sign),
    h("span", prose(text), feedback ? h("span.wb-muted", ". ", prose(feedback)) : null),
  );
}

function hints(view, total, list) {
  const label = () =>
    list.children.length < total ? `Hint ${list.children.length + 1} of ${total}` : "No more hints";
  return button(label(), async (el) => {
    if (list.children.length >= total) return;
    const hint = await view.act(el, "hint", { number: list.children.length });
    if (hint === undefined) return;
    list.append(h("li", prose(hint)));
    el.textContent = label();
    el.ariaDisabled = list.children.length >= total;
  });
}

/** A button that shows `content(answer)` in `box`, asking each time, or hides it again. */
function disclosure(view, method, box, content, { show, hide = show }) {
  const toggle = async (el) => {
    const answer = box.hidden ? await view.act(el, method) : undefined;
    box.hidden = answer === undefined;
    el.ariaExpanded = !box.hidden;
    el.textContent = box.hidden ? show : hide;
    if (!box.hidden) fill(box, content(answer));
  };
  return button(show, toggle, { "aria-expanded": false });
}

function solution(view, box) {
  const title = "Your own steps stay in the history";
  const apply = (el) => view.act(el, "go_to", { solved: true });
  const content = (calls) => [h("pre", calls), button("Apply the solution", apply, { title })];
  const labels = { show: "Show the solution", hide: "Hide the solution" };
  return disclosure(view, "solution", box, content, labels);
}

function overview(view, box) {
  const item = ({ name, status, met }) =>
    goalItem(met ? "met" : status === "not started" ? "pending" : "unmet", name, status);
  const content = (work) => [
    h("strong", work.summary),
    h("ul.wb-bare-list.wb-goals", work.exercises.map(item)),
  ];
  return disclosure(view, "overview", box, content, { show: "My progress" });
}

function handIn(view, learner, said) {
  const name = h("input.wb-input", {
    value: learner,
    placeholder: "Your name",
    "aria-label": "Your name",
    size: 14,
  });
  const save = async (el) => {
    const work = await view.act(el, "work", { learner: name.value });
    if (!work) return;
    download(work.file, work.text, "application/json");
    fill(said, work.said);
  };
  const title = "One file with your best attempt at every exercise, to hand in";
  return [name, button("Download my work", save, { title })];
}

export default function create(view) {
  const score = h("strong.wb-exercise-score", { role: "status" });
  const goals = h("ul.wb-bare-list.wb-goals", { "aria-label": "Goals" });
  let sheet = null;
  let judged = null;

  function drawProgress(progress = judged) {
    judged = progress;
    score.dataset.passed = progress.passed;
    fill(score, progress.passed ? "✓ " : null, progress.summary);
    fill(
      goals,
      progress.problem && h("li.wb-note.wb-warning", prose(progress.problem)),
      progress.marks.map(({ goal, met, feedback }) =>
        goalItem(met ? "met" : "unmet", goal, feedback),
      ),
    );
  }

  // The last state's marks must not pass for this state's, but redrawing would shift the page.
  function onBusy(busy) {
    if (!busy) return judged && drawProgress();
    delete score.dataset.passed;
    return fill(score, "Judging…");
  }

  const progress = view.live("progress", {
    el: goals,
    args: null,
    label: "Judging",
    draw: drawProgress,
    onBusy,
  });

  function drawSheet() {
    const given = h("ol.wb-hints.wb-optional", { "aria-label": "Hints", "aria-live": "polite" });
    const revealed = h(".wb-solution", { hidden: true });
    const standings = h(".wb-standings", { hidden: true });
    const said = h(".wb-optional.wb-muted", { "aria-live": "polite" });
    fill(
      goals,
      sheet.goals.map((goal) => goalItem("pending", goal)),
    );
    fill(
      view.el,
      h(".wb-exercise-task", h("span", prose(sheet.task)), score),
      goals,
      h(
        ".wb-row",
        sheet.hints > 0 && hints(view, sheet.hints, given),
        sheet.has_solution && solution(view, revealed),
        button("Start over", (el) => view.act(el, "go_to", { solved: false })),
        h(".wb-spacer"),
        overview(view, standings),
        handIn(view, sheet.learner, said),
      ),
      said,
      given,
      revealed,
      standings,
    );
  }

  view.live("sheet", {
    draw(value) {
      [sheet, judged] = [value, null];
      if (!sheet) return;
      drawSheet();
      progress.set({});
    },
  });
}
