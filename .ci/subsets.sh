# shellcheck shell=bash disable=SC2034
# The test files that legs other than "tests" run again, as filters. The whole
# suite is too slow to run once for each.

counting_tests='^(diagnose|epc|eventset|fit|inherited|perf-stat|profile|regions?|stat|threads|validate)$'
quick_tests='^(epc|names|output|validate)$'
sanitizer_tests='^(epc|eventset|fit|profile|profile-elapsed|regions?|simulate-parser|threads|validate|window)$'
