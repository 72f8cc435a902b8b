#include "simulate/callgrind_tally.h"

#include "platform/code_map.h"
#include "simulate/flop_decoder.h"
#include "simulate/opcode.h"

#include <string.h>

typedef struct {
  decoding depth;
  const instruction_listener *listener;
  tallies *totals;
} tally_job;

static int64_t *totals_of(const tally_job *job, int thread) {
  return thread == 1 ? job->totals->main_thread : job->totals->other_threads;
}

static bool needs_code(const tally_job *job) {
  return job->depth != DECODE_NOTHING || job->listener != NULL;
}

/* Code outside any object file has its address in memory. */
static int64_t find_object(void *context, const char *path) {
  const tally_job *const job = context;
  if (!needs_code(job) || strcmp(path, "???") == 0)
    return 0;
  const int64_t bias = code_map_bias(path);
  return bias == NOT_LOADED && job->listener ? job->listener->unloaded(path)
                                             : bias;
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

static void add_decoded(const tally_job *job, const instruction_record *record,
                        int64_t *totals) {
  if (record->kind == RECORD_TAKEN)
    totals[TALLY_TAKEN] += record->times;
  if (record->kind == RECORD_TAKEN || job->depth == DECODE_NOTHING)
    return;

  size_t readable = 0;
  const uint8_t *const code =
      record->object < 0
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

/* The costs themselves are added with their part's totals. */
static void add_instruction(void *context, const instruction_record *record) {
  const tally_job *const job = context;
  int64_t *const totals = totals_of(job, record->thread);
  if (job->listener == NULL) {
    add_decoded(job, record, totals);
    return;
  }
  int64_t own[N_TALLIES] = {0};
  if (record->costs != NULL)
    memcpy(own, record->costs, N_COSTS * sizeof *own);
  add_decoded(job, record, own);
  if (job->listener->hear(record, own)) {
    for (int i = N_COSTS; i < N_TALLIES; i++)
      totals[i] += own[i];
  } else {
    for (int i = 0; i < N_COSTS; i++)
      totals[i] -= own[i];
  }
}

static void add_part(void *context, int thread, const int64_t costs[N_COSTS]) {
  int64_t *const totals = totals_of(context, thread);
  for (int i = 0; i < N_COSTS; i++)
    totals[i] += costs[i];
}

status tally_dump(const char *path, decoding depth,
                  const instruction_listener *listener, tallies *totals,
                  failure *why) {
  tally_job job = {depth, listener, totals};
  if (needs_code(&job))
    code_map_refresh();
  const dump_visitor visitor = {&job, find_object, add_instruction, add_part};
  return parse_dump(path, &visitor, why);
}
