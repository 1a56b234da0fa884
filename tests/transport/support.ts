/** Faults, a prompt cache and a proxy for the loopback backend. */
import { afterAll, beforeAll, beforeEach } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { sandbox, say } from "../support/index.ts";

export const PROBE = join(import.meta.dir, "probe.ts");
export const withProbe = (ours) => [ours, PROBE];

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const profiles = (...models) => ({ "extensions/pi-codex-minimal-tools/models.json": { version: 1, models } });

export const refusal = (status, code, message = "Refused", headers = undefined) => ({
	status,
	error: { code, message },
	headers,
});

/** Streams the items whole but not the closing event, then does `then`. */
const broken = (items, then) => ({
	items,
	async deliver(events, channel) {
		channel.write(events.slice(0, -1).map(channel.frame));
		await Bun.sleep(5);
		then(channel);
	},
});

export const cut = (items = [say("lost")], code = undefined) => broken(items, (channel) => channel.cut(code));
export const stall = (items = [say("lost")]) => broken(items, () => {});
export const endEarly = (items = [say("lost")]) => broken(items, (channel) => channel.end());
export const silence = () => new Promise(() => {});
export const failInStream = (code, message = "Failed", items = []) =>
	broken(items, (channel) => {
		channel.write([channel.frame({ type: "response.failed", response: { error: { code, message } } })]);
		channel.end();
	});

/** Reports as cached the longest run of leading items that an earlier request with the same key and setup had. */
export function simulateCache(backend) {
	const seen = new Set();
	backend.usageOf = ({ body, input }, output) => {
		const usage = { input: 0, cached: 0 };
		let prefix = Bun.hash(
			JSON.stringify([body.prompt_cache_key, body.model, body.reasoning, body.instructions, body.tools]),
		);
		for (const [index, item] of [...input, ...output].entries()) {
			const text = JSON.stringify(Object.entries(item).sort());
			prefix = Bun.hash(text, prefix);
			const tokens = index < input.length ? Math.ceil(text.length / 4) : 0;
			usage.input += tokens;
			if (seen.has(prefix)) usage.cached += tokens;
			seen.add(prefix);
		}
		return usage;
	};
	return { evict: () => seen.clear() };
}

/** An HTTP proxy that leads to one backend, whatever is asked of it. */
export async function startProxy() {
	const proxy = { backend: undefined, connections: 0 };
	const sockets = [];
	const server = createServer((client) =>
		client.once("data", (head) => {
			proxy.connections++;
			const upstream = connect(Number(new URL(proxy.backend.origin).port), "127.0.0.1");
			if (head.toString("latin1").startsWith("CONNECT ")) client.write("HTTP/1.1 200 OK\r\n\r\n");
			else upstream.write(head);
			sockets.push(...[client, upstream].map((socket) => socket.on("error", () => {})));
			client.pipe(upstream).pipe(client);
		}),
	);
	await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
	return Object.assign(proxy, {
		url: `http://127.0.0.1:${server.address().port}`,
		/** Drops all further bytes of the open connections without closing them, as a sleeping router does. */
		freeze() {
			for (const socket of sockets) socket.unpipe();
		},
		[Symbol.dispose]() {
			for (const socket of sockets) socket.destroy();
			server.close();
		},
	});
}

/** `sse`, `full` or `delta`. */
export const how = ({ transport, body }) =>
	transport === "sse" ? "sse" : body.previous_response_id ? "delta" : "full";

export const replies = (events) =>
	events.filter(({ type, message }) => type === "message_end" && message.role === "assistant").map((at) => at.message);

/** Plays steps for one prompt. Gives the requests that it took, and the last reply as Pi stored it. */
export async function play(box, pi, ...steps) {
	const from = box.backend.requests.length;
	box.backend.reply(...steps);
	const events = await pi.prompt("go");
	const requests = box.backend.requests.slice(from);
	return { requests, ways: requests.map(how), reply: replies(events).at(-1), events };
}

/** Rewind tells of each changed file, which would mix with the notices that these tests count. */
export const NO_REWIND = { rewind: { enabled: false } };

/** One Pi for the cases of a block. Each case has a new session that has finished one turn. */
export function sharedPi(options) {
	const shared = {
		play: (...steps) => play(shared.box, shared.pi, ...steps),
		/** What the user was told, and what the backend declined, in this case. */
		told: () => shared.pi.notices.slice(shared.since.notices),
		declined: () => shared.box.backend.declined.slice(shared.since.declined),
	};
	beforeAll(async () => {
		shared.box = await sandbox({ extensions: withProbe, ...options, settings: { ...NO_REWIND, ...options.settings } });
		shared.pi = await shared.box.rpc();
	});
	beforeEach(async () => {
		const { backend } = shared.box;
		Object.assign(backend, { onHandshake: undefined, vague: false, challenges: false, maxBodyBytes: Infinity });
		backend.lacks.clear();
		await shared.pi.send("new_session");
		await shared.play();
		shared.since = { notices: shared.pi.notices.length, declined: backend.declined.length };
	});
	afterAll(() => shared.box[Symbol.asyncDispose]());
	return shared;
}

export function readLog(box) {
	const dir = join(box.agentDir, "pi-codex-logs");
	const [name] = readdirSync(dir);
	return { name, path: join(dir, name), text: readFileSync(join(dir, name), "utf8") };
}
