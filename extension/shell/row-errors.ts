/** The errors that a command's row shows in place of its output, where the exit code or the last lines would hide them. */
import { sep } from "node:path";
import { splitFailure } from "../../src/patch/errors.ts";
import { PATCH_TOOL } from "../../src/patch/tool.ts";
import { readErrors } from "../../src/shell/read-errors.ts";
import type { Title } from "./title.ts";

/** How the `apply_patch` program reports a patch that does not fit, and a file that it could not write. */
const PATCH_REFUSAL = /^(apply_patch( verification failed)?: |Exit code: 1\nWall time: 0 seconds\nOutput:\n).*/gm;

/** A patch's failure as the patch's own row words it: without the advice for the model, and with the project's paths short. */
export function patchFailure(message: string, cwd: string | undefined): string[] {
	const { cause } = splitFailure(message.trimEnd());
	return cause.map((line) => line.replace(/:$/, "").replaceAll(` ${cwd}${sep}`, " "));
}

export const runsPatch = ({ command }: Title) => command?.includes(PATCH_TOOL) === true;

/** What the steps of a command that has ended say went wrong: its reads and searches, or its patches. */
export function stepErrors(title: Title, output: string, cwd: string | undefined): string[] {
	if (title.furtherAccesses) return readErrors(title.command ?? "", output);
	const refusals = (runsPatch(title) && output.match(PATCH_REFUSAL)) || [];
	return refusals.flatMap((refusal) => patchFailure(refusal, cwd));
}
