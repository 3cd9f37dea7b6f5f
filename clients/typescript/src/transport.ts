// HTTP on a unix socket, with a connection for each request.

import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Note } from "./types.js";

export type Body = string | Uint8Array | AsyncIterable<Uint8Array>;

export interface Call {
  method: string;
  route: string;
  body?: Body;
  signal?: AbortSignal;
}

/** A refusal, with a `code` such as "denied", "conflict" or "not_found". */
export class AgentfsError extends Error {
  override name = "AgentfsError";

  constructor(
    readonly code: string,
    message: string,
    readonly hint = "",
    readonly conflicts: Note[] = [],
  ) {
    super(message);
  }
}

/** Decodes an answer, and throws it if it is a refusal. */
export function parse(line: string): unknown {
  const answer = JSON.parse(line) as { success?: boolean; code: string; error: string; hint?: string; conflicts?: Note[] };
  if (answer.success === false) {
    throw new AgentfsError(answer.code, answer.error, answer.hint, answer.conflicts);
  }
  return answer;
}

export function isStream(body?: Body): body is AsyncIterable<Uint8Array> {
  return typeof body === "object" && Symbol.asyncIterator in body;
}

/** Returns an answer that is still arriving. */
export async function send(path: string, { method, route, body, signal }: Call): Promise<IncomingMessage> {
  // Connecting comes first, so that a body is untouched if there is no daemon.
  const socket = connect(path);
  await once(socket, "connect").catch((cause: Error) => {
    throw new AgentfsError("no_daemon", `no daemon listens on ${path}: ${cause.message}`);
  });
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    // With "Expect", a refusal comes in place of the upload, and not in the midst of it.
    const headers = method === "PUT" ? { Expect: "100-continue" } : {};
    const outgoing = request({ createConnection: () => socket, method, path: route, headers, signal }, resolve);
    outgoing.on("error", reject);
    const sendBody = (): void => void (isStream(body) ? pipeline(body, outgoing).catch(reject) : outgoing.end(body));
    if (method === "PUT") {
      outgoing.once("continue", sendBody);
    } else {
      sendBody();
    }
  });
  for (const warning of answer.headersDistinct["agentfs-warning"] ?? []) {
    process.emitWarning(decodeURIComponent(warning), "AgentfsWarning");
  }
  if (answer.statusCode !== 200) {
    const refusal = await buffer(answer);
    socket.destroy();
    parse(refusal.toString());
  }
  return answer;
}

/** Yields each line of an answer. Leaving the loop ends the request. */
export async function* lines<T>(answer: IncomingMessage): AsyncGenerator<T, void> {
  let rest = "";
  for await (const chunk of answer.setEncoding("utf8") as AsyncIterable<string>) {
    const whole = (rest + chunk).split("\n");
    rest = whole.pop() ?? "";
    for (const line of whole) {
      yield parse(line) as T;
    }
  }
}
