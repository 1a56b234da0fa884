/** A muted call on a phone, which needs no sound server, across whatever replaces its connection. */
import { expect, test } from "bun:test";
import { messages, say, call as toolCall, toolNames, until } from "../support/index.ts";
import { openPhoneSocket, startServer, voiceSandbox } from "./service.ts";

const JUMPER = `export default (pi) => pi.registerCommand("jump", { handler: (id, ctx) => ctx.navigateTree(id) });`;
const isSummary = ({ body }) => body.model === "gpt-6-luna";
const summarised = (box) => messages(box.backend.requests.findLast(isSummary), "user").join();
const texts = (call) => call.events.map(({ content }) => content[0].text);

async function mutedCall(box, pi) {
	box.backend.fallback = (request) => say(isSummary(request) ? "A fresh summary." : "Done.");
	const phone = await openPhoneSocket(await startServer(pi));
	await phone.request(0, { type: "talk" });
	const call = await box.call();
	await call.told("Greet");
	await pi.command("/codex voice mute");
	return call;
}

const statusBecomes = (pi, status) =>
	until(async () => (await pi.command("/codex voice")).includes(status), undefined, undefined, 250);

let lastTurn = Promise.resolve();

/** The first test mostly waits, so the others run beside it. They take turns, because five Pis at once starve a call. */
async function takeTurn() {
	const { promise, resolve } = Promise.withResolvers();
	const previous = lastTurn;
	lastTurn = promise;
	await previous;
	return { [Symbol.dispose]: resolve };
}

test.concurrent("a network that goes silent loses nothing that Pi said into it", async () => {
	await using box = await voiceSandbox();
	const pi = await box.rpc();
	const first = await mutedCall(box, pi);
	await pi.prompt("before");
	await first.told("Done.");
	await first.listen(0.5);
	first.goSilent();
	box.backend.reply(say("Said into the silence."));
	await pi.prompt("during");
	await statusBecomes(pi, "call reconnecting");
	box.backend.reply(say("Said while reconnecting."));
	await pi.prompt("later");

	// WebRTC takes about half a minute to give a silent connection up.
	await until(() => box.calls[1], undefined, 80_000);
	const second = await box.call(1);
	await second.told("Said while reconnecting.");
	expect(texts(second)).toEqual([
		"The user typed this to Pi: during",
		"Said into the silence.",
		"The user typed this to Pi: later",
		"Said while reconnecting.",
	]);
	await statusBecomes(pi, "call live on phone, muted");
});

test.concurrent.each(["local", "tree"])("a new window in %s storage refreshes the call", async (historyStorage) => {
	using _turn = await takeTurn();
	await using box = await voiceSandbox({ settings: { compaction: { continuity: "notes", historyStorage } } });
	const pi = await box.rpc();
	const first = await mutedCall(box, pi);
	const answer = Promise.withResolvers();
	box.backend.fallback = (request) => {
		if (isSummary(request)) return say("A fresh summary.");
		return toolNames(request).length > 0 ? answer.promise : say("They wanted to find the needle.");
	};
	box.backend.reply(toolCall("new_context"));
	first.delegate("task", "Please find the needle");

	const second = await box.call(1);
	expect(summarised(box)).toContain("find the needle");
	expect(second.body.session.initial_items[0].content[0].text).toContain("A fresh summary.");
	await until(() => first.channel.readyState === "closed");
	answer.resolve(say("Found it."));
	expect(await second.told("Found it.")).toMatchObject({ type: "session.context.append", channel: "speakable" });
	await statusBecomes(pi, "call live on phone, muted");
	expect(box.calls).toHaveLength(2);
});

test.concurrent("a move in the tree refreshes the call from the new branch alone", async () => {
	using _turn = await takeTurn();
	await using box = await voiceSandbox({ files: { "jumper.ts": JUMPER }, extensions: (ours) => [ours, "jumper.ts"] });
	const pi = await box.rpc();
	const first = await mutedCall(box, pi);
	await pi.prompt("kept");
	await pi.prompt("abandoned");
	first.turn("user", "Said on the abandoned branch");
	await pi.event((event) => event.entry?.data?.text === "Said on the abandoned branch");
	await pi.prompt(`/jump ${(await pi.send("get_fork_messages")).messages.at(-1).entryId}`);

	await box.call(1);
	expect(summarised(box)).toBe("<transcript>\nUser: kept\n\nPi: Done.\n</transcript>");
	await statusBecomes(pi, "call live on phone, muted");
});

test.concurrent("a state folder that cannot be written stops neither the server nor a call", async () => {
	using _turn = await takeTurn();
	await using box = await voiceSandbox({ agentFiles: { "pi-codex/voice": "a file in the folder's place" } });
	const call = await mutedCall(box, await box.rpc());
	expect(call.body.session.instructions).toStartWith("# Who you are");
});
