/**
 * The sandbox on Linux.
 *
 * One idle bubblewrap process, the holder, owns a user, a mount and a network namespace for the session. Each sandboxed
 * helper is a bubblewrap of its own that starts from inside those, so that all of them share one private loopback.
 * The keeper (native/sandbox) lives in the holder's mount namespace and mounts the protected paths read-only there.
 * Its mounts reach the sandboxes that already run, which bubblewrap's own arguments could not do.
 */
import { spawn } from "node:child_process";
import { delimiter } from "node:path";
import { errorMessage, UserError } from "../common/errors.ts";
import { makePrivateDir } from "../common/files.ts";
import { type HelperCommand, startHelper } from "../helper/start.ts";
import { NAMESPACE_REMEDY, startHolder } from "./namespaces.ts";
import { isWithin, outermost, realPath } from "./paths.ts";
import type { Argv } from "./place.ts";
import { endSandboxes, outcomeOf, programPid } from "./processes.ts";
import { findSystemProgram } from "./programs.ts";
import type { Keeper, Mechanism, Policy } from "./protocol.ts";
import { secretFolders } from "./secrets.ts";

const PACKAGES = { bwrap: "bubblewrap", nsenter: "util-linux" };
/** What programs need from /run: removable drives, and on NixOS the system itself. */
const KEPT_IN_RUN = ["/run/media", "/run/current-system", "/run/opengl-driver"];

export async function startBubblewrap(policy: Policy, ownFolder: string, helper: HelperCommand): Promise<Mechanism> {
	const [bwrap, nsenter] = [requireProgram("bwrap", policy), requireProgram("nsenter", policy)];
	const holder = await startHolder(bwrap, policy.network);
	const enter: Argv = [nsenter, `--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"];
	// The keeper stays on the machine's network, where it can list the machine's sockets.
	const keeper = startHelper<Keeper>([...enter, "--", ...helper], "sandbox");
	let running = true;
	// Without the keeper, a protected path could be replaced unnoticed. So neither outlives the other.
	void holder.ended.then(keeper.stop);
	const ended = keeper.ended.then((cause) => {
		running = false;
		// Once the holder is gone, the system may give its namespace's number to another.
		if (holder.isAlive()) endSandboxes(holder.mountNamespace);
		holder.stop();
		return cause;
	});

	function wrap(argv: Argv, cwd: string, writable: readonly string[]): Argv {
		if (!running) throw new Error("The sandbox has stopped.");
		const options = bubblewrapOptions(policy, ownFolder, writable.map(realPath), [...helper, cwd]);
		return [...enter, ...(policy.network ? [] : ["--net"]), "--", bwrap, ...options, "--chdir", cwd, "--", ...argv];
	}

	async function close(): Promise<void> {
		running = false;
		// A pending call keeps this process alive until the keeper has cleaned up and exited.
		await keeper.call("end").catch(() => {});
		await ended;
	}

	try {
		await keeper.call("start", policy, ownFolder, holder.mountNamespace);
		await runToEnd(wrap(["/bin/sh", "-c", ":"], "/", []));
	} catch (error) {
		await close();
		throw new UserError(errorMessage(error), NAMESPACE_REMEDY);
	}
	return { wrap, programPid, refresh: (paths) => keeper.call("refresh", paths), ended, close };
}

function requireProgram(name: keyof typeof PACKAGES, { writable }: Policy): string {
	const path = findSystemProgram(name, writable);
	if (path) return path;
	const systemPackage = PACKAGES[name];
	const remedy = `Install the ${systemPackage} package, for example with \`sudo apt install ${systemPackage}\`.`;
	throw new UserError(`${name} was not found.`, remedy);
}

/**
 * The mounts and namespaces of one sandboxed process. Later options win over earlier ones. `writable` are folders for
 * this process alone, and `needed` are paths that must stay visible even if they lie in /run.
 */
function bubblewrapOptions(policy: Policy, ownFolder: string, writable: string[], needed: string[]): string[] {
	const bind = (option: string, paths: string[]) => paths.flatMap((path) => [option, path, path]);
	const searchPath = (process.env.PATH ?? "").split(delimiter);
	const keptInRun = [...KEPT_IN_RUN, realPath("/etc/resolv.conf"), policy.project, ...searchPath, ...needed];
	// A folder inside a writable one is never named: a command could have swapped it for a link by now.
	const roots = outermost([...policy.writable, ownFolder]);
	const agentDir = realPath(policy.agentDir);
	return [
		...["--unshare-user", "--uid", String(process.getuid?.()), "--gid", String(process.getgid?.())],
		...["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--new-session", "--die-with-parent"],
		...bind(roots.includes("/") ? "--bind" : "--ro-bind", ["/"]),
		// Root needs no capability to write the kernel's settings in /proc/sys and /sys.
		...["--dev", "/dev", "--proc", "/proc", ...bind("--ro-bind", ["/proc/sys", "/sys"])],
		// A read-only mount does not stop a connection to a socket, and /run holds those of Docker, D-Bus and systemd.
		...["--tmpfs", "/run"],
		...bind("--ro-bind-try", outermost(keptInRun.filter((path) => /^\/(run|dev\/shm)\/./.test(path)))),
		...bind(
			"--bind",
			roots.filter((root) => root !== "/"),
		),
		...bind("--ro-bind-try", roots.some((root) => isWithin(root, agentDir)) ? [agentDir] : []),
		...secretFolders(policy.agentDir).flatMap((folder) => ["--tmpfs", makePrivateDir(folder), "--remount-ro", folder]),
		...bind("--bind", writable),
		...(roots.includes("/run") ? [] : ["--remount-ro", "/run"]),
	];
}

async function runToEnd([program, ...args]: Argv): Promise<void> {
	const { code, failure } = await outcomeOf(spawn(program, args, { cwd: "/", stdio: ["ignore", "ignore", "pipe"] }));
	if (code !== 0) throw new Error(failure);
}
