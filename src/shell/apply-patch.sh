#!/bin/sh
# Hands a patch to Pi, which applies it as it does the model's own, and prints the answer.
folder=${0%/*}
request=$folder/$$
rm -f "$request.answer"
if [ $# -gt 0 ]; then printf '%s' "$1"; else cat; fi >"$request.patch" || exit 1
{
	echo "$PI_CODEX_COMMAND"
	# Git Bash knows the folder's Windows name.
	pwd -W 2>/dev/null || pwd -P
} >"$request.draft" && mv "$request.draft" "$request.asked" || exit 1

until [ -e "$request.answer" ]; do
	[ -d "$folder" ] || { echo "apply_patch: Pi has ended" >&2; exit 1; }
	sleep 0.01
done
{
	read -r code
	if [ "$code" = 0 ]; then cat; else cat >&2; fi
} <"$request.answer"
rm -f "$request.answer" "$request.patch"
exit "$code"
