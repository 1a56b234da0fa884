/** Where Pi and Codex CLI keep the files that usage is imported from. */
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { CODEX_API } from "../../common/codex-login.ts";
import { readText } from "../../common/files.ts";
import { expandHome } from "../../common/paths.ts";
import type { Prices } from "./codex-prices.ts";
import { recordOf } from "./reader.ts";

interface Folders {
	/** Folders that hold only sessions. They are searched with all their subfolders. */
	folders: string[];
	/** Folders that the user chose, which may hold much else. In their subfolders, only files with Pi's header count. */
	sharedFolders?: string[];
	/** Drop from the ledger what the files no longer hold. Otherwise it remembers deleted sessions. */
	forgetsDeleted?: boolean;
}

export interface PiSources extends Folders {
	app: "pi";
	/** Providers that run on the Codex API under another name. */
	codexProviders(): Promise<string[]> | string[];
	legacyFile?: string;
}

export interface CodexSources extends Folders {
	app: "codex";
	/** The prices in Pi's catalog, where that is at hand. */
	catalogPrices?: Prices;
}

export type Sources = PiSources | CodexSources;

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

/** The providers of `models.json` that have a model on the Codex API. */
export function codexProvidersIn(models: Record<string, unknown>): string[] {
	return Object.entries(recordOf(models.providers)).flatMap(([name, provider]) => {
		const { api, models: own } = recordOf(provider);
		const apis = [api, ...(Array.isArray(own) ? own.map((model) => recordOf(model).api) : [])];
		return apis.includes(CODEX_API) ? name : [];
	});
}

/** `runningSessionDir` is the session folder of the Pi that asks. */
export async function piSources(agentDir: string, runningSessionDir?: string): Promise<PiSources> {
	const { sessionDir } = await readPiFile(agentDir, "settings.json");
	const moved = [process.env.PI_CODING_AGENT_SESSION_DIR, sessionDir].filter((dir) => typeof dir === "string");
	return {
		app: "pi",
		folders: [join(agentDir, "sessions")],
		// A relative `sessionDir` lies in each project, and only that project's Pi knows where.
		sharedFolders: [...moved.map(expandHome).filter(isAbsolute), ...(runningSessionDir ? [runningSessionDir] : [])],
		codexProviders: async () => codexProvidersIn(await readPiFile(agentDir, "models.json")),
		legacyFile: join(agentDir, "codex-usage.json"),
	};
}

/** Nothing else in Codex CLI's home is ever read, least of all its login. */
export function codexSources(catalogPrices?: Prices): CodexSources {
	const home = expandHome(process.env.CODEX_HOME || join(homedir(), ".codex"));
	return { app: "codex", folders: [join(home, "sessions"), join(home, "archived_sessions")], catalogPrices };
}
