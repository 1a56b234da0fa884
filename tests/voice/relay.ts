/** A phone's network: a TCP relay on loopback that can delay, stall and reset what it carries. */
import { once } from "node:events";
import { connect, createServer } from "node:net";

/** `server` gives the GipPity server to relay to, for each new connection. */
export async function startRelay(server) {
	const sockets = new Set();
	/** For each direction of each connection, the function that passes on what is due. */
	const pumps = new Set();
	let abandoned = new Set();
	let stalled = [];
	let refusing = false;
	let delayMs = 0;

	function forward(from, to, direction) {
		const queue = [];
		let timer;
		function pump() {
			clearTimeout(timer);
			while (queue.length > 0 && !abandoned.has(from) && !stalled.includes(direction)) {
				const wait = queue[0].due - performance.now();
				if (wait > 0) {
					timer = setTimeout(pump, wait);
					return;
				}
				const { chunk } = queue.shift();
				if (chunk) to.write(chunk);
				else to.end();
			}
		}
		const enqueue = (chunk) => pump(queue.push({ chunk, due: performance.now() + delayMs }));
		sockets.add(from);
		pumps.add(pump);
		from.setNoDelay(true);
		from.on("data", enqueue).on("error", () => {});
		from.on("close", () => {
			sockets.delete(from);
			enqueue(undefined);
		});
	}

	const listener = createServer((phone) => {
		if (refusing) return void phone.resetAndDestroy();
		const computer = connect(server().port, "127.0.0.1");
		forward(phone, computer, "up");
		forward(computer, phone, "down");
	});
	await once(listener.listen(0, "127.0.0.1"), "listening");
	const origin = `https://127.0.0.1:${listener.address().port}`;

	/** Breaks every connection, and loses whatever was on its way. */
	function reset() {
		for (const socket of sockets) socket.connecting ? socket.destroy() : socket.resetAndDestroy();
		pumps.clear();
	}

	return {
		origin,
		link: (secret = server().secret) => `${origin}/#${secret}`,
		reset,
		delay(ms) {
			delayMs = ms;
		},
		/** Holds all traffic, or only that "up" to the computer or "down" to the phone. No connection is closed. */
		stall(direction?) {
			stalled = direction ? [direction] : ["up", "down"];
		},
		/** The connections that are open now never carry anything again, and are not closed either. */
		abandon() {
			abandoned = new Set(sockets);
		},
		/** Resets every connection, and each new one too. */
		cut() {
			refusing = true;
			reset();
		},
		/** Ends all trouble, and delivers what was held. */
		restore() {
			[stalled, refusing, delayMs] = [[], false, 0];
			for (const pump of pumps) pump();
		},
		close() {
			reset();
			listener.close();
		},
	};
}
