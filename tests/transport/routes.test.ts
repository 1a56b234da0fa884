/** Which requests the transport takes, and how profiles and settings shape them. */
import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { loopbackAuth, loopbackToken } from "../../src/selftest/account.ts";
import {
	call,
	declaredTools,
	extensionDir,
	isLite,
	messages,
	piRelease,
	RUNTIME_PATHS,
	RUNTIMES,
	sandbox,
	say,
	toolNames,
	toolOutputs,
	until,
} from "../support/index.ts";
import { cut, how, PNG, play, profiles, readLog, withProbe } from "./support.ts";

const select = (pi, name) => pi.send("set_model", { provider: name.split("/")[0], modelId: name.split("/")[1] });
const codexHeaders = ({ headers }) => Object.keys(headers).filter((name) => /^x-(codex|openai)-/.test(name));
const patch = (name) => `*** Begin Patch\n*** Add File: ${name}\n+x\n*** End Patch`;

describe.each([
	["the current Pi", undefined],
	["Pi 0.99.1", "0.99.1"],
])("%s", (_name, version) => {
	test("Lite, standard and each field of a profile", async () => {
		const shim = { providerShim: true, transport: "auto" };
		await using box = await sandbox({
			piCli: version && (await piRelease(version)),
			extensions: withProbe,
			providers: (origin) => ({
				plain: {
					baseUrl: `${origin}/plain`,
					api: "openai-responses",
					apiKey: loopbackToken(),
					models: ["a", "b", "c"].map((id) => ({ id, reasoning: true })),
				},
			}),
			agentFiles: profiles(
				{ id: "openai-codex/gpt-6-sol", responses: { mode: "lite" } },
				{
					id: "plain/a",
					responses: { ...shim, systemPromptPlacement: "instructions", reasoningSummary: "none" },
					tools: { parallelCalls: false },
				},
				{
					id: "plain/b",
					responses: { ...shim, endpoint: "codex", systemPromptPlacement: "developer", reasoningSummary: "concise" },
				},
				{ id: "plain/c", responses: { ...shim, mode: "lite", transport: "websocket" } },
			),
		});
		const pi = await box.rpc();
		await until(() => box.backend.prewarms[0]?.completedAt);
		const lite = await play(box, pi, call("apply_patch", patch("one")), call("mark", { image: PNG }), cut());
		expect(lite.ways).toEqual(["delta", "delta", "delta", "full"]);
		expect(isLite(box.last)).toBe(true);
		expect(box.last.input.slice(0, 2)).toMatchObject([
			{ type: "additional_tools", tools: [{ type: "namespace", name: "functions" }] },
			{ type: "message", role: "developer" },
		]);
		expect(toolOutputs(box.last)[1].output).toEqual([{ type: "input_image", image_url: expect.any(String) }]);

		await select(pi, "plain/a");
		expect((await play(box, pi, call("apply_patch", { input: patch("two") }))).ways).toEqual(["full", "delta"]);
		expect([box.last.path, isLite(box.last), box.read("two")]).toEqual(["/plain/responses", false, "x\n"]);
		expect(box.last.body).toMatchObject({ instructions: expect.any(String), parallel_tool_calls: false });
		expect(box.last.body.reasoning).toEqual({ effort: "medium" });
		expect(box.last.input.map(({ type }) => type)).not.toContain("custom_tool_call");

		await select(pi, "plain/b");
		expect((await play(box, pi, call("mark"))).ways).toEqual(["full", "delta"]);
		const { path, body, input } = box.last;
		expect([path, body.instructions, input[0].role, body.reasoning.summary]).toEqual([
			"/plain/codex/responses",
			undefined,
			"developer",
			"concise",
		]);

		await select(pi, "plain/c");
		expect((await play(box, pi, call("mark"))).ways).toEqual(["full", "full"]);
		expect(isLite(box.last)).toBe(true);

		await select(pi, "openai-codex/gpt-6-sol");
		await play(box, pi);
		expect(box.last.input.filter(({ name }) => name === "apply_patch").map(({ type }) => type)).toEqual(
			Array(2).fill("custom_tool_call"),
		);
	}, 120_000);
});

test("renamed and listed providers are carried, with models.json intact, and other models are left to Pi", async () => {
	const options = {
		model: "work/gpt-6-sol",
		extensions: withProbe,
		settings: { scope: { additionalProviders: ["other"] } },
		providers: (origin) => ({
			work: {
				baseUrl: `${origin}/work`,
				api: "openai-codex-responses",
				apiKey: loopbackToken("work"),
				headers: { "x-team": "blue" },
				models: [{ id: "gpt-6-sol" }],
			},
			openai: { baseUrl: `${origin}/v1`, apiKey: "sk-key", models: [{ id: "unknown", api: "openai-responses" }] },
			"openai-codex": {
				baseUrl: `${origin}/backend-api`,
				models: [{ id: "gpt-7-mine" }],
				modelOverrides: { "gpt-6-sol": { contextWindow: 123_000 } },
			},
		}),
	};
	await using box = await sandbox(options);
	const pi = await box.rpc();
	async function via(model, ...steps) {
		await select(pi, model);
		const { ways } = await play(box, pi, ...steps);
		return [box.last.path, ways.at(-1)];
	}
	expect(await via("work/gpt-6-sol", call("exec_command", { cmd: "true" }))).toEqual([
		"/work/codex/responses",
		"delta",
	]);
	expect(box.last.headers).toMatchObject({ "x-team": "blue", "chatgpt-account-id": "work" });
	expect(await via("openai-codex/gpt-7-mine", cut())).toEqual(["/backend-api/codex/responses", "full"]);
	expect((await select(pi, "openai-codex/gpt-6-sol")).contextWindow).toBe(123_000);

	expect(await via("other/plain", cut())).toEqual(["/other/v1/responses", "sse"]);
	expect([codexHeaders(box.last), box.last.headers["content-encoding"], box.last.body.text]).toEqual([
		[],
		undefined,
		undefined,
	]);
	expect(await via("openai/gpt-5.6-sol", cut())).toEqual(["/v1/responses", "full"]);
	expect([isLite(box.last), box.last.body.text.verbosity]).toEqual([true, "low"]);

	await pi.prompt("/reload-now");
	expect(await via("work/gpt-6-sol", cut(), call("mark"))).toEqual(["/work/codex/responses", "delta"]);

	await select(pi, "openai/unknown");
	const { ways, reply } = await play(box, pi, cut());
	expect([ways, reply.stopReason, codexHeaders(box.last)]).toEqual([["sse"], "error", []]);
});

test("/responses/compact is plain JSON over HTTP, is retried, and leaves the socket open", async () => {
	await using box = await sandbox({
		settings: { openai: { cacheDiagnostics: "status-and-log" } },
		agentFiles: profiles({ id: "openai-codex/gpt-6-sol", compaction: "responses-compact" }),
	});
	const checkpoint = { type: "compaction", encrypted_content: "sealed" };
	const answers = [
		new Response("<html>", { status: 502 }),
		new Response('{"output":['),
		Response.json({ id: "resp_compact", output: [checkpoint], usage: { input_tokens: 10 } }),
	];
	const posts = [];
	box.backend.routes.set("POST /backend-api/codex/responses/compact", async (request) => {
		posts.push({ headers: Object.fromEntries(request.headers), body: await request.json() });
		return answers.shift();
	});
	const pi = await box.rpc();
	await play(box, pi);
	const before = box.last;
	await pi.send("compact");

	expect(posts.map(({ body }) => body)).toEqual(Array(3).fill(posts[0].body));
	const [{ headers, body }] = posts;
	expect(Object.keys(body).sort()).toEqual(["input", "model", "parallel_tool_calls", "reasoning", "text"]);
	expect(body.input.slice(0, -1)).toEqual(before.input);
	expect(headers).toMatchObject({ accept: "application/json", authorization: before.headers.authorization });
	expect(headers["content-encoding"]).toBeUndefined();

	expect([(await play(box, pi)).ways, box.last.socket]).toEqual([["full"], before.socket]);
	expect(box.last.input).toContainEqual(checkpoint);
	expect(readLog(box).text).toMatch(/lane="turn".* cause="compacted"/);
});

test("the settings of the OpenAI tab take effect", async () => {
	await using box = await sandbox({ model: "openai-codex/gpt-6.1-sol", piSettings: { transport: "websocket" } });
	const pi = await box.rpc();
	async function under(settings) {
		box.writeAgent({ "pi-codex-conversion.json": settings });
		await pi.send("new_session");
		await play(box, pi);
		return (await play(box, pi)).ways;
	}
	expect(await under({})).toEqual(["delta"]);
	expect([box.last.headers.originator, box.last.body.text.verbosity]).toEqual(["pi", "low"]);
	expect(
		await under({ openai: { forceCachedWebSockets: false, harnessIdentifierHeader: true, verbosity: "high" } }),
	).toEqual(["full"]);
	expect([box.last.headers.originator, box.last.body.text.verbosity]).toEqual(["pi-codex", "high"]);

	expect(await under({ openai: { codexRequestExtensions: false } })).toEqual(["delta"]);
	expect([codexHeaders(box.last), box.last.body.client_metadata, isLite(box.last)]).toEqual([[], undefined, false]);
	expect(declaredTools(box.last).find(({ name }) => name === "apply_patch").type).toBe("custom");

	await under({ voiceFeaturesOnly: true, openai: { verbosity: "high" } });
	expect([codexHeaders(box.last), box.last.body.text.verbosity]).toEqual([[], "low"]);

	for (const proxyResponsesLite of [false, true]) {
		await under({ executionMode: "code", scope: { additionalProviders: ["other"] }, openai: { proxyResponsesLite } });
		await select(pi, "other/plain");
		await play(box, pi);
		expect([box.last.path, isLite(box.last)]).toEqual(["/other/v1/responses", proxyResponsesLite]);
		expect(messages(box.last, "developer")).not.toEqual([]);
	}
});

test("/fast asks for the priority tier, and the reply is priced for it once", async () => {
	await using box = await sandbox({
		model: "openai-codex/gpt-6.1-sol",
		providers: (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "sk-key" } }),
	});
	const pi = await box.rpc();
	const usage = async (service_tier) =>
		(await play(box, pi, { items: [say("ok")], response: { service_tier } })).reply.usage;
	const standard = (await usage("default")).cost.total;
	expect(box.last.body.service_tier).toBeUndefined();

	expect(await pi.command("/fast")).toBe(
		"Fast mode is on: the priority tier, at 2.5 times the use of your plan (2 times the price on the API).",
	);
	for (const echoed of ["default", "priority", "fast", undefined])
		expect(await usage(echoed)).toMatchObject({ serviceTier: "priority", cost: { total: standard * 2 } });
	expect([box.last.body.service_tier, box.last.headers["x-codex-routing-hint"]]).toEqual([
		"priority",
		"model=gpt-6.1-sol;tier=priority",
	]);

	await select(pi, "openai/gpt-6.1-sol");
	expect((await usage("priority")).cost.total).toBe((await usage("default")).cost.total * 2);

	await select(pi, "openai/gpt-6-sol");
	expect(await pi.command("/fast status")).toContain("no fast tier");
	await usage();
	expect(box.last.body.service_tier).toBeUndefined();
	expect(await pi.command("/fast sideways")).toContain("takes on, off or status");
	expect(await pi.command("/fast OFF")).toBe("Fast mode is off.");
});

test("fast mode by model family: /fast changes one family, and a faster tier is priority with a notice", async () => {
	await using box = await sandbox({ settings: { openai: { fast: { Sol: true, astra: "ultrafast", luna: false } } } });
	const pi = await box.rpc();
	async function tierOf(id) {
		await select(pi, `openai-codex/${id}`);
		return (await play(box, pi)).requests[0].body.service_tier;
	}
	const tiers = [];
	for (const id of ["gpt-6.2-sol", "gpt-6-astra", "gpt-6.1-terra", "gpt-6-luna"]) tiers.push(await tierOf(id));
	expect(tiers).toEqual(["priority", "priority", undefined, undefined]);
	expect(pi.notices).toEqual([expect.stringContaining("ultrafast tier is not known")]);
	expect(await pi.command("/fast")).toStartWith("Fast mode is on for luna models");
	const { fast } = JSON.parse(box.read(join(box.agentDir, "pi-codex-conversion.json"))).openai;
	expect([fast, await tierOf("gpt-6-luna")]).toEqual([{ sol: true, astra: "ultrafast", luna: true }, "priority"]);
});

test("newer models on OpenAI's API get our transport, and Sign in with ChatGPT keeps to /responses", async () => {
	await using box = await sandbox({
		model: "openai/gpt-6.2-sol",
		settings: { openai: { fast: true }, tools: { webSearchMode: "declared", imageGenerationMode: "declared" } },
		providers: (origin) => ({ openai: { baseUrl: `${origin}/v1` } }),
		agentFiles: { "auth.json": { openai: { type: "api_key", key: "sk-key" } } },
	});
	const hostedTools = () =>
		declaredTools(box.last).flatMap(({ type, name = type }) => (/^(web|image)_/.test(name) ? `${name} ${type}` : []));
	const withKey = await box.rpc();
	await play(box, withKey);
	expect(box.last).toMatchObject({
		transport: "websocket",
		body: { service_tier: "priority", text: { verbosity: "low" } },
	});
	expect(hostedTools().sort()).toEqual(["image_generation function", "web_search web_search"]);

	box.writeAgent({ "auth.json": { openai: loopbackAuth() } });
	await play(box, await box.rpc(["--model", "openai/gpt-6.1-sol"]));
	expect([hostedTools(), isLite(box.last)]).toEqual([["web_search web_search"], false]);
});

test("/codex status begins with model, limits and context, and says what a virtual model or a scope needs", async () => {
	const router = `export default (pi) => ["router", "openai-codex"].forEach((provider) => pi.registerVirtualModel({ provider, id: "auto", name: "Auto",
		route: (_request, ctx) => ({ model: ctx.modelRegistry.find("openai-codex", "gpt-6-sol"), thinkingLevel: "low" }) }));`;
	await using box = await sandbox({ agentFiles: { "extensions/router.ts": router } });
	const pi = await box.rpc();
	const primary = { used_percent: 40, window_minutes: 300, reset_at: Math.round(Date.now() / 1000) + 600 };
	await play(box, pi, { items: [say("ok")], events: [{ type: "codex.rate_limits", rate_limits: { primary } }] });
	expect(await pi.command("/codex status")).toMatch(
		/^Model: openai-codex\/gpt-6-sol, reasoning medium\n.*60% left.*\nContext: 0% used \(105 of 272,000 tokens\)\n\nAdapter: /,
	);

	const adapted = async () => toolNames((await play(box, pi)).requests[0]).includes("exec_command");
	await select(pi, "openai-codex/auto");
	expect(await adapted()).toBe(true);
	await pi.send("new_session");
	await select(pi, "router/auto");
	expect([await adapted(), await pi.command("/codex status")]).toEqual([
		false,
		expect.stringContaining("add router to Additional providers"),
	]);
	await pi.command("/codex set scope.additionalProviders router");
	expect([await adapted(), box.last.transport]).toEqual([true, "websocket"]);

	await pi.send("new_session");
	await select(pi, "openai-codex/gpt-6-sol");
	expect(await pi.command("/codex set scope.allProviders extras")).toContain("no extra tool is on");
	expect(await adapted()).toBe(false);
});

test("PI_CODEX_FAST wins over /fast, and says so", async () => {
	await using box = await sandbox({ model: "openai-codex/gpt-6.1-sol", env: { PI_CODEX_FAST: "1" } });
	const pi = await box.rpc();
	expect(await pi.command("/fast off")).toContain("PI_CODEX_FAST");
	await play(box, pi);
	expect(box.last.body.service_tier).toBe("priority");
});

test("sessions that share a provider registry keep their own sockets, and disposal closes them", async () => {
	await using box = await sandbox();
	const argv = [
		RUNTIME_PATHS[RUNTIMES[0]],
		join(import.meta.dir, "embedded.mjs"),
		join(await extensionDir(), "index.ts"),
	];
	expect(await box.run(argv)).toMatchObject({ code: 0, stderr: "" });
	expect(box.backend.requests.map(({ socket }) => socket)).toEqual([1, 2, 1, 1]);
	expect(box.backend.requests.slice(2).map(how)).toEqual(["delta", "delta"]);
	expect(box.backend.requests.every((request) => codexHeaders(request).length > 0)).toBe(true);
});
