import { crc32, deflateSync } from "node:zlib";

function chunk(type, data) {
	const body = Buffer.concat([Buffer.from(type), data]);
	const framed = Buffer.alloc(body.length + 8);
	framed.writeUInt32BE(data.length);
	body.copy(framed, 4);
	framed.writeUInt32BE(crc32(body), body.length + 4);
	return framed;
}

/** A grey PNG, flat unless `pixels` gives its bytes. */
export function png(width, height, pixels = Buffer.alloc((width + 1) * height, 128)) {
	for (let row = 0; row < height; row++) pixels[row * (width + 1)] = 0;
	const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0]);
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
