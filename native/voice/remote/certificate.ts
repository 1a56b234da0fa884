/** The self-signed certificate of the phone page. It is kept, so that a phone has to accept it only once. */
import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { generate } from "selfsigned";
import { readText, writeAtomic } from "../../../src/common/files.ts";
import { statePath } from "../../../src/common/paths.ts";

const DAY_MS = 86_400_000;
const FORMAT = 1;

/** Where phones can reach a server that listens on `host`. */
export function addressesOf(host: string): string[] {
	if (host !== "0.0.0.0" && host !== "::") return [host];
	const addresses = Object.entries(networkInterfaces())
		.filter(([name]) => !/^(docker|br-|veth|virbr|cni|podman)/.test(name))
		.flatMap(([, entries = []]) => entries.filter(({ family, internal }) => family === "IPv4" && !internal))
		.map(({ address }) => address);
	// The first goes in the QR code, and a phone is most likely on the home network.
	const atHome = (address: string) => Number(address.startsWith("192.168."));
	return [...addresses.sort((a, b) => atHome(b) - atHome(a)), "localhost"];
}

/** The stored certificate, if it covers every name and has more than a week left. */
function readUsable(path: string, names: string[]): { cert: string; key: string } | undefined {
	try {
		const { version, cert, key } = JSON.parse(readText(path) ?? "");
		const parsed = new X509Certificate(cert);
		const fresh = Date.parse(parsed.validTo) - Date.now() > 7 * DAY_MS;
		const covered = names.every((name) => (isIP(name) ? parsed.checkIP(name) : parsed.checkHost(name)));
		return version === FORMAT && fresh && covered ? { cert, key } : undefined;
	} catch {
		return undefined;
	}
}

export async function certificateFor(agentDir: string, addresses: string[]): Promise<{ cert: string; key: string }> {
	const path = statePath(agentDir, "voice", "certificate.json");
	const names = [...new Set([...addresses, "localhost", "127.0.0.1"])];
	const existing = readUsable(path, names);
	if (existing) return existing;

	const altNames = [...names, ...(/^[\w.-]+$/.exec(hostname()) ?? [])].map((name) =>
		isIP(name) ? { type: 7 as const, ip: name } : { type: 2 as const, value: name },
	);
	const { cert, private: key } = await generate([{ name: "commonName", value: "pi-codex GipPity" }], {
		keyType: "ec",
		algorithm: "sha256",
		notBeforeDate: new Date(Date.now() - DAY_MS),
		notAfterDate: new Date(Date.now() + 364 * DAY_MS),
		extensions: [
			{ name: "basicConstraints", cA: false },
			{ name: "extKeyUsage", serverAuth: true },
			{ name: "subjectAltName", altNames },
		],
	});
	try {
		writeAtomic(path, JSON.stringify({ version: FORMAT, cert, key }));
	} catch {
		// On a full or read-only disk, phones are asked to accept a new one each time.
	}
	return { cert, key };
}
