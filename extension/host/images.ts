/** The rules for images that go to the model, whichever tool reads or makes them. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { HIGH_DETAIL, type ImageLimits } from "../../src/image/fit.ts";
import type { ImageSource } from "../../src/image/load.ts";
import type { Host } from "./host.ts";

/** An image within these limits is one that Pi will not shrink again. */
export function modelLimits({ model }: ExtensionContext): ImageLimits {
	return { ...HIGH_DETAIL, ...model?.inputLimits?.images?.resize };
}

/** How to read an image that a model names. Throws when the user lets no image leave the machine. */
export function imageSource(host: Host, ctx: ExtensionContext, signal: AbortSignal | undefined): ImageSource {
	if (host.pi.getSettings().images?.blockImages)
		throw new Error("Images are blocked by Pi's images.blockImages setting.");
	return {
		cwd: ctx.cwd,
		workspaceOnly: host.settings().tools.viewImageWorkspaceOnly,
		helperCommand: host.helperCommand,
		signal,
	};
}
