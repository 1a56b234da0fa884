import { createChannel, type Methods, type Peer } from "./channel.ts";

/**
 * The helper's side of the channel: answers the parent's calls with `handlers` and returns the way to call back.
 * The process exits when the parent goes away, also by `kill -9`, so `process.on("exit")` is the place to clean up.
 */
export function serve<Own extends Methods<Own>, Parent = object>(handlers: Own): Peer<Parent> {
	const channel = createChannel<Parent>((message) => process.send?.(message), handlers);
	process.on("message", channel.receive);
	for (const event of ["disconnect", "SIGTERM", "SIGHUP"]) process.on(event, () => process.exit(0));
	return channel;
}
