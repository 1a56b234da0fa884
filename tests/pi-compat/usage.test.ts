/** What `run-hold.ts`, `keep-queue.ts` and `model-flag.ts` assume, checked with a probe in Pi alone. */
import { expect, test } from "bun:test";
import { join } from "node:path";
import { ROOT } from "../support/build.ts";
import { piRelease, sandbox } from "../support/index.ts";

const from = (name) => JSON.stringify(join(ROOT, "extension", "pi-compat", name));
const PROBE = `import { heldRunSignal } from ${from("run-hold.ts")};
import { stopRunKeepingQueue } from ${from("keep-queue.ts")};
import { startedWithModelFlag } from ${from("model-flag.ts")};
export default (pi) => {
	let holdAt;
	pi.registerCommand("hold", { handler: async (name) => void (holdAt = name) });
	pi.registerCommand("stop", { handler: async (_, ctx) => void stopRunKeepingQueue(ctx) });
	pi.registerCommand("flag", { handler: async (_, ctx) => ctx.ui.notify(String(startedWithModelFlag())) });
	pi.registerCommand("idle", { handler: async (_, ctx) => {
		try { heldRunSignal(ctx); } catch (error) { ctx.ui.notify(error.message); }
	} });
	for (const name of ["agent_end", "turn_start"]) pi.on(name, async (_, ctx) => {
		if (name !== holdAt) return;
		const signal = heldRunSignal(ctx);
		ctx.ui.notify("holding");
		await new Promise((resolve) => signal.addEventListener("abort", resolve));
	});
};`;

test.each([["current"], ["0.99.1"]])("%s Pi lets a handler hold a run until it is stopped", async (release) => {
	const piCli = release === "current" ? undefined : await piRelease(release);
	await using box = await sandbox({
		piCli,
		piSettings: { transport: "sse" },
		files: { "probe.ts": PROBE },
		extensions: () => ["probe.ts"],
	});
	const pi = await box.rpc();
	for (const name of ["turn_start", "agent_end"]) {
		await pi.prompt(`/hold ${name}`);
		const start = pi.events.length;
		await pi.send("prompt", { message: "work" });
		await pi.event((event) => event.message === "holding", start);
		expect((await pi.send("get_state")).isStreaming).toBe(true);
		if (name === "agent_end") await pi.send("follow_up", { message: "later" });
		await (name === "agent_end" ? pi.send("prompt", { message: "/stop" }) : pi.send("abort"));
		await pi.event("agent_settled", start);
		expect(box.backend.requests).toHaveLength(name === "turn_start" ? 0 : 1);
	}
	expect((await pi.send("get_state")).pendingMessageCount).toBe(1);
	expect(await pi.command("/idle")).toContain("cannot wait");
	expect(await pi.command("/flag")).toBe("true");
});
