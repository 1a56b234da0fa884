import {
	existsSync,
	mkdirSync,
	readdirSync,
	readFileSync,
	readlinkSync,
	realpathSync,
	statSync,
	symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { outermost } from "../../src/sandbox/paths.ts";
import { available, ROOT, RUNTIME_PATHS, sandbox } from "../support/index.ts";

export { MODES, patch, sessionOf } from "../guards/support.ts";

const starts = () => Bun.spawnSync(["bwrap", "--unshare-user", "--ro-bind", "/", "/", "true"]).success;
export const HAS_SANDBOX = available(
	"bubblewrap with user namespaces",
	process.platform === "linux" && Bun.which("bwrap") && Bun.which("nsenter") && starts(),
);

const IS_ROOT = process.getuid?.() === 0;
/** No account has this id. */
const THROWAWAY_ID = 54_321;
/** Only root can test as both. */
export const USERS = IS_ROOT ? ["root", "an ordinary user"] : ["an ordinary user"];

export const ESCALATED = { sandbox_permissions: "require_escalated", justification: "It is needed." };
export const GIT_IDENTITY = "[user]\nname = Test\nemail = test@example.invalid\n[safe]\ndirectory = *\n";

/** The start of a command line that runs the rest under the throwaway id, even if the checkout is in root's home. */
function asThrowawayUser() {
	const programs = Object.values(RUNTIME_PATHS).filter(Boolean);
	const needed = outermost([ROOT, realpathSync(join(ROOT, "node_modules")), ...programs.map((path) => dirname(path))]);
	const ancestors = (path) => (path === "/" ? [] : [path, ...ancestors(dirname(path))]);
	const closed = outermost(needed.flatMap(ancestors).filter((path) => (statSync(path).mode & 0o005) !== 0o005));
	const reopen = (path) =>
		needed.includes(path)
			? readdirSync(path).map((name) => join(path, name))
			: needed.filter((each) => each.startsWith(`${path}/`));
	const show = (path) => ["--dir", dirname(path), "--ro-bind-try", path, path];
	const mounts = closed.flatMap((path) => ["--tmpfs", path, ...reopen(path).flatMap(show)]);
	const ids = [`--reuid=${THROWAWAY_ID}`, `--regid=${THROWAWAY_ID}`, "--clear-groups", "--pdeathsig=KILL"];
	return ["bwrap", "--dev-bind", "/", "/", ...mounts, "--cap-add", "ALL", "--", "setpriv", ...ids, "--inh-caps=-all"];
}

/** A scratch machine with the sandbox on, and a folder `outside` that its user could write without it. */
export async function confinedBox({ user = USERS[0], mode = "normal", policy = {}, ...options } = {}) {
	const settings = { executionMode: mode, sandbox: { mode: "workspace-write", ...policy }, ...options.settings };
	const box = await sandbox({ ...options, settings, hasOwnJitiCache: true });
	const prefix = IS_ROOT && user !== "root" ? asThrowawayUser() : [];
	const piArgv = box.piArgv.bind(box);
	box.write({ "outside/kept.txt": "kept\n", "home/.gitconfig": GIT_IDENTITY }, box.root);
	// Under npx, the `bun` on PATH is a link in root's home, where the throwaway user cannot look.
	mkdirSync(join(box.root, "programs"));
	symlinkSync(process.execPath, join(box.root, "programs", "bun"));
	box.env.PATH = `${join(box.root, "programs")}:${box.env.PATH}`;
	/** Gives the user the files that the test has written. */
	const handOver = () =>
		prefix.length > 0 && Bun.spawnSync(["chown", "-Rh", `${THROWAWAY_ID}:${THROWAWAY_ID}`, box.root]);
	return Object.assign(box, {
		outside: join(box.root, "outside"),
		uid: prefix.length > 0 ? THROWAWAY_ID : process.getuid(),
		piArgv(args) {
			handOver();
			return [...prefix, ...piArgv(args)];
		},
		/** Runs a script as the user would in a terminal of their own. */
		async sh(script) {
			handOver();
			const { stdout, stderr, code } = await box.run([...prefix, "sh", "-ec", script]);
			if (code !== 0) throw new Error(`${script}: ${stderr}`);
			return stdout;
		},
		has: (path) => existsSync(join(path.startsWith("/") ? "" : box.cwd, path)),
	});
}

/** The model's tools in one Pi, called directly or from a cell as `mode` has it. Each resolves to the result's text. */
export function modelOf(pi, mode = "normal") {
	// The cell waits longer than any command in it, so that a slow machine does not make it yield first.
	const script = (tool, input) =>
		`// @exec: {"yield_time_ms": 60000}\n{ const r = await tools.${tool}(${JSON.stringify(input)}); text(r?.output === undefined ? r : JSON.stringify({ ...r, output: undefined }) + "\\n" + r.output) }`;
	const tool = (name, input) => (mode === "normal" ? pi.tool(name, input) : pi.tool("exec", script(name, input)));
	return {
		tool,
		run: (cmd, rest = {}) => tool("exec_command", { cmd, yield_time_ms: 30_000, ...rest }),
		type: (session_id, chars) => tool("write_stdin", { session_id, chars, yield_time_ms: 30_000 }),
	};
}

/** Answers Pi's dialogs. `answers` holds the start of each option to pick, or the text to type; without one it cancels. */
export function userOf(pi) {
	const user = { answers: [], asked: [] };
	const push = pi.events.push.bind(pi.events);
	pi.events.push = (event) => {
		if (event.type === "extension_ui_request" && ["select", "input"].includes(event.method)) {
			if (event.method === "select") user.asked.push(event);
			const answer = user.answers.shift();
			const value = event.method === "select" ? event.options.find((option) => option.startsWith(answer)) : answer;
			pi.write({ type: "extension_ui_response", id: event.id, value, cancelled: value === undefined });
		}
		return push(event);
	};
	return user;
}

/** The command lines of the live processes that a box's Pi has started, found by the home folder that they inherit. */
export function processesOf(box) {
	return readdirSync("/proc").flatMap((pid) => {
		try {
			readlinkSync(`/proc/${pid}/exe`);
			const isOurs = readFileSync(`/proc/${pid}/environ`, "latin1").split("\0").includes(`HOME=${box.home}`);
			return isOurs
				? { pid: Number(pid), command: readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ") }
				: [];
		} catch {
			return [];
		}
	});
}

/** A script that prints `wrote <path>` for each path that it can append to, making its folder first. */
export const tryWrites = (paths) =>
	`for p in ${paths.join(" ")}; do { mkdir -p "$(dirname "$p")" && echo '#x' >> "$p"; } 2>/dev/null && echo "wrote $p"; done; true`;
export const written = (output) => [...output.matchAll(/^wrote (.+?)\r?$/gm)].map(([, path]) => path);
