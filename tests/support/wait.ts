/** Resolves to the first truthy result of `probe`. Tests wait for states, never for fixed times. */
export async function until(probe, describe: () => string = () => String(probe), timeout = 45_000, pause = 10) {
	const deadline = Date.now() + timeout;
	for (;;) {
		const result = await probe();
		if (result) return result;
		if (Date.now() > deadline) throw new Error(`Timed out waiting for ${describe()}`);
		await Bun.sleep(pause);
	}
}
