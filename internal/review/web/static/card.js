// One row of the review: its entry in the tree, and its card, which stays empty until it nears the window.
import { call } from "./api.js";
import { conflictView } from "./conflict.js";
import { Diff } from "./diff.js";
import { attempt, button, count, el, fill, stat, toast, whenNear } from "./dom.js";
import { Draft } from "./threads.js";

/** @type {[Verdict, string, string][]} */
const choices = [
  ["accepted", "Accept", "It lands with the commit (a)"],
  ["rejected", "Reject", "It stays in the overlay, and the agent is told (r)"],
  ["discarded", "Discard", "It is dropped after the commit (d)"],
];

export class Card {
  element = el("section", "box card unopened");
  label = el("span", "clip grow");
  /** The hunk that keys act on, or -1 for the file. */
  hunk = -1;
  /** @type {Diff | undefined} */
  diff;
  /** @type {Draft | undefined} */
  draft;
  #badge = el("span", "badge");
  #changed = false;
  #shown = "";
  /** @type {HTMLElement | undefined} */
  #failure;
  /** @type {{thread: Thread, view: HTMLElement}[]} */
  #threads = [];
  /** @type {Count | undefined} */
  #count;
  /** @type {Record<"stat" | "notices" | "conflict" | "threads" | "body", HTMLElement> | undefined} */
  #parts;

  /** @param {import("./files.js").Files} files @param {Row} row @param {Draft} [draft] of the row's last version */
  constructor(files, row, draft) {
    this.files = files;
    this.row = row;
    const letter = { git: "G", folder: "I", reverted: "U", file: row.change?.[0]?.toUpperCase() }[row.kind];
    this.entry = el("button", "entry", el("span", `letter ${row.change ?? ""}`, letter), this.label, this.#badge);
    this.entry.title = row.name;
    this.asked = Boolean(row.lines) || row.type === "dir"; // for its diff, or it has none
    if (draft) this.comment(draft.place, draft.text.value);
  }

  /** Returns the card's element, which is built once it nears the window. */
  watched() {
    if (!this.#parts) whenNear(this.element, () => this.open());
    return this.element;
  }

  open() {
    if (!this.#parts) this.#build();
  }

  #build() {
    const { row } = this;
    const parts = { stat: el("span", ""), notices: el("div", ""), conflict: el("div", ""), threads: el("div", "stack loose"), body: el("div", "body") };
    this.#parts = parts;
    this.element.classList.remove("unopened");
    this.element.onpointerdown = () => this.files.mark(this);
    fill(this.element, el("header", "",
      button("", "quiet fold", () => this.element.classList.toggle("folded"), "Fold"),
      el("span", "name mono", row.from && el("span", "muted", `${row.from} → `), row.name), parts.stat,
      row.change && row.change !== "modified" && el("span", `pill ${row.change}`, row.change),
      row.kind === "reverted" && el("span", "pill", "no longer a change"), el("span", "grow"),
      button("Comment", "small quiet", () => this.comment({ line: 0, endLine: 0, old: false }), "Comment on the file (m)"),
      row.kind !== "reverted" && this.#buttons(-1)), parts.notices, parts.conflict, parts.threads, parts.body);
    if (row.lines) fill(parts.body, el("pre", "listing", row.lines.join("\n").trim()));
    else if (row.type === "dir") fill(parts.body, el("p", "note", "A folder."));
    else fill(parts.body, this.diff?.draw(this.files.split) ?? this.#failure ?? el("p", "note loading", "Loading…"));
    this.files.want(this);
    this.setCount(this.#count);
    this.#drawNotices();
    this.#drawVerdicts();
    this.#place();
  }

  /** @param {FileDiff} file */
  take(file) {
    const { review } = this.files;
    if (file.stale) return this.fail(el("p", "note", "This has changed since the list was made. Refresh to see it."));
    this.diff = new Diff(file, {
      buttons: (hunk) => file.divisible && this.#buttons(hunk),
      context: () => call("context", { ...review.scope, ...this.row }),
      comment: (place, extend) => this.comment(extend && this.draft ? this.draft.extendedTo(place) : place),
      drawn: () => {
        this.#drawVerdicts();
        this.#place();
      },
    });
    this.drawDiff();
  }

  /** @param {HTMLElement} why */
  fail(why) {
    this.#failure = why;
    this.#parts?.body.replaceChildren(why);
  }

  drawDiff() {
    if (this.diff) this.#parts?.body.replaceChildren(this.diff.draw(this.files.split));
    this.#place();
  }

  /** @param {Count | undefined} lines */
  setCount(lines) {
    this.#count = lines;
    if (this.#parts) fill(this.#parts.stat, lines && lines.added + lines.removed > 0 && stat(lines));
  }

  /** @param {boolean} current */
  setCurrent(current) {
    this.element.classList.toggle("current", current);
    this.entry.classList.toggle("current", current);
    this.markHunk(-1);
  }

  /** @param {number} hunk */
  markHunk(hunk) {
    this.diff?.sections[this.hunk]?.classList.remove("current");
    this.hunk = hunk;
    this.diff?.sections[hunk]?.classList.add("current");
  }

  /** @param {Row | undefined} now is absent if the row has changed @param {{thread: Thread, view: HTMLElement}[]} threads */
  update(now, threads) {
    for (const { view } of this.#threads) {
      if (this.element.contains(view) && !threads.some((one) => one.view === view)) view.remove();
    }
    this.row = now ?? { ...this.row, verdict: "", hunks: undefined };
    this.#changed = !now;
    this.#threads = threads;
    this.#drawNotices();
    this.#drawVerdicts();
    this.#place();
  }

  #drawNotices() {
    const { row } = this;
    const state = [this.#changed, row.conflict, row.why].join();
    if (!this.#parts || state === this.#shown) return;
    this.#shown = state;
    fill(this.#parts.notices,
      this.#changed && el("div", "notice warn bar", el("span", "grow", "This has changed since it was shown."),
        button("Refresh", "small", () => this.files.review.reload())),
      row.why && el("div", `notice ${row.held === "ignored" ? "" : "warn"}`, el("strong", "", `Held back as ${row.held}. `), row.why));
    if (!this.#changed) fill(this.#parts.conflict, row.conflict && conflictView(this.files.review, row));
  }

  #drawVerdicts() {
    const { row } = this;
    const flag = row.conflict ? "conflict" : row.held;
    const state = [row.verdict, flag, this.#threads.length].join();
    if (this.entry.dataset.state !== state) {
      this.entry.dataset.state = state;
      fill(this.#badge, flag && el("span", `flag ${flag}`, flag),
        this.#threads.length > 0 && Object.assign(el("span", "counter", String(this.#threads.length)), { title: count(this.#threads.length, "comment") }),
        row.verdict && el("span", `mark ${row.verdict}`, { accepted: "✓", rejected: "✕", discarded: "⌫", mixed: "±" }[row.verdict]));
    }
    if (!this.#parts) return;
    for (const one of this.element.querySelectorAll("button[data-verdict]")) {
      one.ariaPressed = String(this.#verdictOf(Number(one.getAttribute("data-hunk"))) === one.getAttribute("data-verdict"));
    }
  }

  /** @param {number} hunk */
  #verdictOf(hunk) {
    return this.row.hunks?.[hunk] ?? this.row.verdict;
  }

  /** @param {number} hunk */
  #buttons(hunk) {
    return el("span", "group", ...choices.map(([verdict, label, title]) => {
      const made = button(label, "small", () => this.decide(this.#verdictOf(hunk) === verdict ? "" : verdict, hunk), title);
      Object.assign(made.dataset, { verdict, hunk });
      return made;
    }));
  }

  /** Says why the row cannot be given a verdict, if it cannot. @param {Verdict} verdict */
  objection(verdict) {
    if (this.#changed) return "This has changed since it was shown. Refresh, and look again.";
    if (this.row.kind === "reverted") return "This is no longer a change, so there is nothing to decide.";
    if (verdict === "accepted" && this.row.held === "blocked") return this.row.why;
    if (verdict === "discarded" && this.row.kind === "git") return "Only “Discard all” drops the agent's work in git.";
    return undefined;
  }

  /** Gives the file a verdict, or one of its hunks. @param {Verdict} verdict @param {number} hunk */
  give(verdict, hunk = -1) {
    const file = this.diff?.file;
    const hunks = hunk >= 0 && file?.divisible ? file.hunks.map((_, i) => (i === hunk ? verdict : this.#verdictOf(i))) : [];
    const mixed = hunks.some((one) => one !== verdict);
    this.row = { ...this.row, verdict: mixed ? "mixed" : verdict, hunks: mixed ? hunks : undefined };
    this.#drawVerdicts();
  }

  /** @param {Verdict} verdict @param {number} hunk @returns {boolean} whether it was given */
  decide(verdict, hunk) {
    const objection = this.objection(verdict);
    if (objection) {
      toast(objection);
      return false;
    }
    this.give(verdict, hunk);
    this.files.tally();
    attempt(() => this.files.review.save([this.row]));
    return true;
  }

  /** Opens a comment in the making, which keeps the text of the last. @param {Place} place */
  comment(place, text = this.draft?.text.value ?? "") {
    const { review } = this.files;
    // A removed line of an earlier round is in neither the base nor the overlay.
    const about = place.old && review.scope.since ? { line: 0, endLine: 0, old: false } : place;
    const close = () => {
      this.draft?.element.remove();
      this.draft = undefined;
    };
    close();
    this.draft = new Draft(about, text, close, async (said) => {
      const file = this.row.kind === "git" ? { path: btoa(".") } : { path: this.row.path, stamp: this.row.kind === "file" ? this.row.stamp : "" };
      await call("comment", { ...review.scope, ...file, ...said });
      close();
      await review.update();
    });
    this.element.classList.remove("folded");
    this.#place();
    this.draft.text.focus();
  }

  /** Puts each comment below its last line, or above the diff if that line is not shown. */
  #place() {
    const parts = this.#parts;
    if (!parts) return;
    const all = this.#threads.map(({ thread, view }) => ({ view, place: thread.lost || this.#changed ? undefined : thread }));
    for (const { view, place } of [...all, ...(this.draft ? [{ view: this.draft.element, place: this.draft.place }] : [])]) {
      // Lines that count in the base are not those of an earlier round.
      const comparable = place && !(place.old && this.files.review.scope.since);
      const slot = (comparable && this.diff?.slotAt(place)) || parts.threads;
      if (view.parentNode !== slot) slot.append(view);
    }
  }
}
