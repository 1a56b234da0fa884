/**
 * Pi's own tools, which run in Pi's process or beside it. They are active for models that do not get our tools, and when
 * another extension has its own version of one. While the sandbox is on, they need the user's approval to do what it forbids.
 */
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionContext, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { explainError } from "../../src/common/errors.ts";
import { expandHome } from "../../src/common/paths.ts";
import { inspect, isWithin, realPath } from "../../src/sandbox/paths.ts";
import { simpleCommandWords } from "../../src/sandbox/prefix.ts";
import { refuseSecret } from "../../src/sandbox/secrets.ts";
import type { SandboxSession } from "./session.ts";

export async function checkPiTool(
	session: SandboxSession,
	{ toolName, input }: ToolCallEvent,
	{ cwd, signal }: ExtensionContext,
): Promise<ToolCallEventResult | undefined> {
	const { command, path = "." } = input as { command?: unknown; path?: unknown };
	const justification = `Pi's own ${toolName} tool cannot run in the sandbox.`;
	try {
		if (toolName === "bash" || toolName === "powershell") {
			const cmd = String(command);
			const request = { cmd, justification, prefix_rule: simpleCommandWords(cmd)?.slice(0, 2) };
			await session.approveCommand(request, cwd, signal);
			return undefined;
		}
		const { agentDir, secret } = session.policy();
		const paths = possibleRealPaths(String(path), cwd);
		for (const each of paths) refuseSecret(agentDir, each);
		const holdsSecret = (folder: string) => secret.some((file) => inspect(file) && isWithin(folder, realPath(file)));
		if (toolName === "grep" && paths.some(holdsSecret)) {
			throw new Error(`The sandbox does not let ${path} be searched, because it holds a login file. Name a subfolder.`);
		}
		if (toolName === "edit" || toolName === "write") await session.approveWrite(paths, justification, signal);
		return undefined;
	} catch (error) {
		return { block: true, reason: explainError(error) };
	}
}

/** The real paths that Pi's tools may take a path to mean. Releases differ in which spellings they accept. */
function possibleRealPaths(given: string, cwd: string): string[] {
	const spellings = [given, given.replace(/^@/, "")].flatMap((path) => [path, path.replace(/\p{Zs}/gu, " ")]);
	const native = (path: string) => (path.startsWith("file://") ? fileURLToPath(path) : expandHome(path));
	return [...new Set(spellings.map((path) => realPath(resolve(cwd, native(path)))))];
}
