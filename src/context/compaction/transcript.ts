/** The stored conversation as text, in pieces that a model can summarise one after another. */
import { convertToLlm, type SessionEntry, serializeConversation } from "@earendil-works/pi-coding-agent";
import { cutMiddle } from "../../common/cut.ts";
import { type Checkpoint, readCheckpoint } from "../checkpoint.ts";
import { type AgentMessage, fieldsOf, isCustom } from "../entries.ts";
import { ARCHIVE_SUMMARY, contextViewOf, messagesOf } from "../log.ts";
import { isDisplayRecord } from "../projection/present.ts";
import { readableSummary } from "../projection/project.ts";
import { partsOf } from "./budget.ts";

/** One summary takes at most this many requests, each of at most 100,000 tokens and half the model's window. */
const MAX_PIECES = 8;
const MAX_PIECE_TOKENS = 100_000;
/** Lower than the average, since code and other scripts than Latin take more tokens. */
const DENSE_BYTES_PER_TOKEN = 3;

export interface Transcript {
	/** A summary of what came before the messages. */
	summary?: string;
	messages: AgentMessage[];
}

/** The conversation before `log[end]`, from the latest readable summary on. Checkpoints without one are skipped. */
function transcriptBefore(log: SessionEntry[], end: number): Transcript {
	for (let until = end; ; ) {
		const { base, kept, later } = contextViewOf(log.slice(0, until));
		const checkpoint = base && readCheckpoint(base);
		const summary = checkpoint ? readableSummary(checkpoint, log) : base?.summary;
		if (!base || summary !== undefined)
			return { summary, messages: messagesOf([...kept, ...later, ...log.slice(until, end)]) };
		until = log.indexOf(base);
	}
}

/**
 * The conversation that a checkpoint replaced. A fork may lack those entries. It then gets the summaries of archived
 * windows, and the user's messages that were kept beside the checkpoint.
 */
export function transcriptOf(checkpoint: Checkpoint, log: SessionEntry[]): Transcript {
	const at = log.findIndex((entry) => entry.id === checkpoint.id);
	const transcript = transcriptBefore(log, at);
	if (transcript.messages.length > 0) return transcript;
	const archives = log.slice(0, at).filter((entry) => isCustom(entry, ARCHIVE_SUMMARY));
	const retained = checkpoint.items.flatMap(partsOf).map((part) => part.text);
	const texts = [...archives.map((entry) => fieldsOf(entry).summary), ...retained].filter(
		(text) => typeof text === "string",
	);
	return { ...transcript, messages: texts.map((content) => ({ role: "user", content, timestamp: 0 })) };
}

export interface Pieces {
	pieces: string[];
	/** False when it took too many pieces, so that the oldest part has only the user's messages. */
	complete: boolean;
}

const serialize = (messages: AgentMessage[]) => serializeConversation(convertToLlm(messages));

/** Whether one request for a summary of these messages would itself overflow. */
export function isOversized(messages: AgentMessage[], contextWindow: number): boolean {
	return Buffer.byteLength(serialize(messages)) > (contextWindow || Infinity) * DENSE_BYTES_PER_TOKEN;
}

function split(bytes: Buffer, size: number): string[] {
	const decoder = new TextDecoder();
	return Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
		decoder.decode(bytes.subarray(index * size, (index + 1) * size), { stream: true }),
	);
}

export function toPieces(messages: AgentMessage[], contextWindow: number): Pieces {
	const size = Math.floor(Math.min(MAX_PIECE_TOKENS, contextWindow / 2 || MAX_PIECE_TOKENS)) * DENSE_BYTES_PER_TOKEN;
	const texts = messages.map((message) => (isDisplayRecord(message) ? "" : serialize([message])));
	const whole = Buffer.from(texts.filter(Boolean).join("\n\n"));
	if (whole.length <= size * MAX_PIECES) return { pieces: split(whole, size), complete: true };

	const recent = whole.subarray(-size * (MAX_PIECES - 1));
	let left = whole.length - recent.length;
	const requests = texts.filter((text, index) => {
		const older = left > 0;
		if (text) left -= Buffer.byteLength(text) + 2;
		return older && messages[index]?.role === "user";
	});
	return { pieces: [cutMiddle(requests.join("\n\n"), size), ...split(recent, size)].filter(Boolean), complete: false };
}
