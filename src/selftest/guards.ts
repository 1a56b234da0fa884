/** Asks a real Pi which extensions guard or replace its tools, and proves with a guard of our own that blocking works. */
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readText } from "../common/files.ts";
import { GUARD_REPORT_CHANNEL, type GuardReport } from "../guards/report.ts";
import { type Conversation, type PiSetup, runScratchPi } from "./conversation.ts";
import { declaredTools, textOf } from "./inspect.ts";

const REPORT_FILE = "guard-report.json";
const REASON = "Blocked by the self-test's guard.";

/** An extension that knows only Pi's tools and blocks `bash` and `write`. It also saves pi-codex's report. */
const PROBE = `import { writeFileSync } from "node:fs";
export default function (pi) {
	pi.on("tool_call", ({ toolName }) =>
		toolName === "bash" || toolName === "write" ? { block: true, reason: ${JSON.stringify(REASON)} } : undefined);
	pi.on("before_agent_start", () =>
		pi.events.emit("${GUARD_REPORT_CHANNEL}", (report) => writeFileSync("${REPORT_FILE}", JSON.stringify(report))));
}`;
const PROBE_NAME = "pi-codex-self-test-guard";

async function withProbe<T>(setup: PiSetup, talk: (pi: Conversation) => Promise<T>): Promise<T> {
	const folder = mkdtempSync(join(tmpdir(), "pi-codex-guard-"));
	const remove = () => rmSync(folder, { recursive: true, force: true });
	process.once("exit", remove);
	try {
		const probe = join(folder, `${PROBE_NAME}.ts`);
		writeFileSync(probe, PROBE);
		const { extensions = [] } = setup.piSettings as { extensions?: unknown[] };
		return await runScratchPi(
			{ ...setup, piSettings: { ...setup.piSettings, extensions: [...extensions, probe] } },
			talk,
		);
	} finally {
		process.off("exit", remove);
		remove();
	}
}

/** Undefined when pi-codex did not load, or is a build that makes no report. */
export function reportGuards(setup: PiSetup): Promise<GuardReport | undefined> {
	return withProbe(setup, async ({ cwd, firstRequest }) => {
		await firstRequest();
		const report: GuardReport | undefined = JSON.parse(readText(join(cwd, REPORT_FILE)) ?? "null") ?? undefined;
		return report && { ...report, watchers: report.watchers.filter((name) => name !== PROBE_NAME) };
	});
}

/** Rejects with what got past the guard. */
export function proveBlocking(setup: PiSetup): Promise<void> {
	return withProbe(setup, async ({ cwd, firstRequest, use }) => {
		const patch = "*** Begin Patch\n*** Add File: patched\n+text\n*** End Patch";
		const freeform = declaredTools(await firstRequest()).some(
			({ name, type }) => name === "apply_patch" && type === "custom",
		);
		const attempts = [
			["exec_command", { cmd: "echo text > commanded" }, "commanded"],
			["apply_patch", freeform ? patch : { input: patch }, "patched"],
		] as const;
		for (const [tool, input, file] of attempts) {
			const said = textOf(await use(tool, input));
			if (existsSync(join(cwd, file))) throw new Error(`${tool} ran although a guard blocked it.`);
			if (!said.includes(REASON)) throw new Error(`${tool} did not reach the guard. The model got: ${said}`);
		}
	});
}
