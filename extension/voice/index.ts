import type { Host } from "../host/host.ts";

export function registerVoice(_host: Host): void {}
