/** Makes an extension's Pi tools callable from Code Mode and Notebook cells. */

import type { AgentToolResult, ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { resultText } from "../common/text.ts";
import { cellName, REFRESH_CHANNEL, TOOLS_CHANNEL, type ToolResult, visibleValue } from "./internal/cell-tools.ts";

export interface CodeModeToolIdentity {
	namespace?: string;
	name: string;
}

export interface CodeModeToolContext {
	cwd: string;
	toolCallId?: string;
	extensionContext?: ExtensionContext;
	onUpdate?(result: ToolResult): void;
	captureResult?(result: ToolResult): void;
}

/** A tool as a cell sees it. `adaptToolForCodeMode` makes one from a Pi tool. */
export interface CodeModeToolDefinition extends Pick<ToolDefinition, "renderCall" | "renderResult" | "executionMode"> {
	name: string;
	/** The Pi tool that this stands for. Its declaration is left out in Code and Notebook modes. */
	topLevelName?: string;
	toolName?: CodeModeToolIdentity;
	usage: string;
	description?: string;
	promptGuidelines?: string[];
	kind: "function" | "freeform";
	inputSchema?: unknown;
	inputOptional?: boolean;
	deferLoading: boolean;
	blocking?: boolean;
	isBlocking?(input: unknown): boolean;
	propagateTermination?: boolean;
	yieldTimeMs?: number;
	/** With this, the host has Pi run the tool `topLevelName` where it can, in place of `invoke`. */
	viaPi?: { prepare(input: unknown): unknown; value(result: ToolResult): unknown };
	invoke(input: unknown, context: CodeModeToolContext, signal: AbortSignal): Promise<unknown>;
}

export type AdaptOptions<Details> = (
	| { usage: string; discovery?: undefined }
	| { usage?: string; discovery: "help" }
) & {
	/** A Responses namespace: `{ namespace: "web", name: "run" }` is `tools.web__run`. */
	toolName?: CodeModeToolIdentity;
	/** What the call resolves to, in place of the text that the model would see. */
	resultValue?(result: AgentToolResult<Details>): unknown;
	/** Keeps the cell from yielding during the call, as for a question to the user. */
	blocking?: boolean | ((input: unknown) => boolean);
	/** Leaves `usage` out of the description of `exec`. The tool is still in the inventory and in `ALL_TOOLS`. */
	deferLoading?: boolean;
	/** `freeform` takes a string, which `prepareInput` turns into the tool's parameters. */
	kind?: "function" | "freeform";
	prepareInput?(input: unknown): unknown;
	/** A freeform tool may be called without input. */
	inputOptional?: boolean;
	/** False leaves the tool's `promptGuidelines` out. */
	promptMetadata?: boolean;
	/** A result with `terminate` ends the run once `exec` returns. */
	propagateTermination?: boolean;
};

export function adaptToolForCodeMode<Params extends ToolDefinition["parameters"], Details, State>(
	adapted: ToolDefinition<Params, Details, State>,
	options: AdaptOptions<NoInfer<Details>>,
): CodeModeToolDefinition {
	const tool = adapted as unknown as ToolDefinition;
	const { kind = "function", toolName, blocking, prepareInput, resultValue } = options;
	if (kind === "freeform" && !prepareInput) throw new Error(`The freeform tool ${tool.name} needs prepareInput.`);
	const namespace = toolName?.namespace && toolName.namespace !== "functions" ? `${toolName.namespace}__` : "";
	const name = namespace + (toolName?.name ?? tool.name);
	const prepare = (input: unknown) => (prepareInput ? prepareInput(input) : (input ?? {}));
	const value = (result: ToolResult) => resultValue?.(result as AgentToolResult<Details>) ?? visibleValue(result);
	const { renderCall, renderResult } = tool;
	return {
		name,
		topLevelName: tool.name,
		toolName,
		kind,
		usage: options.usage ?? `await tools.${cellName(name)}() // without input, returns its help`,
		description: tool.description,
		promptGuidelines: options.promptMetadata === false ? undefined : tool.promptGuidelines,
		inputSchema: kind === "function" ? tool.parameters : undefined,
		inputOptional: options.inputOptional ?? options.discovery === "help",
		deferLoading: options.deferLoading === true,
		...(typeof blocking === "function" ? { isBlocking: blocking } : { blocking }),
		executionMode: tool.executionMode,
		propagateTermination: options.propagateTermination,
		renderCall:
			renderCall &&
			((input, theme, context) => renderCall(prepare(input), theme, { ...context, args: prepare(input) })),
		renderResult:
			renderResult &&
			((result, shown, theme, context) =>
				renderResult(result, shown, theme, { ...context, args: prepare(context.args) })),
		viaPi: { prepare, value },
		async invoke(input, { toolCallId = `code-mode-${tool.name}`, extensionContext, onUpdate, captureResult }, signal) {
			if (!extensionContext) throw new Error(`${tool.name} needs Pi's extension context.`);
			signal.throwIfAborted();
			const params = tool.prepareArguments ? tool.prepareArguments(prepare(input)) : prepare(input);
			const ctx = extensionContext as Parameters<ToolDefinition["execute"]>[4];
			const result = await tool.execute(toolCallId, params, signal, onUpdate, ctx);
			captureResult?.(result);
			if (result.isError) throw new Error(resultText(result));
			return value(result);
		},
	};
}

export type CodeModeExtensionToolProvider = (
	context: ExtensionContext | undefined,
) => readonly CodeModeToolDefinition[];

export interface CodeModeExtensionToolRegistrationOptions {
	/** Asked at session start, before each run and on `refresh`. Keep returning the definitions of inactive tools. */
	isActive?(context: ExtensionContext | undefined): boolean;
}

export interface CodeModeExtensionToolRegistration {
	refresh(): void;
	unregister(): void;
}

/** What the host emits to collect the tools. */
export interface CodeModeToolsRequest {
	context: ExtensionContext | undefined;
	refreshGates: boolean;
	add(provider: CodeModeExtensionToolProvider, active: boolean): void;
}

export function registerCodeModeExtensionTools(
	pi: Pick<ExtensionAPI, "events">,
	provider: CodeModeExtensionToolProvider,
	{ isActive }: CodeModeExtensionToolRegistrationOptions = {},
): CodeModeExtensionToolRegistration {
	let active = !isActive;
	let unsubscribe: (() => void) | undefined = pi.events.on(TOOLS_CHANNEL, (payload) => {
		const request = payload as CodeModeToolsRequest;
		if (request.refreshGates && isActive) active = isActive(request.context);
		request.add(provider, active);
	});
	const refresh = () => pi.events.emit(REFRESH_CHANNEL, undefined);
	refresh();
	return {
		refresh,
		unregister() {
			if (!unsubscribe) return;
			unsubscribe();
			unsubscribe = undefined;
			refresh();
		},
	};
}
