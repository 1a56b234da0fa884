/** Ends a kernel together with the programs that its cells started. */

/**
 * Kills the kernel's session, which includes children that made a process group of their own, and every descendant,
 * which includes children that were started `detached`. Only Linux lists these; elsewhere its process group is killed.
 * The kernel goes last, so it may call this itself. Its watchdog runs this function's source text in another thread,
 * so the function must use nothing from outside itself.
 */
export function killKernelProcesses(kernelPid: number): void {
	const { readdirSync, readFileSync } = process.getBuiltinModule("node:fs");
	const kill = (target: number) => {
		try {
			process.kill(target, "SIGKILL");
		} catch {
			// It has ended already.
		}
	};
	const describe = (pid: number) => {
		try {
			const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
			// The program's name comes first, in brackets, and may hold spaces.
			const [, parent = 0, , session = 0] = stat
				.slice(stat.lastIndexOf(")") + 2)
				.split(" ")
				.map(Number);
			return [{ pid, parent, session }];
		} catch {
			return [];
		}
	};

	if (process.platform === "win32") {
		const { spawnSync } = process.getBuiltinModule("node:child_process");
		const taskkill = `${process.env.SystemRoot ?? "C:\\Windows"}\\System32\\taskkill.exe`;
		spawnSync(taskkill, ["/F", "/T", "/PID", String(kernelPid)], { stdio: "ignore", timeout: 2000, windowsHide: true });
	}
	const running =
		process.platform === "linux" ? readdirSync("/proc").map(Number).filter(Boolean).flatMap(describe) : [];
	// A set's loop also visits what is added during it.
	const family = new Set([kernelPid]);
	for (const member of family) {
		for (const { pid, parent, session } of running) if (parent === member || session === member) family.add(pid);
	}
	for (const pid of family) if (pid !== kernelPid) kill(pid);
	kill(-kernelPid);
	kill(kernelPid);
}
