/** Reads the parameters of a `history` or `notes` call: checks them, and finds its agent, its limits and its page. */
import { UserError } from "../../common/errors.ts";
import { clamp } from "../../common/values.ts";
import { ACTIONS, FIELDS, type Namespace, type Params, withoutFillers } from "./actions.ts";
import { AGENT_PATH } from "./identity.ts";

export function isWrite(action: unknown): boolean {
	return action === "write_file" || action === "append_to_file";
}

/** Returns the fields that the action takes, or throws. Requests from other agents have not passed Pi's validation. */
export function checkParams(namespace: Namespace, given: Record<string, unknown>): Params {
	const input = withoutFillers(given);
	const name = String(input.action);
	const action = Object.hasOwn(ACTIONS[namespace], name) && ACTIONS[namespace][name];
	if (!action) throw new UserError(`${namespace} has no action ${name}.`);
	const taken = [...action.required, ...action.optional].filter((field) => input[field] !== undefined);
	for (const field of action.required)
		if (!taken.includes(field)) throw new UserError(`${namespace} ${name} needs ${field}.`);
	for (const field of taken) {
		const { type } = FIELDS[field];
		if (type === "integer" ? !Number.isInteger(input[field]) : typeof input[field] !== type)
			throw new UserError(`${field} must be of type ${type}.`);
	}
	return { action: name, ...Object.fromEntries(taken.map((field) => [field, input[field]])) };
}

/** A limit from the model: `fallback` when absent, else between 1 and `max`. */
export function limitOf(value: number | null | undefined, fallback: number, max: number): number {
	return clamp(value ?? fallback, 1, max);
}

/** Up to `size` values from the cursor on, with the cursor that continues them. */
export function page<T>(values: T[], cursor: string | null | undefined, size: number): [T[], { next_cursor?: string }] {
	const start = Number(cursor ?? 0);
	if (!Number.isInteger(start) || start < 0)
		throw new UserError("cursor must be the next_cursor of an earlier result.");
	return [values.slice(start, start + size), start + size < values.length ? { next_cursor: `${start + size}` } : {}];
}

/** The agent whose history or notes a call is about. */
export function targetAgent(namespace: Namespace, params: Params, caller: string): string {
	if (namespace === "history") {
		const name = params.agent_name || caller;
		const target = name.startsWith("/") ? name : `${caller}/${name}`;
		if (!AGENT_PATH.test(target))
			throw new UserError(`${JSON.stringify(name)} is not an agent path such as /root/worker.`);
		return target;
	}
	const path = params.path ?? params.prefix ?? params.path_prefix;
	if (!path?.startsWith("/")) return caller;
	const target = /^(\/root(?:\/[\w-]+)*?)\/notes(\/|$)/.exec(path)?.[1];
	if (!target)
		throw new UserError(`An absolute note path has the form <agent>/notes/<path>, such as ${caller}/notes/plan.md.`);
	return target;
}
