import { contentText } from "@earendil-works/pi-ai";
import { isDeveloperMessage } from "../../src/context/developer.ts";
import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";
import type { Transport } from "../transport/index.ts";

export function registerContext(host: Host, _transport: Transport, _shells: Shells): void {
	host.pi.on("context_with_system", ({ messages }) => {
		if (!host.profile().responses) return;
		return {
			messages: messages.map((message) =>
				message.role === "custom" && isDeveloperMessage(message)
					? { role: "system", content: contentText(message.content), timestamp: message.timestamp }
					: message,
			),
		};
	});
}
