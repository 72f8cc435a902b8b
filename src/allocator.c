#include "allocator.h"

#include <stdlib.h>

void settle_allocator(void) {
  void *volatile block = malloc(100000);
  free(block);
}
