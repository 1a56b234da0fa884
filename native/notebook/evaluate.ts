/** Turns a cell into a script whose top-level names become properties of `globalThis`. */
import { join } from "node:path";
import { constants, Script } from "node:vm";
import { pointAt } from "../cell/bridge.ts";

export interface Compiled {
	/** What it declares, and the declarations that stay inside the cell because the kernel needs those names. */
	declared: string[];
	local: string[];
	/** As JavaScript. */
	source: string;
	/** Resolves to what the cell returned. Until its first await, SIGINT stops it with an error. */
	run(): Promise<unknown>;
	/** The line of `source` that an error came from. */
	blame(error: unknown): string | undefined;
}

const transpiler = new Bun.Transpiler({
	loader: "ts",
	target: "node",
	replMode: true,
	trimUnusedImports: false,
	deadCodeElimination: false,
});
const DECLARATIONS = /^(?:var .*;\n)*/;
let scripts = 0;

/** A script that imports relative to the working directory. */
export function compileScript(source: string, filename = "notebook-restored.js"): Script {
	const importModuleDynamically = constants.USE_MAIN_CONTEXT_DEFAULT_LOADER;
	return new Script(source, { filename: join(process.cwd(), filename), importModuleDynamically });
}

/** Bun refuses a top-level `return` beside a top-level await. Failing all else, such a cell becomes a function. */
function transpile(code: string): { js: string; returnsLast: boolean; keepsNothing: boolean } {
	const lastReturn = /^return\b(?![\s\S]*^return\b)|(?<=;\s*)return\b(?=[^\n{}]*(?:\{[^\n]*\}\)*)?;?\s*$)/m;
	const attempts = [code, code.replace(lastReturn, "void 0,"), `await (async () => {${code}\n})()`];
	let first: unknown;
	for (const [index, attempt] of attempts.entries()) {
		try {
			return { js: transpiler.transformSync(attempt), returnsLast: index > 0, keepsNothing: index === 2 };
		} catch (error) {
			first ??= error instanceof AggregateError ? error.errors[0] : error;
			if (!(first as Error).message.includes("Top-level return")) break;
		}
	}
	const { message, position } = first as BuildMessage;
	throw pointAt(message, code, position?.line ?? 1, position?.column);
}

/** Throws a string that points at a syntax error. */
export function compileCell(
	code: string,
	isReserved: (name: string) => boolean,
	note: (text: string) => void,
): Compiled {
	const { js, returnsLast, keepsNothing } = transpile(code);
	if (keepsNothing) note("This cell's declarations were not kept, because it has a top-level return beside an await.");
	const header = DECLARATIONS.exec(js)?.[0] ?? "";
	const names = header.split(/[\s,;]+/).filter((name) => name && name !== "var");
	// The transpiler makes up a name for each module that is imported from.
	const local = names.filter((name) => isReserved(name) || (name.startsWith("import_") && !code.includes(name)));
	const source = js.slice(header.length).trim() || "undefined";
	const filename = `notebook-cell-${++scripts}.js`;
	const body = `(function (${local}) { return ${source}\n}).call(globalThis[Symbol.for("pi-codex.scope")])`;
	const script = compileScript(body, filename);
	// The transpiler publishes function declarations through `this`.
	const scope = new Proxy(globalThis, {
		set: (all, name: string, value) => local.includes(name) || Reflect.set(all, name, value),
	});

	return {
		declared: names.filter((name) => !local.includes(name)),
		local: local.filter(isReserved),
		source,
		run() {
			Reflect.set(globalThis, Symbol.for("pi-codex.scope"), scope);
			return Promise.resolve(script.runInThisContext({ breakOnSigint: true, displayErrors: false })).then((result) => {
				// The last expression comes in a box without a prototype, and is not printed.
				const boxed = typeof result === "object" && result && !Object.getPrototypeOf(result) && "value" in result;
				return boxed ? (returnsLast ? result.value : undefined) : result;
			});
		},
		blame(error) {
			const line = error instanceof Error && error.stack?.split(`${filename}:`)[1];
			return line
				? source
						.split("\n")
						[Number.parseInt(line, 10) - 1]?.replace(/^ *(value: )?/, "")
						.slice(0, 200)
				: undefined;
		},
	};
}
