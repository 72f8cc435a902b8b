#include "platform/process_facts.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { PARENT = 4, BIRTH = 22 };

/* printf() is not safe in a signal handler. */
static char *put_folder(char *at, pid_t number) {
  int n = 1;
  for (pid_t rest = number / 10; rest > 0; rest /= 10)
    n++;
  at[n] = '/';
  for (int i = n - 1; i >= 0; i--, number /= 10)
    at[i] = (char)('0' + number % 10);
  return at + n + 1;
}

int open_proc(pid_t process, pid_t thread, const char *file) {
  char path[96];
  char *at = stpcpy(path, "/proc/");
  at = process == 0 ? stpcpy(at, "self/") : put_folder(at, process);
  if (thread != 0)
    at = put_folder(stpcpy(at, "task/"), thread);
  (void)stpcpy(at, file);
  return open(path, O_RDONLY | O_CLOEXEC);
}

int read_proc(pid_t process, pid_t thread, const char *file, char *text,
              size_t size) {
  const int fd = open_proc(process, thread, file);
  const ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
  const int error = length < 0 ? errno : 0;
  text[length > 0 ? length : 0] = '\0';
  if (fd >= 0)
    close(fd);
  return error;
}

int64_t number_after(const char *text, const char *label) {
  const char *const found = strstr(text, label);
  return found == NULL ? 0 : strtoll(found + strlen(label), NULL, 10);
}

/* The second field may hold spaces. */
int64_t stat_field(const char *stat, int field) {
  const char *cursor = strrchr(stat, ')');
  for (int i = 2; i < field && cursor != NULL; i++)
    cursor = strchr(cursor + 1, ' ');
  return cursor == NULL ? 0 : strtoll(cursor, NULL, 10);
}

int read_numbers(int file, int64_t numbers[], int most) {
  char text[128];
  const ssize_t size = pread(file, text, sizeof text, 0);
  int n = 0;
  for (ssize_t at = 0; at < size && n < most; at++, n++)
    for (numbers[n] = 0; at < size && text[at] >= '0' && text[at] <= '9'; at++)
      numbers[n] = 10 * numbers[n] + text[at] - '0';
  return n;
}

/* The file reads "running", or else ends in the stack pointer and the pc. */
bool is_blocked(int file, uint64_t *pc, uint64_t *sp) {
  char text[256];
  const ssize_t size = pread(file, text, sizeof text - 1, 0);
  text[size > 0 ? size : 0] = '\0';
  *pc = *sp = 0;
  for (char *word = text; (word = strchr(word, ' ')) != NULL;) {
    *sp = *pc;
    *pc = strtoull(word + 1, &word, 16);
  }
  return text[0] != 'r';
}

bool read_process(pid_t process, process_facts *facts) {
  char stat[1024];
  (void)read_proc(process, 0, "stat", stat, sizeof stat);
  const char *const name = strchr(stat, '(');
  const char *const end = strrchr(stat, ')');
  if (name == NULL || end == NULL || end < name || end[1] == '\0')
    return false;
  *facts = (process_facts){.id = process == 0 ? getpid() : process,
                           .parent = (pid_t)stat_field(stat, PARENT),
                           .birth = (uint64_t)stat_field(stat, BIRTH),
                           .has_ended = end[2] == 'Z' || end[2] == 'X'};
  const size_t length = (size_t)(end - name - 1);
  memcpy(facts->name, name + 1,
         length < sizeof facts->name ? length : sizeof facts->name - 1);
#ifdef __linux__
  clockid_t clock;
  struct timespec used;
  if (clock_getcpuclockid(process, &clock) == 0 &&
      clock_gettime(clock, &used) == 0)
    facts->cpu_ns = (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
#endif
  return true;
}

int64_t peak_resident(pid_t process) {
  char text[4096];
  (void)read_proc(process, 0, "status", text, sizeof text);
  return 1024 * number_after(text, "\nVmHWM:");
}

double address_limit(void) {
  static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
  double least = INFINITY;
  for (size_t i = 0; i < sizeof resources / sizeof *resources; i++) {
    struct rlimit limit;
    if (getrlimit(resources[i], &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY && (double)limit.rlim_cur < least)
      least = (double)limit.rlim_cur;
  }
  return least;
}

int list_children(pid_t process, pid_t children[], int most) {
  const int file =
      open_proc(process, process == 0 ? getpid() : process, "children");
  char text[4096];
  int n = 0;
  pid_t number = 0;
  for (ssize_t size; file >= 0 && (size = read(file, text, sizeof text)) > 0;)
    for (ssize_t at = 0; at < size; at++) {
      if (text[at] == ' ' && n < most)
        children[n++] = number;
      number = text[at] == ' ' ? 0 : 10 * number + text[at] - '0';
    }
  if (file >= 0)
    close(file);
  return n;
}
