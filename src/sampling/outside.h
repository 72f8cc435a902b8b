/* Samples an R process from outside, which need not know of this package.
 *
 * One that sleeps is only read. One that runs is stopped while its stack is
 * copied, and is traced for no longer than that. The kernel lets it go on if
 * the tracing thread ends. */
#ifndef PBDPAPI_OUTSIDE_H
#define PBDPAPI_OUTSIDE_H

#include "sampling/family.h"
#include "sampling/orders.h"

typedef struct target target;

// clang-format off
#define REFUSALS(X)                                                            \
  X(none) X(gone) X(forbidden) X(not_r) X(unknown_r) X(memory) X(system)
// clang-format on
#define REFUSAL_MEMBER(name) REFUSAL_##name,
typedef enum { REFUSALS(REFUSAL_MEMBER) } refusal;

/* `given` and `out` must outlast it. NULL on failure. */
target *target_open(pid_t process, process_role role, const orders *given,
                    recording *out, refusal *why);
void target_close(target *self);

/* Samples those that are still there, about every `gap_ns`, for `span_ns`, but
 * at least once. Gives how many are. The caller handles no signal meanwhile. */
int targets_watch(target *const targets[], int n, int64_t gap_ns,
                  int64_t span_ns);

/* Records its variables, without stopping it. */
void target_census(target *self, int64_t most_reads);

typedef struct {
  bool is_there;
  bool is_charted;  /* it is the same build of R as this one */
  bool was_refused; /* a stop, so some samples have no native stack */
  const loaded_code *code;
  const char *folder; /* of its temporary files */
} target_state;

target_state target_state_of(const target *self);

#endif
