# shellcheck shell=bash

# cran_check FILTER [OPTION...]: builds the tarball, with the test files that match
# FILTER, and fails on any error, warning or note of R CMD check --as-cran, except
# that examples took long, which a busy machine causes. Needs $scratch.
# shellcheck disable=SC2154
cran_check() (
  # The build has run the vignette.
  local file name build_options=() check_options=(--no-vignettes --run-donttest)
  if ! Rscript -e 'library(knitr)' >/dev/null 2>&1; then
    build_options=(--no-build-vignettes)
    check_options+=(--ignore-vignettes)
  fi
  cd "$(mktemp -d "$scratch/check.XXXXXX")" || exit
  copy_package pbdPAPI
  for file in pbdPAPI/tests/testthat/test-*.R; do
    name=${file##*/test-}
    [[ ${name%.R} =~ $1 ]] || rm "$file"
  done
  # The build installs the package only to run the vignette.
  echo "CFLAGS = -O0" >quick.mk
  R_MAKEVARS_USER=$PWD/quick.mk R_COMPILE_PKGS=0 \
    quietly with_large_heap R CMD build "${build_options[@]}" pbdPAPI

  # The check asks CRAN and a time server unless it is told not to, and looks
  # for cycles of dependencies in every repository that is set.
  mkdir -p repository/src/contrib
  touch repository/src/contrib/PACKAGES
  echo "options(repos = c(CRAN = 'file://$PWD/repository'))" >profile.R
  R_PROFILE_USER=$PWD/profile.R _R_CHECK_CRAN_INCOMING_REMOTE_=false \
    _R_CHECK_SYSTEM_CLOCK_=false R CMD check --as-cran --no-manual \
    "${check_options[@]}" "${@:2}" pbdPAPI_*.tar.gz >log 2>&1 || true
  grep -v -E '^\* (checking .* OK|using .*)$' log
  grep -q '^Status: OK$' log ||
    { grep -q '^Status: 1 NOTE$' log && grep -q '^\* checking examples.* NOTE$' log; }
)
