/* Walks the native stack of the calling thread. Walking takes no lock,
 * allocates nothing and cannot fault, so a signal handler may do it. */
#ifndef PBDPAPI_UNWIND_H
#define PBDPAPI_UNWIND_H

#include "symbols/loaded.h"

typedef enum {
  FRAME_IN_R = 1,          /* in the object that holds R's evaluator */
  FRAME_EVALUATES = 2,     /* one of the evaluator's functions */
  FRAME_CALLS_POINTER = 4, /* it called the next frame through a pointer */
  FRAME_IS_OURS = 8,
  FRAME_IS_GAP = 16 /* stands for the frames that could not be reached */
} frame_flag;

/* Addresses are those in the object's file. */
typedef struct {
  uint32_t object;
  uint32_t flags;
  uint32_t address; /* within the instruction that the frame has reached */
  uint32_t function;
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

/* Fills `frames`, innermost first, and gives their number. Of R's own frames,
 * those that lie outside one of the evaluator's are left out. `context` is that
 * of a signal, or NULL to start from the caller. */
int unwind(const void *context, native_frame frames[MOST_NATIVE_FRAMES]);

/* Did the signal come as a system call returned? */
bool follows_system_call(const void *context);

#endif
