/* How a sweep ends: its results, earlier runs' too, then the success rates and the failures. */
#include "tools/html/html.h"
#include "tools/report/replay.h"
#include "tools/report/section.h"
#include "tools/sweep/sweep.h"

#include <math.h>

enum { MOST_TABLE_ROWS = 3000, MOST_CAUSES = 20 };

typedef struct {
    session *now;
    bool streams, keeps;
    record_list kept, rates, causes;
    size_t shared;
} tally;

text sweep_command_line(const sweep *self, flag more) {
    text line = {0};
    for (char *const *word = self->typed; *word; word++) {
        text_add_word(&line,
                      word == self->typed && self->now->machine.guest ? "tools/emulate" : *word);
    }
    if (more != FLAG_COUNT && !self->now->asked.word[more]) {
        text_add_word(&line, flag_info_of(more)->name);
    }
    return line;
}

static void count_one(record *item, const char *key) {
    record_set_count(item, key, (uint64_t)fmax(record_number(item, key), 0) + 1);
}

static void add_item(record *item, const char *key, const char *value) {
    text items = {0};
    text_add(&items, "%s", record_text(item, key));
    text_items_once(&items, ", ", value);
    record_set_text(item, key, text_of(&items));
    text_free(&items);
}

static void count_rate(record_list *rates, record *row) {
    static const char *const counts[] = {"cases", "ok", "unsupported", "failed"};
    size_t at = 0;
    while (at < rates->count && !(record_same(rates->items[at], row, "provider") &&
                                  record_same(rates->items[at], row, "format") &&
                                  record_same(rates->items[at], row, "sparsity"))) {
        at++;
    }
    if (at == rates->count) {
        record_list_add(rates, record_new("sweep_rate"));
        record_copy_field(rates->items[at], row, "provider");
        record_copy_field(rates->items[at], row, "format");
        record_copy_field(rates->items[at], row, "sparsity");
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            record_set_count(rates->items[at], counts[i], 0);
        }
    }
    record *rate = rates->items[at];
    count_one(rate, "cases");
    count_one(rate, result_is_bad(row) ? "failed" : record_text(row, "status"));
    const double ok = record_number(rate, "ok");
    record_set_number(rate, "success", ok / (ok + record_number(rate, "failed")));
}

/* What a failure shares with its kind: its note, up to the details. */
static label cause_of(record *row) {
    const char *note = record_text(row, "note");
    if (record_is(row, "status", "wrong")) {
        return label_of("wrong result");
    }
    label cause = label_of("%.*s", (int)strcspn(note, ":;"), note);
    return *cause.text ? cause : label_of("no reason given");
}

static void count_cause(record_list *causes, record *row) {
    label cause = cause_of(row);
    size_t at = 0;
    while (at < causes->count && !record_is(causes->items[at], "cause", cause.text)) {
        at++;
    }
    if (at >= MOST_CAUSES) {
        at = MOST_CAUSES;
        cause = label_of("other causes");
    }
    if (at == causes->count) {
        record_list_add(causes, record_new("sweep_failure"));
        record_set_text(causes->items[at], "cause", cause.text);
        record_copy_field(causes->items[at], row, "note");
        record_copy_field(causes->items[at], row, "repro");
    }
    count_one(causes->items[at], "cases");
    add_item(causes->items[at], "providers", record_text(row, "provider"));
    add_item(causes->items[at], "formats", result_format(row).text);
}

static void take(void *context, record *item) {
    tally *all = context;
    if (record_is(item, "type", "result")) {
        count_rate(&all->rates, item);
        all->shared += record_flag(item, "shared_socket");
        if (result_is_bad(item)) {
            count_cause(&all->causes, item);
        }
    }
    if (all->keeps) {
        record_list_add(&all->kept, record_keep(item));
    }
    if (all->streams) {
        output_put(all->now->out, record_keep(item));
    }
    record_drop(item);
}

static void show_rates(page *out, record *const *records, size_t count) {
    static const char *const keys[] = {"provider", "format",      "cases",
                                       "ok",       "unsupported", "failed"};
    table grid = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        table_add_column(&grid, "", keys[i], i < 2 ? ALIGN_LEFT : ALIGN_RIGHT);
    }
    table_add_column(&grid, "", "success", ALIGN_RIGHT);
    for (size_t i = 0; i < count && record_is(records[i], "type", "sweep_rate"); i++) {
        table_add(&grid, record_text(records[i], "provider"));
        table_add(&grid, result_format(records[i]).text);
        for (size_t key = 2; key < COUNT_OF(keys); key++) {
            table_add(&grid, record_text(records[i], keys[key]));
        }
        /* Rounded down, so that 100% means all. */
        const double percent = floor(100 * record_number(records[i], "success") + 1e-6);
        table_add(&grid, isfinite(percent) ? label_of("%.0f%%", percent).text : "");
    }
    page_table(out, &grid);
}

static void show(page *out, record *const *records, size_t count) {
    record *whole = records[count - 1];
    page_heading(out, "Success rate");
    show_rates(out, records, count);
    for (size_t i = 0; i < count; i++) {
        record *item = records[i];
        if (record_is(item, "type", "sweep_failure")) {
            page_gap(out);
            page_line(out, "Failed", "%s of %s, in %s: %s",
                      label_count((long long)record_number(item, "cases"), "case").text,
                      record_text(item, "providers"), record_text(item, "formats"),
                      record_text(item, "cause"));
            if (!record_is(item, "note", record_text(item, "cause"))) {
                page_line(out, "First", "%s", record_text(item, "note"));
            }
            page_command(out, "Repro", record_text(item, "repro"));
        }
    }
    page_gap(out);
    page_line(out, "Cases", "%s: %s finished, %s failed", record_text(whole, "cases"),
              record_text(whole, "finished"), record_text(whole, "failed"));
    if (record_number(whole, "shared_socket") > 0) {
        page_line(out, "Warning", "%s ran while another sweep shared their socket",
                  record_text(whole, "shared_socket"));
    }
    if (*record_text(whole, "retry")) {
        page_command(out, "Retry", record_text(whole, "retry"));
    }
    page_command(out, "Tables", record_text(whole, "report"));
}

static record *summary_record(const sweep *self, const tally *all) {
    const size_t failed = ledger_count(self, ENTRY_FAILED);
    record *out = record_new("sweep");
    record_set_count(out, "cases", self->all.cases - ledger_count(self, ENTRY_ELSEWHERE));
    record_set_count(out, "finished", ledger_count(self, ENTRY_FINISHED));
    record_set_count(out, "failed", failed);
    record_set_count(out, "shared_socket", all->shared);
    record_set_text(out, "file", text_of(&self->path));
    text retry = sweep_command_line(self, FLAG_RETRY_FAILED), report = {0};
    text_add_word(&report, self->now->machine.guest ? "tools/run" : self->typed[0]);
    text_add_word(&report, "report");
    text_add_word(&report, text_of(&self->path));
    record_set_text(out, "retry", failed ? text_of(&retry) : NULL);
    record_set_text(out, "report", text_of(&report));
    text_free(&retry);
    text_free(&report);
    return out;
}

static void put_all(output *out, record_list *records, bool for_people) {
    for (size_t i = 0; i < records->count; i++) {
        if (for_people) {
            record_defuse(records->items[i]);
        }
        output_put(out, record_keep(records->items[i]));
    }
    record_list_free(records);
}

bool sweep_finish(sweep *self, fault *why) {
    static const view layout = {"result", show};
    session *now = self->now;
    const output_format *format =
        output_format_at((size_t)request_value(&now->asked, FLAG_OUTPUT, 0));
    const char *page_path = now->asked.word[FLAG_HTML];
    const size_t cases = self->all.cases - ledger_count(self, ENTRY_ELSEWHERE);
    const bool is_csv = format == &output_csv;
    const bool replays = is_csv || (format->style && cases <= MOST_TABLE_ROWS);
    tally all = {.now = now, .streams = format == &output_jsonl, .keeps = replays || page_path};
    /* A CSV file has room for nothing but the rows. */
    now->out =
        output_open(is_csv ? &output_table : format, &layout, is_csv ? stderr : stdout, NULL, why);
    bool ok = ledger_replay(self, take, &all, why);
    record_list_merge_sweeps(&all.kept);
    ok = ok && (!page_path || html_file_write(page_path, &all.kept, why));
    if (ok && replays) {
        ok = replay(&all.kept, format, stdout, why);
        fputs(is_csv ? "" : "\n", stdout);
    }
    record_list_free(&all.kept);
    put_all(now->out, &all.rates, !all.streams);
    put_all(now->out, &all.causes, !all.streams);
    output_put(now->out, summary_record(self, &all));
    now->any_bad |= ledger_count(self, ENTRY_FAILED) > 0;
    return ok;
}
