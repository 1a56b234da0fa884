import { Database } from "bun:sqlite";
import { describe, expect, spyOn, test } from "bun:test";
import {
	appendFileSync,
	copyFileSync,
	mkdirSync,
	mkdtempSync,
	readdirSync,
	readFileSync,
	rmSync,
	statSync,
	symlinkSync,
	writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { importSessions } from "../../src/usage/import/import.ts";
import { FOREVER } from "../../src/usage/ledger.ts";
import { groupRows } from "../../src/usage/report.ts";
import { checkLedger, withLedger } from "../../src/usage/store.ts";
import { totalsOf } from "../../src/usage/totals.ts";
import { binary, sandbox } from "../support/index.ts";
import { emptyTruth, Session, usage, writeCorpus } from "./sessions.ts";
import { analyse, expectTotals, ledgerOf, rowsBy, sessionsOf } from "./support.ts";

/** A folder of sessions with a ledger of its own, imported in this process. */
function scratch() {
	const dir = mkdtempSync(join(tmpdir(), "pi-codex-test-"));
	const root = join(dir, "sessions");
	const read = (ledgerName = "usage.db") =>
		withLedger(join(dir, ledgerName), async (ledger) => {
			let bytes = 0;
			const sources = { app: "pi", folders: [root], codexProviders: () => [] };
			await importSessions(ledger, sources, { onProgress: (_, total) => (bytes = total) });
			const sums = ledger.sums(0, FOREVER);
			expect(totalsOf(ledger.rows(0, FOREVER))).toEqual({
				...totalsOf(sums),
				usd: expect.closeTo(totalsOf(sums).usd, 8),
			});
			const by = (key) =>
				Object.fromEntries(groupRows({ pi: ledger }, sums, key).map((row) => [row.key, row.requests]));
			return {
				totals: totalsOf(sums),
				rows: ledger.rows(0, FOREVER),
				bytes,
				damaged: ledger.all("SELECT path FROM files WHERE damaged"),
				by: { model: by("model"), reasoning: by("reasoning"), kind: by("kind") },
			};
		});
	return { root, read, [Symbol.dispose]: () => rmSync(dir, { recursive: true }) };
}

const everyKind = () =>
	new Session().model("gpt-6-sol").thinking("low").user().turn().toolResult("x", {}).keepalive().compaction().turn();

describe("counting once", () => {
	test("forks, forks of forks, empty forks and plain copies add only their own responses", async () => {
		await using box = await sandbox();
		const original = everyKind();
		// Named so that they sort before their parents.
		const forkOf = (parent, started) => Object.assign(parent.fork(), { started });
		const fork = forkOf(original, "12").user().turn({ input: 7 });
		const second = forkOf(fork, "11").turn({ input: 7 });
		const path = original.save(sessionsOf(box));
		copyFileSync(path, join(dirname(path), "copy.jsonl"));
		for (const each of [second, fork, forkOf(original, "10")]) each.save(sessionsOf(box));
		expectTotals((await analyse(box)).totals, original.truth);
		expect(await rowsBy(box, "session")).toEqual({ [original.id]: 5, [fork.id]: 1, [second.id]: 1 });
	});

	test("sessions that name each other as parent still count", async () => {
		using store = scratch();
		const first = new Session().turn();
		const second = first.fork().turn();
		first.header.parentSession = second.name;
		for (const session of [first, second]) session.save(store.root);
		expectTotals((await store.read()).totals, first.truth);
	});

	test("responses of the same size and millisecond are still two, as are equal ids at different times", async () => {
		using store = scratch();
		const at = Date.now();
		const sessions = [new Session({ at }).turn(), new Session({ at }).turn()];
		sessions.push(new Session({ at }).turn({}, { responseId: "resp_1" }).turn({}, { responseId: "resp_1" }));
		for (const session of sessions) session.save(store.root);
		expect((await store.read()).totals.requests).toBe(4);
	});

	test("a fork whose original is gone keeps the copied responses, and deleting sessions forgets nothing", async () => {
		using store = scratch();
		const fork = everyKind().fork().turn();
		const path = fork.save(store.root);
		await store.read();
		rmSync(path);
		expectTotals((await store.read()).totals, fork.truth);
	});

	test("an abandoned branch counts, and entries take model and reasoning from their ancestors", async () => {
		using store = scratch();
		const session = new Session().model("gpt-6-sol").thinking("low").turn();
		const junction = session.leaf;
		session.model("gpt-6-astra").thinking("high").turn().branch(junction, {}).turn().compaction();
		session.model("claude-opus", "anthropic", "anthropic-messages").turn().compaction().keepalive().toolResult("x", {});
		session.save(store.root);
		const { totals, by } = await store.read();
		expectTotals(totals, session.truth);
		expect(by).toEqual({
			model: { "gpt-6-sol": 3, "gpt-6-astra": 2 },
			reasoning: { low: 3, high: 2 },
			kind: { turn: 3, compaction: 1, other: 1 },
		});
	});

	test.each([
		["a subagent's whole run", { input: 30, output: 200 }, 0],
		["its last response", { input: 20 }, 0],
		["one response of many", { input: 10 }, 0],
		["two subagents together", { input: 70, output: 300 }, 0],
		["something else", { input: 31, output: 200 }, 1],
	])("a report of %s adds only what no session holds", async (_, counts, added) => {
		for (const report of ["toolResult", "usage"]) {
			using store = scratch();
			const parent = new Session().turn();
			const child = () => new Session({ at: parent.at });
			for (const each of [child().turn({ input: 10 }).turn({ input: 20 }), child().turn({ input: 40 })]) {
				each.save(store.root);
			}
			parent.at += 60_000;
			if (report === "toolResult") parent.toolResult("done", counts);
			else parent.add("usage", { kind: "subagent", ...parent.route, usage: usage(counts) });
			for (const session of [parent, parent.fork()]) {
				session.save(store.root);
				expect((await store.read()).totals).toMatchObject({ requests: 4 + added, input: 1070 + added * 31 });
			}
		}
	});

	test("compaction and cache warming count, and reasoning tokens are not added to the output", async () => {
		using store = scratch();
		everyKind().save(store.root);
		const { totals, by } = await store.read();
		expect(by.kind).toEqual({ turn: 2, compaction: 1, keepalive: 1, other: 1 });
		expect(totals.output).toBe(500);
	});

	test("usage inside content, arguments and details is not the entry's, and an aborted request is none", async () => {
		using store = scratch();
		const decoy = JSON.parse(new Session().turn({ input: 999 }).lines[0]);
		const content = [{ type: "toolCall", name: "x", arguments: decoy.message }];
		const session = new Session()
			.turn({}, { content })
			.turn({}, { diagnostics: [decoy.message] })
			.user(JSON.stringify(decoy));
		session.add("message", { message: { role: "toolResult", content: [], details: decoy.message } });
		session.add("message", { message: { ...decoy.message, usage: { input: 0, output: 0, cost: { total: 0 } } } });
		session.save(store.root);
		expectTotals((await store.read()).totals, session.truth);
	});
});

describe("files as they really are", () => {
	const reversed = (value) =>
		value?.constructor === Object
			? Object.fromEntries(
					Object.entries(value)
						.map(([key, each]) => [key, reversed(each)])
						.reverse(),
				)
			: value;
	const eachLine = (change) => (text) => text.replace(/.+/g, (line) => change(JSON.parse(line)));

	test.each([
		["a BOM", (text) => `\ufeff${text}`],
		["CRLF", (text) => text.replaceAll("\n", "\r\n")],
		["CR alone", (text) => text.replaceAll("\n", "\r")],
		["CR in some lines", (text) => text.replace(/\n(.+)\n/g, "\r$1\n")],
		["numbers as text", (text) => text.replace(/":(\d[\d.e-]*)/g, '":"$1"')],
		["blank lines", (text) => text.replaceAll("\n", "\n\n \t\n")],
		["no final newline", (text) => text.trimEnd()],
		["keys in another order", eachLine((entry) => JSON.stringify(reversed(entry)))],
		["spaces between tokens", eachLine((entry) => JSON.stringify(entry, null, 1).replaceAll("\n", ""))],
		["a space before a colon", (text) => text.replaceAll('"usage":', '"usage" :')],
		["a field before the content", (text) => text.replaceAll('"assistant",', '"assistant","note":[],')],
		["lines of megabytes", (text) => text.replaceAll("a secret", "ß".repeat(2_500_000))],
	])("%s changes nothing", async (_, change) => {
		using store = scratch();
		const session = everyKind();
		session.save(store.root, change(session.text));
		const { totals, by, damaged } = await store.read();
		expectTotals(totals, session.truth);
		expect([by.reasoning, damaged]).toEqual([{ low: 5 }, []]);
	});

	test("lines in Pi's layout give the rows that the same entries give in any other, whatever their ids and text", async () => {
		const id = fc.constantFrom("0a1b2c3d", "0a1b2c3e", "größe!", "e1", "", "00000000-0000-4000-8000-000000000000");
		const decoys = ['"usage', '"usage":{', '],"api":"', "}}", "\\", "é"];
		const text = fc.array(fc.constantFrom(...decoys), { maxLength: 3 }).map((parts) => parts.join(""));
		const reply = fc.record(
			{ responseId: fc.constantFrom("", "resp_1"), timestamp: fc.constant(7), errorMessage: text, model: text },
			{ requiredKeys: [] },
		);
		const step = fc.record({ action: fc.nat(4), id, parentId: fc.option(id), text, reply, input: fc.nat(9000) });
		await fc.assert(
			fc.asyncProperty(fc.array(step, { size: "medium", maxLength: 30 }), async (steps) => {
				const session = new Session().model("gpt-6-sol");
				for (const { action, id, parentId, text, reply, input } of steps) {
					[
						() => session.turn({ input }, { content: [{ type: "text", text }], ...reply }),
						() => session.toolResult(text, input % 3 ? undefined : {}),
						() => session.user(text),
						() => session.thinking(["low", "high"][input % 2]),
						() => session.compaction(),
					][action]();
					session.lines.push(JSON.stringify({ ...JSON.parse(session.lines.pop()), id, parentId }));
				}
				const read = async (text) => {
					using store = scratch();
					session.save(store.root, text);
					return (await store.read()).rows;
				};
				expect(await read(session.text)).toEqual(await read(session.text.replace(/^\{/gm, "{ ")));
			}),
			{ seed: 2, numRuns: 150 },
		);
	});

	test("an amount that cannot be read is reported, and the rest of its line counts", async () => {
		using store = scratch();
		const session = new Session().turn().turn();
		session.save(store.root, session.text.replace('"input":1000', '"input":"1,000"'));
		const { totals, damaged } = await store.read();
		expect([totals.input, totals.output, damaged.length]).toEqual([1000, 200, 1]);
	});

	test("a torn last line counts once it is finished, and one that never is hides nothing after it", async () => {
		await using box = await sandbox();
		const session = new Session().turn().turn();
		const path = session.save(sessionsOf(box), session.text.slice(0, -40));
		expect(await analyse(box)).toMatchObject({ totals: { requests: 1 }, warnings: [] });
		appendFileSync(path, session.text.slice(-40));
		const [torn, glued, tornAlone, last] = session.toolResult().turn().turn().turn().lines.slice(-4);
		appendFileSync(path, `${torn.slice(0, -30)}${glued}\n${tornAlone.slice(0, -30)}\n${last}\n`);
		expect(await analyse(box)).toMatchObject({
			totals: { requests: 4 },
			warnings: [`1 damaged line in session files could not be read. See ${path}`],
		});
		rmSync(path);
		expect(await analyse(box)).toMatchObject({ totals: { requests: 4 }, warnings: [] });
	});

	test("a long file is stored piece by piece, so that an interrupted import goes on where it was", async () => {
		using store = scratch();
		const session = new Session().model("gpt-6-sol").thinking("low");
		const junction = session.leaf;
		session.thinking("high");
		for (let count = 0; count < 20; count++) session.turn().toolResult("x".repeat(1_000_000));
		const path = session.save(store.root);
		const sources = { app: "pi", folders: [store.root], codexProviders: () => [] };
		// With this clock every piece ends a batch.
		let now = 0;
		const clock = spyOn(performance, "now").mockImplementation(() => (now += 1000));
		await withLedger(join(store.root, "../usage.db"), (ledger) =>
			importSessions(ledger, sources, { signal: AbortSignal.abort() }),
		).finally(() => clock.mockRestore());
		const { bytes, totals } = await store.read();
		expect(bytes).toBeWithin(10_000_000, 12_000_000);
		expectTotals(totals, session.truth);
		appendFileSync(path, `${session.branch(junction).turn().lines.at(-1)}\n`);
		expect((await store.read()).by.reasoning).toEqual({ high: 20, low: 1 });
	});

	test("only appended bytes are read, and a rewritten file is read whole", async () => {
		using store = scratch();
		const session = everyKind();
		const path = session.save(store.root);
		await store.read();
		expect((await store.read()).bytes).toBe(0);
		const line = `${session.compaction().lines.at(-1)}\n`;
		appendFileSync(path, line);
		expect(await store.read()).toMatchObject({ bytes: line.length, by: { reasoning: { low: 6 } } });
		session.lines.unshift(session.turn().lines.pop());
		session.save(store.root);
		expectTotals((await store.read()).totals, session.truth);
	});

	test("any history, read while it grows byte by byte, gives what one reading of the whole gives", async () => {
		const step = fc.tuple(fc.nat(8), fc.nat(5000));
		await fc.assert(
			fc.asyncProperty(
				fc.array(step, { maxLength: 25 }),
				fc.array(fc.nat(999), { maxLength: 3 }),
				async (steps, cuts) => {
					using store = scratch();
					const sessions = [new Session({ truth: emptyTruth() }).model("gpt-6-sol")];
					for (const [action, size] of steps) {
						const session = sessions.at(-1);
						[
							() => session.turn({ input: size + 1 }),
							() => session.toolResult("é".repeat(size)),
							() => session.compaction(),
							() => session.keepalive(),
							() => session.thinking(["low", "high"][size % 2]),
							() => session.model("claude-opus", "anthropic", "anthropic-messages"),
							() => session.model("gpt-6-luna"),
							() =>
								session.branch(JSON.parse(session.lines[size % session.lines.length]).id, size % 2 ? {} : undefined),
							() => sessions.push(session.fork()),
						][action]();
					}
					for (const cut of [...cuts.sort((a, b) => a - b), 1000]) {
						for (const each of sessions) {
							const bytes = Buffer.from(each.text);
							each.save(store.root, bytes.subarray(0, (bytes.length * cut) / 1000));
						}
						await store.read();
					}
					const [grown, whole] = [await store.read(), await store.read("other.db")];
					expectTotals(grown.totals, sessions[0].truth);
					expect(grown.by).toEqual(whole.by);
				},
			),
			{ seed: 6, numRuns: 40 },
		);
	});

	test("linked folders, link loops, moved session folders with their subfolders and renamed providers are found", async () => {
		await using box = await sandbox({
			providers: (baseUrl) => ({
				work: { baseUrl, api: "openai-codex-responses", apiKey: "key", models: [{ id: "gpt-6-sol" }] },
			}),
		});
		const [linked, moved] = [join(box.root, "linked"), join(box.root, "moved")];
		const { truth } = new Session();
		new Session({ truth }).turn().save(linked);
		box.write({ "a.jsonl": new Session({ truth }).model("gpt-6-sol", "work").keepalive().text }, moved);
		new Session({ truth }).turn().save(join(moved, "subagents", "run-1"));
		box.write({ "data/other.jsonl": "not a session\n", "node_modules/x/b.jsonl": new Session().turn().text }, moved);
		box.writeAgent({ "settings.json": `// mine\n${JSON.stringify({ sessionDir: moved })}` });
		mkdirSync(sessionsOf(box));
		symlinkSync(linked, join(sessionsOf(box), "link"));
		symlinkSync(sessionsOf(box), join(linked, "loop"));
		const { totals, warnings } = await analyse(box);
		expectTotals(totals, truth);
		expect(warnings).toEqual([expect.stringContaining("Accuracy warning")]);
	});
});

describe("the ledger", () => {
	test("several threads and processes import a corpus to its known truth, also after one was killed", async () => {
		await using box = await sandbox();
		const truth = writeCorpus(sessionsOf(box), 20e6);
		// Enough bytes for a second thread, and every response in many files.
		for (const path of [...new Bun.Glob("*/*.jsonl").scanSync({ cwd: sessionsOf(box), absolute: true })]) {
			for (let copy = 0; copy < 12; copy++) symlinkSync(path, `${path}.${copy}.jsonl`);
		}
		const victim = Bun.spawn([await binary(), "usage", "analyse", "--json"], { env: box.env, stdout: "ignore" });
		while (victim.exitCode === null && !statSync(`${ledgerOf(box)}-wal`, { throwIfNoEntry: false })?.size)
			await Bun.sleep(1);
		victim.kill("SIGKILL");
		await victim.exited;
		const report = () => box.cli(["usage", "analyse", "--all", "--json"]);
		for (const { stdout, stderr } of await Promise.all([report(), report(), report()])) {
			expect(stderr).toBe("");
			expectTotals(JSON.parse(stdout).totals, truth);
		}
	});

	test("a thread that scans short responses faster than they are stored waits, and loses none", async () => {
		await using box = await sandbox();
		const session = new Session({ at: Date.now() - 864e5 });
		for (let count = 0; count < 30_000; count++) session.turn();
		const path = session.save(sessionsOf(box));
		for (let copy = 0; copy < 9; copy++) symlinkSync(path, `${path}.${copy}.jsonl`);
		const { stdout } = await box.cli(["usage", "analyse", "--all", "--json"]);
		expectTotals(JSON.parse(stdout).totals, session.truth);
	});

	test("is private, versioned, in WAL mode and free of conversation", async () => {
		await using box = await sandbox();
		everyKind().save(sessionsOf(box));
		await analyse(box);
		expect(statSync(ledgerOf(box)).mode & 0o777).toBe(0o600);
		expect(readFileSync(ledgerOf(box), "latin1")).not.toContain("secret");
		using db = new Database(ledgerOf(box));
		expect(db.query("SELECT * FROM pragma_user_version, pragma_journal_mode").get()).toEqual({
			user_version: 1,
			journal_mode: "wal",
		});
		expect(await checkLedger(box.agentDir)).toMatchObject({
			status: "ok",
			detail: expect.stringContaining("5 responses"),
		});
	});

	test.each([
		["garbage", () => Buffer.from("not a database ".repeat(500)), []],
		["a cut file", (bytes) => bytes.subarray(0, 9000), []],
		["one bad page", (bytes) => bytes.fill(0xff, bytes.length - 4096), ["--rescan"]],
	])("with %s it is set aside untouched and rebuilt", async (_, damage, flags) => {
		await using box = await sandbox();
		const truth = writeCorpus(sessionsOf(box), 2e6);
		await analyse(box);
		const damaged = damage(readFileSync(ledgerOf(box)));
		writeFileSync(ledgerOf(box), damaged);
		expect(await checkLedger(box.agentDir)).toMatchObject({ status: "fail", fix: expect.stringContaining("--rescan") });
		const { totals, warnings } = await analyse(box, "--all", ...flags);
		expectTotals(totals, truth);
		const aside = warnings.join().match(/The old one is (\S+)/)[1];
		expect(readFileSync(aside).equals(damaged)).toBe(true);
		expect((await checkLedger(box.agentDir)).status).toBe("ok");
	});

	test("one that cannot be used is named, and the sessions are reported without it", async () => {
		await using box = await sandbox({ agentFiles: { "pi-codex/usage.db/in-the-way": "" } });
		const session = everyKind();
		session.save(sessionsOf(box));
		const { totals, warnings } = await analyse(box);
		expectTotals(totals, session.truth);
		expect(warnings).toEqual([expect.stringMatching(/usage\.db cannot be used: .* from the session files alone/)]);
	});

	test("one from a newer release is refused and left alone", async () => {
		await using box = await sandbox();
		await analyse(box);
		{
			using db = new Database(ledgerOf(box));
			db.exec("PRAGMA user_version = 2");
		}
		expect(await box.cli(["usage", "analyse"])).toMatchObject({
			code: 1,
			stderr: expect.stringContaining("newer pi-codex"),
		});
		expect(readdirSync(dirname(ledgerOf(box))).join()).not.toContain("damaged");
	});
});
