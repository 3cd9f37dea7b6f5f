// Every overlay of the workspace at a glance.
import { call, poll } from "./api.js";
import { button, count, el, explain, fill, link, stat, when } from "./dom.js";

/** @param {HTMLElement} main @param {HTMLElement} crumbs @param {AbortSignal} signal */
export async function showOverview(main, crumbs, signal) {
  const workspace = el("span", "muted clip");
  const trouble = el("div", "");
  const list = el("div", "stack");
  /** Each card by its data, so that one which has not changed is left alone. @type {Map<string, HTMLElement>} */
  let cards = new Map();
  const refresh = async () => {
    const found = await call("overview");
    workspace.textContent = found.workspace;
    cards = new Map(found.overlays.map((one) => {
      const key = JSON.stringify(one);
      return [key, cards.get(key) ?? cardOf(one, refresh)];
    }));
    [...cards.values()].forEach((card, i) => {
      if (list.children[i] !== card) list.children[i]?.replaceWith(card);
      if (!card.parentNode) list.append(card);
    });
    while (list.children.length > cards.size) list.lastChild?.remove();
    if (!cards.size) fill(list, el("p", "empty", "This workspace has no overlays yet. ", el("code", "", "agentfs run -- CMD"), " makes one."));
  };
  await refresh();
  crumbs.append(workspace);
  fill(main, el("div", "column", el("h1", "", "Overlays"), trouble, list));
  poll(refresh, (error) => fill(trouble, Boolean(error) && explain(error)), signal);
}

/** @param {Glance} one @param {() => Promise<void>} refresh */
function cardOf(one, refresh) {
  const address = `#overlay=${one.name}`;
  const { command } = one;
  const activity = command?.exit_code === undefined ? command?.activity : `exit ${command.exit_code}`;
  const ports = one.ports.map((port) => Object.assign(
    link(`http://localhost:${port.host}/`, "pill link", `port ${port.inside} ↗`), { target: "_blank", rel: "noopener noreferrer" }));
  /** @param {number} id @param {boolean} deny */
  const answer = (id, deny) => () => call("approve", { overlay: one.name, id, deny }).then(refresh);
  return el("section", "box overlay",
    el("header", "", link(address, "title", one.name), el("span", `pill ${one.state}`, one.state), ...ports,
      el("span", "grow"), link(address, "button", "Review")),
    el("div", "facts", el("span", "", one.files ? count(one.files, "changed file") : "No changes"), one.files > 0 && stat(one),
      one.commits > 0 && el("span", "", count(one.commits, "commit")),
      one.conflicts > 0 && el("span", "pill conflict", count(one.conflicts, "conflict"))),
    one.error && el("div", "notice bad", one.error),
    command && el("div", "terminal",
      el("div", "bar", el("span", "mono clip", `$ ${command.command}`), el("span", `pill ${command.activity}`, activity),
        el("span", "grow"), el("span", "muted", when(command.started_at))),
      (command.error || one.output) && el("pre", "", command.error || one.output)),
    ...one.approvals.map(({ id, text }) => el("div", "notice warn bar",
      el("span", "grow", "Waits for approval: ", el("span", "mono", text)),
      button("Approve", "small", answer(id, false)), button("Deny", "small", answer(id, true)))),
    one.denied > 0 && el("div", "denials", el("strong", "", count(one.denied, "new denial")),
      ...one.denials.map((line) => el("div", "mono muted", line))));
}
