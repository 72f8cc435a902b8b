/* Zeros for a large table of which little may be used. calloc() would write all
 * of them once the program has freed a larger block, and free() would make the
 * C library treat the program's own blocks differently. */
#ifndef PBDPAPI_PAGES_H
#define PBDPAPI_PAGES_H

#include <stddef.h>
#include <sys/mman.h>

/* NULL if there is no room. */
static inline void *pages_open(size_t size) {
  void *const pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

static inline void pages_close(void *pages, size_t size) {
  if (pages != NULL)
    (void)munmap(pages, size);
}

#endif
