/** What the entry file assumes of Pi's loader. */
import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sandbox, toolNames } from "../support/index.ts";

test("Pi's loader resolves its older package names", async () => {
	await using box = await sandbox();
	expect((await box.print("hi")).stderr).toBe("");
	expect(toolNames(box.last)).toContain("exec_command");
});

test("when it does not, Pi starts with its own tools and says why", async () => {
	await using box = await sandbox({
		extensions(ours) {
			const copy = join(box.tmp, "entry.ts");
			writeFileSync(copy, readFileSync(ours, "utf8").replaceAll("@mariozechner/pi-ai", "./dropped-name"));
			return [copy];
		},
	});
	const { code, stderr } = await box.print("hi");
	expect(stderr).toMatch(/^pi-codex is off: .*dropped-name/);
	expect(code).toBe(0);
	expect(toolNames(box.last)).toContain("bash");
});
