/** Applies Pi's shell settings and session variables to a command, as Pi's own bash tool does. */
import { isAbsolute, join } from "node:path";
import { type ExtensionContext, getShellConfig } from "@earendil-works/pi-coding-agent";
import { expandHome, nativePath } from "../../src/common/paths.ts";
import { commandEnv, invocation, resolveWorkdir, type Shell } from "../../src/shell/command.ts";
import { mayPrintFiles, printsFiles } from "../../src/shell/file-printing.ts";
import { fullScreenVariables, startsFullScreenProgram } from "../../src/shell/full-screen-programs.ts";
import { callsPatchProgram } from "../../src/shell/patch-command.ts";
import { shellName } from "../../src/shell/shell-name.ts";
import type { Launch } from "../../src/shell/spawn.ts";
import type { Host } from "../host/host.ts";
import type { ExecArgs } from "./parameters.ts";
import type { PiShell } from "./pi-shell.ts";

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
		mayPrintFiles: mayPrintFiles(args.cmd),
		usesPatchProgram: callsPatchProgram(args.cmd),
		env: commandEnv(join(host.agentDir, "bin"), {
			...env,
			...(args.tty && fullScreenVariables(args.cmd)),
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
