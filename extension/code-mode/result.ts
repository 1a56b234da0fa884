/** A cell's result in Codex's format. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { Watched } from "../../src/code-mode/cell.ts";
import { tagNotifications } from "../../src/code-mode/notify.ts";
import { MAX_IMAGES } from "../../src/code-mode/output.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { plural } from "../../src/common/text.ts";
import type { ImageLimits } from "../../src/image/fit.ts";
import { truncate } from "../../src/shell/truncate.ts";
import type { Host } from "../host/host.ts";

const ERROR_TOKENS = 2000;

export function resultHeader(status: string, startedAt: number): string {
	return `Script ${status}\nWall time ${((performance.now() - startedAt) / 1000).toFixed(1)} seconds\nOutput:\n`;
}

/** A damaged image in the history would fail every later request, so it is decoded first. */
async function checkImage(host: Host, base64: string, limits: ImageLimits): Promise<ImageContent> {
	const { loadImage } = await import("../../src/image/load.ts");
	const cwd = mkdtempSync(join(tmpdir(), "pi-codex-cell-"));
	try {
		writeFileSync(join(cwd, "image"), base64, "base64");
		const source = { cwd, workspaceOnly: false, helperCommand: host.helperCommand, signal: undefined };
		const { data, mimeType } = await loadImage("image", limits, source);
		return { type: "image", data, mimeType };
	} finally {
		rmSync(cwd, { recursive: true, force: true });
	}
}

/** `viewed` are images that need no second check. */
export async function resultContent(
	host: Host,
	header: string,
	{ output, end }: Watched,
	maxTokens: number,
	{ viewed, limits, lastNotes }: { viewed: ImageContent[]; limits: ImageLimits; lastNotes: string[] },
): Promise<(TextContent | ImageContent)[]> {
	const notes = [...(end?.notes ?? [])];
	const checked = await Promise.allSettled(
		output.images.map((url) => {
			const base64 = url.slice(url.indexOf(",") + 1);
			return viewed.find(({ data }) => data === base64) ?? checkImage(host, base64, limits);
		}),
	);
	const images: ImageContent[] = [];
	for (const [index, image] of checked.entries()) {
		if (image.status === "fulfilled") images.push(image.value);
		else notes.push(`Image ${index + 1} was left out: ${errorMessage(image.reason)}`);
	}
	if (output.droppedImages > 0)
		notes.push(`Left out ${plural(output.droppedImages, "image")}: a result holds ${MAX_IMAGES}.`);
	const error = end?.error === undefined ? "" : `Script error:\n${truncate(end.error, ERROR_TOKENS)}`;
	const body = [output.text(maxTokens), error, ...notes, ...lastNotes].filter(Boolean).join("\n");
	return [{ type: "text", text: header + body + tagNotifications(output.notifications) }, ...images];
}
