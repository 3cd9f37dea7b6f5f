// Comments: those that were made, and one in the making.
import { call } from "./api.js";
import { attempt, button, el, field, fill, when } from "./dom.js";

/** What the owner has typed in reply to each comment. It outlasts a new view of that. @type {Map<string, string>} */
const replies = new Map();

/** @param {Place} place */
function describe({ line, endLine, old }) {
  if (!line) return "";
  return `${endLine > line ? `lines ${line}–${endLine}` : `line ${line}`}${old ? " before the change" : ""}`;
}

/** Ctrl-Enter sends a text. @param {HTMLElement} text @param {() => Promise<void>} send */
function sendsOnEnter(text, send) {
  let sending = false;
  const once = async () => {
    if (sending) return;
    sending = true;
    await attempt(send);
    sending = false;
  };
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) once();
  });
  return once;
}

/** @param {import("./review.js").Review} review @param {Thread} thread */
export function threadView(review, thread) {
  const key = `${review.scope.overlay} ${thread.id}`;
  const text = Object.assign(field("textarea", "Reply…"), { value: replies.get(key) ?? "" });
  text.oninput = () => replies.set(key, text.value);
  const reply = sendsOnEnter(text, async () => {
    await call("comment", { ...review.scope, replyTo: thread.id, text: text.value });
    replies.delete(key);
    await review.update();
  });
  const close = () => call("close", { ...review.scope, id: thread.id }).then(() => review.update());
  return el("div", "box thread",
    el("header", "", el("strong", "", `#${thread.id}`), el("span", "mono clip file", thread.name), el("span", "muted", describe(thread)),
      thread.lost && el("span", "pill conflict", thread.line ? "its lines are gone" : "its file is gone"),
      thread.new && el("span", "pill", "not yet fetched")),
    thread.lines.length > 0 && el("pre", "quote", thread.lines.join("\n")),
    ...thread.said.map(({ by, text: said, time }) => el("div", "said",
      el("span", by === "owner" ? "avatar" : "avatar agent", by === "owner" ? "Y" : "A"),
      el("div", "grow", el("strong", "", by === "owner" ? "You" : "Agent"), el("span", "muted", ` ${when(time)}`), el("p", "", said)))),
    el("footer", "", text, button("Reply", "small", reply), button("Close", "small", close, "The agent no longer gets it")));
}

export class Draft {
  text = field("textarea", "Tell the agent what to change…");

  /** @param {Place} place @param {string} text @param {() => void} cancel @param {(said: object) => Promise<void>} send */
  constructor(place, text, cancel, send) {
    this.place = place;
    this.text.value = text;
    const [first, last] = [place.line, place.endLine].map((value, i) =>
      Object.assign(el("input", ""), { type: "number", min: "1", value: String(value), ariaLabel: i ? "Last line" : "First line" }));
    const submit = sendsOnEnter(this.text, () =>
      send({ line: Number(first?.value), endLine: Math.max(Number(first?.value), Number(last?.value)), old: place.old, text: this.text.value }));
    const title = el("header", "", "Comment on the file");
    if (place.line) fill(title, "Comment on lines", first, "to", last, place.old && "before the change");
    this.element = el("div", "box thread draft", title, this.text,
      el("footer", "", el("span", "muted grow wide", "Shift-click a line number for a range"),
        button("Cancel", "small", cancel), button("Add comment", "small primary", submit, "Ctrl-Enter")));
    this.element.onkeydown = (event) => {
      if (event.key !== "Escape") return;
      if (this.text.value) this.text.blur();
      else cancel();
    };
  }

  /** @param {Place} other @returns {Place} */
  extendedTo(other) {
    const { line, endLine, old } = this.place;
    if (!line || old !== other.old) return other;
    return { line: Math.min(line, other.line), endLine: Math.max(endLine, other.line), old };
  }
}
