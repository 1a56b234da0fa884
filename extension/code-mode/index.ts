import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";

export function registerCodeMode(_host: Host, _shells: Shells): void {}
