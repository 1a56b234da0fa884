/** Reads the live session and its route into the plain values that `src/context` works on. */

import type { Api, Model } from "@earendil-works/pi-ai";
import {
	type ExtensionContext,
	type FileEntry,
	parseSessionEntries,
	type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { accountKey, tokenClaims } from "../../src/common/codex-login.ts";
import { UserError } from "../../src/common/errors.ts";
import { readText } from "../../src/common/files.ts";
import type { Route } from "../../src/context/checkpoint.ts";
import { unfold } from "../../src/context/log.ts";
import type { Env } from "./env.ts";

export function readLog(env: Env, { sessionManager }: ExtensionContext): SessionEntry[] {
	const find = (id: string) =>
		sessionManager.getEntry(id) ?? inherited(env, sessionManager.getHeader()?.parentSession).get(id);
	return unfold(sessionManager.getBranch(), find);
}

/** A fork copies one branch, so the windows that were archived beside it are read from where it came from. */
function inherited({ ancestors }: Env, parent = ""): Map<string, SessionEntry> {
	const entries = ancestors.get(parent) ?? new Map<string, SessionEntry>();
	if (ancestors.has(parent)) return entries;
	const files = new Set(parent ? [parent] : []);
	for (const file of files) {
		for (const entry of readEntries(file)) {
			if (entry.type !== "session") entries.set(entry.id, entries.get(entry.id) ?? entry);
			else if (entry.parentSession) files.add(entry.parentSession);
		}
	}
	ancestors.set(parent, entries);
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

/** With the account, which takes a look at the login. */
export async function routeOf(ctx: ExtensionContext, model = selectedModel(ctx)): Promise<Route> {
	const auth = await ctx.modelRegistry.getApiKeyAndHeaders(model);
	if (!auth.ok) throw new UserError(`The login of ${model.provider} cannot be used: ${auth.error}`, "Run /login.");
	const account = tokenClaims(auth.apiKey ?? "").chatgpt_account_id;
	return {
		...addressOf(model),
		baseUrl: auth.baseUrl ?? model.baseUrl,
		accountScope: account && accountKey(account),
	};
}
