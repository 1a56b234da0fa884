/** Directory trees as data, and the patch engine on one without Pi. */
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { applyPatch } from "../../src/patch/apply.ts";
import { Journal } from "../../src/patch/journal.ts";
import { commitUndo, previewUndo } from "../../src/patch/undo.ts";

export const patchOf = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
export const update = (path, ...lines) => patchOf(`*** Update File: ${path}`, ...lines);

export const toBytes = (content) => (content.base64 ? Buffer.from(content.base64, "base64") : Buffer.from(content));

/** Makes `dir` hold exactly this. */
export function plant(dir, { files = {}, modes = {}, symlinks = {}, hardLinks = {} }) {
	for (const name of fs.readdirSync(dir)) fs.rmSync(join(dir, name), { recursive: true });
	const at = (name) => {
		fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
		return join(dir, name);
	};
	for (const [name, content] of Object.entries(files)) fs.writeFileSync(at(name), toBytes(content));
	for (const [name, mode] of Object.entries(modes)) fs.chmodSync(at(name), mode);
	for (const [name, target] of Object.entries(symlinks)) fs.symlinkSync(target, at(name));
	for (const [name, target] of Object.entries(hardLinks)) fs.linkSync(at(target), at(name));
}

/** Files as text with a character per byte, links as `-> target`, and empty directories as `name/`. */
export function tree(root, dir = root) {
	const found = fs.readdirSync(dir, { withFileTypes: true }).map((entry) => {
		const path = join(dir, entry.name);
		const name = relative(root, path);
		if (entry.isSymbolicLink()) return { [name]: `-> ${fs.readlinkSync(path)}` };
		if (!entry.isDirectory()) return { [name]: entry.isFile() ? fs.readFileSync(path, "latin1") : "special" };
		return fs.readdirSync(path).length > 0 ? tree(root, path) : { [`${name}/`]: "" };
	});
	return Object.assign({}, ...found);
}

export const modeOf = (...path) => (fs.statSync(join(...path)).mode & 0o777).toString(8);

export function scratch(layout = {}, parent = undefined) {
	const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "pi-codex-patch-")));
	const [cwd, agentDir] = [fs.mkdtempSync(join(parent ?? root, "project")), join(root, "agent")];
	plant(cwd, layout);
	const journal = new Journal(agentDir, join(agentDir, "pi-codex"));
	const recoveries = [];
	const workspace = { journal, queue: (_path, work) => work(), reportRecovery: (report) => recoveries.push(report) };
	const stepsOf = (ids) => ids.flatMap((id) => journal.done.readSteps(id));
	return {
		cwd,
		agentDir,
		journal,
		workspace,
		recoveries,
		apply: (patch, options) => applyPatch(patch, cwd, workspace, options),
		previewUndo: (...ids) => previewUndo(stepsOf(ids), cwd),
		undo: (...ids) => commitUndo(stepsOf(ids), cwd, workspace),
		tree: () => tree(cwd),
		write: (name, content) => fs.writeFileSync(join(cwd, name), content),
		[Symbol.dispose]: () => fs.rmSync(root, { recursive: true, force: true }),
	};
}
