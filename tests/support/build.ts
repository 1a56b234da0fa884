/** What the tests run. `bun run test` builds first and tests `dist/`; plain `bun test` builds only what it needs. */
import { join } from "node:path";
import { buildExtension, ROOT } from "../../scripts/build/extension.ts";
import { lazy } from "../../src/common/values.ts";
import { BINARY_NAME } from "../../src/helper/locate.ts";

export { ROOT };

const prebuilt = process.env.PI_CODEX_TEST_DIST === "1";

/** The built extension's folder. Outside `dist/`, its helpers run from source. */
export const extensionDir = lazy(async () =>
	prebuilt ? join(ROOT, "dist", "extension") : buildExtension(join(ROOT, ".build")),
);

/** The compiled binary. */
export const binary = lazy(async () => {
	if (!prebuilt) await Bun.$`${process.execPath} scripts/build.ts`.cwd(ROOT).quiet();
	return join(ROOT, "dist", BINARY_NAME);
});
