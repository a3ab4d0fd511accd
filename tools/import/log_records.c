#include "tools/import/log_records.h"

#include <math.h>

typedef struct {
    const imported_log *log;
    const log_pass *pass;
    const log_peaks *peaks;
    text path;
    bool beats_peak;
} describing;

static const char *or_null(const char *words) { return words && *words ? words : NULL; }

bool log_needs_peak(const imported_log *log, const log_pass *pass, const log_peaks *peaks) {
    for (size_t i = 0; i < log->sum.row_count && !peaks_misfit(peaks, &log->sum); i++) {
        if (sizes_of_work(&log->sum.rows[i].work, pass).flops) {
            return true;
        }
    }
    return false;
}

record *log_result_from(record *from) {
    static const char *const keys[] = {"file",
                                       "model",
                                       "task",
                                       "op",
                                       "name",
                                       "format",
                                       "phase",
                                       "tokens",
                                       "context",
                                       "batch",
                                       "m",
                                       "n",
                                       "k",
                                       "layer",
                                       "provider",
                                       "label",
                                       "kernel",
                                       "params",
                                       "sparsity",
                                       "impl",
                                       "isa",
                                       "threads",
                                       "cache",
                                       "source",
                                       "status",
                                       "note",
                                       "warning",
                                       "flops",
                                       "bytes",
                                       "calls",
                                       "seconds",
                                       "seconds_low",
                                       "seconds_high",
                                       "samples",
                                       "total_seconds",
                                       "share",
                                       "tokens_per_second",
                                       "machine",
                                       "peak_gflops",
                                       "mfu",
                                       "mfu_nominal",
                                       "clock_ghz",
                                       "contended",
                                       "bandwidth_util",
                                       "missed_amx",
                                       "reference",
                                       "error",
                                       "log_seconds",
                                       "repro"};
    record *out = record_new("result");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        record_set_text(out, keys[i], NULL);
        record_copy_field(out, from, keys[i]);
    }
    return out;
}

static double peak_of(const describing *d, const log_work *work, const work_sizes *sizes) {
    const log_peaks *peaks = d->peaks;
    if (!sizes->flops || work->unit == RAN_OFF_CPU || peaks_misfit(peaks, &d->log->sum)) {
        return NAN;
    }
    const double flops = (double)sizes->flops;
    const double attention = work->compute == COMPUTE_INT8 ? (double)sizes->attention_flops : 0;
    const double seconds = (flops - attention) / peaks->core_rate[work->compute] +
                           attention / peaks->core_rate[COMPUTE_BF16];
    return peaks_cores(peaks, peaks_threads(peaks, work->threads)) * flops / seconds;
}

/* A CPU that is known to have no AMX gets one warning, and not one for each matmul. */
static bool misses_amx(const describing *d, const log_work *work) {
    const bool could = d->log->sum.best_unit == LOG_AMX ||
                       d->log->sum.best_unit == LOG_UNIT_UNTOLD || *d->peaks->machine.text;
    return could && (work->unit == RAN_VECTORS || work->unit == RAN_REFERENCE);
}

static const char *warning_of(const describing *d, const log_work *work) {
    if (work->unit == RAN_REFERENCE) {
        return "fell to a reference implementation";
    }
    if (!misses_amx(d, work)) {
        return NULL;
    }
    return work->compute == COMPUTE_F32       ? "missed AMX, which has no FP32 product"
           : strcmp(work->format, "f16") == 0 ? "missed AMX, which has FP16 from Granite Rapids on"
           : strstr(work->impl, "gemm") && !strstr(work->impl, "brgemm")
               ? "missed the AMX kernels, for a GEMM whose name does not tell its unit"
               : "missed AMX";
}

static void set_problem(record *out, const describing *d, const log_work *work,
                        const work_sizes *sizes) {
    const bool whole = work->kind == WORK_MODEL;
    const uint64_t tokens = whole ? work->tokens + work->generated : d->pass->tokens;
    record_set_text(out, "model", sizes->from_model ? d->pass->model->name : NULL);
    record_set_text(out, "task",
                    whole         ? "model"
                    : sizes->m    ? "gemm"
                    : *work->name ? work->name
                                  : work->op);
    record_set_text(out, "op", work->op);
    record_set_text(out, "name", or_null(work->name));
    record_set_text(out, "format", or_null(work->format));
    if (whole || sizes->from_model) {
        record_set_text(out, "phase", whole ? work->op : tokens > 1 ? "prefill" : "decode");
        record_set_size(out, "tokens", tokens);
        record_set_count(out, "context", whole ? work->context : d->pass->context);
    }
    record_set_size(out, "batch", !whole && sizes->from_model ? d->pass->batch : work->batch);
    record_set_size(out, "m", sizes->m);
    record_set_size(out, "n", sizes->n);
    record_set_size(out, "k", sizes->k);
    record_set_text(out, "layer", whole ? "task" : "op");
}

static record *result_of(describing *d, const log_row *row) {
    const log_work *work = &row->work;
    const work_sizes sizes = sizes_of_work(work, d->pass);
    const summary seconds = row_seconds(row);
    const double peak = peak_of(d, work, &sizes), mfu = (double)sizes.flops / seconds.median / peak;
    d->beats_peak |= isfinite(mfu) && mfu > 1;
    record *out = log_result_from(NULL);
    record_set_text(out, "file", text_of(&d->path));
    set_problem(out, d, work, &sizes);
    record_set_text(out, "provider", d->log->format->provider);
    record_set_text(out, "label", d->log->format->provider);
    record_set_text(out, "impl", work->impl);
    record_set_size(out, "threads",
                    (unsigned)(isfinite(peak) || d->peaks->threads
                                   ? peaks_threads(d->peaks, work->threads)
                                   : work->threads));
    record_set_text(out, "source", "imported");
    record_set_text(out, "status", "ok");
    record_set_text(out, "note",
                    work->unit == RAN_OFF_CPU ? "it did not run on the CPU"
                    : sizes.note              ? sizes.note
                    : !work->compute          ? "no peak is known for its type"
                                              : "");
    record_set_text(out, "warning", warning_of(d, work));
    record_set_size(out, "flops", sizes.flops);
    record_set_count(out, "calls", row->calls);
    record_set_number(out, "seconds", seconds.median);
    record_set_number(out, "seconds_low", seconds.low);
    record_set_number(out, "seconds_high", seconds.high);
    record_set_count(out, "samples", row->calls < KEPT_TIMES ? row->calls : KEPT_TIMES);
    record_set_number(out, "total_seconds", row->ms / 1e3);
    record_set_number(out, "share", row->ms / d->log->sum.ms);
    if (work->kind == WORK_MODEL) {
        record_set_number(out, "tokens_per_second", record_number(out, "tokens") / seconds.median);
    }
    record_set_text(out, "machine", or_null(d->peaks->machine.text));
    record_set_number(out, "peak_gflops", peak / 1e9);
    record_set_number(out, "mfu", mfu);
    record_set_number(out, "mfu_nominal", *d->peaks->machine.text ? mfu : NAN);
    record_set_number(out, "clock_ghz", isfinite(peak) ? d->peaks->clock_ghz : NAN);
    record_set_flag(out, "contended", isfinite(peak) && d->peaks->contended);
    record_set_flag(out, "missed_amx", misses_amx(d, work));
    record_set_flag(out, "reference", work->unit == RAN_REFERENCE);
    return out;
}

static void warn_of_peak(const describing *d, bool has_peak, text *all) {
    const tally *sum = &d->log->sum;
    const log_peaks *peaks = d->peaks;
    const bool described = *peaks->machine.text;
    if (peaks_misfit(peaks, sum) && sum->row_count) {
        text_item(all, "; ", "MFU is left out, since %s: name that machine with --machine",
                  peaks_misfit(peaks, sum));
    }
    if (!has_peak) {
        return;
    }
    if (described && !peaks->threads && sum->threads > peaks->cores) {
        text_item(all, "; ",
                  "%d threads are more than a socket's %d cores: if any shared a core, "
                  "give the cores with --threads",
                  sum->threads, peaks->cores);
    }
    if (!described && ((sum->best_unit == LOG_AVX2 && peaks->unit < AMX_ISA_AVX2) ||
                       (sum->best_unit == LOG_AVX512 && peaks->unit < AMX_ISA_AVX512))) {
        text_item(all, "; ", "the log's run had a lesser unit than this peak: --isa caps the peak");
    }
    if (d->beats_peak) {
        text_item(all, "; ", "an MFU is over 100%%, so the run had a higher peak than this one");
    }
    if (peaks->contended) {
        text_item(all, "; ", "this machine was busy, so its peak may be too low");
    }
}

static text warnings_of(const describing *d, bool has_peak) {
    const tally *sum = &d->log->sum;
    text all = {0};
    warn_of_peak(d, has_peak, &all);
    if (sum->matmuls && (sum->best_unit == LOG_AVX2 || sum->best_unit == LOG_AVX512)) {
        text_item(&all, "; ",
                  "every matmul missed AMX: the log's CPU had none, or it was turned off");
    }
    if (d->log->lines_that_are[LINE_DAMAGED]) {
        text_item(&all, "; ", "the totals lack %s, of which the first is line %llu",
                  label_count((long long)d->log->lines_that_are[LINE_DAMAGED], "damaged line").text,
                  (unsigned long long)d->log->first_damaged);
    }
    if (sum->unlisted_calls) {
        text_item(&all, "; ", "past the heaviest %d shapes, %llu calls count in the totals alone",
                  MOST_ROWS, (unsigned long long)sum->unlisted_calls);
    }
    if (d->log->also) {
        text_item(&all, "; ", "it has other times too, which --log-format %s reads",
                  d->log->also->name);
    }
    return all;
}

static void set_matmuls(record *out, const describing *d) {
    const tally *sum = &d->log->sum;
    long double flops = sum->matmul_flops;
    uint64_t unsized = sum->unsized_matmuls;
    for (const log_row *row = sum->rows; row && row < sum->rows + sum->row_count; row++) {
        const work_sizes sizes = sizes_of_work(&row->work, d->pass);
        if (row->work.kind == WORK_MATMUL && sizes.from_model) {
            flops += (long double)sizes.flops * row->calls;
            unsized -= row->calls;
        }
    }
    record_set_count(out, "gemm_lines", sum->matmuls);
    if (flops < 0x1p63L) {
        record_set_count(out, "gemm_flops", (uint64_t)flops);
    } else {
        record_set_number(out, "gemm_flops", (double)flops);
    }
    record_set_count(out, "unsized_lines", unsized);
    record_set_count(out, "amx_lines", sum->matmuls_on[RAN_AMX]);
    record_set_count(out, "reference_lines", sum->matmuls_on[RAN_REFERENCE]);
}

static record *summary_of(const describing *d) {
    const imported_log *log = d->log;
    const tally *sum = &log->sum;
    double reorder_ms = 0;
    for (size_t i = 0; i < sum->op_count; i++) {
        reorder_ms += strcasecmp(sum->ops[i].op, "reorder") == 0 ? sum->ops[i].ms : 0;
    }
    const uint64_t *lines = log->lines_that_are;
    record *out = record_new("import");
    record_set_text(out, "file", text_of(&d->path));
    record_set_text(out, "log_format", log->format->name);
    record_set_text(out, "provider", log->format->provider);
    record_set_text(out, "version", or_null(sum->version));
    record_set_text(out, "cpu", or_null(sum->cpu));
    record_set_size(out, "threads", (unsigned)sum->threads);
    record_set_text(out, "source", "imported");
    record_set_count(out, "lines", log->lines);
    record_set_count(out, "exec_lines", sum->calls);
    record_set_count(out, "idle_lines", sum->idle_rows);
    set_matmuls(out, d);
    record_set_number(out, "total_ms", sum->ms);
    record_set_number(out, "reorder_ms", reorder_ms);
    record_set_number(out, "reorder_share", reorder_ms / sum->ms);
    record_set_count(out, "untimed_lines", lines[LINE_UNTIMED]);
    record_set_count(out, "skipped_lines", lines[LINE_FOREIGN] + lines[LINE_DAMAGED]);
    record_set_count(out, "damaged_lines", lines[LINE_DAMAGED]);
    const bool has_peak = log_needs_peak(log, d->pass, d->peaks);
    text peak = peaks_describe(d->peaks, sum->threads), warnings = warnings_of(d, has_peak);
    record_set_text(out, "machine", or_null(d->peaks->machine.text));
    record_set_text(out, "peak", has_peak ? text_of(&peak) : NULL);
    record_set_text(out, "warnings", text_of(&warnings));
    text_free(&peak);
    text_free(&warnings);
    return out;
}

static record *op_record(const describing *d, const log_op *op) {
    record *out = record_new("op_time");
    record_set_text(out, "file", text_of(&d->path));
    record_set_text(out, "provider", d->log->format->provider);
    record_set_text(out, "label", text_of(&d->path));
    record_set_text(out, "source", "imported");
    record_set_text(out, "op", op->op);
    record_set_count(out, "calls", op->calls);
    record_set_number(out, "seconds", op->ms / 1e3);
    record_set_number(out, "share", op->ms / d->log->sum.ms);
    return out;
}

void log_put_records(output *out, const imported_log *log, const log_pass *pass,
                     const log_peaks *peaks) {
    const tally *sum = &log->sum;
    describing d = {log, pass, peaks, {0}, false};
    text_add(&d.path, "%s", log->path);
    text_defuse(&d.path);
    /* The summary comes first, but warns of what the rows show. */
    for (size_t i = 0; i < sum->row_count; i++) {
        record_drop(result_of(&d, &sum->rows[i]));
    }
    output_put(out, summary_of(&d));
    for (size_t i = 0; i < sum->op_count; i++) {
        output_put(out, op_record(&d, &sum->ops[i]));
    }
    for (size_t i = 0; i < sum->row_count; i++) {
        output_put(out, result_of(&d, &sum->rows[i]));
    }
    text_free(&d.path);
}
