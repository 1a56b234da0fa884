/** Puts into the binary what voice would otherwise read from beside its source: two addons and the phone page. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { BunPlugin } from "bun";
import { pageFiles } from "../../native/voice/page-files.ts";

const packageDir = (name: string) => dirname(Bun.resolveSync(name, import.meta.dir));

/** An expression that loads an addon. Without one it throws when voice is used, and the build goes on. */
function addon(path: string, missing: string): string {
	if (existsSync(path)) return `require(${JSON.stringify(path)})`;
	return `(() => { throw new Error(${JSON.stringify(missing)}); })()`;
}

/** `target` is such as `linux-x64`, `linux-arm64-musl` or `darwin-arm64`. */
export function voiceAssets(target: string): BunPlugin {
	const triple = target.replace(/^linux-\w+$/, "$&-gnu").replace(/^win32-\w+$/, "$&-msvc");
	const audio = join(packageDir("node-web-audio-api"), `node-web-audio-api.${triple}.node`);
	const echo = join(`${packageDir("@livekit/rtc-ffi-bindings")}-${triple}`, `rtc-node.${triple}.node`);

	return {
		name: "voice-assets",
		async setup(build) {
			const replace = (filter: RegExp, contents: string) =>
				build.onLoad({ filter }, () => ({ contents, loader: "js" }));
			replace(
				/node-web-audio-api[\\/]load-native\.js$/,
				`export default ${addon(audio, `the ${target} build has no audio library.`)};`,
			);
			replace(
				/rtc-ffi-bindings[\\/]native\.js$/,
				`module.exports = ${addon(echo, `The ${target} build has no echo canceller.`)};`,
			);
			replace(
				/voice[\\/]page-files\.ts$/,
				`export const pageFiles = async () => (${JSON.stringify(await pageFiles())});`,
			);
		},
	};
}
