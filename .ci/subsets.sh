# shellcheck shell=bash disable=SC2034
# The test files that legs other than "tests" run again, as filters. The whole
# suite is too slow to run once for each.

counting_tests='.'
quick_tests='.'
sanitizer_tests='.'
