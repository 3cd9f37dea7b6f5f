// One overlay: its tabs, and the sheet of rows and comments that they share.
//
// Comments, verdicts and conflicts are kept current. The rows are not: a diff must not change under the owner's hand,
// so a banner offers the newer ones. Each verdict carries the stamp of the row that was shown.
import { Refusal, call, poll } from "./api.js";
import { button, confirmThen, count, el, explain, fill, link, toast } from "./dom.js";
import { Files } from "./files.js";
import { confirmUndo } from "./finish.js";
import { showCheckpoints, showCommits } from "./history.js";

/** @param {Row} row */
export const keyOf = (row) => `${row.path} ${row.stamp}`;

export class Review {
  /** The rows that are shown. @type {Row[]} */
  rows = [];
  /** @type {Sheet} */
  sheet = { tag: "", revision: "", rows: [], threads: [], rounds: [], last: null, commits: 0, roots: [], notices: [] };
  /** The revision that the rows are of. */
  revision = "";
  /** @type {Files | undefined} */
  files;
  /** Verdicts are saved in order. @type {Promise<unknown>} */
  saving = Promise.resolve();
  /** Counts verdicts and requests, so that a sheet which was overtaken is known. */
  #turn = 0;
  #tabs = el("nav", "tabs");
  #notices = el("div", "notices");
  #trouble = el("div", "notices");
  banner = el("div", "banner");

  /** @param {Scope} scope @param {string} tab @param {AbortSignal} signal */
  constructor(scope, tab, signal) {
    this.scope = scope;
    this.tab = tab;
    this.signal = signal;
  }

  /** @param {HTMLElement} main */
  async show(main) {
    const body = el("div", "");
    const actions = el("div", "bar",
      button("Undo", "", () => confirmUndo(this), "Take the last commit back"),
      button("Discard all", "", () => this.#discardAll()),
      button("Finish round", "", () => this.#finishRound(), "Later, see only what changed since"));
    fill(main, el("div", "subhead", this.#tabs, actions), this.#trouble, this.#notices, body);
    if (this.tab === "files") this.files = new Files(this, body);
    await this.reload();
    if (this.tab === "commits") await showCommits(this, body);
    if (this.tab === "checkpoints") await showCheckpoints(this, body);
    poll(() => this.update(true), (error) => {
      const asleep = error instanceof Refusal && ["no_daemon", "stopping"].includes(error.failure.code);
      fill(this.#trouble, Boolean(error) && !asleep && explain(error));
    }, this.signal);
  }

  /** @param {{tab?: string, root?: string, since?: number}} changes */
  address(changes) {
    const { overlay, root, since, tab } = { ...this.scope, tab: this.tab, ...changes };
    const parts = Object.entries({ overlay, root, since: String(since || ""), tab: tab === "files" ? "" : tab });
    return `#${new URLSearchParams(parts.filter(([, value]) => value))}`;
  }

  /** Fetches the sheet, and keeps the rows that are shown. */
  async update(polling = false) {
    const turn = ++this.#turn;
    await this.saving;
    const sheet = await call("review", { ...this.scope, polling, known: this.sheet.tag });
    if (sheet.tag === this.sheet.tag || (polling && turn !== this.#turn)) return;
    this.sheet = sheet;
    this.#draw();
  }

  /** Fetches the sheet, and shows its rows. */
  async reload() {
    await this.update();
    this.#showNewest();
    this.#draw();
  }

  #showNewest() {
    this.rows = this.sheet.rows;
    this.revision = this.sheet.revision;
    this.files?.list();
  }

  #draw() {
    const { sheet } = this;
    if (!this.rows.length && sheet.rows.length) this.#showNewest();
    const newest = new Map(sheet.rows.map((row) => [keyOf(row), row]));
    const shown = new Set(this.rows.map(keyOf));
    const differing = new Set([...this.rows.filter((row) => !newest.has(keyOf(row))),
      ...sheet.rows.filter((row) => !shown.has(keyOf(row)))].map((row) => row.path));
    if (!differing.size) this.revision = sheet.revision;
    fill(this.banner, differing.size > 0 && button(`${count(differing.size, "file")} changed. Refresh`, "small warn", () => this.reload(), "R"));
    fill(this.#notices, ...sheet.notices.map((text) => el("div", "notice warn", text)));
    /** @param {string} label @param {{tab: string, root?: string}} to @param {number} [n] */
    const tab = (label, to, n) => {
      const here = to.tab === this.tab && (to.root ?? this.scope.root) === this.scope.root;
      return link(this.address({ since: 0, ...to }), here ? "here" : "", label, n !== undefined && el("span", "counter", String(n)));
    };
    fill(this.#tabs, tab("Files", { tab: "files", root: "" }, this.scope.root ? undefined : this.rows.length),
      this.scope.root && tab(`/${this.scope.root}`, { tab: "files" }, this.rows.length),
      ...sheet.roots.map((root) => tab(`/${root}`, { tab: "files", root })),
      tab("Commits", { tab: "commits" }, sheet.commits), tab("Checkpoints", { tab: "checkpoints" }));
    this.files?.update(newest);
  }

  /** Saves the verdicts that some rows now have. @param {Row[]} rows */
  async save(rows) {
    this.#turn++;
    this.sheet.tag = ""; // so that a verdict which was not saved is taken back
    const given = rows.map(({ path, stamp, kind, verdict, hunks }) => ({ path, stamp, kind, verdict, hunks: hunks?.slice() }));
    const saved = this.saving.then(() => call("decide", { ...this.scope, rows: given }));
    this.saving = saved.catch(() => {});
    const stale = await saved;
    if (stale) toast(`${count(stale, "file")} changed before you decided. Refresh, and look again.`);
  }

  async #finishRound() {
    await this.saving;
    await call("decide", { ...this.scope, finish: true });
    await this.update();
    toast(`Round ${this.sheet.last?.number} is finished. The agent has your comments and rejections as feedback.`);
  }

  #discardAll() {
    const { revision } = this;
    confirmThen("Discard all", "Drop all of the agent's changes, and its commits? A checkpoint keeps them for 30 days.", async () => {
      const report = await call("discard", { ...this.scope, revision });
      await this.reload();
      return report;
    });
  }
}
