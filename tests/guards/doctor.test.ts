import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { doctor, installed } from "../install/machine.ts";
import { example } from "./support.ts";

test("doctor lists the guards and replacements that it finds, and still tests our tools", async () => {
	const files = ["permission-gate", "bash-spawn-hook"].map((name) => [
		`extensions/${name}.ts`,
		readFileSync(example(name)),
	]);
	await using box = await installed({ agentFiles: Object.fromEntries(files) });
	const report = await doctor(box);
	expect(report).toMatchObject({
		code: 0,
		guards: { status: "warn", fix: expect.stringContaining("/codex replace bash-spawn-hook") },
		"self-test-guard": { status: "ok" },
		"self-test-command": { status: "ok" },
	});
	expect(report.guards.detail).toMatch(/Hooks of permission-gate see each call.*bash-spawn-hook has its own bash/);
});
