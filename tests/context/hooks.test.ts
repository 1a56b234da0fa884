/** What another extension hides from the model stays hidden in everything that context management sends. */
import { expect, test } from "bun:test";
import { call, piRelease, say } from "../support/index.ts";
import { checkpointsIn, rig, text, userTexts, using } from "./rig.ts";

const SECRET = "hunter2";
const REQUEST = `log in with ${SECRET}`;
const MASKED = "log in with ***";
const leak = () => call("exec_command", { cmd: "cat password" });

async function masked(box, args) {
	box.write({ password: SECRET });
	const pi = await box.start(args);
	await pi.probe("mask", SECRET);
	return pi;
}

const everything = (box) => box.backend.requests.map(text).join();

test.each(["pi", "both"])("%s masks the newest tool output and the request in mid-run", async (method) => {
	await using box = await rig({ method });
	const pi = await masked(box);
	const after = await pi.turn(REQUEST, leak(), using(260_000, leak()));
	expect(userTexts(after)[0]).toBe(MASKED);
	expect(everything(box)).not.toContain(SECRET);
	expect((await pi.turn("next")).body.input).toHaveLength(1);
});

test.each([
	["the current Pi", async () => undefined],
	["Pi 0.99.1", () => piRelease("0.99.1")],
])("on %s, a resumed session is masked in V2, summaries, archives and handoffs", async (_name, piCli) => {
	await using box = await rig({ method: "v2" }, { piCli: await piCli() });
	let pi = await masked(box);
	await pi.turn(REQUEST, leak());
	await pi.close();

	pi = await masked(box, ["--continue"]);
	await pi.send("compact");
	expect(userTexts(await pi.turn("next"))).toEqual([MASKED, "next"]);
	const [first] = (await pi.probe("branch")).filter((entry) => entry.message?.role === "user");

	box.script.summary.push({ status: 400, error: { message: "closed" } });
	await pi.switchTo("other/plain");
	expect(userTexts(await pi.turn("elsewhere"))[0]).toBe(MASKED);
	expect(text(box.sent("summary")[1])).toContain(MASKED);

	await pi.switchTo("openai-codex/gpt-6-sol");
	await pi.configure({ continuity: "notes", historyStorage: "tree" });
	await pi.probe("mask", SECRET);
	await pi.turn(REQUEST, call("new_context"), leak());
	await pi.probe("jump", first.id, true);
	expect(box.sent("summary")).toHaveLength(4);
	expect(everything(box)).not.toContain(SECRET);
});

test("V2 sends and retains no image while Pi blocks images", async () => {
	await using box = await rig({ method: "v2" }, { piSettings: { images: { blockImages: true } } });
	const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
	let pi = await box.start();
	box.script.turn.push(say("seen"));
	await pi.prompt("look", { images: [{ type: "image", mimeType: "image/png", data }] });
	await pi.close();
	pi = await box.start(["--continue"]);
	await pi.send("compact");
	expect(checkpointsIn(await pi.turn("next"))).toEqual(["checkpoint-1"]);
	expect(everything(box)).not.toContain("input_image");
});

test("a hook on the payload applies to V2 straight after a resume", async () => {
	await using box = await rig({ method: "v2" });
	await box.print(REQUEST);
	const pi = await box.start(["--continue"]);
	await pi.probe("mask-payload", SECRET);
	await pi.send("compact");
	expect([userTexts(box.last), userTexts(await pi.turn("next"))]).toEqual([[MASKED], [MASKED, "next"]]);
});
