/* In assembly, so that no compiler or flag decides how high a ceiling is. Each
 * arithmetic loop has more independent sums than the pipelines can hold. */
#include "workloads/ceilings_kernels.h"

/* Zeros would draw less power, and so allow a faster clock, than real data. */
static const double operand = 1.000000001234567;

#define EACH(registers, line) ".irp r," registers "\n" line "\n.endr\n"

#if defined(__x86_64__)

#define EVEN "0,2,4,6,8,10,12"
#define ODD "1,3,5,7,9,11,13"
#define SUMS EVEN "," ODD
enum { N_SUMS = 14 };

#define ARITHMETIC(name, flops_per_instruction, load, body, leave)             \
  static double name(uint64_t rounds) {                                        \
    const double flops = (double)rounds * N_SUMS * (flops_per_instruction);    \
    __asm__ volatile(EACH(SUMS ",14", load) ".p2align 5\n1:\n" body            \
                                            "sub $1, %[left]\njnz 1b\n" leave  \
                     : [left] "+r"(rounds)                                     \
                     : [s] "m"(operand)                                        \
                     : "cc", VECTORS);                                         \
    return flops;                                                              \
  }

#define TRIAD(name, lanes, load, body, leave)                                  \
  static void name(double *a, const double *b, const double *c, size_t n) {    \
    size_t i = 0;                                                              \
    __asm__ volatile(                                                          \
        EACH("1", load) ".p2align 5\n1:\n" body "add $" #lanes                 \
                        ", %[i]\ncmp %[n], %[i]\njb 1b\n" leave                \
        : [i] "+&r"(i)                                                         \
        : [a] "r"(a), [b] "r"(b), [c] "r"(c), [n] "r"(n), [s] "m"(operand)     \
        : "cc", "memory", VECTORS);                                            \
  }

#define VECTORS                                                                \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",      \
      "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

/* `v` is "%%ymm" or "%%zmm". */
#define BROADCAST(v) "vbroadcastsd %[s], " v "\\r"
#define FUSED(v) EACH(SUMS, "vfmadd231pd " v "14, " v "14, " v "\\r")
#define WIDE_TRIAD(v)                                                          \
  "vmulpd (%[c],%[i],8), " v "1, " v "0\n"                                     \
  "vaddpd (%[b],%[i],8), " v "0, " v "0\n"                                     \
  "vmovupd " v "0, (%[a],%[i],8)\n"
#define SSE2_BROADCAST "movsd %[s], %%xmm\\r\nunpcklpd %%xmm\\r, %%xmm\\r"

ARITHMETIC(avx512_arithmetic, 16, BROADCAST("%%zmm"), FUSED("%%zmm"),
           "vzeroupper")
ARITHMETIC(fma_arithmetic, 8, BROADCAST("%%ymm"), FUSED("%%ymm"), "vzeroupper")
ARITHMETIC(avx_arithmetic, 4, BROADCAST("%%ymm"),
           EACH(EVEN, "vmulpd %%ymm14, %%ymm\\r, %%ymm\\r")
               EACH(ODD, "vaddpd %%ymm14, %%ymm\\r, %%ymm\\r"),
           "vzeroupper")
ARITHMETIC(sse2_arithmetic, 2, SSE2_BROADCAST,
           EACH(EVEN, "mulpd %%xmm14, %%xmm\\r")
               EACH(ODD, "addpd %%xmm14, %%xmm\\r"),
           "")

/* NOLINTBEGIN(readability-non-const-parameter): the assembly writes to `a`. */
TRIAD(avx512_triad, 8, BROADCAST("%%zmm"), WIDE_TRIAD("%%zmm"), "vzeroupper")
TRIAD(avx_triad, 4, BROADCAST("%%ymm"), WIDE_TRIAD("%%ymm"), "vzeroupper")
TRIAD(sse2_triad, 2, SSE2_BROADCAST,
      "movupd (%[c],%[i],8), %%xmm0\nmovupd (%[b],%[i],8), %%xmm2\n"
      "mulpd %%xmm1, %%xmm0\naddpd %%xmm2, %%xmm0\n"
      "movupd %%xmm0, (%[a],%[i],8)\n",
      "")
/* NOLINTEND(readability-non-const-parameter) */

static bool has_avx512(void) {
  return __builtin_cpu_supports("avx512f");
}

static bool has_avx(void) {
  return __builtin_cpu_supports("avx");
}

static bool has_fma(void) {
  return has_avx() && __builtin_cpu_supports("fma");
}

#elif defined(__aarch64__)

#define SUMS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23"
enum { N_SUMS = 24 };

#define VECTORS                                                                \
  "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11",    \
      "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21",    \
      "v22", "v23", "v24"
#define ROUNDS(body) ".p2align 4\n1:\n" body "subs %[left], %[left], 1\nb.ne 1b"

static double neon_arithmetic(uint64_t rounds) {
  const double flops = (double)rounds * N_SUMS * 4;
  __asm__ volatile(EACH(SUMS ",24", "ld1r {v\\r\\().2d}, %[s]")
                       ROUNDS(EACH(SUMS, "fmla v\\r\\().2d, v24.2d, v24.2d"))
                   : [left] "+r"(rounds)
                   : [s] "Q"(operand)
                   : "cc", VECTORS);
  return flops;
}

static void neon_triad(double *a, const double *b, const double *c, size_t n) {
  size_t rounds = n / 4;
  __asm__ volatile("ld1r {v4.2d}, %[s]\n" ROUNDS(
                       "ldp q0, q1, [%[b]], 32\nldp q2, q3, [%[c]], 32\n"
                       "fmla v0.2d, v2.2d, v4.2d\nfmla v1.2d, v3.2d, v4.2d\n"
                       "stp q0, q1, [%[a]], 32\n")
                   : [left] "+r"(rounds), [a] "+r"(a), [b] "+r"(b), [c] "+r"(c)
                   : [s] "Q"(operand)
                   : "cc", "memory", VECTORS);
}

#ifdef __linux__
#include <sys/auxv.h>
#endif
#ifdef HWCAP_SVE

static bool has_sve(void) {
  return (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
}

#define SVE_START ".arch_extension sve\nptrue p0.d\n"

static double sve_arithmetic(uint64_t rounds) {
  const double instructions = (double)rounds * N_SUMS;
  uint64_t lanes = 0;
  __asm__ volatile(SVE_START "cntd %[lanes]\n" EACH(
                       SUMS ",24", "ld1rd z\\r\\().d, p0/z, %[s]")
                       ROUNDS(EACH(SUMS, "fmla z\\r\\().d, p0/m, z24.d, z24.d"))
                   : [left] "+r"(rounds), [lanes] "=&r"(lanes)
                   : [s] "Q"(operand)
                   : "cc", "p0", VECTORS);
  return instructions * 2 * (double)lanes;
}

static void sve_triad(double *a, const double *b, const double *c, size_t n) {
  size_t i = 0;
  __asm__ volatile(
      SVE_START "ld1rd z2.d, p0/z, %[s]\n1:\n"
                "ld1d z0.d, p0/z, [%[b], %[i], lsl 3]\n"
                "ld1d z1.d, p0/z, [%[c], %[i], lsl 3]\n"
                "fmla z0.d, p0/m, z1.d, z2.d\n"
                "st1d z0.d, p0, [%[a], %[i], lsl 3]\n"
                "incd %[i]\nwhilelo p0.d, %[i], %[n]\nb.mi 1b"
      : [i] "+&r"(i)
      : [a] "r"(a), [b] "r"(b), [c] "r"(c), [n] "r"(n), [s] "Q"(operand)
      : "cc", "memory", "p0", VECTORS);
}

#endif
#endif

static double portable_arithmetic(uint64_t rounds) {
  enum { N = 24 };
  const volatile double unknown = operand;
  const double factor = unknown;
  double sums[N];
  for (int i = 0; i < N; i++)
    sums[i] = i;
  for (uint64_t round = 0; round < rounds; round++)
#pragma GCC unroll 24
    for (int i = 0; i < N; i++)
      sums[i] = sums[i] * factor + factor;
  volatile double kept[N];
  for (int i = 0; i < N; i++)
    kept[i] = sums[i];
  (void)kept;
  return (double)rounds * N * 2;
}

static void portable_triad(double *restrict a, const double *restrict b,
                           const double *restrict c, size_t n) {
  for (size_t i = 0; i < n / TRIAD_STEP * TRIAD_STEP; i++)
    a[i] = b[i] + operand * c[i];
}

static const ceiling_kernel kernels[] = {
#if defined(__x86_64__)
    {"AVX-512", has_avx512, avx512_arithmetic, avx512_triad},
    {"AVX with FMA", has_fma, fma_arithmetic, avx_triad},
    {"AVX", has_avx, avx_arithmetic, avx_triad},
    {"SSE2", NULL, sse2_arithmetic, sse2_triad},
#elif defined(__aarch64__)
#ifdef HWCAP_SVE
    {"SVE", has_sve, sve_arithmetic, sve_triad},
#endif
    {"NEON", NULL, neon_arithmetic, neon_triad},
#endif
    {"portable C", NULL, portable_arithmetic, portable_triad}};

const ceiling_kernel *ceiling_kernel_at(int position) {
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
    if ((!kernels[i].is_supported || kernels[i].is_supported()) &&
        position-- == 0)
      return &kernels[i];
  return NULL;
}
