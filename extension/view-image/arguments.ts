import { isRecord } from "../../src/common/values.ts";

/** The path among a call's arguments, under any name that models give it. */
export function imagePath(args: unknown): string | undefined {
	const path = isRecord(args) ? args.path || args.file_path || args.image_path : args;
	return typeof path === "string" ? path : undefined;
}

export function prepareArguments(args: unknown): { path: string; detail?: string } {
	const path = imagePath(args);
	if (path === undefined) throw new Error("failed to parse function arguments: `path` must be the image's path");
	// A model that fills in every optional field sends an empty string for no choice.
	const detail = (isRecord(args) && args.detail) || "high";
	if (detail !== "high" && detail !== "original") {
		throw new Error(`view_image.detail must be "high" or "original", not ${JSON.stringify(detail)}`);
	}
	return detail === "high" ? { path } : { path, detail };
}
