/** The real Codex CLI, logged in to a sandbox's backend and to nothing else. */
import { join } from "node:path";
import { lazy } from "../../src/common/values.ts";
import { loopbackToken } from "../../src/selftest/account.ts";
import { codexCli } from "./releases.ts";

const ACCOUNT = "loopback-account";

/** Account calls need a port of their own: on a shared origin, Codex moves model traffic to HTTPS. */
const accountOrigin = lazy(() => {
	const server = Bun.serve({
		hostname: "127.0.0.1",
		port: 0,
		fetch(request) {
			const { pathname, host } = new URL(request.url);
			if (!pathname.endsWith("/wham/accounts/check")) return new Response(null, { status: 404 });
			const routing = { workspace_backend_origin: `https://${host}`, account_routing_override: "NO_CONSTRAINT" };
			return Response.json({ accounts: [{ id: ACCOUNT, ...routing }] });
		},
	});
	server.unref();
	return server.url.origin;
});

function config(model, origin) {
	const off = ["apps", "plugins", "remote_plugin", "daemon_auto_start", "daemon_updates", "shell_snapshot"];
	return `model = "${model}"
openai_base_url = "${origin}/backend-api/codex"
chatgpt_base_url = "${accountOrigin()}/backend-api"
cli_auth_credentials_store = "file"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics = { enabled = false }
feedback = { enabled = false }
otel = { exporter = "none", trace_exporter = "none", metrics_exporter = "none" }
[features]
unbounded_connection_retries = false
${off.map((feature) => `${feature} = false`).join("\n")}
`;
}

/** Resolves to a function that starts `codex exec`. `gpt-5.5` has direct tools; `gpt-6.1-sol` has Lite and Code Mode. */
export async function startCodex(box, model = "gpt-5.5") {
	const executable = await codexCli();
	const home = join(box.home, ".codex");
	const token = loopbackToken(ACCOUNT);
	const tokens = { id_token: token, access_token: token, refresh_token: "unused", account_id: ACCOUNT };
	box.write(
		{
			"config.toml": config(model, box.backend.origin),
			"auth.json": { auth_mode: "chatgpt", tokens, last_refresh: new Date().toISOString() },
		},
		home,
	);
	// An empty list keeps the bundled catalog.
	box.backend.routes.set("GET /backend-api/codex/models", () => Response.json({ models: [] }));
	const env = {
		SHELL: Bun.which("bash") ?? "/bin/sh",
		CODEX_HOME: home,
		// Whatever it might send to another host goes to the backend instead, which passes nothing on.
		HTTPS_PROXY: box.backend.origin,
		HTTP_PROXY: box.backend.origin,
		NO_PROXY: "127.0.0.1,localhost",
		CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${accountOrigin()}/oauth/token`,
		CODEX_REVOKE_TOKEN_URL_OVERRIDE: `${accountOrigin()}/oauth/revoke`,
		CODEX_AUTHAPI_BASE_URL: accountOrigin(),
	};
	return (prompt = "go") =>
		box.spawn([executable, "exec", "--strict-config", "--skip-git-repo-check", "--json", prompt], { env });
}
