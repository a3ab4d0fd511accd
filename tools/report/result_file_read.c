#include "tools/report/result_file.h"

#include <errno.h>
#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LINE_BYTES = 1 << 20, MOST_RECORDS = 1000000 };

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

typedef struct {
    const char *path;
    size_t line, began; /* the latest line, and the first of the record being read */
    bool open;          /* that record has not ended */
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

/* A record may run over several lines, as it does once a tool has indented it. */
static bool take_line(reader *in, const char *at, record_list *out, fault *why) {
    for (at += strspn(at, " \t\r\n"); *at; at += strspn(at, " \t\r\n")) {
        in->began = in->open ? in->began : in->line;
        record *item = json_tokener_parse_ex(in->parser, at, (int)strlen(at));
        const enum json_tokener_error error = json_tokener_get_error(in->parser);
        in->open = error == json_tokener_continue;
        if (in->open) {
            return true;
        }
        if (!json_object_is_type(item, json_type_object) || !*record_text(item, "type")) {
            record_drop(item);
            return refuse(why, "%s, line %zu: not a record as --out writes them (%s)", in->path,
                          in->began, error ? json_tokener_error_desc(error) : "it has no type");
        }
        restore_counts(item);
        record_list_add(out, item);
        if (out->count > MOST_RECORDS) {
            return refuse(why, "%s has more than %d records", in->path, MOST_RECORDS);
        }
        at += json_tokener_get_parse_end(in->parser);
        json_tokener_reset(in->parser);
    }
    return true;
}

static bool take_lines(reader *in, FILE *file, char *line, record_list *out, fault *why) {
    static const char mark[] = "\xef\xbb\xbf", opening[] = "{\"type\":";
    while (fgets(line, MOST_LINE_BYTES, file)) {
        const size_t length = strlen(line);
        in->line++;
        if ((length == 0 || line[length - 1] != '\n') && !feof(file)) {
            return refuse(why, "%s, line %zu: not UTF-8 text, or longer than 1 MiB", in->path,
                          in->line);
        }
        if (in->open && strncmp(line, opening, strlen(opening)) == 0) {
            say("note: %s, line %zu is cut short, and left out", in->path, in->began);
            json_tokener_reset(in->parser);
            in->open = false;
        }
        if (!take_line(in, line + (strncmp(line, mark, 3) == 0 ? 3 : 0), out, why)) {
            return false;
        }
    }
    if (ferror(file)) {
        return refuse(why, "cannot read %s: %s", in->path, strerror(errno));
    }
    if (in->open && out->count == 0) {
        return refuse(why, "%s, line %zu: not a record as --out writes them", in->path, in->began);
    }
    if (in->open) {
        say("note: %s, line %zu is cut short, and left out", in->path, in->began);
    }
    return true;
}

bool result_file_read(const char *path, record_list *out, fault *why) {
    FILE *file = fopen(path, "re");
    if (!file) {
        return refuse(why, "cannot open %s: %s", path, strerror(errno));
    }
    reader in = {.path = path, .parser = must(json_tokener_new())};
    char *line = must_allocate(MOST_LINE_BYTES, 1);
    const bool ok = take_lines(&in, file, line, out, why);
    free(line);
    json_tokener_free(in.parser);
    fclose(file);
    return ok;
}
