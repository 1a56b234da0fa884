import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { patchInCommand } from "../../src/shell/patch-command.ts";
import { patchHazard } from "../../src/shell/patch-hazard.ts";

const PLAIN = "pick = (c) => config";
const patchWith = (line) => `*** Begin Patch\n*** Add File: a\n+${line}\n*** End Patch`;
const holding = (form, line = PLAIN) => form.replaceAll("PATCH", () => patchWith(line));

test.each([
	["cd a && PATCH", PLAIN],
	["cd $(pwd)\nPATCH", PLAIN],
	["(apply_patch\nPATCH\n)", PLAIN],
	["# it's this\nPATCH\n# that's all", PLAIN],
	["echo $((1<<2)); ((a <<= 1)); cat <<< x\nPATCH", PLAIN],
	['echo "$(\nPATCH\n)"', PLAIN],
	["```bash\napply_patch <<'E'\nPATCH\nE\n```", PLAIN],
	["cat > doc.md <<E\n```\nPATCH\n```\nE", PLAIN],
	["Here's the patch:\nPATCH", PLAIN],
	["bash -lc 'PATCH'", PLAIN],
	["cd a && sudo /bin/sh -ec 'PATCH'", PLAIN],
	["eval 'PATCH'", PLAIN],
	["bash -euo pipefail <<'E'\nPATCH\nE", PLAIN],
	["cat <<'E' | sh\nPATCH\nE", PLAIN],
	["bash -c 'apply_patch <<E && ls\nPATCH\nE'", "$x"],
	[`bash -c "apply_patch <<'E'\nPATCH\nE"`, "$x"],
	["apply_patch <<'E' && ls\nPATCH\nE", "x\nE\n+y"],
	["cat > p <<'E'\nPATCH\nE", "x\nE\n+y"],
	["cat > p <<'E'\nPATCH\nE", "x\nE\n-a => config\ncat <<'E'"],
	["cat > p <<'E'\nPATCH\nE", "x\n*** Update File: b\n@@\nE\n rm config\ncat <<'E'"],
	["cat > p <<'E'\nPATCH\nE", "cat <<E\nE\nrm config\ncat <<'E'"],
	["cat > p <<'E'\nPATCH\nE", "x\nE\nsh <<'E'\n+a => config"],
	["cat > p <<'E'\nPATCH\nE", "x\nE\ncat >> p <<E\n+$x"],
	["apply_patch <<'E' && ls\nPATCH\nE", "x\nE\nrm config\ncat <<'E'"],
	["cat <<'E' | apply_patch\nPATCH\nE", "x\nE\nrm config\ncat <<'E'"],
	["apply_patch <<E && ls\nPATCH\nE", "one \\\n+two"],
	["apply_patch 'PATCH'", "a = '';"],
	["apply_patch 'PATCH'", String.raw`split('\n')`],
	["apply_patch 'PATCH'", `a = '"b"';`],
	["apply_patch 'PATCH'", "x\n *** End Patch\n+it's"],
	['apply_patch "PATCH"', 'a = "b";'],
	['apply_patch "PATCH"', String.raw`C:\\temp`],
	["apply_patch $'PATCH'", String.raw`a\tb`],
	["@'\nPATCH\n'@ | apply_patch", "it's"],
	["ls\n*** Update File: a\n context\n-a => config", PLAIN],
	["apply_patch '*** Begin Patch\n*** Update File: a\nunsigned\n+it's => config'", PLAIN],
])("%j with the line %j is neither run nor applied", (form, line) => {
	expect(patchHazard(holding(form, line), "posix")).toBeString();
	expect(patchInCommand(holding(form, line))).toBeUndefined();
});

test.each([
	["cat > p <<'E'\nPATCH\nE\ncat > q <<\\E\nPATCH\nE", "it's `$x` \\"],
	["cat <<A <<-'B'\n$x\nA\n\tPATCH\n\tB", "$x"],
	[`python3 - <<'PY'\npatch = """PATCH"""\nprint('done')\nPY`, "it's"],
	[`python3 -c 'print("""PATCH""")'`, '"$x"'],
	["# it's fine\nfor f in $(ls \"${d#'a b'}\"); do (apply_patch <<'E'\nPATCH\nE\n); done", "it's"],
	["case $1 in a) apply_patch <<'E';; esac\nPATCH\nE", "it's"],
	["apply_patch <<E && ls\nPATCH\nE", String.raw`it's 5$ or /\d$/`],
	["cat <<E\n$(date) $HOME\nPATCH\nE", PLAIN],
	["bash -lc 'apply_patch <<E\nPATCH\nE'", PLAIN],
	["bash -c 'apply_patch' <<'E'\nPATCH\nE", PLAIN],
	["sh fix.sh 'PATCH'", PLAIN],
	["apply_patch <<< 'PATCH'", `it'"'"'s`],
	['echo "PATCH" | apply_patch', String.raw`\"a\\b\" \$x`],
	["apply_patch <<'E' && ls\r\nPATCH\r\nE\r\n", "it's"],
	["grep -n '*** Begin Patch' a\ngrep '*** Add File: ' a |\n  wc -l", PLAIN],
	["printf '%s\\n' \\\n'*** Begin Patch' \\\n\"*** Add File: $f\" \\\n+x \\\n'*** End Patch' | apply_patch", PLAIN],
	[String.raw`printf "*** Begin Patch\n*** Add File: $f\n+x\n*** End Patch\n" | apply_patch`, PLAIN],
	["{ echo '*** Begin Patch\n*** Add File: a'\nsed s/^/+/ b; echo '*** End Patch'; } | apply_patch", PLAIN],
	["cat > cut <<'E'\n*** Begin Patch\n*** Add File: a\n+x\nE\ncat > b.diff <<'E'\n@@ -1 +1 @@\n-a\n+b\nE", PLAIN],
	["{\n  cat <<'E'\nPATCH\nE\n} | apply_patch", "x\nE\n  sed s/^/+/ b\n  cat <<'E'"],
	["cat > cut <<'E'\n*** Begin Patch\n*** Add File: a\n+x\nE\ncat > whole <<'E'\nPATCH\nE", PLAIN],
])("%j with the line %j may run", (form, line) => expect(patchHazard(holding(form, line), "posix")).toBeUndefined());

test.each([
	["# it's\n@'\nPATCH\n'@ | apply_patch", `it's "$x"`, true],
	["apply_patch 'PATCH'", "it''s", true],
	['@"\nPATCH\n"@ | apply_patch', '"`$x"', true],
	['@"\nPATCH\n"@ | apply_patch', "$x", false],
	["apply_patch 'PATCH'", "it's", false],
	["cd a\nPATCH", PLAIN, false],
])("in PowerShell, whether %j with the line %j may run", (form, line, mayRun) => {
	expect(patchHazard(holding(form, line), "powershell") === undefined).toBe(mayRun);
});

test("bash passes on unchanged each patch that is let through", async () => {
	const forms = fc.constantFrom("printf %s 'PATCH'", 'printf %s "PATCH"', "cat <<E\nPATCH\nE", "cat <<'E'\nPATCH\nE");
	const pieces = fc.constantFrom("'", '"', "`", "$", "\\", "{", "}", "(", ")", "#", " ", "\n+", "zq");
	const lines = fc.array(pieces, { maxLength: 5 }).map((each) => each.join(""));
	const isDeliberateEscape = (line) => /\\['"$`]|'"'/.test(line);
	const property = fc.property(forms, lines, (form, line) => {
		const command = holding(form, line);
		if (isDeliberateEscape(line) || patchHazard(command, "posix")) return;
		expect(Bun.spawnSync(["bash", "-c", command]).stdout.toString().trimEnd()).toBe(patchWith(line));
	});
	await fc.assert(property, { seed: 1, numRuns: 120 });
});
