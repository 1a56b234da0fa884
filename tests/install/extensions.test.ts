import { expect, test } from "bun:test";
import { DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { listExtensions } from "../../src/install/extensions.ts";
import { sandbox } from "../support/index.ts";

const GIT_SOURCES = [
	"git:github.com/owner/repo@v1",
	"https://github.com/owner/repo.git",
	"git:git@github.com:owner/repo",
	"ssh://git@example.test:2222/group/sub/repo@main",
];
const PATTERNS = [
	"!*.ts",
	"!**/b/**",
	"!a.ts",
	"-extensions/a.ts",
	"+extensions/a.ts",
	"+extensions/b/index.ts",
	"-./listed/c.js",
];
const FILTERS = [undefined, [], ["one.ts"], ["!one.ts"], ["-one.ts", "-two.ts"], ["!*.ts", "+two.ts"]];

test("we find the extensions that Pi's own resolver finds", async () => {
	const files = (dir) => ({
		[`${dir}/package.json`]: { version: "1.0.0", pi: { extensions: ["one.ts", "./two.ts"] } },
		[`${dir}/one.ts`]: "",
		[`${dir}/two.ts`]: "",
	});
	const folders = [
		"npm/node_modules/@scope/name",
		"git/github.com/owner/repo",
		"git/example.test/group/sub/repo",
		"local",
	];
	await using box = await sandbox({
		agentFiles: Object.assign(
			{ "extensions/a.ts": "", "extensions/b/index.ts": "", "extensions/.hidden.ts": "", "listed/c.js": "" },
			...folders.map(files),
		),
	});
	const { agentDir, cwd } = box;
	const settings = fc.record({
		source: fc.constantFrom("npm:@scope/name@1.0.0", "./local", ...GIT_SOURCES),
		filter: fc.constantFrom(...FILTERS),
		patterns: fc.subarray(PATTERNS),
	});
	await fc.assert(
		fc.asyncProperty(settings, async ({ source, filter, patterns }) => {
			box.writeAgent({
				"settings.json": { packages: [{ source, extensions: filter }], extensions: ["listed", ...patterns] },
			});
			const pi = new DefaultPackageManager({ cwd, agentDir, settingsManager: SettingsManager.create(cwd, agentDir) });
			const theirs = (await pi.resolve(async () => "error")).extensions.filter(
				({ enabled, path }) => enabled && path.startsWith(agentDir),
			);
			expect(
				listExtensions({ agentDir })
					.flatMap(({ entries }) => entries)
					.sort(),
			).toEqual(theirs.map(({ path }) => path).sort());
		}),
		{ seed: 7, numRuns: 120 },
	);
});
