/** The guards and observers that other extensions register for nested calls. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import {
	type CodeModeHookService,
	type CodeModeToolCompletion,
	type CodeModeToolPreflight,
	HOOKS_HANDSHAKE,
} from "../../src/api/code-mode-hooks.ts";
import { offerService } from "../../src/api/handshake.ts";
import type { NestedCallHooks } from "../../src/code-mode/nested-calls.ts";
import { errorMessage } from "../../src/common/errors.ts";

export function offerHooks(pi: ExtensionAPI): NestedCallHooks {
	const guards = new Set<{ run: CodeModeToolPreflight }>();
	const observers = new Set<{ run: CodeModeToolCompletion }>();
	const adder =
		<Hook>(hooks: Set<{ run: Hook }>) =>
		(run: Hook) => {
			const hook = { run };
			hooks.add(hook);
			return () => void hooks.delete(hook);
		};
	const service: CodeModeHookService = { register: adder(guards), registerCompletion: adder(observers) };
	offerService(pi, HOOKS_HANDSHAKE, service);

	return {
		async preflight(call) {
			for (const { run } of [...guards]) {
				const verdict = await run({ ...call, input: structuredClone(call.input) });
				if (verdict?.block) throw new Error(verdict.reason || `${call.toolName} was blocked.`);
			}
		},
		async completed(call) {
			for (const { run } of [...observers]) {
				try {
					await run({ ...call, ...structuredClone({ input: call.input, result: call.result }) });
				} catch (error) {
					console.error(`A Code Mode completion hook failed for ${call.toolName}: ${errorMessage(error)}`);
				}
			}
		},
	};
}
