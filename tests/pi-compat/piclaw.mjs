/**
 * Embeds the Pi in `EMBEDDED_PI` the way that Piclaw does, and serves it over RPC. Like Piclaw, it sets the active tools
 * after the add-ons have started, and lets the model switch on others with `activate_tools`.
 */
import { parseArgs } from "node:util";

const sdk = await import(`${process.env.EMBEDDED_PI}/dist/index.js`);
const { values } = parseArgs({
	options: {
		model: { type: "string" },
		mode: { type: "string" },
		extension: { type: "string", short: "e", multiple: true },
		active: { type: "string", default: "read,bash,edit,write,activate_tools" },
	},
});

function hostTools(pi) {
	pi.on("session_start", () => values.active && pi.setActiveTools(values.active.split(",")));
	pi.registerCommand("again", { handler: (_words, ctx) => ctx.reload() });
	pi.registerCommand("old-card", {
		handler: async () =>
			pi.sendMessage({ customType: "codex-web-search-activity", content: "OLD CARD", display: true }),
	});
	pi.registerTool({
		name: "activate_tools",
		label: "activate_tools",
		description: "Switches tools on.",
		parameters: { type: "object", properties: { names: { type: "array", items: { type: "string" } } } },
		async execute(_id, { names }) {
			pi.setActiveTools([...pi.getActiveTools(), ...names]);
			return { content: [{ type: "text", text: "activated" }] };
		},
	});
}

async function createRuntime({ cwd, agentDir, sessionManager, sessionStartEvent }) {
	const resourceLoaderOptions = {
		additionalExtensionPaths: values.extension,
		extensionFactories: [hostTools],
		appendSystemPromptOverride: (base) => [...base, "The host's own instructions."],
	};
	const services = await sdk.createAgentSessionServices({ cwd, agentDir, resourceLoaderOptions });
	for (const { error } of services.resourceLoader.getExtensions().errors) console.error(error);
	const model = services.modelRuntime.getModel(...values.model.split("/"));
	const created = await sdk.createAgentSessionFromServices({ services, sessionManager, sessionStartEvent, model });
	return { ...created, services, diagnostics: [] };
}

const place = { cwd: process.cwd(), agentDir: sdk.getAgentDir(), sessionManager: sdk.SessionManager.inMemory() };
await sdk.runRpcMode(await sdk.createAgentSessionRuntime(createRuntime, place));
