/** How two extensions find each other on Pi's event bus, whichever of them loads first. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Channels keep the name of the package that introduced them, so that existing extensions keep working. */
export const CHANNEL_PREFIX = "@howaboua/pi-codex-conversion";

export interface Handshake {
	/** Every payload carries this as `protocol`. */
	protocol: string | number;
	request: string;
	available: string;
}

export interface Connection<Service> {
	/** Undefined while no host has answered, and after either side has shut down. */
	readonly service: Service | undefined;
	readonly available: boolean;
	dispose(): void;
}

type Bus = Pick<ExtensionAPI, "events" | "on">;
type Announced = { protocol?: unknown; isActive?(): boolean } | undefined;

/** The usual channels: `<prefix>/<name>/v1/request` and `/available`, with their stem as the protocol. */
export function handshakeFor(name: string): Handshake {
	const protocol = `${CHANNEL_PREFIX}/${name}/v1`;
	return { protocol, request: `${protocol}/request`, available: `${protocol}/available` };
}

/** The host's side: announces `members`, plus `protocol` and `isActive`, now and on every request until shutdown. */
export function offerService(pi: Bus, { protocol, request, available }: Handshake, members: object): void {
	let active = true;
	const service = { protocol, isActive: () => active, ...members };
	const unsubscribe = pi.events.on(request, (payload) => {
		if ((payload as Announced)?.protocol === protocol) pi.events.emit(available, service);
	});
	pi.on("session_shutdown", () => {
		active = false;
		unsubscribe();
	});
	pi.events.emit(available, service);
}

/** The client's side: runs `attach` once for each host that appears, and what that returns when letting go of it. */
export function connectService<Service extends object>(
	pi: Bus,
	{ protocol, request, available }: Handshake,
	attach?: (service: Service) => (() => void) | undefined,
): Connection<Service> {
	let current: Service | undefined;
	let detach: (() => void) | undefined;
	const live = (service: Announced) => service?.protocol === protocol && service.isActive?.() !== false;

	function use(next: Service | undefined): void {
		detach?.();
		current = next;
		detach = next && attach?.(next);
	}
	const unsubscribe = pi.events.on(available, (service) => {
		if (service !== current && live(service as Announced)) use(service as Service);
	});
	function dispose(): void {
		unsubscribe();
		use(undefined);
	}
	pi.on("session_shutdown", dispose);
	pi.events.emit(request, { protocol });

	return {
		get service() {
			return live(current) ? current : undefined;
		},
		get available() {
			return live(current);
		},
		dispose,
	};
}
