/** Finds the files through which the machine's own services take connections. */
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inspect, realPath } from "../../src/sandbox/paths.ts";

/**
 * The real paths of the sockets that are bound on the machine's network. The system lists the name that a socket
 * was bound to, and ssh renames its own afterwards. So where a listed name is missing, every socket in that folder
 * counts, if `isSearchable` accepts the folder.
 */
export function machineSockets(isSearchable: (folder: string) => boolean): string[] {
	const bound = readFileSync("/proc/net/unix", "utf8").matchAll(/^(?:\S+ +){7}(\/.*)$/gm);
	const named = [...new Set(Array.from(bound, ([, path = ""]) => path))].map(realPath);
	const isSocket = (path: string) => inspect(path)?.isSocket();
	const folders = new Set(named.filter((path) => !isSocket(path)).map((path) => dirname(path)));
	return [...named.filter(isSocket), ...[...folders].filter(isSearchable).flatMap(socketsIn)];
}

function socketsIn(folder: string): string[] {
	try {
		const entries = readdirSync(folder, { withFileTypes: true });
		return entries.filter((entry) => entry.isSocket()).map(({ name }) => join(folder, name));
	} catch {
		return [];
	}
}
