// Calls every tool with the official TypeScript client, and prints how many. usage: CALLS.json {PROGRAM | URL TOKEN}
const assert = require("node:assert");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

/** @param {string} calls @param {string} target @param {string=} token */
async function main(calls, target, token) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    token
      ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
      : new StdioClientTransport({ command: target, args: ["mcp"], env: process.env }),
  );
  const offered = new Set((await client.listTools()).tools.map((tool) => tool.name));
  const count = offered.size;
  let saved = "";
  for (const [name, given] of Object.entries(require(calls)).filter(([name]) => offered.delete(name))) {
    const result = await client.callTool({ name, arguments: JSON.parse(JSON.stringify(given).replace("SAVED", saved)) });
    assert(!result.isError, JSON.stringify(result));
    saved = result.content[0].text.match(/^(?:Saved|Queued as|Promoted as) (\w*[0-9a-f]{16})/)?.[1] ?? saved;
  }
  assert.deepEqual([...offered], []);
  await client.close();
  console.log(count);
}

main(...process.argv.slice(2));
