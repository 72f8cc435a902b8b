/* What PAPI lists. Listed is not the same as countable: planning decides that.
 * A table is its cells, each named by its column; NULL without PAPI. */
#include "entry/routines.h"
#include "sources/papi_library.h"

#ifdef USE_PAPI

#include <stdio.h>
#include <string.h>

typedef struct {
  SEXP cells;
  PROTECT_INDEX index;
  R_xlen_t n;
} table;

static void table_begin(table *self) {
  self->n = 0;
  PROTECT_WITH_INDEX(self->cells = Rf_allocVector(STRSXP, 512), &self->index);
}

static void table_add(table *self, const char *text) {
  if (self->n == XLENGTH(self->cells))
    REPROTECT(self->cells = Rf_xlengthgets(self->cells, 2 * self->n),
              self->index);
  SET_STRING_ELT(self->cells, self->n++, Rf_mkChar(text));
}

static void table_add_number(table *self, int number) {
  char text[16];
  (void)snprintf(text, sizeof text, "%d", number);
  table_add(self, text);
}

/* `columns` ends with NULL. */
static SEXP table_end(const table *self, const char *const *columns) {
  SEXP cells = PROTECT(Rf_xlengthgets(self->cells, self->n));
  SEXP names = PROTECT(Rf_allocVector(STRSXP, self->n));
  for (R_xlen_t i = 0, column = 0; i < self->n; i++) {
    SET_STRING_ELT(names, i, Rf_mkChar(columns[column]));
    column = columns[column + 1] == NULL ? 0 : column + 1;
  }
  Rf_namesgets(cells, names);
  UNPROTECT(3);
  return cells;
}

static bool is_ready(void) {
  failure why;
  return papi_library_ready(&why) == STATUS_OK;
}

/* The version that the package was built with. */
static SEXP catalogue_version(void) {
  char text[48];
  (void)snprintf(
      text, sizeof text, "%d.%d.%d", PAPI_VERSION_MAJOR(PAPI_VERSION),
      PAPI_VERSION_MINOR(PAPI_VERSION), PAPI_VERSION_REVISION(PAPI_VERSION));
  return Rf_mkString(text);
}

static bool first_native(int component, int *code) {
  *code = PAPI_NATIVE_MASK;
  return PAPI_enum_cmp_event(code, PAPI_ENUM_FIRST, component) == PAPI_OK;
}

/* `reason` says why a component is disabled, or is "". */
static SEXP catalogue_components(void) {
  if (!is_ready())
    return R_NilValue;
  table rows;
  table_begin(&rows);
  for (int i = 0; i < PAPI_num_components(); i++) {
    const PAPI_component_info_t *const info = PAPI_get_component_info(i);
    if (info == NULL)
      continue;
    int code = 0;
    (void)first_native(i, &code); /* some components start on first use */
    const char *const reason =
        info->disabled_reason[0] != '\0' ? info->disabled_reason : "disabled";
    table_add(&rows, info->name);
    table_add(&rows, info->description);
    table_add(&rows, info->disabled ? reason : "");
    table_add_number(&rows, info->disabled ? 0 : info->num_native_events);
    table_add_number(&rows, info->disabled ? 0 : info->num_cntrs);
  }
  return table_end(&rows, (const char *[]){"component", "description", "reason",
                                           "events", "counters", NULL});
}

/* libpfm's names for the PMUs that it found on this CPU. */
static SEXP catalogue_pmus(void) {
  const PAPI_component_info_t *const info =
      is_ready() ? PAPI_get_component_info(0) : NULL;
  if (info == NULL)
    return R_NilValue;
  table rows;
  table_begin(&rows);
  for (int i = 0; i < PAPI_PMU_MAX && info->pmu_names[i] != NULL; i++)
    table_add(&rows, info->pmu_names[i]);
  return table_end(&rows, (const char *[]){"pmu", NULL});
}

static void add_derivation(table *rows, const PAPI_event_info_t *info) {
  char text[PAPI_HUGE_STR_LEN * 4] = "";
  const bool is_sum = strcmp(info->derived, "DERIVED_ADD") == 0;
  const bool is_difference = strcmp(info->derived, "DERIVED_SUB") == 0;
  const char *const separator = is_sum ? " + " : is_difference ? " - " : ", ";
  size_t used = 0;
  if (info->count > 0 && info->postfix[0] != '\0')
    used = (size_t)snprintf(text, sizeof text, "%s of ", info->postfix);
  for (unsigned i = 0; i < info->count && used < sizeof text; i++)
    used += (size_t)snprintf(text + used, sizeof text - used, "%s%s",
                             i > 0 ? separator : "", info->name[i]);
  table_add(rows, text);
}

static SEXP catalogue_presets(void) {
  int code = PAPI_PRESET_MASK;
  if (!is_ready() || PAPI_enum_event(&code, PAPI_ENUM_FIRST) != PAPI_OK)
    return R_NilValue;
  table rows;
  table_begin(&rows);
  do {
    PAPI_event_info_t info;
    if (PAPI_get_event_info(code, &info) != PAPI_OK)
      continue;
    table_add(&rows, info.symbol);
    table_add(&rows, info.long_descr);
    add_derivation(&rows, &info);
  } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
  return table_end(&rows,
                   (const char *[]){"event", "desc", "derivation", NULL});
}

/* Settings such as ":u=0" are listed as masks too, but are no events. */
static void add_native(table *rows, int code, bool is_mask) {
  PAPI_event_info_t info;
  if (PAPI_get_event_info(code, &info) != PAPI_OK ||
      (is_mask && strchr(info.symbol, '=') != NULL))
    return;
  table_add(rows, info.symbol);
  table_add(rows, info.long_descr);
  table_add(rows, info.units);
}

/* The events of the component at a position from 1. */
static SEXP catalogue_natives(SEXP component, SEXP masks) {
  const int index = Rf_asInteger(component) - 1;
  int code = 0;
  if (!is_ready() || !first_native(index, &code))
    return R_NilValue;
  table rows;
  table_begin(&rows);
  do {
    add_native(&rows, code, false);
    int mask = code;
    while (Rf_asLogical(masks) == TRUE &&
           PAPI_enum_cmp_event(&mask, PAPI_NTV_ENUM_UMASKS, index) == PAPI_OK)
      add_native(&rows, mask, true);
  } while (PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, index) == PAPI_OK);
  return table_end(&rows, (const char *[]){"event", "desc", "unit", NULL});
}

#else

static SEXP catalogue_version(void) {
  return R_NilValue;
}

static SEXP catalogue_components(void) {
  return R_NilValue;
}

static SEXP catalogue_pmus(void) {
  return R_NilValue;
}

static SEXP catalogue_presets(void) {
  return R_NilValue;
}

static SEXP catalogue_natives(SEXP component, SEXP masks) {
  (void)component;
  (void)masks;
  return R_NilValue;
}

#endif

const R_CallMethodDef catalogue_routines[] = {
    ROUTINE(catalogue_version, 0), ROUTINE(catalogue_components, 0),
    ROUTINE(catalogue_pmus, 0),    ROUTINE(catalogue_presets, 0),
    ROUTINE(catalogue_natives, 2), END_OF_ROUTINES,
};
