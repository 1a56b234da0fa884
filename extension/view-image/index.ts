import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";

export function registerViewImage(_host: Host, _transport: Transport): void {}
