/** Turns Pi's tools, extensions' definitions and TOML files into members of `tools`. */

import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import type { CodeModeToolDefinition } from "../api/code-mode.ts";
import { cellName, type ToolResult, visibleValue } from "../api/internal/cell-tools.ts";
import { errorMessage } from "../common/errors.ts";
import { resultText } from "../common/text.ts";
import { isRecord } from "../common/values.ts";
import { VIEW_TOOL } from "../image/detail.ts";
import { PATCH_TOOL } from "../patch/tool.ts";
import { readResult, type ShellDetails } from "../shell/result.ts";
import { type CellTool, isMcpTool } from "./cell-tool.ts";
import type { CustomCommands } from "./custom-run.ts";
import type { CustomTool } from "./custom-tools.ts";
import { summarize } from "./inventory.ts";
import { typeOf } from "./signature.ts";

const types = new WeakMap<object, string>();

function cachedType(schema: unknown): string {
	if (!isRecord(schema)) return "unknown";
	const type = types.get(schema) ?? typeOf(schema);
	types.set(schema, type);
	return type;
}

const lines = (...parts: (string | undefined)[]) => parts.filter(Boolean).join("\n");
const textResult = (text: string): ToolResult => ({ content: [{ type: "text", text }], details: undefined });

function asObject(name: string, input: unknown): Record<string, unknown> {
	if (input === undefined || input === null) return {};
	if (!isRecord(input)) throw new Error(`tool \`${name}\` expects a JSON object for arguments`);
	return input;
}

function asString(name: string, input: unknown): string {
	if (typeof input !== "string") throw new Error(`tool \`${name}\` expects a string input`);
	return input;
}

function unlessFailed(value: (result: ToolResult) => unknown): CellTool["value"] {
	return (result, isError) => {
		if (isError) throw new Error(resultText(result));
		return value(result);
	};
}

/**
 * What a call of a Pi tool resolves to. Pi drops the structured result when a hook rewrites the text, so for our own
 * tools it is rebuilt from that text.
 */
function piValue(name: string, result: ToolResult): unknown {
	if (result.structuredContent !== undefined) return result.structuredContent;
	const image = name === VIEW_TOOL && result.content.find((part) => part.type === "image");
	if (image) return { image_url: `data:${image.mimeType};base64,${image.data}` };
	if (name !== "exec_command" && name !== "write_stdin") return visibleValue(result);
	const { output, seconds, exitCode, sessionId } = readResult(
		resultText(result),
		result.details as ShellDetails | undefined,
	);
	return { output, wall_time_seconds: seconds, exit_code: exitCode, session_id: sessionId };
}

/**
 * An error that an MCP server reports is returned like any result. A failure with no result, such as a block, is
 * thrown.
 */
function mcpValue(result: ToolResult, isError: boolean): unknown {
	return result.structuredContent ?? unlessFailed(({ content }) => ({ content }))(result, isError);
}

/** `usage` is given for our own tools, which the description of `exec` lists, so that they need no inventory line. */
export function fromPi(tool: ToolInfo, usage?: string): CellTool {
	const name = cellName(tool.name);
	const mcp = isMcpTool(tool.name, tool.namespace);
	const input = name === PATCH_TOOL ? "string" : cachedType(tool.parameters);
	const output = tool.outputSchema ? cachedType(tool.outputSchema) : "string";
	return {
		name,
		help: lines(
			tool.description,
			...(tool.promptGuidelines ?? []),
			`tools.${name}(input: ${input}): Promise<${output}>`,
		),
		line: usage === undefined ? `${name}: ${summarize(tool.description)}` : undefined,
		namespace: tool.namespace,
		blocksYield: () => mcp,
		piName: tool.name,
		prepare: (given) => (name === PATCH_TOOL && typeof given === "string" ? { input: given } : asObject(name, given)),
		value: mcp ? mcpValue : unlessFailed((result) => piValue(name, result)),
	};
}

/** An extension's usage and guidelines, with Pi's name for the tool replaced by the name that a cell must use. */
export function adaptedUsage({
	name,
	topLevelName = name,
	usage,
	promptGuidelines = [],
}: CodeModeToolDefinition): string {
	const inCell = cellName(name);
	const escaped = [name, topLevelName].map((known) => known.replace(/\W/g, "\\$&")).join("|");
	const called = new RegExp(`tools(?:\\.(?:${escaped})(?![\\w$])|\\[["'](?:${escaped})["']\\])`, "g");
	// A plain word may be ordinary prose, so only a name with punctuation is replaced where it stands alone.
	const alone = new RegExp(`(?<![\\w$.-])(?=\\w*[_.-]\\w)(?:${escaped})(?![\\w$-])`, "g");
	return lines(usage, ...promptGuidelines.map((rule) => `- ${rule}`))
		.replace(called, () => `tools.${inCell}`)
		.replace(alone, () => inCell);
}

/** With `direct`, Pi runs the extension's own tool `piName`. Otherwise `piName` names a proxy that calls `invoke`. */
export function fromExtension(definition: CodeModeToolDefinition, piName: string, direct: boolean): CellTool {
	const name = cellName(definition.name);
	const freeform = definition.kind === "freeform";
	const usage = adaptedUsage(definition);
	const checked = (input: unknown) => {
		if (input === undefined && definition.inputOptional) return undefined;
		return freeform ? asString(name, input) : asObject(name, input);
	};
	const common = {
		name,
		piName,
		help: lines(definition.description, usage, `input: ${freeform ? "string" : cachedType(definition.inputSchema)}`),
		line: `${name}: ${summarize(definition.description ?? usage)}`,
		yieldMs: definition.yieldTimeMs,
		terminates: definition.propagateTermination,
		blocksYield: (input: unknown) => definition.blocking === true || definition.isBlocking?.(input) === true,
	};
	const { viaPi } = definition;
	if (direct && viaPi) {
		return { ...common, prepare: (input) => viaPi.prepare(checked(input)), value: unlessFailed(viaPi.value) };
	}
	return {
		...common,
		prepare: (input) => (freeform ? { input: checked(input) } : (checked(input) ?? {})),
		value: unlessFailed((result) =>
			isRecord(result.structuredContent) ? result.structuredContent.value : visibleValue(result),
		),
		observed(result) {
			const { structuredContent: given } = result;
			return isRecord(given) && given.uncaptured ? given.value : result;
		},
		proxy: {
			executionMode: definition.executionMode,
			async execute(toolCallId, args, signal = new AbortController().signal, onUpdate, ctx) {
				let captured: ToolResult | undefined;
				const captureResult = (result: ToolResult) => {
					captured = result;
				};
				const context = { cwd: ctx.cwd, toolCallId, extensionContext: ctx, onUpdate, captureResult };
				try {
					const value = await definition.invoke(freeform ? (args as { input: unknown }).input : args, context, signal);
					const shown = captured ?? textResult(typeof value === "string" ? value : (JSON.stringify(value) ?? ""));
					return { ...shown, structuredContent: { value, uncaptured: !captured } as never };
				} catch (error) {
					const failed = { ...captured, ...textResult(errorMessage(error)), details: captured?.details, isError: true };
					return { ...failed, structuredContent: { uncaptured: !captured } };
				}
			},
		},
	};
}

export function fromToml({ name, definition, fault }: CustomTool, piName: string, commands: CustomCommands): CellTool {
	const { usage, description, output, defer_loading, yield_time_ms } = definition ?? {};
	const summary = summarize(fault ? "Its definition is invalid; call it to see why." : description || usage || "");
	return {
		name,
		piName,
		help:
			fault ??
			lines(description, usage, output && `Output: ${output}`, `tools.${name}(input: string): Promise<string>`),
		line: `${name}: ${defer_loading === false ? usage : summary}`,
		yieldMs: yield_time_ms,
		prepare(input) {
			if (fault) throw new Error(fault);
			return { input: asString(name, input) };
		},
		value: unlessFailed(resultText),
		observed: (result, isError) => (isError ? undefined : resultText(result)),
		proxy: {
			async execute(_id, args, signal, _onUpdate, { cwd }) {
				if (!definition) throw new Error(fault);
				const input = asString(name, (args as { input: unknown }).input);
				return textResult(await commands.run(name, definition, input, { cwd, signal }));
			},
		},
	};
}
