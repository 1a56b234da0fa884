import { join } from "node:path";
import { BINARY_NAME } from "../src/helper/locate.ts";
import { buildBinary } from "./build/binary.ts";
import { buildExtension, ROOT } from "./build/extension.ts";

const dist = join(ROOT, "dist");
await buildExtension(dist);
await buildBinary(join(dist, BINARY_NAME));
