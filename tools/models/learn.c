#include "tools/models/learn.h"

#include "tools/models/config.h"
#include "tools/models/sizes.h"

#include <string.h>
#include <unistd.h>

learning model_learn(const char *word, size_t *index, fault *why) {
    const size_t length = (size_t)(sizes_within(word) - word);
    const bool is_path = memchr(word, '/', length) || strstr(word, ".json");
    if (!is_path && !word[length] && access(word, F_OK) != 0) {
        return NOT_A_CHOICE;
    }
    llm_model model;
    text notice = {0};
    fault cause;
    bool learned = config_read_named(word, &model, &notice, &cause);
    if (!learned) {
        const bool absent = strstr(cause.message, "No such file");
        fault_set(why, "--model: %s%s", cause.message,
                  absent ? "; give a config.json or its folder, as nothing is downloaded" : "");
    } else if (notice.length) {
        say("%s: %s", word, text_of(&notice));
    }
    learned = learned && (llm_model_add(&model, index) || refuse(why, "--model: too many models"));
    text_free(&notice);
    return learned ? LEARNED : REFUSED;
}
