import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../support/index.ts";

const pages = ["README.md", "AGENTS.md", "CHANGELOG.md", ...new Bun.Glob("docs/*.md").scanSync(ROOT)];
const read = (path) => readFileSync(join(ROOT, path), "utf8");

/** As GitHub makes them from headings. */
const anchorsOf = (path) =>
	[...read(path).matchAll(/^#+ (.+)$/gm)].map(([, title]) =>
		title
			.toLowerCase()
			.replace(/[^\w\s-]/g, "")
			.replaceAll(" ", "-"),
	);

test("every link in the manual leads to a file and a heading that exist", () => {
	const links = pages.flatMap((page) =>
		[...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, file, anchor]) => ({
			page,
			target: file ? join(dirname(page), file) : page,
			anchor,
		})),
	);
	expect(links.length).toBeGreaterThan(50);
	const broken = links.filter(
		({ target, anchor }) => !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
	);
	expect(broken).toEqual([]);
});

test("the architecture page lists every assumption about Pi", () => {
	const files = [...new Bun.Glob("*.ts").scanSync(join(ROOT, "extension/pi-compat"))];
	expect(files.filter((name) => !read("docs/architecture.md").includes(`\`${name}\``))).toEqual([]);
});
