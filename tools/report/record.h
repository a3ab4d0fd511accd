/* A record is one flat JSON object, with a `type`. Every output is made from records alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RECORD_SCHEMA = 1 };

typedef struct json_object record;

record *record_new(const char *type);
/* The same record, which now takes one more drop to free. */
record *record_keep(record *in);
/* Another record with the same fields. */
record *record_copy(record *in);
void record_drop(record *in);

/* NULL, and a number that is not finite, become null. */
void record_set_text(record *out, const char *key, const char *value);
void record_set_number(record *out, const char *key, double value);
void record_set_count(record *out, const char *key, uint64_t value);
/* Zero stands for "does not apply", and becomes null. */
void record_set_size(record *out, const char *key, uint64_t value);
void record_set_flag(record *out, const char *key, bool value);
/* Does nothing if `from` has no such field. */
void record_copy_field(record *out, record *from, const char *key);
/* Turns control codes in its text, which could steer a terminal, into spaces. */
void record_defuse(record *item);

/* Any field as text. A null or missing one gives "", NaN or false. */
const char *record_text(record *in, const char *key);
double record_number(record *in, const char *key);
bool record_flag(record *in, const char *key);

bool record_is(record *in, const char *key, const char *value);
bool record_same(record *a, record *b, const char *key);

/* One line, without its line break. The record owns it. */
const char *record_json(record *in);
