#!/bin/sh
# Hands a patch to Pi, which applies it as it does the model's own, and prints the answer.
# Pi gives its verdict by renaming a file, because that works on a full disk too.
folder=${0%/*}
request=$folder/$$
finish() {
	rm -f "$request.patch" "$request.draft" "$request.answer" "$request.applied" "$request.failed"
	exit "$1"
}
no_room() {
	echo "apply_patch: nothing was applied, because the patch could not be written to $folder. Is its disk full?" >&2
	finish 1
}

rm -f "$request.answer" "$request.applied" "$request.failed"
if [ $# -gt 0 ]; then printf '%s' "$1"; else cat; fi >"$request.patch" || no_room
{
	# Git Bash knows the folder's Windows name.
	echo "$PI_CODEX_COMMAND" && { pwd -W 2>/dev/null || pwd -P; }
} >"$request.draft" && mv "$request.draft" "$request.asked" || no_room

until [ -e "$request.applied" ] || [ -e "$request.failed" ]; do
	[ -d "$folder" ] || { echo "apply_patch: Pi has ended" >&2; exit 1; }
	sleep 0.01
done
if [ -e "$request.applied" ]; then
	cat "$request.answer" 2>/dev/null
	finish 0
fi
if [ -s "$request.answer" ]; then cat "$request.answer"; else echo "apply_patch: the patch failed"; fi >&2
finish 1
