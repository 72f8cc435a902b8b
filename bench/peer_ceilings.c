/* Prints the best rate of many trials, on OMP_NUM_THREADS threads.
 *
 *   peer_ceilings triad            elements per second of STREAM's triad
 *   peer_ceilings dgemm LIBRARY N  operations per second, when each thread
 *                                  multiplies N x N matrices of its own
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* From omp.h, which clang-tidy does not have. */
int omp_get_max_threads(void);
int omp_get_thread_num(void);
double omp_get_wtime(void);

typedef void dgemm(const char *, const char *, const int *, const int *,
                   const int *, const double *, const double *, const int *,
                   const double *, const int *, const double *, double *,
                   const int *);

static dgemm *multiply;
static int order, repeats;
static size_t length;
static double *a, *b, *c;

static double *filled(void) {
  double *const x = aligned_alloc(64, length * sizeof *x);
  if (!x)
    exit(1);
#pragma omp parallel for
  for (size_t i = 0; i < length; i++)
    x[i] = 1.0 / (double)(1 + i % 997);
  return x;
}

static void triad(void) {
#pragma omp parallel for simd
  for (size_t i = 0; i < length; i++)
    a[i] = b[i] + 3.0 * c[i];
}

static void products(void) {
  const double one = 1;
#pragma omp parallel
  {
    const size_t own = (size_t)omp_get_thread_num() * order * order;
    for (int i = 0; i < repeats; i++)
      multiply("N", "N", &order, &order, &order, &one, a + own, &order, b + own,
               &order, &one, c + own, &order);
  }
}

static double least_seconds(void (*trial)(void)) {
  a = filled();
  b = filled();
  c = filled();
  double least = 1e9;
  for (const double end = omp_get_wtime() + 1; omp_get_wtime() < end;) {
    const double start = omp_get_wtime();
    trial();
    const double seconds = omp_get_wtime() - start;
    least = seconds < least ? seconds : least;
  }
  return least;
}

int main(int argc, char **argv) {
  if (argc < 4) {
    length = 40000000;
    printf("%g\n", (double)length / least_seconds(triad));
    return 0;
  }
  void *const library = dlopen(argv[2], RTLD_NOW);
  multiply = library ? dlsym(library, "dgemm_") : NULL;
  if (!multiply)
    return 1;
  order = (int)strtol(argv[3], NULL, 10);
  const double flops = 2.0 * order * order * order;
  repeats = 1 + (int)(3e7 / flops);
  length = (size_t)omp_get_max_threads() * order * order;
  printf("%g\n",
         flops * repeats * omp_get_max_threads() / least_seconds(products));
  return 0;
}
