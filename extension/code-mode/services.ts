import type { ToolNames } from "../../src/code-mode/declarations.ts";
import type { NestedCallHooks } from "../../src/code-mode/nested-calls.ts";
import type { Host } from "../host/host.ts";
import type { Sandbox } from "../sandbox/index.ts";
import type { ShellService } from "../shell/index.ts";

/** What `index.ts` hands to the part of Code Mode that loads on first use. */
export interface Services {
	host: Host;
	shells: ShellService;
	sandbox: Sandbox;
	hooks: NestedCallHooks;
	names: Partial<ToolNames>;
	/** Registers `exec` again if its description has changed. */
	declareExec(): void;
}
