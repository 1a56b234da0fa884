import { join } from "node:path";
import { ROOT } from "./build.ts";

export const fixtureExtension = (name) => join(ROOT, "tests/fixtures/extensions", `${name}.ts`);

/** For the sandbox's `extensions`: ours, then these from `tests/fixtures/extensions`. */
export const beside =
	(...names) =>
	(ours) => [ours, ...names.map(fixtureExtension)];
