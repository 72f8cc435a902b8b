/* Reads from an object's .eh_frame how to get from a frame to its caller's.
 *
 * The compiler's unwinder, libunwind and libdw do this too, but each may take a
 * lock, allocate, or follow a wrong rule into a fault. This reader does none of
 * that, whatever the tables hold, so a signal handler may use it. */
#ifndef PBDPAPI_FRAME_RULES_H
#define PBDPAPI_FRAME_RULES_H

#include "symbols/loaded.h"

#ifdef CAN_UNWIND

/* DWARF's numbers of the registers. */
#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7, RETURN_ADDRESS = 16 };
#else
enum { FRAME_POINTER = 29, RETURN_ADDRESS = 30, STACK_POINTER = 31 };
#endif

typedef enum {
  UNCHANGED,
  AT_FRAME_ADDRESS, /* in memory, at an offset from the frame's address */
  AT_FRAME_POINTER,
  UNDEFINED, /* for the return address: this is the outermost frame */
  NOT_UNDERSTOOD
} whereabouts;

/* A frame's address is the stack pointer of its caller. */
typedef struct {
  uint32_t function; /* where it starts in the file; 0 if no rule was found */
  int32_t offset;    /* of the frame's address from the register `base` */
  int32_t return_offset, pointer_offset;
  uint8_t return_address, frame_pointer; /* their whereabouts */
  uint8_t base;
  bool base_points; /* the frame's address is stored at that sum */
  bool understood;
} frame_rule;

frame_rule find_frame_rule(const mapping *in, uint64_t address);

#endif

#endif
