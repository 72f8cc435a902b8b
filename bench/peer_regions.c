/* Prints the seconds that PAPI's region API takes to enter and leave a region.
 * Arguments: the number of calls, and "nested" to make them inside another
 * region. The events come from PAPI_EVENTS. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int visit(long n) {
  for (long i = 0; i < n; i++) {
    if (PAPI_hl_region_begin("step") != PAPI_OK ||
        PAPI_hl_region_end("step") != PAPI_OK)
      return 1;
  }
  return 0;
}

int main(int argc, char **argv) {
  if (argc != 3 || visit(1) != 0)
    return 1;
  if (strcmp(argv[2], "nested") == 0 &&
      PAPI_hl_region_begin("outer") != PAPI_OK)
    return 1;
  const long n = strtol(argv[1], NULL, 10);
  const double start = seconds();
  const int failed = visit(n);
  (void)printf("%.9g\n", (seconds() - start) / (double)n);
  (void)fflush(stdout);
  _exit(failed); /* skips the report that PAPI writes at exit */
}
