/* The least that any R package could do: PAPI's calls behind .Call, with no
 * check, and a bare vector of counts. */
#define R_NO_REMAP
#include <Rinternals.h>
#include <papi.h>

SEXP least_open(SEXP events);
SEXP least_start(SEXP set);
SEXP least_read(SEXP set);
SEXP least_stop(SEXP set);

enum { MAX_EVENTS = 16 };
static int n_events;

SEXP least_open(SEXP events) {
  int set = PAPI_NULL;
  n_events = LENGTH(events);
  if (n_events > MAX_EVENTS ||
      PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
      PAPI_create_eventset(&set) != PAPI_OK)
    Rf_error("PAPI did not start");
  for (int i = 0; i < n_events; i++) {
    if (PAPI_add_named_event(set, CHAR(STRING_ELT(events, i))) != PAPI_OK)
      Rf_error("PAPI refused an event");
  }
  return Rf_ScalarInteger(set);
}

static void require_ok(int code) {
  if (code != PAPI_OK)
    Rf_error("%s", PAPI_strerror(code));
}

static SEXP counts_from(int (*take)(int, long long *), SEXP set) {
  long long values[MAX_EVENTS];
  require_ok(take(INTEGER(set)[0], values));
  SEXP counts = Rf_allocVector(REALSXP, n_events);
  for (int i = 0; i < n_events; i++)
    REAL(counts)[i] = (double)values[i];
  return counts;
}

SEXP least_start(SEXP set) {
  require_ok(PAPI_start(INTEGER(set)[0]));
  return R_NilValue;
}

SEXP least_read(SEXP set) {
  return counts_from(PAPI_read, set);
}

SEXP least_stop(SEXP set) {
  return counts_from(PAPI_stop, set);
}
