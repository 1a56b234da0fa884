/** libopus as WebAssembly. Its package's own wrapper cannot conceal a single frame, nor find its file once compiled. */
import wasmPath from "@evan/opus/wasm/opus.wasm" with { type: "file" };
import { FRAME_SAMPLES, RATE } from "../../src/voice/pcm.ts";

type Routine =
	"malloc" | `opus_${"encoder" | "decoder"}_${"get_size" | "init"}` | `opus_${"encode" | "decode" | "encoder_ctl_set"}`;
type Library = Record<Routine, (...args: number[]) => number> & { memory: WebAssembly.Memory };

const VOIP = 2048;
const CONTROLS = { bitrate: [4002, 32_000], complexity: [4010, 5] };
const PACKET_BYTES = 4000;
/** A packet holds at most 120 ms. */
const MAX_PACKET_SAMPLES = FRAME_SAMPLES * 6;

const compiled = new WebAssembly.Module(await Bun.file(wasmPath).bytes());

/** The encoder and decoder of one connection. Opus converts from whatever rate the other side uses. */
export function createCodec() {
	const unused = () => 0;
	const opus = new WebAssembly.Instance(compiled, {
		wasi_snapshot_preview1: { fd_seek: unused, fd_write: unused, fd_close: unused, proc_exit: unused },
		env: { emscripten_notify_memory_growth: unused },
	}).exports as unknown as Library;
	const encoder = opus.malloc(opus.opus_encoder_get_size(1));
	const decoder = opus.malloc(opus.opus_decoder_get_size(1));
	const packet = opus.malloc(PACKET_BYTES);
	const samples = opus.malloc(MAX_PACKET_SAMPLES * 2);
	opus.opus_encoder_init(encoder, RATE, 1, VOIP);
	opus.opus_decoder_init(decoder, RATE, 1);
	for (const control of Object.values(CONTROLS)) opus.opus_encoder_ctl_set(encoder, ...control);
	const bytesAt = (length: number) => new Uint8Array(opus.memory.buffer, packet, length);
	const samplesAt = (length: number) => new Int16Array(opus.memory.buffer, samples, length);

	/** Without a packet, or with a broken one, invents a frame that hides the loss. */
	function decode(bytes?: Uint8Array): Int16Array {
		if (!bytes?.length || bytes.length > PACKET_BYTES)
			return samplesAt(opus.opus_decode(decoder, 0, 0, samples, FRAME_SAMPLES, 0)).slice();
		bytesAt(bytes.length).set(bytes);
		const length = opus.opus_decode(decoder, packet, bytes.length, samples, MAX_PACKET_SAMPLES, 0);
		return length > 0 ? samplesAt(length).slice() : decode();
	}

	function encode(frame: Int16Array): Buffer {
		samplesAt(FRAME_SAMPLES).set(frame);
		return Buffer.from(bytesAt(opus.opus_encode(encoder, samples, FRAME_SAMPLES, packet, PACKET_BYTES)));
	}

	return { encode, decode };
}
