/**
 * The small scripts behind the `pi` and `pi-codex` commands. Every system gets an `sh` script, which on Windows is what
 * Git Bash finds, and Windows also gets a `.cmd` file. The functions are pure, so each form is tested on every system.
 */
import { singleQuoted } from "../common/quote.ts";

export interface Launch {
	/** The program and its first arguments. The caller's arguments follow them. */
	argv: string[];
	env?: Record<string, string>;
	/** A comment near the top of each script. It must be one line of ASCII. */
	note?: string;
	/** A script that Node runs in the program's place when the program is gone. */
	fallback?: string;
	/** What the `sh` script says when the program is gone and there is no fallback. */
	whenMissing?: string;
}

export interface System {
	platform: string;
	home: string;
}

/** The text of each script, by file name. */
export function launcherFiles(name: string, launch: Launch, { platform, home }: System): Record<string, string> {
	if (platform !== "win32") return { [name]: shScript(launch) };
	// Git Bash takes a word for a path only if it has a forward slash.
	const slashed = (word: string) => word.replaceAll("\\", "/");
	const forGitBash = { ...launch, argv: launch.argv.map(slashed), fallback: slashed(launch.fallback ?? "") };
	return { [name]: shScript(forGitBash), [`${name}.cmd`]: cmdScript(launch, home) };
}

function shScript({ argv, env = {}, note, fallback, whenMissing }: Launch): string {
	const words = argv.map(singleQuoted);
	const lines = [
		"#!/bin/sh",
		note && `# ${note}`,
		fallback &&
			`test -e ${words[0]} || test ! -e ${singleQuoted(fallback)} || exec node ${singleQuoted(fallback)} "$@"`,
		whenMissing && `test -e ${words[0]} || { echo ${singleQuoted(whenMissing)} >&2; exit 1; }`,
		...Object.entries(env).map(([name, value]) => `export ${singleQuoted(`${name}=${value}`)}`),
		`exec ${words.join(" ")} "$@"`,
	];
	return `${lines.filter(Boolean).join("\n")}\n`;
}

/**
 * cmd reads a batch file in the console's code page, which is seldom UTF-8. Letters outside ASCII are usually in the
 * home folder's name, so that is written as a variable. If any remain, the script switches to UTF-8 to read them.
 */
function cmdScript({ argv, env = {}, note, fallback }: Launch, home: string): string {
	const escaped = (text: string) => text.replaceAll("%", "%%");
	const literal = (text: string) => escaped(text).replaceAll(`${escaped(home)}\\`, "%USERPROFILE%\\");
	const variables = [...Object.entries(env), ...argv.map((word, at) => [`PI_LAUNCHER_${at}`, word] as const)];
	if (fallback) variables.push(["PI_LAUNCHER_FALLBACK", fallback]);
	const assignments = variables.map(([name, value]) => `set "${name}=${literal(value)}"`);
	const inUtf8 = [
		`for /f "tokens=2 delims=:." %%p in ('chcp') do @set "PI_LAUNCHER_PAGE=%%p"`,
		"chcp 65001 >nul",
		...assignments,
		"chcp %PI_LAUNCHER_PAGE% >nul",
	];
	const lines = [
		...(note ? [`rem ${escaped(note)}`] : []),
		"setlocal DisableDelayedExpansion",
		...(/[^ -~]/.test(assignments.join("")) ? inUtf8 : assignments),
		...(fallback ? ['if not exist "%PI_LAUNCHER_0%" node "%PI_LAUNCHER_FALLBACK%" %* & exit /b'] : []),
		`${argv.map((_, at) => `"%PI_LAUNCHER_${at}%"`).join(" ")} %*`,
	];
	return lines.map((line) => `@${line}\r\n`).join("");
}
