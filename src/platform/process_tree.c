#include "platform/process_tree.h"

#include "platform/fork_guard.h"
#include "platform/process_facts.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 32)
#include <sys/single_threaded.h>

bool never_had_threads(void) {
  return __libc_single_threaded;
}
#else
bool never_had_threads(void) {
  return false;
}
#endif

static service_thread **service_threads(void) {
  static service_thread *first;
  static unsigned generation;
  if (generation != fork_generation()) {
    generation = fork_generation();
    first = NULL;
  }
  return &first;
}

void service_thread_add(service_thread *thread) {
  thread->next = *service_threads();
  *service_threads() = thread;
}

void service_thread_remove(const service_thread *thread) {
  service_thread **link = service_threads();
  while (*link != NULL && *link != thread)
    link = &(*link)->next;
  if (*link != NULL)
    *link = thread->next;
}

usage service_threads_usage(void) {
  usage sum = {0};
  for (const service_thread *one = *service_threads(); one != NULL;
       one = one->next) {
    usage used = {0};
    if (!thread_usage(one->handle, one->id, &used) || used.switches < 0)
      sum.error = EIO;
    sum.cpu_ns += used.cpu_ns;
    sum.minor_faults += used.minor_faults;
    sum.major_faults += used.major_faults;
    sum.switches += used.switches;
  }
  return sum;
}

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

#include <sys/prctl.h>
#include <sys/syscall.h>

enum { PATH_SIZE = 64, TEXT_SIZE = 4096, RETRIES = 5 };

pid_t calling_thread(void) {
  return (pid_t)syscall(SYS_gettid);
}

static bool has_children(void) {
  siginfo_t unused;
  return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static int64_t time_ns(clockid_t clock) {
  struct timespec now = {0};
  (void)clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Whether a child lives, and what the ended ones have used. A lone thread needs
 * longer than this to start a process, so a tight loop need not ask each time.
 */
static bool look_for_children(usage *waited) {
  static const int64_t SHORTEST_SPAWN_NS = 50000;
  static int64_t childless_ns;
  static usage known;
  const int64_t now_ns = never_had_threads() ? time_ns(CLOCK_MONOTONIC) : 0;
  if (now_ns > 0 && now_ns - childless_ns < SHORTEST_SPAWN_NS) {
    *waited = known;
    return false;
  }
  const bool found = has_children();
  *waited = waited_usage();
  if (now_ns > 0 && !found) {
    known = *waited;
    childless_ns = now_ns;
  }
  return found;
}

/* The folder has two links, and one for each thread. */
static int64_t count_threads(void) {
  struct stat tasks;
  if (never_had_threads())
    return 1;
  return stat("/proc/self/task", &tasks) == 0 ? (int64_t)tasks.st_nlink - 2 : 0;
}

/* Such children end without a trace. */
static bool ignores_children(void) {
  struct sigaction action;
  return sigaction(SIGCHLD, NULL, &action) != 0 ||
         action.sa_handler == SIG_IGN || (action.sa_flags & SA_NOCLDWAIT);
}

static family_mark read_family(void) {
  usage waited;
  const bool found = look_for_children(&waited);
  return (family_mark){found, count_threads(), waited.minor_faults};
}

family_mark family_mark_now(void) {
  family_mark mark = read_family();
  mark.has_children = mark.has_children || ignores_children();
  return mark;
}

bool family_is_unchanged(family_mark mark, const thread_info *threads, int n) {
  const family_mark now = read_family();
  bool same = !mark.has_children && !now.has_children && now.n_threads > 0 &&
              now.n_threads == mark.n_threads &&
              now.waited_faults == mark.waited_faults;
  /* Signal 0 sends nothing: it asks whether the thread is there. */
  for (int i = 1; same && i < n; i++)
    same = syscall(SYS_tgkill, threads[i].process, threads[i].id, 0) == 0;
  return same;
}

static bool is_service_thread(pid_t id) {
  const service_thread *one = *service_threads();
  while (one != NULL && one->id != id)
    one = one->next;
  return one != NULL;
}

/* From here on, an int result is 0 or an errno value. A thread may end at any
 * moment, but no other failure may pass for that. */
static int unless_gone(int error) {
  return error == ENOENT || error == ESRCH ? 0 : error;
}

typedef struct {
  thread_info *items;
  int n;
  int capacity;
} thread_list;

static int append(thread_list *list, pid_t process, pid_t thread) {
  if (list->n == list->capacity) {
    const int capacity = 2 * list->capacity + 16;
    thread_info *const items =
        realloc(list->items, (size_t)capacity * sizeof *items);
    if (items == NULL)
      return ENOMEM;
    list->items = items;
    list->capacity = capacity;
  }
  list->items[list->n++] = (thread_info){.process = process, .id = thread};
  return 0;
}

static int append_tasks(thread_list *list, pid_t process) {
  char path[PATH_SIZE];
  (void)snprintf(path, sizeof path, "/proc/%d/task", process);
  DIR *const tasks = opendir(path);
  if (tasks == NULL)
    return errno;
  int error = 0;
  while (error == 0) {
    errno = 0;
    const struct dirent *const task = readdir(tasks);
    if (task == NULL) {
      error = errno;
      break;
    }
    const pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
    if (thread > 0 && !is_service_thread(thread))
      error = append(list, process, thread);
  }
  (void)closedir(tasks);
  return error;
}

/* /proc may hide a child that changed its user. It is then listed as a single
 * thread, for those who try to read it to be refused. */
static int append_process(thread_list *list, pid_t process) {
  const int error = append_tasks(list, process);
  if (error == EACCES || error == EPERM ||
      (error == ENOENT && kill(process, 0) != 0 && errno == EPERM))
    return append(list, process, process);
  return unless_gone(error);
}

static int append_children(thread_list *list, pid_t process, pid_t thread) {
  const int fd = open_proc(process, thread, "children");
  FILE *const children = fd < 0 ? NULL : fdopen(fd, "r");
  int error = children == NULL ? errno : 0;
  if (children == NULL && fd >= 0)
    close(fd);
  if (children == NULL)
    return error;
  char word[16];
  while (error == 0 && fscanf(children, "%15s", word) == 1)
    error = append(list, (pid_t)strtol(word, NULL, 10), 0);
  if (error == 0 && ferror(children))
    error = errno;
  (void)fclose(children);
  return error;
}

/* Holds one descriptor at a time, since counters may have taken the rest. */
static int find_threads(thread_list *list) {
  int error = append_tasks(list, getpid());
  const bool descend = has_children();
  thread_list children = {0};
  for (int i = 0; descend && error == 0 && i < list->n; i++) {
    const thread_info parent = list->items[i];
    children.n = 0;
    error = append_children(&children, parent.process, parent.id);
    /* The first thread lacks that file only on a kernel that has none. */
    if (i > 0)
      error = error == EACCES || error == EPERM ? 0 : unless_gone(error);
    for (int child = 0; error == 0 && child < children.n; child++)
      error = append_process(list, children.items[child].process);
  }
  free(children.items);
  return error;
}

thread_info *list_threads(int *n) {
  thread_list list = {0};
  const int error = find_threads(&list);
  if (error != 0) {
    free(list.items);
    errno = error;
    return NULL;
  }
  const pid_t caller = calling_thread();
  for (int i = 0; i < list.n; i++) {
    thread_info one = list.items[i];
    (void)read_proc(one.process, one.id, "comm", one.name, sizeof one.name);
    one.name[strcspn(one.name, "\n")] = '\0';
    const int place = one.id == caller ? 0 : i;
    list.items[i] = list.items[place];
    list.items[place] = one;
  }
  *n = list.n;
  return list.items;
}

enum { MINFLT = 10, CMINFLT, MAJFLT, CMAJFLT, CUTIME = 16, CSTIME };

/* Gives -1 if they are not known. The status grows with the number of CPUs and
 * groups, and ends in these, so it may be cut short. */
static int read_switches(pid_t process, pid_t thread, int64_t *switches) {
  char text[2 * TEXT_SIZE];
  const int error = read_proc(process, thread, "status", text, sizeof text);
  *switches = strstr(text, "\nnonvoluntary_ctxt_switches:") == NULL
                  ? -1
                  : number_after(text, "\nvoluntary_ctxt_switches:") +
                        number_after(text, "\nnonvoluntary_ctxt_switches:");
  return error;
}

bool thread_usage(pthread_t thread, pid_t id, usage *used) {
  char stat[TEXT_SIZE];
  clockid_t clock = 0;
  if (read_proc(getpid(), id, "stat", stat, sizeof stat) != 0 ||
      pthread_getcpuclockid(thread, &clock) != 0)
    return false;
  *used = (usage){.minor_faults = stat_field(stat, MINFLT),
                  .major_faults = stat_field(stat, MAJFLT),
                  .cpu_ns = time_ns(clock)};
  (void)read_switches(getpid(), id, &used->switches);
  return true;
}

static int add_process_usage(usage *sum, pid_t process) {
  char stat[TEXT_SIZE];
  const int error = read_proc(process, 0, "stat", stat, sizeof stat);
  if (error != 0)
    return kill(process, 0) != 0 && errno == EPERM ? EPERM : unless_gone(error);
  sum->minor_faults += stat_field(stat, MINFLT) + stat_field(stat, CMINFLT);
  sum->major_faults += stat_field(stat, MAJFLT) + stat_field(stat, CMAJFLT);
  sum->cpu_ns += (stat_field(stat, CUTIME) + stat_field(stat, CSTIME)) *
                 (1000000000 / sysconf(_SC_CLK_TCK));
  clockid_t clock = 0;
  if (clock_getcpuclockid(process, &clock) == 0)
    sum->cpu_ns += time_ns(clock);
  return 0;
}

static int add_living_usage(usage *sum, bool with_switches) {
  thread_list list = {0};
  int error = find_threads(&list);
  const pid_t self = getpid();
  for (int i = 0; error == 0 && i < list.n; i++) {
    const thread_info *const one = &list.items[i];
    if (one->process == self)
      continue;
    int64_t switches = 0;
    if (with_switches)
      error = unless_gone(read_switches(one->process, one->id, &switches));
    if (switches > 0)
      sum->switches += switches;
    if (error == 0 && one->id == one->process)
      error = add_process_usage(sum, one->process);
  }
  free(list.items);
  return error;
}

usage descendants_usage(bool with_switches) {
  usage sum = {0};
  /* A signal handler may wait for a child in the middle of the walk. */
  for (int attempt = 0; attempt < RETRIES; attempt++) {
    usage before;
    if (!look_for_children(&before))
      return before;
    sum = before;
    sum.error = add_living_usage(&sum, with_switches);
    if (waited_usage().minor_faults == before.minor_faults)
      break;
  }
  return sum;
}

residence resident_memory(void) {
  char text[2 * TEXT_SIZE];
  (void)read_proc(getpid(), 0, "status", text, sizeof text);
  return (residence){.now = 1024 * number_after(text, "\nVmRSS:"),
                     .most = 1024 * number_after(text, "\nVmHWM:")};
}

void end_with_parent(pid_t parent) {
  (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent)
    (void)kill(getpid(), SIGKILL);
}

#else

residence resident_memory(void) {
  return (residence){0};
}

void end_with_parent(pid_t parent) {
  (void)parent;
}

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

family_mark family_mark_now(void) {
  return (family_mark){0};
}

bool family_is_unchanged(family_mark mark, const thread_info *threads, int n) {
  (void)mark;
  (void)threads;
  (void)n;
  return false;
}

usage descendants_usage(bool with_switches) {
  (void)with_switches;
  return waited_usage();
}

#endif
