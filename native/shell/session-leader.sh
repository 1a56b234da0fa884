# The first process on a command's terminal. Started with -m, it runs its arguments as a foreground job, and
# exits with their status.
# It survives SIGTERM, because its exit would send the job a SIGHUP while that cleans up.
# Its own reports, such as "Terminated", are not the command's output. A job stopped by Ctrl+Z is resumed.
trap : TERM
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&-)
code=$?
while [ $code -gt 128 ] && jobs %% >/dev/null; do fg >/dev/null; code=$?; done
exit $code
