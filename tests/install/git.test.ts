import { expect, test } from "bun:test";
import { appendFileSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { RUNTIME_PATHS } from "../support/index.ts";
import { CLASHING, expectRunningPiWorks, expectWorkingPi, machine, megabytesIn, ONLINE, succeed } from "./machine.ts";
import { copySource, NPM } from "./source.ts";

test("`pi install` from a git URL builds the package, and an update leaves a running Pi working", async () => {
	await using box = await machine({ programs: { npm: NPM.npm, node: RUNTIME_PATHS.node ?? NPM.node } });
	const source = await copySource(join(box.root, "source"));
	const git = (...args) =>
		succeed(box, ["git", "-c", "user.name=test", "-c", "user.email=test@example.test", ...args], { cwd: source });
	async function publish() {
		await git("add", ".");
		await git("commit", "-qm", "Release");
		await git("update-server-info");
	}
	await git("init", "-q");
	await publish();
	using server = Bun.serve({
		hostname: "127.0.0.1",
		port: 0,
		fetch(request) {
			const path = join(source, ".git", new URL(request.url).pathname.replace("/owner/pi-codex", ""));
			return existsSync(path) ? new Response(Bun.file(path)) : new Response(null, { status: 404 });
		},
	});
	const url = `${server.url}owner/pi-codex`;
	const install = () => succeed(box, ["pi", "install", url], { env: ONLINE });

	await install();
	const pi = await box.rpc();
	// One binary, and the clone's source and history.
	expect(await megabytesIn(box.agentDir)).toBeLessThan(240);
	// Every chunk that imports this file gets a new name.
	appendFileSync(join(source, "src/common/errors.ts"), "Reflect.set(globalThis, 'updated', true);\n");
	await publish();
	await install();
	await expectRunningPiWorks(box, pi);
	await pi.close();
	await expectWorkingPi(box);
	expect(readdirSync(join(box.agentDir, "pi-codex/package-builds"))).toHaveLength(1);

	// Its own setup adds the command, and leaves the extension to Pi's updates.
	const command = join(box.agentDir, "git/127.0.0.1/owner/pi-codex/bin/pi-codex.js");
	box.writeAgent({ "extensions/pi-codex-core.ts": CLASHING });
	await succeed(box, [command, "setup", "--yes"]);
	expect([existsSync(box.command), existsSync(box.entry)]).toEqual([true, false]);

	// The replaced package cannot come back beside ours.
	const { stdout } = await succeed(box, [box.command, "uninstall", "--yes"]);
	expect(stdout).toMatch(/Switched off the pi-codex package.*pi remove[\s\S]*Switched pi-codex-core back on/);
	expect(await box.print("hi")).toMatchObject({ code: 0, stdout: "done\n" });
	await succeed(box, ["pi", "remove", url], { env: ONLINE });
	expect(await megabytesIn(box.agentDir)).toBeLessThan(10);
}, 300_000);
