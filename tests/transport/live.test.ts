/** `pi-codex doctor --live`, with the loopback backend in the service's place. */
import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { badRequest } from "../../src/selftest/refusals.ts";
import { installed } from "../install/machine.ts";
import { call, say, toolNames } from "../support/index.ts";

test("it asks first, reports what works and what falls back, and its JSON is safe to publish", async () => {
	await using box = await installed({
		piSettings: { defaultProvider: "openai-codex", defaultModel: "gpt-6-sol" },
		settings: { executionMode: "code", openai: { fast: true } },
		agentFiles: {
			"AGENTS.md": "private instructions",
			"codex-conversion-custom-tools/private_tool.toml": 'usage = "u"\ncommand = "true"',
		},
	});
	const { backend } = box;
	const answer = ({ input }) =>
		input.at(-1).type === "compaction_trigger" ? { type: "compaction", encrypted_content: "sealed" } : say("ok");
	backend.fallback = (request) =>
		toolNames(request).length > 0 ? call("exec_command", { cmd: `touch ${box.cwd}/ran` }) : answer(request);
	backend.routes.set("GET /backend-api/wham/usage", () => Response.json({ plan_type: "pro" }));
	async function live(...flags) {
		const result = await box.cli(["doctor", "--live", "--yes", ...flags]);
		const report = flags.includes("--json") ? JSON.parse(result.stdout) : undefined;
		const notOk = report?.checks.flatMap(({ id, status }) => (status === "ok" ? [] : `${id} ${status}`));
		return { ...result, report, notOk };
	}

	const unasked = await box.cli(["doctor", "--live"]);
	expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/five small requests.*--yes/s) });
	expect([...backend.requests, ...backend.prewarms]).toEqual([]);

	const healthy = await live("--json");
	expect([healthy.code, healthy.notOk, healthy.report.requests, backend.requests.length]).toEqual([0, [], 5, 5]);
	expect(healthy.report.checks.map(({ id }) => id)).toContainValues([
		"turn",
		"socket",
		"prewarm",
		"delta",
		"compaction",
		"lite",
		"usage",
		"tool-exec_command",
		"tool-apply_patch",
		"tool-exec",
		"tool-tool_search",
	]);
	const sent = JSON.stringify(backend.requests.map(({ input }) => input));
	// The spending that it announces, at four characters a token.
	expect(sent.length / 4).toBeLessThan(6000);
	expect(sent + healthy.stdout).not.toMatch(/private.(instructions|tool)/);
	expect([backend.requests.some(({ body }) => body.service_tier), readdirSync(box.cwd)]).toEqual([false, []]);

	for (const name of ["delta", "lite", "compaction_trigger", "tool_search"]) backend.lacks.add(name);
	backend.routes.clear();
	const limited = await live("--json");
	expect([limited.code, limited.notOk]).toEqual([
		0,
		["prewarm", "delta", "compaction", "tool-tool_search", "lite", "usage"].map((id) => `${id} warn`),
	]);

	backend.lacks.clear();
	const secret = `${loopbackAuth().access} loopback-account ${box.root}`;
	backend.fallback = (request) =>
		toolNames(request).includes("view_image") ? badRequest(secret, { code: secret }) : answer(request);
	const broken = await live("--json");
	expect([broken.code, broken.notOk]).toEqual([1, ["tool-view_image fail", "usage warn"]]);
	for (const part of [...secret.split(" "), "Reply with"]) expect(broken.stdout).not.toContain(part);

	backend.challenges = true;
	expect(await live()).toMatchObject({
		code: 1,
		stdout: expect.stringMatching(/✗ turn +A plain turn failed.*\n +→ Cloudflare/),
	});
	box.writeAgent({ "auth.json": {} });
	expect(await live()).toMatchObject({ code: 1, stdout: expect.stringContaining("/login") });
});
