import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { TestContext } from "node:test";
import { Overlay } from "agentfs-client";

/** A workspace with a home and a state folder of its own, for the agentfs on PATH. */
export class Scratch {
  private readonly top = mkdtempSync("/var/tmp/agentfs-ts-");
  readonly workspace = `${this.top}/ws`;
  readonly env = { PATH: process.env.PATH, HOME: `${this.top}/home`, AGENTFS_STATE_DIR: `${this.top}/state` };

  constructor(t: TestContext) {
    mkdirSync(this.workspace);
    mkdirSync(this.env.HOME);
    writeFileSync(`${this.env.HOME}/.gitconfig`, "[user]\nname = Test\nemail = test@example.invalid\n");
    t.after(() => {
      for (const name of ["default", "other", "fix-total"]) {
        this.run("agentfs", "-n", name, "stop", "--force");
      }
      rmSync(this.top, { recursive: true });
    });
  }

  run(program: string, ...args: string[]): string {
    return execFileSync(program, args, { cwd: this.workspace, env: this.env, encoding: "utf8", timeout: 120_000 });
  }

  open(...flags: string[]): Promise<Overlay> {
    return Overlay.open(this.workspace, "default", { env: this.env, flags, sandbox: ["--net", "none"] });
  }
}
