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
const pendingIn = (agentDir) => join(agentDir, "pi-codex/patches/pending");

/** Only Node lets an extension replace the functions of `node:fs`. */
describe.skipIf(!RUNTIMES.includes("node"))("halfway through a patch", () => {
	async function failing(how) {
		const extensions = (ours) => [join(import.meta.dir, "faults.ts"), ours];
		const box = await sandbox({ extensions, env: { PATCH_FAULT: `${how}:last` } });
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
		leave(dir, process.pid, '{"version":3}\n');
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
	pi.registerCommand("probe", { handler: (name, ctx) => Promise.race([
		withFileMutationQueue(ctx.cwd + "/" + name, async () => "free"),
		new Promise((resolve) => setTimeout(resolve, 100, "held")),
	]).then((state) => ctx.ui.notify(state)) });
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
		box.backend.reply([read("sleep 0.2; cat a"), call("apply_patch", update("a", "-old", "+new")), read("cat a")]);
		await box.print("go");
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
