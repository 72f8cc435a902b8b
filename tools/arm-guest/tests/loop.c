/* Runs 2,000,000 instructions, and a handful to get in and out. */
#include <Rinternals.h>

SEXP loop(void);
SEXP nothing(void);

SEXP nothing(void) {
  return R_NilValue;
}

SEXP loop(void) {
#ifdef __aarch64__
  long left = 1000000;
  __asm__ volatile("1: subs %0, %0, #1\nb.ne 1b" : "+r"(left) : : "cc");
#endif
  return R_NilValue;
}
