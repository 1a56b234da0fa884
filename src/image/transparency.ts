const PNG_COLOUR_TYPE_OFFSET = 25;
const PNG_HAS_ALPHA = 4;

/**
 * Whether an image may have see-through pixels, as far as its header says. Such an image must never become a JPEG:
 * the encoder drops the alpha channel, so black ink turns into black on black and hidden pixels show.
 */
export function mayBeTransparent(bytes: Buffer, format: string): boolean {
	if (format === "png") {
		const hasAlphaChannel = ((bytes[PNG_COLOUR_TYPE_OFFSET] ?? 0) & PNG_HAS_ALPHA) !== 0;
		return hasAlphaChannel || bytes.subarray(0, bytes.indexOf("IDAT")).includes("tRNS");
	}
	// The simple lossy form of WebP has no alpha channel.
	return format === "webp" ? bytes.toString("latin1", 12, 16) !== "VP8 " : format !== "jpeg";
}
