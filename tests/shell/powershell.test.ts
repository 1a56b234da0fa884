import { describe, expect, test } from "bun:test";
import { available, messages } from "../support/index.ts";
import { sharedPi } from "./support.ts";

/** .NET takes its code page from this locale's name, as it takes the console's on Windows. */
const LATIN_1 = { LANG: "en_US.ISO-8859-1", POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" };
const WORDS = "größe 日本 🙂";

describe.if(available("pwsh"))("PowerShell", () => {
	const sh = sharedPi({ piSettings: { shellPath: Bun.which("pwsh") }, env: LATIN_1 });

	test("writes every character under a code page that lacks them", async () => {
		const alone = await sh.box.run(["pwsh", "-NoProfile", "-Command", `'${WORDS}'`]);
		expect(alone.stdout).not.toContain("日本");
		expect((await sh.exec(`'${WORDS}'; '${WORDS}' | cat`)).output).toBe(`${WORDS}\n${WORDS}\n`);
		expect((await sh.exec(`'${WORDS}'`, { tty: true })).output).toBe(`${WORDS}\n`);
		expect(messages(sh.box.last, "developer")[0]).toContain("The shell is pwsh. Read files with Get-Content");
	});

	test("runs in its folder after a profile that leaves it", async () => {
		sh.box.write({ ".config/powershell/Microsoft.PowerShell_profile.ps1": "Set-Location ~; 'profile'" }, sh.box.home);
		expect((await sh.exec("$PWD.Path", { login: true })).output).toBe(`profile\n${sh.box.cwd}\n`);
	});

	test("pipes a patch without changing it", async () => {
		await sh.exec(`@'\n*** Begin Patch\n*** Add File: a\n+${WORDS} $x "y"\n*** End Patch\n'@ | apply_patch`);
		expect(sh.box.read("a")).toBe(`${WORDS} $x "y"\n`);
	});

	test.each([
		["sh -c 'exit 7'", 7, /^$/],
		["[pscustomobject]@{ name = 'kept' }; sh -c 'exit 4' # a table is printed late", 4, /kept/],
		["sh -c 'exit 7'; 'after'", 0, /^after\n$/],
		["exit 3", 3, /^$/],
		["Get-Item missing", 1, /Cannot find path/],
		["Set-StrictMode -Version Latest; Get-Item missing", 1, /^Get-Item: .*\n$/],
		["if (", 1, /Missing condition/],
		["'unfinished' |", 1, /^ParserError/],
		["<# a\nb #>\n# paths\nusing namespace System.IO\n[Path]::GetExtension('a.ä')", 0, /^\.ä\n$/],
	])("%j ends with %d", async (cmd, exitCode, output) => {
		expect(await sh.exec(cmd)).toMatchObject({ exitCode, output: expect.stringMatching(output) });
	});

	test("draws no progress over its output on a terminal", async () => {
		const cmd = "Write-Progress -Activity copying; 'a'; Start-Sleep -Milliseconds 400; 'b'";
		expect((await sh.exec(cmd, { tty: true })).output).toBe("a\nb\n");
	});

	test("asks a question on a terminal, and takes the answer", async () => {
		const { sessionId, output } = await sh.exec('"hello " + (Read-Host Name)', { tty: true });
		expect(output).toBe("Name: ");
		expect(await sh.write(sessionId, "you\n")).toMatchObject({
			exitCode: 0,
			output: expect.stringMatching(/hello you\n$/),
		});
	});
});
