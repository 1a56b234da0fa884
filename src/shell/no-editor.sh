#!/bin/sh
# Takes the place of an editor for a command that has no terminal, where a real one would wait for ever.
# With --git it first asks git which editor it would use, so that `git -c core.editor=true` still works.
if [ "$1" = --git ]; then
	shift
	editor=$(unset GIT_EDITOR && git var GIT_EDITOR 2>/dev/null)
	if [ -n "$editor" ] && ! printf '%s\n' "$editor" | grep -Eq '@INTERACTIVE_EDITOR@'; then
		exec sh -c "$editor"' "$@"' "$editor" "$@"
	fi
	echo "No editor can open without a terminal. Give the message with -m or -F, keep the prepared one with GIT_EDITOR=true, or rerun with tty=true." >&2
else
	echo "No editor can open without a terminal. Give the text another way, or rerun with tty=true." >&2
fi
exit 1
