/* A copy of where R's evaluator stands. It takes few reads, so that a thread
 * which sleeps only briefly can be read before it moves on. */
#ifndef PBDPAPI_RSTACK_CONTEXTS_H
#define PBDPAPI_RSTACK_CONTEXTS_H

#include "rstack/bytecode.h"

enum { MOST_FRAMES = 4096, MOST_PROTECTIONS = 1 << 15 };

/* A call of a function, and the state of the evaluator as that call was made.
 * It has no padding, so that two can be compared as bytes. */
typedef struct {
  r_address on_stack; /* an address in the C stack at about that depth */
  r_address function, call, arguments, env, calling_env;
  bytecode_place bytecode;
  r_address pc_holder;
  r_address promises, promise, promise_code, promise_env;
  r_address foreign_call; /* of .Call() or its like, if one was running */
  int32_t n_protections, in_bytecode;
} r_context;

typedef struct {
  /* Outermost first. The first stands for the top level, and the last, which
   * calls nothing, for the present. */
  r_context contexts[MOST_FRAMES + 1];
  int n;
  bool is_cut; /* there were more calls further out */
  /* R's stack of protected objects, from `first_protection` on. */
  r_address protections[MOST_PROTECTIONS];
  int first_protection;
} r_snapshot;

bool snapshot_take(r_heap *heap, r_snapshot *self);

#endif
