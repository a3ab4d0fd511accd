/* predict --validate: published experiments, predicted beside their figures. */
#include "tools/cli/predicting.h"
#include "tools/report/result_file.h"
#include "tools/report/views.h"
#include "tools/validate/validate.h"

static void add_summary(record_list *summaries, const validation *rows, const char *experiment) {
    const validation_error error = validation_summary(rows, experiment);
    if (error.rows) {
        record *out = record_new("validation_summary");
        record_set_text(out, "experiment", experiment);
        record_set_count(out, "rows", error.rows);
        record_set_number(out, "median", error.median);
        record_set_number(out, "ninth_decile", error.ninth_decile);
        record_set_number(out, "worst", error.worst);
        record_set_number(out, "within_15", error.within_15);
        record_list_add(summaries, out);
    }
}

static record_list summarise(const validation *rows) {
    record_list summaries = {0};
    for (size_t i = 0; i < rows->count; i++) {
        size_t first = 0;
        while (!record_same(rows->rows[first], rows->rows[i], "experiment")) {
            first++;
        }
        if (first == i) {
            add_summary(&summaries, rows, record_text(rows->rows[i], "experiment"));
        }
    }
    add_summary(&summaries, rows, NULL);
    return summaries;
}

bool predict_validation(predicting *p, fault *why) {
    session *now = p->now;
    const char *path = now->asked.word[FLAG_VALIDATE];
    const bool named = now->asked.word[FLAG_TARGET];
    if (!named && request_gave_any(&now->asked, FLAG_BIT(FLAG_SCALE) | FLAG_BIT(FLAG_PAGES))) {
        return refuse(why, "--validate: each row names its machine; to change one, add --machine");
    }
    validation rows = {0};
    now->layout = &view_validation;
    const bool ok = validate_file(*path ? path : NULL, named ? &p->machine : NULL, &rows, why) &&
                    session_open_output(now, why);
    if (ok) {
        record_list summaries = summarise(&rows);
        now->any_bad = rows.unsupported > 0;
        for (size_t i = 0; i < rows.count + summaries.count; i++) {
            output_put(now->out, record_keep(i < rows.count ? rows.rows[i]
                                                            : summaries.items[i - rows.count]));
        }
        record_list_free(&summaries);
    }
    validation_free(&rows);
    return ok;
}
