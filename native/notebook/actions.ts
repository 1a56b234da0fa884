/** The actions of the `notebook` tool that the kernel carries out itself. */
import { readdirSync } from "node:fs";
import { ifPresent } from "../../src/common/files.ts";
import { plural } from "../../src/common/text.ts";
import { listNames, type NotebookRequest } from "../../src/notebook/protocol.ts";
import type { Bindings } from "./bindings.ts";
import { type Checkpoints, skippedIn } from "./checkpoints.ts";
import { documentationOf, isObject } from "./values.ts";

const MAX_ROWS = { plain: 40, query: 200 };

const mib = (bytes: number) => `${+(bytes / 2 ** 20).toFixed(1)} MiB`;

function matching(names: string[], query = "*"): string[] {
	const glob = new Bun.Glob(query);
	return names.filter((name) => glob.match(name));
}

/** A value's type and size. Its content is left out, because that may be large or secret. */
function shapeOf(value: unknown): string {
	if (typeof value === "string") return `string(${value.length})`;
	if (typeof value === "function" || !isObject(value)) return value === null ? "null" : typeof value;
	if (Array.isArray(value)) return `Array(${value.length})`;
	const type = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
	return value instanceof Map || value instanceof Set ? `${type}(${value.size})` : type;
}

export function createActions(bindings: Bindings, checkpoints: Checkpoints, problems: string[]) {
	const { pins } = bindings;

	function row(name: string): string {
		const hook = pins.get(name);
		const marks = [checkpoints.inProject(name) && "project", pins.has(name) && "pinned", hook && `hook ${hook}`].filter(
			Boolean,
		);
		const notes = Object.values(documentationOf(bindings.get(name))).map((note) =>
			note.replace(/\s+/g, " ").slice(0, 160),
		);
		return [
			`${name}: ${shapeOf(bindings.get(name))}${marks.length > 0 ? ` [${marks.join(", ")}]` : ""}`,
			...notes,
		].join(" - ");
	}

	function status({ query }: NotebookRequest): string {
		const names = matching(bindings.names(), query).sort((a, b) => Number(pins.has(b)) - Number(pins.has(a)));
		const shown = names.slice(0, query ? MAX_ROWS.query : MAX_ROWS.plain);
		const more = names.length > shown.length ? [`… ${names.length - shown.length} more; narrow it with query.`] : [];
		const title = `Notebook: ${plural(names.length, "binding")}${query ? ` matching ${query}` : ""}.`;
		return [title, ...shown.map(row), ...more].join("\n");
	}

	/** The request's names. Throws unless each is a binding. */
	function existingNames({ action, names = [] }: NotebookRequest): string[] {
		if (names.length === 0) throw new Error(`${action} needs names.`);
		const unknown = names.filter((name) => !bindings.has(name) && !pins.has(name));
		if (unknown.length > 0) throw new Error(`There is no binding ${listNames(unknown)}. Nothing was changed.`);
		return names;
	}

	function required(request: NotebookRequest, field: "name" | "query"): string {
		const { action, [field]: value } = request;
		if (!value) throw new Error(`${action} needs ${field}.`);
		return value;
	}

	async function release(names: string[]): Promise<string> {
		const [pinned, free] = [names.filter((name) => pins.has(name)), names.filter((name) => !pins.has(name))];
		for (const name of free) bindings.release(name);
		await checkpoints.checkpoint("full");
		Bun.gc(true);
		return `Released ${listNames(free) || "nothing"}.${pinned.length > 0 ? ` Kept, because pinned: ${listNames(pinned)}.` : ""}`;
	}

	async function pin(request: NotebookRequest): Promise<string> {
		const { hook } = request;
		const names = existingNames(request);
		if (hook === true) throw new Error('hook is "tool_result", "startup" or false.');
		if (hook && !checkpoints.options.folders.project) throw new Error("Hooks need a trusted folder.");
		const notFunctions = names.filter((name) => hook && typeof bindings.get(name) !== "function");
		if (notFunctions.length > 0)
			throw new Error(`Only a function can be a hook, and ${listNames(notFunctions)} is none.`);
		const unsaved = skippedIn(new Map([...checkpoints.capture("explicit")].filter(([name]) => names.includes(name))));
		if (unsaved.length > 0) throw new Error(`Nothing was pinned, because this cannot be saved: ${listNames(unsaved)}`);
		for (const name of names) {
			pins.set(name, hook === undefined ? pins.get(name) : hook || undefined);
			bindings.declared.delete(name);
		}
		await checkpoints.checkpoint("full");
		const scope = checkpoints.options.folders.project
			? ""
			: " for this session only, because the folder is not trusted";
		return [`Pinned${scope}:`, ...names.map(row)].join("\n");
	}

	const actions: Record<string, (request: NotebookRequest) => string | Promise<string>> = {
		status,
		pin,
		list(request) {
			const folders = ifPresent(() => readdirSync(checkpoints.options.folders.profiles)) ?? [];
			const profiles = folders.flatMap((folder) => /^(.+)\.profile$/.exec(folder)?.[1] ?? []).sort();
			return `${status(request)}\nProfiles: ${listNames(matching(profiles, request.query)) || "none"}`;
		},
		diagnostics() {
			const items = checkpoints.capture("quick");
			const size = [...items.values()].reduce((sum, item) => sum + item.size, 0);
			const { maxHeapMiB, folders } = checkpoints.options;
			return [
				`Bun ${Bun.version}, process ${process.pid}, ${mib(process.memoryUsage.rss())} of ${maxHeapMiB} MiB in use.`,
				`Checkpoint: ${mib(size)} of ${mib(checkpoints.maxBytes)} in ${folders.session}`,
				`Project state: ${folders.project ?? "off, because the folder is not trusted"}`,
				`Would be lost on restart: ${listNames(skippedIn(items)) || "nothing"}`,
				`Recent problems: ${problems.join("\n") || "none"}`,
			].join("\n");
		},
		async checkpoint() {
			const items = await checkpoints.checkpoint("explicit");
			const skipped = skippedIn(items);
			return `Saved ${plural(items.size - skipped.length, "binding")}.${skipped.length > 0 ? ` Skipped: ${listNames(skipped)}` : ""}`;
		},
		save: (request) => checkpoints.saveProfile(required(request, "name")),
		async load(request) {
			const loaded = await checkpoints.loadProfile(required(request, "name"));
			await checkpoints.checkpoint("full");
			return loaded;
		},
		async unpin(request) {
			const names = existingNames(request);
			for (const name of names) pins.delete(name);
			await checkpoints.checkpoint("full");
			return `Unpinned ${listNames(names)}.`;
		},
		release: (request) => release(existingNames(request)),
		prune: (request) => release(matching(bindings.names(), required(request, "query"))),
	};
	return async (request: NotebookRequest) => {
		const action = Object.hasOwn(actions, request.action) ? actions[request.action] : undefined;
		if (!action) throw new Error(`There is no notebook action ${request.action}.`);
		return action(request);
	};
}
