/** The last question before a reset credit is spent. */
import type { Host } from "../host/host.ts";

/** No is preselected, since a spent credit cannot be had back. Pi's own `confirm` would preselect Yes. */
export async function confirmSpending(host: Host, question: string, signal?: AbortSignal): Promise<boolean> {
	const choices = [
		{ id: "no", label: "No, keep the credit" },
		{ id: "yes", label: "Yes, spend it" },
	];
	return (await host.ask({ title: "Reset credit", body: question, choices }, signal))?.choice === "yes";
}
