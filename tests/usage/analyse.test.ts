import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { GROUPINGS } from "../../src/usage/names.ts";
import { sandbox } from "../support/index.ts";
import { DAY, Session, writeCorpus } from "./sessions.ts";
import { analyse, expectTotals, ledgerOf, ONLINE, rowsBy, serveUsage, sessionsOf, usageJson } from "./support.ts";

function saveTurnsAt(box, ...times) {
	for (const time of times) new Session({ at: new Date(time).getTime() }).turn().save(sessionsOf(box));
}

test("every grouping's rows add up to the truth, without a login or a request", async () => {
	await using box = await sandbox();
	const truth = writeCorpus(sessionsOf(box), 12e6, { days: 20 });
	const service = serveUsage(box);
	await usageJson(box, [], ONLINE);
	rmSync(join(box.agentDir, "auth.json"));
	for (const by of GROUPINGS) {
		const { totals, rows } = await usageJson(box, ["analyse", "--by", by], ONLINE);
		expectTotals(totals, truth);
		expectTotals(
			Object.fromEntries(Object.keys(truth).map((name) => [name, rows.reduce((sum, row) => sum + row[name], 0)])),
			truth,
		);
	}
	expect(service.seen).toHaveLength(1);
});

test("the default is 30 days, and --until includes its day", async () => {
	await using box = await sandbox();
	saveTurnsAt(
		box,
		Date.now() - 28 * DAY,
		Date.now() - 31 * DAY,
		"2026-03-01T00:00:00Z",
		"2026-03-02T23:59:59.999Z",
		"2026-03-03T00:00:00Z",
	);
	const requests = async (...args) => (await analyse(box, "--timezone", "UTC", ...args)).totals.requests;
	expect(await requests()).toBe(1);
	expect(await requests("--all")).toBe(5);
	expect(await requests("--since", "2026-03-02", "--until", "20260302")).toBe(1);
	expect(await requests("--until", "2026-03-02")).toBe(2);
});

test("days are cut in one zone for filters and totals, across daylight saving", async () => {
	await using box = await sandbox({ env: { TZ: "America/New_York" } });
	// 8 March has 23 hours in New York, and is a Sunday.
	saveTurnsAt(box, "2026-03-08T04:59:59Z", "2026-03-08T05:00:00Z", "2026-03-09T03:59:59Z", "2026-03-09T04:00:00Z");
	expect(await rowsBy(box, "day")).toEqual({ "2026-03-07": 1, "2026-03-08": 2, "2026-03-09": 1 });
	expect(await rowsBy(box, "week")).toEqual({ "2026-03-02": 3, "2026-03-09": 1 });
	expect((await analyse(box, "--since", "2026-03-08", "--until", "2026-03-08")).rows).toMatchObject([
		{ key: "2026-03-08", requests: 2 },
	]);
	expect(await rowsBy(box, "day", "requests", "--timezone", "UTC")).toEqual({ "2026-03-08": 2, "2026-03-09": 2 });

	saveTurnsAt(box, "2026-03-31T18:14:59Z", "2026-03-31T18:15:00Z");
	expect(await rowsBy(box, "month", "requests", "--timezone", "asia/kathmandu")).toEqual({
		"2026-03": 5,
		"2026-04": 1,
	});
});

test("it tells what cache misses, fast mode, compaction and keepalive cost", async () => {
	await using box = await sandbox();
	const fast = { serviceTier: "priority", costMultiplier: 2 };
	new Session()
		.turn({ input: 100_000 })
		.turn({ input: 1000, cacheRead: 100_000 })
		.turn({ input: 102_000 })
		.keepalive({ input: 0, output: 0, cacheRead: 100_000 })
		.compaction({ input: 50_000, output: 0 })
		.turn({ input: 10_000, output: 0, ...fast })
		.save(sessionsOf(box));
	expect((await analyse(box)).costs).toEqual({
		cacheMisses: 0.1818,
		fastMode: 0.02,
		compaction: 0.1,
		keepalive: 0.02,
		polling: 0,
	});
	expect(await rowsBy(box, "tier")).toEqual({ priority: 1, unknown: 5 });
});

test("an unknown price is not zero", async () => {
	await using box = await sandbox();
	new Session().turn().model("gpt-next").turn().save(sessionsOf(box));
	expect(await rowsBy(box, "model", "unpriced")).toEqual({ "gpt-6-sol": 0, "gpt-next": 1 });
	const { stdout, stderr } = await box.cli(["usage", "analyse", "--by", "model"]);
	expect(stdout).toMatch(/gpt-next +no price/);
	expect(stdout).toMatch(/Total +\$0\.0030\+/);
	expect(stderr).toContain("No price is known for 1 request (gpt-next)");
});

test("--sessions mirrors its folder in a cache of its own", async () => {
	await using box = await sandbox();
	const [first, second] = [new Session().turn({ input: 1 }), new Session().turn({ input: 20 })];
	const path = first.save(join(box.cwd, "theirs"));
	second.save(join(box.cwd, "theirs"));
	const input = async (...args) => (await analyse(box, ...args)).totals.input;
	expect(await input("--sessions", "theirs")).toBe(21);
	expect(existsSync(ledgerOf(box))).toBe(false);
	new Session().turn({ input: 300 }).save(sessionsOf(box));
	expect(await input()).toBe(300);
	rmSync(path);
	expect(await input("--sessions", "theirs")).toBe(20);
	second.lines.length = 0;
	second.turn({ input: 40 }).save(join(box.cwd, "theirs"));
	expect(await input("--sessions", "theirs")).toBe(40);
});

test("names from sessions stay text in CSV and in a pipe", async () => {
	await using box = await sandbox();
	for (const cwd of ['=SUM(1,"2")', "@a\x1b[31mb\nc"]) new Session({ cwd }).turn().save(sessionsOf(box));
	expect((await box.cli(["usage", "analyse", "--by", "project", "--csv"])).stdout).toBe(
		'project,usd,input,output,cacheRead,cacheWrite,requests,unpriced\n"\'=SUM(1,""2"")",0.003,1000,100,0,0,1,0\n"\'@ab\nc",0.003,1000,100,0,0,1,0\n',
	);
	const { stdout } = await box.cli(["usage", "analyse", "--by", "project"]);
	expect(stdout).toContain("@ab c");
	expect(stdout).not.toContain("\x1b");
});

test("bad arguments are named", async () => {
	await using box = await sandbox();
	for (const [args, code, cause] of [
		["--since 01/02/2026", 2, '"01/02/2026" is not a date'],
		["--until 2026-02-30", 2, '"2026-02-30" is not a date'],
		["--since 2026-02-02 --until 2026-02-01", 2, "is after"],
		["--all --since 2026-02-02", 2, "--since"],
		["--timezone Mars/Base", 2, "Mars/Base"],
		["--by colour", 2, "reasoning"],
		["--json --csv", 2, "cannot be combined"],
		["--sessions nowhere", 1, "nowhere is not a folder"],
		["--account ff", 1, "No recorded account"],
	]) {
		expect(await box.cli(["usage", "analyse", ...args.split(" ")])).toEqual({
			code,
			stdout: "",
			stderr: expect.stringContaining(cause),
		});
	}
});

test("on a terminal the dashboard fits 80 columns, and honours NO_COLOR", async () => {
	await using box = await sandbox();
	writeCorpus(sessionsOf(box), 12e6, { days: 20 });
	new Session({ cwd: `/home/${"日本語".repeat(20)}` }).turn({ input: 9e6 }).save(sessionsOf(box));
	serveUsage(box);
	await usageJson(box, [], ONLINE);
	for (const by of ["day", "project", "session", "window"]) {
		const screen = await box.cliScreen(["usage", "analyse", "--by", by], { cols: 80, env: { NO_COLOR: "1" } });
		const text = await screen.shows("Quota shares");
		expect(await screen.process.exited).toBe(0);
		for (const part of ["Spend per day", "█", "Cache hits", "Cache misses", "weekly", "runs out"])
			expect(text).toContain(part);
		const { active } = screen.terminal.buffer;
		expect(Array.from({ length: active.length }, (_, row) => active.getLine(row).isWrapped)).not.toContain(true);
		expect(screen.raw).not.toMatch(/\x1b\[3\dm/);
	}
	// An amount under a cent is wider than the total, and must not push its row onto a second line.
	const folder = join(box.root, "tiny");
	new Session({ cwd: "/home/dev/work/customer-portal" }).turn({ usd: 0.004 }).save(folder);
	new Session().turn({ usd: 2 }).save(folder);
	const tiny = await box.cliScreen(["usage", "analyse", "--sessions", folder], { cols: 80 });
	expect(await tiny.shows("API-equivalent")).toMatch(/portal \$0\.0040 \S+ +<1%/);
	const empty = await box.cliScreen(["usage", "analyse", "--until", "2020-01-01"]);
	await empty.shows("No Codex usage is recorded");
});

test.each([
	["the command", (box) => box.cliScreen(["usage", "analyse"])],
	["Pi's Usage tab", (box) => box.tui().then((tui) => tui.submit("/codex usage").then(() => tui))],
])("%s shows a progress bar during a long import", async (_name, open) => {
	await using box = await sandbox();
	await analyse(box);
	const session = new Session({ at: Date.now() - DAY });
	for (let count = 0; count < 20_000; count++) session.turn();
	const path = session.save(sessionsOf(box));
	for (let copy = 0; copy < 9; copy++) symlinkSync(path, `${path}.${copy}.jsonl`);
	// The lock holds the import back until the screen is up.
	using db = new Database(ledgerOf(box));
	db.exec("BEGIN IMMEDIATE");
	const screen = await open(box);
	await screen.shows("Loading usage");
	db.exec("COMMIT");
	await screen.shows("20,000 requests");
	expect(Bun.stripANSI(screen.raw)).toMatch(/Reading sessions ━+─+ +\d+%/);
	expect(screen.text).not.toContain("Reading sessions");
});
