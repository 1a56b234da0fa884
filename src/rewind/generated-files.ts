/** Builds and tests rewrite and delete these all the time, and can make them again. */
import { relative, sep } from "node:path";

const FOLDERS =
	/^(node_modules|dist|build|target|coverage|\.?venv|__pycache__|\.(next|nuxt|turbo|gradle|tox|\w*cache))$/;
const FILES = /\.(log|pid|pyc|o|class|tsbuildinfo)$|^\.(coverage|DS_Store)$/;

/** Only names from the project on count, as the project itself may lie in a folder such as `build`. */
export function isGenerated(path: string, project: string): boolean {
	return relative(project, path)
		.split(sep)
		.some((name) => FOLDERS.test(name) || FILES.test(name));
}
