/* Regions: one reading at each boundary, charged to the innermost open one. A
 * row holds each event's count, then for each event how often it was scaled,
 * then the seconds. */
#include "entry/routines.h"

#include "counters/region_tree.h"
#include "entry/handle.h"
#include "entry/r_values.h"
#include "platform/fork_guard.h"

#include <math.h>
#include <string.h>

enum { MAX_NAME_BYTES = 1000 };
enum { HELD_SET, HELD_OPTION, HELD_NUMBERS, N_HELD };

static region_tree tree;
static SEXP held;

static struct {
  unsigned generation;
  int n;
  bool borrowed;
  double *previous; /* the counts at the last boundary, before any scaling */
  double *row;
  int64_t previous_ns;
  cpu_split entered; /* at the start of the outermost region */
  cpu_split used;
  int64_t elapsed_ns; /* in regions, since waiting was last settled */
  int64_t own_ns;     /* the CPU time in regions up to then */
  bool had_workers;
} books;

static SEXP events_option(void) {
  static SEXP symbol;
  return Rf_GetOption1(cached_symbol(&symbol, "pbdPAPI.events"));
}

static SEXP steps_option(void) {
  static SEXP symbol;
  return Rf_GetOption1(cached_symbol(&symbol, "pbdPAPI.steps"));
}

/* A forked child has no part in its parent's books. */
static bool has_books(void) {
  return books.generation == fork_generation();
}

static int n_open(void) {
  return has_books() ? tree.calls.n : 0;
}

static handle *counters(void) {
  return handle_get(VECTOR_ELT(held, HELD_SET));
}

/* Keeps the set although options(pbdPAPI.events) has changed. */
static SEXP regions_accept_option(void) {
  if (held != NULL)
    SET_VECTOR_ELT(held, HELD_OPTION, events_option());
  return R_NilValue;
}

static void forget_times(void) {
  books.used = (cpu_split){0};
  books.elapsed_ns = 0;
  books.own_ns = 0;
  books.had_workers = false;
}

/* Empties the books, and counts from now on with the event set `pointer`
 * (NULL: none yet). One that is running is borrowed, and left running. */
static SEXP regions_use(SEXP pointer) {
  if (held == NULL) {
    SEXP list = PROTECT(Rf_allocVector(VECSXP, N_HELD));
    R_PreserveObject(list);
    held = list;
    UNPROTECT(1);
  }
  const handle *const self = handle_get(pointer);
  const int n = self == NULL ? 0 : counter_set_size(self->set);
  SEXP numbers = Rf_allocVector(REALSXP, 3 * (R_xlen_t)n + 1);
  SET_VECTOR_ELT(held, HELD_NUMBERS, numbers);
  SET_VECTOR_ELT(held, HELD_SET, pointer);
  region_tree_init(&tree, 2 * n + 1);
  books.generation = self == NULL ? 0 : fork_generation();
  books.n = n;
  books.borrowed = self != NULL && counter_set_running(self->set);
  books.previous = REAL(numbers);
  books.row = REAL(numbers) + n;
  forget_times();
  return regions_accept_option();
}

/* Fills the row with what happened since the last boundary. Without running
 * counters, that is not known. The `last` reading comes with their stop. */
static void read_row(bool last) {
  const handle *const self = counters();
  const bool running = self != NULL && counter_set_running(self->set);
  if (running && last && !books.borrowed)
    counter_set_stop(self->set);
  else if (running)
    counter_set_read(self->set, EDGE_CLOSING);
  for (int i = 0; i < books.n; i++) {
    const tally now = running ? counter_set_tally(self->set, i, EVERY_THREAD)
                              : (tally){TALLY_LOST, NAN, NAN};
    const double share = now.share > 0 ? now.share : 1;
    const double raw =
        now.kind == TALLY_UNSCHEDULED ? 0 : round(now.count * share);
    const double advance = round((raw - books.previous[i]) / share);
    books.row[i] = advance >= 0 ? advance : NAN;
    books.row[books.n + i] = now.kind != TALLY_COUNTED;
    books.previous[i] = raw;
  }
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  books.row[tree.width - 1] = self != NULL && self->times_are_true
                                  ? 1e-9 * (double)(now_ns - books.previous_ns)
                                  : NAN;
  books.previous_ns = now_ns;
}

static void charge_innermost(bool last) {
  const int64_t from_ns = books.previous_ns;
  read_row(last);
  books.elapsed_ns += books.previous_ns - from_ns;
  region_tree_charge(&tree, books.row);
}

/* If another measurement holds the counters, the code still runs, uncounted. */
static void begin_counting(void) {
  const handle *const self = counters();
  books.previous_ns = clock_ns(CLOCK_MONOTONIC);
  books.entered = cpu_split_recent(books.previous_ns);
  if (books.borrowed || self == NULL) {
    read_row(false);
    return;
  }
  failure ignored;
  memset(books.previous, 0, (size_t)books.n * sizeof *books.previous);
  (void)counter_set_start(self->set, &ignored);
  books.previous_ns = clock_ns(CLOCK_MONOTONIC);
}

static void add_cpu_used(void) {
  const cpu_split now = cpu_split_recent(books.previous_ns);
  books.used.own_ns += now.own_ns - books.entered.own_ns;
  books.used.others_ns += now.others_ns - books.entered.others_ns;
}

static int64_t own_ns_in_regions(void) {
  if (tree.calls.n == 0)
    return books.used.own_ns;
  return books.used.own_ns + cpu_split_recent(books.previous_ns).own_ns -
         books.entered.own_ns;
}

/* Has R waited in regions lately, as it does for the results of workers? A
 * script that lends its counters has a note of its own on those. */
static bool has_waited(void) {
  if (books.elapsed_ns < LEAST_WAIT_NS || books.had_workers || books.borrowed ||
      counters() == NULL || !counters()->times_are_true)
    return false;
  const int64_t own_ns = own_ns_in_regions();
  const int64_t waited_ns = books.elapsed_ns - (own_ns - books.own_ns);
  const bool waited = waited_ns > books.elapsed_ns / 20;
  if (waited)
    return waited_ns >= LEAST_WAIT_NS;
  books.elapsed_ns = 0;
  books.own_ns = own_ns;
  return false;
}

/* R's answer to has_waited(). No region is charged for finding it. */
static SEXP regions_had_workers(SEXP found) {
  books.had_workers = Rf_asLogical(found) == TRUE;
  if (n_open() > 0)
    read_row(false);
  books.elapsed_ns = 0;
  books.own_ns = own_ns_in_regions();
  return R_NilValue;
}

/* NULL unless it is one string that can name a region. */
static const char *name_text(SEXP name) {
  if (TYPEOF(name) != STRSXP || XLENGTH(name) != 1)
    return NULL;
  SEXP text = STRING_ELT(name, 0);
  return text == NA_STRING || LENGTH(text) == 0 ||
                 LENGTH(text) > MAX_NAME_BYTES || Rf_getCharCE(text) == CE_BYTES
             ? NULL
             : Rf_translateCharUTF8(text);
}

static bool option_changed(void) {
  SEXP option = events_option();
  SEXP known = VECTOR_ELT(held, HELD_OPTION);
  return option != known && !R_compute_identical(option, known, 0);
}

/* R takes it before entering, as an interrupt could lose it afterwards. */
static SEXP region_token(void) {
  static double last_token;
  return Rf_ScalarReal(++last_token);
}

/* NULL, or a word for the trouble. With a `token` of 0, region_end() ends the
 * region, and with another, region_leave(). */
static SEXP region_enter(SEXP name, SEXP steps, SEXP token) {
  const char *const text = name_text(name);
  if (text == NULL)
    return Rf_mkString("name");
  if (steps == R_NilValue)
    steps = steps_option();
  if (steps != R_NilValue && (TYPEOF(steps) != LGLSXP || XLENGTH(steps) != 1 ||
                              LOGICAL(steps)[0] == NA_LOGICAL))
    return Rf_mkString("steps");
  if (!has_books())
    return Rf_mkString("unprepared");
  if (option_changed())
    return Rf_mkString(tree.nodes.n == 0 ? "unprepared" : "changed");

  /* Nothing that can jump away comes after this. */
  const bool keep_step = steps != R_NilValue && LOGICAL(steps)[0];
  const bool nested = tree.calls.n > 0;
  if (nested)
    charge_innermost(false);
  const region_status result =
      region_tree_enter(&tree, text, Rf_asReal(token), keep_step);
  if (result != REGION_OK)
    return Rf_mkString(result == REGION_TOO_DEEP ? "depth" : "memory");
  if (!nested)
    begin_counting();
  return R_NilValue;
}

static region_node *node_of_call(int at) {
  return region_node_at(&tree, region_call_at(&tree, at)->node);
}

/* Ends the open call `at`, and those inside it. */
static SEXP leave_through(int at) {
  charge_innermost(at == 0);
  while (tree.calls.n > at) {
    node_of_call(tree.calls.n - 1)->unended += tree.calls.n - 1 > at;
    region_tree_leave(&tree);
  }
  if (at == 0)
    add_cpu_used();
  return Rf_ScalarLogical(has_waited());
}

/* Has R waited? */
static SEXP region_leave(SEXP token) {
  const double wanted = Rf_asReal(token);
  int at = n_open() - 1;
  while (at >= 0 && region_call_at(&tree, at)->token != wanted)
    at--;
  return at >= 0 ? leave_through(at) : Rf_ScalarLogical(FALSE);
}

/* As region_leave(), or a word for the trouble. */
static SEXP region_end(SEXP name) {
  const char *const text = name_text(name);
  if (text == NULL)
    return Rf_mkString("name");
  const int at = n_open() - 1;
  if (at < 0 || strcmp(node_of_call(at)->name, text) != 0)
    return Rf_mkString("mismatch");
  if (region_call_at(&tree, at)->token > 0)
    return Rf_mkString("scoped");
  return leave_through(at);
}

/* The names of the open regions, outermost first. */
static SEXP regions_open(void) {
  SEXP names = PROTECT(Rf_allocVector(STRSXP, n_open()));
  for (int at = 0; at < n_open(); at++)
    SET_STRING_ELT(names, at, Rf_mkCharCE(node_of_call(at)->name, CE_UTF8));
  UNPROTECT(1);
  return names;
}

static double *add_numbers(SEXP list, int at, int n) {
  return REAL(SET_VECTOR_ELT(list, at, Rf_allocVector(REALSXP, n)));
}

/* R's matrix has a column for each of our rows. */
static double *add_rows(SEXP list, int at, int n) {
  return REAL(SET_VECTOR_ELT(list, at, Rf_allocMatrix(REALSXP, tree.width, n)));
}

static void copy_row(double *rows, int at, const double *row) {
  const size_t width = (size_t)tree.width;
  memcpy(rows + (size_t)at * width, row, width * sizeof *row);
}

static SEXP nodes_value(void) {
  const char *names[] = {"name",    "parent", "depth", "calls",
                         "unended", "total",  "self",  ""};
  const int n = tree.nodes.n;
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP name = SET_VECTOR_ELT(value, 0, Rf_allocVector(STRSXP, n));
  double *const parent = add_numbers(value, 1, n);
  double *const depth = add_numbers(value, 2, n);
  double *const calls = add_numbers(value, 3, n);
  double *const unended = add_numbers(value, 4, n);
  region_tree_totals(&tree, add_rows(value, 5, n));
  double *const self = add_rows(value, 6, n);
  for (int at = 0; at < n; at++) {
    const region_node *const node = region_node_at(&tree, at);
    SET_STRING_ELT(name, at, Rf_mkCharCE(node->name, CE_UTF8));
    parent[at] = node->parent == NO_REGION ? NA_REAL : node->parent + 1;
    depth[at] = node->depth;
    calls[at] = node->calls;
    unended[at] = node->unended;
    copy_row(self, at, node->sums + tree.width);
  }
  UNPROTECT(1);
  return value;
}

static SEXP steps_value(void) {
  const char *names[] = {"node", "step", "total", ""};
  const int n = tree.steps.n;
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  double *const node = add_numbers(value, 0, n);
  double *const number = add_numbers(value, 1, n);
  double *const total = add_rows(value, 2, n);
  for (int at = 0; at < n; at++) {
    const region_step *const step = region_step_at(&tree, at);
    node[at] = step->node + 1;
    number[at] = step->step;
    copy_row(total, at, step->sums);
  }
  UNPROTECT(1);
  return value;
}

/* The books as a list, or NULL if no region has been entered. */
static SEXP regions_report(SEXP reset) {
  if (!has_books())
    return R_NilValue;
  if (n_open() > 0)
    charge_innermost(false);
  const char *names[] = {"plan",         "nodes",       "steps",  "open",
                         "others_share", "had_workers", "waited", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(value, 0, handle_kept(VECTOR_ELT(held, HELD_SET), KEPT_PLAN));
  SET_VECTOR_ELT(value, 1, nodes_value());
  SET_VECTOR_ELT(value, 2, steps_value());
  SET_VECTOR_ELT(value, 3, regions_open());
  *add_numbers(value, 4, 1) =
      counters() == NULL ? 0 : handle_missed_share(counters(), books.used);
  SET_VECTOR_ELT(value, 5, Rf_ScalarLogical(books.had_workers));
  SET_VECTOR_ELT(value, 6, Rf_ScalarLogical(n_open() > 0 && has_waited()));
  if (Rf_asLogical(reset) == TRUE) {
    region_tree_zero(&tree);
    forget_times();
    books.entered = cpu_split_now();
    if (n_open() == 0) {
      SEXP set = VECTOR_ELT(held, HELD_SET);
      if (!books.borrowed)
        handle_close(set);
      (void)regions_use(books.borrowed && !option_changed() ? set : R_NilValue);
    }
  }
  UNPROTECT(1);
  return value;
}

const R_CallMethodDef regions_routines[] = {
    ROUTINE(regions_use, 1),         ROUTINE(regions_accept_option, 0),
    ROUTINE(region_token, 0),        ROUTINE(region_enter, 3),
    ROUTINE(region_leave, 1),        ROUTINE(region_end, 1),
    ROUTINE(regions_open, 0),        ROUTINE(regions_report, 1),
    ROUTINE(regions_had_workers, 1), END_OF_ROUTINES,
};
