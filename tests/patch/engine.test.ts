import { describe, expect, test } from "bun:test";
import { readdirSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { resolveLikeShell } from "../../src/patch/paths.ts";
import { modeOf, patchOf, scratch, update } from "./tree.ts";

/** The file after the hunks, and what the model is told. */
async function edit(content, ...lines) {
	using dir = scratch({ files: { f: content } });
	const said = await dir.apply(update("f", ...lines)).then(
		({ summary }) => summary,
		({ message }) => message,
	);
	return { text: dir.tree().f, said: said.replaceAll(`${dir.cwd}/`, "") };
}

describe("placing hunks", () => {
	// biome-ignore format: a table
	test.each([
		["only + lines go under the anchor", "a\nb\nc\n", ["@@ a", "+x"], "a\nx\nb\nc\n"],
		["only + lines under a bare @@ append", "a\nb\n", ["@@", "+x"], "a\nb\nx\n"],
		["an append does not move the cursor", "a\nb\n", ["@@", "+x", "@@", "-a", "+A"], "A\nb\nx\n"],
		["blank lines before the end are no context", "a\n\nb\n", ["@@", "+x", "", ""], "a\n\nb\nx\n"],
		["an anchor may lack its indentation", "x\n  f:\nx\n", ["@@ f:", "-x", "+y"], "x\n  f:\ny\n"],
		["so may that of new lines at their real depth", "c:\n    f:\n        a\n", ["@@ f:", "+        b"], "c:\n    f:\n        b\n        a\n"],
		["or beside the anchor", "f:\n    a()\n    b\n", ["@@ a()", "+    c"], "f:\n    a()\n    c\n    b\n"],
		["or in a list that is not indented", "  k:\n  - a\n", ["@@ k:", "+  - b"], "  k:\n  - b\n  - a\n"],
		["or as a preprocessor line", "{\n  a;\n}\n", ["@@ a;", "+#endif"], "{\n  a;\n#endif\n}\n"],
		["or in a further clause", "if a:\n    b\n    c\n", ["@@ b", "+else:"], "if a:\n    b\nelse:\n    c\n"],
		["or as a further case", "  case 1:\n    a\n", ["@@ case 1:", "+  case 2:"], "  case 1:\n  case 2:\n    a\n"],
		["a stray NUL is not UTF-16", "one \0 two\nb\nc\n", ["@@", "-b", "+B"], "one \0 two\nB\nc\n"],
		["a hunk may repeat its anchor", "f:\nx\n", ["@@ f:", " f:", "-x", "+y"], "f:\ny\n"],
		["two hunks may share an anchor", "x\nc:\nx\nm\nx\n", ["@@ c:", "-m", "+M", "@@ c:", "-x", "+X"], "x\nc:\nx\nM\nX\n"],
		["hunks out of order apply when unique", "a\nb\nc\n", ["@@", "-c", "+C", "@@", "-a", "+A"], "A\nb\nC\n"],
		["an exact match above beats a loose one below", "a\nb\n a\n", ["@@", "-b", "+B", "@@", "-a", "+A"], "A\nB\n a\n"],
		["hunks may share context", "a\nb\nc\n", ["@@", "-a", "+A", " b", "@@", " b", "-c", "+C"], "A\nb\nC\n"],
		["a context-only hunk moves the cursor", "x\nm\nx\n", ["@@", " m", "@@", "-x", "+y"], "x\nm\ny\n"],
		["a unified range is ignored", "a\nb\n", ["@@ -7,2 +7,2 @@ heading", " a", "-b", "+B"], "a\nB\n"],
		["a quoted final newline is forgiven", "a\n", ["@@", "-a", "+A", " ", "*** End of File"], "A\n"],
		["a replaced last line stays unterminated", "a\r\nb", ["@@", "-b", "+B", "+C"], "a\r\nB\r\nC"],
		["an append to an unterminated file stays so", "a", ["@@", "+b"], "a\nb"],
		["so does a file that loses its last line", "a\nb", ["@@", " a", "-b"], "a"],
		["a last line that ends in a bare CR keeps it", "a\nb\r", ["@@", "-a", "+A"], "A\nb\r"],
		["replacing lines keep the endings of the replaced", "a\r\nb\nc\r\n", ["@@", "-a", "-b", "+A", "+B"], "A\r\nB\nc\r\n"],
		["a line goes behind the byte order mark", "\ufeffa\n", ["@@", "+x", " a"], "\xef\xbb\xbfx\na\n"],
		["legacy bytes match as the shell shows them", Buffer.from("caf\xe9\nx\n", "latin1"), ["@@", " caf\ufffd", "-x", "+y"], "caf\xe9\ny\n"],
	])("%s", async (_name, before, lines, after) => {
		expect(await edit(before, ...lines)).toEqual({ text: after, said: "Success. Updated the following files:\nM f\n" });
	});

	// biome-ignore format: a table
	test.each([
		["an only hunk that matches twice", "x\ny\nx\n", ["@@", "-x", "+z"], "is ambiguous: it matches at lines 1, 3."],
		["several loose matches, even under an anchor", "f\n x\n  x\n", ["@@ f", "-x", "+z"], "punctuation) at lines 2, 3."],
		["an insertion under several loose anchors", " f\n  f\n", ["@@ f", "+z"], "at lines 1, 2."],
		["an out-of-order hunk that matches twice", "x\nx\ny\n", ["@@", "-y", "+Y", "@@", "-x", "+X"], "Hunk 2 for f is ambiguous"],
		["a numbered hunk that matches twice", "a\nx\nx\n", ["@@ -1 +1 @@", "-a", "+A", "@@ -3 +3 @@", "-x", "+X"], "lines 2, 3."],
		["a numbered hunk without context", "a\nb\n", ["@@ -1,0 +2 @@", "+x"], "only line numbers"],
		["an insertion under a missing anchor", "a\n", ["@@ b", "+x"], "Failed to find context 'b' in f\n"],
		["the same hunk twice", "a\nb\n", ["@@", " a", "+x", "@@", " a", "+x"], "clear of other hunks"],
		["an insertion inside removed lines", "a\nb\n", ["@@", "-a", "-b", "@@ a", "+x"], "overlap at line 2"],
		["an end marker away from the end", "a\nb\n", ["@@", "-a", "*** End of File"], "line 1, but must be at the end"],
		["an update without hunks", "a\n", [], "invalid hunk at line 2, Update file hunk for path 'f' is empty"],
		["a line without a sign", "a\n", ["@@", "a"], "invalid hunk at line 4, 'a' must start"],
		["a UTF-16 file", Buffer.from("\ufeffa\n", "utf16le"), ["@@", "+b"], "it is UTF-16"],
		["big-endian UTF-16 without a mark", Buffer.from("привет\n", "utf16le").swap16(), ["@@", "+b"], "suggest that it is UTF-16"],
		["UTF-32 without a mark", Buffer.from("a\0\0\0b\0\0\0"), ["@@", "+b"], "UTF-32"],
		["new lines that may end a loose anchor's block", "a:\n  b: 1\n", ["@@ b: 1", "+c: 2"], "new lines is ambiguous"],
		["a method beside a loose anchor or in it", "class A:\n    def f(s):\n        a()\n", ["@@ def f(s):", "+    def g(s):", "+        b()"], "new lines is ambiguous"],
		["a key beside a loose anchor or in it", "s:\n  web:\n    image: a\n", ["@@ web:", "+  cache:", "+    image: r"], "new lines is ambiguous"],
		["a block beside a loose anchor or in it", "  f() {\n    a();\n  }\n", ["@@ f() {", "+  g() {", "+  }"], "new lines is ambiguous"],
		["a key between the items of a list", "s:\n  - uses: a\n  - run: b\n", ["@@ - uses: a", "+  with:", "+    x: 1"], "new lines is ambiguous"],
		["spaces under a loose anchor with tabs", "\tif x {\n\t\ta()\n\t}\n", ["@@ if x {", "+        b()"], "new lines is ambiguous"],
		["a line that may end the block of stripped context", "if a:\n    b()\n", ["@@", " b()", "+c()"], "no consistent shift"],
		["a shift into a depth that the file rules out", "if a:\n    if b:\n        c()\n        d()\n", ["@@", "     c()", "+        e()"], "no consistent shift"],
		["new lines beside a loose anchor or in its body", "  def f\n    a\n", ["@@ def f", "+  b"], "new lines is ambiguous"],
		["an insertion that may or may not want the shift", "    a\n    b\n", ["@@", " a", "+    c", " b"], "no consistent shift"],
		["U+FFFD in place of legacy bytes", Buffer.from("\xe9=1\n", "latin1"), ["@@", "-\ufffd=1", "+\ufffd=2"], "is not UTF-8"],
		["non-ASCII text for a Latin-1 file", Buffer.from("\xe9\n", "latin1"), ["@@", "+é"], "f is not UTF-8, so adding non-ASCII text"],
		["indentation that no one shift explains", "if a:\n        b\n", ["@@", " if a:", "-    b", "+    c"], "no consistent shift"],
		["a new line that the shift would push out", "b\n", ["@@", "-    b", "+  c"], "no consistent shift"],
		["a new line that may or may not want the shift", "        b\n", ["@@", "-b", "+        c"], "no consistent shift"],
		["a shift that would put spaces behind a tab", "\tb\n", ["@@", " b", "+    c"], "no consistent shift"],
	])("refuses %s", async (_name, before, lines, reason) => {
		const { text, said } = await edit(before, ...lines);
		expect(text).toBe(Buffer.from(before).toString("latin1"));
		expect(said).toStartWith("apply_patch verification failed: ");
		expect(said).toContain(reason);
	});

	test("after an anchor or among hunks the first match wins, and the others are named", async () => {
		const anchored = await edit("x\nf\nx\nx\nx\n", "@@ f", "-x", "+y");
		expect(anchored.text).toBe("x\nf\ny\nx\nx\n");
		expect(anchored.said).toEndWith("Note: Hunk 1 for f was applied at line 3. It also matched at lines 4, 5.\n");
		const among = await edit("a\nx\nx\n", "@@", "-a", "+A", "@@", "-x", "+y");
		expect(among.text).toBe("A\ny\nx\n");
		expect(among.said).toContain("It also matched at line 3.");
	});

	// biome-ignore format: a table
	test.each([
		["too little indentation", "for s in t:\n        log(s)\n", ["-    log(s)", "+    log(s, x)"], "for s in t:\n        log(s, x)\n"],
		["too much, with nested and blank lines", "  a\n  b\n", ["     a", "+    if x:", "+", "+      y", "     b"], "  a\n  if x:\n\n    y\n  b\n"],
		["spaces for tabs", "f {\n\ta\n}\n", [" f {", "-    a", "+    if (x)", "+        a"], "f {\n\tif (x)\n\t\ta\n}\n"],
		["tabs for spaces", "f {\n  a\n}\n", [" f {", "-\ta", "+\t\tb"], "f {\n    b\n}\n"],
		["a space too few on every line", "    a\n    b\n", ["    a", "+   c", "    b"], "    a\n    c\n    b\n"],
		["none, and a new body", "    if a:\n        b\n", [" if a:", "+    c"], "    if a:\n        c\n        b\n"],
		["a level too few behind a comment", "        if x:  # why\n            a()\n", ["     if x:  # why", "+        b()"], "        if x:  # why\n            b()\n            a()\n"],
		["none, and a key of a list item", "s:\n  - uses: a\n  - run: b\n", [" - uses: a", "+  with: 1", " - run: b"], "s:\n  - uses: a\n    with: 1\n  - run: b\n"],
		["none, and a body without braces", "{\n\tif (x)\n\tb();\n}\n", [" if (x)", "+\ta();"], "{\n\tif (x)\n\t\ta();\n\tb();\n}\n"],
		["none, and a chained call", "{\n  x = q\n  b()\n}\n", [" x = q", "+  .a()"], "{\n  x = q\n    .a()\n  b()\n}\n"],
		["none, and a body before `end`", "  def f(x)\n  end\n", [" def f(x)", "+  a"], "  def f(x)\n    a\n  end\n"],
		["none, and a clause under a comment", "    if a:\n        b()\n    # c\n    else:\n", [" # c", "+elif c:", "+    d()"], "    if a:\n        b()\n    # c\n    elif c:\n        d()\n    else:\n"],
		["none, in its anchor too", "f:\n    a\n    b\n", ["@@ a", "+c"], "f:\n    a\n    c\n    b\n"],
		["spaces for tabs, in its anchor too", "\tif x {\n\t\ta()\n", ["@@     if x {", "+        b()"], "\tif x {\n\t\tb()\n\t\ta()\n"],
		["a tab too few", "\t\ta\r\n", ["-\ta", "+\tb"], "\t\tb\r\n"],
	])("a hunk with %s takes the file's, with a note", async (_name, before, lines, after) => {
		const { text, said } = await edit(before, "@@", ...lines);
		expect(text).toBe(after);
		expect(said).toMatch(/Note: Hunk 1 for f matched loosely at line \d: .* the new lines were shifted to match/);
	});

	test.each([
		["composed accents against decomposed ones", "cafe\u0301\n", ["-caf\u00e9", "+tea"], "tea\n"],
		["decomposed accents against composed ones", "caf\u00e9\nx\n", [" cafe\u0301", "-x", "+y"], "caf\xc3\xa9\ny\n"],
		["context without its marker", "f:\n    if a:\n", [" f:", "    if a:", "+        b"], "f:\n    if a:\n        b\n"],
		["such context around a replacement", "   a\n   b\n", ["   a", "-   b", "+   c"], "   a\n   c\n"],
		[
			"a stripped head",
			"    def f(s):\n        a()\n",
			[" def f(s):", "+        c()"],
			"    def f(s):\n        c()\n        a()\n",
		],
		[
			"a stripped last line of a block",
			"    if x:\n        a()\n    b()\n",
			[" a()", "+    c()"],
			"    if x:\n        a()\n    c()\n    b()\n",
		],
		[
			"a stripped line below",
			"    if x:\n        a()\n    b()\n",
			["+        c()", " b()"],
			"    if x:\n        a()\n        c()\n    b()\n",
		],
		["context with two markers", "  a\n", ["    a", "+  b"], "  a\n  b\n"],
		["trailing spaces", "a  \n", ["-a", "+b"], "b\n"],
		["a quoted byte order mark", "\ufeffa\n", ["-\ufeffa", "+\ufeffb"], "\xef\xbb\xbfb\n"],
	])("a match despite %s is reported as loose", async (_name, before, lines, after) => {
		expect(await edit(before, "@@", ...lines)).toEqual({
			text: after,
			said: expect.stringContaining("matched loosely"),
		});
	});

	test("the diff of a loose match has the file's own lines", async () => {
		using dir = scratch({ files: { f: "\ta\n\tb\n" } });
		const { files } = await dir.apply(update("f", "     a", "-    b", "+    c"));
		expect(files[0].rows).toEqual(["@1 1", " \ta", "-\tb", "+\tc"]);
	});

	test("a failed match shows the nearest lines, and quoting those succeeds", async () => {
		const file = Array.from(
			{ length: 60 },
			(_, n) => `function step${n}(input) {\n\treturn input + ${n * 11};\n}\n`,
		).join("");
		const { said } = await edit(
			file,
			"@@",
			" function step41(input) {",
			"-\treturn input * 451;",
			"+\treturn 0;",
			" }",
		);
		expect(said).toStartWith("apply_patch verification failed: Failed to find expected lines in f:\nfunction step41");
		expect(said).toContain("124: function step41(input) {\n125: \treturn input + 451;\n126: }");
		expect((await edit(file, "@@", `-${said.match(/^125: (.*)/m)[1]}`, "+\treturn 0;")).text).toContain("return 0;");
	});

	test("a long block that fails is quoted only in part", async () => {
		const { said } = await edit("a\n", "@@", ...Array.from({ length: 3_000 }, (_, n) => `-line ${n + 1}`));
		expect(said).toEndWith("\nline 40\n…\n\nNothing in the file is similar. It begins:\n1: a");
	});

	test("a long block among identical lines is found in one pass", async () => {
		const context = Array(3_000).fill(" the same line");
		const { text } = await edit(`${"the same line\n".repeat(200_000)}x\n`, "@@", ...context, "-x", "+y");
		expect(text).toEndWith("the same line\ny\n");
	});
});

describe("files", () => {
	test("results are grouped, paths are literal, and padding is tolerated", async () => {
		using dir = scratch({ files: { gone: "x\n", "-rf": "x\n" } });
		const sections = [
			"  *** Delete File: gone ",
			"",
			"*** Update File: -rf",
			"-x",
			"+y",
			"",
			"*** Add File: @a/$HOME",
			"+1",
			"",
			"*** Add File: ~/b",
			"",
		];
		const { summary } = await dir.apply(`\n *** Begin Patch \n${sections.join("\n")}\n *** End Patch \n`);
		expect(summary).toBe("Success. Updated the following files:\nA @a/$HOME\nA ~/b\nM -rf\nD gone\n");
		expect(dir.tree()).toEqual({ "-rf": "y\n", "@a/$HOME": "1\n", "~/b": "" });
	});

	test("an add over a file, through a link or after a delete is reported as a replacement", async () => {
		using dir = scratch({
			files: { a: "1\n2\n", b: "1\n", c: "1\r\n" },
			modes: { a: "700", c: "775" },
			symlinks: { l: "b" },
		});
		const { summary, files } = await dir.apply(
			patchOf("*** Add File: a", "+3", "*** Add File: l", "+3", "*** Delete File: c", "*** Add File: c", "+3"),
		);
		expect(dir.tree()).toEqual({ a: "3\n", b: "3\n", c: "3\n", l: "-> b" });
		expect([modeOf(dir.cwd, "a"), modeOf(dir.cwd, "c")]).toEqual(["700", "775"]);
		expect(summary).toContain("Note: a already existed and was replaced (2 lines removed).");
		expect(summary.match(/.*CRLF.*/g)).toEqual(["Note: c had CRLF line endings, and now has LF."]);
		expect(summary).toContain(`Note: l is a link to ${dir.cwd}/b.`);
		expect(files.map(({ action }) => action)).toEqual(["replace", "replace", "replace"]);
		expect(files[0]).toMatchObject({ rows: ["@1 1", "+3"], removed: 2 });
	});

	test("hard links survive an update and a move", async () => {
		using dir = scratch({ files: { a: "1\n" }, modes: { a: "600" }, hardLinks: { twin: "a" } });
		await dir.apply(update("a", "-1", "+22"));
		await dir.apply(update("a", "*** Move to: d/b", "-22", "+3"));
		expect(dir.tree()).toEqual({ "d/b": "3\n", twin: "3\n" });
		expect([statSync(join(dir.cwd, "twin")).nlink, modeOf(dir.cwd, "d/b")]).toEqual([2, "600"]);
	});

	test("a bare rename moves any bytes, and a moved link keeps its target", async () => {
		using dir = scratch({ files: { bin: { base64: "//4AAQ==" }, t: "1\n" }, symlinks: { l: "t" } });
		await dir.apply(
			patchOf("*** Update File: bin", "*** Move to: bin2", "*** Update File: l", "*** Move to: d/l", "-1", "+2"),
		);
		expect(dir.tree()).toEqual({ bin2: "\xff\xfe\0\x01", t: "2\n", "d/l": "-> ../t" });
	});

	test("spellings of one path are one path", async () => {
		using dir = scratch({ files: { "d/a": "1\n" } });
		await dir.apply(
			patchOf(
				"*** Update File: d/a",
				"*** Move to: d/../d/a",
				"-1",
				"+2",
				`*** Update File: ${dir.cwd}/d//a`,
				"-2",
				"+3",
			),
		);
		expect(dir.tree()).toEqual({ "d/a": "3\n" });
	});

	test("paths name the file that the shell would open, also through a linked folder", async () => {
		const files = { "config.yml": "top\n", "pkgs/config.yml": "inner\n", "pkgs/a/x": "1\n" };
		using dir = scratch({ files, symlinks: { link: "pkgs/a", indirect: "link/../config.yml" } });
		await dir.apply(update("indirect", "-inner", "+changed"));
		expect(dir.tree()["pkgs/config.yml"]).toBe("changed\n");
		await dir.apply(
			patchOf(
				"*** Delete File: link/../config.yml",
				"*** Update File: link/x",
				"+2",
				"*** Update File: pkgs/a/x",
				"+3",
			),
		);
		expect(dir.tree()).toEqual({
			"config.yml": "top\n",
			"pkgs/a/x": "1\n2\n3\n",
			link: "-> pkgs/a",
			indirect: "-> link/../config.yml",
		});
	});

	test.each([
		["a line replaced by itself", ["*** Update File: a", "-1", "+1"]],
		["context alone", ["*** Update File: a", " 1"]],
		["the same content added again", ["*** Add File: a", "+1", "+1", "+2"]],
		["a delete and an add", ["*** Delete File: a", "*** Add File: a", "+1", "+1", "+2"]],
		["two sections that cancel out", ["*** Update File: a", "-2", "+33", "*** Update File: a", "-33", "+2"]],
		["changes that cancel out", ["*** Update File: a", "+1", " 1", "-1", " 2"]],
	])("%s says that nothing changed", async (_name, [header, ...lines]) => {
		using dir = scratch({ files: { a: "1\n1\n2\n" } });
		const section = [header, ...(lines.length < 3 && header.includes("Update") ? ["@@", " 1", ...lines] : lines)];
		const note = "Note: a did not change: the patch leaves it as it was.\n";
		expect(await dir.apply(patchOf(...section))).toMatchObject({ id: undefined, summary: `Nothing changed.\n${note}` });
		const { summary } = await dir.apply(patchOf(...section, "*** Add File: b"));
		expect(summary).toBe(`Success. Updated the following files:\nA b\n${note}`);
	});

	test.each([
		["/c/Users/me/p/a.ts", "C:\\Users\\me\\p\\a.ts"],
		["/cygdrive/e/x/../a.ts", "E:\\a.ts"],
		["src/a.ts", "D:\\work\\src\\a.ts"],
		["c/a.ts", "D:\\work\\c\\a.ts"],
	])("on Windows, %s is %s", (spelled, meant) => {
		expect(resolveLikeShell("D:\\work", spelled, "win32")).toBe(meant);
	});

	test("a move between two spellings that are different names here is a plain rename", async () => {
		using dir = scratch({ files: { "cafe\u0301": "1\n", Button: "2\n" } });
		const { id } = await dir.apply(
			update("cafe\u0301", "*** Move to: caf\u00e9", "*** Update File: Button", "*** Move to: button"),
		);
		expect(dir.tree()).toEqual({ "caf\u00e9": "1\n", button: "2\n" });
		await dir.undo(id);
		expect(dir.tree()).toEqual({ "cafe\u0301": "1\n", Button: "2\n" });
	});

	test("a Markdown fence is taken off, and other wrapping is quoted", async () => {
		using dir = scratch();
		const add = (name) => patchOf(`*** Add File: ${name}`, "+```");
		await dir.apply(`\`\`\`diff\r\n${add("a")}\r\n\`\`\`\r\n`);
		await dir.apply(`~~~~bash\n\napply_patch <<'EOF'\n${add("b")}\nEOF\n\n~~~~`);
		await expect(dir.apply(`Here it is:\n${add("c")}`)).rejects.toThrow("but it is 'Here it is:'");
		await expect(dir.apply(`${add("c")}\nDone.`)).rejects.toThrow("but it is 'Done.'");
		expect(dir.tree()).toEqual({ a: "```\n", b: "```\n" });
	});

	test("moving large files costs the journal nothing, and can be undone", async () => {
		using dir = scratch({ files: { a: "", b: "" } });
		for (const name of ["a", "b"]) truncateSync(join(dir.cwd, name), 300 * 2 ** 20);
		const move = (name) => [`*** Update File: ${name}`, `*** Move to: d/${name}`];
		const { id } = await dir.apply(patchOf(...move("a"), ...move("b")));
		const undone = await dir.undo(id);
		for (const record of [id, undone.id]) expect(dir.journal.done.read(record).length).toBeLessThan(1_000);
		expect(readdirSync(dir.cwd).sort()).toEqual(["a", "b"]);
	});

	test("a file that is edited on its way away and back is reported as updated", async () => {
		using dir = scratch({ files: { a: "1\n" } });
		const away = ["*** Update File: a", "*** Move to: t", "*** Update File: t", "-1", "+2"];
		const { id, files } = await dir.apply(patchOf(...away, "*** Update File: t", "*** Move to: a"));
		expect(files).toEqual([{ action: "update", path: "a", rows: ["@1 1", "-1", "+2"], added: 1, removed: 1 }]);
		expect(dir.tree()).toEqual({ a: "2\n" });
		await dir.undo(id);
		expect(dir.tree()).toEqual({ a: "1\n" });
	});

	test("a deleted file makes room for a move or a directory", async () => {
		using dir = scratch({ files: { a: "1\n", b: "2\n" } });
		await dir.apply(patchOf("*** Delete File: b", "*** Update File: a", "*** Move to: b", "*** Add File: a/c", "+3"));
		expect(dir.tree()).toEqual({ b: "1\n", "a/c": "3\n" });
	});

	const both = (a, b) => [`*** Update File: ${a}`, "+x", `*** Update File: ${b}`, "+y"];
	test.each([
		["a move onto a file", ["*** Update File: d/a", "*** Move to: b"], "it already exists"],
		["a hard link beside its twin", both("d/a", "hard"), "are the same file"],
		["a link beside its target", both("d/a", "soft"), "are the same file"],
		["a link and a file behind it", ["*** Delete File: dir", "*** Add File: dir/x"], "behind it"],
		["a link that loops", ["*** Add File: loop/x"], /Failed to resolve .*links form a loop/],
		["an add through a dangling link", ["*** Add File: dangling"], "does not exist"],
		[
			"an add over a directory",
			["*** Add File: d"],
			/^Exit code: 1\n.*\nOutput:\nFailed to write file \S+\/d\nIs a dir/,
		],
		["a path that ends in a slash", ["*** Add File: new/"], "names a directory"],
		["a delete of a missing file", ["*** Delete File: nothing"], "Failed to read /"],
		["an update of a pipe", ["*** Update File: pipe", "+x"], "not a regular file"],
		["a patch without sections", [], "patch rejected: empty patch"],
	])("refuses %s", async (_name, lines, reason) => {
		const symlinks = { soft: "d/a", dir: "d", loop: "loop", dangling: "nowhere" };
		using dir = scratch({ files: { "d/a": "1\n", b: "2\n" }, symlinks, hardLinks: { hard: "d/a" } });
		Bun.spawnSync(["mkfifo", join(dir.cwd, "pipe")]);
		const before = dir.tree();
		await expect(dir.apply(patchOf(...lines))).rejects.toThrow(reason);
		expect(dir.tree()).toEqual(before);
	});

	test("thousands of files go in one patch", async () => {
		using dir = scratch();
		const { id } = await dir.apply(patchOf(...Array.from({ length: 2_500 }, (_, n) => `*** Add File: d/${n}\n+${n}`)));
		expect(Object.keys(dir.tree())).toHaveLength(2_500);
		await dir.undo(id);
		expect(dir.tree()).toEqual({});
	});

	test("a file past the size limit is refused unread", async () => {
		using dir = scratch({ files: { huge: "" } });
		truncateSync(join(dir.cwd, "huge"), 2 ** 28 + 1);
		await expect(dir.apply(patchOf("*** Delete File: huge"))).rejects.toThrow("larger than 256 MiB");
	});
});
