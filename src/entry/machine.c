/* Facts about this machine that R cannot read from a file. */
#include "entry/r_values.h"
#include "entry/routines.h"
#include "platform/clocks.h"
#include "platform/process_facts.h"
#include "platform/process_tree.h"
#include "sources/core_types.h"
#include "sources/generic_events.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static SEXP machine_reference_hz(void) {
  return Rf_ScalarReal(na_if_nan(reference_hz()));
}

/* The rate of Arm's system timer, or NA. */
static SEXP machine_timer_hz(void) {
  uint64_t hz = 0;
#ifdef __aarch64__
  __asm__("mrs %0, cntfrq_el0" : "=r"(hz));
#endif
  return Rf_ScalarReal(hz > 0 ? (double)hz : NA_REAL);
}

static SEXP machine_is_hybrid(void) {
  return Rf_ScalarLogical(is_hybrid());
}

static SEXP machine_starved(void) {
  return Rf_ScalarReal(na_if_nan(starved_seconds()));
}

/* The bytes that are resident, and the most that ever were. */
static SEXP machine_resident(void) {
  const residence found = resident_memory();
  SEXP bytes = Rf_allocVector(REALSXP, 2);
  REAL(bytes)[0] = found.now > 0 ? (double)found.now : NA_REAL;
  REAL(bytes)[1] = found.most > 0 ? (double)found.most : NA_REAL;
  return bytes;
}

#ifdef __linux__

static SEXP machine_generic_events(void) {
  int n = 0;
  while (generic_event_at(n) != NULL)
    n++;
  SEXP names = PROTECT(Rf_allocVector(STRSXP, n));
  for (int i = 0; i < n; i++)
    SET_STRING_ELT(names, i, Rf_mkChar(generic_event_at(i)->name));
  UNPROTECT(1);
  return names;
}

/* Teaches the perf source an event of this CPU; FALSE if it could not. */
static SEXP machine_define_event(SEXP event, SEXP code) {
  return Rf_ScalarLogical(
      define_raw_event(CHAR(Rf_asChar(event)), (uint64_t)Rf_asInteger(code)));
}

/* The kernel's answer to opening a generic event: "OK" or an errno's name. */
static SEXP machine_event_errno(SEXP event) {
  switch (generic_event_trial(CHAR(Rf_asChar(event)))) {
  case 0:
    return Rf_mkString("OK");
  case EACCES:
    return Rf_mkString("EACCES");
  case EPERM:
    return Rf_mkString("EPERM");
  case ENOSYS:
    return Rf_mkString("ENOSYS");
  case EBUSY:
    return Rf_mkString("EBUSY");
  case EMFILE:
  case ENFILE:
    return Rf_mkString("EMFILE");
  default:
    return Rf_mkString("ENOENT");
  }
}

#else

static SEXP machine_generic_events(void) {
  return Rf_allocVector(STRSXP, 0);
}

static SEXP machine_define_event(SEXP event, SEXP code) {
  (void)event;
  (void)code;
  return Rf_ScalarLogical(FALSE);
}

static SEXP machine_event_errno(SEXP event) {
  (void)event;
  return Rf_mkString("ENOSYS");
}

#endif

static SEXP machine_address_limit(void) {
  return Rf_ScalarReal(address_limit());
}

/* Tries `call` in a fork. FALSE if it gives that, or crashes. */
static SEXP machine_survives(SEXP call) {
  enum { PATIENCE_SECONDS = 10 };
  const pid_t child = fork();
  if (child == 0) {
    static const int endings[] = {SIGSEGV, SIGBUS, SIGALRM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
      (void)signal(endings[i], SIG_DFL);
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)alarm(PATIENCE_SECONDS);
    int failed = 0;
    SEXP value = R_tryEvalSilent(call, R_BaseEnv, &failed);
    (void)raise(failed || Rf_asLogical(value) ? SIGKILL : SIGSEGV);
  }
  int status = SIGKILL;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
    continue;
  return Rf_ScalarLogical(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

const R_CallMethodDef machine_routines[] = {
    ROUTINE(machine_reference_hz, 0),
    ROUTINE(machine_generic_events, 0),
    ROUTINE(machine_event_errno, 1),
    ROUTINE(machine_resident, 0),
    ROUTINE(machine_address_limit, 0),
    ROUTINE(machine_define_event, 2),
    ROUTINE(machine_is_hybrid, 0),
    ROUTINE(machine_timer_hz, 0),
    ROUTINE(machine_starved, 0),
    ROUTINE(machine_survives, 1),
    END_OF_ROUTINES,
};
