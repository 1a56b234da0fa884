/** The limits for the top of `/codex status`. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CODEX_API } from "../../src/common/codex-login.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { within } from "../../src/common/values.ts";
import { staleReadingText } from "../../src/usage/calendar.ts";
import { limitLine } from "../../src/usage/limits.ts";
import type { Host } from "../host/host.ts";
import type { LimitDisplay } from "./limit-display.ts";
import { readStoredLimits } from "./stored-limits.ts";

/** Pi may have to renew the login, and another process may hold the ledger. The status does not wait long for either. */
const PATIENCE_MS = 3000;

export async function describeLimits(
	host: Host,
	ctx: ExtensionContext,
	flush: () => Promise<void>,
	display: LimitDisplay,
): Promise<string[]> {
	const { model } = ctx;
	if (model?.api !== CODEX_API) return [];
	try {
		const stored = await within(
			PATIENCE_MS,
			flush().then(() => readStoredLimits(host, ctx, model)),
		);
		if (!stored?.limits.length) return ["Limits: not reported yet. /codex usage asks for them."];
		// Another Pi may have recorded newer readings, and the footer must not contradict them.
		display.restore(model.provider, stored);
		const now = Date.now();
		return stored.limits.map((limit) =>
			[limitLine(limit, now), staleReadingText(limit.observedAt, now)].filter(Boolean).join(", "),
		);
	} catch (error) {
		return [`Limits: unknown. ${errorMessage(error)}`];
	}
}
