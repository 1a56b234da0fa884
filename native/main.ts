/** Entry of every helper process. The last argument names the one to run. */
import type { HelperName } from "../src/helper/start.ts";

const helpers: Record<HelperName, () => Promise<unknown>> = {
	shell: () => import("./shell/main.ts"),
	image: () => import("./image/main.ts"),
	cell: () => import("./cell/main.ts"),
	command: () => import("./cell/commands.ts"),
	notebook: () => import("./notebook/main.ts"),
	voice: () => import("./voice/main.ts"),
	sandbox: () => import("./sandbox/main.ts"),
};

await helpers[process.argv.at(-1) as HelperName]();
