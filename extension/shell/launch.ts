/** Applies Pi's shell settings and session variables to a command, as Pi's own bash tool does. */
import { isAbsolute, join } from "node:path";
import { type ExtensionContext, getShellConfig } from "@earendil-works/pi-coding-agent";
import { expandHome, nativePath } from "../../src/common/paths.ts";
import {
	commandEnv,
	invocation,
	isPowerShell,
	resolveWorkdir,
	type Shell,
	shellName,
} from "../../src/shell/command.ts";
import { startsFullScreenProgram } from "../../src/shell/full-screen.ts";
import { callsPatchProgram } from "../../src/shell/patch-command.ts";
import type { Launch } from "../../src/shell/spawn.ts";
import { printsFiles } from "../../src/shell/summary.ts";
import type { Host } from "../host/host.ts";
import type { ExecArgs } from "./parameters.ts";

export type PiShell = () => { shell: Shell; prefix: string | undefined };

/** Pi's shell and command prefix. Looking for the shell is slow on Windows, so the answer is kept. */
export function piShell(host: Host): PiShell {
	let known: ReturnType<PiShell> | undefined;
	host.onChange(() => {
		known = undefined;
	});
	return () => {
		if (known) return known;
		const { shellPath, shellCommandPrefix } = host.pi.getSettings();
		known = { shell: getShellConfig(shellPath && expandHome(shellPath)), prefix: shellCommandPrefix };
		return known;
	};
}

/** Names the real shell, and how to read and search with it. */
export function shellGuidance(pi: PiShell): string {
	try {
		const name = shellName(pi().shell.shell);
		const [read, search] = isPowerShell(name) ? ["Get-Content", "Select-String"] : ["cat or sed -n", "grep"];
		return `The shell is ${name}. Read files with ${read}, search with rg (else ${search}).`;
	} catch {
		return "No shell is available; exec_command says why.";
	}
}

export function launchFor(host: Host, pi: PiShell, args: ExecArgs, ctx: ExtensionContext): Launch {
	const { shell: usual, prefix } = pi();
	const shell = chosenShell(args.shell, usual);
	// The prefix is written in the usual shell's language.
	const command = prefix && shellName(shell.shell) === shellName(usual.shell) ? `${prefix}\n${args.cmd}` : args.cmd;
	const cwd = resolveWorkdir(ctx.cwd, args.workdir);
	const { env, ...rest } = invocation(shell, command, { login: args.login === true, cwd });
	const fullScreen = args.tty === true && startsFullScreenProgram(args.cmd);
	return {
		...rest,
		command: args.cmd.slice(0, 2_000),
		cwd,
		tty: args.tty === true,
		fullScreen,
		printsFiles: !fullScreen && printsFiles(args.cmd),
		usesPatchProgram: callsPatchProgram(args.cmd),
		env: commandEnv(join(host.agentDir, "bin"), {
			...env,
			// Other programs are told that the terminal is dumb, so that they print plain lines.
			...(fullScreen && { TERM: "xterm" }),
			PI_SESSION_ID: ctx.sessionManager.getSessionId(),
			PI_SESSION_FILE: ctx.sessionManager.getSessionFile(),
			PI_PROVIDER: ctx.model?.provider,
			PI_MODEL: ctx.model?.id,
			PI_REASONING_LEVEL: ctx.thinkingLevel,
		}),
	};
}

/** A bare name for Pi's own shell means that shell: on Windows, the `bash` on PATH starts WSL. */
function chosenShell(wanted: string | undefined, usual: Shell): Shell {
	if (!wanted || wanted.replace(/\.exe$/i, "").toLowerCase() === shellName(usual.shell)) return usual;
	const path = expandHome(nativePath(wanted));
	return isAbsolute(path) ? getShellConfig(path) : { shell: path, args: ["-c"] };
}
