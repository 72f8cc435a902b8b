#include "simulate/callgrind_tally.h"

#include "platform/code_map.h"
#include "simulate/flop_decoder.h"
#include "simulate/opcode.h"

#include <string.h>

typedef struct {
  decoding depth;
  tallies *totals;
} tally_job;

static int64_t *totals_of(const tally_job *job, int thread) {
  return thread == 1 ? job->totals->main_thread : job->totals->other_threads;
}

/* Code outside any object file has its address in memory. */
static int64_t find_object(void *context, const char *path) {
  const tally_job *const job = context;
  if (job->depth == DECODE_NOTHING || strcmp(path, "???") == 0)
    return 0;
  return code_map_bias(path);
}

static void add_arithmetic(int64_t *totals, const uint8_t *code,
                           size_t readable, int64_t times) {
  flop_work work;
  if (!flop_decode(code, readable, &work)) {
    totals[TALLY_UNDECODED] += times;
    return;
  }
  if (work.operations == 0)
    return;
  const int64_t operations = work.operations * times;
  totals[work.single ? TALLY_SINGLE_OPERATIONS : TALLY_DOUBLE_OPERATIONS] +=
      operations;
  totals[TALLY_FLOAT_INSTRUCTIONS] += times;
  if (work.fused)
    totals[TALLY_FUSED_INSTRUCTIONS] += times;
  if (work.vector) {
    totals[TALLY_VECTOR_OPERATIONS] += operations;
    totals[work.single ? TALLY_SINGLE_VECTORS : TALLY_DOUBLE_VECTORS] += times;
  }
}

static void add_instruction(void *context, const instruction_record *record) {
  const tally_job *const job = context;
  int64_t *const totals = totals_of(job, record->thread);
  if (record->kind == RECORD_TAKEN)
    totals[TALLY_TAKEN] += record->times;
  if (record->kind == RECORD_TAKEN || job->depth == DECODE_NOTHING)
    return;

  size_t readable = 0;
  const uint8_t *const code =
      record->object == NOT_LOADED
          ? NULL
          : code_map_find(record->address + (uint64_t)record->object,
                          &readable);
  if (!code) {
    totals[TALLY_UNREADABLE] += record->times;
    return;
  }
  const opcode_kind kind = classify_opcode(code, readable);
  if (record->kind == RECORD_CALLED) {
    /* Callgrind files a jump into another function as a call. */
    if (kind == OPCODE_CONDITIONAL)
      totals[TALLY_TAKEN] += record->times;
  } else if (kind == OPCODE_UNCONDITIONAL) {
    totals[TALLY_UNCONDITIONALS] += record->times;
  } else if (kind == OPCODE_MAYBE_FLOAT && job->depth == DECODE_FLOPS) {
    add_arithmetic(totals, code, readable, record->times);
  }
}

static void add_part(void *context, int thread, const int64_t costs[N_COSTS]) {
  int64_t *const totals = totals_of(context, thread);
  for (int i = 0; i < N_COSTS; i++)
    totals[i] += costs[i];
}

status tally_dump(const char *path, decoding depth, tallies *totals,
                  failure *why) {
  if (depth != DECODE_NOTHING)
    code_map_refresh();
  tally_job job = {depth, totals};
  const dump_visitor visitor = {&job, find_object, add_instruction, add_part};
  return parse_dump(path, &visitor, why);
}
