/** `bun run release [target…]` cross-builds the binaries into `release/`, with checksums and notices. */
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { bunPackage } from "../src/helper/bun.js";
import { buildBinary } from "./build/binary.ts";
import { ROOT } from "./build/extension.ts";
import { signatureFault } from "./build/mach-o-signature.ts";
import { notices } from "./build/notices.ts";
import { buildPayload } from "./build/payload.ts";

const TARGETS = ["x64", "arm64"].flatMap((cpu) => [
	`linux-${cpu}`,
	`linux-${cpu}-musl`,
	`darwin-${cpu}`,
	`win32-${cpu}`,
]);

const targets = process.argv.length > 2 ? process.argv.slice(2) : TARGETS;
const unknown = targets.find((target) => !TARGETS.includes(target));
if (unknown) {
	console.error(`There is no target ${unknown}.\nChoose from: ${TARGETS.join(", ")}.`);
	process.exit(2);
}

const out = join(ROOT, "release");
rmSync(out, { recursive: true, force: true });
mkdirSync(out);
const payload = await buildPayload(join(ROOT, ".build", "release"), "checkout");

for (const name of targets) {
	const [os, cpu, libc = "glibc"] = name.split("-");
	// The target's Bun and audio addons are optional dependencies, so the lockfile pins and verifies them.
	const platform = [`--os=${os}`, `--cpu=${cpu}`, `--libc=${libc}`];
	await Bun.$`${process.execPath} install --frozen-lockfile --production --ignore-scripts ${platform}`
		.cwd(ROOT)
		.quiet();
	const exe = os === "win32" ? ".exe" : "";
	const file = `pi-codex-${name.replace("win32", "windows")}${exe}`;
	const runtime = join(ROOT, "node_modules", bunPackage(name), "bin", `bun${exe}`);
	await buildBinary(join(out, file), payload, { name, runtime });
	const fault = os === "darwin" && signatureFault(readFileSync(join(out, file)));
	if (fault) {
		console.error(`macOS would refuse ${file}. ${fault}`);
		process.exit(1);
	}
	console.error(`Built ${file}`);
}

copyFileSync(join(ROOT, "LICENSE"), join(out, "LICENSE"));
await Bun.write(join(out, "THIRD-PARTY-NOTICES.txt"), notices());
let sums = "";
for (const file of readdirSync(out).sort()) {
	sums += `${Bun.CryptoHasher.hash("sha256", await Bun.file(join(out, file)).bytes(), "hex")}  ${file}\n`;
}
await Bun.write(join(out, "SHA256SUMS"), sums);
process.stdout.write(sums);
