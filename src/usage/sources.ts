/** Where Pi keeps what usage is imported from. */

import { isAbsolute, join } from "node:path";
import { CODEX_API } from "../common/codex-login.ts";
import { readText } from "../common/files.ts";
import { expandHome } from "../common/paths.ts";
import { isRecord } from "../common/values.ts";

export interface Sources {
	/** Searched with all their subfolders. */
	trees: string[];
	/** Searched without them: a user may have pointed Pi at a folder that holds much else. */
	folders: string[];
	/** Providers that run on the Codex API under another name. */
	codexProviders(): Promise<string[]> | string[];
	legacyFile?: string;
	/** Drop what the files no longer hold. The ledger proper remembers deleted sessions. */
	mirror?: boolean;
}

/** One of Pi's JSON files, which may have comments. What is missing or broken is empty: Pi reports that itself. */
export async function readPiFile(agentDir: string, name: string): Promise<Record<string, unknown>> {
	let text = "";
	try {
		text = readText(join(agentDir, name)) ?? "{}";
		return recordOf(JSON.parse(text));
	} catch {
		return recordOf((await import("jsonc-parser/lib/esm/main.js")).parse(text));
	}
}

export function recordOf(value: unknown): Record<string, unknown> {
	return isRecord(value) ? value : {};
}

/** The providers of `models.json` that have a model on the Codex API. */
export function codexProvidersIn(models: Record<string, unknown>): string[] {
	return Object.entries(recordOf(models.providers)).flatMap(([name, provider]) => {
		const { api, models: own } = recordOf(provider);
		const apis = [api, ...(Array.isArray(own) ? own.map((model) => recordOf(model).api) : [])];
		return apis.includes(CODEX_API) ? name : [];
	});
}

export async function piSources(agentDir: string): Promise<Sources> {
	const { sessionDir } = await readPiFile(agentDir, "settings.json");
	const moved = [process.env.PI_CODING_AGENT_SESSION_DIR, sessionDir].filter((dir) => typeof dir === "string");
	return {
		trees: [join(agentDir, "sessions")],
		// A relative one lies in each project, and only that project's Pi knows where.
		folders: moved.map(expandHome).filter(isAbsolute),
		codexProviders: async () => codexProvidersIn(await readPiFile(agentDir, "models.json")),
		legacyFile: join(agentDir, "codex-usage.json"),
	};
}
