/** `bun run build` writes `dist/`. The npm package builds itself with `--package`, and packs with `--pack`. */
import { join } from "node:path";
import { parseArgs } from "node:util";
import { BINARY_NAME } from "../src/helper/locate.ts";
import { buildTypes } from "./build/api.ts";
import { buildBinary } from "./build/binary.ts";
import { ROOT } from "./build/extension.ts";
import { buildPayload } from "./build/payload.ts";

const { values } = parseArgs({
	options: { package: { type: "boolean" }, pack: { type: "boolean" } },
});
const out = join(ROOT, "dist");
const payload = await buildPayload(out, values.package ? "package" : "checkout");
if (values.pack) await buildTypes(out);
else await buildBinary(join(out, BINARY_NAME), payload);
