/** Decodes and shrinks images with Bun's native codecs, outside Pi's process. */
import { errorCode } from "../../src/common/errors.ts";
import { serve } from "../../src/helper/serve.ts";
import { type FittedImage, fitSize, type ImageHelper, type ImageLimits, INVALID_IMAGE } from "../../src/image/fit.ts";
import { mayBeTransparent } from "../../src/image/transparency.ts";
import { isCutJpeg, isPlain } from "./soundness.ts";

const MAX_PIXELS = 150_000_000;

async function fit(bytes: Buffer, limits: ImageLimits): Promise<FittedImage> {
	const open = () => new Bun.Image(bytes, { maxPixels: MAX_PIXELS });
	const { format, ...original } = await open().metadata();
	if (format === "jpeg" && isCutJpeg(bytes)) throw new Error("The file is cut off.");
	const origin = { originalWidth: original.width, originalHeight: original.height };
	let size = fitSize(original, limits);
	const whole = size.width === original.width && size.height === original.height;
	if (whole && isPlain(bytes, format) && (bytes.length + 2) * (4 / 3) < limits.maxBytes) {
		// Only a full decode shows damage behind a sound header.
		await open().resize(1, 1, { filter: "nearest" }).png().bytes();
		return { data: bytes.toString("base64"), mimeType: `image/${format}`, ...size, ...origin };
	}
	// Tries a PNG unless the source is a JPEG, then a JPEG unless transparency would be lost, then smaller sizes.
	const staysLossless = mayBeTransparent(bytes, format);
	for (let lossless = format !== "jpeg"; ; lossless = staysLossless) {
		const resized = open().resize(size.width, size.height);
		const data = await (lossless ? resized.png() : resized.jpeg({ quality: 85 })).toBase64();
		if (data.length < limits.maxBytes)
			return { data, mimeType: lossless ? "image/png" : "image/jpeg", ...size, ...origin };
		if (lossless && !staysLossless) continue;
		if (size.width * size.height === 1) throw new Error("No size fits the limit.");
		size = fitSize(original, { ...limits, maxWidth: size.width * 0.75, maxHeight: size.height * 0.75 });
	}
}

serve<ImageHelper>({
	fit: async (path, limits) =>
		fit(Buffer.from(await Bun.file(path).arrayBuffer()), limits).catch((error) =>
			errorCode(error) === "ERR_IMAGE_TOO_MANY_PIXELS"
				? `it has more than ${MAX_PIXELS / 1e6} megapixels`
				: INVALID_IMAGE,
		),
});
