/** Finds damage and rare features that Bun's decoders accept but the provider's may refuse. */
import { crc32 } from "node:zlib";

/** Whether the file can be sent to the provider unchanged. If not, it is decoded and encoded again. */
export function isPlain(bytes: Buffer, format: string): boolean {
	// A JPEG with Exif data may lie on its side.
	if (format === "jpeg") return bytes.readUInt16BE(bytes.length - 2) === 0xffd9 && !bytes.includes("Exif\0\0");
	return format === "png" ? isPlainPng(bytes) : format === "webp";
}

/** Every checksum holds, it is no animation, and the file ends with the end chunk. */
function isPlainPng(bytes: Buffer): boolean {
	for (let at = 8; at + 12 <= bytes.length; ) {
		const end = at + 12 + bytes.readUInt32BE(at);
		const type = bytes.toString("latin1", at + 4, at + 8);
		if (end > bytes.length || type === "acTL") return false;
		if (crc32(bytes.subarray(at + 4, end - 4)) !== bytes.readUInt32BE(end - 4)) return false;
		if (type === "IEND") return end === bytes.length;
		at = end;
	}
	return false;
}

/** The decoder fills the rest of a cut JPEG with grey, which a model would take for part of the picture. */
export function isCutJpeg(bytes: Buffer): boolean {
	// The segments before the scan may hold a thumbnail with an end marker of its own.
	let at = 2;
	while (at + 4 <= bytes.length && bytes[at] === 0xff && bytes[at + 1] !== 0xda) {
		at += bytes[at + 1] === 0xff ? 1 : 2 + bytes.readUInt16BE(at + 2);
	}
	return !bytes.includes(Buffer.of(0xff, 0xd9), at);
}
