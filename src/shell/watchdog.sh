# Cleans up after an engine that was killed before it could. $FOLDER is its temporary folder.
# Each line of input lists the commands that still run, then the finished ones, each by the pid of its first process.
while IFS=: read -r now_running now_finished; do
	running=$now_running
	finished=$now_finished
done
for group in $running; do kill -s KILL -- "-$group"; done
for group in $finished; do kill -s HUP -- "-$group"; done
# A job in a process group of its own, as under `timeout`, is found by its session, where /proc tells that.
for file in /proc/[0-9]*/stat; do
	read -r stat <"$file" || continue
	# After the program's name come its state, parent, process group and session.
	set -- ${stat##*) }
	case " $running " in *" ${4:-none} "*) kill -s KILL -- "-$3" ;; esac
	case " $finished " in *" ${4:-none} "*) kill -s HUP -- "-$3" ;; esac
done
rm -rf -- "$FOLDER"
