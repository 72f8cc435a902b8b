/* The threads and descendants of this process, and what they have used. */
#ifndef PBDPAPI_PROCESS_TREE_H
#define PBDPAPI_PROCESS_TREE_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

enum { THREAD_NAME_SIZE = 16 };

typedef struct {
  pid_t process;
  pid_t id;
  char name[THREAD_NAME_SIZE];
  bool off_limits; /* set by whoever is refused access to it */
} thread_info;

typedef struct {
  int64_t cpu_ns;
  int64_t minor_faults;
  int64_t major_faults;
  int64_t switches;
  int error; /* an errno value if a part could not be read, else 0 */
} usage;

pid_t calling_thread(void);

/* True only if this process has never started a thread. It costs nothing. */
bool never_had_threads(void);

/* A thread of this package, which is no part of the measured program. */
typedef struct service_thread {
  pthread_t handle;
  pid_t id;
  struct service_thread *next;
} service_thread;

void service_thread_add(service_thread *thread);
void service_thread_remove(const service_thread *thread);
usage service_threads_usage(void);

/* Lists the threads of this process and its descendants, the calling one first
 * and without our own. The caller frees the list. NULL, with errno set, on
 * failure. */
thread_info *list_threads(int *n);

typedef struct {
  bool has_children; /* or might have had some unseen */
  int64_t n_threads;
  int64_t waited_faults; /* grows with each child that has ended */
} family_mark;

family_mark family_mark_now(void);
/* Are the `threads` that were listed at `mark` still all that there are, and
 * has there been no child since? Much quicker than a new list. */
bool family_is_unchanged(family_mark mark, const thread_info *threads, int n);

void usage_add(usage *sum, const struct rusage *more);

/* The total of all descendants, ended or not. getrusage() alone would miss a
 * worker that has delivered its result but has not been waited for yet. */
usage descendants_usage(bool with_switches);

/* What another thread of this process has used; false if that is not known.
 * Its `switches` are -1 if they alone are not. */
bool thread_usage(pthread_t thread, pid_t id, usage *used);

/* Bytes of this process in memory; 0 where that is not known. */
typedef struct {
  int64_t now;
  int64_t most; /* since it began */
} residence;

residence resident_memory(void);

/* Kills this process once `parent` has ended, however it ends. Linux only. */
void end_with_parent(pid_t parent);

#endif
