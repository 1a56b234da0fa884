/**
 * Runs the core of pi-codex on Pi releases before 0.99.1, such as the 0.84.4 that Piclaw 2.15 embeds: the four tools,
 * the prompt, Copilot's headers, search and images. Requests stay on Pi's own transport.
 *
 * Assumes: these releases have the extension API of 0.84.4. They are published and no longer change.
 * If that fails: the feature that meets a gap is reported as it starts, and Pi goes on without it.
 *
 * `core.ts` passes Pi's API through `completeApi`, starts only the features named above, and calls `registerOlderPi`.
 *
 *   version.ts   whether this Pi is one of them, and the words that tell the user so
 *   api.ts       fills in the parts of the extension API that came later
 *   limits.ts    takes the newer features out of the profile, and says which Pi they need
 *   prompt.ts    adds our guidance to a system prompt that is one string
 *   requests.ts  lets features edit the requests that Pi's transport sends
 */
import { isDisplayRecord } from "../../../src/context/projection/present.ts";
import type { HostInternals } from "../../host/create.ts";
import { explainMissingFeatures } from "./limits.ts";
import { appendGuidance } from "./prompt.ts";

export { completeApi } from "./api.ts";
export { requestHooks } from "./requests.ts";
export { IS_OLDER_PI } from "./version.ts";

export function registerOlderPi(host: HostInternals): void {
	const { pi } = host;
	appendGuidance(host);
	explainMissingFeatures(host);
	// Piclaw sets the active tools after we have, and these releases read them before the host's own hooks run.
	pi.on("input", (_event, ctx) => host.followActiveTools(ctx));
	pi.on("turn_end", (_event, ctx) => host.followActiveTools(ctx));
	// The Piclaw add-on stored its search and image cards as messages, which Pi would send to the model.
	pi.on("context", ({ messages }) => ({ messages: messages.filter((message) => !isDisplayRecord(message)) }));
}
