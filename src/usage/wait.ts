/** Waits for `work`, but no longer than `ms`, and leaves no timer behind. */
export async function settlesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
	let timer: NodeJS.Timeout | undefined;
	const late = new Promise<boolean>((resolve) => {
		timer = setTimeout(resolve, ms, false);
	});
	return Promise.race([work.then(() => true), late]).finally(() => clearTimeout(timer));
}
