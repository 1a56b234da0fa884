/** Asks the user, once, about whatever in a project's files would widen rights or spending. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../../src/common/text.ts";
import { type ProjectRequest, recordAnswer } from "../../src/config/consent.ts";
import { withheldNotice } from "../../src/config/project.ts";
import type { HostInternals } from "../host/create.ts";

const listed = (requests: ProjectRequest[]) =>
	requests.map(({ description }) => `- ${oneLine(description)}`).join("\n");

export async function askAboutProject(
	host: HostInternals,
	requests: ProjectRequest[],
	ctx: ExtensionContext,
): Promise<void> {
	if (!ctx.hasUI) return host.warnOnce(withheldNotice(requests));
	const { cwd } = ctx;
	const answer = await host.ask({
		title: "Let this folder's files change pi-codex?",
		body: `${cwd} asks for:\n${listed(requests)}`,
		// A stray Enter must not say yes.
		choices: [
			{ id: "no", label: "No, keep my own settings" },
			{ id: "yes", label: "Yes, I trust these files" },
		],
	});
	if (answer) await answerFor(host, cwd, requests, answer.choice === "yes");
}

/** `/codex allow`. It also takes back an earlier no. */
export async function allowProject(host: HostInternals, ctx: ExtensionContext): Promise<void> {
	const { withheld } = host.store.read(ctx);
	if (!ctx.isProjectTrusted())
		return host.tell("Pi does not trust this folder, so its files are not read. Run /trust.");
	if (withheld.length === 0) return host.tell("Nothing in this folder's files waits for your consent.");
	if (ctx.hasUI) return askAboutProject(host, withheld, ctx);
	await answerFor(host, ctx.cwd, withheld, true);
	host.tell(`Allowed for this folder:\n${listed(withheld)}`);
}

async function answerFor(
	host: HostInternals,
	cwd: string,
	requests: ProjectRequest[],
	allowed: boolean,
): Promise<void> {
	await recordAnswer(
		host.agentDir,
		cwd,
		requests.map(({ id }) => id),
		allowed,
	);
	const ctx = host.context();
	if (ctx) host.store.reload(ctx);
}
