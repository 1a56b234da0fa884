/** Our tools as a request would declare them, for the requests that are built before or outside a turn. */
import type { Tool } from "@earendil-works/pi-ai";
import { TOOL_SEARCH } from "../../src/hosted/declare.ts";
import { definePatchTool } from "../../src/patch/tool.ts";
import type { Host } from "../host/host.ts";
import type { ToolForecast } from "./service.ts";

/** Tools as a request declares them. Pi lists them without their grammars, so those come from the `known` definitions. */
export function declareTools(host: Host, names: string[], known: ToolForecast["definitions"]): Tool[] {
	const patch = definePatchTool(host.profile().tools.applyPatch || "function", () => Promise.reject());
	const listed = host.pi.getAllTools();
	return names.flatMap((name) => {
		const named = (tool: { name: string }) => tool.name === name;
		const tool = listed.find(named);
		return tool
			? { ...tool, constrainedSampling: [patch, ...known].find(named)?.constrainedSampling || undefined }
			: [];
	});
}

/** The tools that pi-codex has registered, active or not, and Pi's `tool_search`, which it turns on. */
export function ownToolNames({ pi }: Host): string[] {
	const listed = pi.getAllTools().filter(({ exposure }) => exposure !== "hidden");
	const ourPath = listed.find(({ name }) => name === "apply_patch")?.sourceInfo.path;
	return listed
		.filter(({ name, sourceInfo }) => name === TOOL_SEARCH || sourceInfo.path === ourPath)
		.map(({ name }) => name);
}
