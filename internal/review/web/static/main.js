// Chooses what the page shows, by its address: #overlay=NAME&tab=...&root=SLUG&since=CHECKPOINT.
import { enter } from "./api.js";
import { el, explain, fill, link } from "./dom.js";
import { showOverview } from "./overview.js";
import { Review } from "./review.js";

let shown = new AbortController();

async function route() {
  shown.abort();
  shown = new AbortController();
  const { signal } = shown;
  const crumbs = el("nav", "crumbs", link("#", "brand", "agentfs"));
  const main = el("main", "");
  fill(document.getElementById("page") ?? document.body, el("header", "top", crumbs), main);
  scrollTo(0, 0);
  try {
    await enter();
    const asked = new URLSearchParams(location.hash.slice(1));
    const overlay = asked.get("overlay");
    document.title = overlay ? `${overlay} · agentfs` : "agentfs";
    if (!overlay) return await showOverview(main, crumbs, signal);
    crumbs.append(el("span", "muted", "/"), el("strong", "", overlay));
    const scope = { overlay, root: asked.get("root") ?? "", since: Number(asked.get("since")) };
    await new Review(scope, asked.get("tab") ?? "files", signal).show(main);
  } catch (error) {
    fill(main, el("div", "column", explain(error)));
  }
}

addEventListener("hashchange", route);
route();
