/** Shows what is left of the plan's limits in the footer, and warns when one runs low. */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CODEX_API } from "../../src/common/codex-login.ts";
import {
	createWarningFilter,
	footerText,
	type Limit,
	limitLine,
	newestLimits,
	percentLeft,
	warningLevel,
} from "../../src/usage/limits.ts";
import type { Host } from "../host/host.ts";
import { mayReach } from "../host/offline.ts";
import type { StoredLimits } from "./stored-limits.ts";

export interface LimitDisplay {
	/** Takes in readings of the ordinary limits of the account that `provider` is logged in to. */
	update(provider: string, accountId: string | undefined, readings: Limit[]): void;
	/** Takes in readings from the ledger. They were warned of when they were new. */
	restore(provider: string, stored: StoredLimits): void;
	/** Drops a provider's readings, after a reset credit has made them untrue. */
	forget(provider: string): void;
}

interface AccountLimits {
	accountId: string | undefined;
	limits: Limit[];
	deservesWarning: (reading: Limit) => boolean;
}

/** How often an idle footer looks for limits that have reset. One long timer would stand still while a laptop sleeps. */
const REDRAW_MS = 30_000;
/** At this percentage and below, the footer's colour changes from warning to error. */
const NEARLY_GONE = 5;

export function createLimitDisplay(host: Host): LimitDisplay {
	const byProvider = new Map<string, AccountLimits>();
	/** For each provider that was selected, resolves once its stored readings are in. */
	const restoring = new Map<string, Promise<void>>();
	let timer: NodeJS.Timeout | undefined;

	function limitsOf(model: Model<Api> | undefined): Limit[] {
		const known = model?.api === CODEX_API ? byProvider.get(model.provider) : undefined;
		return known?.limits.filter(({ resetAt }) => resetAt > Date.now()) ?? [];
	}

	function draw(): void {
		clearTimeout(timer);
		const ctx = host.context();
		if (ctx?.mode !== "tui") return;
		const limits = host.settings().ui.statusLine ? limitsOf(ctx.model) : [];
		const nearlyGone = limits.some((limit) => percentLeft(limit) <= NEARLY_GONE);
		const tone = nearlyGone ? "error" : limits.some(warningLevel) ? "warning" : "dim";
		host.setStatus("limits", footerText(limits, Date.now()) || undefined, tone);
		if (limits.length > 0) timer = setTimeout(draw, REDRAW_MS).unref();
	}

	function takeIn(provider: string, accountId: string | undefined, readings: Limit[]): AccountLimits {
		let known = byProvider.get(provider);
		if (!known || known.accountId !== accountId) {
			known = { accountId, limits: [], deservesWarning: createWarningFilter() };
			byProvider.set(provider, known);
		}
		known.limits = newestLimits([...readings, ...known.limits]);
		draw();
		return known;
	}

	function warn({ limits, deservesWarning }: AccountLimits): void {
		const now = Date.now();
		for (const limit of limits) {
			// A limit that is used up needs no warning: the refused request says so.
			const isLow = limit.resetAt > now && deservesWarning(limit) && limit.usedPercent < 100;
			if (isLow) host.tell(`Codex ${limitLine(limit, now)}.`, "warning");
		}
	}

	function restore(provider: string, { accountId, limits }: StoredLimits): void {
		const { deservesWarning: countAsWarned } = takeIn(provider, accountId, limits);
		for (const limit of limits) countAsWarned(limit);
	}

	/** Carries the footer and the warnings that were given over `/new`, `/reload` and a restart. */
	function restoreOnce(ctx: ExtensionContext): void {
		const { model } = ctx;
		// Print mode has no footer, so each of its runs warns. Offline, asking for the login must not make Pi renew it.
		if (!ctx.hasUI || model?.api !== CODEX_API || restoring.has(model.provider) || !mayReach(model.baseUrl)) return;
		const startedAt = Date.now();
		const restored = import("./stored-limits.ts").then(async ({ readStoredLimits }) => {
			const stored = await readStoredLimits(host, ctx, model);
			// A response of this session may have reached the ledger first, and its warning is still due.
			const limits = stored?.limits.filter(({ observedAt }) => observedAt < startedAt) ?? [];
			if (stored) restore(model.provider, { ...stored, limits });
		});
		// A broken login or ledger is reported by the first request, which needs both.
		restoring.set(
			model.provider,
			restored.catch(() => {}),
		);
	}

	host.onChange(draw);
	host.onChange(restoreOnce);
	host.pi.on("session_shutdown", () => clearTimeout(timer));
	return {
		update(provider, accountId, readings) {
			const known = takeIn(provider, accountId, readings);
			const restored = restoring.get(provider);
			if (restored) void restored.then(() => host.context() && warn(known));
			else warn(known);
		},
		restore,
		forget(provider) {
			byProvider.delete(provider);
			draw();
		},
	};
}
