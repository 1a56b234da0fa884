/** The rules on which part may import which, and on reaching into Pi. docs/architecture.md gives the reasons. */
import { posix } from "node:path";

export interface SourceFile {
	/** From the repository's root, with forward slashes. */
	path: string;
	text: string;
}

/** A folder of `src` imports only itself and the layers before its own. `api` is the public surface, and is free. */
const LAYERS = [
	["common"],
	["config", "helper"],
	["profiles"],
	["prompt", "patch", "image", "transport", "sandbox"],
	["shell", "rewind", "context", "usage", "voice", "hosted"],
	["code-mode", "guards"],
	["notebook"],
	["selftest"],
	["live-check"],
	["install"],
];
const PROGRAMS = ["extension", "cli", "native"];
/** The folders of `extension/` that every feature may use. */
const SHARED = ["host", "pi-compat"];

/** Signs of going past Pi's documented API, which only `extension/pi-compat/` may do. */
const REACHING_IN: [RegExp, string][] = [
	[/\b(AgentSession|ExtensionRunner|InteractiveMode)\b/, "names one of Pi's internal classes"],
	[/\bas (unknown as )?SessionManager\b/, "writes through the read-only session manager"],
	[/\.prototype\.\w+ = /, "patches a prototype"],
	[/\bObject\.definePropert(y|ies)\(/, "redefines a property"],
	[/\.onPayload\b/, "reads the onPayload that Pi passes to a provider"],
	[/\.getRegistered\w*Provider\w*\(/, "reads what extensions have registered for a provider"],
	[/\bprocess\.argv\b/, "reads Pi's command line"],
	[/["']@(earendil-works|mariozechner)\/[\w-]+\/(dist|src)\//, "imports a file inside Pi's package"],
];

interface Import {
	from: string;
	to: string;
	typesOnly: boolean;
}

const IMPORT =
	/^(?:import|export) (?<type>type )?(?:[^";]* from )?"(?<static>\.[^"]*)"|\bimport\("(?<dynamic>\.[^"]*)"\)/gm;

function importsOf({ path, text }: SourceFile): Import[] {
	return [...text.matchAll(IMPORT)].map(({ groups = {} }) => ({
		from: path,
		to: posix.join(posix.dirname(path), groups.static ?? groups.dynamic ?? ""),
		typesOnly: groups.type !== undefined,
	}));
}

/** The folder under `root` that holds this file, if there is one. */
function folderIn(root: string, path: string): string | undefined {
	const [top, folder, ...rest] = path.split("/");
	return top === root && rest.length > 0 ? folder : undefined;
}

function importFault({ from, to, typesOnly }: Import): string | undefined {
	const [fromTop = "", toTop = ""] = [from, to].map((path) => path.split("/")[0]);
	if (PROGRAMS.includes(toTop) && toTop !== fromTop) return `only ${toTop}/ may import its own files`;

	const [domain, otherDomain] = [folderIn("src", from), folderIn("src", to)];
	if (domain && otherDomain && domain !== otherDomain && ![domain, otherDomain].includes("api")) {
		const [own = -1, other = -1] = [domain, otherDomain].map((name) =>
			LAYERS.findIndex((layer) => layer.includes(name)),
		);
		if (own < 0 || other < 0) return "give each folder of src a layer in scripts/lint/boundaries.ts";
		if (other >= own) return `src/${domain} may import only the layers before its own`;
	}

	const [feature, otherFeature] = [folderIn("extension", from), folderIn("extension", to)];
	if (!feature || !otherFeature || feature === otherFeature || SHARED.includes(otherFeature)) return undefined;
	const isService = typesOnly && to === `extension/${otherFeature}/index.ts`;
	return isService
		? undefined
		: "a feature may import only the types in another's index.ts; core.ts passes the service";
}

/** Circles among features, types included. Biome finds those among files. */
function featureCircles(imports: Import[]): string[] {
	const edges = imports.flatMap(({ from, to }) => {
		const pair = [folderIn("extension", from), folderIn("extension", to)];
		return pair[0] !== pair[1] && pair.every((name) => name && !SHARED.includes(name)) ? [pair as string[]] : [];
	});
	const circles = new Set<string>();
	function walk(trail: string[]): void {
		for (const next of new Set(edges.flatMap(([from, to]) => (from === trail.at(-1) && to) || []))) {
			// Each circle is reported once, from its first name in the alphabet.
			if (next === trail[0]) circles.add([...trail, next].join(" -> "));
			else if (!trail.includes(next) && next > (trail[0] ?? "")) walk([...trail, next]);
		}
	}
	for (const [from = ""] of edges) walk([from]);
	return [...circles].map((circle) => `extension/: these features form a circle: ${circle}`);
}

function reachesIntoPi({ path, text }: SourceFile): string[] {
	if (!path.startsWith("extension/") || path.startsWith("extension/pi-compat/")) return [];
	const code = text.replace(/\/\*.*?\*\/|^\s*\/\/[^\n]*/gms, "");
	return REACHING_IN.flatMap(([sign, what]) =>
		sign.test(code) ? `${path}: ${what}, outside extension/pi-compat/` : [],
	);
}

/** One line for each breach. */
export function findBreaches(files: SourceFile[]): string[] {
	const imports = files.flatMap(importsOf);
	const wrongImports = imports.flatMap((each) => {
		const fault = importFault(each);
		return fault ? `${each.from} imports ${each.to}: ${fault}` : [];
	});
	return [...wrongImports, ...featureCircles(imports), ...files.flatMap(reachesIntoPi)];
}
