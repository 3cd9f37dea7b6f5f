// The keyboard. Keys act on the marked file, or on its marked hunk.
import { attempt, dialog, el, toast } from "./dom.js";
import { openFinish } from "./finish.js";

/** @typedef {import("./files.js").Files} Files */

/** @type {[keys: string, meaning: string, act: (files: Files, which: number) => unknown][]} */
const bindings = [
  ["j k", "Next or previous file", (files, which) => files.step(which ? -1 : 1)],
  ["n p", "Next or previous hunk", (files, which) => stepHunk(files, which ? -1 : 1)],
  ["a r d u", "Accept, reject, discard or undecide the hunk, or else the file", decide],
  ["A", "Accept all that is undecided, but for what is held back", (files) => files.acceptRest()],
  ["m", "Comment on the hunk, or else the file. Ctrl-Enter sends it", comment],
  ["s", "Only what changed since the last round, or all again", toggleSince],
  ["v", "Side by side, or unified", (files) => files.toggleSplit()],
  ["/", "Filter the files", (files) => files.filter.focus()],
  ["R", "Refresh the list of files", (files) => files.review.reload()],
  ["c", "Commit, to the workspace or a branch", (files) => openFinish(files.review)],
  ["?", "These keys", showKeys],
];

export function showKeys() {
  dialog("Keys", el("div", "keys", ...bindings.flatMap(([keys, meaning]) =>
    [el("span", "", ...keys.split(" ").map((key) => el("kbd", "", key))), el("span", "", meaning)])));
}

/** @param {Files} files @param {AbortSignal} signal */
export function listenForKeys(files, signal) {
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLElement && event.target.matches("input, textarea, select");
    if (event.target === files.filter && ["Enter", "Escape"].includes(event.key)) files.filter.blur();
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    for (const [keys, , act] of bindings) {
      const which = keys.split(" ").indexOf(event.key);
      if (which < 0) continue;
      event.preventDefault();
      attempt(() => act(files, which));
    }
  }, { signal });
  addEventListener("scroll", () => keepMarkInSight(files), { signal, passive: true });
}

/** What lies above this is covered by the toolbar and a card's header. */
const covered = 90;

/** @param {HTMLElement | undefined} element */
function isInSight(element) {
  const box = element?.getBoundingClientRect();
  return box !== undefined && box.bottom > covered && box.top < innerHeight;
}

/** Moves the mark as the page scrolls, so that no key decides on what is out of sight. @param {Files} files */
function keepMarkInSight(files) {
  if (!isInSight(files.current?.element)) files.mark(files.cards.find((card) => isInSight(card.element)) ?? files.current);
  const card = files.current;
  if (card?.diff && card.hunk >= 0 && !isInSight(card.diff.sections[card.hunk])) {
    const seen = card.diff.sections.findIndex(isInSight);
    if (seen >= 0) card.markHunk(seen);
  }
}

/** @param {Files} files @param {number} by */
function stepHunk(files, by) {
  const card = files.current;
  const section = card?.diff?.sections[card.hunk + by];
  if (!card || !section) return files.step(by);
  card.markHunk(card.hunk + by);
  section.scrollIntoView({ block: section.offsetHeight > innerHeight / 2 ? "start" : "center" });
}

/** @param {Files} files @param {number} which */
function decide(files, which) {
  /** @type {Verdict[]} */
  const verdicts = ["accepted", "rejected", "discarded", ""];
  const card = files.current;
  if (!card || card.element.hidden || !card.decide(verdicts[which] ?? "", card.hunk)) return;
  if (card.hunk >= 0 && card.diff?.file.divisible) stepHunk(files, 1);
  else files.step(1);
}

/** @param {Files} files */
function comment({ current }) {
  current?.comment(current.diff?.placeOf(current.hunk) ?? { line: 0, endLine: 0, old: false });
}

/** @param {Files} files */
function toggleSince({ review }) {
  const since = review.scope.since ? 0 : review.sheet.last?.checkpoint;
  if (since === undefined) toast("This is the first round.");
  else location.assign(review.address({ since }));
}
