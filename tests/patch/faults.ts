/**
 * A Pi extension that makes the disk fail, or Pi die, when a file named in `PATCH_FAULT` (`how:name`) is written. With
 * `trace`, it lists on stderr each flush and each opening of that file for writing.
 */
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

export default function () {
	const [how, name] = process.env.PATCH_FAULT.split(":");
	const { openSync, writeSync, writeFileSync } = fs;
	const isTarget = (path) => String(path).endsWith(`/${name}`);
	const paths = new Map();
	let target;
	let armed = true;
	fs.openSync = (path, flags, ...rest) => {
		const fd = openSync(path, flags, ...rest);
		paths.set(fd, path);
		if (armed && flags & fs.constants.O_RDWR && isTarget(path)) target = fd;
		if (how === "trace" && fd === target && isTarget(path)) writeSync(2, `write ${path}\n`);
		return fd;
	};
	for (const flush of how === "trace" ? ["fsyncSync", "fdatasyncSync"] : []) {
		const original = fs[flush];
		fs[flush] = (fd) => {
			original(fd);
			writeSync(2, `flush ${paths.get(fd)}\n`);
		};
	}
	fs.writeFileSync = (path, ...rest) => {
		if (how === "crash" && isTarget(path)) process.kill(process.pid, "SIGKILL");
		return writeFileSync(path, ...rest);
	};
	fs.writeSync = (fd, bytes, offset, length, position) => {
		if (fd !== target || !armed || !(length >= 1_000)) return writeSync(fd, bytes, offset, length, position);
		armed = false;
		writeSync(fd, bytes, offset, length >> 1, position);
		if (how === "crash") process.kill(process.pid, "SIGKILL");
		throw Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC" });
	};
	syncBuiltinESMExports();
}
