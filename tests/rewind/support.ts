/** Runs with several steps, and the state of a project down to its modes. */
import { expect } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { patchOf, tree } from "../patch/tree.ts";
import { call, sandbox, say, until } from "../support/index.ts";

export const sh = (cmd, options = {}) => call("exec_command", { cmd, ...options });
export const patch = (...lines) => call("apply_patch", patchOf(...lines));

/**
 * Has the model take these steps in one run, and resolves to what the user was told. A function is something that the
 * user does while the model thinks.
 */
export async function run(box, pi, ...steps) {
	let userActions = [];
	for (const step of [...steps, say("done")]) {
		if (typeof step === "function") userActions.push(step);
		else {
			const due = userActions;
			userActions = [];
			box.backend.reply(() => {
				for (const action of due) action();
				return step;
			});
		}
	}
	return pi.command("go");
}

/** Every file, link and folder with its mode, apart from `.git`. */
export function stateOf(root) {
	const isListed = (name) => !/(^|\/)\.git(\/|$)/.test(name);
	const modes = fs
		.readdirSync(root, { recursive: true, withFileTypes: true })
		.filter((entry) => !entry.isSymbolicLink())
		.map((entry) => join(entry.parentPath, entry.name))
		.filter((path) => isListed(path) && fs.realpathSync(path) === path)
		.map((path) => [path.slice(root.length + 1), (fs.lstatSync(path).mode & 0o7777).toString(8)]);
	const content = Object.entries(tree(root)).filter(([name]) => isListed(name));
	return { content: Object.fromEntries(content), modes: Object.fromEntries(modes) };
}

/** Starts something that opens a yes-or-no dialog, answers that, and resolves to the dialog's text and the result. */
export async function answering(pi, confirmed, start) {
	const from = pi.events.length;
	const result = start();
	const { id, title, message } = await pi.event((event) => event.method === "confirm", from);
	pi.write({ type: "extension_ui_response", id, confirmed });
	return { asked: `${title}\n${message}`, told: await result };
}

export function git(cwd, ...args) {
	const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
	const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: "1" };
	const { exitCode, stdout, stderr } = Bun.spawnSync(["git", ...identity, ...args], { cwd, env });
	if (exitCode !== 0) throw new Error(`git ${args.join(" ")}: ${stderr}`);
	return stdout.toString();
}

export function commitAll(cwd) {
	git(cwd, "init", "--quiet");
	git(cwd, "add", "--all");
	git(cwd, "commit", "--quiet", "--message", "start");
}

export const COMMIT =
	"git init -q && git add -f . && git -c user.name=T -c user.email=t@example.invalid commit -qm start";

/** The contents of the copies that an undo says it has saved. */
export const savedCopies = (told) => Object.values(tree(/Copies of what was taken away are in (\S+)/.exec(told)[1]));

/**
 * A project that `script` has prepared, long enough ago for its files to count as older than a run. `startOver` gives
 * the same Pi a new session and another project.
 */
export async function project(script = "") {
	const box = await sandbox();
	const shell = async (commands) => expect(await box.run(["sh", "-ec", commands])).toMatchObject({ code: 0 });
	async function prepare(commands, start) {
		await shell(commands);
		const preparedAt = Date.now();
		const started = await start();
		await until(() => Date.now() > preparedAt + 100);
		return started;
	}
	const pi = await prepare(script, () => box.rpc());
	const startOver = (commands) => prepare(`find . -mindepth 1 -delete; ${commands}`, () => pi.send("new_session"));
	return Object.assign(box, { pi, shell, startOver, undo: () => pi.command("/codex undo run yes") });
}
