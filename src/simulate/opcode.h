/* What the first bytes of an instruction tell. Branches need no more, so they
 * are counted without Capstone. */
#ifndef PBDPAPI_OPCODE_H
#define PBDPAPI_OPCODE_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
  OPCODE_OTHER,
  OPCODE_CONDITIONAL,
  OPCODE_UNCONDITIONAL, /* a jump, a call or a return */
  OPCODE_MAYBE_FLOAT    /* worth decoding in full */
} opcode_kind;

/* For the instruction set of this machine. */
opcode_kind classify_opcode(const uint8_t *code, size_t readable);

#endif
