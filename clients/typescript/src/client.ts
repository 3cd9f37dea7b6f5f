import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { buffer, json } from "node:stream/consumers";
import { AgentfsError, lines, send, type Body, type Call } from "./transport.js";
import type { Checkpoint, Diff, ExecOptions, ExecResult, Note, Status, Tool, ToolResult } from "./types.js";

interface ExecLine {
  stdout: string;
  stderr: string;
  stdout_base64?: string;
  stderr_base64?: string;
  exit_code?: number;
  timed_out: boolean;
  truncated: boolean;
}

function raw(text: string, exact?: string): Buffer {
  return exact ? Buffer.from(exact, "base64") : Buffer.from(text);
}

function fileRoute(path: string): string {
  return "/v1/files/" + encodeURIComponent(path);
}

/** Refuses an empty list, which would mean everything to the daemon. */
export function somePaths(paths?: string[]): string[] | undefined {
  if (paths?.length === 0) {
    throw new AgentfsError("invalid", "paths is empty", "leave it out to mean everything");
  }
  return paths;
}

/** A client of an agent socket, such as $AGENTFS_SOCKET or what `agentfs serve` prints. */
export class Client {
  constructor(readonly socket: string) {}

  protected send(call: Call): Promise<IncomingMessage> {
    return send(this.socket, call);
  }

  /** Calls any route that answers with one JSON object. */
  async call<T = unknown>(method: string, route: string, body?: object): Promise<T> {
    return (await json(await this.send({ method, route, body: JSON.stringify(body) }))) as T;
  }

  /** Describes the tools, with the JSON Schemas that a model needs. */
  async tools(): Promise<Tool[]> {
    return (await this.call<{ tools: Tool[] }>("GET", "/v1/tools")).tools;
  }

  /** Calls a tool. Its failure is a result too, with `success` false, to be shown to the model. */
  tool(name: string, args: object = {}): Promise<ToolResult> {
    return this.call("POST", "/v1/tools/" + encodeURIComponent(name), args);
  }

  /** Returns a file's bytes. */
  async read(path: string): Promise<Buffer> {
    return buffer(await this.readStream(path));
  }

  /** Returns a file's bytes as a stream. */
  readStream(path: string): Promise<Readable> {
    return this.send({ method: "GET", route: fileRoute(path) });
  }

  /** Makes or replaces a file, whole or not at all. The content may be a stream. */
  async write(path: string, content: Body, { mode }: { mode?: number } = {}): Promise<void> {
    const query = mode === undefined ? "" : "?mode=" + mode.toString(8).padStart(3, "0");
    await buffer(await this.send({ method: "PUT", route: fileRoute(path) + query, body: content }));
  }

  /** Runs a shell command, or a list of words, in the sandbox. */
  async exec(command: string | string[], options: ExecOptions = {}): Promise<ExecResult> {
    const { cwd, env, stdin = "", timeoutSeconds, onOutput, signal } = options;
    const body = JSON.stringify({
      [typeof command === "string" ? "command" : "argv"]: command,
      cwd,
      env,
      stdin_base64: Buffer.from(stdin).toString("base64"),
      timeout_seconds: timeoutSeconds,
    });
    const answer = await this.send({ method: "POST", route: onOutput ? "/v1/exec?stream" : "/v1/exec", body, signal });
    for await (const line of lines<ExecLine>(answer)) {
      const output = { stdout: raw(line.stdout, line.stdout_base64), stderr: raw(line.stderr, line.stderr_base64) };
      if (output.stdout.length + output.stderr.length > 0) {
        await onOutput?.(output);
      }
      if (line.exit_code !== undefined) {
        const { stdout, stderr, truncated } = line;
        return { exitCode: line.exit_code, stdout, stderr, raw: output, timedOut: line.timed_out, truncated };
      }
    }
    throw new AgentfsError("failed", "the daemon stopped before the command had ended");
  }

  /** Lists the changes. */
  status(): Promise<Status> {
    return this.call("GET", "/v1/status");
  }

  /** Returns the changes, or those since a checkpoint, as a patch that `git apply` takes. */
  async diff({ paths, since = "" }: { paths?: string[]; since?: string | number } = {}): Promise<Diff> {
    const query = new URLSearchParams({ stream: "", binary: "", since: String(since) });
    somePaths(paths)?.forEach((path) => query.append("path", path));
    const whole = await buffer(await this.send({ method: "GET", route: "/v1/diff?" + query.toString() }));
    const start = whole.indexOf("\n") + 1;
    const { revision, files, omitted } = JSON.parse(whole.toString("utf8", 0, start)) as {
      revision: string;
      files: { path: string }[];
      omitted: Note[];
    };
    return { patch: whole.subarray(start), revision, files: files.map((file) => file.path), omitted };
  }

  /** Saves the overlay's state. */
  checkpoint(label = ""): Promise<Checkpoint> {
    return this.call("POST", "/v1/checkpoints", { label });
  }

  /** Lists the saved states, oldest first. */
  async checkpoints(): Promise<Checkpoint[]> {
    return (await this.call<{ checkpoints: Checkpoint[] }>("GET", "/v1/checkpoints")).checkpoints;
  }

  /** Goes back to a checkpoint, by label or id. Returns a checkpoint of the state before. */
  async restore(checkpoint: string | number): Promise<Checkpoint> {
    return (await this.call<{ saved: Checkpoint }>("POST", "/v1/restore", { checkpoint: String(checkpoint) })).saved;
  }
}
