/** `PI_OFFLINE` forbids network use that nobody asked for. */
export function isOffline(): boolean {
	return /^(1|true|yes)$/i.test(process.env.PI_OFFLINE ?? "");
}
