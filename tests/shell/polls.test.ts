import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { growWait, LONGEST_WAIT_MS } from "../../src/shell/growing-wait.ts";
import { available, call, messages, RUNTIME_PATHS, textOf, toolOutputs } from "../support/index.ts";
import { BRIEF, gate, HAS_PROCFS, PATIENT, parseResult, sandbox, sharedPi, shellOf } from "./support.ts";

const js = RUNTIME_PATHS.node ?? RUNTIME_PATHS.bun;

/** A watcher that has a new result for each poll, so that no test sits out a long wait. */
const BUSY_WATCHER = "while true; do echo 'Watching for changes'; sleep 0.6; done";

const isPollUpdate = ({ type, toolName }) => type === "tool_execution_update" && toolName === "write_stdin";
/** The time limit of each poll among these events, in seconds. */
function limits(events) {
	const byCall = events
		.filter(isPollUpdate)
		.map((event) => [event.toolCallId, event.partialResult.details.longestWaitSeconds]);
	return [...new Map(byCall).values()];
}

test("polls grow with the logarithm of the time, and stay within a prompt cache's life", async () => {
	const property = fc.property(
		fc.integer({ min: 1, max: 300_000 }),
		fc.integer({ min: 1, max: 600_000 }),
		(asked, jobMs) => {
			const waits = [];
			for (let waited = 0; waited < jobMs; waited += waits.at(-1)) waits.push(growWait(asked, waits.at(-1)));
			expect(waits.length).toBeLessThanOrEqual(jobMs <= 100_000 ? 3 : 5);
			expect(waits[0]).toBe(Math.min(asked, LONGEST_WAIT_MS));
			expect(Math.max(...waits)).toBeLessThan(300_000);
		},
	);
	await fc.assert(property, { seed: 7 });
});

describe("a poll", () => {
	const sh = sharedPi();

	test("waits longer each time, until the model makes another call", async () => {
		const { sessionId } = await sh.exec(BUSY_WATCHER);
		const poll = () => call("write_stdin", { session_id: sessionId, yield_time_ms: 1_000 });
		sh.box.backend.reply(poll(), poll(), poll(), poll(), call("exec_command", { cmd: "true" }), poll());
		expect(limits(await sh.pi.prompt("wait"))).toEqual([5, 20, 80, 270, 5]);
		await sh.write(sessionId, "", { terminate: true });
	});

	test.if(available("python3"))("is not needed while a typed line runs, unless the model names a time", async () => {
		const { sessionId } = await sh.exec("python3 -q", { tty: true });
		const chars = "import time; time.sleep(1); 6 * 7\n";
		expect((await sh.write(sessionId, chars, { yield_time_ms: undefined })).output).toEndWith("\n42\n>>> ");
		expect((await sh.write(sessionId, "time.sleep(600)\n", BRIEF)).output).not.toContain(">>> ");
		await sh.write(sessionId, "", { terminate: true });
	});

	test("is not needed for a command that keeps printing, and starts long after one that fell silent", async () => {
		await using box = await sandbox();
		const other = shellOf(await box.rpc());
		const printing = other.exec("for n in $(seq 11); do echo $n; sleep 1; done", { yield_time_ms: undefined });
		const poll = (request) =>
			call("write_stdin", { session_id: parseResult(textOf(toolOutputs(request).at(-1))).sessionId });
		const from = sh.pi.events.length;
		sh.box.backend.reply(call("exec_command", { cmd: "mkfifo silent; cat silent" }), poll);
		const run = sh.pi.prompt("build");
		await sh.pi.event(isPollUpdate, from);
		sh.box.write({ silent: "" });
		expect(limits(await run)[0]).toBeGreaterThanOrEqual(39);
		expect((await printing).exitCode).toBe(0);
	});

	test("ends when the user sends a message, but not for a follow-up", async () => {
		const { sessionId } = await sh.exec(`${gate("a")}; echo halfway; sleep 600`, BRIEF);
		const from = sh.pi.events.length;
		sh.box.backend.reply(call("write_stdin", { session_id: sessionId, yield_time_ms: 270_000 }));
		await sh.pi.send("prompt", { message: "wait" });
		await sh.pi.event(isPollUpdate, from);
		await sh.pi.send("follow_up", { message: "later" });
		sh.box.write({ a: "" });
		await sh.pi.event((event) => event.partialResult?.content[0].text === "halfway\n", from);
		await sh.pi.send("steer", { message: "change of plan" });
		await sh.pi.event("agent_settled", from);
		expect(parseResult(textOf(toolOutputs(sh.box.last).at(-1)))).toMatchObject({ sessionId, output: "halfway\n" });
		expect(messages(sh.box.last, "user").slice(-2)).toEqual(["change of plan", "later"]);
	});

	test("is what a command becomes when the user writes during its first call", async () => {
		const from = sh.pi.events.length;
		sh.box.backend.reply(
			call("exec_command", { cmd: "echo begun; sleep 600", ...PATIENT }),
			call("exec_command", { cmd: "echo quick" }),
		);
		await sh.pi.send("prompt", { message: "run" });
		await sh.pi.event((event) => event.partialResult?.content[0].text === "begun\n", from);
		await sh.pi.send("steer", { message: "never mind" });
		await sh.pi.event("agent_settled", from);
		const [interrupted, quick] = toolOutputs(sh.box.last)
			.slice(-2)
			.map((item) => parseResult(textOf(item)));
		expect(interrupted.sessionId).toBeGreaterThan(0);
		expect(interrupted.seconds).toBeLessThan(29);
		expect(quick).toMatchObject({ exitCode: 0, output: "quick\n" });
	});

	test("in a script keeps its time, unless the model sends that one poll again and again", async () => {
		await using box = await sandbox({ settings: { executionMode: "code" } });
		const pi = await box.rpc();
		await pi.tool(
			"exec",
			`store("id", (await tools.exec_command({ cmd: ${JSON.stringify(BUSY_WATCHER)} })).session_id)`,
		);
		const poll = `await tools.write_stdin({ session_id: load("id"), yield_time_ms: 6000 });`;
		box.backend.reply(...[poll + poll, poll + poll, poll, poll].map((cell) => call("exec", cell)));
		expect(limits(await pi.prompt("wait"))).toEqual([6, 6, 6, 6, 6, 24]);
	});
});

describe.if(HAS_PROCFS || available("lsof"))("a command that never ends by itself", () => {
	const listen = (then) => `const server = require("node:http").createServer((request, response) => {
		console.log("GET " + request.url);
		response.end("hello");
	}).listen(0, "127.0.0.1", () => { const { port } = server.address(); ${then} });`;
	const finish = (ms) => `setTimeout(() => { console.log("passed"); process.exit(); }, ${ms});`;
	const announce = `console.log("http://127.0.0.1:" + port);`;
	const sh = sharedPi({
		files: {
			"server.cjs": listen(announce),
			"quiet.cjs": listen(`console.log("starting"); ${finish(1_000)}`),
			"timer.cjs": listen(announce + finish(1_000)),
			"computing.cjs": listen(`${announce} for (const end = Date.now() + 1000; Date.now() < end; ); ${finish(0)}`),
			"rebuild.cjs": `
				require("node:fs").watch("src", () => {
					console.log("changed");
					for (const end = Date.now() + 600; Date.now() < end; );
					setTimeout(() => console.log("rebuilt"), 100);
				});
				console.log("built");`,
			"lock.py": [
				"import socket, threading",
				"server = socket.create_server(('127.0.0.1', 0))",
				"print('metrics on port', server.getsockname()[1], flush=True)",
				"threading.Event().wait(1)",
				"print('passed')",
			].join("\n"),
			"src/a": "",
		},
	});
	const seesTimers = HAS_PROCFS && Boolean(RUNTIME_PATHS.node);

	test.each([false, true])("a server returns once it listens and is idle, with tty %p", async (tty) => {
		const { sessionId, output, note } = await sh.exec(`${js} server.cjs`, { tty });
		expect(note).toContain("listening and idle");
		expect(await (await fetch(`${output.trim()}/page`)).text()).toBe("hello");
		expect(await sh.write(sessionId)).toMatchObject({ output: "GET /page\n", note });
		expect((await sh.write(sessionId, "", { terminate: true })).exitCode).toBe(143);
	});

	test.if(available("python3"))("so does Python's, which wakes twice a second", async () => {
		const { sessionId, note } = await sh.exec("python3 -u -m http.server --bind 127.0.0.1 0");
		expect(note).toContain("listening and idle");
		await sh.write(sessionId, "", { terminate: true });
	});

	test.each(
		[
			["that only opens a port", `${js} quiet.cjs`],
			["that prints its address and computes", `${js} computing.cjs`],
			["that prints its address and has a timer", seesTimers && `${js} timer.cjs`],
			["that is named as one", `${js} timer.cjs --test-name`],
			["that sleeps while its server starts", `${js} server.cjs & sleep 1.5; kill $!; echo passed`],
			["that waits for a lock beside its server", HAS_PROCFS && available("python3") && "python3 lock.py"],
			["that prints progress between pauses", "for n in 1 2; do echo step; sleep 0.5; done; echo passed"],
		].filter(([, cmd]) => cmd),
	)("a test run %s is waited for", async (_name, cmd) => {
		expect(await sh.exec(cmd)).toMatchObject({ exitCode: 0, output: expect.stringContaining("passed") });
	});

	test("a client that waits for an answer beside a server is waited for", async () => {
		const answerLate = () => Bun.sleep(1_500).then(() => new Response("passed"));
		using remote = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: answerLate });
		const client = `fetch("${remote.url}").then((answer) => answer.text()).then(console.log)`;
		const result = await sh.exec(`${js} server.cjs & ${js} -e '${client}'; kill $!`);
		expect(result).toMatchObject({ exitCode: 0, output: expect.stringContaining("passed") });
	});

	test("a watcher returns when its round is done, and not in the middle of it", async () => {
		const { sessionId, output, note } = await sh.exec(`${js} rebuild.cjs ${HAS_PROCFS ? "" : "--watch"}`);
		expect([output, note]).toEqual(["built\n", "It is idle, and keeps running."]);
		await sh.exec("touch src/a");
		expect(await sh.write(sessionId)).toMatchObject({ output: expect.stringMatching(/^changed\n.*rebuilt\n$/s), note });
	});
});
