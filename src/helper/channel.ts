/** Typed calls in both directions over a process's IPC channel. Arguments and results travel as JSON. */
import { errorMessage, UserError } from "../common/errors.ts";
import { isRecord } from "../common/values.ts";

/** Holds for an interface whose members are all functions, as what one process offers the other must be. */
export type Methods<T> = { [K in keyof T]: (...args: never[]) => unknown };

type Arguments<F> = F extends (...args: infer A) => unknown ? A : never;
type Result<F> = F extends (...args: never[]) => infer R ? Awaited<R> : never;

/** A call, or the answer to the call with that `id`. A call without an `id` gets no answer. */
export type Message =
	| { id?: number; method: string; args: unknown[] }
	| { id: number; method?: undefined; value?: unknown; error?: string; remedy?: string };

/** The other process, which offers the functions of `Remote`. */
export interface Peer<Remote> {
	/** Calls the other side and resolves to its answer. Rejects if that throws or the process ends first. */
	call<K extends keyof Remote & string>(method: K, ...args: Arguments<Remote[K]>): Promise<Result<Remote[K]>>;
	/** Calls the other side without waiting for an answer. */
	notify<K extends keyof Remote & string>(method: K, ...args: Arguments<Remote[K]>): void;
}

export interface Channel<Remote> extends Peer<Remote> {
	/** Takes what the other process sent. A helper may run the model's code, so that can be anything. */
	receive(message: unknown): void;
	/** Fails every pending and later call. */
	close(reason: Error): void;
}

/** `handlers` holds the functions that the other process may call. Inherited ones, such as `constructor`, do not count. */
export function createChannel<Remote>(send: (message: Message) => void, handlers: object): Channel<Remote> {
	const pending = new Map<number, PromiseWithResolvers<unknown>>();
	let lastId = 0;
	let closedBy: Error | undefined;

	async function answer(id: number | undefined, method: string, args: unknown[]): Promise<void> {
		try {
			if (!Object.hasOwn(handlers, method)) throw new Error(`There is no function ${method} to call.`);
			const value = await Reflect.apply(Reflect.get(handlers, method), handlers, args);
			if (id !== undefined && !closedBy) send({ id, value });
		} catch (error) {
			if (id !== undefined && !closedBy)
				send({ id, error: errorMessage(error), remedy: (error as Partial<UserError> | undefined)?.remedy });
		}
	}

	return {
		call(method, ...args) {
			if (closedBy) return Promise.reject(closedBy);
			const reply = Promise.withResolvers<unknown>();
			send({ id: ++lastId, method, args });
			pending.set(lastId, reply);
			return reply.promise as Promise<never>;
		},
		notify(method, ...args) {
			if (!closedBy) send({ method, args });
		},
		receive(message) {
			if (!isMessage(message)) return;
			if (message.method !== undefined) return void answer(message.id, message.method, message.args);
			const reply = pending.get(message.id);
			pending.delete(message.id);
			if (message.error === undefined) reply?.resolve(message.value);
			else reply?.reject(new UserError(message.error, message.remedy));
		},
		close(reason) {
			closedBy ??= reason;
			for (const reply of pending.values()) reply.reject(closedBy);
			pending.clear();
		},
	};
}

function isMessage(value: unknown): value is Message {
	if (!isRecord(value)) return false;
	const { id, method, args, error, remedy } = value;
	if (id !== undefined && typeof id !== "number") return false;
	if (method !== undefined) return typeof method === "string" && Array.isArray(args);
	return [error, remedy].every((text) => text === undefined || typeof text === "string");
}
