/* R's objects, as they lie in the memory of a process. This folder alone knows
 * R's private layout. It trusts no pointer, takes no lock and allocates nothing
 * once it is open, so a signal handler or another thread may use it. */
#ifndef PBDPAPI_RSTACK_OBJECTS_H
#define PBDPAPI_RSTACK_OBJECTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t r_address;

typedef struct {
  r_address start, end;
} address_range;

/* What must be known of an R to read its stack. */
typedef struct {
  /* The one way to its memory. False if the bytes cannot be read. */
  bool (*read)(void *memory, r_address at, void *copy, size_t size);
  void *memory;
  size_t jump_buffer_size;
  bool contexts_keep_pc; /* from R 4.4 on */
  r_address stack_start, stack_end;
  r_address global_env, base_namespace, namespaces;
  /* The addresses of its variables. Those after the first three may be 0. */
  r_address context, protections, n_protections, promises, bytecode, pc,
      in_bytecode, collecting;
} r_process;

/* How far the variables that R hides lie from R_GlobalContext. That is the same
 * in every process of one build of R. */
typedef struct {
  int64_t promises, bytecode, pc, in_bytecode, collecting;
} r_secrets;

void apply_secrets(r_process *process, const r_secrets *secrets);

enum {
  R_NULL = 0,
  R_SYMBOL = 1,
  R_PAIRLIST = 2,
  R_CLOSURE = 3,
  R_ENVIRONMENT = 4,
  R_PROMISE = 5,
  R_CALL = 6,
  R_SPECIAL = 7,
  R_BUILTIN = 8,
  R_CHARS = 9,
  R_LOGICAL = 10,
  R_INTEGER = 13,
  R_DOUBLE = 14,
  R_COMPLEX = 15,
  R_STRING = 16,
  R_DOTS = 17,
  R_LIST = 19,
  R_EXPRESSION = 20,
  R_BYTECODE = 21,
  R_POINTER = 22,
  R_WEAK = 23,
  R_RAW = 24,
  R_UNREADABLE = 32 /* also a vector that only R's methods can expand */
};

enum { VECTOR_DATA = 48, LONGEST_TEXT = 10240, N_CACHED_SYMBOLS = 4096 };

typedef struct {
  int type;
  int unboxed; /* for a binding: the type of the number that is its `car` */
  r_address address, attributes;
  union {
    struct {
      r_address car, cdr, tag;
    };
    struct {
      r_address formals, body, env;
    };
    struct {
      r_address bindings, enclosure, table;
    };
    struct {
      r_address value, code, code_env; /* of a promise */
    };
    struct {
      r_address instructions, constants;
    };
    struct {
      int64_t length, capacity;
      uint64_t first; /* the first 8 bytes of its data */
    };
  };
} r_object;

typedef struct {
  r_address address;
  uint64_t hash;       /* of its name */
  r_address primitive; /* its value in base, if that is one; else 0 */
  bool is_builtin;
  char initial;
} r_symbol;

/* A process, and what has been learned of it. Symbols are never freed. */
typedef struct {
  r_process process;
  /* Damaged memory may hold circles, so reads fail once these are spent. */
  int64_t reads_left;
  r_symbol symbols[N_CACHED_SYMBOLS];
  char text[LONGEST_TEXT];
} r_heap;

bool r_read(r_heap *heap, r_address at, void *copy, size_t size);
/* 0 if it cannot be read. */
uint64_t r_word(r_heap *heap, r_address at);
r_object r_fetch(r_heap *heap, r_address at);
/* Of a list, an expression or a character vector. */
r_object r_element(r_heap *heap, const r_object *vector, int64_t position);

/* Of a symbol, a string or the first string of a vector: puts its bytes into
 * `heap->text` from `offset` on, and gives their end, or -1. */
int r_text(r_heap *heap, const r_object *object, int offset);

/* All zero if it is no symbol. */
r_symbol r_symbol_at(r_heap *heap, r_address at);
uint64_t name_hash(const char *name);

/* These give an object of type R_UNREADABLE if there is none. */
r_object r_attribute(r_heap *heap, const r_object *object, const char *name);
/* The value of a promise that has one stands for it. */
r_object r_variable(r_heap *heap, r_address env, const char *name);

/* Is that variable a promise that has a value, other than a symbol? */
bool r_is_forced(r_heap *heap, r_address env, const char *name);

/* The symbol of the first binding in `env` whose value is `value`, or 0. */
r_address r_name_of(r_heap *heap, r_address env, r_address value);

#endif
