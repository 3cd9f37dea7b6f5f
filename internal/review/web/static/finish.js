// How a review ends: a commit to the workspace or a branch, and taking that back.
import { Refusal, call } from "./api.js";
import { button, count, dialog, el, explain, field, fill, toast } from "./dom.js";

/** @typedef {import("./review.js").Review} Review */

/** @param {string} title @param {string[]} lines */
function listing(title, lines) {
  return lines.length > 0 && el("div", "", el("h3", "", `${title} (${lines.length})`), el("pre", "listing box", lines.join("\n")));
}

/** @param {string} label @param {[string, string][]} choices */
function select(label, choices) {
  const element = el("select", "", ...choices.map(([value, text]) => new Option(text, value)));
  return { element, label: el("label", "", label, element) };
}

/** Shows what the verdicts would do, and does it once the owner agrees. @param {Review} review */
export async function openFinish(review) {
  const target = select("Commit to", [["", "the workspace"], ["branch", "a git branch"]]);
  const prefer = select("In a conflict", [["", "change nothing"], ["overlay", "prefer the agent's"], ["workspace", "prefer yours"]]);
  const branch = field("input", "Branch");
  const message = field("input", "Commit message");
  const summary = el("div", "stack");
  let turn = 0;
  let confirmed = {};

  const check = async () => {
    const mine = ++turn;
    const toBranch = target.element.value === "branch";
    branch.hidden = message.hidden = !toBranch;
    go.disabled = true;
    if (toBranch && !branch.value.trim()) return fill(summary, el("p", "muted", "Name the branch. Your files stay as they are."));
    const options = { prefer: prefer.element.value, branch: toBranch ? branch.value.trim() : "", message: toBranch ? message.value : "" };
    await review.saving;
    const plan = await call("plan", { ...review.scope, ...options }).catch((error) => fill(summary, explain(error)));
    if (!plan || mine !== turn) return;
    confirmed = { ...options, seal: plan.seal };
    go.disabled = !plan.ready;
    go.textContent = plan.dropping.length && !plan.landing.length ? "Discard" : "Commit";
    prefer.label.hidden = !options.prefer && plan.failure?.code !== "conflict";
    fill(summary, plan.failure && explain(new Refusal(plan.failure)),
      !plan.ready && !plan.failure && el("p", "muted", "Nothing is accepted or marked to discard."),
      listing("Commit", plan.landing), listing("Discard", plan.dropping), ...plan.notes.map((note) => el("p", "", note)),
      plan.staying > 0 && el("p", "muted", `${count(plan.staying, "file")} will stay in the overlay.`));
  };
  const go = button("Commit", "primary", async () => {
    go.disabled = true;
    try {
      const report = await call("land", { ...review.scope, ...confirmed });
      shown.close();
      await review.reload();
      toast(report);
    } catch (error) {
      shown.close();
      await review.update();
      throw error;
    }
  });
  const rest = review.files && button("Accept the rest", "", () => review.files?.acceptRest().then(check), "But for what is held back");
  prefer.label.hidden = true;
  const shown = dialog("Finish the review", el("div", "bar form", target.label, branch, message, prefer.label), summary,
    el("footer", "", rest, el("span", "grow"), button("Cancel", "", () => shown.close()), go));
  shown.oninput = check;
  await check();
}

/** @param {Review} review */
export function confirmUndo(review) {
  const prefer = select("Where you have changed the same since", [["", "change nothing"], ["workspace", "keep yours"], ["overlay", "undo over it"]]);
  const trouble = el("div", "");
  const undo = async () => {
    const report = await call("undo", { ...review.scope, prefer: prefer.element.value });
    shown.close();
    await review.reload();
    toast(report);
  };
  prefer.label.hidden = true;
  const shown = dialog("Undo", el("p", "", "Take the last commit back out of the workspace? Its changes return to the overlay."),
    trouble, prefer.label, el("footer", "", button("Cancel", "", () => shown.close()),
      button("Undo the commit", "danger", () => undo().catch((error) => {
        prefer.label.hidden = !(error instanceof Refusal && error.failure.code === "conflict");
        fill(trouble, explain(error));
      }))));
}
