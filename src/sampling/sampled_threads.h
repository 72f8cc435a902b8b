/* The threads that are being sampled, each with a trigger of its own. */
#ifndef PBDPAPI_SAMPLED_THREADS_H
#define PBDPAPI_SAMPLED_THREADS_H

#ifdef __linux__

#include "sampling/pacing.h"
#include "sampling/sample_trigger.h"

typedef struct {
  _Atomic pid_t id; /* 0 while the place is free */
  int number;       /* R's thread is 1 */
  trigger trigger;
  signal_pace pace;
  int64_t last_end_ns; /* of its latest sample, in CPU time */
  double last_count;
  double last_stack; /* native */
} sampled_thread;

/* Takes over the trigger of R's thread, which is the calling one. `timed` says
 * that the event is CPU time. NULL if there is no memory. */
sampled_thread *threads_open(const trigger *first, const char *event,
                             bool timed);
/* Can thread_advance() tell what each thread has done? */
bool threads_have_counts(void);
/* Closes every trigger. The names last until threads_close(). */
void threads_stop(bool inherited);
void threads_close(void);

/* Start to sample the threads that are not yet, or the calling one. */
void threads_follow_all(pid_t but);
void threads_follow_own(void);
/* With signals blocked, on a thread that ends. */
void threads_forget(sampled_thread *own);

/* Safe in a signal handler. NULL if the calling thread is not sampled. */
sampled_thread *own_thread(void);
/* Its events since the last call. Safe in a signal handler. */
double thread_advance(sampled_thread *own);

#endif

/* By number, from 1. Threads beyond a limit share the last. */
int threads_count(void);
const char *thread_name(int number);

#endif
