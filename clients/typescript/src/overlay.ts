import type { IncomingMessage } from "node:http";
import { resolve } from "node:path";
import { Client, somePaths } from "./client.js";
import { serve, type Serving } from "./serve.js";
import { AgentfsError, isStream, lines, send, type Call } from "./transport.js";
import type { CommitOptions, Event, OpenOptions, Result } from "./types.js";

/** Starts the daemon if none runs, and returns the owner socket. */
async function start(workspace: string, name: string, options: OpenOptions): Promise<string> {
  const serving = await serve(workspace, name, options, []);
  await serving.close();
  return serving.ownerSocket;
}

/** Says whether a call failed for want of a daemon, and can be made again. */
function needsDaemon(error: unknown, call: Call): boolean {
  const code = error instanceof AgentfsError ? error.code : "";
  return code === "no_daemon" || (code === "stopping" && !isStream(call.body));
}

/** The owner's client. It starts the daemon whenever none runs, and the sandbox at the first `exec`. */
export class Overlay extends Client {
  #commands?: Promise<Serving>;

  private constructor(
    socket: string,
    readonly workspace: string,
    readonly name: string,
    private readonly options: OpenOptions,
  ) {
    super(socket);
  }

  /** Opens an overlay, and makes it on first use. */
  static async open(workspace = ".", name = "default", options: OpenOptions = {}): Promise<Overlay> {
    const folder = resolve(workspace);
    return new Overlay(await start(folder, name, options), folder, name, options);
  }

  protected override async send(call: Call): Promise<IncomingMessage> {
    if (/^\/v1\/(exec|commands|tools\/run_command)/.test(call.route)) {
      return this.#sendCommand(call, true);
    }
    try {
      return await send(this.socket, call);
    } catch (error) {
      if (!needsDaemon(error, call)) throw error;
      return send(await start(this.workspace, this.name, this.options), call);
    }
  }

  /** Commands go to a socket of their own, which holds the sandbox to the flags that were asked for. */
  async #sendCommand(call: Call, mayRetry: boolean): Promise<IncomingMessage> {
    const flags = ["--exec", ...(this.options.sandbox ?? [])];
    const starting = (this.#commands ??= serve(this.workspace, this.name, this.options, flags));
    let serving: Serving | undefined;
    try {
      serving = await starting;
      return await send(serving.agentSocket, call);
    } catch (error) {
      if (serving && !needsDaemon(error, call)) throw error;
      if (this.#commands === starting) await this.close();
      if (!serving || !mayRetry) throw error;
      return this.#sendCommand(call, false);
    }
  }

  /** Copies the overlay under a new name, and opens the copy. */
  async fork(name: string): Promise<Overlay> {
    await this.call("POST", "/v1/fork", { name });
    return Overlay.open(this.workspace, name, this.options);
  }

  /** Lands the changes in the workspace, or on a new git branch. */
  async commit({ paths, dryRun, ...rest }: CommitOptions = {}): Promise<Result> {
    return this.call("POST", "/v1/commit", { ...rest, paths: somePaths(paths), dry_run: dryRun });
  }

  /** Drops the changes, after a checkpoint. */
  async discard({ paths, ...rest }: { paths?: string[] } = {}): Promise<Result> {
    // The daemon refuses a misspelt option. Were that left out here, everything would be dropped.
    return this.call("POST", "/v1/discard", { ...rest, paths: somePaths(paths) });
  }

  /** Returns the log's events from now on, until you leave the loop or abort the signal. */
  async events({ signal }: { signal?: AbortSignal } = {}): Promise<AsyncGenerator<Event, void>> {
    const answer = await this.send({ method: "GET", route: "/v1/events", signal });
    return (async function* () {
      try {
        yield* lines<Event>(answer);
      } catch (error) {
        if (!signal?.aborted) throw error;
      }
    })();
  }

  /** Ends this client's commands. The changes stay, and the daemon exits once it is idle. */
  async close(): Promise<void> {
    const starting = this.#commands;
    this.#commands = undefined;
    const serving = await starting?.catch(() => undefined); // whoever started it has had the error
    await serving?.close();
  }
}
