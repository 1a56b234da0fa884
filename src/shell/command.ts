/** Turns a command into the arguments and environment that a given shell needs. */
import { delimiter, posix, win32 } from "node:path";
import { expandHome, nativePath } from "../common/paths.ts";
import { isPowerShell, shellName } from "./shell-name.ts";
import type { Launch } from "./spawn.ts";

type Env = Launch["env"];

/** A shell and how to pass it a command, as Pi's `getShellConfig` returns them. */
export interface Shell {
	shell: string;
	args: string[];
	commandTransport?: "argv" | "stdin" | "env";
}

/** Turns off pagers and colours, since no person reads the output. */
const UNATTENDED = { NO_COLOR: "1", TERM: "dumb", COLORTERM: "", PAGER: "cat", GIT_PAGER: "cat", GH_PAGER: "cat" };
/** PowerShell and cmd write in the console's code page unless told otherwise. Progress is drawn over the output. */
const POWERSHELL_SETUP =
	"$ProgressPreference = 'SilentlyContinue'; try { [Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}; ";
/** `using` statements, which PowerShell accepts only before any other, so our setup goes after them. */
const POWERSHELL_USINGS = /^(?:\s*(?:#[^\n]*\n|<#.*?#>|using\s[^;\n]*[;\n]))*/is;
/** Passes on the last program's exit code, where PowerShell would give 1. `exit` would drop a table that is not yet printed. */
const POWERSHELL_STATUS =
	"\n; if (!$?) { Set-StrictMode -Off; $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }";
const CMD_UTF8 = "chcp 65001 >nul & ";
/** The PATH and the folder that a command starts with. A login profile may change both, so they are set again after it. */
export const SAVED_PATH_VARIABLE = "PI_CODEX_PATH";
const SAVED_FOLDER_VARIABLE = "PI_CODEX_WORKDIR";
const RESTORE_PATH = `export PATH="$${SAVED_PATH_VARIABLE}:$PATH"; `;
const RESTORE_FOLDER = `cd "$${SAVED_FOLDER_VARIABLE}" || exit; `;
const POWERSHELL_RESTORE_FOLDER = `Set-Location -LiteralPath $env:${SAVED_FOLDER_VARIABLE}; `;
/** Shells that understand `export`, `cd`, `eval` and `||` as `sh` does. */
const LIKE_SH = /^(ba|z|da|a|m?k|fi)?sh$/;
/**
 * `pgrep -f name` would find the shell that runs it, because `name` is among that shell's arguments. So a command that
 * searches for processes is given to the shell in a variable.
 */
const SEARCHES_PROCESSES = /(?<![\w.-])(pgrep|pkill|ps)(?![\w.-])/;
const SCRIPT_VARIABLE = "PI_CODEX_SCRIPT";

/** How to have `shell` run `command`. `env` holds only the variables that this adds. */
export function invocation(
	{ shell, args, commandTransport }: Shell,
	command: string,
	{ login, cwd, platform = process.platform }: { login: boolean; cwd: string; platform?: NodeJS.Platform },
): Pick<Launch, "argv" | "script" | "verbatimArguments" | "env"> {
	const name = shellName(shell);
	const env: Env = login ? { [SAVED_FOLDER_VARIABLE]: cwd } : {};
	if (isPowerShell(name)) {
		const setup = POWERSHELL_SETUP + (login ? POWERSHELL_RESTORE_FOLDER : "");
		const script = command.replace(POWERSHELL_USINGS, (usings) => usings + setup) + POWERSHELL_STATUS;
		return { argv: [shell, "-NoLogo", ...(login ? [] : ["-NoProfile"]), "-Command", script], env };
	}
	// cmd does not know the usual `\"`. With /s it takes off the outer quotes and reads the rest as it stands.
	if (name === "cmd")
		return { argv: [shell, "/d", "/s", "/c", `"${CMD_UTF8}${command}"`], verbatimArguments: true, env };

	const argv: Launch["argv"] = [shell, ...(login ? ["-l"] : []), ...args];
	// The saved PATH has Windows' syntax, which Git Bash cannot use, so on Windows only the folder is restored.
	const restore = login && LIKE_SH.test(name) ? (platform === "win32" ? "" : RESTORE_PATH) + RESTORE_FOLDER : "";
	const script = restore + command;
	if (commandTransport === "stdin") return { argv, script, env };
	if (commandTransport === "env") return { argv, env: { ...env, PI_BASH_COMMAND: script } };
	if (LIKE_SH.test(name) && SEARCHES_PROCESSES.test(command))
		return { argv: [...argv, `eval "$${SCRIPT_VARIABLE}"`], env: { ...env, [SCRIPT_VARIABLE]: script } };
	return { argv: [...argv, script], env };
}

/** Windows spells it `Path`, or in any other case. */
export function pathVariable(env: Env): string {
	return "PATH" in env ? "PATH" : (Object.keys(env).find((name) => name.toUpperCase() === "PATH") ?? "PATH");
}

/** The inherited environment, with `firstFolder` on the PATH. An undefined value in `extra` removes a variable. */
export function commandEnv(firstFolder: string, extra: Env): Env {
	const env: Env = { ...process.env, ...UNATTENDED, ...extra };
	if (!env.LC_ALL && !env.LC_CTYPE) env.LANG ||= process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8";
	const name = pathVariable(env);
	const inherited = env[name]?.split(delimiter) ?? [];
	env[name] = [...(inherited.includes(firstFolder) ? [] : [firstFolder]), ...inherited].join(delimiter);
	env[SAVED_PATH_VARIABLE] = env[name];
	return env;
}

/** The folder that `workdir` names. Git Bash shows the model `/c/Users/me`, which on Windows is `C:\Users\me`. */
export function resolveWorkdir(cwd: string, workdir = "", platform = process.platform): string {
	return (platform === "win32" ? win32 : posix).resolve(cwd, expandHome(nativePath(workdir, platform)));
}
