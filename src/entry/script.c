/* The process of a script. */
#include "entry/routines.h"

#include "platform/process_tree.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Gives the status as a shell would. R's system() gives the same for a signal
 * as for an exit with its number. */
static SEXP script_launch(SEXP command) {
  // NOLINTNEXTLINE(cert-env33-c): R has quoted every word
  const int result = system(Rf_translateChar(STRING_ELT(command, 0)));
  return Rf_ScalarInteger(result == -1          ? NA_INTEGER
                          : WIFSIGNALED(result) ? 128 + WTERMSIG(result)
                                                : WEXITSTATUS(result));
}

static SEXP script_end_with(SEXP parent) {
  end_with_parent(Rf_asInteger(parent));
  return R_NilValue;
}

/* The input of inst/rpapi/guard.sh, which only this process may hold. */
static int guard = -1;

static void forget_guard(void) {
  if (guard >= 0)
    close(guard);
  guard = -1;
}

static void dismiss_guard(void) {
  if (guard < 0)
    return;
  (void)signal(SIGPIPE, SIG_IGN);
  if (write(guard, "\n", 1) == 1)
    forget_guard();
}

/* The `command` must leave the guard in the background. */
static SEXP script_guard(SEXP command) {
  // NOLINTNEXTLINE(cert-env33-c): R has quoted every word
  FILE *const input = popen(Rf_translateChar(STRING_ELT(command, 0)), "w");
  if (input == NULL)
    return R_NilValue;
  if (pthread_atfork(NULL, NULL, forget_guard) == 0 &&
      atexit(dismiss_guard) == 0)
    guard = fcntl(fileno(input), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (guard < 0)
    (void)fputc('\n', input);
  (void)pclose(input);
  return R_NilValue;
}

const R_CallMethodDef script_routines[] = {
    ROUTINE(script_launch, 1),
    ROUTINE(script_end_with, 1),
    ROUTINE(script_guard, 1),
    END_OF_ROUTINES,
};
