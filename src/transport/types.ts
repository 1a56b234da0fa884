/** The Responses wire format, typed only as far as the transport reads it. */
export type Item = { type?: string; [field: string]: unknown };
export type StreamEvent = { type: string; [field: string]: unknown };
export type HeaderMap = Record<string, string>;

export interface RequestBody {
	model: string;
	input: Item[];
	tools?: Item[];
	instructions?: string;
	reasoning?: { effort?: string; summary?: string; context?: string };
	text?: { verbosity?: string };
	service_tier?: string;
	client_metadata?: Record<string, string>;
	[field: string]: unknown;
}

/** A whole request, in the form that SSE sends. A socket sends the same as a frame, and only what is new. */
export interface WireRequest {
	url: string;
	/** With names in lower case. */
	headers: HeaderMap;
	body: RequestBody;
	/** The server takes zstd bodies. */
	compress: boolean;
	/** The server's turn state may be sent back. */
	echoTurnState: boolean;
	/** The answer is one JSON response instead of a stream, and comes over HTTP only. */
	unary?: boolean;
}

/** How a request is sent: over which transport, and with which deadlines and retries. */
export interface Delivery {
	transport: "sse" | "websocket" | "websocket-cached";
	connectTimeoutMs: number;
	/** The longest silence, before the headers or between events. */
	idleTimeoutMs: number;
	/** Retries on the socket, and as many again over SSE. */
	maxRetries: number;
	/** The longest wait that the server may ask for. */
	maxRetryDelayMs: number;
	signal?: AbortSignal;
	fetch?: typeof fetch;
}

/** A response that has begun. Events that arrived together come as one batch. */
export interface IncomingResponse {
	headers: HeaderMap;
	batches: AsyncIterable<StreamEvent[]>;
}

export interface FinishedResponse {
	id?: string;
	status?: string;
	service_tier?: string;
	/** The items as the server sent them. */
	output: Item[];
	usage?: {
		input_tokens?: number;
		output_tokens?: number;
		input_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number };
	};
}
