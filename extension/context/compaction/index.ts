/** Subscribes compaction to Pi. What does the work loads with the first compaction or overflow. */
import { lazy } from "../../../src/common/values.ts";
import { COMPACTION_RECORD_ENTRY, fieldsOf } from "../../../src/context/entries.ts";
import { isOverflow } from "../../../src/context/failures.ts";
import { createFailedRunHandler } from "../../host/failed-run.ts";
import { notice } from "../../host/render.ts";
import type { Compactor } from "./compact.ts";
import type { CompactionServices } from "./services.ts";

export function registerCompaction(services: CompactionServices): () => Promise<Compactor> {
	const { host } = services;
	const { pi } = host;
	const compactor = lazy(async () => (await import("./compact.ts")).createCompactor(services));

	const rescue = createFailedRunHandler(pi, async (event, ctx) =>
		(await import("./overflow.ts")).recoverFromOverflow(host, await compactor(), event, ctx),
	);
	pi.on("message_end", ({ message }) => {
		if (isOverflow(message) && host.profile().adapter === "full") rescue.listenOnce();
	});
	pi.on("session_compact_failed", ({ reason, aborted }) => {
		if (reason === "overflow" && aborted) rescue.stopListening();
	});

	pi.registerEntryRenderer(COMPACTION_RECORD_ENTRY, (entry, { expanded }, theme) => {
		const { method, content } = fieldsOf(entry);
		if (!method) return undefined;
		const body = expanded && content ? `The model was then told:\n${content}` : "";
		return notice(`Compacted with ${method}`, body, body !== "", theme);
	});
	return compactor;
}
