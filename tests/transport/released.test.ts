/** A session and a cache log as the first release wrote them. */
import { expect, test } from "bun:test";
import { join } from "node:path";
import { ROOT, sandbox, textOf, toolOutputs } from "../support/index.ts";

const fixture = (name) => Bun.file(join(ROOT, "tests/fixtures/released/transport", name)).text();

test("its refused image stays out, its hosted search is drawn and replayed, and its log is read", async () => {
	await using box = await sandbox({ agentFiles: { "pi-codex-logs/old.log": await fixture("cache.log") } });
	box.write({ "old.jsonl": (await fixture("session.jsonl")).replace('"/project"', JSON.stringify(box.cwd)) });
	const tui = await box.tui(["--session", "old.jsonl"]);
	await tui.shows("Searched the web tide tables (1 source)");
	await tui.submit("go on");
	await tui.shows("done");
	expect(toolOutputs(box.last).map(textOf)).toEqual(["(image omitted: the model cannot read it)"]);
	expect(box.last.input.map(({ type }) => type)).toContain("web_search_call");

	const [summary] = JSON.parse((await box.cli(["logs", "--json"])).stdout);
	expect(summary).toMatchObject({ requests: 2, retries: 1, failures: 1, model: "gpt-6-sol" });
});
