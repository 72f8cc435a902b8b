/* The assembly workloads for x86-64. workload.h says what each must do. */
#include "workloads/workload.h"

#ifdef __x86_64__

/* Repeats `body` for every round, at the cost of two more instructions. */
#define LOOP(body) ".p2align 4\n1:\n" body "sub $1, %[rounds]\njnz 1b\n"

/* Zeros keep every floating-point result normal. */
#define FLOAT_LOOP(body)                                                       \
  __asm__ volatile("pxor %%xmm0, %%xmm0\npxor %%xmm1, %%xmm1\n"                \
                   "pxor %%xmm2, %%xmm2\npxor %%xmm3, %%xmm3\n"                \
                   "pxor %%xmm4, %%xmm4\n" LOOP(body)                          \
                   : [rounds] "+r"(rounds)                                     \
                   :                                                           \
                   : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4")

#define ADDS_AND_MULTIPLIES(suffix)                                            \
  "add" suffix " %%xmm4, %%xmm0\nmul" suffix " %%xmm4, %%xmm1\n"               \
  "add" suffix " %%xmm4, %%xmm2\nmul" suffix " %%xmm4, %%xmm3\n"

static bool instructions(const workload_input *input) {
  uint64_t rounds = input->rounds;
  __asm__ volatile(LOOP("") : [rounds] "+r"(rounds) : : "cc");
  return true;
}

static bool branches(const workload_input *input) {
  uint64_t rounds = input->rounds;
  __asm__ volatile(LOOP(".rept 3\n"
                        "test %[rounds], %[rounds]\n"
                        "jz 3f\n"
                        ".endr\n"
                        "jmp 2f\n"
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
  __asm__ volatile(LOOP("mov %[state], %%rax\nshl $13, %%rax\n"
                        "xor %%rax, %[state]\n"
                        "mov %[state], %%rax\nshr $7, %%rax\n"
                        "xor %%rax, %[state]\n"
                        "mov %[state], %%rax\nshl $17, %%rax\n"
                        "xor %%rax, %[state]\n"
                        "js 2f\n"
                        "nop\n"
                        "2:\n")
                   : [rounds] "+r"(rounds), [state] "+r"(state)
                   :
                   : "cc", "rax");
  return true;
}

static bool memory(const workload_input *input) {
  uint64_t rounds = input->rounds;
  uint64_t sum = 0;
  _Alignas(64) uint64_t cells[8] = {0};
  __asm__ volatile(LOOP("add (%[cells]), %[sum]\n"
                        "add 8(%[cells]), %[sum]\n"
                        "add 16(%[cells]), %[sum]\n"
                        "add 24(%[cells]), %[sum]\n"
                        "mov %[sum], 32(%[cells])\n"
                        "mov %[sum], 48(%[cells])\n")
                   : [rounds] "+&r"(rounds), [sum] "+&r"(sum)
                   : [cells] "r"(cells)
                   : "cc", "memory");
  return true;
}

/* Adds a register: some cores fold additions of constants away. */
static bool dependent_adds(const workload_input *input) {
  uint64_t rounds = input->rounds;
  uint64_t sum = 0;
  __asm__ volatile(LOOP(".rept 100\nadd %[rounds], %[sum]\n.endr\n")
                   : [rounds] "+r"(rounds), [sum] "+r"(sum)
                   :
                   : "cc");
  return true;
}

static bool scalar(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP(ADDS_AND_MULTIPLIES("sd"));
  return true;
}

static bool vector(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP(ADDS_AND_MULTIPLIES("pd"));
  return true;
}

static bool vector_single(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP(ADDS_AND_MULTIPLIES("ps"));
  return true;
}

static bool fused(const workload_input *input) {
  uint64_t rounds = input->rounds;
  FLOAT_LOOP("vfmadd231pd %%xmm4, %%xmm4, %%xmm0\n"
             "vfmadd231pd %%xmm4, %%xmm4, %%xmm1\n"
             "vfmadd231pd %%xmm4, %%xmm4, %%xmm2\n"
             "vfmadd231pd %%xmm4, %%xmm4, %%xmm3\n");
  return true;
}

static bool has_fma(void) {
  return __builtin_cpu_supports("fma");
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
    {"fma", fused, has_fma},
    {NULL, NULL, NULL}};

#endif
