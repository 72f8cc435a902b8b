/* The window around the user's code: claim, then open and close once for each
 * empty run and once more for real. No R memory is allocated between an opening
 * and its closing reading. */
#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/routines.h"
#include "platform/allocator.h"
#include "platform/hash.h"

#include <Rversion.h>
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

/* Was the run regular and too short to have waited for a worker, and is its
 * value data, not code? Unlike R's own tests, this allocates nothing. */
static SEXP window_run_is_plain(SEXP run, SEXP value) {
  const int type = TYPEOF(value);
  const double elapsed_ns = 1e9 * REAL(get_field(run, &in_run.real_time))[0];
  return Rf_ScalarLogical(get_field(run, &in_run.trouble) == R_NilValue &&
                          !(elapsed_ns > LEAST_WAIT_NS) && type != SYMSXP &&
                          type != LANGSXP && type != EXPRSXP &&
                          !Rf_isFunction(value));
}

/* A global variable's value, or the code of a lazy one. R's substitute() does
 * not look into that environment. */
static SEXP window_peek(SEXP symbol) {
#if R_VERSION >= R_Version(4, 6, 0)
  return R_GetBindingType(symbol, R_GlobalEnv) == R_BindingTypeDelayed
             ? R_DelayedBindingExpression(symbol, R_GlobalEnv)
             : Rf_eval(symbol, R_GlobalEnv);
#else
  /* There, only a promise is substituted. */
  SEXP code = Rf_substitute(symbol, R_GlobalEnv);
  return code == symbol ? Rf_eval(symbol, R_GlobalEnv) : code;
#endif
}

/* Of an atomic vector's data, or NULL if to look would make R compute them. */
static SEXP window_digest(SEXP vector) {
  const void *const data = DATAPTR_OR_NULL(vector);
  const int type = TYPEOF(vector);
  const size_t size = type == RAWSXP                     ? 1
                      : type == LGLSXP || type == INTSXP ? sizeof(int)
                      : type == CPLXSXP                  ? sizeof(Rcomplex)
                      : type == STRSXP                   ? sizeof(SEXP)
                                                         : sizeof(double);
  if (data == NULL)
    return R_NilValue;
  return Rf_ScalarReal(
      (double)(hash_bytes(data, size * (size_t)XLENGTH(vector)) >> 11));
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
  self->armed = self->burns_left > 0 || !counter_set_starts_quickly(self->set);
  for (int i = 0; i < counter_set_size(self->set); i++)
    self->overhead[i] = NAN;
  /* Looking at child processes empties the caches, which burn-in fills again.
   * Where their time is part of the result, it must wait for the real run. */
  if (!counter_set_all_threads(self->set))
    handle_start_split(self);
  if (self->armed && counter_set_start(self->set, &why) != STATUS_OK)
    return failure_value(&why);
  /* Empty runs leave the other threads at this reading. */
  if (self->burns_left > 0)
    (void)counter_set_read_others(self->set, EDGE_OPENING);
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
    if (self->armed)
      (void)counter_set_read_others(self->set, EDGE_OPENING);
    self->real_ns = clock_ns(CLOCK_MONOTONIC);
    if (self->tells_starving)
      self->starved = starved_seconds();
    self->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  }
  if (self->armed) {
    counter_set_read_own(self->set, EDGE_OPENING);
    return R_NilValue;
  }
  failure why;
  return counter_set_start(self->set, &why) == STATUS_OK ? R_NilValue
                                                         : failure_value(&why);
}

static double seconds(const handle *self, int64_t ns) {
  return self->times_are_true ? 1e-9 * (double)ns : NA_REAL;
}

static double cpu_seconds(const handle *self, int64_t ns) {
  const bool partial =
      self->split.partial && counter_set_all_threads(self->set);
  return partial ? NA_REAL : seconds(self, ns);
}

static void note_overhead(handle *self) {
  for (int i = 0; i < counter_set_size(self->set); i++) {
    const tally empty = counter_set_tally(self->set, i, EVERY_THREAD);
    self->overhead[i] = least_overhead(self->overhead[i], &empty);
  }
}

static SEXP filled_run(SEXP pointer, const handle *self) {
  SEXP blank = get_field(handle_kept(pointer, KEPT_PLAN), &in_run.run);
  SEXP run = PROTECT(Rf_shallow_duplicate(blank));
  SEXP table =
      set_field(run, &in_run.counts,
                Rf_shallow_duplicate(get_field(blank, &in_run.counts)));
  SEXP counts = set_field(table, &in_run.count,
                          Rf_duplicate(get_field(table, &in_run.count)));
  set_field(run, &in_run.trouble, handle_counts(self, REAL(counts)));
  set_field(run, &in_run.threads, handle_threads(self));
  set_field(run, &in_run.real_time,
            Rf_ScalarReal(seconds(self, self->real_ns)));
  set_field(run, &in_run.proc_time,
            Rf_ScalarReal(cpu_seconds(self, self->cpu_ns)));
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
    counter_set_read_own(self->set, EDGE_CLOSING);
  else
    counter_set_stop(self->set);

  if (self->burns_left > 0) {
    self->burns_left--;
    note_overhead(self);
    return R_NilValue;
  }
  self->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - self->cpu_ns;
  if (self->tells_starving)
    self->starved = starved_seconds() - self->starved;
  handle_stop_clocks(self);
  if (self->armed) {
    (void)counter_set_read_others(self->set, EDGE_CLOSING);
    counter_set_discard(self->set);
  }
  self->cpu_ns += handle_others_ns(self);
  self->window_owner = NULL;
  return filled_run(pointer, self);
}

/* How long R's thread was starved in the set's last window. Windows take the
 * trouble to tell only from the first call on. */
static SEXP window_starved(SEXP pointer) {
  handle *const self = handle_get(pointer);
  const bool known =
      self != NULL && self->tells_starving && self->times_are_true;
  if (self != NULL)
    self->tells_starving = true;
  return Rf_ScalarReal(known ? na_if_nan(self->starved) : NA_REAL);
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

/* Many windows in a row, on counters that keep running. R would spend more
 * time between two of them than a small expression takes. */

typedef struct {
  int64_t real_ns;
  int64_t cpu_ns;
} durations;

/* False if the code closed the set, or returned in a forked child. The elapsed
 * time is read innermost, since a reading of the counters takes longer than
 * much code does. */
static bool evaluate_between_readings(SEXP pointer, SEXP code, SEXP env,
                                      durations *took) {
  const handle *const self = get_claimed(pointer);
  if (self == NULL || !counter_set_running(self->set))
    return false;
  const int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  counter_set_read_own(self->set, EDGE_OPENING);
  const int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
  Rf_eval(code, env);
  took->real_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
  if (get_claimed(pointer) == NULL)
    return false;
  counter_set_read_own(self->set, EDGE_CLOSING);
  took->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
  return true;
}

static int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static int64_t beyond(int64_t ns, int64_t empty_ns) {
  return ns - least(ns, empty_ns);
}

static durations burn_in(SEXP pointer, handle *self) {
  durations empty = {INT64_MAX, INT64_MAX};
  for (; self->burns_left > 0; self->burns_left--) {
    durations took = empty;
    (void)evaluate_between_readings(pointer, R_NilValue, R_BaseEnv, &took);
    note_overhead(self);
    empty = (durations){least(empty.real_ns, took.real_ns),
                        least(empty.cpu_ns, took.cpu_ns)};
  }
  return empty;
}

/* Reading many threads empties the caches, which would slow short code down. So
 * once they have been idle for a whole round, their counters are read only when
 * their CPU time has moved, and charged to the sample that has just ended. */
typedef struct {
  int idle_samples;
  int round;
  bool open;
  int64_t checked_ns;
} others_watch;

static const int64_t IDLE_NS = 10000;

/* After so short a time, their CPU time is seldom worth asking for. */
static bool stay_idle(const handle *self, others_watch *others,
                      int64_t took_ns) {
  static const int64_t SHORT_NS = 50000;
  static const int64_t LONGEST_UNCHECKED_NS = 2000000;
  if (!others->open || others->idle_samples < others->round ||
      !counter_set_all_threads(self->set))
    return false;
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (took_ns < SHORT_NS && now_ns - others->checked_ns < LONGEST_UNCHECKED_NS)
    return true;
  others->checked_ns = now_ns;
  return cpu_split_others().others_ns - self->split.others_ns < IDLE_NS;
}

static void open_others(SEXP pointer, handle *self, others_watch *others) {
  handle_start_split(self);
  (void)counter_set_read_others(self->set, EDGE_OPENING);
  others->open = true;
  durations unused;
  if (counter_set_threads(self->set).n > 1)
    (void)evaluate_between_readings(pointer, R_NilValue, R_BaseEnv, &unused);
}

static void close_others(handle *self, others_watch *others) {
  const bool ran = counter_set_read_others(self->set, EDGE_CLOSING);
  handle_stop_clocks(self);
  const bool idle = !ran && handle_others_ns(self) < IDLE_NS;
  others->idle_samples = idle ? others->idle_samples + 1 : 0;
  others->open = false;
}

/* Asking costs microseconds, and no collection is over sooner than this. */
static bool has_collected(SEXP ask, int64_t elapsed_ns) {
  static const int64_t SHORTEST_COLLECTION_NS = 30000;
  return elapsed_ns > SHORTEST_COLLECTION_NS &&
         Rf_asLogical(Rf_eval(ask, R_BaseEnv)) == TRUE;
}

enum { TAKEN_COUNT, TAKEN_REAL_TIME, TAKEN_PROC_TIME, TAKEN_GC, TAKEN_TROUBLE };

static SEXP blank_samples(R_xlen_t n, int n_events) {
  const char *names[] = {"count", "real_time", "proc_time",
                         "gc",    "trouble",   ""};
  SEXP taken = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(taken, TAKEN_COUNT, Rf_allocVector(REALSXP, n * n_events));
  for (int field = TAKEN_REAL_TIME; field <= TAKEN_PROC_TIME; field++)
    SET_VECTOR_ELT(taken, field, Rf_allocVector(REALSXP, n));
  SET_VECTOR_ELT(taken, TAKEN_GC, Rf_allocVector(LGLSXP, n));
  SET_VECTOR_ELT(taken, TAKEN_TROUBLE, Rf_allocVector(VECSXP, n));
  UNPROTECT(1);
  return taken;
}

static double *column_of(SEXP taken, int field) {
  return REAL(VECTOR_ELT(taken, field));
}

static void keep_sample(SEXP taken, R_xlen_t at, handle *self, durations took) {
  /* The CPU clock is read outside the counters, whose cost varies. */
  took.cpu_ns = least(took.cpu_ns, took.real_ns);
  took.cpu_ns += handle_others_ns(self);
  column_of(taken, TAKEN_REAL_TIME)[at] = seconds(self, took.real_ns);
  column_of(taken, TAKEN_PROC_TIME)[at] = cpu_seconds(self, took.cpu_ns);
  double *const counts =
      column_of(taken, TAKEN_COUNT) + at * counter_set_size(self->set);
  SET_VECTOR_ELT(VECTOR_ELT(taken, TAKEN_TROUBLE), at,
                 handle_counts(self, counts));
}

/* Takes the `turns` in rounds, with a set that was claimed with burn-in. Each
 * is a list of `code`, its `env`, and NULL or a call to `prepare` each run.
 * The call `ask` tells whether R has collected garbage since it was last
 * asked. Stops early after a sample that lost a count, so that the caller can
 * start the counters again; the attribute `n` says how many were taken. */
static SEXP window_repeat(SEXP pointer, SEXP turns, SEXP from, SEXP to,
                          SEXP ask) {
  handle *const self = get_claimed(pointer);
  if (self == NULL)
    return unclaimed_failure(pointer);
  const int first = Rf_asInteger(from);
  const int n = Rf_asInteger(to) - first + 1;
  const int n_events = counter_set_size(self->set);
  SEXP taken = PROTECT(blank_samples(n, n_events));
  (void)has_collected(ask, INT64_MAX);
  const durations empty = burn_in(pointer, self);
  others_watch others = {.round = LENGTH(turns)};
  int at = 0;
  for (bool sound = true; sound && at < n; at++) {
    SEXP turn = VECTOR_ELT(turns, (first + at - 1) % XLENGTH(turns));
    const int64_t before_ns = clock_ns(CLOCK_MONOTONIC);
    R_CheckUserInterrupt();
    Rf_eval(list_element(turn, "prepare"), R_BaseEnv);
    const int64_t prepared_ns = clock_ns(CLOCK_MONOTONIC) - before_ns;
    (void)has_collected(ask, prepared_ns);
    durations took = {0};
    if (get_claimed(pointer) != NULL && !stay_idle(self, &others, prepared_ns))
      open_others(pointer, self, &others);
    if (!evaluate_between_readings(pointer, list_element(turn, "code"),
                                   list_element(turn, "env"), &took)) {
      UNPROTECT(1);
      return unclaimed_failure(pointer);
    }
    if (!stay_idle(self, &others, took.real_ns))
      close_others(self, &others);
    keep_sample(taken, at, self,
                (durations){beyond(took.real_ns, empty.real_ns),
                            beyond(took.cpu_ns, empty.cpu_ns)});
    const bool irregular =
        VECTOR_ELT(VECTOR_ELT(taken, TAKEN_TROUBLE), at) != R_NilValue;
    for (int i = 0; irregular && i < n_events; i++)
      sound = sound && !isnan(column_of(taken, TAKEN_COUNT)[at * n_events + i]);
    const bool collected =
        has_collected(ask, irregular ? INT64_MAX : took.real_ns);
    LOGICAL(VECTOR_ELT(taken, TAKEN_GC))[at] = collected;
  }
  Rf_setAttrib(taken, Rf_install("n"), PROTECT(Rf_ScalarInteger(at)));
  UNPROTECT(2);
  return taken;
}

const R_CallMethodDef window_routines[] = {
    ROUTINE(window_flags_are_plain, 2),
    ROUTINE(window_run_is_plain, 2),
    ROUTINE(window_peek, 1),
    ROUTINE(window_digest, 1),
    ROUTINE(window_settle, 0),
    ROUTINE(window_claim, 3),
    ROUTINE(window_open, 1),
    ROUTINE(window_close, 1),
    ROUTINE(window_release, 2),
    ROUTINE(window_repeat, 5),
    ROUTINE(window_starved, 1),
    END_OF_ROUTINES,
};
