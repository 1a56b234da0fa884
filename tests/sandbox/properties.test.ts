import { expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { createChannel } from "../../src/helper/channel.ts";
import { importBinding } from "../../src/notebook/profiles.ts";
import { explainFailure } from "../../src/sandbox/model-texts.ts";
import { realPath } from "../../src/sandbox/paths.ts";
import { buildPolicy, mayWrite } from "../../src/sandbox/policy.ts";
import { isNarrowPrefix, prefixCovers, simpleCommandWords } from "../../src/sandbox/prefix.ts";
import { seatbeltOptions } from "../../src/sandbox/seatbelt.ts";
import { requireSupportedSystem } from "../../src/sandbox/start.ts";

const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 19, numRuns });

function scratch(...folders) {
	const root = realpathSync(mkdtempSync(join(tmpdir(), "pi-codex-test-")));
	for (const folder of folders) mkdirSync(join(root, folder), { recursive: true });
	const source = { network: false, writableRoots: [], ownCode: [], mode: "workspace-write" };
	const [cwd, temp, agentDir] = ["project", "tmp", "agent"].map((name) => join(root, name));
	return {
		root,
		policy: (changes = {}) => buildPolicy({ ...source, cwd, temp, agentDir, ...changes }),
		[Symbol.dispose]: () => rmSync(root, { recursive: true }),
	};
}

test("a command that counts as simple gives bash exactly those words, and nothing more to run", async () => {
	const piece = fc.constantFrom(
		..."abé-=/.,:@  \t''\"\";&|<>()$`\\*?~#!{}[]\n\r\u00a0",
		"$(x)",
		"'a b'",
		'"a;b"',
		"''",
	);
	const lines = (await sample(fc.array(piece, { maxLength: 6 }), 6000)).map((each) => `show ${each.join("")}`);
	const simple = lines.filter((line) => simpleCommandWords(line));
	expect(simple.length).toBeGreaterThan(500);
	using folder = scratch("a");
	const script = `show() { printf '<%s>' show "$@"; echo; }\n${simple.join("\n")}\n`;
	const { stdout } = Bun.spawnSync(["bash"], { stdin: Buffer.from(script), cwd: folder.root });
	const expected = simple.map((line) => `<${simpleCommandWords(line).join("><")}>`);
	expect(stdout.toString().split("\n").slice(0, -1)).toEqual(expected);
});

test("a prefix covers whole words of one program, and none is offered for a program that runs anything", () => {
	const covered = ["git push", " git  'push' origin main\n", 'git push -o "a b"'];
	const others = ["git pushx", "git", "A=1 git push", "git push; x", "git push &", "git push $X", "bash -c 'git push'"];
	expect([...covered, ...others].filter((command) => prefixCovers(["git", "push"], command))).toEqual(covered);
	expect(prefixCovers([], "git push")).toBe(false);
	const narrow = ["npm install", "python3 -m pytest", "node build.js", "cargo"];
	const wide = ["bash -lc", "/bin/sh", "sudo apt", "env", "python3", "node -e", "npx"];
	expect([...narrow, ...wide].filter((prefix) => isNarrowPrefix(prefix.split(" ")))).toEqual(narrow);
});

test("paths are followed as the system follows them", async () => {
	using folder = scratch("a/a/a", "b/a");
	const links = { "a/up": "..", "a/b": "../b/a", "b/b": join(folder.root, "a/a"), up: "a/b/..", "b/up": "up" };
	for (const [link, target] of Object.entries(links)) symlinkSync(target, join(folder.root, link));
	const names = fc.array(fc.constantFrom("a", "b", "up", "..", "."), { maxLength: 5 });
	const paths = (await sample(names, 400)).map((each) => [folder.root, ...each].join("/"));
	const script = 'for path; do (cd -P "$path" 2>/dev/null && pwd -P) || echo; done';
	const reached = (await Bun.$`sh -c ${script} sh ${paths}`.text()).split("\n");
	expect(paths.map((path, at) => reached[at] && realPath(path))).toEqual(reached.slice(0, -1));
	expect(reached.filter(Boolean).length).toBeGreaterThan(150);
});

test("Pi's own writes spare protected paths in any letter case, and the links that lead to them", () => {
	using folder = scratch("project/config/pi", "tmp", "project-other");
	symlinkSync("config/pi", join(folder.root, "project/.pi"));
	const allowed = ["project/a", "project/.pie", "project/config/a", "tmp/a"];
	const forbidden = [
		"project/.pi",
		"project/config/pi/a",
		"project/.GIT/config",
		"project-other/a",
		"agent/a",
		"tmp/jiti/a",
	];
	const writable = (policy) => [...allowed, ...forbidden].filter((path) => mayWrite(policy, join(folder.root, path)));
	expect(writable(folder.policy())).toEqual(allowed);
	expect(writable(folder.policy({ mode: "read-only" }))).toEqual([]);
});

test("Seatbelt's profile holds no path, and has no rule without a filter that would allow every write", () => {
	const name = 'a") (allow default';
	using folder = scratch(name, "tmp");
	for (const mode of ["workspace-write", "read-only"]) {
		const policy = folder.policy({ mode, cwd: join(folder.root, name) });
		const [, profile, ...parameters] = seatbeltOptions(policy, join(folder.root, "own"), []);
		expect(profile).not.toMatch(/allow default|\(allow file-write\* ?\)|remote ip/);
		expect(profile.split("(")).toHaveLength(profile.split(")").length);
		expect(profile.match(/\(param /g)).toHaveLength(parameters.length);
		expect(parameters.some((each) => each.endsWith(`${name}/.pi`))).toBe(mode === "workspace-write");
	}
});

test("Windows is refused, with WSL as the remedy", () => {
	expect(() => requireSupportedSystem("win32")).toThrow(
		expect.objectContaining({ remedy: expect.stringContaining("WSL") }),
	);
});

test("only failures that the sandbox can have caused get its remark", () => {
	const explain = (output, code, network = false) =>
		explainFailure({ mode: "workspace-write", network }, true, output, code);
	expect(explain("npm error code EAI_AGAIN", 1)).toContain("network");
	expect(explain("fatal: unable to access: Could not resolve host: a.invalid", 0)).toContain("network");
	expect(explain("fatal: unable to access: Could not resolve host: a.invalid", 128, true)).toBeUndefined();
	expect(explain('a.ts:1: if (code === "EROFS")', 0)).toBeUndefined();
	expect(explain("1 test failed", 1)).toBeUndefined();
});

test("a profile that a kernel sends cannot name a file outside the profile's folder", () => {
	const withFile = (blob) => () => importBinding({ name: "a", entry: { kind: "value", blob }, base64: "" });
	for (const blob of ["../../settings.json", "/a-1", "a-1/../b", "manifest.json", ""]) expect(withFile(blob)).toThrow();
	expect(withFile("9f3a-5000")).not.toThrow();
});

test("whatever a helper sends, only the functions offered to it run", async () => {
	const method = fc.constantFrom("constructor", "__defineGetter__", "__proto__", "valueOf", "toString");
	const message = fc.oneof(fc.jsonValue(), fc.record({ id: fc.jsonValue(), method, args: fc.array(fc.jsonValue()) }));
	const sent = [];
	const channel = createChannel((each) => sent.push(each), { offered: () => "ran" });
	for (const each of await sample(message, 500)) channel.receive(each);
	channel.receive({ id: 1, method: "offered", args: [] });
	await Bun.sleep(0);
	expect(sent.filter(({ error }) => !error?.startsWith("There is no function"))).toEqual([{ id: 1, value: "ran" }]);
});
