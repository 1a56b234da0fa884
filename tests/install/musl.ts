/** A machine like a bare Alpine, made of mounts: musl, BusyBox and Bun's musl build. It has no glibc, bash or Node. */
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bunPackage } from "../../src/helper/bun.js";
import { available, PI_CLI, ROOT, release, sandbox } from "../support/index.ts";

const LOADER = "/lib/ld-musl-x86_64.so.1";
const NEEDED = ["bwrap", "busybox", "musl-gcc", "g++"];

const mayMount = () => Bun.spawnSync(["bwrap", "--ro-bind", "/", "/", "--proc", "/proc", "true"]).success;

export const hasMusl =
	process.arch === "x64" && NEEDED.every((name) => available(name)) && available("a mount namespace", mayMount());

/** The three names in GCC's archives that only glibc has. They serve exceptions and the clean-up of threads. */
const GLIBC_ONLY = `
char __libc_single_threaded;
int _dl_find_object() { return -1; }
int __cxa_thread_atexit_impl() { return 0; }`;

/** Debian has no libstdc++ for musl, so what Bun needs of it is linked from GCC's static one. */
async function linkLibstdcxx(bun, outfile) {
	const undefinedNames = await Bun.$`nm --dynamic --undefined-only ${bun}`.text();
	const names = undefinedNames.match(/(?<=U )(_Z|__once|__cxa_(?!atexit))\w+/g);
	await Bun.write(`${outfile}.map`, `{ global: ${names.join("; ")}; local: *; };`);
	const archive = async (name) => (await Bun.$`g++ -print-file-name=${name}`.text()).trim();
	const flags = [...names.map((name) => `--undefined=${name}`), "--gc-sections", `--version-script=${outfile}.map`];
	const archives = [await archive("libstdc++.a"), await archive("libgcc_eh.a")];
	await Bun.$`musl-gcc -shared -fPIC -o ${outfile} -Wl,${flags.join()} -x c - -x none ${archives} < ${Buffer.from(GLIBC_ONLY)}`;
}

/** A sandbox whose Pi runs on that machine, as does `inside(argv)`. The checkout is read-only there, but for `dist/`. */
export async function muslMachine(options = {}) {
	const box = await sandbox({ extensions: () => [], ...options });
	const [bin, lib, dist] = ["bin", "lib", "dist"].map((name) => join(box.root, name));
	for (const dir of [bin, lib, dist, join(ROOT, "dist")]) mkdirSync(dir, { recursive: true });
	const bun = join(await release(bunPackage("linux-x64-musl"), Bun.version), "bin", "bun");
	await linkLibstdcxx(bun, join(lib, "libstdc++.so.6"));
	for (const name of (await Bun.$`busybox --list`.text()).trim().split("\n"))
		symlinkSync("/opt/busybox", join(bin, name));
	symlinkSync("/opt/bun", join(bin, "bun"));
	writeFileSync(join(bin, "pi"), `#!/bin/sh\nexec bun '${PI_CLI}' "$@"\n`, { mode: 0o755 });
	box.env.PATH = "/bin";

	const mounts = [
		["--dev", "/dev"],
		["--proc", "/proc"],
		["--tmpfs", "/tmp"],
		["--ro-bind", LOADER, LOADER],
		["--ro-bind", Bun.which("busybox"), "/opt/busybox"],
		["--ro-bind", bun, "/opt/bun"],
		["--ro-bind", bin, "/bin"],
		["--ro-bind", bin, "/usr/bin"],
		["--ro-bind", lib, "/usr/lib"],
		["--ro-bind", ROOT, ROOT],
		["--bind", dist, join(ROOT, "dist")],
		["--bind", box.root, box.root],
	];
	const inside = (argv) => [Bun.which("bwrap"), "--die-with-parent", ...mounts.flat(), "--", ...argv];
	const outside = box.piArgv.bind(box);
	const piArgv = (args) => inside(["pi", ...outside(args).slice(2)]);
	return Object.assign(box, { inside, piArgv, binary: join(dist, "pi-codex") });
}
