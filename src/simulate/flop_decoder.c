#include "simulate/flop_decoder.h"

#if defined(HAVE_CAPSTONE) && defined(__x86_64__)

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_INSTRUCTION = 15 };

/* Loaded on first use: linking it would slow every library(pbdPAPI). */
static struct {
  void *library;
  __typeof__(cs_open) *open;
  __typeof__(cs_close) *close;
  __typeof__(cs_malloc) *allocate;
  __typeof__(cs_free) *release;
  __typeof__(cs_disasm_iter) *next;
  csh handle;
  cs_insn *decoded;
} capstone;

/* ISO C has no cast from dlsym's result to a function pointer. */
static bool find_function(const char *name, void *function_pointer) {
  void *const address = dlsym(capstone.library, name);
  memcpy(function_pointer, &address, sizeof address);
  return address != NULL;
}

static void unload_capstone(void) {
  if (capstone.decoded)
    capstone.release(capstone.decoded, 1);
  if (capstone.handle)
    capstone.close(&capstone.handle);
  if (capstone.library)
    dlclose(capstone.library);
  memset(&capstone, 0, sizeof capstone);
}

const char *flop_decoder_open(void) {
  if (capstone.decoded)
    return NULL;
  char name[32];
  (void)snprintf(name, sizeof name, "libcapstone.so.%d", CS_API_MAJOR);
  capstone.library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (capstone.library && find_function("cs_open", &capstone.open) &&
      find_function("cs_close", &capstone.close) &&
      find_function("cs_malloc", &capstone.allocate) &&
      find_function("cs_free", &capstone.release) &&
      find_function("cs_disasm_iter", &capstone.next) &&
      capstone.open(CS_ARCH_X86, CS_MODE_64, &capstone.handle) == CS_ERR_OK)
    capstone.decoded = capstone.allocate(capstone.handle);

  /* Capstone builds its tables while it decodes its first instruction. */
  static const uint8_t addsd[] = {0xf2, 0x0f, 0x58, 0xc1};
  flop_work work;
  if (capstone.decoded && flop_decode(addsd, sizeof addsd, &work))
    return NULL;
  unload_capstone();
  return "the Capstone library that pbdPAPI was built with cannot be loaded; "
         "install Capstone, then pbdPAPI, again";
}

static bool is_one_of(const char *word, size_t length,
                      const char *const *list) {
  for (; *list; list++)
    if (strlen(*list) == length && strncmp(*list, word, length) == 0)
      return true;
  return false;
}

static bool is_x87_arithmetic(const char *mnemonic) {
  static const char *const names[] = {
      "fadd",   "faddp",   "fiadd",  "fsub",    "fsubp", "fisub",  "fsubr",
      "fsubrp", "fisubr",  "fmul",   "fmulp",   "fimul", "fdiv",   "fdivp",
      "fidiv",  "fdivr",   "fdivrp", "fidivr",  "fsqrt", "fprem",  "fprem1",
      "fscale", "fsin",    "fcos",   "fsincos", "fptan", "fpatan", "f2xm1",
      "fyl2x",  "fyl2xp1", NULL};
  return is_one_of(mnemonic, strlen(mnemonic), names);
}

static int vector_bytes(const char *operands) {
  if (strstr(operands, "zmm"))
    return 64;
  return strstr(operands, "ymm") ? 32 : 16;
}

/* SSE and AVX arithmetic is spelt [v]STEM{s,p}{s,d}: scalar or packed, then
 * single or double. Fused forms have their operand order after the stem. */
static flop_work sse_work(const char *mnemonic, const char *operands) {
  static const char *const plain[] = {"add",  "sub",    "mul",   "div", "sqrt",
                                      "min",  "max",    "rsqrt", "rcp", "hadd",
                                      "hsub", "addsub", NULL};
  static const char *const fused[] = {
      "fmadd", "fmsub", "fnmadd", "fnmsub", "fmaddsub", "fmsubadd", NULL};
  const char *const stem = mnemonic + (mnemonic[0] == 'v');
  size_t length = strlen(stem);
  if (length < 4)
    return (flop_work){0};
  const char shape = stem[length - 2];
  const char precision = stem[length - 1];
  if ((shape != 's' && shape != 'p') || (precision != 's' && precision != 'd'))
    return (flop_work){0};
  length -= 2;
  while (length > 0 && stem[length - 1] >= '1' && stem[length - 1] <= '3')
    length--;

  flop_work work = {.single = precision == 's',
                    .vector = shape == 'p',
                    .fused = is_one_of(stem, length, fused)};
  const int lanes =
      work.vector ? vector_bytes(operands) / (work.single ? 4 : 8) : 1;
  const bool dot_product = length == 2 && strncmp(stem, "dp", 2) == 0;
  if (work.fused || dot_product)
    work.operations = 2 * lanes;
  else if (is_one_of(stem, length, plain))
    work.operations = lanes;
  else
    return (flop_work){0};
  return work;
}

bool flop_decode(const uint8_t *code, size_t readable, flop_work *work) {
  size_t size = readable < LONGEST_INSTRUCTION ? readable : LONGEST_INSTRUCTION;
  uint64_t address = 0;
  if (!capstone.next(capstone.handle, &code, &size, &address, capstone.decoded))
    return false;
  const char *const mnemonic = capstone.decoded->mnemonic;
  *work = is_x87_arithmetic(mnemonic)
              ? (flop_work){.operations = 1}
              : sse_work(mnemonic, capstone.decoded->op_str);
  return true;
}

#else

const char *flop_decoder_open(void) {
#ifdef __x86_64__
  return "pbdPAPI was built without Capstone, which decodes floating-point "
         "instructions; install it (Debian: libcapstone-dev, Fedora: "
         "capstone-devel), then install pbdPAPI again";
#else
  return "floating-point operations are simulated on x86-64 only";
#endif
}

bool flop_decode(const uint8_t *code, size_t readable, flop_work *work) {
  (void)code;
  (void)readable;
  *work = (flop_work){0};
  return false;
}

#endif
