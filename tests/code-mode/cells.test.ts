import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { call, declaredTools, RUNTIMES, sandbox, textOf, toolNames, toolOutputs, until } from "../support/index.ts";
import { CODE, cell, cellId, helpersOf, isAlive, PNG, printed, sharedPi } from "./support.ts";

test.each(RUNTIMES)("on %s, a cell composes the core tools behind exec and wait", async (runtime) => {
	await using box = await sandbox({ runtime, settings: { ...CODE, rewind: { enabled: false } } });
	box.backend.reply(
		call(
			"exec",
			`const patched = await tools.apply_patch("*** Begin Patch\\n*** Add File: a.txt\\n+hello\\n*** End Patch");
			const { output, exit_code } = await tools.exec_command({ cmd: "cat a.txt" });
			text([patched.files[0].path, output, exit_code]);`,
		),
	);
	expect(await box.print("go")).toEqual({ stdout: "done\n", stderr: "", code: 0 });
	expect(printed(textOf(toolOutputs(box.last)[0]))).toBe('["a.txt","hello\\n",0]');
	expect(toolNames(box.last)).toEqual(["exec", "wait"]);
	expect(declaredTools(box.last)[0]).toMatchObject({ type: "custom", format: { syntax: "lark" } });
	for (const name of ["exec_command", "write_stdin", "apply_patch", "view_image"]) {
		expect(declaredTools(box.last)[0].description).toContain(`${name}(`);
	}
});

describe("a cell", () => {
	const s = sharedPi({ settings: CODE, files: { "dot.png": Buffer.from(PNG, "base64") } });
	const wait = (args) => s.pi.tool("wait", args);

	test("prints values, and not its last expression", async () => {
		expect(await s.cell("1 + 1")).toBe("");
		expect(
			await s.cell("text('a', 'b'); text({ n: 1n }); text(undefined); text(null); text(new Set([1])); text(2)"),
		).toBe('a\n{"n":"1"}\nundefined\nnull\n[1]\n2');
		expect(await s.cell("text(new TypeError('why')); text('\\x1b[31mred\\x1b[0m')")).toBe("TypeError: why\nred");
	});

	test("prints cycles and causes", async () => {
		expect(await s.cell("const o = { re: /x/ }; o.o = o; console.log(o)")).toBe('{"re":"/x/","o":"[repeated]"}');
		expect(await s.exec("await Promise.any([Promise.reject('why')])")).toEndWith('AggregateError\nCaused by: ["why"]');
	});

	test("reports a failure that nothing awaited, and not one that was caught late", async () => {
		const code = `Promise.reject("lost"); const late = Promise.reject("late");
			await new Promise((r) => setTimeout(r, 5)); await late.catch(() => {})`;
		expect(await s.cell(code)).toBe("Uncaught in the background: lost");
	});

	test("names audio that it cannot pass on", async () => {
		const block = "{ type: 'audio', data: 'AAAA', mimeType: 'audio/wav' }";
		expect(await s.cell(`audio(${block}); content([${block}])`)).toMatch(/^(\(audio omitted: .*\)\n?){2}$/);
	});

	test("starts fresh, in strict mode", async () => {
		await s.cell("globalThis.left = 1; Array.prototype.left = 1");
		expect(await s.cell("text([typeof left, typeof [].left])")).toBe('["undefined","undefined"]');
		expect(await s.exec("undeclared = 1")).toContain("ReferenceError");
	});

	test("may use a fence, console.log, a top-level return, and a global's name for a variable", async () => {
		expect(await s.cell("```js\nconsole.log('a', { b: 1 });\nconst text = 2, Map = 3;\nreturn text + Map;\n```")).toBe(
			'a {"b":1}\n5',
		);
	});

	test("that fails keeps its output, and points at the line", async () => {
		expect(await s.exec("text('before');\n\nnull.x")).toMatch(
			/^Script failed\n.*\nOutput:\nbefore\nScript error:\nTypeError: .*\n +at .*exec_main.mjs:3:\d+\)?$/,
		);
		expect(await s.exec("```js\nconst a = 1;\nconst b = `x`y`;\n```")).toContain("exec_main.mjs:3\nconst b = `x`y`;\n");
		expect(await s.exec("text(1);\nif (1) {")).toContain("exec_main.mjs:2\nif (1) {");
		expect(await s.exec("throw undefined")).toMatch(/^Script failed[\s\S]*Script error:\nundefined$/);
		expect(await s.exec("await new Promise(() => setTimeout(() => { throw 'late' }))")).toEndWith(
			"Script error:\nlate",
		);
	});

	test("with a bad pragma or no source gets one line", async () => {
		expect(await s.exec('// @exec: {"timeout": 1}\n1')).toBe(
			"The exec pragma takes yield_time_ms and max_output_tokens, not timeout.",
		);
		expect(await s.exec("// @exec: {oops}\n1")).toStartWith("The exec pragma is not valid JSON");
		expect(await s.exec("// @exec: {}\n")).toBe("exec needs JavaScript source after the pragma.");
	});

	test("takes a patch with backticks and ${} raw, and says so when quoting breaks", async () => {
		const patch = "*** Begin Patch\n*** Add File: raw.js\n+const s = `a ${b} \\n`;\n*** End Patch";
		expect(await s.exec(`await tools.apply_patch(\`${patch}\`)`)).toContain("Send the patch alone");
		expect(await s.cell(patch)).toContain("A raw.js");
		expect(s.box.read("raw.js")).toBe("const s = `a ${b} \\n`;\n");
	});

	test("is not the only way in: a core tool that the model calls directly still runs", async () => {
		expect(await s.pi.tool("exec_command", { cmd: "echo direct" })).toEndWith("Output:\ndirect\n");
	});

	test("is cut to its budget, head and tail, however much it prints", async () => {
		expect(await s.cell('// @exec: {"max_output_tokens": 5}\r\ntext("é".repeat(100))')).toBe(
			"Warning: truncated output (original token count: 50)\nTotal output lines: 1\n\nééééé…45 tokens truncated…ééééé",
		);
		expect(await s.cell('// @exec: {"max_output_tokens": 50000}\ntext("x".repeat(80000))')).toMatch(
			/^x{24000}…8000 tokens truncated…x{24000}$/,
		);
		const flood = await s.cell(
			"text('first'); for (let i = 0; i < 5e4; i++) text('x'.repeat(99)); text('y'.repeat(2e7) + 'last')",
		);
		expect(flood).toMatch(
			/^Warning: truncated output \(original token count: 6250003\)\n.*omitted.*\n\nfirst\n[\s\S]*ylast$/,
		);
		expect(flood.length).toBeLessThan(41_000);
	});

	test("has exit, timers, and helpers for settled promises", async () => {
		expect(await s.cell("text(1); try { exit() } catch {} text(2)")).toBe("1");
		expect(
			await s.cell(
				"setTimeout(() => text('never'), 1e12); clearTimeout(setTimeout(() => text('no'))); await new Promise((r) => setTimeout(r, 5))",
			),
		).toBe("");
		expect(
			await s.cell(`const slow = new Promise((r) => setTimeout(r, 5, "slow"));
				await stream_settled([slow, Promise.reject("no")], text);
				content([{ type: "text", text: "block" }]);`),
		).toBe('{"index":1,"status":"rejected","reason":"no"}\n{"index":0,"status":"fulfilled","value":"slow"}\nblock');
	});

	test("stores JSON values, also when it then throws", async () => {
		await s.exec("store('k', { a: [1] }); store('gone', 1); store('gone', undefined); throw 1");
		expect(await s.cell("text([load('k'), typeof load('gone')])")).toBe('[{"a":[1]},"undefined"]');
		expect(await s.exec("store('f', () => {})")).toContain("A stored value must be a JSON value");
		expect(await s.exec("store('big', 'x'.repeat(17 << 20))")).toContain("store() holds 16 MiB");
	});

	test("shows an image only through image(), and never a damaged one", async () => {
		const images = async (code) => {
			const { output } = await s.pi.toolOutput("exec", code);
			return typeof output === "string" ? output : output.filter((part) => part.type === "input_image").length;
		};
		expect(printed(await images("await tools.view_image({ path: 'dot.png' })"))).toBe("");
		expect(
			await images(
				`image(await tools.view_image({ path: "dot.png" })); image({ type: "image", data: "${PNG}", mimeType: "image/png" })`,
			),
		).toBe(2);
		expect(await images("image('data:image/png;base64,AAAA')")).toContain("Image 1 was left out");
		expect(await images(`image("${s.box.backend.origin}/a.png")`)).toContain("image() takes a base64 data URL");
	});

	test("lists its tools with signatures, and gets failures as strings", async () => {
		expect(await s.cell("text(ALL_TOOLS.find((t) => t.name === 'exec_command').description)")).toMatch(
			/tools.exec_command\(input: \{cmd: string.*Promise<\{/,
		);
		expect(await s.cell("text([Object.keys(tools).includes('apply_patch'), 'nope' in tools, 'exec' in tools])")).toBe(
			"[true,false,false]",
		);
		expect(
			await s.cell(
				"for (const r of await Promise.allSettled([tools.exec_command('ls'), tools.apply_patch(1)])) text([r.reason])",
			),
		).toMatch(/^\["tool `exec_command` expects a JSON object for arguments"\]\n\["tool `apply_patch` expects/);
		expect(await s.cell("text(typeof tools.nope)")).toBe("undefined");
		expect(await s.exec("await tools.nope()")).toEndWith("\ntools.nope does not exist. See ALL_TOOLS.");
	});

	test("runs calls concurrently, and cancels those that it does not await", async () => {
		const meet = (mine, other) =>
			`tools.exec_command({ cmd: "touch ${mine}; until [ -e ${other} ]; do sleep 0.01; done" })`;
		expect(
			await s.cell(`text((await Promise.all([${meet("p", "q")}, ${meet("q", "p")}])).map((r) => r.exit_code))`),
		).toBe("[0,0]");
		const left = `tools.exec_command({ cmd: "echo $$ > pid; sleep 60" }); await tools.exec_command({ cmd: "until [ -s pid ]; do sleep 0.01; done" })`;
		expect(await s.cell(left)).toBe("Cancelled 1 unfinished tool call.");
		await until(() => !isAlive(s.box.read("pid").trim()));
	});

	test("yields, gives wait only its new output, and is then closed", async () => {
		const from = s.pi.events.length;
		s.box.backend.reply(
			call(
				"exec",
				"text('one'); await tools.exec_command({ cmd: 'true' }); await yield_control(); await tools.exec_command({ cmd: 'until [ -e go ]; do sleep 0.01; done' }); text('two')",
			),
			(request) => {
				s.box.write({ go: "" });
				return call("wait", { cell_id: cellId(textOf(toolOutputs(request).at(-1))) });
			},
		);
		await s.pi.prompt("go");
		const [first, second] = toolOutputs(s.box.last).slice(-2).map(textOf);
		expect(first).toEndWith("Output:\none");
		expect(printed(second)).toBe("two");
		const nested = s.pi.events
			.slice(from)
			.filter((event) => event.type === "tool_execution_start" && event.parentToolCallId);
		expect(nested).toHaveLength(2);
		expect(await wait({ cell_id: cellId(first) })).toMatch(
			/^Script failed\n[\s\S]*Script error:\nexec cell \d+ not found$/,
		);
	});

	test("puts what follows yield_control in the next result", async () => {
		const first = await s.exec("text('one'); yield_control(); text('two')");
		expect(first).toEndWith("Output:\none");
		expect(printed(await wait({ cell_id: cellId(first) }))).toBe("two");
	});

	test("goes on in the background after a yield", async () => {
		const id = cellId(
			await s.exec("await yield_control(); await tools.exec_command({ cmd: 'touch later' }); text('late')"),
		);
		await until(() => existsSync(join(s.box.cwd, "later")));
		expect(printed(await wait({ cell_id: Number(id) }))).toBe("late");
	});

	test("lists live shell sessions, and a wrong kind of id names the right tool", async () => {
		const started = await s.cell("await tools.exec_command({ cmd: 'sleep 60', yield_time_ms: 250 })");
		const [, session] = /^Shell sessions still running: (\d+) \(sleep 60\)$/.exec(started);
		expect(await wait({ cell_id: session })).toContain(`tools.write_stdin({session_id: ${session}})`);
		const id = cellId(await s.exec('// @exec: {"yield_time_ms": 0}\nawait new Promise(() => {})'));
		expect(await s.exec(`await tools.write_stdin({ session_id: ${id} })`)).toContain(
			`${id} is an exec cell: use the wait tool`,
		);
		await wait({ cell_id: id, terminate: true });
		expect(
			await s.cell(`await tools.write_stdin({ session_id: ${session}, chars: "\\x03", yield_time_ms: 20000 })`),
		).toBe("");
	});

	test.each(["while (true) {}", "for (;;) await 0", "(async () => { for (;;) await 0 })()"])(
		"in an endless loop costs only itself: %s",
		async (loop) => {
			const other = cellId(
				await s.exec(
					"await yield_control(); await tools.exec_command({ cmd: 'until [ -e free ]; do sleep 0.02; done; rm free', yield_time_ms: 30000 }); text('alive')",
				),
			);
			const spinning = await s.exec(`text('start'); yield_control(); ${loop}`);
			expect(spinning).toEndWith("start");
			expect(await s.cell("text('beside')")).toBe("beside");
			expect(await wait({ cell_id: cellId(spinning), terminate: true })).toStartWith("Script terminated\n");
			s.box.write({ free: "" });
			expect(printed(await wait({ cell_id: other, yield_time_ms: 60_000 }))).toBe("alive");
		},
	);

	test("that eats memory or loses its helper fails with the cause, and the store survives", async () => {
		expect(
			await s.exec("store('kept', 1); const all = []; for (;;) all.push(new Uint8Array(1 << 24).fill(1))"),
		).toMatch(/^Script failed[\s\S]*out of memory \(the limit is 1024 MiB\)/);
		const id = cellId(await s.exec("await yield_control(); await new Promise(() => {})"));
		for (const pid of helpersOf(s.pi, "cell")) process.kill(pid, "SIGKILL");
		expect(await wait({ cell_id: id })).toContain("The cell helper was ended by SIGKILL");
		expect(await s.cell("text([load('kept'), (await tools.exec_command({ cmd: 'echo ok' })).output])")).toBe(
			'[1,"ok\\n"]',
		);
	});

	test("is stopped, with its commands, when the user aborts", async () => {
		s.box.backend.reply(
			call("exec", "await tools.exec_command({ cmd: 'echo $$ > aborted; sleep 60' }); while (true) {}"),
		);
		const run = s.pi.prompt("go");
		const pid = await until(() => existsSync(join(s.box.cwd, "aborted")) && s.box.read("aborted").trim());
		await s.pi.send("abort");
		await run;
		await until(() => !isAlive(pid));
		expect(await s.cell("text('next')")).toBe("next");
		expect(textOf(toolOutputs(s.box.last).at(-2))).toStartWith("Script terminated");
	});
});

test("notify adds outputs to the call, which keep their place in later requests and after a resume", async () => {
	await using box = await sandbox({ settings: CODE });
	const exec = call("exec", `notify("one\\n"); text("main"); notify({ n: 2 }); image("data:image/png;base64,${PNG}")`);
	box.backend.reply(exec, call("exec", "notify(3)"));
	await box.print("go");
	const outputs = toolOutputs(box.last);
	const extra = { type: "custom_tool_call_output", call_id: exec.call_id, name: "exec" };
	expect(printed(textOf(outputs[0]))).toBe("main");
	expect(outputs[0].output.at(-1).type).toBe("input_image");
	expect(outputs.slice(1, 3)).toEqual([
		{ ...extra, output: "one\n" },
		{ ...extra, output: '{"n":2}' },
	]);
	expect([printed(outputs[3].output), outputs[4].output]).toEqual(["", "3"]);
	await box.print("again", ["--continue"]);
	expect(toolOutputs(box.last)).toEqual(outputs);
	await box.print("elsewhere", ["--continue", "--model", "other/plain"]);
	expect(textOf(toolOutputs(box.last)[1])).toEndWith("<exec_notification>3</exec_notification>");
});

test("a spinning cell does not outlive a killed Pi", async () => {
	await using box = await sandbox({ settings: CODE });
	const pi = await box.rpc();
	await pi.tool("exec", "yield_control(); while (true) {}");
	const helpers = helpersOf(pi, "cell");
	expect(helpers).not.toBeEmpty();
	pi.process.kill("SIGKILL");
	await until(() => !helpers.some(isAlive));
});

test("the store survives resume, and follows the branch into a fork", async () => {
	await using box = await sandbox({ settings: CODE });
	const first = await box.rpc();
	await cell(first, "store('n', 1)");
	await cell(first, "store('n', 2)");
	await first.close();
	const pi = await box.rpc(["--continue"]);
	expect(await cell(pi, "text(load('n'))")).toBe("2");
	await pi.send("fork", { entryId: (await pi.send("get_fork_messages")).messages[1].entryId });
	expect(await cell(pi, "text(load('n'))")).toBe("1");
});

test("the store survives a resume after Tree storage has archived its window", async () => {
	const compaction = { continuity: "notes", historyStorage: "tree" };
	await using box = await sandbox({ settings: { ...CODE, compaction } });
	box.backend.reply(call("exec", "store('a', 1)"), call("exec", "store('b', 2)"), call("new_context"));
	await box.print("go");
	expect(await cell(await box.rpc(["--continue"]), "text([load('a'), load('b')])")).toBe("[1,2]");
});

describe.each(["code", "notebook"])("in %s mode, a yielded cell is named once", (executionMode) => {
	const yielding = call("exec", "yield_control(); await new Promise((done) => setTimeout(done, 600_000))");
	const reminders = ({ input }) => JSON.stringify(input).match(/Cells still running or unread: 1\. Use wait/g);

	test("in a new window", async () => {
		await using box = await sandbox({ settings: { executionMode, compaction: { continuity: "notes" } } });
		box.backend.reply(yielding, call("new_context"), call("wait", { cell_id: "1", yield_time_ms: 0 }));
		await (await box.rpc()).prompt("go");
		expect(box.backend.requests.map((request) => reminders(request)?.length ?? 0)).toEqual([0, 0, 1, 1]);
	});

	test("after a compaction", async () => {
		await using box = await sandbox({
			settings: { executionMode },
			piSettings: { compaction: { keepRecentTokens: 1 } },
		});
		const pi = await box.rpc();
		box.backend.reply(yielding);
		await pi.prompt("go");
		await pi.send("compact");
		await pi.prompt("go on");
		expect(reminders(box.last)).toHaveLength(1);
	});
});
