import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";

export type Shells = object;

export function registerShell(_host: Host, _patcher: Patcher): Shells {
	return {};
}
