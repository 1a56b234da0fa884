import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { shellOf } from "../shell/support.ts";
import { binary, messages, ROOT } from "../support/index.ts";
import { Session } from "../usage/sessions.ts";
import { expectTotals } from "../usage/support.ts";
import { measure, png } from "../view-image/images.ts";
import { expectSelfTestPassed, expectWorkingPi, succeed } from "./machine.ts";
import { hasMusl, muslMachine } from "./musl.ts";

/** The machine has no git, and rewind would say so. */
const NO_GIT = { rewind: { enabled: false } };
const adding = (name) => `*** Begin Patch\n*** Add File: ${name}\n+größe\n*** End Patch`;

describe.if(hasMusl)("on musl and BusyBox, with no glibc, bash or Node", () => {
	let box;
	let setup;
	beforeAll(async () => {
		box = await muslMachine({ files: { "large.png": png(4000, 3000) } });
		await succeed(box, box.inside(["bun", join(ROOT, "scripts", "build.ts")]));
		setup = await box.run(box.inside([box.binary, "setup", "--yes"]));
	});
	afterAll(() => box[Symbol.asyncDispose]());

	async function start(settings) {
		box.writeAgent({ "pi-codex-conversion.json": { ...NO_GIT, ...settings } });
		return box.rpc();
	}

	async function expectCoreTools(pi, name) {
		const { exec } = shellOf(pi);
		expect(await exec("echo a; echo b >&2; echo c; exit 2")).toMatchObject({ output: "a\nb\nc\n", exitCode: 2 });
		await pi.tool("apply_patch", adding(`${name}-1`));
		const { output } = await exec(`printf '%s' '${adding(`${name}-2`)}' | apply_patch >/dev/null; cat ${name}-*`);
		expect(output).toBe("größe\ngröße\n");
		const [image] = (await pi.toolOutput("view_image", { path: "large.png" })).output;
		expect(await measure(image.image_url)).toEndWith(" 1824x1368");
	}

	test("the checkout builds a binary that passes setup's self-test", async () => {
		expect(setup).toMatchObject({ code: 0, stderr: "" });
		expectSelfTestPassed(setup.stdout);
		expect(setup.stdout).toContain("the linux-x64-musl build has no audio library");
	});

	test("the core tools work through the helper", async () => {
		const pi = await start({});
		await expectCoreTools(pi, "helper");
		const { exec, write } = shellOf(pi);
		expect((await exec("echo pipe > /dev/stderr")).output).toBe("pipe\n");
		const { sessionId, seconds } = await exec("PS1='$ ' sh -i", { tty: true });
		expect(seconds).toBeLessThan(29);
		expect((await write(sessionId, "sleep .4; echo $((6 * 7))\n")).output).toEndWith("\n42\n$ ");
		expect(messages(box.last, "developer")[0]).toContain("The shell is sh.");
		expect(pi.notices).toEqual([]);
	});

	test("cells, the notebook and the usage ledger work", async () => {
		await expectWorkingPi(box, undefined, NO_GIT);
		const pi = await start({ executionMode: "notebook" });
		await pi.tool("exec", "let kept = 6");
		expect(await pi.tool("exec", "text(kept * 7)")).toEndWith("42");

		const session = new Session().turn();
		session.save(join(box.tmp, "sessions"));
		const argv = [box.binary, "usage", "analyse", "--json", "--sessions", join(box.tmp, "sessions")];
		expectTotals(JSON.parse((await succeed(box, box.inside(argv))).stdout).totals, session.truth);
	});

	test("a helper that was built for glibc leaves the core tools working, and the cause is given", async () => {
		const customRustBinariesDir = join(box.tmp, "glibc");
		mkdirSync(customRustBinariesDir);
		copyFileSync(await binary(), join(customRustBinariesDir, "pi-codex"));
		const pi = await start({ tools: { customRustBinariesDir } });
		await expectCoreTools(pi, "alone");
		expect((await shellOf(pi).exec("cat", { tty: true })).text).toMatch(/rerun with tty=false.*another system/);
		expect(pi.notices).toEqual([expect.stringContaining("another system")]);
	});
});
