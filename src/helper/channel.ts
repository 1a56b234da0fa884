/** Typed calls in both directions over a process's IPC channel. Arguments and results travel as JSON. */
import { errorMessage, UserError } from "../common/errors.ts";

/** A side's interface: every member is a function. */
export type Methods<T> = { [K in keyof T]: (...args: never[]) => unknown };

type Arguments<F> = F extends (...args: infer A) => unknown ? A : never;
type Result<F> = F extends (...args: never[]) => infer R ? Awaited<R> : never;

export type Message =
	| { id?: number; method: string; args: unknown[] }
	| { id: number; method?: undefined; value?: unknown; error?: string; remedy?: string };

export interface Peer<Remote> {
	/** Calls the other side and resolves to its answer. Rejects if that throws or the process ends first. */
	call<K extends keyof Remote & string>(method: K, ...args: Arguments<Remote[K]>): Promise<Result<Remote[K]>>;
	/** Calls the other side without waiting for an answer. */
	notify<K extends keyof Remote & string>(method: K, ...args: Arguments<Remote[K]>): void;
}

export interface Channel<Remote> extends Peer<Remote> {
	receive(message: Message): void;
	/** Fails every pending and later call. */
	close(reason: Error): void;
}

export function createChannel<Remote>(send: (message: Message) => void, handlers: object): Channel<Remote> {
	const pending = new Map<number, PromiseWithResolvers<unknown>>();
	let lastId = 0;
	let closed: Error | undefined;

	async function answer(id: number | undefined, method: string, args: unknown[]): Promise<void> {
		try {
			const value = await Reflect.apply(Reflect.get(handlers, method), handlers, args);
			if (id !== undefined && !closed) send({ id, value });
		} catch (error) {
			if (id !== undefined && !closed)
				send({ id, error: errorMessage(error), remedy: (error as Partial<UserError> | undefined)?.remedy });
		}
	}

	return {
		call(method, ...args) {
			if (closed) return Promise.reject(closed);
			const reply = Promise.withResolvers<unknown>();
			send({ id: ++lastId, method, args });
			pending.set(lastId, reply);
			return reply.promise as Promise<never>;
		},
		notify(method, ...args) {
			if (!closed) send({ method, args });
		},
		receive(message) {
			if (message.method !== undefined) return void answer(message.id, message.method, message.args);
			const reply = pending.get(message.id);
			pending.delete(message.id);
			if (message.error === undefined) reply?.resolve(message.value);
			else reply?.reject(new UserError(message.error, message.remedy));
		},
		close(reason) {
			closed ??= reason;
			for (const reply of pending.values()) reply.reject(closed);
			pending.clear();
		},
	};
}
