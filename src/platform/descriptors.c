#include "platform/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int lowest_free(void) {
  const int copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  if (copy < 0)
    return 0;
  close(copy);
  return copy;
}

free_descriptors note_free_descriptors(int n) {
  free_descriptors found = {0};
  for (int number = lowest_free(); found.n < n && found.n < MOST_NOTED;
       number++) {
    if (fcntl(number, F_GETFD) < 0)
      found.numbers[found.n++] = number;
  }
  return found;
}

/* A file that was open only meanwhile leaves a gap. */
void close_on_exec_since(const free_descriptors *before) {
  enum { WIDEST_GAP = 3 };
  const int error = errno;
  for (int i = 0, gap = 0; i < before->n && gap <= WIDEST_GAP; i++)
    gap = fcntl(before->numbers[i], F_SETFD, FD_CLOEXEC) == 0 ? 0 : gap + 1;
  errno = error;
}

void close_on_exec_beside(const char *file) {
  enum { FEW = 64 };
  const char *const end = file == NULL ? NULL : strrchr(file, '/');
  for (int number = STDERR_FILENO + 1; end != NULL && number < FEW; number++) {
    char link[32];
    char path[PATH_MAX];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", number);
    const size_t length = (size_t)(end - file) + 1;
    if (readlink(link, path, sizeof path) > (ssize_t)length &&
        memcmp(path, file, length) == 0)
      (void)fcntl(number, F_SETFD, FD_CLOEXEC);
  }
}
