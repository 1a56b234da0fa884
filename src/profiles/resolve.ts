/** The one pure function from a model and the settings to the active profile. */
import type { Settings } from "../config/schema.ts";
import { bundledSpec, CODEX_DEFAULT } from "./bundled.ts";
import type { Profile, Wire } from "./profile.ts";
import { mergeSpecs, type ProfileSpec } from "./spec.ts";
import { lineage, type ProfileTable } from "./table.ts";

/** The parts of a Pi catalog entry that decide a profile. */
export interface ModelFacts {
	provider: string;
	id: string;
	api: string;
	baseUrl: string;
	input: readonly string[];
	compat?: object;
}

export const CODEX_API = "openai-codex-responses";
const RESPONSES_APIS = [CODEX_API, "openai-responses", "azure-openai-responses"];

export function inactiveProfile(reason: string): Profile {
	return {
		adapter: "off",
		reason,
		sources: [],
		family: "other",
		mode: "normal",
		responses: false,
		tools: {
			applyPatch: false,
			viewImage: false,
			originalImageDetail: false,
			webSearch: false,
			imageGeneration: false,
			changeReasoning: false,
		},
		compaction: "pi",
		prefersNativeCompaction: false,
	};
}

export function resolveProfile(model: ModelFacts | undefined, settings: Settings, table: ProfileTable): Profile {
	if (!model) return inactiveProfile("No model is selected.");
	const route = describeRoute(model, settings, table);
	const { adapter, reason } = chooseAdapter(route, settings);
	const { spec, family, sources } = route;
	const base = { ...inactiveProfile(reason), adapter, family, sources };
	if (adapter === "off") return base;

	const supports = (feature: string) => Reflect.get(model.compat ?? {}, feature) === true;
	const patchForm =
		spec.tools?.applyPatch !== "function" && supports("supportsOpenAIGrammarTools") ? "custom" : "function";
	const sight = model.input.includes("image") ? "image" : settings.tools.viewImageFallback && "describe";
	base.tools.originalImageDetail = sight === "image" && (family === "codex" || family === "openai");
	if (adapter === "extras") {
		const { applyPatchOnly, viewImageOnly } = settings.tools;
		return {
			...base,
			tools: { ...base.tools, applyPatch: applyPatchOnly && patchForm, viewImage: viewImageOnly && sight },
		};
	}

	const wire = chooseWire(model, route, settings);
	const allowed = allowlistFor(model, table);
	/** Hosted tools ride in our requests, and Lite has none. */
	const usable = (kind: "webSearch" | "imageGeneration", how: "hosted" | "standalone" | false | undefined) =>
		!!how &&
		settings.tools[`${kind}Mode`] !== "off" &&
		allowed(kind, how) &&
		(how === "standalone" || wire?.lite === false) &&
		how;
	const { webSearch, imageGeneration, applyPatch, viewImage } = spec.tools ?? {};
	const { implementation = "hosted", contentTypes = ["text", "image"] } = webSearch || {};
	const search = usable("webSearch", webSearch && implementation);
	const native = spec.compaction ?? (route.listed ? "responses" : "pi");
	const compaction = wire && settings.openai.codexRequestExtensions && allowed("compaction", native) ? native : "pi";

	return {
		...base,
		mode: settings.executionMode,
		responses: RESPONSES_APIS.includes(model.api),
		tools: {
			...base.tools,
			applyPatch: applyPatch !== false && patchForm,
			viewImage: viewImage !== false && sight,
			webSearch: search && {
				implementation: search,
				contentTypes,
			},
			imageGeneration: usable("imageGeneration", imageGeneration),
			changeReasoning:
				settings.tools.autoReasoning &&
				family === "codex" &&
				(supports("supportsMidConvoEffort") || gptVersion(model) >= 600),
		},
		wire,
		fast:
			wire && spec.fast
				? { serviceTier: spec.fast.serviceTier ?? "priority", costMultiplier: spec.fast.costMultiplier ?? 1 }
				: undefined,
		compaction,
		prefersNativeCompaction: compaction !== "pi" && route.userChoseCompaction && table.methodUnset,
	};
}

interface Route {
	family: Profile["family"];
	/** Why the default scope covers the model, or leaves it out. */
	reason: string;
	listed: boolean;
	spec: ProfileSpec;
	sources: string[];
	userChoseCompaction: boolean;
}

/** `gpt-5.6-sol` is 506. A model without a number, such as `gpt-reserve`, is NaN. */
function gptVersion({ id }: ModelFacts): number {
	const [, major, minor] = /gpt-(\d+)(?:\.(\d+))?/i.exec(id) ?? [];
	return Number(major) * 100 + Number(minor ?? 0);
}

function describeRoute(model: ModelFacts, settings: Settings, table: ProfileTable): Route {
	const provider = model.provider.toLowerCase();
	const id = `${provider}/${model.id.toLowerCase()}`;
	const { ids, broken } = lineage(id, table);
	const own = broken ? undefined : table.users.get(id);
	const parents = own ? ids.slice(1) : [];

	const onCodex = model.api === CODEX_API;
	const older = onCodex && gptVersion(model) < 506 && bundledSpec(`openai-codex/${model.id.toLowerCase()}`);
	const bundled = onCodex ? older || CODEX_DEFAULT : bundledSpec(id);
	const inherited = parents.toReversed().flatMap((parent) => [bundledSpec(parent), table.users.get(parent)]);
	const spec = mergeSpecs(bundled, ...inherited, own, (bundled ?? own) && table.overrides);
	const userLayers = [own, ...parents.map((parent) => table.users.get(parent)), table.overrides];

	const responses = RESPONSES_APIS.includes(model.api);
	const listed = responses && settings.scope.additionalProviders.includes(provider);
	const gpt = /gpt|codex/i.test(model.id);
	const rules: [holds: unknown, Profile["family"], reason: string][] = [
		[own?.enabled === false && !listed, "other", `Your profile switches ${id} off.`],
		[onCodex, "codex", `${id} runs on the Codex backend.`],
		[
			provider === "openai" && responses && (gpt || bundled),
			"openai",
			`${id} is a GPT model on OpenAI's Responses API.`,
		],
		[provider === "github-copilot" && gpt, "copilot", `${id} is a GPT model on GitHub Copilot.`],
		[listed, "configured", `${provider} is listed under Additional providers.`],
		[own, "configured", `You have a profile for ${id}.`],
	];
	const [, family, reason] = rules.find(([holds]) => holds) ?? [true, "other", `${id} is outside the provider scope.`];
	return {
		family,
		reason,
		listed,
		spec,
		sources: [
			own && `your ${id}`,
			...parents,
			bundled && (bundled === CODEX_DEFAULT ? "Codex default" : `bundled ${id}`),
		].filter((source) => source !== undefined),
		userChoseCompaction: userLayers.some((layer) => layer?.compaction),
	};
}

function chooseAdapter(route: Route, settings: Settings): Pick<Profile, "adapter" | "reason"> {
	const scope = settings.scope.allProviders;
	const covered = route.family !== "other";
	const standalone = settings.tools.applyPatchOnly || settings.tools.viewImageOnly;
	if (standalone && (scope === "extras" || (scope === "off" ? covered : settings.voiceFeaturesOnly))) {
		return { adapter: "extras", reason: "Standalone tools are added to Pi's own." };
	}
	if (settings.voiceFeaturesOnly) return { adapter: "off", reason: "Voice only is on." };
	if (covered) return { adapter: "full", reason: route.reason };
	return scope === "on"
		? { adapter: "full", reason: "The scope is all providers." }
		: { adapter: "off", reason: route.reason };
}

function chooseWire(
	model: ModelFacts,
	{ spec, listed, family }: Route,
	{ openai, executionMode }: Settings,
): Wire | undefined {
	const { providerShim, endpoint = "auto", mode, transport = "sse", websocketPrewarm, ...shape } = spec.responses ?? {};
	const onCodex = model.api === CODEX_API;
	if (!(onCodex || model.api === "openai-responses") || !(providerShim ?? listed)) return undefined;

	// Lite forbids parallel calls, which only a cell can make up for. So unless a profile decides, it comes with Code Mode.
	const liteInCells = executionMode !== "normal" && (family === "codex" || openai.proxyResponsesLite);
	const lite = openai.codexRequestExtensions && (mode ? mode === "lite" : liteInCells);
	const socket = openai.webSocketEnabled && transport !== "sse";
	return {
		...shape,
		endpoint: endpoint === "auto" ? (onCodex ? "codex" : "openai") : endpoint,
		lite,
		codexExtensions: openai.codexRequestExtensions && (lite || providerShim === true),
		transport: socket ? transport : "sse",
		prewarm: socket && websocketPrewarm === true,
		parallelCalls: !lite && spec.tools?.parallelCalls !== false,
	};
}

function allowlistFor(model: ModelFacts, { endpoints }: ProfileTable) {
	const bare = (url = "") => url.trim().replace(/\/+$/, "");
	const rule = endpoints.find(
		({ provider, baseUrl }) => provider === model.provider.toLowerCase() && bare(baseUrl) === bare(model.baseUrl),
	);
	return (kind: "webSearch" | "imageGeneration" | "compaction", value: string) => rule?.[kind]?.includes(value) ?? true;
}
