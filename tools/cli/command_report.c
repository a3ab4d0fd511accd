#include "tools/cli/commands.h"
#include "tools/html/html.h"
#include "tools/report/replay.h"

#include <errno.h>

static bool read_files(const request *asked, record_list *records, fault *why) {
    const char *page_path = asked->word[FLAG_HTML];
    for (size_t i = 0; i < asked->file_count; i++) {
        const char *path = asked->files[i];
        record_list_end_run(records);
        const size_t before = records->count;
        if ((page_path && !html_file_differs(page_path, path, why)) ||
            !result_file_read(path, records, why)) {
            return false;
        }
        if (records->count == before) {
            return refuse(why, "%s holds no records; --out FILE saves a run's", path);
        }
    }
    record_list_merge_sweeps(records);
    size_t shared = 0;
    for (size_t i = 0; i < records->count; i++) {
        shared += record_flag(records->items[i], "shared_socket");
    }
    if (shared) {
        say("note: %s ran while another sweep or shard shared the socket",
            label_count((long long)shared, "case").text);
    }
    return true;
}

static bool show(session *now, const record_list *records, fault *why) {
    const request *asked = &now->asked;
    const char *page_path = asked->word[FLAG_HTML];
    const output_format *format = output_format_at((size_t)request_value(asked, FLAG_OUTPUT, 0));
    if (!replay_accepts(records, format, why)) {
        return false;
    }
    bool written = !page_path || html_file_write(page_path, records, why);
    if (written && asked->word[FLAG_FIGURE]) {
        if (!html_write_figure(stdout, records, asked->word[FLAG_FIGURE], why)) {
            return false;
        }
        written = (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ||
                  refuse(why, "cannot write to standard output: %s", strerror(errno));
    } else if (written && (!page_path || asked->word[FLAG_OUTPUT])) {
        written = replay(records, format, stdout, why);
    }
    if (!written) {
        say("%s", why->message);
        now->any_bad = true;
    }
    return true;
}

static bool run(session *now, fault *why) {
    const request *asked = &now->asked;
    if (!asked->file_count) {
        return refuse(why, "report needs a file of results, as --out FILE writes them");
    }
    if (asked->word[FLAG_FIGURE] && (asked->word[FLAG_OUTPUT] || asked->word[FLAG_HTML])) {
        return refuse(why, "--figure does not go with -o or --html");
    }
    record_list records = {0};
    const bool ok = read_files(asked, &records, why) &&
                    (!asked->word[FLAG_HTML] || html_file_check(asked->word[FLAG_HTML], why)) &&
                    show(now, &records, why);
    record_list_free(&records);
    return ok;
}

const command command_report = {
    .name = "report",
    .summary = "Saved results as tables, as a page with figures, or as one SVG figure",
    .details = "Reads the files that --out or -o jsonl wrote. They may mix runs, machines, and "
               "measured and predicted rows. With --html, tables are shown only if -o is given.",
    .examples = "results.jsonl\n"
                "results.jsonl predicted.jsonl --html report.html\n"
                "results.jsonl --figure list\n"
                "results.jsonl --figure chain > chain.svg",
    .flags = FLAG_BIT(FLAG_OUTPUT) | FLAG_BIT(FLAG_HTML) | FLAG_BIT(FLAG_FIGURE),
    .takes_files = true,
    .run = run,
};
