/** The two ways in which Pi's process exchanges messages with a helper. The helper's own end is the same for both. */
import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { Message } from "./channel.ts";

const MAX_MESSAGE_MIB = 256;

export interface Connection {
	/** A failed send means that the process is ending, which its exit reports with the real cause. */
	send(message: Message): void;
	close(): void;
	/** What keeps this process alive for as long as it is referenced. */
	handle: { ref?(): void; unref?(): void } | null | undefined;
}

/** The runtime's own IPC channel, for a child that was started with an `ipc` stream. */
export function connectByIpc(child: ChildProcess, receive: (message: unknown) => void): Connection {
	child.on("message", receive);
	return {
		send: (message) => child.send?.(message, () => {}),
		close: () => void (child.connected && child.disconnect()),
		handle: child.channel,
	};
}

/** Makes a child take its plain descriptor 3 for an IPC channel. */
export const PIPE_AS_IPC = { NODE_CHANNEL_FD: "3", NODE_CHANNEL_SERIALIZATION_MODE: "json" };

/**
 * For a sandboxed child: reads the IPC channel's lines of JSON by hand. Node's own reader ends the whole process at a
 * line that is not JSON, and code in a sandbox can write anything to the descriptor. `onFault` is told of such a line,
 * and nothing after it is read.
 */
export function connectByPipe(
	child: ChildProcess,
	receive: (message: unknown) => void,
	onFault: (fault: string) => void,
): Connection {
	const pipe = child.stdio?.[3] as Socket | null | undefined;
	let unfinished = "";
	function refuse(fault: string): void {
		onFault(fault);
		pipe?.destroy();
	}

	pipe?.on("error", () => {});
	pipe?.setEncoding("utf8").on("data", (text: string) => {
		const lines = text.split("\n");
		lines[0] = unfinished + lines[0];
		unfinished = lines.pop() ?? "";
		if (unfinished.length > MAX_MESSAGE_MIB * 2 ** 20) return refuse(`sent a message of over ${MAX_MESSAGE_MIB} MiB`);
		try {
			for (const line of lines) receive(JSON.parse(line));
		} catch {
			refuse("sent something that is not a message");
		}
	});
	return {
		send: (message) => void (pipe?.writable && pipe.write(`${JSON.stringify(message)}\n`)),
		close: () => void pipe?.end(),
		handle: pipe,
	};
}
