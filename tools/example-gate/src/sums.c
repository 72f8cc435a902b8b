#define R_NO_REMAP
#include <R_ext/Rdynload.h>
#include <Rinternals.h>

static SEXP sum_squares(SEXP x, SEXP passes) {
  const double *const values = REAL(x);
  const R_xlen_t length = XLENGTH(x);
  const int n_passes = Rf_asInteger(passes);
  double total = 0;
  for (int pass = 0; pass < n_passes; pass++) {
    for (R_xlen_t i = 0; i < length; i++) {
      total += values[i] * values[i];
    }
  }
  return Rf_ScalarReal(total / n_passes);
}

void R_init_examplegate(DllInfo *dll) {
  static const R_CallMethodDef routines[] = {
      {"sum_squares", (DL_FUNC)&sum_squares, 2}, {NULL, NULL, 0}};
  R_registerRoutines(dll, NULL, routines, NULL, NULL);
  R_useDynamicSymbols(dll, FALSE);
}
