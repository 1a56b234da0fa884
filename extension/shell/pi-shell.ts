/** The shell that Pi's settings choose, and what the prompt says about it. */
import { getShellConfig } from "@earendil-works/pi-coding-agent";
import { expandHome } from "../../src/common/paths.ts";
import type { Shell } from "../../src/shell/command.ts";
import { isPowerShell, shellName } from "../../src/shell/shell-name.ts";
import type { Host } from "../host/host.ts";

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
