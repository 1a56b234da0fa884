/** A host that embeds Pi: two sessions on one model runtime, of which the later ends first. */
import { createAgentSession, DefaultResourceLoader, getAgentDir, ModelRuntime } from "@earendil-works/pi-coding-agent";

const modelRuntime = await ModelRuntime.create();

async function start() {
	const resourceLoader = new DefaultResourceLoader({
		cwd: process.cwd(),
		agentDir: getAgentDir(),
		additionalExtensionPaths: [process.argv[2]],
	});
	await resourceLoader.reload();
	const model = modelRuntime.getModel("openai-codex", "gpt-6-sol");
	const { session } = await createAgentSession({ resourceLoader, modelRuntime, model });
	await session.bindExtensions({});
	return session;
}

const parent = await start();
await parent.prompt("one");
const child = await start();
await child.prompt("two");
await parent.prompt("three");
child.dispose();
await parent.prompt("four");
parent.dispose();
