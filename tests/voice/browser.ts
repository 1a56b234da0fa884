import { join } from "node:path";
import { chromium } from "playwright-core";
import { available, until } from "../support/index.ts";

const executablePath = ["chromium", "chromium-browser", "google-chrome"].map((name) => Bun.which(name)).find(Boolean);
export const HAS_BROWSER = available("chromium", executablePath ?? "");

/** Chromium with a file for its microphone, kept off the network. */
export function launchBrowser(microphone, env) {
	return chromium.launch({
		executablePath,
		env,
		ignoreDefaultArgs: ["--mute-audio"],
		chromiumSandbox: process.getuid?.() !== 0,
		args: [
			"--disable-gpu",
			"--disable-quic",
			"--no-first-run",
			"--disable-background-networking",
			"--disable-component-update",
			"--disable-sync",
			"--use-fake-ui-for-media-stream",
			"--use-fake-device-for-media-stream",
			`--use-file-for-fake-audio-capture=${microphone}`,
		],
	});
}

const AXE = Bun.resolveSync("axe-core/axe.min.js", import.meta.dir);

/** Opens a tab, with the steps that tests take on the page. Its uncaught errors are added to `problems`. */
export async function openTab(context, url, problems) {
	const page = await context.newPage();
	page.on("pageerror", (error) => problems.push(error.message));
	await page.addInitScript(() => {
		const open = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
		window.streams = [];
		if (open) navigator.mediaDevices.getUserMedia = async (wanted) => streams[streams.push(await open(wanted)) - 1];
	});
	await page.goto(url);

	const button = (name) => page.getByRole("button", { name, exact: typeof name === "string" });
	const draft = () => page.inputValue("#draft");
	/** A failure says what the page showed instead. */
	const waitFor = (what, probe) =>
		until(probe, () => what, undefined, 30).catch(async (error) => {
			throw new Error(
				`${error.message}. The draft is "${await draft()}", after:\n${(await page.innerText("body")).slice(-600)}`,
			);
		});
	return {
		page,
		button,
		draft,
		tap: (name) => button(name).click(),
		sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor({ timeout: 45_000 }),
		statusBecomes: (text) => waitFor(text, async () => (await page.textContent("#activity")).startsWith(text)),
		draftBecomes: (text) => waitFor(`the draft "${text}"`, async () => (await draft()) === text),
		microphoneBecomes: (open) =>
			waitFor(`microphone ${open}`, async () => (await page.evaluate(() => streams.some((s) => s.active))) === open),
		/** Types at the caret. */
		async type(text) {
			await page.focus("#draft");
			await page.keyboard.insertText(text);
		},
		async send(text) {
			await page.fill("#draft", text);
			await button("Send").click();
		},
		/** The text of each row of the conversation. For a step, that is its heading. */
		rows: () =>
			page.$$eval("#conversation > *", (rows) =>
				rows.map((row) => (row.querySelector("summary") ?? row).textContent.trim()),
			),
		/** What axe finds against WCAG A and AA, and whether the page is wider than the screen. */
		async accessibilityFaults() {
			await page.evaluate(await Bun.file(AXE).text());
			return page.evaluate(async () => {
				const { violations } = await axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21aa"] });
				const faults = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
				return document.documentElement.scrollWidth > screen.width ? [...faults, "too wide"] : faults;
			});
		},
		/** Set PI_CODEX_TEST_SHOTS to a folder to get a screenshot at each of these points. */
		async shoot(name) {
			const folder = process.env.PI_CODEX_TEST_SHOTS;
			const size = page.viewportSize();
			for (const [width, height] of folder
				? [
						[320, 568],
						[390, 760],
					]
				: []) {
				await page.setViewportSize({ width, height });
				await page.screenshot({ path: join(folder, `${name}-${width}.png`) });
			}
			await page.setViewportSize(size);
		},
	};
}

/** A phone: a browser profile of its own, with one tab open. */
export async function openPhone(browser, url, problems) {
	const options = { viewport: { width: 320, height: 640 }, isMobile: true, ignoreHTTPSErrors: true };
	const context = await browser.newContext(options);
	return { context, ...(await openTab(context, url, problems)) };
}
