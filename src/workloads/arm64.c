/* The assembly workloads for arm64. workload.h says what each must do. */
#include "workloads/workload.h"

#ifdef __aarch64__

/* Repeats `body` for every round, at the cost of two more instructions. */
#define LOOP(body) "1:\n" body "subs %[rounds], %[rounds], #1\nb.ne 1b\n"

/* Zeros keep every floating-point result normal. */
#define FLOAT_LOOP(body)                                                       \
  __asm__ volatile("movi v0.2d, #0\nmovi v1.2d, #0\nmovi v2.2d, #0\n"          \
                   "movi v3.2d, #0\nmovi v4.2d, #0\n" LOOP(body)               \
                   : [rounds] "+r"(rounds)                                     \
                   :                                                           \
                   : "cc", "v0", "v1", "v2", "v3", "v4")

static bool instructions(const workload_input *input) {
  uint64_t rounds = input->rounds;
  __asm__ volatile(LOOP("") : [rounds] "+r"(rounds) : : "cc");
  return true;
}

static bool branches(const workload_input *input) {
  uint64_t rounds = input->rounds;
  __asm__ volatile(LOOP(".rept 3\n"
                        "cmp %[rounds], #0\n"
                        "b.eq 3f\n"
                        ".endr\n"
                        "b 2f\n"
                        "nop\n"
                        "2:\n") "3:\n"
                   : [rounds] "+r"(rounds)
                   :
                   : "cc");
  return true;
}

static bool random_branches(const workload_input *input) {
  uint64_t rounds = input->rounds;
  uint64_t state = WORKLOAD_RANDOM_SEED;
  __asm__ volatile(LOOP("eor %[state], %[state], %[state], lsl #13\n"
                        "eor %[state], %[state], %[state], lsr #7\n"
                        "eor %[state], %[state], %[state], lsl #17\n"
                        "tbnz %[state], #63, 2f\n"
                        "nop\n"
                        "2:\n")
                   : [rounds] "+r"(rounds), [state] "+r"(state)
                   :
                   : "cc");
  return true;
}

static bool memory(const workload_input *input) {
  uint64_t rounds = input->rounds;
  _Alignas(64) uint64_t cells[8] = {0};
  __asm__ volatile(LOOP("ldr x9, [%[cells]]\n"
                        "ldr x10, [%[cells], #16]\n"
                        "ldr x11, [%[cells], #8]\n"
                        "ldr x12, [%[cells], #24]\n"
                        "add x9, x9, x10\n"
                        "add x11, x11, x12\n"
                        "str x9, [%[cells], #32]\n"
                        "str x11, [%[cells], #48]\n")
                   : [rounds] "+&r"(rounds)
                   : [cells] "r"(cells)
                   : "cc", "memory", "x9", "x10", "x11", "x12");
  return true;
}

static bool dependent_adds(const workload_input *input) {
  uint64_t rounds = input->rounds;
  uint64_t sum = 0;
  __asm__ volatile(LOOP(".rept 100\nadd %[sum], %[sum], %[rounds]\n.endr\n")
                   : [rounds] "+r"(rounds), [sum] "+r"(sum)
                   :
                   : "cc");
  return true;
}

static bool scalar(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP("fadd d0, d0, d4\nfmul d1, d1, d4\n"
             "fadd d2, d2, d4\nfmul d3, d3, d4\n");
  return true;
}

static bool vector(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP("fadd v0.2d, v0.2d, v4.2d\nfmul v1.2d, v1.2d, v4.2d\n"
             "fadd v2.2d, v2.2d, v4.2d\nfmul v3.2d, v3.2d, v4.2d\n");
  return true;
}

static bool vector_single(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP("fadd v0.4s, v0.4s, v4.4s\nfmul v1.4s, v1.4s, v4.4s\n"
             "fadd v2.4s, v2.4s, v4.4s\nfmul v3.4s, v3.4s, v4.4s\n");
  return true;
}

static bool fused(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP("fmla v0.2d, v4.2d, v4.2d\nfmla v1.2d, v4.2d, v4.2d\n"
             "fmla v2.2d, v4.2d, v4.2d\nfmla v3.2d, v4.2d, v4.2d\n");
  return true;
}

const workload assembly_workloads[] = {
    {"instructions", instructions, NULL},
    {"branches", branches, NULL},
    {"random_branches", random_branches, NULL},
    {"memory", memory, NULL},
    {"dependent_adds", dependent_adds, NULL},
    {"scalar", scalar, NULL},
    {"vector", vector, NULL},
    {"vector_single", vector_single, NULL},
    {"fma", fused, NULL},
    {NULL, NULL, NULL}};

#endif
