/* Takes R's stack and the native one, and writes them and their samples into
 * the recording. But for opening and closing, all is safe in a signal handler.
 */
#ifndef PBDPAPI_STACKS_H
#define PBDPAPI_STACKS_H

#include "platform/failure.h"
#include "rstack/reader.h"
#include "symbols/unwind.h"

// clang-format off
#define SAMPLE_KINDS(X)                                                        \
  X(start)      /* the first, which shows where sampling began */              \
  X(running)                                                                   \
  X(asleep)     /* seen so `count` times, over `size` seconds */               \
  X(allocation) /* of `size` bytes */                                          \
  X(place)      /* only shows where R's thread was, for the others' sake */    \
  X(rest)       /* the time that was left over at the end */
// clang-format on
#define SAMPLE_MEMBER(name) SAMPLE_##name,
typedef enum { SAMPLE_KINDS(SAMPLE_MEMBER) } sample_kind;

enum { MOST_ADVANCES = 16 };

/* The ids of two stacks. 0 is for one that is lost, or was not wanted. */
typedef struct {
  double r, native;
} stacks;

/* The fields of a record. Those from `faulting` on are for elapsed time, of
 * which `count` is then the rest. */
typedef struct {
  double kind, thread;
  double time; /* seconds since the start */
  stacks at;
  double count; /* since the last; NaN if no reading could be taken */
  double size;
  double faulting, waiting, starved, resident;
  double advances[MOST_ADVANCES];
} sample;

/* For R's thread. `unwinding` is NULL if no native stacks are wanted. */
status stacks_open(const unwind_spec *unwinding, failure *why);
void stacks_close(void);
bool stacks_are_unwound(void);
const recording *stacks_recording(void);
void stacks_set_statement(uint64_t number);

/* For R's thread, with signals blocked. `context` is that of a signal, or NULL
 * for here. */
stacks take_own_stacks(const void *context, bool with_native);
/* For any other thread's own native stack. */
double take_native_stack(const void *context);

/* For another thread, while R's sleeps at that `pc` and `sp`, which may be 0.
 * Gives none unless `stood_still` holds once R's state has been copied. */
stacks take_sleeping_stacks(uint64_t pc, uint64_t sp,
                            bool (*stood_still)(void));

/* The two halves of take_own_stacks(), where no other thread takes any. */
r_stack read_own_stacks(const void *context,
                        native_frame natives[MOST_NATIVE_FRAMES], int *n);
double record_r_stack(const double *frames, int n);
double record_native_stack(const native_frame *frames, int n);

void record_sample(const sample *one, int n_advances);

#endif
