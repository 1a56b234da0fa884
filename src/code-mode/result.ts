/** A cell's result in Codex's format. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import { errorMessage } from "../common/errors.ts";
import { makePrivateDir } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { oneLine, plural } from "../common/text.ts";
import type { HelperCommand } from "../helper/start.ts";
import type { ImageLimits } from "../image/fit.ts";
import { truncate } from "../shell/truncate.ts";
import type { ResultLayout } from "./entries.ts";
import { tagNotifications } from "./notify.ts";
import { type CellOutput, MAX_IMAGES } from "./output.ts";

const ERROR_TOKENS = 2000;

export interface ResultParts {
	/** What follows `Script ` in the first line. */
	status: string;
	seconds: number;
	output?: string;
	error?: string;
	/** What happened beside the cell's own output, such as a restart of the kernel. */
	notes?: string[];
	/** Hints that only the model needs. The screen leaves them out. */
	advice?: string[];
	notifications?: string[];
}

export function formatCellResult(parts: ResultParts): { content: TextContent; layout: ResultLayout } {
	const { status, seconds, output = "", error, notes = [], advice = [], notifications = [] } = parts;
	let text = `Script ${status}\nWall time ${seconds.toFixed(1)} seconds\nOutput:\n`;
	const headerLength = text.length;
	function append(part: string, label = ""): [start: number, end: number] {
		if (label + part !== "") text += `${text.length > headerLength ? "\n" : ""}${label}${part}`;
		return [text.length - part.length, text.length];
	}
	const spans = {
		output: append(output),
		error: error === undefined ? append("") : append(truncate(error, ERROR_TOKENS), "Script error:\n"),
		notes: append(notes.join("\n")),
	};
	append(advice.join("\n"));
	text += tagNotifications(notifications);
	return { content: { type: "text", text }, layout: { ...spans, length: text.length } };
}

/** The name of the missing tool, if the error comes from a call of one. */
export function missingToolIn(error: string | undefined): string | undefined {
	return /^TypeError: tools\.([\w$]+) is not a function/.exec(error ?? "")?.[1];
}

/** A cell need not print the id of a session that it starts, so every result names those that run. */
export function describeShellSessions(sessions: { id: number; command: string }[]): string[] {
	const named = sessions.map(({ id, command }) => `${id} (${oneLine(command).slice(0, 60).toWellFormed()})`);
	return named.length > 0 ? [`Shell sessions still running: ${named.join(", ")}`] : [];
}

export interface ImageCheck {
	/** Images that `view_image` has already decoded and fitted. */
	viewed: ImageContent[];
	limits: ImageLimits;
	agentDir: string;
	helperCommand(): HelperCommand;
}

/** A damaged image in the history would fail every later request, so it is decoded first. */
async function decodeAndFit(base64: string, { limits, agentDir, helperCommand }: ImageCheck): Promise<ImageContent> {
	const { loadImage } = await import("../image/load.ts");
	// Not in the temporary folder, where a sandboxed process could plant a link for this write to follow.
	const cwd = mkdtempSync(join(makePrivateDir(statePath(agentDir)), "cell-image-"));
	try {
		writeFileSync(join(cwd, "image"), base64, { encoding: "base64", flag: "wx" });
		const source = { cwd, workspaceOnly: false, helperCommand, signal: undefined };
		const { data, mimeType } = await loadImage("image", limits, source);
		return { type: "image", data, mimeType };
	} finally {
		rmSync(cwd, { recursive: true, force: true });
	}
}

/** The cell's images that can be sent, and a note for each one that cannot. */
export async function checkImages(output: CellOutput, check: ImageCheck) {
	const checked = await Promise.allSettled(
		output.images.map((url) => {
			const base64 = url.slice(url.indexOf(",") + 1);
			return check.viewed.find(({ data }) => data === base64) ?? decodeAndFit(base64, check);
		}),
	);
	const images: ImageContent[] = [];
	const notes: string[] = [];
	for (const [index, image] of checked.entries()) {
		if (image.status === "fulfilled") images.push(image.value);
		else notes.push(`Image ${index + 1} was left out: ${errorMessage(image.reason)}`);
	}
	if (output.droppedImages > 0)
		notes.push(`Left out ${plural(output.droppedImages, "image")}: a result holds ${MAX_IMAGES}.`);
	return { images, notes };
}
