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
import type { HookOwner } from "../pi-compat/tool-hooks.ts";
import { reviewCall } from "./calls.ts";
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
	/** The shell has had the output reviewed, without the lines that it puts around it. */
	outputReviewed?: boolean;
}

/** Well above the number of sessions that can be open. */
const REMEMBERED_SESSIONS = 512;

export type Review = ReturnType<typeof createReview>;

export function createReview(owners: () => HookOwner[], cwd: () => string) {
	const sessions: ShellSessions = new Map();
	const openCalls = new Map<string, OpenCall>();

	async function call(event: ToolCallEvent): Promise<ToolCallEventResult | undefined> {
		const { result, equivalents } = await reviewCall(event, owners(), { cwd: cwd(), sessions });
		if (!result?.block) openCalls.set(event.toolCallId, { equivalents, notes: new AddedNotes() });
		return result;
	}

	async function result(event: ToolResultEvent): Promise<ToolResultEventResult | undefined> {
		const { equivalents = [], notes = new AddedNotes(), outputReviewed } = openCalls.get(event.toolCallId) ?? {};
		openCalls.delete(event.toolCallId);
		const current = {
			...event,
			...(await reviewAsEquivalents(event, outputReviewed ? [] : equivalents, owners(), notes)),
		};
		let changed = current.content !== event.content || current.isError !== event.isError;
		if (current.content !== event.content) current.structuredContent = withContent(event, current.content);

		for (const owner of owners().filter((each) => each.hasHook("tool_result"))) {
			const changes = await owner.emitResult(current);
			if (!changes) continue;
			const repeated = changes.content && notes.isRepeat(current.content, changes.content);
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
			: bashEquivalents(session.lastEntered ?? command, folder, cwd(), () => {});
		const content = [{ type: "text" as const, text: printed.output }];
		const shown = { toolCallId: toolCallId ?? crypto.randomUUID(), content, isError: printed.failed };
		return resultText(await reviewAsEquivalents(shown, equivalents, owners(), open?.notes ?? new AddedNotes()));
	}

	return { call, result, output, forgetCall: (toolCallId: string) => void openCalls.delete(toolCallId) };
}

/** What a script gets must not keep what a hook took out of the text. Only a patch's has a field for that text. */
function withContent({ toolName, structuredContent }: ToolResultEvent, content: ToolResultEvent["content"]) {
	if (toolName !== "apply_patch" || !structuredContent) return undefined;
	return { ...(structuredContent as object), summary: resultText({ content }) };
}
