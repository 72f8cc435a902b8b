#include "entry/handle.h"

#include "entry/r_values.h"
#include "sources/allocations.h"

#include <math.h>
#include <stdlib.h>

struct run_fields in_run = {.run.name = "run",
                            .counts.name = "counts",
                            .count.name = "count",
                            .real_time.name = "real_time",
                            .proc_time.name = "proc_time",
                            .notes.name = "notes",
                            .trouble.name = "trouble",
                            .threads.name = "threads"};

static handle *live_handles;

static SEXP handle_tag(void) {
  static SEXP tag;
  return cached_symbol(&tag, "pbdPAPI_counters");
}

bool is_handle(SEXP pointer) {
  return TYPEOF(pointer) == EXTPTRSXP &&
         R_ExternalPtrTag(pointer) == handle_tag();
}

handle *handle_get(SEXP pointer) {
  return is_handle(pointer) ? R_ExternalPtrAddr(pointer) : NULL;
}

SEXP handle_kept(SEXP pointer, kept_slot slot) {
  return VECTOR_ELT(R_ExternalPtrProtected(pointer), slot);
}

void handle_keep(SEXP pointer, kept_slot slot, SEXP value) {
  SET_VECTOR_ELT(R_ExternalPtrProtected(pointer), slot, value);
}

static void finalize(SEXP pointer) {
  handle *const self = R_ExternalPtrAddr(pointer);
  if (self == NULL)
    return;
  R_ClearExternalPtr(pointer);
  if (self->release_watcher != NULL)
    self->release_watcher(self->watcher);
  counter_set_close(self->set);
  *self->link = self->next;
  if (self->next != NULL)
    self->next->link = self->link;
  free(self->overhead);
  free(self);
}

SEXP handle_new(void) {
  SEXP kept = PROTECT(Rf_allocVector(VECSXP, N_KEPT));
  SEXP pointer = PROTECT(R_MakeExternalPtr(NULL, handle_tag(), kept));
  SEXP finalizer = R_MakeWeakRefC(pointer, R_NilValue, finalize, FALSE);
  handle *const self = malloc(sizeof *self);
  if (self == NULL) {
    R_RunWeakRefFinalizer(finalizer);
  } else {
    *self = (handle){
        .finalizer = finalizer, .next = live_handles, .link = &live_handles};
    if (live_handles != NULL)
      live_handles->link = &self->next;
    live_handles = self;
    R_SetExternalPtrAddr(pointer, self);
  }
  UNPROTECT(2);
  return pointer;
}

void handle_close(SEXP pointer) {
  const handle *const self = handle_get(pointer);
  if (self != NULL)
    R_RunWeakRefFinalizer(self->finalizer);
}

void handle_close_all(void) {
  while (live_handles != NULL)
    R_RunWeakRefFinalizer(live_handles->finalizer);
}

/* R allocates for its callers and for itself, which a build may tell apart. */
size_t allocate_vectors(void) {
  enum { SIZE = 4096 };
  (void)Rf_duplicate(PROTECT(Rf_allocVector(RAWSXP, SIZE)));
  UNPROTECT(1);
  return (size_t)2 * SIZE;
}

counter_set *open_plan(SEXP plan, bool trial, failure *why) {
  SEXP events = list_element(plan, "event");
  SEXP names = list_element(plan, "source");
  const int n = Rf_length(events);
  bool valid =
      TYPEOF(events) == STRSXP && TYPEOF(names) == STRSXP && LENGTH(names) == n;
  const char **const texts = (const char **)R_alloc(n + 1, sizeof *texts);
  const source **const from = (const source **)R_alloc(n + 1, sizeof(void *));
  for (int i = 0; valid && i < n; i++) {
    texts[i] = CHAR(STRING_ELT(events, i));
    from[i] = find_source(CHAR(STRING_ELT(names, i)));
    valid = from[i] != NULL;
    if (from[i] == &allocations_source)
      allocations_try(allocate_vectors);
  }
  if (!valid) {
    (void)fail(why, STATUS_STATE, NO_EVENT, "invalid");
    return NULL;
  }
  const set_spec spec = {
      .events = texts,
      .sources = from,
      .n = n,
      .trial = trial,
      .all_threads = Rf_asLogical(list_element(plan, "all_threads")) == TRUE,
      .multiplex = Rf_asLogical(list_element(plan, "multiplex")) == TRUE,
      .one_thread = Rf_asLogical(list_element(plan, "one_thread")) == TRUE};
  return counter_set_open(&spec, why);
}

status handle_assign(SEXP pointer, SEXP plan, failure *why) {
  handle *const self = handle_get(pointer);
  counter_set *const set = open_plan(plan, false, why);
  if (set == NULL)
    return why->code;
  const int n = counter_set_size(set);
  double *const overhead = calloc((size_t)n + 1, sizeof *overhead);
  if (overhead == NULL) {
    counter_set_close(set);
    return fail_out_of_memory(why);
  }
  counter_set_close(self->set);
  free(self->overhead);
  self->set = set;
  self->overhead = overhead;
  self->events = list_element(plan, "event");
  self->window_owner = NULL;
  self->times_are_true = hosting_source() == NULL;
  self->by_thread = list_element(plan, "by_thread");
  handle_keep(pointer, KEPT_PLAN, plan);
  return STATUS_OK;
}

status handle_adopt(SEXP pointer, failure *why) {
  if (!counter_set_inherited(handle_get(pointer)->set))
    return STATUS_OK;
  return handle_assign(pointer, handle_kept(pointer, KEPT_PLAN), why);
}

static cpu_split split_at(const handle *self, int64_t now_ns) {
  if (!counter_set_all_threads(self->set))
    return cpu_split_recent(now_ns);
  return counter_set_misses_threads(self->set) ? cpu_split_now()
                                               : cpu_split_others();
}

void handle_start_split(handle *self) {
  self->split = split_at(self, clock_ns(CLOCK_MONOTONIC));
  self->clocks_stopped = false;
}

void handle_stop_clocks(handle *self) {
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  const cpu_split split = split_at(self, now_ns);
  self->real_ns = now_ns - self->real_ns;
  self->clocks_stopped = true;
  self->split = (cpu_split){split.own_ns - self->split.own_ns,
                            split.others_ns - self->split.others_ns,
                            split.children_ns - self->split.children_ns,
                            split.partial || self->split.partial};
}

/* The clocks of the thread and of the process are read a moment apart. */
int64_t handle_others_ns(const handle *self) {
  static const int64_t JITTER_NS = 2000;
  return self->clocks_stopped && counter_set_all_threads(self->set) &&
                 self->split.others_ns > JITTER_NS
             ? self->split.others_ns
             : 0;
}

static const int64_t NOTABLE_NS = 5000000;

double handle_missed_share(const handle *self, cpu_split used) {
  static const double NOTABLE_SHARE = 0.05;
  static const double NOTABLE_EXACT_SHARE = 0.01;
  if (!self->times_are_true) {
    const double exact = counter_set_left_out(self->set);
    return exact >= NOTABLE_EXACT_SHARE ? exact : 0;
  }
  if (used.others_ns < NOTABLE_NS || !counter_set_misses_threads(self->set))
    return 0;
  const double share =
      (double)used.others_ns / (double)(used.own_ns + used.others_ns);
  return share >= NOTABLE_SHARE ? share : 0;
}

static double others_share(const handle *self) {
  return self->clocks_stopped ? handle_missed_share(self, self->split) : 0;
}

/* A simulation has no idle children, whose clocks could creep. */
static bool missed_children(const handle *self) {
  const bool notable = self->times_are_true
                           ? self->split.children_ns >= NOTABLE_NS &&
                                 counter_set_all_threads(self->set)
                           : self->split.children_ns > 0;
  return notable && self->clocks_stopped &&
         counter_set_misses_children(self->set);
}

static SEXP describe_trouble(const handle *self) {
  static const char *const kinds[] = {"counted", "scaled", "unscheduled",
                                      "lost"};
  const char *names[] = {"kind",    "share",    "others_share",
                         "refused", "children", ""};
  const int n = counter_set_size(self->set);
  SEXP trouble = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP kind = SET_VECTOR_ELT(trouble, 0, Rf_allocVector(STRSXP, n));
  SEXP share = SET_VECTOR_ELT(trouble, 1, Rf_allocVector(REALSXP, n));
  for (int i = 0; i < n; i++) {
    const tally one = counter_set_tally(self->set, i, EVERY_THREAD);
    SET_STRING_ELT(kind, i, Rf_mkChar(kinds[one.kind]));
    REAL(share)[i] = na_if_nan(one.share);
  }
  SET_VECTOR_ELT(trouble, 2, Rf_ScalarReal(others_share(self)));
  SET_VECTOR_ELT(trouble, 3,
                 Rf_ScalarLogical(counter_set_was_refused(self->set)));
  SET_VECTOR_ELT(trouble, 4, Rf_ScalarLogical(missed_children(self)));
  UNPROTECT(1);
  return trouble;
}

SEXP handle_counts(const handle *self, double *counts) {
  bool regular = others_share(self) == 0 &&
                 !counter_set_was_refused(self->set) && !missed_children(self);
  for (int i = 0; i < counter_set_size(self->set); i++) {
    const tally one = counter_set_tally(self->set, i, EVERY_THREAD);
    counts[i] = na_if_nan(subtract_overhead(one.count, self->overhead[i]));
    regular = regular && one.kind == TALLY_COUNTED;
  }
  return regular ? R_NilValue : describe_trouble(self);
}

/* The plan's `by_thread`, from blank_threads(), and the columns of its table.
 */
static struct {
  list_field table, rows, gap;
  list_field pid, thread, name, count, method, share, reason;
} in_threads = {.table.name = "table",
                .rows.name = "rows",
                .gap.name = "gap",
                .pid.name = "pid",
                .thread.name = "thread",
                .name.name = "name",
                .count.name = "count",
                .method.name = "method",
                .share.name = "share",
                .reason.name = "reason"};

/* Gives a table the rows of its one thread for each of `n`. */
static void repeat_rows(SEXP table, int n) {
  const int each = LENGTH(VECTOR_ELT(table, 0));
  for (int i = 0; i < LENGTH(table); i++) {
    SEXP column = PROTECT(VECTOR_ELT(table, i));
    Rf_copyVector(
        SET_VECTOR_ELT(table, i,
                       Rf_allocVector(TYPEOF(column), (R_xlen_t)each * n)),
        column);
    UNPROTECT(1);
  }
  if (n == 1)
    return;
  SEXP numbers = PROTECT(Rf_allocVector(INTSXP, 2));
  INTEGER(numbers)[0] = NA_INTEGER;
  INTEGER(numbers)[1] = -each * n;
  Rf_setAttrib(table, R_RowNamesSymbol, numbers);
  UNPROTECT(1);
}

static void fill_thread_row(const handle *self, SEXP table, int row, int thread,
                            int event) {
  const thread_info *const who = &counter_set_threads(self->set).items[thread];
  const tally one = counter_set_tally(self->set, event, thread);
  /* The overhead is the calling thread's, which is listed first. */
  const double count =
      subtract_overhead(one.count, thread == 0 ? self->overhead[event] : 0);
  INTEGER(get_field(table, &in_threads.pid))[row] = who->process;
  INTEGER(get_field(table, &in_threads.thread))[row] = who->id;
  SET_STRING_ELT(get_field(table, &in_threads.name), row, Rf_mkChar(who->name));
  REAL(get_field(table, &in_threads.count))[row] = na_if_nan(count);
  if (one.kind == TALLY_COUNTED)
    return;
  REAL(get_field(table, &in_threads.share))[row] = na_if_nan(one.share);
  SET_STRING_ELT(get_field(table, &in_threads.method), row,
                 isnan(count) ? NA_STRING : Rf_mkChar("scaled"));
  if (isnan(count))
    SET_STRING_ELT(get_field(table, &in_threads.reason), row,
                   Rf_asChar(get_field(self->by_thread, &in_threads.gap)));
}

SEXP handle_threads(const handle *self) {
  const int n_threads = counter_set_threads(self->set).n;
  if (self->by_thread == R_NilValue || n_threads == 0)
    return R_NilValue;
  SEXP rows = get_field(self->by_thread, &in_threads.rows);
  const int n = LENGTH(rows);
  SEXP table = PROTECT(
      Rf_shallow_duplicate(get_field(self->by_thread, &in_threads.table)));
  repeat_rows(table, n_threads);
  for (int row = 0; row < n * n_threads; row++)
    fill_thread_row(self, table, row, row / n, INTEGER(rows)[row % n] - 1);
  UNPROTECT(1);
  return table;
}
