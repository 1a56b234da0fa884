import { ALL_CHECKS, type Check, type CheckRequest, isHealthy, runChecks } from "../../src/install/doctor.ts";
import { currentPlace } from "../../src/install/pi-settings.ts";
import { isInteractive, printJson } from "../ui/terminal.ts";
import { plainCheck, summary } from "./text.ts";

/** Runs checks and shows each as it ends. Sets the exit code. */
export async function report(request: CheckRequest, { json }: { json?: boolean }): Promise<Check[]> {
	// Exiting runs the self-test's clean-up, which dying of the signal would not.
	for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit(1));
	const checks =
		isInteractive() && !json
			? await (await import("./screen.tsx")).showLive(request)
			: await runChecks({ ...request, onCheck: json ? undefined : (check) => console.log(plainCheck(check)) });
	if (json) printJson({ ok: isHealthy(checks), checks });
	if (!isHealthy(checks)) process.exitCode = 1;
	return checks;
}

export async function doctor({ fix, json }: { fix?: boolean; json?: boolean }): Promise<void> {
	const checks = await report({ place: currentPlace(), names: ALL_CHECKS, fix }, { json });
	if (!json) console.log(`\n${summary(checks)}`);
}
