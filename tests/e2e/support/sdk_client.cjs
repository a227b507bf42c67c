// Drives a server with the official MCP SDK client, and prints what each step gave.
// node sdk_client.cjs NODE_MODULES '{"command": [...] or "url" and "token", "steps": [[method, params], ...]}'
const load = require("node:module").createRequire(`${process.argv[2]}/`);
const sdk = (path) => load(`@modelcontextprotocol/sdk/${path}.js`);
const plan = JSON.parse(process.argv[3]);

function transport() {
  if (plan.command) {
    const [command, ...args] = plan.command;
    return new (sdk("client/stdio").StdioClientTransport)({ command, args, env: process.env });
  }
  const requestInit = { headers: { Authorization: `Bearer ${plan.token}` } };
  return new (sdk("client/streamableHttp").StreamableHTTPClientTransport)(new URL(plan.url), { requestInit });
}

async function main() {
  const client = new (sdk("client/index").Client)({ name: "test", version: "1" }, { capabilities: { sampling: {} } });
  client.setRequestHandler(sdk("types").CreateMessageRequestSchema, async () => ({
    model: "scripted",
    role: "assistant",
    content: { type: "text", text: "sampled" },
  }));
  await client.connect(transport());
  const outcomes = [];
  for (const [method, params] of plan.steps) {
    // With a handler, the client asks for progress notifications.
    const options = method === "callTool" ? [undefined, { onprogress() {} }] : [];
    outcomes.push(await client[method](params, ...options).catch((error) => ({ error: error.message })));
  }
  await client.close();
  console.log(JSON.stringify(outcomes));
}

main();
