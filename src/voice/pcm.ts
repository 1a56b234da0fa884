/** Audio as it travels between devices, phones, calls and dictation: mono, 16-bit, 24 kHz. Also runs in browsers. */
export const RATE = 24_000;
export const FRAME_MS = 20;
export const FRAME_SAMPLES = (RATE * FRAME_MS) / 1000;

/** The root mean square, from 0 to 1. */
export function loudness(samples: Int16Array): number {
	let energy = 0;
	for (const sample of samples) energy += sample * sample;
	return Math.sqrt(energy / (samples.length || 1)) / 32_768;
}

/** How full a level meter is, from 0 at -60 dB to 1 at -10 dB. */
export function meterLevel(samples: Int16Array): number {
	return Math.min(1, Math.max(0, (20 * Math.log10(loudness(samples)) + 60) / 50));
}

const TAPS = 24;
const PHASES = 64;

/** Changes the rate of a stream with a windowed sinc. Returns a function that takes each next block. */
export function resampler(from: number, to: number): (block: Float32Array) => Float32Array {
	if (from === to) return (block) => block;
	const cutoff = 0.92 * Math.min(1, to / from);
	const kernel = Float32Array.from({ length: PHASES * TAPS }, (_, at) => {
		const offset = (at % TAPS) - (TAPS / 2 - 1) - Math.floor(at / TAPS) / PHASES;
		const sinc = offset === 0 ? cutoff : Math.sin(Math.PI * cutoff * offset) / (Math.PI * offset);
		return sinc * Math.cos((Math.PI * offset) / TAPS) ** 2;
	});
	let kept = new Float32Array(TAPS - 1);
	/** Where the next output lies in `kept`, in 1/`to` of a sample, so that no rounding builds up. */
	let position = 0;

	return (block) => {
		const input = new Float32Array(kept.length + block.length);
		input.set(kept);
		input.set(block, kept.length);
		const output = new Float32Array(Math.max(0, Math.ceil((block.length * to - position) / from)));
		for (let at = 0; at < output.length; at++, position += from) {
			const first = Math.floor(position / to);
			const phase = Math.floor(((position % to) * PHASES) / to) * TAPS;
			let sum = 0;
			for (let tap = 0; tap < TAPS; tap++) sum += (input[first + tap] ?? 0) * (kernel[phase + tap] ?? 0);
			output[at] = sum;
		}
		position -= block.length * to;
		kept = input.slice(block.length);
		return output;
	};
}

/** Returns a function that takes a device's blocks and gives the frames that each one completes. */
export function framer(deviceRate: number): (block: Float32Array) => Int16Array<ArrayBuffer>[] {
	const resample = resampler(deviceRate, RATE);
	let frame = new Int16Array(FRAME_SAMPLES);
	let filled = 0;
	return (block) => {
		const frames = [];
		for (const sample of resample(block)) {
			frame[filled++] = Math.max(-1, Math.min(1, sample)) * 32_767;
			if (filled < FRAME_SAMPLES) continue;
			frames.push(frame);
			frame = new Int16Array(FRAME_SAMPLES);
			filled = 0;
		}
		return frames;
	};
}
