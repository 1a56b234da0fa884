/** What kind of route a model is on, and which entries of the profile table describe it. */
import { CODEX_API, CODEX_PROVIDER } from "../common/codex-login.ts";
import type { Settings } from "../config/schema.ts";
import { bundledSpec, CODEX_DEFAULT, OPENAI_DEFAULT } from "./bundled.ts";
import type { Profile } from "./profile.ts";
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
	/** Pi's login for the provider is OAuth. On `openai` that is "Sign in with ChatGPT". */
	usesOAuth?: boolean;
}

/** The `api` of a model that picks a real model for each request. */
export const VIRTUAL_API = "pi-virtual";
/** From GPT-5.6 on, all models of one backend have the same capabilities, so a model needs no entry of its own. */
const FIRST_UNIFORM_VERSION = 506;
const DEFAULT_NAMES = new Map([
	[CODEX_DEFAULT, "Codex default"],
	[OPENAI_DEFAULT, "OpenAI default"],
]);

const RESPONSES_APIS = [CODEX_API, "openai-responses", "azure-openai-responses"];

export interface Route extends Pick<Profile, "family" | "reason" | "responses">, MergedEntries {
	model: ModelFacts;
	/** The provider is one of the additional providers. */
	listed: boolean;
	/** Whether the endpoint's allowlist, if it has one, admits an implementation, such as `hosted` for `webSearch`. */
	allows(kind: "webSearch" | "imageGeneration" | "compaction", implementation: string): boolean;
}

interface MergedEntries extends Pick<Profile, "sources"> {
	/** The bundled entry, the user's entries and what they extend, merged. */
	spec: ProfileSpec;
	bundled?: ProfileSpec;
	/** The user's entry for this very model. */
	own?: ProfileSpec;
	userChoseCompaction: boolean;
}

export function describeRoute(model: ModelFacts, settings: Settings, table: ProfileTable): Route {
	const provider = model.provider.toLowerCase();
	const responses = RESPONSES_APIS.includes(model.api);
	const listed = (responses || model.api === VIRTUAL_API) && settings.scope.additionalProviders.includes(provider);
	const route = { model, responses, listed, ...findEntries(model, table) };
	const rule = table.endpoints.find((each) => each.provider === provider && sameUrl(each.baseUrl, model.baseUrl));
	return {
		...route,
		...classify(route),
		allows: (kind, implementation) => rule?.[kind]?.includes(implementation) ?? true,
	};
}

/** `gpt-5.6-sol` is 506. A model without a number, such as `gpt-reserve`, is NaN. */
export function gptVersion({ id }: Pick<ModelFacts, "id">): number {
	const [, major, minor] = /gpt-(\d+)(?:\.(\d+))?/i.exec(id) ?? [];
	return Number(major) * 100 + Number(minor ?? 0);
}

const fullId = ({ provider, id }: ModelFacts) => `${provider}/${id}`.toLowerCase();

function sameUrl(...urls: (string | undefined)[]): boolean {
	const [one, other] = urls.map((url = "") => url.trim().replace(/\/+$/, ""));
	return one === other;
}

function findEntries(model: ModelFacts, table: ProfileTable): MergedEntries {
	const id = fullId(model);
	const { ids, broken } = lineage(id, table);
	const own = broken ? undefined : table.users.get(id);
	const parents = own ? ids.slice(1) : [];
	const bundled = bundledFor(model);
	const inherited = parents.toReversed().flatMap((parent) => [bundledSpec(parent), table.users.get(parent)]);
	const usersOwn = [own, ...parents.map((parent) => table.users.get(parent)), table.overrides];
	const bundledName = (bundled && DEFAULT_NAMES.get(bundled)) ?? `bundled ${id}`;
	const spec = mergeSpecs(bundled, ...inherited, own, (bundled ?? own) && table.overrides);
	const signedIn = model.provider === "openai" && model.usesOAuth;
	return {
		spec: signedIn ? withinChatGptSignIn(spec) : spec,
		bundled,
		own,
		sources: [
			...(own ? [`your ${id}`] : []),
			...parents,
			...(bundled ? [bundledName] : []),
			...(signedIn ? ["Sign in with ChatGPT"] : []),
		],
		userChoseCompaction: usersOwn.some((entry) => entry?.compaction),
	};
}

/** "Sign in with ChatGPT" reaches only `/responses`, and has no images. Search must be hosted, which rules out Lite. */
function withinChatGptSignIn(spec: ProfileSpec): ProfileSpec {
	return mergeSpecs(spec, {
		responses: { mode: "standard" },
		tools: { imageGeneration: false, webSearch: spec.tools?.webSearch && OPENAI_DEFAULT.tools?.webSearch },
		compaction: spec.compaction === "responses-compact" ? "pi" : undefined,
	});
}

function bundledFor(model: ModelFacts): ProfileSpec | undefined {
	const version = gptVersion(model);
	if (model.api !== CODEX_API) {
		const isNewer = model.provider.toLowerCase() === "openai" && version >= FIRST_UNIFORM_VERSION;
		return bundledSpec(fullId(model)) ?? (isNewer ? OPENAI_DEFAULT : undefined);
	}
	// On the Codex backend the provider's name does not matter, and only older models follow the table.
	const older = version < FIRST_UNIFORM_VERSION ? bundledSpec(`openai-codex/${model.id.toLowerCase()}`) : undefined;
	return older ?? CODEX_DEFAULT;
}

function virtualModelAdvice(id: string, provider: string): string {
	return (
		`${id} is a virtual model, and Pi picks its route only after the tools are chosen. ` +
		`If it routes to GPT models, add ${provider} to Additional providers (scope.additionalProviders).`
	);
}

/** Whether the default scope covers the model, and why. */
function classify({ model, responses, listed, own, bundled }: Omit<Route, "family" | "reason" | "allows">) {
	const id = fullId(model);
	const provider = model.provider.toLowerCase();
	const gpt = /gpt|codex/i.test(model.id);
	const is = (family: Profile["family"], reason: string) => ({ family, reason });

	if (own?.enabled === false && !listed) return is("other", `Your profile switches ${id} off.`);
	if (model.api === VIRTUAL_API) {
		if (provider === CODEX_PROVIDER) return is("configured", `${id} is a virtual model of the Codex provider.`);
		if (!listed && !own) return is("other", virtualModelAdvice(id, provider));
	}
	if (model.api === CODEX_API) return is("codex", `${id} runs on the Codex backend.`);
	if (provider === "openai" && responses && (gpt || bundled))
		return is("openai", `${id} is a GPT model on OpenAI's Responses API.`);
	if (provider === "github-copilot" && gpt) return is("copilot", `${id} is a GPT model on GitHub Copilot.`);
	if (listed) return is("configured", `${provider} is listed under Additional providers.`);
	if (own) return is("configured", `You have a profile for ${id}.`);
	return is("other", `${id} is outside the provider scope.`);
}
