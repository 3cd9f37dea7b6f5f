// Talks to the server. The token lives in this tab's session storage, which no other port of the host can read.

/** What the server refused, and why. */
export class Refusal extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(failure.error);
    this.failure = failure;
  }
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {object} body
 * @returns {Promise<Answers[Route]>}
 */
export async function call(route, body = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
  const response = await fetch(`api/${route}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Refusal({ code: "gone", error: "agentfs ui has ended", hint: "start it again for a new address", details: [] });
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer);
  return answer;
}

/** Exchanges the code in the address, if there is one, for a token. */
export async function enter() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", location.pathname);
  sessionStorage.setItem("token", (await call("session", { code })).token);
}

/**
 * Runs work again and again while the tab is seen, and leaves the machine idle most of the time.
 * @param {() => Promise<void>} work
 * @param {(error: unknown) => void} ended is told of each failure, and with null of each success
 * @param {AbortSignal} signal
 */
export async function poll(work, ended, signal) {
  for (let took = 0; ; ) {
    await new Promise((resolve) => setTimeout(resolve, Math.max(1000, 4 * took)));
    if (signal.aborted) return;
    if (document.hidden) continue;
    const began = performance.now();
    await work().then(() => ended(null), ended);
    took = Math.min(performance.now() - began, 2000);
  }
}
