import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import fixture from "../fixtures/patch-cases.json";
import { RUNTIMES, sandbox } from "../support/index.ts";
import { modeOf, plant, toBytes, tree } from "./tree.ts";

describe.each(RUNTIMES)("the patch cases through Pi on %s", (runtime) => {
	let box;
	let pi;
	beforeAll(async () => {
		box = await sandbox({ runtime });
		pi = await box.rpc();
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test.each(fixture.map((each) => [each.name, each]))("%s", async (_name, { patch, expect: wanted, ...layout }) => {
		plant(box.cwd, layout);
		const from = pi.events.length;
		const output = await pi.tool("apply_patch", patch);

		const files = Object.entries(wanted.files).filter(([, content]) => content !== null);
		expect(tree(box.cwd)).toEqual(
			Object.fromEntries([
				...files.map(([name, content]) => [name, toBytes(content).toString("latin1")]),
				...Object.entries(wanted.symlinks ?? {}).map(([name, target]) => [name, `-> ${target}`]),
			]),
		);
		for (const [name, mode] of Object.entries(wanted.modes ?? {})) expect(modeOf(box.cwd, name)).toBe(mode);
		expect(output).toMatch(wanted.ok ? /^Exit code: 0\n/ : /^(apply_patch verification failed: |Exit code: 1\n)/);
		expect((await pi.event("tool_execution_end", from)).isError).toBe(!wanted.ok);
	});
});
