import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ImageSource } from "../../src/image/load.ts";
import type { Host } from "../host/host.ts";

/** The rules for reading an image that a model names. Throws when the user lets no image leave the machine. */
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
