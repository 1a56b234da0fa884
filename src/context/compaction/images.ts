/** Removes images from the context after the server has refused a request for its size in bytes. */
import type { ContextEditEntryDraft, ProjectedSessionEntry } from "@earendil-works/pi-coding-agent";

const NOTE = {
	type: "text",
	text: "[An image was removed here, because the request was too large for the server.]",
} as const;

/**
 * Edits that put a note in place of images, or none when there are no images. Each call removes the older half by size,
 * so the newest image goes last. The session file keeps them all.
 */
export function removeOlderImages(context: ProjectedSessionEntry[]): { edits: ContextEditEntryDraft[]; count: number } {
	const contents = context.flatMap(({ sourceEntry, messages: [message] }) => {
		const canHoldImages = message?.role === "user" || message?.role === "toolResult" || message?.role === "custom";
		return canHoldImages && Array.isArray(message.content) ? { id: sourceEntry.id, parts: message.content } : [];
	});
	const images = contents.flatMap(({ parts }) => parts.filter((part) => part.type === "image"));
	let bytesToFree = images.reduce((total, { data }) => total + data.length, 0) / 2;
	const removed = new Set<unknown>();
	for (const image of images) {
		if (removed.size > 0 && (bytesToFree <= 0 || image === images.at(-1))) break;
		removed.add(image);
		bytesToFree -= image.data.length;
	}
	const edits = contents.flatMap(({ id, parts }): ContextEditEntryDraft[] => {
		if (!parts.some((part) => removed.has(part))) return [];
		const content = parts.map((part) => (removed.has(part) ? NOTE : part));
		return [{ type: "context_edit", targetId: id, replacement: { content } }];
	});
	return { edits, count: removed.size };
}
