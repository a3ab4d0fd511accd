/* Reads a Hugging Face config.json into a model. */
#pragma once

#include "llm_tasks/model.h"
#include "tools/report/text.h"

enum { CONFIG_MOST_BYTES = 16 << 20, CONFIG_MOST_VALUES = 500000 };

/* `path` is the file, or a folder that holds one. It becomes the model's name, and so must outlive
 * it. On failure `why` names the file and the cause. */
bool config_read(const char *path, llm_model *model, fault *why);

/* The same for what --model takes: a built-in model or a path, and then any `:NAME=VALUE` of
 * --sizes. What the user should know of how it was read is added to `notice`. */
bool config_read_named(const char *name, llm_model *model, text *notice, fault *why);

/* The same for a file's bytes. `sizes` is "" or a list of `:NAME=VALUE`. The model gets no name. */
bool config_parse(const char *bytes, size_t length, const char *sizes, llm_model *model,
                  text *notice, fault *why);
