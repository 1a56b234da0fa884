/** What the model is told about the sandbox: the policy in its prompt, and a remark after a failure. */
import { outermost } from "./paths.ts";
import type { Policy } from "./protocol.ts";

const HOW_TO_ASK = 'rerun it with exec_command, sandbox_permissions: "require_escalated" and a justification';
const NOBODY_TO_ASK = "Nobody can approve more in this session: work within it, or report what is blocked.";

/** A program that prints one of these has hit the sandbox, whatever the exit code of the line that it was in. */
const SURE_SIGNS = {
	write: /: read-only file system|\bEROFS: |\[Errno 30\]/i,
	network: /could not resolve host|getaddrinfo EAI_AGAIN|failure in name resolution|network is unreachable/i,
};
/** These messages have other causes too, so they count only when the command failed. */
const POSSIBLE_SIGNS = {
	write: /read-only file system|\bEROFS\b|resource busy|\bEBUSY\b|operation not permitted|\bEPERM\b/i,
	network:
		/\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)\b|connection ?refused|(failed|unable|could ?n.t|cannot) (to )?(connect|resolve)|fetch failed|dns error/i,
	secret: /(permission denied|EACCES).*(auth|credentials)\.json|(auth|credentials)\.json.*permission denied/i,
	socket: /\.sock\b|connect to (the )?(bus|docker)|connecting to agent/i,
};
/** `curl -s` says nothing when it cannot resolve a name or connect. */
const SILENT_CURL_CODES = [6, 7];
const SEARCHED_CHARACTERS = 4000;

export function policyGuidance({ mode, network, writable }: Policy, canAsk: boolean): string[] {
	const writes =
		mode === "read-only"
			? "nothing can be written but scratch files in $TMPDIR"
			: `only ${outermost(writable).join(", ")} can be written, except git's config and hooks, .pi and Pi's own folder`;
	const loopback = process.platform === "linux" ? "; servers that you start are reachable on localhost" : "";
	return [
		`You work in a sandbox (${mode}): ${writes}. The network is ${network ? "on" : `off${loopback}`}.`,
		canAsk
			? `If the sandbox blocks a command that the task needs, ${HOW_TO_ASK}; the user is then asked. A patch that writes elsewhere asks by itself. Never work around the sandbox or a refusal.`
			: NOBODY_TO_ASK,
	];
}

/** A remark for output that looks like the sandbox's doing. `exitCode` is undefined while the command runs. */
export function explainFailure(
	{ mode, network }: Pick<Policy, "mode" | "network">,
	canAsk: boolean,
	output: string,
	exitCode: number | undefined,
): string | undefined {
	const text = output.length > 2 * SEARCHED_CHARACTERS ? startAndEnd(output) : output;
	const shows = (kind: keyof typeof SURE_SIGNS) =>
		SURE_SIGNS[kind].test(text) || (!!exitCode && POSSIBLE_SIGNS[kind].test(text));
	const silentCurl = text.trim() === "" && SILENT_CURL_CODES.includes(exitCode ?? 0);
	const cause =
		(exitCode && POSSIBLE_SIGNS.secret.test(text) && "login files cannot be read") ||
		(shows("write") && (mode === "read-only" ? "nothing can be written" : "that path cannot be written")) ||
		(!network && (shows("network") || silentCurl) && "the network and this machine's services are out of reach") ||
		(exitCode && POSSIBLE_SIGNS.socket.test(text) && "this machine's sockets are out of reach");
	if (!cause) return undefined;
	return `The sandbox may have caused this: ${cause}. ${canAsk ? `If the task needs it, ${HOW_TO_ASK}.` : NOBODY_TO_ASK}`;
}

const startAndEnd = (text: string) => `${text.slice(0, SEARCHED_CHARACTERS)}\n${text.slice(-SEARCHED_CHARACTERS)}`;
