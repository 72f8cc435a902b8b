/* The reader of R's stack, apart from any sampling. */
#include "entry/routines.h"

#include "entry/records.h"
#include "platform/safe_read.h"
#include "rstack/calls.h"
#include "rstack/own_process.h"
#include "rstack/reader.h"

#include <Rversion.h>
#include <stdlib.h>
#include <string.h>

static SEXP collecting_call;

static void collect(void) {
  Rf_eval(collecting_call, R_BaseEnv);
}

/* See own_process.h for how this must be called. `uncompiled` is a call of
 * reader_search_on(). */
static SEXP reader_search(SEXP uncompiled) {
  const bool found =
      safe_read_open() && own_process_search(R_VERSION >= R_Version(4, 4, 0));
  safe_read_close();
  return Rf_ScalarLogical(found &&
                          Rf_asLogical(Rf_eval(uncompiled, R_BaseEnv)) == TRUE);
}

/* `collecting` is a call of gc(), which is made only if need be. */
static SEXP reader_search_collector(SEXP collecting, SEXP from_outside) {
  collecting_call = collecting;
  return Rf_ScalarLogical(
      own_process_knows_collector(Rf_asLogical(from_outside) == TRUE) ||
      own_process_search_collector(collect, Rf_allocVector(RAWSXP, 1024)));
}

static SEXP reader_search_on(void) {
  return Rf_ScalarLogical(own_process_search_uncompiled());
}

typedef struct {
  recording *out;
  stack_reader *reader;
} one_reading;

static SEXP read_once(void *data) {
  const one_reading *const self = data;
  own_process_begin((uintptr_t)__builtin_frame_address(0));
  reader_look(self->reader);
  const r_stack stack = reader_frames(self->reader, false);
  own_process_end();
  (void)record_items(self->out, RECORD_stack, stack.frames, (size_t)stack.n);
  return records_value(recording_descriptor(self->out));
}

static void end_reading(void *data) {
  const one_reading *const self = data;
  reader_close(self->reader);
  recording_close(self->out);
  safe_read_close();
}

static SEXP with_reader(SEXP (*reading)(void *)) {
  one_reading self = {.out = recording_open(NULL)};
  if (safe_read_open() && self.out != NULL && own_process() != NULL)
    self.reader = reader_open(own_process(), self.out);
  if (self.reader != NULL)
    return R_ExecWithCleanup(reading, &self, end_reading, &self);
  end_reading(&self);
  return R_NilValue;
}

static SEXP count_once(void *data) {
  enum { ROOM = 1 << 25, MOST_READS = 1 << 22 };
  const one_reading *const self = data;
  const census_request wanted = {.least_bytes = 1e5,
                                 .most_reads = MOST_READS,
                                 .room = R_alloc(ROOM, 1),
                                 .room_size = ROOM};
  own_process_begin((uintptr_t)__builtin_frame_address(0));
  reader_look(self->reader);
  (void)reader_census(self->reader, &wanted);
  own_process_end();
  return records_value(recording_descriptor(self->out));
}

/* A recording of the present stack alone, or NULL. No sampler may be running.
 */
static SEXP reader_stack(void) {
  return with_reader(read_once);
}

/* The same of the large variables. */
static SEXP reader_variables(void) {
  return with_reader(count_once);
}

static bool read_object(void *unused, r_address at, void *copy, size_t size) {
  (void)unused;
  memcpy(copy, (const void *)at, size);
  return true;
}

/* It lasts until the routine returns. */
static call_tree *new_tree(void) {
  r_heap *const heap = memset(R_alloc(1, sizeof *heap), 0, sizeof *heap);
  call_tree *const tree = (call_tree *)R_alloc(1, sizeof *tree);
  heap->process.read = read_object;
  heap->reads_left = INT64_MAX;
  tree->heap = heap;
  tree->spelled = NULL;
  tree->n = tree->capacity = 0;
  return tree;
}

/* `firsts` gets the first node of each element of the list `code`. */
static void add_all(call_tree *tree, SEXP code, int *firsts) {
  while (tree->n == tree->capacity) {
    tree->capacity = 4 * tree->capacity + 1024;
    tree->nodes =
        (call_node *)R_alloc((size_t)tree->capacity, sizeof(call_node));
    tree->n = 0;
    for (R_xlen_t i = 0; i < XLENGTH(code); i++) {
      const r_object one = r_fetch(tree->heap, (uintptr_t)VECTOR_ELT(code, i));
      firsts[i] = tree_add(tree, &one);
    }
  }
}

static SEXP name_value(r_heap *heap, const call_node *node) {
  const int size = node->address == 0 ? -1 : call_name(heap, node->address);
  return node->address == 0 ? Rf_mkChar("function")
         : size < 0         ? NA_STRING
                            : Rf_mkCharLen(heap->text, size);
}

/* The calls in a list of calls and closures, in preorder: the `key`, `size`,
 * `parent` and `name` of each, its `position` in its parent, and which `piece`
 * of the list it is in. */
static SEXP reader_calls(SEXP code) {
  call_tree *const tree = new_tree();
  int *const firsts = (int *)R_alloc((size_t)XLENGTH(code) + 1, sizeof(int));
  add_all(tree, code, firsts);
  const int n = tree->n;
  const char *names[] = {"key",      "name",  "size", "parent",
                         "position", "piece", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP keys = SET_VECTOR_ELT(value, 0, Rf_allocVector(REALSXP, n));
  SEXP called = SET_VECTOR_ELT(value, 1, Rf_allocVector(STRSXP, n));
  int *columns[4];
  for (int i = 0; i < 4; i++)
    columns[i] =
        INTEGER(SET_VECTOR_ELT(value, 2 + i, Rf_allocVector(INTSXP, n)));
  for (int i = 0, piece = -1; i < n; i++) {
    const call_node *const node = &tree->nodes[i];
    while (node->parent == NO_NODE && firsts[++piece] != i)
      continue;
    REAL(keys)[i] = (double)node->key;
    SET_STRING_ELT(called, i, name_value(tree->heap, node));
    columns[0][i] = node->size;
    columns[1][i] = node->parent == NO_NODE ? NA_INTEGER : node->parent + 1;
    columns[2][i] = node->position;
    columns[3][i] = piece + 1;
  }
  UNPROTECT(1);
  return value;
}

/* Has the last of a list of calls anything in it that could not have been
 * typed? */
static SEXP reader_holds_values(SEXP code) {
  call_tree *const tree = new_tree();
  add_all(tree, code, (int *)R_alloc((size_t)XLENGTH(code) + 1, sizeof(int)));
  return Rf_ScalarLogical(tree->holds_values);
}

/* The character vectors that these names have in `env`. Unlike get(), it forces
 * no promise and runs no active binding. */
static SEXP reader_strings(SEXP env, SEXP names) {
  r_heap *const heap = new_tree()->heap;
  SEXP found = PROTECT(Rf_allocVector(VECSXP, XLENGTH(names)));
  for (R_xlen_t i = 0; i < XLENGTH(names); i++) {
    const r_object value =
        r_variable(heap, (uintptr_t)env, CHAR(STRING_ELT(names, i)));
    if (value.type == R_STRING)
      SET_VECTOR_ELT(found, i, (SEXP)value.address);
  }
  UNPROTECT(1);
  return found;
}

static SEXP reader_is_forced(SEXP env, SEXP name) {
  return Rf_ScalarLogical(
      r_is_forced(new_tree()->heap, (uintptr_t)env, CHAR(STRING_ELT(name, 0))));
}

const R_CallMethodDef reader_routines[] = {
    ROUTINE(reader_search, 1),       ROUTINE(reader_search_collector, 2),
    ROUTINE(reader_search_on, 0),    ROUTINE(reader_stack, 0),
    ROUTINE(reader_variables, 0),    ROUTINE(reader_calls, 1),
    ROUTINE(reader_holds_values, 1), ROUTINE(reader_strings, 2),
    ROUTINE(reader_is_forced, 2),    END_OF_ROUTINES,
};
