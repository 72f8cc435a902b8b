#include "platform/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>

status fail(failure *why, status code, int event, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(why->detail, sizeof why->detail, format, arguments);
  va_end(arguments);
  why->code = code;
  why->event = event;
  return code;
}

status fail_out_of_memory(failure *why) {
  return fail(why, STATUS_RESOURCE, NO_EVENT, "there is not enough memory");
}

status fail_out_of_descriptors(failure *why) {
  struct rlimit limit = {0};
  (void)getrlimit(RLIMIT_NOFILE, &limit);
  return fail(why, STATUS_RESOURCE, NO_EVENT,
              "the limit of %llu open file descriptors was reached, and each "
              "event takes one per thread. Raise it (ulimit -n), close unused "
              "event sets, or count fewer events or threads",
              (unsigned long long)limit.rlim_cur);
}
