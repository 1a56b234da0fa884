/** `tools.notebook`, which only answers questions: a cell must not restart or change the kernel that is running it. */
import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import type { CellTool } from "../code-mode/cell-tool.ts";
import { isRecord } from "../common/values.ts";
import { READ_ONLY_ACTIONS } from "./protocol.ts";

export function readOnlyNotebook(tool: ToolInfo): Pick<CellTool, "name" | "help" | "prepare"> {
	return {
		name: "notebook",
		help: `tools.notebook({action: ${READ_ONLY_ACTIONS.map((action) => `"${action}"`).join(" | ")}}): Promise<string>`,
		prepare(input) {
			if (isRecord(input) && READ_ONLY_ACTIONS.includes(String(input.action))) return input;
			throw new Error(
				`In a cell, notebook takes only ${READ_ONLY_ACTIONS.join(", ")}. Call the ${tool.name} tool itself.`,
			);
		},
	};
}
