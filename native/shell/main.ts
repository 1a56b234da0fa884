/** The `shell` helper: the engine, with the terminals and pipes that only Bun can make. */
import { serve } from "../../src/helper/serve.ts";
import type { ShellHelper } from "../../src/shell/connect.ts";
import { createEngine, type EngineEvents } from "../../src/shell/engine.ts";
import { spawnNative } from "./spawn.ts";

const engine = createEngine(spawnNative, process.env.PI_CODEX_SHELL_TEMP ?? "", {
	finished: (...args) => pi.notify("finished", ...args),
	applyPatch: (...args): Promise<string> => pi.call("applyPatch", ...args),
});
const pi = serve<ShellHelper, EngineEvents>({ ...engine, ready() {} });
process.on("exit", engine.close);
