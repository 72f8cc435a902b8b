#include "workloads/ceilings.h"

#include "platform/clocks.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
  LEAST_TRIALS = 3,
  ROUNDS = 1 << 18, /* about a millisecond, which few preemptions hit */
  /* An element of the triad: two are read, and the third is read before it is
   * overwritten, and then written back. */
  TRIAD_BYTES = 4 * sizeof(double),
  /* Doubles between the arrays, which would otherwise share cache sets. */
  GAP = 136
};

typedef struct {
  ceiling_team *team;
  pthread_t thread;
  double *arrays;
  double work;
  int64_t start_ns, end_ns, cpu_ns;
} member;

struct ceiling_team {
  ceiling_request request;
  size_t length; /* of each array of each member */
  int started;
  int64_t deadline_ns, least_ns;
  ceiling best;
  atomic_int arrived, meetings;
  atomic_bool done, out_of_memory;
  member members[];
};

/* On a busy machine every pass of the triad is preempted, so a lone thread's is
 * timed by its CPU clock. Several threads would each have all the bandwidth as
 * they took turns. That clock never picks the fastest trial: it can stand still
 * to make up for time that a hypervisor stole earlier. */
static void judge_trial(ceiling_team *team) {
  const int n = team->request.threads;
  int64_t start_ns = INT64_MAX, end_ns = 0, cpu_ns = 0;
  double work = 0;
  for (const member *one = team->members; one < team->members + n; one++) {
    start_ns = one->start_ns < start_ns ? one->start_ns : start_ns;
    end_ns = one->end_ns > end_ns ? one->end_ns : end_ns;
    cpu_ns += one->cpu_ns;
    work += one->work;
  }
  const int64_t elapsed_ns = end_ns - start_ns;
  ceiling *const best = &team->best;
  if (best->trials++ == 0 || elapsed_ns < team->least_ns) {
    const bool by_cpu = n == 1 && team->length > 0 && cpu_ns > 0;
    const double ns = (double)(by_cpu ? cpu_ns : elapsed_ns);
    team->least_ns = elapsed_ns;
    best->work = work;
    best->seconds = ns / 1e9;
    best->cpu_share = (double)cpu_ns / n / ns;
  }
  if (best->trials >= LEAST_TRIALS && end_ns >= team->deadline_ns)
    team->done = true;
}

/* Waits for all members; false once the team is done. They stay awake, since
 * waking takes a large part of a trial. */
static bool meet(ceiling_team *team) {
  const int meeting = team->meetings;
  if (++team->arrived == team->request.threads) {
    if (meeting == 0)
      team->deadline_ns =
          clock_ns(CLOCK_MONOTONIC) + (int64_t)(1e9 * team->request.seconds);
    else
      judge_trial(team);
    team->arrived = 0;
    team->meetings++;
  }
  while (team->meetings == meeting && !team->done)
    sched_yield();
  return !team->done;
}

/* Each member fills its own arrays, which puts them in the memory near it. */
static void make_arrays(member *self) {
  ceiling_team *const team = self->team;
  const size_t n = 3 * (team->length + GAP);
  void *memory = NULL;
  if (posix_memalign(&memory, 4096, n * sizeof(double)) != 0) {
    team->out_of_memory = true;
    team->done = true;
    return;
  }
  self->arrays = memory;
  for (size_t i = 0; i < n && (i % TRIAD_STEP != 0 || !team->done); i++)
    self->arrays[i] = (double)i;
}

static double run_kernel(const member *self) {
  const ceiling_kernel *const kernel = self->team->request.kernel;
  const size_t n = self->team->length;
  if (n == 0)
    return kernel->arithmetic(ROUNDS);
  double *const a = self->arrays;
  kernel->triad(a, a + n + GAP, a + 2 * (n + GAP), n);
  return (double)n * TRIAD_BYTES;
}

static void *take_part(void *argument) {
  member *const self = argument;
  if (self->team->length > 0)
    make_arrays(self);
  while (meet(self->team)) {
    self->start_ns = clock_ns(CLOCK_MONOTONIC);
    const int64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    self->work = run_kernel(self);
    self->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    self->end_ns = clock_ns(CLOCK_MONOTONIC);
  }
  free(self->arrays);
  return NULL;
}

/* R's signal handlers must run on R's thread. */
static void start_members(ceiling_team *team) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; team->started < team->request.threads; team->started++) {
    member *const next = &team->members[team->started];
    next->team = team;
    if (pthread_create(&next->thread, NULL, take_part, next) != 0) {
      team->done = true;
      break;
    }
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

ceiling_team *ceiling_start(const ceiling_request *request, failure *why) {
  const size_t n = (size_t)request->threads;
  ceiling_team *const team = calloc(1, sizeof *team + n * sizeof(member));
  if (!team) {
    fail_out_of_memory(why);
    return NULL;
  }
  team->request = *request;
  const size_t step = 3 * sizeof(double) * TRIAD_STEP * n;
  team->length = (request->bytes + step - 1) / step * TRIAD_STEP;
  start_members(team);
  return team;
}

bool ceiling_is_done(const ceiling_team *team) {
  return team->done;
}

status ceiling_finish(ceiling_team *team, ceiling *result, failure *why) {
  team->done = true;
  for (int i = 0; i < team->started; i++)
    pthread_join(team->members[i].thread, NULL);
  *result = team->best;
  status code = STATUS_OK;
  if (team->out_of_memory)
    code = fail(why, STATUS_RESOURCE, NO_EVENT,
                "the %zu MB that measure the memory's bandwidth could not be "
                "allocated; free some memory, or raise ulimit -v",
                team->request.bytes / 1000000);
  else if (team->started < team->request.threads)
    code = fail(why, STATUS_RESOURCE, NO_EVENT,
                "the system refused a thread to measure the ceilings; raise "
                "ulimit -u");
  free(team);
  return code;
}

void displace_caches(const unsigned char *buffer, size_t size) {
  const volatile unsigned char *const bytes = buffer;
  for (size_t at = 0; at < size; at += 64)
    (void)bytes[at];
}
