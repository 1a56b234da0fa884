/** The `apply_patch` tool as Pi and the model see it. */
import type { ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { ApplyPatchToolDetails } from "../api/apply-patch-display.ts";
import { isRecord } from "../common/values.ts";
import type { Applied } from "./apply.ts";
import type { FileDiff } from "./diff.ts";

export const PATCH_TOOL = "apply_patch";

export const PATCH_USAGE =
	'apply_patch(patch: string): {summary, files} // "*** Begin Patch\\n*** Update File: path\\n[*** Move to: path\\n]@@ anchor\\n context\\n-old\\n+new\\n*** Add File: path\\n+line\\n*** Delete File: path\\n*** End Patch"';

const GRAMMAR = `start: "*** Begin Patch\\n" file+ "*** End Patch" "\\n"?
file: "*** Add File: " T ("+" L)* | "*** Delete File: " T | "*** Update File: " T ("*** Move to: " T)? hunk*
hunk: ("@@\\n" | "@@ " T | (" " | "-" | "+") L) "*** End of File\\n"?
T: /.+\\n/
L: /.*\\n/`;

const RULES = "Give 3 context lines around each change; `@@ <line above>` picks among repeats.";
const DESCRIPTIONS = {
	custom: `Edit files with a raw patch (not JSON), all or nothing. ${RULES}`,
	function: `Edit files with a patch, all or nothing. ${RULES}
*** Begin Patch
*** Add File: path
+line
*** Delete File: path
*** Update File: path
*** Move to: path (optional)
@@
 context
-old
+new
*** End Patch`,
};

export interface PatchOutcome {
	/** Codex's result, for the model. */
	text: string;
	details: ApplyPatchToolDetails;
	/** What a script or cell gets as the value of the call. */
	structured: { summary: string; files: Omit<FileDiff, "rows" | "privateRows">[] };
}

export function toOutcome({ summary, files, notes }: Applied): PatchOutcome {
	const paths = (action: FileDiff["action"]) => files.filter((file) => file.action === action).map(({ path }) => path);
	const result = {
		changedFiles: [...new Set(files.flatMap(({ from, path }) => (from ? [from, path] : path)))],
		createdFiles: paths("add"),
		deletedFiles: paths("delete"),
		movedFiles: files.flatMap(({ from, path }) => (from ? `${from} -> ${path}` : [])),
	};
	return {
		text: `Exit code: 0\nWall time: 0 seconds\nOutput:\n${summary}`,
		details: { status: "success", result, files, summary, notes },
		structured: { summary, files: files.map(({ rows: _rows, privateRows: _privateRows, ...file }) => file) },
	};
}

/** The patch among a call's arguments, under any name that models give it. */
export function patchText(args: unknown): string | undefined {
	const text = isRecord(args) ? (args.input ?? args.patch ?? args.patchText) : args;
	return typeof text === "string" ? text : undefined;
}

const parameters = Type.Object({ input: Type.String() });
const outputSchema = Type.Object({
	summary: Type.String(),
	files: Type.Array(
		Type.Object({
			action: Type.String({ enum: ["add", "replace", "update", "move", "delete"] }),
			path: Type.String(),
			from: Type.Optional(Type.String()),
			added: Type.Number(),
			removed: Type.Number(),
		}),
	),
});

export type PatchTool = ToolDefinition<typeof parameters, ApplyPatchToolDetails>;

export function definePatchTool(
	form: "custom" | "function",
	apply: (patch: string, ctx: ExtensionContext, signal: AbortSignal | undefined) => Promise<PatchOutcome>,
): PatchTool {
	return {
		name: PATCH_TOOL,
		label: PATCH_TOOL,
		description: DESCRIPTIONS[form],
		parameters,
		outputSchema,
		// A command in the same reply must see the files as the order of the calls implies.
		executionMode: "sequential",
		annotations: { destructiveHint: true, openWorldHint: false },
		...(form === "custom" && { constrainedSampling: { type: "grammar", variants: { openai_lark: GRAMMAR } } }),
		prepareArguments(args) {
			const input = patchText(args);
			if (input === undefined) throw new Error("failed to parse function arguments: `input` must be the patch's text");
			return { input };
		},
		async execute(_id, { input }, signal, _onUpdate, ctx) {
			const { text, details, structured } = await apply(input, ctx, signal);
			return { content: [{ type: "text", text }], details, structuredContent: structured };
		},
	};
}
