/* amx-mfu-show: prints a trace for people to read. */
#include "tools/trace/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_site(const trace_site *site) {
    printf("%s", site->text);
    if (site->rows > 1) {
        printf("  ; %u rows of %" PRIu32 " bytes, %" PRId64 " apart", site->rows, site->bytes,
               site->stride);
    } else if (site->bytes) {
        printf("  ; %" PRIu32 " bytes", site->bytes);
    }
}

static void print_stream(const trace *record) {
    trace_cursor at = trace_start(record);
    for (trace_item item; !ferror(stdout) && (item = trace_next(&at)) != TRACE_END;) {
        if (item == TRACE_NOTE) {
            printf("; a note of %zu bytes\n", at.note_bytes);
            continue;
        }
        print_site(&record->sites[at.site]);
        if (record->sites[at.site].bytes) {
            printf(", at 0x%" PRIx64, at.address);
        }
        putchar('\n');
    }
    trace_stop(&at);
}

typedef struct {
    const trace_site *site;
    uint64_t times;
} tally;

static int in_code_order(const void *left, const void *right) {
    const trace_site *a = ((const tally *)left)->site, *b = ((const tally *)right)->site;
    return a->rip != b->rip ? (a->rip > b->rip) - (a->rip < b->rip) : (a > b) - (a < b);
}

static void print_code(const trace *record) {
    tally *all = must_allocate(record->site_count, sizeof *all);
    for (size_t i = 0; i < record->site_count; i++) {
        all[i].site = &record->sites[i];
    }
    trace_cursor at = trace_start(record);
    for (trace_item item; (item = trace_next(&at)) != TRACE_END;) {
        all[at.site].times += item == TRACE_INSTRUCTION;
    }
    trace_stop(&at);
    qsort(all, record->site_count, sizeof *all, in_code_order);
    for (size_t i = 1; i < record->site_count; i++) {
        printf("%10" PRIu64 "  %12" PRIx64 "  ", all[i].times, all[i].site->rip);
        print_site(all[i].site);
        putchar('\n');
    }
    free(all);
}

static void print_addresses(const trace *record) {
    for (size_t i = 1; i < record->site_count; i++) {
        printf("%" PRIx64 "\n", record->sites[i].rip);
    }
}

static const struct {
    const char *name, *summary;
    void (*print)(const trace *record);
} modes[] = {
    {"code", "each instruction, and how often it ran", print_code},
    {"stream", "all that ran, in order, with the addresses of the data", print_stream},
    {"addresses", "where the instructions are", print_addresses},
};

int main(int argc, char **argv) {
    size_t mode = 0;
    while (mode < COUNT_OF(modes) && (argc != 3 || strcmp(argv[1], modes[mode].name) != 0)) {
        mode++;
    }
    if (mode == COUNT_OF(modes)) {
        fputs("usage: amx-mfu-show MODE TRACE\n", stderr);
        for (size_t i = 0; i < COUNT_OF(modes); i++) {
            fprintf(stderr, "  %-10s %s\n", modes[i].name, modes[i].summary);
        }
        return 2;
    }
    trace record;
    fault why;
    if (!trace_load(argv[2], &record, &why)) {
        say("%s", why.message);
        return 2;
    }
    modes[mode].print(&record);
    trace_free(&record);
    return fflush(stdout) != 0 || ferror(stdout);
}
