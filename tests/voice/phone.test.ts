/** The phone's page in Chromium, against Pi on a terminal. Two phones, each behind a network that can be broken. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { HAS_SANDBOX } from "../sandbox/support.ts";
import { isAlive } from "../shell/support.ts";
import { KEYS, messages, say, call as toolCall, toolOutputs, until } from "../support/index.ts";
import { HAS_BROWSER, launchBrowser, openPhone, openTab } from "./browser.ts";
import { startRelay } from "./relay.ts";
import { startServer, voiceSandbox } from "./service.ts";
import { HAS_SOUND, secondsOf, soundServer, tone } from "./sound.ts";

const LIGHT = `export default (pi) => pi.registerCommand("light", { handler: (_words, ctx) => ctx.ui.setTheme("light") });`;

const MARKDOWN = `## Fixed
The parser dropped <b>bold</b> and <img src=x onerror="alert(1)"> tags. See [the issue](https://127.0.0.1:1/issue),
[parser.ts](src/parser.ts) and [this](javascript:alert(1)). ![A chart](https://127.0.0.1:1/chart.png)

1. Read \`parser.ts\`
2. Keep **unknown** tags

| Suite | Before | After | A column that makes the table wide |
|---|--:|--:|---|
| parser | 3 | 0 | none |

\`\`\`diff
@@ parse
-	if (!known.has(tag)) continue; // a line that is much wider than any phone's screen
+	if (!known.has(tag)) keep(tag);
\`\`\``;

const PATCH =
	"*** Begin Patch\n*** Update File: parser.ts\n@@\n-drop(tag)\n+keep(tag)\n*** Add File: NOTES.md\n+Done\n*** End Patch";

describe.if(HAS_BROWSER)("the page", () => {
	let sound, box, pi, server, browser, a, b;
	const problems = [];
	const prompts = () => messages(box.last, "user");
	const bothDraftsBecome = (text) => Promise.all([a.draftBecomes(text), b.draftBecomes(text)]);
	const run = (cmd, more) => toolCall("exec_command", { cmd, ...more });

	/** Waits until both phones have the same draft, made of these parts in any order. */
	async function draftsMerge(...parts) {
		await until(async () => (await a.draft()).length >= parts.join("").length);
		const merged = await a.draft();
		await b.draftBecomes(merged);
		expect(parts.filter((part) => !merged.includes(part))).toEqual([]);
		expect(merged).toHaveLength(parts.join("").length);
	}

	/** Holds the model's next reply until the returned function gives it. */
	function holdReply() {
		const reply = Promise.withResolvers();
		box.backend.reply(() => reply.promise);
		return reply.resolve;
	}

	async function newPhone() {
		const network = await startRelay(() => server);
		return { network, ...(await openPhone(browser, network.link(), problems)) };
	}

	async function goOffline(phone) {
		phone.network.cut();
		await phone.statusBecomes("Offline");
	}

	/** The browser shows its own error page, and the user opens ours again once the network is back. */
	async function reloadWhileOffline({ page, network }) {
		await page.reload().catch(() => {});
		await page.waitForURL(/^chrome-error:/);
		network.restore();
		await page.goto(network.origin);
	}

	beforeAll(async () => {
		sound = HAS_SOUND ? await soundServer() : undefined;
		box = await voiceSandbox({
			env: sound?.env,
			files: { "parser.ts": "drop(tag)\n", "light.ts": LIGHT },
			extensions: (ours) => [ours, "light.ts"],
		});
		const microphone = join(box.root, "speech.wav");
		if (sound) await Bun.$`espeak-ng -w ${microphone} "Please look at the failing test and fix what is wrong with it"`;
		[pi, browser] = await Promise.all([box.tui(), launchBrowser(microphone, { ...box.env })]);
		box.backend.reply(say("An earlier answer."));
		await pi.submit("An earlier question");
		await pi.shows("An earlier answer.");
		server = await startServer(pi);
		[a, b] = await Promise.all([newPhone(), newPhone()]);
	});
	afterEach(async () => {
		for (const { network } of [a, b]) network.restore();
		await Promise.all([a.statusBecomes("Ready"), b.statusBecomes("Ready")]);
		await a.page.fill("#draft", "");
		await bothDraftsBecome("");
	});
	afterAll(async () => {
		await browser?.close();
		for (const phone of [a, b]) phone?.network.close();
		await box?.[Symbol.asyncDispose]();
		await sound?.[Symbol.asyncDispose]();
		expect(problems).toEqual([]);
	});

	describe("pairing", () => {
		test("shows the conversation so far, leaves no secret in the address, and can be installed", async () => {
			await a.sees("An earlier answer.");
			expect(await a.rows()).toEqual(["An earlier question", "An earlier answer."]);
			expect(a.page.url()).toBe(`${a.network.origin}/`);
			const manifest = await a.page.evaluate(() => fetch("manifest.webmanifest").then((answer) => answer.json()));
			expect(manifest).toMatchObject({ display: "standalone", icons: [{ sizes: "512x512" }] });
		});

		test("outlasts an old link, opened in the same tab or a new one", async () => {
			const old = a.network.link("x".repeat(22));
			await a.page.goto(old);
			await until(() => !a.page.url().includes("#"));
			await a.statusBecomes("Ready");
			const tab = await openTab(a.context, old, problems);
			await tab.statusBecomes("Ready");
			await tab.page.close();
			await a.page.reload();
			await a.statusBecomes("Ready");
		});
	});

	describe("the agent's work", () => {
		test("appears step by step, and its reply as Markdown that loads and runs nothing", async () => {
			const requested = [];
			a.page.on("request", (request) => requested.push(request.url()));
			box.backend.reply(
				[say("Let me look."), run("echo so far; until [ -e go ]; do sleep 0.05; done; echo 3 failed; exit 1")],
				toolCall("apply_patch", PATCH),
				say(MARKDOWN),
			);
			await a.send("Fix the parser");
			await a.page.locator(".step.running summary").click();
			await a.page.locator(".step.running pre", { hasText: "so far" }).waitFor();
			await a.statusBecomes("Working");
			await a.shoot("working");
			box.write({ go: "" });
			await a.sees("Keep unknown tags");
			await a.statusBecomes("Ready");
			expect((await a.rows()).slice(2, -1)).toEqual([
				"Fix the parser",
				"Let me look.",
				expect.stringMatching(/^Ran echo so far.* exit 1$/),
				"Edited parser.ts +1 −1",
				"Added NOTES.md +1 −0",
			]);
			expect(await a.page.locator(".step[open] pre").textContent()).toBe("so far\n3 failed");
			await a.page.getByText("Edited").click();
			expect(await a.page.locator(".step[open] .removed").textContent()).toBe("-drop(tag)\n");
			await a.shoot("steps");

			const reply = a.page.locator(".assistant").last();
			expect(await reply.textContent()).toContain('<b>bold</b> and <img src=x onerror="alert(1)">');
			expect(await reply.locator("b, img, script, [style]").count()).toBe(0);
			expect(await reply.locator("a").allTextContents()).toEqual(["the issue", "Image: A chart"]);
			expect(await reply.locator("ol li, td, .added, .removed").count()).toBe(2 + 4 + 1 + 1);
			expect(await reply.locator("pre").evaluate((pre) => pre.scrollWidth > pre.clientWidth)).toBe(true);
			expect(requested).toEqual([]);
			await b.shoot("markdown");
		});

		test("meets WCAG AA in a terminal that reports no colours, and in a light theme", async () => {
			box.backend.reply({ status: 400, error: { message: "The model is not available." } });
			await a.send("And now?");
			await a.sees("The model is not available.");
			await a.send("/new");
			await a.sees("Slash commands are not run from the phone.");
			expect(await a.draft()).toBe("/new");
			await a.page.setViewportSize({ width: 320, height: 2000 });
			expect(await a.accessibilityFaults()).toEqual([]);
			await a.shoot("errors");

			await pi.submit("/light");
			await a.page.locator("html[data-appearance=light]").waitFor();
			expect(await a.accessibilityFaults()).toEqual([]);
			await a.page.setViewportSize({ width: 320, height: 640 });
			await a.shoot("errors-light");
			await b.shoot("markdown-light");
			await a.tap("Dismiss");
		});

		test("has both answers when a second question is sent during the first, and shows a compaction", async () => {
			const answerFirst = holdReply();
			box.backend.reply(say("Second answer."));
			await a.send("First question");
			await until(() => prompts().includes("First question"));
			await a.draftBecomes("");
			await a.send("Second question");
			await b.sees("Queued");
			answerFirst(say("First answer."));
			await a.sees("Second answer.");
			expect((await a.rows()).slice(-4)).toEqual([
				"First question",
				"First answer.",
				"Second question",
				"Second answer.",
			]);
			expect(await a.page.locator(".queued").count()).toBe(0);

			await a.statusBecomes("Ready");
			const summary = Promise.withResolvers();
			const { fallback } = box.backend;
			box.backend.fallback = (request) => summary.promise.then(() => fallback(request));
			await pi.submit("/compact");
			await a.statusBecomes("Compacting");
			await a.send("Sent while compacting");
			await a.sees("Queued");
			summary.resolve();
			box.backend.fallback = fallback;
			await a.sees("Compacted the context.");
			await until(() => prompts().includes("Sent while compacting"));
		});

		test("keeps the reading position through a reconnect and new messages", async () => {
			const heading = a.page.getByText("Let me look.");
			await heading.evaluate((element) => element.scrollIntoView());
			await a.page.evaluate(() => new Promise(requestAnimationFrame));
			const { y } = await heading.boundingBox();
			await goOffline(a);
			box.backend.reply(say("Said while you were away."));
			await b.send("Go on");
			await b.sees("Said while you were away.");
			a.network.restore();
			await a.sees("Said while you were away.");
			expect((await heading.boundingBox()).y).toBeCloseTo(y, 0);
		});

		test("during a long command a message is delivered or back in the draft, and Stop lists what runs on", async () => {
			const cmd = "echo $$ > pid; exec sleep 600";
			pi.type("typed on the computer");
			box.backend.reply(run(cmd, { yield_time_ms: 30_000 }));
			holdReply();
			await a.send("Build it");
			await a.sees(cmd);
			await a.send("How far is it?");
			await until(() => prompts().at(-1) === "How far is it?");

			await a.draftBecomes("");
			await a.send("Use the\tother target");
			await pi.shows("other target");
			await a.page.locator(".queued", { hasText: "other target" }).waitFor();
			await a.draftBecomes("");
			await a.type("And");
			await a.shoot("queued");
			await a.tap("Stop");
			await bothDraftsBecome("Use the\tother target\n\nAnd");
			await a.sees("Pi was stopped before it read your message.");
			await pi.hides("other target");
			await pi.shows("typed on the computer");
			pi.type(KEYS.ctrlC);
			expect(prompts().at(-1)).toBe("How far is it?");

			await a.statusBecomes("Ready · 1 in the background");
			await a.shoot("background");
			await until(() => a.page.$eval("#scroller", (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 2));
			const pid = Number(box.read("pid"));
			expect(isAlive(pid)).toBe(true);
			await a.tap(`Stop ${cmd}`);
			await b.page.locator("#background").waitFor({ state: "hidden" });
			await until(() => !isAlive(pid));
			await until(async () => (await a.rows()).at(-1).startsWith(`Ended ${cmd}`));
		});

		test("an undo is reported in the words for the user", async () => {
			box.backend.reply(
				toolCall("apply_patch", "*** Begin Patch\n*** Add File: undone.txt\n+x\n*** End Patch"),
				say("Added it."),
			);
			await a.send("Add a file");
			await a.sees("Added it.");
			await a.statusBecomes("Ready");
			await pi.submit("/codex undo yes");
			await until(async () => (await a.rows()).at(-1).startsWith("Undone undone.txt (removed)"));
			expect((await a.rows()).join()).not.toContain("Read these files again");
		});

		test.if(HAS_SANDBOX)("the sandbox's questions are answered from either phone", async () => {
			await pi.submit("/codex set sandbox.mode read-only");
			const escalated = (cmd) =>
				run(cmd, { sandbox_permissions: "require_escalated", justification: "To <b>write</b>" });
			box.backend.reply(escalated("touch declined"), escalated("touch allowed"), say("Touched."));
			await a.send("Touch a file");
			await a.sees("$ touch declined");
			await a.sees("To <b>write</b>");
			await a.statusBecomes("Waiting for your answer");
			await a.page.getByLabel("What should the model do instead?").fill("Use another name");
			expect(await a.accessibilityFaults()).toEqual([]);
			await a.shoot("question");
			await a.tap("Decline");
			await b.sees("$ touch allowed");
			expect(JSON.stringify(toolOutputs(box.last).at(-1))).toContain("Use another name");
			await b.tap("Allow once");
			await a.sees("Touched.");
			expect(["declined", "allowed"].map((name) => existsSync(join(box.cwd, name)))).toEqual([false, true]);
			expect((await a.rows()).slice(-3, -1)).toEqual(["Failed touch declined", "Ran touch allowed"]);
			await pi.hides("Allow once");
			await pi.submit("/codex set sandbox.mode off");
		});

		test("a usage limit can be waited out from the phone", async () => {
			const resets_at = Math.round(Date.now() / 1000) + 3600;
			box.backend.reply({ status: 429, error: { type: "usage_limit_reached", message: "Limit", resets_at } });
			await a.send("One task too many");
			await a.tap(/^Wait for the reset/);
			await a.statusBecomes("Waiting for the usage limit");
			await a.tap("Stop");
		});

		test("without a login, Send gives the error and keeps the text", async () => {
			await pi.submit("/logout");
			await pi.shows(/select provider to logout/i);
			pi.type(KEYS.enter);
			await pi.shows(/logged out/i);
			await a.send("Are you there?");
			await a.sees(/not logged in|no model selected/);
			await bothDraftsBecome("Are you there?");
			box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth() } });
			await a.tap("Send");
			await until(() => prompts().at(-1) === "Are you there?");
		});
	});

	describe("the draft", () => {
		test("outlasts a stall in either direction, which is shown, and a Send during it goes out once", async () => {
			await a.type("Before the stall.");
			await b.draftBecomes("Before the stall.");
			a.network.stall();
			b.network.stall("up");
			await a.type(" During it.");
			await Promise.all([a.statusBecomes("Offline"), b.statusBecomes("Offline")]);
			await a.tap("Send");
			await a.sees("Sending when back online…");
			await a.type("After Send.");
			await a.shoot("offline");
			// The server gets the request, but its acknowledgement is lost with the connection.
			a.network.restore();
			a.network.stall("down");
			await until(() => prompts().at(-1) === "Before the stall. During it.");
			a.network.reset();
			a.network.restore();
			// The other phone has changed networks: its old connection never answers or closes.
			b.network.abandon();
			b.network.restore();
			await bothDraftsBecome("After Send.");
			await b.statusBecomes("Ready");
			await until(() => a.button("Send").isEnabled());
			expect(await a.page.locator("#problem").isHidden()).toBe(true);
			expect(prompts().filter((text) => text.includes("During it."))).toHaveLength(1);
		});

		test("does not come back with a phone that was away when it was sent", async () => {
			await a.type("Sent by the other phone");
			await b.draftBecomes("Sent by the other phone");
			await goOffline(a);
			await b.tap("Send");
			await b.draftBecomes("");
			await reloadWhileOffline(a);
			await a.statusBecomes("Ready");
			await bothDraftsBecome("");
		});

		test("merges offline edits and typing at the same time, and is sent once when both tap Send", async () => {
			await a.type("Shared. ");
			await b.draftBecomes("Shared. ");
			await goOffline(a);
			await Promise.all([a.type("Offline 👍. "), b.type("Online 👎. ")]);
			a.network.restore();
			await draftsMerge("Shared. ", "Offline 👍. ", "Online 👎. ");

			for (const { network } of [a, b]) network.delay(40);
			const typing = ["aardvarks and anteaters; ", "BEAVERS, BEARS, BISON; "];
			await Promise.all([a, b].map(({ page }, index) => page.keyboard.type(typing[index], { delay: 5 })));
			await draftsMerge("Shared. ", "Offline 👍. ", "Online 👎. ", ...typing);

			const text = await a.draft();
			for (const { network } of [a, b]) network.stall();
			await Promise.all([a.tap("Send"), b.tap("Send")]);
			for (const { network } of [a, b]) network.restore();
			await bothDraftsBecome("");
			await until(() => prompts().at(-1) === text);
			await until(async () => (await a.page.isVisible("#problem")) !== (await b.page.isVisible("#problem")));
			expect(prompts().filter((prompt) => prompt.includes("BEAVERS"))).toHaveLength(1);
		});

		test("outlasts a reload while offline, and refuses a paste that is too long", async () => {
			await goOffline(a);
			await a.type("Typed in a tunnel");
			await a.type("x".repeat(65_536));
			await a.sees("at most 65,536 characters");
			await reloadWhileOffline(a);
			await bothDraftsBecome("Typed in a tunnel");
		});

		test("loses no word and sends none twice, under seeded edits, sends, reloads and cuts on two phones", async () => {
			const seed = Number(process.env.PI_CODEX_TEST_SEED ?? 7);
			const kinds = "type type type type type erase send send stall up down cut reset delay restore restore reload";
			const step = fc.tuple(fc.constantFrom(0, 1), fc.constantFrom(...kinds.split(" ")), fc.nat());
			const [steps] = await fc.sample(fc.noBias(fc.array(step, { minLength: 120, maxLength: 120 })), {
				seed,
				numRuns: 1,
			});
			const wordsIn = (text) => text.match(/w\d+;/g) ?? [];
			const [typed, erased] = [[], new Set()];

			/** Selects a word or the gap before it, and edits there before any update can arrive. */
			const edit = (phone, position, word) =>
				phone.page.$eval(
					"#draft",
					(area, [position, word]) => {
						const words = [...area.value.matchAll(/w\d+;/g)];
						const found = words[position % (words.length + 1)];
						const at = found?.index ?? area.value.length;
						area.setSelectionRange(at, word ? at : at + (found?.[0].length ?? 0));
						area.dispatchEvent(new InputEvent("beforeinput"));
						area.setRangeText(word, area.selectionStart, area.selectionEnd, "end");
						area.dispatchEvent(new InputEvent("input"));
						return found?.[0];
					},
					[position, word],
				);

			for (const [which, kind, number] of steps) {
				const phone = [a, b][which];
				if (kind === "type") await edit(phone, number, typed[typed.push(`w${typed.length};`) - 1]);
				else if (kind === "erase") erased.add(await edit(phone, number, ""));
				else if (kind === "send") await phone.page.$eval("#send", (button) => button.click());
				else if (kind === "up" || kind === "down") phone.network.stall(kind);
				else if (kind === "delay") phone.network.delay(number % 80);
				else if (kind !== "reload") phone.network[kind]();
				else {
					phone.network.reset();
					phone.network.restore();
					await until(() => phone.page.goto(phone.network.origin).catch(() => {}));
				}
				// The steps are faster than a reconnect, so without this wait the phones would be offline throughout.
				if (kind === "restore") {
					await phone.page.evaluate(() => dispatchEvent(new Event("online")));
					await phone.page.locator("#activity:is([data-state=idle], [data-state=working])").waitFor();
				}
			}

			for (const { network } of [a, b]) network.restore();
			// Each phone's last word reaches the other only after all that it did before.
			for (const phone of [a, b]) await edit(phone, 0, typed[typed.push(`w${typed.length};`) - 1]);
			const hasLastWords = (text) => typed.slice(-2).every((word) => text.includes(word));
			const isSettled = async ({ button, draft }) => (await button("Send").isEnabled()) && hasLastWords(await draft());
			await until(async () => (await isSettled(a)) && (await isSettled(b)) && (await a.draft()) === (await b.draft()));
			await a.tap("Send");
			await bothDraftsBecome("");
			await until(() => hasLastWords(prompts().at(-1)));

			const sent = prompts().flatMap(wordsIn);
			expect(new Set(sent).size).toBe(sent.length);
			expect(typed.filter((word) => !sent.includes(word) && !erased.has(word))).toEqual([]);
		});
	});

	describe.if(HAS_SOUND)("dictation", () => {
		/** Starts to dictate, and resolves to the transcriber's session once that has heard speech. */
		async function speak(phone) {
			const index = box.dictation.sessions.length;
			await phone.tap("Dictate");
			await until(() => secondsOf(box.dictation.sessions[index]?.heard() ?? []) > 0.3, undefined, undefined, 100);
			return box.dictation.sessions[index];
		}

		test("keeps a partial text, can be retried after a reload, and merges with an offline edit", async () => {
			await goOffline(b);
			await b.type("Offline. ");
			box.dictation.replies.push({ partial: "Fix the" }, "Fix the failing test");
			await speak(a);
			await a.shoot("dictating");
			await a.tap("Dictate");
			await a.draftBecomes("Fix the");
			await a.microphoneBecomes(false);
			await a.page.reload();
			await a.sees("Dictation is incomplete");
			await a.shoot("failed");
			await a.tap("Retry");
			await a.draftBecomes("Fix the failing test");
			b.network.restore();
			await draftsMerge("Offline. ", "Fix the failing test");
		});

		test("loses no audio to a stall and a reset, and Send waits for its words", async () => {
			await a.page.evaluate(() => {
				const send = WebSocket.prototype.send;
				window.spoken = new Map();
				WebSocket.prototype.send = function (json) {
					const { number, request } = JSON.parse(json);
					if (request?.type === "speech") spoken.set(number, atob(request.audio).length / 2);
					send.call(this, json);
				};
			});
			const words = Promise.withResolvers();
			box.dictation.replies.push(words.promise);
			await a.type("Delete the build");
			const session = await speak(a);
			a.network.stall();
			const pieces = await a.page.evaluate(() => spoken.size);
			await a.page.waitForFunction((count) => spoken.size > count + 5, pieces);
			a.network.reset();
			a.network.restore();
			await a.tap("Send");
			await a.microphoneBecomes(false);
			await a.sees("Sending after the dictated words…");
			words.resolve("only if the tests pass");
			await until(() => prompts().at(-1) === "Delete the build only if the tests pass");
			expect(session.heard().length).toBe(await a.page.evaluate(() => [...spoken.values()].reduce((x, y) => x + y)));
			await a.page.reload();
		});
	});

	describe.if(HAS_SOUND)("a call", () => {
		test("moves from the computer to a phone, to another, and back", async () => {
			await pi.submit("/codex voice realtime");
			const call = await box.call();
			await a.tap("Move call here");
			await until(async () => (await sound.openMicrophones()) === 0);
			await call.hears();
			using recorded = sound.record();
			call.play(tone(700, 3));
			await recorded.holds("spk", 700);
			call.turn("user", "How did it go?");
			call.turn("assistant", "It is fixed, and all the tests pass.");
			await a.sees("all the tests pass");
			await a.shoot("call");
			await a.tap("Mute");
			await b.button("Unmute").waitFor();
			expect(await a.accessibilityFaults()).toEqual([]);

			await b.tap("Move call here");
			await a.button("Move call here").waitFor();
			await b.sees("Muted");
			await b.microphoneBecomes(false);
			await pi.submit("/codex voice realtime");
			await b.button("Move call here").waitFor();
			expect(await sound.openMicrophones()).toBe(0);
			await a.tap("Unmute");
			await until(async () => (await sound.openMicrophones()) === 1);
			expect(box.calls).toHaveLength(1);
			await a.tap("End");
			await until(async () => (await sound.openMicrophones()) === 0);
		});

		test("comes back after a drop, and Mute and End close the microphone without the network", async () => {
			await a.tap("Talk to Pi");
			const call = await box.call(1);
			await call.hears();
			await goOffline(a);
			await a.sees("Reconnecting…");
			await pi.shows("call live without a device");
			a.network.restore();
			await a.sees("Listening");
			call.frames = [];
			await call.hears();

			// Taps are read in the page's own turn, before it could have noticed the stall.
			const microphoneAfterTap = (id) =>
				a.page.$eval(id, async (button) => {
					button.click();
					await new Promise((resolve) => setTimeout(resolve));
					return streams.some(({ active }) => active);
				});
			a.network.stall();
			expect(await microphoneAfterTap("#mute")).toBe(false);
			a.network.restore();
			await pi.shows("call live on phone, muted");
			await a.tap("Unmute");
			await a.microphoneBecomes(true);
			a.network.stall();
			expect(await microphoneAfterTap("#hang-up")).toBe(false);
			a.network.restore();
			await until(() => call.channel.readyState === "closed");
		});

		test("that is refused or fails gives the reason in words", async () => {
			box.gates.push(() => Response.json({ error: { message: "Voice is not on your plan." } }, { status: 403 }));
			await a.tap("Talk to Pi");
			await a.sees("The service refused the call (403): Voice is not on your plan.");
			await a.microphoneBecomes(false);
			await a.tap("Talk to Pi");
			const call = await box.call(2);
			await a.sees("Listening");
			await pi.submit("/codex set voice.inputDevice Gone");
			await pi.submit("/codex voice realtime");
			await pi.shows('"Gone" is not connected');
			await pi.shows("call live on phone");
			call.send("error", { error: { message: "The session has expired." } });
			await a.sees("The call has ended. The session has expired.");
			await a.microphoneBecomes(false);
		});

		test("on a phone ends with the server", async () => {
			await a.tap("Talk to Pi");
			const call = await box.call(3);
			await pi.submit("/codex voice server");
			await a.sees("GipPity was stopped in Pi.");
			await a.microphoneBecomes(false);
			await until(() => call.channel.readyState === "closed");
			await pi.shows("links no longer work");
			server = await startServer(pi);
			for (const phone of [a, b]) await phone.page.getByLabel("Pairing link").fill(phone.network.link());
		});
	});

	test("says when /new has ended the server, and has the unsent text after pairing in a new tab", async () => {
		await goOffline(b);
		await b.type("Written offline.");
		holdReply();
		await a.send("A long task");
		await until(() => prompts().at(-1) === "A long task");
		await a.draftBecomes("");
		await a.send("Still queued.");
		await a.sees("Queued");
		await pi.submit("/new");
		await a.sees("GipPity has stopped, because /new started another session.");
		await a.sees("Your unsent text is kept.");
		await pi.shows("GipPity has stopped, because /new");
		expect(await a.accessibilityFaults()).toEqual([]);
		await a.shoot("ended");

		server = await startServer(pi);
		b.network.restore();
		await b.sees("Pair this device");
		const tab = await openTab(b.context, b.network.link(), problems);
		await tab.statusBecomes("Ready");
		expect([await tab.draft(), await tab.rows()]).toEqual(["Written offline.", []]);
		for (const phone of [a, b]) await phone.page.getByLabel("Pairing link").fill(phone.network.link());
		await draftsMerge("Still queued.", "Written offline.");
	});
});
