/* peer_counters start-stop|read N EVENT...: prints the seconds that one such
 * operation takes in plain C. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_EVENTS = 16 };

int main(int argc, char **argv) {
  int set = PAPI_NULL;
  long long values[MAX_EVENTS];
  if (argc < 4 || argc > 3 + MAX_EVENTS ||
      PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
      PAPI_create_eventset(&set) != PAPI_OK)
    return 1;
  for (int i = 3; i < argc; i++) {
    if (PAPI_add_named_event(set, argv[i]) != PAPI_OK)
      return 1;
  }
  const long n = strtol(argv[2], NULL, 10);
  const int reading = strcmp(argv[1], "read") == 0;
  int failed = reading && PAPI_start(set) != PAPI_OK;
  const long long start_ns = PAPI_get_real_nsec();
  for (long i = 0; i < n; i++) {
    failed |= reading ? PAPI_read(set, values)
                      : PAPI_start(set) | PAPI_stop(set, values);
  }
  printf("%g\n", 1e-9 * (double)(PAPI_get_real_nsec() - start_ns) / (double)n);
  return failed != 0;
}
