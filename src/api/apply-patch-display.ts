/** `pi-codex/apply-patch-display`: lets another extension draw each finished patch as a session entry of its own. */
import type { EntryRenderer, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { connectService, handshakeFor } from "./handshake.ts";

export const APPLY_PATCH_DISPLAY = handshakeFor("apply-patch-display");

/** What a patch did to one file. */
export interface FileDiff {
	/** `replace` is an add over a file that existed. */
	action: "add" | "replace" | "update" | "move" | "delete";
	/** As the patch spells it. For a move, the destination. */
	path: string;
	/** The source of a move. */
	from?: string;
	added: number;
	removed: number;
	/** Lines led by a space, `-` or `+`. `@` starts a hunk, followed by its old and new line numbers when known. */
	rows: string[];
	/** What rows cannot show, such as `binary` or `mode 644 to 755`. */
	remark?: string;
	/** Set when `rows` lacks the removed lines of a deleted or replaced file. They are kept outside the session. */
	privateRows?: { id: string; index: number };
}

/** The `details` of a successful `apply_patch` result. A failed patch changes nothing and has none. */
export interface ApplyPatchToolDetails {
	status: "success";
	/** The paths by kind of change. A move is `<from> -> <to>`. */
	result: Record<"changedFiles" | "createdFiles" | "deletedFiles" | "movedFiles", string[]>;
	files: FileDiff[];
	/** The list of files and the notes, as the model got them. Older sessions lack this and `notes`. */
	summary?: string;
	/** What the model was told beyond the list of files, such as that a hunk matched loosely. */
	notes?: string[];
}

export interface ApplyPatchDisplayData {
	toolCallId: string;
	/** The patch. */
	input: string;
	details?: ApplyPatchToolDetails;
	/** What the model was told. */
	content?: string;
	error?: string;
	isError: boolean;
	/** `nested` is a call from a cell or another tool. */
	source: "direct" | "nested";
}

export interface ApplyPatchDisplayOptions {
	customType: string;
	render: EntryRenderer<ApplyPatchDisplayData>;
}

export interface ApplyPatchDisplayRegistration {
	/** Whether pi-codex is loaded and sends the entries. */
	readonly available: boolean;
	dispose(): void;
}

export interface ApplyPatchDisplayService {
	register(customType: string): () => void;
}

export function isApplyPatchToolDetails(details: unknown): details is ApplyPatchToolDetails {
	return typeof details === "object" && details !== null && "status" in details && "result" in details;
}

/** While any display is registered, pi-codex's own rendering of a finished patch shrinks to one line. */
export function registerApplyPatchDisplay(
	pi: ExtensionAPI,
	options: ApplyPatchDisplayOptions,
): ApplyPatchDisplayRegistration {
	const customType = options.customType.trim();
	if (!customType) throw new Error("registerApplyPatchDisplay needs a customType.");
	pi.registerEntryRenderer(customType, options.render);
	return connectService<ApplyPatchDisplayService>(pi, APPLY_PATCH_DISPLAY, (service) => service.register(customType));
}
