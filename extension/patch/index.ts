import type { Host } from "../host/host.ts";

export type Patcher = object;

export function registerPatch(_host: Host): Patcher {
	return {};
}
