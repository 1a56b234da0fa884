/** One run of the agent, and what the session is told about the limits of undoing it. */

import { isRecord } from "../common/values.ts";
import type { RewindEvent } from "./entries.ts";
import type { Folders } from "./folders.ts";
import { isGenerated } from "./generated-files.ts";
import { NamedFiles } from "./named-files.ts";
import { notesOn } from "./notes.ts";
import { describeHead, stashEntries } from "./repository.ts";

/** Git rewrites its index even for `git status`, so only a command's text tells that something was staged. */
const STAGES_CHANGES = /\bgit(?: -[Cc] \S+)* (?:add|stage|mv|rm)\b/;
const MAX_TEXT_LENGTH = 100_000;

export class Run {
	readonly id: string;
	readonly startedAt = Date.now();
	readonly namedFiles: NamedFiles;
	isOver = false;
	hasRecords = false;

	readonly #cwd: string;
	readonly #append: (event: RewindEvent) => void;
	readonly #notes = new Set<string>();
	#hasUnrecordedLoss = false;
	#mayHaveStaged = false;
	/** Git's state before the run's first call. */
	#git: { head: string; stash: string[] } | undefined;

	constructor(id: string, cwd: string, append: (event: RewindEvent) => void) {
		this.id = id;
		this.#cwd = cwd;
		this.#append = append;
		this.namedFiles = new NamedFiles(cwd, this.startedAt);
	}

	get hasCalls(): boolean {
		return this.#git !== undefined;
	}

	callStarting(): void {
		this.#git ??= { head: describeHead(this.#cwd), stash: stashEntries(this.#cwd) };
	}

	/** Takes a tool's arguments, before the call runs. `listed` are the folders of the latest snapshot. */
	async noticeInput(input: unknown, listed: Folders): Promise<void> {
		const texts = Object.values(isRecord(input) ? input : [input]).filter((value) => typeof value === "string");
		const text = texts.join("\n").slice(0, MAX_TEXT_LENGTH);
		this.#mayHaveStaged ||= STAGES_CHANGES.test(text);
		await this.namedFiles.notice(
			text,
			isRecord(input) && typeof input.workdir === "string" ? input.workdir : ".",
			listed,
		);
	}

	note(text: string): void {
		if (!this.#notes.has(text)) this.#append({ kind: "note", text, run: this.id });
		this.#notes.add(text);
	}

	markUnrecordedLoss(): void {
		if (!this.#hasUnrecordedLoss) this.#append({ kind: "unrecorded-loss", run: this.id });
		this.#hasUnrecordedLoss = true;
	}

	noteUncoveredCalls(reason: string): void {
		this.note(`What some commands changed is not covered, because ${reason}.`);
		this.markUnrecordedLoss();
	}

	async checkNamedFiles(): Promise<void> {
		const { gone, written } = await this.namedFiles.takeChanged();
		const mayHoldWork = (path: string) => !isGenerated(path, this.#cwd);
		if ([...gone, ...written].some(mayHoldWork)) this.markUnrecordedLoss();
		for (const text of notesOn({ vanished: gone, overwritten: written.filter(mayHoldWork) }, this.#cwd))
			this.note(text);
	}

	checkGit(): void {
		if (!this.#git) return;
		if (describeHead(this.#cwd) !== this.#git.head)
			this.note("The run moved git's HEAD. Commits, branches and the index are not restored.");
		else if (this.#mayHaveStaged)
			this.note("What the run staged in git stays staged. Check git status before you commit.");
		const stash = new Set(stashEntries(this.#cwd));
		if (this.#git.stash.every((entry) => stash.has(entry))) return;
		this.note("What the run took out of git's stash is not put back there.");
		this.markUnrecordedLoss();
	}
}
