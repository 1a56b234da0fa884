/** What a web search did, for the row that people see. */
import { isRecord } from "../common/values.ts";
import type { Item } from "../transport/types.ts";

export interface SearchActivity {
	/** What was searched for or opened. */
	queries: string[];
	sources: { url: string; title?: string }[];
}

const MAX_SOURCES = 50;

const records = (value: unknown) => (Array.isArray(value) ? value.filter(isRecord) : []);
const texts = (values: unknown[]) => [...new Set(values.filter((value) => typeof value === "string").filter(Boolean))];

function toSources(found: Record<string, unknown>[]): SearchActivity["sources"] {
	const titles = new Map<string, string | undefined>();
	for (const { url, title } of found)
		if (typeof url === "string") titles.set(url, titles.get(url) ?? texts([title])[0]);
	return [...titles].slice(0, MAX_SOURCES).map(([url, title]) => ({ url, title }));
}

/** From a response's output. Cited sources come first. */
export function hostedActivity(output: Item[]): SearchActivity | undefined {
	const calls = output.filter((item) => item.type === "web_search_call");
	if (calls.length === 0) return undefined;
	const actions = records(calls.map((call) => call.action));
	const cited = output.flatMap((item) => records(item.content)).flatMap((part) => records(part.annotations));
	return {
		queries: texts(actions.flatMap((action) => [action.query, action.queries, action.pattern ?? action.url].flat())),
		sources: toSources([
			...cited,
			...calls.flatMap((call) => records(call.results)),
			...actions.flatMap((action) => records(action.sources)),
		]),
	};
}

/** From a standalone call's commands and, once there, its text, where a result reads `<title> (<url>)`. */
export function standaloneActivity(commands: object, output = ""): SearchActivity {
	const asked = Object.values(commands).flatMap(records);
	const found = [...output.matchAll(/(?:^(.{1,200}) \()?(https?:\/\/[^\s<>")\]]+)/gm)];
	return {
		queries: texts(asked.map((command) => command.q ?? command.pattern ?? command.ref_id)),
		sources: toSources(found.map(([, title, url]) => ({ url, title }))),
	};
}
