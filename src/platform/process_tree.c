#include "platform/process_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int64_t microseconds(struct timeval time) {
  return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

void usage_add(usage *sum, const struct rusage *more) {
  sum->cpu_ns +=
      1000 * (microseconds(more->ru_utime) + microseconds(more->ru_stime));
  sum->minor_faults += more->ru_minflt;
  sum->major_faults += more->ru_majflt;
  sum->switches += more->ru_nvcsw + more->ru_nivcsw;
}

static usage waited_usage(void) {
  usage sum = {0};
  struct rusage children;
  if (getrusage(RUSAGE_CHILDREN, &children) == 0)
    usage_add(&sum, &children);
  return sum;
}

#ifdef __linux__

#include <sys/syscall.h>

enum { PATH_SIZE = 64, TEXT_SIZE = 4096, RETRIES = 5 };

typedef void thread_visitor(pid_t process, pid_t thread, void *state);

pid_t calling_thread(void) {
  return (pid_t)syscall(SYS_gettid);
}

static bool has_children(void) {
  siginfo_t unused;
  return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* A thread of 0 means the whole process. */
static int open_proc(pid_t process, pid_t thread, const char *file) {
  char path[PATH_SIZE];
  if (thread == 0)
    (void)snprintf(path, sizeof path, "/proc/%d/%s", process, file);
  else
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/%s", process, thread,
                   file);
  return open(path, O_RDONLY | O_CLOEXEC);
}

/* Gives "" for a file that is gone, as its process may be at any moment. */
static void read_proc(pid_t process, pid_t thread, const char *file, char *text,
                      size_t size) {
  const int fd = open_proc(process, thread, file);
  const ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
  text[length > 0 ? length : 0] = '\0';
  if (fd >= 0)
    close(fd);
}

static bool walk_threads(pid_t process, bool descend, thread_visitor *visit,
                         void *state);

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree of processes
static void walk_children(pid_t process, pid_t thread, thread_visitor *visit,
                          void *state) {
  const int fd = open_proc(process, thread, "children");
  FILE *const children = fd < 0 ? NULL : fdopen(fd, "r");
  if (children == NULL) {
    if (fd >= 0)
      close(fd);
    return;
  }
  char word[16];
  while (fscanf(children, "%15s", word) == 1)
    (void)walk_threads((pid_t)strtol(word, NULL, 10), true, visit, state);
  (void)fclose(children);
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool walk_threads(pid_t process, bool descend, thread_visitor *visit,
                         void *state) {
  char path[PATH_SIZE];
  (void)snprintf(path, sizeof path, "/proc/%d/task", process);
  DIR *const tasks = opendir(path);
  if (tasks == NULL)
    return false;
  for (const struct dirent *task; (task = readdir(tasks)) != NULL;) {
    const pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
    if (thread <= 0)
      continue;
    visit(process, thread, state);
    if (descend)
      walk_children(process, thread, visit, state);
  }
  (void)closedir(tasks);
  return true;
}

typedef struct {
  thread_info *items;
  int n;
  int capacity;
  bool out_of_memory;
} thread_list;

static void append_thread(pid_t process, pid_t thread, void *state) {
  thread_list *const list = state;
  if (list->n == list->capacity) {
    const int capacity = 2 * list->capacity + 16;
    thread_info *const items =
        realloc(list->items, (size_t)capacity * sizeof *items);
    if (items == NULL) {
      list->out_of_memory = true;
      return;
    }
    list->items = items;
    list->capacity = capacity;
  }
  thread_info *const item = &list->items[list->n++];
  *item = (thread_info){.process = process, .id = thread};
  read_proc(process, thread, "comm", item->name, sizeof item->name);
  item->name[strcspn(item->name, "\n")] = '\0';
}

thread_info *list_threads(int *n) {
  thread_list list = {0};
  if (!walk_threads(getpid(), has_children(), append_thread, &list))
    return NULL;
  if (list.out_of_memory) {
    free(list.items);
    errno = ENOMEM;
    return NULL;
  }
  const pid_t caller = calling_thread();
  for (int i = 1; i < list.n; i++) {
    if (list.items[i].id == caller) {
      const thread_info first = list.items[0];
      list.items[0] = list.items[i];
      list.items[i] = first;
    }
  }
  *n = list.n;
  return list.items;
}

static int64_t number_after(const char *text, const char *label) {
  const char *const found = strstr(text, label);
  return found == NULL ? 0 : strtoll(found + strlen(label), NULL, 10);
}

/* Fields are numbered as in proc(5). The second may hold spaces. */
static int64_t stat_field(const char *stat, int field) {
  const char *cursor = strrchr(stat, ')');
  for (int i = 2; i < field && cursor != NULL; i++)
    cursor = strchr(cursor + 1, ' ');
  return cursor == NULL ? 0 : strtoll(cursor, NULL, 10);
}

enum { MINFLT = 10, CMINFLT, MAJFLT, CMAJFLT, CUTIME = 16, CSTIME };

/* -1 if not known. The status grows with the number of CPUs and groups, and
 * ends in these, so it may be cut short. */
static int64_t thread_switches(pid_t process, pid_t thread) {
  char text[2 * TEXT_SIZE];
  read_proc(process, thread, "status", text, sizeof text);
  if (strstr(text, "\nnonvoluntary_ctxt_switches:") == NULL)
    return -1;
  return number_after(text, "\nvoluntary_ctxt_switches:") +
         number_after(text, "\nnonvoluntary_ctxt_switches:");
}

static int64_t cpu_time_ns(clockid_t clock) {
  struct timespec cpu = {0};
  (void)clock_gettime(clock, &cpu);
  return (int64_t)cpu.tv_sec * 1000000000 + cpu.tv_nsec;
}

bool thread_usage(pthread_t thread, pid_t id, usage *used) {
  char stat[TEXT_SIZE];
  read_proc(getpid(), id, "stat", stat, sizeof stat);
  clockid_t clock = 0;
  if (stat[0] == '\0' || pthread_getcpuclockid(thread, &clock) != 0)
    return false;
  *used = (usage){.minor_faults = stat_field(stat, MINFLT),
                  .major_faults = stat_field(stat, MAJFLT),
                  .switches = thread_switches(getpid(), id),
                  .cpu_ns = cpu_time_ns(clock)};
  return true;
}

static void add_process_usage(usage *sum, pid_t process) {
  char stat[TEXT_SIZE];
  read_proc(process, 0, "stat", stat, sizeof stat);
  sum->minor_faults += stat_field(stat, MINFLT) + stat_field(stat, CMINFLT);
  sum->major_faults += stat_field(stat, MAJFLT) + stat_field(stat, CMAJFLT);
  sum->cpu_ns += (stat_field(stat, CUTIME) + stat_field(stat, CSTIME)) *
                 (1000000000 / sysconf(_SC_CLK_TCK));
  clockid_t clock = 0;
  if (clock_getcpuclockid(process, &clock) == 0)
    sum->cpu_ns += cpu_time_ns(clock);
}

static void add_thread_usage(pid_t process, pid_t thread, void *state) {
  if (process == getpid())
    return;
  usage *const sum = state;
  const int64_t switches = thread_switches(process, thread);
  if (switches > 0)
    sum->switches += switches;
  if (thread == process)
    add_process_usage(sum, process);
}

usage descendants_usage(void) {
  usage sum = {0};
  /* A signal handler may wait for a child in the middle of the walk. */
  for (int attempt = 0; attempt < RETRIES; attempt++) {
    if (!has_children())
      return waited_usage();
    const usage before = waited_usage();
    sum = before;
    (void)walk_threads(getpid(), true, add_thread_usage, &sum);
    if (waited_usage().minor_faults == before.minor_faults)
      break;
  }
  return sum;
}

#else

pid_t calling_thread(void) {
  return getpid();
}

thread_info *list_threads(int *n) {
  *n = 0;
  errno = ENOSYS;
  return NULL;
}

bool thread_usage(pthread_t thread, pid_t id, usage *used) {
  (void)thread;
  (void)id;
  (void)used;
  return false;
}

usage descendants_usage(void) {
  return waited_usage();
}

#endif
