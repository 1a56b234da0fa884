/** How web search and image generation are declared to Pi. */
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { type TProperties, Type } from "typebox";
import { type HostedName, SEARCH_TOOL } from "../../src/hosted/declare.ts";

/** An optional list of one kind of search command. */
const commands = (fields: TProperties) => Type.Optional(Type.Array(Type.Object(fields)));

function searchParameters(contentTypes: string[]) {
	const query = {
		q: Type.String(),
		recency: Type.Optional(Type.Number({ description: "Days" })),
		domains: Type.Optional(Type.Array(Type.String())),
	};
	const ref_id = Type.String();
	return Type.Object({
		...(contentTypes.includes("text") && { search_query: commands(query) }),
		...(contentTypes.includes("image") && { image_query: commands(query) }),
		open: commands({ ref_id, lineno: Type.Optional(Type.Number()) }),
		click: commands({ ref_id, id: Type.Number() }),
		find: commands({ ref_id, pattern: Type.String() }),
		screenshot: commands({ ref_id, pageno: Type.Number() }),
		response_length: Type.Optional(Type.String({ enum: ["short", "medium", "long"] })),
	});
}

export interface ImageParameters {
	prompt: string;
	referenced_image_paths?: string[];
	background?: string;
}

/** A hosted tool's parameters never reach the model: the transport puts the provider's own tool in its place. */
export function describeTool(
	name: HostedName,
	hosted: boolean,
	contentTypes: string[],
): Pick<ToolDefinition, "description" | "parameters" | "outputSchema" | "annotations"> {
	const summary =
		name === SEARCH_TOOL
			? "Search the web and read pages on the internet."
			: "Generate, draw or edit an image or picture.";
	const annotations = { readOnlyHint: name === SEARCH_TOOL, destructiveHint: false, openWorldHint: true };
	if (hosted)
		return {
			description: `${summary} Calling this turns on the built-in tool.`,
			parameters: Type.Object({}),
			annotations,
		};
	if (name === SEARCH_TOOL) {
		const description = `${summary} ref_id is a URL or an id from an earlier result. Cite sources by URL.`;
		return { description, parameters: searchParameters(contentTypes), annotations };
	}
	return {
		description: `${summary} The result is saved as a PNG file.`,
		parameters: Type.Object({
			prompt: Type.String(),
			referenced_image_paths: Type.Optional(
				Type.Array(Type.String(), { description: "Local images to edit or follow", maxItems: 16 }),
			),
			background: Type.Optional(Type.String({ enum: ["auto", "opaque", "transparent"] })),
		}),
		outputSchema: Type.Object({ path: Type.String(), image_url: Type.String(), output_hint: Type.String() }),
		annotations,
	};
}
