# Cleans up after an engine that was killed before it could. $FOLDER is its temporary folder.
# Each line of input lists the process groups that still run, then those left behind by finished commands.
while IFS=: read -r now_running now_left; do
	running=$now_running
	left=$now_left
done
for group in $running; do kill -s KILL -- "-$group"; done
for group in $left; do kill -s HUP -- "-$group"; done
rm -rf -- "$FOLDER"
