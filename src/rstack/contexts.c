#include "rstack/contexts.h"

#include <string.h>

enum { FUNCTION_FLAG = 4, BUILTIN_FLAG = 64 };

/* A context begins with these, and a buffer for longjmp(). */
typedef struct {
  r_address next;
  int32_t flags, padding;
} context_start;

/* Where the words after that buffer are, up to R 4.3. */
enum {
  N_PROTECTIONS,
  ARGUMENTS,
  FUNCTION,
  CALLING_ENV,
  CALL,
  ENV,
  IN_BYTECODE = 11,
  BYTECODE,
  PC_HOLDER,
  KEPT_PC, /* from R 4.4 on, which moves the rest by one */
  PROMISES = 16,
  N_WORDS = 18
};

static void find_promise(r_heap *heap, r_context *context) {
  const r_object promise = r_fetch(heap, r_word(heap, context->promises));
  if (promise.type == R_PROMISE) {
    context->promise = promise.address;
    context->promise_code = promise.code;
    context->promise_env = promise.code_env;
  }
}

static int32_t read_integer(r_heap *heap, r_address at) {
  int32_t value;
  return r_read(heap, at, &value, sizeof value) ? value : 0;
}

static r_context present_state(r_heap *heap) {
  const r_process *const r = &heap->process;
  r_context now = {.bytecode.code = r_word(heap, r->bytecode),
                   .pc_holder = r_word(heap, r->pc),
                   .promises = r_word(heap, r->promises),
                   .n_protections = read_integer(heap, r->n_protections),
                   .in_bytecode = read_integer(heap, r->in_bytecode)};
  now.bytecode.pc = r_word(heap, now.pc_holder);
  return now;
}

/* From R 4.4 on, a call from byte code to byte code has no C frame. Its context
 * lies elsewhere, and its caller's pc has been overwritten. */
static r_context saved_state(r_heap *heap, r_address at,
                             const uint64_t *words) {
  const r_process *const r = &heap->process;
  const bool is_on_stack = at >= r->stack_start && at < r->stack_end;
  r_context saved = {.on_stack = is_on_stack ? at : words[PC_HOLDER],
                     .function = words[FUNCTION],
                     .call = words[CALL],
                     .arguments = words[ARGUMENTS],
                     .env = words[ENV],
                     .calling_env = words[CALLING_ENV],
                     .bytecode.code = words[BYTECODE],
                     .pc_holder = words[PC_HOLDER],
                     .promises = words[PROMISES + r->contexts_keep_pc],
                     .n_protections = (int32_t)words[N_PROTECTIONS],
                     .in_bytecode = (int32_t)words[IN_BYTECODE]};
  if (r->contexts_keep_pc && (int64_t)words[KEPT_PC] > 0)
    saved.bytecode.index = (int64_t)words[KEPT_PC];
  else
    saved.bytecode.pc = r_word(heap, saved.pc_holder);
  return saved;
}

static bool copy_protections(r_heap *heap, r_snapshot *self) {
  const int top = self->contexts[self->n - 1].n_protections;
  const int first = top > MOST_PROTECTIONS ? top - MOST_PROTECTIONS : 0;
  self->first_protection = first;
  return top == 0 ||
         (top > 0 &&
          r_read(heap,
                 r_word(heap, heap->process.protections) + 8 * (uint64_t)first,
                 self->protections, 8 * (size_t)(top - first)));
}

bool snapshot_take(r_heap *heap, r_snapshot *self) {
  r_context *const found = self->contexts;
  int n = 0;
  found[n++] = present_state(heap);
  r_address at = r_word(heap, heap->process.context);
  while (at != 0 && n < MOST_FRAMES) {
    context_start start;
    uint64_t words[N_WORDS];
    if (!r_read(heap, at, &start, sizeof start) ||
        !r_read(heap, at + sizeof start + heap->process.jump_buffer_size, words,
                sizeof words))
      return false;
    if (start.flags & FUNCTION_FLAG)
      found[n++] = saved_state(heap, at, words);
    else if (start.flags == BUILTIN_FLAG && found[n - 1].foreign_call == 0)
      found[n - 1].foreign_call = words[CALL];
    at = start.next;
  }
  /* Of another R, these two are not known. */
  if (heap->process.in_bytecode == 0 && n > 1) {
    found[0].promises = found[1].promises;
    found[0].in_bytecode = found[0].pc_holder != found[1].pc_holder ||
                           found[0].bytecode.code != found[1].bytecode.code;
  } else if (heap->process.in_bytecode == 0) {
    found[0].in_bytecode = found[0].pc_holder != 0;
  }
  self->is_cut = at != 0;
  found[n++] = (r_context){.on_stack = UINT64_MAX};
  for (int i = 0; i < n / 2; i++) {
    const r_context inner = found[i];
    found[i] = found[n - 1 - i];
    found[n - 1 - i] = inner;
  }
  for (int i = 1; i < n; i++)
    if (found[i].promises != found[i - 1].promises)
      find_promise(heap, &found[i]);
  self->n = n;
  return copy_protections(heap, self);
}
