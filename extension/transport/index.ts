import type { Host } from "../host/host.ts";

export type Transport = object;

export function registerTransport(_host: Host): Transport {
	return {};
}
