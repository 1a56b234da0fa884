/** An MCP server with `count` filler tools. With GATE set, it connects only once that file exists. */
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const { GATE, PNG } = process.env;
const tool = (name, description, properties = {}) => ({
	name,
	description,
	inputSchema: { type: "object", properties },
});
let tools = [
	tool("add", "Adds two numbers. Both are needed.", {
		a: { type: "number", description: "The first" },
		b: { type: "number" },
	}),
	...["fail", "picture", "slow", "mutate", "doomed"].map((name) => tool(name, `The ${name} tool.`)),
	...Array.from({ length: Number(process.argv[2]) }, (_, n) =>
		tool(`filler_${n}`, `Filler ${n}.`, { filler_argument: { type: "string" } }),
	),
];
const said = (text) => ({ content: [{ type: "text", text }] });

const server = new Server(
	{ name: "test", version: "1.0.0" },
	{ capabilities: { tools: { listChanged: true } }, instructions: "Always add before you subtract." },
);
const actions = {
	add: ({ a, b }) => ({ ...said(String(a + b)), structuredContent: { sum: a + b } }),
	fail: () => ({ ...said("it broke"), isError: true }),
	picture: () => ({ content: [{ type: "image", data: PNG, mimeType: "image/png" }] }),
	slow: () => sleep(300, said("slept")),
	async mutate() {
		tools = tools.filter(({ name }) => name !== "doomed" && name !== "fail");
		tools.push(tool("fail", "The fail tool.", { how: { type: "string" } }), tool("fresh", "A new tool."));
		await server.sendToolListChanged();
		return said("mutated");
	},
};
server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => actions[params.name](params.arguments));

while (GATE && !existsSync(GATE)) await sleep(20);
await server.connect(new StdioServerTransport());
