// Starting the daemon, which is the business of the agentfs binary.

import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { AgentfsError, parse } from "./transport.js";
import type { OpenOptions } from "./types.js";

/** A running `agentfs serve`. It ends with its stdin, and so at the latest with this process. */
export interface Serving {
  agentSocket: string;
  ownerSocket: string;
  close(): Promise<void>;
}

export async function serve(workspace: string, name: string, options: OpenOptions, flags: string[]): Promise<Serving> {
  const { binary = "agentfs", env } = options;
  const args = ["-C", workspace, "-n", name, ...(options.flags ?? []), "serve", "--json", "--until-eof", ...flags];
  const child = spawn(binary, args, { env, detached: true });
  await once(child, "spawn").catch((cause: Error) => {
    const hint = "install agentfs and put it on PATH, or give its path as binary";
    throw new AgentfsError("no_daemon", `cannot run ${binary}: ${cause.message}`, hint);
  });
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (complaint += text));
  const ended = once(child, "close");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), ended.then(() => [])]) as string[];
  if (line === undefined) {
    throw new AgentfsError("failed", complaint.trim());
  }
  const answer = parse(line) as { agent_socket: string; socket: string; warnings?: string[] };
  answer.warnings?.forEach((warning) => process.emitWarning(warning, "AgentfsWarning"));

  // A program that forgets to close can still exit.
  const handles = [child, child.stdin as Socket, child.stdout as Socket, child.stderr as Socket];
  handles.forEach((handle) => handle.unref());
  return {
    agentSocket: answer.agent_socket,
    ownerSocket: answer.socket,
    async close() {
      handles.forEach((handle) => handle.ref());
      child.stdin.destroy();
      await ended;
    },
  };
}
