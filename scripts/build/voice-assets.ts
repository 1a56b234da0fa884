import type { BunPlugin } from "bun";

export function voiceAssets(_target: string): BunPlugin {
	return { name: "voice-assets", setup() {} };
}
