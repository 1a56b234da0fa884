/**
 * The sandbox on macOS. Seatbelt judges each operation by its path, so paths that do not exist yet need no placeholder.
 * It has no private loopback: with the network off, local ports are closed too.
 */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { errorMessage, UserError } from "../common/errors.ts";
import { realPath, tracePath } from "./paths.ts";
import type { Argv } from "./place.ts";
import type { Mechanism, Policy } from "./protocol.ts";
import { secretFolders } from "./secrets.ts";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

/** What any program needs. Services that start programs, such as launchd and Apple events, stay denied. */
const BASE_RULES = `(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read file-read* ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper") (regex #"^/dev/fd/"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership" "com.apple.system.notification_center" "com.apple.bsd.dirhelper" "com.apple.logd" "com.apple.FSEvents"))
(allow system-socket (socket-domain AF_UNIX))`;

const NETWORK_RULES = `(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.trustd.agent" "com.apple.networkd" "com.apple.ocspd" "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))`;

/** The arguments of `sandbox-exec`. Paths travel as parameters, so none can be read as a rule. Later rules win. */
export function seatbeltOptions(policy: Policy, ownFolder: string, writable: readonly string[]): string[] {
	const parameters: string[] = [];
	const parameter = (path: string) => `(param "P${parameters.push(path) - 1}")`;
	// A rule without any filter would apply to every path.
	const rule = (action: string, filter: "subpath" | "literal", paths: readonly string[]) =>
		paths.length === 0 ? [] : `(${action} ${paths.map((path) => `(${filter} ${parameter(path)})`).join(" ")})`;
	const guarded = [...policy.protected.map(({ path }) => path), ...policy.secret].map(tracePath);
	const onTheWay = [...guarded, ...policy.writable.map(tracePath)].flatMap(({ steps }) =>
		steps.map(({ path }) => path),
	);
	const rules = [
		BASE_RULES,
		policy.network ? NETWORK_RULES : [],
		rule("allow file-write*", "subpath", policy.writable),
		// The temporary folders of Pi sessions. This session's own is allowed again below.
		'(deny file-write* (regex #"/pi-codex-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+(/|$)"))',
		rule("deny file-write*", "subpath", [...new Set(guarded.map(({ real }) => real))]),
		rule("allow file-write*", "subpath", [ownFolder, ...writable.map(realPath)]),
		// Renaming a folder would take the paths in it out of their rules, and a new link would redirect them.
		rule("deny file-write-unlink file-write-create", "literal", [...new Set(onTheWay)]),
		rule("allow network-bind network-inbound network-outbound", "subpath", [ownFolder]),
		rule("deny file-read-data", "subpath", [...policy.secret.map(realPath), ...secretFolders(policy.agentDir)]),
	];
	return ["-p", rules.flat().join("\n"), ...parameters.map((path, index) => `-DP${index}=${path}`)];
}

export async function startSeatbelt(initial: Policy, ownFolder: string): Promise<Mechanism> {
	let policy = initial;
	const { promise: ended, resolve: end } = Promise.withResolvers<Error>();
	const wrap = (argv: Argv, _cwd: string, writable: readonly string[]): Argv => [
		SANDBOX_EXEC,
		...seatbeltOptions(policy, ownFolder, writable),
		"--",
		...argv,
	];
	const [program, ...args] = wrap(["/usr/bin/true"], "/", []);
	await promisify(execFile)(program, args).catch((error: { stderr?: string }) => {
		throw new UserError(error.stderr?.trim() || errorMessage(error), "Seatbelt cannot start inside another sandbox.");
	});
	return {
		wrap,
		// `sandbox-exec` becomes the program.
		programPid: (pid) => pid,
		async refresh(paths = policy.protected) {
			policy = { ...policy, protected: paths };
		},
		ended,
		close: async () => end(new Error("The sandbox has stopped.")),
	};
}
