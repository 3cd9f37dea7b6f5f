// The tabs of the agent's commits, and of the checkpoints.
import { call } from "./api.js";
import { Diff } from "./diff.js";
import { button, confirmThen, el, field, fill, link, when } from "./dom.js";

/** @typedef {import("./review.js").Review} Review */

/** @param {Review} review @param {HTMLElement} body */
export async function showCommits(review, body) {
  const commits = await call("commits", review.scope);
  fill(body, el("div", "column stack", !commits.length && el("p", "empty", "The agent has made no commits."),
    ...commits.map(({ id, message, byline, files }) => {
      const [subject, ...rest] = message.split("\n");
      return el("section", "stack commit",
        el("div", "", el("div", "bar", el("h2", "grow", subject), el("code", "", id.slice(0, 8))), el("div", "muted", byline),
          rest.length > 0 && el("p", "message", rest.join("\n").trim())),
        ...files.map((file) => el("div", "box", el("header", "", el("span", "mono name", file.name)), new Diff(file).draw(false))));
    })));
}

/** @param {Review} review @param {HTMLElement} body */
export async function showCheckpoints(review, body) {
  const points = await call("checkpoints", review.scope);
  const label = field("input", "Label");
  const again = () => showCheckpoints(review, body);
  /** @param {Checkpoint} point */
  const restore = (point) => confirmThen("Restore", `Put the overlay back as it was at checkpoint ${point.id}? The present is saved first.`, async () => {
    const report = await call("restore", { ...review.scope, id: point.id });
    await Promise.all([review.reload(), again()]);
    return report;
  });
  fill(body, el("div", "column stack",
    el("div", "bar", label, button("Save a checkpoint", "", () => call("checkpoint", { ...review.scope, label: label.value }).then(again))),
    !points.length && el("p", "empty", "There are no checkpoints."),
    points.length > 0 && el("div", "box rows", ...points.toReversed().map((point) => el("div", "bar",
      el("strong", "", String(point.id)), el("span", "", point.label), point.automatic && el("span", "pill", "automatic"),
      point.by_agent && el("span", "pill", "by the agent"), el("span", "muted grow", when(point.time)),
      link(review.address({ tab: "files", since: point.id }), "button small", "Changes since"),
      button("Restore…", "small", () => restore(point)))))));
}
