// Builds elements. Every string becomes a text node or an attribute: the content policy refuses markup.
import { Refusal } from "./api.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => typeof child === "string" || child instanceof Node));
}

/**
 * A button whose failure is shown.
 * @param {string} label @param {string} classes @param {() => unknown} act @param {string} [title]
 */
export function button(label, classes, act, title) {
  const made = Object.assign(el("button", classes, label), { type: "button", title: title ?? "" });
  made.onclick = () => attempt(act);
  return made;
}

/** @param {string} href @param {string} classes @param {Child[]} children */
export function link(href, classes, ...children) {
  return Object.assign(el("a", classes, ...children), { href });
}

/** @param {"input" | "textarea"} tag @param {string} label */
export function field(tag, label) {
  return Object.assign(el(tag, ""), { placeholder: label, ariaLabel: label });
}

/** @param {() => unknown} act */
export async function attempt(act) {
  try {
    await act();
  } catch (error) {
    toast(explain(error));
  }
}

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof Refusal)) return el("div", "notice bad", String(error));
  const { error: message, details, hint } = error.failure;
  return el("div", "notice bad", el("strong", "", message), ...details.map((line) => el("div", "mono", line)),
    hint && el("div", "muted", hint));
}

/** Shows a notice until it is dismissed, or the next one comes. @param {HTMLElement | string} content */
export function toast(content) {
  const notice = typeof content === "string" ? el("div", "notice", content) : content;
  notice.append(button("×", "quiet dismiss", () => notice.remove(), "Dismiss"));
  document.getElementById("toasts")?.replaceChildren(notice);
}

/** @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  /** @type {HTMLDialogElement} */
  const made = el("dialog", "", el("header", "", el("h2", "", title), button("×", "quiet", () => made.close(), "Close")), ...children);
  made.onclose = () => made.remove();
  document.body.append(made);
  made.showModal();
  return made;
}

/**
 * Asks before an act, and shows what it reports.
 * @param {string} title @param {string} question @param {() => Promise<string>} act
 */
export function confirmThen(title, question, act) {
  const asked = dialog(title, el("p", "", question), el("footer", "",
    button("Cancel", "", () => asked.close()),
    button(title, "danger", async () => {
      asked.close();
      toast(await act());
    })));
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {string} time */
export function when(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, today ? { timeStyle: "short" } : { dateStyle: "medium", timeStyle: "short" });
}

/** @param {{added: number, removed: number}} lines */
export function stat({ added, removed }) {
  return el("span", "stat", el("span", "plus", `+${added.toLocaleString("en")}`), " ", el("span", "minus", `−${removed.toLocaleString("en")}`));
}

/** @type {WeakMap<Element, () => void>} */
const waiting = new WeakMap();
const nearing = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) hurry(entry.target);
}, { rootMargin: "1200px" });

/** Puts work off until an element nears the window. @param {Element} element @param {() => void} work */
export function whenNear(element, work) {
  waiting.set(element, work);
  nearing.observe(element);
}

/** Does now what waits for an element. @param {Element} element */
export function hurry(element) {
  const work = waiting.get(element);
  waiting.delete(element);
  nearing.unobserve(element);
  work?.();
}
