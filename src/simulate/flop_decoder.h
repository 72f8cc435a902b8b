/* How much floating-point arithmetic one x86-64 instruction does. */
#ifndef PBDPAPI_FLOP_DECODER_H
#define PBDPAPI_FLOP_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  int operations; /* 0 for anything but floating-point arithmetic */
  bool single;    /* in single precision, not double or extended */
  bool vector;
  bool fused;
} flop_work;

/* Loads Capstone the first time. Returns NULL, or a clause that says why
 * instructions cannot be decoded. */
const char *flop_decoder_open(void);

/* False if the bytes are no known instruction. Needs an open decoder, and
 * allocates nothing (see callgrind_host.h). */
bool flop_decode(const uint8_t *code, size_t readable, flop_work *work);

#endif
