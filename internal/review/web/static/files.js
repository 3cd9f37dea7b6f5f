// The tab of files: a tree, and a card for each row.
import { call } from "./api.js";
import { Card } from "./card.js";
import { attempt, button, count, el, explain, field, fill, hurry, stat, when, whenNear } from "./dom.js";
import { openFinish } from "./finish.js";
import { listenForKeys, showKeys } from "./keys.js";
import { keyOf } from "./review.js";
import { threadView } from "./threads.js";
import { Tree, inTreeOrder } from "./tree.js";

/** Below this width, diffs are unified and the tree is a drawer. */
const narrow = matchMedia("(max-width: 900px)");

const groupSize = 20;
/** That of a card which has not been opened, with its margin, as in the style sheet. */
const cardHeight = 256;
const manyFiles = 200;

export class Files {
  /** @type {Card[]} */
  cards = [];
  /** @type {Card | undefined} */
  current;
  filter = field("input", "Filter files…");
  #tree = new Tree((card) => this.choose(card));
  #list = el("div", "cards");
  #loose = el("div", "stack loose");
  #since = Object.assign(el("select", ""), { ariaLabel: "Compare with" });
  #progress = el("span", "muted wide");
  #totals = el("span", "totals");
  #layout = button("", "small wide", () => this.toggleSplit(), "v");
  /** Cards that wait for their diff. @type {Card[]} */
  #wanted = [];
  #fetching = Promise.resolve();
  /** @type {Map<Card, HTMLElement>} */
  #groups = new Map();
  /** @type {Map<string, HTMLElement>} */
  #threads = new Map();

  /** @param {import("./review.js").Review} review @param {HTMLElement} body */
  constructor(review, body) {
    this.review = review;
    this.aside = el("aside", "", this.filter, this.#tree.element);
    this.filter.oninput = () => this.#applyFilter();
    this.#since.onchange = () => location.assign(review.address({ since: Number(this.#since.value) }));
    const toolbar = el("div", "toolbar", button("☰", "small narrow", () => this.aside.classList.toggle("open"), "Files"),
      this.#since, this.#totals, review.banner, el("span", "grow"), this.#progress,
      button("Accept the rest", "small wide", () => this.acceptRest(), "All that is undecided, but for what is held back (A)"),
      this.#layout, button("?", "small wide", showKeys, "Keys"),
      button("Commit…", "small primary", () => openFinish(review), "Land what you accepted (c)"));
    fill(body, toolbar, el("div", "panes", this.aside, el("div", "content", this.#loose, this.#list)));
    narrow.addEventListener("change", () => this.#redraw(), { signal: review.signal });
    listenForKeys(this, review.signal);
  }

  get split() {
    return !narrow.matches && localStorage.getItem("layout") !== "unified";
  }

  toggleSplit() {
    localStorage.setItem("layout", this.split ? "unified" : "split");
    this.#redraw();
  }

  #redraw() {
    this.#layout.textContent = this.split ? "Unified" : "Side by side";
    for (const card of this.cards) card.drawDiff();
    if (scrollY > 0) this.current?.element.scrollIntoView();
  }

  /** Shows the review's rows. A card whose row is the same stays as it is, and a new one takes over a comment in the making. */
  list() {
    const old = new Map(this.cards.map((card) => [keyOf(card.row), card]));
    const drafts = new Map(this.cards.map((card) => [card.row.path, card.draft]));
    const at = this.current?.row.path;
    this.cards = inTreeOrder(this.review.rows).map((row) => old.get(keyOf(row)) ?? new Card(this, row, drafts.get(row.path)));
    const top = this.current?.element.getBoundingClientRect().top ?? 0;
    this.#tree.show(this.cards);
    this.#applyFilter();
    this.#layout.textContent = this.split ? "Unified" : "Side by side";
    const same = this.cards.find((card) => card.row.path === at);
    this.mark(same ?? this.cards[0]);
    if (same && scrollY > 0) {
      this.#open(same);
      scrollBy(0, same.element.getBoundingClientRect().top - top);
    }
    // The first diffs go ahead of the counts, which cover every file.
    for (const card of this.cards.slice(0, 4)) this.#open(card);
    attempt(() => this.#fetching.then(() => this.#count()));
  }

  /** @param {Card} card */
  #open(card) {
    const group = this.#groups.get(card);
    if (group) hurry(group);
    card.open();
  }

  async #count() {
    const counts = await call("counts", this.review.scope);
    const byPath = new Map(counts.map((one) => [one.path, one]));
    for (const card of this.cards) card.setCount(byPath.get(card.row.path));
    const sum = (/** @type {"added" | "removed"} */ side) => counts.reduce((total, one) => total + one[side], 0);
    fill(this.#totals, stat({ added: sum("added"), removed: sum("removed") }));
  }

  /** Takes in the newest sheet. @param {Map<string, Row>} newest */
  update(newest) {
    const { threads, rounds } = this.review.sheet;
    const { since } = this.review.scope;
    this.#threads = new Map(threads.map((thread) => {
      const key = JSON.stringify(thread);
      return [key, this.#threads.get(key) ?? threadView(this.review, thread)];
    }));
    const views = threads.map((thread) => ({ thread, view: this.#threads.get(JSON.stringify(thread)) ?? el("div", "") }));
    const byPath = Map.groupBy(views, ({ thread }) => thread.path);
    for (const card of this.cards) {
      card.update(newest.get(keyOf(card.row)), byPath.get(card.row.path) ?? []);
      byPath.delete(card.row.path);
    }
    const loose = [...byPath.values()].flat().map(({ view }) => view);
    if (loose.length !== this.#loose.children.length || loose.some((view) => view.parentNode !== this.#loose)) fill(this.#loose, ...loose);
    const choices = new Map([[0, "All changes"]]);
    for (const round of rounds.toReversed()) choices.set(round.checkpoint, `Since round ${round.number} (${when(round.time)})`);
    if (!choices.has(since)) choices.set(since, `Since checkpoint ${since}`);
    if (choices.size !== this.#since.length) fill(this.#since, ...[...choices].map(([id, label]) => new Option(label, String(id), false, id === since)));
    this.tally();
  }

  tally() {
    const decided = this.cards.filter((card) => card.row.verdict).length;
    this.#progress.textContent = `${decided} / ${count(this.cards.length, "file")} decided`;
  }

  /** Lays out the cards that pass the filter, in groups that each stay empty until they near the window. */
  #applyFilter() {
    const wanted = this.filter.value.toLowerCase();
    for (const card of this.cards) card.element.hidden = card.entry.hidden = !card.row.name.toLowerCase().includes(wanted);
    this.#tree.element.classList.toggle("filtered", wanted !== "");
    const shown = this.cards.filter((card) => !card.element.hidden);
    const empty = this.review.scope.since ? "Nothing has changed since then." : "No changes.";
    fill(this.#list, !shown.length && el("p", "empty", wanted ? "No file matches." : empty));
    this.#groups.clear();
    for (let first = 0; first < shown.length; first += groupSize) {
      const cards = shown.slice(first, first + groupSize);
      const group = el("div", "");
      group.style.height = `${cards.length * cardHeight}px`;
      whenNear(group, () => {
        group.style.height = "";
        for (const card of cards) group.append(card.watched());
      });
      for (const card of cards) this.#groups.set(card, group);
      this.#list.append(group);
    }
  }

  /**
   * Fetches a card's diff, along with those that are asked for at the same time. The daemon works out all changes for
   * any diff, so where there are many, the next files come too.
   * @param {Card} card
   */
  want(card) {
    const at = this.cards.indexOf(card);
    const next = this.cards.slice(at, at + (this.cards.length > manyFiles ? 2 * groupSize : 1));
    if (next.slice(0, groupSize / 2).every((one) => one.asked)) return;
    const waiting = this.#wanted.length > 0;
    for (const one of next.filter(({ asked }) => !asked)) {
      one.asked = true;
      this.#wanted.push(one);
    }
    if (!waiting) this.#fetching = this.#fetching.then(() => this.#fetch(this.#wanted.splice(0)));
  }

  /** @param {Card[]} cards */
  async #fetch(cards) {
    try {
      const diffs = await call("files", { ...this.review.scope, rows: cards.map(({ row }) => row) });
      diffs.forEach((diff, i) => cards[i]?.take(diff));
    } catch (error) {
      for (const card of cards) card.fail(explain(error));
    }
  }

  /** Makes a card the one that keys act on. @param {Card | undefined} card */
  mark(card) {
    if (card === this.current) return;
    this.current?.setCurrent(false);
    this.current = card;
    card?.setCurrent(true);
  }

  /** @param {Card | undefined} card */
  choose(card) {
    if (!card) return;
    this.mark(card);
    this.aside.classList.remove("open");
    this.#open(card);
    card.element.scrollIntoView();
    card.entry.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} by */
  step(by) {
    const shown = this.cards.filter((card) => !card.element.hidden);
    this.choose(shown[shown.findIndex((card) => card === this.current) + by]);
  }

  async acceptRest() {
    const rest = this.cards.filter((card) => !card.element.hidden && !card.row.verdict && !card.row.held && !card.objection("accepted"));
    for (const card of rest) card.give("accepted");
    this.tally();
    await this.review.save(rest.map((card) => card.row));
  }
}
