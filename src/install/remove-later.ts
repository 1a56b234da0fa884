/** Windows cannot delete a program while it runs, and cmd reads a batch file again after each command in it. */
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { renameWithRetry } from "../common/files.ts";

/** Its inputs come through the environment, so no path is ever quoted or parsed. */
const SCRIPT = `
Wait-Process -Id $env:PI_CODEX_WAIT_FOR -ErrorAction SilentlyContinue
Start-Sleep -Milliseconds 500
Remove-Item -LiteralPath $env:PI_CODEX_REMOVE -Force`;

/** A PowerShell that is started detached has no console and does nothing, so cmd starts it. */
const WINDOWS_POWERSHELL = ["cmd.exe", "/d", "/c", "powershell.exe"];

/** Has PowerShell delete a file once this process has ended. */
export function removeAfterExit(path: string, [program = "", ...args] = WINDOWS_POWERSHELL): void {
	const script = Buffer.from(SCRIPT, "utf16le").toString("base64");
	const env = { ...process.env, PI_CODEX_WAIT_FOR: String(process.pid), PI_CODEX_REMOVE: path };
	const options = { env, stdio: "ignore", detached: true, windowsHide: true } as const;
	spawn(program, [...args, "-NoProfile", "-NonInteractive", "-EncodedCommand", script], options)
		.on("error", () => console.error(`Delete ${path} once this command has ended.`))
		.unref();
}

/** Frees the path of a program that may be running, which Windows lets us rename, and deletes the program later. */
export function retireProgram(path: string, holdingDir: string, powerShell?: string[]): void {
	if (!existsSync(path)) return;
	const aside = join(holdingDir, `pi-codex-${crypto.randomUUID()}.removed`);
	renameWithRetry(path, aside);
	removeAfterExit(aside, powerShell);
}
