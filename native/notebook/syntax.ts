/** Parses a cell, and reads from its syntax what checkpoints need to know. */
import { type AnyNode, type Program, parse } from "acorn";
import { transform } from "sucrase";
import { isRecord } from "../../src/common/values.ts";

export interface CellSyntax {
	/** The source of each function and class, and whether it was made in a scope that a checkpoint cannot hold. */
	functions: Map<string, boolean>;
	/** The modules that it imports or requires by a literal name. */
	modules: string[];
	/** The properties of `globalThis` that it assigns. */
	published: string[];
	/**
	 * Every name in the cell, if it seems to change an object in place. A guess: it only makes a checkpoint come sooner.
	 */
	mayChange: string[];
}

const MUTATORS = /^(?:push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin|set|add|delete|clear|assign)$/;

/** Types are removed, and every line keeps its number. A syntax error has `loc`. */
export function parseCell(code: string): { js: string; program: Program } {
	const js = transform(code, { transforms: ["typescript"], disableESTransforms: true, keepUnusedImports: true }).code;
	const program = parse(js, {
		ecmaVersion: "latest",
		sourceType: "module",
		allowReturnOutsideFunction: true,
	});
	return { js, program };
}

export function childrenOf(node: AnyNode): AnyNode[] {
	const parts: unknown[] = Object.values(node).flat();
	return parts.filter((part) => isRecord(part) && typeof part.type === "string") as AnyNode[];
}

export const isFunctionOrClass = ({ type }: AnyNode) => /(?:Function|Class)(?:Declaration|Expression)$/.test(type);

const nameOf = (node: AnyNode) => (node.type === "Identifier" ? node.name : "");

/** What the node assigns to, deletes, or calls a changing method of. */
function targetOf(node: AnyNode): AnyNode | undefined {
	if (node.type === "AssignmentExpression") return node.left;
	if (node.type === "UpdateExpression" || (node.type === "UnaryExpression" && node.operator === "delete"))
		return node.argument;
	const method = node.type === "CallExpression" && node.callee.type === "MemberExpression" ? node.callee : undefined;
	return method && MUTATORS.test(nameOf(method.property)) ? method : undefined;
}

function moduleOf(node: AnyNode): AnyNode | undefined {
	if (node.type === "ImportDeclaration" || node.type === "ImportExpression") return node.source;
	return node.type === "CallExpression" && nameOf(node.callee) === "require" ? node.arguments[0] : undefined;
}

export function readSyntax(js: string, program: Program): CellSyntax {
	const facts: CellSyntax = { functions: new Map(), modules: [], published: [], mayChange: [] };
	const mentioned = new Set<string>();
	let changes = false;

	function visit(node: AnyNode, enclosed: boolean): void {
		const [target, module] = [targetOf(node), moduleOf(node)];
		if (node.type === "Identifier") mentioned.add(node.name);
		if (isFunctionOrClass(node)) facts.functions.set(js.slice(node.start, node.end), enclosed);
		if (module?.type === "Literal") facts.modules.push(String(module.value));
		if (target?.type === "MemberExpression") {
			changes = true;
			if (nameOf(target.object) === "globalThis" && !target.computed) facts.published.push(nameOf(target.property));
		}
		const encloses = enclosed || isFunctionOrClass(node) || node.type === "BlockStatement";
		for (const child of childrenOf(node)) visit(child, encloses);
	}
	visit(program, false);
	return { ...facts, mayChange: changes ? [...mentioned] : [] };
}
