// The tree of changed files.
import { el, fill } from "./dom.js";

/** @typedef {import("./card.js").Card} Card */

const blockEntries = 50;
/** As in the style sheet. */
const entryHeight = 28;

/** The work in git comes first, and what git ignores last. @param {Row} row */
function groupOf(row) {
  if (row.kind === "git") return 0;
  return row.held === "ignored" ? 2 : 1;
}

/** Sorts rows as the tree shows them: in each folder, its folders come before its files. @param {Row[]} rows */
export function inTreeOrder(rows) {
  const keyed = rows.map((row) => {
    const names = row.name.split("/");
    const file = row.type === "dir" ? [] : [`\x02${names.pop()}`];
    return { row, key: groupOf(row) + [...names.map((name) => `\x01${name}`), ...file].join("\0") };
  });
  return keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key)).map(({ row }) => row);
}

export class Tree {
  element = el("div", "tree");

  /** @param {(card: Card) => void} choose */
  constructor(choose) {
    this.choose = choose;
  }

  /** @param {Card[]} cards */
  show(cards) {
    const top = el("div", "");
    /** @type {Map<string, HTMLElement>} */
    const folders = new Map([["", top]]);
    /** @param {string} path @returns {HTMLElement} */
    const folder = (path) => {
      let found = folders.get(path);
      if (!found) {
        const at = path.lastIndexOf("/");
        found = Object.assign(el("details", "", el("summary", "clip", path.slice(at + 1))), { open: true });
        folder(path.slice(0, Math.max(at, 0))).append(found);
        folders.set(path, found);
      }
      return found;
    };
    for (const card of cards) {
      const { name } = card.row;
      const at = groupOf(card.row) === 1 ? name.lastIndexOf("/") : -1;
      card.label.textContent = name.slice(at + 1) + (card.row.kind === "folder" || card.row.type === "dir" ? "/" : "");
      card.entry.onclick = () => this.choose(card);
      // The browser lays out only the blocks that are in sight.
      const parent = folder(name.slice(0, Math.max(at, 0)));
      const last = parent.lastElementChild;
      const block = last?.matches(".entries") && last.children.length < blockEntries ? last : parent.appendChild(el("div", "entries"));
      block.append(card.entry);
    }
    for (const block of top.querySelectorAll("div")) block.style.containIntrinsicHeight = `auto ${block.children.length * entryHeight}px`;
    fill(this.element, top);
  }
}
