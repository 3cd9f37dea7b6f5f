// A backend for LangChain's deepagents. Only this module needs that package.

import { dirname } from "node:path";
import {
  BaseSandbox,
  type EditResult,
  type ExecuteResponse,
  type FileDownloadResponse,
  type FileOperationError,
  type FileUploadResponse,
  type GlobResult,
  type GrepResult,
  type WriteResult,
} from "deepagents";
import type { Overlay } from "./overlay.js";
import { AgentfsError } from "./transport.js";
import type { ToolResult } from "./types.js";

const fileErrors: Record<string, FileOperationError> = {
  not_found: "file_not_found",
  denied: "permission_denied",
  is_a_directory: "is_directory",
  not_a_directory: "invalid_path",
  invalid: "invalid_path",
};

/** Rethrows what deepagents has no name for. */
function fileError(error: unknown): FileOperationError {
  const known = error instanceof AgentfsError ? fileErrors[error.code] : undefined;
  if (!known) throw error;
  return known;
}

function isOutside(error: unknown): boolean {
  return error instanceof AgentfsError && error.code === "outside";
}

function complaint({ error, hint }: ToolResult): { error: string } {
  return { error: [error, hint].filter(Boolean).join("\nhint: ") };
}

/** Runs an agent's commands in an overlay's sandbox, where the workspace has its real path. */
export class AgentfsBackend extends BaseSandbox {
  readonly id: string;

  constructor(
    readonly overlay: Overlay,
    private readonly options: { timeoutSeconds?: number } = {},
  ) {
    super();
    this.id = `agentfs:${overlay.workspace}:${overlay.name}`;
  }

  async execute(command: string): Promise<ExecuteResponse> {
    const { timeoutSeconds = 120 } = this.options;
    // One stream keeps the order in which the two were printed.
    const result = await this.overlay.exec("exec 2>&1\n" + command, { timeoutSeconds });
    const ending = result.timedOut ? `\n[the command was ended after ${timeoutSeconds} s]` : "";
    return { output: result.stdout + result.stderr + ending, exitCode: result.exitCode, truncated: result.truncated };
  }

  async uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
    const responses = [];
    for (const [path, content] of files) {
      responses.push({ path, error: await this.upload(path, content).then(() => null, fileError) });
    }
    return responses;
  }

  async downloadFiles(paths: string[]): Promise<FileDownloadResponse[]> {
    const responses = [];
    for (const path of paths) {
      try {
        responses.push({ path, content: await this.download(path), error: null });
      } catch (error) {
        responses.push({ path, content: null, error: fileError(error) });
      }
    }
    return responses;
  }

  // A path outside the workspace, such as one in /tmp, means the sandbox's own file.
  private async upload(path: string, content: Uint8Array): Promise<void> {
    try {
      await this.overlay.write(path, content);
    } catch (error) {
      if (!isOutside(error)) throw error;
      const script = 'mkdir -p -- "$1" && cat > "$2"';
      const result = await this.overlay.exec(["sh", "-c", script, "sh", dirname(path), path], { stdin: content });
      if (result.exitCode !== 0) throw new AgentfsError("denied", result.stderr);
    }
  }

  private async download(path: string): Promise<Uint8Array> {
    try {
      return await this.overlay.read(path);
    } catch (error) {
      if (!isOutside(error)) throw error;
      const pieces: Buffer[] = [];
      const result = await this.overlay.exec(["cat", "--", path], { onOutput: ({ stdout }) => pieces.push(stdout) });
      if (result.exitCode !== 0) throw new AgentfsError("not_found", `cannot read ${path}`);
      return Buffer.concat(pieces);
    }
  }

  /** The inherited edit would destroy the bytes of a file that is not UTF-8. */
  override async edit(path: string, oldString: string, newString: string, replaceAll = false): Promise<EditResult> {
    const edit = { file_path: path, old_string: oldString, new_string: newString };
    const result = await this.overlay.tool("update_file", { ...edit, replace_all: replaceAll, unique: !replaceAll });
    if (result.code === "outside" || oldString === "") {
      return super.edit(path, oldString, newString, replaceAll);
    }
    return result.success ? { path, filesUpdate: null, occurrences: result.replacements as number } : complaint(result);
  }

  /** So would writing back the U+FFFD that a read showed in their place. */
  override async write(path: string, content: string): Promise<WriteResult> {
    if (content.includes("\ufffd")) {
      const result = await this.overlay.tool("write_file", { file_path: path, content, dry_run: true });
      if (result.code === "invalid") return complaint(result);
    }
    return super.write(path, content);
  }

  // By default these two search "/", which here is the whole machine.
  override grep(pattern: string, path = "/", glob?: string | null, maxCount?: number | null): Promise<GrepResult> {
    return super.grep(pattern, path === "/" ? this.overlay.workspace : path, glob, maxCount);
  }

  override glob(pattern: string, path = "/"): Promise<GlobResult> {
    return super.glob(pattern, path === "/" ? this.overlay.workspace : path);
  }
}
