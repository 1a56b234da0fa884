/** Checks the images that a cell passes to `image()`, and fits them to the model as `view_image` does. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ImageContent } from "@earendil-works/pi-ai";
import { errorMessage } from "../common/errors.ts";
import { makePrivateDir } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { plural } from "../common/text.ts";
import type { HelperCommand } from "../helper/start.ts";
import type { ImageLimits } from "../image/fit.ts";
import { type CellOutput, MAX_IMAGES } from "./output.ts";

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
