/**
 * Profiles decide what pi-codex does for a model: which tools it gets, and how its requests travel. This file is the one
 * pure function from a model and the settings to that answer.
 *
 * The model is classified and its table entries are merged, which says what the route can do. The settings then choose
 * from that what the user wants.
 *
 * - `profile.ts`: the result's type. `describe.ts`: the result in words, for `/codex status`.
 * - `route.ts`: classifies a model and merges its entries. `spec.ts`: the shape of an entry.
 * - `bundled.ts`: our entries. `table.ts`: reads the user's.
 * - `fast.ts`: fast mode by model family, and its cost. `copilot.ts`: the headers for GitHub Copilot.
 */
import { CODEX_API } from "../common/codex-login.ts";
import type { Settings } from "../config/schema.ts";
import { fastChoiceFor } from "./fast.ts";
import type { Profile, Wire } from "./profile.ts";
import { describeRoute, gptVersion, type ModelFacts, type Route } from "./route.ts";
import type { ProfileTable } from "./table.ts";

export type { ModelFacts };

type Tools = Profile["tools"];

const NO_TOOLS: Tools = {
	applyPatch: false,
	viewImage: false,
	originalImageDetail: false,
	webSearch: false,
	imageGeneration: false,
	changeReasoning: false,
};

export const NO_EXTRA_TOOL =
	"The scope is Extra tools only, but no extra tool is on. Turn on tools.applyPatchOnly or tools.viewImageOnly, or set scope.allProviders to off.";

export function inactiveProfile(reason: string): Profile {
	return {
		adapter: "off",
		reason,
		sources: [],
		family: "other",
		mode: "normal",
		responses: false,
		tools: NO_TOOLS,
		verbosity: false,
		compaction: "pi",
		prefersNativeCompaction: false,
	};
}

/** With `reasonToKeepPiTools`, the model gets none of our tools but keeps the rest of its profile. */
export function resolveProfile(
	model: ModelFacts | undefined,
	settings: Settings,
	table: ProfileTable,
	reasonToKeepPiTools?: string,
): Profile {
	if (!model) return inactiveProfile("No model is selected.");
	const route = describeRoute(model, settings, table);
	const { adapter, reason } = chooseAdapter(route, settings);
	const base = { ...inactiveProfile(reason), adapter, family: route.family, sources: route.sources };
	if (adapter === "off") return base;
	if (adapter === "extras" && reasonToKeepPiTools)
		return { ...base, reason: `${reasonToKeepPiTools}, so no tools are added to Pi's own.` };
	if (adapter === "extras") return { ...base, tools: extraTools(route, settings) };

	const mode = reasonToKeepPiTools ? "normal" : settings.executionMode;
	const wire = chooseWire(route, settings, mode);
	const compaction = wire ? chooseCompaction(route, settings) : "pi";
	const { fast } = route.spec;
	const wanted = fastChoiceFor(model.id, settings.openai.fast) !== false;
	const profile = {
		...base,
		mode,
		responses: route.responses,
		verbosity: takesVerbosity(route, wire),
		wire,
		fast: wire && fast ? { serviceTier: "priority", costMultiplier: 1, ...fast, wanted } : undefined,
		compaction,
		prefersNativeCompaction: compaction !== "pi" && route.userChoseCompaction && table.methodUnset,
	};
	return reasonToKeepPiTools
		? { ...profile, adapter: "extras", reason: `${reasonToKeepPiTools}, so Pi's own tools stay in use.` }
		: { ...profile, tools: allTools(route, settings, wire) };
}

function chooseAdapter(route: Route, settings: Settings): Pick<Profile, "adapter" | "reason"> {
	const { scope, tools, voiceFeaturesOnly } = settings;
	const covered = route.family !== "other";
	const extrasApply = { extras: true, off: covered, on: voiceFeaturesOnly }[scope.allProviders];
	if (extrasApply && (tools.applyPatchOnly || tools.viewImageOnly))
		return { adapter: "extras", reason: "Standalone tools are added to Pi's own." };
	if (voiceFeaturesOnly) return { adapter: "off", reason: "Voice only is on." };
	if (scope.allProviders === "extras") return { adapter: "off", reason: NO_EXTRA_TOOL };
	if (covered) return { adapter: "full", reason: route.reason };
	if (scope.allProviders === "on") return { adapter: "full", reason: "The scope is all providers." };
	return { adapter: "off", reason: route.reason };
}

function chooseWire(
	{ model, spec, listed, family }: Route,
	{ openai }: Settings,
	mode: Profile["mode"],
): Wire | undefined {
	// In a profile, `providerShim` says whether our transport takes the requests.
	const { providerShim, endpoint = "auto", transport = "sse", ...shape } = spec.responses ?? {};
	const onCodex = model.api === CODEX_API;
	const canCarry = onCodex || model.api === "openai-responses";
	if (!canCarry || !(providerShim ?? listed)) return undefined;

	// Lite forbids parallel calls, but a Code Mode script can still run tools side by side. So by default the two go together.
	const liteByDefault = mode !== "normal" && (family === "codex" || openai.proxyResponsesLite);
	const lite = openai.codexRequestExtensions && (shape.mode ? shape.mode === "lite" : liteByDefault);
	const socket = openai.webSocketEnabled && transport !== "sse";
	return {
		endpoint: endpoint === "auto" ? (onCodex ? "codex" : "openai") : endpoint,
		lite,
		codexExtensions: openai.codexRequestExtensions && (lite || providerShim === true),
		transport: socket ? transport : "sse",
		prewarm: socket && shape.websocketPrewarm === true,
		parallelCalls: !lite && spec.tools?.parallelCalls !== false,
		reasoningSummary: shape.reasoningSummary,
		systemPromptPlacement: shape.systemPromptPlacement,
	};
}

/** Outside the Codex backend, models before GPT-5 and the -codex and -chat ones refuse a verbosity. */
function takesVerbosity({ model, responses, family }: Route, wire: Wire | undefined): boolean {
	if (model.api === CODEX_API || wire?.endpoint === "codex") return true;
	return responses && family !== "other" && gptVersion(model) >= 500 && !/codex|chat/i.test(model.id);
}

function chooseCompaction({ spec, listed, allows }: Route, { openai }: Settings): Profile["compaction"] {
	const native = spec.compaction ?? (listed ? "responses" : "pi");
	return openai.codexRequestExtensions && allows("compaction", native) ? native : "pi";
}

export function supports(model: ModelFacts | undefined, feature: string): boolean {
	return Reflect.get(model?.compat ?? {}, feature) === true;
}

/** `apply_patch` and `view_image`, each if wanted and in the form that the model can take. */
function localTools({ model, spec, family }: Route, settings: Settings, patch: boolean, image: boolean): Tools {
	const freeform = spec.tools?.applyPatch !== "function" && supports(model, "supportsOpenAIGrammarTools");
	const sees = model.input.includes("image");
	return {
		...NO_TOOLS,
		applyPatch: patch && (freeform ? "custom" : "function"),
		viewImage: image && (sees ? "image" : settings.tools.viewImageFallback && "describe"),
		originalImageDetail: sees && (family === "codex" || family === "openai"),
	};
}

function extraTools(route: Route, settings: Settings): Tools {
	return localTools(route, settings, settings.tools.applyPatchOnly, settings.tools.viewImageOnly);
}

function allTools(route: Route, settings: Settings, wire: Wire | undefined): Tools {
	const { model, family, allows } = route;
	const { applyPatch, viewImage, webSearch, imageGeneration = false } = route.spec.tools ?? {};
	function usable(kind: "webSearch" | "imageGeneration", how: "hosted" | "standalone"): boolean {
		// Hosted tools ride in our requests, and Lite has none.
		const carried = how === "standalone" || wire?.lite === false;
		return carried && settings.tools[`${kind}Mode`] !== "off" && allows(kind, how);
	}
	const search: Tools["webSearch"] = webSearch
		? { implementation: "hosted", contentTypes: ["text", "image"], ...webSearch }
		: false;
	const changesEffort = supports(model, "supportsMidConvoEffort") || gptVersion(model) >= 600;
	return {
		...localTools(route, settings, applyPatch !== false, viewImage !== false),
		webSearch: search && usable("webSearch", search.implementation) && search,
		imageGeneration: imageGeneration && usable("imageGeneration", imageGeneration) && imageGeneration,
		changeReasoning: settings.tools.autoReasoning && family === "codex" && changesEffort,
	};
}
