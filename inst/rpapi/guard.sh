#!/bin/sh
# Waits for the R of a script, which holds the other end of standard input and
# writes a line as it exits. If none comes, R was killed, and so is all that it
# started. Workers and background commands are no longer its children by then,
# so they are known by the variable PBDPAPI_RUN_$1, which they inherited.

read -r _ && exit 0

# One may start another before it is killed.
for _ in 1 2 3 4 5 6 7 8 9 10; do
  marked=$(grep -lsF "PBDPAPI_RUN_$1=" /proc/[0-9]*/environ)
  [ -n "$marked" ] || break
  for file in $marked; do
    process=${file#/proc/}
    kill -KILL "${process%/environ}"
  done
done
