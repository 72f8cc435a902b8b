/* Reads R's call stack, down to the call that each function is running, and
 * records it. One thread at a time may use a reader. */
#ifndef PBDPAPI_RSTACK_READER_H
#define PBDPAPI_RSTACK_READER_H

#include "recording/recording.h"
#include "rstack/holders.h"

// clang-format off
#define FRAME_KINDS(X)                                                         \
  X(top) X(function) X(builtin) X(collector)                                   \
  X(stray) /* no function: only a call within that of the frame before */      \
  X(cut)   /* in place of the top level and the outermost calls */
// clang-format on

typedef struct stack_reader stack_reader;

/* Outermost first. It lasts until the reader is used again. */
typedef struct {
  int n; /* 0 if the stack could not be read */
  const double *frames;
  const r_address *on_stack; /* where each began in the C stack */
} r_stack;

/* NULL if there is no memory. */
stack_reader *reader_open(const r_process *process, recording *out);
void reader_close(stack_reader *self);

/* Numbers the statement that the top level runs from now on. */
void reader_set_statement(stack_reader *self, uint64_t number);

/* R must stand still while this copies its state. */
void reader_look(stack_reader *self);
/* Then this records the frames. R may have moved on, as its code stays. */
r_stack reader_frames(stack_reader *self, bool collecting);

/* Then, if R has not moved on, this records what the user's calls work on. */
void reader_operands(stack_reader *self);

/* Records what the variables hold, as of the latest look. */
census_result reader_census(stack_reader *self, const census_request *wanted);

/* For a reader of another process, whose description may grow. */
r_heap *reader_heap(stack_reader *self);

#endif
