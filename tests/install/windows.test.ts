/** The parts of installing on Windows that can run anywhere. */
import { describe, expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join, win32 } from "node:path";
import * as fc from "fast-check";
import { retryWhileFileLocked } from "../../src/common/files.ts";
import { launcherFiles } from "../../src/install/launcher.ts";
import { available, ROOT, sandbox, until } from "../support/index.ts";

const WINDOWS = { platform: "win32", home: "C:\\Users\\José" };
const ASCII = /^[ -~\r\n]*$/;

/** What cmd would run, reading each line in the code page that is in force by then. */
function commandOf(script: string): string[] {
	const variables = { USERPROFILE: WINDOWS.home };
	const expand = (text) => text.replace(/%%|%(\w+)%/g, (_, name) => (name ? variables[name] : "%"));
	let encoding = "latin1";
	let line: string;
	for (const written of script.trimEnd().split("\r\n")) {
		line = Buffer.from(written.slice(1)).toString(encoding);
		if (line.startsWith("chcp")) encoding = line.includes("65001") ? "utf8" : "latin1";
		const [, name, value] = /^set "(\w+)=(.*)"$/.exec(line) ?? [];
		if (name) variables[name] = expand(value);
	}
	expect(encoding).toBe("latin1");
	return [...expand(line).matchAll(/"([^"]*)"/g)].map(([, word]) => word);
}

describe("launchers", () => {
	test("a home folder with accents needs no change of code page", () => {
		const bun = win32.join(WINDOWS.home, ".pi", "agent", "bun.exe");
		const argv = [bun, `--config=${win32.join(WINDOWS.home, "bunfig.toml")}`];
		const files = launcherFiles("pi", { argv, env: { UPDATE: `${bun} add` } }, WINDOWS);
		expect(files["pi.cmd"]).toMatch(ASCII);
		expect(files["pi.cmd"]).not.toContain("chcp");
		expect(commandOf(files["pi.cmd"])).toEqual(argv);
		// Git Bash finds this one.
		expect(files.pi).toMatch(/^#!\/bin\/sh\n[\s\S]*^exec 'C:\/Users\/José\/\.pi\/agent\/bun\.exe'/m);
	});

	test("a fallback is reached before the program is tried, in cmd and in Git Bash", () => {
		const launch = { argv: ["D:\\p\\pi-codex.exe"], fallback: win32.join(WINDOWS.home, "uninstall.mjs") };
		const files = launcherFiles("x", launch, WINDOWS);
		expect(files["x.cmd"]).toMatch(
			/FALLBACK=%USERPROFILE%\\uninstall\.mjs"\r\n@if not exist .* node .* & exit \/b\r\n/,
		);
		expect(commandOf(files["x.cmd"])).toEqual(launch.argv);
		expect(files.x).toContain("exec node 'C:/Users/José/uninstall.mjs'");
	});

	const AWKWARD = ["José", "日本", "100%", "%PATH%", "a b", "a&b", "it's", "$HOME", "(x86)", "!a!", "^"];
	const part = fc.constantFrom(...AWKWARD);

	test("any folder's name reaches cmd as it is", async () => {
		const path = fc.tuple(fc.constantFrom(WINDOWS.home, "C:\\Users\\Josée", "D:\\"), fc.array(part, { maxLength: 3 }));
		await fc.assert(
			fc.property(path, ([root, parts]) => {
				const argv = [win32.join(root, ...parts, "pi-codex.exe")];
				expect(commandOf(launcherFiles("x", { argv }, WINDOWS)["x.cmd"])).toEqual(argv);
			}),
			{ seed: 21 },
		);
	});

	test("any word reaches sh as it is", async () => {
		await using box = await sandbox();
		const words = [...AWKWARD, "two\nlines", "back\\slash"];
		box.write(launcherFiles("x", { argv: [Bun.which("printf"), "%s|", ...words] }, { platform: "linux", home: "/" }));
		chmodSync(join(box.cwd, "x"), 0o755);
		expect((await box.run([join(box.cwd, "x"), "a b"])).stdout).toBe(`${words.join("|")}|a b|`);
	});
});

test("a rename is tried again only on Windows, and only while the file is busy", () => {
	function attempts(code: string, failures: number, platform: NodeJS.Platform) {
		let made = 0;
		try {
			retryWhileFileLocked(() => {
				if (++made <= failures) throw Object.assign(new Error(code), { code });
			}, platform);
			return `succeeded after ${made}`;
		} catch {
			return `failed after ${made}`;
		}
	}
	for (const code of ["EPERM", "EBUSY", "EACCES"]) expect(attempts(code, 2, "win32")).toBe("succeeded after 3");
	expect(attempts("EPERM", Infinity, "win32")).toBe("failed after 9");
	expect(attempts("ENOENT", 2, "win32")).toBe("failed after 1");
	expect(attempts("EPERM", 2, "linux")).toBe("failed after 1");
});

test.if(available("pwsh"))("a running program is moved aside, and deleted once it has ended", async () => {
	await using box = await sandbox({ env: { POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" } });
	const dir = join(box.cwd, "José's [1] $x");
	box.write({ "build/pi-codex.exe": "program" }, dir);
	const program = join(dir, "build/pi-codex.exe");
	const script = `
		import { retireProgram } from ${JSON.stringify(join(ROOT, "src/install/remove-later.ts"))};
		retireProgram(${JSON.stringify(program)}, ${JSON.stringify(dir)}, ["pwsh"]);
		await Bun.stdin.text();`;
	const uninstall = box.spawn([process.execPath, "-e", script], { stdin: "pipe" });
	await until(() => !existsSync(program));
	expect(readdirSync(dir)).toHaveLength(2);
	uninstall.stdin.end();
	await until(() => readdirSync(dir).length === 1);
});
