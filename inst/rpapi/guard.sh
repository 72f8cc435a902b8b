#!/bin/sh
# Waits for the R of a script, which holds the other end of standard input. Each
# process that R forks writes its id there, and R writes "exit" as it exits. If
# that never comes, R was killed, and so is what it started, but for the jobs
# that it detached: those in a session of their own, and those under nohup.
#
# Workers and background commands are no longer R's children by then. They are
# known by the variable PBDPAPI_RUN_$1, which they inherited.

mark=PBDPAPI_RUN_$1=

# The fields of proc(5). SIGHUP is the lowest bit of a set of signals.
look_at() {
  read -r stat <"/proc/$1/stat" || return
  name=${stat#*\(}
  name=${name%\)*}
  # shellcheck disable=SC2086 # numbers, to be split
  set -- ${stat##*\) }
  state=$1 parent=$2 session=$4 began=${20}
  ignores_hangup=$((${31} & 1)) catches_hangup=$((${32} & 1))
}

members_of() {
  grep -ls ") . [0-9]* [0-9]* $1 [^)]*\$" /proc/[0-9]*/stat | cut -d/ -f3
}

has_in() { grep -qsF "$3" "/proc/$1/$2"; }

marked_members() {
  for member in $(members_of "$our_session"); do
    if has_in "$member" environ "$mark"; then printf ' %s ' "$member"; fi
  done
}

# The shell that is to become a detached job may not have got that far yet.
is_launching() {
  for member in $(marked_members); do
    look_at "$member" || continue
    case $state:$name in
      [RD]:sh | [RD]:*ash | [RD]:nohup | [RD]:setsid | [RD]:env) return 0 ;;
    esac
  done
  return 1
}

# Of a process whose parent is gone. One that catches hangups, as timeout does,
# no longer shows whether it was started under nohup.
is_plain() { [ "$ignores_hangup$catches_hangup" = 00 ]; }

# R gives its children its temporary folder, and the R of a job has another.
is_socket_worker() {
  has_in "$1" cmdline workRSOCK &&
    has_in "$1" environ "R_SESSION_TMPDIR=${R_SESSION_TMPDIR:-}"
}

# Ends process $1 and its descendants, unless it ignores hangups although its
# parent did not ($2). It is stopped first, so that it starts no more. A new
# session whose leader an R has forked is that of a worker, as from processx.
end_tree() {
  look_at "$1" && [ "$ignores_hangup" -le "$2" ] || return
  kill -STOP "$1"
  set -- "$1" "$ignores_hangup" "$session" "$name"
  # shellcheck disable=SC2013 # words, not lines
  for child in $(cat "/proc/$1"/task/*/children); do
    look_at "$child" || continue
    if [ "$session" = "$3" ] || [ "$4" = R ]; then end_tree "$child" "$2"; fi
  done
  kill -KILL "$1"
  [ "$3" != "$1" ] || end_orphans "$(members_of "$1" | grep -vx "$1")"
}

# Those of the processes $1 whose parent is not among them.
end_orphans() {
  for orphan in $1; do
    look_at "$orphan" || continue
    [ "$state" != Z ] || continue
    for other in $1; do [ "$other" != "$parent" ] || continue 2; done
    if is_plain || is_socket_worker "$orphan"; then end_tree "$orphan" 1; fi
  done
}

look_at $$
our_session=$session all_under_nohup=$ignores_hangup
trap '' HUP INT QUIT TERM USR1 USR2

# An id may be used again, but not with the same time of birth.
forks=''
while read -r line; do
  [ "$line" != exit ] || exit 0
  living=''
  for fork in $forks; do
    if [ -d "/proc/${fork%:*}" ]; then living="$living $fork"; fi
  done
  forks=$living
  if look_at "$line"; then forks="$forks $line:$began"; fi
done

for _ in 1 2 3 4 5 6 7 8 9 10; do
  is_launching || break
  sleep 0.1
done
for fork in $forks; do
  if look_at "${fork%:*}" && [ "$began" = "${fork#*:}" ]; then
    end_tree "${fork%:*}" "$all_under_nohup"
  fi
done
# One may start another before it is stopped.
for _ in 1 2 3; do
  end_orphans "$(marked_members)"
  sleep 0.1
done
