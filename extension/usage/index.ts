import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";

export function registerUsage(_host: Host, _transport: Transport): void {}
