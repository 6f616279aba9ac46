// Drives `kapell mcp` with the protocol's own TypeScript SDK. Its argument is the SDK's folder.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { AjvJsonSchemaValidator } = require("@modelcontextprotocol/sdk/validation/ajv");

async function connect(env = {}) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: "kapell", args: ["mcp"], env: { ...process.env, ...env } }));
  const { tools } = await client.listTools();
  const call = async (name, args = {}, options = undefined) => {
    // Whatever the server accepts, the schema that it publishes must accept too.
    const schema = { ...tools.find((tool) => tool.name === name).inputSchema };
    delete schema.$schema;
    const checked = new AjvJsonSchemaValidator().getValidator(schema)(args);
    assert.ok(checked.valid, checked.errorMessage);
    const result = await client.callTool({ name, arguments: args }, undefined, options);
    assert.equal(result.isError, false, JSON.stringify(result));
    assert.equal(result.content.length, 1);
    return JSON.parse(result.content[0].text);
  };
  return { client, tools, call };
}

const first = await connect();
assert.equal(first.client.getServerVersion().name, "kapell");
assert.deepEqual((await first.call("list_repos")).map((repo) => repo.name), ["api", "web"]);
await first.call("update_repo_context", { name: "web", patch: { owns: ["zeppelin"] } });
const entry = await first.call("get_repo_context", { name: "web" });
await first.call("register_agent", { entry: { ...entry, owns: ["airship"] } });
assert.equal((await first.call("find_owning_repos", { keywords: ["airship"] }))[0].name, "web");
assert.equal((await first.call("route", { text: "loyalty balance" })).candidates[0].repo, "api");
assert.equal((await first.call("map")).edges[0].from, "web");
assert.equal((await first.call("impact", { subject: "GET /members/7" })).contracts[0].consumers[0].repo, "web");
const { run } = await first.call("start_run", { job: "run", name: "slow.yaml", options: { timeout: "10m", jobs: 2 } });

// A call that waits holds no other up, and can be given up.
const patience = new AbortController();
const waiting = first.call("follow_run", { run, wait_seconds: 600 }, { signal: patience.signal });
assert.equal((await first.call("list_runs")).runs[0].run, run);
patience.abort();
await assert.rejects(waiting);
await first.client.close();

const reader = await connect({ REPO_ORCH_READONLY: "1" });
assert.ok(reader.tools.every((tool) => tool.annotations.readOnlyHint));
assert.equal((await reader.client.callTool({ name: "cancel_run", arguments: { run } })).isError, true);
assert.equal((await reader.call("follow_run", { run, wait_seconds: 0 })).status, "running");
const followed = reader.call("follow_run", { run });

const second = await connect();
assert.ok(!second.tools.some((tool) => /approve|reject|answer|apply/.test(tool.name)));
assert.equal((await second.call("cancel_run", { run })).status, "cancelled");
assert.equal((await followed).status, "cancelled");
assert.equal((await second.call("resume_run", { run })).status, "running");
await second.call("cancel_run", { run });
await Promise.all([reader.client.close(), second.client.close()]);
console.log("finished");
