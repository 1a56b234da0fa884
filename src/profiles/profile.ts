import type { Settings } from "../config/schema.ts";

export type SearchContent = "text" | "image";

/** What is active for one model under one set of settings. `resolveProfile` is its only source. */
export interface Profile {
	/** `full` replaces Pi's file and shell tools, `extras` keeps them and adds the rest of this profile, `off` leaves Pi alone. */
	adapter: "full" | "extras" | "off";
	/** Why, as a sentence for people. */
	reason: string;
	/** The profile-table entries that shaped it, most specific first. */
	sources: string[];
	/** `configured` is an additional provider or a user profile; `other` is reached only by the all-providers scope. */
	family: "codex" | "openai" | "copilot" | "configured" | "other";
	/** The execution mode. Always `normal` unless the adapter is `full`. */
	mode: Settings["executionMode"];
	/** The scope covers the model, on a Responses API: developer messages, notes and history are possible. */
	responses: boolean;
	tools: {
		/** `custom` takes the patch as plain text under a grammar, and `function` as JSON. */
		applyPatch: false | "function" | "custom";
		/** `describe` is for a model that cannot see. */
		viewImage: false | "image" | "describe";
		originalImageDetail: boolean;
		webSearch: false | { implementation: "hosted" | "standalone"; contentTypes: SearchContent[] };
		imageGeneration: false | "hosted" | "standalone";
		changeReasoning: boolean;
	};
	/** The model takes `text.verbosity`, on our transport or on Pi's. */
	verbosity: boolean;
	/** Set when requests go through our transport. */
	wire?: Wire;
	/** Set when the route has a priority tier. `wanted` is what `openai.fast` says for this model's family. */
	fast?: { serviceTier: string; costMultiplier: number; wanted: boolean };
	/** The native compaction that the route offers; `pi` for none. `compaction.method` says what the user wants. */
	compaction: "pi" | "responses" | "responses-compact";
	/** The user's own profile chose native compaction, and `compaction.method` is not set to say otherwise. */
	prefersNativeCompaction: boolean;
}

/** How our transport shapes and sends the requests of a route. */
export interface Wire {
	/** `codex` is ChatGPT's backend (`/codex/responses`, account header); `openai` is a plain `/responses`. */
	endpoint: "codex" | "openai";
	/** Responses Lite: Codex's layout, with the tools as input items and no parallel calls. */
	lite: boolean;
	/** Codex metadata (turn state, routing hints, window ids) may be sent. */
	codexExtensions: boolean;
	transport: "sse" | "websocket" | "websocket-cached" | "auto";
	prewarm: boolean;
	parallelCalls: boolean;
	/** Set only by a profile. Otherwise Pi's choice stands. */
	reasoningSummary?: "auto" | "concise" | "detailed" | "none";
	systemPromptPlacement?: "instructions" | "developer";
}
