#include "sampling/sampled_threads.h"

#ifdef __linux__

#include "platform/clocks.h"
#include "platform/pages.h"
#include "platform/process_tree.h"
#include "sources/generic_events.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MOST_AT_ONCE = 2048, MOST_NUMBERS = 4096 };

static struct table {
  pthread_mutex_t mutex; /* for adding a thread; never taken in a handler */
  bool timed, minor_faults, major_faults;
  trigger model;
  _Atomic int n_places;
  int n_numbers;
  sampled_thread places[MOST_AT_ONCE];
  char names[MOST_NUMBERS][THREAD_NAME_SIZE];
} * self;

sampled_thread *threads_open(const trigger *first, const char *event,
                             bool timed) {
  self = pages_open(sizeof *self);
  if (self == NULL)
    return NULL;
  (void)pthread_mutex_init(&self->mutex, NULL);
  const bool all_faults = strcmp(event, "perf::PAGE-FAULTS") == 0;
  self->minor_faults = all_faults || strcmp(event, "perf::MINOR-FAULTS") == 0;
  self->major_faults = all_faults || strcmp(event, "perf::MAJOR-FAULTS") == 0;
  self->timed = timed;
  self->places[0].trigger = self->model = *first;
  self->places[0].id = calling_thread();
  self->places[0].number = self->n_numbers = 1;
  self->n_places = 1;
  (void)prctl(PR_GET_NAME, self->names[0]);
  return &self->places[0];
}

bool threads_have_counts(void) {
  return self->timed || self->model.on_overflow || self->minor_faults ||
         self->major_faults;
}

static double count_of(const sampled_thread *one) {
  if (self->timed)
    return (double)clock_ns(thread_clock(one->id));
  if (one->trigger.on_overflow) {
    const reading now = generic_event_read(one->trigger.fd);
    return now.lost ? NAN : (double)now.count;
  }
  struct rusage used;
  if (one->id != calling_thread() || getrusage(RUSAGE_THREAD, &used) != 0)
    return NAN;
  return (double)(self->minor_faults * used.ru_minflt +
                  self->major_faults * used.ru_majflt);
}

double thread_advance(sampled_thread *own) {
  const double before = own->last_count;
  own->last_count = count_of(own);
  return own->last_count > before ? own->last_count - before : 0;
}

static sampled_thread *find_thread(pid_t id) {
  for (int i = 0; i < self->n_places; i++)
    if (self->places[i].id == id)
      return &self->places[i];
  return NULL;
}

sampled_thread *own_thread(void) {
  return find_thread(calling_thread());
}

/* A thread that cannot be followed leaves its events unexplained. */
static void follow(pid_t id, const char *name) {
  (void)pthread_mutex_lock(&self->mutex);
  sampled_thread *place = find_thread(0);
  if (place == NULL && self->n_places < MOST_AT_ONCE)
    place = &self->places[self->n_places++];
  if (place != NULL && find_thread(id) == NULL &&
      trigger_copy(&place->trigger, &self->model, id)) {
    self->n_numbers += self->n_numbers < MOST_NUMBERS;
    memcpy(self->names[self->n_numbers - 1], name, THREAD_NAME_SIZE);
    place->number = self->n_numbers;
    place->pace = (signal_pace){0};
    place->last_end_ns = 0;
    place->last_stack = 0;
    place->id = id;
    place->last_count = count_of(place);
    trigger_start(&place->trigger, false);
  }
  (void)pthread_mutex_unlock(&self->mutex);
}

void threads_follow_all(pid_t but) {
  int n = 0;
  thread_info *const all = list_threads(&n);
  for (int i = 0; all != NULL && i < n; i++)
    if (all[i].process == getpid() && all[i].id != but)
      follow(all[i].id, all[i].name);
  free(all);
}

void threads_follow_own(void) {
  char name[THREAD_NAME_SIZE] = "";
  (void)prctl(PR_GET_NAME, name);
  follow(calling_thread(), name);
}

void threads_forget(sampled_thread *own) {
  (void)pthread_mutex_lock(&self->mutex);
  (void)prctl(PR_GET_NAME, self->names[own->number - 1]);
  trigger_close(&own->trigger, false);
  own->id = 0;
  (void)pthread_mutex_unlock(&self->mutex);
}

void threads_stop(bool inherited) {
  for (int i = 0; self != NULL && i < self->n_places; i++) {
    if (self->places[i].id != 0)
      trigger_close(&self->places[i].trigger, inherited);
    self->places[i].id = 0;
  }
}

void threads_close(void) {
  pages_close(self, sizeof *self);
  self = NULL;
}

int threads_count(void) {
  return self == NULL ? 0 : self->n_numbers;
}

const char *thread_name(int number) {
  return self->names[number - 1];
}

#else

int threads_count(void) {
  return 0;
}

const char *thread_name(int number) {
  (void)number;
  return "";
}

#endif
