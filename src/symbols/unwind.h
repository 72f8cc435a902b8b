/* Walks the native stack of a thread. Walking takes no lock,
 * allocates nothing and cannot fault, so a signal handler may do it. */
#ifndef PBDPAPI_UNWIND_H
#define PBDPAPI_UNWIND_H

#include "symbols/loaded.h"

// clang-format off
#define NATIVE_FLAGS(X)                                                        \
  X(in_r)          /* in the object that holds R's evaluator */                \
  X(evaluates)     /* one of the evaluator's functions */                      \
  X(calls_pointer) /* it called the next frame through a pointer */            \
  X(ours)                                                                      \
  X(gap)           /* stands for the frames that could not be reached */ \
  X(copies)        /* one of R's that duplicates or enlarges */                \
  X(on_vectors)    /* a primitive that the evaluator calls by name */          \
  X(uncharted)     /* of an R whose functions have not been told apart */
// clang-format on
#define NATIVE_BIT(name) NATIVE_BIT_##name,
#define NATIVE_FLAG(name) NATIVE_##name = 1 << NATIVE_BIT_##name,
enum { NATIVE_FLAGS(NATIVE_BIT) };
enum { NATIVE_FLAGS(NATIVE_FLAG) };

/* Addresses are those in the object's file. */
typedef struct {
  uint32_t object;
  uint32_t flags;
  uint32_t address; /* within the instruction that the frame has reached */
  uint32_t function;
  uint32_t inner; /* how many of R's frames it has called */
} native_frame;

enum { MOST_NATIVE_FRAMES = 192, MOST_LANDMARKS = 384 };

/* Where some of R's functions start in its file, and their flags. */
typedef struct {
  uint32_t starts[MOST_LANDMARKS], flags[MOST_LANDMARKS];
  int n;
  uint32_t common_flags; /* of all frames in that file */
} landmarks;

typedef struct {
  loaded_code *code;
  uint64_t r_code; /* any address in R's evaluator */
  const landmarks *known;
  bool whole_stack; /* or only as far as the innermost of the evaluator's */
  uint64_t stack_low, stack_high; /* of R's thread */
} unwind_spec;

typedef struct unwinder unwinder;

/* NULL if this system's stacks cannot be read. */
unwinder *unwind_open(const unwind_spec *spec);
void unwind_close(unwinder *self);

/* Where a walk begins: at a signal, else at those registers of a thread that
 * stands still, else (if all is 0) at the caller. */
typedef struct {
  const void *context;
  uint64_t pc, sp;
  /* Where each of R's frames began in this stack, outermost first. */
  const uint64_t *r_frames;
  int n_r_frames;
  /* For a thread that has moved on: so many bytes that were at its `sp`. */
  const uint64_t *copy;
  size_t copy_size;
} walk_start;

/* Fills `frames`, innermost first, and gives their number. Of R's own frames,
 * those that lie outside one of the evaluator's are left out. */
int unwind(unwinder *self, const walk_start *from,
           native_frame frames[MOST_NATIVE_FRAMES]);

/* That of the interrupted code, or 0 on a system that is not known. */
uint64_t signal_stack_pointer(const void *context);
uint64_t signal_program_counter(const void *context);

/* Did the signal come as a system call returned? */
bool follows_system_call(const void *context);

#endif
