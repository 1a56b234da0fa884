/** Keeps the results of web search and image generation: images on disk, and entries for the transcript. */
import { errorMessage } from "../../src/common/errors.ts";
import { hostedActivity } from "../../src/hosted/activity.ts";
import { saveImage } from "../../src/hosted/save.ts";
import type { Item } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import { IMAGE_ENTRY, SEARCH_ENTRY } from "./render.ts";

/** Saves an image in the folder that the sandbox feature chose, and returns its path. */
export function saveGeneratedImage(host: Host, base64: string, cwd: string, folder: string): string {
	return saveImage(base64, cwd, folder, host.settings().sandbox.mode !== "off");
}

/** Records the searches and images in a response's output. The provider ran them, so they have no tool call. */
export function recordHostedCalls(host: Host, output: Item[], cwd: string, imageFolder: () => string): void {
	const activity = hostedActivity(output);
	if (activity) host.pi.appendEntry(SEARCH_ENTRY, activity);
	for (const { type, result, revised_prompt: prompt } of output) {
		if (type !== "image_generation_call" || !result) continue;
		try {
			const path = saveGeneratedImage(host, String(result), cwd, imageFolder());
			host.pi.appendEntry(IMAGE_ENTRY, { path, prompt: String(prompt ?? "") });
		} catch (error) {
			host.tell(`The generated image could not be saved: ${errorMessage(error)}`, "warning");
		}
	}
}
