/** The private temporary folder of one Pi session, and the full-output files in it. */
import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateDir } from "../common/files.ts";
import { quietly } from "./quietly.ts";

const MIB = 1024 * 1024;
export const MAX_FILE_BYTES = 32 * MIB;
const MAX_FOLDER_BYTES = 256 * MIB;

export class Spool {
	readonly dir: string;
	/** Finished files, oldest first. */
	#files: SpoolFile[] = [];
	#lastId = 0;

	constructor(dir: string) {
		this.dir = dir;
	}

	create(): SpoolFile {
		return new SpoolFile(join(this.dir, `output-${++this.#lastId}.log`), this.dir);
	}

	/** Closes a file and makes room for it. Returns its path, unless it could not be written. */
	keep(file: SpoolFile): string | undefined {
		file.close();
		if (file.failed) return undefined;
		this.#files.push(file);
		let total = this.#files.reduce((sum, { size }) => sum + size, 0);
		while (total > MAX_FOLDER_BYTES) {
			const oldest = this.#files.shift();
			oldest?.discard();
			total -= oldest?.size ?? total;
		}
		return file.path;
	}

	remove(): void {
		quietly(() => rmSync(this.dir, { recursive: true, force: true }));
	}
}

/** One full-output file. When a write fails, as on a full disk, the file is dropped and the command goes on. */
export class SpoolFile {
	readonly path: string;
	size = 0;
	failed: boolean;
	#fd: number | undefined;

	constructor(path: string, dir: string) {
		this.path = path;
		this.failed = !quietly(() => {
			makePrivateDir(dir);
			this.#fd = openSync(path, "wx", 0o600);
		});
	}

	write(bytes: Uint8Array): void {
		const fd = this.#fd;
		if (fd === undefined || bytes.length === 0) return;
		this.size += bytes.length;
		if (!quietly(() => writeFileSync(fd, bytes))) this.discard();
	}

	close(): void {
		const fd = this.#fd;
		if (fd !== undefined) quietly(() => closeSync(fd));
		this.#fd = undefined;
	}

	discard(): void {
		this.failed = true;
		this.close();
		quietly(() => rmSync(this.path, { force: true }));
	}
}
