// The daemon's answers may have further fields, which the OpenAPI document lists.

export interface Tool {
  name: string;
  description: string;
  input_schema: Record<string, unknown>;
  read_only: boolean;
}

/** What a tool gave. A failure has `code`, `error` and often `hint`. */
export interface ToolResult {
  success: boolean;
  code?: string;
  error?: string;
  hint?: string;
  note?: string;
  [field: string]: unknown;
}

export interface Change {
  path: string;
  kind: "added" | "modified" | "deleted" | "renamed";
  from?: string;
  type: "file" | "dir" | "symlink" | "other";
  ignored: boolean;
  sensitive: boolean;
  conflict: boolean;
}

export interface Status {
  workspace: string;
  overlay: string;
  revision: string;
  changes: Change[];
}

export interface Note {
  path: string;
  why: string;
}

export interface Checkpoint {
  id: number;
  label: string;
  automatic: boolean;
  time: string;
}

export interface Result {
  changes: Change[];
  held: Change[];
  notes?: string[];
}

export interface Event {
  time: string;
  kind: string;
  op?: string;
  path?: string;
  detail?: string;
  exit_code?: number;
}

export interface Diff {
  patch: Buffer;
  revision: string;
  files: string[];
  omitted: Note[];
}

/** What a command prints, or a piece of that. */
export interface Output {
  stdout: Buffer;
  stderr: Buffer;
}

export interface ExecOptions {
  cwd?: string;
  env?: Record<string, string>;
  stdin?: string | Uint8Array;
  timeoutSeconds?: number;
  /** Gets all the output as it comes, and the result then has none. If it throws, the command is ended. */
  onOutput?: (output: Output) => unknown;
  /** Ends the command. */
  signal?: AbortSignal;
}

/** How a command ended. `stdout` and `stderr` show bytes that are not UTF-8 as U+FFFD, and `raw` has them. */
export interface ExecResult {
  exitCode: number;
  stdout: string;
  stderr: string;
  raw: Output;
  timedOut: boolean;
  truncated: boolean;
}

export interface CommitOptions {
  paths?: string[];
  /** Makes this git branch, and leaves the workspace's files alone. */
  branch?: string;
  message?: string;
  /** The revision that was reviewed. */
  expect?: string;
  prefer?: "overlay" | "workspace";
  dryRun?: boolean;
}

export interface OpenOptions {
  /** Flags of every command, such as ["--blacklist", "data/"]. */
  flags?: string[];
  /** Flags of `agentfs run`, such as ["--net", "none"]. */
  sandbox?: string[];
  binary?: string;
  /** Takes the place of this process's environment. */
  env?: NodeJS.ProcessEnv;
}
