/** The older name of the guard half of `code-mode-hooks`. */
export {
	type CodeModeHookRegistration as CodeModeToolPreflightRegistration,
	type CodeModeToolPreflight,
	type CodeModeToolPreflightCall,
	type CodeModeToolPreflightResult,
	registerCodeModeToolPreflight,
} from "./code-mode-hooks.ts";
