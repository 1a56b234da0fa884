/** An installation as release 0.1.0 left it. Its two large binaries are played by scripts. */
import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { binary, ROOT } from "../support/index.ts";
import { CLASHING, doctor, expectWorkingPi, machine, npmPackage, succeed } from "./machine.ts";

const fixture = (name) => readFileSync(join(ROOT, "tests/fixtures/released/install", name), "utf8");
const ID = "0.1.0-2c0f1df529";
const OLD_BINARY = `#!/bin/sh\n# pi-codex binary, safe for setup to replace\necho ${ID}\n${"#".repeat(1_000_000)}\n`;

test("it is recognised, upgraded to one copy, and undone from its record", async () => {
	await using box = await machine();
	const shim = join(box.agentDir, "node_modules/@howaboua/pi-codex-conversion");
	box.writeAgent({
		...npmPackage("@howaboua/pi-codex-conversion", { "index.ts": CLASHING }),
		"settings.json": fixture("settings.json"),
		"pi-codex/install.json": fixture("install.json").replace("AGENT_DIR", box.agentDir),
		[box.entry]: fixture("entry.txt"),
		[join(shim, "package.json")]: fixture("shim-manifest.json"),
		[join(box.builds, ID, "extension/core-an38c4v4.mjs")]: "",
		[join(box.builds, ID, "pi-codex")]: OLD_BINARY,
		[box.command]: OLD_BINARY,
	});
	expect((await doctor(box, [], { env: { PATH: "" } })).extension.detail).toStartWith(`Pi loads ${ID}`);

	// A Pi of that release is running, and will not remove its build as it quits.
	const oldPi = box.spawn(["cat"], { stdin: "pipe" });
	box.write({ [join(box.builds, ID, "held-by", String(oldPi.pid))]: "" });
	await succeed(box, [await binary(), "setup"]);
	expect(readdirSync(box.builds)).toContain(ID);
	oldPi.stdin.end();
	await oldPi.exited;
	expect(statSync(box.command).size).toBeLessThan(2_000);
	expect(existsSync(join(shim, "api/code-mode.js"))).toBe(true);
	await expectWorkingPi(box);
	expect(readdirSync(box.builds)).toEqual([expect.not.stringContaining(ID)]);

	expect((await succeed(box, [box.command, "uninstall", "--yes"])).stdout).toContain("pi-codex-conversion back on");
	expect(JSON.parse(box.read(join(box.agentDir, "settings.json"))).packages).toEqual([
		"npm:@howaboua/pi-codex-conversion",
	]);
	expect([shim, box.command, box.builds].filter(existsSync)).toEqual([]);
});
