import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { buildBinary } from "../../scripts/build/binary.ts";
import { buildPayload } from "../../scripts/build/payload.ts";
import { OLDEST_PI, OLDEST_PI_FOR_CORE_TOOLS } from "../../src/common/version.ts";
import { binary, piRelease, ROOT, RUNTIME_PATHS, RUNTIMES } from "../support/index.ts";
import { expectRunningPiWorks, expectSelfTestPassed, expectWorkingPi, installed, machine, succeed } from "./machine.ts";

describe("one install serves", () => {
	let box;
	beforeAll(async () => {
		box = await installed();
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test("Pi under Bun", () => expectWorkingPi(box, [RUNTIME_PATHS.bun, ...box.piArgv(["-p", "go"]).slice(1)]));

	test("Pi compiled into one executable", async () => {
		const pi = join(ROOT, "node_modules/@earendil-works/pi-coding-agent");
		const compiled = join(box.tmp, "pi");
		await succeed(box, [process.execPath, "build", "--compile", join(pi, "dist/bun/cli.js"), "--outfile", compiled]);
		await expectWorkingPi(box, ["env", `PI_PACKAGE_DIR=${pi}`, compiled, ...box.piArgv(["-p", "go"]).slice(2)]);
	});

	test.each(RUNTIMES)("Pi embedded through its SDK on %s", (runtime) =>
		expectWorkingPi(box, [RUNTIME_PATHS[runtime], join(import.meta.dir, "embedder.mjs")]),
	);
});

test("the oldest supported Pi passes setup's self-test", async () => {
	await using box = await machine({ piCli: await piRelease(OLDEST_PI) });
	const { stdout } = await succeed(box, [await binary(), "setup", "--yes"]);
	expect(stdout).toContain(`Pi ${OLDEST_PI} works`);
	expectSelfTestPassed(stdout);
});

test("Pi 0.73.1 starts and says how to upgrade", async () => {
	await using box = await installed({
		piCli: await piRelease("0.73.1", "@mariozechner/pi-coding-agent"),
		model: "other/plain",
	});
	const { code, stdout, stderr } = await box.print("hi");
	expect({ code, stdout }).toEqual({ code: 0, stdout: "done\n" });
	expect(stderr).toContain(
		`it needs Pi ${OLDEST_PI_FOR_CORE_TOOLS} or newer, and this is 0.73.1. Upgrade: npm install -g`,
	);
});

test("upgrades leave a running Pi its own chunks and helper, until it has quit", async () => {
	await using box = await machine({ programs: { pi: undefined } });
	await box.cli(["setup"]);
	const [first] = readdirSync(box.builds);
	const pi = await box.rpc();

	const payload = await buildPayload(join(box.tmp, "build"), "checkout");
	for (const id of ["9.0.0-second", "9.0.0-third"]) {
		await buildBinary(join(box.tmp, "newer"), { ...payload, info: { ...payload.info, id } });
		await box.run([join(box.tmp, "newer"), "setup"]);
	}
	expect((await box.run([box.command, "--build-id"])).stdout).toBe("9.0.0-third\n");
	expect(readdirSync(box.builds).sort()).toEqual([first, "9.0.0-third"]);
	await expectRunningPiWorks(box, pi);
	expect(await pi.command("/codex about")).toContain(`Helper: ${join(box.builds, first)}`);

	await pi.close();
	expect(readdirSync(box.builds)).toEqual(["9.0.0-third"]);
	await box.cli(["doctor", "--fix"]);
	expect(box.read(box.entry)).toContain("9.0.0-third");
});
