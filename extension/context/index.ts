import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";
import type { Transport } from "../transport/index.ts";

export function registerContext(_host: Host, _transport: Transport, _shells: Shells): void {}
