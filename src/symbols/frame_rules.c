#include "symbols/frame_rules.h"

#ifdef CAN_UNWIND

#include "platform/safe_read.h"

/* The encodings of pointers, and the operations, of the DWARF standard. */
enum { PE_ULEB = 1, PE_SLEB = 9, PE_SIGNED = 8, PE_PCREL = 0x10 };
enum { PE_UDATA4 = 3, PE_DATAREL_SDATA4 = 0x3b };
enum { OP_DEREF = 0x06, OP_BREG0 = 0x70, N_BREGS = 32 };
enum {
  CFA_NOP = 0x00,
  CFA_ADVANCE_LOC1 = 0x02,
  CFA_ADVANCE_LOC2,
  CFA_ADVANCE_LOC4,
  CFA_OFFSET_EXTENDED,
  CFA_RESTORE_EXTENDED,
  CFA_UNDEFINED,
  CFA_SAME_VALUE,
  CFA_REGISTER,
  CFA_REMEMBER_STATE,
  CFA_RESTORE_STATE,
  CFA_DEF_CFA,
  CFA_DEF_CFA_REGISTER,
  CFA_DEF_CFA_OFFSET,
  CFA_DEF_CFA_EXPRESSION,
  CFA_EXPRESSION,
  CFA_OFFSET_EXTENDED_SF,
  CFA_DEF_CFA_SF,
  CFA_DEF_CFA_OFFSET_SF,
  CFA_VAL_EXPRESSION = 0x16,
  CFA_NEGATE_RA_STATE = 0x2d,
  CFA_GNU_ARGS_SIZE,
  CFA_ADVANCE_LOC = 0x40,
  CFA_OFFSET = 0x80,
  CFA_RESTORE = 0xc0
};
enum { MOST_REMEMBERED = 8, LONGEST_ENTRY = 1 << 20 };

typedef struct {
  peephole memory;
  uint64_t at;
  uint64_t code_unit;
  uint64_t data_unit; /* signed, but arithmetic on wrong tables may wrap */
  uint64_t location, wanted;
  frame_rule rule, initial;
  frame_rule remembered[MOST_REMEMBERED];
  int n_remembered;
} reader;

static uint64_t take(reader *self, int size) {
  self->at += (uint64_t)size;
  return peep(&self->memory, self->at - (uint64_t)size, size);
}

static uint64_t extend_sign(uint64_t value, int bits) {
  const uint64_t sign = UINT64_C(1) << (bits < 64 ? bits - 1 : 63);
  return (value ^ sign) - sign;
}

static uint64_t take_leb(reader *self, bool is_signed) {
  uint64_t value = 0;
  int bits = 0;
  for (uint64_t byte = 0x80; (byte & 0x80) && bits < 64; bits += 7) {
    byte = take(self, 1);
    value |= (byte & 0x7f) << bits;
  }
  return is_signed ? extend_sign(value, bits) : value;
}

static uint64_t take_pointer(reader *self, unsigned encoding) {
  const uint64_t base = (encoding & 0x70) == PE_PCREL ? self->at : 0;
  const unsigned form = encoding & 0x0f;
  if (form == PE_ULEB || form == PE_SLEB)
    return base + take_leb(self, form == PE_SLEB);
  const int size = (form & 7) == 2 ? 2 : (form & 7) == 3 ? 4 : 8;
  const uint64_t value = take(self, size);
  return base + (form & PE_SIGNED ? extend_sign(value, 8 * size) : value);
}

static void set_register(frame_rule *rule, uint64_t number, whereabouts where,
                         uint64_t offset) {
  if (number == RETURN_ADDRESS) {
    rule->return_address = (uint8_t)where;
    rule->return_offset = (int32_t)offset;
  } else if (number == FRAME_POINTER) {
    rule->frame_pointer = (uint8_t)where;
    rule->pointer_offset = (int32_t)offset;
  }
}

static void take_offset(reader *self, uint64_t number, bool is_signed) {
  set_register(&self->rule, number, AT_FRAME_ADDRESS,
               take_leb(self, is_signed) * self->data_unit);
}

static void restore_register(reader *self, uint64_t number) {
  const frame_rule *const from = &self->initial;
  if (number == RETURN_ADDRESS)
    set_register(&self->rule, number, from->return_address,
                 (uint64_t)from->return_offset);
  else
    set_register(&self->rule, number, from->frame_pointer,
                 (uint64_t)from->pointer_offset);
}

static void set_base(frame_rule *rule, uint64_t number) {
  rule->base = (uint8_t)number;
  rule->base_points = false;
  rule->understood = number < N_BREGS;
}

/* Compilers write two expressions for a frame's address: one where a function
 * realigns the stack, and one for the stubs that call other libraries. */
static void take_frame_expression(reader *self) {
  enum { STUB_LENGTH = 11, STUB_SIZE = 16, OP_LIT0 = 0x30 };
  const uint64_t length = take_leb(self, false);
  const uint64_t end = self->at + length;
  set_base(&self->rule, take(self, 1) - OP_BREG0);
  uint64_t offset = take_leb(self, true);
  const uint64_t next = take(self, 1);
  if (next == OP_DEREF && self->at == end) {
    self->rule.base_points = true;
  } else if (length == STUB_LENGTH && next == OP_BREG0 + RETURN_ADDRESS) {
    const uint64_t pushed_at = peep(&self->memory, end - 5, 1) - OP_LIT0;
    offset += self->wanted % STUB_SIZE >= pushed_at ? 8 : 0;
  } else {
    self->rule.understood = false;
  }
  self->rule.offset = (int32_t)offset;
  self->at = end;
}

static void take_register_expression(reader *self, bool is_address) {
  const uint64_t number = take_leb(self, false);
  const uint64_t length = take_leb(self, false);
  const uint64_t end = self->at + length;
  const bool from_pointer = take(self, 1) == OP_BREG0 + FRAME_POINTER;
  const uint64_t offset = take_leb(self, true);
  set_register(&self->rule, number,
               is_address && from_pointer && self->at == end ? AT_FRAME_POINTER
                                                             : NOT_UNDERSTOOD,
               offset);
  self->at = end;
}

/* False for an operation that is not known. */
static bool operate(reader *self) {
  frame_rule *const rule = &self->rule;
  const unsigned code = (unsigned)take(self, 1);
  const unsigned operand = code & 0x3f;
  switch (code >= CFA_ADVANCE_LOC ? code - operand : code) {
  case CFA_ADVANCE_LOC:
    self->location += operand * self->code_unit;
    return true;
  case CFA_ADVANCE_LOC1:
  case CFA_ADVANCE_LOC2:
  case CFA_ADVANCE_LOC4:
    self->location +=
        take(self, 1 << (code - CFA_ADVANCE_LOC1)) * self->code_unit;
    return true;
  case CFA_OFFSET:
    take_offset(self, operand, false);
    return true;
  case CFA_OFFSET_EXTENDED:
  case CFA_OFFSET_EXTENDED_SF:
    take_offset(self, take_leb(self, false), code == CFA_OFFSET_EXTENDED_SF);
    return true;
  case CFA_RESTORE:
    restore_register(self, operand);
    return true;
  case CFA_RESTORE_EXTENDED:
    restore_register(self, take_leb(self, false));
    return true;
  case CFA_UNDEFINED:
  case CFA_SAME_VALUE:
    set_register(rule, take_leb(self, false),
                 code == CFA_UNDEFINED ? UNDEFINED : UNCHANGED, 0);
    return true;
  case CFA_REGISTER:
    set_register(rule, take_leb(self, false), NOT_UNDERSTOOD, 0);
    (void)take_leb(self, false);
    return true;
  case CFA_REMEMBER_STATE:
    if (self->n_remembered == MOST_REMEMBERED)
      return false;
    self->remembered[self->n_remembered++] = *rule;
    return true;
  case CFA_RESTORE_STATE:
    if (self->n_remembered == 0)
      return false;
    *rule = self->remembered[--self->n_remembered];
    return true;
  case CFA_DEF_CFA:
    set_base(rule, take_leb(self, false));
    rule->offset = (int32_t)take_leb(self, false);
    return true;
  case CFA_DEF_CFA_SF:
    set_base(rule, take_leb(self, false));
    rule->offset = (int32_t)(take_leb(self, true) * self->data_unit);
    return true;
  case CFA_DEF_CFA_REGISTER:
    set_base(rule, take_leb(self, false));
    return true;
  case CFA_DEF_CFA_OFFSET:
    rule->offset = (int32_t)take_leb(self, false);
    return true;
  case CFA_DEF_CFA_OFFSET_SF:
    rule->offset = (int32_t)(take_leb(self, true) * self->data_unit);
    return true;
  case CFA_DEF_CFA_EXPRESSION:
    take_frame_expression(self);
    return true;
  case CFA_EXPRESSION:
  case CFA_VAL_EXPRESSION:
    take_register_expression(self, code == CFA_EXPRESSION);
    return true;
  case CFA_GNU_ARGS_SIZE:
    (void)take_leb(self, false);
    return true;
  default:
    return code == CFA_NOP || code == CFA_NEGATE_RA_STATE;
  }
}

static bool run_until(reader *self, uint64_t end) {
  while (self->at < end && self->location <= self->wanted) {
    const uint64_t before = self->at;
    if (!operate(self) || self->memory.failed || self->at <= before)
      return false;
  }
  return true;
}

/* Gives the end of the entry that starts here, or 0. */
static uint64_t take_length(reader *self) {
  const uint64_t length = take(self, 4);
  return length > 0 && length < LONGEST_ENTRY ? self->at + length : 0;
}

/* Reads the part that functions have in common. It tells how their addresses
 * are encoded, and whether each has data to skip. */
static bool take_common_entry(reader *self, unsigned *encoding,
                              bool *has_data) {
  const uint64_t end = take_length(self);
  if (end == 0 || take(self, 4) != 0)
    return false;
  const uint64_t version = take(self, 1);
  char letters[8];
  size_t n = 0;
  while (n < sizeof letters && (letters[n] = (char)take(self, 1)) != '\0')
    n++;
  self->code_unit = take_leb(self, false);
  self->data_unit = take_leb(self, true);
  const uint64_t column = version == 1 ? take(self, 1) : take_leb(self, false);
  *has_data = letters[0] == 'z';
  if (n == sizeof letters || (n > 0 && !*has_data) || column != RETURN_ADDRESS)
    return false;
  const uint64_t length = *has_data ? take_leb(self, false) : 0;
  const uint64_t operations = self->at + length;
  for (size_t i = 1; i < n; i++) {
    if (letters[i] == 'R')
      *encoding = (unsigned)take(self, 1);
    else if (letters[i] == 'P')
      (void)take_pointer(self, (unsigned)take(self, 1));
    else if (letters[i] == 'L')
      self->at++;
  }
  self->at = operations;
  return run_until(self, end);
}

/* The index is a sorted table of functions' starts and their entries. */
static uint64_t find_entry(reader *self, uint64_t index) {
  self->at = index + 1;
  const unsigned pointer_encoding = (unsigned)take(self, 1);
  const uint64_t count_encoding = take(self, 1);
  if (count_encoding != PE_UDATA4 || take(self, 1) != PE_DATAREL_SDATA4)
    return 0;
  (void)take_pointer(self, pointer_encoding);
  uint64_t high = take(self, 4);
  uint64_t low = 0;
  const uint64_t table = self->at;
  while (low < high) {
    const uint64_t middle = (low + high) / 2;
    const uint64_t start = peep(&self->memory, table + 8 * middle, 4);
    if (index + extend_sign(start, 32) <= self->wanted)
      low = middle + 1;
    else
      high = middle;
  }
  if (low == 0)
    return 0;
  return index + extend_sign(peep(&self->memory, table + 8 * low - 4, 4), 32);
}

frame_rule find_frame_rule(const mapping *in, uint64_t address) {
  static const frame_rule none;
  reader self = {.wanted = address,
                 .memory = {.from = in->memory,
                            .plain_start = in->plain_start,
                            .plain_end = in->plain_end}};
  self.at = in->frame_index == 0 ? 0 : find_entry(&self, in->frame_index);
  const uint64_t end = self.at == 0 ? 0 : take_length(&self);
  if (end == 0)
    return none;
  const uint64_t resumption = self.at + 4;
  const uint64_t distance = take(&self, 4);
  self.at = resumption - 4 - distance;
  unsigned encoding = 0;
  bool has_data = false;
  if (!take_common_entry(&self, &encoding, &has_data))
    return none;
  self.initial = self.rule;
  self.at = resumption;
  const uint64_t start = self.location = take_pointer(&self, encoding);
  if (address - start >= take_pointer(&self, encoding & 0x0f))
    return none;
  const uint64_t skipped = has_data ? take_leb(&self, false) : 0;
  self.at += skipped;
  if (!run_until(&self, end) || self.memory.failed)
    self.rule.understood = false;
  self.rule.function = (uint32_t)(start - in->bias);
  return self.rule;
}

#endif
