/* R code as a flat tree of its calls. Code has the same keys whether it was
 * parsed just now, compiled, or loaded from a package, with source or without.
 */
#ifndef PBDPAPI_RSTACK_CALLS_H
#define PBDPAPI_RSTACK_CALLS_H

#include "recording/recording.h"
#include "rstack/objects.h"

enum { NO_NODE = -1, DEEPEST_CODE = 2048, MOST_TOKENS = 1 << 15 };

/* A call. The `size` - 1 calls within it follow it. */
typedef struct {
  r_address address;
  r_address symbol; /* of its function, or 0 */
  record_id key;    /* a hash of all that is written in it */
  /* For matching a call that was rebuilt: hashes of its function and of its
   * last argument, and two bits for each argument. */
  uint64_t head, last, arguments;
  int size, parent;
  int position; /* among its parent's arguments; 0 is the function */
  int unit;
} call_node;

// clang-format off
#define TOKENS(X)                                                              \
  X(symbol) X(string) X(logical) X(integer) X(double) X(null)                  \
  X(name)                 /* of the token before */                            \
  X(call) X(pairlist)     /* of so many parts */
// clang-format on
#define TOKEN_MEMBER(name) TOKEN_##name,
enum { TOKENS(TOKEN_MEMBER) };

typedef struct {
  r_address cell;
  uint64_t hash;
  int node, position;
  bool is_formals, is_function;
  r_address tag; /* of the part that is being read */
} open_call;

typedef struct {
  r_heap *heap;
  call_node *nodes;
  int n, capacity;
  /* If not NULL, gets the texts of `tokens`, which are then written. */
  recording *spelled;
  /* Of the code that was added last. */
  bool holds_values; /* such as do.call() puts there; or it was too large */
  r_address srcfile;
  int n_tokens;
  double tokens[1 + 2 * MOST_TOKENS]; /* the first is left for an id */
  int depth;
  open_call open[DEEPEST_CODE];
} call_tree;

/* Adds the calls of a call, or of a closure as if `function` had been written.
 * Gives the first of them, or NO_NODE. */
int tree_add(call_tree *self, const r_object *code);

/* The code of a closure's body or a promise, whether or not it is compiled. */
r_object uncompiled(r_heap *heap, r_address code);

/* Writes what a call calls its function, such as `stats::sd` or `model$fit`,
 * into `heap->text`. Gives its size, or -1 if the function has no name. */
int call_name(r_heap *heap, r_address call);

static inline bool node_holds(const call_node *nodes, int outer, int inner) {
  return outer != NO_NODE && inner >= outer &&
         inner < outer + nodes[outer].size;
}

#endif
