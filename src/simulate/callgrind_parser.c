#include "simulate/callgrind_parser.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

const char *const cost_names[N_COSTS] = {
    "Ir",   "Dr", "Dw",  "I1mr", "D1mr", "D1mw",  "ILmr",  "DLmr",
    "DLmw", "Bc", "Bcm", "Bi",   "Bim",  "ILdmr", "DLdmr", "DLdmw"};

enum {
  BUFFER_SIZE = 1 << 18, /* also the longest line */
  MAX_OBJECTS = 4096,
  MAX_COLUMNS = 32,
  MAX_POSITIONS = 3
};

/* The line after a call or a jump says where it came from. */
typedef enum { NEXT_COST, NEXT_CALL, NEXT_TAKEN, NEXT_JUMP } next_line;

typedef struct {
  const dump_visitor *visitor;
  long line;
  int parts;
  bool in_part;
  int thread;
  int n_columns;
  int cost_of_column[MAX_COLUMNS]; /* N_COSTS for one that is not used here */
  int n_positions;
  bool has_addresses;
  uint64_t address;
  int64_t object;
  next_line next;
  int64_t next_times;
  int64_t sums[N_COSTS];
  bool object_named[MAX_OBJECTS];
  int64_t objects[MAX_OBJECTS];
} parser;

/* The functions that take a line return NULL, or what is wrong with it. */
typedef const char *problem;

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static const char *skip_blanks(const char *text) {
  while (*text == ' ' || *text == '\t')
    text++;
  return text;
}

/* The rest of `line` if it begins with `prefix`, else NULL. */
static const char *after(const char *line, const char *prefix) {
  const size_t length = strlen(prefix);
  return strncmp(line, prefix, length) == 0 ? skip_blanks(line + length) : NULL;
}

static int digit_value(char c) {
  if (is_digit(c))
    return c - '0';
  const int lower = c | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

static bool take_number(const char **text, int64_t *out) {
  const bool hex = (*text)[0] == '0' && (*text)[1] == 'x';
  const int base = hex ? 16 : 10;
  const char *const first = *text + (hex ? 2 : 0);
  const char *at = first;
  int64_t value = 0;
  for (; digit_value(*at) < base; at++)
    if (__builtin_mul_overflow(value, base, &value) ||
        __builtin_add_overflow(value, digit_value(*at), &value))
      return false;
  *out = value;
  *text = skip_blanks(at);
  return at > first;
}

/* A position is absolute, relative to the last (+n, -n) or unchanged (*). */
static bool take_position(const char **text, uint64_t *position) {
  const char sign = **text;
  if (sign == '*') {
    *text = skip_blanks(*text + 1);
    return true;
  }
  if (!is_digit(sign))
    (*text)++;
  int64_t number = 0;
  if ((!is_digit(sign) && sign != '+' && sign != '-') ||
      !take_number(text, &number))
    return false;
  if (sign == '-')
    *position -= (uint64_t)number;
  else
    *position = (sign == '+' ? *position : 0) + (uint64_t)number;
  return true;
}

/* Trailing zeros may be left out. */
static bool take_costs(const parser *p, const char *text,
                       int64_t costs[N_COSTS]) {
  for (int column = 0; *text != '\0'; column++) {
    int64_t count = 0;
    if (column == p->n_columns || !take_number(&text, &count))
      return false;
    if (p->cost_of_column[column] < N_COSTS)
      costs[p->cost_of_column[column]] = count;
  }
  return true;
}

static void visit(const parser *p, record_kind kind, int64_t times,
                  const int64_t *costs) {
  if (!p->has_addresses || (times == 0 && costs == NULL))
    return;
  const instruction_record record = {kind,       p->thread, p->object,
                                     p->address, times,     costs};
  p->visitor->instruction(p->visitor->context, &record);
}

static problem cost_line(parser *p, const char *text) {
  if (p->n_columns == 0)
    return "counts come before the list of events";
  uint64_t unused = 0;
  for (int i = 0; i < p->n_positions; i++)
    if (!take_position(&text, i == 0 ? &p->address : &unused))
      return "a position is malformed";
  int64_t costs[N_COSTS] = {0};
  /* A call's inclusive costs are not used. In a dump from a signal handler they
   * are negative, and written as if they were not. */
  if (p->next != NEXT_CALL && !take_costs(p, text, costs))
    return "a count is malformed";

  const next_line kind = p->next;
  p->next = NEXT_COST;
  if (kind == NEXT_CALL) /* its costs are the callee's, listed elsewhere */
    visit(p, RECORD_CALLED, p->next_times, NULL);
  if (kind == NEXT_TAKEN)
    visit(p, RECORD_TAKEN, p->next_times, NULL);
  if (kind != NEXT_COST)
    return NULL;
  for (int i = 0; i < N_COSTS; i++)
    if (__builtin_add_overflow(p->sums[i], costs[i], &p->sums[i]))
      return "a count is too large";
  visit(p, RECORD_EXECUTED, costs[COST_INSTRUCTIONS], costs);
  return NULL;
}

static problem transfer_line(parser *p, const char *text, next_line kind) {
  p->next = kind;
  return take_number(&text, &p->next_times) ? NULL : "a count is malformed";
}

/* "(7) name" defines a short form, and "(7)" uses it. */
static problem object_line(parser *p, const char *text, int64_t *object) {
  if (text[0] != '(' || !is_digit(text[1])) {
    *object = p->visitor->object(p->visitor->context, text);
    return NULL;
  }
  text++;
  int64_t id = 0;
  if (!take_number(&text, &id) || *text != ')' || id >= MAX_OBJECTS)
    return "an object's number is malformed";
  const char *const name = skip_blanks(text + 1);
  if (*name != '\0') {
    p->objects[id] = p->visitor->object(p->visitor->context, name);
    p->object_named[id] = true;
  }
  *object = p->objects[id];
  return p->object_named[id] ? NULL : "an object was never named";
}

static problem events_line(parser *p, const char *text) {
  for (p->n_columns = 0; *text != '\0'; p->n_columns++) {
    if (p->n_columns == MAX_COLUMNS)
      return "there are too many events";
    const size_t length = strcspn(text, " \t");
    int cost = 0;
    while (cost < N_COSTS && (strlen(cost_names[cost]) != length ||
                              strncmp(cost_names[cost], text, length) != 0))
      cost++;
    p->cost_of_column[p->n_columns] = cost;
    text = skip_blanks(text + length);
  }
  return p->n_columns > 0 && p->cost_of_column[0] == COST_INSTRUCTIONS
             ? NULL
             : "the events are not callgrind's";
}

static problem positions_line(parser *p, const char *text) {
  p->has_addresses = after(text, "instr") != NULL;
  for (p->n_positions = 0; *text != '\0'; p->n_positions++)
    text = skip_blanks(text + strcspn(text, " \t"));
  return p->n_positions > 0 && p->n_positions <= MAX_POSITIONS
             ? NULL
             : "the positions are not callgrind's";
}

static problem thread_line(parser *p, const char *text) {
  int64_t thread = 0;
  if (!take_number(&text, &thread) || thread > INT32_MAX)
    return "a thread's number is malformed";
  p->thread = (int)thread;
  return NULL;
}

static problem totals_line(parser *p, const char *text) {
  int64_t totals[N_COSTS] = {0};
  if (p->n_columns == 0 || !take_costs(p, text, totals))
    return "the totals are malformed";
  if (memcmp(totals, p->sums, sizeof totals) != 0)
    return "the totals are not the sum of the lines above them";
  p->visitor->part(p->visitor->context, p->thread, totals);
  memset(p->sums, 0, sizeof p->sums);
  p->in_part = false;
  p->parts++;
  return NULL;
}

static problem keyword_line(parser *p, const char *line) {
  const char *rest = NULL;
  int64_t callee = 0;
  if ((rest = after(line, "calls=")))
    return transfer_line(p, rest, NEXT_CALL);
  if ((rest = after(line, "jcnd=")))
    return transfer_line(p, rest, NEXT_TAKEN);
  if ((rest = after(line, "jump=")))
    return transfer_line(p, rest, NEXT_JUMP);
  if ((rest = after(line, "ob=")))
    return object_line(p, rest, &p->object);
  if ((rest = after(line, "cob=")))
    return object_line(p, rest, &callee);
  if ((rest = after(line, "events:")))
    return events_line(p, rest);
  if ((rest = after(line, "positions:")))
    return positions_line(p, rest);
  if ((rest = after(line, "thread:")))
    return thread_line(p, rest);
  if ((rest = after(line, "totals:")))
    return totals_line(p, rest);

  /* Source files, functions and descriptions say nothing about the counts. */
  const size_t key = strspn(line, "abcdefghijklmnopqrstuvwxyz");
  return key > 0 && (line[key] == '=' || line[key] == ':')
             ? NULL
             : "the line is not in callgrind's format";
}

static problem any_line(parser *p, const char *line) {
  if (++p->line == 1 && strcmp(line, "# callgrind format") != 0)
    return "it is not callgrind's output";
  if (line[0] == '\0' || line[0] == '#')
    return NULL;
  p->in_part = true;
  if (is_digit(line[0]) || line[0] == '+' || line[0] == '-' || line[0] == '*')
    return cost_line(p, line);
  return p->next == NEXT_COST ? keyword_line(p, line)
                              : "a call or jump lacks its position";
}

static problem all_lines(parser *p, int descriptor) {
  static char buffer[BUFFER_SIZE];
  size_t held = 0;
  for (;;) {
    const ssize_t got = read(descriptor, buffer + held, BUFFER_SIZE - held);
    if (got < 0 && errno == EINTR)
      continue;
    if (got < 0)
      return "it cannot be read";
    if (got == 0)
      break;
    char *line = buffer;
    char *const end = buffer + held + got;
    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line)));
         line = stop + 1) {
      *stop = '\0';
      const problem found = any_line(p, line);
      if (found)
        return found;
    }
    held = (size_t)(end - line);
    if (held == BUFFER_SIZE)
      return "a line is too long for callgrind's output";
    memmove(buffer, line, held);
  }
  return held > 0 || p->in_part || p->parts == 0 ? "it is truncated" : NULL;
}

status parse_dump(const char *path, const dump_visitor *visitor, failure *why) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return fail(why, STATUS_RESOURCE, NO_EVENT,
                "the simulator's counts cannot be opened (error %d)", errno);
  static parser p;
  memset(&p, 0, sizeof p);
  p.visitor = visitor;
  p.thread = 1;
  p.n_positions = 1;
  p.object = visitor->object(visitor->context, "???");
  const problem found = all_lines(&p, descriptor);
  close(descriptor);
  if (found)
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
                "the file of simulated counts is unusable at line %ld: %s",
                p.line, found);
  return STATUS_OK;
}
