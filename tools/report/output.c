#include "tools/report/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const output_format *const formats[] = {
    &output_table,
    &output_md,
    &output_csv,
    &output_jsonl,
};

const output_format *output_format_at(size_t index) {
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

struct output {
    const output_format *format;
    const view *layout;
    FILE *stream;
    page sheet;
    record **section;
    size_t section_count;
    long rows;
    record_list *kept; /* or NULL */
    const char *path;
    int file;                     /* or -1 */
    int stream_error, file_error; /* the first errno of each */
};

output *output_open(const output_format *format, const view *layout, FILE *stream, const char *path,
                    fault *why) {
    const int file = path ? result_file_open(path, why) : -1;
    if (path && file < 0) {
        return NULL;
    }
    output *out = must_allocate(1, sizeof *out);
    *out = (output){.format = format,
                    .layout = layout,
                    .stream = stream,
                    .sheet = {.stream = stream, .style = format->style},
                    .path = path,
                    .file = file};
    return out;
}

static void flush(output *out) {
    if ((fflush(out->stream) != 0 || ferror(out->stream)) && !out->stream_error) {
        out->stream_error = errno ? errno : EIO;
    }
}

void output_keep(output *out, record_list *kept) { out->kept = kept; }

void output_put(output *out, record *item) {
    if (out->kept) {
        record_list_add(out->kept, record_keep(item));
    }
    if (out->file >= 0 && !out->file_error) {
        out->file_error = result_file_append(out->file, item);
    }
    if (out->format->write) {
        const bool is_row = record_is(item, "type", out->layout->row_type);
        out->format->write(out->stream, item, is_row ? out->rows++ : -1);
        flush(out);
        record_drop(item);
    } else if (record_is(item, "type", "context")) {
        record_drop(out->sheet.context);
        out->sheet.context = item;
    } else {
        out->section = must_grow(out->section, out->section_count, sizeof(record *));
        out->section[out->section_count++] = item;
    }
}

static void show_section(output *out) {
    out->layout->show(&out->sheet, out->section, out->section_count);
    flush(out);
    while (out->section_count) {
        record_drop(out->section[--out->section_count]);
    }
}

void output_end_section(output *out) {
    if (out->section_count) {
        show_section(out);
    }
}

bool output_wanted(const output *out) {
    /* A file outlives the reader of a pipe. */
    return !out->file_error && (!out->stream_error || out->file >= 0 || out->kept);
}

bool output_close(output *out, fault *why) {
    if (out->section_count || (out->sheet.context && !out->sheet.started)) {
        show_section(out);
    }
    page_end(&out->sheet);
    flush(out);
    if (out->file >= 0 && close(out->file) != 0 && !out->file_error) {
        out->file_error = errno;
    }
    bool ok = true;
    if (out->file_error) {
        ok = refuse(why, "cannot write to %s: %s", out->path, strerror(out->file_error));
    } else if (out->stream_error && out->stream_error != EPIPE) {
        ok = refuse(why, "cannot write to standard output: %s", strerror(out->stream_error));
    }
    free(out->section);
    free(out);
    return ok;
}
