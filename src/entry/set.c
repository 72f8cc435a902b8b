/* Event sets that R code starts, reads and stops itself. */
#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/routines.h"

/* The word that R's message for a wrong state is looked up by. */
static const char *state_of(SEXP pointer) {
  if (!is_handle(pointer))
    return "invalid";
  const handle *const self = handle_get(pointer);
  if (self == NULL)
    return "closed";
  if (!counter_set_running(self->set))
    return "stopped";
  return counter_set_inherited(self->set) ? "inherited" : "running";
}

static handle *get_running(SEXP pointer) {
  handle *const self = handle_get(pointer);
  return self != NULL && counter_set_running(self->set) &&
                 !counter_set_inherited(self->set)
             ? self
             : NULL;
}

/* What runs in the parent process is at rest for a child. */
static handle *get_at_rest(SEXP pointer) {
  return get_running(pointer) == NULL ? handle_get(pointer) : NULL;
}

static SEXP set_state(SEXP pointer) {
  return Rf_mkString(state_of(pointer));
}

static SEXP set_open(SEXP plan) {
  SEXP pointer = PROTECT(handle_new());
  failure why;
  const status result = handle_get(pointer) == NULL
                            ? fail_out_of_memory(&why)
                            : handle_assign(pointer, plan, &why);
  if (result != STATUS_OK)
    handle_close(pointer);
  UNPROTECT(1);
  return result == STATUS_OK ? pointer : failure_value(&why);
}

static SEXP set_assign(SEXP pointer, SEXP plan) {
  if (get_at_rest(pointer) == NULL)
    return state_failure_value(state_of(pointer));
  failure why;
  if (handle_assign(pointer, plan, &why) != STATUS_OK)
    return failure_value(&why);
  handle_keep(pointer, KEPT_VALUES, R_NilValue);
  return R_NilValue;
}

static SEXP set_plan(SEXP pointer) {
  return is_handle(pointer) ? handle_kept(pointer, KEPT_PLAN) : R_NilValue;
}

static SEXP set_values(SEXP pointer) {
  return is_handle(pointer) ? handle_kept(pointer, KEPT_VALUES) : R_NilValue;
}

static SEXP set_start(SEXP pointer) {
  handle *const self = get_at_rest(pointer);
  if (self == NULL)
    return state_failure_value(state_of(pointer));
  if (counter_set_size(self->set) == 0)
    return state_failure_value("empty");
  failure why;
  if (handle_adopt(pointer, &why) != STATUS_OK)
    return failure_value(&why);
  handle_start_split(self);
  return counter_set_start(self->set, &why) == STATUS_OK ? R_NilValue
                                                         : failure_value(&why);
}

/* A named double vector or, if there is more to say, a list of that and the
 * trouble. */
static SEXP counts_value(const handle *self) {
  SEXP counts = PROTECT(Rf_allocVector(REALSXP, counter_set_size(self->set)));
  Rf_setAttrib(counts, R_NamesSymbol, self->events);
  SEXP trouble = PROTECT(handle_counts(self, REAL(counts)));
  SEXP value = counts;
  if (trouble != R_NilValue) {
    const char *names[] = {"count", "trouble", ""};
    value = Rf_mkNamed(VECSXP, names);
    SET_VECTOR_ELT(value, 0, counts);
    SET_VECTOR_ELT(value, 1, trouble);
  }
  UNPROTECT(2);
  return value;
}

static SEXP set_read(SEXP pointer) {
  const handle *const self = get_running(pointer);
  if (self == NULL)
    return state_failure_value(state_of(pointer));
  counter_set_read(self->set, EDGE_CLOSING);
  return counts_value(self);
}

static SEXP set_reset(SEXP pointer) {
  handle *const self = get_running(pointer);
  if (self != NULL) {
    handle_start_split(self);
    counter_set_read(self->set, EDGE_OPENING);
  } else if (handle_get(pointer) == NULL ||
             counter_set_running(handle_get(pointer)->set)) {
    return state_failure_value(state_of(pointer));
  }
  return R_NilValue; /* a stopped set starts from 0 anyway */
}

static SEXP set_stop(SEXP pointer) {
  handle *const self = get_running(pointer);
  if (self == NULL)
    return state_failure_value(state_of(pointer));
  counter_set_stop(self->set);
  handle_stop_clocks(self);
  SEXP value = counts_value(self);
  handle_keep(pointer, KEPT_VALUES, value);
  return value;
}

static SEXP set_threads(SEXP pointer) {
  const handle *const self = handle_get(pointer);
  return self == NULL ? R_NilValue : handle_threads(self);
}

/* A set in an open window is left to the garbage collector. */
static SEXP set_close(SEXP pointer) {
  const handle *const self = handle_get(pointer);
  if (self != NULL && self->window_owner == NULL)
    handle_close(pointer);
  return R_NilValue;
}

const R_CallMethodDef set_routines[] = {
    ROUTINE(set_state, 1),   ROUTINE(set_open, 1),   ROUTINE(set_assign, 2),
    ROUTINE(set_plan, 1),    ROUTINE(set_values, 1), ROUTINE(set_start, 1),
    ROUTINE(set_read, 1),    ROUTINE(set_reset, 1),  ROUTINE(set_stop, 1),
    ROUTINE(set_threads, 1), ROUTINE(set_close, 1),  END_OF_ROUTINES,
};
