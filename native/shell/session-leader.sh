# The first process on a command's terminal. Started with -m, it runs its arguments as a job in front, and
# exits with their status.
# It outlasts a SIGTERM, because its exit would hang up on the job while that cleans up.
# Its own reports, such as "Terminated", are not the command's output. A job stopped by Ctrl+Z is sent on.
trap : TERM
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&-)
code=$?
while [ $code -gt 128 ] && jobs %% >/dev/null; do fg >/dev/null; code=$?; done
exit $code
