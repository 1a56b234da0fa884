/** What a model accepts, and the size at which an image fits that. */

export interface Size {
	width: number;
	height: number;
}

export interface ImageLimits {
	maxWidth: number;
	maxHeight: number;
	/** Squares of 32 pixels, which is what an image is billed by. */
	maxPatches: number;
	/** Of the base64 text. */
	maxBytes: number;
}

export interface FittedImage extends Size {
	/** Base64. */
	data: string;
	mimeType: string;
	originalWidth: number;
	originalHeight: number;
}

/** The image helper. */
export interface ImageHelper {
	/** A string is the reason why the file cannot be used. */
	fit(path: string, limits: ImageLimits): Promise<FittedImage | string>;
}

export const INVALID_IMAGE = "invalid or unsupported image data";

const PATCH = 32;
export const HIGH_DETAIL: ImageLimits = {
	maxWidth: 2_000,
	maxHeight: 2_000,
	maxPatches: 2_500,
	maxBytes: 4.5 * 2 ** 20,
};
export const ORIGINAL_DETAIL: ImageLimits = { ...HIGH_DETAIL, maxWidth: 6_000, maxHeight: 6_000, maxPatches: 10_000 };

export function fitSize({ width, height }: Size, { maxWidth, maxHeight, maxPatches }: ImageLimits): Size {
	let scale = Math.min(1, maxWidth / width, maxHeight / height);
	const patches = (side: number) => (side * scale) / PATCH;
	if (Math.ceil(patches(width)) * Math.ceil(patches(height)) > maxPatches) {
		scale = Math.min(scale, PATCH * Math.sqrt(maxPatches / (width * height)));
		// A partly covered patch counts as a whole one.
		scale *= Math.min(...[width, height].map((side) => Math.floor(patches(side)) / patches(side)));
	}
	const scaled = (side: number) => Math.max(1, Math.floor(side * scale + 1e-6));
	return { width: scaled(width), height: scaled(height) };
}
