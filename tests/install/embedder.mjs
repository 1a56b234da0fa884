/** A host that embeds Pi through its SDK, and finds pi-codex in the agent directory. */
import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";

const { session } = await createAgentSession({ sessionManager: SessionManager.inMemory() });
await session.bindExtensions({});
await session.setModel(session.modelRuntime.getModel("openai-codex", "gpt-6-sol"));
await session.prompt("go");
console.log(session.getLastAssistantText());
session.dispose();
