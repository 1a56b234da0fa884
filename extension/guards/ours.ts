import type { ExtensionHooks } from "../pi-compat/tool-hooks.ts";

/** Our own hooks know our tools, and would take a call's equivalent in Pi's terms for a second call. */
export const isOurs = (extension: ExtensionHooks) => extension.hasTool("exec_command");
