#include "entry/handle.h"

#include "entry/r_values.h"

#include <math.h>
#include <stdlib.h>

struct run_fields in_run = {.run.name = "run",
                            .counts.name = "counts",
                            .count.name = "count",
                            .real_time.name = "real_time",
                            .proc_time.name = "proc_time",
                            .notes.name = "notes",
                            .trouble.name = "trouble"};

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
      .multiplex = Rf_asLogical(list_element(plan, "multiplex")) == TRUE};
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
  handle_keep(pointer, KEPT_PLAN, plan);
  return STATUS_OK;
}

status handle_adopt(SEXP pointer, failure *why) {
  if (!counter_set_inherited(handle_get(pointer)->set))
    return STATUS_OK;
  return handle_assign(pointer, handle_kept(pointer, KEPT_PLAN), why);
}

static cpu_split split_at(const handle *self, int64_t now_ns) {
  return counter_set_all_threads(self->set) ? cpu_split_now()
                                            : cpu_split_recent(now_ns);
}

void handle_start_split(handle *self) {
  self->split = split_at(self, clock_ns(CLOCK_MONOTONIC));
}

void handle_stop_clocks(handle *self) {
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  const cpu_split split = split_at(self, now_ns);
  self->real_ns = now_ns - self->real_ns;
  self->split = (cpu_split){split.own_ns - self->split.own_ns,
                            split.others_ns - self->split.others_ns,
                            split.partial || self->split.partial};
}

double handle_missed_share(const handle *self, cpu_split used) {
  static const int64_t NOTABLE_NS = 5000000;
  static const double NOTABLE_SHARE = 0.05;
  static const double NOTABLE_EXACT_SHARE = 0.01;
  if (!self->times_are_true) {
    const double exact = counter_set_left_out(self->set);
    return exact >= NOTABLE_EXACT_SHARE ? exact : 0;
  }
  if (used.others_ns < NOTABLE_NS || counter_set_all_threads(self->set))
    return 0;
  const double share =
      (double)used.others_ns / (double)(used.own_ns + used.others_ns);
  return share >= NOTABLE_SHARE ? share : 0;
}

/* While a set runs, its `split` is not yet a difference. */
static double others_share(const handle *self) {
  return counter_set_running(self->set)
             ? 0
             : handle_missed_share(self, self->split);
}

static SEXP describe_trouble(const handle *self) {
  static const char *const kinds[] = {"counted", "scaled", "unscheduled",
                                      "lost"};
  const char *names[] = {"kind", "share", "others_share", "refused", ""};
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
  SET_VECTOR_ELT(trouble, 3, Rf_ScalarInteger(counter_set_refused(self->set)));
  UNPROTECT(1);
  return trouble;
}

SEXP handle_counts(const handle *self, double *counts) {
  bool regular = others_share(self) == 0 && counter_set_refused(self->set) == 0;
  for (int i = 0; i < counter_set_size(self->set); i++) {
    const tally one = counter_set_tally(self->set, i, EVERY_THREAD);
    counts[i] = na_if_nan(subtract_overhead(one.count, self->overhead[i]));
    regular = regular && one.kind == TALLY_COUNTED;
  }
  return regular ? R_NilValue : describe_trouble(self);
}
