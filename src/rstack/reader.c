#include "rstack/reader.h"

#include "platform/hash.h"
#include "platform/pages.h"
#include "rstack/operands.h"

#include <ctype.h>
#include <stdlib.h>

#define FRAME_MEMBER(name) FRAME_##name,
typedef enum { FRAME_KINDS(FRAME_MEMBER) } frame_kind;

/* Enough for the largest function, and for the kept lines of its file. */
enum { MOST_READS = 1 << 21, MOST_SHOWN = 2 * MOST_FRAMES + 2 };

struct stack_reader {
  placer placing;
  operand_log operands;
  bool has_looked;
  /* The outer frames seldom change from one stack to the next. */
  r_context earlier[MOST_FRAMES + 1];
  int n_earlier;
  int ends[MOST_FRAMES]; /* of each frame's share of the next two */
  double frames[MOST_SHOWN];
  r_address on_stack[MOST_SHOWN];
};

stack_reader *reader_open(const r_process *process, recording *out) {
  stack_reader *const self = pages_open(sizeof *self);
  if (self != NULL)
    units_open(&self->placing.store, process, out);
  return self;
}

void reader_close(stack_reader *self) {
  pages_close(self, sizeof *self);
}

void reader_set_statement(stack_reader *self, uint64_t number) {
  self->placing.statement = number;
  self->n_earlier = 0;
}

void reader_look(stack_reader *self) {
  r_heap *const heap = &self->placing.store.heap;
  heap->reads_left = MOST_READS;
  self->has_looked = snapshot_take(heap, &self->placing.snapshot);
}

static record_id name_of_call(unit_store *store, int node) {
  const int size = call_name(&store->heap, store->nodes[node].address);
  return size < 0 ? 0 : record_text(store->out, store->heap.text, (size_t)size);
}

/* A statement of the top level that is no call has its number for a node. */
static double record_frame(unit_store *store, frame_kind kind, record_id name,
                           record_id package, int node) {
  const code_unit *const in =
      node <= NO_NODE ? NULL : &store->units[store->nodes[node].unit];
  double fields[] = {0,
                     kind,
                     (double)name,
                     (double)package,
                     in == NULL ? 0 : (double)in->id,
                     in == NULL ? NO_NODE - node : node - in->root,
                     0};
  const record_id id = as_record_id(hash_bytes(fields, sizeof fields));
  fields[0] = (double)id;
  if (recording_lacks(store->out, RECORD_frame, id)) {
    fields[6] = in == NULL ? 0 : (double)name_of_call(store, node);
    record(store->out, RECORD_frame, fields, sizeof fields / sizeof *fields);
  }
  return fields[0];
}

static bool reads_on(placer *placing, int at) {
  const placed_frame *const frame = &placing->frames[at];
  file_place now = frame->within;
  if (frame->reads != NULL)
    follow_reading(&placing->store, frame->reads,
                   placing->snapshot.contexts[at].env, &now);
  return memcmp(&now, &frame->within, sizeof now) != 0;
}

/* A frame depends on its own context, the next one and those further out. */
static int count_unchanged(stack_reader *self) {
  const r_snapshot *const now = &self->placing.snapshot;
  int n = 0;
  while (n + 2 < now->n && n + 2 < self->n_earlier && !now->is_cut &&
         memcmp(&now->contexts[n + 1], &self->earlier[n + 1],
                sizeof(r_context)) == 0 &&
         !reads_on(&self->placing, n))
    n++;
  memcpy(self->earlier + n, now->contexts + n,
         (size_t)(now->n - n) * sizeof(r_context));
  self->n_earlier = now->is_cut ? 0 : now->n;
  return n;
}

/* As R's own profiler shows builtins, but for operators and .Call(). */
static bool is_shown_builtin(unit_store *store, int node) {
  const r_symbol symbol = r_symbol_at(
      &store->heap, node == NO_NODE ? 0 : store->nodes[node].symbol);
  return symbol.is_builtin &&
         (isalpha((unsigned char)symbol.initial) || symbol.initial == '%');
}

r_stack reader_frames(stack_reader *self, bool collecting) {
  if (!self->has_looked)
    return (r_stack){0};
  placer *const placing = &self->placing;
  unit_store *const store = &placing->store;
  const r_snapshot *const snapshot = &placing->snapshot;
  if (units_make_room(store))
    self->n_earlier = 0;
  const int unchanged = count_unchanged(self);
  int n = unchanged == 0 ? 0 : self->ends[unchanged - 1];
  const placed_frame *frame = NULL;
  for (int at = unchanged; at < snapshot->n - 1; at++) {
    place_frame(placing, at);
    frame = &placing->frames[at];
    const frame_kind kind = at > 0             ? FRAME_function
                            : snapshot->is_cut ? FRAME_cut
                                               : FRAME_top;
    self->on_stack[n] = self->on_stack[n + 1] = snapshot->contexts[at].on_stack;
    self->frames[n++] = record_frame(store, kind, frame->name, frame->package,
                                     frame->prints && frame->site == NO_NODE
                                         ? NO_NODE - (int)placing->statement
                                         : frame->site);
    if (frame->stray != NO_NODE)
      self->frames[n++] = record_frame(store, FRAME_stray, 0, 0, frame->stray);
    self->ends[at] = n;
  }
  self->on_stack[n] = self->on_stack[n + 1] = self->on_stack[n - 1];
  if (frame != NULL && is_shown_builtin(store, frame->site))
    self->frames[n++] = record_frame(
        store, FRAME_builtin, name_of_call(store, frame->site),
        package_of(store, store->heap.process.base_namespace), NO_NODE);
  if (collecting)
    self->frames[n++] = record_frame(store, FRAME_collector, 0, 0, NO_NODE);
  return (r_stack){n, self->frames, self->on_stack};
}

void reader_operands(stack_reader *self) {
  if (self->has_looked)
    record_operands(&self->operands, &self->placing);
}

census_result reader_census(stack_reader *self, const census_request *wanted) {
  return take_census(&self->placing.store,
                     self->has_looked ? &self->placing.snapshot : NULL, wanted);
}

r_heap *reader_heap(stack_reader *self) {
  return &self->placing.store.heap;
}
