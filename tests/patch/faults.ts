/** A Pi extension that makes the disk fail, or Pi die, when a file named in `PATCH_FAULT` (`how:name`) is rewritten. */
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

export default function () {
	const [how, name] = process.env.PATCH_FAULT.split(":");
	const { openSync, writeSync } = fs;
	let target;
	let armed = true;
	fs.openSync = (path, flags, ...rest) => {
		const fd = openSync(path, flags, ...rest);
		if (armed && flags & fs.constants.O_RDWR && String(path).endsWith(`/${name}`)) target = fd;
		return fd;
	};
	fs.writeSync = (fd, bytes, offset, length, position) => {
		if (fd !== target || !armed || length < 1_000) return writeSync(fd, bytes, offset, length, position);
		armed = false;
		writeSync(fd, bytes, offset, length >> 1, position);
		if (how === "crash") process.kill(process.pid, "SIGKILL");
		throw Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC" });
	};
	syncBuiltinESMExports();
}
