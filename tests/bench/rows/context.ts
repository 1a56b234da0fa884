import { expect } from "bun:test";
import { merge } from "../../../src/context/projection/merge.ts";
import { planMessages } from "../../../src/context/projection/project.ts";
import { MARK, ORIGIN, Transcript } from "../../context/sessions.ts";
import { call } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";
import { interleave } from "../report.ts";

/** A session with a checkpoint at its start, and all of its entries still in context. */
function session(size) {
	const transcript = new Transcript(process.cwd());
	const compactedWindow = [{ type: "compaction", encrypted_content: "opaque" }];
	transcript.compaction("summary", transcript.user("start"), {
		strategy: "openai-responses-compaction-v2",
		...ORIGIN,
		compactedWindow,
	});
	transcript.marker(0);
	for (let turn = 0; turn < size / 5; turn++) {
		transcript.user(`request ${turn}.`);
		transcript.message("codex-developer-message", "a rule", MARK);
		transcript.tool(`call_${turn}`, "a line of output\n".repeat(12));
		transcript.reply("done");
	}
	return transcript;
}

function timeProjection(size) {
	const { manager } = session(size);
	const { entries: shown, messages } = manager.buildSessionProjection();
	const log = manager.getBranch();
	const ours = () => {
		const start = performance.now();
		const to = { route: ORIGIN, adapted: true, developerRole: "system" };
		const plan = planMessages(log, shown, to);
		const projected = merge(
			messages,
			shown.flatMap((entry) => entry.messages),
			plan.messages,
			to,
			false,
		);
		const elapsed = performance.now() - start;
		expect([projected.length, plan.checkpoint.items.length]).toEqual([size + 2, 1]);
		return elapsed;
	};
	return interleave({ ours }, 21, 5);
}

/** The whole step in real Pi, with every entry in an earlier window. */
async function timeSearch(size) {
	const transcript = session(size);
	transcript.compaction("cut", null, { strategy: "codex-context-window" });
	transcript.marker(1);
	const files = { "session.jsonl": String(transcript) };
	const settings = { compaction: { continuity: "notes" } };
	await using agents = await startAgents({ ours: { settings, files, args: ["--session", "session.jsonl"] } });
	const query = `request ${size / 5 - 1}.`;
	const check = (output) => expect(JSON.parse(output).items.map((item) => item.truncated_content)).toEqual([query]);
	return (await race(agents, { ours: () => call("history", { action: "search_contents", query }) }, { check })).values;
}

export default async function* () {
	for (const [work, time] of [
		["Projection", timeProjection],
		["History search", timeSearch],
	]) {
		const small = await time(1000);
		yield { work: `${work}, 1,000 entries`, values: small };
		yield { work: `${work}, 10,000 entries`, values: await time(10_000), target: { max: 10 * small.ours } };
	}
}
