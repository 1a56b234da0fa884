/** A call through real Pi to a peer that sends every frame back: the delay from microphone to speaker, and the cost. */
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { binary } from "../../support/index.ts";
import { voiceSandbox } from "../../voice/service.ts";
import { HAS_SOUND, RATE, soundServer, speech, tone } from "../../voice/sound.ts";
import { median, processTree, treeMemory } from "../report.ts";

const BEEPS = 11;
/** Linux counts CPU time in hundredths of a second. */
const TICK_MS = 10;

function cpuMs(pid) {
	const ticks = processTree(pid).flatMap((each) =>
		readFileSync(`/proc/${each}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11, 13),
	);
	return ticks.reduce((sum, each) => sum + Number(each) * TICK_MS, 0);
}

/** When each sound that follows a pause begins, in ms. */
function onsets(samples) {
	const loud = [...samples.keys()].filter((at) => Math.abs(samples[at]) > 1500);
	return loud.filter((at, index) => index === 0 || at - loud[index - 1] > RATE / 4).map((at) => (at * 1000) / RATE);
}

export default async function* () {
	if (!HAS_SOUND || process.platform !== "linux") return;
	await using sound = await soundServer();
	const settings = { tools: { customRustBinariesDir: dirname(await binary()) } };
	await using box = await voiceSandbox({ env: sound.env, settings });
	const pi = await box.rpc();
	await pi.command("/codex voice realtime");
	const call = await box.call();
	call.echo = true;
	const talk = await speech("Please run the whole test suite, and then tell me what fails and why. ".repeat(3));
	await sound.play(talk);

	const [cpuBefore, start] = [cpuMs(pi.process.pid), performance.now()];
	await sound.play(talk);
	const cpu = (100 * (cpuMs(pi.process.pid) - cpuBefore)) / (performance.now() - start);
	await call.listen(1);

	const beeps = new Int16Array(BEEPS * RATE * 0.7);
	for (let beep = 0; beep < BEEPS; beep++)
		beeps.set(tone(600 + 90 * beep, 0.06), Math.round((beep + 0.3) * RATE * 0.7));
	using recorded = sound.record();
	await sound.play(beeps);
	const [said, played] = [onsets(recorded("mic")), onsets(recorded("spk"))];
	if (said.length !== BEEPS || played.length !== BEEPS)
		throw new Error(`${played.length} of ${said.length} beeps came back`);

	const delay = median(said.map((at, index) => played[index] - at));
	yield { work: "Voice: microphone to peer to speaker", values: { ours: delay }, target: { max: 150 } };
	yield {
		work: "Voice: CPU in a call, Pi included",
		unit: "%",
		values: { ours: cpu },
		memory: { ours: treeMemory(pi.process.pid) },
		target: { max: 15 },
	};
}
