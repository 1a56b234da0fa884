/** What the transport reports about its work. The names are those of the log, and no value holds content or an id. */
export type Trace =
	| {
			event: "request";
			transport: TransportName;
			attempt: number;
			socket?: "new" | "reused";
			/** `delta`, or why the request went in full. */
			continuation: string;
			previous_response_id: boolean;
			full_input_items: number;
			sent_input_items: number;
			model: string;
			/** What differs from the request before it, which is what a prompt cache sees. */
			change?: string;
	  }
	| {
			event: "usage";
			transport: TransportName;
			input_tokens: number;
			cache_read: number;
			cache_write: number;
			output_tokens: number;
	  }
	| ({ event: "retry"; attempt: number; delay_ms: number } & FailureFacts)
	| ({ event: "failure" } & FailureFacts)
	| { event: "fallback"; from: "websocket"; to: "sse"; reason: string }
	| { event: "refused"; extra: string }
	| { event: "prewarm-ready"; transport: "websocket"; socket: "new" | "reused" };

export type TransportName = "websocket" | "sse";

interface FailureFacts {
	transport: TransportName;
	failure: string;
	code?: string;
	status?: number;
}
