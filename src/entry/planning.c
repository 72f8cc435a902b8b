/* What planning asks of the sources: who they are, and whether events count. */
#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/routines.h"
#include "platform/clocks.h"
#include "sources/core_types.h"

static bool has_tally(const counter_set *set, tally_kind kind) {
  for (int i = 0; i < counter_set_size(set); i++) {
    if (counter_set_tally(set, i, EVERY_THREAD).kind == kind)
      return true;
  }
  return false;
}

/* Did its latest run leave an event without a count? */
static bool has_gap(const counter_set *set) {
  return has_tally(set, TALLY_UNSCHEDULED) || has_tally(set, TALLY_LOST);
}

/* Opens, starts, reads and stops a plan. Gives a failure, or else whether the
 * kernel really put all of it on the counters. The answer must not depend on
 * the type of core that R happens to be on. */
static SEXP plan_trial(SEXP plan) {
  failure why;
  counter_set *const set = open_plan(plan, true, &why);
  visit_performance_cores();
  status result = set == NULL ? why.code : counter_set_start(set, &why);
  if (result == STATUS_OK)
    counter_set_stop(set);
  leave_performance_cores();
  const bool scheduled =
      result == STATUS_OK && !has_gap(set) && !has_tally(set, TALLY_SCALED);
  if (result == STATUS_OK && !scheduled && counter_set_size(set) == 1 &&
      confined_to_efficiency_cores())
    result = fail(&why, STATUS_UNSUITABLE, 0,
                  "only performance cores count it, and R's CPU affinity "
                  "allows none of them");
  counter_set_close(set);
  return result == STATUS_OK ? Rf_ScalarLogical(scheduled)
                             : failure_value(&why);
}

static SEXP source_option(void) {
  static SEXP name;
  return Rf_GetOption1(cached_symbol(&name, "pbdPAPI.source"));
}

/* All that a plan depends on besides its request. */
static SEXP plan_context(void) {
  const char *names[] = {"running", "option", ""};
  SEXP context = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(context, 0, Rf_ScalarReal(running_sets_signature()));
  SET_VECTOR_ELT(context, 1, source_option());
  UNPROTECT(1);
  return context;
}

static bool counters_were_taken;

/* When a plan that was just made goes out of date, on the monotonic clock. What
 * a `crowded` one left out for want of counters may fit once another user of
 * them has gone, and such a user has come if it replaces a `displaced` one. */
static SEXP plan_expiry(SEXP crowded, SEXP displaced) {
  static const double PATIENCE_NS = 5e9;
  counters_were_taken = counters_were_taken || Rf_asLogical(displaced) == TRUE;
  if (confined_to_efficiency_cores())
    return Rf_ScalarReal(0);
  if (Rf_asLogical(crowded) != TRUE)
    return Rf_ScalarReal(R_PosInf);
  return Rf_ScalarReal(counters_were_taken
                           ? 0
                           : (double)clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS);
}

static bool is_current(const counter_set *set, double expiry) {
  if (has_gap(set)) {
    counters_were_taken = counters_were_taken || !is_hybrid();
    return false;
  }
  return expiry == R_PosInf || (double)clock_ns(CLOCK_MONOTONIC) < expiry;
}

/* Among entries of `key`, `context`, `set` and `expiry`, the free set for this
 * key in the present context, or NULL. In C because every measurement begins
 * here. */
static SEXP plan_lookup(SEXP entries, SEXP key) {
  static struct {
    list_field key, context, running, option, set, expiry;
  } in = {.key.name = "key",
          .context.name = "context",
          .running.name = "running",
          .option.name = "option",
          .set.name = "set",
          .expiry.name = "expiry"};
  enum { DEFAULT_IDENTICAL = 16 };
  const double running = running_sets_signature();
  for (int i = 0; i < Rf_length(entries); i++) {
    SEXP entry = VECTOR_ELT(entries, i);
    SEXP context = get_field(entry, &in.context);
    const handle *const self = handle_get(get_field(entry, &in.set));
    if (self != NULL && REAL(get_field(context, &in.running))[0] == running &&
        (self->window_owner == NULL || counter_set_inherited(self->set)) &&
        R_compute_identical(get_field(entry, &in.key), key,
                            DEFAULT_IDENTICAL) &&
        R_compute_identical(get_field(context, &in.option), source_option(),
                            DEFAULT_IDENTICAL))
      return is_current(self->set, REAL(get_field(entry, &in.expiry))[0])
                 ? get_field(entry, &in.set)
                 : R_NilValue;
  }
  return R_NilValue;
}

/* Every source that can be chosen, in order of preference: can it serve this
 * process? A source that hosts processes serves those alone, and then no other
 * does. */
static SEXP source_names(void) {
  int n = 0;
  while (sources[n] != NULL && !sources[n]->only_on_request)
    n++;
  const source *const host = hosting_source();
  SEXP usable = PROTECT(Rf_allocVector(LGLSXP, n));
  SEXP names = PROTECT(Rf_allocVector(STRSXP, n));
  for (int i = 0; i < n; i++) {
    const bool serves =
        host != NULL ? sources[i] == host : sources[i]->hosts_process == NULL;
    LOGICAL(usable)[i] = serves;
    SET_STRING_ELT(names, i, Rf_mkChar(sources[i]->name));
  }
  Rf_setAttrib(usable, R_NamesSymbol, names);
  Rf_setAttrib(usable, Rf_install("hosted"), Rf_ScalarLogical(host != NULL));
  UNPROTECT(2);
  return usable;
}

/* For each event of a plan: is it an estimate? */
static SEXP plan_estimates(SEXP plan) {
  SEXP events = list_element(plan, "event");
  SEXP from = list_element(plan, "source");
  const int n = Rf_length(events);
  SEXP estimated = PROTECT(Rf_allocVector(LGLSXP, n));
  for (int i = 0; i < n; i++) {
    const source *const one = find_source(CHAR(STRING_ELT(from, i)));
    const bool is_estimate = one != NULL && one->is_estimate != NULL &&
                             one->is_estimate(CHAR(STRING_ELT(events, i)));
    LOGICAL(estimated)[i] = is_estimate;
  }
  UNPROTECT(1);
  return estimated;
}

static SEXP source_follows(SEXP name) {
  const source *const one = find_source(CHAR(Rf_asChar(name)));
  return Rf_ScalarLogical(one != NULL && source_follows_threads(one));
}

const R_CallMethodDef planning_routines[] = {
    ROUTINE(source_follows, 1), ROUTINE(plan_trial, 1),
    ROUTINE(plan_context, 0),   ROUTINE(plan_lookup, 2),
    ROUTINE(source_names, 0),   ROUTINE(plan_estimates, 1),
    ROUTINE(plan_expiry, 2),    END_OF_ROUTINES,
};
