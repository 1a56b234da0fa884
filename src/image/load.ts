/**
 * Turns a path from a model into an image that is safe to put in history, where a bad one would fail every later turn.
 * `loadImage` finds the file, then has the image helper decode and shrink it, or Pi's slower codec if there is no helper.
 *
 * - `fit.ts`: a model's limits, and the size at which an image meets them
 * - `transparency.ts`: which images must not become JPEGs
 * - `detail.ts`: marks images in a request with the detail that the model asked for
 */
import { readFileSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { convertToPng, detectSupportedImageMimeTypeFromFile, resizeImage } from "@earendil-works/pi-coding-agent";
import { errorCode, errorMessage } from "../common/errors.ts";
import { expandHome, nativePath } from "../common/paths.ts";
import { type Helper, type HelperCommand, startHelper } from "../helper/start.ts";
import { type FittedImage, fitSize, type ImageHelper, type ImageLimits, INVALID_IMAGE } from "./fit.ts";
import { mayBeTransparent } from "./transparency.ts";

const MAX_FILE_BYTES = 100 * 2 ** 20;
const KEEP_HELPER = { pixels: 4_000_000, ms: 30_000 };

/** A large image takes hundreds of megabytes to decode, and a model may ask for dozens at once. */
const MAX_DECODERS = 3;
const decoding = new Set<Promise<unknown>>();

/** Holds the helper that waits for another image, if there is one. */
export type SpareHelper = { helper: Helper<ImageHelper>; expiry: NodeJS.Timeout }[];

export interface ImageSource {
	cwd: string;
	/** Refuse a file whose real path is outside `cwd`. */
	workspaceOnly: boolean;
	/** May throw: Pi's slower codec then does the work. */
	helperCommand(): HelperCommand;
	signal: AbortSignal | undefined;
	spare?: SpareHelper;
}

export async function loadImage(path: string, limits: ImageLimits, source: ImageSource): Promise<FittedImage> {
	const real = locate(path, source);
	while (decoding.size >= MAX_DECODERS) await Promise.race(decoding).catch(() => {});
	source.signal?.throwIfAborted();
	const work = fitInHelper(real, limits, source).catch(() => {
		source.signal?.throwIfAborted();
		return fitInPi(real, limits);
	});
	decoding.add(work);
	const image = await work.finally(() => decoding.delete(work));
	if (!image || typeof image === "string") throw new Error(`unable to process image: ${image ?? INVALID_IMAGE}`);
	return image;
}

export function dataUrl({ mimeType, data }: { mimeType: string; data: string }): string {
	return `data:${mimeType};base64,${data}`;
}

function locate(given: string, { cwd, workspaceOnly }: ImageSource): string {
	const places = spellings(given).map((spelling) => resolve(cwd, nativePath(expandHome(spelling))));
	const [path] = places;
	const real = firstRealPath(places);
	const inside = workspaceOnly ? relative(realpathSync(cwd), real) : "";
	if (inside.split(sep)[0] === ".." || isAbsolute(inside)) {
		throw new Error(`image path \`${path}\` is outside the workspace, and tools.viewImageWorkspaceOnly is on`);
	}
	const stats = statSync(real);
	if (!stats.isFile()) throw new Error(`image path \`${path}\` is not a file`);
	if (stats.size > MAX_FILE_BYTES) throw new Error("unable to process image: the file is larger than 100 MiB");
	return real;
}

/** The path as it is written, then what it may stand for. */
function spellings(given: string): string[] {
	const path = given.startsWith("file://") ? fileURLToPath(given) : given;
	// Pi's editor marks a file with @, and a terminal escapes the path of one that is dropped on it.
	const pasted = path.replace(/^@/, "").replace(/\\(?=[ '()&])/g, "");
	// macOS names screenshots with characters that a model retypes as plain ones.
	const screenshot = pasted.replace(/ (?=[AP]M\b[^/]*$)/i, "\u202f").replace(/'(?=[^/]*$)/g, "\u2019");
	return [path, ...[pasted, screenshot].flatMap((each) => [each, each.normalize("NFC"), each.normalize("NFD")])];
}

function firstRealPath(places: string[]): string {
	let reason = "No such file or directory";
	for (const place of places) {
		try {
			return realpathSync(place);
		} catch (error) {
			if (errorCode(error) !== "ENOENT") reason = errorMessage(error);
		}
	}
	throw new Error(`unable to locate image at \`${places[0]}\`: ${reason}`);
}

/** A decoder keeps its memory, so a helper that has handled a large image is ended. Any other waits for the next. */
async function fitInHelper(path: string, limits: ImageLimits, { helperCommand, signal, spare }: ImageSource) {
	const waiting = spare?.pop();
	clearTimeout(waiting?.expiry);
	const helper = waiting?.helper.process.connected
		? waiting.helper
		: startHelper<ImageHelper>(helperCommand(), "image");
	let small = false;
	signal?.addEventListener("abort", helper.stop);
	try {
		const image = await helper.call("fit", path, limits);
		small = typeof image !== "string" && image.originalWidth * image.originalHeight <= KEEP_HELPER.pixels;
		return image;
	} finally {
		signal?.removeEventListener("abort", helper.stop);
		if (small && spare?.length === 0) spare.push({ helper, expiry: setTimeout(helper.stop, KEEP_HELPER.ms).unref() });
		else helper.stop();
	}
}

async function fitInPi(path: string, limits: ImageLimits): Promise<FittedImage | string | null> {
	const mimeType = await detectSupportedImageMimeTypeFromFile(path);
	if (!mimeType) return null;
	const bytes = readFileSync(path);
	const resize = (maxWidth: number, maxHeight: number) =>
		resizeImage(bytes, mimeType, { maxWidth, maxHeight, maxBytes: limits.maxBytes });
	// Pi's codec knows no patch budget, and tells an image's size only by processing it.
	let image = await resize(limits.maxWidth, limits.maxHeight);
	if (!image) return null;
	const { width, height } = fitSize({ width: image.originalWidth, height: image.originalHeight }, limits);
	if (image.width > width + 1 || image.height > height + 1) image = await resize(width, height);
	if (image?.mimeType === "image/jpeg" && mayBeTransparent(bytes, mimeType.replace("image/", "")))
		return "shrinking it without the pi-codex helper would lose its transparency. View a smaller copy";
	if (image?.mimeType !== "image/bmp" && image?.mimeType !== "image/gif") return image;
	const png = await convertToPng(image.data, image.mimeType);
	return png && { ...image, ...png };
}
