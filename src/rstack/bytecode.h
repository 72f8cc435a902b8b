/* From an instruction of byte code to the call that it was compiled from. */
#ifndef PBDPAPI_RSTACK_BYTECODE_H
#define PBDPAPI_RSTACK_BYTECODE_H

#include "rstack/calls.h"

/* Where the evaluator is. Either `pc` or `index` is 0. */
typedef struct {
  r_address code;
  r_address pc;
  int64_t index;
} bytecode_place;

/* The node of the running call. `root` is that of the call which was compiled.
 * NO_NODE if the evaluator is just entering or leaving that code. */
int running_node(call_tree *tree, const bytecode_place *at, int root);

bool is_pc_in(r_heap *heap, r_address pc, r_address code);

#endif
