/* Every importer reads every line, so that the format can show itself at any point of a stream. */
#include "tools/import/log.h"

#include "tools/import/lines.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

static const importer *const importers[] = {
    &importer_onednn,       &importer_llama_bench,   &importer_openvino_text,
    &importer_openvino_csv, &importer_openvino_json,
};

enum { IMPORTERS = COUNT_OF(importers), LARGEST_OBJECT = 1 << 16, SHORTEST_LINE = 8 };

const importer *importer_at(size_t index) { return index < IMPORTERS ? importers[index] : NULL; }

const char *importer_name_at(size_t index) {
    return index < IMPORTERS ? importers[index]->name : NULL;
}

typedef struct {
    const importer *format;
    void *state;
    tally sum;
    uint64_t lines_that_are[LINE_VERDICTS];
    uint64_t judged; /* the last line that has a verdict */
    line_verdict verdict;
    uint64_t first_damaged;
} reader;

typedef struct {
    reader readers[IMPORTERS];
    size_t reader_count;
    uint64_t line, number; /* without the blank lines, and with them */

    /* The innermost JSON object that has begun, if `length` is not 0. */
    char object[LARGEST_OBJECT];
    size_t length;
    uint64_t first_line;
    bool quoted, escaped;
} reading;

static void judge(const reading *all, reader *r, uint64_t first, uint64_t last,
                  line_verdict verdict) {
    if (verdict == LINE_FOREIGN) {
        return;
    }
    if (verdict == LINE_DAMAGED && !r->first_damaged) {
        r->first_damaged = all->number;
    }
    if (first == r->judged) {
        r->lines_that_are[r->verdict]--;
        r->verdict = verdict > r->verdict ? verdict : r->verdict;
        r->lines_that_are[r->verdict]++;
        first++;
    }
    if (first <= last) {
        r->lines_that_are[verdict] += last - first + 1;
        r->judged = last;
        r->verdict = verdict;
    }
}

/* An object that is not `whole` was cut short, is too large, or holds another. */
static void end_object(reading *all, bool whole) {
    all->object[all->length] = '\0';
    for (reader *r = all->readers; r < all->readers + all->reader_count; r++) {
        if (r->format->object && strstr(all->object, r->format->key)) {
            record *item = whole ? json_tokener_parse(all->object) : NULL;
            const bool shares_line = whole || all->first_line == all->line;
            judge(all, r, all->first_line, all->line - !shares_line,
                  item ? r->format->object(&r->sum, item) : LINE_DAMAGED);
            json_object_put(item);
        }
    }
    all->length = 0;
    all->quoted = all->escaped = false;
}

static void find_objects(reading *all, const line_piece *piece) {
    for (const char *at = piece->text; *at; at++) {
        if (!all->length && !(at = strchr(at, '{'))) {
            return;
        }
        if (*at == '{' && !all->quoted) {
            end_object(all, false);
            all->first_line = all->line;
        }
        all->object[all->length++] = *at;
        if (all->quoted) {
            all->quoted = all->escaped || *at != '"';
            all->escaped = !all->escaped && *at == '\\';
        } else {
            all->quoted = *at == '"';
        }
        const bool closed = *at == '}' && !all->quoted;
        if (closed || all->length == LARGEST_OBJECT - 1) {
            end_object(all, closed);
        }
    }
    /* No string spans lines, so a stray quote cannot hide what follows. */
    all->quoted &= !piece->last;
    all->escaped &= !piece->last;
}

static void take(void *context, const line_piece *piece) {
    reading *all = context;
    all->line += piece->first;
    all->number = piece->number;
    find_objects(all, piece);
    const bool is_bracket = !all->length && piece->length == 1 && strchr("[]", *piece->text);
    if (!piece->last || (piece->length < SHORTEST_LINE && !is_bracket)) {
        return;
    }
    for (reader *r = all->readers; r < all->readers + all->reader_count; r++) {
        if (!r->format->line) {
            judge(all, r, all->line, all->line, is_bracket ? LINE_UNTIMED : LINE_FOREIGN);
        } else {
            const line_verdict verdict = r->format->line(&r->sum, piece->text, r->state);
            judge(all, r, all->line, all->line, piece->first ? verdict : LINE_DAMAGED);
        }
    }
}

static bool refuse_empty(const reading *all, fault *why) {
    for (const reader *r = all->readers; r < all->readers + all->reader_count; r++) {
        const uint64_t damaged = r->lines_that_are[LINE_DAMAGED];
        if ((r->format->line && r->lines_that_are[LINE_UNTIMED]) || damaged || r->sum.idle_rows ||
            all->reader_count == 1) {
            return refuse(why, "read as %s, it has no time in %s (%llu damaged); %s",
                          r->format->name, label_count((long long)all->line, "line").text,
                          (unsigned long long)damaged, r->format->advice);
        }
    }
    return refuse(why,
                  "%s; import reads ONEDNN_VERBOSE output, OpenVINO's per-layer counters and "
                  "llama-bench -o json",
                  all->line ? "no line has a time in a known format" : "it is empty");
}

static bool choose(reading *all, imported_log *out, fault *why) {
    *out = (imported_log){.lines = all->line};
    for (reader *r = all->readers; r < all->readers + all->reader_count; r++) {
        if (!r->sum.calls) {
            continue;
        }
        if (out->format) {
            out->also = r->format;
            continue;
        }
        out->format = r->format;
        out->first_damaged = r->first_damaged;
        tally_finish(&r->sum);
        out->sum = r->sum;
        r->sum = (tally){0};
        out->lines_that_are[LINE_FOREIGN] = all->line;
        for (line_verdict verdict = LINE_UNTIMED; verdict < LINE_VERDICTS; verdict++) {
            out->lines_that_are[verdict] = r->lines_that_are[verdict];
            out->lines_that_are[LINE_FOREIGN] -= r->lines_that_are[verdict];
        }
    }
    return out->format || refuse_empty(all, why);
}

bool log_read(FILE *stream, const importer *only, imported_log *out, fault *why) {
    reading *all = must_allocate(1, sizeof *all);
    for (size_t i = 0; i < IMPORTERS; i++) {
        if (!only || only == importers[i]) {
            all->readers[all->reader_count++] = (reader){
                .format = importers[i], .state = must_allocate(importers[i]->state_bytes, 1)};
        }
    }
    bool ok = lines_read(stream, take, all, why);
    if (ok) {
        const uint64_t lines = all->line++; /* the end of the file cuts an object as a line does */
        end_object(all, false);
        all->line = lines;
        ok = choose(all, out, why);
    }
    for (size_t i = 0; i < all->reader_count; i++) {
        free(all->readers[i].state);
        tally_free(&all->readers[i].sum);
    }
    free(all);
    return ok;
}
