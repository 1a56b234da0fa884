/** Reads the live session and its route into the plain values that `src/context` works on. */

import type { Api, Model } from "@earendil-works/pi-ai";
import {
	type ExtensionContext,
	type FileEntry,
	parseSessionEntries,
	type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { accountHash, tokenClaims } from "../../src/common/codex-login.ts";
import { UserError } from "../../src/common/errors.ts";
import { readText } from "../../src/common/files.ts";
import type { Route } from "../../src/context/checkpoint.ts";
import { withArchivedWindows } from "../../src/context/log.ts";
import { providerAuth } from "../host/login.ts";

/** For each fork: the entries of the sessions that it comes from, by id. They are read from disk once. */
const ancestorEntries = new WeakMap<object, Map<string, SessionEntry>>();

/** The current branch, with its archived windows back in place. */
export function readLog({ sessionManager }: ExtensionContext): SessionEntry[] {
	function inAncestors(id: string): SessionEntry | undefined {
		const header = sessionManager.getHeader();
		if (!header?.parentSession) return undefined;
		if (!ancestorEntries.has(header)) ancestorEntries.set(header, readAncestors(header.parentSession));
		return ancestorEntries.get(header)?.get(id);
	}
	return withArchivedWindows(sessionManager.getBranch(), (id) => sessionManager.getEntry(id) ?? inAncestors(id));
}

/** A fork copies one branch, so the windows that were archived beside it are read from where it came from. */
function readAncestors(parentFile: string): Map<string, SessionEntry> {
	const entries = new Map<string, SessionEntry>();
	const files = new Set([parentFile]);
	for (const file of files) {
		for (const entry of readEntries(file)) {
			if (entry.type !== "session") entries.set(entry.id, entries.get(entry.id) ?? entry);
			else if (entry.parentSession) files.add(entry.parentSession);
		}
	}
	return entries;
}

function readEntries(file: string): FileEntry[] {
	try {
		return parseSessionEntries(readText(file) ?? "");
	} catch {
		// The fork goes on without those windows, as it does when the file is gone.
		return [];
	}
}

export function selectedModel({ model }: ExtensionContext): Model<Api> {
	if (!model) throw new UserError("No model is selected.", "Choose one with /model.");
	return model;
}

export function addressOf({ provider, api, id, baseUrl }: Model<Api>): Route {
	return { provider, api, model: id, baseUrl };
}

/** The route with its account. That takes a look at the login, which `addressOf` does not need. */
export async function routeOf(ctx: ExtensionContext, model = selectedModel(ctx)): Promise<Route> {
	const { baseUrl, apiKey = "" } = await providerAuth(ctx, model);
	const account = tokenClaims(apiKey).chatgpt_account_id;
	return { ...addressOf(model), baseUrl, accountScope: account && accountHash(account) };
}
