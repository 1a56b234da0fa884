/** The extension's half of `pi-codex doctor --live`: it gives the checks a route with the real transport behind it. */
import type { Api, Message, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { LOGIN_REMEDY } from "../../src/common/codex-login.ts";
import { writeAtomic } from "../../src/common/files.ts";
import { declareHosted, editDeclaration, SEARCH_TOOL, TOOL_SEARCH } from "../../src/hosted/declare.ts";
import { type LiveRoute, runLiveChecks, type Trial, type TrialResult } from "../../src/live-check/checks.ts";
import type { LiveReport } from "../../src/live-check/protocol.ts";
import { ConversationClient } from "../../src/transport/client.ts";
import type { Trace } from "../../src/transport/trace.ts";
import { fetchUsage } from "../../src/usage/backend.ts";
import type { Host } from "../host/host.ts";
import { codexLogin, codexModel } from "../host/login.ts";
import { mayReach } from "../host/offline.ts";
import { declareTools, ownToolNames } from "./declarations.ts";
import { exchange } from "./exchange.ts";
import { chooseDelivery, prepare, type RequestPlan } from "./prepare.ts";
import type { OutgoingRequest, Transport } from "./service.ts";
import type { SessionTransport } from "./session.ts";

/** Any other id may be a name that a company gave its own deployment. */
const PUBLIC_MODEL_ID = /^gpt-[\d.]+(-(astra|sol|terra|luna|codex|mini|nano|pro))*$/;
const PROMPT: Message = { role: "user", content: "Reply with only: ok", timestamp: 0 };

export async function writeLiveReport(
	path: string,
	host: Host,
	ctx: ExtensionContext,
	transport: SessionTransport,
	carries: Transport["carries"],
): Promise<void> {
	const report: LiveReport = { requests: 0, tokens: 0, checks: [] };
	const model = [ctx.model, codexModel(ctx)].find(
		(candidate) => candidate && ctx.modelRegistry.hasConfiguredAuth(candidate) && carries(candidate),
	);
	const cannotRun = (detail: string) => report.checks.push({ id: "turn", status: "fail", detail });
	if (!model) cannotRun(`Pi has no login for a model whose requests pi-codex sends. ${LOGIN_REMEDY}`);
	else if (!mayReach(model.baseUrl)) cannotRun("PI_OFFLINE is set, so nothing was sent. Unset it to go online.");
	else {
		report.model = PUBLIC_MODEL_ID.test(model.id) ? model.id : "custom";
		report.route = host.profileFor(model).family;
		const client = new ConversationClient();
		report.checks = await runLiveChecks(await createRoute({ host, ctx, transport, model, client, report })).finally(
			() => client.close(),
		);
	}
	writeAtomic(path, JSON.stringify(report));
}

interface RouteSetup {
	host: Host;
	ctx: ExtensionContext;
	transport: SessionTransport;
	model: Model<Api>;
	client: ConversationClient;
	/** Each answered request is added to its totals. */
	report: LiveReport;
}

async function createRoute({ host, ctx, transport, model, client, report }: RouteSetup): Promise<LiveRoute> {
	const { wire, compaction, family, tools: offered } = host.profileFor(model);
	const hostsSearch = offered.webSearch !== false && offered.webSearch.implementation === "hosted";
	let conversation: Message[] = [];

	async function planTrial({ tools = [], lite = false, continues, compacts }: Trial): Promise<RequestPlan> {
		const toolsAdded = declareTools(host, tools, transport.toolDefinitions());
		const opening: Message = { role: "system", content: "This is a connection test.", toolsAdded, timestamp: 0 };
		const messages = compacts ? conversation : continues ? [...conversation, PROMPT] : [opening, PROMPT];
		const plan = await transport.planOwnRequest(model, messages, compacts ? "compaction" : "turn");
		function onRequest(request: OutgoingRequest): void {
			const { body } = request;
			if (compacts) body.input = [...body.input, { type: "compaction_trigger" }];
			// Only structured mode declares `tool_search` in a session, and there it is left out once it is refused.
			if (tools.includes(TOOL_SEARCH) && !request.mayUse?.("tools")) editDeclaration(body, TOOL_SEARCH, () => []);
			// In a session, the hosted search is declared only once the model has asked for it.
			const missing =
				hostsSearch && tools.includes(SEARCH_TOOL) && !body.tools?.some(({ type }) => type === SEARCH_TOOL);
			if (missing && request.mayUse?.("tools")) declareHosted(body, SEARCH_TOOL, ["text"]);
		}
		return {
			...plan,
			profile: { ...plan.profile, fast: undefined },
			wire: { ...plan.wire, lite, parallelCalls: !lite },
			options: { ...plan.options, reasoning: "low", maxRetries: 1, timeoutMs: 60_000 },
			hooks: [...plan.hooks, { onRequest }],
		};
	}

	async function send(trial: Trial): Promise<TrialResult> {
		const plan = await planTrial(trial);
		const traces: Trace[] = [];
		const outcome = await exchange(plan, client, { host, forward() {}, trace: (entry) => void traces.push(entry) });
		if ("error" in outcome) throw outcome.error;
		const { message, output, usage } = outcome.report;
		conversation = [...plan.context.messages, message];
		report.requests++;
		report.tokens += usage.totalTokens;
		const sent = traces.findLast((entry) => entry.event === "request");
		const extraTools = [TOOL_SEARCH, ...(hostsSearch ? [SEARCH_TOOL] : [])];
		return {
			socket: sent?.transport === "websocket",
			delta: sent?.previous_response_id === true,
			refused: transport.paused(model),
			leftOut: transport.paused(model).includes("tools") ? extraTools : [],
			checkpoints: output.filter(({ type }) => type?.startsWith("compaction")).length,
			answeredByOtherModel: message.responseModel !== undefined,
		};
	}

	const plain = await planTrial({});
	const delivery = chooseDelivery(plain);
	const delta = delivery.transport === "websocket-cached";
	return {
		tools: ownToolNames(host),
		uses: {
			socket: delivery.transport !== "sse",
			delta,
			prewarm: delta && wire?.prewarm === true,
			// Codex models use Lite in Code Mode, whichever mode is set now.
			lite: wire?.lite === true || (family === "codex" && wire?.codexExtensions === true),
			compaction: compaction === "responses",
			usage: wire?.endpoint === "codex",
		},
		send,
		async prewarm() {
			const { sent } = await prepare({ ...plain, kind: "prewarm" });
			await client.prewarm(sent, delivery, { ...sent.body, input: sent.body.input.slice(0, -1) }, () => {});
		},
		readUsage: async () => void (await fetchUsage(await codexLogin(ctx, model))),
	};
}
