/* Scans over the frames of stacks, of which there may be millions. They take a
 * column of integers that numbers the stacks, whose frames lie together. */
#include "entry/routines.h"

#include "platform/hash.h"

#include <stdbool.h>

static bool is_outermost(const int *stack, R_xlen_t row) {
  return row == 0 || stack[row] != stack[row - 1];
}

static SEXP frames_depths(SEXP stacks) {
  const int *const stack = INTEGER_RO(stacks);
  const R_xlen_t n = XLENGTH(stacks);
  SEXP depths = Rf_allocVector(INTSXP, n);
  int *const depth = INTEGER(depths);
  for (R_xlen_t i = 0; i < n; i++)
    depth[i] = is_outermost(stack, i) ? 1 : depth[i - 1] + 1;
  return depths;
}

/* Has the frame `beside` each, at -1 or 1, another stack? */
static SEXP frames_ends(SEXP stacks, SEXP beside) {
  const int *const stack = INTEGER_RO(stacks);
  const R_xlen_t n = XLENGTH(stacks);
  const int step = Rf_asInteger(beside) < 0 ? -1 : 1;
  SEXP ends = Rf_allocVector(LGLSXP, n);
  int *const end = LOGICAL(ends);
  for (R_xlen_t i = 0; i < n; i++)
    end[i] = i + step < 0 || i + step == n || stack[i] != stack[i + step];
  return ends;
}

/* See last_rows() in R/stacks-model.R, and so for the others. */
static SEXP frames_find(SEXP stacks, SEXP holding, SEXP size, SEXP last) {
  const bool wants_last = Rf_asLogical(last) == TRUE;
  const bool is_single = XLENGTH(holding) == 1;
  const int *const stack = INTEGER_RO(stacks);
  const int *const holds = LOGICAL_RO(holding);
  const int n = Rf_asInteger(size) > 0 ? Rf_asInteger(size) : 0;
  const R_xlen_t length = is_single || XLENGTH(stacks) < XLENGTH(holding)
                              ? XLENGTH(stacks)
                              : XLENGTH(holding);
  SEXP rows = Rf_allocVector(INTSXP, n);
  int *const row = INTEGER(rows);
  for (int i = 0; i < n; i++)
    row[i] = NA_INTEGER;
  for (R_xlen_t i = 0; i < length; i++)
    if (holds[is_single ? 0 : i] == TRUE && stack[i] >= 1 && stack[i] <= n &&
        (wants_last || row[stack[i] - 1] == NA_INTEGER))
      row[stack[i] - 1] = (int)i + 1;
  return rows;
}

static SEXP frames_leads(SEXP holding, SEXP starting, SEXP resetting) {
  const int *const holds = LOGICAL_RO(holding);
  const int *const starts = LOGICAL_RO(starting);
  const int *const resets = LOGICAL_RO(resetting);
  const R_xlen_t n = XLENGTH(holding);
  const R_xlen_t n_starts = XLENGTH(starting);
  const R_xlen_t n_resets = XLENGTH(resetting);
  SEXP leading = Rf_allocVector(LGLSXP, n);
  int *const leads = LOGICAL(leading);
  bool goes_on = false;
  for (R_xlen_t i = 0; i < n; i++) {
    const bool is_start = i < n_starts && starts[i] == TRUE;
    const bool is_reset = i < n_resets && resets[i] == TRUE;
    goes_on = holds[i] == TRUE && (is_start || (goes_on && !is_reset));
    leads[i] = goes_on;
  }
  return leading;
}

static SEXP frames_paths(SEXP stacks, SEXP codes) {
  const int *const stack = INTEGER_RO(stacks);
  const int *const code = INTEGER_RO(codes);
  const R_xlen_t n =
      XLENGTH(stacks) < XLENGTH(codes) ? XLENGTH(stacks) : XLENGTH(codes);
  size_t size = 2;
  while (size < (size_t)n + (size_t)n / 2)
    size *= 2;
  /* The row, from 1, at which each node of the tree was first met. */
  int *const firsts = memset(R_alloc(size, sizeof(int)), 0, size * sizeof(int));
  SEXP paths = Rf_allocVector(INTSXP, n);
  int *const path = INTEGER(paths);
  int n_paths = 0;
  for (R_xlen_t i = 0; i < n; i++) {
    const int caller = is_outermost(stack, i) ? 0 : path[i - 1];
    size_t at = hash_word(0, (uint64_t)caller << 32 | (uint32_t)code[i]);
    R_xlen_t met;
    while ((met = firsts[at &= size - 1] - 1) >= 0 &&
           (code[met] != code[i] ||
            (is_outermost(stack, met) ? 0 : path[met - 1]) != caller))
      at++;
    if (met < 0)
      firsts[at] = (int)i + 1;
    path[i] = met < 0 ? ++n_paths : path[met];
  }
  return paths;
}

const R_CallMethodDef frames_routines[] = {
    ROUTINE(frames_depths, 1), ROUTINE(frames_ends, 2),
    ROUTINE(frames_find, 4),   ROUTINE(frames_leads, 3),
    ROUTINE(frames_paths, 2),  END_OF_ROUTINES,
};
