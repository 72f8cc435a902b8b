/* The window around the user's code: claim, then open and close once for each
 * empty run and once more for real. No R memory is allocated between an opening
 * and its closing reading. */
#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/routines.h"
#include "platform/allocator.h"

#include <math.h>

static handle *get_claimed(SEXP pointer) {
  handle *const self = handle_get(pointer);
  return self != NULL && self->window_owner != NULL &&
                 !counter_set_inherited(self->set)
             ? self
             : NULL;
}

static SEXP unclaimed_failure(SEXP pointer) {
  return state_failure_value(handle_get(pointer) ? "inherited" : "closed");
}

static bool is_flag(SEXP value) {
  return TYPEOF(value) == LGLSXP && XLENGTH(value) == 1 &&
         LOGICAL(value)[0] != NA_LOGICAL;
}

static SEXP window_flags_are_plain(SEXP gc_first, SEXP burnin) {
  return Rf_ScalarLogical(is_flag(gc_first) && is_flag(burnin));
}

/* Unlike R's own tests, this allocates nothing. */
static SEXP window_value_is_data(SEXP value) {
  const int type = TYPEOF(value);
  return Rf_ScalarLogical(type != SYMSXP && type != LANGSXP &&
                          type != EXPRSXP && !Rf_isFunction(value));
}

static SEXP window_settle(void) {
  settle_allocator();
  return R_NilValue;
}

/* Empty runs are much cheaper on counters that keep running, and attaching to
 * every thread is too slow to be part of the measured time. */
static SEXP window_claim(SEXP pointer, SEXP frame, SEXP burns) {
  handle *const self = handle_get(pointer);
  if (self == NULL)
    return state_failure_value("closed");
  failure why;
  if (handle_adopt(pointer, &why) != STATUS_OK)
    return failure_value(&why);
  if (self->window_owner != NULL || counter_set_running(self->set))
    return state_failure_value("running");
  self->burns_left = Rf_asInteger(burns);
  self->armed = self->burns_left > 0 || counter_set_all_threads(self->set);
  for (int i = 0; i < counter_set_size(self->set); i++)
    self->overhead[i] = NAN;
  /* Looking at child processes empties the caches, which burn-in fills again.
   * Where their time is part of the result, it must wait for the real run. */
  if (!counter_set_all_threads(self->set))
    handle_start_split(self);
  if (self->armed && counter_set_start(self->set, &why) != STATUS_OK)
    return failure_value(&why);
  self->window_owner = frame;
  return R_NilValue;
}

static SEXP window_open(SEXP pointer) {
  handle *const self = get_claimed(pointer);
  if (self == NULL)
    return unclaimed_failure(pointer);
  if (self->burns_left == 0) {
    if (counter_set_all_threads(self->set))
      handle_start_split(self);
    self->real_ns = clock_ns(CLOCK_MONOTONIC);
    self->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  }
  if (self->armed) {
    counter_set_read(self->set, EDGE_OPENING);
    return R_NilValue;
  }
  failure why;
  return counter_set_start(self->set, &why) == STATUS_OK ? R_NilValue
                                                         : failure_value(&why);
}

static SEXP seconds(const handle *self, int64_t ns) {
  return Rf_ScalarReal(self->times_are_true ? 1e-9 * (double)ns : NA_REAL);
}

static SEXP filled_run(SEXP pointer, const handle *self) {
  SEXP blank = list_element(handle_kept(pointer, KEPT_PLAN), "run");
  SEXP run = PROTECT(Rf_shallow_duplicate(blank));
  SEXP table = SET_VECTOR_ELT(
      run, RUN_COUNTS, Rf_shallow_duplicate(VECTOR_ELT(blank, RUN_COUNTS)));
  SEXP counts = SET_VECTOR_ELT(table, COUNT_COLUMN,
                               Rf_duplicate(VECTOR_ELT(table, COUNT_COLUMN)));
  SET_VECTOR_ELT(run, RUN_TROUBLE, handle_counts(self, REAL(counts)));
  SET_VECTOR_ELT(run, RUN_REAL_TIME, seconds(self, self->real_ns));
  const bool partial =
      self->split.partial && counter_set_all_threads(self->set);
  SET_VECTOR_ELT(run, RUN_PROC_TIME,
                 partial ? Rf_ScalarReal(NA_REAL)
                         : seconds(self, self->cpu_ns));
  UNPROTECT(1);
  return run;
}

/* Gives NULL for an empty run. The real one releases the set and gives its run.
 */
static SEXP window_close(SEXP pointer) {
  handle *const self = get_claimed(pointer);
  if (self == NULL || !counter_set_running(self->set))
    return unclaimed_failure(pointer);
  if (self->armed)
    counter_set_read(self->set, EDGE_CLOSING);
  else
    counter_set_stop(self->set);

  if (self->burns_left > 0) {
    self->burns_left--;
    for (int i = 0; i < counter_set_size(self->set); i++) {
      const tally empty = counter_set_tally(self->set, i, EVERY_THREAD);
      self->overhead[i] = least_overhead(self->overhead[i], &empty);
    }
    return R_NilValue;
  }
  self->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - self->cpu_ns;
  handle_stop_clocks(self);
  if (self->armed)
    counter_set_discard(self->set);
  if (counter_set_all_threads(self->set) && self->split.others_ns > 0)
    self->cpu_ns += self->split.others_ns;
  self->window_owner = NULL;
  return filled_run(pointer, self);
}

/* Runs on every early way out of a window, and cannot fail. */
static SEXP window_release(SEXP pointer, SEXP frame) {
  handle *const self = get_claimed(pointer);
  if (self != NULL && self->window_owner == frame) {
    if (counter_set_running(self->set))
      counter_set_discard(self->set);
    self->window_owner = NULL;
  }
  return R_NilValue;
}

const R_CallMethodDef window_routines[] = {
    ROUTINE(window_flags_are_plain, 2),
    ROUTINE(window_value_is_data, 1),
    ROUTINE(window_settle, 0),
    ROUTINE(window_claim, 3),
    ROUTINE(window_open, 1),
    ROUTINE(window_close, 1),
    ROUTINE(window_release, 2),
    END_OF_ROUTINES,
};
