#include "sources/papi_encoding.h"

#include "sources/papi_library.h"

#if defined(__linux__) && defined(USE_PAPI)

#include <dlfcn.h>
#include <string.h>

/* PAPI leaves encoding to libpfm, which it has loaded and set up, but whose
 * headers it does not ship. This is libpfm 4's versioned argument. */
typedef struct {
  struct perf_event_attr *attr;
  char **full_name;
  size_t size;
  int index;
  int cpu;
  int flags;
  int padding;
} pfm_argument;

enum { PFM_USER_MODE = 8, PFM_EXTENDED_PERF_EVENT = 2 };

bool papi_encode_event(const char *name, struct perf_event_attr *attr) {
  failure why;
  papi_event event;
  PAPI_event_info_t info;
  if (papi_library_ready(&why) != STATUS_OK ||
      papi_find_event(name, &event, &why) != STATUS_OK || !event.hardware ||
      PAPI_get_event_info(event.code, &info) != PAPI_OK)
    return false;
  if (IS_PRESET(event.code)) {
    if (info.count != 1)
      return false;
    name = info.name[0];
  }
  int (*encode)(const char *, int, int, void *) = NULL;
  const void *const symbol = dlsym(RTLD_DEFAULT, "pfm_get_os_event_encoding");
  memcpy((void *)&encode, (const void *)&symbol, sizeof encode);
  pfm_argument argument = {.attr = attr, .size = sizeof argument};
  return encode != NULL &&
         encode(name, PFM_USER_MODE, PFM_EXTENDED_PERF_EVENT, &argument) == 0;
}

#elif defined(__linux__)

bool papi_encode_event(const char *name, struct perf_event_attr *attr) {
  (void)name;
  (void)attr;
  return false;
}

#endif
