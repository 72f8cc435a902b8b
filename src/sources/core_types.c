#include "sources/core_types.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define PMU_FOLDER "/sys/bus/event_source/devices/"

static cpu_set_t performance_cores;
static cpu_set_t home;
static bool visiting;

/* False, with errno set, if there is no such text. */
static bool read_text(const char *path, char *text, size_t size) {
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return false;
  const ssize_t length = read(fd, text, size - 1);
  close(fd);
  text[length > 0 ? length : 0] = '\0';
  errno = 0;
  return length > 0;
}

/* The list has the form "0-7,16". */
static void find_performance_cores(void) {
  char text[1024];
  if (!read_text(PMU_FOLDER "cpu_core/cpus", text, sizeof text))
    return;
  for (char *at = text; *at >= '0' && *at <= '9'; at += *at == ',') {
    const unsigned long first = strtoul(at, &at, 10);
    const unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
    for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
      CPU_SET(cpu, &performance_cores);
  }
}

int find_core_types(const uint64_t **found) {
  static const char *const paths[MAX_CORE_TYPES] = {
      PMU_FOLDER "cpu_core/type", PMU_FOLDER "cpu_atom/type",
      PMU_FOLDER "cpu_lowpower/type"};
  static uint64_t types[MAX_CORE_TYPES];
  static int n;
  *found = types;
  if (n > 0)
    return n;
  for (int i = 0; i < MAX_CORE_TYPES; i++) {
    char text[16];
    if (read_text(paths[i], text, sizeof text)) {
      types[n++] = strtoull(text, NULL, 10);
    } else if (errno == EMFILE || errno == ENFILE) {
      n = 0;
      return 0;
    }
  }
  if (n > 1)
    find_performance_cores();
  if (n == 0)
    n = 1;
  return n;
}

bool is_hybrid(void) {
  const uint64_t *types = NULL;
  return find_core_types(&types) > 1;
}

static bool knows_cores(void) {
  return is_hybrid() && CPU_COUNT(&performance_cores) > 0;
}

bool on_efficiency_core(void) {
  return knows_cores() && !CPU_ISSET(sched_getcpu(), &performance_cores);
}

/* False if the question does not arise or has no answer. */
static bool find_usable_cores(cpu_set_t *allowed, cpu_set_t *usable) {
  if (!knows_cores() || sched_getaffinity(0, sizeof *allowed, allowed) != 0)
    return false;
  CPU_AND(usable, allowed, &performance_cores);
  return true;
}

bool confined_to_efficiency_cores(void) {
  cpu_set_t allowed;
  cpu_set_t usable;
  return find_usable_cores(&allowed, &usable) && CPU_COUNT(&usable) == 0;
}

void visit_performance_cores(void) {
  cpu_set_t usable;
  visiting = find_usable_cores(&home, &usable) && CPU_COUNT(&usable) > 0 &&
             sched_setaffinity(0, sizeof usable, &usable) == 0;
}

void leave_performance_cores(void) {
  if (visiting)
    (void)sched_setaffinity(0, sizeof home, &home);
  visiting = false;
}

#else

bool is_hybrid(void) {
  return false;
}

bool on_efficiency_core(void) {
  return false;
}

bool confined_to_efficiency_cores(void) {
  return false;
}

void visit_performance_cores(void) {}

void leave_performance_cores(void) {}

#endif
