import { describe, expect, test } from "bun:test";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { encodeRecord, STEP_STARTED } from "../../src/patch/record.ts";
import { rewriteOf } from "../../src/patch/rewrite.ts";
import { call, RUNTIMES, sandbox, textOf, toolOutputs, until } from "../support/index.ts";
import { modeOf, patchOf, plant, scratch, tree, update } from "./tree.ts";

const long = Array.from({ length: 150_000 }, (_, n) => `line ${n}\n`).join("");
const layout = {
	files: { first: "1\n", doomed: "only copy\n", old: "moves\n", last: long, never: "1\n" },
	modes: { doomed: "700" },
	hardLinks: { twin: "doomed" },
};
// biome-ignore format: a section on each line
const everything = patchOf(
	"*** Update File: first", "-1", "+2",
	"*** Delete File: doomed",
	"*** Add File: new/deep/file", "+fresh",
	"*** Update File: old", "*** Move to: moved", "+more",
	"*** Update File: last", "-line 140000", "+a much longer line",
	"*** Update File: never", "-1", "+2",
);
const withFaults = (ours) => [join(import.meta.dir, "faults.ts"), ours];
const pendingIn = (agentDir) => join(agentDir, "pi-codex/patches/pending");

/** Only Node lets an extension replace the functions of `node:fs`. */
describe.skipIf(!RUNTIMES.includes("node"))("halfway through a patch", () => {
	async function failing(how) {
		const box = await sandbox({ extensions: withFaults, env: { PATCH_FAULT: `${how}:last` } });
		plant(box.cwd, layout);
		const before = tree(box.cwd);
		box.backend.reply(call("apply_patch", everything));
		await box.print("go");
		return Object.assign(box, { before });
	}

	test("a disk error brings back the very same files", async () => {
		await using box = await failing("error");
		expect(textOf(toolOutputs(box.last)[0])).toBe(
			`Exit code: 1\nWall time: 0 seconds\nOutput:\nFailed to write file ${box.cwd}/last\nENOSPC: no space left on device, write\nNo file was changed.\n`,
		);
		expect(tree(box.cwd)).toEqual(box.before);
		expect([fs.statSync(join(box.cwd, "doomed")).nlink, modeOf(box.cwd, "doomed")]).toEqual([2, "700"]);
		expect(fs.readdirSync(pendingIn(box.agentDir))).toEqual([]);
	});

	test("a crash is rolled back at the next start, a torn file too", async () => {
		await using box = await failing("crash");
		expect([box.read("first"), box.read("last") === long]).toEqual(["2\n", false]);
		// The fault strikes again during the first recovery.
		expect((await box.print("hi")).stdout).toBe("");
		box.env.PATCH_FAULT = "";
		expect((await box.print("hi")).stderr).toContain("was rolled back");
		expect(tree(box.cwd)).toEqual(box.before);
		expect((await box.print("hi")).stderr).toBe("");
	});

	test("files edited after the crash stay, and their old bytes are kept", async () => {
		await using box = await failing("crash");
		const edits = { first: "mine\n", last: "mine\n", "new/deep/file": "mine\n", never: "mine\n" };
		box.write(edits);
		box.env.PATCH_FAULT = "";
		const { stderr } = await box.print("hi");
		expect(tree(box.cwd)).toEqual({ ...box.before, ...edits });
		const rescued = (name) =>
			box.read(stderr.match(`${name} was left as it is now. What it held before is in (.*)`)[1]);
		expect([rescued("first"), rescued("last") === long]).toEqual(["1\n", true]);
	});

	test("recovery takes nothing that another Pi, or another program, wrote after the crash", async () => {
		await using box = await sandbox({ extensions: withFaults, env: { PATCH_FAULT: "" } });
		const survivor = await box.rpc();
		const filesIn = (folder) =>
			Object.fromEntries(Array.from({ length: 150 }, (_, n) => [`${folder}/f${n}`, `${n}\n`]));
		const adding = (files) =>
			patchOf(...Object.entries(files).map(([name, text]) => `*** Add File: ${name}\n+${text}`));
		async function crashIn(files) {
			box.backend.reply(call("apply_patch", adding(files)));
			await box.run(box.piArgv(["-p", "go"]), { env: { PATCH_FAULT: "crash:f57" } });
			expect(Object.keys(tree(box.cwd))).toHaveLength(57);
		}

		await crashIn(filesIn("a"));
		expect(await survivor.tool("apply_patch", adding(filesIn("a")))).toContain("Success.");
		await survivor.send("new_session");
		expect(tree(box.cwd)).toEqual(filesIn("a"));

		for (const written of [filesIn("b"), { "b/f100": "100\n" }]) {
			plant(box.cwd, {});
			await crashIn(filesIn("b"));
			box.write(written);
			await survivor.send("new_session");
			expect(tree(box.cwd)).toEqual(written);
		}
	});

	test("the record and its folder are flushed before the first write", async () => {
		await using box = await sandbox({ extensions: withFaults, env: { PATCH_FAULT: "trace:a" }, files: { a: "1\n" } });
		box.backend.reply(call("apply_patch", update("a", "+2")));
		expect((await box.print("go")).stderr).toMatch(/flush \S+\/pending\/\S+\nflush \S+\/pending\nwrite \S+\/a\n/);
	});
});

test.each([
	["a file to update", "b", ["*** Update File: b", "-1", "+22"]],
	["a file to delete", "b", ["*** Delete File: b"]],
	["a file to add", "c", ["*** Add File: c", "+theirs, and more"]],
	["a move's destination", "c", ["*** Update File: b", "*** Move to: c"]],
])("what another program writes to %s after it was read stays", async (_name, name, section) => {
	using dir = scratch({ files: { a: "1\n", b: "1\n" } });
	const commit = dir.journal.commit.bind(dir.journal);
	dir.journal.commit = (...args) => {
		dir.write(name, "theirs");
		return commit(...args);
	};
	await expect(dir.apply(update("a", "+2", ...section))).rejects.toThrow("Another program changed it");
	expect(dir.tree()).toEqual({ a: "1\n", b: "1\n", [name]: "theirs" });
});

test.skipIf(!fs.existsSync("/dev/shm"))(
	"a move to another device keeps bytes and mode, fails whole, and is undone",
	async () => {
		using dir = scratch({ files: { a: "1\n2\n" }, modes: { a: "750" } });
		const other = fs.mkdtempSync("/dev/shm/pi-codex-");
		using _removal = { [Symbol.dispose]: () => fs.rmSync(other, { recursive: true }) };
		const move = [`*** Move to: ${other}/d/b`, "-1", "+one"];
		// Without this folder, the patch fails after its last step.
		const done = join(dir.agentDir, "pi-codex/patches/done");
		fs.mkdirSync(dirname(done), { recursive: true });
		fs.writeFileSync(done, "");
		await expect(dir.apply(update("a", ...move))).rejects.toThrow("No file was changed");
		fs.rmSync(done);
		expect([dir.tree(), tree(other)]).toEqual([{ a: "1\n2\n" }, {}]);
		const { id } = await dir.apply(update("a", ...move));
		expect([dir.tree(), tree(other), modeOf(other, "d/b")]).toEqual([{}, { "d/b": "one\n2\n" }, "750"]);
		await dir.undo(id);
		expect([dir.tree(), tree(other), modeOf(dir.cwd, "a")]).toEqual([{ a: "1\n2\n" }, {}, "750"]);
	},
);

test("two Pi processes that patch one file lose nothing, whatever their runtime and agent folder", async () => {
	const count = 150;
	const filler = `${"#".repeat(400)}\n`;
	const content = (value) =>
		Array.from({ length: count }, (_, n) => `A${n}=${value}\n${filler}B${n}=${value}\n${filler}`).join("");
	await using first = await sandbox({ files: { shared: content("old") } });
	await using second = await sandbox({ runtime: RUNTIMES.at(-1) });
	const path = join(first.cwd, "shared");
	const [boxes, bothAsked] = [
		[first, second],
		[Promise.withResolvers(), Promise.withResolvers()],
	];
	await Promise.all(
		boxes.map((box, index) => {
			const patchFor = (n) => update(path, `-${"AB"[index]}${n}=old`, `+${"AB"[index]}${n}=a new value`);
			box.backend.reply(async () => {
				bothAsked[index].resolve();
				await Promise.all(bothAsked.map(({ promise }) => promise));
				return Array.from({ length: count }, (_, n) => call("apply_patch", patchFor(n)));
			});
			return box.print("go");
		}),
	);
	expect(first.read("shared") === content("a new value")).toBe(true);
});

describe("checks", () => {
	function swapForLink(dir) {
		fs.renameSync(join(dir.cwd, "d"), join(dir.cwd, "away"));
		fs.symlinkSync("other", join(dir.cwd, "d"));
	}
	const layout = { files: { "d/a": "1\n", "other/a": "1\n" } };

	test("see real paths, and see the patch again if it has changed while they waited", async () => {
		using dir = scratch(layout);
		const seen = [];
		async function check({ paths }) {
			if (seen.push(paths.map((path) => path.slice(dir.cwd.length))) === 1) swapForLink(dir);
			else throw new Error("Not there.");
		}
		await expect(dir.apply(update("d/a", "+2", "*** Add File: d/new/b"), { checks: [check] })).rejects.toThrow();
		expect(seen).toEqual([
			["/d/a", "/d/new", "/d/new/b"],
			["/other/a", "/other/new", "/other/new/b"],
		]);
		expect(dir.tree()).toEqual({ "away/a": "1\n", "other/a": "1\n", d: "-> other" });
	});

	test.each([[["*** Update File: d/a", "+2"]], [["*** Delete File: d/a"]], [["*** Add File: d/b"]]])(
		"a link swapped in after the last check cannot redirect %j",
		async (section) => {
			using dir = scratch(layout);
			const commit = dir.journal.commit.bind(dir.journal);
			dir.journal.commit = (steps) => commit(steps, () => swapForLink(dir));
			await expect(dir.apply(patchOf(...section))).rejects.toThrow("replaced by a link");
			expect(dir.tree()).toEqual({ "away/a": "1\n", "other/a": "1\n", d: "-> other" });
		},
	);

	test("a read check stops a patch before an error can quote the file", async () => {
		using dir = scratch({ files: { token: "secret\n" }, symlinks: { link: "token" } });
		const refuse = (path) => {
			throw new Error(`Not ${path}.`);
		};
		const message = await dir.apply(update("link", "-x"), { readChecks: [refuse] }).catch((error) => error.message);
		expect(message).toBe(`Not ${dir.cwd}/token.`);
	});
});

test("when the project folder has been renamed, it is not made again, and absolute paths work", async () => {
	await using box = await sandbox({ files: { a: "1\n", gone: "1\n" } });
	const pi = await box.rpc();
	await pi.tool("apply_patch", patchOf("*** Delete File: gone"));
	const renamed = `${box.cwd}-renamed`;
	fs.renameSync(box.cwd, renamed);
	for (const patch of [patchOf("*** Add File: b"), patchOf(`*** Add File: ${box.cwd}/d/b`), update("a", "+2")])
		expect(await pi.tool("apply_patch", patch)).toContain(`The working folder ${box.cwd} no longer exists`);
	expect(await pi.command("/codex undo yes")).toContain("belongs in a folder that no longer exists");
	expect(await pi.tool("apply_patch", update(`${renamed}/a`, "+2"))).toContain("Success.");
	const cmd = `apply_patch <<'E'\n${update("a", "+3")}\nE`;
	expect(await pi.tool("exec_command", { cmd, workdir: renamed })).toContain("Success.");
	expect([fs.existsSync(box.cwd), tree(renamed)]).toEqual([false, { a: "1\n2\n3\n" }]);
});

describe("the journal", () => {
	const steps = (dir) => [
		{ op: "write", path: join(dir.cwd, "a"), ...rewriteOf(Buffer.from("1\n"), Buffer.from("2\n")) },
	];
	function leave(dir, pid, bytes = Buffer.concat([...encodeRecord(steps(dir)), STEP_STARTED])) {
		fs.mkdirSync(pendingIn(dir.agentDir), { recursive: true });
		fs.writeFileSync(join(pendingIn(dir.agentDir), `${Date.now()}-abc.${pid}`), bytes);
	}

	test("leaves alone the patch of a process that is alive", () => {
		using dir = scratch({ files: { a: "2\n" } });
		leave(dir, process.ppid);
		expect([dir.journal.recover(), dir.tree()]).toEqual([[], { a: "2\n" }]);
	});

	test("after a power cut, rolls back also the steps whose start was not saved", () => {
		using dir = scratch({ files: { a: "2\n", b: "1\n" } });
		const both = [...steps(dir), { ...steps(dir)[0], path: join(dir.cwd, "b") }];
		fs.mkdirSync(pendingIn(dir.agentDir), { recursive: true });
		// The time in its name lies before this machine was started.
		fs.writeFileSync(join(pendingIn(dir.agentDir), "1-abc.1"), Buffer.concat(encodeRecord(both)));
		expect([dir.journal.recover().length, dir.tree()]).toEqual([1, { a: "1\n", b: "1\n" }]);
	});

	test("drops a record that was cut off, because no file was touched yet", () => {
		using dir = scratch({ files: { a: "2\n" } });
		const whole = Buffer.concat(encodeRecord(steps(dir)));
		for (const length of [0, 20, whole.length - 1]) {
			leave(dir, process.pid, whole.subarray(0, length));
			expect([dir.journal.recover(), dir.tree(), fs.readdirSync(pendingIn(dir.agentDir))]).toEqual([
				[],
				{ a: "2\n" },
				[],
			]);
		}
	});

	test("keeps a record of another version, and says so", () => {
		using dir = scratch();
		leave(dir, process.pid, '{"version":99}\n');
		expect(dir.journal.recover()).toEqual([expect.stringContaining("another version")]);
		expect(fs.readdirSync(pendingIn(dir.agentDir))).toHaveLength(1);
	});

	test("refuses the patch when it cannot be written", async () => {
		using dir = scratch({ files: { a: "1\n" } });
		fs.writeFileSync(dir.agentDir, "not a directory");
		await expect(dir.apply(update("a", "-1", "+2"))).rejects.toThrow("Failed to write the patch journal");
		expect(dir.tree()).toEqual({ a: "1\n" });
	});

	test("is private, and bounded by age and size", async () => {
		using dir = scratch({ files: { a: "1\n" } });
		const { id } = await dir.apply(update("a", "-1", "+2"));
		const done = join(dir.agentDir, "pi-codex/patches/done");
		expect([modeOf(done), modeOf(done, id)]).toEqual(["700", "600"]);
		const older = (days, size) => {
			const name = `${Date.now() - days * 86_400_000}-abc`;
			fs.writeFileSync(join(done, name), "");
			fs.truncateSync(join(done, name), size);
			return name;
		};
		const kept = [older(1, 200 * 2 ** 20), id];
		const aged = older(15, 1);
		await dir.journal.prune();
		expect(dir.journal.done.readSteps(aged)).toBeUndefined();
		older(2, 100 * 2 ** 20);
		await dir.journal.prune();
		expect(fs.readdirSync(done).sort()).toEqual(kept);
	});
});

describe("Pi's file queues", () => {
	/** `/hold <name>` keeps a file's queue until `/release`. */
	const holder = `import { withFileMutationQueue } from "@earendil-works/pi-coding-agent";
export default (pi) => {
	let release;
	pi.registerCommand("hold", { handler: (name, ctx) => new Promise((held) => {
		withFileMutationQueue(ctx.cwd + "/" + name, () => new Promise((resolve) => { release = resolve; held(); }));
	}) });
	pi.registerCommand("release", { handler: async () => release() });
	// Queues are entered in the order of their requests. So once an unused one has answered, a free one has too.
	pi.registerCommand("probe", { handler: async (name, ctx) => {
		let state = "held";
		withFileMutationQueue(ctx.cwd + "/" + name, async () => { state = "free"; });
		await withFileMutationQueue(ctx.cwd + "/unused", async () => {});
		ctx.ui.notify(state);
	} });
};`;
	const both = patchOf("*** Update File: b", "+patched", "*** Update File: a", "+patched");

	/** Runs a patch that gets `a` and then waits for `b`, while `meanwhile` happens. */
	async function waiting(box, pi, meanwhile) {
		box.write({ a: "1\n", b: "1\n" });
		await pi.command("/hold b");
		const from = pi.events.length;
		box.backend.reply(call("apply_patch", both));
		await pi.send("prompt", { message: "go" });
		await until(async () => (await pi.command("/probe a")) === "held");
		await meanwhile();
		await pi.command("/release");
		await pi.event("agent_settled", from);
		return (await pi.event("tool_execution_end", from)).result.content[0].text;
	}

	test("a patch waits for other holders, fails closed on a swap, and can be aborted", async () => {
		await using box = await sandbox({ agentFiles: { "extensions/holder.ts": holder } });
		const pi = await box.rpc();
		await waiting(box, pi, () => box.write({ b: "theirs\n" }));
		expect(tree(box.cwd)).toEqual({ a: "1\npatched\n", b: "theirs\npatched\n" });

		const swap = () => {
			box.write({ other: "swapped\n" });
			fs.renameSync(join(box.cwd, "other"), join(box.cwd, "b"));
		};
		expect(await waiting(box, pi, swap)).toContain("was replaced while the patch waited");
		expect(tree(box.cwd)).toEqual({ a: "1\n", b: "swapped\n" });

		await waiting(box, pi, () => pi.send("abort"));
		await pi.tool("apply_patch", update("b", "+next"));
		expect(tree(box.cwd)).toEqual({ a: "1\n", b: "1\nnext\n" });
	});

	test("a command beside a patch sees the files in the order of the calls", async () => {
		await using box = await sandbox({ files: { a: "old\n" } });
		const read = (cmd) => call("exec_command", { cmd });
		const go = join(box.tmp, "go");
		const slowRead = read(`touch ${go}.waiting; until [ -e ${go} ]; do sleep 0.02; done; cat a`);
		box.backend.reply([slowRead, call("apply_patch", update("a", "-old", "+new")), read("cat a")]);
		const finished = box.print("go");
		await until(() => fs.existsSync(`${go}.waiting`));
		fs.writeFileSync(go, "");
		await finished;
		const [before, , after] = toolOutputs(box.last).map(textOf);
		expect([before, after]).toEqual([expect.stringMatching(/old\n$/), expect.stringMatching(/new\n$/)]);
	});

	test("parallel patches apply in the order of their calls", async () => {
		await using box = await sandbox();
		const chain = Array.from({ length: 10 }, (_, n) => update("a", `-${n}`, `+${n + 1}`));
		box.backend.reply([patchOf("*** Add File: a", "+0"), ...chain].map((patch) => call("apply_patch", patch)));
		await box.print("go");
		expect(tree(box.cwd)).toEqual({ a: "10\n" });
	});
});
