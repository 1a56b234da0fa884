/**
 * `pi-codex doctor --live`: tries each thing that pi-codex asks of OpenAI's service, with the user's own login.
 *
 * The CLI starts the user's Pi (`launch.ts`). Inside it, the extension builds a `LiveRoute` and runs the checks in this
 * file, then writes the report (`protocol.ts`). The requests go outside the agent loop, so no tool can run.
 */
import { explainError } from "../common/errors.ts";
import { Failure } from "../transport/failure.ts";
import { describeExtra, type Extra } from "../transport/ladder.ts";
import { safeCode } from "../transport/log.ts";
import type { LiveCheck } from "./protocol.ts";

/** One tiny request. By default it is a new conversation in the standard layout, without tools. */
export interface Trial {
	tools?: string[];
	lite?: boolean;
	/** Follows the previous trial's reply with another prompt. */
	continues?: boolean;
	/** Asks for a native compaction of the previous trial. */
	compacts?: boolean;
}

export interface TrialResult {
	socket: boolean;
	delta: boolean;
	/** What the server has refused so far, and the requests now go without. */
	refused: Extra[];
	/** The tools that were left out of the accepted request, because it was refused with them. */
	leftOut: string[];
	checkpoints: number;
	answeredByOtherModel: boolean;
}

/** A model's route, with the real transport behind it. Each function rejects when the server finally refuses. */
export interface LiveRoute {
	tools: string[];
	/** What the profile and the settings use on this route. The rest is not tried. */
	uses: Record<"socket" | "delta" | "prewarm" | "lite" | "compaction" | "usage", boolean>;
	prewarm(): Promise<void>;
	send(trial: Trial): Promise<TrialResult>;
	readUsage(): Promise<void>;
}

/** Each check's result when the server takes it, and what happens instead when it does not. */
const OUTCOMES = {
	socket: ["The WebSocket works", "The WebSocket does not work, so requests go over SSE"],
	prewarm: ["The first request continues a prewarm", "Prewarm does not work, so the first request goes in full"],
	delta: ["A request can send only what is new", "Deltas do not work, so every request goes in full"],
	compaction: ["Native compaction (V2) works", "Native compaction (V2) does not work, so Pi writes a summary"],
	lite: ["Responses Lite works", "Responses Lite does not work, so the standard layout is used"],
	usage: ["The usage endpoint answers", "The usage endpoint does not answer, so limits come only with replies"],
} as const;

export function failedCheck(id: string, status: LiveCheck["status"], what: string, error: unknown): LiveCheck {
	const facts = error instanceof Failure ? [error.kind, safeCode(error.code), error.status].filter(Boolean) : [];
	return { id, status, detail: facts.length > 0 ? `${what} (${facts.join(", ")})` : what, said: explainError(error) };
}

async function checkTools(route: LiveRoute, tools: string[]): Promise<LiveCheck[]> {
	try {
		const { leftOut } = await route.send({ tools });
		return tools.map((name) =>
			leftOut.includes(name)
				? { id: `tool-${name}`, status: "warn", detail: `${name} is refused, so it is left out` }
				: { id: `tool-${name}`, status: "ok", detail: `${name} can be declared` },
		);
	} catch (error) {
		// Only a refusal can be narrowed down to a tool. Each single tool that is accepted costs a request.
		if (tools.length > 1 && error instanceof Failure && error.kind === "request") {
			const checks: LiveCheck[] = [];
			for (const name of tools) checks.push(...(await checkTools(route, [name])));
			const together = failedCheck("tools", "fail", "The tools are refused when declared together", error);
			return checks.some(({ status }) => status === "fail") ? checks : [...checks, together];
		}
		return tools.map((name) => failedCheck(`tool-${name}`, "fail", `${name} could not be declared`, error));
	}
}

export async function runLiveChecks(route: LiveRoute): Promise<LiveCheck[]> {
	const checks: LiveCheck[] = [];
	async function check(id: keyof typeof OUTCOMES, works: () => Promise<boolean> | boolean): Promise<void> {
		if (!route.uses[id]) return;
		const [good, fallback] = OUTCOMES[id];
		try {
			checks.push((await works()) ? { id, status: "ok", detail: good } : { id, status: "warn", detail: fallback });
		} catch (error) {
			checks.push(failedCheck(id, "warn", fallback, error));
		}
	}

	const prewarming = route.uses.prewarm ? route.prewarm() : Promise.resolve();
	await prewarming.catch(() => {});
	const turn = await route
		.send({})
		.catch((error) => void checks.push(failedCheck("turn", "fail", "A plain turn failed", error)));
	if (turn) {
		checks.push(describeTurn(turn));
		await check("socket", () => turn.socket);
		await check("prewarm", () => prewarming.then(() => turn.delta));
		await check("delta", async () => (await route.send({ continues: true })).delta);
		await check("compaction", async () => (await route.send({ compacts: true })).checkpoints === 1);
		const toolChecks = await checkTools(route, route.tools);
		checks.push(...toolChecks);
		const tools = route.tools.filter((name) =>
			toolChecks.some(({ id, status }) => id === `tool-${name}` && status === "ok"),
		);
		await check("lite", async () => !(await route.send({ lite: true, tools })).refused.includes("lite"));
	}
	await check("usage", () => route.readUsage().then(() => true));
	return checks;
}

function describeTurn({ refused, answeredByOtherModel }: TrialResult): LiveCheck {
	// The socket and deltas have checks of their own.
	const without = refused.filter((extra) => extra !== "socket" && extra !== "delta").map(describeExtra);
	const notes = [
		without.length > 0 && `only without ${without.join(", ")}`,
		answeredByOtherModel && "another model answered",
	].filter(Boolean);
	return notes.length > 0
		? { id: "turn", status: "warn", detail: `A plain turn works, but ${notes.join(", and ")}` }
		: { id: "turn", status: "ok", detail: "A plain turn works" };
}
