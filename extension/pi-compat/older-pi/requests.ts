/** Runs features' request hooks on the body that Pi's own transport is about to send. Replies cannot be observed. */
import { isRecord } from "../../../src/common/values.ts";
import type { RequestBody } from "../../../src/transport/types.ts";
import type { Host } from "../../host/host.ts";
import type { OutgoingRequest, Transport } from "../../transport/index.ts";

export function requestHooks(host: Host): Pick<Transport, "use" | "carries"> {
	return {
		carries: (model) => host.profileFor(model).responses,
		use({ onRequest }) {
			host.pi.on("before_provider_request", async ({ payload }, { model }) => {
				const profile = host.profile();
				if (!model || !profile.responses || !isRecord(payload) || !Array.isArray(payload.input)) return undefined;
				const body = payload as RequestBody;
				const request: OutgoingRequest = {
					kind: "turn",
					model,
					profile,
					accountId: undefined,
					body,
					headers: {},
					metadata: {},
				};
				await onRequest?.(request);
				return request.body;
			});
		},
	};
}
