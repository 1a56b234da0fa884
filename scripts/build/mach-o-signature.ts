/**
 * Signs and checks macOS executables on any system. Compiling changes Bun's executable, and for x64 Bun leaves its own
 * signature in place, which then no longer matches. macOS may kill such a program.
 *
 * The signature is "ad hoc", as a linker writes it: a SHA-256 for each page of the file, and no certificate. The layout
 * is that of Apple's `mach-o/loader.h` and `kern/cs_blobs.h`. The file's headers are little-endian, and the signature's
 * are big-endian.
 */

const MACH_O_64 = 0xfeedfacf;
const LC_SEGMENT_64 = 0x19;
const LC_CODE_SIGNATURE = 0x1d;
const EMBEDDED_SIGNATURE = 0xfade0cc0;
const CODE_DIRECTORY = 0xfade0c02;
const DIRECTORY_VERSION = 0x20400;
const AD_HOC_AND_LINKER_SIGNED = 0x20002;
const MAIN_BINARY = 1n;
const SHA_256 = 2;
const HASH_BYTES = 32;
const PAGE_SHIFT = 12;
const PAGE_BYTES = 2 ** PAGE_SHIFT;

/** The offset of each field in its structure. */
const HEADER = { commandCount: 16, size: 32 };
const SEGMENT = { name: 8, memorySize: 32, fileOffset: 40, fileSize: 48 };
const SIGNATURE_COMMAND = { offset: 8, size: 12 };
/** A container of blobs. The code directory is always the first. */
const CONTAINER = { length: 4, count: 8, firstOffset: 16, sizeWithOneBlob: 20 };
const DIRECTORY = {
	length: 4,
	version: 8,
	flags: 12,
	hashOffset: 16,
	identifierOffset: 20,
	pageCount: 28,
	codeLimit: 32,
	hashSize: 36,
	hashType: 37,
	pageShift: 39,
	codeSegmentOffset: 64,
	codeSegmentSize: 72,
	codeSegmentFlags: 80,
	size: 88,
};

/** Where the load commands that a signature depends on start. */
function findCommands(file: Buffer): { signature: number; text: number; linkEdit: number } {
	if (file.readUInt32LE(0) !== MACH_O_64) throw new Error("It is not a 64-bit Mach-O file.");
	const found = new Map<string, number>();
	for (let left = file.readUInt32LE(HEADER.commandCount), at = HEADER.size; left > 0; left--) {
		const kind = file.readUInt32LE(at);
		const name = file.toString("latin1", at + SEGMENT.name, at + SEGMENT.name + 16).replaceAll("\0", "");
		if (kind === LC_SEGMENT_64) found.set(name, at);
		if (kind === LC_CODE_SIGNATURE) found.set("signature", at);
		at += file.readUInt32LE(at + 4);
	}
	const [signature, text, linkEdit] = ["signature", "__TEXT", "__LINKEDIT"].map((name) => found.get(name));
	if (!signature || !text || !linkEdit) throw new Error("It has no place for a signature.");
	return { signature, text, linkEdit };
}

function pageHashes(code: Buffer, pageBytes: number): Buffer[] {
	return Array.from({ length: Math.ceil(code.length / pageBytes) }, (_, page) =>
		Bun.CryptoHasher.hash("sha256", code.subarray(page * pageBytes, (page + 1) * pageBytes)),
	);
}

/** Why the signature does not match the file, or undefined when it does. A certificate is not looked at. */
export function signatureFault(file: Buffer): string | undefined {
	const commands = findCommands(file);
	const start = file.readUInt32LE(commands.signature + SIGNATURE_COMMAND.offset);
	const end = start + file.readUInt32LE(commands.signature + SIGNATURE_COMMAND.size);
	const linkEditEnd =
		file.readBigUInt64LE(commands.linkEdit + SEGMENT.fileOffset) +
		file.readBigUInt64LE(commands.linkEdit + SEGMENT.fileSize);
	if (end !== file.length || Number(linkEditEnd) !== end) return "The signature is not at the end of the file.";
	if (file.readUInt32BE(start) !== EMBEDDED_SIGNATURE) return "There is no signature where the header says.";

	const directory = file.subarray(start + file.readUInt32BE(start + CONTAINER.firstOffset));
	if (directory.readUInt32BE(0) !== CODE_DIRECTORY || directory[DIRECTORY.hashType] !== SHA_256)
		return "The signature has no SHA-256 hashes.";
	const actual = pageHashes(file.subarray(0, start), 2 ** directory.readUInt8(DIRECTORY.pageShift));
	const coversFile =
		directory.readUInt32BE(DIRECTORY.codeLimit) === start &&
		directory.readUInt32BE(DIRECTORY.pageCount) === actual.length;
	if (!coversFile) return "The signature does not cover the whole file.";
	const recorded = directory.subarray(directory.readUInt32BE(DIRECTORY.hashOffset));
	const bad = actual.filter(
		(hash, page) => !hash.equals(recorded.subarray(page * HASH_BYTES, (page + 1) * HASH_BYTES)),
	);
	return bad.length > 0 ? `${bad.length} of ${actual.length} pages do not match their hashes.` : undefined;
}

/** The file with an ad hoc signature in place of the one that it has. Changes the headers in `file` too. */
export function signAdHoc(file: Buffer, identifier: string): Buffer {
	const commands = findCommands(file);
	const code = file.subarray(0, file.readUInt32LE(commands.signature + SIGNATURE_COMMAND.offset));
	const pageCount = Math.ceil(code.length / PAGE_BYTES);
	const name = Buffer.from(`${identifier}\0`);
	const directoryLength = DIRECTORY.size + name.length + pageCount * HASH_BYTES;
	const signatureLength = CONTAINER.sizeWithOneBlob + directoryLength;

	// The headers are among the hashed pages, so they must have their final sizes first.
	const linkEditStart = Number(code.readBigUInt64LE(commands.linkEdit + SEGMENT.fileOffset));
	const linkEditSize = code.length + signatureLength - linkEditStart;
	const linkEditMemory = Math.ceil(linkEditSize / PAGE_BYTES) * PAGE_BYTES;
	code.writeUInt32LE(signatureLength, commands.signature + SIGNATURE_COMMAND.size);
	code.writeBigUInt64LE(BigInt(linkEditSize), commands.linkEdit + SEGMENT.fileSize);
	code.writeBigUInt64LE(BigInt(linkEditMemory), commands.linkEdit + SEGMENT.memorySize);

	const container = Buffer.alloc(CONTAINER.sizeWithOneBlob);
	container.writeUInt32BE(EMBEDDED_SIGNATURE);
	container.writeUInt32BE(signatureLength, CONTAINER.length);
	container.writeUInt32BE(1, CONTAINER.count);
	container.writeUInt32BE(container.length, CONTAINER.firstOffset);

	const directory = Buffer.alloc(DIRECTORY.size);
	directory.writeUInt32BE(CODE_DIRECTORY);
	directory.writeUInt32BE(directoryLength, DIRECTORY.length);
	directory.writeUInt32BE(DIRECTORY_VERSION, DIRECTORY.version);
	directory.writeUInt32BE(AD_HOC_AND_LINKER_SIGNED, DIRECTORY.flags);
	directory.writeUInt32BE(DIRECTORY.size + name.length, DIRECTORY.hashOffset);
	directory.writeUInt32BE(DIRECTORY.size, DIRECTORY.identifierOffset);
	directory.writeUInt32BE(pageCount, DIRECTORY.pageCount);
	directory.writeUInt32BE(code.length, DIRECTORY.codeLimit);
	directory.writeUInt8(HASH_BYTES, DIRECTORY.hashSize);
	directory.writeUInt8(SHA_256, DIRECTORY.hashType);
	directory.writeUInt8(PAGE_SHIFT, DIRECTORY.pageShift);
	directory.writeBigUInt64BE(code.readBigUInt64LE(commands.text + SEGMENT.fileOffset), DIRECTORY.codeSegmentOffset);
	directory.writeBigUInt64BE(code.readBigUInt64LE(commands.text + SEGMENT.fileSize), DIRECTORY.codeSegmentSize);
	directory.writeBigUInt64BE(MAIN_BINARY, DIRECTORY.codeSegmentFlags);

	return Buffer.concat([code, container, directory, name, ...pageHashes(code, PAGE_BYTES)]);
}
