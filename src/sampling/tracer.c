#include "sampling/tracer.h"

#include "platform/clocks.h"
#include "sources/guard.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 1 << 18, NS_PER_SECOND = 1000000000 };

struct tracer {
  counter_set *set;
  service_thread thread;
  pthread_mutex_t mutex;
  pthread_cond_t woken;
  bool stopping;
  int64_t start_ns;
  int64_t interval_ns;
  size_t width;
  size_t n_rows;
  double *rows;
  reading sums[];
};

static double seconds_since_start(const tracer *self) {
  return 1e-9 * (double)(clock_ns(CLOCK_MONOTONIC) - self->start_ns);
}

static void halve_rows(tracer *self) {
  self->n_rows /= 2;
  for (size_t i = 0; i < self->n_rows; i++)
    memcpy(self->rows + i * self->width, self->rows + (2 * i + 1) * self->width,
           self->width * sizeof *self->rows);
  self->interval_ns *= 2;
}

static void take_row(tracer *self) {
  sources_lock();
  if (counter_set_running(self->set)) {
    double *const row = self->rows + self->n_rows++ * self->width;
    counter_set_peek(self->set, self->sums);
    row[0] = seconds_since_start(self);
    for (size_t i = 1; i < self->width; i++)
      row[i] = tally_of(&self->sums[i - 1]).count;
  }
  sources_unlock();
  if (self->n_rows == MOST_ROWS)
    halve_rows(self);
}

static void *keep_reading(void *argument) {
  tracer *const self = argument;
  (void)pthread_mutex_lock(&self->mutex);
  self->thread.id = calling_thread();
  (void)pthread_cond_signal(&self->woken);
  while (!self->stopping) {
    const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    const int64_t due_ns = now_ns + self->interval_ns -
                           (now_ns - self->start_ns) % self->interval_ns;
#ifdef __linux__
    const int64_t wake_ns = due_ns;
#else
    const int64_t wake_ns = due_ns - now_ns + clock_ns(CLOCK_REALTIME);
#endif
    const struct timespec wake = {wake_ns / NS_PER_SECOND,
                                  wake_ns % NS_PER_SECOND};
    if (pthread_cond_timedwait(&self->woken, &self->mutex, &wake) != 0 &&
        !self->stopping)
      take_row(self);
  }
  (void)pthread_mutex_unlock(&self->mutex);
  return NULL;
}

/* Signals are for R's thread to handle. */
static int start_thread(tracer *self) {
  pthread_condattr_t settings;
  (void)pthread_condattr_init(&settings);
#ifdef __linux__
  (void)pthread_condattr_setclock(&settings, CLOCK_MONOTONIC);
#endif
  (void)pthread_cond_init(&self->woken, &settings);
  (void)pthread_condattr_destroy(&settings);
  (void)pthread_mutex_init(&self->mutex, NULL);
  sigset_t all;
  sigset_t before;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error =
      pthread_create(&self->thread.handle, NULL, keep_reading, self);
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

static void leave_out_thread(tracer *self) {
  (void)pthread_mutex_lock(&self->mutex);
  while (self->thread.id == 0)
    (void)pthread_cond_wait(&self->woken, &self->mutex);
  (void)pthread_mutex_unlock(&self->mutex);
  sources_enter();
  service_thread_add(&self->thread);
  sources_leave();
}

tracer *tracer_start(counter_set *set, double interval, failure *why) {
  const size_t width = (size_t)counter_set_size(set) + 1;
  tracer *const self = calloc(1, sizeof *self + width * sizeof(reading));
  if (self != NULL)
    self->rows = malloc(MOST_ROWS * width * sizeof *self->rows);
  if (self == NULL || self->rows == NULL) {
    free(self);
    (void)fail_out_of_memory(why);
    return NULL;
  }
  self->set = set;
  self->width = width;
  self->interval_ns = (int64_t)(1e9 * interval + 0.5);
  self->start_ns = clock_ns(CLOCK_MONOTONIC);
  counter_set_watch(set, true);
  sources_share(true);
  const int error = start_thread(self);
  if (error == 0) {
    leave_out_thread(self);
    return self;
  }
  sources_share(false);
  tracer_free(self);
  (void)fail(why, STATUS_RESOURCE, NO_EVENT,
             "no thread could be started to read it (%s)", strerror(error));
  return NULL;
}

trace tracer_stop(tracer *self) {
  if (counter_set_inherited(self->set))
    return (trace){0};
  const double seconds = seconds_since_start(self);
  sources_enter();
  service_thread_remove(&self->thread);
  sources_leave();
  (void)pthread_mutex_lock(&self->mutex);
  self->stopping = true;
  (void)pthread_cond_signal(&self->woken);
  (void)pthread_mutex_unlock(&self->mutex);
  (void)pthread_join(self->thread.handle, NULL);
  (void)pthread_cond_destroy(&self->woken);
  (void)pthread_mutex_destroy(&self->mutex);
  sources_share(false);
  return (trace){self->rows, self->n_rows, seconds,
                 1e-9 * (double)self->interval_ns};
}

void tracer_free(tracer *self) {
  free(self->rows);
  free(self);
}
