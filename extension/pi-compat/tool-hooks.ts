/**
 * Lets us call other extensions' `tool_call` and `tool_result` hooks ourselves, one extension at a time.
 *
 * Assumes: Pi sends these events through `emitToolCall` and `emitToolResult` of the session's `ExtensionRunner`; those
 * methods take the hooks from `this.extensions` and their context from `this.createContext()`; and reading `ctx.hasUI`
 * calls the runner's `hasUI`, which is how we find it.
 *
 * If that fails: `interceptToolHooks` throws, or `sawEvent` returns false for a call that Pi delivered. The guards feature then
 * keeps Pi's own tools in place of ours and tells the user why.
 */
import {
	type Extension,
	type ExtensionContext,
	ExtensionRunner,
	type ExtensionUIContext,
	type SourceInfo,
	type ToolCallEvent,
	type ToolCallEventResult,
	type ToolResultEvent,
	type ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";

/** One loaded extension's hooks. */
export interface ExtensionHooks {
	readonly source: SourceInfo;
	hasHook(event: "tool_call" | "tool_result"): boolean;
	hasTool(name: string): boolean;
	/** `adaptUi` may replace the dialogs that the hooks get. It is not called when there is no UI. */
	emitCall(
		event: ToolCallEvent,
		adaptUi?: (ui: ExtensionUIContext) => ExtensionUIContext,
	): Promise<ToolCallEventResult | undefined>;
	emitResult(event: ToolResultEvent): Promise<ToolResultEventResult | undefined>;
}

/** Takes over the delivery of events for some tools. It must pass each event on to the extensions itself. */
export interface Interceptor {
	handles(toolName: string): boolean;
	call(event: ToolCallEvent): Promise<ToolCallEventResult | undefined>;
	result(event: ToolResultEvent): Promise<ToolResultEventResult | undefined>;
}

export interface ToolHooks {
	/** Every extension, in the order in which Pi calls their hooks. */
	extensions(): ExtensionHooks[];
	/** Whether this call came through the interceptor. One that did not has gone around the guards. */
	sawEvent(event: ToolCallEvent): boolean;
}

export function interceptToolHooks(ctx: ExtensionContext, interceptor: Interceptor): ToolHooks {
	const runner = runnerOf(ctx);
	// The prototype's methods, so that intercepting a runner again replaces the earlier interceptor.
	const prototype: ExtensionRunner = Object.getPrototypeOf(runner);
	const loaded = (): Extension[] => Reflect.get(runner, "extensions");
	const intercepted = new WeakSet<ToolCallEvent>();

	function hooksOf(extension: Extension): ExtensionHooks {
		/** The runner as it would be with no other extension loaded. */
		const alone = (): ExtensionRunner => Object.create(runner, { extensions: { value: [extension] } });
		return {
			source: extension.sourceInfo,
			hasHook: (event) => Boolean(extension.handlers.get(event)?.length),
			hasTool: (name) => extension.tools.has(name),
			emitCall(event, adaptUi) {
				const view = alone();
				view.createContext = () => {
					const context = runner.createContext();
					if (!adaptUi || !context.hasUI) return context;
					return Object.defineProperty(context, "ui", { value: adaptUi(context.ui) });
				};
				return prototype.emitToolCall.call(view, event);
			},
			emitResult: (event) => prototype.emitToolResult.call(alone(), event),
		};
	}

	if (!loaded()?.every?.(({ handlers, tools }) => handlers instanceof Map && tools instanceof Map))
		throw new Error("its list of extensions has changed");
	proveDelivery(hooksOf);

	runner.emitToolCall = (event) => {
		if (!interceptor.handles(event.toolName)) return prototype.emitToolCall.call(runner, event);
		intercepted.add(event);
		return interceptor.call(event);
	};
	runner.emitToolResult = (event) =>
		interceptor.handles(event.toolName) ? interceptor.result(event) : prototype.emitToolResult.call(runner, event);

	return { extensions: () => loaded().map(hooksOf), sawEvent: (event) => intercepted.has(event) };
}

function runnerOf(ctx: ExtensionContext): ExtensionRunner {
	const prototype = ExtensionRunner?.prototype;
	const original = prototype?.hasUI;
	let runner: ExtensionRunner | undefined;
	if (original) {
		prototype.hasUI = function (this: ExtensionRunner) {
			runner = this;
			return original.call(this);
		};
		try {
			void ctx.hasUI;
		} finally {
			prototype.hasUI = original;
		}
	}
	if (!runner) throw new Error("its extension runner cannot be reached");
	return runner;
}

/** Sends both events to a made-up extension. Pi calls the first hook before it awaits anything, so this is synchronous. */
function proveDelivery(hooksOf: (extension: Extension) => ExtensionHooks): void {
	const received = new Set<string>();
	const hooks = [({ type }: { type: string }) => void received.add(type)];
	const handlers = new Map(["tool_call", "tool_result"].map((type) => [type, hooks]));
	const probe = hooksOf({ handlers, path: "pi-codex" } as unknown as Extension);
	const call = { toolName: "pi-codex-probe", toolCallId: "probe", input: {} };
	probe.emitCall({ ...call, type: "tool_call" }).catch(() => {});
	probe.emitResult({ ...call, type: "tool_result", content: [], details: undefined, isError: false }).catch(() => {});
	if (received.size < handlers.size) throw new Error("it delivers tool events in a new way");
}
