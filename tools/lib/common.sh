# shellcheck shell=bash
# Shared by the scripts in tools/ and .ci/.

set -euo pipefail

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Large downloads that are worth keeping between runs.
export PBDPAPI_TOOLS_CACHE=${PBDPAPI_TOOLS_CACHE:-$project/.cache}
# Ordinary users lack these on Debian, and mke2fs is there.
PATH=$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*"; }

die() {
  printf 'Error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# Prints the comment that opens the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# Sets $scratch to a directory that is removed on exit.
make_scratch() {
  scratch=$(mktemp -d "${TMPDIR:-/tmp}/pbdPAPI.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
}

# quietly COMMAND...: shows the end of the output, and only after a failure.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    tail -n 80 <<<"$output" >&2
    return 1
  }
}

# copy_package DIR: a copy of the package's sources with nothing built, so that
# several builds can run at once and the work tree stays clean.
copy_package() {
  mkdir -p "$1"
  tar -C "$project" -c --exclude=./.git --exclude=./.cache --exclude='*.o' \
    --exclude='*.so' --exclude='*.Rcheck' --exclude=./src/Makevars . |
    tar -C "$1" -x --no-same-owner
}

# For R's own tools, and never for a test: they spend up to a third of their time
# collecting garbage in the small heap that R starts with.
with_large_heap() { R_NSIZE=10M R_VSIZE=400M "$@"; }

# install_package LIBRARY [R CMD INSTALL options]: needs $scratch.
install_package() {
  local library=$1 sources
  shift
  sources=$(mktemp -d "$scratch/build.XXXXXX")/pbdPAPI
  copy_package "$sources"
  mkdir -p "$library"
  MAKEFLAGS=${MAKEFLAGS:--j2} with_large_heap R CMD INSTALL --library="$library" "$@" "$sources"
}

# install_default_build LIBRARY: the package with no option. The legs of one CI run
# share one such build, in the library that PBDPAPI_SHARED_BUILD names.
install_default_build() (
  if [ -z "${PBDPAPI_SHARED_BUILD:-}" ]; then
    install_package "$1"
    exit
  fi
  exec 9>"$PBDPAPI_SHARED_BUILD.lock"
  flock 9
  [ -d "$PBDPAPI_SHARED_BUILD/pbdPAPI" ] || install_package "$PBDPAPI_SHARED_BUILD" || exit
  mkdir -p "$1"
  cp -R "$PBDPAPI_SHARED_BUILD/pbdPAPI" "$1"
)

# Prints a library that this user can write to and that plain R searches.
writable_library() {
  Rscript "$project/tools/lib/writable-library.R" | tail -n 1
}

# use_library DIR: R and its children look there first from now on.
use_library() { export R_LIBS=$1${R_LIBS:+:$R_LIBS}; }

# run_test_folder TESTS [FILTER]: runs the test files in TEST_JOBS processes, and
# reports. Needs $scratch.
run_test_folder() (
  local results jobs status=0
  results=$(mktemp -d "$scratch/results.XXXXXX")
  # The second is for tests that fork: see load_processx().
  export NOT_CRAN=true PROCESSX_NOTIFY_OLD_SIGCHLD=true
  jobs=${TEST_JOBS:-$(($(getconf _NPROCESSORS_ONLN) > 1 ? 2 : 1))}
  # xargs, because a shell's background jobs ignore interrupts, and some tests
  # send them.
  seq "$jobs" | xargs -P "$jobs" -I @worker@ Rscript \
    "$project/tools/lib/test-worker.R" "$1" "$results" "${2:-.}" || status=$?
  Rscript "$project/tools/lib/test-report.R" "$results" \
    "$project"/tools/{lib/skip-rules.R,dependencies.txt} && [ "$status" -eq 0 ]
)

# keep_snapshots FROM TO: brings over the snapshots that a run added or changed.
keep_snapshots() {
  local file kept
  mkdir -p "$2"
  for file in "$1"/*.md; do
    [[ -f $file && ! -f ${file%.md}.new.md ]] || continue
    kept=$2/$(basename "${file%.md}" .new).md
    cmp -s "$file" "$kept" || { cp "$file" "$kept" && say "Updated $kept"; }
  done
}

# run_tests LIBRARY [FILTER]: tests the package that is installed in LIBRARY,
# with a copy of the tests. Needs $scratch.
run_tests() (
  local work
  work=$(mktemp -d "$scratch/tests.XXXXXX")/pbdPAPI
  copy_package "$work"
  use_library "$1"
  if [ -n "${UPDATE_SNAPSHOTS:-}" ]; then
    # What fails for another reason fails again below.
    run_test_folder "$work/tests/testthat" "${2:-}" >/dev/null 2>&1 || true
    keep_snapshots {"$work","$project"}/tests/testthat/_snaps
    copy_package "$work"
  fi
  run_test_folder "$work/tests/testthat" "${2:-}"
)

checks_passed=0
checks_failed=0

# check DESCRIPTION COMMAND...: one verdict for the closing line. The command
# runs in a subshell that stops at its first error.
check() {
  local description=$1 status
  shift
  set +e
  (
    set -e
    "$@"
  )
  status=$?
  set -e
  if [ "$status" -eq 0 ]; then
    checks_passed=$((checks_passed + 1))
    echo "ok    $description"
  else
    checks_failed=$((checks_failed + 1))
    echo "FAIL  $description"
  fi
}

close_checks() {
  echo "$checks_passed passed, $checks_failed failed, 0 skipped"
  [ "$checks_failed" -eq 0 ]
}

# total_line FILE...: adds up the closing lines in the files.
total_line() {
  awk '/^[0-9]+ passed, [0-9]+ failed, [0-9]+ skipped$/ {
         passed += $1; failed += $3; skipped += $5
       }
       END {
         printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
       }' "$@"
}
