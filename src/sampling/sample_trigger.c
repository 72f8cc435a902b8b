#include "sampling/sample_trigger.h"

#ifdef __linux__

#include "platform/process_tree.h"
#include "sampling/sample_signal.h"
#include "sources/generic_events.h"
#include "sources/papi_encoding.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

static const char *const TASK_CLOCK = "perf::TASK-CLOCK";
static const int64_t NS_PER_SECOND = 1000000000;
static const int64_t BACKSTOP_NS = 10000000;

static bool is_clock(const struct perf_event_attr *attr) {
  return attr->type == PERF_TYPE_SOFTWARE &&
         (attr->config == PERF_COUNT_SW_TASK_CLOCK ||
          attr->config == PERF_COUNT_SW_CPU_CLOCK);
}

bool trigger_is_timed(const trigger *self) {
  return self->fd < 0 || is_clock(&self->attr);
}

/* A context switch would signal the thread just as it goes to sleep. */
static bool describe(const char *event, bool from_papi,
                     struct perf_event_attr *attr) {
  const generic_event *const generic = find_generic_event(event, false);
  *attr = generic_event_attr(
      generic != NULL ? generic : find_generic_event(TASK_CLOCK, false), false);
  if (from_papi && papi_encode_event(event, attr))
    return true;
  return generic != NULL && !generic->in_kernel;
}

static int open_attr(trigger *self, pid_t thread) {
  const int fd = generic_event_open(&self->attr, thread, -1);
  const struct f_owner_ex owner = {F_OWNER_TID, thread};
  if (fd < 0 || (fcntl(fd, F_SETOWN_EX, &owner) == 0 &&
                 fcntl(fd, F_SETSIG, SAMPLE_SIGNAL) == 0 &&
                 fcntl(fd, F_SETFL, O_ASYNC) == 0))
    return fd;
  close(fd);
  return -1;
}

static int open_signalling(trigger *self, const char *event, bool from_papi,
                           int64_t period) {
  if (!describe(event, from_papi, &self->attr))
    return -1;
  self->attr.sample_period = (uint64_t)period;
  self->attr.exclude_kernel = 1;
  return open_attr(self, calling_thread());
}

/* As pthread_getcpuclockid() makes it, which needs more than a thread's id. */
clockid_t thread_clock(pid_t thread) {
  return (clockid_t)(~(unsigned)thread << 3 | 6U);
}

/* Newer kernels look at a thread's timers as it returns to user mode. Older
 * ones do so in the tick itself, so there only user mode may advance them. */
static clockid_t timer_clock(pid_t thread) {
#ifdef __x86_64__
  static const long FIRST_SAFE = 5010;
#else
  static const long FIRST_SAFE = 5016;
#endif
  enum { TO_USER_CLOCK = 3 };
  struct utsname system = {0};
  (void)uname(&system);
  char *rest = NULL;
  const long major = strtol(system.release, &rest, 10);
  const long version = 1000 * major + strtol(rest + (*rest == '.'), NULL, 10);
  return thread_clock(thread) ^ (version >= FIRST_SAFE ? 0 : TO_USER_CLOCK);
}

static bool open_timer(trigger *self, pid_t thread) {
  struct sigevent notice = {.sigev_notify = SIGEV_THREAD_ID,
                            .sigev_signo = SAMPLE_SIGNAL};
  notice.sigev_notify_thread_id = thread;
  return timer_create(timer_clock(thread), &notice, &self->timer) == 0;
}

/* The kernel looks at a CPU-time timer once a tick, of up to 10 ms. */
static int64_t at_least_a_tick(int64_t ns) {
  struct timespec tick;
  if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0)
    return ns;
  return ns > tick.tv_nsec ? ns : tick.tv_nsec;
}

status trigger_open(trigger *self, const char *event, const source *from,
                    int64_t period, int64_t interval_ns, failure *why) {
  if (!open_timer(self, calling_thread()))
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
                "the kernel refused a timer to sample it with (%s)",
                strerror(errno));
  /* The kernel's tick comes anyway. A finer clock needs interrupts of its own,
   * which are costly in a virtual machine. */
  const bool ticks_will_do =
      from == NULL ||
      (strcmp(event, TASK_CLOCK) == 0 && at_least_a_tick(period) == period);
  self->fd =
      !ticks_will_do && from->per_thread
          ? open_signalling(self, event, from == find_source("papi"), period)
          : -1;
  self->on_overflow = self->fd >= 0;
  self->period = self->on_overflow ? period : interval_ns;
  if (!self->on_overflow && !ticks_will_do && hosting_source() == NULL)
    self->fd = open_signalling(self, TASK_CLOCK, false, interval_ns);
  if (self->fd < 0 && hosting_source() == NULL)
    self->period = at_least_a_tick(interval_ns);
  return STATUS_OK;
}

bool trigger_copy(trigger *self, const trigger *model, pid_t thread) {
  *self = *model;
  if (!open_timer(self, thread))
    return false;
  if (model->fd < 0)
    return true;
  self->attr.sample_period = (uint64_t)self->period;
  self->fd = open_attr(self, thread);
  if (self->fd < 0)
    (void)timer_delete(self->timer);
  return self->fd >= 0;
}

static void set_timer(const trigger *self, int64_t first_ns, int64_t ns) {
  const struct itimerspec setting = {
      {ns / NS_PER_SECOND, ns % NS_PER_SECOND},
      {first_ns / NS_PER_SECOND, first_ns % NS_PER_SECOND}};
  (void)timer_settime(self->timer, 0, &setting, NULL);
}

void trigger_start(trigger *self, bool at_once) {
  const int64_t ns = trigger_is_timed(self) ? self->period : BACKSTOP_NS;
  set_timer(self, at_once ? 1000 : ns, ns);
  if (self->fd >= 0)
    (void)ioctl(self->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void trigger_set_period(trigger *self, int64_t period) {
  if (self->fd >= 0 && ioctl(self->fd, PERF_EVENT_IOC_PERIOD, &period) != 0)
    return;
  if (trigger_is_timed(self))
    set_timer(self, period, period);
  self->period = period;
}

void trigger_close(const trigger *self, bool inherited) {
  if (!inherited)
    (void)timer_delete(self->timer);
  if (self->fd < 0)
    return;
  /* A forked child may keep the counter open. */
  if (!inherited)
    (void)ioctl(self->fd, PERF_EVENT_IOC_DISABLE, 0);
  close(self->fd);
}

#endif
