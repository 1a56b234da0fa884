import { randomBytes } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";

function chunk(type, data) {
	const body = Buffer.concat([Buffer.from(type), data]);
	const framed = Buffer.alloc(body.length + 8);
	framed.writeUInt32BE(data.length);
	body.copy(framed, 4);
	framed.writeUInt32BE(crc32(body), body.length + 4);
	return framed;
}

const RGBA = 6;

/** A grey PNG, flat unless `pixels` gives its bytes. */
export function png(width, height, pixels = Buffer.alloc((width + 1) * height, 128), colourType = 0) {
	for (let row = 0; row < height; row++) pixels[row * (pixels.length / height)] = 0;
	const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, colourType, 0, 0, 0]);
	header.writeUInt32BE(width);
	header.writeUInt32BE(height, 4);
	const parts = [
		chunk("IHDR", header),
		chunk("IDAT", deflateSync(pixels, { level: 1 })),
		chunk("IEND", Buffer.alloc(0)),
	];
	return Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...parts]);
}

/** Format and size of the image in a data URL, such as `png 4x3`. */
export async function measure(url) {
	const [, declared, data] = url.match(/^data:image\/(\w+);base64,(.*)$/);
	const { format, width, height } = await new Bun.Image(Buffer.from(data, "base64")).metadata();
	if (format !== declared) throw new Error(`A ${format} is labelled ${declared}`);
	return `${format} ${width}x${height}`;
}

/** Lines of text-like marks on a light ground, in colour. Each `seed` gives another picture. */
export function screenshot(width, height, seed = 0) {
	const stride = Math.ceil((width * 3) / 4) * 4;
	const bitmap = Buffer.alloc(54 + stride * height, 245);
	bitmap.fill(0, 0, 54).write("BM");
	for (const [at, value] of Object.entries({ 2: bitmap.length, 10: 54, 14: 40, 18: width, 22: height, 26: 0x180001 }))
		bitmap.writeUInt32LE(value, Number(at));
	for (let y = 0; y < height; y++) {
		const line = Math.floor(y / 24);
		const length = y % 24 < 12 ? (crc32(`${seed} ${line}`) % width) - 8 : 0;
		for (let x = 0; x < length; x += 8) {
			const at = 54 + y * stride + x * 3;
			const mark = crc32(`${crc32(`${line} ${x}`) % 40} ${(y % 24) >> 1}`);
			bitmap.fill(Buffer.of(30, 40 * (line % 4), 60), at + 3 * (mark % 3), at + 3 * (2 + (mark % 5)));
		}
	}
	return new Bun.Image(bitmap);
}

/** Files `shot0`, `shot1`…, one for each round of a benchmark, so that no cache can answer. */
export async function screenshots(count, width, height, format) {
	const files = {};
	for (let n = 0; n < count; n++) files[`shot${n}.${format}`] = await screenshot(width, height, n)[format]().bytes();
	return files;
}

/** Black ink on a see-through ground that hides noise, which also keeps the file large. */
export function inkOnGlass(side) {
	const pixels = randomBytes((side * 4 + 1) * side);
	for (let y = 0; y < side; y++) {
		for (let x = 0; x < side; x++) {
			const at = y * (side * 4 + 1) + 1 + x * 4;
			if (y % 100 < 20) pixels.writeUInt32BE(0xff, at);
			else pixels[at + 3] = 0;
		}
	}
	return png(side, side, pixels, RGBA);
}
