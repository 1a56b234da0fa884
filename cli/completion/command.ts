import { Argument, type Command } from "commander";
import { withExamples } from "../ui/terminal.ts";

/** Each script only passes on the words typed so far, so it never goes out of date. */
const SCRIPTS = {
	bash: `_pi_codex() {
  local IFS=$'\\n'
  COMPREPLY=($(pi-codex __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1))
}
complete -o default -F _pi_codex pi-codex`,
	zsh: `#compdef pi-codex
_pi_codex() {
  local -a found=(\${(f)"$(pi-codex __complete -- "\${(@)words[2,CURRENT]}" | tr '\\t' :)"})
  _describe pi-codex found || _files
}
if [[ $funcstack[1] == _pi-codex ]]; then _pi_codex; else compdef _pi_codex pi-codex; fi`,
	fish: `complete -c pi-codex -f -a '(pi-codex __complete -- (commandline -opc)[2..] (commandline -ct))'`,
};

export function addCompletionCommand(program: Command): void {
	withExamples(
		program
			.command("completion")
			.alias("completions")
			.description("Print the completion script of a shell")
			.addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
			.action((shell: keyof typeof SCRIPTS) => console.log(SCRIPTS[shell])),
		['eval "$(pi-codex completion bash)"', "In ~/.bashrc"],
		['eval "$(pi-codex completion zsh)"', "In ~/.zshrc, after compinit"],
		["pi-codex completion fish > ~/.config/fish/completions/pi-codex.fish", "Once, for fish"],
	);
	program
		.command("__complete", { hidden: true })
		.argument("[words...]")
		.action(async (words: string[]) => {
			const { complete } = await import("./complete.ts");
			for (const { word, about } of complete(program, words)) console.log(about ? `${word}\t${about}` : word);
		});
}
