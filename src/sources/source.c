#include "sources/source.h"

#include <string.h>

extern const source papi_source;
extern const source perf_source;
extern const source os_source;
extern const source simulated_source;
extern const source allocations_source;

const source *const sources[] = {&papi_source,        &perf_source,
                                 &os_source,          &simulated_source,
                                 &allocations_source, NULL};

const source *find_source(const char *name) {
  const source *const *found = sources;
  while (*found != NULL && strcmp((*found)->name, name) != 0)
    found++;
  return *found;
}

bool source_follows_threads(const source *from) {
  return from->can_attach == NULL || from->can_attach();
}

const source *hosting_source(void) {
  for (const source *const *one = sources; *one != NULL; one++) {
    if ((*one)->hosts_process != NULL && (*one)->hosts_process())
      return *one;
  }
  return NULL;
}
