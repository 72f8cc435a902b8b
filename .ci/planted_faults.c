/* One fault for each sanitizer, to prove that .ci/legs/sanitizers sees it. */
#include <limits.h>
#include <stdlib.h>

static char *volatile block;

void leak(const int *size) {
  for (int i = 0; i < 100; i++)
    block = malloc((size_t)*size);
}

void overrun(const int *size) {
  block = malloc((size_t)*size);
  block[*size] = 1;
}

void overflow(int *value) {
  *value += INT_MAX;
}
