#include "tools/tune/load.h"

bool tuning_load(session *now, fault *why) {
    const char *path = now->asked.word[FLAG_TUNING];
    return !path || now->doing->writes_tuning ||
           amx_tuning_read(path, &now->run.tuning) == AMX_OK ||
           refuse(why, "--tuning: cannot use %s: %s", path, amx_last_error());
}

void tuning_describe(const session *now, record *context, text *warnings) {
    const amx_tuning *tuning = now->run.tuning;
    const char *path = now->asked.word[FLAG_TUNING];
    const amx_engine_options options = {
        .isa = now->run.isa, .threads = now->machine.crew.threads, .tuning = tuning};
    amx_engine *engine;
    size_t shapes = 0;
    if (tuning && amx_engine_create(&options, &engine) == AMX_OK) {
        shapes = amx_engine_tuned_shapes(engine);
        amx_engine_destroy(engine);
    }
    record_set_text(context, "tuning", tuning ? path : NULL);
    record_set_size(context, "tuned_shapes", shapes);
    if (amx_tuning_note(tuning)) {
        text_item(warnings, "; ", "%s: %s", path, amx_tuning_note(tuning));
    } else if (tuning && !shapes) {
        text_item(warnings, "; ", "%s has no entry for %s on %s", path,
                  amx_isa_name(amx_engine_isa(now->engine)),
                  label_count(options.threads, "thread").text);
    }
}
