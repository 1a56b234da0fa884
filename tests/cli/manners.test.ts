import { afterAll, beforeAll, expect, test } from "bun:test";
import { dirname } from "node:path";
import { version } from "../../package.json";
import { available, binary, KEYS, sandbox } from "../support/index.ts";

let box;
beforeAll(async () => {
	box = await sandbox({ env: { PATH: `${dirname(await binary())}:${process.env.PATH}` } });
});
afterAll(() => box[Symbol.asyncDispose]());

test("alone in a pipe it prints help, and --version prints the version", async () => {
	expect(await box.cli([])).toEqual({ code: 0, stdout: expect.stringContaining("Usage: pi-codex"), stderr: "" });
	expect((await box.cli(["--version"])).stdout).toBe(`${version}\n`);
});

test("every command has help with examples", async () => {
	const seen = [];
	async function visit(path) {
		const { stdout, code } = await box.cli([...path, "--help"]);
		expect({ path, code, stdout }).toEqual({
			path,
			code: 0,
			stdout: expect.stringMatching(/^Examples:\n {2}# .*\n.*pi-codex/m),
		});
		seen.push(path.join(" "));
		const names = stdout.match(/^Commands:\n(.+\n)*/m)?.[0].match(/(?<=^ {2})[a-z-]+/gm) ?? [];
		for (const name of names) if (name !== "help") await visit([...path, name]);
	}
	await visit([]);
	expect(seen).toEqual(
		expect.arrayContaining(["setup", "doctor", "helpers install", "config migrate", "usage", "logs"]),
	);
});

test.each([
	[["doctr"], "doctor?"],
	[["doctor", "--jsn"], "--json?"],
	[["completion", "csh"], "bash, zsh, fish"],
	[["config", "get"], "key"],
])("%p exits with 2 and mentions %s", async (args, hint) => {
	expect(await box.cli(args)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(hint) });
});

test("a system error is a cause and a remedy, with no stack", async () => {
	box.write({ "a-file": "" });
	const { code, stderr } = await box.cli(["config", "set", "openai.fast", "true"], {
		env: { PI_CODING_AGENT_DIR: "a-file/agent" },
	});
	expect(code).toBe(1);
	expect(stderr.trimEnd().split("\n")).toEqual([expect.stringContaining("a-file"), expect.any(String)]);
});

test("the working directory's bunfig.toml and .env are not read", async () => {
	box.write({
		"bunfig.toml": 'preload = ["./preload.js"]',
		"preload.js": 'console.log("preloaded")',
		".env": "PI_CODEX_FAST=1",
	});
	expect((await box.cli(["config", "get", "openai.fast"])).stdout).toBe("false\n");
});

const SHELLS = {
	bash: [["bash", "--norc"], 'eval "$(pi-codex completion bash)"'],
	zsh: [["zsh", "-f"], 'autoload -U compinit; compinit -u; eval "$(pi-codex completion zsh)"'],
};

for (const [name, [argv, load]] of Object.entries(SHELLS)) {
	test.skipIf(!available(name))(`${name} completes commands, keys, values and options`, async () => {
		const screen = box.screen(argv, { cols: 160 });
		screen.type(`${load}; echo loaded $((1 + 1))${KEYS.enter}`);
		await screen.shows("loaded 2");
		screen.type(["pi-codex conf", "se", "openai.verb", "h", "--pro", ""].join(KEYS.tab));
		await screen.shows("pi-codex config set openai.verbosity high --project");
	});
}

test.skipIf(!available("fish"))("fish completes with descriptions", async () => {
	const complete = async (line) =>
		(await box.run(["fish", "-N", "-c", `pi-codex completion fish | source; complete -C '${line}'`])).stdout;
	expect(await complete("pi-codex config get openai.verb")).toBe("openai.verbosity\tVerbosity\n");
	expect(await complete("pi-codex setup --preset ")).toBe("default\nrecommended\n");
});
