/** Entry of the binary. It loads only the part that the arguments ask for. */
import { VERSION } from "../src/common/version.ts";

const first = process.argv[2];
if (first === "--version") console.log(VERSION);
else if (first === "--build-id") console.log((await import("../src/install/payload.ts")).payload().info.id);
else if (first === "--helper") await import("../native/main.ts");
else if (first === "--scan-sessions") await import("../cli/usage/worker.ts");
else await import("../cli/main.ts");
