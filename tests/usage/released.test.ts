/** The fixtures were written by the first release: one live response, one session, and one that was deleted since. */
import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { appendFileSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { checkLedger } from "../../src/usage/store.ts";
import { sandbox } from "../support/index.ts";
import { CodexSession } from "./codex-sessions.ts";
import { Session } from "./sessions.ts";
import { analyse, codexSessionsOf, ledgerOf, sessionsOf } from "./support.ts";

const fixture = (name) => readFileSync(join(import.meta.dir, "..", "fixtures", "released", "usage", name));

/** Everything that a query by the first release's docs can see, and that release's inserts rely on. */
function contents(db) {
	const tables = ["responses", "routes", "sessions", "slots"].map((table) => db.query(`SELECT * FROM ${table}`).all());
	const accounts = db.query("SELECT * FROM state WHERE key LIKE 'account:%' OR key = 'historyOwner'").all();
	const layout = db.query("SELECT sql, user_version FROM sqlite_schema, pragma_user_version WHERE tbl_name != 'polls'");
	return { tables, accounts, layout: layout.all() };
}

test("the first release's ledger opens whole, gains the polls, and can still be shared with that release", async () => {
	await using box = await sandbox({
		agentFiles: { "pi-codex/usage.db": fixture("usage.db"), "sessions/session.jsonl": fixture("session.jsonl") },
	});
	const path = join(sessionsOf(box), "session.jsonl");
	// The ledger then takes the file for one that it has read to its end.
	utimesSync(path, 1_798_000_000, 1_798_000_000);
	using db = new Database(ledgerOf(box));
	db.run("UPDATE files SET path = replace(path, '/home/dev/.pi/agent', ?)", [box.agentDir]);
	const before = contents(db);
	const releasedFile = db.query("SELECT * FROM files WHERE path = ?").get(path);
	expect(releasedFile.stamp).toBe(`${fixture("session.jsonl").length} 1798000000000`);
	expect(await checkLedger(box.agentDir)).toMatchObject({
		status: "ok",
		detail: expect.stringContaining("7 responses"),
	});

	new CodexSession().prompt().response().save(codexSessionsOf(box));
	for (const [by, rows] of Object.entries(JSON.parse(fixture("rows.json")))) {
		expect(await analyse(box, "--all", "--by", by)).toMatchObject({ rows, polling: { requests: 1, input: 20_000 } });
	}
	expect(contents(db)).toEqual(before);

	// The older release imports a new poll first. It leaves no mark, and a cursor of its own.
	const content = [{ type: "toolCall", name: "wait", arguments: { cell_id: "1" } }];
	appendFileSync(path, `${new Session().turn({ input: 5 }, { content }).lines[0]}\n`);
	await analyse(box);
	db.run("DELETE FROM polls WHERE at = (SELECT max(at) FROM polls)");
	db.run("UPDATE files SET cursor = json_remove(cursor, '$.readerVersion')");
	expect(await analyse(box, "--all")).toMatchObject({ totals: { requests: 8 }, polling: { input: 20_005 } });
});
