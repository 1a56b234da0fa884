/** The questions that let something leave the sandbox. Each resolves on a yes, and otherwise rejects with text for the model. */
import { explainError, UserError } from "../../src/common/errors.ts";
import { oneLine, plural } from "../../src/common/text.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { isWithin } from "../../src/sandbox/paths.ts";
import { isNarrowPrefix, prefixCovers } from "../../src/sandbox/prefix.ts";
import type { Host } from "../host/host.ts";
import type { Choice } from "../host/questions.ts";

/** The arguments of `exec_command` that decide what runs and where. */
export interface CommandRequest {
	cmd: string;
	shell?: string;
	login?: boolean;
	tty?: boolean;
	sandbox_permissions?: string;
	justification?: string;
	prefix_rule?: string[];
}

const MAX_REASON_CHARACTERS = 400;
/** A command is shown whole or not at all. */
const MAX_COMMAND_CHARACTERS = 8000;

const ALLOW_ONCE: Choice = { id: "once", label: "Allow once" };
const DECLINE: Choice = {
	id: "decline",
	label: "Decline",
	messagePrompt: "What should the model do instead? (optional)",
};

export function createApprovals(host: Host) {
	let prefixes: string[][] = [];
	/** Commands wait their turn, so that a prefix allowed for one covers those that were sent with it. */
	let lastCommand: Promise<unknown> = Promise.resolve();

	/** Resolves to the id of the choice that allows it. */
	async function ask(
		title: string,
		lines: string[],
		otherChoices: Choice[],
		signal: AbortSignal | undefined,
	): Promise<string> {
		if (!host.context()?.hasUI) {
			throw new Error("The sandbox does not allow this, and nobody can approve it in this session. Nothing was done.");
		}
		const body = showInvisible(lines.join("\n"));
		const answer = await host.ask({ title, body, choices: [ALLOW_ONCE, ...otherChoices, DECLINE] }, signal);
		if (answer && answer.choice !== DECLINE.id) return answer.choice;
		// A cell's error and Pi's own tools show all of this on the screen. How to take a refusal is in the prompt.
		const message = answer?.message ? ` They said: ${answer.message}` : "";
		throw new UserError("The user declined to allow this outside the sandbox.", `Nothing was done.${message}`);
	}

	async function askAboutCommand(request: CommandRequest, workdir: string, project: string, signal?: AbortSignal) {
		const { cmd, shell, tty, login, justification = "", prefix_rule: prefix = [] } = request;
		// Another shell reads the words differently, and a terminal lets the model type anything into the program.
		const mayUsePrefix = !shell && !tty && isWithin(project, workdir);
		if (mayUsePrefix && prefixes.some((allowed) => prefixCovers(allowed, cmd))) return;
		if (cmd.length > MAX_COMMAND_CHARACTERS) {
			throw new Error(`A command of over ${MAX_COMMAND_CHARACTERS} characters is too long for the user to review.`);
		}
		const offersPrefix = mayUsePrefix && prefixCovers(prefix, cmd) && isNarrowPrefix(prefix);
		const allowPrefix = { id: "prefix", label: `Allow "${prefix.join(" ")} ..." for this session` };
		const commandLines = cmd.split("\n");
		const lines = [
			`Reason: ${oneLine(justification).trim().slice(0, MAX_REASON_CHARACTERS) || "none given"}`,
			`Folder: ${JSON.stringify(workdir).slice(1, -1)}`,
			...(shell ? [`Shell: ${JSON.stringify(shell).slice(1, -1)}`] : []),
			...(login ? ["It runs in a login shell."] : []),
			...(tty ? ["It runs on a terminal, where the model can type into it without asking again."] : []),
			"",
			...commandLines.map((line, index) => `${index === 0 ? "$" : ">"} ${line}`),
			...(commandLines.length > 1 ? [`(${plural(commandLines.length, "line")})`] : []),
		];
		const choice = await ask("Run this command outside the sandbox?", lines, offersPrefix ? [allowPrefix] : [], signal);
		if (choice === allowPrefix.id) prefixes.push([...prefix]);
	}

	return {
		allowedPrefixes: () => prefixes.map((prefix) => prefix.join(" ")),
		forgetPrefixes(): void {
			prefixes = [];
		},

		approveCommand(...args: Parameters<typeof askAboutCommand>): Promise<void> {
			const approval = lastCommand.then(() => askAboutCommand(...args));
			lastCommand = approval.catch(() => {});
			return approval;
		},

		/** `outside` are real paths, which a link can make differ from the names in the diff. */
		async approvePatch(outside: string[], files: FileDiff[], signal: AbortSignal | undefined): Promise<void> {
			const lines = [...files.flatMap(diffLines), "Outside the sandbox:", ...outside.map((path) => `  ${path}`)];
			await ask("Apply this patch outside the sandbox?", lines, [], signal).catch((error) => {
				throw new Error(`patch rejected: it writes ${outside.slice(0, 5).join(", ")}. ${explainError(error)}`);
			});
		},

		async approveWrite(outside: string[], reason: string, signal: AbortSignal | undefined): Promise<void> {
			await ask(
				"Write outside the sandbox?",
				[`Reason: ${reason}`, ...outside.map((path) => `Path: ${path}`)],
				[],
				signal,
			);
		},
	};
}

function diffLines({ action, path, from, added, removed, rows }: FileDiff): string[] {
	// The diff of a very large change holds only its first rows.
	const unseen = added + removed - rows.filter((row) => /^[+-]/.test(row)).length;
	return [
		`${action} ${from ? `${from} to ` : ""}${path} (+${added} -${removed})`,
		...rows.map((row) => (row.startsWith("@") ? "@@" : row)),
		...(unseen > 0 ? [`(${plural(unseen, "more changed line")} not shown)`] : []),
		"",
	];
}

/** What the user approves must be what runs, so characters that a terminal would drop or obey are spelled out. */
function showInvisible(text: string): string {
	return text.replace(/[^\P{C}\n\t]|[\u2028\u2029]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
