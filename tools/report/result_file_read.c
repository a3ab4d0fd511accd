#include "tools/report/result_file.h"

#include <errno.h>
#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_LINE_BYTES = 1 << 20, MOST_VALUES = 20000, MOST_RECORDS = 1000000 };

void record_list_add(record_list *list, record *item) {
    list->items = must_grow(list->items, list->count, sizeof(record *));
    list->items[list->count++] = item;
}

void record_list_free(record_list *list) {
    while (list->count) {
        record_drop(list->items[--list->count]);
    }
    free(list->items);
    list->items = NULL;
}

void record_list_end_run(record_list *list) { record_list_add(list, record_new("")); }

bool record_opens_run(record *item) {
    return record_is(item, "type", "context") || record_is(item, "type", "");
}

bool result_is_bad(record *row) {
    return !record_is(row, "status", "ok") && !record_is(row, "status", "unsupported");
}

static const char opening[] = "{\"type\":";

typedef struct {
    const char *path;
    bool quiet;
    record_visitor *visit;
    void *context;
    size_t records;
    size_t line, began;   /* the latest line, and the first of the record being read */
    bool open;            /* that record has not ended */
    size_t bytes, values; /* of its lines so far */
    json_tokener *parser;
} reader;

/* A data frame with gaps in a column writes its 512 back as 512.0, which would be another size. */
static void restore_counts(record *item) {
    json_object_object_foreach(item, key, value) {
        const double number =
            json_object_is_type(value, json_type_double) ? json_object_get_double(value) : -1;
        if (number >= 0 && number < 1e15 && number == floor(number) &&
            !strpbrk(json_object_get_string(value), "eE")) {
            record_set_count(item, key, (uint64_t)number);
        }
    }
}

static void leave_out(reader *in) {
    if (!in->quiet) {
        say("note: %s, line %zu is cut short, and left out", in->path, in->began);
    }
    json_tokener_reset(in->parser);
    in->open = false;
}

/* Whether the line was cut in the middle of a word, such as `null`, and then ended. */
static bool is_torn(const char *line) {
    size_t length = strlen(line);
    while (length && strchr(" \t\r\n", line[length - 1])) {
        length--;
    }
    return strncmp(line, opening, strlen(opening)) == 0 && line[length - 1] != '}';
}

static bool refuse_count(const reader *in, fault *why) {
    return refuse(why, "%s has more than %d records", in->path, MOST_RECORDS);
}

static bool take_record(reader *in, record *item, fault *why) {
    if (record_is(item, "type", "context") && record_number(item, "schema") > RECORD_SCHEMA) {
        return refuse(why,
                      "%s, line %zu: written by a newer amx-mfu (version %.20s, schema %.20s), and "
                      "this one reads up to schema %d; upgrade amx-mfu",
                      in->path, in->began, record_text(item, "version"),
                      record_text(item, "schema"), RECORD_SCHEMA);
    }
    if (++in->records > MOST_RECORDS) {
        return refuse_count(in, why);
    }
    restore_counts(item);
    return in->visit(in->context, item, why);
}

/* A record may run over several lines, as it does once a tool has indented it. */
static bool take_line(reader *in, const char *at, fault *why) {
    for (at += strspn(at, " \t\r\n"); *at; at += strspn(at, " \t\r\n")) {
        in->began = in->open ? in->began : in->line;
        record *item = json_tokener_parse_ex(in->parser, at, (int)strlen(at));
        const enum json_tokener_error error = json_tokener_get_error(in->parser);
        in->open = error == json_tokener_continue;
        if (in->open) {
            return true;
        }
        if (error && in->records && is_torn(at)) {
            leave_out(in);
            return true;
        }
        if (!json_object_is_type(item, json_type_object) || !*record_text(item, "type")) {
            record_drop(item);
            return refuse(why, "%s, line %zu: not a record as --out writes them (%s)", in->path,
                          in->began, error ? json_tokener_error_desc(error) : "it has no type");
        }
        const bool taken = take_record(in, item, why);
        record_drop(item);
        if (!taken) {
            return false;
        }
        at += json_tokener_get_parse_end(in->parser);
        json_tokener_reset(in->parser);
    }
    return true;
}

static bool check_size(reader *in, const char *line, size_t length, fault *why) {
    in->bytes = (in->open ? in->bytes : 0) + length;
    in->values = (in->open ? in->values : 0) + json_values_in(line, length);
    return (in->bytes <= MOST_LINE_BYTES && in->values <= MOST_VALUES) ||
           refuse(why, "%s, line %zu: a record of more than 1 MiB or %d values", in->path,
                  in->open ? in->began : in->line, MOST_VALUES);
}

/* A million records take gigabytes, so a file that has more is found out before any is kept. */
static bool has_too_many(FILE *file, char *line) {
    struct stat about;
    if (fstat(fileno(file), &about) != 0 || !S_ISREG(about.st_mode)) {
        return false;
    }
    size_t count = 0;
    while (count <= MOST_RECORDS && fgets(line, MOST_LINE_BYTES, file) && strchr(line, '\n')) {
        count += *line == '{';
    }
    rewind(file);
    return count > MOST_RECORDS;
}

static bool take_lines(reader *in, FILE *file, char *line, fault *why) {
    static const char mark[] = "\xef\xbb\xbf";
    while (fgets(line, MOST_LINE_BYTES, file)) {
        const size_t length = strlen(line);
        in->line++;
        if ((length == 0 || line[length - 1] != '\n') && !feof(file)) {
            return refuse(why, "%s, line %zu: not UTF-8 text, or longer than 1 MiB", in->path,
                          in->line);
        }
        if (in->open && strncmp(line, opening, strlen(opening)) == 0) {
            leave_out(in);
        }
        if (!check_size(in, line, length, why) ||
            !take_line(in, line + (strncmp(line, mark, 3) == 0 ? 3 : 0), why)) {
            return false;
        }
    }
    if (ferror(file)) {
        return refuse(why, "cannot read %s: %s", in->path, strerror(errno));
    }
    if (in->open && !in->records) {
        return refuse(why, "%s, line %zu: not a record as --out writes them", in->path, in->began);
    }
    if (in->open) {
        leave_out(in);
    }
    return true;
}

bool result_file_visit(const char *path, bool quiet, record_visitor *visit, void *context,
                       fault *why) {
    FILE *file = fopen(path, "re");
    if (!file) {
        return refuse(why, "cannot open %s: %s", path, strerror(errno));
    }
    reader in = {path, quiet, visit, context, .parser = must(json_tokener_new())};
    char *line = must_allocate(MOST_LINE_BYTES, 1);
    const bool ok =
        has_too_many(file, line) ? refuse_count(&in, why) : take_lines(&in, file, line, why);
    free(line);
    json_tokener_free(in.parser);
    fclose(file);
    return ok;
}

static bool keep(void *list, record *item, fault *why) {
    (void)why;
    record_list_add(list, record_keep(item));
    return true;
}

bool result_file_read(const char *path, record_list *out, fault *why) {
    record_list found = {0};
    const bool ok = result_file_visit(path, false, keep, &found, why);
    record_list_merge_sweeps(&found);
    for (size_t i = 0; i < found.count; i++) {
        record_list_add(out, found.items[i]);
    }
    free(found.items);
    return ok;
}
