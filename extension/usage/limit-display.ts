/** Shows what is left of the plan's limits in the footer, and warns when one runs low. */
import type { Api, Model } from "@earendil-works/pi-ai";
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

export interface LimitDisplay {
	/** Takes in readings of the ordinary limits of the account that `provider` is logged in to. */
	update(provider: string, accountId: string | undefined, readings: Limit[]): void;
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

	host.onChange(draw);
	host.pi.on("session_shutdown", () => clearTimeout(timer));
	return {
		update(provider, accountId, readings) {
			let known = byProvider.get(provider);
			if (!known || known.accountId !== accountId) {
				known = { accountId, limits: [], deservesWarning: createWarningFilter() };
				byProvider.set(provider, known);
			}
			known.limits = newestLimits([...readings, ...known.limits]);
			const now = Date.now();
			for (const limit of known.limits) {
				// A limit that is used up needs no warning: the refused request says so.
				const isLow = limit.resetAt > now && known.deservesWarning(limit) && limit.usedPercent < 100;
				if (isLow) host.tell(`Codex ${limitLine(limit, now)}.`, "warning");
			}
			draw();
		},
		forget(provider) {
			byProvider.delete(provider);
			draw();
		},
	};
}
