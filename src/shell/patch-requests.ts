/** Answers the `apply_patch` program (`apply-patch.sh`), whose requests are files in the folder that holds it. */
import { readdirSync, readFileSync, rmSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { renameWithRetry } from "../common/files.ts";
import { quietly } from "./quietly.ts";

/** Resolves to what the program prints. `command` is the id of the command that ran it. */
export type PatchHandler = (patch: string, folder: string, command: number) => Promise<string>;

/** Returns a function that stops the answering. */
export function answerPatchRequests(dir: string, apply: PatchHandler): () => void {
	async function answer(request: string): Promise<void> {
		renameWithRetry(`${request}.asked`, `${request}.taken`);
		let verdict: "applied" | "failed" = "applied";
		let reply: string;
		try {
			const [command, ...folder] = readFileSync(`${request}.taken`, "utf8").slice(0, -1).split("\n");
			const patch = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(`${request}.patch`));
			reply = await apply(patch, folder.join("\n"), Number(command));
		} catch (error) {
			verdict = "failed";
			reply = `${errorMessage(error)}\n`;
		}
		// The patch is removed first, to make room for the reply on a full disk. The verdict is a rename, which needs no room.
		rmSync(`${request}.patch`, { force: true });
		quietly(() => writeFileSync(`${request}.answer`, reply));
		renameWithRetry(`${request}.taken`, `${request}.${verdict}`);
	}

	async function answerAll(): Promise<void> {
		const asked = readdirSync(dir).filter((name) => name.endsWith(".asked"));
		await Promise.all(asked.map((name) => answer(join(dir, name.replace(".asked", "")))));
	}

	// These fail when the folder is gone, which the program notices by itself.
	const watcher = watch(dir, { persistent: false }, () => void answerAll().catch(() => {})).on("error", () => {});
	return () => watcher.close();
}
