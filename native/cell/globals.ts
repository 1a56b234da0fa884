/**
 * A cell's globals. In Code Mode the source text of `installGlobals` is evaluated inside the cell's own realm, so the
 * function must use nothing from outside itself, and every object that a cell can reach is made in there.
 */

/** The way out of a cell. It is never exposed, and only primitives come back through it. */
export interface Port {
	text(text: string, notifies?: boolean): void;
	image(url: string): void;
	call(name: string, input: string | undefined, settle: (error?: string, json?: string) => void): void;
	/** Returns why the value was refused. */
	store(key: string, json: string | undefined): string | undefined;
	load(key: string): string | undefined;
	/** The tool names and `ALL_TOOLS`, as JSON. */
	names(): string;
	catalog(): string;
	callable(name: string): boolean;
	/** How the model reads the JSON of a command's result. */
	showCommand(json: string): string;
	yield(): void;
	finish(error?: string): void;
	setTimer(fire: () => void, ms: number): number;
	clearTimer(id: number): void;
}

export interface CellControls {
	/** Runs a cell's body, prints what it returns, and finishes. */
	run(body: () => unknown): void;
	/** Whether a thrown value is only `exit()` on its way out. */
	isExit(thrown: unknown): boolean;
	describe(thrown: unknown): string;
}

/** `isolated` is a realm without a runtime's timers, whose globals last for one cell. */
export function installGlobals(port: Port, isolated: boolean): CellControls {
	type Loose = Record<string, unknown> | null | undefined;
	const { parse, stringify } = JSON;
	const EXIT = Object.freeze(new Error("exit() ends the cell."));

	/**
	 * Wraps each use of `port`. On a full stack it throws an error of the helper's realm, which a cell must never get.
	 */
	function viaPort<T>(use: () => T): T {
		try {
			return use();
		} catch {
			throw new RangeError("Maximum call stack size exceeded.");
		}
	}

	function toJson(value: unknown, what: string): string | undefined {
		const json = stringify(value);
		if (json === undefined && value !== undefined) throw new TypeError(`${what} must be a JSON value.`);
		return json;
	}

	function readable(_key: string, value: unknown): unknown {
		if (value instanceof Error || value instanceof RegExp) return `${value}`;
		if (value instanceof Map || value instanceof Set) return [...value];
		return typeof value === "bigint" ? `${value}` : value;
	}

	/** As JSON. If the value holds itself, each object is shown once. */
	function toReadable(value: unknown): string {
		try {
			return `${stringify(value, readable)}`;
		} catch {
			const seen = new Set();
			return `${stringify(value, (key, part) => {
				if (seen.has(part)) return "[repeated]";
				if (typeof part === "object" && part !== null) seen.add(part);
				return readable(key, part);
			})}`;
		}
	}

	function show(value: unknown): string {
		if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
		if (value instanceof Error) {
			const cause = value instanceof AggregateError ? value.errors : value.cause;
			return cause === undefined ? `${value}` : `${value}\nCaused by: ${toReadable(cause)}`;
		}
		if (value instanceof Promise) return "[a promise: await it first]";
		const json = toReadable(value);
		return "wall_time_seconds" in value ? viaPort(() => port.showCommand(json)) : json;
	}

	function describe(thrown: unknown): string {
		try {
			const frames = thrown instanceof Error ? `${thrown.stack}`.match(/^ +at .*exec_\w+\.mjs:\d+.*$/gm) : null;
			return `${[show(thrown), ...new Set(frames)].join("\n")}`;
		} catch {
			return "The cell threw a value that cannot be shown.";
		}
	}

	function finish(thrown: unknown = EXIT): void {
		const error = thrown === EXIT ? undefined : describe(thrown);
		viaPort(() => port.finish(error));
	}
	const fail = (thrown: unknown) => finish(thrown ?? `${thrown}`);

	function text(value?: unknown): void {
		const shown = `${show(value)}`;
		viaPort(() => port.text(shown));
	}

	function image(value: unknown): void {
		const block = value as Loose;
		const given = block?.data ? `data:${block.mimeType};base64,${block.data}` : (block?.image_url ?? value);
		if (typeof given !== "string" || !/^data:image\/[\w.+-]+;base64,/.test(given)) {
			throw new TypeError("image() takes a base64 data URL, the result of tools.view_image, or an MCP image block.");
		}
		viaPort(() => port.image(given));
	}

	function audio(): void {
		text("(audio omitted: Pi cannot pass it to the model)");
	}

	const caller = (name: string) => (input?: unknown) =>
		new Promise((resolve, reject) => {
			const json = toJson(input, `The input of tools.${name}`);
			viaPort(() =>
				port.call(name, json, (error, result) =>
					error === undefined ? resolve(result && parse(result)) : reject(error),
				),
			);
		});
	const names = (): string[] => parse(viaPort(() => port.names()));
	const tools = new Proxy(Object.create(null), {
		get: (_, name) => (typeof name === "string" && viaPort(() => port.callable(name)) ? caller(name) : undefined),
		has: (_, name) => names().includes(name as string),
		ownKeys: names,
		getOwnPropertyDescriptor: (_, name) =>
			typeof name === "string" && names().includes(name)
				? { value: caller(name), enumerable: true, configurable: true }
				: undefined,
	});

	async function* as_settled(promises: Iterable<unknown>) {
		const ready: object[] = [];
		let wake = () => {};
		const all = Array.from(promises, async (promise, index) => {
			ready.push({ index, ...(await Promise.allSettled([promise]))[0] });
			wake();
		});
		for (let next = 0; next < all.length; next++) {
			if (next === ready.length) await new Promise<void>((resolve) => (wake = resolve));
			yield ready[next];
		}
	}

	const log = (...values: unknown[]) => text(values.map(show).join(" "));
	const printers = { log, info: log, warn: log, error: log, debug: log, dir: log, table: log };
	Object.assign(globalThis, {
		tools,
		text,
		image,
		audio,
		as_settled,
		console: isolated ? printers : Object.assign(console, printers),
		async stream_settled(promises: Iterable<unknown>, use: (settled: unknown) => unknown) {
			for await (const settled of as_settled(promises)) await use(settled);
		},
		notify(value: unknown) {
			const shown = `${show(value)}`;
			viaPort(() => port.text(shown, true));
		},
		generatedImage(result: Loose) {
			image(result);
			if (result?.output_hint) text(result.output_hint);
		},
		content(blocks: Loose[] | { content: Loose[] }) {
			for (const block of Array.isArray(blocks) ? blocks : blocks.content) {
				if (block?.type === "image") image(block);
				else if (block?.type === "audio") audio();
				else text(block?.type === "text" ? block.text : block);
			}
		},
		store(key: unknown, value: unknown) {
			const [name, json] = [`${key}`, toJson(value, "A stored value")] as const;
			const refusal = viaPort(() => port.store(`${name}`, json && `${json}`));
			if (refusal) throw new RangeError(refusal);
		},
		load(key: unknown) {
			const name = `${key}`;
			const json = viaPort(() => port.load(name));
			return json && parse(json);
		},
		async yield_control() {
			viaPort(() => port.yield());
		},
		exit() {
			finish();
			throw EXIT;
		},
	});

	let catalog = { json: "", list: [] };
	Object.defineProperty(globalThis, "ALL_TOOLS", {
		configurable: true,
		get() {
			const json = viaPort(() => port.catalog());
			if (json !== catalog.json) catalog = { json, list: parse(json) };
			return catalog.list;
		},
	});

	async function attempt(body: () => unknown): Promise<void> {
		try {
			await body();
		} catch (thrown) {
			fail(thrown);
		}
	}

	if (isolated) {
		Object.assign(globalThis, {
			setTimeout(callback: (...args: unknown[]) => unknown, ms = 0, ...args: unknown[]) {
				const delay = +ms;
				return viaPort(() => port.setTimer(() => void attempt(() => callback(...args)), delay));
			},
			clearTimeout(id: number) {
				if (typeof id === "number") viaPort(() => port.clearTimer(id));
			},
		});
	}

	return {
		describe,
		isExit: (thrown) => thrown === EXIT,
		run: (body) =>
			void attempt(async () => {
				const returned = await body();
				if (returned !== undefined) text(returned);
				finish();
			}),
	};
}
