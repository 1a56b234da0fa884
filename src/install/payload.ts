/** The extension, the public subpaths and the manual, as the binary carries them. */
import { UserError } from "../common/errors.ts";
import { lazy } from "../common/values.ts";
import type { BuildInfo } from "../helper/builds.ts";

export interface Payload {
	info: BuildInfo;
	/** The contents of each file in base64, by its path inside a build's folder. */
	files: Record<string, string>;
}

declare const EMBEDDED_PAYLOAD: string;

export const payload = lazy((): Payload => {
	if (!Bun.isStandaloneExecutable)
		throw new UserError("Only the binary carries the extension.", "Run `bun run build`.");
	return JSON.parse(EMBEDDED_PAYLOAD);
});

export function payloadFiles(): Map<string, Buffer> {
	return new Map(Object.entries(payload().files).map(([path, data]) => [path, Buffer.from(data, "base64")]));
}
