/** Web search and image generation: run by the provider (hosted) or by us through its endpoints (standalone). */
import type { ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { errorMessage, toolFailureText } from "../../src/common/errors.ts";
import {
	declareHosted,
	editDeclaration,
	type HostedName,
	IMAGE_TOOL,
	rejectsTool,
	SEARCH_TOOL,
} from "../../src/hosted/declare.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { Host } from "../host/host.ts";
import type { Sandbox } from "../sandbox/index.ts";
import type { Transport } from "../transport/index.ts";
import { keepActive, mayAddTools, registerDiscovery } from "./discovery.ts";
import { registerEntryRows, toolRenderers } from "./render.ts";
import { describeTool } from "./tools.ts";

const NAMES = [SEARCH_TOOL, IMAGE_TOOL] as const;

const contentTypesOf = ({ tools }: Profile) => (tools.webSearch ? tools.webSearch.contentTypes : []);
const implementationOf = ({ tools }: Profile, name: HostedName) =>
	name === SEARCH_TOOL ? tools.webSearch !== false && tools.webSearch.implementation : tools.imageGeneration;

export function registerHostedTools(
	host: Host,
	transport: Pick<Transport, "use" | "carries">,
	sandbox?: Pick<Sandbox, "imageFolder">,
): void {
	const { pi } = host;
	const imageFolder = () => sandbox?.imageFolder() ?? host.settings().tools.imageOutputDir;
	const offerDiscovery = registerDiscovery(host, transport);
	/** The tools that we have registered. `form` sums up the declaration, which is renewed when that changes. */
	const registered = new Map<HostedName, { mode: string; form: string }>();
	/** Tools that an endpoint has refused. They stay off there for this session, and nothing else takes their place. */
	const rejected = new Set<string>();
	/** The recording of the latest response in which the provider ran a tool. */
	let recording: Promise<void> | undefined;
	const rejectionKey = (name: HostedName, model: ExtensionContext["model"]) =>
		`${name} ${model?.provider} ${model?.baseUrl}`;
	const isHosted = (profile: Profile, name: HostedName) =>
		registered.has(name) && implementationOf(profile, name) === "hosted";

	function modeOf(name: HostedName, { model }: ExtensionContext) {
		const profile = host.profile();
		const { webSearchMode, imageGenerationMode, directImageApiFallback } = host.settings().tools;
		const how = implementationOf(profile, name);
		const fallsBack = name === IMAGE_TOOL && directImageApiFallback && profile.adapter === "full";
		const reachable = how === "hosted" ? model && transport.carries(model) : how || fallsBack;
		if (!reachable || rejected.has(rejectionKey(name, model))) return "off";
		return name === SEARCH_TOOL ? webSearchMode : imageGenerationMode;
	}

	function reject(name: HostedName, ctx: ExtensionContext, reason: string): void {
		rejected.add(rejectionKey(name, ctx.model));
		host.tell(`${ctx.model?.provider} refused ${name}, so it is off for this session: ${reason}`, "warning");
		sync(ctx);
	}

	const execute =
		(name: HostedName): ToolDefinition["execute"] =>
		async (_id, params, signal, _onUpdate, ctx) => {
			// A Code Mode script has called a hosted tool, which only the provider can run. The call turns it on instead.
			if (isHosted(host.profile(), name)) {
				keepActive(host, name, true);
				return {
					content: [{ type: "text", text: `${name} is now a built-in tool. Use it directly, not from a script.` }],
					details: { turnedOn: true },
				};
			}
			const { runImage, runSearch, ToolUnavailable } = await import("./run.ts");
			const run = { host, ctx, signal };
			return (name === SEARCH_TOOL ? runSearch(params, run) : runImage(params, imageFolder(), run)).catch((error) => {
				if (error instanceof ToolUnavailable) reject(name, ctx, error.message);
				const content = [{ type: "text" as const, text: toolFailureText(name, error) }];
				return { content, details: { error: errorMessage(error) }, isError: true };
			});
		};

	/** Registers late and only under a free name, because other extensions have a `web_search` too. */
	function syncTool(name: HostedName, ctx: ExtensionContext): void {
		const mode = modeOf(name, ctx);
		const hosted = implementationOf(host.profile(), name) === "hosted";
		const contentTypes = contentTypesOf(host.profile());
		const form = [mode, hosted, contentTypes].join();
		const before = registered.get(name);
		if (!before && (mode === "off" || pi.getAllTools().some((tool) => tool.name === name))) return;
		if (before?.form !== form) {
			registered.set(name, { mode, form });
			pi.registerTool({
				name,
				label: name,
				...describeTool(name, hosted, contentTypes),
				...toolRenderers(name, host.settings),
				exposure: ({ off: "hidden", deferred: "deferred", declared: "direct" } as const)[mode],
				defaultActive: false,
				execute: execute(name),
			});
		}
		if (mode !== "deferred" || before?.mode === "declared") keepActive(host, name, mode === "declared");
	}

	function sync(ctx: ExtensionContext): void {
		for (const name of NAMES) syncTool(name, ctx);
		const deferred = NAMES.filter((name) => registered.get(name)?.mode === "deferred");
		offerDiscovery(ctx, host.profile().mode === "normal" ? deferred : []);
	}

	transport.use({
		onRequest(request) {
			const { body, kind, model, profile } = request;
			for (const name of NAMES) {
				if (kind === "other" || !isHosted(profile, name) || !editDeclaration(body, name, () => [])) continue;
				if (!rejected.has(rejectionKey(name, model)) && pi.getActiveTools().includes(name) && mayAddTools(request))
					declareHosted(body, name, contentTypesOf(profile));
			}
		},
		onResponse({ output }, { kind }) {
			const ctx = host.context();
			const ranHostedTool = output.some(({ type }) => NAMES.some((name) => type === `${name}_call`));
			if (kind !== "turn" || !ctx || !ranHostedTool) return;
			const { cwd } = ctx;
			recording = import("./record.ts")
				.then(({ recordHostedCalls }) => recordHostedCalls(host, output, cwd, imageFolder))
				.catch((error) => host.warnOnce(errorMessage(error)));
		},
		onFailure({ status, message }, { body }) {
			const ctx = host.context();
			const refused = NAMES.find(
				(name) => body.tools?.some(({ type }) => type === name) && rejectsTool(name, status, message),
			);
			if (refused && ctx) reject(refused, ctx, message);
			return Boolean(refused && ctx);
		},
	});

	// Pi waits for this before it stores the reply, so an image is on disk before the run can end.
	pi.on("message_end", () => recording);
	host.addGuidance((profile) =>
		isHosted(profile, IMAGE_TOOL) ? [`Your latest generated image is ${imageFolder()}/latest.png`] : [],
	);
	registerEntryRows(host);
	host.onChange(sync);
	// Pi restores the tools that the destination had, which may belong to another model.
	pi.on("session_tree", (_event, ctx) => sync(ctx));
}
