/** Undo takes away what a run wrote. That may be all that is left of something which undo cannot put back. */
import { describe, expect, test } from "bun:test";
import { available } from "../support/index.ts";
import { COMMIT, patch, project, run, savedCopies, sh, stateOf } from "./support.ts";

const ENV = "echo .env >.gitignore; echo MINE >.env";
const STASH = "git -c user.name=T -c user.email=t@example.invalid stash -q";

describe.skipIf(!available("git"))("the only copy of the user's content", () => {
	test("stays in its place if it was moved in and edited there", async () => {
		await using box = await project();
		for (const [script, command, path] of [
			["echo mine >../n", "mv ../n n; echo more >>n", "n"],
			["echo .env >.gitignore; echo mine >.env", "mv .env n; echo more >>n", "n"],
			[
				"echo /local >.gitignore; mkdir local; echo mine >local/n",
				"mkdir web; mv local web; sed s/mine/mine2/ web/local/n >t; mv t web/local/n",
				"web/local/n",
			],
		]) {
			await box.startOver(script);
			await run(box, box.pi, sh(`${command}; echo new >other`));
			expect(await box.undo(), command).toContain(`came from elsewhere: ${path}.`);
			expect(box.read(path), command).toStartWith("mine");
			expect(stateOf(box.cwd).content.other, command).toBeUndefined();
		}
	});

	/** Each case is a script that prepares the project, and then the run's steps, which leave `mine` in a file. */
	async function expectSaved(cases) {
		await using box = await project();
		for (const [name, [script, ...steps]] of Object.entries(cases)) {
			await box.startOver(script);
			await run(box, box.pi, ...steps.map((step) => (typeof step === "string" ? sh(step) : step)));
			const told = await box.undo();
			expect(told, name).toContain("undo first saves 1 copy");
			expect(savedCopies(told), name).toEqual(["mine\n"]);
			expect(Object.values(stateOf(box.cwd).content), name).not.toContain("mine\n");
		}
		await run(box, box.pi);
		expect(JSON.stringify(box.backend.requests.at(-1))).not.toContain("rescued");
	}

	test("is saved if it was moved in", () =>
		expectSaved({
			"over another file": ["echo old >logo; echo mine >../logo", "mv ../logo logo"],
			"from an ignored name": [ENV, "mv .env app.conf && sed -i s/MINE/mine/ app.conf"],
			"while another file was deleted": [`${ENV}; echo o >o`, "mv .env n; echo mine >n; rm o"],
			"from outside": ["echo MINE >'../my n'", "mv ../'my n' n && sed -i s/MINE/mine/ n"],
			"from the home folder": ["echo MINE >~/n.txt", 'mv "$HOME"/n.t* n && sed -i s/MINE/mine/ n'],
			"after a cd": ["mkdir ../in; echo MINE >../in/n", "P=$PWD; cd ../in && mv n $P && sed -i s/MINE/mine/ $P/n"],
			"from inside an ignored folder": [
				"echo tmp >.gitignore; mkdir tmp; touch tmp/x; echo MINE >tmp/n",
				"mv tmp/n n; sed -i s/MINE/mine/ n",
			],
			"from an ignored folder that has just moved": [
				"echo tmp >.gitignore; mkdir -p app/tmp; touch app/tmp/x; echo MINE >app/tmp/n",
				"mv app web; mv web/tmp/n n; sed -i s/MINE/mine/ n",
			],
			"by a copy and a later deletion": ["echo mine >../n", "cp ../n n", "rm ../n"],
			"by a patch and a later deletion": [ENV, patch("*** Add File: n", "+mine"), "rm .env"],
		}));

	test("is saved if its source was overwritten, too large or a stash", () =>
		expectSaved({
			"an ignored file that a script overwrites": [
				`${ENV}; echo 'tr A-Z a-z <.env >backup; echo new >.env' >rotate`,
				"sh rotate",
			],
			"an outside file that is emptied": ["echo mine >../notes", "cat ../notes >n", ": >../notes"],
			"a large file that is deleted": ["echo mine >big; truncate -s 11M big", "head -1 big >n; rm big"],
			"a large file that is cut down": ["echo mine >big; truncate -s 11M big", "head -1 big >n; : >big"],
			"a stash that is popped": [`echo a >a; ${COMMIT}; echo mine >a; ${STASH}`, `git stash pop`],
		}));

	test("is not suspected after a run that only used its own temporary files, its own stash and build output", async () => {
		await using box = await project(`echo old >a; ${COMMIT}; echo older >a; ${STASH}; ${ENV}; echo kept >../b
			printf 'dist\\n*.log\\n' >>.gitignore; mkdir dist; echo 1 | tee app.log ../test.log dist/a >dist/b`);
		const { content } = stateOf(box.cwd);
		await run(
			box,
			box.pi,
			sh("cat ../b .env >../t"),
			sh(`mv ../t a; cp ../b b; rm -f ../none; ${STASH}`),
			sh("git stash pop; echo 1 | tee app.log ../test.log >dist/a; mv dist/b dist/c; mv dist/c dist/b"),
		);
		expect(await box.undo()).not.toMatch(/cop(y|ies)|stash/i);
		expect(stateOf(box.cwd).content).toEqual(content);
	});

	test("stays if a conflict keeps it from going back, and is saved if it was edited too", async () => {
		await using box = await project("echo mine >a; echo MINE >c");
		await run(box, box.pi, sh("mv a t; mv c d; sed -i s/MINE/edited/ d"), sh("mv t u; mkdir t; mv u t/b"));
		box.write({ a: "new a\n", c: "new c\n" });
		const told = await box.pi.command("/codex undo run rest yes");
		expect(stateOf(box.cwd).content).toEqual({ a: "new a\n", "t/b": "mine\n", c: "new c\n" });
		expect(savedCopies(told)).toEqual(["edited\n"]);
	});
});
