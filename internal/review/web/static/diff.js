// Draws one file's diff, side by side or unified. Lines are built in blocks, each as it nears the window.
import { button, count, el, fill, hurry, whenNear } from "./dom.js";

const blockLines = 80;
/** As in the style sheet. */
const lineHeight = 20;
/** How many lines one click uncovers. */
const contextStep = 20;

/**
 * @typedef {{sign: string, old: number, now: number, line: Line}} Cell a line, with its number on each side or 0
 * @typedef {{block: HTMLElement, cells: Cell[][]}} Block
 * @typedef {object} Hooks
 * @property {(hunk: number) => Child} [buttons]
 * @property {() => Promise<Line[]>} [context] gives all lines of the new side
 * @property {(place: Place, extend: boolean) => void} [comment]
 * @property {() => void} [drawn] is told when more has been built
 */

/** @param {Line} line @param {string} classes */
export function code(line, classes) {
  const element = el("div", `code ${classes}`);
  const spans = line ? line.split("\n") : [];
  for (let i = 0; i < spans.length; i += 2) {
    const text = spans[i + 1] ?? "";
    element.append(spans[i] ? el("span", spans[i] ?? "", text) : text);
  }
  return element;
}

/**
 * Makes a block for each so many items.
 * @template Item
 * @param {Item[]} items @param {(some: Item[], first: number) => Child[]} build @param {() => void} [built]
 */
export function inBlocks(items, build, built) {
  const blocks = [];
  for (let first = 0; first < items.length; first += blockLines) {
    const block = el("div", "block");
    const some = items.slice(first, first + blockLines);
    block.style.containIntrinsicHeight = `auto ${some.length * lineHeight}px`;
    block.style.height = `${some.length * lineHeight}px`;
    whenNear(block, () => {
      block.style.height = "";
      fill(block, ...build(some, first));
      built?.();
    });
    blocks.push({ block, cells: some });
  }
  return blocks;
}

/** @param {Hunk} hunk @returns {Cell[]} */
function cellsOf(hunk) {
  let { old, new: now } = hunk;
  return hunk.lines.map((line, i) => {
    const sign = hunk.signs[i] ?? " ";
    return { sign, line, old: "- ".includes(sign) ? old++ : 0, now: "+ ".includes(sign) ? now++ : 0 };
  });
}

/** @type {Cell} */
const blank = { sign: "", old: 0, now: 0, line: "" };

/** Puts each run of removed lines beside the added ones that follow it. @param {Cell[]} cells */
function pair(cells) {
  /** @type {Cell[][]} */
  const rows = [];
  let next = 0; // the first row with no right side yet
  let sign = " ";
  for (const cell of cells) {
    if (cell.sign !== "\\") sign = cell.sign;
    if (sign === "-") rows.push([cell, blank]);
    else if (sign === " ") next = rows.push([cell, cell]);
    else {
      rows[next] = [rows[next]?.[0] ?? blank, cell];
      next++;
    }
  }
  return rows;
}

/** @param {Cell} cell */
const classOf = (cell) => ({ "+": "add", "-": "del", " ": "same", "\\": "remark" })[cell.sign] ?? "blank";

export class Diff {
  /** One for each hunk. @type {HTMLElement[]} */
  sections = [];
  /** @type {Block[]} */
  #blocks = [];
  #split = false;
  /** @type {Promise<Line[]> | undefined} */
  #context;

  /** @param {FileDiff} file @param {Hooks} hooks */
  constructor(file, hooks = {}) {
    this.file = file;
    this.hooks = hooks;
  }

  /** @param {boolean} split */
  draw(split) {
    const { hunks, notes, pictures, length } = this.file;
    // A file that is all new, or all gone, has only one side.
    this.#split = split && hunks.some((hunk) => /[- ]/.test(hunk.signs)) && hunks.some((hunk) => /[+ ]/.test(hunk.signs));
    this.#blocks = [];
    this.sections = [];
    const element = el("div", this.#split ? "diff split" : "diff unified", ...notes.map((note) => el("p", "note", note)),
      pictures && el("div", "pictures", ...pictures.map((source, i) => source && picture(source, i ? "After" : "Before"))),
      !hunks.length && !notes.length && !pictures && el("p", "note", "No lines differ."));
    let next = { old: 1, now: 1 };
    hunks.forEach((hunk, i) => {
      const cells = cellsOf(hunk);
      const head = el("div", "hunkhead");
      whenNear(head, () => {
        fill(head, el("span", "mono clip grow", hunk.header), this.hooks.buttons?.(i));
        this.hooks.drawn?.();
      });
      const section = el("div", "hunk", head, ...this.#lines(cells));
      element.append(this.#gap(next, hunk.new - next.now, i === 0), section);
      this.sections.push(section);
      next = { old: hunk.old + cells.filter((cell) => cell.old).length, now: hunk.new + cells.filter((cell) => cell.now).length };
    });
    element.append(this.#gap(next, length + 1 - next.now, false));
    element.onclick = (event) => this.#clicked(event);
    return element;
  }

  /** @param {Cell[]} cells */
  #lines(cells) {
    const rows = this.#split ? pair(cells) : cells.map((cell) => [cell]);
    const blocks = inBlocks(rows, (some) => some.map((row) => this.#row(row)), this.hooks.drawn);
    this.#blocks.push(...blocks);
    return blocks.map(({ block }) => block);
  }

  /** @param {Cell[]} cells */
  #row([left = blank, right]) {
    /** @param {Cell} cell @param {number} shown */
    const number = (cell, shown) => {
      const made = el("div", `number ${classOf(cell)}`);
      if (shown) made.dataset.n = String(shown);
      if (cell.now || cell.old) made.dataset.at = String(cell.now || -cell.old);
      return made;
    };
    if (!right) return el("div", "row", number(left, left.old), number(left, left.now), code(left.line, classOf(left)));
    return el("div", "row", number(left, left.old), code(left.line, classOf(left)), number(right, right.now), code(right.line, classOf(right)));
  }

  /**
   * Stands for unchanged lines, and uncovers them on demand.
   * @param {{old: number, now: number}} first @param {number} size @param {boolean} atTop
   * @returns {HTMLElement | string}
   */
  #gap(first, size, atTop) {
    const { context } = this.hooks;
    if (!context || size <= 0) return "";
    const atEnd = first.now + size > this.file.length;
    /** @param {number} skip @param {number} take */
    const uncover = async (skip, take) => {
      const lines = await (this.#context ??= context()).catch((error) => {
        this.#context = undefined;
        throw error;
      });
      const cells = lines.slice(first.now - 1 + skip, first.now - 1 + skip + take)
        .map((line, i) => ({ sign: " ", line, old: first.old + skip + i, now: first.now + skip + i }));
      const rest = { old: first.old + skip + take, now: first.now + skip + take };
      gap.replaceWith(this.#gap(first, skip, atTop), ...this.#lines(cells), this.#gap(rest, size - skip - take, false));
    };
    const gap = el("div", "gap");
    whenNear(gap, () => fill(gap,
      size > contextStep && !atTop && button(`↓ ${contextStep}`, "quiet small", () => uncover(0, contextStep), "Show the next lines"),
      size > contextStep && !atEnd && button(`↑ ${contextStep}`, "quiet small", () => uncover(size - contextStep, contextStep), "Show the lines before"),
      button(`Show ${count(size, "unchanged line")}`, "quiet small", () => uncover(0, size))));
    return gap;
  }

  /** @param {MouseEvent} event */
  #clicked(event) {
    const at = event.target instanceof HTMLElement ? Number(event.target.dataset.at) : NaN;
    if (at) this.hooks.comment?.({ line: Math.abs(at), endLine: Math.abs(at), old: at < 0 }, event.shiftKey);
  }

  /** Returns the first changed line of a hunk. @param {number} index @returns {Place} */
  placeOf(index) {
    const hunk = this.file.hunks[index];
    const cells = hunk ? cellsOf(hunk) : [];
    const { now, old } = cells.find((cell) => cell.sign === "+") ?? cells.find((cell) => cell.sign === "-") ?? blank;
    return { line: now || old, endLine: now || old, old: !now && old > 0 };
  }

  /** Returns the room for comments below a line, if that line is shown. @param {Place} place */
  slotAt({ endLine, old }) {
    const isIt = (/** @type {Cell} */ cell) => (old ? cell.old : cell.now) === endLine;
    for (const { block, cells } of endLine ? this.#blocks : []) {
      const at = cells.findIndex((row) => row.some(isIt));
      if (at < 0) continue;
      hurry(block);
      const row = block.querySelectorAll(".row")[at];
      if (!row?.nextElementSibling?.matches(".slot")) row?.after(el("div", "slot stack"));
      return row?.nextElementSibling;
    }
    return undefined;
  }
}

/** @param {string} source a data URL @param {string} caption */
export function picture(source, caption) {
  const size = el("span", "muted");
  const image = Object.assign(el("img", ""), { src: source, alt: caption });
  image.onload = () => fill(size, ` ${image.naturalWidth} × ${image.naturalHeight}`);
  return el("figure", caption.toLowerCase(), el("figcaption", "", caption, size), image);
}
