/* The process of a script. */
#include "entry/routines.h"

#include "platform/process_tree.h"

#include <stdlib.h>
#include <sys/wait.h>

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

const R_CallMethodDef script_routines[] = {
    ROUTINE(script_launch, 1),
    ROUTINE(script_end_with, 1),
    END_OF_ROUTINES,
};
