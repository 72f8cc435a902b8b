#include "simulate/opcode.h"

#include <stdbool.h>
#include <string.h>

#ifdef __aarch64__

opcode_kind classify_opcode(const uint8_t *code, size_t readable) {
  uint32_t word = 0;
  if (readable < sizeof word)
    return OPCODE_OTHER;
  memcpy(&word, code, sizeof word);
  if ((word & 0xff000000U) == 0x54000000U || /* b.cond */
      (word & 0x7c000000U) == 0x34000000U)   /* cbz, cbnz, tbz, tbnz */
    return OPCODE_CONDITIONAL;
  if ((word & 0x7c000000U) == 0x14000000U || /* b, bl */
      (word & 0xfe000000U) == 0xd6000000U)   /* br, blr, ret */
    return OPCODE_UNCONDITIONAL;
  return OPCODE_OTHER;
}

#else

static bool within(uint8_t byte, uint8_t low, uint8_t high) {
  return byte >= low && byte <= high;
}

static bool is_prefix(uint8_t byte) {
  return within(byte, 0x40, 0x4f) || within(byte, 0x64, 0x67) || byte == 0x26 ||
         byte == 0x2e || byte == 0x36 || byte == 0x3e || byte == 0xf0 ||
         byte == 0xf2 || byte == 0xf3;
}

/* The opcodes that follow the escape byte 0f. */
static opcode_kind classify_escaped(uint8_t byte) {
  if (within(byte, 0x80, 0x8f))
    return OPCODE_CONDITIONAL;
  return within(byte, 0x51, 0x5f) || byte == 0x7c || byte == 0x7d ||
                 byte == 0xd0 || byte == 0x3a
             ? OPCODE_MAYBE_FLOAT
             : OPCODE_OTHER;
}

opcode_kind classify_opcode(const uint8_t *code, size_t readable) {
  size_t at = 0;
  while (at < readable && is_prefix(code[at]))
    at++;
  if (at == readable)
    return OPCODE_OTHER;
  const uint8_t first = code[at];
  const uint8_t second = at + 1 < readable ? code[at + 1] : 0;

  if (first == 0x0f)
    return classify_escaped(second);
  if (within(first, 0x70, 0x7f) || within(first, 0xe0, 0xe3))
    return OPCODE_CONDITIONAL;
  if (first == 0xc2 || first == 0xc3 || first == 0xe8 || first == 0xe9 ||
      first == 0xeb || (first == 0xff && within((second >> 3) & 7, 2, 5)))
    return OPCODE_UNCONDITIONAL;
  /* x87, then the VEX and EVEX encodings */
  if (within(first, 0xd8, 0xdf) || first == 0xc4 || first == 0xc5 ||
      first == 0x62)
    return OPCODE_MAYBE_FLOAT;
  return OPCODE_OTHER;
}

#endif
