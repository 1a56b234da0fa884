/** An `apply_patch` program for the PATH of commands, so that pipelines, loops and scripts can call it too. */
import { readdirSync, readFileSync, renameSync, rmSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { makePrivateDir } from "../common/files.ts";
import PROGRAM from "./apply-patch.sh" with { type: "text" };
import { quietly } from "./quietly.ts";

/** Names the command that a process belongs to. */
export const COMMAND_VARIABLE = "PI_CODEX_COMMAND";

/** Resolves to what the program prints. */
export type PatchHandler = (patch: string, folder: string, command: number) => Promise<string>;

/** Writes the program into `dir` and answers its requests, which are files beside it. Returns the way to stop. */
export function servePatchProgram(dir: string, apply: PatchHandler): () => void {
	makePrivateDir(dir);

	async function answer(request: string): Promise<void> {
		const [command, ...folder] = readFileSync(`${request}.asked`, "utf8").slice(0, -1).split("\n");
		rmSync(`${request}.asked`);
		let reply: string;
		try {
			const patch = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(`${request}.patch`));
			reply = `0\n${await apply(patch, folder.join("\n"), Number(command))}`;
		} catch (error) {
			reply = `1\n${errorMessage(error)}\n`;
		}
		writeFileSync(`${request}.draft`, reply);
		renameSync(`${request}.draft`, `${request}.answer`);
	}

	async function answerAll(): Promise<void> {
		const asked = readdirSync(dir).filter((name) => name.endsWith(".asked"));
		await Promise.all(asked.map((name) => answer(join(dir, name.replace(".asked", "")))));
	}

	// These fail when the folder is gone, which the program notices by itself.
	const watcher = watch(dir, { persistent: false }, () => void answerAll().catch(() => {})).on("error", () => {});
	// Written last, so that there is no program to wait forever where the system has no watch to spare.
	quietly(() => {
		for (const name of ["applypatch", "apply_patch"]) writeFileSync(join(dir, name), PROGRAM, { mode: 0o700 });
	});
	return () => watcher.close();
}
