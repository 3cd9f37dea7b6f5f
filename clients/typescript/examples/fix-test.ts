// Fixes a failing test in an overlay, and hands the fix over as a branch.
// Run it with an empty folder, in which it makes a small repository: node build/examples/fix-test.js DIR

import { execSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { Overlay } from "agentfs-client";

const folder = process.argv[2];
if (folder === undefined || readdirSync(folder).length > 0) {
  throw new Error("name an empty folder");
}
writeFileSync(`${folder}/cart.mjs`, "export const total = (prices) => prices.reduce((a, b) => a - b, 0);\n");
writeFileSync(
  `${folder}/cart.test.mjs`,
  'import assert from "node:assert";\nimport { total } from "./cart.mjs";\n\nassert.equal(total([2, 3]), 5);\n',
);
execSync("git init -qb main && git add . && git commit -qm Start", { cwd: folder });

const overlay = await Overlay.open(folder, "fix-total", { sandbox: ["--net", "none"] });
try {
  console.log((await overlay.exec("node --test")).stdout);

  // A model would choose this call, from overlay.tools() and the failure above.
  await overlay.tool("update_file", { file_path: "cart.mjs", old_string: "a - b", new_string: "a + b" });

  const again = await overlay.exec("node --test", { onOutput: ({ stdout }) => process.stdout.write(stdout) });
  if (again.exitCode !== 0) {
    throw new Error("the test still fails");
  }
  const diff = await overlay.diff();
  console.log(diff.patch.toString());
  await overlay.commit({ branch: "fix-total", message: "Add the prices up", expect: diff.revision });
  console.log("The fix is on the branch fix-total.");
} finally {
  await overlay.close();
}
