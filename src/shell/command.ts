/** Turns a command into the arguments and environment that a given shell needs. */
import { delimiter, win32 } from "node:path";
import type { Launch } from "./spawn.ts";

type Env = Launch["env"];

/** What Pi's resolver returns. */
export interface Shell {
	shell: string;
	args: string[];
	commandTransport?: "argv" | "stdin" | "env";
}

/** Nobody is there to page or to see colour. */
const UNATTENDED = { NO_COLOR: "1", TERM: "dumb", COLORTERM: "", PAGER: "cat", GIT_PAGER: "cat", GH_PAGER: "cat" };
/** PowerShell and cmd write in the console's code page unless told otherwise. Progress is drawn over the output. */
const POWERSHELL_SETUP =
	"$ProgressPreference = 'SilentlyContinue'; try { [Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}; ";
/** PowerShell accepts these only before any other statement. */
const POWERSHELL_USINGS = /^(?:\s*(?:#[^\n]*\n|<#.*?#>|using\s[^;\n]*[;\n]))*/is;
/** Left alone, it reports every failure as 1. `exit` would drop a table that it has not printed yet. */
const POWERSHELL_STATUS =
	"\n; if (!$?) { Set-StrictMode -Off; $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }";
const CMD_UTF8 = "chcp 65001 >nul & ";
/** A login profile may replace the PATH, and with it an active virtual environment. */
const RESTORE_PATH = 'export PATH="$PI_CODEX_PATH:$PATH"; ';
const EXPORTS = /^(ba|z|da|a|m?k|fi)?sh$/;

/** `bash`, `fish`, `pwsh`. */
export function shellName(path: string): string {
	return win32
		.basename(path)
		.replace(/\.exe$/i, "")
		.toLowerCase();
}

export const isPowerShell = (name: string) => name === "pwsh" || name === "powershell";

export function invocation(
	{ shell, args, commandTransport }: Shell,
	command: string,
	login: boolean,
): Pick<Launch, "argv" | "script"> & { env?: Env } {
	const name = shellName(shell);
	if (isPowerShell(name)) {
		const script = command.replace(POWERSHELL_USINGS, (usings) => usings + POWERSHELL_SETUP) + POWERSHELL_STATUS;
		return { argv: [shell, "-NoLogo", ...(login ? [] : ["-NoProfile"]), "-Command", script] };
	}
	if (name === "cmd") return { argv: [shell, "/d", "/s", "/c", CMD_UTF8 + command] };
	const argv: Launch["argv"] = [shell, ...(login ? ["-l"] : []), ...args];
	const script = login && process.platform !== "win32" && EXPORTS.test(name) ? RESTORE_PATH + command : command;
	if (commandTransport === "stdin") return { argv, script };
	return commandTransport === "env" ? { argv, env: { PI_BASH_COMMAND: script } } : { argv: [...argv, script] };
}

/** The inherited environment, with a folder at each end of the PATH. An undefined value in `extra` removes a variable. */
export function commandEnv(first: string, last: string, extra: Env): Env {
	const env: Env = { ...process.env, ...UNATTENDED, ...extra };
	if (!env.LC_ALL && !env.LC_CTYPE) env.LANG ||= process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8";
	const key = "PATH" in env ? "PATH" : (Object.keys(env).find((name) => name.toUpperCase() === "PATH") ?? "PATH");
	const inherited = env[key]?.split(delimiter) ?? [];
	env[key] = [...(inherited.includes(first) ? [] : [first]), ...inherited, last].join(delimiter);
	env.PI_CODEX_PATH = env[key];
	return env;
}
