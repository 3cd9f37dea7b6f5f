import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { Readable } from "node:stream";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Client, Overlay } from "agentfs-client";
import { Scratch } from "./scratch.js";

await test("tools and files", async (t) => {
  const scratch = new Scratch(t);
  const overlay = await scratch.open("--blacklist", "private/");
  assert.ok((await overlay.tools()).some((tool) => tool.name === "grep"));
  assert.equal((await overlay.tool("read_file", { file_path: "none" })).code, "not_found");
  const name = "d/a b?#%é";
  const content = randomBytes(20_000_000);
  await overlay.write(name, Readable.from([content.subarray(0, 5), content.subarray(5)]), { mode: 0o755 });
  assert.ok(content.equals(await overlay.read(name)));
  assert.equal((await overlay.tool("file_info", { path: name })).mode, "0755");
  await overlay.write("empty", "");
  await assert.rejects(overlay.read("none"), { code: "not_found" });
  await assert.rejects(overlay.write("private/a", "text"), { code: "denied" });
  await assert.rejects(overlay.write("a", content, { mode: 0o4755 }), { code: "invalid" });
  assert.deepEqual(readdirSync(scratch.workspace), []);
});

await test("history", async (t) => {
  const scratch = new Scratch(t);
  const overlay = await scratch.open();
  await overlay.write("a", Buffer.from("café\n", "latin1"));
  const saved = await overlay.checkpoint("one");
  await overlay.write("b", "two\n");
  assert.match((await overlay.diff()).patch.toString("latin1"), /\+café\n/);
  assert.deepEqual((await overlay.diff({ since: "one" })).files, ["b"]);
  const fork = await overlay.fork("other");
  await overlay.restore(saved.id);
  assert.ok((await overlay.checkpoints()).some(({ label }) => label === "one"));
  assert.equal((await fork.status()).changes.length, 2);
  await assert.rejects(overlay.commit({ paths: [] }), { code: "invalid" });
  await overlay.commit();
  assert.deepEqual(readdirSync(scratch.workspace), ["a"]);
  writeFileSync(`${scratch.workspace}/b`, "mine\n");
  await assert.rejects(fork.commit(), { code: "conflict" });
  await assert.rejects(fork.discard({ path: ["b"] } as object), { code: "invalid" });
  assert.equal((await fork.discard({ paths: ["b"] })).changes[0]?.path, "b");
});

await test("exec, before and after a stop", async (t) => {
  const scratch = new Scratch(t);
  const overlay = await scratch.open();
  const result = await overlay.exec('cat; echo "$A" >&2; exit 3', { stdin: Buffer.of(255), env: { A: "é" } });
  assert.deepEqual([result.exitCode, result.raw.stdout, result.stderr], [3, Buffer.of(255), "é\n"]);
  assert.ok((await overlay.exec(["sleep", "60"], { timeoutSeconds: 0.1 })).timedOut);
  await assert.rejects(overlay.exec("sleep 60", { signal: AbortSignal.timeout(100) }), { name: "AbortError" });
  const seen: string[] = [];
  await overlay.exec("echo 1; until [ -e go ]; do sleep 0.01; done; echo 2", {
    timeoutSeconds: 30,
    onOutput: ({ stdout }) => overlay.write("go", String(seen.push(stdout.toString()))),
  });
  assert.deepEqual(seen, ["1\n", "2\n"]);
  scratch.run("agentfs", "stop", "--force");
  assert.equal((await overlay.read("go")).toString(), "2");
  assert.equal((await overlay.exec("cat go")).stdout, "2");
  await overlay.close();
  assert.deepEqual(readdirSync(scratch.workspace), []);
});

await test("events", async (t) => {
  const overlay = await new Scratch(t).open();
  const ending = new AbortController();
  const events = await overlay.events({ signal: ending.signal });
  await overlay.tool("write_file", { file_path: "a", content: "" });
  const paths = [];
  for await (const event of events) {
    if (event.kind === "tool") {
      paths.push(event.path);
      ending.abort();
    }
  }
  assert.deepEqual(paths, ["a"]);
});

await test("refusals", async (t) => {
  const scratch = new Scratch(t);
  const { workspace, env } = scratch;
  await assert.rejects(Overlay.open(workspace, "a", { env, binary: `${workspace}/none` }), { code: "no_daemon" });
  await assert.rejects(Overlay.open(workspace, "no/name", { env }), { code: "invalid" });
  const info = await (await scratch.open()).call<{ agent_socket: string }>("GET", "/v1/info");
  const agent = new Client(info.agent_socket);
  await agent.write("a", "text");
  await assert.rejects(agent.call("POST", "/v1/commit"), { code: "denied" });
});

await test("the example", (t) => {
  const scratch = new Scratch(t);
  scratch.run(process.execPath, fileURLToPath(new URL("../examples/fix-test.js", import.meta.url)), ".");
  assert.match(scratch.run("git", "show", "fix-total:cart.mjs"), /a \+ b/);
  assert.equal(scratch.run("git", "status", "--porcelain"), "");
});
