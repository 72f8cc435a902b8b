/* Loops that reach a processor's peak arithmetic and its memory bandwidth. */
#ifndef PBDPAPI_CEILINGS_KERNELS_H
#define PBDPAPI_CEILINGS_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A triad's length is a positive multiple of this many doubles. */
enum { TRIAD_STEP = 512 };

typedef struct {
  const char *name;
  bool (*is_supported)(void); /* NULL if it always is */
  /* Works in registers for 1 round or more. Returns the operations done. */
  double (*arithmetic)(uint64_t rounds);
  /* a = b + s * c */
  void (*triad)(double *a, const double *b, const double *c, size_t n);
} ceiling_kernel;

/* The kernels that this processor can run, from 0 for the widest; then NULL. */
const ceiling_kernel *ceiling_kernel_at(int position);

#endif
