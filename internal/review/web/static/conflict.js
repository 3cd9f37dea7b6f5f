// A conflict: its three sides, and the ways to settle it.
import { call } from "./api.js";
import { code, inBlocks, picture } from "./diff.js";
import { attempt, button, dialog, el, explain, field, fill, toast } from "./dom.js";

const titles = ["Yours, in the workspace", "What both began with", "The agent's, in the overlay"];

/** @param {import("./review.js").Review} review @param {Row} row */
export function conflictView(review, row) {
  const actions = el("span", "bar");
  const sides = el("div", "sides");
  const load = async () => {
    const found = await call("sides", { ...review.scope, path: row.path });
    /** @param {object} how */
    const settle = async (how) => {
      const report = await call("settle", { ...review.scope, path: row.path, expect: found.stamp, ...how }).catch((error) => {
        attempt(load);
        throw error;
      });
      await review.reload();
      toast(report);
    };
    const { marked, crlf } = found;
    fill(actions, button("Prefer yours", "small", () => settle({ prefer: "workspace" })),
      button("Prefer the agent's", "small", () => settle({ prefer: "overlay" })),
      marked !== null && button("Merge by hand…", "small", () => mergeByHand(row, marked, (text) => settle({ text, crlf }))));
    const panes = found.sides.map(paneOf);
    fill(sides, ...panes.map((pane, i) => el("div", "side", el("h3", "", titles[i]), pane)));
    const firstChanged = Math.min(...found.sides.map((side) => side.changed[0] ?? Infinity));
    for (const pane of panes) pane.scrollTop = Number.isFinite(firstChanged) ? (firstChanged - 4) * 20 : 0;
  };
  load().catch((error) => fill(sides, explain(error)));
  return el("div", "conflicting",
    el("div", "notice bad bar", el("span", "grow", el("strong", "", "Conflict: "), `${row.conflict}.`), actions), sides);
}

/** @param {Side} side */
function paneOf(side) {
  const changed = new Set(side.changed);
  const blocks = inBlocks(side.lines, (some, first) => some.map((line, i) => {
    const kind = changed.has(first + i + 1) ? "differs" : "same";
    const number = el("div", `number ${kind}`);
    number.dataset.n = String(first + i + 1);
    return el("div", "row", number, code(line, kind));
  }));
  return el("div", "diff single", side.note && el("p", "note", side.note), side.picture && picture(side.picture, "Picture"),
    ...blocks.map(({ block }) => block));
}

/** @param {Row} row @param {string} marked @param {(text: string) => Promise<void>} settle */
function mergeByHand(row, marked, settle) {
  const text = Object.assign(field("textarea", "The merged file"), { value: marked, className: "mono editor", spellcheck: false });
  const untouched = text.value;
  const trouble = el("div", "");
  const editor = dialog(`Merge ${row.name}`, trouble, text, el("footer", "", el("span", "muted grow", "Remove the conflict markers."),
    button("Settle", "primary", () => settle(text.value).then(() => editor.close(), (error) => fill(trouble, explain(error))))));
  editor.classList.add("large");
  // Escape must not lose the owner's merge.
  editor.onkeydown = (event) => {
    if (event.key === "Escape" && text.value !== untouched) event.preventDefault();
  };
}
