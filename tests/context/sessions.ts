/** Builds session files as other programs would have left them. */
import { SessionManager } from "@earendil-works/pi-coding-agent";

const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
const usage = { input: 10, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 11, cost };
export const ORIGIN = { provider: "openai-codex", api: "openai-codex-responses", model: "gpt-6-sol" };
export const MARK = { protocol: 1, id: "mark" };

/** Every message has the same time, so that nothing can lean on it. */
export class Transcript {
	manager;

	constructor(cwd) {
		this.manager = SessionManager.inMemory(cwd);
	}

	user(text) {
		return this.manager.appendMessage({ role: "user", content: [{ type: "text", text }], timestamp: 1 });
	}

	reply(...parts) {
		const content = parts.map((part) => (typeof part === "string" ? { type: "text", text: part } : part));
		return this.manager.appendMessage({
			role: "assistant",
			...ORIGIN,
			content,
			usage,
			stopReason: "stop",
			timestamp: 1,
		});
	}

	/** `meanwhile` writes entries between the call and its result. */
	tool(id, output, meanwhile = () => {}) {
		this.reply({ type: "toolCall", id, name: "exec_command", arguments: { cmd: "ls" } });
		meanwhile();
		const content = [{ type: "text", text: output }];
		this.manager.appendMessage({
			role: "toolResult",
			toolCallId: id,
			toolName: "exec_command",
			content,
			isError: false,
			timestamp: 1,
		});
	}

	entry(customType, data) {
		return this.manager.appendCustomEntry(customType, { ...MARK, ...data });
	}

	message(customType, content, details) {
		return this.manager.appendCustomMessageEntry(customType, content, true, details);
	}

	marker(windowNumber, more) {
		const contextManagement = {
			protocol: 1,
			kind: "window",
			firstWindowId: "w0",
			currentWindowId: `w${windowNumber}`,
			windowNumber,
			...more,
		};
		return this.message("codex-context-window", `window ${windowNumber}`, { ...MARK, contextManagement });
	}

	compaction(summary, firstKeptEntryId, details) {
		return this.manager.appendCompaction(summary, firstKeptEntryId, 100, details, true);
	}

	toString() {
		return `${[this.manager.getHeader(), ...this.manager.getEntries()].map((entry) => JSON.stringify(entry)).join("\n")}\n`;
	}
}
