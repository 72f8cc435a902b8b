/* The workloads whose counts do not depend on the instructions that the
 * compiler picks. workload.h says what each must do. */
#include "workloads/workload.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The congruential step visits every line once per lap, in an order without a
 * stride for a prefetcher to follow. Adding the loaded zero makes each load
 * wait for the last. */
static bool cache_walk(const workload_input *input) {
  const volatile unsigned char *buffer = input->buffer;
  const size_t mask = input->lines - 1;
  const size_t line_size = input->line_size;
  if (input->lines == 0)
    return false;
  size_t line = 0;
  for (uint64_t left = input->rounds; left > 0; left--)
    line = (line * 1664525U + 1013904223U + buffer[line * line_size]) & mask;
  return true;
}

static bool fresh_pages(const workload_input *input) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t size = input->rounds * page;
  char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    return false;
#ifdef MADV_NOHUGEPAGE
  /* Fails only where there are no huge pages to avoid. */
  (void)madvise(pages, size, MADV_NOHUGEPAGE);
#endif
  for (size_t offset = 0; offset < size; offset += page)
    ((volatile char *)pages)[offset] = 1;
  return munmap(pages, size) == 0;
}

static bool sleeps(const workload_input *input) {
  const struct timespec pause = {.tv_nsec = 100000};
  for (uint64_t left = input->rounds; left > 0; left--)
    (void)nanosleep(&pause, NULL);
  return true;
}

static int64_t thread_time_ns(void) {
  struct timespec now;
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) != 0)
    return -1;
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool spin(const workload_input *input) {
  int64_t now = thread_time_ns();
  const int64_t end = now + (int64_t)input->rounds * 1000;
  while (now >= 0 && now < end)
    now = thread_time_ns();
  return now >= 0;
}

const workload portable_workloads[] = {{"cache_walk", cache_walk, NULL},
                                       {"fresh_pages", fresh_pages, NULL},
                                       {"sleeps", sleeps, NULL},
                                       {"spin", spin, NULL},
                                       {NULL, NULL, NULL}};

#if !defined(__x86_64__) && !defined(__aarch64__)
const workload assembly_workloads[] = {{NULL, NULL, NULL}};
#endif
