/** Rewrites a cell's top-level declarations as assignments, so that they outlive it. No line changes its number. */
import type { AnyNode, ImportDeclaration, Program, VariableDeclaration } from "acorn";
import { childrenOf, isFunctionOrClass } from "./syntax.ts";

/** The names that a pattern binds. */
function namesIn(node: AnyNode): string[] {
	if (node.type === "Identifier") return [node.name];
	if (node.type === "Property") return namesIn(node.value);
	return node.type === "AssignmentPattern" ? namesIn(node.left) : childrenOf(node).flatMap(namesIn);
}

/** `body` is for an async function in sloppy mode, where assigning to an unknown name makes it a global. */
export function liftDeclarations(js: string, program: Program): { names: string[]; body: string } {
	const names = new Set<string>();
	const edits: { start: number; end: number; text: string }[] = [];
	/** The calls that hoist functions and imports. Each stays on its line, wrapped in a function that is called first. */
	const first = { functions: "", imports: "" };

	const sourceOf = ({ start, end }: AnyNode) => js.slice(start, end);
	const replace = (start: number, end: number, text: string) =>
		edits.push({ start, end, text: text + js.slice(start, end).replace(/[^\n]/g, "") });
	function wrap({ start, end }: AnyNode, before: string, after: string): void {
		replace(start, start, before);
		replace(end, end, after);
	}

	function liftVariables(node: VariableDeclaration, parent: AnyNode): void {
		const isLoopVariable = "left" in parent && parent.left === node;
		const isLoopStart = "init" in parent && parent.init === node;
		// The comma keeps a leading pattern from being read as a block.
		replace(node.start, node.start + node.kind.length, isLoopVariable ? "" : "0,");
		for (const { id, init, end } of node.declarations) {
			for (const name of namesIn(id)) names.add(name);
			if (!init && node.kind !== "var") replace(end, end, " = undefined");
		}
		if (!isLoopVariable && !isLoopStart && js[node.end - 1] !== ";") replace(node.end, node.end, ";");
	}

	function liftImport(node: ImportDeclaration): void {
		const attributes = node.attributes.length > 0 ? `, { with: { ${node.attributes.map(sourceOf)} } }` : "";
		const assignments = node.specifiers.map((part) => {
			names.add(part.local.name);
			if (part.type === "ImportNamespaceSpecifier") return `${part.local.name} = $module;`;
			const exported = part.type === "ImportSpecifier" ? sourceOf(part.imported) : "default";
			return `({ ${exported}: ${part.local.name} } = $module);`;
		});
		const load = `const $module = await import(${sourceOf(node.source)}${attributes});`;
		replace(node.start, node.end, `async function $first${node.start}() { ${load} ${assignments.join(" ")} }`);
		first.imports += `await $first${node.start}();`;
	}

	/** A `var` belongs to the top level from inside any block. */
	function liftNested(node: AnyNode, parent: AnyNode): void {
		if (node.type === "VariableDeclaration" && node.kind === "var") liftVariables(node, parent);
		else if (!isFunctionOrClass(node)) for (const child of childrenOf(node)) liftNested(child, node);
	}

	function lift(node: AnyNode): void {
		if (node.type === "ImportDeclaration") liftImport(node);
		else if (node.type === "VariableDeclaration" && !node.kind.endsWith("using")) liftVariables(node, program);
		else if (node.type === "FunctionDeclaration" && node.id) {
			names.add(node.id.name);
			wrap(node, `function $first${node.start}() { ${node.id.name} = `, " }");
			first.functions += `$first${node.start}();`;
		} else if (node.type === "ClassDeclaration" && node.id) {
			names.add(node.id.name);
			wrap(node, `${node.id.name} = `, ";");
		} else if (node.type.startsWith("Export")) {
			const exported = ("declaration" in node && node.declaration) || undefined;
			const named = exported?.type === "VariableDeclaration" || (exported && "id" in exported && exported.id);
			replace(node.start, exported?.start ?? node.end, ";");
			if (exported && named) lift(exported);
			else if (exported) wrap(exported, "0,", ";");
		} else liftNested(node, program);
	}

	for (const statement of program.body) lift(statement);
	let body = first.functions + first.imports;
	let done = 0;
	for (const { start, end, text } of edits) {
		body += js.slice(done, start) + text;
		done = end;
	}
	return { names: [...names], body: body + js.slice(done) };
}
