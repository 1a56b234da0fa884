/** The extension, the public API, the manual and the uninstall script, as the binary carries them. */
import { gunzipSync } from "node:zlib";
import { UserError } from "../common/errors.ts";
import { lazy } from "../common/values.ts";
import type { BuildInfo } from "../helper/builds.ts";

export interface Payload {
	info: BuildInfo;
	/** The contents of each file, gzipped and in base64, by its path inside a build's folder. */
	files: Record<string, string>;
}

/** The bundle of `cli/setup/without-binary.ts`. */
export const UNINSTALL_SCRIPT = "uninstall.mjs";

declare const EMBEDDED_PAYLOAD: string;

export const payload = lazy((): Payload => {
	if (!Bun.isStandaloneExecutable)
		throw new UserError("Only the binary carries the extension.", "Run `bun run build`.");
	return JSON.parse(EMBEDDED_PAYLOAD);
});

export const payloadFiles = lazy((): ReadonlyMap<string, Buffer> => {
	const unpack = (data: string) => gunzipSync(Buffer.from(data, "base64"));
	return new Map(Object.entries(payload().files).map(([path, data]) => [path, unpack(data)]));
});
