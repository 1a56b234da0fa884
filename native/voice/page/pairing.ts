/** The secret that pairs this browser. One from a link replaces the stored one only once the server has accepted it. */
import { PAIR_PATH } from "../../../src/voice/phone.ts";

const STORAGE_KEY = "gippity-secret";
const CHECK_TIMEOUT_MS = 4000;

export class Pairing {
	/** From a link that was opened or pasted, and not yet accepted or refused. */
	#offered: string | undefined;
	readonly #refused = new Set<string>();

	/** The secret to connect with, if there is one left to try. */
	get secret(): string | undefined {
		const candidates = [this.#offered, localStorage.getItem(STORAGE_KEY)];
		return candidates.find((secret): secret is string => !!secret && !this.#refused.has(secret));
	}

	/** Takes the secret of a pairing link. Returns whether there was one. */
	offer(link: string): boolean {
		const secret = /#([\w-]{22})$/.exec(link.trim())?.[1];
		if (!secret) return false;
		this.#offered = secret;
		this.#refused.delete(secret);
		return true;
	}

	accept(secret: string): void {
		localStorage.setItem(STORAGE_KEY, secret);
		this.#settle(secret);
	}

	refuse(secret: string): void {
		this.#refused.add(secret);
		this.#settle(secret);
	}

	/** Asks the server whether it refuses a secret, which a socket that fails to open does not tell. */
	async check(secret: string): Promise<void> {
		const headers = { authorization: `Bearer ${secret}` };
		const request = fetch(PAIR_PATH, { method: "POST", headers, signal: AbortSignal.timeout(CHECK_TIMEOUT_MS) });
		const answer = await request.catch(() => undefined);
		if (answer?.status === 401 || answer?.status === 403) this.refuse(secret);
	}

	/** The address bar keeps a link's secret until it has been tried, so that a reload while offline does not lose it. */
	#settle(secret: string): void {
		if (secret !== this.#offered) return;
		this.#offered = undefined;
		history.replaceState(null, "", "/");
	}
}
