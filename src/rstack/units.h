/* The pieces of code that have been met on R's stack, and whose they are. */
#ifndef PBDPAPI_RSTACK_UNITS_H
#define PBDPAPI_RSTACK_UNITS_H

#include "rstack/calls.h"

enum { MOST_NODES = 1 << 17, MOST_UNITS = 1 << 13, N_CACHED = 1 << 12 };

// clang-format off
#define UNIT_KINDS(X)                                                          \
  X(function)                                                                  \
  X(statement) /* of the top level, or given to eval() */                      \
  X(stray)     /* other code that was found in no running unit */
// clang-format on
#define UNIT_MEMBER(name) UNIT_##name,
typedef enum { UNIT_KINDS(UNIT_MEMBER) } unit_kind;

/* What tells one statement from an equal one: the file that is being read, the
 * statement's number in it, or its chunk. */
typedef struct {
  record_id file, chunk;
  uint64_t statement;
} file_place;

/* A function of R or knitr that reads a file of code. */
typedef struct file_reader file_reader;

typedef struct {
  record_id id;
  record_id package; /* 0 for the user's own code */
  unit_kind kind;
  int root;
  const file_reader *reads;
  uint64_t searched; /* the number of the last search that looked at it */
} code_unit;

typedef struct {
  r_address address;
  uint64_t check;
  uint64_t values[3];
} cache_entry;

typedef struct {
  r_heap heap;
  call_tree tree;
  recording *out;
  int n_units;
  code_unit units[MOST_UNITS];
  cache_entry roots[N_CACHED], namespaces[N_CACHED / 16],
      srcfiles[N_CACHED / 16];
  call_node nodes[MOST_NODES];
} unit_store;

/* `self` must be all zero. */
void units_open(unit_store *self, const r_process *process, recording *out);

/* Empties a store that is nearly full. False if all nodes are still valid. */
bool units_make_room(unit_store *self);

/* The name of the package whose namespace encloses `env`; 0 if the workspace
 * does, and "" if neither does, as for some code of R's and some of users'. */
record_id package_of(unit_store *self, r_address env);

/* The root of the unit for a closure or a call, if it has one; or NO_NODE. */
int known_unit(unit_store *self, const r_object *code,
               const file_place *within);

/* Makes a unit of the tree that was added last, which is that of `code`, and
 * records it. Gives its root, or NO_NODE. */
int keep_unit(unit_store *self, int root, const r_object *code, unit_kind kind,
              record_id package, record_id name, const file_place *within);

/* Brings `within` up to date with the variables of a running `reader`. */
void follow_reading(unit_store *self, const file_reader *reader, r_address env,
                    file_place *within);

#endif
