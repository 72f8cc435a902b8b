/* Records what the user's running calls work on, and how far the loops around
 * them have come: types, sizes, and whether each is what it was at the last
 * look. No value is recorded, and no hash of one. */
#ifndef PBDPAPI_RSTACK_OPERANDS_H
#define PBDPAPI_RSTACK_OPERANDS_H

#include "rstack/placing.h"

// clang-format off
#define OPERAND_ROLES(X)                                                       \
  X(call)     /* has `changed` if it was begun anew */                         \
  X(variable) /* that is named in the call */                                  \
  X(argument) /* at that `position`, if it has been evaluated */               \
  X(loop)     /* whose node is `position` away from the call's */              \
  X(driver)   /* a function below the call that repeats, such as lapply() */
// clang-format on

enum { N_REMEMBERED = 1 << 13 };

typedef struct {
  uint32_t n_chances, next_look;
} look_pace;

/* What an operand was at the last look. */
typedef struct {
  uint64_t key, identity;
  int64_t size;
  int n_estimates;
  look_pace pace; /* of a call */
} operand_memory;

/* All zero at first. */
typedef struct {
  look_pace pace;
  operand_memory last[N_REMEMBERED];
} operand_log;

/* All frames must have been placed, and R must still stand where it was. Looks
 * get rarer as a run goes on, and sooner for a call that is seen often. */
void record_operands(operand_log *self, placer *placing);

#endif
