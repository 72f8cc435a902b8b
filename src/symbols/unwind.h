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
  X(gap)           /* stands for the frames that could not be reached */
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

enum { MOST_NATIVE_FRAMES = 192, MOST_EVALUATORS = 256 };

typedef struct {
  const void *r_code;         /* any address in R's evaluator */
  const uint32_t *evaluators; /* where its functions start in the file */
  int n_evaluators;
  bool whole_stack; /* or only as far as the innermost of those */
} unwind_spec;

/* To be called on R's thread. False if this system's stacks cannot be read. */
bool unwind_open(const unwind_spec *spec);
void unwind_close(void);

/* Where a walk begins: at a signal, else in a thread that sleeps, else (if all
 * is 0) at the caller. */
typedef struct {
  const void *context;
  uint64_t pc, sp;
  /* Where each of R's frames began in this stack, outermost first. */
  const uint64_t *r_frames;
  int n_r_frames;
} walk_start;

/* Fills `frames`, innermost first, and gives their number. Of R's own frames,
 * those that lie outside one of the evaluator's are left out. */
int unwind(const walk_start *from, native_frame frames[MOST_NATIVE_FRAMES]);

/* That of the interrupted code, or 0 on a system that is not known. */
uint64_t signal_stack_pointer(const void *context);

/* Did the signal come as a system call returned? */
bool follows_system_call(const void *context);

#endif
