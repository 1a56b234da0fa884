/** Works out how the selected model can be sent developer messages. */
import { getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AgentMessage } from "../../../src/context/entries.ts";
import type { Audience } from "../../../src/context/projection/present.ts";
import { supports } from "../../../src/profiles/resolve.ts";
import type { Host } from "../../host/host.ts";

export function audienceOf(host: Host, ctx: ExtensionContext, messages: AgentMessage[]): Audience {
	const { adapter, responses } = host.profile();
	const adapted = adapter === "full";
	if (!responses) return { adapted, developerRole: "user" };
	// Pi folds later system messages into the prompt for some models, and drops them under a prompt that was forced.
	const sentInPlace =
		supports(ctx.model, "supportsMidConvoSystemMessages") && ctx.getSystemPrompt() === getCurrentSystemPrompt(messages);
	return { adapted, developerRole: sentInPlace ? "system" : "sealed" };
}
