#include "platform/allocator.h"

#include <stdlib.h>

void settle_allocator(void) {
  /* glibc files at most 10,000 blocks for each request. */
  for (int request = 0; request < 100; request++) {
    void *volatile block = malloc(100000);
    free(block);
  }
}
