#include "sources/papi_carrier.h"

#ifdef USE_PAPI

#include "platform/descriptors.h"
#include "platform/process_tree.h"
#include "sources/generic_events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *const TASK_CLOCK = "perf::TASK-CLOCK";
enum { MOST_NATIVES = 12 }; /* of which PAPI makes one preset */

int carrier_find(const carrier *self, int code) {
  for (int i = 0; i < self->n; i++) {
    if (self->events[i].code == code)
      return i;
  }
  return -1;
}

static void destroy_handle(carrier *self) {
  if (self->handle == PAPI_NULL)
    return;
  (void)PAPI_cleanup_eventset(self->handle);
  (void)PAPI_destroy_eventset(&self->handle);
  self->handle = PAPI_NULL;
}

void carrier_close(carrier *self, bool inherited) {
  if (self == NULL)
    return;
  if (!inherited)
    destroy_handle(self);
  if (self->clock_fd >= 0)
    close(self->clock_fd);
  free(self->events);
  free(self->values);
  free(self);
}

static int inherit(int handle) {
  PAPI_option_t option;
  memset(&option, 0, sizeof option);
  option.inherit.eventset = handle;
  option.inherit.inherit = PAPI_INHERIT_ALL;
  return PAPI_set_opt(PAPI_INHERIT, &option);
}

bool carrier_can_attach(void) {
  static bool known;
  static bool can;
  failure ignored;
  carrier trial = {.handle = PAPI_NULL};
  if (known || papi_library_ready(&ignored) != STATUS_OK)
    return !known || can;
  errno = 0;
  can = PAPI_create_eventset(&trial.handle) == PAPI_OK &&
        PAPI_assign_eventset_component(
            trial.handle, PAPI_get_component_index("perf_event")) == PAPI_OK &&
        inherit(trial.handle) == PAPI_OK;
  /* For want of descriptors, opening the set will fail and say so. */
  known = errno != EMFILE && errno != ENFILE;
  destroy_handle(&trial);
  return !known || can;
}

/* A set that is attached, if only to the calling thread, does not take the one
 * place that PAPI has for a running set. Without a PMU there is no second set
 * to make way for. */
static int attach(const carrier *self) {
  if (self->thread != 0) {
    const int code = inherit(self->handle);
    return code == PAPI_OK
               ? PAPI_attach(self->handle, (unsigned long)self->thread)
               : code;
  }
  if (self->events[0].on_cpu)
    (void)PAPI_attach(self->handle, (unsigned long)calling_thread());
  return PAPI_OK;
}

static status create_handle(carrier *self, failure *why) {
  errno = 0;
  int code = PAPI_create_eventset(&self->handle);
  if (code == PAPI_OK)
    code =
        PAPI_assign_eventset_component(self->handle, self->events[0].component);
  if (code == PAPI_OK)
    code = attach(self);
  if (code == PAPI_OK && self->multiplex)
    code = PAPI_multiplex_init();
  if (code == PAPI_OK && self->multiplex)
    code = PAPI_set_multiplex(self->handle);
  if (code != PAPI_OK)
    return papi_failure(why, code);

  for (int i = 0; i < self->n; i++) {
    errno = 0;
    code = PAPI_add_event(self->handle, self->events[i].code);
    if (code == PAPI_OK)
      continue;
    /* The kernel's word for a group that is too large is EINVAL. */
    if (i > 0 && (code == PAPI_EINVAL || code == PAPI_ESYS))
      code = PAPI_ECNFLCT;
    const status result = papi_failure(why, code);
    why->event = i;
    return result;
  }
  return STATUS_OK;
}

/* The set still works where there is no room or no name for a witness. */
static status add_witness(carrier *self, failure *why) {
  papi_event clock;
  if (papi_find_event(TASK_CLOCK, &clock, why) != STATUS_OK)
    return STATUS_OK;
  errno = 0;
  if (PAPI_add_event(self->handle, clock.code) != PAPI_OK) {
    if (errno == EMFILE || errno == ENFILE)
      return fail_out_of_descriptors(why);
    destroy_handle(self); /* a failed add may leave the rest closed */
    return create_handle(self, why);
  }
  struct perf_event_attr attr = generic_event_attr(
      find_generic_event(TASK_CLOCK, false), self->thread != 0);
  if (self->clock_fd < 0)
    self->clock_fd = generic_event_open(&attr, self->thread, -1);
  if (self->clock_fd < 0)
    return generic_event_failure(why, NO_EVENT, errno);
  self->witness = self->n;
  return STATUS_OK;
}

static status renew_handle(carrier *self, failure *why) {
  destroy_handle(self);
  self->witness = -1;
  const free_descriptors before =
      note_free_descriptors(MOST_NATIVES * self->n + 2);
  status result = create_handle(self, why);
  if (result == STATUS_OK && self->events[0].hardware && !self->multiplex)
    result = add_witness(self, why);
  close_on_exec_since(&before);
  if (result != STATUS_OK)
    destroy_handle(self);
  return result;
}

carrier *carrier_open(const papi_event *events, int n, pid_t thread,
                      bool multiplex, failure *why) {
  carrier *const self = malloc(sizeof *self);
  if (self != NULL)
    *self = (carrier){.handle = PAPI_NULL,
                      .thread = thread,
                      .events = calloc((size_t)n + 1, sizeof *events),
                      .values = calloc((size_t)n + 1, sizeof(long long)),
                      .witness = -1,
                      .clock_fd = -1};
  if (self == NULL || self->events == NULL || self->values == NULL) {
    carrier_close(self, false);
    (void)fail_out_of_memory(why);
    return NULL;
  }
  for (int i = 0; i < n; i++) {
    if (carrier_find(self, events[i].code) < 0)
      self->events[self->n++] = events[i];
  }
  self->multiplex = multiplex && events[0].hardware;
  if (renew_handle(self, why) == STATUS_OK)
    return self;
  carrier_close(self, false);
  return NULL;
}

/* PAPI_start() opens all events anew, at three times its cost, unless the set
 * is the last that PAPI worked on. Asking for an option that perf_event lacks
 * makes it so, and changes nothing else. */
static void make_current(const carrier *self) {
  PAPI_option_t option;
  option.addr = (PAPI_addr_range_option_t){.eventset = self->handle};
  if (self->events[0].on_cpu)
    (void)PAPI_set_opt(PAPI_DATA_ADDRESS, &option);
}

status carrier_start(carrier *self, failure *why) {
  memset(self->values, 0, ((size_t)self->n + 1) * sizeof *self->values);
  self->enabled_ns = self->running_ns = 0;
  /* PAPI scales a multiplexed count by the share of its whole life. */
  if (self->handle == PAPI_NULL || (self->multiplex && self->used)) {
    const status result = renew_handle(self, why);
    self->lost = result != STATUS_OK;
    /* If the counters are still taken, the readings will say so. */
    if (self->lost)
      return result == STATUS_CONFLICT ? STATUS_OK : result;
  }
  const bool restarts = self->used;
  self->lost = false;
  self->used = true;
  make_current(self);
  if (self->witness >= 0)
    self->clock_origin = generic_event_read(self->clock_fd).count;
  errno = 0;
  const int code = PAPI_start(self->handle);
  if (code != PAPI_OK) {
    const status result = papi_failure(why, code);
    self->lost = true;
    destroy_handle(self); /* a failed start may leave its events closed */
    return result;
  }
  if (self->witness >= 0)
    (void)ioctl(self->clock_fd, PERF_EVENT_IOC_ENABLE, 0);
  /* The kernel's reset spares what threads left when they ended. After a child,
   * no set is used again (counter_set.c). */
  if (restarts && self->thread != 0 && !never_had_threads())
    carrier_read(self, EDGE_OPENING);
  return STATUS_OK;
}

static void read_clock(carrier *self) {
  self->enabled_ns =
      generic_event_read(self->clock_fd).count - self->clock_origin;
}

/* The clock is read inside the witness, so that a delay between the two can
 * never look like time off the counters. */
void carrier_read(carrier *self, edge side) {
  const bool witnessed = self->witness >= 0;
  if (witnessed && side == EDGE_CLOSING)
    read_clock(self);
  if (PAPI_read(self->handle, self->values) != PAPI_OK)
    self->lost = true;
  if (witnessed && side == EDGE_OPENING)
    read_clock(self);
  if (witnessed)
    self->running_ns = self->values[self->witness];
}

/* PAPI_stop() insists on a reading, except from a set that inherits. Only a
 * stopped set may be made to inherit, and an attached one passes for stopped
 * after a second start. Should that fail, a few descriptors are all the harm.
 */
static void give_up_handle(carrier *self) {
  (void)PAPI_start(self->handle);
  (void)inherit(self->handle);
  (void)PAPI_stop(self->handle, NULL);
  destroy_handle(self);
}

void carrier_stop(carrier *self) {
  if (self->handle == PAPI_NULL)
    return;
  if (self->witness >= 0)
    (void)ioctl(self->clock_fd, PERF_EVENT_IOC_DISABLE, 0);
  if (PAPI_stop(self->handle, self->values) != PAPI_OK) {
    self->lost = true;
    give_up_handle(self);
  }
  if (self->witness >= 0) {
    read_clock(self);
    self->running_ns = self->values[self->witness];
  }
}

#endif
