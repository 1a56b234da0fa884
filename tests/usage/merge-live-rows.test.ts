import { expect, test } from "bun:test";
import { createRecorder } from "../../extension/usage/recorder.ts";
import { accountHash } from "../../src/common/codex-login.ts";
import { sandbox } from "../support/index.ts";
import { MINUTE, Session, usage } from "./sessions.ts";
import { analyse, rowsBy, sessionsOf } from "./support.ts";

const model = { provider: "openai-codex", id: "gpt-6-sol", baseUrl: "https://chatgpt.com/backend-api" };

/** Writes responses as the extension does. Each is `[kind, counts, fields of the message]`. */
async function recordLive(box, session, responses) {
	const recorder = createRecorder(box.agentDir);
	const observations = responses.map(([kind, counts, fields], index) => {
		const timestamp = Date.parse(session.started) - MINUTE + index;
		const message = { model: model.id, usage: usage(counts), responseId: crypto.randomUUID(), timestamp, ...fields };
		const response = { message, kind, reasoning: "low", session: { id: session.id, project: session.cwd } };
		return { model, accountId: "mine", at: timestamp, response };
	});
	await recorder.write(observations);
	recorder.close();
}

test.each(["live", "import"])("live rows and their entries count once when the %s comes first", async (first) => {
	await using box = await sandbox();
	const warm = { input: 5, cacheRead: 9000 };
	const session = new Session().turn().compaction({ input: 12_000, output: 1200 }).keepalive(warm).keepalive(warm);
	// Only a fork is left, so the entries' session is not the live rows'.
	session.fork().save(sessionsOf(box));
	if (first === "import") await analyse(box);
	const turn = ["turn", {}, JSON.parse(session.lines[0]).message];
	await recordLive(box, session, [turn, ...Array(12).fill(["other", {}])]);
	// One more keepalive than was saved.
	await recordLive(box, { ...session, id: "another" }, Array(3).fill(["keepalive", warm]));

	for (const flags of [[], ["--rescan"]]) {
		expect(await rowsBy(box, "kind", "input", ...flags)).toEqual({ turn: 1000, compaction: 12_000, keepalive: 15 });
	}
	expect(await rowsBy(box, "account")).toEqual({ [accountHash("mine").slice(0, 8)]: 16 });
	expect((await analyse(box)).warnings).toEqual([]);
});

test("a subagent inside Pi counts once, though it is live, in its own session and in its parent's", async () => {
	await using box = await sandbox();
	const parent = new Session().model("gpt-6-sol").toolResult("done", { input: 7 });
	const child = new Session({ at: Date.parse(parent.started) - MINUTE }).turn({ input: 7 });
	for (const session of [parent, child]) session.save(sessionsOf(box));
	await recordLive(box, parent, [["other", {}, JSON.parse(child.lines[0]).message]]);
	for (const flags of [[], ["--rescan"]]) {
		expect((await analyse(box, ...flags)).totals).toMatchObject({ requests: 1, input: 7 });
	}
});
