/** Takes our tools' calls and results past other extensions' hooks, and remembers what links a result to its call. */
import type {
	ToolCallEvent,
	ToolCallEventResult,
	ToolResultEvent,
	ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import { resultText } from "../../src/common/text.ts";
import { bashEquivalents } from "../../src/guards/command.ts";
import type { Equivalent } from "../../src/guards/equivalent.ts";
import type { ShellSessions } from "../../src/guards/typing.ts";
import type { ExtensionHooks } from "../pi-compat/tool-hooks.ts";
import { reviewCall } from "./calls.ts";
import { reviewQuotedLines } from "./failed-patch.ts";
import { AddedNotes, reviewAsEquivalents } from "./results.ts";

export interface CommandOutput {
	/** The call that returns it. An exit notice has none. */
	toolCallId?: string;
	session: number;
	/** The command that started the session, and its folder. */
	command: string;
	folder: string;
	output: string;
	/** The command has ended with a code other than 0. */
	failed: boolean;
}

interface OpenCall {
	equivalents: Equivalent[];
	notes: AddedNotes;
	/** True once the result hooks have seen the command's bare output, so that the formatted result skips them. */
	outputReviewed?: boolean;
}

/** Well above the number of sessions that can be open. */
const REMEMBERED_SESSIONS = 512;

export type Review = ReturnType<typeof createReview>;

export function createReview(extensions: () => ExtensionHooks[], cwd: () => string) {
	const sessions: ShellSessions = new Map();
	const openCalls = new Map<string, OpenCall>();

	async function call(event: ToolCallEvent): Promise<ToolCallEventResult | undefined> {
		const { result, equivalents } = await reviewCall(event, extensions(), { cwd: cwd(), sessions });
		if (!result?.block) openCalls.set(event.toolCallId, { equivalents, notes: new AddedNotes() });
		return result;
	}

	async function result(event: ToolResultEvent): Promise<ToolResultEventResult | undefined> {
		const { equivalents = [], notes = new AddedNotes(), outputReviewed } = openCalls.get(event.toolCallId) ?? {};
		openCalls.delete(event.toolCallId);
		const failedPatch = event.toolName === "apply_patch" && event.isError;
		const quoted = failedPatch ? await reviewQuotedLines(event, equivalents, extensions()) : undefined;
		const views = outputReviewed ? [] : [...equivalents, ...(quoted?.reads ?? [])];
		const given = { ...event, content: quoted?.content ?? event.content };
		const current = { ...given, ...(await reviewAsEquivalents(given, views, extensions(), notes)) };
		let changed = current.content !== event.content || current.isError !== event.isError;
		if (current.content !== event.content)
			current.structuredContent = structuredResultAfterHooks(event, current.content);

		for (const extension of extensions().filter((each) => each.hasHook("tool_result"))) {
			const changes = await extension.emitResult(current);
			if (!changes) continue;
			const repeated = changes.content && notes.recordAndCheckRepeat(current.content, changes.content);
			const kept = repeated && { content: current.content, structuredContent: current.structuredContent };
			Object.assign(current, changes, kept);
			changed = true;
		}
		const { content, details, structuredContent, isError, usage } = current;
		return changed ? { content, details, structuredContent, isError, usage } : undefined;
	}

	async function output({ toolCallId, session: id, command, folder, ...printed }: CommandOutput): Promise<string> {
		const session = sessions.get(id) ?? { command, folder, unentered: "" };
		// Set anew, so that the first key is always the session that was used longest ago.
		sessions.delete(id);
		sessions.set(id, session);
		if (sessions.size > REMEMBERED_SESSIONS) sessions.delete(sessions.keys().next().value as number);

		const open = openCalls.get(toolCallId ?? "");
		if (open) open.outputReviewed = true;
		const equivalents = open?.equivalents.length
			? open.equivalents
			: bashEquivalents(session.lastEntered ?? command, session.folder, cwd(), () => {});
		const content = [{ type: "text" as const, text: printed.output }];
		const shown = { toolCallId: toolCallId ?? crypto.randomUUID(), content, isError: printed.failed };
		return resultText(await reviewAsEquivalents(shown, equivalents, extensions(), open?.notes ?? new AddedNotes()));
	}

	return { call, result, output, forgetCall: (toolCallId: string) => void openCalls.delete(toolCallId) };
}

/** A script's structured result would keep what a hook has masked, so it is dropped. A patch's gets a new summary. */
function structuredResultAfterHooks(
	{ toolName, structuredContent }: ToolResultEvent,
	content: ToolResultEvent["content"],
) {
	if (toolName !== "apply_patch" || !structuredContent) return undefined;
	return { ...(structuredContent as object), summary: resultText({ content }) };
}
