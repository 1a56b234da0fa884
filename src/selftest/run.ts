/** The self-test: does a model get our tools from this Pi, and do they work? It needs no account and no network. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { readText } from "../common/files.ts";
import { type Conversation, type PiSetup, runScratchPi } from "./conversation.ts";
import { declaredTools, textOf, toolNames } from "./inspect.ts";
import type { Item } from "./replies.ts";

export interface StepResult {
	id: string;
	passed: boolean;
	detail: string;
}

/** Resolves to what it showed, or throws what went wrong. */
type SelfTestStep = (pi: Conversation) => Promise<string>;

const TOOLS = ["exec_command", "write_stdin", "apply_patch", "view_image"];
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

function ensure(holds: unknown, output: Item): asserts holds {
	if (!holds) throw new Error(`The model got: ${textOf(output) || "nothing"}`);
}

/** A command whose output cannot be mistaken for an echo of the command itself. */
function secretCommand(cwd: string): { cmd: string; secret: string } {
	const secret = crypto.randomUUID();
	writeFileSync(join(cwd, "secret.txt"), secret);
	return { cmd: "cat secret.txt", secret };
}

async function ensureDeclared({ firstRequest }: Conversation, wanted: string[]): Promise<void> {
	const names = toolNames(await firstRequest());
	if (names.length === 0) throw new Error("Pi sent the model no tools at all.");
	const missing = wanted.filter((name) => !names.includes(name));
	if (missing.length > 0) throw new Error(`Pi did not declare ${missing.join(", ")}.`);
}

const STRUCTURED: Record<string, SelfTestStep> = {
	async tools(pi) {
		await ensureDeclared(pi, TOOLS);
		return `Declared ${TOOLS.join(", ")}`;
	},
	async command({ cwd, use }) {
		const { cmd, secret } = secretCommand(cwd);
		const output = await use("exec_command", { cmd });
		ensure(textOf(output).includes(secret), output);
		return "Ran a command";
	},
	async pty({ use }) {
		const cmd = `sh -c 'test -t 0 && read word && echo "got $word"'`;
		const started = await use("exec_command", { cmd, tty: true, yield_time_ms: 250 });
		const id = /session ID (\d+)/.exec(textOf(started))?.[1];
		ensure(id, started);
		const output = await use("write_stdin", { session_id: Number(id), chars: "it\n", yield_time_ms: 20_000 });
		ensure(textOf(output).includes("got it"), output);
		return "Typed into a PTY session";
	},
	async patch({ cwd, firstRequest, use }) {
		writeFileSync(join(cwd, "note.txt"), "before\n");
		const input = "*** Begin Patch\n*** Update File: note.txt\n@@\n-before\n+after\n*** End Patch";
		const tool = declaredTools(await firstRequest()).find(({ name }) => name === "apply_patch");
		const output = await use("apply_patch", tool?.type === "custom" ? input : { input });
		ensure(readText(join(cwd, "note.txt")) === "after\n", output);
		return "Applied a patch";
	},
	async image({ cwd, use }) {
		writeFileSync(join(cwd, "pixel.png"), PIXEL, "base64");
		const output = await use("view_image", { path: "pixel.png" });
		ensure(Array.isArray(output.output) && output.output.some((part) => part.type === "input_image"), output);
		return "Viewed an image";
	},
};

const CELL_MODES = { code: "Code Mode", notebook: "Notebook" };
type CellMode = keyof typeof CELL_MODES;

function cellStep(mode: CellMode): SelfTestStep {
	return async (pi) => {
		await ensureDeclared(pi, ["exec"]);
		const { cmd, secret } = secretCommand(pi.cwd);
		const output = await pi.use("exec", `text((await tools.exec_command(${JSON.stringify({ cmd })})).output)`);
		ensure(textOf(output).includes(secret), output);
		return `Ran a ${CELL_MODES[mode]} cell that calls a tool`;
	};
}

/** The id of the step that checks the declared tools. When it fails, the other steps are skipped. */
export const FIRST_STEP = "tools";

async function runSteps(setup: PiSetup, steps: Record<string, SelfTestStep>): Promise<StepResult[]> {
	return runScratchPi(setup, async (pi) => {
		const results: StepResult[] = [];
		for (const [id, step] of Object.entries(steps)) {
			const failed = (error: unknown) => ({
				passed: false,
				detail: errorMessage(error).replace(/\s+/g, " ").slice(0, 400),
			});
			const result = await step(pi).then((detail) => ({ passed: true, detail }), failed);
			results.push({ id, ...result });
			if (id === FIRST_STEP && !result.passed) break;
		}
		return results;
	});
}

export async function selfTest(setup: PiSetup, executionMode: CellMode): Promise<StepResult[]> {
	const withCells = { ...setup, settings: { ...setup.settings, executionMode } };
	const [structured, cells] = await Promise.all([
		runSteps(setup, STRUCTURED),
		runSteps(withCells, { cell: cellStep(executionMode) }),
	]);
	return structured[0]?.passed ? [...structured, ...cells] : structured;
}
