/* Takes R's stack and the native one of this process, and records them. But for
 * opening and closing, all is safe in a signal handler. */
#ifndef PBDPAPI_STACKS_H
#define PBDPAPI_STACKS_H

#include "platform/failure.h"
#include "rstack/reader.h"
#include "sampling/samples.h"

typedef struct {
  bool unwinds, whole_stack, with_operands;
  landmarks known;
} stack_spec;

/* For R's thread. `path` is that of the recording, or NULL. */
status stacks_open(const char *path, const stack_spec *spec, failure *why);
void stacks_close(void);
bool stacks_are_unwound(void);
sample_writer *stacks_writer(void);
void stacks_set_statement(uint64_t number);

/* Keeps other threads from the reader, as around a fork. */
stack_reader *stacks_claim(void);
void stacks_release(void);
/* For the child of such a fork, which goes on with the same recording. */
void stacks_inherit(void);

/* For R's thread, with signals blocked. `context` is that of a signal, or NULL
 * for here. */
stacks take_own_stacks(const void *context, bool with_native);
/* The frames of the distinct ones that this process has taken so. */
size_t stacks_frames_taken(void);
/* For any other thread's own native stack. */
double take_native_stack(const void *context);

/* For another thread, while R's sleeps at that `pc` and `sp`, which may be 0.
 * Gives none unless `stood_still` holds once R's state has been copied. */
stacks take_sleeping_stacks(uint64_t pc, uint64_t sp,
                            bool (*stood_still)(void));

/* The same without recording, where no other thread takes any. */
r_stack read_own_stacks(const void *context,
                        native_frame natives[MOST_NATIVE_FRAMES], int *n);

/* An unwinder of this process, for R's thread to open. */
unwinder *own_unwinder(loaded_code *code, const stack_spec *spec);

#endif
