/** Turns a cell into a script whose top-level names become properties of `globalThis`. */
import { join } from "node:path";
import { Script } from "node:vm";
import { errorMessage } from "../../src/common/errors.ts";
import { pointAt } from "../cell/bridge.ts";
import { liftDeclarations } from "./declarations.ts";
import { importFresh } from "./modules.ts";
import { type CellSyntax, parseCell, readSyntax } from "./syntax.ts";

export interface CompiledCell extends CellSyntax {
	/** The top-level names that it declares. */
	declared: string[];
	/** The declarations that stay inside the cell, because the kernel needs those names. */
	local: string[];
	/** Resolves to what the cell returned. Until its first await, SIGINT stops it with an error. */
	run(): Promise<unknown>;
}

/** A stack frame in a cell. Columns are of the rewritten code, so they are left out. */
const FRAME = /^( +at (?:.*? \()?).*(exec_cell_\d+\.mjs)(:\d+)(?::\d+)?/gm;
const WRAPPER_FRAME = /\n +at exec_\w+\.mjs:\d+$/gm;
const cellFile = (id: number) => `exec_cell_${id}.mjs`;

/** A script that imports relative to the working directory. */
export function compileScript(source: string, filename = "restored.js"): Script {
	return new Script(source, {
		filename: join(process.cwd(), filename),
		importModuleDynamically: (specifier, _script, attributes) => importFresh(specifier, attributes as ImportAttributes),
	});
}

/** Throws an error that points at the fault in the source. */
export function compileCell(id: number, code: string, isReserved: (name: string) => boolean): CompiledCell {
	try {
		const { js, program } = parseCell(code);
		const { names, body } = liftDeclarations(js, program);
		const local = names.filter(isReserved);
		const script = compileScript(`(async function (${local}) { ${body}\n})()`, cellFile(id));
		return {
			...readSyntax(js, program),
			declared: names.filter((name) => !isReserved(name)),
			local,
			run: () => script.runInThisContext({ breakOnSigint: true, displayErrors: false }),
		};
	} catch (error) {
		// The parsers give `loc`, and the engine `line`. Only the first parser saw the columns as they were written.
		const { loc, line = 1 } = error as { loc?: { line: number; column: number }; line?: number };
		const column = "raisedAt" in Object(error) ? 0 : loc?.column;
		throw new Error(pointAt(errorMessage(error).replace(/ \(\d+:\d+\)$/, ""), code, loc?.line ?? line, column));
	}
}

/** Names the running cell in a stack as Code Mode does, and an earlier one by its id. */
export function tidyStack(error: string, id?: number): string {
	const rename = (file: string) => (id && file === cellFile(id) ? "exec_main.mjs" : file);
	return error.replace(FRAME, (_, at, file, line) => at + rename(file) + line).replace(WRAPPER_FRAME, "");
}
