/** The last step of `bun run setup`: the new binary's own setup, on the PATH that the user's shell has. */
import { delimiter, join } from "node:path";
import { ancestors } from "../src/common/paths.ts";
import { BINARY_NAME } from "../src/helper/locate.ts";
import { ROOT } from "./build/extension.ts";

// `bun run` adds the checkout's own Pi to PATH, and a fake `node` if there is none. The user's shell has neither.
const local = ancestors(ROOT).map((dir) => join(dir, "node_modules", ".bin"));
const addedByBun = (dir: string) => local.includes(dir) || /\bbun-node-[^\\/]*$/.test(dir);
const PATH = (process.env.PATH ?? "")
	.split(delimiter)
	.filter((dir) => !addedByBun(dir))
	.join(delimiter);

const setup = Bun.spawn([join(ROOT, "dist", BINARY_NAME), "setup", ...process.argv.slice(2)], {
	env: { ...process.env, PATH },
	stdio: ["inherit", "inherit", "inherit"],
});
process.exitCode = await setup.exited;
