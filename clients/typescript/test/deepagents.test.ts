import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import { AgentfsBackend } from "agentfs-client/deepagents";
import { createDeepAgent } from "deepagents";
import { Scratch } from "./scratch.js";

type Step = [tool: string, args: Record<string, unknown>, answer: RegExp];

/** Calls one tool a turn, and then says that it is done. */
class ScriptedModel extends BaseChatModel {
  private turn = 0;

  constructor(private readonly steps: Step[]) {
    super({});
  }

  _llmType(): string {
    return "scripted";
  }

  override bindTools(): this {
    return this;
  }

  _generate(): Promise<ChatResult> {
    const step = this.steps[this.turn++];
    const calls = step ? [{ id: `call${this.turn}`, name: step[0], args: step[1] }] : [];
    const message = new AIMessage({ content: step ? "" : "done", tool_calls: calls });
    return Promise.resolve({ generations: [{ text: "", message }] });
  }
}

await test("a deep agent fixes a test in the overlay", async (t) => {
  const scratch = new Scratch(t);
  const { workspace } = scratch;
  const script = Buffer.from("# Größe\ntest $((2 - 3)) = 5 && echo passed\n", "latin1");
  writeFileSync(`${workspace}/check.sh`, script);
  const overlay = await scratch.open("--blacklist", "private/");
  const file_path = `${workspace}/check.sh`;
  const steps: Step[] = [
    ["ls", { path: workspace }, /check\.sh/],
    ["glob", { pattern: "*.sh" }, /check\.sh/],
    ["execute", { command: "sh check.sh" }, /exit code 1/],
    ["read_file", { file_path }, /2 - 3/],
    ["write_file", { file_path, content: "# Gr\ufffd\ufffde\n" }, /not UTF-8/],
    ["edit_file", { file_path, old_string: "2 - 3", new_string: "2 + 3" }, /Success/],
    ["execute", { command: "sh check.sh" }, /passed/],
    ["write_file", { file_path: `${workspace}/docs/fix.md`, content: "a needle\n" }, /Success/],
    ["grep", { pattern: "needle" }, /fix\.md/],
    ["write_file", { file_path: `${workspace}/private/a`, content: "" }, /permission_denied/],
  ];
  const backend = new AgentfsBackend(overlay);
  const agent = createDeepAgent({ model: new ScriptedModel(steps), backend });
  const { messages } = await agent.invoke({ messages: [{ role: "user", content: "Fix it." }] });
  const answers = messages.filter((message) => ToolMessage.isInstance(message));
  steps.forEach(([, , answer], i) => assert.match(JSON.stringify(answers[i]?.content), answer));

  assert.equal((await overlay.read("check.sh")).toString("latin1"), script.toString("latin1").replace("-", "+"));
  assert.deepEqual(readdirSync(workspace), ["check.sh"]);
  assert.deepEqual(readFileSync(file_path), script);

  const outside = `${scratch.env.HOME}/notes/a`;
  assert.deepEqual(await backend.uploadFiles([[outside, script]]), [{ path: outside, error: null }]);
  const [found, missing] = await backend.downloadFiles([outside, "none"]);
  assert.deepEqual([found?.content, missing?.error], [script, "file_not_found"]);
  assert.deepEqual(readdirSync(scratch.env.HOME).includes("notes"), false);
  await overlay.close();
});
